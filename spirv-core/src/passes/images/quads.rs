//! Keeps an implicit level of detail right when the operation goes under a branch, or into a function.

use crate::ir::{Axis, Builder, ImageArgs, ImageKind, Inst, Math, Op, Precision, Type};

/// The operation with explicit gradients, if it takes derivatives. It then means the same in any control flow.
pub fn with_gradients(b: &mut Builder, inst: &Inst) -> Inst {
    let Some((op, args @ ImageArgs { coordinate: Some(coordinate), .. })) =
        inst.as_image().filter(|it| it.0.takes_derivatives())
    else {
        return inst.clone();
    };
    let scale = args.bias.map(|bias| {
        let scale = b.math(Math::Exp2, Type::F32, &[bias]);
        b.broadcast(scale, b.ty(coordinate).lanes())
    });
    let [gradient_x, gradient_y] = [Axis::X, Axis::Y].map(|axis| {
        let gradient = b.derivative(axis, Precision::Any, coordinate);
        Some(scale.map_or(gradient, |scale| b.fmul(gradient, scale)))
    });
    let (op, args) = ImageArgs { bias: None, gradient_x, gradient_y, ..args }.encode(op.kind);
    Inst { op: Op::Image(op), args, ..inst.clone() }
}

/// The operation, for a choice among images. If it still takes derivatives, it must run on each of them, since not
/// every target has gradients for a comparison, and none for a query.
pub fn for_choice(b: &mut Builder, inst: &Inst) -> Inst {
    match inst.as_image() {
        Some((op, args)) if op.kind == ImageKind::Sample && args.reference.is_none() => with_gradients(b, inst),
        _ => inst.clone(),
    }
}
