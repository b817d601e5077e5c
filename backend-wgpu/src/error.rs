//! wgpu's errors as ours. Left alone, they go to a handler that panics.

use spirv_core::{Error, Result};
use wgpu::ErrorFilter;

/// Runs `calls`, and returns the first error that they raised on `device`. A validation error becomes `invalid`.
pub(crate) fn caught<T>(device: &wgpu::Device, invalid: fn(String) -> Error, calls: impl FnOnce() -> T) -> Result<T> {
    let scopes = [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory]
        .map(|filter| device.push_error_scope(filter));
    let value = calls();
    // An object that ran out of memory makes its uses invalid too, so the innermost scope has the cause.
    let errors = scopes.into_iter().rev().map(|scope| pollster::block_on(scope.pop()));
    match errors.fold(None, Option::or) {
        None => Ok(value),
        Some(wgpu::Error::OutOfMemory { source }) => Err(Error::OutOfMemory(source.to_string())),
        Some(wgpu::Error::Validation { description, .. } | wgpu::Error::Internal { description, .. }) => {
            Err(invalid(description.split_whitespace().collect::<Vec<_>>().join(" ")))
        }
    }
}

pub(crate) fn lost() -> Error {
    Error::DeviceLost("wgpu's device was destroyed, or its driver failed".into())
}

pub(crate) fn foreign(what: &str) -> Error {
    Error::Argument(format!("the {what} belongs to another backend"))
}
