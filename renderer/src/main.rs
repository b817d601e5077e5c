//! Draws vertex and fragment shaders three ways, and compares the pixels: untouched on Vulkan, legalized on Vulkan, and
//! as WGSL on wgpu. It exists only to test the compiler; `docs/testing.md` describes it.

mod case;
mod compare;
mod frame;
mod judge;
mod scene;
mod tools;
mod vulkan;
mod webgpu;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use ash::vk;
use clap::Parser;
use serde_json::json;

use judge::{Judge, Verdict};

/// Draws each file untouched on Vulkan, legalized on Vulkan, and as WGSL on wgpu, and compares the pixels.
#[derive(Parser)]
#[command(name = "anyspv-draw", after_help = "Exit status: 1 a file failed, 2 wrong usage, 3 no device can draw.")]
struct Arguments {
    /// Cases (.draw) with their own inputs and expected pixels, or modules (.vert, .frag, .spv) to make inputs for
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Lines of a file's name, `untouched:` or `always:`, and the reason why its result is undefined
    #[arg(long, value_name = "FILE")]
    undefined: Option<PathBuf>,
    /// Keep what glslang and SPIRV-Tools give here, so that a later run needs neither
    #[arg(long, value_name = "DIR")]
    shader_cache: Option<PathBuf>,
    /// Print a line of JSON for each file
    #[arg(long)]
    json: bool,
}

fn undefined_results(path: &Path) -> Result<BTreeMap<String, String>> {
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let entries = text.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(' '));
    Ok(entries.map(|(name, reason)| (name.into(), reason.trim().into())).collect())
}

fn main() -> Result<ExitCode> {
    let arguments = Arguments::parse();
    let (vulkan, webgpu) = match vulkan::Vulkan::open().and_then(|vulkan| Ok((vulkan, webgpu::WebGpu::open()?))) {
        Ok(devices) => devices,
        Err(error) => {
            eprintln!("no device can draw: {error:#}");
            return Ok(ExitCode::from(3));
        }
    };
    let judge = Judge {
        tools: tools::Tools { cache: arguments.shader_cache },
        undefined: arguments.undefined.as_deref().map(undefined_results).transpose()?.unwrap_or_default(),
        vulkan,
        webgpu,
    };
    let mut counts = BTreeMap::<Verdict, usize>::new();
    for path in &arguments.files {
        let outcome = judge.file(path);
        let is_lost = outcome.as_ref().is_err_and(|error| error.downcast_ref() == Some(&vk::Result::ERROR_DEVICE_LOST));
        let (verdict, note) = outcome.unwrap_or_else(|error| (Verdict::Failed, format!("{error:#}")));
        *counts.entry(verdict).or_default() += 1;
        match arguments.json {
            true => println!("{}", json!({"file": path, "verdict": verdict.name(), "note": note})),
            false => println!("{:12} {}  {note}", verdict.name(), path.display()),
        }
        if is_lost {
            eprintln!("the device is lost, so no later file is drawn");
            break;
        }
    }
    if !arguments.json {
        let totals: Vec<_> = counts.iter().map(|(verdict, count)| format!("{count} {}", verdict.name())).collect();
        println!("\n{} (Vulkan: {}; wgpu: {})", totals.join(", "), judge.vulkan.name, judge.webgpu.name);
    }
    Ok(if counts.contains_key(&Verdict::Failed) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
