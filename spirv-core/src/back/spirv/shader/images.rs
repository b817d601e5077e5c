//! Operations on images. A handle is loaded by the operation that uses it, as SPIR-V asks of a sampled image.

use spirv::{Capability, ImageFormat, ImageOperands, Op as Spv, Scope, StorageClass};

use super::memory::mark_non_uniform;
use super::{Shader, scope};
use crate::back::spirv::Writer;
use crate::back::spirv::values::Ids;
use crate::ir::{AccessFlags, Atomic, Handle, ImageArgs, ImageKind, ImageOp, Inst, Scalar, Type, Value};
use crate::spv::assembler::Id;
use crate::spv::image::{channel, declared_format};
use crate::{ImageClass, ImageType};

impl Writer<'_> {
    pub fn handle_type(&mut self, handle: Handle) -> Id {
        match handle {
            Handle::Image(image) => self.asm.descriptor_type(image),
            Handle::AccelerationStructure => self.asm.ty(Spv::TypeAccelerationStructureKHR, &[]),
            Handle::Sampler { .. } | Handle::Literal(_) => self.asm.ty(Spv::TypeSampler, &[]),
        }
    }
}

fn is_non_uniform(w: &Writer, handle: Value) -> bool {
    w.program[handle].args.first().is_some_and(|&element| w.program.constant(element).is_none())
}

impl Shader {
    fn handle_pointer(&mut self, w: &mut Writer, handle: Value) -> Option<(Id, Id)> {
        let ty = w.handle_type(w.program.handle(handle)?);
        Some((self.chain(w, w.program[handle].op.variable()?, ty, &w.program[handle].args), ty))
    }

    fn load_handle(&mut self, w: &mut Writer, handle: Value) -> Option<Id> {
        let (pointer, ty) = self.handle_pointer(w, handle)?;
        let loaded = w.asm.emit(Spv::Load, ty, &[pointer]);
        if is_non_uniform(w, handle) {
            mark_non_uniform(w, loaded);
        }
        Some(loaded)
    }

    /// A sampler, or an image without its sampler.
    pub fn plain_handle(&mut self, w: &mut Writer, handle: Value) -> Option<Id> {
        let loaded = self.load_handle(w, handle)?;
        let Some(image) = w.program.image_type(handle).filter(|image| image.class == ImageClass::Combined) else {
            return Some(loaded);
        };
        let ty = w.asm.image_type(image);
        let plain = w.asm.emit(Spv::Image, ty, &[loaded]);
        if is_non_uniform(w, handle) {
            mark_non_uniform(w, plain);
        }
        Some(plain)
    }

    pub fn sampled_image(&mut self, w: &mut Writer, image: Value, sampler: Value) -> Option<Id> {
        if w.program[image].op == w.program[sampler].op {
            return self.load_handle(w, image);
        }
        let ty = w.asm.descriptor_type(ImageType { class: ImageClass::Combined, ..w.program.image_type(image)? });
        let parts = [self.plain_handle(w, image)?, self.load_handle(w, sampler)?];
        let combined = w.asm.emit(Spv::SampledImage, ty, &parts);
        if is_non_uniform(w, image) || is_non_uniform(w, sampler) {
            mark_non_uniform(w, combined);
        }
        Some(combined)
    }

    pub fn write_image(&mut self, w: &mut Writer, op: ImageOp, inst: &Inst) -> Option<Id> {
        let args = ImageArgs::of(op, &inst.args);
        let image = w.program.image_type(args.image)?;
        let point = point(w, &args);
        if let ImageKind::Atomic(atomic) = op.kind {
            return self.write_atomic(w, atomic, inst, &args, point?);
        }
        let handle = match args.sampler {
            Some(sampler) => self.sampled_image(w, args.image, sampler)?,
            None => self.plain_handle(w, args.image)?,
        };
        let mut operands: Ids = [handle].into_iter().chain(point).collect();
        let (is_signed, is_storage) = (channel(image).1, image.class == ImageClass::Storage);
        operands.extend(args.reference.map(|reference| w.value(reference)));
        operands.extend(args.value.map(|value| w.value_as(value, is_signed)));
        let opcode = match (op.kind, args.reference.is_some()) {
            (ImageKind::Sample, false) if op.takes_derivatives() => Spv::ImageSampleImplicitLod,
            (ImageKind::Sample, true) if op.takes_derivatives() => Spv::ImageSampleDrefImplicitLod,
            (ImageKind::Sample, false) => Spv::ImageSampleExplicitLod,
            (ImageKind::Sample, true) => Spv::ImageSampleDrefExplicitLod,
            (ImageKind::Gather(channel), false) => {
                operands.push(w.asm.u32(channel.into()));
                Spv::ImageGather
            }
            (ImageKind::Gather(_), true) => Spv::ImageDrefGather,
            (ImageKind::Read(_), _) if is_storage || matches!(image.class, ImageClass::Attachment(_)) => Spv::ImageRead,
            (ImageKind::Read(_), _) => Spv::ImageFetch,
            (ImageKind::Write(_) | ImageKind::Atomic(_), _) => Spv::ImageWrite,
            (ImageKind::LevelOfDetail, _) => return Some(query(w, Spv::ImageQueryLod, inst.ty, &operands)),
            (ImageKind::Levels, _) => return Some(query(w, Spv::ImageQueryLevels, inst.ty, &operands)),
            (ImageKind::Samples, _) => return Some(query(w, Spv::ImageQuerySamples, inst.ty, &operands)),
            (ImageKind::Size, _) => {
                operands.extend(args.level.map(|level| w.value(level)));
                let opcode = if args.level.is_some() { Spv::ImageQuerySizeLod } else { Spv::ImageQuerySize };
                return Some(query(w, opcode, inst.ty, &operands));
            }
        };
        if is_storage && declared_format(image) == ImageFormat::Unknown {
            let is_read = opcode == Spv::ImageRead;
            w.asm.require(if is_read {
                Capability::StorageImageReadWithoutFormat
            } else {
                Capability::StorageImageWriteWithoutFormat
            });
        }
        operands.extend(optional_operands(w, op, &args));
        if opcode == Spv::ImageWrite {
            w.asm.code.push(opcode, &[&operands]);
            return None;
        }
        Some(w.emit_as(opcode, inst.ty, is_signed, &operands))
    }

    fn write_atomic(&mut self, w: &mut Writer, atomic: Atomic, inst: &Inst, args: &ImageArgs, point: Id) -> Option<Id> {
        let (scalar, is_signed) = channel(w.program.image_type(args.image)?);
        let (variable, _) = self.handle_pointer(w, args.image)?;
        let sample = args.sample.map_or(w.asm.u32(0), |sample| w.value(sample));
        let channel = w.declared(scalar.into(), is_signed);
        let ty = w.asm.pointer(StorageClass::Image, channel);
        let pointer = w.asm.emit(Spv::ImageTexelPointer, ty, &[variable, point, sample]);
        if is_non_uniform(w, args.image) {
            mark_non_uniform(w, pointer);
        }
        // An exchange of floats has become one of their bits.
        let given = args.value.into_iter().chain(args.comparator);
        let values: Ids = given
            .map(|value| match (w.program[value].ty.scalar(), w.value_as(value, is_signed)) {
                (Scalar::I32, bits) if scalar.is_float() => w.asm.emit(Spv::Bitcast, channel, &[bits]),
                (_, id) => id,
            })
            .collect();
        let old = w.atomic_at(self, atomic, (pointer, channel), scalar, &values)?;
        let wanted = w.ty(inst.ty);
        Some(if wanted == channel { old } else { w.asm.emit(Spv::Bitcast, wanted, &[old]) })
    }
}

fn query(w: &mut Writer, opcode: Spv, ty: Type, operands: &[Id]) -> Id {
    w.asm.require(Capability::ImageQuery);
    w.emit(opcode, ty, operands)
}

/// SPIR-V takes the layer as a last coordinate, and integers as signed.
fn point(w: &mut Writer, args: &ImageArgs) -> Option<Id> {
    let coordinate = args.coordinate?;
    let within = w.value_as(coordinate, true);
    let Some(layer) = args.layer else { return Some(within) };
    let (ty, layer) = (w.program[coordinate].ty, w.value_as(layer, true));
    let whole = w.declared(ty.with_lanes(ty.lanes() + 1), true);
    Some(w.asm.emit(Spv::CompositeConstruct, whole, &[within, layer]))
}

/// The mask, and what it announces in the order of its bits.
fn optional_operands(w: &mut Writer, op: ImageOp, args: &ImageArgs) -> Vec<u32> {
    let is_constant = args.offset.is_some_and(|offset| w.program[offset].op.is_constant());
    let given = [
        (ImageOperands::BIAS, args.bias),
        (ImageOperands::LOD, args.level),
        (ImageOperands::GRAD, args.gradient_x),
        (ImageOperands::GRAD, args.gradient_y),
        (if is_constant { ImageOperands::CONST_OFFSET } else { ImageOperands::OFFSET }, args.offset),
        (ImageOperands::SAMPLE, args.sample),
        (ImageOperands::MIN_LOD, args.min_level),
    ];
    let (mut mask, mut words) = (ImageOperands::NONE, vec![0]);
    for (bit, value) in given.into_iter().filter_map(|(bit, value)| Some((bit, value?))) {
        mask |= bit;
        words.push(w.value_as(value, true));
    }
    if mask.contains(ImageOperands::OFFSET) {
        w.asm.require(Capability::ImageGatherExtended);
    }
    if mask.contains(ImageOperands::MIN_LOD) {
        w.asm.require(Capability::MinLod);
    }
    let (flags, coherence) = match op.kind {
        ImageKind::Read(flags) => (flags, ImageOperands::MAKE_TEXEL_VISIBLE),
        ImageKind::Write(flags) => (flags, ImageOperands::MAKE_TEXEL_AVAILABLE),
        _ => (AccessFlags::default(), ImageOperands::NONE),
    };
    let is_storage = w.program.image_type(args.image).is_some_and(|image| image.class == ImageClass::Storage);
    if let (true, Some(var)) = (w.program.vulkan_memory_model && is_storage, w.program[args.image].op.variable()) {
        let variable = &w.program[var];
        let coherent = flags.coherent.or((variable.coherent || variable.volatile).then_some(Scope::QueueFamily));
        mask.set(coherence, coherent.is_some());
        mask.set(ImageOperands::NON_PRIVATE_TEXEL, flags.non_private || coherent.is_some());
        mask.set(ImageOperands::VOLATILE_TEXEL, flags.volatile || variable.volatile);
        words.extend(coherent.map(|within| scope(w, within)));
    }
    words[0] = mask.bits();
    if mask.is_empty() { Vec::new() } else { words }
}
