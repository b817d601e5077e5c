//! Modules, build logs and kernels.

use std::ffi::{CStr, c_char, c_void};
use std::slice;
use std::sync::{Arc, Mutex};

use level_zero_sys::*;

use crate::fault::Fault;
use crate::memory::Context;
use crate::opencl::{self, Argument, Program};
use crate::{create, share, vectorizer};

const NEWEST_SPIRV: u32 = 0x0001_0400;
/// A native binary is this, and then the SPIR-V that it was built from. It needs no compiler, so no build of it fails.
const NATIVE: &[u8] = b"native\0\0";

pub struct Module {
    program: Program,
    binary: Vec<u8>,
    _context: Arc<Context>,
}

/// Text that ends in a zero.
pub struct Log(String);

pub struct Kernel {
    pub code: opencl::Kernel,
    pub state: Mutex<State>,
    _module: Arc<Module>,
}

/// What a launch takes a copy of.
pub struct State {
    pub arguments: Vec<Option<Argument>>,
    pub group_size: Option<[usize; 3]>,
}

pub unsafe extern "C" fn create_module(
    context: ze_context_handle_t,
    _: ze_device_handle_t,
    desc: *const ze_module_desc_t,
    out: *mut ze_module_handle_t,
    log: *mut ze_module_build_log_handle_t,
) -> ze_result_t {
    // SAFETY: the application's handle and pointers are valid.
    unsafe {
        let input = slice::from_raw_parts((*desc).pInputModule, (*desc).inputSize);
        let is_native = (*desc).format == ZE_MODULE_FORMAT_NATIVE;
        let spirv = if is_native { input.strip_prefix(NATIVE).expect("a binary is not this driver's") } else { input };
        let version = u32::from_le_bytes(spirv[4..8].try_into().unwrap());
        assert!(version <= NEWEST_SPIRV, "Intel's GPU driver would exit on SPIR-V above 1.4");
        let built = match Fault::FailedBuild.is_injected() && !is_native {
            true => Err("error: an injected failure".into()),
            false => Program::build(&vectorizer::opt_out(spirv))
                .inspect_err(|log| eprintln!("OpenCL could not build a module: {log}")),
        };
        if !log.is_null() {
            create(log, Log(format!("{}\0", built.as_ref().err().map_or("", String::as_str))));
        }
        match built {
            Ok(program) => create(out, Module { program, binary: [NATIVE, spirv].concat(), _context: share(context) }),
            Err(_) => ZE_RESULT_ERROR_MODULE_BUILD_FAILURE,
        }
    }
}

pub unsafe extern "C" fn native_binary(module: ze_module_handle_t, size: *mut usize, out: *mut u8) -> ze_result_t {
    // SAFETY: the application's handle and pointers are valid.
    unsafe {
        let binary = &share::<Module, _>(module).binary;
        if !out.is_null() {
            out.copy_from_nonoverlapping(binary.as_ptr(), binary.len().min(*size));
        }
        *size = binary.len();
    }
    ZE_RESULT_SUCCESS
}

pub unsafe extern "C" fn log_string(
    log: ze_module_build_log_handle_t,
    size: *mut usize,
    out: *mut c_char,
) -> ze_result_t {
    // SAFETY: the application's handle and pointers are valid.
    unsafe {
        let text = &share::<Log, _>(log).0;
        if !out.is_null() {
            out.copy_from_nonoverlapping(text.as_ptr().cast(), text.len().min(*size));
        }
        *size = text.len();
    }
    ZE_RESULT_SUCCESS
}

pub unsafe extern "C" fn create_kernel(
    module: ze_module_handle_t,
    desc: *const ze_kernel_desc_t,
    out: *mut ze_kernel_handle_t,
) -> ze_result_t {
    // SAFETY: the application's handle and pointers are valid.
    unsafe {
        let module = share::<Module, _>(module);
        let Some(code) = module.program.kernel(CStr::from_ptr((*desc).pKernelName)) else {
            return ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
        };
        let state = Mutex::new(State { arguments: vec![None; code.is_pointer.len()], group_size: None });
        create(out, Kernel { code, state, _module: module })
    }
}

pub unsafe extern "C" fn set_group_size(kernel: ze_kernel_handle_t, x: u32, y: u32, z: u32) -> ze_result_t {
    // SAFETY: the application's handle is valid.
    let kernel = unsafe { share::<Kernel, _>(kernel) };
    let size = [x, y, z].map(|length| length as usize);
    if ![size, [0; 3]].contains(&kernel.code.group_size) {
        return ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION;
    }
    kernel.state.lock().unwrap().group_size = Some(size);
    ZE_RESULT_SUCCESS
}

pub unsafe extern "C" fn set_argument(
    kernel: ze_kernel_handle_t,
    index: u32,
    size: usize,
    value: *const c_void,
) -> ze_result_t {
    // SAFETY: the application's handle is valid, and its value has that size.
    let (kernel, bytes) = unsafe { (share::<Kernel, _>(kernel), slice::from_raw_parts(value.cast::<u8>(), size)) };
    let argument = match (kernel.code.is_pointer.get(index as usize), bytes.try_into()) {
        (None, _) => return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX,
        (Some(false), _) => Argument::Value(bytes.into()),
        (Some(true), Ok(address)) => Argument::Pointer(usize::from_ne_bytes(address)),
        (Some(true), Err(_)) => return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
    };
    kernel.state.lock().unwrap().arguments[index as usize] = Some(argument);
    ZE_RESULT_SUCCESS
}

/// All memory is always resident.
pub extern "C" fn set_indirect_access(_: ze_kernel_handle_t, _: ze_kernel_indirect_access_flags_t) -> ze_result_t {
    ZE_RESULT_SUCCESS
}
