//! The WGSL reader. naga parses and validates the text once, into a [`Wgsl`]. Each choice of an entry point and of
//! overrides then becomes one [`Program`], straight from naga's IR.
//!
//! Like the SPIR-V reader, whose types and accesses it shares, it folds and splits small aggregates as it goes, and
//! leaves a refusal where it meets something unsupported.

mod attributes;
mod calls;
mod composite;
mod constant_math;
mod control;
mod cooperative;
mod expression;
mod images;
mod lexer;
mod math;
mod nesting;
mod operators;
mod outline;
mod overrides;
mod parse;
mod stage;
mod synchronization;
mod types;
mod validate;
mod variables;

use std::mem::take;
use std::rc::Rc;
use std::sync::Arc;

use naga::{Handle, Span};
use rustc_hash::FxHashMap;

pub use overrides::Unset;
pub use parse::Wgsl;

use super::Launch;
use super::spirv::types::Ty;
use crate::ir::{Builder, Origin, Program, Source, Value, Var};
use crate::{Error, Options, Result, Stage, limits, stack};

type Expr = Handle<naga::Expression>;

/// The scalars and vectors of a value, or the one pointer that it is. Cloning takes constant time.
type Parts = Rc<[Value]>;

struct Reader<'m, 'p> {
    wgsl: &'m Wgsl,
    module: &'m naga::Module,
    options: &'m Options,
    b: Builder<'p>,
    /// The name of the source in origins.
    file: Arc<str>,
    /// By handle. A type that we cannot hold is an error only where it is used.
    types: Vec<Result<Rc<Ty>>>,
    /// The module's constant and override expressions, by handle.
    constants: Vec<Result<Parts>>,
    overrides: overrides::Overrides,
    globals: Vec<Result<variables::Global>>,
    /// The constant arrays that are indexed at run time, by the address of their parts, which the entry keeps alive.
    tables: FxHashMap<*const Value, (Parts, Var)>,
    /// For each array type, the variable through which its other values are indexed.
    scratch: FxHashMap<*const Ty, (Rc<Ty>, Var)>,
    /// By handle, and by which of the arguments lie in memory.
    instances: FxHashMap<(Handle<naga::Function>, Vec<bool>), calls::Instance>,
    launch: Launch,
    /// The load that the next statement stores, if that is its only use.
    stored_next: Option<Expr>,
    /// The functions being read, innermost last.
    frames: Vec<control::Frame<'m>>,
    /// The constructs around the cursor.
    nesting: usize,
    /// Expressions read and parts made so far, which bounds the reader's time.
    work: usize,
    source: Source,
}

pub fn read(wgsl: &Wgsl, options: &Options, unset: Unset, launch: Launch) -> Result<Program> {
    let index = entry_point(wgsl, options)?;
    stack::for_reading(wgsl.module.functions.len() + 1, limits::NESTING, || {
        read_program(wgsl, index, options, unset, launch)
    })
}

/// Runs one level of the reader's recursion. Blocks and expressions that leave no construct behind, as when a condition
/// is constant, can nest far deeper than the program does.
fn with_stack<R>(level: impl FnOnce() -> R) -> R {
    const RESERVE_BYTES: usize = 1 << 20;
    stacker::maybe_grow(RESERVE_BYTES, 8 * RESERVE_BYTES, level)
}

fn read_program(wgsl: &Wgsl, index: usize, options: &Options, unset: Unset, launch: Launch) -> Result<Program> {
    let mut program = Program::default();
    let entry = &wgsl.module.entry_points[index];
    (program.name, program.stage) = (entry.name.clone(), stage::stage_of(entry).unwrap_or_default());
    program.stage_modes.extend(entry.early_depth_test.map(stage::mode_of));
    program.interface.y_points_up = true;
    // What passes add on their own is blamed on the entry point.
    program.origins.push(Origin { opcode: spirv::Op::EntryPoint, word_offset: 0, function: None, line: None });
    let mut reader = Reader {
        wgsl,
        module: &wgsl.module,
        options,
        b: Builder::new(&mut program),
        file: "wgsl".into(),
        types: Vec::new(),
        constants: Vec::new(),
        overrides: overrides::Overrides::new(&wgsl.module, options, unset)?,
        globals: Vec::new(),
        tables: FxHashMap::default(),
        scratch: FxHashMap::default(),
        instances: FxHashMap::default(),
        launch,
        stored_next: None,
        frames: Vec::new(),
        nesting: 0,
        work: 0,
        source: Source::default(),
    };
    reader.read_entry_point(index)?;
    let (body, source) = (take(&mut reader.b.list), take(&mut reader.source));
    drop(reader);
    (*program.entry_mut(), program.source) = (body, source);
    Error::check_limit("the nesting of control flow", program.depth(), limits::NESTING)?;
    Ok(program)
}

/// The index of the entry point that `options` picks.
fn entry_point(wgsl: &Wgsl, options: &Options) -> Result<usize> {
    let (all, name) = (&wgsl.module.entry_points, options.entry.as_deref());
    let named = || all.iter().filter(|entry| name.is_none_or(|name| entry.name == name));
    if let Some(other) = named().next().filter(|_| named().all(|entry| stage::stage_of(entry).is_none())) {
        let subject = format!("the {:?} entry point `{}`", other.stage, other.name);
        return Err(Error::unsupported(subject, "only `@compute`, `@vertex` and `@fragment` can be read", None));
    }
    let known: Vec<usize> = (0..all.len()).filter(|&at| stage::stage_of(&all[at]).is_some()).collect();
    Stage::pick(&wgsl.entry_points().collect::<Vec<_>>(), name, options.stage).map(|at| known[at])
}

impl Reader<'_, '_> {
    fn read_entry_point(&mut self, index: usize) -> Result<()> {
        let entry = &self.module.entry_points[index];
        self.read_constants()?;
        self.source.spec_constants = self.spec_constants();
        let is_kernel = self.b.program.stage == Stage::Compute;
        self.b.program.workgroup_size = if is_kernel { self.workgroup_size(entry)? } else { [1; 3] };
        self.declare_globals();
        let inputs = entry.function.arguments.iter().map(|argument| match is_kernel {
            true => self.input(argument.ty, &argument.binding),
            false => self.stage_input(argument.name.as_deref(), argument.ty, &argument.binding),
        });
        let inputs = inputs.map(|input| input.map(expression::Val::Parts)).collect::<Result<_>>()?;
        let parts = self.inline(&entry.function, self.wgsl.info.get_entry_point(index), inputs)?;
        entry.function.result.as_ref().map_or(Ok(()), |result| self.stage_outputs(result, &parts))
    }

    /// Blames what is emitted next on the source at `span`.
    fn begin(&mut self, span: Span) {
        let function = self.frames.last().and_then(|frame| frame.name.clone());
        let line = match self.wgsl.line(span) {
            Some(line) => Some((self.file.clone(), line)),
            None => self.b.program.origins[self.b.origin].line.clone(),
        };
        self.b.origin = self.b.program.origins.push(Origin { opcode: spirv::Op::Nop, word_offset: 0, function, line });
    }

    /// Says which instruction the current expression or statement amounts to, for messages.
    fn blame(&mut self, opcode: spirv::Op) {
        self.b.program.origins[self.b.origin].opcode = opcode;
    }

    fn spend(&mut self, work: usize) -> Result<()> {
        self.work = self.work.saturating_add(work);
        let size = (self.work / 4).max(self.b.program.insts.len());
        Error::check_limit("the number of instructions after inlining", size, limits::INSTRUCTIONS)
    }

    /// Refuses `subject`, which stands at the current place in the source.
    fn unsupported(&self, subject: &str, reason: impl Into<String>) -> Error {
        let Origin { function, line, .. } = &self.b.program.origins[self.b.origin];
        let function = function.as_ref().map(|name| format!(" in function `{name}`")).unwrap_or_default();
        let line = line.as_ref().map(|(file, line)| format!(" ({file}:{line})")).unwrap_or_default();
        Error::unsupported(format!("{subject}{function}{line}"), reason, None)
    }

    /// Refuses one of naga's extensions, or something of another stage.
    fn not_for_compute(&self, subject: &str) -> Error {
        self.unsupported(subject, "it belongs to another stage, or to one of naga's extensions that we do not read")
    }

    /// Refuses what naga's validator let through though WGSL's rules for types forbid it.
    fn ill_typed(&self) -> Error {
        self.unsupported("an expression", "WGSL does not define it for operands of these types")
    }
}
