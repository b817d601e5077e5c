//! When work is submitted and memory is reused, as the scribe sees it.

use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use anyspv::{Error, Result};

use super::scribe::{CAPACITY, Notes, Scribe};
use super::{AXPY, axpy, load};

fn dispatches(notes: &Notes) -> usize {
    notes.submitted.concat().matches('D').count()
}

#[test]
fn consecutive_calls_share_submissions_that_start_by_themselves() -> Result<()> {
    let (gpu, desk) = Scribe::open(false);
    let (kernel, x, y) = (load(&gpu, AXPY), gpu.buffer(1)?, gpu.buffer(1)?);
    // The device is stalled, so that the count does not hang on this thread's speed.
    desk.stall_after(Some(0));
    let mut last = gpu.run(axpy(&kernel, 0, &x, &y))?;
    for a in 1..1000 {
        last = gpu.run(axpy(&kernel, a, &x, &y))?;
    }
    drop(last);
    desk.stall_after(None);
    desk.wait_until(|notes| dispatches(notes) == 1000);
    assert!(desk.notes().submitted.len() < 50, "{}", desk.notes().submitted.len());
    assert!(desk.notes().submitted.iter().all(|batch| !batch.contains("DD")));

    // Long enough for the device's thread to fall asleep.
    std::thread::sleep(Duration::from_millis(100));
    gpu.run(axpy(&kernel, 1, &x, &y))?;
    desk.wait_until(|notes| dispatches(notes) == 1001);
    Ok(())
}

#[test]
fn an_adopted_queue_gets_each_command_before_the_call_returns() -> Result<()> {
    let (gpu, desk) = Scribe::open(true);
    let (kernel, x) = (load(&gpu, AXPY), gpu.buffer(4)?);
    let y = gpu.upload(&[1; 4])?;
    gpu.run(axpy(&kernel, 1, &x, &y))?;
    assert_eq!(desk.notes().submitted, ["F", "C", "D"]);
    Ok(())
}

#[test]
fn a_fence_does_not_wait_for_later_work() -> Result<()> {
    let (gpu, desk) = Scribe::open(false);
    let (kernel, x, y) = (load(&gpu, AXPY), gpu.buffer(1)?, gpu.buffer(1)?);
    gpu.fill(&x, 1)?.wait(Duration::MAX)?;
    let before = desk.notes().submitted.len();
    desk.stall_after(Some(before + 1));
    let [first, second] = [1, 2].map(|a| gpu.run(axpy(&kernel, a, &x, &y)).unwrap());
    assert!(!second.is_done()? && first.is_done()?);
    desk.stall_after(None);
    second.wait(Duration::MAX)
}

struct Bell(mpsc::Sender<()>);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.0.send(()).ok();
    }
}

#[test]
fn a_future_sleeps_until_its_work_ends() -> Result<()> {
    let (gpu, desk) = Scribe::open(false);
    desk.stall_after(Some(0));
    let (sender, rung) = mpsc::channel();
    let waker = Waker::from(Arc::new(Bell(sender)));
    let (mut fence, mut context) = (pin!(gpu.fill(&gpu.buffer(1)?, 1u32)?), Context::from_waker(&waker));
    assert!(fence.as_mut().poll(&mut context).is_pending());
    assert!(rung.recv_timeout(Duration::from_millis(200)).is_err());
    assert!(desk.notes().polls < 10, "it spins");

    desk.stall_after(None);
    rung.recv_timeout(Duration::from_secs(60)).unwrap();
    assert_eq!(fence.poll(&mut context), Poll::Ready(Ok(())));
    Ok(())
}

#[test]
fn the_pool_reuses_memory_in_flight_and_is_bounded_and_given_back() -> Result<()> {
    let (gpu, desk) = Scribe::open(false);
    desk.stall_after(Some(0));
    for _ in 0..100 {
        gpu.buffer::<u8>(1 << 20)?;
    }
    assert_eq!(desk.notes().allocations, 1);
    desk.stall_after(None);

    let many = (0..40).map(|_| gpu.buffer::<u8>(64 << 20)).collect::<Result<Vec<_>>>()?;
    drop(many);
    assert!((1..=256 << 20).contains(&desk.notes().bytes));

    let everything = gpu.buffer::<u8>(CAPACITY as usize)?;
    assert!(matches!(gpu.buffer::<u8>(1), Err(Error::OutOfMemory(_))));
    drop(everything);
    drop(gpu.buffer::<u8>(1 << 20)?);
    // An idle device keeps nothing.
    desk.wait_until(|notes| notes.bytes == 0);
    Ok(())
}

#[test]
fn a_replay_records_nothing_after_the_first_and_labels_reach_the_backend() -> Result<()> {
    let (gpu, desk) = Scribe::open(false);
    let (kernel, x, y) = (load(&gpu, AXPY), gpu.buffer(1)?, gpu.buffer(1)?);
    let mut recorder = gpu.record();
    recorder.dispatch(axpy(&kernel, 0, &x, &y).label("step"))?;
    let batch = recorder.finish()?;
    for a in 0..10 {
        batch.replay().push("a", a).submit()?;
    }
    let notes = desk.notes();
    assert_eq!((notes.replayable_count, dispatches(&notes)), (2, 10));
    assert_eq!(notes.labels, ["step"; 2]);
    Ok(())
}
