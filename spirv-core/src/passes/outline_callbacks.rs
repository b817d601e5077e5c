//! Makes a function of each loop that stands for a [`Callback`], and gives it to the instruction that follows.
//!
//! The driver passes only what the module declared, so whatever else the function shares with the entry point moves to
//! private variables. Nothing calls these functions, so no pass that removes dead code may follow, and as a jump that
//! was a `continue` is now a plain break, `lower_exits` must.
//!
//! ```text
//! k = ..; loop { x = parameter; return x * k }; per_element m    =>    v = k; per_element m, f    f(x) { x * v }
//! ```

use std::collections::BTreeSet;
use std::mem::take;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use spirv::Op as Spv;

use super::Context;
use crate::Result;
use crate::ir::analysis::signatures;
use crate::ir::{
    AccessFlags, Builder, Callback, CallbackBody, Func, Inst, Local, Op, OpaqueOperand, Program, Rewrite, Role, Scalar,
    Shape, ShapeKind, Space, Stmt, Type, Value, Variable, repair_scopes, walk,
};

pub fn is_needed(program: &Program, _: &Context) -> bool {
    program.opaque.iter().any(|(_, opaque)| opaque.opcode == Spv::Function)
}

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let mut entry = take(program.entry_mut());
    let mut outliner = Outliner { program, pending: Vec::new(), functions: Vec::new() };
    outliner.list(&mut entry)?;
    let functions = outliner.functions;
    *program.entry_mut() = entry;
    repair_scopes(program);
    let shared = shared_locals(program, &functions);
    move_to_memory(program, &shared)?;
    cx.changed("functions left for the driver to call", functions.len());
    Ok(())
}

fn opcode(program: &Program, value: Value) -> Option<Spv> {
    if let Op::Opaque(id) = program[value].op { Some(program.opaque[id].opcode) } else { None }
}

struct Outliner<'p> {
    program: &'p mut Program,
    /// The functions whose instruction has yet to come.
    pending: Vec<CallbackBody>,
    functions: Vec<Func>,
}

impl Outliner<'_> {
    fn list(&mut self, list: &mut Vec<Stmt>) -> Result<()> {
        for mut stmt in take(list) {
            match &mut stmt {
                Stmt::Inst(value) => self.hand_over(*value)?,
                Stmt::Loop { body, .. } => {
                    if let [Stmt::Inst(done), Stmt::If { condition, .. }, ..] = body[..]
                        && opcode(self.program, done) == Some(Spv::Function)
                        && condition == done
                    {
                        self.outline(done, body.split_off(2))?;
                        continue;
                    }
                    self.list(body)?;
                }
                other => other.lists_mut().try_for_each(|nested| self.list(nested))?,
            }
            list.push(stmt);
        }
        Ok(())
    }

    fn outline(&mut self, marker: Value, body: Vec<Stmt>) -> Result<()> {
        let program = &mut *self.program;
        let func = program.declare_function(Some("callback".into()));
        let mut values = Vec::new();
        walk(&body, &mut |stmt| values.extend(if let Stmt::Inst(value) = *stmt { Some(value) } else { None }));
        let (mut parts, mut result) = (Vec::new(), None);
        for value in values {
            let crossing = |program: &mut Program, ty, role| {
                let local = program.new_local(ty, None);
                program[local].role = role;
                local
            };
            match opcode(program, value) {
                Some(Spv::FunctionParameter) => {
                    let parameter = crossing(program, program[value].ty, Role::Parameter(func));
                    program[value].op = Op::Get(parameter);
                    parts.push(parameter);
                }
                Some(Spv::ReturnValue) => {
                    let local = crossing(program, program[program[value].operand()].ty, Role::Result(func));
                    program[value].op = Op::Set(*result.insert(local));
                }
                _ if program[value].op.is_convergent() || matches!(program[value].op, Op::Builtin(_)) => {
                    return Err(
                        program.refuse(value, "a function that the driver calls for each component cannot use it")
                    );
                }
                _ => {}
            }
        }
        let result = result.ok_or_else(|| program.refuse(marker, "its function never returns"))?;
        program.define_function(func, body);
        self.pending.push(CallbackBody { func, parts, result });
        self.functions.push(func);
        Ok(())
    }

    fn hand_over(&mut self, value: Value) -> Result<()> {
        let Op::Opaque(id) = self.program[value].op else { return Ok(()) };
        let too_deep = self.program.refuse(value, "it takes a function, and is nested too deeply for the target");
        // An inlined instruction shares its declaration with its copies.
        let mut opaque = self.program.opaque[id].clone();
        if opaque.opcode == Spv::Function {
            return Err(too_deep);
        }
        for operand in opaque.operands.iter_mut().rev() {
            if let OpaqueOperand::Function(callback) = operand {
                let body = Some(self.pending.pop().ok_or_else(|| too_deep.clone())?);
                *callback = Arc::new(Callback { body, ..Callback::clone(callback) });
            }
        }
        self.program[value].op = Op::Opaque(self.program.opaque.push(opaque));
        Ok(())
    }
}

/// The locals that one of `callbacks`, or a function that it calls, has in common with any other body.
fn shared_locals(program: &Program, callbacks: &[Func]) -> BTreeSet<Local> {
    let (signatures, mut first_users, mut shared) = (signatures(program), FxHashMap::default(), BTreeSet::new());
    for owner in [None].into_iter().chain(callbacks.iter().copied().map(Some)) {
        walk(program.body(owner), &mut |stmt| {
            if let Stmt::Inst(value) = *stmt
                && let Op::Get(local) | Op::Set(local) = program[value].op
                && *first_users.entry(local).or_insert(owner) != owner
            {
                shared.insert(local);
            }
        });
        shared.extend(owner.iter().flat_map(|&func| &signatures[func].inputs));
    }
    shared.retain(|&local| program[local].role == Role::Own);
    shared
}

fn move_to_memory(program: &mut Program, locals: &BTreeSet<Local>) -> Result<()> {
    // Memory holds no booleans.
    let stored =
        |ty: Type| if ty.data().is_some() && ty.scalar() == Scalar::Bool { ty.with_scalar(Scalar::I32) } else { ty };
    let mut variables = FxHashMap::default();
    for &local in locals {
        let shape = match stored(program[local].ty) {
            Type::Opaque(ty) => Shape::new(ShapeKind::Opaque { ty, component: None }, 0),
            ty => Shape::data(ty, false),
        };
        let name = program[local].name.as_deref().map(String::from);
        variables.insert(local, program.variables.push(Variable::new(name, Space::Private, shape)));
    }
    let is_access = |inst: &Inst| matches!(inst.op, Op::Get(_) | Op::Set(_));
    program.rewrite_if(is_access, |b, _, inst| {
        let (Op::Get(local) | Op::Set(local)) = inst.op else { return Ok(Rewrite::Keep) };
        let Some(&var) = variables.get(&local) else { return Ok(Rewrite::Keep) };
        let (ty, flags, pointer) =
            (b.program[local].ty, AccessFlags::default(), b.emit(Op::Element(var), Type::Pointer, &[]));
        if let Some(&value) = inst.args.first() {
            let value = if stored(ty) == ty { value } else { b.one_if(value, Scalar::I32) };
            b.emit(Op::Store(flags), Type::Void, &[pointer, value]);
            return Ok(Rewrite::Remove);
        }
        let value = b.emit(Op::Load(flags), stored(ty), &[pointer]);
        Ok(Rewrite::Replace(if stored(ty) == ty { value } else { b.with_constant(Builder::ne, value, 0) }))
    })?;
    Ok(())
}
