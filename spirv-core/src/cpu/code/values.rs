//! Decodes each instruction into scalar steps. Taking vectors apart and putting them together costs none.

use smallvec::{SmallVec, smallvec};

use super::decode::{Decoder, Parts};
use super::formula::{Formula, Operation};
use super::{Action, Barrier, Content, Query, Reg, ScalarAccess, SubgroupStep};
use crate::cpu::offset;
use crate::ir::Scalar::{Bool, F16, F32, I32, I64};
use crate::ir::{Alu, Bound, Builtin, Inst, Local, Math, Op, Scalar, Subgroup, SubgroupOp, Type, Value, Var};

type Regs = SmallVec<[Reg; 4]>;

/// The scalar in each register of a value.
fn scalars(ty: Type) -> SmallVec<[Scalar; 4]> {
    match ty {
        Type::Void => smallvec![],
        Type::Pointer => smallvec![I32, I64],
        _ => smallvec![ty.scalar(); ty.lanes().into()],
    }
}

fn is_wide(scalar: Scalar) -> bool {
    scalar.bits() == 64
}

impl From<Regs> for Parts {
    fn from(regs: Regs) -> Self {
        Self { regs, displacement: 0 }
    }
}

impl Decoder<'_> {
    pub fn parts(&mut self, value: Value) -> Parts {
        let Some(bits) = self.program.constant_lanes(value) else { return self.values[value].clone() };
        let scalars = scalars(self.program[value].ty);
        scalars.iter().zip(bits).map(|(&scalar, bits)| self.number(scalar, bits)).collect::<Regs>().into()
    }

    /// The registers of a value, with a pointer's displacement added to its offset.
    fn regs(&mut self, value: Value) -> Regs {
        let Parts { mut regs, displacement } = self.parts(value);
        if displacement != 0 {
            let bytes = self.number(I64, displacement);
            regs[1] = self.compute(Operation::Offset { stride: 1, bound: Bound::Member }, I64, I64, &[regs[1], bytes]);
        }
        regs
    }

    fn number(&mut self, scalar: Scalar, bits: u64) -> Reg {
        self.constant(is_wide(scalar), bits)
    }

    fn result(&mut self, action: Action, scalar: Scalar, args: &[Reg]) -> Reg {
        let out = self.register(is_wide(scalar), Content::Temporary);
        self.step(action, out, args);
        out
    }

    fn compute(&mut self, operation: Operation, from: Scalar, to: Scalar, args: &[Reg]) -> Reg {
        let formula = Formula { operation, from, to };
        self.result(Action::Compute(formula, formula.routine()), to, args)
    }

    fn alu(&mut self, op: Alu, scalar: Scalar, a: Reg, b: Reg) -> Reg {
        self.compute(Operation::Alu(op), scalar, scalar, &[a, b])
    }

    fn with_number(&mut self, op: Alu, scalar: Scalar, a: Reg, bits: u32) -> Reg {
        let b = self.number(scalar, bits.into());
        self.alu(op, scalar, a, b)
    }

    fn convert(&mut self, op: Alu, from: Scalar, to: Scalar, regs: &[Reg]) -> Regs {
        regs.iter().map(|&reg| self.compute(Operation::Alu(op), from, to, &[reg])).collect()
    }

    /// Combines `regs`, of which there is at least one, from left to right.
    fn reduce(&mut self, op: Alu, scalar: Scalar, regs: &[Reg]) -> Reg {
        regs[1..].iter().fold(regs[0], |so_far, &next| self.alu(op, scalar, so_far, next))
    }

    pub fn instruction(&mut self, value: Value) {
        let program = self.program;
        let inst = &program[value];
        self.origin = inst.origin;
        self.values[value] = match inst.op {
            Op::Offset { stride, bound } => self.offset(inst, stride, bound),
            Op::Load(flags) => self.access(inst, flags.volatile, flags.coherent.is_some()).into(),
            Op::Store(flags) => self.access(inst, flags.volatile, false).into(),
            Op::Atomic(_) => self.access(inst, false, true).into(),
            _ => {
                let args: SmallVec<[Regs; 4]> = inst.args.iter().map(|&arg| self.regs(arg)).collect();
                self.operation(inst, &args).into()
            }
        };
    }

    fn operation(&mut self, inst: &Inst, args: &[Regs]) -> Regs {
        let from = inst.args.first().map_or(Bool, |&arg| self.program[arg].ty.scalar());
        let to = inst.ty.scalar();
        let query = |this: &mut Self, query, scalar, args: &[Reg]| this.result(Action::Query(query), scalar, args);
        match inst.op {
            Op::Construct => args.iter().map(|arg| arg[0]).collect(),
            Op::Extract(lane) => smallvec![args[0][usize::from(lane)]],
            Op::Alu(Alu::Select) => self.lanewise(Operation::Select, None, inst.ty, args),
            Op::Alu(Alu::Bitcast) => self.bitcast(from, to, &args[0]),
            Op::Alu(Alu::Dot) => {
                let products = self.lanewise(Operation::Alu(Alu::FMul), None, self.program[inst.args[0]].ty, args);
                smallvec![self.reduce(Alu::FAdd, to, &products)]
            }
            Op::Math(Math::PackHalf2x16) => {
                let halves = self.convert(Alu::FConvert, F32, F16, &args[0]);
                self.bitcast(F16, I32, &halves)
            }
            Op::Math(Math::UnpackHalf2x16) => {
                let halves = self.bitcast(I32, F16, &args[0]);
                self.convert(Alu::FConvert, F16, F32, &halves)
            }
            Op::Alu(op) => self.lanewise(Operation::Alu(op), Some(from), inst.ty, args),
            Op::Math(op) => self.lanewise(Operation::Math(op), None, inst.ty, args),
            Op::PackedDot { a_signed, b_signed } => {
                self.lanewise(Operation::PackedDot { a_signed, b_signed }, None, inst.ty, args)
            }
            Op::Builtin(builtin) => self.builtin(builtin),
            Op::Get(local) => {
                let source = self.local(local);
                self.lanewise(Operation::Copy, None, inst.ty, &[source])
            }
            Op::Set(local) => {
                for (out, &arg) in self.local(local).into_iter().zip(&args[0]) {
                    self.step(Action::Set, out, &[arg]);
                }
                smallvec![]
            }
            Op::Unwritten { var, offset } => {
                let (region, mut offset) = (self.regions.of_variable(var).0, offset);
                let part = |scalar: Scalar| {
                    let action = Action::Unwritten { region, offset, scalar };
                    offset += scalar.bytes();
                    self.result(action, scalar, &[])
                };
                scalars(inst.ty).into_iter().map(part).collect()
            }
            Op::Call(func) => {
                let (start, polls) = self.functions[func];
                self.polls += usize::from(polls);
                self.effect(Action::Call(start), &[]);
                smallvec![]
            }
            Op::Clear(var) => {
                self.effect(Action::Clear(self.regions.of_variable(var).0), &[]);
                smallvec![]
            }
            Op::Visit { var, writes } => {
                if self.checking {
                    let operands: SmallVec<[Reg; 5]> = args.iter().map(|arg| arg[0]).collect();
                    self.effect(Action::Visit { region: self.regions.of_variable(var).0, writes }, &operands);
                }
                smallvec![]
            }
            Op::Address(var) => smallvec![self.region(var, args.first().map(|element| element[0])), Reg::ZERO],
            Op::ToInteger => smallvec![query(self, Query::ToInteger { wide: is_wide(to) }, to, &args[0])],
            Op::FromInteger => smallvec![
                query(self, Query::RegionOfInteger { wide: is_wide(from) }, I32, &args[0]),
                query(self, Query::OffsetOfInteger { wide: is_wide(from) }, I64, &args[0]),
            ],
            Op::PointersEqual => {
                let addresses = [0, 1].map(|at| query(self, Query::ToInteger { wide: true }, I64, &args[at]));
                smallvec![self.compute(Operation::Alu(Alu::IEqual), I64, Bool, &addresses)]
            }
            Op::PointsInto(space) => smallvec![query(self, Query::PointsInto(space), Bool, &args[0])],
            Op::ArrayLength { offset, stride } => {
                smallvec![query(self, Query::ArrayLength { offset, stride }, I32, &args[0])]
            }
            Op::Barrier { execution, memory, semantics } => {
                self.effect(Action::Barrier(Barrier { execution, memory, semantics }), &[]);
                smallvec![]
            }
            Op::Subgroup(subgroup) => self.subgroup(subgroup, from, inst.ty, args),
            // `instruction` has decoded these, and `parts` the constants.
            Op::Offset { .. } | Op::Load(_) | Op::Store(_) | Op::Atomic(_) | Op::Constant(_) | Op::ConstantVector
            // These belong to later phases, or are refused.
            | Op::InBounds | Op::Element(_) | Op::Physical | Op::Length(_) | Op::ByteSize(_) | Op::BufferAddress(_)
            | Op::FirstWord(_) | Op::Stage(_) | Op::Handle(_) | Op::Image(_) | Op::Print(_) | Op::Matrix(_)
            | Op::Opaque(_) | Op::Refusal(_) => {
                self.effect(Action::Unreachable, &[]);
                scalars(inst.ty).into_iter().map(|scalar| self.number(scalar, 0)).collect()
            }
        }
    }

    /// One step for each register of the result. A scalar operand serves them all.
    fn lanewise(&mut self, operation: Operation, from: Option<Scalar>, ty: Type, args: &[Regs]) -> Regs {
        let results = scalars(ty).into_iter().enumerate().map(|(at, to)| {
            let operands: Regs = args.iter().map(|arg| arg[at.min(arg.len() - 1)]).collect();
            self.compute(operation, from.unwrap_or(to), to, &operands)
        });
        results.collect()
    }

    fn bitcast(&mut self, from: Scalar, to: Scalar, regs: &[Reg]) -> Regs {
        let (from, to) = (from.to_int(), to.to_int());
        if from == to {
            return regs.into();
        }
        if from.bits() > to.bits() {
            let pieces = regs.iter().flat_map(|&reg| (0..from.bits() / to.bits()).map(move |at| (reg, at * to.bits())));
            let low: Regs = pieces.map(|(reg, by)| self.with_number(Alu::ShiftRightLogical, from, reg, by)).collect();
            return self.convert(Alu::UConvert, from, to, &low);
        }
        let widened = self.convert(Alu::UConvert, from, to, regs);
        let wholes = widened.chunks((to.bits() / from.bits()) as usize).map(|pieces| {
            let place = |(&piece, at)| self.with_number(Alu::ShiftLeftLogical, to, piece, at * from.bits());
            let placed: Regs = pieces.iter().zip(0u32..).map(place).collect();
            self.reduce(Alu::BitwiseOr, to, &placed)
        });
        wholes.collect()
    }

    fn local(&mut self, local: Local) -> Regs {
        if self.locals[local].regs.is_empty() {
            let scalars = scalars(self.program[local].ty).into_iter();
            self.locals[local].regs = scalars.map(|scalar| self.register(is_wide(scalar), Content::Local)).collect();
        }
        self.locals[local].regs.clone()
    }

    fn region(&mut self, var: Var, element: Option<Reg>) -> Reg {
        let (first, count) = self.regions.of_variable(var);
        let Some(element) = element else { return self.number(I32, first.into()) };
        if let Content::Constant(element) = self.registers[element.index()].content {
            return self.number(I32, u64::from(first) + element.min(count.into()));
        }
        let past_the_end = self.number(I32, count.into());
        let element = self.compute(Operation::Math(Math::UMin), I32, I32, &[element, past_the_end]);
        self.with_number(Alu::IAdd, I32, element, first)
    }

    fn offset(&mut self, inst: &Inst, stride: u32, bound: Bound) -> Parts {
        let (base, index) = (inst.args[0], inst.args[1]);
        let leaves_mark = |index: &i64| if bound == Bound::Variable { !self.may_stray } else { bound.admits(*index) };
        if let Some(index) = self.program.signed_constant(index).filter(leaves_mark) {
            let mut pointer = self.parts(base);
            pointer.displacement = pointer.displacement.wrapping_add(offset::distance(index, stride));
            return pointer;
        }
        // The checker needs the true start of an array, to name an index that leaves it.
        let watched = self.checking && bound != Bound::Variable;
        let mut pointer = if watched { self.regs(base).into() } else { self.parts(base) };
        let args = [pointer.regs[1], self.parts(index).regs[0], if watched { pointer.regs[0] } else { Reg::ZERO }];
        pointer.regs[1] =
            self.compute(Operation::Offset { stride, bound }, self.program[index].ty.scalar(), I64, &args);
        pointer
    }

    /// A load, a store or an atomic, as one access to each scalar.
    fn access(&mut self, inst: &Inst, mut volatile: bool, mut coherent: bool) -> Regs {
        let pointer = self.parts(inst.args[0]);
        let values: SmallVec<[Regs; 2]> = inst.args[1..].iter().map(|&arg| self.regs(arg)).collect();
        if let Content::Constant(region) = self.registers[pointer.regs[0].index()].content
            && let Some(var) = self.regions.list[region as usize].var
        {
            volatile |= self.program[var].volatile;
            coherent |= self.program[var].coherent;
        }
        self.polls += usize::from(volatile || coherent);
        let ty = self.program.accessed_type(inst);
        let mut results = Regs::new();
        for (at, scalar) in scalars(ty).into_iter().enumerate() {
            let displacement = pointer.displacement.wrapping_add(at as u64 * u64::from(scalar.bytes()));
            let access = ScalarAccess { scalar, displacement, volatile };
            let args: Regs = pointer.regs.iter().copied().chain(values.iter().map(|value| value[at])).collect();
            match inst.op {
                Op::Load(_) => results.push(self.result(Action::Load(access), scalar, &args)),
                Op::Atomic(atomic) => results.push(self.result(Action::Atomic(access, atomic), scalar, &args)),
                _ => _ = self.effect(Action::Store(access), &args),
            }
        }
        results
    }

    fn subgroup(&mut self, subgroup: Subgroup, scalar: Scalar, ty: Type, args: &[Regs]) -> Regs {
        let mut emit = |word, result, args: &[Reg]| {
            self.result(Action::Subgroup(SubgroupStep { subgroup, scalar, word }), result, args)
        };
        match subgroup.op {
            SubgroupOp::Ballot => (0..4).map(|word| emit(word, I32, &args[0])).collect(),
            SubgroupOp::Elect
            | SubgroupOp::InverseBallot
            | SubgroupOp::BallotBitExtract
            | SubgroupOp::BallotBitCount
            | SubgroupOp::BallotFindLSB
            | SubgroupOp::BallotFindMSB => {
                smallvec![emit(0, ty.scalar(), &args.iter().flatten().copied().collect::<Regs>())]
            }
            op => {
                let index = args.get(1).map_or(Reg::ZERO, |index| index[0]);
                let each: Regs = args[0].iter().map(|&value| emit(0, ty.scalar(), &[value, index])).collect();
                if op == SubgroupOp::AllEqual { smallvec![self.reduce(Alu::LogicalAnd, Bool, &each)] } else { each }
            }
        }
    }

    /// The register that holds `value(lane)` in each lane.
    fn per_lane(&mut self, value: impl Fn(u32) -> u32) -> Reg {
        let values: Vec<u32> = (0..self.lanes).map(value).collect();
        if values.iter().all(|&other| other == values[0]) {
            self.number(I32, values[0].into())
        } else {
            self.register(false, Content::PerLane(values))
        }
    }

    fn builtin(&mut self, builtin: Builtin) -> Regs {
        use Builtin::*;
        if let Some(known) = self.builtins.get(&builtin) {
            return known.regs.clone();
        }
        let (size, width, lanes) = (self.program.workgroup_size, self.subgroup_size, self.lanes);
        let mask = |this: &mut Self, test: fn(&u32, &u32) -> bool| {
            let bits =
                |lane: u32| (0..width).filter(|bit| test(bit, &(lane % width))).map(|bit| 1 << bit).sum::<u128>();
            (0..4).map(|word| this.per_lane(|lane| (bits(lane) >> (32 * word)) as u32)).collect()
        };
        let regs: Regs = match builtin {
            GlobalInvocationId => {
                let (group, local) = (self.builtin(WorkgroupId), self.builtin(LocalInvocationId));
                let axes = (0..3).map(|axis| {
                    let first = self.with_number(Alu::IMul, I32, group[axis], size[axis]);
                    self.alu(Alu::IAdd, I32, first, local[axis])
                });
                // Computed by steps, which a later use may not follow, so it is not remembered.
                return axes.collect();
            }
            WorkgroupId => (0..3).map(|axis| self.register(false, Content::WorkgroupId(axis))).collect(),
            NumWorkgroups => (0..3).map(|axis| self.register(false, Content::WorkgroupCount(axis))).collect(),
            LocalInvocationId => (0..3).map(|axis| self.per_lane(|lane| super::local_id(size, lane)[axis])).collect(),
            SubgroupSize => smallvec![self.per_lane(|_| width)],
            NumSubgroups => smallvec![self.per_lane(|_| lanes.div_ceil(width))],
            SubgroupId => smallvec![self.per_lane(|lane| lane / width)],
            SubgroupLocalInvocationId => smallvec![self.per_lane(|lane| lane % width)],
            SubgroupEqMask => mask(self, u32::eq),
            SubgroupGeMask => mask(self, u32::ge),
            SubgroupGtMask => mask(self, u32::gt),
            SubgroupLeMask => mask(self, u32::le),
            SubgroupLtMask => mask(self, u32::lt),
            LocalInvocationIndex => smallvec![self.per_lane(|lane| lane)],
        };
        self.builtins.insert(builtin, regs.clone().into());
        regs
    }
}
