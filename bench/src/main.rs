//! Times anyspv beside CUDA, wgpu and plain Vulkan, on random data, and checks every output.
//!
//! `rows` says what is measured, `peers` who does it, and `report` compares the results with their targets.

mod chart;
mod job;
mod kernels;
mod modules;
mod peers;
mod report;
mod rows;
mod sample;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};

use report::Report;
use rows::Sizes;

/// Times anyspv beside its peers. Those that are absent are named and left out.
#[derive(Parser)]
#[command(name = "anyspv-bench")]
struct Arguments {
    /// Runs only these parts.
    #[arg(long, value_delimiter = ',')]
    only: Vec<Part>,
    /// Uses small sizes, as is done anyway without a discrete GPU.
    #[arg(long)]
    small: bool,
    /// Writes the results to this file too.
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Also races the compiler against naga on the `.spv` files under this folder.
    #[arg(long, value_name = "DIR")]
    modules: Option<PathBuf>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Latency,
    Transfers,
    Kernels,
    Primitives,
    Matrices,
    Legalizer,
    Guards,
    Images,
    Nox,
    Memory,
    Cpu,
    Compiler,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Prints the tables of saved results, and draws them.
    Show {
        json: PathBuf,
        /// Where the chart goes.
        #[arg(long, value_name = "FILE")]
        svg: Option<PathBuf>,
    },
    /// Compiles the GLSL and OpenCL C kernels into the folder of the executable, for a machine without the compilers.
    Prepare { folder: PathBuf },
    /// Legalizes one file into another and prints its peak memory, for the rows that time a whole process.
    #[command(hide = true)]
    Legalize { input: PathBuf, output: PathBuf },
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    match &arguments.command {
        Some(Command::Show { json, svg }) => {
            let text = fs::read_to_string(json).with_context(|| format!("reading {}", json.display()))?;
            let report = Report::from_json(&text).with_context(|| format!("{} holds no results", json.display()))?;
            print!("{report}");
            Ok(svg.iter().try_for_each(|path| fs::write(path, chart::draw(&report)))?)
        }
        Some(Command::Prepare { folder }) => modules::prepare(folder),
        Some(Command::Legalize { input, output }) => rows::compiler::legalize_file(input, output),
        None => measure(&arguments),
    }
}

fn measure(arguments: &Arguments) -> Result<()> {
    let wanted = |part| arguments.only.is_empty() || arguments.only.contains(&part);
    let peers = peers::Peers::open();
    let sizes = if arguments.small || !peers.has_discrete_gpu() { Sizes::SMALL } else { Sizes::FULL };
    let mut report = Report::new(peers.machine(), sizes.to_string());

    if wanted(Part::Latency) {
        rows::latency::run(&peers, &mut report)?;
        rows::calls::run(&peers, &mut report);
    }
    if wanted(Part::Transfers) {
        rows::transfers::run(&peers, sizes, &mut report);
    }
    if wanted(Part::Kernels) {
        rows::throughput::run(&peers, sizes, &mut report)?;
    }
    if wanted(Part::Kernels) || wanted(Part::Matrices) {
        rows::throughput::run_half_gemm(&peers, sizes, &mut report);
    }
    if [Part::Latency, Part::Transfers, Part::Kernels].into_iter().any(wanted) {
        peers::cuda::run(sizes, &mut report);
    }
    if wanted(Part::Primitives) {
        rows::primitives::run(&peers, sizes, &mut report);
    }
    if wanted(Part::Legalizer) {
        rows::throughput::run_foreign(&peers, sizes, &mut report)?;
    }
    if wanted(Part::Guards) {
        rows::guards::run(&peers, sizes, &mut report);
    }
    if wanted(Part::Images) {
        rows::images::run(&peers, sizes, &mut report);
    }
    if wanted(Part::Nox) {
        rows::nox::run(&peers, sizes, &mut report);
    }
    if wanted(Part::Memory) {
        rows::latency::run_memory(&peers, &mut report);
    }
    if wanted(Part::Cpu) {
        rows::throughput::run_on_cpu(&mut report)?;
    }
    if wanted(Part::Compiler) {
        rows::compiler::run(arguments.modules.as_deref(), &mut report)?;
        rows::nox::run_compiler(&mut report)?;
    }

    print!("{report}");
    if let Some(path) = &arguments.json {
        fs::write(path, report.to_json()).with_context(|| format!("writing {}", path.display()))?;
    }
    ensure!(report.failures.is_empty(), "{} measurements failed", report.failures.len());
    Ok(())
}
