//! The entry point's parameters: a pointer for each slot, and then [`Layout::push_arguments`] by value.

use spirv::{Decoration, FunctionParameterAttribute, Op as Spv, StorageClass};

use super::Writer;
use super::memory::{Base, unit_of};
use crate::abi::layout::can_hold;
use crate::abi::{Hidden, Layout, PushArgument};
use crate::ir::{Scalar, Space, Type};
use crate::spv::assembler::Id;
use crate::{Error, Feature, PushConstant, Reflection, Result, SlotSource, Target};

/// The most parameters that SPIR-V allows a function.
const PARAMETERS: usize = 255;

#[derive(Default)]
pub struct Parameters {
    /// The type and the id of each, in order.
    pub all: Vec<(Id, Id)>,
    pub slots: Vec<Base>,
    /// What the block of constants is assembled from, each with its offset.
    pieces: Vec<(u32, Piece)>,
}

enum Piece {
    Scalar(Id, Scalar),
    /// A pointer to a struct that is passed by value, and its size.
    Struct(Id, u32),
    /// The 32 bits from this one up of the address in a slot. The code takes them from the pointer itself.
    Address {
        slot: u32,
        first_bit: u32,
    },
}

impl Parameters {
    pub fn declare(w: &mut Writer, target: &Target, reflection: &Reflection, layout: &Layout) -> Result<Self> {
        let mut parameters = Self::default();
        let mut units = vec![None; layout.slots.len()];
        for variable in w.program.used_variables().into_iter().map(|var| &w.program[var]) {
            if variable.is_descriptor_array() {
                return Err(Error::missing(variable.describe(), Feature::DescriptorArrays));
            }
            if let Some(resource) = variable.resource {
                units[resource.binding as usize].get_or_insert(unit_of(&variable.shape, target));
            }
        }
        for (slot, unit) in layout.slots.iter().zip(units) {
            let name = match slot.source {
                SlotSource::Binding { index, element: 0 } => reflection.bindings[index].names.first().cloned(),
                SlotSource::Binding { index, element } => {
                    reflection.bindings[index].names.first().map(|name| format!("{name}[{element}]"))
                }
                SlotSource::PushConstants => Some("push_constants".into()),
                SlotSource::Log => Some("log".into()),
                SlotSource::Prints => Some("prints".into()),
                SlotSource::ImageTable => Some("image_table".into()),
            };
            let (class, unit) = (StorageClass::CrossWorkgroup, unit.unwrap_or(Scalar::I32));
            let pointee = w.ty(unit.into());
            let ty = w.asm.pointer(class, pointee);
            let attribute = (!slot.access.write).then_some(FunctionParameterAttribute::NoWrite);
            let id = parameters.add(w, ty, name.as_deref(), attribute);
            parameters.slots.push(Base { id, class, unit });
        }
        for (bytes, argument) in layout.push_arguments(reflection) {
            let piece = match argument {
                PushArgument::Own(constant) => parameters.constant(w, target, constant),
                PushArgument::Hidden(hidden) => {
                    let ty = w.ty(Type::I32);
                    Piece::Scalar(parameters.add(w, ty, Some(&hidden.argument_name()), None), Scalar::I32)
                }
            };
            parameters.pieces.push((bytes.start as u32, piece));
        }
        for &(offset, hidden) in &layout.hidden {
            if let Hidden::AddressLow(slot) | Hidden::AddressHigh(slot) = hidden {
                let first_bit = if hidden == Hidden::AddressLow(slot) { 0 } else { 32 };
                parameters.pieces.push((offset, Piece::Address { slot, first_bit }));
            }
        }
        Error::check_limit("the number of the kernel's arguments", parameters.all.len(), PARAMETERS)?;
        Ok(parameters)
    }

    fn add(&mut self, w: &mut Writer, ty: Id, name: Option<&str>, attribute: Option<FunctionParameterAttribute>) -> Id {
        let id = w.asm.id();
        if let Some(name) = name {
            w.asm.name(id, None, name);
        }
        if let Some(it) = attribute {
            w.asm.decorate(id, None, Decoration::FuncParamAttr, &[it as u32]);
        }
        self.all.push((ty, id));
        id
    }

    /// A scalar is passed as itself, and anything else as a struct of one array. So is a 64-bit float, which Level
    /// Zero does not take alone.
    fn constant(&mut self, w: &mut Writer, target: &Target, constant: &PushConstant) -> Piece {
        let PushConstant { ref name, ref scalars, size, .. } = *constant;
        let declared = scalars.first().map(|&(_, ty)| ty).filter(|&first| {
            scalars.iter().all(|&(_, ty)| ty == first) && scalars.len() * first.size() == size as usize
        });
        let declared = declared.map(Scalar::from);
        let raw = if size.is_multiple_of(4) { Scalar::I32 } else { Scalar::I8 };
        let unit = declared.filter(|&unit| can_hold(target, Space::Push, unit)).unwrap_or(raw);
        let element = w.ty(unit.into());
        if size == unit.bytes() && unit != Scalar::F64 {
            return Piece::Scalar(self.add(w, element, Some(name), None), unit);
        }
        let array = w.asm.array(element, Some(size / unit.bytes()), None);
        let wrapper = w.asm.ty(Spv::TypeStruct, &[array]);
        let ty = w.asm.pointer(StorageClass::Function, wrapper);
        Piece::Struct(self.add(w, ty, Some(name), Some(FunctionParameterAttribute::ByVal)), size)
    }

    /// Gathers the constants in private memory, where they can be indexed. Drivers turn that back into registers.
    pub fn assemble_block(&self, w: &mut Writer, block: Base) {
        for (offset, piece) in &self.pieces {
            let place = block.advanced(w, *offset);
            let (value, scalar) = match *piece {
                Piece::Scalar(value, scalar) => (value, scalar),
                Piece::Struct(source, size) => {
                    let size = w.asm.data_constant(Scalar::I64, &[size.into()], false);
                    w.asm.code.push(Spv::CopyMemorySized, &[&[place.id, source, size]]);
                    continue;
                }
                Piece::Address { slot, first_bit } => {
                    let address = w.emit(Spv::ConvertPtrToU, Type::I64, &[self.slots[slot as usize].id]);
                    let count = w.asm.data_constant(Scalar::I64, &[first_bit.into()], false);
                    let half = w.emit(Spv::ShiftRightLogical, Type::I64, &[address, count]);
                    (w.emit(Spv::UConvert, Type::I32, &[half]), Scalar::I32)
                }
            };
            let pointer = place.cast(w, scalar.into());
            w.asm.code.push(Spv::Store, &[&[pointer, value]]);
        }
    }
}
