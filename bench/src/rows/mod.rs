//! What is measured.

pub mod calls;
pub mod compiler;
pub mod guards;
pub mod images;
pub mod latency;
pub mod nox;
pub mod primitives;
pub mod targets;
pub mod throughput;
pub mod transfers;

use std::fmt;

use crate::report::{Row, Unit};

const MICROSECONDS: Unit = Unit::Cost("µs", 1e-6);
const MILLISECONDS: Unit = Unit::Cost("ms", 1e-3);
const MEGABYTES: Unit = Unit::Cost("MB", 1e6);
const BANDWIDTH: Unit = Unit::Rate("GB/s", 1e9);
const TEXELS: Unit = Unit::Rate("Gtexel/s", 1e9);
const FLOPS: Unit = Unit::Rate("TFLOP/s", 1e12);

pub const ROUND_TRIP: Row = Row { name: "One tiny dispatch, and the wait", unit: MICROSECONDS };
pub const CHAIN: Row = Row { name: "Each of 1,000 dependent dispatches", unit: MICROSECONDS };
pub const EACH_CALL: Row = Row { name: "Each of 1,000 dependent calls, with a new constant", unit: MICROSECONDS };
const EACH_RECORDED: Row = Row { name: "The same, recorded and submitted once", unit: MICROSECONDS };
const EACH_REPLAYED: Row = Row { name: "The same, replayed with a new constant", unit: MICROSECONDS };
pub const SMALL_JOB: Row = Row { name: "Upload 4 KiB, run, read back", unit: MICROSECONDS };
pub const TEMPORARY: Row = Row { name: "A zeroed 1 MiB temporary, used once", unit: MICROSECONDS };
pub const LARGE_TEMPORARY: Row = Row { name: "A zeroed 256 MiB temporary, used once", unit: MICROSECONDS };
pub const WRITE_SLICE: Row = Row { name: "Upload from a slice", unit: BANDWIDTH };
pub const READ_SLICE: Row = Row { name: "Readback into a slice", unit: BANDWIDTH };
pub const WRITE_HOST: Row = Row { name: "Upload from a host buffer", unit: BANDWIDTH };
pub const READ_HOST: Row = Row { name: "Readback into a host buffer", unit: BANDWIDTH };
pub const ADD: Row = Row { name: "c = a + b", unit: BANDWIDTH };
pub const GOLDILOCKS: Row = Row { name: "Goldilocks multiplications", unit: Unit::Rate("G/s", 1e9) };
const HALF_GEMM: Row = Row { name: "f16 GEMM from glslang", unit: FLOPS };
const FOREIGN_SGEMM: Row = Row { name: "SGEMM from glslang", unit: FLOPS };
const BLUR: Row = Row { name: "A 5 × 5 blur", unit: TEXELS };
const RESIZE: Row = Row { name: "A bilinear resize", unit: TEXELS };
const NOX: Row = Row { name: "A nox job, with transfers", unit: MILLISECONDS };
const LARGE_FORMULA: Row = Row { name: "A nox formula of 100,000 nodes", unit: MILLISECONDS };
const GROWTH: Row = Row { name: "Memory gained over 100,000 submissions", unit: MEGABYTES };
const ADD_ON_CPU: Row = Row { name: "c = a + b on the processor", unit: MILLISECONDS };
const SUM_ON_CPU: Row = Row { name: "Sum on the processor", unit: MILLISECONDS };
const GOLDILOCKS_ON_CPU: Row = Row { name: "Goldilocks on the processor", unit: MILLISECONDS };
const SGEMM_ON_CPU: Row = Row { name: "SGEMM on the processor", unit: MILLISECONDS };
const TRANSLATE: Row = Row { name: "Read, check and write the modules", unit: MILLISECONDS };
const TRANSLATE_OWN: Row = Row { name: "Read, check and write the benchmark's kernels", unit: MILLISECONDS };
const TIME_2K: Row = Row { name: "Time for 2,000 blocks", unit: MILLISECONDS };
const TIME_20K: Row = Row { name: "Time for 20,000 blocks", unit: MILLISECONDS };
const MEMORY_2K: Row = Row { name: "Memory for 2,000 blocks", unit: MEGABYTES };
const MEMORY_20K: Row = Row { name: "Memory for 20,000 blocks", unit: MEGABYTES };

#[derive(Clone, Copy)]
pub struct Sizes {
    /// In each buffer that is moved, added or summed.
    pub floats: usize,
    pub chains: usize,
    pub chain_length: u32,
    /// Of the matrices, and the side of the images.
    pub order: usize,
    pub nox_rows: usize,
}

impl Sizes {
    pub const FULL: Self =
        Self { floats: 1 << 28, chains: 1 << 22, chain_length: 1024, order: 4096, nox_rows: 16 << 20 };
    pub const SMALL: Self = Self { floats: 1 << 23, chains: 1 << 14, chain_length: 256, order: 256, nox_rows: 1 << 14 };

    pub fn bytes(self) -> f64 {
        4.0 * self.floats as f64
    }

    pub fn multiplications(self) -> f64 {
        self.chains as f64 * f64::from(self.chain_length)
    }

    pub fn flops(self) -> f64 {
        2.0 * (self.order as f64).powi(3)
    }
}

impl fmt::Display for Sizes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { floats, chains, chain_length, order, nox_rows } = self;
        write!(f, "Buffers of {} MiB, {chains} chains of {chain_length} multiplications, ", floats >> 18)?;
        write!(f, "matrices and images of order {order}, {nox_rows} nox rows")
    }
}
