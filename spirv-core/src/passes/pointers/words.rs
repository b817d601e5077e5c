//! Loads and stores a value of any type, at any byte, in memory that is an array of one integer or float type.
//!
//! Bytes are little-endian. A store to part of an element keeps the rest of it, atomically where another invocation
//! may be writing there.

use smallvec::SmallVec;
use spirv::{MemorySemantics, Scope};

use crate::ir::{AccessFlags, Atomic, AtomicOp, Builder, Op, Scalar, Type, Value};

type Pieces = SmallVec<[Value; 4]>;

/// One access to such an array.
pub struct Words<'a> {
    pub unit: Scalar,
    /// Makes the pointer to the element with an index.
    pub element: &'a dyn Fn(&mut Builder, Value) -> Value,
    /// The index of the element that holds the first byte.
    pub first: Value,
    /// Where in that element the first byte is. Zero if `align` is at least an element.
    pub within: Value,
    pub align: u32,
    pub flags: AccessFlags,
    /// Among whom the memory is shared, if it is.
    pub shared: Option<Scope>,
}

/// The bytes that are moved at a time: the most that never straddle two elements.
pub fn piece_bytes(unit: Scalar, ty: Type, align: u32) -> u32 {
    1 << (unit.bytes() | ty.bytes() | align).trailing_zeros()
}

impl Words<'_> {
    /// The pointer to the element that holds the byte `distance` on, and that byte's distance in bits from its start.
    fn locate(&self, b: &mut Builder, distance: u32) -> (Value, Value) {
        let byte = b.with_constant(Builder::add, self.within, distance.into());
        let elements = b.with_constant(Builder::shr, byte, self.unit.bytes().ilog2().into());
        let (index, inside) =
            (b.add(self.first, elements), b.with_constant(Builder::and, byte, (self.unit.bytes() - 1).into()));
        let shift = b.with_constant(Builder::shl, inside, 3);
        ((self.element)(b, index), b.resize(shift, self.unit.to_int()))
    }

    fn flags(&self) -> AccessFlags {
        AccessFlags { align_log2: self.unit.bytes().ilog2() as u8, ..self.flags }
    }

    pub fn load(&self, b: &mut Builder, ty: Type) -> Value {
        let piece = piece_bytes(self.unit, ty, self.align);
        let pieces = (0..ty.bytes()).step_by(piece as usize).map(|distance| {
            let (pointer, shift) = self.locate(b, distance);
            let element = b.emit(Op::Load(self.flags()), self.unit.into(), &[pointer]);
            if piece == self.unit.bytes() {
                return element;
            }
            let bits = b.bits(element);
            let shifted = b.shr(bits, shift);
            b.with_constant(Builder::and, shifted, mask(piece))
        });
        let pieces: Pieces = pieces.collect();
        let lanes = regroup(b, &pieces, piece, ty.scalar().bytes(), ty.scalar());
        b.construct(&lanes)
    }

    pub fn store(&self, b: &mut Builder, value: Value) {
        let (ty, lanes) = (b.ty(value), b.lanes(value));
        let piece = piece_bytes(self.unit, ty, self.align);
        let is_whole = piece == self.unit.bytes();
        let pieces =
            regroup(b, &lanes, ty.scalar().bytes(), piece, if is_whole { self.unit } else { self.unit.to_int() });
        for (distance, bits) in (0..).step_by(piece as usize).zip(pieces) {
            let (pointer, shift) = self.locate(b, distance);
            if is_whole {
                b.emit(Op::Store(self.flags()), Type::Void, &[pointer, bits]);
                continue;
            }
            let field = b.like(bits, mask(piece));
            let (field, bits) = (b.shl(field, shift), b.shl(bits, shift));
            let others = b.not(field);
            if let Some(scope) = self.shared {
                // Clearing only the bits that must go lets several invocations store the same value at once.
                let kept = b.or(others, bits);
                for (op, operand) in [(AtomicOp::And, kept), (AtomicOp::Or, bits)] {
                    b.emit(
                        Op::Atomic(Atomic { op, scope, semantics: MemorySemantics::empty() }),
                        b.ty(bits),
                        &[pointer, operand],
                    );
                }
            } else {
                let old = b.emit(Op::Load(self.flags()), b.ty(bits), &[pointer]);
                let kept = b.and(old, others);
                let new = b.or(kept, bits);
                b.emit(Op::Store(self.flags()), Type::Void, &[pointer, new]);
            }
        }
    }
}

fn mask(bytes: u32) -> u64 {
    u64::MAX >> (64 - bytes * 8)
}

/// Regroups scalars that hold `from` bytes each, zero-extended, into scalars of type `carrier` that hold `to` each.
fn regroup(b: &mut Builder, scalars: &[Value], from: u32, to: u32, carrier: Scalar) -> Pieces {
    let mut regrouped = Pieces::new();
    for group in scalars.chunks((to / from).max(1) as usize) {
        if from == to && b.ty(group[0]).bytes() == carrier.bytes() {
            regrouped.push(b.bitcast(group[0], carrier.into()));
            continue;
        }
        for part in 0..(from / to).max(1) {
            let mut joined = b.constant(carrier.to_int().into(), 0);
            for (position, &scalar) in (0..).zip(group) {
                let bits = b.bits(scalar);
                let wanted = b.with_constant(Builder::shr, bits, (part * to * 8).into());
                let resized = b.resize(wanted, carrier.to_int());
                let placed = b.with_constant(Builder::shl, resized, u64::from(position * from * 8));
                joined = b.or(joined, placed);
            }
            let exact = if from > to { b.with_constant(Builder::and, joined, mask(to)) } else { joined };
            regrouped.push(b.bitcast(exact, carrier.into()));
        }
    }
    regrouped
}
