//! Textures and samplers.

use naga::{AtomicFunction, Expression, ImageDimension, ImageQuery, SampleLevel, ScalarKind, TypeInner};
use spirv::{MemorySemantics, Scope};

use super::{Expr, Reader};
use crate::front::spirv::types::Ty;
use crate::image::NAGA_FORMATS;
use crate::ir::{AccessFlags, Alu, Atomic, Handle, ImageArgs, ImageKind, Scalar, Type, Value};
use crate::{Dimension, ImageClass, ImageType, Result, Texel};

fn texel_type(image: ImageType) -> Type {
    Type::Data(image.texel.scalar(), 4)
}

impl Reader<'_, '_> {
    /// The type of a texture or of a sampler.
    pub fn handle_type(&self, inner: &TypeInner) -> Result<Ty> {
        let TypeInner::Image { dim, arrayed, class } = *inner else {
            return Ok(Ty::of_handle(Handle::Sampler { compares: false }, false));
        };
        let dimension = match dim {
            ImageDimension::D1 => Dimension::D1,
            ImageDimension::D2 => Dimension::D2,
            ImageDimension::D3 => Dimension::D3,
            ImageDimension::Cube => Dimension::Cube,
        };
        let sampled = |texel| ImageType::new(ImageClass::Sampled, dimension, texel);
        let image = match class {
            naga::ImageClass::External => {
                return Err(self.unsupported("an external texture", "only a browser has them"));
            }
            naga::ImageClass::Storage { format, .. } => match NAGA_FORMATS.iter().find(|pair| pair.1 == format) {
                Some(&(format, _)) => ImageType::storage(dimension, format),
                None => ImageType::new(ImageClass::Storage, dimension, Texel::Uint64),
            },
            naga::ImageClass::Sampled { kind: ScalarKind::Sint, .. } => sampled(Texel::Sint),
            naga::ImageClass::Sampled { kind: ScalarKind::Uint, .. } => sampled(Texel::Uint),
            naga::ImageClass::Sampled { .. } | naga::ImageClass::Depth { .. } => sampled(Texel::Float),
        };
        let image = ImageType { arrayed, multisampled: class.is_multisampled(), depth: class.is_depth(), ..image };
        Ok(Ty::of_handle(Handle::Image(image), false))
    }

    fn image(&mut self, expression: Expr) -> Result<(ImageType, ImageArgs)> {
        let image = self.type_of(expression)?.image().ok_or_else(|| self.ill_typed())?;
        Ok((image, ImageArgs::new(self.single(expression)?)))
    }

    fn optional(&mut self, expression: Option<Expr>) -> Result<Option<Value>> {
        expression.map(|expression| self.single(expression)).transpose()
    }

    fn as_float(&mut self, expression: Expr) -> Result<Value> {
        Ok(self.convert(expression, naga::Scalar::F32)?[0])
    }

    fn texel(&mut self, image: Expr, coordinate: Expr, layer: Option<Expr>) -> Result<(ImageType, ImageArgs)> {
        let (image, args) = self.image(image)?;
        Ok((image, ImageArgs { coordinate: Some(self.single(coordinate)?), layer: self.optional(layer)?, ..args }))
    }

    pub fn image_store(&mut self, image: Expr, coordinate: Expr, layer: Option<Expr>, value: Expr) -> Result<()> {
        let (_, mut args) = self.texel(image, coordinate, layer)?;
        args.value = Some(self.single(value)?);
        self.blame(spirv::Op::ImageWrite);
        self.b.image(ImageKind::Write(self.texel_flags()), Type::Void, &args);
        Ok(())
    }

    pub fn image_atomic(
        &mut self,
        image: Expr,
        at: (Expr, Option<Expr>),
        function: AtomicFunction,
        operand: Expr,
    ) -> Result<()> {
        let ((_, args), value) = (self.texel(image, at.0, at.1)?, self.single(operand)?);
        let op = super::synchronization::atomic_op(function, self.kind(operand)?);
        self.blame(op.to_spirv());
        let atomic = Atomic { op, scope: Scope::Device, semantics: MemorySemantics::empty() };
        self.b.image(ImageKind::Atomic(atomic), self.b.ty(value), &ImageArgs { value: Some(value), ..args });
        Ok(())
    }

    /// Under Vulkan's memory model, each access must say that barriers order it.
    fn texel_flags(&self) -> AccessFlags {
        AccessFlags { non_private: self.b.program.vulkan_memory_model, ..AccessFlags::default() }
    }

    pub fn image_expression(&mut self, expression: Expr) -> Result<Value> {
        match self.expressions()[expression] {
            Expression::ImageLoad { image, coordinate, array_index, sample, level } => {
                let (image, mut args) = self.texel(image, coordinate, array_index)?;
                (args.sample, args.level) = (self.optional(sample)?, self.optional(level)?);
                let is_storage = image.class == ImageClass::Storage;
                self.blame(if is_storage { spirv::Op::ImageRead } else { spirv::Op::ImageFetch });
                let flags = if is_storage { self.texel_flags() } else { AccessFlags::default() };
                let texel = self.b.image(ImageKind::Read(flags), texel_type(image), &args);
                Ok(if image.depth { self.b.extract(texel, 0) } else { texel })
            }
            Expression::ImageQuery { image, query } => {
                let (image, args) = self.image(image)?;
                self.query(image, args, query)
            }
            _ => self.sample(expression),
        }
    }

    fn query(&mut self, image: ImageType, mut args: ImageArgs, query: ImageQuery) -> Result<Value> {
        self.blame(spirv::Op::ImageQuerySize);
        match query {
            ImageQuery::NumLevels => return Ok(self.b.image(ImageKind::Levels, Type::I32, &args)),
            ImageQuery::NumSamples => return Ok(self.b.image(ImageKind::Samples, Type::I32, &args)),
            ImageQuery::Size { level } => args.level = self.optional(level)?,
            ImageQuery::NumLayers => {}
        }
        let axes = image.dimension.axes();
        let size = self.b.image(ImageKind::Size, Type::Data(Scalar::I32, axes + u8::from(image.arrayed)), &args);
        let lanes = self.b.lanes(size);
        Ok(match (query, lanes.split_at(axes.into())) {
            (ImageQuery::NumLayers, (_, &[layers])) => layers,
            (_, (extent, _)) => self.b.construct(extent),
        })
    }

    fn sample(&mut self, expression: Expr) -> Result<Value> {
        let Expression::ImageSample {
            image,
            sampler,
            gather,
            coordinate,
            array_index,
            offset,
            level,
            depth_ref,
            clamp_to_edge,
        } = self.expressions()[expression]
        else {
            return Err(self.ill_typed());
        };
        let (image, mut args) = self.image(image)?;
        let mut coordinate = self.single(coordinate)?;
        if clamp_to_edge {
            let size = self.query(image, args, ImageQuery::Size { level: None })?;
            coordinate = self.b.formula([coordinate, size], |[coordinate, size]| {
                let half_a_texel = 0.5 / size.convert(Alu::ConvertUToF, Scalar::F32);
                coordinate.max(half_a_texel).min(1.0 - half_a_texel)
            });
        }
        (args.sampler, args.coordinate) = (Some(self.single(sampler)?), Some(coordinate));
        (args.offset, args.reference) = (self.optional(offset)?, self.optional(depth_ref)?);
        args.layer = array_index.map(|layer| self.as_float(layer)).transpose()?;
        if let Some(channel) = gather {
            self.blame(spirv::Op::ImageGather);
            return Ok(self.b.image(ImageKind::Gather(channel as u8), texel_type(image), &args));
        }
        match level {
            SampleLevel::Auto => {}
            SampleLevel::Bias(bias) => args.bias = Some(self.single(bias)?),
            SampleLevel::Zero => args.level = Some(self.b.float(Type::F32, 0.0)),
            SampleLevel::Exact(level) => args.level = Some(self.as_float(level)?),
            SampleLevel::Gradient { x, y } => {
                (args.gradient_x, args.gradient_y) = (Some(self.single(x)?), Some(self.single(y)?))
            }
        }
        let is_implicit = matches!(level, SampleLevel::Auto | SampleLevel::Bias(_));
        self.blame(if is_implicit { spirv::Op::ImageSampleImplicitLod } else { spirv::Op::ImageSampleExplicitLod });
        let texel =
            self.b.image(ImageKind::Sample, if depth_ref.is_some() { Type::F32 } else { texel_type(image) }, &args);
        Ok(if image.depth { self.b.extract(texel, 0) } else { texel })
    }
}
