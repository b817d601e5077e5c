//! What only some drivers can do, or get wrong. `cargo xtask test` runs these on Debian's lavapipe too.

use std::time::Duration;

use anyspv::builder::{Builder, Combine, Memory, Span};
use anyspv::{Error, Feature, Module, Options, Target};

use super::{load, on_each_device};

/// Hashes the numbers below `x[i]` into it. The second invocation leaves by a return.
const HASH: &str = "
    @group(0) @binding(0) var<storage, read_write> x: array<u32>;
    @compute @workgroup_size(2) fn main(@builtin(local_invocation_index) i: u32) {
        var hash = 7u;
        for (var turn = 0u; turn < x[i]; turn++) { hash = (hash * 33u) ^ (hash >> 5u) ^ turn; }
        if i == 1u { x[i] = ~hash; return; }
        x[i] = hash;
    }";

fn hash(turns: u32) -> u32 {
    (0..turns).fold(7, |hash: u32, turn| hash.wrapping_mul(33) ^ hash >> 5 ^ turn)
}

#[test]
fn a_long_loop_is_right_or_an_error() {
    on_each_device(|shared| {
        // Its own device, since an error that no fence has told goes to the next read.
        let gpu = anyspv::open_backend(shared.info().backend)?;
        let kernel = load(&gpu, HASH);
        for (turns, waits) in [([70_000, 3], true), ([3, 70_000], false), ([50_000, 9], true)] {
            let x = gpu.upload(&turns)?;
            let fence = gpu.run(kernel.bind("x", &x).groups(1))?;
            let waited = if waits { fence.wait(Duration::MAX) } else { Ok(()) };
            match waited.and_then(|()| x.to_vec()) {
                Err(Error::Stopped(reason)) => {
                    assert!(reason.contains("cut its loops short"), "{reason}");
                    assert!(gpu.info().target.workarounds.cuts_long_loops && turns.contains(&70_000));
                }
                found => assert_eq!(found?, [hash(turns[0]), !hash(turns[1])]),
            }
        }
        Ok(())
    });
}

#[test]
fn the_default_device_runs_a_long_loop() -> anyspv::Result<()> {
    let gpu = anyspv::open()?;
    let x = gpu.upload(&[70_000, 70_001])?;
    gpu.run(load(&gpu, HASH).bind("x", &x).groups(1))?;
    assert_eq!(x.to_vec()?, [hash(70_000), !hash(70_001)]);
    Ok(())
}

#[test]
fn a_required_size_of_subgroup_is_given_or_refused() {
    use rspirv::binary::Assemble;
    use rspirv::dr::{Instruction, Operand};
    use rspirv::spirv::{ExecutionMode, Op};

    let b = Builder::new("main", [32, 1, 1]);
    b.buffer::<u32>("x").set(b.global_id().x(), b.constant(1u32).subgroup(Combine::Add, Span::All));
    let plain = rspirv::dr::load_words(b.finish().unwrap().words()).unwrap();
    on_each_device(|gpu| {
        let mut given = 0;
        for size in [4, 8, 16, 32] {
            let mut module = plain.clone();
            let entry = module.entry_points[0].operands[1].clone();
            let operands =
                vec![entry, Operand::ExecutionMode(ExecutionMode::SubgroupSize), Operand::LiteralBit32(size)];
            module.execution_modes.push(Instruction::new(Op::ExecutionMode, None, None, operands));
            let kernel = gpu.load(&Module::from_words(module.assemble())?);
            if gpu.info().target.limits.subgroup_sizes & size == 0 {
                super::assert_refused(kernel, &format!("SubgroupSize {size}"));
                continue;
            }
            let x = gpu.buffer::<u32>(32)?;
            gpu.run(kernel?.bind("x", &x).groups(1))?;
            assert_eq!(x.to_vec()?, [size; 32]);
            given |= size;
        }
        assert!(gpu.info().subgroup_size.is_none_or(|own| own > 32 || given & own != 0));
        Ok(())
    });
}

#[test]
fn atomics_that_only_buffers_have_are_used_there() -> anyspv::Result<()> {
    let target =
        Target::vulkan_1_3().without(Feature::WorkgroupInt64Atomics).without(Feature::WorkgroupFloat32AtomicAdd);
    let legalize = |ty: &str, place: &str| {
        let source = format!(
            "@group(0) @binding(0) var<storage, read_write> far: atomic<{ty}>; var<workgroup> near: atomic<{ty}>;
            @compute @workgroup_size(4) fn main() {{ atomicAdd(&{place}, {ty}(1)); }}"
        );
        Module::from_wgsl(&source)?.legalize(&target, &Options::new())
    };
    assert!(legalize("u64", "far")?.features().contains(Feature::Int64Atomics));
    super::assert_refused(legalize("u64", "near"), "workgroup-int64-atomics");

    for in_workgroup in [false, true] {
        let b = Builder::new("main", [4, 1, 1]);
        let (far, near) = (b.buffer::<f32>("far"), b.array::<f32>(Memory::Workgroup, "near", 1));
        far.set(1, if in_workgroup { near } else { far }.at(0).atomic_add(1.0));
        let code = b.finish()?.legalize(&target, &Options::new())?;
        assert_eq!(code.features().contains(Feature::Float32AtomicAdd), !in_workgroup);
    }
    Ok(())
}

#[test]
fn a_host_buffer_is_never_read_while_another_thread_fills_it() {
    on_each_device(|gpu| {
        let buffer = gpu.host_buffer::<u32>(1 << 20)?;
        std::thread::scope(|scope| {
            let filler = scope.spawn(|| (1..200).try_for_each(|value| gpu.fill(&buffer, value)?.wait(Duration::MAX)));
            while !filler.is_finished() {
                let seen = buffer.to_vec()?;
                let samples: Vec<_> = seen.iter().step_by(1 << 14).chain(seen.last()).collect();
                assert!(samples.iter().all(|&&value| value == seen[0]), "{samples:?}");
            }
            filler.join().unwrap()
        })
    });
}
