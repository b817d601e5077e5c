//! Puts off Ctrl-C and its like, so that temporary files can be removed first.

#[cfg(not(target_family = "wasm"))]
use std::ffi::c_int;
use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[cfg(not(target_family = "wasm"))]
use signal_hook::{consts, flag, low_level};

#[cfg(not(target_family = "wasm"))]
const SIGNALS: &[c_int] = &[
    consts::SIGINT,
    consts::SIGTERM,
    // The file has outgrown `ulimit -f`.
    #[cfg(unix)]
    consts::SIGXFSZ,
];

/// A handler cannot be taken back, so one set serves the whole process.
static HANDLERS: Mutex<Option<Flags>> = Mutex::new(None);

#[derive(Clone, Default)]
struct Flags {
    /// Whether a signal has its usual effect at once.
    is_immediate: Arc<AtomicBool>,
    /// The last signal that arrived, or 0.
    arrived: Arc<AtomicUsize>,
}

/// While this lives, a signal waits. Dropping it lets that signal end the process.
pub struct Deferral {
    flags: Flags,
    _only_one: MutexGuard<'static, Option<Flags>>,
}

impl Deferral {
    pub fn begin() -> io::Result<Self> {
        let mut handlers = HANDLERS.lock().unwrap_or_else(PoisonError::into_inner);
        #[cfg(not(target_family = "wasm"))]
        let is_first = handlers.is_none();
        let flags = handlers.get_or_insert_default().clone();
        flags.is_immediate.store(false, SeqCst);
        let deferral = Self { flags, _only_one: handlers };
        #[cfg(not(target_family = "wasm"))]
        if is_first {
            for &signal in SIGNALS {
                flag::register_usize(signal, deferral.flags.arrived.clone(), signal as usize)?;
                flag::register_conditional_default(signal, deferral.flags.is_immediate.clone())?;
            }
        }
        Ok(deferral)
    }

    pub fn has_signal(&self) -> bool {
        self.flags.arrived.load(SeqCst) != 0
    }
}

impl Drop for Deferral {
    fn drop(&mut self) {
        self.flags.is_immediate.store(true, SeqCst);
        #[cfg(not(target_family = "wasm"))]
        if self.has_signal() {
            // It fails only for a signal that it does not know.
            _ = low_level::emulate_default_handler(self.flags.arrived.load(SeqCst) as c_int);
        }
    }
}
