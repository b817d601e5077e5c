//! The context that every object of a device keeps alive, and the owner of each raw handle.

use std::ptr::null_mut;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use level_zero_sys::*;
use spirv_core::Result;
use spirv_core::backend::DriverGuard;

use crate::profile::Profile;

type Destroy<T> = unsafe extern "C" fn(*mut T) -> ze_result_t;

/// The right to make one call.
pub(crate) struct Calling {
    _turn: Option<MutexGuard<'static, ()>>,
    _guard: DriverGuard,
}

impl Calling {
    pub fn start() -> Self {
        // The loader's check of lifetimes keeps its records without a lock, and a device has a thread of its own.
        static TURNS: LazyLock<Option<Mutex<()>>> =
            LazyLock::new(|| std::env::var_os("ZE_ENABLE_HANDLE_LIFETIME").map(|_| Mutex::default()));
        let guard = DriverGuard::take();
        Self { _turn: TURNS.as_ref().map(lock), _guard: guard }
    }
}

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
            let _calling = Calling::start();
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
