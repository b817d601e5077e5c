//! The passes in order: the phase that each needs, the one that it establishes, and when it has anything to do.

use crate::ir::analysis::Census;
use crate::ir::{Phase, Program, Space};
use crate::passes::{
    self, Context, emulate, features, flatten, images, outline_callbacks, pointers, stages, wgsl, zero_memory,
};
use crate::{Feature, Flavour, Result, Stage};

pub type Test = fn(&Program, &Context) -> bool;

pub struct Pass {
    pub name: &'static str,
    pub run: fn(&mut Program, &mut Context) -> Result<()>,
    pub needs: Phase,
    /// It holds afterwards even if the pass was skipped.
    pub establishes: Option<Phase>,
    /// The pass is skipped unless the program may hold one of these.
    pub acts_on: Option<Census>,
    /// Or unless this holds.
    pub when: Test,
}

pub enum Step {
    Run(Pass),
    /// Runs the passes while the test holds, and at most this many times.
    Repeat(usize, Test, &'static [Pass]),
}

const fn pass(name: &'static str, run: fn(&mut Program, &mut Context) -> Result<()>, needs: Phase) -> Pass {
    Pass { name, run, needs, establishes: None, acts_on: None, when: |_, _| true }
}

impl Pass {
    const fn establishes(self, phase: Phase) -> Self {
        Self { establishes: Some(phase), ..self }
    }

    const fn acts_on(self, kinds: &[Census]) -> Self {
        let (mut any, mut at) = (Census::empty(), 0);
        while at < kinds.len() {
            (any, at) = (any.union(kinds[at]), at + 1);
        }
        Self { acts_on: Some(any), ..self }
    }

    const fn when(self, when: Test) -> Self {
        Self { when, ..self }
    }
}

use Phase::{Bound, Checked, Defined, Guarded, Inlined, Native, Read, Resolved, Structured, Typed};
use Step::{Repeat, Run};

/// Each round of promotion uncovers one more level of pointers to pointers, and each round of folding one more
/// branch that hangs on another. Real modules need one or two.
const ROUNDS: usize = 12;

const MEM2REG: Pass = pass("mem2reg", passes::mem2reg::run, Inlined);
const SIMPLIFY: Pass = pass("simplify", passes::simplify::run, Inlined);
const DCE: Pass = pass("dce", passes::dce::run, Inlined);
const FOLD_UNWRITTEN: Pass = pass("fold_unwritten", zero_memory::fold_unwritten, Inlined).acts_on(&[Census::UNWRITTEN]);
const ADMIT_STAGE: Pass = pass("admit_stage", stages::admit::run, Checked).when(draws);
const MARK_INPUTS: Pass = pass("mark_inputs", stages::mark_inputs, Checked).when(draws);
const LOWER_MATRICES: Pass =
    pass("lower_matrices", passes::matrices::run, Checked).when(|program, _| !program.matrices.is_empty());
const ADMIT: Pass = pass("admit", features::admit, Checked);
const CHECK: Pass = pass("check", features::check, Checked);
const LOWER_PRINTS: Pass = pass("lower_prints", passes::lower_prints::run, Checked).acts_on(&[Census::PRINT]);
const LOWER_IMAGES: &[Pass] = &[pass("lower_images", images::lower, Checked), SIMPLIFY, DCE];
const LOWER_EXITS: Pass = pass("lower_exits", passes::lower_exits::run, Native).establishes(Structured);

/// What is the same for every target. It ends with the reflection.
pub static UNDERSTAND: &[Step] = &[
    Run(pass("read", passes::report_reading::run, Read)),
    Run(pass("inline", passes::inline::run, Read).establishes(Inlined)),
    Repeat(ROUNDS, may_find_more, &[MEM2REG, SIMPLIFY.when(has_locals_or_control), DCE]),
    // What would be refused may lie behind a test of memory that nothing writes.
    Repeat(ROUNDS, may_unmask_dead_code, &[FOLD_UNWRITTEN, MEM2REG, SIMPLIFY, DCE]),
    Run(pass("diagnose", passes::diagnose::run, Inlined)
        .acts_on(&[Census::REFUSAL, Census::BARRIER, Census::SUBGROUP, Census::OPAQUE])
        .establishes(Checked)),
    Repeat(1, has_handles, &[pass("resolve_handles", images::resolve::run, Checked), DCE]),
    Run(pass("constant_tables", passes::constant_tables::run, Checked).when(has_private_memory)),
    Run(pass("size_local_arguments", passes::size_local_arguments::run, Checked)
        .when(|program, _| program.source.is_kernel)),
    Run(MARK_INPUTS),
    Run(pass("reflect", passes::reflect::run, Checked)),
];

/// The CPU device takes the program as it is, with its images in buffers.
pub static REFERENCE: &[Step] = &[
    Run(ADMIT_STAGE),
    Run(LOWER_MATRICES),
    Repeat(1, may_find_more, &[MEM2REG, SIMPLIFY, DCE]),
    Run(ADMIT),
    Repeat(1, has_handles, LOWER_IMAGES),
    Run(pass("bind_reference", passes::bind_reference::run, Checked)),
    Run(LOWER_PRINTS),
    Run(CHECK),
];

/// Fits the program to a GPU.
pub static LOWER: &[Step] = &[
    Run(LOWER_MATRICES),
    Repeat(ROUNDS, may_fold_unwritten, &[FOLD_UNWRITTEN, MEM2REG, SIMPLIFY, DCE]),
    Run(FOLD_UNWRITTEN),
    Run(ADMIT_STAGE),
    Run(ADMIT),
    // Stages and images.
    Run(pass("keep_helpers", stages::helpers::run, Checked).when(is_fragment)),
    Run(pass("move_kills", stages::kills::run, Checked).when(is_fragment)),
    Repeat(1, has_handles, LOWER_IMAGES),
    Run(pass("lower_builtins", stages::builtins::run, Checked).when(draws)),
    Run(pass("fit_locations", stages::locations::run, Checked).when(draws)),
    // Memory.
    Run(pass("split_descriptor_arrays", passes::split_descriptor_arrays::run, Checked).when(has_descriptor_arrays)),
    Run(pass("decide_aliasing", passes::decide_aliasing::run, Checked)),
    Run(pass("emulate_atomics", emulate::atomics::run, Checked).acts_on(&[Census::ATOMIC])),
    Run(pass("resolve_pointers", pointers::resolve::run, Checked).establishes(Resolved)),
    Run(DCE.acts_on(&[Census::CHOSEN_POINTER])),
    Run(pass("retype_memory", pointers::retype::run, Resolved).establishes(Typed)),
    Run(pass("order_memory", passes::order_memory::run, Typed).acts_on(&[
        Census::ATOMIC,
        Census::BARRIER,
        Census::VOLATILE,
    ])),
    Run(pass("zero_memory", zero_memory::run, Typed)),
    Run(pass("cse", passes::cse::run, Typed)),
    Run(pass("guard_bounds", passes::guard_bounds::run, Typed).establishes(Guarded)),
    Run(pass("join_overlaps", passes::join_overlaps::run, Guarded)),
    Run(pass("bind_interface", passes::bind_interface::run, Guarded).establishes(Bound)),
    // Operations. Each may emit others that only a later pass removes.
    Run(pass("guard_functions", passes::guard_functions::run, Bound).acts_on(&[Census::FLOAT_MATH])),
    Run(pass("software_math", passes::software_math::run, Bound)
        .acts_on(&[Census::FLOAT_MATH])
        .when(|program, _| program.census.intersects(Census::F64 | Census::EXACT))),
    Run(pass("lower_subgroups", passes::lower_subgroups::run, Bound).acts_on(&[Census::SUBGROUP, Census::BARRIER])),
    Run(pass("linear_workgroup", passes::linear_workgroup::run, Bound).acts_on(&[Census::SUBGROUP, Census::BARRIER])),
    Run(pass("lower_kernel", passes::lower_kernel::run, Bound).when(|_, cx| cx.target.flavour == Flavour::Kernel)),
    // A guard's own use of an atomic's result must not count as the kernel's. The emulations' atomics come later, as
    // they hand nothing over.
    Run(DCE.acts_on(&[Census::ATOMIC, Census::BARRIER]).when(is_wgsl)),
    Run(pass("memory_order", wgsl::memory_order::run, Bound).acts_on(&[Census::ATOMIC, Census::BARRIER]).when(is_wgsl)),
    Run(pass("signed_atomics", wgsl::signed_atomics::run, Bound).acts_on(&[Census::ATOMIC]).when(is_wgsl)),
    Run(pass("fallthrough", wgsl::fallthrough::run, Bound).when(is_wgsl)),
    Run(LOWER_PRINTS),
    Run(pass("emulate_encoded_floats", emulate::encoded_floats::run, Bound).acts_on(&[Census::ENCODED_FLOAT])),
    // Calls of one function live and die together, so what is dead must go before it becomes one.
    Run(DCE.acts_on(&[Census::F64]).when(lacks_doubles)),
    Run(pass("emulate_float64", emulate::float64::run, Bound).when(has_doubles_to_emulate)),
    Run(pass("guard_arithmetic", passes::guard_arithmetic::run, Bound)
        .acts_on(&[Census::PARTIAL])
        .establishes(Defined)),
    // Types. None of these adds a case that a target leaves undefined.
    Run(pass("round_halves", passes::round_halves::run, Defined).when(may_round_halves)),
    Run(pass("emulate_wide", emulate::wide::run, Defined).acts_on(&[Census::WIDE])),
    Run(pass("emulate_float16", emulate::float16::run, Defined)),
    Run(pass("emulate_small_ints", emulate::small_ints::run, Defined).acts_on(&[Census::I8, Census::I16])),
    Run(pass("emulate_int64", emulate::int64::run, Defined).acts_on(&[Census::I64]).establishes(Native)),
    Run(pass("keep_ieee", passes::keep_ieee::run, Native).acts_on(&[Census::IEEE])),
    Run(pass("detect_cut_loops", passes::detect_cut_loops::run, Native)
        .when(|_, cx| cx.target.workarounds.cuts_long_loops)),
    Run(pass("exact_floats", wgsl::exact_floats::run, Native).acts_on(&[Census::EXACT]).when(is_wgsl)),
    Run(pass("regroup_bits", wgsl::regroup_bits::run, Native).acts_on(&[Census::BITCAST]).when(is_wgsl)),
    Run(pass("narrow_results", wgsl::narrow_results::run, Native).acts_on(&[Census::I16]).when(is_wgsl)),
    // Control flow. Browsers judge the code as it is printed, so its nesting and its barriers are judged last.
    Run(SIMPLIFY),
    Run(DCE),
    Run(LOWER_EXITS),
    Repeat(
        1,
        flatten::is_needed,
        &[
            pass("flatten", flatten::run, Structured).establishes(Native),
            SIMPLIFY,
            DCE,
            LOWER_EXITS,
            pass("check_flattened", flatten::check, Structured),
        ],
    ),
    Run(MARK_INPUTS),
    Repeat(
        1,
        outline_callbacks::is_needed,
        &[pass("outline_callbacks", outline_callbacks::run, Structured).establishes(Native), LOWER_EXITS],
    ),
    Run(CHECK),
    Run(pass("raise_sizes", wgsl::raise_sizes::run, Structured).when(is_wgsl)),
    Run(pass("webgpu_limits", wgsl::default_limits::run, Structured)
        .when(|program, cx| is_wgsl(program, cx) && cx.launcher.is_none())),
];

fn is_wgsl(_: &Program, cx: &Context) -> bool {
    cx.target.flavour == Flavour::Wgsl
}

fn draws(program: &Program, _: &Context) -> bool {
    program.stage != Stage::Compute
}

fn is_fragment(program: &Program, _: &Context) -> bool {
    program.stage == Stage::Fragment
}

fn lacks_doubles(_: &Program, cx: &Context) -> bool {
    !cx.target.has(Feature::Float64)
}

/// A mode may name a type that no instruction has.
fn has_doubles_to_emulate(program: &Program, cx: &Context) -> bool {
    lacks_doubles(program, cx) && (program.census.contains(Census::F64) || program.has_float_modes())
}

/// The Kernel flavour rounds to nearest even by itself.
fn may_round_halves(program: &Program, cx: &Context) -> bool {
    cx.target.flavour != Flavour::Kernel && (program.census.contains(Census::F16) || program.has_float_modes())
}

fn may_find_more(_: &Program, cx: &Context) -> bool {
    cx.may_find_more
}

/// Without either, the reader has folded all that can be.
fn has_locals_or_control(program: &Program, _: &Context) -> bool {
    program.locals.len() > 0 || !program.is_straight()
}

fn may_fold_unwritten(program: &Program, cx: &Context) -> bool {
    cx.may_find_more || program.census.contains(Census::UNWRITTEN)
}

fn may_unmask_dead_code(program: &Program, cx: &Context) -> bool {
    program.census.intersects(Census::REFUSAL | Census::OPAQUE) && may_fold_unwritten(program, cx)
}

fn has_private_memory(program: &Program, _: &Context) -> bool {
    program.used_variables().iter().any(|&var| program[var].space == Space::Private)
}

fn has_handles(program: &Program, _: &Context) -> bool {
    program.census.contains(Census::IMAGE) || program.variables.iter().any(|(_, variable)| variable.handle().is_some())
}

fn has_descriptor_arrays(program: &Program, _: &Context) -> bool {
    program.variables.iter().any(|(_, variable)| variable.is_descriptor_array())
}
