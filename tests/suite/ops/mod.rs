//! The primitives beside plain Rust, on every device, and on CPU devices that check for races.
//!
//! `ANYSPV_SEED` picks other data.

mod arguments;
mod field;
mod large;
mod matmul;
mod reduce;
mod scan;
mod sort;

use std::fmt::Debug;

use anyspv::cpu::Config;
use anyspv::{Backend, Buffer, Gpu, Limits, Result};
use bytemuck::Pod;

/// A seeded generator (SplitMix64).
struct Random(u64);

impl Random {
    fn new() -> Self {
        Self(std::env::var("ANYSPV_SEED").map_or(0, |seed| seed.parse().unwrap()))
    }

    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    fn below(&mut self, end: usize) -> usize {
        self.next() as usize % end
    }

    /// Any bits.
    fn bits<T: Pod>(&mut self, len: usize) -> Vec<T> {
        let mut values = vec![T::zeroed(); len];
        for chunk in bytemuck::cast_slice_mut::<T, u8>(&mut values).chunks_mut(8) {
            chunk.copy_from_slice(&self.next().to_le_bytes()[..chunk.len()]);
        }
        values
    }

    /// Any bits, but a quarter are from `specials` and another repeat earlier values.
    fn values<T: Pod>(&mut self, len: usize, specials: &[T]) -> Vec<T> {
        let mut values = self.bits(len);
        for index in 0..len {
            match self.below(4) {
                0 => values[index] = specials[self.below(specials.len())],
                1 => values[index] = values[self.below(index + 1)],
                _ => {}
            }
        }
        values
    }

    /// Integers from -4 to 4, whose sums are exact in any order.
    fn small(&mut self, len: usize) -> Vec<f32> {
        (0..len).map(|_| self.below(9) as f32 - 4.0).collect()
    }
}

const FLOATS: [f32; 9] = [0.0, -0.0, f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 1e-45, -1e-45, f32::MAX];

/// Each boundary, and the lengths on either side.
fn around(boundaries: &[usize]) -> Vec<usize> {
    boundaries.iter().flat_map(|&boundary| [boundary - 1, boundary, boundary + 1]).collect()
}

/// The least that Vulkan allows, and bindings of 64 KiB, so that short buffers need several.
fn small_limits() -> Limits {
    let mut limits = Limits::default();
    (limits.workgroup_invocations, limits.workgroup_memory, limits.workgroup_count) = (128, 16 << 10, [65_535; 3]);
    (limits.storage_binding_size, limits.storage_alignment) = (64 << 10, 256);
    limits
}

fn on_each_device(test: impl Fn(&Gpu, &mut Random) -> Result<()>) {
    for gpu in crate::devices::all() {
        println!("on {gpu:?}");
        test(gpu, &mut Random::new()).unwrap();
    }
}

/// Runs `test` where the limits are small, with subgroups and without.
fn on_small_devices(test: impl Fn(&Gpu, &mut Random) -> Result<()>) {
    for size in [1, 32] {
        println!("with small limits and subgroups of {size}");
        test(&Config::new().subgroup_size(size).limits(small_limits()).open().unwrap(), &mut Random::new()).unwrap();
    }
}

/// Runs `test` with subgroups of these sizes, and requires that the checker finds nothing.
fn on_checkers(sizes: &[u32], test: impl Fn(&Gpu, &mut Random) -> Result<()>) {
    for &size in sizes {
        println!("checking with subgroups of {size}");
        let (gpu, findings) = Config::new().subgroup_size(size).open_checking().unwrap();
        test(&gpu, &mut Random::new()).unwrap();
        let findings: Vec<_> = findings.take().iter().map(ToString::to_string).collect();
        assert!(findings.is_empty(), "{}", findings.join("\n"));
    }
}

/// Whether each new kernel is cheap. The software drivers take a second for one, so they get the main variants.
fn compiles_quickly(gpu: &Gpu) -> bool {
    gpu.info().backend == Backend::Cpu || gpu.info().kind != anyspv::DeviceKind::Software
}

/// A buffer that holds no right answer.
fn poisoned<T: Pod>(gpu: &Gpu, len: usize) -> Result<Buffer<T>> {
    let buffer = gpu.buffer(len)?;
    gpu.fill(&buffer.cast::<u8>()?, 0x5b)?;
    Ok(buffer)
}

/// Compares bits, and names the first element that differs.
#[track_caller]
fn assert_holds<T: Pod + Debug>(buffer: &Buffer<T>, expected: &[T]) {
    let found = buffer.to_vec().unwrap();
    assert_eq!(found.len(), expected.len());
    if bytemuck::cast_slice::<T, u8>(&found) != bytemuck::cast_slice::<T, u8>(expected) {
        let differs = |&index: &usize| bytemuck::bytes_of(&found[index]) != bytemuck::bytes_of(&expected[index]);
        let index = (0..found.len()).find(differs).unwrap();
        panic!("element {index} of {buffer:?} is {:?}, not {:?}", found[index], expected[index]);
    }
}
