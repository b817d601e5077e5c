//! Instructions on images, of both flavours.

use spirv::{ImageOperands, Op as Spv};

use super::Reader;
use super::values::Val;
use crate::front::expand::Parts;
use crate::ir::{AccessFlags, Alu, Atomic, ImageArgs, ImageKind, Op, Scalar, Type, Value};
use crate::spv::Instruction;
use crate::{Dimension, ImageClass, ImageType, Result, Stage, Texel};

pub fn is_image_instruction(op: Spv) -> bool {
    (Spv::ImageSampleImplicitLod..=Spv::ImageQuerySamples).contains(&op) && op != Spv::Image
}

/// The optional operands that are not simply passed on.
#[derive(Default)]
struct Extras {
    flags: AccessFlags,
    signed: Option<bool>,
    /// An offset for each texel of a gather.
    offsets: Option<Parts>,
}

impl Reader<'_, '_> {
    /// `OpSampledImage` and `OpImage` only regroup handles.
    pub fn regroup_handles(&mut self, inst: &Instruction) -> Result<Val> {
        let mut parts: Parts = self.value_at(inst, 2)?.parts.into_iter().take(1).collect();
        if inst.op == Spv::SampledImage {
            parts.push(self.single_at(inst, 3)?);
        }
        self.typed(inst, self.type_at(inst, 0)?, parts)
    }

    pub fn image_instruction(&mut self, inst: &Instruction) -> Result<Option<Val>> {
        use Spv::*;
        let operand = self.value_at(inst, if inst.op == ImageWrite { 0 } else { 2 })?;
        let image = operand.ty.image().ok_or_else(|| inst.malformed("needs an image"))?;
        let mut args = ImageArgs::new(operand.parts[0]);
        let value = match inst.op {
            ImageWrite => return self.write_texel(inst, image, args).map(|()| None),
            ImageFetch | ImageRead => self.read_texel(inst, image, args)?,
            ImageQuerySize | ImageQuerySizeLod => {
                if inst.op == ImageQuerySizeLod && image.has_levels() {
                    args.level = Some(self.number_at(inst, 3, Scalar::I32)?);
                }
                let lanes = image.dimension.axes() + u8::from(image.arrayed);
                self.b.image(ImageKind::Size, Type::Data(Scalar::I32, lanes), &args)
            }
            ImageQueryLevels if !image.has_levels() => self.b.u32(1),
            ImageQueryLevels => self.b.image(ImageKind::Levels, Type::I32, &args),
            ImageQuerySamples => self.b.image(ImageKind::Samples, Type::I32, &args),
            ImageQueryFormat | ImageQueryOrder => {
                return Err(self.unsupported("a kernel cannot ask for an image's format; pass it as an argument"));
            }
            _ => {
                args.sampler = Some(*operand.parts.get(1).ok_or_else(|| inst.malformed("needs a sampled image"))?);
                self.sample(inst, image, args)?
            }
        };
        self.fitted_result(inst, value).map(Some)
    }

    /// `value` with the lanes and the width that the instruction declares.
    fn fitted_result(&mut self, inst: &Instruction, value: Value) -> Result<Val> {
        let result = self.type_at(inst, 0)?;
        let (scalar, count) = self.result_data(inst)?;
        let mut lanes = self.b.lanes(value);
        lanes.resize(count.into(), self.b.constant(self.b.ty(value).with_lanes(1), 0));
        let value = self.b.construct(&lanes);
        let value = self.b.convert(if scalar.is_float() { Alu::FConvert } else { Alu::UConvert }, value, scalar);
        self.typed(inst, result, [value].into())
    }

    fn result_data(&self, inst: &Instruction) -> Result<(Scalar, u8)> {
        self.type_at(inst, 0)?
            .single()
            .and_then(Type::data)
            .ok_or_else(|| inst.malformed("must give a scalar or a vector"))
    }

    /// The texel that holds channels of type `scalar`.
    fn texel_type(scalar: Scalar, image: ImageType) -> Type {
        let is_wide = matches!(image.texel, Texel::Sint64 | Texel::Uint64);
        Type::Data(
            if scalar.is_float() {
                Scalar::F32
            } else if is_wide {
                Scalar::I64
            } else {
                Scalar::I32
            },
            4,
        )
    }

    /// An operand as 32-bit floats or integers, whichever numbers it has.
    fn number_at(&mut self, inst: &Instruction, at: usize, wanted: Scalar) -> Result<Value> {
        let value = self.single_at(inst, at)?;
        Ok(self.as_number(value, wanted))
    }

    fn as_number(&mut self, value: Value, wanted: Scalar) -> Value {
        let conversion = match (self.b.ty(value).scalar().is_float(), wanted.is_float()) {
            (true, true) => Alu::FConvert,
            (true, false) => Alu::ConvertFToS,
            (false, true) => Alu::ConvertSToF,
            (false, false) => Alu::SConvert,
        };
        self.b.convert(conversion, value, wanted)
    }

    /// Splits a point into `axes` coordinates and perhaps a layer. Further lanes mean nothing.
    fn split_point(
        &mut self,
        inst: &Instruction,
        point: Value,
        axes: u8,
        has_layer: bool,
        args: &mut ImageArgs,
    ) -> Result<()> {
        let lanes = self.b.lanes(point);
        let used = lanes.get(..usize::from(axes + u8::from(has_layer)));
        let (within, layer) = used.ok_or_else(|| inst.malformed("has too few coordinates"))?.split_at(axes.into());
        (args.coordinate, args.layer) = (Some(self.b.construct(within)), layer.first().copied());
        Ok(())
    }

    /// Reads the integer coordinate at `at`, and the optional operands from `rest` on.
    fn locate_texel(
        &mut self,
        inst: &Instruction,
        [at, rest]: [usize; 2],
        image: ImageType,
        args: &mut ImageArgs,
    ) -> Result<Extras> {
        let point = self.number_at(inst, at, Scalar::I32)?;
        self.split_point(inst, point, image.dimension.axes(), image.has_layers(), args)?;
        let extras = self.optional_operands(inst, rest, image, args)?;
        if let (Some(coordinate), Some(offset)) = (args.coordinate, args.offset.take()) {
            args.coordinate = Some(self.b.add(coordinate, offset));
        }
        match args.level.filter(|_| !image.has_levels()) {
            Some(level) if self.b.program.constant(level) == Some(0) => args.level = None,
            Some(_) => return Err(self.unsupported("a storage image has one level; bind a view of the level instead")),
            None => {}
        }
        Ok(extras)
    }

    fn move_texel(&mut self, kind: ImageKind, signed: Option<bool>, ty: Type, args: &ImageArgs) -> Value {
        let (mut op, operands) = args.encode(kind);
        op.signed = signed;
        self.b.emit(Op::Image(op), ty, &operands)
    }

    fn read_texel(&mut self, inst: &Instruction, image: ImageType, mut args: ImageArgs) -> Result<Value> {
        let Extras { flags, signed, .. } = self.locate_texel(inst, [3, 4], image, &mut args)?;
        let ty = Self::texel_type(self.result_data(inst)?.0, image);
        let flags = if image.class == ImageClass::Storage { flags } else { AccessFlags::default() };
        Ok(self.move_texel(ImageKind::Read(flags), signed, ty, &args))
    }

    fn write_texel(&mut self, inst: &Instruction, image: ImageType, mut args: ImageArgs) -> Result<()> {
        let Extras { flags, signed, .. } = self.locate_texel(inst, [1, 3], image, &mut args)?;
        let given = self.single_at(inst, 2)?;
        let scalar = Self::texel_type(self.b.ty(given).scalar(), image).scalar();
        let given =
            if image.texel == Texel::Uint { self.b.resize(given, scalar) } else { self.as_number(given, scalar) };
        let mut lanes = self.b.lanes(given);
        lanes.resize(4, self.b.constant(scalar.into(), 0));
        args.value = Some(self.b.construct(&lanes));
        self.move_texel(ImageKind::Write(flags), signed, Type::Void, &args);
        Ok(())
    }

    fn sample(&mut self, inst: &Instruction, image: ImageType, mut args: ImageArgs) -> Result<Value> {
        use Spv::*;
        let projects = (ImageSampleProjImplicitLod..=ImageSampleProjDrefExplicitLod).contains(&inst.op);
        let compares = matches!(inst.op, ImageSampleDrefImplicitLod | ImageSampleDrefExplicitLod | ImageDrefGather)
            || matches!(inst.op, ImageSampleProjDrefImplicitLod | ImageSampleProjDrefExplicitLod);
        let axes = if image.dimension == Dimension::Cube { 3 } else { image.dimension.axes() };
        let given = self.single_at(inst, 3)?;
        let point = self.as_number(given, Scalar::F32);
        self.split_point(inst, point, axes, projects || image.arrayed && inst.op != ImageQueryLod, &mut args)?;
        if inst.op == ImageQueryLod && self.b.program.stage != Stage::Fragment {
            return Err(self.unsupported("only a fragment shader has the derivatives that it needs"));
        }
        if inst.op == ImageQueryLod {
            return Ok(self.b.image(ImageKind::LevelOfDetail, Type::Data(Scalar::F32, 2), &args));
        }
        args.reference = compares.then(|| self.number_at(inst, 4, Scalar::F32)).transpose()?;
        if let Some(divisor) = args.layer.take_if(|_| projects) {
            for value in [&mut args.coordinate, &mut args.reference].into_iter().flatten() {
                let divisor = self.b.broadcast(divisor, self.b.ty(*value).lanes());
                *value = self.b.fdiv(*value, divisor);
            }
        }
        let is_gather = matches!(inst.op, ImageGather | ImageDrefGather);
        let extras = self.optional_operands(inst, 4 + usize::from(compares || is_gather), image, &mut args)?;
        let texel = Self::texel_type(self.result_data(inst)?.0, image);
        if is_gather {
            return self.gather(inst, texel, args, extras.offsets);
        }
        if args.level.is_none() && args.gradient_x.is_none() && self.b.program.stage != Stage::Fragment {
            // As GLSL defines it, with no neighbours the level of detail is 0.
            let level = args.bias.take().unwrap_or_else(|| self.b.float(Type::F32, 0.0));
            args.level = Some(level);
        }
        if let (Some(level), Some(least)) = (args.level, args.min_level) {
            (args.level, args.min_level) =
                (Some(self.b.formula([level, least], |[level, least]| level.max(least))), None);
        }
        Ok(self.move_texel(ImageKind::Sample, extras.signed, if compares { Type::F32 } else { texel }, &args))
    }

    fn gather(&mut self, inst: &Instruction, texel: Type, args: ImageArgs, offsets: Option<Parts>) -> Result<Value> {
        if args.level.or(args.bias).is_some() {
            return Err(self.unsupported("a gather reads the first level, and takes no other"));
        }
        let channel = if args.reference.is_some() { 0 } else { self.constant_at(inst, 4)? };
        let kind = ImageKind::Gather(channel.min(u8::MAX.into()) as u8);
        let Some(offsets) = offsets else { return Ok(self.b.image(kind, texel, &args)) };
        // Each offset picks the corner with the least coordinates, which a gather gives last.
        let corners: Parts = (offsets.into_iter())
            .map(|offset| {
                let gathered = self.b.image(kind, texel, &ImageArgs { offset: Some(offset), ..args });
                self.b.extract(gathered, 3)
            })
            .collect();
        Ok(self.b.construct(&corners))
    }

    fn optional_operands(
        &mut self,
        inst: &Instruction,
        at: usize,
        image: ImageType,
        args: &mut ImageArgs,
    ) -> Result<Extras> {
        let mut extras = Extras::default();
        if inst.operands.len() <= at {
            return Ok(extras);
        }
        let mask = inst.enumerant(at, ImageOperands::from_bits)?;
        let mut next = at + 1;
        // They follow in the order of their bits.
        for bit in (0..32).map(|bit| ImageOperands::from_bits_retain(1 << bit)).filter(|&bit| mask.contains(bit)) {
            let mut taken = 1;
            match bit {
                ImageOperands::BIAS => args.bias = Some(self.number_at(inst, next, Scalar::F32)?),
                ImageOperands::LOD => {
                    args.level = Some(self.number_at(inst, next, args.sampler.map_or(Scalar::I32, |_| Scalar::F32))?);
                }
                ImageOperands::GRAD => {
                    let lanes = args.coordinate.map_or(1, |coordinate| self.b.ty(coordinate).lanes());
                    args.gradient_x = Some(self.lanes_at(inst, next, Type::Data(Scalar::F32, lanes))?);
                    args.gradient_y = Some(self.lanes_at(inst, next + 1, Type::Data(Scalar::F32, lanes))?);
                    taken = 2;
                }
                ImageOperands::CONST_OFFSET | ImageOperands::OFFSET => {
                    args.offset = Some(self.lanes_at(inst, next, Type::Data(Scalar::I32, image.dimension.axes()))?);
                }
                ImageOperands::CONST_OFFSETS | ImageOperands::OFFSETS => {
                    let offsets = Some(self.value_at(inst, next)?.parts).filter(|offsets| offsets.len() == 4);
                    extras.offsets = Some(offsets.ok_or_else(|| inst.malformed("needs four offsets"))?);
                }
                ImageOperands::SAMPLE => args.sample = Some(self.number_at(inst, next, Scalar::I32)?),
                ImageOperands::MIN_LOD => args.min_level = Some(self.number_at(inst, next, Scalar::F32)?),
                ImageOperands::MAKE_TEXEL_AVAILABLE | ImageOperands::MAKE_TEXEL_VISIBLE => {
                    extras.flags.coherent = Some(self.scope_at(inst, next)?);
                }
                ImageOperands::NON_PRIVATE_TEXEL => (extras.flags.non_private, taken) = (true, 0),
                ImageOperands::VOLATILE_TEXEL => (extras.flags.volatile, taken) = (true, 0),
                ImageOperands::SIGN_EXTEND if image.texel == Texel::Uint => return Err(self.other_sign()),
                ImageOperands::ZERO_EXTEND if image.texel == Texel::Sint => return Err(self.other_sign()),
                ImageOperands::SIGN_EXTEND | ImageOperands::ZERO_EXTEND => {
                    (extras.signed, taken) = (Some(bit == ImageOperands::SIGN_EXTEND), 0);
                }
                ImageOperands::NONTEMPORAL => taken = 0,
                other => return Err(self.unsupported(format!("the image operand {other:?} is not supported"))),
            }
            next += taken;
        }
        Ok(extras)
    }

    fn other_sign(&self) -> crate::Error {
        self.unsupported("it takes the texels for integers of another sign than the image's type says")
    }

    /// The first lanes of an operand.
    fn lanes_at(&mut self, inst: &Instruction, at: usize, ty: Type) -> Result<Value> {
        let value = self.number_at(inst, at, ty.scalar())?;
        let lanes = self.b.lanes(value);
        let used = lanes.get(..ty.lanes().into()).ok_or_else(|| inst.malformed("has an operand with too few lanes"))?;
        Ok(self.b.construct(used))
    }

    /// The operands that name a texel, if `pointer` is the id of an `OpImageTexelPointer`. Only an atomic may use one, so
    /// it is read there.
    pub fn pointed_texel(&mut self, pointer: u32) -> Result<Option<ImageArgs>> {
        let mut definition = self.index.definition(pointer);
        if let Some(copy) = definition.filter(|inst| inst.op == Spv::CopyObject) {
            definition = self.index.definition(copy.word(2)?);
        }
        let Some(inst) = definition.filter(|inst| inst.op == Spv::ImageTexelPointer) else { return Ok(None) };
        let variable = self.pointer_at(&inst, 2)?;
        let image = self.pointee(&inst, &variable.ty)?.image().ok_or_else(|| inst.malformed("needs an image"))?;
        let handle = self.handles_at(&inst, &variable)?[0];
        let (mut args, point) = (ImageArgs::new(handle), self.number_at(&inst, 3, Scalar::I32)?);
        self.split_point(&inst, point, image.dimension.axes(), image.has_layers(), &mut args)?;
        args.sample = image.multisampled.then(|| self.number_at(&inst, 4, Scalar::I32)).transpose()?;
        Ok(Some(args))
    }

    /// An atomic on that texel, with the operands that follow its pointer.
    pub fn texel_atomic(&mut self, atomic: Atomic, ty: Type, texel: ImageArgs, values: &[Value]) -> Value {
        let args = ImageArgs { value: values.first().copied(), comparator: values.get(1).copied(), ..texel };
        self.b.image(ImageKind::Atomic(atomic), ty, &args)
    }
}
