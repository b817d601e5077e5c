//! The walk that the emulations of a type share: it keeps track of what stands for each value and each local.

use smallvec::{SmallVec, smallvec};

use super::lacking;
use crate::ir::{Alu, Builder, Inst, Local, Op, Program, Rewrite, Scalar, SideTable, Type, Value};
use crate::{Result, Target};

/// What stands for one value, least significant part first. A value that is not emulated stands for itself.
pub type Parts = SmallVec<[Value; 2]>;

/// Holds each lane of an `emulated` scalar that the target lacks in as many `part`s as its bits need.
pub struct Retyping<'a> {
    pub target: &'a Target,
    pub emulated: &'a [Scalar],
    pub part: Scalar,
}

impl Retyping<'_> {
    pub fn emulates(&self, ty: Type) -> bool {
        self.emulated.contains(&ty.scalar()) && lacking(self.target, ty.scalar()).is_some()
    }

    fn part_count(&self, ty: Type) -> u32 {
        ty.scalar().bits().div_ceil(self.part.bits())
    }

    /// Replaces every instruction that takes or gives an emulated type, and counts them.
    ///
    /// Moves are handled here. `compute` gets the others, with their old types, and the parts of their operands; where
    /// it gives `None` the module is refused.
    pub fn run(
        &self,
        program: &mut Program,
        compute: impl Fn(&mut Builder, &Inst, &[Parts]) -> Option<Parts>,
    ) -> Result<usize> {
        if !self.emulated.iter().any(|&scalar| self.emulates(scalar.into())) {
            return Ok(0);
        }
        let mut values = SideTable::<Value, Parts>::default();
        let mut locals = SideTable::<Local, SmallVec<[Local; 2]>>::default();
        program.rewrite(|b, value, inst| {
            let emulated = inst.args.iter().map(|&arg| b.ty(arg)).chain([inst.ty]).find(|&ty| self.emulates(ty));
            let Some((ty, feature)) = emulated.and_then(|ty| Some((ty, lacking(self.target, ty.scalar())?))) else {
                return Ok(Rewrite::Keep);
            };
            let args: SmallVec<[Parts; 4]> = inst.args.iter().map(|&arg| self.parts(b.program, &values, arg)).collect();
            let part_type = inst.ty.with_scalar(self.part);
            if let Op::Get(local) | Op::Set(local) = inst.op
                && locals[local].is_empty()
            {
                let new = |_| b.program.derive_local(local, ty.with_scalar(self.part));
                locals[local] = (0..self.part_count(ty)).map(new).collect();
            }
            let parts = match inst.op {
                Op::Set(local) => {
                    for (&local, &part) in locals[local].iter().zip(&args[0]) {
                        b.set(local, part);
                    }
                    return Ok(Rewrite::Remove);
                }
                Op::Get(local) => locals[local].iter().map(|&local| b.get(local)).collect(),
                Op::Construct | Op::Extract(_) | Op::Alu(Alu::Select) => (0..self.part_count(ty) as usize)
                    .map(|at| {
                        // A condition has one part, which serves for all.
                        let args: SmallVec<[Value; 4]> = args.iter().map(|parts| parts[at % parts.len()]).collect();
                        b.emit(inst.op, part_type, &args)
                    })
                    .collect(),
                _ => compute(b, inst, &args).ok_or_else(|| b.program.refuse_without(value, feature))?,
            };
            if !self.emulates(inst.ty) {
                return Ok(Rewrite::Replace(parts[0]));
            }
            b.program.inherit_name(value, parts[0]);
            values[value] = parts;
            Ok(Rewrite::Remove)
        })
    }

    /// Holds floats as their bits, in a program that does nothing with them but move them and cast those.
    pub fn run_on_bits(&self, program: &mut Program) -> Result<usize> {
        self.run(program, |b, inst, args| {
            let ty = if self.emulates(inst.ty) { inst.ty.to_int() } else { inst.ty };
            (inst.op == Op::Alu(Alu::Bitcast)).then(|| smallvec![b.bitcast(args[0][0], ty)])
        })
    }

    fn parts(&self, program: &mut Program, values: &SideTable<Value, Parts>, value: Value) -> Parts {
        let ty = program[value].ty;
        match program.constant_lanes(value) {
            _ if !self.emulates(ty) => smallvec![value],
            Some(lanes) => (0..self.part_count(ty))
                .map(|at| program.intern(ty.with_scalar(self.part), lanes.map(|bits| bits >> (at * self.part.bits()))))
                .collect(),
            None => values[value].clone(),
        }
    }
}
