//! The calls of `anyspv::ops`, beside CUB, cuBLAS, PyTorch and CUDA.

mod work;

pub use self::work::{Factors, Work};
use super::*;
use crate::peers::cuda::{self, CUBLAS};
use crate::peers::{ON_VULKAN, ON_WGPU, Peers};
use crate::report::Report;

const ELEMENTS: Unit = Unit::Rate("G/s", 1e9);

pub const SUM: Row = Row { name: "Sum", unit: BANDWIDTH };
pub const SCAN: Row = Row { name: "Inclusive scan", unit: ELEMENTS };
const COMPACT: Row = Row { name: "Compaction of half", unit: ELEMENTS };
pub const SORT: Row = Row { name: "Sort of keys", unit: ELEMENTS };
const SORT_PAIRS: Row = Row { name: "Sort of pairs", unit: ELEMENTS };
pub const SGEMM: Row = Row { name: "f32 product", unit: FLOPS };
const SHAPES: [Row; 4] = [
    Row { name: "f32 product, odd", unit: FLOPS },
    Row { name: "f32 product, tall", unit: FLOPS },
    Row { name: "f32 product, thin", unit: FLOPS },
    Row { name: "f32 product, deep", unit: FLOPS },
];
pub const SHAPES_MEAN: Row = Row { name: "f32 products of those shapes, mean", unit: Unit::Cost("×", 1.0) };
pub const HALF_PRODUCT: Row = Row { name: "f16 product", unit: FLOPS };
const BFLOAT_PRODUCT: Row = Row { name: "bfloat16 product", unit: FLOPS };
pub const NTT: Row = Row { name: "NTT", unit: ELEMENTS };
const MERKLE: Row = Row { name: "Merkle root", unit: Unit::Rate("M/s", 1e6) };

fn table(sizes: Sizes) -> Vec<(Row, Work)> {
    let Sizes { floats, order, .. } = sizes;
    // A software driver takes seconds to sort all the floats. CUDA's transform takes only these two lengths.
    let (long, long_ntt) = if floats < 1 << 28 { (floats >> 4, 1 << 16) } else { (floats, 1 << 24) };
    let (short, short_ntt) = (long >> 8, 1 << 16);
    let shapes = [
        [order + 1, order - 1, order - 3],
        [16 * order, order / 32, order / 4],
        [order, 16, order],
        [order / 32, order / 32, 16 * order],
    ];
    let timed = |name| Row { name, unit: MICROSECONDS };
    let mut table = vec![
        (SUM, Work::Sum(long)),
        (SCAN, Work::Scan(long)),
        (COMPACT, Work::Compact(long)),
        (SORT, Work::Sort { len: long, has_values: false }),
        (SORT_PAIRS, Work::Sort { len: long, has_values: true }),
        (SGEMM, Work::Product(Factors::F32, [order; 3])),
    ];
    table.extend(SHAPES.into_iter().zip(shapes.map(|shape| Work::Product(Factors::F32, shape))));
    table.extend([
        (HALF_PRODUCT, Work::Product(Factors::F16, [order; 3])),
        (BFLOAT_PRODUCT, Work::Product(Factors::BF16, [order; 3])),
        (NTT, Work::Ntt(long_ntt)),
        (MERKLE, Work::Merkle(short)),
        (timed("A short sum"), Work::Sum(short)),
        (timed("A short scan"), Work::Scan(short)),
        (timed("A short sort"), Work::Sort { len: short, has_values: false }),
        (timed("A small f32 product"), Work::Product(Factors::F32, [order / 8; 3])),
        (timed("A small f16 product"), Work::Product(Factors::F16, [order / 8; 3])),
        (timed("A short NTT"), Work::Ntt(short_ntt)),
    ]);
    table
}

pub fn run(peers: &Peers, sizes: Sizes, report: &mut Report) {
    let table = table(sizes);
    for &(row, work) in &table {
        work.race(row, &[(ON_VULKAN, &peers.vulkan), (ON_WGPU, &peers.wgpu)], report);
    }
    cuda::run_primitives(&table, sizes, report);

    let ratio = |row: &Row| Some(report.median(*row, ON_VULKAN)? / report.median(*row, CUBLAS)?);
    if let Some(sum) = SHAPES.iter().map(ratio).sum::<Option<f64>>() {
        report.add(SHAPES_MEAN, ON_VULKAN, 1.0, Ok(vec![sum / SHAPES.len() as f64]));
        report.add(SHAPES_MEAN, CUBLAS, 1.0, Ok(vec![1.0]));
    }
}
