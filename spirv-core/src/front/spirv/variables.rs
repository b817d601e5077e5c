//! Variables: buffers, push constants, builtins, and memory of the kernel's own.

use std::rc::Rc;

use spirv::{BuiltIn, Decoration, Op as Spv, StorageClass};

use super::Reader;
use super::access::{self, Place};
use super::types::{Kind, Ty, unsupported};
use super::values::{Val, View};
use crate::ir::{AccessFlags, Builtin, Handle, Member, Op, Resource, Scalar, Shape, Space, Type, Value, Var, Variable};
use crate::spv::Instruction;
use crate::{Error, ImageClass, ImageType, Result, limits};

/// Makes a shape fit to be a whole buffer, which must be a struct.
pub fn as_block(shape: std::sync::Arc<Shape>) -> std::sync::Arc<Shape> {
    match shape.kind {
        crate::ir::ShapeKind::Struct { .. } => shape,
        _ => Shape::structure(None, vec![Member { name: None, offset: 0, shape }]),
    }
}

pub fn resource(set: u32, binding: u32) -> Resource {
    Resource { set, binding, reflected: None, first_element: 0, array: None, max_size: u32::MAX }
}

/// The parts of an `OpVariable` or an `OpUntypedVariableKHR`.
struct Declaration {
    id: u32,
    pointer: Rc<Ty>,
    class: StorageClass,
    data: Rc<Ty>,
    initializer: Option<u32>,
}

impl Reader<'_, '_> {
    fn declaration(&self, inst: &Instruction) -> Result<Declaration> {
        let pointer = self.type_at(inst, 0)?;
        let (data, initializer) = match inst.op {
            Spv::Variable => (self.pointee(inst, &pointer)?, 3),
            _ => (self.type_at(inst, 3)?, 4),
        };
        let class = inst.enumerant(2, StorageClass::from_u32)?;
        Ok(Declaration { id: inst.word(1)?, pointer, class, data, initializer: inst.optional(initializer) })
    }

    pub fn address_of(&mut self, var: Var, pointer: Rc<Ty>) -> Val {
        let descriptors = self.b.program[var].is_descriptor_array().then_some(var);
        let address = match descriptors {
            Some(_) => self.b.constant(Type::Pointer, 0),
            None => self.b.emit(Op::Address(var), Type::Pointer, &[]),
        };
        let ends_buffer = self.b.program[var].space == Space::Storage;
        Val { ty: pointer, parts: [address].into(), view: View { descriptors, ends_buffer, ..View::default() } }
    }

    /// A variable that the caller does not bind.
    pub fn own_variable(&mut self, inst: &Instruction, space: Space, data: &Ty) -> Result<Var> {
        let shape = data.shape(None);
        if data.is_unsized() || shape.any(&mut |shape| shape.runtime_array().is_some()) {
            return Err(inst.malformed("has a run-time array outside a storage buffer"));
        }
        Error::check_limit("a variable's size in bytes", shape.size.max(data.size) as usize, limits::VARIABLE_BYTES)?;
        let name = self.index.owned_name(inst.word(1)?, None);
        let mut variable = Variable::new(name, space, shape);
        variable.size = data.size.max(variable.size);
        variable.automatic = !self.frames.is_empty();
        Ok(self.b.program.variables.push(variable))
    }

    pub fn function_variable(&mut self, inst: &Instruction) -> Result<Val> {
        let Declaration { pointer, class, data, initializer, .. } = self.declaration(inst)?;
        if class != StorageClass::Function {
            return Err(inst.malformed("inside a function must have the storage class Function"));
        }
        let var = self.own_variable(inst, Space::Private, &data)?;
        let address = self.address_of(var, pointer);
        if let Some(initializer) = initializer {
            let value = self.value_as_held(inst, initializer)?;
            self.b.program[var].written_first = true;
            self.store(inst, &address, value, AccessFlags::default())?;
        } else if self.frames.len() > 1 {
            // A call in a loop must not see what the last one left.
            self.b.emit(Op::Clear(var), Type::Void, &[]);
        }
        Ok(address)
    }

    pub fn global_variable(&mut self, inst: &Instruction) -> Result<Val> {
        use StorageClass::*;
        let declaration = self.declaration(inst)?;
        let Declaration { id, class, ref data, initializer, .. } = declaration;
        let builtin = self.index.decoration(id, None, Decoration::BuiltIn);
        let is_interface = self.is_interface_variable(id, class);
        let builtin = builtin.filter(|_| !is_interface);
        let var = match class {
            _ if builtin.is_some() || is_interface => self.own_variable(inst, Space::Private, data)?,
            Private => self.own_variable(inst, Space::Private, data)?,
            UniformConstant | CrossWorkgroup if self.is_kernel => {
                if initializer.is_none() && self.index.has(id, Decoration::LinkageAttributes) {
                    return Err(unsupported(inst, "the variable is imported; link its definition in first"));
                }
                let var = self.own_variable(inst, Space::Private, data)?;
                (self.b.program[var].writable, self.b.program[var].initializer) = (false, Some([].into()));
                var
            }
            Workgroup => self.workgroup_variable(inst, data)?,
            PushConstant => self.push_variable(inst, data)?,
            Uniform | StorageBuffer | UniformConstant => self.bound_variable(inst, &declaration)?,
            _ => {
                return Err(unsupported(
                    inst,
                    &format!("a {} entry point has no {class:?} variables", self.b.program.stage),
                ));
            }
        };
        let mut address = self.address_of(var, declaration.pointer.clone());
        if is_interface {
            self.add_interface_variable(inst, address.parts[0], data.clone())?;
        }
        if class == Workgroup {
            address.view.marks.volatile = self.index.has(id, Decoration::Volatile);
        }
        let value = match (builtin, initializer) {
            (Some(builtin), _) => return self.check_builtin(inst, builtin, data).map(|_| address),
            (None, Some(initializer)) if self.b.program[var].space == Space::Private => initializer,
            (None, Some(initializer)) if class == Workgroup && self.is_blank(initializer) => {
                if self.index.definition(initializer).is_some_and(|inst| inst.op == Spv::ConstantNull) {
                    self.b.program[var].initializer = Some([].into());
                }
                return Ok(address);
            }
            (None, Some(_)) => {
                return Err(inst.malformed("has an initializer that its storage class does not allow"));
            }
            _ => return Ok(address),
        };
        self.initialize_private(inst, var, &address, data, value)?;
        Ok(address)
    }

    fn is_null(&self, id: u32) -> bool {
        self.index.definition(id).is_some_and(|inst| matches!(inst.op, Spv::ConstantNull | Spv::Undef))
    }

    /// Whether the constant is all zeros or undefined, as a translator spells a missing initializer.
    fn is_blank(&self, id: u32) -> bool {
        let is_zero = |&part: &Value| self.b.program.constant(part) == Some(0);
        self.is_null(id) || matches!(self.globals.get(id), Some(Ok(value)) if value.parts.iter().all(is_zero))
    }

    fn initialize_private(
        &mut self,
        inst: &Instruction,
        var: Var,
        address: &Val,
        data: &Rc<Ty>,
        id: u32,
    ) -> Result<()> {
        let has_opaque =
            self.b.program[var].shape.any(&mut |shape| matches!(shape.value_type(), Some(Type::Opaque(_))));
        if self.is_null(id) && !has_opaque {
            self.b.program[var].initializer = Some([].into());
            return Ok(());
        }
        let value = self.value(inst, id)?;
        let value = self.retyped(inst, value, data.clone())?;
        self.spend(data.parts.saturating_add(data.size as usize / 16))?;
        match access::constant_bytes(self.b.program, data, &value.parts).filter(|_| !has_opaque) {
            Some(bytes) => self.b.program[var].initializer = Some(bytes.into()),
            None => {
                self.b.program[var].writable = true;
                self.store(inst, address, value, AccessFlags::default())?;
            }
        }
        Ok(())
    }

    /// Workgroup variables that are blocks all start at the same byte, so they are one variable.
    fn workgroup_variable(&mut self, inst: &Instruction, data: &Ty) -> Result<Var> {
        let var = self.own_variable(inst, Space::Workgroup, data)?;
        let is_block = matches!(data.kind, Kind::Struct { id, .. } if self.index.has(id, Decoration::Block));
        if !is_block && inst.op == Spv::Variable {
            return Ok(var);
        }
        let shared = *self.workgroup_block.get_or_insert(var);
        if self.b.program[var].size > self.b.program[shared].size {
            let initializer = self.b.program[shared].initializer.take();
            self.b.program[shared] = Variable { initializer, ..self.b.program[var].clone() };
        }
        Ok(shared)
    }

    fn push_variable(&mut self, inst: &Instruction, data: &Ty) -> Result<Var> {
        let var = self.own_variable(inst, Space::Push, data)?;
        let variable = &mut self.b.program[var];
        variable.shape = as_block(variable.shape.clone());
        variable.size = variable.shape.size;
        Error::check_limit("the push constants' size in bytes", variable.size as usize, limits::PUSH_BYTES)?;
        // Members that overlap take no room.
        Error::check_limit("the number of push constants", data.parts, limits::PUSH_BYTES)?;
        Ok(var)
    }

    fn bound_variable(&mut self, inst: &Instruction, declaration: &Declaration) -> Result<Var> {
        let (index, id) = (self.index, declaration.id);
        let binding =
            index.decoration(id, None, Decoration::Binding).ok_or_else(|| inst.malformed("has no Binding"))?;
        let mut resource = resource(index.decoration(id, None, Decoration::DescriptorSet).unwrap_or(0), binding);
        let mut data = &declaration.data;
        if let Kind::Array { element, length, .. } = &data.kind
            && self.is_descriptor(element)
        {
            let length =
                length.or(self.options.descriptor_counts.get(&(resource.set, binding)).copied().filter(|&n| n > 0));
            Error::check_limit(
                "the length of an array of descriptors",
                length.unwrap_or(0) as usize,
                if element.handle().is_some() { limits::IMAGE_ARRAY } else { limits::POINTER_TARGETS },
            )?;
            (resource.array, data) = (Some(length), element);
        }
        let (block, members) =
            if let Kind::Struct { id, fields, .. } = &data.kind { (*id, fields.len() as u32) } else { (0, 0) };
        let (space, shape) = match (declaration.class, &data.kind) {
            (StorageClass::UniformConstant, Kind::Handle { shape, .. }) => match data.image() {
                Some(image @ ImageType { class: ImageClass::Attachment(_), .. }) => {
                    let attachment = index.decoration(id, None, Decoration::InputAttachmentIndex).unwrap_or(0);
                    let image = ImageType { class: ImageClass::Attachment(attachment), ..image };
                    (Space::Handle, Shape::handle(Handle::Image(image)))
                }
                _ => (Space::Handle, shape.clone()),
            },
            (StorageClass::UniformConstant, _) => return Err(unsupported(inst, "put loose uniforms in a block")),
            (StorageClass::Uniform, _) if !index.has(block, Decoration::BufferBlock) => {
                (Space::Uniform, as_block(data.shape(None)))
            }
            _ => (Space::Storage, as_block(data.shape(None))),
        };
        let nests_unsized = shape.any(&mut |shape| {
            matches!(&shape.kind, crate::ir::ShapeKind::Array { element, .. } if element.runtime_array().is_some())
        });
        if nests_unsized || (space == Space::Uniform && data.is_unsized()) || shape.size == u32::MAX {
            return Err(inst.malformed("is too large, or has a run-time array that does not end a storage buffer"));
        }
        let on_member = |member, kind| index.decorations(block, Some(member), kind).next().is_some();
        let marked = |kind| index.has(id, kind) || (0..members).any(|member| on_member(member, kind));
        let mut variable = Variable::new(index.owned_name(id, None), space, shape);
        variable.resource = Some(resource);
        (variable.coherent, variable.volatile) = (marked(Decoration::Coherent), marked(Decoration::Volatile));
        variable.aliased = marked(Decoration::Aliased);
        Ok(self.b.program.variables.push(variable))
    }

    fn is_descriptor(&self, ty: &Ty) -> bool {
        match ty.kind {
            Kind::Struct { id, .. } => {
                self.index.has(id, Decoration::Block) || self.index.has(id, Decoration::BufferBlock)
            }
            _ => matches!(ty.kind, Kind::Handle { .. }),
        }
    }

    /// The builtin, and the integers that the module wants it as.
    fn check_builtin(&self, inst: &Instruction, builtin: u32, data: &Ty) -> Result<(BuiltIn, Scalar)> {
        use BuiltIn::*;
        let builtin = BuiltIn::from_u32(builtin).ok_or_else(|| inst.malformed("is an unknown builtin"))?;
        let lanes = match builtin {
            WorkgroupSize | EnqueuedWorkgroupSize | GlobalSize | GlobalOffset => 3,
            GlobalLinearId | WorkDim | SubgroupMaxSize | NumEnqueuedSubgroups | DeviceIndex => 1,
            other => Builtin::from_spirv(other)
                .ok_or_else(|| unsupported(inst, &format!("compute has no builtin {other:?}")))?
                .ty()
                .lanes(),
        };
        match data.single() {
            Some(Type::Data(scalar, count)) if scalar.is_int() && count == lanes => Ok((builtin, scalar)),
            _ => Err(inst.malformed(format_args!("has the wrong type for the builtin {builtin:?}"))),
        }
    }

    fn builtin_value(&mut self, builtin: BuiltIn, scalar: Scalar) -> Value {
        use BuiltIn::*;
        let size = self.b.program.workgroup_size.map(u64::from);
        let size = self.b.program.intern(Type::Data(scalar, 3), [size[0], size[1], size[2], 0]);
        let value = match builtin {
            WorkgroupSize | EnqueuedWorkgroupSize => size,
            GlobalOffset => self.b.like(size, 0),
            DeviceIndex => self.b.u32(0),
            GlobalSize => {
                let groups = self.builtin_value(NumWorkgroups, scalar);
                self.b.mul(groups, size)
            }
            GlobalLinearId => {
                let (id, extent) =
                    (self.builtin_value(GlobalInvocationId, scalar), self.builtin_value(GlobalSize, scalar));
                let (id, extent) = (self.b.lanes(id), self.b.lanes(extent));
                [1, 0].into_iter().fold(id[2], |above, axis| {
                    let scaled = self.b.mul(above, extent[axis]);
                    self.b.add(scaled, id[axis])
                })
            }
            // A dispatch always has three axes, so the dimension is that of the last one in use.
            WorkDim => {
                let extent = self.builtin_value(GlobalSize, Scalar::I32);
                let one = self.b.u32(1);
                [1, 2].into_iter().fold(one, |below, axis| {
                    let length = self.b.extract(extent, axis);
                    let (in_use, dimension) = (self.b.ult(one, length), self.b.u32(u32::from(axis) + 1));
                    self.b.select(in_use, dimension, below)
                })
            }
            GlobalInvocationId if scalar == Scalar::I64 && self.launch.wide_ids => {
                let (group, local) =
                    (self.builtin_value(WorkgroupId, scalar), self.builtin_value(LocalInvocationId, scalar));
                let first = self.b.mul(group, size);
                self.b.add(first, local)
            }
            SubgroupMaxSize => self.b.builtin(Builtin::SubgroupSize),
            NumEnqueuedSubgroups => self.b.builtin(Builtin::NumSubgroups),
            // OpenCL's is the size of this subgroup, and the last one may be partial.
            SubgroupSize if self.is_kernel => {
                let (full, id) = (self.b.builtin(Builtin::SubgroupSize), self.b.builtin(Builtin::SubgroupId));
                let (all, before) = (self.b.u32(self.b.program.workgroup_size.iter().product()), self.b.mul(full, id));
                let left = self.b.sub(all, before);
                self.b.umin(full, left)
            }
            other => match Builtin::from_spirv(other) {
                Some(builtin) => self.b.builtin(builtin),
                None => unreachable!("`check_builtin` admits no {other:?}"),
            },
        };
        // Lane by lane, so that a later truncation of one lane folds.
        self.b.per_lane(&[value], |b, lane| b.resize(lane[0], scalar))
    }

    /// Fills each builtin's variable, once the workgroup size is known.
    pub fn initialize_builtins(&mut self) -> Result<()> {
        let index = self.index;
        for inst in index.globals.iter().map(|&position| &index.instructions[position]) {
            if let (Spv::Variable | Spv::UntypedVariableKHR, Some(id)) = (inst.op, inst.optional(1))
                && let Some(builtin) = index.decoration(id, None, Decoration::BuiltIn)
                && inst.enumerant(2, StorageClass::from_u32).is_ok_and(|class| !self.is_interface_variable(id, class))
                && let Some(Ok(address)) = self.globals.get(id)
            {
                let place = Place::new(address.parts[0], address.view, AccessFlags::default());
                self.begin(inst)?;
                let data = self.declaration(inst)?.data;
                let (builtin, scalar) = self.check_builtin(inst, builtin, &data)?;
                let value = self.builtin_value(builtin, scalar);
                access::store(&mut self.b, place, &data, &[value]);
            }
        }
        Ok(())
    }
}
