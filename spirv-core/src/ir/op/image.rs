//! The operations on images.
//!
//! A texel is named by a `coordinate` within a layer, a `layer`, and a `level`. Where they are integers, a cube is six
//! layers. A read outside the image gives zeros in all four channels, and a write or an atomic there changes nothing.
//! `formulas::sampling` defines sampling, and `formulas::texel` the formats.

use super::{AccessFlags, Atomic, AtomicOp, Effect, Op};
use crate::ir::{Args, Builder, Inst, Program, Scalar, Type, Value};
use crate::{Access, Dimension, ImageClass, ImageType, ImageUse, Sampler, Texel};

/// What a variable of [`Space::Handle`](crate::ir::Space) holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Handle {
    /// If it is combined, it serves as its own sampler.
    Image(ImageType),
    /// Only WGSL tells the two kinds apart.
    Sampler { compares: bool },
    /// A sampler whose settings stand in the module. It is bound nowhere.
    Literal(Sampler),
    /// What a ray query searches. Only instructions that pass through take it.
    AccelerationStructure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageKind {
    /// A filtered texel, or with a `reference` the filtered result of comparing. With neither a `level` nor gradients,
    /// the level follows from the derivatives of the coordinate.
    Sample,
    /// This channel of each of the four texels that a linear filter would blend in the first level, or with a
    /// `reference` the result of each comparison.
    Gather(u8),
    /// The level that `Sample` would read, and its level of detail before any clamp.
    LevelOfDetail,
    Read(AccessFlags),
    Write(AccessFlags),
    /// Gives the old value, unless it is a store.
    Atomic(Atomic),
    /// The size of a level along each axis, and then the layers or the cubes of an array. Zeros if there is no such level.
    Size,
    Levels,
    Samples,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageOp {
    pub kind: ImageKind,
    /// Whether integer channels are signed, where the instruction says so. A Kernel module's types do not.
    pub signed: Option<bool>,
    /// A bit for each optional operand that it has, in the order of [`ImageArgs`].
    present: u16,
}

macro_rules! operands {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// The operands of an [`Op::Image`], by name.
        #[derive(Clone, Copy, Debug)]
        pub struct ImageArgs {
            /// A pointer to its variable, until `resolve_handles` makes it an [`Op::Handle`].
            pub image: Value,
            $($(#[$doc])* pub $name: Option<Value>,)*
        }

        /// The position of each optional operand's bit.
        #[expect(non_camel_case_types, reason = "named as the fields are")]
        enum Bit { $($name,)* }

        impl ImageArgs {
            pub fn new(image: Value) -> Self {
                Self { image, $($name: None,)* }
            }

            /// The operands of an instruction whose operation is `op`.
            pub fn of(op: ImageOp, args: &[Value]) -> Self {
                let mut rest = args[1..].iter().copied();
                Self { image: args[0], $($name: op.has(Bit::$name).then(|| rest.next()).flatten(),)* }
            }

            /// Each operand that is present, in order.
            pub fn named(&self) -> impl Iterator<Item = (&'static str, Value)> + use<> {
                let all = [("image", Some(self.image)), $((stringify!($name), self.$name),)*];
                all.into_iter().filter_map(|(name, value)| Some((name, value?)))
            }

            fn present(&self) -> u16 {
                0 $(| u16::from(self.$name.is_some()) << Bit::$name as u16)*
            }
        }
    };
}

operands! {
    /// As `image`.
    sampler,
    /// Floats where there is a sampler, and for a cube a direction. Otherwise integers.
    coordinate,
    /// A float where there is a sampler, which is rounded and clamped. It then counts whole cubes.
    layer,
    /// A float where there is a sampler. Otherwise an integer, which is 0 if it is missing.
    level,
    /// Added to an implicit level.
    bias,
    /// The change in the coordinate from one pixel to the next.
    gradient_x,
    gradient_y,
    /// Whole texels, added to a sampled position in each level.
    offset,
    /// The least level of detail, beside the sampler's own.
    min_level,
    /// The depth to compare each texel with.
    reference,
    /// Which sample of a multisampled texel.
    sample,
    /// The texel to write, or an atomic's operand.
    value,
    comparator,
}

impl ImageOp {
    fn has(self, bit: Bit) -> bool {
        self.present >> bit as u16 & 1 != 0
    }

    pub fn name(self) -> &'static str {
        match self.kind {
            ImageKind::Sample => "image_sample",
            ImageKind::Gather(_) => "image_gather",
            ImageKind::LevelOfDetail => "image_level_of_detail",
            ImageKind::Read(_) => "image_read",
            ImageKind::Write(_) => "image_write",
            ImageKind::Atomic(_) => "image_atomic",
            ImageKind::Size => "image_size",
            ImageKind::Levels => "image_levels",
            ImageKind::Samples => "image_samples",
        }
    }

    pub fn effect(self) -> Effect {
        match self.kind {
            ImageKind::Write(_) | ImageKind::Atomic(_) => Effect::Writes,
            ImageKind::Read(flags) if flags.volatile => Effect::Writes,
            // Even a size must stay beside its handle.
            _ => Effect::Reads,
        }
    }

    /// Whether its level of detail follows from the neighbouring invocations of a quad.
    pub fn takes_derivatives(self) -> bool {
        matches!(self.kind, ImageKind::Sample | ImageKind::LevelOfDetail)
            && !self.has(Bit::level)
            && !self.has(Bit::gradient_x)
    }

    /// What it does to texels.
    pub fn access(self) -> Access {
        let (read, write) = match self.kind {
            ImageKind::Sample | ImageKind::Gather(_) | ImageKind::Read(_) => (true, false),
            ImageKind::Write(_) => (false, true),
            ImageKind::Atomic(_) => (true, true),
            ImageKind::LevelOfDetail | ImageKind::Size | ImageKind::Levels | ImageKind::Samples => (false, false),
        };
        Access { read, write }
    }

    pub fn uses(self) -> ImageUse {
        let (has_sampler, compares) = (self.has(Bit::sampler), self.has(Bit::reference));
        let atomics = matches!(self.kind, ImageKind::Atomic(_));
        ImageUse { samples: has_sampler && !compares, compares, atomics, ..ImageUse::default() }
    }

    /// Whether the operands and the result suit the operation, and suit the image once that is known.
    pub fn admits(self, program: &Program, result: Type, args: &[Value]) -> bool {
        if args.len() != 1 + self.present.count_ones() as usize {
            return false;
        }
        let args = ImageArgs::of(self, args);
        let is_handle = |value: Value| matches!(program[value].ty, Type::Pointer | Type::Handle);
        let (is_sampled, number) = (args.sampler.is_some(), args.sampler.map_or(Scalar::I32, |_| Scalar::F32));
        let is = |value: Option<Value>, ty: Type| value.is_none_or(|value| program[value].ty == ty);
        let fits_any_image = is_handle(args.image)
            && args.sampler.is_none_or(is_handle)
            && self.has_its_operands()
            && [args.layer, args.level].into_iter().all(|value| is(value, number.into()))
            && [args.bias, args.min_level, args.reference].into_iter().all(|value| is(value, Type::F32))
            && is(args.sample, Type::I32);
        let Some(image) = program.image_type(args.image).filter(|_| fits_any_image) else {
            return fits_any_image && program[args.image].ty == Type::Pointer;
        };

        let axes = image.dimension.axes();
        let point = Type::Data(number, if is_sampled && image.dimension == Dimension::Cube { 3 } else { axes });
        let has_layer =
            if is_sampled { image.arrayed && self.kind != ImageKind::LevelOfDetail } else { image.has_layers() };
        let is_channel = |ty: Type| ty.scalar() == image.texel.scalar();
        let is_texel = |ty: Type| is_channel(ty) && ty.lanes() == 4;
        let is_storage = image.class == ImageClass::Storage;
        let is_attachment = matches!(image.class, ImageClass::Attachment(_));
        let fits_kind = match self.kind {
            ImageKind::Sample if args.reference.is_some() => result == Type::F32 && image.texel == Texel::Float,
            ImageKind::Sample | ImageKind::Read(_) => is_texel(result),
            ImageKind::Gather(channel) => is_texel(result) && channel < 4 && axes == 2,
            ImageKind::LevelOfDetail => result == Type::Data(Scalar::F32, 2),
            ImageKind::Write(_) => {
                is_storage && result == Type::Void && args.value.is_some_and(|it| is_texel(program[it].ty))
            }
            ImageKind::Atomic(atomic) => {
                let values: Vec<Type> =
                    args.value.into_iter().chain(args.comparator).map(|it| program[it].ty).collect();
                let accessed = values.first().copied().unwrap_or(result);
                let moves_bits = atomic.op.combiner().is_none() && accessed == Type::I32 && image.texel == Texel::Float;
                let fits_texel = is_channel(accessed) || moves_bits && atomic.op != AtomicOp::CompareExchange;
                is_storage && atomic.op.admits(result, &values) && fits_texel
            }
            ImageKind::Size => !is_attachment && result == Type::Data(Scalar::I32, axes + u8::from(image.arrayed)),
            ImageKind::Levels => image.has_levels() && result == Type::I32,
            ImageKind::Samples => image.multisampled && !is_attachment && result == Type::I32,
        };
        let is_sampler = |sampler| match program.handle(sampler) {
            Some(Handle::Image(own)) => {
                own.class == ImageClass::Combined && program[sampler].op == program[args.image].op
            }
            other => other.is_some(),
        };
        fits_kind
            && args.sampler.is_none_or(|sampler| image.has_levels() && is_sampler(sampler))
            && [args.coordinate, args.gradient_x, args.gradient_y].into_iter().all(|value| is(value, point))
            && is(args.offset, Type::Data(Scalar::I32, axes))
            && (args.offset.is_none() || image.dimension != Dimension::Cube)
            && (args.level.is_none() || image.has_levels())
            && args
                .coordinate
                .is_none_or(|_| args.layer.is_some() == has_layer && args.sample.is_some() == image.multisampled)
    }

    /// Whether it has the operands that its kind needs, and none that it cannot take.
    fn has_its_operands(self) -> bool {
        use Bit::*;
        let set = |bits: &[u16]| bits.iter().fold(0u16, |all, bit| all | 1 << bit);
        macro_rules! bits { ($($bit:ident),*) => { set(&[$($bit as u16),*]) }; }
        let (needed, optional) = match self.kind {
            ImageKind::Sample if self.has(level) => {
                (bits!(sampler, coordinate, level), bits!(layer, offset, reference))
            }
            ImageKind::Sample if self.has(gradient_x) => {
                (bits!(sampler, coordinate, gradient_x, gradient_y), bits!(layer, offset, reference, min_level))
            }
            ImageKind::Sample => (bits!(sampler, coordinate), bits!(layer, offset, reference, min_level, bias)),
            ImageKind::Gather(_) => (bits!(sampler, coordinate), bits!(layer, offset, reference)),
            ImageKind::LevelOfDetail => (bits!(sampler, coordinate), bits!(gradient_x, gradient_y)),
            ImageKind::Read(_) => (bits!(coordinate), bits!(layer, level, sample)),
            ImageKind::Write(_) => (bits!(coordinate, value), bits!(layer, sample)),
            ImageKind::Atomic(_) => (bits!(coordinate), bits!(layer, sample, value, comparator)),
            ImageKind::Size => (0, bits!(level)),
            ImageKind::Levels | ImageKind::Samples => (0, 0),
        };
        self.present & !optional == needed
    }
}

impl ImageArgs {
    pub fn encode(&self, kind: ImageKind) -> (ImageOp, Args) {
        (ImageOp { kind, signed: None, present: self.present() }, self.named().map(|(_, value)| value).collect())
    }
}

impl Inst {
    /// The operation and its named operands, if it is one on an image.
    pub fn as_image(&self) -> Option<(ImageOp, ImageArgs)> {
        if let Op::Image(op) = self.op { Some((op, ImageArgs::of(op, &self.args))) } else { None }
    }
}

impl Builder<'_> {
    pub fn image(&mut self, kind: ImageKind, ty: Type, args: &ImageArgs) -> Value {
        let (op, values) = args.encode(kind);
        self.emit(Op::Image(op), ty, &values)
    }
}

impl Program {
    /// What an [`Op::Handle`] names.
    pub fn handle(&self, value: Value) -> Option<Handle> {
        if let Op::Handle(var) = self[value].op { self[var].handle() } else { None }
    }

    /// The same, if it is an image.
    pub fn image_type(&self, value: Value) -> Option<ImageType> {
        if let Handle::Image(image) = self.handle(value)? { Some(image) } else { None }
    }
}
