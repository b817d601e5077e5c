//! Queues and fences. A thread for each queue runs what has been waited for, in the worst order that is allowed.

use std::slice;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use level_zero_sys::*;

use crate::fault::Fault;
use crate::list::{Command, List};
use crate::memory::{Allocation, Context};
use crate::{create, share};

const HANG_CHECK_PERIOD: Duration = Duration::from_millis(500);

pub struct Queue {
    state: Mutex<State>,
    worker: Sender<(Vec<Submission>, u64)>,
    /// The serial of the last submission that has run.
    finished: Arc<(Mutex<u64>, Condvar)>,
    context: Arc<Context>,
}

#[derive(Default)]
struct State {
    submitted: u64,
    /// The latest submissions, which nobody has waited for yet.
    held: Vec<Submission>,
}

/// It shares what it uses, so that destroying any of that too early is noticed.
struct Submission {
    lists: Vec<Arc<List>>,
    _memory: Vec<Arc<Allocation>>,
}

pub struct Fence {
    /// Zero until it is submitted.
    serial: AtomicU64,
    queue: Arc<Queue>,
}

fn commands(lists: &[Arc<List>]) -> impl Iterator<Item = &Command> {
    lists.iter().flat_map(|list| list.closed.get().expect("an open list is submitted"))
}

fn run(submissions: Vec<Submission>) {
    let commands: Vec<_> = submissions.iter().flat_map(|submission| commands(&submission.lists)).collect();
    for unordered in commands.split(|command| matches!(command, Command::Barrier)) {
        // SAFETY: the submissions hold the memory that they name, and the application answers for its kernels.
        unordered.iter().rev().for_each(|command| unsafe { command.run() });
    }
}

pub unsafe extern "C" fn create_queue(
    context: ze_context_handle_t,
    _: ze_device_handle_t,
    _: *const ze_command_queue_desc_t,
    out: *mut ze_command_queue_handle_t,
) -> ze_result_t {
    let (worker, work) = mpsc::channel();
    let finished = Arc::new((Mutex::new(0), Condvar::new()));
    let progress = finished.clone();
    std::thread::spawn(move || {
        for (submissions, serial) in work {
            if std::panic::catch_unwind(|| run(submissions)).is_err() {
                std::process::abort();
            }
            *progress.0.lock().unwrap() = serial;
            progress.1.notify_all();
        }
    });
    // SAFETY: the application's handle and pointer are valid.
    unsafe { create(out, Queue { state: Mutex::default(), worker, finished, context: share(context) }) }
}

pub unsafe extern "C" fn execute(
    queue: ze_command_queue_handle_t,
    count: u32,
    lists: *mut ze_command_list_handle_t,
    fence: ze_fence_handle_t,
) -> ze_result_t {
    // SAFETY: the application's handles and pointer are valid.
    let (queue, lists, fence) = unsafe {
        let lists = slice::from_raw_parts(lists, count as usize).iter().map(|&list| share::<List, _>(list));
        (share::<Queue, _>(queue), lists.collect::<Vec<_>>(), (!fence.is_null()).then(|| share::<Fence, _>(fence)))
    };
    let mut state = queue.state.lock().unwrap();
    if queue.context.lost.load(SeqCst) {
        return ZE_RESULT_ERROR_DEVICE_LOST;
    }
    assert!(lists.iter().all(|list| Arc::strong_count(list) == 2), "a list is submitted while it is in flight");
    let find = |(address, size)| queue.context.find(address, size).expect("a range is in no allocation");
    let memory = commands(&lists).flat_map(Command::ranges).map(find).collect();
    state.held.push(Submission { lists, _memory: memory });
    state.submitted += 1;
    if let Some(fence) = fence {
        assert_eq!(fence.serial.swap(state.submitted, SeqCst), 0, "a fence is submitted twice");
    }
    ZE_RESULT_SUCCESS
}

pub unsafe extern "C" fn create_fence(
    queue: ze_command_queue_handle_t,
    _: *const ze_fence_desc_t,
    out: *mut ze_fence_handle_t,
) -> ze_result_t {
    // SAFETY: the application's handle and pointer are valid.
    unsafe { create(out, Fence { serial: AtomicU64::new(0), queue: share(queue) }) }
}

pub unsafe extern "C" fn wait(fence: ze_fence_handle_t, nanoseconds: u64) -> ze_result_t {
    // SAFETY: the application's handle is valid.
    let fence = unsafe { share::<Fence, _>(fence) };
    let (queue, mut serial) = (&fence.queue, fence.serial.load(SeqCst));
    let mut timeout = Duration::from_nanos(nanoseconds);
    assert_ne!(serial, 0, "a fence that was never submitted is waited for");

    let hangs = Fault::Hang.is_injected();
    let goes_unnoticed = hangs && timeout < HANG_CHECK_PERIOD;
    if hangs {
        std::thread::sleep(timeout.min(HANG_CHECK_PERIOD));
    }
    let mut state = queue.state.lock().unwrap();
    let started = state.submitted - state.held.len() as u64;
    let is_lost_now = hangs || Fault::DeviceLost.is_injected();
    let lost = queue.context.lost.fetch_or(is_lost_now, SeqCst) || is_lost_now;
    if lost {
        // A lost device touches nothing more, so what has started must end first.
        state.submitted = started;
        state.held.clear();
        (serial, timeout) = (started, Duration::MAX);
    } else if serial > started {
        let due = state.held.drain(..(serial - started) as usize).collect();
        queue.worker.send((due, serial)).expect("the worker outlives its queue");
    }
    drop(state);

    let (finished, changed) = &*queue.finished;
    let (finished, _) = changed.wait_timeout_while(finished.lock().unwrap(), timeout, |last| *last < serial).unwrap();
    match *finished >= serial {
        _ if goes_unnoticed => ZE_RESULT_NOT_READY,
        _ if lost => ZE_RESULT_ERROR_DEVICE_LOST,
        true => ZE_RESULT_SUCCESS,
        false => ZE_RESULT_NOT_READY,
    }
}
