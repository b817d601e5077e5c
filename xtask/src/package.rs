//! `cargo xtask package`: what a user gets from the packages and from git, tried outside the workspace.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::process;

const APP: &str = r#"
fn main() -> anyspv::Result<()> {
    let gpu = anyspv::open()?;
    let kernel = gpu.load(&anyspv::Module::from_wgsl(include_str!("saxpy.wgsl"))?)?;
    let (x, y) = (gpu.upload(&[1.0f32, 2.0])?, gpu.upload(&[20.0f32, 10.0])?);
    anyspv::ops::sort(&gpu, &y)?;
    gpu.run(kernel.bind("x", &x).bind("y", &y).push("a", 2.0).threads(2))?;
    let y = y.to_vec()?;
    println!("y = {:?} {:?}", y[0], y[1]);
    Ok(())
}
"#;
const SAXPY: [&str; 9] = ["--threads", "2", "--push", "a=2", "--bind", "x=1,2", "--bind", "y=10,20", "--out=y"];
const ANSWER: &str = "y = 12.0 24.0\n";
const TYPED_ANSWER: &str = "heights [4.0, -0.5, 2.0], fallen [1]\n";
const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn run() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let kernel = process::root().join("examples/saxpy.wgsl");
    let (names, patches) = unpack(scratch.path())?;
    for name in &names {
        let folder = scratch.path().join(format!("{name}-{VERSION}"));
        check_contents(&folder).with_context(|| format!("in the package {name}"))?;
        fs::write(folder.join("Cargo.toml"), fs::read_to_string(folder.join("Cargo.toml"))? + &patches)?;
        fs::remove_file(folder.join("Cargo.lock"))?;
        // docs.rs fetches the dependencies first, and builds with no network.
        process::run(&mut outside(&folder, &["fetch", "--quiet"]))?;
        let mut doc = outside(&folder, &["doc", "--offline", "--no-deps", "--all-features"]);
        process::run(doc.env("RUSTDOCFLAGS", "-D warnings").env("DOCS_RS", "1"))?;
        println!("ok: the contents and the documentation of {name}");
    }

    let app = scratch.path().join("app");
    let url = format!("file://{}", process::root().display());
    let revision = stdout(Command::new("git").args(["rev-parse", "HEAD"]).current_dir(process::root()))?;
    let git = format!("git = {url:?}, rev = {:?}", revision.trim());
    for (from, source, patches) in [("packages", format!("version = {VERSION:?}"), &patches[..]), ("git", git, "")] {
        let manifest = format!(
            "[package]\nname = 'app'\nedition = '2024'\n\
             [dependencies]\nanyspv = {{ {source}, features = ['ops', 'vulkan', 'levelzero', 'wgpu'] }}\n{patches}"
        );
        fs::create_dir_all(app.join("src"))?;
        fs::write(app.join("Cargo.toml"), manifest)?;
        fs::write(app.join("src/main.rs"), APP)?;
        fs::copy(&kernel, app.join("src/saxpy.wgsl"))?;
        check(&format!("an app built from {from}"), &mut outside(&app, &["run"]), ANSWER)?;
    }
    check("the typed example", &mut outside(&process::root().join("examples/typed"), &["run"]), TYPED_ANSWER)?;

    let cli = scratch.path().join(format!("anyspv-cli-{VERSION}"));
    check("the packaged program", outside(&cli, &["run", "--", "run"]).arg(&kernel).args(SAXPY), ANSWER)?;

    let install = ["install", "--debug", "--root", ".", "--git", &url, "--rev", revision.trim(), "anyspv-cli"];
    process::run(&mut outside(scratch.path(), &install))?;
    check(
        "the installed program",
        Command::new(scratch.path().join("bin/anyspv")).arg("run").arg(&kernel).args(SAXPY),
        ANSWER,
    )
}

/// Packages each published crate and unpacks it in `folder`. Gives their names, and the table that points a manifest
/// at the libraries.
fn unpack(folder: &Path) -> Result<(Vec<String>, String)> {
    let metadata: Value =
        serde_json::from_str(&stdout(&mut process::cargo(&["metadata", "--no-deps", "--format-version=1"]))?)?;
    let packages = metadata["packages"].as_array().context("cargo listed no packages")?;
    let published = packages.iter().filter(|package| package["publish"].is_null());
    let names: Vec<_> = published.filter_map(|package| package["name"].as_str()).map(str::to_owned).collect();
    // Building what is unpacked verifies it.
    let mut package = process::cargo(&["package", "--no-verify", "--allow-dirty"]);
    process::run(package.args(names.iter().flat_map(|name| ["--package", name.as_str()])))?;
    let mut patches = "\n[patch.crates-io]\n".to_owned();
    for name in &names {
        let archive = process::target().join(format!("package/{name}-{VERSION}.crate"));
        process::run(Command::new("tar").arg("-xmzf").arg(archive).current_dir(folder))?;
        if name != "anyspv-cli" {
            patches += &format!("{name} = {{ path = '../{name}-{VERSION}' }}\n");
        }
    }
    Ok((names, patches))
}

fn check_contents(package: &Path) -> Result<()> {
    let read = |name| fs::read_to_string(package.join(name)).with_context(|| format!("{name} is missing"));
    for licence in ["LICENSE-MIT", "LICENSE-APACHE"] {
        // In a checkout without symbolic links, a crate's copy holds only a path.
        ensure!(read(licence)? == fs::read_to_string(process::root().join(licence))?, "{licence} is not the project's");
    }
    for link in read("README.md")?.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()) {
        ensure!(link.contains("://") || package.join(link).exists(), "README.md links to {link}, which is missing");
    }
    ensure!(read("Cargo.toml")?.contains("all-features = true"), "docs.rs is not asked for every feature");
    Ok(())
}

/// cargo in `folder`. All such builds share their dependencies, and leave out debug information to save time.
fn outside(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = process::cargo(arguments);
    command.current_dir(folder).env("CARGO_TARGET_DIR", process::target().join("outside"));
    command.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_INCREMENTAL", "0");
    command
}

fn stdout(command: &mut Command) -> Result<String> {
    let output = command.stderr(std::process::Stdio::inherit()).output()?;
    ensure!(output.status.success(), "{command:?} failed with {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

fn check(what: &str, command: &mut Command, answer: &str) -> Result<()> {
    let printed = stdout(command)?;
    ensure!(printed == answer, "{what} printed {printed:?}, not {answer:?}");
    println!("ok: {what}");
    Ok(())
}
