//! Command lists, which only record.

use std::ffi::c_void;
use std::ptr::with_exposed_provenance_mut;
use std::slice;
use std::sync::{Arc, Mutex, OnceLock};

use level_zero_sys::*;

use crate::fault::Fault;
use crate::kernel::Kernel;
use crate::memory::Context;
use crate::opencl::Argument;
use crate::{create, device, share};

pub struct List {
    open: Mutex<Vec<Command>>,
    pub closed: OnceLock<Vec<Command>>,
    _context: Arc<Context>,
}

pub enum Command {
    Launch { kernel: Arc<Kernel>, arguments: Vec<Argument>, group_size: [usize; 3], groups: Groups },
    Copy { to: usize, from: usize, size: usize },
    Fill { to: usize, pattern: Vec<u8>, size: usize },
    Timestamp { to: usize },
    Barrier,
}

pub enum Groups {
    Direct(ze_group_count_t),
    /// Their address.
    Indirect(usize),
}

impl Command {
    /// The address and the size of each range that it names.
    pub fn ranges(&self) -> Vec<(usize, usize)> {
        match *self {
            Self::Launch { ref arguments, ref groups, .. } => (arguments.iter())
                .filter_map(|argument| match *argument {
                    Argument::Pointer(address) => Some((address, 1)),
                    Argument::Value(_) => None,
                })
                .chain(match *groups {
                    Groups::Direct(_) => None,
                    Groups::Indirect(address) => Some((address, size_of::<ze_group_count_t>())),
                })
                .collect(),
            Self::Copy { to, from, size } => vec![(to, size), (from, size)],
            Self::Fill { to, size, .. } => vec![(to, size)],
            Self::Timestamp { to } => vec![(to, 8)],
            Self::Barrier => Vec::new(),
        }
    }

    /// # Safety
    /// Its ranges must be allocated, and a kernel must stay inside live memory.
    pub unsafe fn run(&self) {
        let pointer = with_exposed_provenance_mut::<u8>;
        // SAFETY: the caller's promise.
        unsafe {
            match *self {
                Self::Launch { ref kernel, ref arguments, group_size, ref groups } => {
                    let groups = match *groups {
                        Groups::Direct(groups) => groups,
                        Groups::Indirect(address) => pointer(address).cast::<ze_group_count_t>().read(),
                    };
                    let groups = [groups.groupCountX, groups.groupCountY, groups.groupCountZ];
                    if !groups.contains(&0) {
                        kernel.code.run(arguments, group_size, groups.map(|count| count as usize));
                    }
                }
                Self::Copy { to, from, size } => pointer(to).copy_from_nonoverlapping(pointer(from), size),
                Self::Fill { to, ref pattern, size } => {
                    let block = pattern.repeat(1024);
                    for chunk in slice::from_raw_parts_mut(pointer(to), size).chunks_mut(block.len()) {
                        chunk.copy_from_slice(&block[..chunk.len()]);
                    }
                }
                Self::Timestamp { to } => pointer(to).cast::<u64>().write(device::timestamp()),
                Self::Barrier => {}
            }
        }
    }
}

/// # Safety
/// `list` must be a live list.
unsafe fn append(list: ze_command_list_handle_t, command: Command) -> ze_result_t {
    // SAFETY: the caller's promise.
    let list = unsafe { share::<List, _>(list) };
    assert!(list.closed.get().is_none(), "a closed list is appended to");
    list.open.try_lock().expect("two threads append to one list").push(command);
    ZE_RESULT_SUCCESS
}

pub unsafe extern "C" fn create_list(
    context: ze_context_handle_t,
    _: ze_device_handle_t,
    _: *const ze_command_list_desc_t,
    out: *mut ze_command_list_handle_t,
) -> ze_result_t {
    // SAFETY: the application's handle and pointer are valid.
    unsafe { create(out, List { open: Mutex::default(), closed: OnceLock::new(), _context: share(context) }) }
}

pub unsafe extern "C" fn close(list: ze_command_list_handle_t) -> ze_result_t {
    // SAFETY: the application's handle is valid.
    let list = unsafe { share::<List, _>(list) };
    list.closed.get_or_init(|| std::mem::take(&mut list.open.lock().unwrap()));
    ZE_RESULT_SUCCESS
}

/// Defines calls that append a command. There are no events, so their last three arguments are unused.
macro_rules! appenders {
    ($($name:ident($($arg:ident: $ty:ty),*) $command:block)*) => {$(
        pub unsafe extern "C" fn $name(
            list: ze_command_list_handle_t,
            $($arg: $ty,)*
            _: ze_event_handle_t,
            _: u32,
            _: *mut ze_event_handle_t,
        ) -> ze_result_t {
            // SAFETY: the application's handles and pointers are valid.
            unsafe { append(list, $command) }
        }
    )*};
}

appenders! {
    append_barrier() {
        if Fault::NoBarriers.is_injected() {
            return ZE_RESULT_SUCCESS;
        }
        Command::Barrier
    }
    append_copy(to: *mut c_void, from: *const c_void, size: usize) {
        assert!(to.addr().abs_diff(from.addr()) >= size, "a copy overlaps itself");
        Command::Copy { to: to.addr(), from: from.addr(), size }
    }
    append_fill(to: *mut c_void, pattern: *const c_void, pattern_size: usize, size: usize) {
        Command::Fill { to: to.addr(), pattern: slice::from_raw_parts(pattern.cast(), pattern_size).into(), size }
    }
    append_timestamp(to: *mut u64) {
        Command::Timestamp { to: to.addr() }
    }
    append_launch(kernel: ze_kernel_handle_t, groups: *const ze_group_count_t) {
        launch(share(kernel), Groups::Direct(*groups))
    }
    append_indirect_launch(kernel: ze_kernel_handle_t, groups: *const ze_group_count_t) {
        launch(share(kernel), Groups::Indirect(groups.addr()))
    }
}

fn launch(kernel: Arc<Kernel>, groups: Groups) -> Command {
    let state = kernel.state.lock().unwrap();
    Command::Launch {
        kernel: kernel.clone(),
        arguments: state.arguments.iter().cloned().collect::<Option<_>>().expect("an argument is not set"),
        group_size: state.group_size.expect("the group size is not set"),
        groups,
    }
}
