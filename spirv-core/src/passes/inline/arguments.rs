//! Keeps pointers from crossing a call.
//!
//! GLSL and HLSL pass every argument as a pointer to a copy. Where nothing else can reach that copy, the function takes
//! its contents instead, works on a variable of its own, and gives back what it left there.
//!
//! ```text
//! f(p) { *p += 1 }    =>    f(x) { v = x; v += 1; return v }
//! f(&a)                     a = f(a)
//! ```

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::summary::{PARAMETERS, Pointee, Summaries};
use crate::ir::analysis::Census;
use crate::ir::{AccessFlags, Bound, Builder, Func, Local, Op, Program, Role, Stmt, Type, Value, Variable, walk};

/// How the contents of one pointer parameter travel.
pub struct Promotion {
    pub pointer: Local,
    leaves: Vec<Leaf>,
}

struct Leaf {
    offset: u32,
    parameter: Local,
    /// `None` if the function never writes through the pointer.
    result: Option<Local>,
}

impl Promotion {
    /// Sets the parameters from what `pointer` points at.
    pub fn pass(&self, b: &mut Builder, pointer: Value) {
        for leaf in &self.leaves {
            load_into(b, leaf.parameter, pointer, leaf.offset);
        }
    }

    /// Stores the results there.
    pub fn take_back(&self, b: &mut Builder, pointer: Value) {
        for leaf in &self.leaves {
            if let Some(result) = leaf.result {
                store_from(b, result, pointer, leaf.offset);
            }
        }
    }
}

fn advanced(b: &mut Builder, pointer: Value, bytes: u32) -> Value {
    let bytes = b.u32(bytes);
    b.emit(Op::Offset { stride: 1, bound: Bound::Member }, Type::Pointer, &[pointer, bytes])
}

fn load_into(b: &mut Builder, local: Local, pointer: Value, offset: u32) {
    let pointer = advanced(b, pointer, offset);
    let value = b.emit(Op::Load(AccessFlags::default()), b.program[local].ty, &[pointer]);
    b.set(local, value);
}

fn store_from(b: &mut Builder, local: Local, pointer: Value, offset: u32) {
    let (pointer, value) = (advanced(b, pointer, offset), b.get(local));
    b.emit(Op::Store(AccessFlags::default()), Type::Void, &[pointer, value]);
}

/// The offset and the type of each scalar and vector, unless there are too many.
fn leaves(variable: &Variable) -> Option<Vec<(u32, Type)>> {
    (variable.shape.scalars() <= 4 * PARAMETERS as u64).then(|| {
        let mut leaves = Vec::new();
        variable.shape.for_each_leaf(0, &mut |offset, leaf| leaves.extend(leaf.value_type().map(|ty| (offset, ty))));
        leaves
    })
}

pub fn are_alike(a: &Variable, b: &Variable) -> bool {
    a.size == b.size && (Arc::ptr_eq(&a.shape, &b.shape) || leaves(a) == leaves(b))
}

/// A pointer parameter, and how its function uses it.
struct Candidate {
    local: Local,
    /// The `Get` that reads it.
    read: Value,
    is_written: bool,
}

/// Finds the pointer parameters, unless one is used for more than loads and stores.
fn candidates(program: &Program, func: Func) -> Option<Vec<Candidate>> {
    let (mut found, mut derived, mut escapes) = (Vec::new(), FxHashMap::default(), false);
    walk(program.body(Some(func)), &mut |stmt| {
        let Stmt::Inst(value) = *stmt else { return };
        let inst = &program[value];
        match (inst.op, inst.args.iter().find_map(|arg| derived.get(arg).copied())) {
            (Op::Get(local), _) if inst.ty == Type::Pointer && program[local].role == Role::Parameter(func) => {
                derived.insert(value, found.len());
                found.push(Candidate { local, read: value, is_written: false });
            }
            (Op::Offset { .. }, Some(at)) => _ = derived.insert(value, at),
            (Op::Store(_), Some(at)) => found[at].is_written = true,
            (Op::Load(_), _) | (_, None) => {}
            (_, Some(_)) => escapes = true,
        }
    });
    (!escapes).then_some(found)
}

/// Rewrites the function to take values in place of pointers. Changes nothing, and gives `None`, if that cannot be.
pub fn promote(program: &mut Program, func: Func, summaries: &Summaries) -> Option<Vec<Promotion>> {
    let candidates = candidates(program, func)?;
    // Through a cast, the bytes between members can hold data too.
    let has_casts = program.source.is_kernel || program.source.counts.pointer_casts > 0;
    let mut plans = Vec::new();
    for candidate in candidates {
        let Pointee::Like(var) = summaries.pointees[candidate.local] else { return None };
        let leaves = leaves(&program[var])?;
        let has_gaps = leaves.iter().map(|leaf| leaf.1.bytes()).sum::<u32>() < program[var].size;
        if program.census.contains(Census::ADDRESS) || has_casts && has_gaps {
            return None;
        }
        plans.push((candidate, var, leaves));
    }
    let added: usize = plans.iter().map(|plan| plan.2.len()).sum();
    if summaries.of_body(Some(func)).arity - plans.len() + added > PARAMETERS {
        return None;
    }

    let mut b = Builder::new(program);
    let (mut promotions, mut epilogue) = (Vec::new(), Vec::new());
    let mut starts = FxHashMap::default();
    for (Candidate { local, read, is_written }, like, leaves) in plans {
        let name = b.program[local].name.clone();
        let own = Variable { name: name.as_deref().map(Into::into), written_first: true, ..b.program[like].clone() };
        b.program[read].op = Op::Address(b.program.variables.push(own));
        b.origin = b.program[read].origin;
        let mut with_role = |ty, role| {
            let local = b.program.new_local(ty, name.clone());
            b.program[local].role = role;
            local
        };
        let to_leaf = |(offset, ty)| Leaf {
            offset,
            parameter: with_role(ty, Role::Parameter(func)),
            result: is_written.then(|| with_role(ty, Role::Result(func))),
        };
        let leaves: Vec<Leaf> = leaves.into_iter().map(to_leaf).collect();
        for leaf in &leaves {
            store_from(&mut b, leaf.parameter, read, leaf.offset);
            if let Some(result) = leaf.result {
                epilogue.extend(b.nested(|b| load_into(b, result, read, leaf.offset)).0);
            }
        }
        starts.insert(read, std::mem::take(&mut b.list));
        promotions.push(Promotion { pointer: local, leaves });
    }
    // A function reads its parameters first of all, and returns only by reaching the end of its body.
    let body = program.body_mut(Some(func));
    for stmt in std::mem::take(body) {
        let start = if let Stmt::Inst(value) = stmt { starts.remove(&value) } else { None };
        body.push(stmt);
        body.extend(start.into_iter().flatten());
    }
    body.extend(epilogue);
    Some(promotions)
}

/// Gives the function its own copy of each pointer that it takes from the start of the entry point.
pub fn recompute_foreign_pointers(program: &mut Program, func: Func) {
    fn copy(b: &mut Builder, value: Value, copies: &mut FxHashMap<Value, Value>) -> Value {
        if b.ty(value) != Type::Pointer || b.program[value].op.is_constant() {
            return value;
        }
        if let Some(&known) = copies.get(&value) {
            return known;
        }
        let mut inst = b.program[value].clone();
        for arg in &mut inst.args {
            *arg = copy(b, *arg, copies);
        }
        let new = b.program.push(inst);
        b.list.push(Stmt::Inst(new));
        copies.insert(value, new);
        new
    }
    let mut own = Vec::new();
    walk(program.body(Some(func)), &mut |stmt| {
        own.extend(if let Stmt::Inst(value) = *stmt { Some(value) } else { None })
    });
    let is_own: FxHashSet<Value> = own.iter().copied().collect();
    let (mut b, mut copies) = (Builder::new(program), FxHashMap::default());
    for value in own {
        for at in 0..b.program[value].args.len() {
            let arg = b.program[value].args[at];
            if !is_own.contains(&arg) {
                b.program[value].args[at] = copy(&mut b, arg, &mut copies);
            }
        }
    }
    let prologue = b.list;
    program.body_mut(Some(func)).splice(0..0, prologue);
}
