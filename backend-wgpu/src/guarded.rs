//! wgpu's handles call the driver when they are dropped, which must not happen while the process exits.

use std::ops::Deref;

use spirv_core::backend::DriverGuard;

/// A value that is dropped under a [`DriverGuard`].
pub(crate) struct Guarded<T>(Option<T>);

impl<T> Guarded<T> {
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }
}

impl<T> Deref for Guarded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("only `drop` takes the value")
    }
}

impl<T> Drop for Guarded<T> {
    fn drop(&mut self) {
        let _guard = DriverGuard::take();
        self.0 = None;
    }
}
