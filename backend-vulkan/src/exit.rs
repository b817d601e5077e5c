//! Keeps other threads out of the driver while the process exits.
//!
//! `exit` runs a driver's teardown while other threads still run, and a call that meets it crashes. So every use of
//! the driver holds a [`Pass`]. Our own exit handler runs before the driver's, waits for the passes that are out, and
//! from then on parks each thread that asks for one.

use std::cell::Cell;
use std::ffi::c_int;
use std::marker::PhantomData;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

/// How long exit waits for calls in progress. One of them may need a lock that a parked thread holds.
const PATIENCE: Duration = Duration::from_secs(2);

static EXITING: AtomicBool = AtomicBool::new(false);
static THREADS_INSIDE: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static PASSES_HELD: Cell<usize> = const { Cell::new(0) };
}

/// While this lives, the driver is not torn down.
pub(crate) struct Pass(PhantomData<*const ()>);

impl Pass {
    pub fn new() -> Self {
        if PASSES_HELD.replace(PASSES_HELD.get() + 1) == 0 {
            THREADS_INSIDE.fetch_add(1, SeqCst);
            if EXITING.load(SeqCst) {
                THREADS_INSIDE.fetch_sub(1, SeqCst);
                loop {
                    std::thread::sleep(Duration::MAX);
                }
            }
        }
        Self(PhantomData)
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        if PASSES_HELD.replace(PASSES_HELD.get() - 1) == 1 {
            THREADS_INSIDE.fetch_sub(1, SeqCst);
        }
    }
}

/// Puts our exit handler ahead of all that are registered so far. Call it after a driver may have added its own.
pub(crate) fn guard() {
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> c_int;
    }
    // This fails only for want of memory, and then exit is as it would be without us.
    atexit(close_driver);
}

extern "C" fn close_driver() {
    if EXITING.swap(true, SeqCst) {
        return;
    }
    // The exiting thread keeps a pass for good, since later handlers may drop devices.
    PASSES_HELD.set(PASSES_HELD.get() + 1);
    let start = Instant::now();
    while THREADS_INSIDE.load(SeqCst) > 0 && start.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(1));
    }
}
