//! Textures and samplers. `lower_images` has left only what WGSL can spell.

use naga::{Expression, ImageDimension, ImageQuery, MathFunction, SampleLevel, ScalarKind, Statement, StorageAccess};
use naga::{StorageFormat, SwizzleComponent, TypeInner};

use super::function::{Expr, Writer, Written};
use super::globals;
use crate::ir::{Handle, ImageArgs, ImageKind, Scalar, Type, Value, Variable};
use crate::{Dimension, Format, ImageClass, ImageType, Result, Texel};

/// The type of a variable that holds `handle`, if WGSL has one.
pub fn handle_type(variable: &Variable, handle: Handle) -> Option<TypeInner> {
    let image = match handle {
        Handle::Image(image) => image,
        Handle::AccelerationStructure => return None,
        Handle::Sampler { compares } => return Some(TypeInner::Sampler { comparison: compares }),
        Handle::Literal(_) => return None,
    };
    let dim = match image.dimension {
        Dimension::D1 => ImageDimension::D1,
        Dimension::D2 => ImageDimension::D2,
        Dimension::D3 => ImageDimension::D3,
        Dimension::Cube => ImageDimension::Cube,
        Dimension::Buffer => return None,
    };
    let multi = image.multisampled;
    let class = match image.texel {
        _ if image.class == ImageClass::Storage => {
            let mut access = StorageAccess::empty();
            access.set(StorageAccess::LOAD, variable.readable);
            access.set(StorageAccess::STORE, variable.writable);
            naga::ImageClass::Storage { format: storage_format(image.format?)?, access }
        }
        _ if image.depth => naga::ImageClass::Depth { multi },
        Texel::Sint => naga::ImageClass::Sampled { kind: ScalarKind::Sint, multi },
        Texel::Uint => naga::ImageClass::Sampled { kind: ScalarKind::Uint, multi },
        _ => naga::ImageClass::Sampled { kind: ScalarKind::Float, multi },
    };
    Some(TypeInner::Image { dim, arrayed: image.arrayed, class })
}

fn storage_format(format: Format) -> Option<StorageFormat> {
    crate::image::NAGA_FORMATS.iter().find(|pair| pair.0 == format).map(|pair| pair.1)
}

impl Writer<'_> {
    fn handle(&mut self, handle: Value) -> Option<Expr> {
        let global = *self.globals.handles.get(&self.program[handle].op.variable()?)?;
        Some(self.add(Expression::GlobalVariable(global)))
    }

    pub fn image(&mut self, value: Value) -> Result<Option<Written>> {
        let inst = &self.program[value];
        let found = inst
            .as_image()
            .and_then(|(op, args)| Some((op, args, self.program.image_type(args.image)?, self.handle(args.image)?)));
        let (op, args, ty, image) = found.ok_or_else(|| self.no_form(value))?;
        let signed = ty.texel == Texel::Sint;
        let expression = match (op.kind, args.coordinate, args.value) {
            (ImageKind::Size, ..) => return Ok(Some(self.size(image, ty, args.level).into())),
            (ImageKind::Levels, ..) => return Ok(Some(self.query(image, ImageQuery::NumLevels).into())),
            (ImageKind::Samples, ..) => return Ok(Some(self.query(image, ImageQuery::NumSamples).into())),
            (ImageKind::Write(_), Some(coordinate), Some(texel)) => {
                let (coordinate, array_index) = (self.operand(coordinate, false), self.optional(args.layer));
                let value = self.operand(texel, signed);
                self.push(Statement::ImageStore { image, coordinate, array_index, value });
                return Ok(None);
            }
            (ImageKind::Read(_), Some(coordinate), _) => {
                let coordinate = self.operand(coordinate, false);
                let [array_index, sample, level] = [args.layer, args.sample, args.level].map(|it| self.optional(it));
                Expression::ImageLoad { image, coordinate, array_index, sample, level }
            }
            (ImageKind::Sample | ImageKind::Gather(_), ..) => {
                self.sample(op.kind, image, ty, &args).ok_or_else(|| self.no_form(value))?
            }
            _ => return Err(self.no_form(value)),
        };
        let mut expr = self.add(expression);
        if ty.depth && inst.ty.lanes() == 4 && !matches!(op.kind, ImageKind::Gather(_)) {
            // A depth texture gives its one channel alone.
            let [zero, one] = [0f32, 1.0].map(|it| self.constant(Type::F32, false, [it.to_bits().into(); 4]));
            let ty = self.globals.data_type(inst.ty, false);
            expr = self.add(Expression::Compose { ty, components: vec![expr, zero, zero, one] });
        }
        Ok(Some(Written { expr, signed }))
    }

    fn optional(&mut self, value: Option<Value>) -> Option<Expr> {
        value.map(|value| self.operand(value, false))
    }

    fn query(&mut self, image: Expr, query: ImageQuery) -> Expr {
        self.add(Expression::ImageQuery { image, query })
    }

    fn size(&mut self, image: Expr, ty: ImageType, level: Option<Value>) -> Expr {
        let level = self.optional(level.filter(|&level| self.program.constant(level) != Some(0)));
        let within = self.query(image, ImageQuery::Size { level });
        if !ty.arrayed {
            return within;
        }
        let can_ask = self.globals.counts_storage_layers || ty.class != ImageClass::Storage;
        let layers = if can_ask { self.query(image, ImageQuery::NumLayers) } else { self.word(0) };
        let ty = self.globals.data_type(Type::Data(Scalar::I32, ty.dimension.axes() + 1), false);
        self.add(Expression::Compose { ty, components: vec![within, layers] })
    }

    /// The nearest integer. WGSL clamps a layer or a level to those that exist, and a conversion to the integers that do.
    fn rounded(&mut self, value: Value) -> Expr {
        if let Some(bits) = self.program.constant(value) {
            return self.word(f32::from_bits(bits as u32).round_ties_even() as u32);
        }
        let arg = self.operand(value, false);
        let expr = self.add(Expression::Math { fun: MathFunction::Round, arg, arg1: None, arg2: None, arg3: None });
        self.add(Expression::As { expr, target: globals::scalar(Scalar::I32, false) })
    }

    fn sample(&mut self, kind: ImageKind, image: Expr, ty: ImageType, args: &ImageArgs) -> Option<Expression> {
        let gather = if let ImageKind::Gather(channel) = kind {
            Some(SwizzleComponent::XYZW[usize::from(channel)])
        } else {
            None
        };
        let level = match (args.level, args.bias, args.gradient_x.zip(args.gradient_y)) {
            _ if gather.is_some() => SampleLevel::Zero,
            (Some(_), ..) if args.reference.is_some() => SampleLevel::Zero,
            (Some(level), ..) if ty.depth => SampleLevel::Exact(self.rounded(level)),
            (Some(level), ..) => SampleLevel::Exact(self.operand(level, false)),
            (_, Some(bias), _) => SampleLevel::Bias(self.operand(bias, false)),
            (.., Some((x, y))) => SampleLevel::Gradient { x: self.operand(x, false), y: self.operand(y, false) },
            _ => SampleLevel::Auto,
        };
        Some(Expression::ImageSample {
            image,
            sampler: self.handle(args.sampler?)?,
            gather,
            coordinate: self.operand(args.coordinate?, false),
            array_index: args.layer.map(|layer| self.rounded(layer)),
            offset: args.offset.map(|offset| self.operand(offset, true)),
            level,
            depth_ref: self.optional(args.reference),
            clamp_to_edge: false,
        })
    }
}
