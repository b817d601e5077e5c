//! Raw bindings to the core of [oneAPI Level Zero](https://oneapi-src.github.io/level-zero-spec/) 1.4, for 64-bit hosts.
//!
//! Nothing is linked: [`Api::load`] finds the system's loader at run time. [`Api`] has the calls that anyspv makes,
//! and the `*_dditable_t` types are what a driver fills in. Names are those of `ze_api.h`, whose documentation applies.
//! Every size and offset is checked against the C compiler's when the crate is built.
//!
//! ```no_run
//! use level_zero_sys::{Api, ZE_RESULT_SUCCESS};
//!
//! // SAFETY: the system's loader is trusted, and `zeInit` has no requirement.
//! let has_driver = unsafe { Api::load()?.zeInit(0) } == ZE_RESULT_SUCCESS;
//! # Ok::<(), libloading::Error>(())
//! ```

#[allow(missing_docs, non_camel_case_types, non_snake_case, clippy::all, clippy::undocumented_unsafe_blocks)]
#[rustfmt::skip]
mod bindings;

pub use bindings::*;

impl Api {
    /// Opens the system's Level Zero loader, and finds every call in it.
    ///
    /// # Safety
    /// The library of that name on the search path must be a Level Zero loader, as its initializers are run.
    pub unsafe fn load() -> Result<Self, libloading::Error> {
        // SAFETY: the caller's promise.
        unsafe { Self::new(if cfg!(windows) { "ze_loader.dll" } else { "libze_loader.so.1" }) }
    }
}

/// The bytes that a driver reads or writes, as the specification lays them out. These hold across a regeneration.
#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use super::*;

    #[test]
    fn properties_have_the_specified_layout() {
        assert_eq!(size_of::<ze_device_properties_t>(), 368);
        assert_eq!(offset_of!(ze_device_properties_t, maxMemAllocSize), 40);
        assert_eq!(offset_of!(ze_device_properties_t, name), 112);
        assert_eq!(size_of::<ze_device_compute_properties_t>(), 88);
        assert_eq!(size_of::<ze_device_module_properties_t>(), 64);
        assert_eq!(size_of::<ze_command_queue_group_properties_t>(), 40);
    }

    #[test]
    fn descriptors_have_the_specified_layout() {
        assert_eq!(size_of::<ze_module_desc_t>(), 56);
        assert_eq!(offset_of!(ze_module_desc_t, pInputModule), 32);
        assert_eq!(offset_of!(ze_kernel_desc_t, pKernelName), 24);
        assert_eq!(size_of::<ze_command_queue_desc_t>(), 40);
        assert_eq!(size_of::<ze_group_count_t>(), 12);
    }
}
