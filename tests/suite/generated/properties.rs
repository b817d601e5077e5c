//! A random program gives what its own small evaluator says: on every device, after legalizing, and after legalizing
//! that again.

use std::ops::Range;

use anyspv::cpu::{Finding, FindingKind};
use anyspv::{Backend, Feature, Gpu, Module, Options, Target, cpu};

use super::{Case, Failures, GROUPS, graphs, pointers, seeds};
use crate::devices;
use crate::functions::kept;
use crate::tools::Validator;

/// Seeds for each run of the validator.
const BATCH: u64 = 500;
/// Far more than any generated program takes, so that a loop that was made endless fails instead of hanging.
pub const STEP_BUDGET: u64 = 50_000_000;

#[test]
fn random_graphs() {
    check("graph", graphs::case, seeds(200));
}

#[test]
fn random_pointer_programs() {
    check("pointers", pointers::case, seeds(200));
}

#[test]
fn random_stray_writes() {
    check("strays", pointers::case_with_strays, seeds(200));
}

#[test]
fn random_graphs_with_calls() {
    check("graph-calls", graphs::case_with_calls, seeds(100));
}

#[test]
fn random_pointer_programs_with_calls() {
    check("pointer-calls", pointers::case_with_calls, seeds(100));
}

#[test]
fn most_programs_with_calls_keep_a_function() {
    for (kind, make) in
        [("graphs", graphs::case_with_calls as fn(u64) -> Case), ("pointers", pointers::case_with_calls)]
    {
        let count = (0..50).filter(|&seed| kept(&Module::from_words(make(seed).words).unwrap()) > 0).count();
        println!("{kind}: {count} of 50");
        assert!(count >= 25, "only {count} of 50 {kind} keep a function");
    }
}

/// A `continue` from nested switches; two loops that never repeat; and merges that are never reached, in a continue
/// construct.
#[test]
fn graphs_of_rare_shapes() {
    for seed in [113, 1589, 73_774, 24_839, 47_090] {
        check("graph", graphs::case, seed..seed + 1);
    }
}

#[test]
fn a_misaligned_atomic_before_its_buffer_is_dropped() {
    check("pointer-calls", pointers::case_with_calls, 4575..4576);
}

/// Of `count` seeds, how many a driver gets. Its compiler is far slower than the whole of the rest.
fn share(backend: Backend, count: u64) -> u64 {
    match backend {
        Backend::Cpu => 0,
        Backend::Vulkan => (count / 20).max(24),
        _ => (count / 300).max(8),
    }
}

/// Half of the seeds force emulations.
fn options(seed: u64) -> Options {
    use Feature::*;
    let missing: &[Feature] = match seed % 4 {
        0 => &[Int8, Int16, Int64, Storage8, Storage16, RobustBuffers],
        1 => &[Storage8, Storage16],
        _ => &[],
    };
    missing.iter().fold(Options::new(), |options, &feature| options.without(feature))
}

fn check(kind: &str, make: fn(u64) -> Case, seeds: Range<u64>) {
    let config = cpu::Config::new().step_budget(STEP_BUDGET);
    let (reference, (checking, findings)) = (config.clone().open().unwrap(), config.open_checking().unwrap());
    let mut failures = Failures::default();
    for first in seeds.clone().step_by(BATCH as usize) {
        let mut validators = ["vulkan1.1", "vulkan1.3"].map(Validator::new);
        for seed in first..seeds.end.min(first + BATCH) {
            let (case, name) = (make(seed), format!("{kind}-{seed}"));
            if case.is_valid {
                validators[1].add(&format!("{name}-input"), &case.words);
            }
            failures.attempt(&name, &case.words, || {
                let module = Module::from_words(&case.words[..]).map_err(|error| error.to_string())?;
                run(&reference, &module, &Options::new(), &case)?;
                if seed % 8 == 0 {
                    run(&checking, &module, &Options::new(), &case).map_err(|reason| format!("checking: {reason}"))?;
                    judge(findings.take(), &case)?;
                }
                let version = (seed / 4 % 2) as usize;
                let target = &[Target::vulkan_1_1(), Target::vulkan_1_3()][version];
                let (mut output, mut needs_no_repair) = (module.clone(), case.is_valid && version == 1);
                for round in ["legalized", "legalized twice"] {
                    let blame = |reason: String| format!("{round}: {reason}");
                    let code = output.legalize(target, &options(seed)).map_err(|error| blame(error.to_string()))?;
                    if let Some(repair) = code.report().iter().find(|change| change.repair && needs_no_repair) {
                        return Err(blame(format!("valid input was repaired: {repair}")));
                    }
                    validators[version].add(&format!("{name} {round}"), code.spirv().unwrap());
                    (output, needs_no_repair) = (Module::from_words(code.spirv().unwrap()).unwrap(), true);
                    // The CPU device drops a stray write and zeroes memory by itself, so only its checker shows that a
                    // guard is missing.
                    let gpu = if case.strays || case.reads_unwritten { &checking } else { &reference };
                    run(gpu, &output, &Options::new(), &case).map_err(blame)?;
                    let needs_a_guard = |finding: &&Finding| match finding.kind {
                        FindingKind::UninitialisedRead => case.reads_unwritten,
                        kind => kind == FindingKind::OutOfRange,
                    };
                    if let Some(finding) = findings.take().iter().find(needs_a_guard) {
                        return Err(blame(format!("a guard is missing: {finding}")));
                    }
                }
                #[cfg(feature = "naga")]
                if seed % 8 == 3 {
                    let printed = through_wgsl(&module).map_err(|error| format!("as WGSL: {error}"))?;
                    run(&reference, &printed, &Options::new(), &case).map_err(|reason| format!("as WGSL: {reason}"))?;
                }
                let takes_part = |gpu: &&Gpu| seed - seeds.start < share(gpu.info().backend, seeds.end - seeds.start);
                devices::all().iter().filter(takes_part).try_for_each(|gpu| run(gpu, &module, &options(seed), &case))
            });
            if failures.are_many() {
                break;
            }
        }
        failures.0.extend(validators.into_iter().filter_map(|validator| validator.run().err()));
        if failures.are_many() {
            break;
        }
    }
    failures.finish();
}

#[cfg(feature = "naga")]
fn through_wgsl(module: &Module) -> anyspv::Result<Module> {
    Module::from_wgsl(&module.legalize(&Target::wgsl(), &Options::new())?.wgsl()?)
}

/// The checker must report stray writes if there are any, and nothing that the program does not do.
fn judge(mut findings: Vec<Finding>, &Case { strays, reads_unwritten, .. }: &Case) -> Result<(), String> {
    findings.retain(|finding| !reads_unwritten || finding.kind != FindingKind::UninitialisedRead);
    match findings.iter().find(|finding| !strays || finding.kind != FindingKind::OutOfRange) {
        Some(finding) => Err(format!("a false alarm: {finding}")),
        None if strays && findings.is_empty() => Err("the checker missed a stray write".into()),
        None => Ok(()),
    }
}

pub fn run(gpu: &Gpu, module: &Module, options: &Options, case: &Case) -> Result<(), String> {
    let backend = gpu.info().backend;
    let results = || -> anyspv::Result<Vec<Vec<u32>>> {
        let kernel = gpu.load_with(module, options)?;
        let buffers = case.before.iter().map(|words| gpu.upload(words)).collect::<anyspv::Result<Vec<_>>>()?;
        let bindings = kernel.reflection().bindings.iter().map(|binding| binding.binding as usize);
        let dispatch =
            bindings.fold(kernel.dispatch(), |dispatch, at| dispatch.bind_bytes(format!("0:{at}"), &buffers[at]));
        gpu.run(dispatch.groups(GROUPS))?;
        buffers.iter().map(|buffer| buffer.to_vec()).collect()
    };
    for (binding, (got, expected)) in
        results().map_err(|error| format!("{backend}: {error}"))?.iter().zip(&case.after).enumerate()
    {
        if let Some(at) = (0..expected.len()).find(|&at| got[at] != expected[at]) {
            return Err(format!(
                "{backend}: word {at} of binding {binding} is {:#x}, not {:#x}",
                got[at], expected[at]
            ));
        }
    }
    Ok(())
}
