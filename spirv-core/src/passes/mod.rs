//! The passes, and their order.

mod bind_interface;
mod bind_reference;
mod context;
mod cse;
mod dce;
mod decide_aliasing;
mod detect_cut_loops;
mod diagnose;
mod emulate;
mod features;
pub mod flatten;
mod guard_arithmetic;
mod guard_bounds;
mod guard_functions;
#[cfg(test)]
mod guard_tests;
mod join_overlaps;
mod keep_ieee;
mod linear_workgroup;
mod lower_exits;
mod lower_kernel;
mod lower_subgroups;
mod mem2reg;
mod opaque_zero;
mod order_memory;
mod pointers;
mod ranges;
mod reflect;
mod simplify;
mod size_local_arguments;
mod software_math;
mod split_descriptor_arrays;
mod uniformity;
#[cfg(feature = "naga")]
pub mod wgsl;
mod zero_memory;

use std::sync::Arc;

use context::Context;

use crate::abi::Layout;
use crate::abi::Variant;
use crate::front::Input;
use crate::ir::{Counts, Source};
use crate::ir::{Op, Program, Space, verify};
use crate::legalized::Code;
use crate::{Error, Feature, Flavour, Legalized, Options, Reflection, Result, Target, back, limits, stack};

/// Each round of promotion uncovers one more level of pointers to pointers, and each round of folding one more
/// branch that hangs on another. Real modules need two or three.
const CLEAN_UP_ROUNDS: usize = 12;

pub fn reflect(input: Input, options: &Options) -> Result<Reflection> {
    let target = Target::reference();
    let (program, source) = input.read(options, false)?;
    stack::for_passes(program, |program| Ok(understand(program, source, &mut Context::new(&target, true, None))?.1))
}

pub fn legalize(input: Input, target: &Target, options: &Options, launcher: Option<&Variant>) -> Result<Legalized> {
    // The reference defines what an emulation must give, so it needs none.
    let matters = |feature: &Feature| target.flavour != Flavour::Reference || !feature.is_emulated();
    let mut target = options.without.iter().filter(matters).fold(target.clone(), Target::without);
    target.workarounds.cuts_long_loops &= launcher.is_some() && !options.detects_cut_loops;
    let cx = &mut Context::new(&target, !options.unchecked, launcher);
    let (program, source) = input.read(options, launcher.is_none_or(|variant| variant.split))?;
    stack::for_passes(program, |program| {
        let (mut program, reflection) = understand(program, source, cx)?;
        size_local_arguments::require_sizes(&reflection)?;
        // 64-bit offsets must not make a module need a feature that it did not need before.
        let needs_int64 = [Feature::Int64, Feature::Float64].into_iter().any(|it| reflection.features.contains(it));
        let is_spared = launcher.is_none() && target.flavour == Flavour::Shader && !needs_int64;
        let target = if is_spared { target.clone().without(Feature::Int64) } else { target.clone() };
        let cx = &mut Context { report: std::mem::take(&mut cx.report), ..Context::new(&target, cx.guards, launcher) };
        if target.flavour != Flavour::Reference {
            fold_unwritten(&mut program, cx)?;
        }
        cx.run("admit", &mut program, features::admit)?;
        #[cfg_attr(not(feature = "naga"), expect(unused_mut, reason = "only WGSL revises the layout"))]
        let mut layout = match target.flavour {
            Flavour::Reference => bind_reference::run(&mut program, &reflection),
            _ => lower(&mut program, cx)?,
        };
        let mut features = cx.run("check", &mut program, features::check)?;
        verify::program(&program, "check")?;
        let leaves_bounds = cx.guards && target.flavour == Flavour::Shader && cx.device_bounds_buffers();
        features.set(Feature::RobustBuffers, leaves_bounds);
        let guarded = cx.guards && !leaves_bounds && reflection.needs_trust.is_none();
        let (mut name, workgroup_size) = (program.name.clone(), program.workgroup_size);
        let code = match target.flavour {
            Flavour::Reference => Code::Reference(Arc::new(std::mem::take(&mut program))),
            Flavour::Shader => Code::Spirv(back::spirv::write(&program, &target)?),
            Flavour::Kernel => {
                let words;
                (words, name) = back::spirv::kernel::write(&program, &target, &reflection, &layout)?;
                Code::Spirv(words)
            }
            #[cfg(feature = "naga")]
            Flavour::Wgsl => Code::Naga(Arc::new(back::naga::write(&program, &target, &mut layout)?)),
            #[cfg(not(feature = "naga"))]
            Flavour::Wgsl => return Err(Error::unsupported("WGSL", "it needs the cargo feature `naga`", None)),
        };
        #[cfg(feature = "naga")]
        if target.flavour == Flavour::Wgsl && launcher.is_none() {
            cx.run("webgpu_limits", &mut program, |program, cx| wgsl::default_limits::run(program, cx, &layout))?;
        }
        let entry_point = match &code {
            #[cfg(feature = "naga")]
            Code::Naga(code) => code.entry_point().into(),
            _ => name,
        };
        Ok(Legalized {
            code,
            entry_point,
            workgroup_size,
            reflection,
            layout,
            features,
            guarded,
            report: std::mem::take(&mut cx.report),
        })
    })
}

/// What is the same for every target.
fn understand(mut program: Program, source: Source, cx: &mut Context) -> Result<(Program, Reflection)> {
    cx.run("read", &mut program, |_, cx| report_reading(cx, &source.counts))?;
    clean_up(&mut program, cx)?;
    let is_refused = |op| matches!(op, Op::Refusal(_) | Op::Opaque(_));
    if program.instructions().into_iter().any(|value| is_refused(program[value].op)) {
        // It may lie behind a test of memory that nothing writes.
        fold_unwritten(&mut program, cx)?;
    }
    cx.run("diagnose", &mut program, diagnose::run)?;
    cx.run("size_local_arguments", &mut program, size_local_arguments::run)?;
    let reflection = cx.run("reflect", &mut program, |program, _| reflect::run(program, source))?;
    Ok((program, reflection))
}

fn clean_up(program: &mut Program, cx: &mut Context) -> Result<()> {
    for _ in 0..CLEAN_UP_ROUNDS {
        let promoted = cx.run("mem2reg", program, mem2reg::run)?;
        let reshaped = cx.run("simplify", program, simplify::run)?;
        cx.run("dce", program, dce::run)?;
        let has_private = || program.used_variables().iter().any(|&var| program[var].space == Space::Private);
        if !(reshaped || promoted && has_private()) {
            break;
        }
    }
    Ok(())
}

fn fold_unwritten(program: &mut Program, cx: &mut Context) -> Result<()> {
    // Promoting what that uncovers may leave more.
    while cx.run("fold_unwritten", program, zero_memory::fold_unwritten)? {
        clean_up(program, cx)?;
    }
    Ok(())
}

fn report_reading(cx: &mut Context, counts: &Counts) -> Result<()> {
    cx.changed("calls inlined", counts.calls);
    cx.changed("unreachable blocks removed", counts.dead_blocks);
    // The Kernel flavour has no merges, and needs none.
    let structure = if cx.target.flavour == Flavour::Kernel { Context::changed } else { Context::repaired };
    structure(cx, "missing merges derived", counts.structure.missing_merges);
    structure(cx, "wrong merges replaced", counts.structure.wrong_merges);
    structure(cx, "irreducible loops given one header", counts.structure.irreducible_loops);
    cx.repaired("values carried to uses that they do not dominate", counts.undominated_values);
    cx.repaired("phi operands truncated", counts.wide_phi_operands);
    cx.repaired("scalars indexed as lanes", counts.lanes_of_scalars);
    cx.repaired("pointer casts made byte offsets", counts.pointer_casts);
    Ok(())
}

/// Fits the program to the target.
fn lower(program: &mut Program, cx: &mut Context) -> Result<Layout> {
    cx.run("split_descriptor_arrays", program, split_descriptor_arrays::run)?;
    cx.run("decide_aliasing", program, decide_aliasing::run)?;
    cx.run("emulate_atomics", program, emulate::atomics::run)?;
    cx.run("resolve_pointers", program, pointers::resolve::run)?;
    cx.run("dce", program, dce::run)?;
    cx.run("retype_memory", program, pointers::retype::run)?;
    cx.run("order_memory", program, order_memory::run)?;
    cx.run("zero_memory", program, zero_memory::run)?;
    cx.run("cse", program, cse::run)?;
    cx.run("guard_bounds", program, guard_bounds::run)?;
    cx.run("join_overlaps", program, join_overlaps::run)?;
    let mut layout = cx.run("bind_interface", program, bind_interface::run)?;
    cx.run("guard_functions", program, guard_functions::run)?;
    cx.run("software_math", program, software_math::run)?;
    cx.run("lower_subgroups", program, lower_subgroups::run)?;
    cx.run("linear_workgroup", program, linear_workgroup::run)?;
    cx.run("lower_kernel", program, lower_kernel::run)?;
    #[cfg(feature = "naga")]
    if cx.target.flavour == Flavour::Wgsl {
        wgsl::lower(program, cx)?;
    }
    cx.run("guard_arithmetic", program, guard_arithmetic::run)?;
    emulate::arithmetic(program, cx)?;
    cx.run("keep_ieee", program, keep_ieee::run)?;
    cx.run("detect_cut_loops", program, |program, cx| detect_cut_loops::run(program, cx, &mut layout))?;
    match cx.target.flavour {
        #[cfg(feature = "naga")]
        Flavour::Wgsl => wgsl::finish(program, cx, settle)?,
        _ => {
            settle(program, cx)?;
            if !flatten::nesting::fits(program, cx.target) {
                flatten::until_it_fits(program, cx, settle)?;
            }
        }
    }
    Ok(layout)
}

/// Tidies what the lowerings left, and gives jumps the form that writers need.
fn settle(program: &mut Program, cx: &mut Context) -> Result<()> {
    cx.run("simplify", program, simplify::run)?;
    cx.run("dce", program, dce::run)?;
    cx.run("lower_exits", program, lower_exits::run)?;
    Error::check_limit("the nesting of control flow", crate::ir::depth(&program.body), limits::NESTING)
}
