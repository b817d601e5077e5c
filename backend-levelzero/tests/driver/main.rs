//! The backend against the test driver, which `cargo xtask test` selects. What holds for every backend is tested in
//! the `anyspv` package.

mod adoption;
mod faults;
mod order;

use std::ffi::{CStr, c_char};

use spirv_core::Gpu;

/// A device of the test driver, and the switch for its faults.
struct Rig {
    gpu: Gpu,
    driver: libloading::Library,
}

impl Rig {
    /// `None` where the test driver is not selected, unless `ANYSPV_BACKENDS` asks for this backend.
    fn new() -> Option<Self> {
        let Some(path) = std::env::var_os("ZE_ENABLE_ALT_DRIVERS") else {
            let required = std::env::var("ANYSPV_BACKENDS").is_ok_and(|list| list.contains("levelzero"));
            assert!(!required, "ANYSPV_BACKENDS asks for levelzero, but the test driver is not selected");
            eprintln!("not testing levelzero: the test driver is not selected");
            return None;
        };
        Some(Self {
            gpu: backend_levelzero::open(0).unwrap(),
            // SAFETY: it is the library that the loader has opened already.
            driver: unsafe { libloading::Library::new(path) }.unwrap(),
        })
    }

    fn with_fault<R>(&self, fault: &CStr, action: impl FnOnce() -> R) -> R {
        // SAFETY: this is the function's type in the test driver, and it takes a string.
        let inject = |name: &CStr| unsafe {
            self.driver.get::<unsafe extern "C" fn(*const c_char)>(b"inject_fault").unwrap()(name.as_ptr());
        };
        inject(fault);
        let result = action();
        inject(c"none");
        result
    }
}
