//! Building kernels, and appending their launches.

use std::ffi::CString;
use std::ops::Range;
use std::ptr::{from_ref, null, null_mut};
use std::sync::{Arc, Mutex};

use level_zero_sys::*;
use spirv_core::backend::RawKernel;
use spirv_core::{Error, Feature, Legalized, Result};

use crate::batch::Size;
use crate::buffer::Place;
use crate::context::{Context, Handle, lock};
use crate::error::{call, foreign};
use crate::profile::text;

pub(crate) struct Kernel {
    /// Arguments are part of a kernel's state, so it is locked from the first of them to the launch.
    handle: Mutex<Handle<_ze_kernel_handle_t>>,
    push_arguments: Vec<Range<usize>>,
    _module: Handle<_ze_module_handle_t>,
    context: Arc<Context>,
}

impl RawKernel for Kernel {}

impl Kernel {
    pub fn new(context: &Arc<Context>, code: &Legalized, cached: Option<&mut Vec<u8>>) -> Result<Self> {
        let api = context.api;
        let (module, log) = match cached.as_deref().filter(|binary| !binary.is_empty()) {
            Some(binary) => build(context, ZE_MODULE_FORMAT_NATIVE, binary)?,
            None => build(context, ZE_MODULE_FORMAT_IL_SPIRV, bytemuck::cast_slice(code.spirv().ok_or_else(foreign)?))?,
        };
        if let Some(binary) = cached.filter(|binary| binary.is_empty()) {
            *binary = native_binary(api, &module).unwrap_or_default();
        }
        let name = CString::new(code.entry_point()).map_err(|error| Error::Argument(error.to_string()))?;
        let desc =
            ze_kernel_desc_t { stype: ZE_STRUCTURE_TYPE_KERNEL_DESC, pKernelName: name.as_ptr(), ..Default::default() };
        let [x, y, z] = code.workgroup_size();
        // SAFETY: the module outlives the kernel, which no other thread knows yet.
        unsafe {
            let handle =
                Handle::create(api.zeKernelDestroy, |raw| call!(api, zeKernelCreate(module.raw(), &desc, raw)))
                    // A driver may report success from a build that left no kernel.
                    .map_err(|error| match error {
                        Error::Driver(call) | Error::Build(call) => {
                            Error::Build(format!("{call}\n{log}").trim().into())
                        }
                        other => other,
                    })?;
            call!(api, zeKernelSetGroupSize(handle.raw(), x, y, z))?;
            if code.features().contains(Feature::PhysicalAddresses) {
                let anywhere = ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST
                    | ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE
                    | ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED;
                call!(api, zeKernelSetIndirectAccess(handle.raw(), anywhere))?;
            }
            let push_arguments = code.push_arguments().collect();
            Ok(Self { handle: Mutex::new(handle), push_arguments, _module: module, context: context.clone() })
        }
    }

    /// # Safety
    /// `list` must be open, of this kernel's context, and in no other thread's use. The arguments must be those of a
    /// checked dispatch, and they and the kernel must outlive the list.
    pub unsafe fn append(
        &self,
        list: ze_command_list_handle_t,
        buffers: &[Place],
        push: &[u8],
        size: &Size,
    ) -> Result<()> {
        let (api, kernel) = (self.context.api, lock(&self.handle));
        // SAFETY: the caller's promise. The driver copies each value during its call.
        unsafe {
            for (index, pointer) in (0..).zip(buffers.iter().map(Place::pointer)) {
                let value = from_ref(&pointer).cast();
                call!(api, zeKernelSetArgumentValue(kernel.raw(), index, size_of_val(&pointer), value))?;
            }
            for (index, range) in (buffers.len() as u32..).zip(&self.push_arguments) {
                let bytes = &push[range.clone()];
                call!(api, zeKernelSetArgumentValue(kernel.raw(), index, bytes.len(), bytes.as_ptr().cast()))?;
            }
            let (signal, waits) = (null_mut(), null_mut());
            match size {
                &Size::Direct([x, y, z]) => {
                    let groups = ze_group_count_t { groupCountX: x, groupCountY: y, groupCountZ: z };
                    call!(api, zeCommandListAppendLaunchKernel(list, kernel.raw(), &groups, signal, 0, waits))
                }
                Size::Indirect(place) => {
                    let groups = place.pointer().cast();
                    call!(api, zeCommandListAppendLaunchKernelIndirect(list, kernel.raw(), groups, signal, 0, waits))
                }
            }
        }
    }
}

fn native_binary(api: &Api, module: &Handle<_ze_module_handle_t>) -> Result<Vec<u8>> {
    let mut size = 0;
    // SAFETY: the module is alive, and the second call has the room that the first asked for.
    unsafe {
        call!(api, zeModuleGetNativeBinary(module.raw(), &mut size, null_mut()))?;
        let mut binary = vec![0; size];
        call!(api, zeModuleGetNativeBinary(module.raw(), &mut size, binary.as_mut_ptr()))?;
        Ok(binary)
    }
}

/// The module, and what the compiler said about it.
fn build(context: &Context, format: ze_module_format_t, code: &[u8]) -> Result<(Handle<_ze_module_handle_t>, String)> {
    let api = context.api;
    let large_buffers = context.profile.info.target.limits.buffer_size > 1 << 32;
    let desc = ze_module_desc_t {
        stype: ZE_STRUCTURE_TYPE_MODULE_DESC,
        format,
        inputSize: code.len(),
        pInputModule: code.as_ptr(),
        pBuildFlags: if large_buffers { c"-ze-opt-greater-than-4GB-buffer-required".as_ptr() } else { null() },
        ..Default::default()
    };
    let mut log = null_mut();
    // SAFETY: the code was legalized or compiled for this device. A failed build may still give a module and a log, which are
    // both ours to destroy.
    let (module, log) = unsafe {
        let module = Handle::create(api.zeModuleDestroy, |raw| {
            call!(api, zeModuleCreate(context.handle.raw(), context.device.raw(), &desc, raw, &mut log))
        });
        (module, take_log(api, log).unwrap_or_default())
    };
    match module {
        Err(Error::Build(_) | Error::Driver(_)) if !log.is_empty() => Err(Error::Build(log)),
        module => Ok((module?, log)),
    }
}

/// # Safety
/// `log` must be null, or a build log that nothing else owns.
unsafe fn take_log(api: &Api, log: ze_module_build_log_handle_t) -> Result<String> {
    if log.is_null() {
        return Ok(String::new());
    }
    // SAFETY: the caller's promise, and the second call has the room that the first asked for.
    unsafe {
        let log = Handle::create(api.zeModuleBuildLogDestroy, |raw| {
            *raw = log;
            Ok(())
        })?;
        let mut size = 0;
        call!(api, zeModuleBuildLogGetString(log.raw(), &mut size, null_mut()))?;
        let mut bytes = vec![0u8; size + 1];
        call!(api, zeModuleBuildLogGetString(log.raw(), &mut size, bytes.as_mut_ptr().cast()))?;
        Ok(text(&bytes))
    }
}
