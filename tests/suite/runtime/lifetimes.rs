//! Threads, several devices, and dropping things.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;
use std::time::Duration;

use anyspv::{Result, open_backend};

use super::{AXPY, assert_refused, axpy, load, on_each_device};

#[test]
fn eight_threads_share_a_device_a_kernel_and_a_batch() {
    on_each_device(|gpu| {
        let (ones, total) = (gpu.upload(&[1; 100])?, gpu.buffer(100)?);
        let mut recorder = gpu.record();
        recorder.dispatch(axpy(&load(gpu, AXPY), 1, &ones, &total))?;
        let shared = recorder.finish()?;
        let work = |a: u32| -> Result<()> {
            let kernel = load(gpu, AXPY);
            for round in 0..25 {
                let own = gpu.upload(&[round; 100])?;
                gpu.run(axpy(&kernel, a, &ones, &own))?;
                shared.submit()?;
                assert_eq!(own.to_vec()?, [round + a; 100]);
            }
            Ok(())
        };
        thread::scope(|scope| (0..8).for_each(|a| drop(scope.spawn(move || work(a).unwrap()))));
        assert_eq!(total.to_vec()?, [200; 100]);
        Ok(())
    });
}

#[test]
fn two_devices_work_at_once_and_refuse_each_others_handles() {
    on_each_device(|gpu| {
        let other = open_backend(gpu.info().backend)?;
        let (kernel, foreign_kernel) = (load(gpu, AXPY), load(&other, AXPY));
        let (own, foreign) = (gpu.upload(&[1])?, other.upload(&[5])?);
        gpu.run(axpy(&kernel, 1, &own, &own))?;
        other.run(axpy(&foreign_kernel, 2, &foreign, &foreign))?;

        assert_refused(gpu.run(axpy(&kernel, 1, &foreign, &own)), "binding `x` (0:0) belongs to another `Gpu`");
        assert_refused(gpu.run(axpy(&foreign_kernel, 1, &own, &own)), "the kernel belongs to another `Gpu`");
        assert_refused(gpu.copy(&foreign, &own), "the source of the copy belongs to another `Gpu`");
        assert_refused(gpu.copy(&own, &foreign), "the destination of the copy belongs to another `Gpu`");
        assert_refused(gpu.fill(&foreign, 0), "the buffer to fill belongs to another `Gpu`");
        assert_eq!((own.to_vec()?, foreign.to_vec()?), (vec![2], vec![15]));
        Ok(())
    });
}

/// The `number`th of the `len`! orders, as the index to remove at each step.
pub fn order(len: usize, mut number: usize) -> impl Iterator<Item = usize> {
    (1..=len).rev().map(move |left| {
        let index = number % left;
        number /= left;
        index
    })
}

#[test]
fn handles_drop_in_any_order_with_work_in_flight() {
    on_each_device(|shared| {
        // Every order on the shared device; and on a device of their own, one with each of the handles last.
        let all_orders = (0..120).map(|number| (false, order(5, number).collect()));
        let each_last = (0..6).map(|last| (true, (0..6).map(|step| usize::from(step >= last && step < 5)).collect()));
        for (own_device, removals) in all_orders.chain(each_last) {
            let gpu = if own_device { open_backend(shared.info().backend)? } else { shared.clone() };
            let (kernel, x, y) = (load(&gpu, AXPY), gpu.upload(&[3; 256])?, gpu.buffer(256)?);
            let mut recorder = gpu.record();
            recorder.dispatch(axpy(&kernel, 2, &x, &y))?;
            let batch = recorder.finish()?;
            let fence = batch.submit()?;
            let witness = (!own_device).then(|| y.clone());
            let mut handles: Vec<Box<dyn Any>> =
                vec![Box::new(kernel), Box::new(x), Box::new(y), Box::new(batch), Box::new(fence), Box::new(gpu)];
            let removals: Vec<usize> = removals;
            for index in removals {
                if let [last] = &handles[..] {
                    use_alone(&**last)?;
                }
                handles.remove(index);
            }
            if let Some(y) = witness {
                assert_eq!(y.to_vec()?, [6; 256]);
            }
        }
        Ok(())
    });
}

/// Uses the one handle that is left of a device.
fn use_alone(handle: &dyn Any) -> Result<()> {
    if let Some(buffer) = handle.downcast_ref::<anyspv::Buffer<u32>>() {
        assert!(matches!(buffer.to_vec()?[255], 3 | 6));
    } else if let Some(batch) = handle.downcast_ref::<anyspv::Batch>() {
        batch.submit()?;
    } else if let Some(fence) = handle.downcast_ref::<anyspv::Fence>() {
        fence.wait(Duration::MAX)?;
    }
    Ok(())
}

#[test]
fn a_panic_with_work_in_flight_leaves_the_device_usable() {
    on_each_device(|gpu| {
        let y = gpu.buffer(10_000)?;
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let (kernel, x) = (load(gpu, AXPY), gpu.upload(&[1; 10_000]).unwrap());
            let mut unfinished = gpu.record();
            unfinished.fill(&y, 99).unwrap();
            let _fences: Vec<_> = (0..10).map(|_| gpu.run(axpy(&kernel, 1, &x, &y)).unwrap()).collect();
            std::panic::resume_unwind(Box::new("on purpose"));
        }));
        assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&"on purpose"));
        assert!(y.to_vec()? == [10; 10_000]);
        Ok(())
    });
}
