//! wgpu's errors as ours. Left alone, they go to a handler that panics.

use spirv_core::{Error, Result};
use wgpu::{ErrorFilter, ErrorScopeGuard};

/// Catches the errors of the calls that follow on a device.
pub(crate) struct Scopes([ErrorScopeGuard; 3]);

impl Scopes {
    pub fn push(device: &wgpu::Device) -> Self {
        let mut scopes = [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory]
            .map(|filter| device.push_error_scope(filter));
        // They must be popped, or dropped, from the innermost on.
        scopes.reverse();
        Self(scopes)
    }

    /// Stops catching, and gives the first error. A validation error becomes `invalid`.
    pub fn pop(self, invalid: fn(String) -> Error) -> impl Future<Output = Result<()>> + Send {
        let errors = self.0.map(ErrorScopeGuard::pop);
        async move {
            // An object that ran out of memory makes its uses invalid too, so the innermost scope has the cause.
            for error in errors {
                match error.await {
                    None => {}
                    Some(wgpu::Error::OutOfMemory { source }) => return Err(Error::OutOfMemory(source.to_string())),
                    Some(wgpu::Error::Validation { description, .. } | wgpu::Error::Internal { description, .. }) => {
                        return Err(invalid(description.split_whitespace().collect::<Vec<_>>().join(" ")));
                    }
                }
            }
            Ok(())
        }
    }
}

pub(crate) fn lost() -> Error {
    Error::DeviceLost("wgpu's device was destroyed, or its driver failed".into())
}

pub(crate) fn foreign(what: &str) -> Error {
    Error::Argument(format!("the {what} belongs to another backend"))
}
