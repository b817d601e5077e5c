//! The order of work, on a driver that keeps no more of it than barriers ask for.

use std::time::Duration;

use spirv_core::{Batch, Buffer};

use crate::Rig;

/// A fill of `first`, and a copy of that to `second`.
fn chain(rig: &Rig, first: &Buffer<u32>, second: &Buffer<u32>) -> Batch {
    let mut recorder = rig.gpu.record().timed();
    recorder.fill(first, 7).unwrap().copy(first, second).unwrap();
    recorder.finish().unwrap()
}

#[test]
fn dependent_commands_need_the_barriers_that_they_get() {
    let Some(rig) = Rig::new() else { return };
    let [first, second] = [1, 2].map(|value| rig.gpu.upload(&[value; 4]).unwrap());
    assert_eq!(second.to_vec().unwrap(), [2; 4]);

    rig.with_fault(c"no-barriers", || chain(&rig, &first, &second)).submit().unwrap();
    assert_eq!(second.to_vec().unwrap(), [1; 4], "the driver must punish a missing barrier");
    first.write(&[1; 4]).unwrap();
    chain(&rig, &first, &second).submit().unwrap();
    assert_eq!(second.to_vec().unwrap(), [7; 4]);
}

#[test]
fn a_batch_is_replayed_while_in_flight_and_each_run_is_timed() {
    let Some(rig) = Rig::new() else { return };
    let [first, second] = [(); 2].map(|()| rig.gpu.buffer(1 << 16).unwrap());
    let batch = chain(&rig, &first, &second);
    let fences: Vec<_> = (0..600).map(|_| batch.submit().unwrap()).collect();
    drop((batch, first));
    assert_eq!(second.to_vec().unwrap(), vec![7; 1 << 16]);
    // The driver's timer wraps during the first run; mishandled, that would give an hour.
    let plausible = Duration::from_nanos(1)..Duration::from_secs(600);
    assert!(fences.iter().all(|fence| plausible.contains(&fence.elapsed().unwrap().unwrap())));
}

#[test]
fn a_transfer_of_several_stages_arrives_whole() {
    let Some(rig) = Rig::new() else { return };
    let data: Vec<u32> = (0..(3 << 20) + 5).collect();
    assert!(rig.gpu.upload(&data).unwrap().to_vec().unwrap() == data);
}
