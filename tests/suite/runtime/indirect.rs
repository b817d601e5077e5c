//! Dispatches that are sized on the device.

use std::time::Duration;

use anyspv::Error;

use super::{assert_refused, load, on_each_device};

/// Counts its invocations, and notes the number of its workgroups.
const COUNT: &str = "
    @group(0) @binding(0) var<storage, read_write> seen: array<atomic<u32>, 4>;
    @compute @workgroup_size(8, 2) fn main(@builtin(num_workgroups) groups: vec3u) {
        atomicAdd(&seen[0], 1u);
        for (var axis = 0; axis < 3; axis++) { atomicMax(&seen[1 + axis], groups[axis]); }
    }";

#[test]
fn a_count_on_the_device_sizes_a_dispatch() {
    on_each_device(|gpu| {
        let (kernel, seen, counts) = (load(gpu, COUNT), gpu.buffer::<u32>(4)?, gpu.buffer::<u32>(4)?);
        let dispatch = kernel.bind("seen", &seen);
        let mut recorder = gpu.record();
        recorder.fill(&seen, 0)?.dispatch(dispatch.clone().threads_from(&counts.slice(1..2)?))?;
        let batch = recorder.finish()?;
        for (threads, expected) in [(17, [48, 3, 1, 1]), (0, [0; 4]), (8, [16, 1, 1, 1])] {
            counts.write(&[99, threads, 99, 99])?;
            batch.submit()?;
            assert_eq!(seen.to_vec()?, expected);
        }
        for (groups, expected) in [([2, 3, 4], [384, 2, 3, 4]), ([u32::MAX, 0, 1], [0; 4])] {
            gpu.fill(&seen, 0)?;
            counts.slice(1..)?.write(&groups)?;
            gpu.run(dispatch.clone().groups_from(&counts.slice(1..)?))?;
            assert_eq!(seen.to_vec()?, expected);
        }
        // A dispatch may change its own count.
        seen.write(&[9, 0, 0, 0])?;
        gpu.run(dispatch.clone().threads_from(&seen.slice(..1)?))?;
        assert_eq!(seen.to_vec()?, [41, 2, 1, 1]);

        assert_refused(
            gpu.run(dispatch.clone().threads_from(&counts)),
            "`threads_from` takes a buffer of length 1, not 4",
        );
        let foreign = anyspv::cpu::Config::new().open()?.buffer(3)?;
        assert_refused(gpu.run(dispatch.groups_from(&foreign)), "the buffer with the count belongs to another `Gpu`");
        Ok(())
    });
}

#[test]
fn a_count_past_the_limit_runs_nothing_and_is_reported_once() {
    on_each_device(|shared| {
        // Its own device, since an error that no fence has told goes to the next read.
        let gpu = anyspv::open_backend(shared.info().backend)?;
        let (kernel, seen) = (load(&gpu, COUNT), gpu.buffer::<u32>(4)?);
        let limit = gpu.info().target.limits.workgroup_count[0].min(u32::MAX / 8);
        let dispatch = kernel.bind("seen", &seen).groups_from(&gpu.upload(&[limit + 1, 1, 1])?);
        let is_reported = |error| matches!(error, Error::Limit { found, limit: most, .. } if [found, most] == [limit + 1, limit].map(u64::from));
        assert!(is_reported(gpu.run(dispatch.clone())?.wait(Duration::MAX).unwrap_err()));
        assert_eq!(seen.to_vec()?, [0; 4]);
        gpu.run(dispatch)?;
        assert!(is_reported(seen.to_vec().unwrap_err()));
        assert_eq!(seen.to_vec()?, [0; 4]);
        Ok(())
    });
}
