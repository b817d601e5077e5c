//! A queue's own thread. It does what no caller is there to do: submits commands that were held back, completes the
//! work that a future or a print waits for, and frees the pool of a device that has fallen idle.
//!
//! A browser has no such thread. Nothing is held back there, and its event loop completes the work.

use std::sync::{Arc, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::backend::DriverGuard;
use super::completion::Wait;
use super::lock;
use super::queue::{Shared, State};
use crate::host::HAS_THREADS;

/// How long commands wait for others to share their submission.
const DELAY: Duration = Duration::from_micros(250);
/// For this long after the last command the thread looks for more by itself, as waking it costs a caller more than a
/// dispatch does.
const ALERT: Duration = Duration::from_millis(10);
/// After this long with no command, the pool is freed.
const IDLE: Duration = Duration::from_secs(2);

pub(super) fn start(queue: Arc<Shared>) -> Option<JoinHandle<()>> {
    if !HAS_THREADS {
        return None;
    }
    std::thread::Builder::new().name("anyspv-queue".into()).spawn(move || run(&queue)).ok()
}

/// Has the event loop complete all that is queued, when it ends. The caller holds none of the queue's locks.
pub(super) fn complete_later(queue: Arc<Shared>) {
    let state = lock(&queue.state);
    let (serial, fence) = (state.last_serial, state.in_flight.back().map(|work| work.fence.clone()));
    drop(state);
    // A failure is the submission's outcome.
    let complete = move || _ = queue.wait_for(serial, Duration::ZERO, Wait::Asleep);
    match fence {
        Some(fence) => fence.on_end(Box::new(complete)),
        None => complete(),
    }
}

/// The next submission to end, if something waits for that.
fn awaited(queue: &Shared, state: &State) -> Option<u64> {
    let held_back = state.open.front().map(|segment| segment.submission.serial);
    let next = state.in_flight.front().map(|work| work.submission.serial).or(held_back);
    if !queue.is_finished(state.watched) {
        return Some(next.unwrap_or(state.watched));
    }
    next.filter(|_| state.is_closed || held_back.is_some() && !state.has_room())
}

fn run(queue: &Shared) {
    let (mut seen, mut quiet_since) = (0, Instant::now());
    loop {
        let mut state = lock(&queue.state);
        let open = state.open.front().filter(|_| state.has_room());
        let due_in = open.map(|open| DELAY.saturating_sub(open.since.elapsed()));
        if due_in == Some(Duration::ZERO) {
            // A failure is the submission's outcome.
            _ = queue.flush_one(&mut state, u64::MAX);
            drop(state);
            queue.retire();
            continue;
        }
        if let Some(serial) = awaited(queue, &state) {
            drop(state);
            // Commands that arrive meanwhile could not start before this work ends.
            _ = queue.wait_for(serial, due_in.unwrap_or(DriverGuard::NAP), Wait::Asleep);
            continue;
        }
        if state.is_closed {
            return;
        }
        if std::mem::replace(&mut seen, state.last_serial) != state.last_serial {
            quiet_since = Instant::now();
        }
        let is_alert = queue.shares_submissions && quiet_since.elapsed() < ALERT;
        let pause = due_in.or(is_alert.then_some(DELAY));
        state.worker_sleeps = pause.is_none();
        let woken = queue.wake_worker.wait_timeout(state, pause.unwrap_or(IDLE));
        let (mut state, _) = woken.unwrap_or_else(PoisonError::into_inner);
        state.worker_sleeps = false;
        if state.last_serial == seen && quiet_since.elapsed() >= IDLE {
            drop(state);
            queue.retire();
            queue.pool.clear();
        }
    }
}
