//! Subgroups, progress, limits and addresses on the CPU device.

use std::time::Duration;

use anyspv::cpu::Config;
use anyspv::{Backend, Error, Gpu, Options};

use super::run;
use crate::tools::glsl;

/// The budget turns a hang into a failure.
fn device(subgroup_size: u32) -> Gpu {
    Config::new().subgroup_size(subgroup_size).step_budget(10_000_000).open().unwrap()
}

#[test]
fn it_is_always_there() {
    assert_eq!(anyspv::open_backend(Backend::Cpu).unwrap().info(), &Config::new().info());
    assert!(anyspv::open().is_ok());
    assert!(matches!(Config::new().subgroup_size(12).open(), Err(Error::Argument(_))));
}

#[test]
fn subgroups_have_the_chosen_size() {
    let source = "void main() {
        if (lane % 3 == 0) return;
        uint at = lane * 6;
        data[at] = gl_SubgroupSize * 1000 + gl_NumSubgroups;
        data[at + 1] = subgroupAdd(lane);
        data[at + 2] = subgroupExclusiveMax(lane);
        data[at + 3] = subgroupBallotExclusiveBitCount(subgroupBallot(true));
        data[at + 4] = subgroupBroadcastFirst(lane);
        data[at + 5] = subgroupBallotFindMSB(subgroupBallot(true) & gl_SubgroupLeMask);
    }";
    for size in [1, 4, 32, 128] {
        let expected = (0..200u32).flat_map(|lane| {
            let peers = (0..200).filter(move |peer| peer / size == lane / size && peer % 3 != 0);
            let before = peers.clone().filter(|&peer| peer < lane);
            let (last, count) = (before.clone().max().unwrap_or(0), before.count() as u32);
            let all = [
                size * 1000 + 200u32.div_ceil(size),
                peers.clone().sum(),
                last,
                count,
                peers.min().unwrap_or(0),
                lane % size,
            ];
            if lane % 3 == 0 { [0; 6] } else { all }
        });
        assert_eq!(run(&device(size), 200, 1, source, &[0; 1200]).unwrap(), Vec::from_iter(expected), "size {size}");
    }
}

#[test]
fn a_subgroup_can_wait_for_a_later_one_and_stays_converged() {
    let source = "void main() {
        uint turn = gl_NumSubgroups - 1 - gl_SubgroupID;
        if (subgroupElect()) while (atomicOr(data[0], 0) != turn) {}
        uint together = subgroupAdd(1);
        if (subgroupElect()) { data[1 + turn] = gl_SubgroupID * 10 + together; atomicAdd(data[0], 1); }
    }";
    assert_eq!(run(&device(4), 16, 1, source, &[0; 5]).unwrap(), [4, 34, 24, 14, 4]);
}

#[test]
fn lanes_can_take_turns_at_a_lock() {
    let source = "void main() {
        uint own = id * id;
        while (atomicCompSwap(data[0], 0, 1) != 0) {}
        memoryBarrier();
        data[1] += own;
        memoryBarrier();
        atomicExchange(data[0], 0);
    }";
    let gpu = Config::new().open().unwrap();
    assert_eq!(run(&gpu, 8, 4, source, &[0; 2]).unwrap(), [0, (0..32).map(|id| id * id).sum()]);
}

#[test]
fn a_workgroup_can_wait_for_an_earlier_one() {
    let source = "void main() {
        uint before = 0;
        if (id > 0) while ((before = atomicOr(data[id - 1], 0)) == 0) {}
        atomicExchange(data[id], before + 1);
    }";
    assert_eq!(run(&Config::new().open().unwrap(), 1, 300, source, &[0; 300]).unwrap(), Vec::from_iter(1..=300));
}

#[test]
fn lanes_at_different_barriers_keep_their_values() {
    let source = "shared uint tile[8];
    void main() {
        uint own = data[lane] * 3;
        if (lane < 4) { tile[lane] = own + 1; barrier(); data[lane] = tile[lane + 4] + own; }
        else { tile[lane] = own + 2; barrier(); data[lane] = tile[lane - 4] * own; }
    }";
    assert_eq!(run(&device(4), 8, 1, source, &[0, 1, 2, 3, 4, 5, 6, 7]).unwrap(), [14, 20, 26, 32, 12, 60, 126, 210]);
}

#[test]
fn atomics_and_narrow_stores_lose_nothing_across_threads() {
    let source = "layout(binding = 0) buffer Views { uint64_t wide; uint narrow; uint8_t bytes[]; };
        void main() { atomicAdd(wide, 0xc0000001ul); atomicAdd(narrow, 1); bytes[id % 64 * 64 + id / 64] = uint8_t(7); }";
    let after = run(&device(32), 4, 1024, source, &[0; 1027]).unwrap();
    assert_eq!(after[..3], [4096, 3072, 4096]);
    assert_eq!(after[3..], [0x0707_0707; 1024]);
}

#[test]
fn the_budget_stops_an_endless_loop() {
    let gpu = Config::new().step_budget(10_000).open().unwrap();
    let error = run(&gpu, 4, 100, "void main() {\n while (data[0] == 0) data[1 + lane]++; }", &[0; 5]).unwrap_err();
    assert!(
        matches!(&error, Error::Stopped(reason) if reason.contains("10000 steps") && reason.contains("kernel.comp:2")),
        "{error}"
    );
    assert_eq!(run(&gpu, 1, 1, "void main() { data[0] = 5; }", &[0]).unwrap(), [5]);
}

#[test]
fn a_fence_reports_a_stop_once_and_for_all() {
    let gpu = Config::new().step_budget(10_000).open().unwrap();
    let module = glsl("layout(binding = 0) buffer Data { uint x; }; void main() { while (x != 1) x += 2; }");
    let buffer = gpu.upload(&[0u32]).unwrap();
    let fence = gpu.run(gpu.load(&module).unwrap().bind("Data", &buffer).groups(1)).unwrap();
    assert!(matches!(fence.wait(Duration::MAX), Err(Error::Stopped(_))));
    assert!(buffer.to_vec().unwrap()[0] > 0);
}

#[test]
fn dropping_a_buffer_makes_room() {
    let gpu = Config::new().memory_limit(4096).open().unwrap();
    let first = gpu.buffer::<u8>(3000).unwrap();
    assert!(matches!(gpu.buffer::<u8>(3000), Err(Error::OutOfMemory(_))));
    drop(first);
    assert_eq!(gpu.buffer::<u8>(3000).unwrap().to_vec().unwrap(), [0; 3000]);
}

#[test]
fn physical_addresses_reach_other_buffers() {
    let module = glsl(
        "layout(buffer_reference) buffer Node;
        layout(buffer_reference) buffer Node { Node next; uint value; };
        layout(push_constant) uniform Push { Node head; };
        void main() { uint sum = 0; for (Node node = head; uint64_t(node) != 0; node = node.next) node.value = sum += node.value; }",
    );
    let gpu = device(32);
    let tail = gpu.upload(&[9, 9, 0, 5u64]).unwrap();
    let head = gpu.upload(&[tail.address().unwrap() + 16, 7]).unwrap();
    // SAFETY: both nodes lie in live buffers, and the list ends.
    let kernel = gpu.load_with(&module, &unsafe { Options::new().trusted() }).unwrap();
    gpu.run(kernel.dispatch().push("head", head.address().unwrap()).groups(1)).unwrap();
    assert_eq!(tail.to_vec().unwrap(), [9, 9, 0, 12]);
}
