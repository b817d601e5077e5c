//! Loops over the components that an invocation holds of native matrices.

use rustc_hash::FxHashMap;

use super::fragments;
use super::native::{declared, length};
use crate::ir::{AccessFlags, Builder, LoopHint, Op, Space, Stmt, Type, Value, Var, Variable};

/// Only a variable can be indexed, so each matrix is copied into one.
#[derive(Default)]
pub struct Components {
    /// By type, and by the operand's position.
    copies: FxHashMap<(Type, usize), Var>,
    hint: LoopHint,
}

impl Components {
    /// For code that seldom runs, and that the driver should keep small.
    pub fn rolled() -> Self {
        Self { hint: LoopHint::DontUnroll, ..Self::default() }
    }

    /// Gives `visit` the components at each index of matrices of one type, and the pointer to that of the first's copy.
    /// Returns the pointer to that copy.
    pub fn for_each(
        &mut self,
        b: &mut Builder,
        matrices: &[Value],
        visit: impl FnOnce(&mut Builder, &[Value], Value),
    ) -> Value {
        let (ty, flags) = (b.ty(matrices[0]), AccessFlags::default());
        let shape = declared(b.program, ty, None);
        let mut copies = Vec::new();
        for (position, &matrix) in matrices.iter().enumerate() {
            let var = *self.copies.entry((ty, position)).or_insert_with(|| {
                let variable = Variable::new(Some("components".into()), Space::Private, shape.clone());
                b.program.variables.push(Variable { written_first: true, ..variable })
            });
            let copy = b.emit(Op::Address(var), Type::Pointer, &[]);
            b.emit(Op::Store(flags), Type::Void, &[copy, matrix]);
            copies.push(copy);
        }
        let Some(matrix) = b.program.matrix(ty) else { return copies[0] };
        let (start, end, step) = (b.u32(0), length(b, ty), b.u32(1));
        b.count(start, end, step, |b, index| {
            let at = |b: &mut Builder, copy| fragments::element(b, copy, matrix.component, matrix.components(), index);
            let pointers: Vec<Value> = copies.iter().map(|&copy| at(b, copy)).collect();
            let own: Vec<Value> =
                pointers.iter().map(|&at| b.emit(Op::Load(flags), matrix.component.into(), &[at])).collect();
            visit(b, &own, pointers[0]);
        });
        if let Some(Stmt::Loop { hint, .. }) = b.list.last_mut() {
            *hint = self.hint;
        }
        copies[0]
    }

    /// The matrix of what `change` makes of the components at each index.
    pub fn map(
        &mut self,
        b: &mut Builder,
        matrices: &[Value],
        change: impl FnOnce(&mut Builder, &[Value]) -> Value,
    ) -> Value {
        let flags = AccessFlags::default();
        let copy = self.for_each(b, matrices, |b, own, first| {
            let changed = change(b, own);
            b.emit(Op::Store(flags), Type::Void, &[first, changed]);
        });
        b.emit(Op::Load(flags), b.ty(matrices[0]), &[copy])
    }
}
