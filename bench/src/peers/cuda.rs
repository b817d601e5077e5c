//! CUDA, CUB, cuBLAS and PyTorch, as programs of their own that check their outputs and print their samples.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::modules;
use crate::report::{Absent, Report, Row};
use crate::rows::primitives::{self, Factors, Work};
use crate::rows::{self, Sizes};

pub const CUDA: &str = "CUDA";
pub const CUDA_GRAPH: &str = "CUDA graph";
/// One `cudaMemcpyAsync` of pageable memory.
pub const CUDA_ONE_CALL: &str = "CUDA, one call";
pub const CUB: &str = "CUB";
pub const CUBLAS: &str = "cuBLAS";
pub const PYTORCH: &str = "PyTorch";

pub fn run(sizes: Sizes, report: &mut Report) {
    let Sizes { floats, chains, chain_length, .. } = sizes;
    let defines = format!("-DFLOATS={floats}ull,CHAINS={chains},CHAIN_LENGTH={chain_length}");
    let lines = lines_of(CUDA, run_cuda(include_str!("../../kernels/peer.cu"), &[&defines, "-lpthread"], &[]), report);
    let keys = [
        ("round_trip", rows::ROUND_TRIP, CUDA, 1.0),
        ("chain", rows::CHAIN, CUDA, 1.0),
        ("graph", rows::CHAIN, CUDA_GRAPH, 1.0),
        ("each_call", rows::EACH_CALL, CUDA, 1.0),
        ("small_job", rows::SMALL_JOB, CUDA, 1.0),
        ("temporary", rows::TEMPORARY, CUDA, 1.0),
        ("large_temporary", rows::LARGE_TEMPORARY, CUDA, 1.0),
        ("write_slice", rows::WRITE_SLICE, CUDA, sizes.bytes()),
        ("read_slice", rows::READ_SLICE, CUDA, sizes.bytes()),
        ("write_call", rows::WRITE_SLICE, CUDA_ONE_CALL, sizes.bytes()),
        ("read_call", rows::READ_SLICE, CUDA_ONE_CALL, sizes.bytes()),
        ("write_host", rows::WRITE_HOST, CUDA, sizes.bytes()),
        ("read_host", rows::READ_HOST, CUDA, sizes.bytes()),
        ("add", rows::ADD, CUDA, 3.0 * sizes.bytes()),
        ("goldilocks", rows::GOLDILOCKS, CUDA, sizes.multiplications()),
    ];
    for (key, row, peer, work) in keys {
        report_fastest(&lines, key, (row, peer, work), report);
    }
}

pub fn run_primitives(table: &[(Row, Work)], sizes: Sizes, report: &mut Report) {
    let rivals = table.iter().filter_map(|&(row, work)| Some((row, work, rival(work)?)));
    let jobs: Vec<_> = rivals.clone().enumerate().map(|(key, (.., (_, job)))| format!("{key},{job}")).collect();
    let lines = lines_of(CUDA, run_cuda(include_str!("../../kernels/primitives.cu"), &["-lcublas"], &jobs), report);
    for (key, (row, work, (peer, _))) in rivals.enumerate() {
        report_fastest(&lines, &key.to_string(), (row, peer, work.amount()), report);
    }
    let lines = lines_of(PYTORCH, run_pytorch(sizes), report);
    report_fastest(&lines, "torch_sum", (primitives::SUM, PYTORCH, sizes.bytes()), report);
}

/// Who does the work in `primitives.cu`, and the job that asks for it.
fn rival(work: Work) -> Option<(&'static str, String)> {
    Some(match work {
        Work::Sum(len) => (CUB, format!("sum,{len}")),
        Work::Scan(len) => (CUB, format!("scan,{len}")),
        Work::Compact(len) => (CUB, format!("compact,{len}")),
        Work::Sort { len, has_values: false } => (CUB, format!("sort,{len}")),
        Work::Sort { len, has_values: true } => (CUB, format!("sort_pairs,{len}")),
        Work::Product(Factors::F32, [m, n, k]) => (CUBLAS, format!("f32,{m},{n},{k}")),
        Work::Product(Factors::F16, [m, n, k]) => (CUBLAS, format!("f16,{m},{n},{k}")),
        Work::Product(Factors::BF16, [m, n, k]) => (CUBLAS, format!("bf16,{m},{n},{k}")),
        Work::Ntt(len) => (CUDA, format!("ntt,{len}")),
        Work::Merkle(_) => return None,
    })
}

/// What a program printed. If it failed, that is reported.
fn lines_of(peer: &str, output: Result<String>, report: &mut Report) -> String {
    output.inspect_err(|error| report.add_error(peer, peer, error)).unwrap_or_default()
}

fn report_fastest(lines: &str, key: &str, (row, peer, work): (Row, &str, f64), report: &mut Report) {
    if let Some(samples) = fastest(lines, key).transpose() {
        report.add(row, peer, work, samples);
    }
}

/// Of the lines for `key`, the samples of the one with the least median.
fn fastest(lines: &str, key: &str) -> Result<Option<Vec<f64>>> {
    let mut programs = Vec::new();
    for line in lines.lines().filter_map(|line| line.strip_prefix(key)?.strip_prefix(' ')) {
        let mut samples = line.split(' ').map(str::parse).collect::<Result<Vec<f64>, _>>().context("a sample")?;
        samples.sort_by(f64::total_cmp);
        programs.push(samples);
    }
    Ok(programs.into_iter().min_by(|a, b| a[a.len() / 2].total_cmp(&b[b.len() / 2])))
}

fn run_cuda(source: &str, flags: &[&str], arguments: &[String]) -> Result<String> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("common.cuh"), include_str!("../../kernels/common.cuh"))?;
    fs::write(folder.path().join("peer.cu"), source)?;
    let usual = ["-O3", "-std=c++17", "-arch=native", "peer.cu", "-o", "peer"];
    modules::run(Command::new("nvcc").current_dir(&folder).args(usual).args(flags))?;
    modules::run(Command::new(folder.path().join("peer")).args(arguments))
}

fn run_pytorch(sizes: Sizes) -> Result<String> {
    let script = include_str!("../../kernels/peer.py");
    let output = modules::run(Command::new("python3").args(["-c", script, &sizes.floats.to_string()]))?;
    ensure!(!output.is_empty(), Absent("`torch` and a CUDA device".into()));
    Ok(output)
}
