//! The little of OpenCL that builds and runs a SPIR-V kernel.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{from_mut, null, null_mut};
use std::sync::{LazyLock, Mutex};

use libloading::Library;

/// Any OpenCL object. All but kernels may be used from several threads at once.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
struct Id(usize);

const DEVICE_TYPE_CPU: u64 = 2;
const PROGRAM_BUILD_LOG: u32 = 0x1183;
const KERNEL_NUM_ARGS: u32 = 0x1191;
const KERNEL_COMPILE_WORK_GROUP_SIZE: u32 = 0x11b1;

macro_rules! calls {
    ($($field:ident = $symbol:ident($($arg:ty),*) -> $result:ty;)*) => {
        struct Calls {
            $($field: unsafe extern "C" fn($($arg),*) -> $result,)*
        }

        impl Calls {
            fn load() -> Result<Self, libloading::Error> {
                // SAFETY: the system's OpenCL loader is trusted, never unloaded, and has the types of `cl.h`.
                unsafe {
                    let library = Box::leak(Box::new(Library::new("libOpenCL.so.1")?));
                    Ok(Self { $($field: *library.get(stringify!($symbol).as_bytes())?,)* })
                }
            }
        }
    };
}

calls! {
    platforms = clGetPlatformIDs(u32, *mut Id, *mut u32) -> i32;
    devices = clGetDeviceIDs(Id, u64, u32, *mut Id, *mut u32) -> i32;
    create_context = clCreateContext(*const isize, u32, *const Id, *const c_void, *mut c_void, *mut i32) -> Id;
    create_queue = clCreateCommandQueueWithProperties(Id, Id, *const u64, *mut i32) -> Id;
    create_program = clCreateProgramWithIL(Id, *const u8, usize, *mut i32) -> Id;
    build = clBuildProgram(Id, u32, *const Id, *const c_char, *const c_void, *mut c_void) -> i32;
    build_info = clGetProgramBuildInfo(Id, Id, u32, usize, *mut u8, *mut usize) -> i32;
    release_program = clReleaseProgram(Id) -> i32;
    create_kernel = clCreateKernel(Id, *const c_char, *mut i32) -> Id;
    kernel_info = clGetKernelInfo(Id, u32, usize, *mut u32, *mut usize) -> i32;
    group_info = clGetKernelWorkGroupInfo(Id, Id, u32, usize, *mut [usize; 3], *mut usize) -> i32;
    release_kernel = clReleaseKernel(Id) -> i32;
    set_value = clSetKernelArg(Id, u32, usize, *const u8) -> i32;
    set_pointer = clSetKernelArgSVMPointer(Id, u32, usize) -> i32;
    launch = clEnqueueNDRangeKernel(Id, Id, u32, *const usize, *const usize, *const usize, u32, *const Id, *mut Id) -> i32;
    finish = clFinish(Id) -> i32;
}

pub struct OpenCl {
    calls: Calls,
    device: Id,
    context: Id,
    queue: Id,
}

impl OpenCl {
    pub fn try_get() -> Result<&'static Self, &'static String> {
        static OPENCL: LazyLock<Result<OpenCl, String>> = LazyLock::new(OpenCl::start);
        OPENCL.as_ref()
    }

    fn get() -> &'static Self {
        Self::try_get().expect("zeInit has succeeded")
    }

    fn start() -> Result<Self, String> {
        let calls = Calls::load().map_err(|error| error.to_string())?;
        let (mut platforms, mut count, mut device, mut status) = ([Id(0); 16], 0, Id(0), 0);
        // SAFETY: each call has room for what it is asked for, and objects that an earlier one gave.
        unsafe {
            (calls.platforms)(platforms.len() as u32, platforms.as_mut_ptr(), &mut count);
            let has_cpu = |&platform| (calls.devices)(platform, DEVICE_TYPE_CPU, 1, &mut device, null_mut()) == 0;
            if !platforms.iter().take(count as usize).any(has_cpu) {
                return Err("OpenCL has no CPU device".into());
            }
            let context = (calls.create_context)(null(), 1, &device, null(), null_mut(), &mut status);
            let queue = (calls.create_queue)(context, device, null(), &mut status);
            if status != 0 {
                return Err(format!("OpenCL gave {status} for a queue"));
            }
            Ok(Self { calls, device, context, queue })
        }
    }
}

pub struct Program(Id);

impl Program {
    /// The error is the compiler's log.
    pub fn build(spirv: &[u8]) -> Result<Self, String> {
        let OpenCl { calls, device, context, .. } = OpenCl::get();
        let (mut status, mut size) = (0, 0);
        // SAFETY: the objects are alive, and each buffer has the size that is given for it.
        unsafe {
            let id = (calls.create_program)(*context, spirv.as_ptr(), spirv.len(), &mut status);
            if status != 0 {
                return Err(format!("clCreateProgramWithIL gave {status}"));
            }
            let program = Self(id);
            if (calls.build)(id, 1, device, c"-cl-std=CL3.0".as_ptr(), null(), null_mut()) == 0 {
                return Ok(program);
            }
            (calls.build_info)(id, *device, PROGRAM_BUILD_LOG, 0, null_mut(), &mut size);
            let mut log = vec![0; size];
            (calls.build_info)(id, *device, PROGRAM_BUILD_LOG, size, log.as_mut_ptr(), null_mut());
            Err(String::from_utf8_lossy(&log).into())
        }
    }

    pub fn kernel(&self, name: &CStr) -> Option<Kernel> {
        let OpenCl { calls, device, .. } = OpenCl::get();
        let (mut status, mut count, mut group_size) = (0, 0, [0; 3]);
        // SAFETY: the objects are alive, and each answer has the size that is given for it.
        unsafe {
            let id = (calls.create_kernel)(self.0, name.as_ptr(), &mut status);
            if status != 0 {
                return None;
            }
            (calls.kernel_info)(id, KERNEL_NUM_ARGS, 4, &mut count, null_mut());
            (calls.group_info)(id, *device, KERNEL_COMPILE_WORK_GROUP_SIZE, 24, from_mut(&mut group_size), null_mut());
            // OpenCL does not describe the arguments of SPIR-V, but it takes a null only for a pointer.
            let is_pointer = |index| (calls.set_pointer)(id, index, 0) == 0;
            Some(Kernel { id: Mutex::new(id), is_pointer: (0..count).map(is_pointer).collect(), group_size })
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the reference is ours.
        unsafe { (OpenCl::get().calls.release_program)(self.0) };
    }
}

#[derive(Clone)]
pub enum Argument {
    Pointer(usize),
    Value(Vec<u8>),
}

pub struct Kernel {
    id: Mutex<Id>,
    /// For each argument.
    pub is_pointer: Vec<bool>,
    /// What the module requires, or zeros.
    pub group_size: [usize; 3],
}

impl Kernel {
    /// Runs to the end. OpenCL checks the size of each argument.
    ///
    /// # Safety
    /// The kernel must touch only live memory.
    pub unsafe fn run(&self, arguments: &[Argument], group_size: [usize; 3], groups: [usize; 3]) {
        let OpenCl { calls, queue, .. } = OpenCl::get();
        let id = self.id.lock().unwrap();
        let size: [usize; 3] = std::array::from_fn(|axis| group_size[axis] * groups[axis]);
        // SAFETY: the caller's promise, and the kernel is locked.
        unsafe {
            for (index, argument) in (0..).zip(arguments) {
                let status = match argument {
                    Argument::Pointer(address) => (calls.set_pointer)(*id, index, *address),
                    Argument::Value(bytes) => (calls.set_value)(*id, index, bytes.len(), bytes.as_ptr()),
                };
                assert_eq!(status, 0, "OpenCL rejects argument {index}");
            }
            let status =
                (calls.launch)(*queue, *id, 3, null(), size.as_ptr(), group_size.as_ptr(), 0, null(), null_mut());
            assert_eq!((status, (calls.finish)(*queue)), (0, 0), "OpenCL rejects a launch");
        }
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        // SAFETY: the reference is ours.
        unsafe { (OpenCl::get().calls.release_kernel)(*self.id.lock().unwrap()) };
    }
}
