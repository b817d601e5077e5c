//! The one test under which a native load or store may run: all of the matrix lies in its array, and its lines are
//! aligned as Vulkan demands. The operands are the same in every invocation, so the test is uniform.

use super::tile::Tile;
use crate::ir::analysis::ranges::{Known, Range};
use crate::ir::{Alu, Bound, Builder, Op, Program, Type, Value};
use crate::passes::pointers::Linear;

/// Lines must start at a multiple of this many bytes, or of their own size if that is less.
const LINE_ALIGNMENT: u32 = 16;

/// Whether [`test`] knows the end of the array, which lies at `array`.
pub fn can_test(program: &Program, tile: &Tile, array: &Linear) -> bool {
    let terms = &array.bytes.terms;
    let is_known = |stride, bound| match (bound, program[array.var].shape.runtime_array()) {
        (Bound::Array(_), _) => true,
        (Bound::Tail, Some((offset, own))) => {
            stride == own && (0..i64::from(own)).contains(&(array.bytes.constant - i64::from(offset)))
        }
        _ => false,
    };
    let has_end = match tile.access.bound {
        // A constant index into a run-time array has no test among the terms.
        Bound::Array(_) => {
            let is_open = terms.iter().any(|term| term.is_open());
            let fixed = program[array.var].shape.runtime_array().map_or(i64::MAX, |(offset, _)| offset.into());
            is_open || (0..fixed).contains(&array.bytes.constant)
        }
        Bound::Tail => terms.is_empty() && u32::try_from(array.bytes.constant).is_ok(),
        Bound::Variable | Bound::Member => false,
    };
    has_end && terms.iter().all(|term| is_known(term.stride, term.bound))
}

fn alignment(tile: &Tile) -> u32 {
    1 << (tile.line_bytes() | LINE_ALIGNMENT).trailing_zeros()
}

/// Whether the ranges of the operands show that the matrix is aligned, and that it lies in its array.
fn proofs(program: &Program, tile: &Tile, array: &Linear, operands: &[Known]) -> (bool, bool) {
    let [_, first, stride, ..] = operands else { return (false, false) };
    let (pitch, loose) =
        (Range::exactly(32, tile.access.pitch.into()), Range::exactly(32, (alignment(tile) - 1).into()));
    let is_aligned = |elements: &Known| elements.range.alu(Alu::IMul, pitch).alu(Alu::BitwiseAnd, loose).is_below(1);
    let greatest = |elements: &Known| elements.range.bounds(false).1;
    let end = greatest(first) + i128::from(tile.lines() - 1) * greatest(stride) + i128::from(tile.line_elements());
    (
        is_aligned(first) && is_aligned(stride) && array.bytes.alignment(program) >= alignment(tile),
        matches!(tile.access.bound, Bound::Array(length) if end <= length.into()),
    )
}

/// Whether [`test`] would give the constant `true`.
pub fn is_proved(program: &Program, tile: &Tile, array: &Linear, operands: &[Known]) -> bool {
    let is_fixed = !array.strays && array.bytes.terms.is_empty() && array.descriptor.is_none();
    is_fixed && proofs(program, tile, array, operands) == (true, true)
}

pub fn test(b: &mut Builder, tile: &Tile, array: &Linear, operands: &[Known]) -> Value {
    let (is_aligned, is_inside) = proofs(b.program, tile, array, operands);
    let Tile { first, stride, access, .. } = *tile;
    let mut holds = array_exists(b, tile, array);
    if !is_aligned {
        let start = array.bytes.emit(b);
        holds = b.formula([holds, start, first, stride], |[holds, start, first, stride]| {
            holds & (((start + first * access.pitch) | (stride * access.pitch)) & (alignment(tile) - 1)).eq(0)
        });
    }
    if !is_inside {
        let length = match access.bound {
            Bound::Array(length) => b.u32(length),
            _ => length(b, tile, array.bytes.constant as u32, access.pitch),
        };
        // It divides the room among the lines, as a product could wrap.
        holds = b.formula([holds, length, first, stride], |[holds, length, first, stride]| {
            let (room, line) = (length - first, tile.line_elements());
            let later_lines_fit = stride.le((room - line) / (tile.lines() - 1).max(1));
            holds & first.le(length) & room.ge(line) & later_lines_fit
        });
    }
    holds
}

/// Whether each index on the way to the array is in range.
fn array_exists(b: &mut Builder, tile: &Tile, array: &Linear) -> Value {
    let mut holds = b.bool(!array.strays);
    let count = b.program[array.var].resource.and_then(|resource| resource.array).flatten();
    let descriptor = array.descriptor.zip(count).map(|(index, count)| (index, Bound::Array(count)));
    for (index, bound) in array.bytes.terms.iter().map(|term| (term.index, term.bound)).chain(descriptor) {
        let limit = match (bound, b.program[array.var].shape.runtime_array()) {
            (Bound::Array(length), _) => b.u32(length),
            (_, Some((offset, stride))) => length(b, tile, offset, stride),
            _ => b.u32(0),
        };
        holds =
            b.formula([holds, index, limit], |[holds, index, limit]| holds & index.lt(limit.resize(index.scalar())));
    }
    holds
}

fn length(b: &mut Builder, tile: &Tile, offset: u32, stride: u32) -> Value {
    b.emit(Op::ArrayLength { offset, stride }, Type::I32, &[tile.array])
}
