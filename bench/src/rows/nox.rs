//! A whole nox job, and the compilation of a large formula.

use anyhow::{Result, ensure};
use anyspv::builder::Goldilocks;
use anyspv::nox::{DEFAULT_BUDGET, Noun, Program};
use anyspv::{Backend, Gpu, Options, Target};
use rayon::prelude::*;

use super::{LARGE_FORMULA, NOX, Sizes};
use crate::peers::{ON_VULKAN, ON_WGPU, Peers};
use crate::report::Report;
use crate::sample;

const TURNS: u32 = 32;
const P: u64 = Goldilocks::MODULUS;

/// From columns in the host's memory to results there: 32 turns of `x = x² + c`, then an inverse.
pub fn run(peers: &Peers, sizes: Sizes, report: &mut Report) {
    let columns = [8, 9].map(|seed| sample::random_vec(seed, sizes.nox_rows, |bits| bits % P));
    let mut expected = Vec::new();
    let on_host = sample::time(|| {
        expected = columns[0].par_iter().zip(&columns[1]).map(|(&x, &c)| evaluate(x, c)).collect();
        Ok(())
    });
    report.add(NOX, ON_VULKAN, 1.0, peers.vulkan.with(|gpu| on_device(gpu, &columns, &expected)));
    report.add(NOX, ON_WGPU, 1.0, peers.wgpu.with(|gpu| on_device(gpu, &columns, &expected)));
    report.add(NOX, "rayon, u128", 1.0, on_host);
}

pub fn run_compiler(report: &mut Report) -> Result<()> {
    const X: u64 = 0x1234_5678_9abc_def0;
    let (text, expected) = arithmetic(0, 100_001, X);
    let compile = || anyhow::Ok(Program::compile(&text.parse()?, 1)?);
    let program = compile()?;
    let rows = program.load(&anyspv::open_backend(Backend::Cpu)?)?.evaluate(&[[X]], DEFAULT_BUDGET)?;
    ensure!(rows.get(0) == Some(Ok(Noun::from(expected))), "the large formula has the wrong value");
    report.add(LARGE_FORMULA, "text to module", 1.0, sample::time(|| compile().map(drop)));
    let legalize = || Ok(program.module().legalize(&Target::vulkan_1_3(), &Options::new()).map(drop)?);
    report.add(LARGE_FORMULA, "legalizing that for Vulkan", 1.0, sample::time(legalize));
    Ok(())
}

/// A balanced tree of an odd number of nodes in which no operation folds or repeats, and its value for the parameter `x`.
fn arithmetic(first: usize, nodes: usize, x: u64) -> (String, u64) {
    if nodes == 1 {
        return ("[0 2]".into(), x);
    }
    if nodes == 3 {
        let constant = sample::random(10, first) % P;
        return (format!("[5 [0 2] [1 {constant}]]"), reduce(u128::from(x) + u128::from(constant)) % P);
    }
    let half = (nodes / 2) | 1;
    let ((left, a), (right, b)) = (arithmetic(first, half, x), arithmetic(first + half, nodes - 1 - half, x));
    let (a, b) = (u128::from(a), u128::from(b));
    let (tag, value) = if sample::random(11, first + nodes) & 1 == 0 { (5, a + b) } else { (7, a * b) };
    (format!("[{tag} {left} {right}]"), reduce(value) % P)
}

fn formula() -> String {
    // Inside the loop the subject is `[code turns x c x0 0]`.
    let next = "[3 [0 2] [3 [6 [0 6] [1 1]] [3 [5 [7 [0 14] [0 14]] [0 30]] [0 15]]]]";
    let code = format!("[4 [0 6] [8 [0 14]] [2 {next} [0 2]]]");
    format!("[2 [3 [1 {code}] [3 [1 {TURNS}] [3 [0 6] [0 1]]]] [1 {code}]]")
}

fn on_device(gpu: &Gpu, columns: &[Vec<u64>; 2], expected: &[u64]) -> Result<Vec<f64>> {
    let evaluator = Program::compile(&formula().parse()?, 2)?.load(gpu)?;
    let seconds = sample::time(|| Ok(evaluator.evaluate(columns, DEFAULT_BUDGET).map(drop)?))?;
    let rows = evaluator.evaluate(columns, DEFAULT_BUDGET)?;
    let is_right = |(row, &value): (usize, &u64)| rows.get(row) == Some(Ok(Noun::from(value)));
    ensure!(expected.par_iter().enumerate().all(is_right), "the device and the host disagree");
    Ok(seconds)
}

fn evaluate(x: u64, c: u64) -> u64 {
    let x = (0..TURNS).fold(x, |x, _| reduce(u128::from(x) * u128::from(x) + u128::from(c)));
    let multiply = |a: u64, b: u64| reduce(u128::from(a) * u128::from(b));
    let square = |a, times| (0..times).fold(a, |a, _| multiply(a, a));
    // `ones_n` is x to the power of n ones in binary, and p - 2 is 31 ones, a zero, and 32 ones.
    let ones_2 = multiply(square(x, 1), x);
    let ones_3 = multiply(square(ones_2, 1), x);
    let ones_6 = multiply(square(ones_3, 3), ones_3);
    let ones_12 = multiply(square(ones_6, 6), ones_6);
    let ones_24 = multiply(square(ones_12, 12), ones_12);
    let ones_30 = multiply(square(ones_24, 6), ones_6);
    let ones_31 = multiply(square(ones_30, 1), x);
    multiply(square(multiply(square(ones_31, 32), ones_31), 1), x) % P
}

fn reduce(wide: u128) -> u64 {
    const EPSILON: u64 = u32::MAX as u64;
    let (low, high) = (wide as u64, (wide >> 64) as u64);
    let (difference, borrow) = low.overflowing_sub(high >> 32);
    let (sum, carry) = (difference - u64::from(borrow) * EPSILON).overflowing_add((high & EPSILON) * EPSILON);
    sum + u64::from(carry) * EPSILON
}
