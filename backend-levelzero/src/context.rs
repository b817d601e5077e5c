//! The context that every object of a device keeps alive, and the owner of each raw handle.

use std::ptr::null_mut;
use std::sync::{Mutex, MutexGuard, PoisonError};

use level_zero_sys::*;
use spirv_core::Result;
use spirv_core::backend::Pass;

use crate::profile::Profile;

type Destroy<T> = unsafe extern "C" fn(*mut T) -> ze_result_t;

/// A handle, which is destroyed on drop unless it is borrowed. Its holder declares it before what it was made from.
pub(crate) struct Handle<T> {
    raw: *mut T,
    destroy: Option<Destroy<T>>,
}

// SAFETY: no Level Zero object is tied to a thread. Each holder locks round the calls that are not thread-safe.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}

impl<T> Handle<T> {
    /// # Safety
    /// Whatever `create` writes must be a new handle for `destroy`, which is out of use when the result drops.
    pub unsafe fn create(destroy: Destroy<T>, create: impl FnOnce(&mut *mut T) -> Result<()>) -> Result<Self> {
        let mut handle = Self { raw: null_mut(), destroy: Some(destroy) };
        create(&mut handle.raw).map(|()| handle)
    }

    pub fn borrow(raw: *mut T) -> Self {
        Self { raw, destroy: None }
    }

    pub fn raw(&self) -> *mut T {
        self.raw
    }
}

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        if let Some(destroy) = self.destroy.filter(|_| !self.raw.is_null()) {
            let _pass = Pass::take();
            // SAFETY: the promise made to `create`. A failure means that the device is lost, and the object with it.
            unsafe { destroy(self.raw) };
        }
    }
}

pub(crate) struct Context {
    pub api: &'static Api,
    pub handle: Handle<_ze_context_handle_t>,
    pub device: Handle<_ze_device_handle_t>,
    /// The ordinal of the queue's group.
    pub queue_group: u32,
    pub profile: Profile,
}

/// No lock here guards an invariant that a panic could leave broken.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
