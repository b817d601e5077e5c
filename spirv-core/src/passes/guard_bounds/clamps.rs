//! Clamps the index of a load to its run-time array. Unlike a branch, that lets a driver start many loads at once.

use rustc_hash::FxHashMap;

use crate::Flavour;
use crate::ir::{Builder, Op, Stmt, Type, Value, Var, Variable};
use crate::passes::Context;

/// Whether the first element of the variable's run-time array is sure to lie in the bound range.
pub fn has_first_element(cx: &Context, variable: &Variable) -> bool {
    match (cx.launcher, cx.target.flavour) {
        // The launcher asks for exact sizes whenever a range is shorter than its slot's least size.
        (Some(variant), _) => !variant.exact_sizes,
        // WebGPU rejects a shorter range.
        (None, Flavour::Wgsl) => true,
        // Vulkan has no empty ranges, but a header may well be all that is bound.
        (None, Flavour::Shader) => variable.shape.runtime_array().is_some_and(|(offset, _)| offset == 0),
        // A null pointer with a size of zero is a natural argument.
        (None, Flavour::Kernel | Flavour::Reference) => false,
    }
}

/// The clamps of one body.
#[derive(Default)]
pub struct Clamps {
    /// What must go before the body's first statement.
    pub prologue: Vec<Stmt>,
    last_index: FxHashMap<Var, Value>,
    /// The latest clamp of each index, and its position in its list.
    latest: FxHashMap<(Var, Value), (Value, usize)>,
}

impl Clamps {
    pub fn clamp(&mut self, b: &mut Builder, var: Var, descriptor: &[Value], index: Value) -> Value {
        if !descriptor.is_empty() {
            let last = last_index(b, var, descriptor);
            return b.umin(index, last);
        }
        if let Some(&(clamped, position)) = self.latest.get(&(var, index))
            && matches!(b.list.get(position), Some(&Stmt::Inst(found)) if found == clamped)
        {
            return clamped;
        }
        let last = *self.last_index.entry(var).or_insert_with(|| {
            let (stmts, last) = b.nested(|b| last_index(b, var, &[]));
            self.prologue.extend(stmts);
            last
        });
        let position = b.list.len();
        let clamped = b.umin(index, last);
        self.latest.insert((var, index), (clamped, position));
        clamped
    }
}

/// It does not wrap round even if an application binds less than it should.
fn last_index(b: &mut Builder, var: Var, descriptor: &[Value]) -> Value {
    let length = b.emit(Op::Length(var), Type::I32, descriptor);
    b.formula([length], |[length]| length.max(1) - 1)
}
