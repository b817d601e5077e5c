//! Loads, stores and atomics. A pointer is written where it is used.

use naga::{AtomicFunction, BinaryOperator, Block, Expression, PredeclaredType, Statement};

use super::function::{Expr, Writer, Written};
use super::globals::{self, LateValue};
use crate::Result;
use crate::abi::layout::wgsl::DeclaredKind;
use crate::ir::{Atomic, AtomicOp, Op, Type, Value, Var};

/// A scalar or a vector in memory.
struct Reference {
    pointer: Expr,
    signed: bool,
    /// It is a vector that is declared as an array of atomics.
    by_lanes: bool,
    is_atomic: bool,
}

#[derive(Clone, Copy)]
enum Step {
    Fixed(u32),
    /// An index that is known only at run time, or that is out of range.
    Computed(Value),
}

impl Writer<'_> {
    pub fn access(&mut self, value: Value) -> Result<Option<Written>> {
        let program = self.program;
        let inst = &program[value];
        if let Op::Length(var) = inst.op {
            return self.length(var).map(|expr| Some(expr.into())).ok_or_else(|| self.no_form(value));
        }
        let place = self.element(inst.args[0]).ok_or_else(|| self.no_form(value))?;
        let expr = match inst.op {
            Op::Atomic(Atomic::UNIFORM_LOAD) => {
                let ty = self.globals.data_type(inst.ty, place.signed);
                let result = self.result(Expression::WorkGroupUniformLoadResult { ty });
                self.push(Statement::WorkGroupUniformLoad { pointer: place.pointer, result });
                result
            }
            Op::Load(_) | Op::Atomic(Atomic { op: AtomicOp::Load, .. }) => self.load(&place, inst.ty),
            Op::Store(_) | Op::Atomic(Atomic { op: AtomicOp::Store, .. }) => {
                let stored = self.operand(inst.args[1], place.signed);
                self.store(&place, program[inst.args[1]].ty, stored);
                return Ok(None);
            }
            Op::Atomic(Atomic { op: AtomicOp::CompareExchange, .. }) if place.is_atomic => {
                let [wanted, expected] = [inst.args[1], inst.args[2]].map(|arg| self.operand(arg, place.signed));
                self.compare_exchange(&place, inst.ty, wanted, expected)
            }
            Op::Atomic(atomic) if place.is_atomic => {
                let fun = atomic_function(atomic.op).ok_or_else(|| self.no_form(value))?;
                let (value, ty) =
                    (self.operand(inst.args[1], place.signed), self.globals.data_type(inst.ty, place.signed));
                let result = self.result(Expression::AtomicResult { ty, comparison: false });
                self.push(Statement::Atomic { pointer: place.pointer, fun, value, result: Some(result) });
                result
            }
            _ => return Err(self.no_form(value)),
        };
        Ok(Some(Written { expr, signed: place.signed && inst.ty.scalar().is_int() }))
    }

    pub fn store_late_values(&mut self) {
        for LateValue { var, path, ty, bits } in std::mem::take(&mut self.globals.late_values) {
            if let Some(place) = self.place(var, &path.into_iter().map(Step::Fixed).collect::<Vec<_>>()) {
                let value = self.constant(ty, false, bits);
                self.store(&place, ty, value);
            }
        }
    }

    fn length(&mut self, var: Var) -> Option<Expr> {
        let global = self.globals.variables.get(&var)?;
        let DeclaredKind::Struct { positions, .. } = &global.declared.kind else { return None };
        let index = *positions.last()?;
        let base = self.add(Expression::GlobalVariable(global.handle));
        let array = self.add(Expression::AccessIndex { base, index });
        Some(self.add(Expression::ArrayLength(array)))
    }

    fn element(&mut self, pointer: Value) -> Option<Reference> {
        let program = self.program;
        let Op::Element(var) = program[pointer].op else { return None };
        let mut declared = Some(&self.globals.variables.get(&var)?.declared);
        let mut path = Vec::new();
        for &index in &program[pointer].args {
            let constant = program.constant(index).map(|index| index as u32);
            let (length, child) = match &declared?.kind {
                DeclaredKind::Struct { fields, positions, .. } => {
                    let position = *positions.get(constant? as usize)?;
                    path.push(Step::Fixed(position));
                    declared = Some(&fields[position as usize].ty);
                    continue;
                }
                DeclaredKind::Array { element, length } => (length.unwrap_or(i32::MAX as u32), Some(&**element)),
                DeclaredKind::Data { ty, .. } => (ty.lanes().into(), None),
                DeclaredKind::Atomic(_) => return None,
            };
            path.push(constant.filter(|&constant| constant < length).map_or(Step::Computed(index), Step::Fixed));
            declared = child;
        }
        self.place(var, &path)
    }

    /// `path` goes through the declared type, padding included.
    fn place(&mut self, var: Var, path: &[Step]) -> Option<Reference> {
        let global = self.globals.variables.get(&var)?;
        let leaf = path.iter().try_fold(&global.declared, |declared, &step| match (&declared.kind, step) {
            (DeclaredKind::Struct { fields, .. }, Step::Fixed(index)) => {
                fields.get(index as usize).map(|field| &field.ty)
            }
            (DeclaredKind::Array { element, .. }, _) => Some(&**element),
            _ => Some(declared),
        })?;
        let (signed, is_atomic) = match leaf.kind {
            DeclaredKind::Data { signed, .. } => (signed, false),
            _ => (global.signed, true),
        };
        let by_lanes = matches!(leaf.kind, DeclaredKind::Array { .. });
        let root = self.add(Expression::GlobalVariable(global.handle));
        let pointer = path.iter().fold(root, |base, &step| match step {
            Step::Fixed(index) => self.add(Expression::AccessIndex { base, index }),
            Step::Computed(value) => {
                let mut index = self.operand(value, false);
                if self.program[value].op.is_constant() {
                    index = self.at_run_time(index, Type::I32.scalar(), false);
                }
                self.add(Expression::Access { base, index })
            }
        });
        Some(Reference { pointer, signed, by_lanes, is_atomic })
    }

    fn load(&mut self, place: &Reference, ty: Type) -> Expr {
        if !place.by_lanes {
            return self.add(Expression::Load { pointer: place.pointer });
        }
        let lanes = (0..ty.lanes().into()).map(|index| {
            let pointer = self.add(Expression::AccessIndex { base: place.pointer, index });
            self.add(Expression::Load { pointer })
        });
        let (components, ty) = (lanes.collect(), self.globals.data_type(ty, place.signed));
        self.add(Expression::Compose { ty, components })
    }

    fn store(&mut self, place: &Reference, ty: Type, value: Expr) {
        if !place.by_lanes {
            return self.push(Statement::Store { pointer: place.pointer, value });
        }
        for index in 0..ty.lanes().into() {
            let [pointer, value] = [place.pointer, value].map(|base| self.add(Expression::AccessIndex { base, index }));
            self.push(Statement::Store { pointer, value });
        }
    }

    /// WGSL's compare-exchange may fail for no reason, so it is tried until it succeeds or the values differ.
    fn compare_exchange(&mut self, place: &Reference, ty: Type, value: Expr, expected: Expr) -> Expr {
        let scalar = globals::scalar(ty.scalar(), place.signed);
        let outcome =
            self.globals.module.generate_predeclared_type(PredeclaredType::AtomicCompareExchangeWeakResult(scalar));
        let found = self.variable("found".into(), ty, place.signed);
        let (body, ()) = self.nested(|writer| {
            let result = writer.result(Expression::AtomicResult { ty: outcome, comparison: true });
            let fun = AtomicFunction::Exchange { compare: Some(expected) };
            writer.push(Statement::Atomic { pointer: place.pointer, fun, value, result: Some(result) });
            let [old, exchanged] = [0, 1].map(|index| writer.add(Expression::AccessIndex { base: result, index }));
            writer.push(Statement::Store { pointer: found, value: old });
            let differs = writer.add(Expression::Binary { op: BinaryOperator::NotEqual, left: old, right: expected });
            let condition =
                writer.add(Expression::Binary { op: BinaryOperator::LogicalOr, left: exchanged, right: differs });
            writer.push(Statement::If {
                condition,
                accept: Block::from_vec(vec![Statement::Break]),
                reject: Block::new(),
            });
        });
        self.push(Statement::Loop { body, continuing: Block::new(), break_if: None });
        self.add(Expression::Load { pointer: found })
    }
}

fn atomic_function(op: AtomicOp) -> Option<AtomicFunction> {
    Some(match op {
        AtomicOp::Exchange => AtomicFunction::Exchange { compare: None },
        AtomicOp::IAdd => AtomicFunction::Add,
        AtomicOp::ISub => AtomicFunction::Subtract,
        AtomicOp::SMin | AtomicOp::UMin => AtomicFunction::Min,
        AtomicOp::SMax | AtomicOp::UMax => AtomicFunction::Max,
        AtomicOp::And => AtomicFunction::And,
        AtomicOp::Or => AtomicFunction::InclusiveOr,
        AtomicOp::Xor => AtomicFunction::ExclusiveOr,
        // The first three have forms of their own, and `emulate_atomics` has rebuilt the rest.
        AtomicOp::Load | AtomicOp::Store | AtomicOp::CompareExchange => return None,
        AtomicOp::FAdd | AtomicOp::FMin | AtomicOp::FMax => return None,
    })
}
