//! Textures and samplers, as the opaque instructions that pass through to Vulkan.

use std::sync::Arc;

use naga::{Expression, ImageClass, ImageDimension, ImageQuery, SampleLevel, ScalarKind, StorageFormat, TypeInner};
use spirv::{Capability, Dim, ImageFormat, ImageOperands};

use super::types::scalar_of;
use super::{Expr, Reader};
use crate::Result;
use crate::front::spirv::types::Kind;
use crate::ir::{Alu, Math, Op, Opaque, OpaqueOperand, Scalar, Shape, ShapeKind, Type, Value};

/// A texture that an instruction uses.
struct Image {
    pointer: Value,
    shape: Arc<Shape>,
    dim: ImageDimension,
    arrayed: bool,
    class: ImageClass,
}

impl Image {
    fn operands(&self) -> Operands {
        Operands { declared: vec![OpaqueOperand::Handle(self.shape.clone())], values: vec![self.pointer] }
    }

    fn axes(&self) -> u8 {
        match self.dim {
            ImageDimension::D1 => 1,
            ImageDimension::D2 | ImageDimension::Cube => 2,
            ImageDimension::D3 => 3,
        }
    }
}

/// The operands of an opaque instruction, as it declares them and as the IR holds them.
#[derive(Default)]
pub struct Operands {
    pub declared: Vec<OpaqueOperand>,
    pub values: Vec<Value>,
}

/// The scalar that a texel is read as.
fn texel(class: ImageClass) -> naga::Scalar {
    match class {
        ImageClass::Sampled { kind, .. } => naga::Scalar { kind, width: 4 },
        ImageClass::Storage { format, .. } => format.into(),
        ImageClass::Depth { .. } | ImageClass::External => naga::Scalar::F32,
    }
}

fn texel_shape(class: ImageClass, lanes: u8) -> Arc<Shape> {
    Shape::data(Type::Data(scalar_of(texel(class)), lanes), texel(class).kind == ScalarKind::Sint)
}

impl Reader<'_, '_> {
    pub fn need(&mut self, capability: Capability) {
        if !self.b.program.declared_capabilities.contains(&capability) {
            self.b.program.declared_capabilities.push(capability);
        }
    }

    fn opaque_shape(&mut self, opcode: spirv::Op, operands: Vec<OpaqueOperand>) -> Arc<Shape> {
        let ty = self.b.program.opaque_types.push(Opaque { opcode, result: None, operands });
        Arc::new(Shape { kind: ShapeKind::Opaque { ty, component: None }, size: 8 })
    }

    /// The shape of a texture or of a sampler.
    pub fn handle_shape(&mut self, inner: &TypeInner) -> Result<Arc<Shape>> {
        let TypeInner::Image { dim, arrayed, class } = *inner else {
            return Ok(self.opaque_shape(spirv::Op::TypeSampler, Vec::new()));
        };
        let (is_storage, format) = match class {
            ImageClass::External => return Err(self.not_for_compute("an external texture")),
            ImageClass::Storage { format, .. } => (true, image_format(format)),
            _ => (false, ImageFormat::Unknown),
        };
        let dim = match dim {
            ImageDimension::D1 => Dim::Dim1D,
            ImageDimension::D2 => Dim::Dim2D,
            ImageDimension::D3 => Dim::Dim3D,
            ImageDimension::Cube => Dim::DimCube,
        };
        match (dim, is_storage) {
            (Dim::Dim1D, false) => self.need(Capability::Sampled1D),
            (Dim::Dim1D, true) => self.need(Capability::Image1D),
            (Dim::DimCube, _) if arrayed => self.need(Capability::SampledCubeArray),
            _ => {}
        }
        for capability in rspirv::dr::Operand::ImageFormat(format).required_capabilities() {
            self.need(capability);
        }
        let (is_depth, is_multisampled) = (class.is_depth().into(), class.is_multisampled().into());
        let literals =
            [dim as u32, is_depth, arrayed.into(), is_multisampled, 1 + u32::from(is_storage), format as u32];
        let operands = [OpaqueOperand::Type(texel_shape(class, 1))].into_iter();
        Ok(self.opaque_shape(spirv::Op::TypeImage, operands.chain(literals.map(OpaqueOperand::Literal)).collect()))
    }

    fn image(&mut self, expression: Expr) -> Result<Image> {
        let (pointer, ty) = (self.single(expression)?, self.type_of(expression)?);
        let (&TypeInner::Image { dim, arrayed, class }, Kind::Handle { shape, .. }) =
            (self.inner(expression), &ty.kind)
        else {
            return Err(self.ill_typed());
        };
        if let (Op::Address(_), &[element]) = (self.b.program[pointer].op, &self.b.program[pointer].args[..])
            && self.b.program.constant(element).is_none()
        {
            let is_storage = matches!(class, ImageClass::Storage { .. });
            let indexing =
                [Capability::SampledImageArrayNonUniformIndexing, Capability::StorageImageArrayNonUniformIndexing];
            self.need(indexing[usize::from(is_storage)]);
        }
        Ok(Image { pointer, shape: shape.clone(), dim, arrayed, class })
    }

    fn push_value(&mut self, operands: &mut Operands, value: Value) {
        operands.declared.push(OpaqueOperand::Value(Shape::data(self.b.ty(value), true)));
        operands.values.push(value);
    }

    /// Appends the optional operands, which must be in the order of their bits.
    fn push_optional(&mut self, operands: &mut Operands, optional: &[(ImageOperands, Value)]) {
        if !optional.is_empty() {
            operands.declared.push(OpaqueOperand::Literal(optional.iter().fold(0, |mask, (bit, _)| mask | bit.bits())));
        }
        for &(_, value) in optional {
            self.push_value(operands, value);
        }
    }

    pub fn emit_opaque(&mut self, opcode: spirv::Op, result: Option<Arc<Shape>>, operands: Operands) -> Value {
        self.blame(opcode);
        let ty = result.as_ref().and_then(|shape| shape.value_type()).unwrap_or(Type::Void);
        let id = self.b.program.opaque.push(Opaque { opcode, result, operands: operands.declared });
        self.b.emit(Op::Opaque(id), ty, &operands.values)
    }

    /// A level or a layer, as a float if `scalar` is one.
    fn number_as(&mut self, expression: Expr, scalar: Scalar) -> Result<Value> {
        let target = if scalar.is_float() { naga::Scalar::F32 } else { naga::Scalar::I32 };
        Ok(self.convert(expression, target)?[0])
    }

    /// SPIR-V takes the layer as a last coordinate.
    fn coordinates(&mut self, coordinate: Expr, layer: Option<Expr>) -> Result<Value> {
        let coordinate = self.single(coordinate)?;
        let Some(layer) = layer else { return Ok(coordinate) };
        let mut lanes = self.b.lanes(coordinate);
        lanes.push(self.number_as(layer, self.b.ty(coordinate).scalar())?);
        Ok(self.b.construct(&lanes))
    }

    pub fn image_store(&mut self, image: Expr, coordinate: Expr, layer: Option<Expr>, value: Expr) -> Result<()> {
        let image = self.image(image)?;
        if let ImageClass::Storage { format: StorageFormat::Bgra8Unorm, .. } = image.class {
            self.need(Capability::StorageImageWriteWithoutFormat);
        }
        let (mut operands, coordinates) = (image.operands(), self.coordinates(coordinate, layer)?);
        self.push_value(&mut operands, coordinates);
        operands.declared.push(OpaqueOperand::Value(texel_shape(image.class, 4)));
        operands.values.push(self.single(value)?);
        self.emit_opaque(spirv::Op::ImageWrite, None, operands);
        Ok(())
    }

    pub fn image_expression(&mut self, expression: Expr) -> Result<Value> {
        match self.expressions()[expression] {
            Expression::ImageLoad { image, coordinate, array_index, sample, level } => {
                let image = self.image(image)?;
                let (mut operands, coordinates) = (image.operands(), self.coordinates(coordinate, array_index)?);
                self.push_value(&mut operands, coordinates);
                let mut optional = Vec::new();
                for (bit, operand) in [(ImageOperands::LOD, level), (ImageOperands::SAMPLE, sample)] {
                    if let Some(operand) = operand {
                        optional.push((bit, self.single(operand)?));
                    }
                }
                self.push_optional(&mut operands, &optional);
                if let ImageClass::Storage { format: StorageFormat::Bgra8Unorm, .. } = image.class {
                    self.need(Capability::StorageImageReadWithoutFormat);
                }
                let is_storage = matches!(image.class, ImageClass::Storage { .. });
                let opcode = if is_storage { spirv::Op::ImageRead } else { spirv::Op::ImageFetch };
                let texel = self.emit_opaque(opcode, Some(texel_shape(image.class, 4)), operands);
                Ok(if image.class.is_depth() { self.b.extract(texel, 0) } else { texel })
            }
            Expression::ImageQuery { image, query } => {
                let image = self.image(image)?;
                self.query(&image, query)
            }
            _ => self.sample(expression),
        }
    }

    fn query(&mut self, image: &Image, query: ImageQuery) -> Result<Value> {
        self.need(Capability::ImageQuery);
        let count = Some(Shape::data(Type::I32, false));
        let level = match query {
            ImageQuery::NumLevels => return Ok(self.emit_opaque(spirv::Op::ImageQueryLevels, count, image.operands())),
            ImageQuery::NumSamples => {
                return Ok(self.emit_opaque(spirv::Op::ImageQuerySamples, count, image.operands()));
            }
            ImageQuery::Size { level: Some(level) } => self.single(level)?,
            ImageQuery::Size { level: None } | ImageQuery::NumLayers => self.b.u32(0),
        };
        let mut operands = image.operands();
        let opcode = if image.class.is_mipmapped() { spirv::Op::ImageQuerySizeLod } else { spirv::Op::ImageQuerySize };
        if image.class.is_mipmapped() {
            self.push_value(&mut operands, level);
        }
        let result = Shape::data(Type::Data(Scalar::I32, image.axes() + u8::from(image.arrayed)), false);
        let size = self.emit_opaque(opcode, Some(result), operands);
        let lanes = self.b.lanes(size);
        let (extent, layers) = lanes.split_at(image.axes().into());
        Ok(match (query, layers) {
            (ImageQuery::NumLayers, &[layers]) => layers,
            _ => self.b.construct(extent),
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
        let (image, sampler) = (self.image(image)?, self.single(sampler)?);
        let combined = self.opaque_shape(spirv::Op::TypeSampledImage, vec![OpaqueOperand::Type(image.shape.clone())]);
        let mut operands =
            Operands { declared: vec![OpaqueOperand::Sampled(combined)], values: vec![image.pointer, sampler] };
        let mut coordinates = self.coordinates(coordinate, array_index)?;
        if clamp_to_edge {
            coordinates = self.half_a_texel_inside(&image, coordinates)?;
        }
        self.push_value(&mut operands, coordinates);
        let selector = match (depth_ref, gather) {
            (Some(reference), _) => Some(self.single(reference)?),
            (None, component) => component.map(|component| self.b.u32(component as u32)),
        };
        if let Some(selector) = selector {
            self.push_value(&mut operands, selector);
        }
        let mut optional = match level {
            _ if gather.is_some() => Vec::new(),
            SampleLevel::Zero => vec![(ImageOperands::LOD, self.b.float(Type::F32, 0.0))],
            SampleLevel::Exact(level) => vec![(ImageOperands::LOD, self.number_as(level, Scalar::F32)?)],
            SampleLevel::Gradient { x, y } => {
                vec![(ImageOperands::GRAD, self.single(x)?), (ImageOperands::GRAD, self.single(y)?)]
            }
            SampleLevel::Auto | SampleLevel::Bias(_) => return Err(self.not_for_compute("an implicit level of detail")),
        };
        if let Some(offset) = offset {
            optional.push((ImageOperands::CONST_OFFSET, self.single(offset)?));
        }
        self.push_optional(&mut operands, &optional);
        let (opcode, lanes) = match (gather, depth_ref) {
            (Some(_), Some(_)) => (spirv::Op::ImageDrefGather, 4),
            (Some(_), None) => (spirv::Op::ImageGather, 4),
            (None, Some(_)) => (spirv::Op::ImageSampleDrefExplicitLod, 1),
            (None, None) => (spirv::Op::ImageSampleExplicitLod, 4),
        };
        let texel = self.emit_opaque(opcode, Some(texel_shape(image.class, lanes)), operands);
        Ok(if image.class.is_depth() && gather.is_none() { self.b.extract(texel, 0) } else { texel })
    }

    /// The coordinates of `textureSampleBaseClampToEdge`.
    fn half_a_texel_inside(&mut self, image: &Image, coordinates: Value) -> Result<Value> {
        let size = self.query(image, ImageQuery::Size { level: None })?;
        let (b, ty) = (&mut self.b, Type::Data(Scalar::F32, 2));
        let (size, half, one) = (b.convert(Alu::ConvertUToF, size, Scalar::F32), b.float(ty, 0.5), b.float(ty, 1.0));
        let low = b.fdiv(half, size);
        let high = b.fsub(one, low);
        let raised = b.math(Math::FMax, ty, &[coordinates, low]);
        Ok(b.math(Math::FMin, ty, &[raised, high]))
    }
}

fn image_format(format: StorageFormat) -> ImageFormat {
    macro_rules! table {
        ($($wgsl:ident = $spirv:ident),* $(,)?) => {
            match format { $(StorageFormat::$wgsl => ImageFormat::$spirv,)* }
        };
    }
    table! {
        R8Unorm = R8, R8Snorm = R8Snorm, R8Uint = R8ui, R8Sint = R8i,
        Rg8Unorm = Rg8, Rg8Snorm = Rg8Snorm, Rg8Uint = Rg8ui, Rg8Sint = Rg8i,
        Rgba8Unorm = Rgba8, Rgba8Snorm = Rgba8Snorm, Rgba8Uint = Rgba8ui, Rgba8Sint = Rgba8i,
        R16Unorm = R16, R16Snorm = R16Snorm, R16Uint = R16ui, R16Sint = R16i, R16Float = R16f,
        Rg16Unorm = Rg16, Rg16Snorm = Rg16Snorm, Rg16Uint = Rg16ui, Rg16Sint = Rg16i, Rg16Float = Rg16f,
        Rgba16Unorm = Rgba16, Rgba16Snorm = Rgba16Snorm, Rgba16Uint = Rgba16ui, Rgba16Sint = Rgba16i,
        Rgba16Float = Rgba16f,
        R32Uint = R32ui, R32Sint = R32i, R32Float = R32f,
        Rg32Uint = Rg32ui, Rg32Sint = Rg32i, Rg32Float = Rg32f,
        Rgba32Uint = Rgba32ui, Rgba32Sint = Rgba32i, Rgba32Float = Rgba32f,
        Rgb10a2Uint = Rgb10a2ui, Rgb10a2Unorm = Rgb10A2, Rg11b10Ufloat = R11fG11fB10f, R64Uint = R64ui,
        Bgra8Unorm = Unknown,
    }
}
