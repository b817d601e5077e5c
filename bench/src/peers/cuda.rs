//! CUDA, cuBLAS and PyTorch, as programs of their own that check their outputs and print their samples.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::modules;
use crate::report::{Absent, Report};
use crate::rows::{self, Sizes};

pub const CUDA: &str = "CUDA";
pub const CUDA_GRAPH: &str = "CUDA graph";
/// One `cudaMemcpyAsync` of pageable memory.
pub const CUDA_ONE_CALL: &str = "CUDA, one call";
pub const CUBLAS: &str = "cuBLAS";
pub const PYTORCH: &str = "PyTorch";

pub fn run(sizes: Sizes, report: &mut Report) {
    let mut lines = String::new();
    for (peer, output) in [(CUDA, run_cuda(sizes)), (PYTORCH, run_pytorch(sizes))] {
        match output {
            Ok(text) => lines += &text,
            Err(error) => report.add_error(peer, peer, &error),
        }
    }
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
        ("sum", rows::SUM, CUDA, sizes.bytes()),
        ("torch_sum", rows::SUM, PYTORCH, sizes.bytes()),
        ("goldilocks", rows::GOLDILOCKS, CUDA, sizes.multiplications()),
        ("sgemm", rows::SGEMM, CUBLAS, sizes.flops()),
        ("half_gemm", rows::HALF_GEMM, CUBLAS, sizes.flops()),
    ];
    for (key, row, peer, work) in keys {
        if let Some(samples) = fastest(&lines, key).transpose() {
            report.add(row, peer, work, samples);
        }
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

fn run_cuda(sizes: Sizes) -> Result<String> {
    let Sizes { floats, chains, chain_length, order, .. } = sizes;
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("peer.cu"), include_str!("../../kernels/peer.cu"))?;
    let defines = format!("-DFLOATS={floats}ull,CHAINS={chains},CHAIN_LENGTH={chain_length},ORDER={order}");
    let arguments = ["-O3", "-std=c++17", "-arch=native", &defines, "peer.cu", "-lcublas", "-lpthread", "-o", "peer"];
    modules::run(Command::new("nvcc").current_dir(&folder).args(arguments))?;
    modules::run(&mut Command::new(folder.path().join("peer")))
}

fn run_pytorch(sizes: Sizes) -> Result<String> {
    let script = include_str!("../../kernels/peer.py");
    let output = modules::run(Command::new("python3").args(["-c", script, &sizes.floats.to_string()]))?;
    ensure!(!output.is_empty(), Absent("`torch` and a CUDA device".into()));
    Ok(output)
}
