//! The memory of one load or store of a matrix, and the pointer to each piece of it.

use crate::ir::analysis::provenance::gcd;
use crate::ir::{Alu, Bound, Builder, Inst, MatrixAccess, MatrixOp, MatrixType, Op, Program, Scalar, Type, Value};

/// A line that starts at or below this element cannot wrap round 32 bits.
const LAST_START: u32 = u32::MAX - (1 << 16);

#[derive(Clone, Copy)]
pub struct Tile {
    pub array: Value,
    pub first: Value,
    pub stride: Value,
    /// The matrix that a store writes.
    pub stored: Option<Value>,
    pub access: MatrixAccess,
    pub matrix: MatrixType,
}

impl Tile {
    /// `None` for any other instruction.
    pub fn of(program: &Program, inst: &Inst) -> Option<Self> {
        let (Op::Matrix(MatrixOp::Load(id) | MatrixOp::Store(id)), &[array, first, stride, ref rest @ ..]) =
            (inst.op, &inst.args[..])
        else {
            return None;
        };
        let stored = rest.first().copied();
        let matrix = program.matrix(stored.map_or(inst.ty, |stored| program[stored].ty))?;
        Some(Self { array, first, stride, stored, access: program.matrices.accesses[id], matrix })
    }

    /// A row and a column as a line and a position in it.
    pub fn orient<T>(&self, row: T, column: T) -> (T, T) {
        if self.access.column_major { (column, row) } else { (row, column) }
    }

    pub fn lines(&self) -> u32 {
        self.orient(self.matrix.rows, self.matrix.columns).0
    }

    pub fn line_bytes(&self) -> u32 {
        self.orient(self.matrix.rows, self.matrix.columns).1 * self.matrix.component.bytes()
    }

    /// The elements that one line touches.
    pub fn line_elements(&self) -> u32 {
        self.line_bytes().div_ceil(self.access.pitch)
    }

    /// Emits what the pointers to all its pieces share. Unless `is_exact`, an index may wrap round into the array.
    pub fn pieces(self, b: &mut Builder, is_exact: bool) -> Pieces {
        let lines_in_reach = (is_exact && self.access.bound != Bound::Variable).then(|| {
            b.formula([self.first, self.stride], |[first, stride]| {
                first.le(LAST_START).select((LAST_START - first) / stride.max(1) + 1, 0)
            })
        });
        Pieces { tile: self, lines_in_reach }
    }
}

pub struct Pieces {
    tile: Tile,
    /// How many lines start at an element that 32 bits can count.
    lines_in_reach: Option<Value>,
}

impl Pieces {
    /// The pointer to piece `index` of a line, which is cut into pieces of `bytes`. It strays if that leaves the array.
    pub fn pointer(&self, b: &mut Builder, line: Value, index: Value, bytes: u32) -> Value {
        let Tile { array, first, stride, access: MatrixAccess { pitch, bound, .. }, .. } = self.tile;
        let step = gcd(bytes.into(), pitch.into()) as u32;
        let steps = b.with_constant(Builder::mul, index, (bytes / step).into());
        let (element, within) = divide(b, steps, pitch / step);
        let element = match bound {
            Bound::Variable => b.formula([first, line, stride, element], |parts| {
                let [first, line, stride, element] = parts.map(|part| part.resize(Scalar::I64));
                first + line * stride + element
            }),
            _ => b.formula([first, line, stride, element], |[first, line, stride, at]| first + line * stride + at),
        };
        let element = match self.lines_in_reach {
            Some(count) => b.formula([line, count, element], |[line, count, at]| line.lt(count).select(at, u32::MAX)),
            None => element,
        };
        let bound = match bound {
            // All of a piece that spans several elements must lie inside.
            Bound::Array(length) => Bound::Array(length.saturating_sub((bytes - 1) / pitch).max(1)),
            bound => bound,
        };
        let pointer = b.emit(Op::Offset { stride: pitch, bound }, Type::Pointer, &[array, element]);
        b.emit(Op::Offset { stride: step, bound: Bound::Array(pitch / step) }, Type::Pointer, &[pointer, within])
    }
}

/// The quotient and the remainder.
pub fn divide(b: &mut Builder, value: Value, divisor: u32) -> (Value, Value) {
    if divisor.is_power_of_two() {
        let quotient = b.with_constant(Builder::shr, value, divisor.ilog2().into());
        return (quotient, b.with_constant(Builder::and, value, (divisor - 1).into()));
    }
    let divisor = b.u32(divisor);
    (b.udiv(value, divisor), b.alu(Alu::UMod, Type::I32, &[value, divisor]))
}
