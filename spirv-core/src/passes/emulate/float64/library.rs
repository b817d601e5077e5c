//! The functions that a lowering adds to a program, each written once however often it is called.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::formulas::Expr;
use crate::ir::{Builder, Func, Local, Op, Program, Role, Stmt, Type, Value};

/// A formula of scalars that is worth a function of its own.
pub trait Routine: Eq + Hash {
    fn name(&self) -> String;

    /// The operands have the same types in every call.
    fn formula<'e>(&self, operands: &[Expr<'e>]) -> Expr<'e>;
}

struct Interface {
    func: Func,
    parameters: SmallVec<[Local; 3]>,
    result: Local,
}

pub struct Library<R> {
    interfaces: FxHashMap<R, Interface>,
    bodies: Vec<(Func, Vec<Stmt>)>,
}

impl<R: Routine> Library<R> {
    pub fn new() -> Self {
        Self { interfaces: FxHashMap::default(), bodies: Vec::new() }
    }

    /// Calls the routine for each lane of the operands.
    pub fn call(&mut self, b: &mut Builder, routine: R, operands: &[Value]) -> Value {
        let Interface { func, parameters, result } = self.interfaces.entry(routine).or_insert_with_key(|routine| {
            let (body, interface) = b.nested(|b| write(b, routine, operands));
            self.bodies.push((interface.func, body));
            interface
        });
        b.per_lane(operands, |b, scalars| {
            for (&parameter, &scalar) in parameters.iter().zip(scalars) {
                b.set(parameter, scalar);
            }
            b.emit(Op::Call(*func), Type::Void, &[]);
            b.get(*result)
        })
    }

    /// Puts the functions that were called to use.
    pub fn link(self, program: &mut Program) {
        program.define_leaf_functions(self.bodies);
    }
}

fn write(b: &mut Builder, routine: &impl Routine, operands: &[Value]) -> Interface {
    let func = b.program.declare_function(Some(routine.name().into()));
    let declare = |b: &mut Builder, like: Value, name: &str, role| {
        let local = b.program.new_local(b.ty(like).with_lanes(1), Some(name.into()));
        b.program[local].role = role;
        local
    };
    let parameters: SmallVec<[Local; 3]> = operands
        .iter()
        .zip(["x", "y", "z"])
        .map(|(&like, name)| declare(b, like, name, Role::Parameter(func)))
        .collect();
    let value = b.share(|emitter| {
        let operands: SmallVec<[Expr; 3]> = parameters.iter().map(|&local| emitter.build(|b| b.get(local))).collect();
        routine.formula(&operands).value
    });
    let result = declare(b, value, "result", Role::Result(func));
    b.set(result, value);
    Interface { func, parameters, result }
}
