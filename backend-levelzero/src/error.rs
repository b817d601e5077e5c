//! Level Zero's failures as anyspv's errors.

use level_zero_sys::*;
use spirv_core::{Error, Result};

/// Makes a call through an [`Api`], and turns its failure into an error that names it.
macro_rules! call {
    ($api:expr, $name:ident($($arg:expr),* $(,)?)) => {{
        let _calling = $crate::context::Calling::start();
        $crate::error::check(stringify!($name), $api.$name($($arg),*))
    }};
}
pub(crate) use call;

pub(crate) fn check(call: &str, code: ze_result_t) -> Result<()> {
    let text = || format!("{call} gave {}", describe(code));
    match code {
        ZE_RESULT_SUCCESS => Ok(()),
        ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY | ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY => Err(Error::OutOfMemory(text())),
        ZE_RESULT_ERROR_DEVICE_LOST | ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET => Err(Error::DeviceLost(text())),
        ZE_RESULT_ERROR_MODULE_BUILD_FAILURE | ZE_RESULT_ERROR_MODULE_LINK_FAILURE => Err(Error::Build(text())),
        _ => Err(Error::Driver(text())),
    }
}

fn describe(code: ze_result_t) -> String {
    macro_rules! name_of {
        ($($name:ident)*) => {
            match code {
                $($name => stringify!($name).into(),)*
                _ => format!("the code {code:#x}"),
            }
        };
    }
    name_of! {
        ZE_RESULT_ERROR_DEVICE_LOST ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY
        ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY ZE_RESULT_ERROR_MODULE_BUILD_FAILURE ZE_RESULT_ERROR_MODULE_LINK_FAILURE
        ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE ZE_RESULT_ERROR_UNINITIALIZED
        ZE_RESULT_ERROR_UNSUPPORTED_FEATURE ZE_RESULT_ERROR_UNSUPPORTED_SIZE ZE_RESULT_ERROR_INVALID_ARGUMENT
        ZE_RESULT_ERROR_INVALID_NULL_HANDLE ZE_RESULT_ERROR_INVALID_KERNEL_NAME ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED
        ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION
        ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE ZE_RESULT_ERROR_UNKNOWN
    }
}

/// For a handle that another backend made, which the checked layer never passes down.
pub(crate) fn foreign() -> Error {
    Error::Argument("the handle does not belong to the Level Zero backend".into())
}
