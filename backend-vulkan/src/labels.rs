//! Names for debuggers and profilers, through `VK_EXT_debug_utils`.

use std::ffi::CString;

use ash::{ext, vk};

/// Does nothing where the instance lacks the extension.
pub(crate) struct Labels(Option<ext::debug_utils::DeviceFn>);

fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}

impl Labels {
    /// # Safety
    /// `instance` must be one of `entry`'s, and outlive the result.
    pub unsafe fn new(entry: &ash::Entry, instance: &ash::Instance) -> Self {
        // SAFETY: the caller's promise. The loader gives no function of an extension that is not enabled, so this
        // also tells about an application's instance.
        let find = |name: &std::ffi::CStr| unsafe { entry.get_instance_proc_addr(instance.handle(), name.as_ptr()) };
        let address = |name: &_| find(name).map_or(std::ptr::null(), |function| function as *const _);
        Self(find(c"vkCmdBeginDebugUtilsLabelEXT").map(|_| ext::debug_utils::DeviceFn::load(address)))
    }

    /// # Safety
    /// `pipeline` must be the device's, and known to no other thread.
    pub unsafe fn name(&self, device: &ash::Device, pipeline: vk::Pipeline, name: &str) {
        let Some(functions) = &self.0 else { return };
        let name = c_string(name);
        let info = vk::DebugUtilsObjectNameInfoEXT::default().object_handle(pipeline).object_name(&name);
        // SAFETY: the caller's promise. A failure loses only the name.
        _ = unsafe { (functions.set_debug_utils_object_name_ext)(device.handle(), &info) };
    }

    /// Puts what `record` records under `label`.
    ///
    /// # Safety
    /// `commands` must be being recorded, by this thread alone.
    pub unsafe fn around(&self, commands: vk::CommandBuffer, label: Option<&str>, record: impl FnOnce()) {
        let Some((functions, label)) = self.0.as_ref().zip(label) else { return record() };
        let label = c_string(label);
        // SAFETY: the caller's promise.
        unsafe {
            (functions.cmd_begin_debug_utils_label_ext)(
                commands,
                &vk::DebugUtilsLabelEXT::default().label_name(&label),
            );
            record();
            (functions.cmd_end_debug_utils_label_ext)(commands);
        }
    }
}
