//! Keeps other threads out of the drivers while the process exits.
//!
//! `exit` runs a driver's teardown while other threads still run, and a call that meets it crashes. So every use of
//! a driver holds a [`DriverGuard`]. Our own exit handler runs before the driver's, waits for the guards that are out, and
//! from then on parks each thread that asks for one.
//!
//! A driver's teardown also waits for its kernels. If one that a wait gave up on is still running, the handler ends
//! the process at once, with the status that it was given. Only glibc tells a handler that status.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use super::backend::RawFence;
use super::lock;

/// How long exit waits for calls in progress. One of them may need a lock that a parked thread holds.
const PATIENCE: Duration = Duration::from_secs(10);
/// A handler cannot be removed, so their number has a bound. By then a driver has set up all that it ever will.
const MAX_HANDLERS: usize = 256;

static EXITING: AtomicBool = AtomicBool::new(false);
static THREADS_INSIDE: AtomicUsize = AtomicUsize::new(0);
static HANDLERS: AtomicUsize = AtomicUsize::new(0);
/// The submissions for which a wait has timed out.
static OVERDUE: Mutex<Vec<Weak<dyn RawFence>>> = Mutex::new(Vec::new());

thread_local! {
    static GUARDS_HELD: Cell<usize> = const { Cell::new(0) };
    static RUNS_EXIT: Cell<bool> = const { Cell::new(false) };
}

/// The right to call a driver. While one lives, an exiting process waits before it tears the driver down.
#[derive(Debug)]
pub struct DriverGuard(PhantomData<*const ()>);

impl DriverGuard {
    /// The longest that a holder should sleep in a driver.
    pub const NAP: Duration = Duration::from_millis(50);

    /// Never returns if another thread is exiting, unless this one holds a guard already.
    pub fn take() -> Self {
        let guard = Self(PhantomData);
        if GUARDS_HELD.replace(GUARDS_HELD.get() + 1) == 0 {
            THREADS_INSIDE.fetch_add(1, SeqCst);
            guard.yield_to_exit();
        }
        guard
    }

    fn yield_to_exit(&self) {
        if EXITING.load(SeqCst) && !RUNS_EXIT.get() {
            THREADS_INSIDE.fetch_sub(1, SeqCst);
            loop {
                std::thread::sleep(Duration::MAX);
            }
        }
    }

    /// Puts our exit handler ahead of all that are registered so far. Call it after a driver may have added its own:
    /// when it is loaded, opens a device or compiles.
    pub fn register_exit_handler(&self) {
        if HANDLERS.fetch_add(1, SeqCst) < MAX_HANDLERS {
            system::register_handler();
        }
    }
}

impl Drop for DriverGuard {
    fn drop(&mut self) {
        if GUARDS_HELD.replace(GUARDS_HELD.get() - 1) == 1 {
            THREADS_INSIDE.fetch_sub(1, SeqCst);
        }
    }
}

pub(super) fn is_exiting() -> bool {
    EXITING.load(SeqCst)
}

/// Notes that a wait for `fence` has timed out, so that exit does not wait for it either.
pub(super) fn note_overdue(fence: &Arc<dyn RawFence>) {
    let fence = Arc::downgrade(fence);
    let mut overdue = lock(&OVERDUE);
    overdue.retain(|other| other.strong_count() > 0 && !other.ptr_eq(&fence));
    overdue.push(fence);
}

/// Registering fails only for want of memory, and then exit is as it would be without us.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "declares C functions that are safe to call; there is no unsafe block")]
mod system {
    use std::ffi::c_int;

    use super::*;

    unsafe extern "C" {
        safe fn on_exit(handler: extern "C" fn(c_int, usize), argument: usize) -> c_int;
        safe fn fcloseall() -> c_int;
        safe fn _exit(status: c_int) -> !;
    }

    pub fn register_handler() {
        on_exit(handle_exit, 0);
    }

    extern "C" fn handle_exit(status: c_int, _: usize) {
        close_drivers();
        let overdue = std::mem::take(&mut *lock(&OVERDUE));
        if overdue.iter().filter_map(Weak::upgrade).any(|fence| fence.wait(Duration::ZERO) == Ok(false)) {
            // C's streams would otherwise lose what they have buffered.
            fcloseall();
            _exit(status);
        }
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
#[expect(unsafe_code, reason = "declares a C function that is safe to call; there is no unsafe block")]
mod system {
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
    }

    pub fn register_handler() {
        // A web page never exits, and has no C library.
        if crate::host::HAS_THREADS {
            atexit(super::close_drivers);
        }
    }
}

extern "C" fn close_drivers() {
    if EXITING.swap(true, SeqCst) {
        return;
    }
    // Later handlers may drop devices.
    RUNS_EXIT.set(true);
    let (start, own) = (Instant::now(), GUARDS_HELD.get().min(1));
    while THREADS_INSIDE.load(SeqCst) > own && start.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(1));
    }
}
