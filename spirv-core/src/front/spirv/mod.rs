//! The SPIR-V reader: one specialized entry point of either flavour becomes one [`Program`].
//!
//! It specializes, folds and splits small aggregates as it goes, and reads only the blocks that constants leave
//! reachable. An instruction that is wrong or unsupported does not stop it: a refusal takes its place, which counts
//! only if later passes cannot prove it dead.

pub(super) mod access;
mod arguments;
mod callbacks;
mod calls;
mod composite;
mod constants;
mod control;
mod coverage;
mod execution_modes;
mod function;
mod image_types;
mod images;
mod index;
mod instruction;
mod large;
pub(super) mod matrices;
mod memory;
mod opaque;
mod print;
mod stage;
mod synchronization;
pub(super) mod types;
mod values;
pub(super) mod variables;

use std::mem::take;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use spirv::{ExecutionModel, MemoryModel};

use index::{Index, SparseTable};
use types::Ty;
use values::{Val, View};

use super::Launch;
use crate::ir::{Builder, Local, Op, Origin, Program, Role, Scalar, Source, Specials, Stmt, Type, Var};
use crate::spv::{Binary, EntryPoint, Instruction, grammar};
use crate::{Error, Options, Result, Stage, limits, stack};

struct Reader<'m, 'p> {
    index: &'m Index<'m>,
    options: &'m Options,
    b: Builder<'p>,
    is_kernel: bool,
    types: SparseTable<Result<Rc<Ty>>>,
    globals: SparseTable<Result<Val>>,
    functions: FxHashMap<u32, Result<Rc<function::Function<'m>>>>,
    /// By id and by what is known of the arguments. `None` if the function can be read only in the place of a call.
    instances: FxHashMap<(u32, Vec<View>), Option<Rc<calls::Instance>>>,
    /// The functions being read, innermost last.
    frames: Vec<values::Frame<'m>>,
    /// How many have been emitted.
    refusals: usize,
    line: Option<(Arc<str>, u32)>,
    /// Instructions read and parts made so far, which bounds the reader's time.
    work: usize,
    /// The float types whose operations may not be regrouped, unless a decoration allows it.
    exact_floats: Vec<Scalar>,
    /// The float types whose infinities, NaNs and signed zeros the module asks for, or waives, by default.
    float_specials: Vec<(Scalar, Specials)>,
    launch: Launch,
    /// Locals that a use may reach before their definition does.
    maybe_unset: Vec<Local>,
    /// The one variable that all Workgroup blocks are views of.
    workgroup_block: Option<Var>,
    interface: stage::Interface,
    exchanges: super::expand::Exchanges,
    source: Source,
}

pub fn read(binary: &Binary, options: &Options, launch: Launch) -> Result<Program> {
    let entry = binary.entry_point(options.entry.as_deref(), options.stage)?;
    let index = Index::of(binary)?;
    let blocks = index.instructions.iter().filter(|inst| inst.op == spirv::Op::Label).count();
    stack::for_reading(index.functions.len(), blocks, || read_program(entry, index, options, launch))
}

fn read_program(
    (entry, stage): (&EntryPoint, Stage),
    index: Index,
    options: &Options,
    launch: Launch,
) -> Result<Program> {
    let mut program = Program::with_capacity(index.instructions.len());
    (program.name, program.stage) = (entry.name.clone(), stage);
    program.vulkan_memory_model = index.memory_model == MemoryModel::Vulkan;
    program.declared_capabilities = index.capabilities.clone();
    program.declared_extensions = index.extensions.clone();
    // What passes add on their own is blamed on the entry point.
    program.origins.push(Origin { opcode: spirv::Op::EntryPoint, word_offset: 0, function: None, line: None });
    let is_kernel = entry.model == ExecutionModel::Kernel;
    let mut reader = Reader {
        index: &index,
        options,
        b: Builder::new(&mut program),
        is_kernel,
        types: SparseTable::for_globals(&index),
        globals: SparseTable::for_globals(&index),
        functions: FxHashMap::default(),
        instances: FxHashMap::default(),
        frames: Vec::new(),
        refusals: 0,
        line: None,
        work: 0,
        exact_floats: Vec::new(),
        float_specials: Vec::new(),
        launch,
        maybe_unset: Vec::new(),
        workgroup_block: None,
        interface: stage::Interface::new(if stage == Stage::Compute { &[] } else { &entry.interface }),
        exchanges: Default::default(),
        source: Source { is_kernel, ..Source::default() },
    };
    reader.read_entry_point(entry.function)?;
    let (body, source) = (reader.finish_body(), take(&mut reader.source));
    drop(reader);
    (*program.entry_mut(), program.source) = (body, source);
    Error::check_limit("the nesting of control flow", program.depth(), limits::NESTING)?;
    Ok(program)
}

impl Reader<'_, '_> {
    fn read_entry_point(&mut self, function: u32) -> Result<()> {
        let index = self.index;
        coverage::check_capabilities(index)?;
        self.read_float_modes(function)?;
        let overrides = self.workgroup_size_overrides(function);
        for inst in index.globals.iter().map(|&position| &index.instructions[position]) {
            self.begin(inst)?;
            if grammar::result_position(inst.op) == Some(0) {
                let ty =
                    coverage::check_decorations(index, inst.word(0)?).and_then(|()| self.read_type(inst)).map(Rc::new);
                self.types.insert(inst.word(0)?, ty);
            } else {
                let start = self.b.list.len();
                let value = coverage::check_decorations(index, inst.word(1)?)
                    .and_then(|()| self.read_global(inst, &overrides))
                    .inspect_err(|_| self.b.list.truncate(start));
                // A wrong value from the caller is an error even if nothing uses it.
                if let Err(error @ Error::Argument(_)) = value {
                    return Err(error);
                }
                self.globals.insert(inst.word(1)?, value);
            }
        }
        self.check_spec_ids()?;
        self.read_fast_math_defaults(function)?;
        self.b.program.workgroup_size = self.workgroup_size(function)?;
        self.initialize_builtins()?;
        let function = self.function(function, 0)?;
        let arguments = self.read_arguments(&function)?;
        let start = self.start_body();
        self.read_body(function, arguments, Role::Own)?;
        if self.b.program.stage == Stage::Compute { Ok(()) } else { self.connect_interface(start) }
    }

    /// Takes the statements of a whole body, and starts them with a zero for each local that may be read unset.
    fn finish_body(&mut self) -> Vec<Stmt> {
        let mut body = take(&mut self.b.list);
        for local in take(&mut self.maybe_unset) {
            let zero = self.b.constant(self.b.program[local].ty, 0);
            self.b.set(local, zero);
        }
        body.splice(0..0, take(&mut self.b.list));
        body
    }

    /// Starts on an instruction: counts it, and blames it for what is emitted next.
    fn begin(&mut self, inst: &Instruction) -> Result<()> {
        self.spend(1)?;
        let function = self.frames.last().map(|frame| frame.function.name.clone());
        let origin = Origin { opcode: inst.op, word_offset: inst.offset as u32, function, line: self.line.clone() };
        self.b.origin = self.b.program.origins.push(origin);
        (self.b.exact, self.b.specials, self.b.ill_typed) = (false, Specials::Contract, false);
        Ok(())
    }

    #[inline]
    fn spend(&mut self, work: usize) -> Result<()> {
        self.work = self.work.saturating_add(work);
        let size = (self.work / 4).max(self.b.program.insts.len());
        Error::check_limit("the number of instructions after inlining", size, limits::INSTRUCTIONS)
    }

    /// Refuses the current instruction.
    fn unsupported(&self, reason: impl Into<String>) -> Error {
        Error::unsupported(self.b.program.describe(self.b.origin), reason, None)
    }

    /// Leaves `error` here, to be raised if this place is live.
    fn emit_refusal(&mut self, error: Error) {
        let error = match (error, self.frames.last()) {
            (Error::Malformed { offset, reason }, Some(frame)) if !reason.contains(", in function `") => {
                Error::malformed(offset, format!("{reason}, in function `{}`", frame.function.name))
            }
            (error, _) => error,
        };
        self.refusals += 1;
        let refusal = self.b.program.refusals.push(error);
        self.b.emit(Op::Refusal(refusal), Type::Void, &[]);
    }
}
