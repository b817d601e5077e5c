//! Futures and snapshots, and all that is shared among threads under stress.

use std::any::Any;
use std::pin::Pin;
use std::task::{Context, Waker};
use std::thread;

use anyspv::{Result, open_backend};
use pollster::block_on;

use super::{AXPY, axpy, load, on_each_device};

#[test]
fn a_snapshot_holds_the_buffer_as_it_was() {
    on_each_device(|gpu| {
        let (kernel, ones) = (load(gpu, AXPY), gpu.upload(&[1; 100])?);
        for y in [gpu.buffer(100)?, gpu.host_buffer(100)?] {
            let mut snapshots = Vec::new();
            for _ in 0..4 {
                snapshots.push(y.read_later()?);
                gpu.run(axpy(&kernel, 5, &ones, &y))?;
            }
            let (odd, empty) = (y.cast::<u8>()?.slice(3..9)?.read_later()?, y.slice(..0)?.read_later()?);
            y.write(&[7; 100])?;
            drop(y);
            assert_eq!((odd.wait()?, block_on(empty)?), (vec![0, 20, 0, 0, 0, 20], vec![]));
            for (turn, snapshot) in snapshots.into_iter().enumerate().rev() {
                let found = if turn % 2 == 0 { snapshot.wait()? } else { block_on(snapshot)? };
                assert_eq!(found, [5 * turn as u32; 100]);
            }
        }
        let large: Vec<u32> = (0..(5 << 20) + 1).collect();
        let buffer = gpu.upload(&large)?;
        let snapshot = buffer.read_later()?;
        let cleared = gpu.fill(&buffer, 0)?;
        block_on(&cleared)?;
        assert!(cleared.is_done()? && snapshot.is_done()? && snapshot.wait()? == large);
        Ok(())
    });
}

fn poll_once(future: &mut (impl Future + Unpin)) {
    _ = Pin::new(future).poll(&mut Context::from_waker(Waker::noop()));
}

#[test]
fn eight_threads_share_submissions_and_the_pool_and_drop_their_futures() {
    on_each_device(|gpu| {
        let (kernel, ones, total) = (load(gpu, AXPY), gpu.upload(&[1; 300])?, gpu.buffer(1)?);
        let work = |thread: u32| -> Result<()> {
            for round in 0..60 {
                // Sizes that differ a little, so that memory passes among the threads.
                let len = 250 + (thread * 7 + round) as usize % 50;
                let (mark, zeroed) =
                    (thread << 16 | round, if round % 5 == 0 { gpu.host_buffer(len)? } else { gpu.buffer(len)? });
                let own = gpu.upload(&vec![mark; len])?;
                gpu.run(axpy(&kernel, 2, &own, &zeroed))?;
                let mut counted = gpu.run(axpy(&kernel, 1, &ones, &total))?;
                let mut snapshot = zeroed.read_later()?;
                drop(own);
                match round % 4 {
                    0 => assert_eq!(zeroed.to_vec()?, vec![2 * mark; len]),
                    1 => assert_eq!(block_on(snapshot)?, vec![2 * mark; len]),
                    2 => block_on(counted)?,
                    _ => _ = (poll_once(&mut counted), poll_once(&mut snapshot)),
                }
            }
            Ok(())
        };
        thread::scope(|scope| (0..8).for_each(|thread| drop(scope.spawn(move || work(thread).unwrap()))));
        assert_eq!(total.to_vec()?, [480]);
        Ok(())
    });
}

#[test]
fn polled_futures_and_their_device_drop_in_every_order() {
    on_each_device(|shared| {
        for number in 0..24 {
            let gpu = open_backend(shared.info().backend)?;
            let buffer = gpu.buffer::<u32>(1 << 16)?;
            let (mut fence, mut snapshot) = (gpu.fill(&buffer, 0x0101_0101)?, buffer.read_later()?);
            poll_once(&mut fence);
            poll_once(&mut snapshot);
            let mut handles: Vec<Box<dyn Any>> =
                vec![Box::new(gpu), Box::new(buffer), Box::new(fence), Box::new(snapshot)];
            for index in super::lifetimes::order(4, number) {
                if let (Ok(last), true) =
                    (handles.remove(index).downcast::<anyspv::Snapshot<u32>>(), handles.is_empty())
                {
                    assert!(block_on(*last)? == [0x0101_0101; 1 << 16]);
                }
            }
        }
        Ok(())
    });
}
