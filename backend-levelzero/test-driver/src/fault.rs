//! Faults that a test asks for. They hold for one thread, so that tests can run side by side.

use std::cell::Cell;
use std::ffi::{CStr, c_char};

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    /// Allocations of device memory fail.
    OutOfMemory,
    /// Builds fail, with a log.
    FailedBuild,
    /// A wait finds that the device is lost, and it stays lost for that context.
    DeviceLost,
    /// The device hangs. As in Intel's driver, a wait notices only once it has lasted 500 ms.
    Hang,
    /// Barriers are left out of lists, as if the application had not appended them.
    NoBarriers,
}

thread_local! {
    static INJECTED: Cell<Option<Fault>> = const { Cell::new(None) };
}

impl Fault {
    pub fn is_injected(self) -> bool {
        INJECTED.get() == Some(self)
    }
}

/// Starts the fault with this name on the calling thread, or with `none` ends it.
#[unsafe(no_mangle)]
unsafe extern "C" fn inject_fault(name: *const c_char) {
    // SAFETY: the test passes a string.
    INJECTED.set(match unsafe { CStr::from_ptr(name) }.to_bytes() {
        b"none" => None,
        b"out-of-memory" => Some(Fault::OutOfMemory),
        b"failed-build" => Some(Fault::FailedBuild),
        b"device-lost" => Some(Fault::DeviceLost),
        b"hang" => Some(Fault::Hang),
        b"no-barriers" => Some(Fault::NoBarriers),
        _ => panic!("there is no such fault"),
    });
}
