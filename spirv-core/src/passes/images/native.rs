//! Sampling by the target's own samplers: which operations they can do, and how those are spelt for them.

use super::views::{Element, Need, Place, Views};
use crate::formulas::Expr;
use crate::formulas::sampling::Texels;
use crate::ir::{Alu, Builder, Handle, ImageArgs, ImageKind, Op, Program, Scalar, Type, Value};
use crate::{Dimension, Flavour, Result, Texel};

/// The offsets that every device takes.
const OFFSETS: std::ops::RangeInclusive<i64> = -8..=7;

fn is_zero(program: &Program, value: Option<Value>) -> bool {
    value.is_some_and(|value| program.constant(value) == Some(0))
}

fn is_portable_offset(program: &Program, offset: Value) -> bool {
    program
        .constant_lanes(offset)
        .is_some_and(|lanes| lanes.iter().all(|&bits| OFFSETS.contains(&Scalar::I32.signed(bits))))
}

impl Views<'_> {
    /// Whether the target can do this operation with these two.
    pub fn samples_natively(
        &self,
        program: &Program,
        kind: ImageKind,
        args: &ImageArgs,
        [image, sampler]: [Place; 2],
    ) -> bool {
        // A literal sampler has no descriptor.
        let (Some(image_at), Some(sampler_at)) = (self.descriptor(program, image), self.descriptor(program, sampler))
        else {
            return false;
        };
        let (choice, compares) = (self.choice(image_at), args.reference.is_some());
        let (is_gather, is_wgsl) = (matches!(kind, ImageKind::Gather(_)), self.target.flavour == Flavour::Wgsl);
        let ty = self.bindings[image_at.0].image;
        // WGSL cannot sample integers, but it can gather them.
        let gathers_integers =
            is_gather && self.launcher.is_none() && is_wgsl && ty.is_some_and(|ty| ty.texel != Texel::Float);
        let is_able = if compares { choice.compares } else { choice.filters || gathers_integers && !choice.in_buffer };
        if !is_able || self.is_emulated_sampler(sampler_at) {
            return false;
        }
        if kind == ImageKind::LevelOfDetail && args.gradient_x.is_some() {
            return false;
        }
        if self.keeps_interface() {
            return is_gather || args.offset.is_none_or(|offset| program[offset].op.is_constant());
        }
        let is_implicit = args.level.is_none() && args.gradient_x.is_none() && args.bias.is_none();
        let is_first_level =
            is_zero(program, args.level) || is_zero(program, args.gradient_x) && is_zero(program, args.gradient_y);
        let can_compare = (is_implicit || is_first_level) && ty.is_some_and(|ty| ty.dimension != Dimension::D3);
        args.min_level.is_none()
            && (is_gather || args.offset.is_none_or(|offset| is_portable_offset(program, offset)))
            && (!is_wgsl || kind != ImageKind::LevelOfDetail && (!compares || can_compare))
    }

    pub fn sample_natively(
        &mut self,
        b: &mut Builder,
        (kind, ty): (ImageKind, Type),
        mut args: ImageArgs,
        [image, sampler]: [Place; 2],
    ) -> Result<Value> {
        let (compares, is_wgsl) = (args.reference.is_some(), self.target.flavour == Flavour::Wgsl);
        if is_wgsl && compares && args.gradient_x.is_some() {
            (args.level, args.gradient_x, args.gradient_y) = (Some(b.float(Type::F32, 0.0)), None, None);
        }
        let suits_depth = args.bias.is_none() && args.gradient_x.is_none() && !matches!(kind, ImageKind::Gather(1..));
        let source = self.source(b.program, image, Need::Sampling { compares, suits_depth })?;
        let sampler_var = match b.program[sampler.var].handle() {
            Some(Handle::Image(_)) if self.keeps_interface() => source.var,
            _ if self.keeps_interface() => self.view(b.program, sampler, Handle::Sampler { compares: false }),
            _ => self.view(b.program, sampler, Handle::Sampler { compares }),
        };
        let is_widened = args.coordinate.is_some_and(|it| b.ty(it).lanes() < source.image.dimension.axes());
        let is_shifted = args.offset.is_some_and(|it| !self.keeps_interface() && !is_portable_offset(b.program, it));
        Ok(b.share(|e| {
            if is_widened {
                // A row is a plane that is one texel high.
                let widen = |value: Option<Value>, second: u32| {
                    value.map(|value| e.expr(value)).map(|first| e.vector(&[first, first.like(second)]).value)
                };
                args.coordinate = widen(args.coordinate, 0.5f32.to_bits());
                [args.gradient_x, args.gradient_y, args.offset] =
                    [args.gradient_x, args.gradient_y, args.offset].map(|it| widen(it, 0));
            }
            if let (Some(coordinate), Some(offset)) = (args.coordinate, args.offset.take_if(|_| is_shifted)) {
                // A gather reads the first level only, where an offset is a fixed distance.
                let float = |it| Expr::convert(it, Alu::ConvertSToF, Scalar::F32);
                let size = e.vector(&source.size(e.constant(Type::I32, 0))[..2]);
                args.coordinate = Some((e.expr(coordinate) + float(e.expr(offset)) / float(size)).value);
            }
            let element = if let Element::At(index) = sampler.element { Some(index) } else { None };
            let sampler = Some(e.with(|b| b.emit(Op::Handle(sampler_var), Type::Handle, element.as_slice())));
            source.native(e, kind, ty, |own| ImageArgs { image: own.image, sampler, ..args }).value
        }))
    }
}
