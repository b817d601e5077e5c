//! The definition of sampling: Vulkan's, with every weight in 32-bit floats.
//!
//! It takes the sampler's settings as values, so one code serves every sampler, and a constant one folds. Levels and
//! texels are visited in loops, so the code fetches in one place only.

use super::cube::{self, Face};
use super::texel::Description;
use super::{Emitter, Expr};
use crate::ir::{Alu, ImageKind, Math, Op, Scalar, Type};
use crate::{AddressMode, Border, Dimension, Encoding, Sampler};

/// Far outside any image, and far from overflowing.
const FAR: f64 = (1u32 << 30) as f64;

/// An image to sample. A position is x, y, and then z or the layer. An axis that the image lacks has the size 1.
pub trait Texels {
    fn levels<'e>(&self, e: Emitter<'e>) -> Expr<'e>;

    /// The level must exist.
    fn size<'e>(&self, level: Expr<'e>) -> [Expr<'e>; 3];

    /// The texel must exist.
    fn load<'e>(&self, position: [Expr<'e>; 3], level: Expr<'e>) -> Expr<'e>;
}

#[derive(Clone, Copy)]
pub enum Detail<'e> {
    Level(Expr<'e>),
    Gradients([Expr<'e>; 2]),
}

/// One operation, with the operands of [`ImageArgs`](crate::ir::ImageArgs).
#[derive(Clone, Copy)]
pub struct Sampling<'a, 'e> {
    pub kind: ImageKind,
    pub image: &'a dyn Texels,
    pub dimension: Dimension,
    /// Of each channel.
    pub scalar: Scalar,
    /// Needed only for a border or a comparison.
    pub format: Option<Description<'e>>,
    /// The first three of [`Sampler::words`].
    pub sampler: [Expr<'e>; 3],
    pub coordinate: Expr<'e>,
    pub layer: Option<Expr<'e>>,
    pub detail: Detail<'e>,
    pub min_level: Option<Expr<'e>>,
    pub offset: Option<Expr<'e>>,
    pub reference: Option<Expr<'e>>,
}

/// Where the sample lies, in any level.
#[derive(Clone, Copy)]
struct Point<'e> {
    /// Within its layer.
    coordinate: Expr<'e>,
    /// Of a cube, the first of its six.
    layer: Expr<'e>,
    face: Option<Expr<'e>>,
}

fn float(integer: Expr) -> Expr {
    integer.convert(Alu::ConvertSToF, Scalar::F32)
}

/// `x`, or `low` for a NaN. Unlike `max` and `min`, it folds.
fn clamp<'e>(x: Expr<'e>, low: Expr<'e>, high: Expr<'e>) -> Expr<'e> {
    let raised = x.gt(low).select(x, low);
    if x.as_constant() == Some(0) && low.as_constant() == Some(0) { x } else { raised.unless(raised.gt(high), high) }
}

/// The sum of `count` weighted texels. One of weight 1 keeps its bits, and one of weight 0 counts for nothing.
fn blend<'e>(count: Expr<'e>, term: impl Fn(Expr<'e>) -> (Expr<'e>, Expr<'e>)) -> Expr<'e> {
    if count.as_constant() == Some(1) {
        return term(count.like(0)).1;
    }
    let start = [count.like(0), count.emitter.constant(Type::Data(Scalar::F32, 4), 0)];
    let step = |[index, sum]: [Expr<'e>; 2]| {
        let (weight, texel) = term(index);
        let added = sum + weight.spread(texel) * texel;
        [index + 1, added.unless(weight.eq(0.0), sum).unless(weight.eq(1.0), texel)]
    };
    count.emitter.iterate(start, |[index, _]| index.ge(count), step)[1]
}

impl<'e> Sampling<'_, 'e> {
    /// A texel, whose first channel holds the result of a comparison. For a level of detail, two floats.
    pub fn result(self) -> Expr<'e> {
        let (e, zero) = (self.coordinate.emitter, self.sampler[0].like(0));
        let size = self.image.size(zero);
        let (point, detail) = self.locate(size[2]);
        if let ImageKind::Gather(channel) = self.kind {
            return self.gather(point, channel);
        }
        let wanted = match detail {
            Detail::Level(level) => level,
            Detail::Gradients(gradients) => {
                let scale = float(self.within_layer(size));
                let [x, y] = gradients.map(|gradient| squared_length(gradient * scale));
                x.max(y).math(Math::Log2) * 0.5
            }
        };
        let [least, most] = [1, 2].map(|at| self.sampler[at].bitcast(Type::F32));
        let least = self.min_level.map_or(least, |own| least.max(own));
        let detail = clamp(wanted, least, most).unless(self.is_set(Sampler::UNNORMALIZED), 0.0);

        // Integers cannot be blended.
        let blends = |field| self.is_set(field) & e.constant(Type::BOOL, u32::from(self.scalar.is_float()));
        let is_linear = detail.gt(0.0).select(blends(Sampler::MIN_FILTER), blends(Sampler::MAG_FILTER));
        let depth = clamp(detail, detail.like(0.0), float(self.image.levels(e) - 1));
        let whole = depth.convert(Alu::ConvertFToU, Scalar::I32);
        let (rest, blends_levels) = (depth - float(whole), blends(Sampler::MIP_FILTER));
        let first = whole + (!blends_levels & rest.gt(0.5)).one_if(Scalar::I32);
        let share = blends_levels.select(rest, 0.0);
        if self.kind == ImageKind::LevelOfDetail {
            return e.vector(&[float(first) + share, wanted]);
        }
        blend(share.gt(0.0).one_if(Scalar::I32) + 1, |index| {
            (share.unless(index.eq(0), 1.0 - share), self.filter(point, first + index, is_linear))
        })
    }

    fn is_set(self, bit: u32) -> Expr<'e> {
        ((self.sampler[0] >> bit) & 1).ne(0)
    }

    fn within_layer(self, size: [Expr<'e>; 3]) -> Expr<'e> {
        self.coordinate.emitter.vector(&size[..self.dimension.axes().into()])
    }

    /// Picks the layer, and for a cube projects the direction and its gradients on a face.
    fn locate(self, layers: Expr<'e>) -> (Point<'e>, Detail<'e>) {
        let faces = if self.dimension == Dimension::Cube { 6u32 } else { 1 };
        let layer = self.layer.map_or(layers.like(0), |layer| {
            layer.math(Math::RoundEven).convert(Alu::ConvertFToU, Scalar::I32).min(layers / faces - 1) * faces
        });
        if self.dimension != Dimension::Cube {
            return (Point { coordinate: self.coordinate, layer, face: None }, self.detail);
        }
        let face = Face::of(self.coordinate);
        let (along, out) = face.split(self.coordinate);
        let (out, projected) = (out.spread(along), along / out.spread(along));
        let detail = match self.detail {
            Detail::Gradients(gradients) => Detail::Gradients(gradients.map(|gradient| {
                let (along, outwards) = face.split(gradient);
                (along - projected * outwards.spread(along)) / out * 0.5
            })),
            level => level,
        };
        (Point { coordinate: projected * 0.5 + 0.5, layer, face: Some(face.index()) }, detail)
    }

    /// The texel with the least coordinates among those round the point, and how far the point lies beyond its centre.
    fn footprint(self, point: Point<'e>, size: Expr<'e>, is_linear: Expr<'e>) -> (Expr<'e>, Expr<'e>) {
        let scaled = (point.coordinate * float(size)).unless(self.is_set(Sampler::UNNORMALIZED), point.coordinate);
        let position = clamp(scaled.unless(is_linear, scaled - 0.5), scaled.like(-FAR), scaled.like(FAR));
        let low = position.math(Math::Floor);
        let index = low.convert(Alu::ConvertFToS, Scalar::I32);
        let mut first = self.offset.map_or(index, |offset| index + offset);
        if point.face.is_some() {
            // Only a linear filter reaches over the edge of a face, and then by one texel.
            first = first.smax(first.like(-1).unless(!is_linear, 0)).smin(size - 1);
        }
        (first, is_linear.select(position - low, 0.0))
    }

    fn filter(self, point: Point<'e>, level: Expr<'e>, is_linear: Expr<'e>) -> Expr<'e> {
        let (e, axes) = (level.emitter, self.dimension.axes());
        let size = self.within_layer(self.image.size(level));
        let (first, share) = self.footprint(point, size, is_linear);
        let product = |factors: Expr<'e>| factors.lanes().skip(1).fold(factors.lane(0), |all, factor| all * factor);
        blend(is_linear.select(level.like(1u32 << axes), 1), |corner| {
            let step = e.vector(&(0..axes).map(|axis| (corner >> u32::from(axis)) & 1).collect::<Vec<_>>());
            let index = first + step;
            let mut weight = product(share.unless(step.eq(0), 1.0 - share));
            if point.face.is_some() {
                // Three texels meet at a corner of the cube, and share the weight of the fourth.
                let beyond = (first + 1).ge(size).select(share, 0.0).unless(first.slt(0), 1.0 - share);
                let is_missing = !index.lt(size).any();
                weight = (weight + product(beyond) / 3.0).unless(is_missing, 0.0);
            }
            (weight, self.texel(point, index, size, level))
        })
    }

    fn gather(self, point: Point<'e>, channel: u8) -> Expr<'e> {
        let (e, level) = (self.coordinate.emitter, self.sampler[0].like(0));
        let size = self.within_layer(self.image.size(level));
        let (first, _) = self.footprint(point, size, e.constant(Type::BOOL, 1));
        let order = e.vector(&[0, 1, 2, 3].map(|lane| level.like(lane)));
        let step = |[lane, gathered]: [Expr<'e>; 2]| {
            // Anticlockwise from the texel with the least x and the greatest y.
            let step = e.vector(&[((lane + 1) >> 1) & 1, lane.like(1) - (lane >> 1)]);
            let value = self.texel(point, first + step, size, level).lane(channel);
            [lane + 1, gathered.unless(order.eq(lane.spread(order)), value.spread(gathered))]
        };
        e.iterate([level, e.constant(Type::Data(self.scalar, 4), 0)], |[lane, _]| lane.ge(4), step)[1]
    }

    /// The texel at an index that may lie outside the level, or the result of comparing it.
    fn texel(self, point: Point<'e>, index: Expr<'e>, size: Expr<'e>, level: Expr<'e>) -> Expr<'e> {
        let e = level.emitter;
        let load = |index: Expr<'e>, layer: Expr<'e>| {
            let mut position = [level.like(0), level.like(0), layer];
            for (slot, lane) in position.iter_mut().zip(index.lanes()) {
                *slot = lane;
            }
            self.image.load(position, level)
        };
        let texel = match point.face {
            Some(face) => {
                let cross = || cube::cross_edge(face, index, size.lane(0));
                let [face, index] = e.rarely(index.ge(size).any(), [face, index], cross);
                load(index, point.layer + face)
            }
            None => {
                let (inside, is_border) = self.wrap(index, size);
                let texel = load(inside, point.layer);
                self.format.map_or(texel, |format| texel.unless(is_border, format.complete(self.border())))
            }
        };
        self.reference.map_or(texel, |reference| self.compare(reference, texel.lane(0)).spread(texel))
    }

    /// The index brought inside by each axis's address mode, and whether the border stands in for that texel.
    fn wrap(self, index: Expr<'e>, size: Expr<'e>) -> (Expr<'e>, Expr<'e>) {
        let e = index.emitter;
        let field = |axis: u8| (self.sampler[0] >> (Sampler::ADDRESS_MODES + 4 * u32::from(axis))) & 15;
        let modes = e.vector(&(0..self.dimension.axes()).map(field).collect::<Vec<_>>());
        let is = |mode: AddressMode| modes.eq(mode as u32);
        let (mirrors, repeats) = (is(AddressMode::MirroredRepeat), is(AddressMode::Repeat));
        let repeated = || {
            let period = size.unless(mirrors, size * 2);
            let phase = index.alu(Alu::SMod, period);
            (mirrors | repeats).select(phase.unless(phase.ge(size), period - 1 - phase), index)
        };
        let wrapped = e.either((mirrors | repeats).any(), repeated, || index);
        let reflected = wrapped.unless(is(AddressMode::MirrorClampToEdge) & index.slt(0), !index);
        (reflected.smax(0).smin(size - 1), (is(AddressMode::ClampToBorder) & index.ge(size)).any())
    }

    fn border(self) -> Expr<'e> {
        let (e, kind) = (self.coordinate.emitter, (self.sampler[0] >> Sampler::BORDER) & 15);
        let one = if self.scalar.is_float() { e.constant(Type::F32, 1.0) } else { e.constant(Type::I32, 1) };
        let colour = kind.eq(Border::OpaqueWhite as u32).select(one, 0);
        e.vector(&[colour, colour, colour, kind.ne(Border::TransparentBlack as u32).select(one, 0)])
    }

    fn compare(self, reference: Expr<'e>, depth: Expr<'e>) -> Expr<'e> {
        let clamped = clamp(reference, depth.like(0.0), depth.like(1.0));
        let reference = self.format.map_or(reference, |format| reference.unless(format.is(Encoding::Unorm), clamped));
        let [less, equal, greater] = [0, 1, 2].map(|bit| self.is_set(Sampler::COMPARE + bit));
        let holds = less & reference.lt(depth) | equal & reference.eq(depth) | greater & reference.gt(depth);
        holds.select(depth.like(1.0), 0.0)
    }
}

fn squared_length(vector: Expr) -> Expr {
    if vector.ty().lanes() == 1 {
        vector * vector
    } else {
        vector.emitter.emit(Op::Alu(Alu::Dot), Type::F32, &[vector, vector])
    }
}
