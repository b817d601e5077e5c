//! What the process can do. WebAssembly has one thread, which cannot sleep, and no clock.

use std::time::{Duration, Instant};

/// Whether there are threads and a clock, and a call may block.
pub const HAS_THREADS: bool = !cfg!(target_family = "wasm");

/// A clock that stays at zero where the process has none, as [`Instant::now`] panics there.
#[derive(Clone, Copy)]
pub struct Stopwatch(Option<Instant>);

impl Stopwatch {
    pub fn start() -> Self {
        Self(HAS_THREADS.then(Instant::now))
    }

    pub fn elapsed(self) -> Duration {
        self.0.map_or(Duration::ZERO, |start| start.elapsed())
    }
}
