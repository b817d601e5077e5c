//! Vulkan's failures as anyspv's errors.

use ash::vk;
use spirv_core::Error;

/// For `map_err` on the result of the named call.
pub(crate) fn failed(call: &'static str) -> impl Fn(vk::Result) -> Error {
    move |code| {
        let text = format!("{call} gave {code:?}");
        match code {
            vk::Result::ERROR_OUT_OF_HOST_MEMORY
            | vk::Result::ERROR_OUT_OF_DEVICE_MEMORY
            | vk::Result::ERROR_TOO_MANY_OBJECTS => Error::OutOfMemory(text),
            vk::Result::ERROR_DEVICE_LOST => Error::DeviceLost(text),
            _ => Error::Driver(text),
        }
    }
}

/// For a handle that another backend made, which the checked layer never passes down.
pub(crate) fn foreign() -> Error {
    Error::Argument("the handle does not belong to the Vulkan backend".into())
}
