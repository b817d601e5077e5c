//! The types of images and samplers, and a Kernel module's literal samplers and arguments of those types.

use std::rc::Rc;

use spirv::{AccessQualifier, Dim, ImageFormat, Op as Spv, SamplerAddressingMode, SamplerFilterMode};

use super::Reader;
use super::types::{Kind, Ty, unsupported};
use super::values::Val;
use super::variables::resource;
use crate::ir::{Handle, Op, Scalar, Shape, ShapeKind, Space, Type, Variable};
use crate::spv::{self, Instruction};
use crate::{AddressMode, Dimension, ImageClass, ImageType, Result, Sampler, Texel};

impl Ty {
    /// A sampled image is two parts, its image and its sampler. Both point at one variable if that is combined.
    pub fn of_handle(handle: Handle, sampled: bool) -> Self {
        Self::leaf(
            Kind::Handle { shape: Shape::handle(handle), sampled },
            8 << u32::from(sampled),
            1 + usize::from(sampled),
        )
    }

    pub fn handle(&self) -> Option<Handle> {
        let Kind::Handle { shape, .. } = &self.kind else { return None };
        if let ShapeKind::Handle(handle) = shape.kind { Some(handle) } else { None }
    }

    pub fn image(&self) -> Option<ImageType> {
        if let Handle::Image(image) = self.handle()? { Some(image) } else { None }
    }
}

impl Reader<'_, '_> {
    /// `OpTypeImage`, `OpTypeSampler` or `OpTypeSampledImage`.
    pub fn handle_type(&self, inst: &Instruction) -> Result<Ty> {
        Ok(match inst.op {
            Spv::TypeSampler => Ty::of_handle(Handle::Sampler { compares: false }, false),
            Spv::TypeImage => Ty::of_handle(Handle::Image(self.image_type(inst)?), false),
            _ => {
                let inner = self.type_at(inst, 1)?.image().filter(|image| image.class == ImageClass::Sampled);
                let image = inner.ok_or_else(|| inst.malformed("needs an image that can be sampled"))?;
                // GLSL's `samplerBuffer` has no sampler.
                let class = if image.dimension == Dimension::Buffer { image.class } else { ImageClass::Combined };
                Ty::of_handle(Handle::Image(ImageType { class, ..image }), true)
            }
        })
    }

    fn image_type(&self, inst: &Instruction) -> Result<ImageType> {
        let dim = inst.enumerant(2, Dim::from_u32)?;
        let dimension = match dim {
            Dim::Dim1D => Dimension::D1,
            Dim::Dim2D | Dim::DimSubpassData => Dimension::D2,
            Dim::Dim3D => Dimension::D3,
            Dim::DimCube => Dimension::Cube,
            Dim::DimBuffer => Dimension::Buffer,
            Dim::DimRect | Dim::DimTileImageDataEXT => {
                return Err(unsupported(inst, "rectangle textures and tile images are not supported"));
            }
        };
        let is_written = inst.optional(8).is_some_and(|access| access != AccessQualifier::ReadOnly as u32);
        let class = match inst.word(6)? {
            // The variable gives the index.
            _ if dim == Dim::DimSubpassData => ImageClass::Attachment(0),
            2 => ImageClass::Storage,
            0 if is_written => ImageClass::Storage,
            _ => ImageClass::Sampled,
        };
        let texel = match self.type_at(inst, 1)?.kind {
            Kind::Void => Texel::Any,
            Kind::Scalar { scalar: Scalar::F32 | Scalar::F16, .. } => Texel::Float,
            Kind::Scalar { scalar: Scalar::I32, .. } if self.is_kernel => Texel::Int,
            Kind::Scalar { scalar: Scalar::I32, signed, .. } => [Texel::Uint, Texel::Sint][usize::from(signed)],
            Kind::Scalar { scalar: Scalar::I64, signed, .. } => [Texel::Uint64, Texel::Sint64][usize::from(signed)],
            _ => return Err(unsupported(inst, "an image holds 32-bit floats or 32- or 64-bit integers")),
        };
        // Vulkan ignores the format of an image that is only sampled.
        let format =
            spv::image::format(inst.enumerant(7, ImageFormat::from_u32)?).filter(|_| class == ImageClass::Storage);
        if format
            .is_some_and(|format| texel != Texel::Any && (format.texel() == Texel::Float) != (texel == Texel::Float))
        {
            return Err(inst.malformed("has a format that does not hold its sampled type"));
        }
        let image = ImageType {
            arrayed: inst.word(4)? == 1,
            multisampled: inst.word(5)? == 1,
            depth: inst.word(3)? == 1 && class == ImageClass::Sampled,
            format,
            ..ImageType::new(class, dimension, format.map_or(texel, |format| format.texel()))
        };
        let has_no_layers = matches!(dim, Dim::Dim3D | Dim::DimBuffer | Dim::DimSubpassData);
        if image.arrayed && has_no_layers || image.multisampled && dimension != Dimension::D2 {
            return Err(inst.malformed(format_args!("cannot be arrayed or multisampled with the dimension {dim:?}")));
        }
        Ok(image)
    }

    /// `OpConstantSampler`.
    pub fn literal_sampler(&mut self, inst: &Instruction) -> Result<Val> {
        let filtering = match inst.enumerant(4, SamplerFilterMode::from_u32)? {
            SamplerFilterMode::Nearest => Sampler::NEAREST,
            SamplerFilterMode::Linear => Sampler::LINEAR,
        };
        let mode = match inst.enumerant(2, SamplerAddressingMode::from_u32)? {
            // With none, what lies outside is undefined.
            SamplerAddressingMode::None | SamplerAddressingMode::ClampToEdge => AddressMode::ClampToEdge,
            SamplerAddressingMode::Clamp => AddressMode::ClampToBorder,
            SamplerAddressingMode::Repeat => AddressMode::Repeat,
            SamplerAddressingMode::RepeatMirrored => AddressMode::MirroredRepeat,
        };
        let sampler = Sampler { normalized: inst.word(3)? != 0, ..filtering.address(mode) };
        let name = self.index.owned_name(inst.word(1)?, None);
        let variable = Variable::new(name, Space::Handle, Shape::handle(Handle::Literal(sampler)));
        self.handle_value(inst, variable, self.type_at(inst, 0)?)
    }

    /// An argument of a kernel that is an image or a sampler.
    pub fn handle_argument(
        &mut self,
        inst: &Instruction,
        number: u32,
        name: Option<String>,
        handle: Handle,
    ) -> Result<Val> {
        let resource = Some(resource(0, number));
        let variable = Variable { resource, ..Variable::new(name, Space::Handle, Shape::handle(handle)) };
        self.handle_value(inst, variable, self.type_at(inst, 0)?)
    }

    fn handle_value(&mut self, inst: &Instruction, variable: Variable, ty: Rc<Ty>) -> Result<Val> {
        let var = self.b.program.variables.push(variable);
        let address = self.b.emit(Op::Address(var), Type::Pointer, &[]);
        self.typed(inst, ty, [address].into())
    }
}
