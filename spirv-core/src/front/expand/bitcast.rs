//! `OpBitcast` between numbers, either of which may be a vector too wide for the IR.

use std::ops::BitOr;

use super::Expansion;
use super::args::{Args, BOOL, Exprs, INT, NUMBER, require, scalars, values};
use crate::formulas::Expr;
use crate::ir::{Scalar, Type};

pub fn expand(args: &Args) -> Expansion {
    if let Ok([flags]) = args.all([BOOL]) {
        return pack_flags(args, &scalars(&flags));
    }
    if args.result(BOOL).is_ok() {
        return unpack_flags(args);
    }
    let ([parts], to) = (args.all([NUMBER])?, args.result(NUMBER)?);
    if let ([part], &[ty]) = (&parts[..], args.call.result) {
        return values([part.bitcast(ty)]);
    }
    let lanes = scalars(&parts);
    require(lanes.len() <= 16 && (lanes.len() as u32 * lanes[0].width()).is_multiple_of(to.bits()))?;
    args.gather(&regroup(lanes, to))
}

/// LLVM casts booleans to an integer with a bit for each, the first lowest. SPIR-V has no such cast, but its
/// translator writes one, with the integer widened to a size that exists.
fn pack_flags(args: &Args, flags: &[Expr]) -> Expansion {
    let to = args.result(INT)?;
    require(flags.len() > 1 && flags.len() <= to.bits() as usize)?;
    values(flags.iter().zip(0u32..).map(|(flag, bit)| flag.one_if(to) << bit).reduce(BitOr::bitor))
}

fn unpack_flags(args: &Args) -> Expansion {
    let [bits] = args.all([INT])?;
    let count: u32 = args.call.result.iter().map(|ty| u32::from(ty.lanes())).sum();
    require(bits.len() == 1 && bits[0].ty().lanes() == 1 && (2..=bits[0].width()).contains(&count))?;
    args.gather(&(0..count).map(|bit| (bits[0] & (1u64 << bit)).ne(0)).collect::<Exprs>())
}

/// The same bytes as scalars of type `to`.
fn regroup(lanes: Exprs, to: Scalar) -> Exprs {
    let from = lanes[0].scalar();
    let (joined, split) = (to.bits() / from.bits(), from.bits() / to.bits());
    if joined.max(split) > 4 {
        regroup(regroup(lanes, Scalar::I32), to)
    } else if joined > 1 {
        lanes.chunks(joined as usize).map(|group| group[0].emitter.vector(group).bitcast(to.into())).collect()
    } else {
        lanes.iter().flat_map(|lane| lane.bitcast(Type::Data(to, split as u8)).lanes()).collect()
    }
}
