//! Development tasks: `cargo xtask --help`. They drive cargo and the `anyspv` program, and link neither.

mod api;
mod bench;
mod bindings;
mod bless;
mod bundle;
mod conda;
mod conformance;
mod drawing;
mod drivers;
mod grammar;
mod matrix;
mod no_hardware;
mod outcome;
mod package;
mod process;
mod reduce;
mod test;
mod web;

use anyhow::Result;
use clap::Parser;

/// Development tasks of anyspv.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run every test, then the scripts of tests/cases on every backend
    Test(test::Test),
    /// Write what the compiler gives now into each file of tests/files, as what is expected
    Bless,
    /// Shrink a module that fails, with spirv-reduce
    Reduce(reduce::Reduce),
    #[command(hide = true)]
    StillFails(reduce::StillFails),
    /// Print the environment of the test drivers as shell `export` lines
    Env,
    /// Run an outside suite of scripts and modules, and count what passes
    Conformance(conformance::Conformance),
    /// Run the scripts, the library and the page in headless Chromium, and have it compile our WGSL
    Browser(web::Browser),
    /// Build the example page, and serve it
    Page(web::Page),
    /// Time anyspv beside CUDA, wgpu and plain Vulkan
    #[command(disable_help_flag = true)]
    Bench(bench::Bench),
    /// Make one folder that tests a GPU machine with no toolchain
    Bundle(bundle::Bundle),
    /// Build and launch scripts on Intel's real Level Zero driver, in its mode that needs no GPU
    NoHardware(no_hardware::NoHardware),
    /// Generate level-zero-sys again, with bindgen
    Bindings(bindings::Bindings),
    /// Write the tables of SPIR-V's grammar again, from rspirv's
    Grammar,
    /// Build the documentation, and compare the public API with its record
    Api(api::Api),
    /// Package every crate, and run a kernel as a user would: from the packages, and from a git URL
    Package,
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Test(task) => task.run(),
        Task::Bless => bless::run(),
        Task::Reduce(task) => task.run(),
        Task::StillFails(task) => task.run(),
        Task::Env => drivers::Environment::prepare().map(|environment| print!("{}", environment.exports())),
        Task::Conformance(task) => task.run(),
        Task::Browser(task) => task.run(),
        Task::Page(task) => task.run(),
        Task::Bench(task) => task.run(),
        Task::Bundle(task) => task.run(),
        Task::NoHardware(task) => task.run(),
        Task::Bindings(task) => task.run(),
        Task::Grammar => grammar::run(),
        Task::Api(task) => task.run(),
        Task::Package => package::run(),
    }
}
