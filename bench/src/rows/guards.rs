//! What our own buffer guards cost the kernels of a language model, which were not written for anyspv.

use anyhow::bail;
use anyspv::{Feature, Options};
use bytemuck::cast_slice;
use half::f16;
use rayon::prelude::*;

use super::throughput::UNCHECKED;
use super::*;
use crate::job::{Job, Step};
use crate::modules::{self, Source};
use crate::peers::{self, DIRECT, ON_VULKAN, ON_WGPU, Peers};
use crate::report::Report;
use crate::sample::{random, random_vec, unit_float};

/// On Vulkan, without the device's robust access.
pub const OWN_GUARDS: &str = "our own guards";

const SOFTMAX: Row = Row { name: "Softmax", unit: BANDWIDTH };
const QUANTIZED_PRODUCT: Row = Row { name: "Quantized matrix-vector product", unit: BANDWIDTH };
const ATTENTION: Row = Row { name: "Flash attention", unit: FLOPS };
const RMS_NORM: Row = Row { name: "RMS norm", unit: BANDWIDTH };
const RATIO: Unit = Unit::Rate("× plain Vulkan", 1.0);
pub const MEAN: Row = Row { name: "The mean of those four", unit: RATIO };
pub const LEAST: Row = Row { name: "The least of those four", unit: RATIO };

/// Every row whose number is a multiple of this is checked, and so is the last.
const CHECKED_ROWS: usize = 61;

/// One dispatch whose output is a matrix of floats.
struct Case<'a> {
    row: Row,
    source: Source,
    work: f64,
    inputs: Vec<&'a [u8]>,
    constants: &'a [u32],
    groups: [usize; 2],
    /// Enough for a tenth of a second on a fast GPU, whose clock takes that long to rise.
    passes: usize,
    /// The rows and the columns of the output.
    shape: [usize; 2],
    expected_row: &'a (dyn Fn(usize) -> Vec<f64> + Sync),
}

pub fn run(peers: &Peers, sizes: Sizes, report: &mut Report) {
    for with_case in [softmax, quantized_product, attention, rms_norm] {
        with_case(sizes, &mut |case| race(peers, &case, report));
    }
    let median = |row: Row, peer| {
        let entry = report.entries.iter().find(|entry| entry.row == row.name && entry.peer == peer)?;
        Some(entry.quartiles[1])
    };
    let rows = [SOFTMAX, QUANTIZED_PRODUCT, ATTENTION, RMS_NORM];
    let ratios: Option<Vec<f64>> =
        rows.iter().map(|&row| Some(median(row, OWN_GUARDS)? / median(row, DIRECT)?)).collect();
    let Some(ratios) = ratios else { return };
    let mean = ratios.iter().sum::<f64>() / ratios.len() as f64;
    let least = ratios.into_iter().fold(f64::INFINITY, f64::min);
    for (row, ratio) in [(MEAN, mean), (LEAST, least)] {
        report.add(row, OWN_GUARDS, ratio, Ok(vec![1.0]));
        report.add(row, DIRECT, 1.0, Ok(vec![1.0]));
    }
}

fn race(peers: &Peers, case: &Case, report: &mut Report) {
    let module = match case.source.module() {
        Ok(module) => module,
        Err(error) => return report.add(case.row, OWN_GUARDS, case.work, Err(error)),
    };
    let [rows, columns] = case.shape;
    let checked = (0..rows).into_par_iter().filter(|row| row % CHECKED_ROWS == 0 || row + 1 == rows);
    let expected: Vec<_> = checked.map(|row| (row, (case.expected_row)(row))).collect();
    let check = |output: &[u32], _| {
        for (row, expected) in &expected {
            let tolerance = 1e-3 * expected.iter().fold(0.0, |greatest, value| value.abs().max(greatest));
            let is_close = |(&bits, value): (&u32, &f64)| (f64::from(f32::from_bits(bits)) - value).abs() <= tolerance;
            if !output[row * columns..].iter().zip(expected).all(is_close) {
                bail!("row {row} is wrong");
            }
        }
        Ok(())
    };
    let job = Job {
        row: case.row,
        work: case.work,
        inputs: case.inputs.clone(),
        output_words: rows * columns,
        steps: vec![Step { module, groups: [case.groups[0] as u32, case.groups[1] as u32, 1] }],
        passes: if peers.has_discrete_gpu() { case.passes } else { 1 },
        check: &check,
    };
    let constants = cast_slice(case.constants);
    // SAFETY: each kernel stays within buffers of the sizes that its constants give.
    let unchecked = unsafe { Options::new().unchecked() };
    let own_guards = Options::new().without(Feature::RobustBuffers);
    for (peer, options) in [(OWN_GUARDS, own_guards), (ON_VULKAN, Options::new()), (UNCHECKED, unchecked)] {
        let samples = peers.vulkan.with(|gpu| peers::run_pushing(gpu, &job, &options, constants));
        report.add(case.row, peer, case.work, samples);
    }
    let on_wgpu = peers.wgpu.with(|gpu| peers::run_pushing(gpu, &job, &Options::new(), constants));
    report.add(case.row, ON_WGPU, case.work, on_wgpu);
    report.add(case.row, DIRECT, case.work, peers.direct.with(|direct| direct.run_pushing(&job, constants)));
}

fn floats(seed: u64, len: usize) -> Vec<f32> {
    random_vec(seed, len, |bits| 2.0 * unit_float(bits) - 1.0)
}

fn halves(seed: u64, len: usize) -> Vec<f16> {
    random_vec(seed, len, |bits| f16::from_f32(2.0 * unit_float(bits) - 1.0))
}

fn normalized_exponentials(scores: impl Iterator<Item = f64>) -> Vec<f64> {
    let weights: Vec<f64> = scores.map(f64::exp).collect();
    let total: f64 = weights.iter().sum();
    weights.into_iter().map(|weight| weight / total).collect()
}

fn softmax(sizes: Sizes, run: &mut dyn FnMut(Case)) {
    let (rows, columns, mask_rows, scale) = (4 * sizes.order, sizes.order / 2, sizes.order / 8, 3.0f32);
    let (scores, mask) = (floats(1, rows * columns), halves(2, mask_rows * columns));
    let expected_row = |row: usize| {
        let pairs = scores[row * columns..][..columns].iter().zip(&mask[row % mask_rows * columns..]);
        normalized_exponentials(pairs.map(|(&score, bias)| f64::from(scale * score) + bias.to_f64()))
    };
    run(Case {
        row: SOFTMAX,
        source: modules::SOFTMAX,
        work: 8.0 * scores.len() as f64,
        inputs: vec![cast_slice(&scores), cast_slice(&mask)],
        constants: &[columns as u32, mask_rows as u32, scale.to_bits()],
        groups: [rows, 1],
        passes: 1000,
        shape: [rows, columns],
        expected_row: &expected_row,
    });
}

fn quantized_product(sizes: Sizes, run: &mut dyn FnMut(Case)) {
    /// The 16-bit words of a block: its scale, and its 32 weights.
    const BLOCK: usize = 9;
    const ROWS_PER_GROUP: usize = 4;
    let (rows, columns) = (32 * sizes.order, sizes.order);
    let word = |at: usize| match at % BLOCK {
        0 => f16::from_f32(unit_float(random(3, at))).to_bits(),
        _ => random(3, at) as u16,
    };
    let matrix: Vec<u16> = (0..rows * columns / 32 * BLOCK).into_par_iter().map(word).collect();
    let vector = floats(4, columns);
    let product = |row: usize| {
        let weight = |column: usize| {
            let block = &matrix[(row * columns + column) / 32 * BLOCK..][..BLOCK];
            let byte = cast_slice::<u16, u8>(&block[1..])[column % 16];
            let bits = if column % 32 < 16 { byte & 15 } else { byte >> 4 };
            f16::from_bits(block[0]).to_f64() * (f64::from(bits) - 8.0)
        };
        (0..columns).map(|column| weight(column) * f64::from(vector[column])).sum()
    };
    let expected_row = |group: usize| (0..ROWS_PER_GROUP).map(|row| product(group * ROWS_PER_GROUP + row)).collect();
    run(Case {
        row: QUANTIZED_PRODUCT,
        source: modules::QUANTIZED_PRODUCT,
        work: 2.0 * matrix.len() as f64,
        inputs: vec![cast_slice(&matrix), cast_slice(&vector)],
        constants: &[rows as u32, columns as u32, 0, 0],
        groups: [rows / ROWS_PER_GROUP, 1],
        passes: 500,
        shape: [rows / ROWS_PER_GROUP, ROWS_PER_GROUP],
        expected_row: &expected_row,
    });
}

fn attention(sizes: Sizes, run: &mut dyn FnMut(Case)) {
    const DIMENSIONS: usize = 128;
    const QUERIES_PER_GROUP: usize = 4;
    let (heads, query_count, key_count, scale) = (sizes.order / 128, sizes.order / 16, sizes.order / 2, 0.5f32);
    let queries = floats(5, heads * query_count * DIMENSIONS);
    let [keys, values] = [6, 7].map(|seed| halves(seed, heads * key_count * DIMENSIONS));
    let expected_row = |row: usize| {
        let (query, head_start) = (&queries[row * DIMENSIONS..], row / query_count * key_count * DIMENSIONS);
        let score = |key: &[f16]| key.iter().zip(query).map(|(k, &q)| k.to_f64() * f64::from(scale * q)).sum();
        let weights = normalized_exponentials(keys[head_start..].chunks(DIMENSIONS).take(key_count).map(score));
        let weighted = || weights.iter().zip(values[head_start..].chunks(DIMENSIONS));
        (0..DIMENSIONS).map(|at| weighted().map(|(weight, value)| weight * value[at].to_f64()).sum()).collect()
    };
    run(Case {
        row: ATTENTION,
        source: modules::ATTENTION,
        work: 4.0 * (queries.len() * key_count) as f64,
        inputs: vec![cast_slice(&queries), cast_slice(&keys), cast_slice(&values)],
        constants: &[query_count as u32, key_count as u32, DIMENSIONS as u32, scale.to_bits()],
        groups: [query_count / QUERIES_PER_GROUP, heads],
        passes: 125,
        shape: [heads * query_count, DIMENSIONS],
        expected_row: &expected_row,
    });
}

fn rms_norm(sizes: Sizes, run: &mut dyn FnMut(Case)) {
    let (rows, columns, epsilon) = (2 * sizes.order, sizes.order, 1e-5f32);
    let (input, weights) = (floats(8, rows * columns), halves(9, columns));
    let expected_row = |row: usize| {
        let values = || input[row * columns..][..columns].iter().map(|&value| f64::from(value));
        let mean = values().map(|value| value * value).sum::<f64>() / columns as f64;
        let root = (mean + f64::from(epsilon)).sqrt();
        values().zip(&weights).map(|(value, weight)| value / root * weight.to_f64()).collect()
    };
    run(Case {
        row: RMS_NORM,
        source: modules::RMS_NORM,
        work: 8.0 * input.len() as f64,
        inputs: vec![cast_slice(&input), cast_slice(&weights)],
        constants: &[columns as u32, columns as u32, epsilon.to_bits()],
        groups: [rows, 1],
        passes: 1000,
        shape: [rows, columns],
        expected_row: &expected_row,
    });
}
