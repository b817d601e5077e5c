//! The compiler's own speed, and how it grows.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use anyspv::{Module, Options, Target};

use super::{MEMORY_2K, MEMORY_20K, TIME_2K, TIME_20K, TRANSLATE, TRANSLATE_OWN};
use crate::report::{Report, Row};
use crate::{kernels, modules, sample};

pub const ANYSPV: &str = "anyspv";
pub const NAGA: &str = "naga";
pub const SPIRV_OPT: &str = "spirv-opt -O";

pub fn run(more_modules: Option<&Path>, report: &mut Report) -> Result<()> {
    race_naga(TRANSLATE_OWN, own_modules()?, report)?;
    if let Some(folder) = more_modules {
        race_naga(TRANSLATE, modules_in(folder)?, report)?;
    }
    let folder = tempfile::tempdir()?;
    let [input, output, optimized] = ["in.spv", "out.spv", "optimized.spv"].map(|name| folder.path().join(name));
    for (blocks, time, memory) in [(2000, TIME_2K, MEMORY_2K), (20_000, TIME_20K, MEMORY_20K)] {
        fs::write(&input, long_function(blocks)?.to_spirv())?;
        let mut peaks = Vec::new();
        let seconds = sample::time(|| {
            let printed = modules::run(Command::new(env::current_exe()?).arg("legalize").args([&input, &output]))?;
            peaks.extend(printed.trim().parse::<f64>());
            Ok(())
        });
        report.add(time, ANYSPV, 1.0, seconds);
        if !peaks.is_empty() {
            report.add(memory, ANYSPV, 1.0, Ok(peaks));
        }
        if blocks == 2000 {
            let optimize = || modules::run(Command::new("spirv-opt").arg("-O").arg(&output).arg("-o").arg(&optimized));
            report.add(time, SPIRV_OPT, 1.0, sample::time(|| optimize().map(drop)));
        }
    }
    Ok(())
}

pub fn legalize_file(input: &Path, output: &Path) -> Result<()> {
    fs::write(output, bytemuck::cast_slice(&legalize(&fs::read(input)?)?))?;
    if let Ok(peak) = sample::process_memory("VmHWM") {
        println!("{peak}");
    }
    Ok(())
}

fn legalize(bytes: &[u8]) -> Result<Vec<u32>> {
    let legalized = Module::from_spirv(bytes)?.legalize(&Target::vulkan_1_3(), &Options::new())?;
    Ok(legalized.spirv().context("no SPIR-V for Vulkan")?.to_vec())
}

fn translate_with_naga(bytes: &[u8]) -> Result<Vec<u32>> {
    use naga::valid::{Capabilities, ValidationFlags, Validator};
    let module = naga::front::spv::parse_u8_slice(bytes, &Default::default())?;
    let info = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module)?;
    Ok(naga::back::spv::write_vec(&module, &info, &Default::default(), None)?)
}

fn own_modules() -> Result<Vec<Vec<u8>>> {
    let built = [kernels::add()?, kernels::goldilocks_chain(1024)?];
    Ok(built.iter().chain(&modules::SGEMM_GLSL.module()).map(Module::to_spirv).collect())
}

fn modules_in(folder: &Path) -> Result<Vec<Vec<u8>>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| folder.display().to_string())? {
        let path = entry?.path();
        if path.is_dir() {
            found.extend(modules_in(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "spv") {
            found.push(fs::read(path)?);
        }
    }
    Ok(found)
}

/// Times both on the modules that both accept.
fn race_naga(row: Row, mut all: Vec<Vec<u8>>, report: &mut Report) -> Result<()> {
    let count = all.len();
    // naga panics on some modules that it does not support.
    let naga_accepts = |bytes: &[u8]| std::panic::catch_unwind(|| translate_with_naga(bytes).is_ok()).unwrap_or(false);
    all.retain(|bytes| naga_accepts(bytes) && legalize(bytes).is_ok());
    eprintln!("naga and anyspv both accept {} of {count} modules", all.len());
    ensure!(!all.is_empty(), "there is no `.spv` file that both accept");
    for (peer, translate) in [(ANYSPV, legalize as fn(&[u8]) -> _), (NAGA, translate_with_naga)] {
        report.add(row, peer, 1.0, sample::time(|| all.iter().try_for_each(|bytes| translate(bytes).map(drop))));
    }
    Ok(())
}

/// One function of at least `blocks` blocks, in branches and loops that depend on the data, with no merge instructions.
fn long_function(blocks: usize) -> Result<Module> {
    let with_steps = |steps: usize| {
        let mut source = String::from(
            "@group(0) @binding(0) var<storage, read_write> data: array<u32>;
            @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
                var x = data[id.x]; var y = id.x;",
        );
        for n in 0..steps {
            writeln!(source, "if x > y + {n} {{ x = x * 3 + data[y]; }} else {{ y ^= x >> 3; }}")?;
            writeln!(source, "while y > x {{ y /= 2; if y % 7 == {} {{ break; }} data[x] = y; }}", n % 7)?;
        }
        modules::without_merges(&Module::from_wgsl(&(source + "data[id.x] = x + y; }"))?)
    };
    let count = |module| modules::instructions(&module).filter(|&(op, _)| op == Some(spirv::Op::Label)).count();
    with_steps(blocks.div_ceil(count(with_steps(2)?) - count(with_steps(1)?)))
}
