//! Between directions and the faces of a cube, as Vulkan lays them out.

use super::Expr;
use crate::ir::{Alu, Scalar};

/// The face that a direction points at. A tie goes to z, and then to y.
#[derive(Clone, Copy)]
pub struct Face<'e> {
    is_y: Expr<'e>,
    is_z: Expr<'e>,
    is_negative: Expr<'e>,
}

impl<'e> Face<'e> {
    pub fn of(direction: Expr<'e>) -> Self {
        let [x, y, z] = [0, 1, 2].map(|axis| direction.lane(axis));
        let is_z = z.abs().ge(x.abs().max(y.abs()));
        let is_y = !is_z & y.abs().ge(x.abs());
        Self { is_y, is_z, is_negative: x.unless(is_y, y).unless(is_z, z).lt(0.0) }
    }

    /// Its layer.
    pub fn index(self) -> Expr<'e> {
        let [is_y, is_z, is_negative] = [self.is_y, self.is_z, self.is_negative].map(|it| it.one_if(Scalar::I32));
        (is_z << 2) | (is_y << 1) | is_negative
    }

    /// A vector's two components along the face, and its component out of it.
    pub fn split(self, vector: Expr<'e>) -> (Expr<'e>, Expr<'e>) {
        let [x, y, z] = [0, 1, 2].map(|axis| vector.lane(axis));
        let signed = |value: Expr<'e>| value.unless(self.is_negative, -value);
        let across = signed(-z).unless(self.is_y, x).unless(self.is_z, signed(x));
        let down = (-y).unless(self.is_y, signed(z));
        (vector.emitter.vector(&[across, down]), signed(x.unless(self.is_y, y).unless(self.is_z, z)))
    }
}

/// The face and the texel that adjoin a face of `size` texels, at an `index` one step beyond its edge. Beyond a corner,
/// it is one of the three that meet there.
pub fn cross_edge<'e>(face: Expr<'e>, index: Expr<'e>, size: Expr<'e>) -> [Expr<'e>; 2] {
    // In half texels from the centre of the cube, every centre of a texel has whole coordinates.
    let float = |it: Expr<'e>| it.convert(Alu::ConvertSToF, Scalar::F32);
    let (e, edge, last) = (face.emitter, float(size), float(size - 1));
    let [across, down] = [0, 1].map(|axis| float(index.lane(axis) * 2 + 1 - size));
    let reach = across.abs().gt(edge).select(last, edge);
    let (across, down) = (across.max(-edge).min(edge), down.max(-reach).min(reach));

    let signed = |value: Expr<'e>| value.unless((face & 1).ne(0), -value);
    let on_x = e.vector(&[signed(last), -down, signed(-across)]);
    let on_y = e.vector(&[across, signed(last), signed(down)]);
    let on_z = e.vector(&[signed(across), -down, signed(last)]);
    let direction = on_x.unless(face.ge(2), on_y).unless(face.ge(4), on_z);

    let neighbour = Face::of(direction);
    let along = neighbour.split(direction).0;
    [neighbour.index(), (along + last.spread(along)).convert(Alu::ConvertFToS, Scalar::I32) >> 1]
}
