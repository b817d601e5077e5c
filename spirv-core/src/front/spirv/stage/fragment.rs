//! The instructions that only a fragment shader has.

use spirv::{GlslStd450Op, Op as Spv};

use super::super::Reader;
use super::super::access::{self, Place};
use super::super::values::Val;
use crate::ir::{AccessFlags, Alu, Axis, Builder, Op, Point, Precision, Scalar, Shape, Space, StageOp, Type};
use crate::ir::{Value, Variable};
use crate::spv::Instruction;
use crate::{Interpolation, Result, Stage, StageBuiltin};

/// The axis of a derivative, or `None` inside for the sum of both.
fn derivative_of(op: Spv) -> Option<(Option<Axis>, Precision)> {
    Some(match op {
        Spv::DPdx => (Some(Axis::X), Precision::Any),
        Spv::DPdy => (Some(Axis::Y), Precision::Any),
        Spv::Fwidth => (None, Precision::Any),
        Spv::DPdxCoarse => (Some(Axis::X), Precision::Coarse),
        Spv::DPdyCoarse => (Some(Axis::Y), Precision::Coarse),
        Spv::FwidthCoarse => (None, Precision::Coarse),
        Spv::DPdxFine => (Some(Axis::X), Precision::Fine),
        Spv::DPdyFine => (Some(Axis::Y), Precision::Fine),
        Spv::FwidthFine => (None, Precision::Fine),
        _ => return None,
    })
}

fn store_flag(b: &mut Builder, address: Value, truth: Value) {
    let word = b.one_if(truth, Scalar::I32);
    b.emit(Op::Store(AccessFlags::default()), Type::Void, &[address, word]);
}

impl Reader<'_, '_> {
    pub fn is_fragment_instruction(op: Spv) -> bool {
        derivative_of(op).is_some() || matches!(op, Spv::DemoteToHelperInvocation | Spv::IsHelperInvocationEXT)
    }

    fn require_fragment(&self) -> Result<()> {
        match self.b.program.stage {
            Stage::Fragment => Ok(()),
            _ => Err(self.unsupported("only a fragment shader can use it")),
        }
    }

    /// Adds the flag that `OpIsHelperInvocationEXT` reads, as the last of them.
    pub(super) fn add_helper_flag(&mut self) {
        let variable = Variable::new(Some("is_helper".into()), Space::Private, Shape::data(Type::I32, false));
        let var = self.b.program.variables.push(variable);
        let address = self.b.emit(Op::Address(var), Type::Pointer, &[]);
        let from_the_start = self.b.stage_input(StageBuiltin::HelperInvocation);
        store_flag(&mut self.b, address, from_the_start);
        self.interface.helper_flags.push(address);
    }

    pub fn fragment_instruction(&mut self, inst: &Instruction) -> Result<Option<Val>> {
        self.require_fragment()?;
        let value = match (derivative_of(inst.op), self.interface.helper_flags.last()) {
            (Some((axis, precision)), _) => {
                let operand = self.single_at(inst, 2)?;
                let scalar = self.b.ty(operand).scalar();
                let operand = self.b.convert(Alu::FConvert, operand, Scalar::F32);
                let change = match axis {
                    Some(axis) => self.b.derivative(axis, precision, operand),
                    None => self.b.derivative_width(precision, operand),
                };
                self.b.convert(Alu::FConvert, change, scalar)
            }
            (None, Some(&flag)) if inst.op == Spv::IsHelperInvocationEXT => {
                let word = self.b.emit(Op::Load(AccessFlags::default()), Type::I32, &[flag]);
                self.b.with_constant(Builder::ne, word, 0)
            }
            (None, _) => {
                self.b.discard(StageOp::Demote);
                let yes = self.b.bool(true);
                for &flag in &self.interface.helper_flags {
                    store_flag(&mut self.b, flag, yes);
                }
                return Ok(None);
            }
        };
        self.typed(inst, self.type_at(inst, 0)?, [value].into()).map(Some)
    }

    /// `OpKill` or `OpTerminateInvocation`.
    pub fn kill(&mut self, inst: &Instruction) {
        self.b.discard(if inst.op == Spv::Kill { StageOp::Kill } else { StageOp::Terminate });
    }

    pub fn interpolation_point(op: GlslStd450Op) -> Option<Point> {
        match op {
            GlslStd450Op::InterpolateAtCentroid => Some(Point::Centroid),
            GlslStd450Op::InterpolateAtSample => Some(Point::Sample),
            GlslStd450Op::InterpolateAtOffset => Some(Point::Offset),
            _ => None,
        }
    }

    /// Interpolates the whole variable into a copy, and follows the pointer's steps in that. What is not read is dead.
    pub fn interpolate(&mut self, inst: &Instruction, at: Point) -> Result<Val> {
        self.require_fragment()?;
        let (result, pointer) = (self.type_at(inst, 0)?, self.pointer_at(inst, 4)?);
        let mut operand = (at != Point::Centroid).then(|| self.single_at(inst, 5)).transpose()?;
        if at == Point::Offset {
            operand = operand.map(|offset| self.b.convert(Alu::FConvert, offset, Scalar::F32));
        }
        let (mut root, mut steps) = (pointer.parts[0], Vec::new());
        while let op @ Op::Offset { .. } = self.b.program[root].op {
            let [base, index] = self.b.program[root].operands();
            steps.push((op, index));
            root = base;
        }
        let variables = &self.interface.variables;
        let Some(variable) = variables.iter().position(|it| it.address == root && !it.is_output) else {
            return Err(
                self.unsupported("it must name its input; one that is chosen at run time cannot be interpolated")
            );
        };
        let (leaves, ty) = (variables[variable].leaves.clone()?, variables[variable].ty.clone());
        if result.single().is_none_or(|ty| ty.scalar() != Scalar::F32) {
            return Err(self.unsupported("only 32-bit floats can be interpolated"));
        }
        self.spend(ty.parts)?;
        let copy = access::temporary(self.b.program, &ty)?;
        self.b.program[copy].written_first = false;
        let address = self.b.emit(Op::Address(copy), Type::Pointer, &[]);
        for (number, leaf) in leaves.iter().enumerate() {
            let (input, ty) = (self.join_input(variable, number, leaf), Type::of_varying(&leaf.varying));
            let is_flat = matches!(leaf.varying.interpolation, Interpolation::Flat | Interpolation::PerVertex);
            leaf.fill(&mut self.b, address, |b, element| match is_flat || ty.scalar() != Scalar::F32 {
                true => b.input(input, element),
                false => b.emit(Op::Stage(StageOp::Interpolate { input, element, at }), ty, operand.as_slice()),
            });
        }
        let moved =
            steps.into_iter().rfold(address, |base, (op, index)| self.b.emit(op, Type::Pointer, &[base, index]));
        let parts = access::load(&mut self.b, Place::new(moved, pointer.view, AccessFlags::default()), &result);
        self.typed(inst, result, parts)
    }
}
