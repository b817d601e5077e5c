//! Order within and between submissions, replay, fences and timestamps.

use std::time::{Duration, Instant};

use anyspv::Error;

use super::{AXPY, assert_refused, axpy, load, on_each_device};

#[test]
fn commands_take_effect_in_order_at_every_replay() {
    on_each_device(|gpu| {
        let kernel = load(gpu, AXPY);
        let [a, b, ones, saved] = [(); 4].map(|()| gpu.buffer::<u32>(1000).unwrap());
        let mut recorder = gpu.record();
        recorder.fill(&ones, 1)?.dispatch(axpy(&kernel, 1, &ones, &a))?;
        for _ in 0..10 {
            recorder.dispatch(axpy(&kernel, 2, &a, &b))?.dispatch(axpy(&kernel, 3, &b, &a))?;
        }
        assert_refused(recorder.dispatch(kernel.dispatch()), "is not bound");
        recorder.copy(&b, &saved)?.fill(&ones, 0)?;
        let batch = recorder.finish()?;

        let (mut model_a, mut model_b) = (0u32, 0u32);
        for _ in 0..5 {
            batch.submit()?;
            model_a += 1;
            for _ in 0..10 {
                model_b = model_b.wrapping_add(model_a.wrapping_mul(2));
                model_a = model_a.wrapping_add(model_b.wrapping_mul(3));
            }
        }
        assert_eq!(a.to_vec()?, [model_a; 1000]);
        assert_eq!(saved.to_vec()?, [model_b; 1000]);
        Ok(())
    });
}

#[test]
fn a_write_falls_between_the_submissions_around_it() {
    on_each_device(|gpu| {
        let kernel = load(gpu, AXPY);
        for x in [gpu.buffer(20_000)?, gpu.host_buffer(20_000)?] {
            let y = gpu.host_buffer(20_000)?;
            for value in 1..=20 {
                x.write(&[value; 20_000])?;
                gpu.run(axpy(&kernel, value, &x, &y))?;
            }
            assert!(y.to_vec()? == [2870; 20_000]);
        }
        Ok(())
    });
}

#[test]
fn a_wait_that_times_out_loses_nothing() {
    on_each_device(|gpu| {
        let kernel = load(gpu, AXPY);
        let (x, y) = (gpu.upload(&vec![1; 1 << 16])?, gpu.buffer(1 << 16)?);
        // The work doubles until it outlasts the call that submits it.
        let mut total = 0;
        let unfinished = (0..12).find_map(|doubling| {
            let mut recorder = gpu.record();
            for _ in 0..1 << doubling {
                recorder.dispatch(axpy(&kernel, 1, &x, &y)).unwrap();
                total += 1;
            }
            let fence = recorder.finish().unwrap().submit().unwrap();
            (fence.wait(Duration::from_nanos(1)) == Err(Error::Timeout)).then_some(fence)
        });
        let fence = unfinished.expect("no wait timed out");
        fence.wait(Duration::MAX)?;
        assert!(fence.is_done()?);
        assert!(y.to_vec()?.iter().all(|&value| value == total));
        Ok(())
    });
}

#[test]
fn only_a_timed_batch_has_a_time_and_each_submission_its_own() {
    on_each_device(|gpu| {
        let (x, y) = (gpu.upload(&[1; 4096])?, gpu.buffer(4096)?);
        let dispatch = axpy(&load(gpu, AXPY), 1, &x, &y);
        assert_eq!(gpu.run(dispatch.clone())?.elapsed()?, None);

        let mut recorder = gpu.record().timed();
        recorder.dispatch(dispatch)?;
        let batch = recorder.finish()?;
        let start = Instant::now();
        for fence in [batch.submit()?, batch.submit()?, batch.submit()?] {
            let elapsed = fence.elapsed()?;
            assert!(elapsed.is_none_or(|time| time > Duration::ZERO && time <= start.elapsed()), "{elapsed:?}");
            assert_eq!(fence.elapsed()?, elapsed);
        }
        gpu.record().timed().finish()?.submit()?.elapsed()?;
        assert_eq!(y.to_vec()?, [4; 4096]);
        Ok(())
    });
}

#[test]
fn a_replay_takes_new_constants_and_leaves_the_batch_as_it_was() {
    on_each_device(|gpu| {
        // Too large a block for any device to take inside a command.
        let rest: String = (0..200).map(|index| format!(", m{index}: vec4u")).collect();
        let padded = AXPY.replace("a: u32 }", &format!("a: u32{rest} }}"));
        for source in [AXPY, &padded] {
            let (kernel, ones) = (load(gpu, source), gpu.upload(&[1; 70])?);
            let [first, second] = [(); 2].map(|()| gpu.buffer::<u32>(70).unwrap());
            let mut recorder = gpu.record();
            recorder
                .dispatch(axpy(&kernel, 1, &ones, &first))?
                .dispatch(axpy(&kernel, 2, &ones, &second).label("second"))?;
            let batch = recorder.finish()?;
            batch.replay().push("a", 10).submit()?;
            batch.submit()?;
            batch.replay().only("second").push("a", 100).submit()?;
            batch.replay().push("a", 1000).only("second").push("a", 20_000).submit()?;
            batch.replay().submit()?;
            assert_refused(batch.replay().push("b", 1).submit(), "no dispatch of the batch has a push constant `b`");
            assert_refused(batch.replay().only("third").push("a", 1).submit(), "with the label `third`");
            assert_refused(batch.replay().push("a", 1.5).submit(), "push constant `a`");
            assert_eq!((first.to_vec()?, second.to_vec()?), (vec![1013; 70], vec![20_114; 70]));
        }
        Ok(())
    });
}

#[test]
fn each_dispatch_of_a_timed_batch_has_a_time_under_its_label() {
    on_each_device(|gpu| {
        let (kernel, x, y) = (load(gpu, AXPY), gpu.upload(&[1; 4096])?, gpu.buffer(4096)?);
        let step = axpy(&kernel, 1, &x, &y);
        assert_refused(gpu.run(step.clone().label("alone"))?.times().map(drop), "only a timed batch");
        let mut recorder = gpu.record().timed();
        recorder.fill(&y, 0)?.dispatch(step.clone().label("first"))?.dispatch(step.clone())?.copy(&y, &x)?;
        recorder.dispatch(step.clone().threads_from(&gpu.upload(&[4096])?).label("counted"))?;
        recorder.dispatch(step.groups(0).label("empty"))?;
        let fence = recorder.finish()?.replay().push("a", 2).submit()?;
        let (labels, times): (Vec<_>, Vec<_>) = fence.times()?.into_iter().unzip();
        assert_eq!(labels, ["first", "main", "counted", "empty"]);
        assert!(times[..3].iter().all(|time| !time.is_zero()), "{times:?}");
        assert!(Some(times.iter().sum()) <= fence.elapsed()?);
        assert_eq!(y.to_vec()?, [12; 4096]);
        Ok(())
    });
}

#[test]
fn a_clear_between_dispatches_zeroes_its_range_and_no_more() {
    on_each_device(|gpu| {
        let (kernel, x, y) = (load(gpu, AXPY), gpu.upload(&[1; 300])?, gpu.upload(&[7; 300])?);
        let mut recorder = gpu.record();
        for cleared in [200, 131, 131] {
            recorder.dispatch(axpy(&kernel, 1, &x, &y))?.fill(&y.slice(..cleared)?, 0)?;
        }
        recorder.finish()?.submit()?;
        assert_eq!(y.to_vec()?, [&[0; 131][..], &[2; 69], &[10; 100]].concat());
        Ok(())
    });
}

#[test]
fn a_recorder_can_be_submitted_once() {
    on_each_device(|gpu| {
        let y = gpu.upload(&[5u32; 100])?;
        for mut recorder in [gpu.record(), gpu.record().timed()] {
            let (kernel, x) = (load(recorder.gpu(), AXPY), recorder.gpu().scratch(100)?);
            recorder.fill(&x, 3)?.dispatch(axpy(&kernel, 2, &x, &y))?.dispatch(axpy(&kernel, 1, &x, &y))?;
            drop(x);
            recorder.submit()?;
        }
        gpu.record().submit()?.wait(Duration::MAX)?;
        assert_eq!(y.to_vec()?, [23; 100]);
        Ok(())
    });
}
