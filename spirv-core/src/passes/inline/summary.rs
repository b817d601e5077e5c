//! What the inliner needs to know of each function, from one walk of its body.

use rustc_hash::FxHashSet;

use crate::ir::{Func, Inst, Local, Op, Program, Role, SideTable, Stmt, Type, Var, walk};
use crate::{Error, Result, limits};

/// Targets allow a function 255 parameters. One of ours may become two, and `mem2reg` and the Kernel flavour add more.
pub const PARAMETERS: usize = 32;
const VARIABLES: usize = 48;

#[derive(Default)]
pub struct Summary {
    pub statements: usize,
    /// One for each call.
    pub callees: Vec<Func>,
    /// The calls of it.
    pub sites: usize,
    /// The calls of it once all that must be inlined has been.
    pub copies: usize,
    pub must_inline: bool,
    /// Its parameters and results.
    pub arity: usize,
    // These count its callees too.
    call_depth: usize,
    has_loop: bool,
    has_atomics: bool,
    /// The variables that will stay in memory, up to one more than [`VARIABLES`].
    variables: FxHashSet<Var>,
}

/// What the callers pass for a pointer parameter.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Pointee {
    #[default]
    NoCall,
    /// Each passes a whole variable of its own, laid out like this one, and in no other argument.
    Like(Var),
    Various,
}

#[derive(Default)]
pub struct Summaries {
    entry: Summary,
    functions: SideTable<Func, Summary>,
    pub pointees: SideTable<Local, Pointee>,
}

impl Summaries {
    /// Also drops the functions that nothing calls.
    pub fn of(program: &mut Program) -> Result<Self> {
        let mut all = Self::default();
        for owner in program.body_owners() {
            if owner.is_none_or(|func| all.functions[func].sites > 0) {
                all.survey(program, owner);
            }
        }
        program.retain_functions(|&func| all.functions[func].sites > 0);
        for (_, local) in program.locals.iter() {
            if let Role::Parameter(func) | Role::Result(func) = local.role {
                all.functions[func].arity += 1;
            }
        }
        for func in program.callers_first().rev() {
            all.inherit(func)?;
        }
        // A pointer result does not pass to the callers as the other reasons do: it is gone once it is in one of them.
        for (_, local) in program.locals.iter() {
            if let (Role::Result(func), Type::Pointer) = (local.role, local.ty) {
                all.functions[func].must_inline = true;
            }
        }
        for owner in program.body_owners() {
            let caller = all.of_body(owner);
            let each = if owner.is_some() && caller.must_inline { caller.copies } else { 1 };
            for callee in caller.callees.clone() {
                all.functions[callee].copies = all.functions[callee].copies.saturating_add(each);
            }
        }
        Ok(all)
    }

    pub fn of_body(&self, owner: Option<Func>) -> &Summary {
        owner.map_or(&self.entry, |func| &self.functions[func])
    }

    fn survey(&mut self, program: &Program, owner: Option<Func>) {
        let mut summary = Summary { sites: self.of_body(owner).sites, ..Summary::default() };
        let mut passed = Vec::new();
        walk(program.body(owner), &mut |stmt| {
            summary.statements += 1;
            let inst = match *stmt {
                Stmt::Inst(value) => &program[value],
                Stmt::Loop { .. } => return summary.has_loop = true,
                Stmt::Return => return summary.must_inline = true,
                _ => return,
            };
            match inst.op {
                Op::Call(callee) => {
                    summary.callees.push(callee);
                    self.functions[callee].sites += 1;
                    passed.clear();
                }
                Op::Set(local) if program[local].ty == Type::Pointer && program[local].role != Role::Own => {
                    self.note_argument(program, local, &program[inst.operand()], &mut passed);
                }
                _ if owner.is_some() => summary.note(program, inst),
                _ => {}
            }
        });
        *owner.map_or(&mut self.entry, |func| &mut self.functions[func]) = summary;
    }

    fn note_argument(&mut self, program: &Program, parameter: Local, argument: &Inst, passed: &mut Vec<Var>) {
        self.pointees[parameter] = match (argument.op, self.pointees[parameter]) {
            (Op::Address(var), before) if program[var].automatic && !passed.contains(&var) => {
                passed.push(var);
                match before {
                    Pointee::NoCall => Pointee::Like(var),
                    Pointee::Like(other) if super::arguments::are_alike(&program[var], &program[other]) => before,
                    _ => Pointee::Various,
                }
            }
            _ => Pointee::Various,
        };
    }

    /// Adds to a function's summary those of its callees.
    fn inherit(&mut self, func: Func) -> Result<()> {
        let mut summary = std::mem::take(&mut self.functions[func]);
        for &callee in &summary.callees {
            let callee = &self.functions[callee];
            summary.must_inline |= callee.must_inline;
            summary.has_loop |= callee.has_loop;
            summary.has_atomics |= callee.has_atomics;
            summary.call_depth = summary.call_depth.max(callee.call_depth);
            if summary.variables.len() <= VARIABLES {
                summary.variables.extend(&callee.variables);
            }
        }
        summary.call_depth += 1;
        Error::check_limit("the depth of nested calls", summary.call_depth, limits::CALL_DEPTH)?;
        // A loop of atomics may wait for another invocation, which the CPU device can run only between calls.
        summary.must_inline |= summary.has_loop && summary.has_atomics || summary.variables.len() > VARIABLES;
        self.functions[func] = summary;
        Ok(())
    }
}

impl Summary {
    fn note(&mut self, program: &Program, inst: &Inst) {
        self.must_inline |= match inst.op {
            // Whether it is dead may depend on the arguments.
            Op::Refusal(_) => true,
            // The passes that order memory, and those that need uniform control flow, work within one body.
            Op::Barrier { .. } | Op::Builtin(_) | Op::Stage(_) => true,
            Op::Atomic(atomic) => !atomic.semantics.is_empty(),
            Op::Load(flags) | Op::Store(flags) => flags.volatile || flags.coherent.is_some(),
            op => op.is_convergent() || matches!(inst.ty, Type::Opaque(_)),
        };
        self.has_atomics |= matches!(inst.op, Op::Atomic(_) | Op::Print(_));
        // The address of a global stands at the start of the entry point.
        let Some(var) = inst.op.variable().or_else(|| program[*inst.args.first()?].op.variable()) else { return };
        let variable = &program[var];
        self.must_inline |= variable.coherent || variable.volatile;
        let becomes_locals = variable.automatic && variable.shape.value_type().is_some();
        if !becomes_locals && self.variables.len() <= VARIABLES {
            self.variables.insert(var);
        }
    }
}
