//! `OpBitcast` between numbers, either of which may be a vector too wide for the IR.

use super::Expansion;
use super::args::{Args, Exprs, NUMBER, require, scalars, values};
use crate::ir::{Scalar, Type};

pub fn expand(args: &Args) -> Expansion {
    let ([parts], to) = (args.all([NUMBER])?, args.result(NUMBER)?);
    if let ([part], &[ty]) = (&parts[..], args.call.result) {
        return values([part.bitcast(ty)]);
    }
    let lanes = scalars(&parts);
    require(lanes.len() <= 16 && (lanes.len() as u32 * lanes[0].width()).is_multiple_of(to.bits()))?;
    args.gather(&regroup(lanes, to))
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
