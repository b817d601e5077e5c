//! Declares variables and their types, each when it is first used.

use std::sync::Arc;

use spirv::{Capability, Decoration, Op as Spv, StorageClass};

use super::Shader;
use crate::ImageClass;
use crate::back::spirv::Writer;
use crate::ir::{Program, Scalar, Shape, ShapeKind, Space, Var, Variable, eval};
use crate::spv::assembler::Id;

/// How a type is decorated. Vulkan wants a layout in buffers, and forbids one elsewhere.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Form {
    Plain,
    LaidOut,
    /// NVIDIA's driver applies a variable's access decorations to every variable of its type, and then moves loads of a
    /// written buffer across stores. So only variables with the same decorations share a type.
    Block {
        writable: bool,
        coherent: bool,
        volatile: bool,
        aliased: bool,
    },
}

/// Declares what it takes to keep `scalar` in a buffer.
pub fn require_storage(w: &mut Writer, scalar: Scalar, is_uniform: bool) {
    match (scalar.bits(), is_uniform) {
        (8, false) => w.asm.require(Capability::StorageBuffer8BitAccess),
        (8, true) => w.asm.require(Capability::UniformAndStorageBuffer8BitAccess),
        (16, false) => w.asm.require(Capability::StorageBuffer16BitAccess),
        (16, true) => w.asm.require(Capability::UniformAndStorageBuffer16BitAccess),
        _ => {}
    }
    if scalar.bits() == 8 {
        w.asm.extend("SPV_KHR_8bit_storage", Some(5));
    }
}

impl Shader {
    /// A table that is only read is `Private`, which drivers place in constant memory. So is what a function uses.
    pub fn class_of(&self, program: &Program, var: Var) -> StorageClass {
        let variable = &program[var];
        match variable.space {
            Space::Private if variable.initializer.is_some() || self.is_named_by_function[var] => StorageClass::Private,
            Space::Private => StorageClass::Function,
            Space::Workgroup => StorageClass::Workgroup,
            Space::Storage => StorageClass::StorageBuffer,
            Space::Uniform => StorageClass::Uniform,
            Space::Push => StorageClass::PushConstant,
            Space::Handle => StorageClass::UniformConstant,
        }
    }

    pub fn global(&mut self, w: &mut Writer, class: StorageClass, pointee: Id, initializer: Option<Id>) -> Id {
        let (pointer, id) = (w.asm.pointer(class, pointee), w.asm.id());
        w.asm.globals.push(Spv::Variable, &[&[pointer, id, class as u32], initializer.as_slice()]);
        if matches!(class, StorageClass::Input | StorageClass::Output) || w.asm.minor >= 4 {
            self.interface.push(id);
        }
        id
    }

    pub fn variable(&mut self, w: &mut Writer, var: Var) -> Id {
        if self.variables[var] == 0 {
            self.variables[var] = self.declare(w, var);
        }
        self.variables[var]
    }

    /// The type of the variable, or of one of its descriptors.
    pub fn variable_type(&mut self, w: &mut Writer, variable: &Variable) -> Id {
        let is_block = variable.space.is_buffer() || variable.space == Space::Push;
        let Variable { writable, volatile, aliased, .. } = *variable;
        let coherent = variable.coherent || variable.ordered;
        let form = if is_block { Form::Block { writable, coherent, volatile, aliased } } else { Form::Plain };
        self.shape_type(w, &variable.shape, form)
    }

    fn declare(&mut self, w: &mut Writer, var: Var) -> Id {
        let variable = &w.program[var];
        let (class, mut ty) = (self.class_of(w.program, var), self.variable_type(w, variable));
        if class == StorageClass::Function {
            return w.function_variable(ty, None, variable.name.as_deref());
        }
        if let Some(length) = variable.resource.and_then(|resource| resource.array) {
            ty = w.asm.array(ty, length, None);
            if length.is_none() {
                w.asm.require(Capability::RuntimeDescriptorArray);
                w.asm.extend("SPV_EXT_descriptor_indexing", Some(5));
            }
        }
        let initializer = variable.initializer.as_ref().map(|bytes| self.initializer(w, &variable.shape, bytes));
        let id = self.global(w, class, ty, initializer);
        if let Some(name) = &variable.name {
            w.asm.name(id, None, name);
        }
        if let Some(resource) = variable.resource {
            w.asm.decorate(id, None, Decoration::DescriptorSet, &[resource.set]);
            w.asm.decorate(id, None, Decoration::Binding, &[resource.binding]);
        }
        if variable.space.is_buffer() {
            variable.shape.any_scalar(|scalar| {
                require_storage(w, scalar, variable.space == Space::Uniform);
                false
            });
        }
        let (is_storage, is_old_model) = (variable.space == Space::Storage, !w.program.vulkan_memory_model);
        let class = variable.image().map(|image| image.class);
        if let Some(ImageClass::Attachment(index)) = class {
            w.asm.decorate(id, None, Decoration::InputAttachmentIndex, &[index]);
        }
        let is_image = class == Some(ImageClass::Storage);
        let is_shared = is_old_model && (is_storage || is_image);
        let decorations = [
            ((is_storage || is_image) && !variable.writable, Decoration::NonWritable),
            (is_image && !variable.readable, Decoration::NonReadable),
            ((is_storage || is_image) && variable.aliased, Decoration::Aliased),
            (is_shared && (variable.coherent || variable.ordered), Decoration::Coherent),
            (is_shared && variable.volatile, Decoration::Volatile),
        ];
        for (_, decoration) in decorations.into_iter().filter(|pair| pair.0) {
            w.asm.decorate(id, None, decoration, &[]);
        }
        id
    }

    fn shape_type(&mut self, w: &mut Writer, shape: &Arc<Shape>, form: Form) -> Id {
        let inner = if form == Form::Plain { form } else { Form::LaidOut };
        match &shape.kind {
            ShapeKind::Array { element, length, stride } => {
                let element = self.shape_type(w, element, inner);
                w.asm.array(element, *length, (form != Form::Plain).then_some(*stride))
            }
            ShapeKind::Struct { name, members } => {
                if let Some(&id) = self.structs.get(&(Arc::as_ptr(shape), form)) {
                    return id;
                }
                let types: Vec<Id> = members.iter().map(|member| self.shape_type(w, &member.shape, inner)).collect();
                let id = w.asm.new_type(Spv::TypeStruct, &types);
                for name in name.iter() {
                    w.asm.name(id, None, name);
                }
                for (at, member) in (0..).zip(members) {
                    if let Some(name) = &member.name {
                        w.asm.name(id, Some(at), name);
                    }
                    if form != Form::Plain {
                        w.asm.decorate(id, Some(at), Decoration::Offset, &[member.offset]);
                    }
                }
                if let Form::Block { .. } = form {
                    w.asm.decorate(id, None, Decoration::Block, &[]);
                }
                self.structs.insert((Arc::as_ptr(shape), form), id);
                id
            }
            _ => w.leaf_type(shape),
        }
    }

    /// The constant that `bytes`, padded with zeros, spell in this shape.
    fn initializer(&mut self, w: &mut Writer, shape: &Arc<Shape>, bytes: &[u8]) -> Id {
        let ty = self.shape_type(w, shape, Form::Plain);
        let from = |offset: u32| bytes.get(offset as usize..).unwrap_or_default();
        let constituents: Vec<Id> = match &shape.kind {
            _ if bytes.iter().take(shape.size as usize).all(|&byte| byte == 0) => {
                return w.asm.constant(Spv::ConstantNull, ty, &[]);
            }
            ShapeKind::Array { element, length, stride } => {
                (0..length.unwrap_or(0)).map(|at| self.initializer(w, element, from(at * stride))).collect()
            }
            ShapeKind::Struct { members, .. } => {
                members.iter().map(|member| self.initializer(w, &member.shape, from(member.offset))).collect()
            }
            ShapeKind::Data { ty, signed } => {
                return w.asm.data_constant(ty.scalar(), &eval::from_bytes(*ty, bytes)[..ty.lanes().into()], *signed);
            }
            ShapeKind::Opaque { .. } | ShapeKind::Handle(_) => return w.asm.constant(Spv::ConstantNull, ty, &[]),
        };
        w.asm.constant(Spv::ConstantComposite, ty, &constituents)
    }
}
