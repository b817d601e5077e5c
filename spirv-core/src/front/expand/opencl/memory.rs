//! OpenCL's vector loads and stores. Halves travel as 16-bit integers, so they need no 16-bit float arithmetic.

use spirv::{FPRoundingMode, OpenclStd100Op};

use crate::formulas::{Expr, convert};
use crate::front::expand::args::{Args, Exprs, FLOAT, INT, NUMBER, advance, require, scalar_at, store, values};
use crate::front::expand::{Expansion, Fault, Parts};
use crate::ir::{Math, Op, Scalar, Type};

pub fn expand(args: &Args, op: OpenclStd100Op) -> Option<Expansion> {
    use OpenclStd100Op::*;
    Some(match op {
        vloadn => args.result(NUMBER).and_then(|scalar| load(args, scalar, false)).and_then(values),
        vload_half | vload_halfn | vloada_halfn => load_halves(args, op == vloada_halfn),
        vstoren => args.parts(0, NUMBER).and_then(|parts| store_parts(args, &parts, false)),
        vstore_half | vstore_halfn | vstore_half_r | vstore_halfn_r => store_halves(args, false),
        vstorea_halfn | vstorea_halfn_r => store_halves(args, true),
        // It is only a hint.
        prefetch => Ok(Parts::new()),
        _ => return None,
    })
}

/// The address of the vector that the operands at `first`, an offset and a pointer, name. An `aligned` vector of
/// three takes the room of four.
fn address<'e>(
    args: &Args<'_, 'e>,
    first: usize,
    scalar: Scalar,
    lanes: usize,
    aligned: bool,
) -> Result<Expr<'e>, Fault> {
    let (offset, (pointer, pointee, _)) = (args.parts(first, INT)?, args.pointer(first + 1)?);
    require(pointee.bits() == scalar.bits() && (1..=16).contains(&lanes))?;
    let room = if aligned { lanes.next_power_of_two() } else { lanes };
    Ok(advance(pointer, offset[0], room as u32 * scalar.bytes()))
}

/// Loads a part like each of the result's, with lanes of `scalar`.
fn load<'e>(args: &Args<'_, 'e>, scalar: Scalar, aligned: bool) -> Result<Exprs<'e>, Fault> {
    let result = args.call.result;
    let start = address(args, 0, scalar, result.iter().map(|ty| usize::from(ty.lanes())).sum(), aligned)?;
    let part = |(ty, at): (&Type, u32)| {
        let (pointer, flags) = scalar_at(start, at, scalar);
        args.emitter.emit(Op::Load(flags), ty.with_scalar(scalar), &[pointer])
    };
    Ok(result.iter().zip(0..).map(part).collect())
}

fn load_halves(args: &Args, aligned: bool) -> Expansion {
    let to = args.result(FLOAT)?;
    let unpack = |bits| args.emitter.emit(Op::Math(Math::UnpackHalf2x16), Type::Data(Scalar::F32, 2), &[bits]).lane(0);
    let halves = load(args, Scalar::I16, aligned)?;
    let lanes = halves.iter().flat_map(|part| part.resize(Scalar::I32).lanes());
    args.gather(&lanes.map(|bits| unpack(bits).resize(to)).collect::<Exprs>())
}

fn store_parts<'e>(args: &Args<'_, 'e>, parts: &[Expr<'e>], aligned: bool) -> Expansion {
    let lanes = parts.len() * usize::from(parts[0].ty().lanes());
    let start = address(args, 1, parts[0].scalar(), lanes, aligned)?;
    for (&part, at) in parts.iter().zip(0..) {
        store(start, at, part);
    }
    Ok(Parts::new())
}

fn store_halves(args: &Args, aligned: bool) -> Expansion {
    let mode = args.call.literals.first().map_or(Some(FPRoundingMode::RTE), |&mode| FPRoundingMode::from_u32(mode));
    let (mode, parts) =
        (mode.ok_or(Fault::IllTyped)?, args.parts(0, |scalar| scalar.is_float() && scalar.bits() > 16)?);
    let halves: Exprs = parts.iter().map(|&part| convert::narrow_bits(part, Scalar::F16, mode)).collect();
    store_parts(args, &halves, aligned)
}
