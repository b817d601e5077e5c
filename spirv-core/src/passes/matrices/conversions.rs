//! Conversions of matrices that give the contract's results, where Vulkan's own leave them open.

use super::components::Components;
use super::native::emit;
use crate::formulas::convert;
use crate::ir::{Alu, Builder, MatrixOp, Scalar, Type, Value};
use crate::{Feature, Target};

/// One component of [`MatrixOp::ClampToFinite`].
pub fn clamp_to_finite(b: &mut Builder, component: Value, to: Scalar) -> Value {
    b.formula([component], |[x]| convert::clamp_to_finite(x, to).resize(x.scalar()))
}

/// Whether the driver may truncate a float that it converts to this type.
pub fn may_truncate(target: &Target, to: Scalar) -> bool {
    to.is_encoded() || to == Scalar::F16 && !(target.has(Feature::HalfRounding) && target.has(Feature::FloatControls))
}

/// Rounds each component where it is, which leaves the driver's conversion nothing to round.
pub fn round_first(b: &mut Builder, components: &mut Components, floats: Value, ty: Type) -> Value {
    let Some(to) = b.program.matrix(ty) else { return floats };
    let rounded =
        components.map(b, &[floats], |b, own| b.formula([own[0]], |[x]| x.resize(to.component).resize(x.scalar())));
    emit(b, MatrixOp::Each(Alu::FConvert), ty, &[rounded])
}

/// Converts floats to integers with saturation. Matrices of two types may spread their components differently, so
/// the floats that are out of range travel as matrices of zeros and ones.
pub fn to_integers(b: &mut Builder, components: &mut Components, op: Alu, floats: Value, ty: Type) -> Value {
    let Some((from, to)) = b.program.matrix(b.ty(floats)).zip(b.program.matrix(ty)) else { return floats };
    let (float, int) = (from.component, to.component);
    let (least, greatest) = if op == Alu::ConvertFToS { (int.sign_bit(), int.sign_bit() - 1) } else { (0, int.mask()) };
    // Both limits are exact as doubles, or round to the power of two that is the first value out of range.
    let (low, high) = (int.signed(least) as f64, greatest as f64 + 1.0);
    let side = |b: &mut Builder, own: Value, is_above: bool| {
        b.formula([own], |[x]| {
            let x = x.resize(if float.bits() < 32 { Scalar::F32 } else { float });
            if is_above { x.ge(high) } else { x.lt(low) }
        })
    };
    let inside = components.map(b, &[floats], |b, own| {
        let (below, above) = (side(b, own[0], false), side(b, own[0], true));
        b.formula([own[0], below, above], |[x, below, above]| x.unless(below | above | x.is_nan(), 0.0))
    });
    let mut sum = emit(b, MatrixOp::Each(op), ty, &[inside]);
    for (is_above, extreme) in [(false, least), (true, greatest)].into_iter().filter(|&(_, extreme)| extreme != 0) {
        let marks = components.map(b, &[floats], |b, own| {
            let is_outside = side(b, own[0], is_above);
            b.formula([own[0], is_outside], |[x, is_outside]| is_outside.select(x.like(1.0), 0.0))
        });
        let (marks, extreme) = (emit(b, MatrixOp::Each(op), ty, &[marks]), b.constant(int.into(), extreme));
        let extremes = emit(b, MatrixOp::Scale, ty, &[marks, extreme]);
        sum = emit(b, MatrixOp::Each(Alu::IAdd), ty, &[sum, extremes]);
    }
    sum
}
