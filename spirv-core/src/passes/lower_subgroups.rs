//! Builds the subgroup operations that a target lacks from those that it has.
//!
//! Runs before the width emulations, and leaves them no subgroup operation on a type that they emulate. Every
//! emulation holds when only some invocations are active.
//!
//! ```text
//! r = QuadSwap x, 0          =>    r = ShuffleXor x, 1
//! r = Shuffle x: i64, i      =>    r = Bitcast (Shuffle (Bitcast x: vec2<i32>), i)
//! ```

use spirv::{GroupOperation, Scope};

use super::Context;
use crate::ir::{Alu, Builder, Builtin, Inst, Math, Op, Program, Rewrite, Scalar, Subgroup, SubgroupOp, Type, Value};
use crate::{Feature, Flavour, Result, Target};

const BALLOT: Type = Type::Data(Scalar::I32, 4);

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let lowering = Lowering { target: cx.target, wgsl: cx.target.flavour == Flavour::Wgsl };
    let may_need_work = |inst: &Inst| matches!(inst.op, Op::Subgroup(_) | Op::Builtin(_) | Op::Barrier { .. });
    let count = program.rewrite_if(may_need_work, |b, value, inst| {
        if uses_subgroups(inst.op) && !lowering.target.has(Feature::Subgroups) {
            return Err(b.program.refuse_without(value, Feature::Subgroups));
        }
        if let Op::Barrier { execution: Some(Scope::Subgroup), memory, semantics } = inst.op
            && lowering.target.workarounds.miscounts_subgroup_barriers
            && !lowering.wgsl
        {
            b.program[value].op = Op::Barrier { execution: None, memory, semantics };
            return Ok(if semantics.is_empty() { Rewrite::Remove } else { Rewrite::Keep });
        }
        let lowered = match inst.op {
            Op::Subgroup(subgroup) => lowering.emulate(b, subgroup, &inst.args),
            Op::Builtin(builtin) if lowering.wgsl => mask_builtin(b, builtin),
            _ => None,
        };
        Ok(lowered.map_or(Rewrite::Keep, Rewrite::Replace))
    })?;
    cx.changed("subgroup operations emulated", count);
    Ok(())
}

pub fn uses_subgroups(op: Op) -> bool {
    match op {
        Op::Builtin(builtin) => builtin.needs_subgroups(),
        Op::Subgroup(_) | Op::Barrier { execution: Some(Scope::Subgroup), .. } => true,
        _ => false,
    }
}

struct Lowering<'a> {
    target: &'a Target,
    /// naga has no election, no ballot helpers, no boolean operands, and only sums and products as scans.
    wgsl: bool,
}

impl Lowering<'_> {
    /// The operation itself if the target has it, and else its emulation.
    fn emit(&self, b: &mut Builder, subgroup: Subgroup, ty: Type, args: &[Value]) -> Value {
        self.emulate(b, subgroup, args).unwrap_or_else(|| b.emit(Op::Subgroup(subgroup), ty, args))
    }

    /// An operation that gives the type of its first operand and has no group operation.
    fn plain(&self, b: &mut Builder, op: SubgroupOp, args: &[Value]) -> Value {
        self.emit(b, Subgroup { op, operation: None, cluster: None }, b.ty(args[0]), args)
    }

    fn takes(&self, scalar: Scalar) -> bool {
        let extended = |feature| self.target.has(feature) && self.target.has(Feature::SubgroupExtendedTypes);
        match scalar {
            Scalar::I32 | Scalar::F32 => true,
            Scalar::Bool => self.target.flavour == Flavour::Shader,
            Scalar::F64 => !self.wgsl && self.target.has(Feature::Float64),
            Scalar::E4M3 | Scalar::E5M2 | Scalar::BF16 => false,
            Scalar::I8 => extended(Feature::Int8),
            Scalar::I16 => extended(Feature::Int16),
            Scalar::I64 => extended(Feature::Int64),
            Scalar::F16 => extended(Feature::Float16),
        }
    }

    /// `None` if the target takes the operation as it is.
    fn emulate(&self, b: &mut Builder, subgroup: Subgroup, args: &[Value]) -> Option<Value> {
        use SubgroupOp::*;
        // OpenCL's and Level Zero's operations take only scalars.
        let splits = self.target.flavour == Flavour::Kernel && args.first().is_some_and(|&x| b.ty(x).lanes() > 1);
        match subgroup.op {
            All | Any | Ballot => None,
            Elect => (self.wgsl || self.target.workarounds.aborts_on_elect).then(|| {
                let id = lane(b);
                let first = self.plain(b, BroadcastFirst, &[id]);
                b.eq(id, first)
            }),
            AllEqual => {
                (self.wgsl || splits || !self.takes(b.ty(args[0]).scalar())).then(|| self.all_equal(b, args[0]))
            }
            InverseBallot | BallotBitExtract | BallotBitCount | BallotFindLSB | BallotFindMSB => {
                self.wgsl.then(|| ballot_query(b, subgroup, args))
            }
            _ if splits => Some(b.per_lane(args, |b, lane| self.emit(b, subgroup, b.ty(lane[0]), lane))),
            _ if subgroup.operation.is_some() => self.reduce(b, subgroup, args[0]),
            _ => match self.source_lane(b, subgroup, args) {
                Some(source) => Some(self.plain(b, Shuffle, &[args[0], source])),
                None => self.move_as_words(b, subgroup, args),
            },
        }
    }

    fn all_equal(&self, b: &mut Builder, value: Value) -> Value {
        let first = self.plain(b, SubgroupOp::BroadcastFirst, &[value]);
        let comparison = match b.ty(value).scalar() {
            Scalar::Bool => Alu::LogicalEqual,
            scalar if scalar.is_float() => Alu::FOrdEqual,
            _ => Alu::IEqual,
        };
        let same = b.compare(comparison, value, first);
        let yes = b.bool(true);
        let all = b.lanes(same).into_iter().fold(yes, |all, lane| b.and(all, lane));
        self.plain(b, SubgroupOp::All, &[all])
    }

    /// The invocation that a move reads from, if the target can only do it as a shuffle.
    fn source_lane(&self, b: &mut Builder, subgroup: Subgroup, args: &[Value]) -> Option<Value> {
        use SubgroupOp::*;
        let &operand = args.get(1)?;
        let constant_below = |limit| b.program.constant(operand).is_some_and(|constant| constant < limit);
        let quads = self.target.has(Feature::SubgroupQuad);
        let native = match subgroup.op {
            Broadcast => constant_below(128),
            QuadBroadcast => quads && constant_below(4),
            QuadSwap => quads && constant_below(3),
            Rotate => self.target.has(Feature::SubgroupRotate),
            Shuffle => true,
            // WGSL wants the same distance in every invocation, which SPIR-V does not promise.
            _ => !self.wgsl || constant_below(128),
        };
        if native {
            return None;
        }
        let id = lane(b);
        Some(match subgroup.op {
            ShuffleXor => b.xor(id, operand),
            ShuffleUp => b.sub(id, operand),
            ShuffleDown => b.add(id, operand),
            QuadSwap => {
                let distance = b.with_constant(Builder::add, operand, 1);
                b.xor(id, distance)
            }
            QuadBroadcast => {
                let four = b.u32(4);
                within_group(b, id, four, operand)
            }
            Rotate => {
                let (size, moved) = (group_size(b, subgroup), b.add(id, operand));
                within_group(b, id, size, moved)
            }
            _ => operand,
        })
    }

    /// Carries a value of a type that the target cannot move, or combine bit by bit, in 32-bit words.
    fn move_as_words(&self, b: &mut Builder, subgroup: Subgroup, args: &[Value]) -> Option<Value> {
        let ty = b.ty(args[0]);
        let moved =
            |b: &mut Builder, words: Value| self.emit(b, subgroup, b.ty(words), &[&[words], &args[1..]].concat());
        Some(match ty.scalar() {
            scalar if self.takes(scalar) => return None,
            Scalar::Bool => {
                let words = b.one_if(args[0], Scalar::I32);
                let words = moved(b, words);
                b.with_constant(Builder::ne, words, 0)
            }
            Scalar::I64 | Scalar::F64 => b.per_lane(&args[..1], |b, lane| {
                let words = b.bitcast(lane[0], Type::I32.with_lanes(2));
                let words = moved(b, words);
                b.bitcast(words, ty.with_lanes(1))
            }),
            narrow => {
                let bits = b.bits(args[0]);
                let words = b.resize(bits, Scalar::I32);
                let words = moved(b, words);
                let bits = b.resize(words, narrow.to_int());
                b.bitcast(bits, ty)
            }
        })
    }

    fn reduce(&self, b: &mut Builder, subgroup: Subgroup, value: Value) -> Option<Value> {
        use GroupOperation::{ClusteredReduce, ExclusiveScan, Reduce};
        use SubgroupOp::*;
        let scalar = b.ty(value).scalar();
        let op = match subgroup.op {
            LogicalAnd => BitwiseAnd,
            LogicalOr => BitwiseOr,
            LogicalXor => BitwiseXor,
            op => op,
        };
        let is_arithmetic = matches!(op, IAdd | FAdd | IMul | FMul);
        let is_bitwise = matches!(op, BitwiseAnd | BitwiseOr | BitwiseXor);
        let is_signed = matches!(op, SMin | SMax);
        let is_product = matches!(op, IMul | FMul);
        let has_operation = match subgroup.operation {
            _ if is_product && self.target.workarounds.wrong_subgroup_products => false,
            Some(Reduce) => true,
            Some(ClusteredReduce) => self.target.has(Feature::SubgroupClustered),
            _ => !self.wgsl || is_arithmetic,
        };
        if has_operation && self.takes(scalar) {
            return None;
        }
        if has_operation && is_bitwise {
            return self.move_as_words(b, Subgroup { op, ..subgroup }, &[value]);
        }
        // The identity of a wider signed minimum or maximum does not narrow to the right one.
        if !has_operation || scalar.bits() == 64 || is_signed && subgroup.operation == Some(ExclusiveScan) {
            return Some(self.reduce_by_shuffles(b, subgroup, subgroup.op.combiner()?, value));
        }
        let (conversion, wide) = match scalar {
            _ if scalar.is_float() => (Alu::FConvert, Scalar::F32),
            _ => (if is_signed { Alu::SConvert } else { Alu::UConvert }, Scalar::I32),
        };
        let widened = b.convert(conversion, value, wide);
        let reduced = self.emit(b, subgroup, b.ty(widened), &[widened]);
        Some(b.convert(conversion, reduced, scalar))
    }

    /// Doubles the size of aligned groups in each step. Every active invocation holds its group's total, so any active
    /// one in the neighbouring group can be asked for the other half, and a group with none is left out.
    fn reduce_by_shuffles(&self, b: &mut Builder, subgroup: Subgroup, combiner: Op, value: Value) -> Value {
        let (id, size, yes, one) = (lane(b), group_size(b, subgroup), b.bool(true), b.u32(1));
        let ballot = Subgroup { op: SubgroupOp::Ballot, operation: None, cluster: None };
        let active = b.emit(Op::Subgroup(ballot), BALLOT, &[yes]);
        let first = match subgroup.operation {
            Some(GroupOperation::InclusiveScan) => Some(value),
            Some(GroupOperation::ExclusiveScan) => Some(b.like(value, subgroup.op.identity(b.ty(value).scalar()))),
            _ => None,
        };
        let (total, prefix, step) = (b.local_with(value), first.map(|first| b.local_with(first)), b.local_with(one));
        b.repeat(|b, label| {
            let width = b.get(step);
            let done = b.ule(size, width);
            b.break_if(done, label);
            let (across, alignment) = (b.xor(id, width), b.negate(width));
            let start = b.and(across, alignment);
            let end = b.add(start, width);
            let neighbours = lanes_between(b, start, end);
            let candidates = b.and(active, neighbours);
            let partner = find_bit(b, Math::FindILsb, candidates);
            let exists = b.ult(partner, end);
            let (source, own) = (b.select(exists, partner, id), b.get(total));
            let other = self.plain(b, SubgroupOp::Shuffle, &[own, source]);
            let precedes = b.ult(partner, id);
            for (local, applies) in [(total, exists)].into_iter().chain(prefix.map(|prefix| (prefix, precedes))) {
                let old = b.get(local);
                let combined = b.emit(combiner, b.ty(old), &[other, old]);
                let new = b.select(applies, combined, old);
                b.set(local, new);
            }
            let doubled = b.add(width, width);
            b.set(step, doubled);
        });
        b.get(prefix.unwrap_or(total))
    }
}

fn lane(b: &mut Builder) -> Value {
    b.builtin(Builtin::SubgroupLocalInvocationId)
}

fn subgroup_size(b: &mut Builder) -> Value {
    b.builtin(Builtin::SubgroupSize)
}

fn group_size(b: &mut Builder, subgroup: Subgroup) -> Value {
    match subgroup.cluster {
        Some(cluster) => b.u32(cluster.into()),
        None => subgroup_size(b),
    }
}

/// Invocation `index`, modulo `size`, of the aligned group of that size which holds `id`.
fn within_group(b: &mut Builder, id: Value, size: Value, index: Value) -> Value {
    let low = b.with_constant(Builder::sub, size, 1);
    let high = b.not(low);
    let (start, offset) = (b.and(id, high), b.and(index, low));
    b.or(start, offset)
}

/// The ballot of the invocations before `end`.
fn lanes_before(b: &mut Builder, end: Value) -> Value {
    let (end, starts) = (b.broadcast(end, 4), b.program.intern(BALLOT, [0, 32, 64, 96]));
    let reached = b.umax(end, starts);
    let count = b.sub(reached, starts);
    let (ones, shift) = (b.like(count, u64::MAX), b.with_constant(Builder::and, count, 31));
    let above = b.shl(ones, shift);
    let (below, partial) = (b.not(above), b.with_constant(Builder::ult, count, 32));
    b.select(partial, below, ones)
}

fn lanes_between(b: &mut Builder, start: Value, end: Value) -> Value {
    let (skipped, all) = (lanes_before(b, start), lanes_before(b, end));
    b.xor(all, skipped)
}

fn mask_builtin(b: &mut Builder, builtin: Builtin) -> Option<Value> {
    use Builtin::*;
    if !matches!(builtin, SubgroupEqMask | SubgroupGeMask | SubgroupGtMask | SubgroupLeMask | SubgroupLtMask) {
        return None;
    }
    let (zero, id, size) = (b.u32(0), lane(b), subgroup_size(b));
    let next = b.with_constant(Builder::add, id, 1);
    let (start, end) = match builtin {
        SubgroupEqMask => (id, next),
        SubgroupGeMask => (id, size),
        SubgroupGtMask => (next, size),
        SubgroupLeMask => (zero, next),
        _ => (zero, id),
    };
    Some(lanes_between(b, start, end))
}

/// The lowest (`FindILsb`) or highest (`FindUMsb`) invocation in a ballot, or all ones if it is empty.
fn find_bit(b: &mut Builder, op: Math, ballot: Value) -> Value {
    let (in_word, starts) = (b.math(op, BALLOT, &[ballot]), b.program.intern(BALLOT, [0, 32, 64, 96]));
    // An empty word gives all ones, which is the greatest unsigned number and a negative signed one.
    let found = b.or(in_word, starts);
    let pick = if op == Math::FindILsb { Builder::umin } else { Builder::smax };
    let words = b.lanes(found);
    words[1..].iter().fold(words[0], |best, &word| pick(b, best, word))
}

fn count_bits(b: &mut Builder, ballot: Value) -> Value {
    let counts = b.alu(Alu::BitCount, BALLOT, &[ballot]);
    let words = b.lanes(counts);
    words[1..].iter().fold(words[0], |sum, &word| b.add(sum, word))
}

fn ballot_query(b: &mut Builder, subgroup: Subgroup, args: &[Value]) -> Value {
    use SubgroupOp::*;
    let is_test = matches!(subgroup.op, InverseBallot | BallotBitExtract);
    let index = args.get(1).copied().unwrap_or_else(|| lane(b));
    let next = b.with_constant(Builder::add, index, 1);
    let considered = match subgroup.operation {
        _ if is_test => lanes_between(b, index, next),
        Some(GroupOperation::InclusiveScan) => lanes_before(b, next),
        Some(GroupOperation::ExclusiveScan) => lanes_before(b, index),
        _ => {
            let size = subgroup_size(b);
            lanes_before(b, size)
        }
    };
    let ballot = b.and(args[0], considered);
    match subgroup.op {
        BallotFindLSB => find_bit(b, Math::FindILsb, ballot),
        BallotFindMSB => find_bit(b, Math::FindUMsb, ballot),
        BallotBitCount => count_bits(b, ballot),
        _ => {
            let count = count_bits(b, ballot);
            b.with_constant(Builder::ne, count, 0)
        }
    }
}
