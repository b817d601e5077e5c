//! Variables and builtins, and the accesses that move whole values.

use naga::{AddressSpace, Binding, GlobalVariable, Handle, LocalVariable, MemoryDecorations, TypeInner};

use super::expression::Val;
use super::{Expr, Parts, Reader};
use crate::front::spirv::access::{self, Place};
use crate::front::spirv::types::{Kind, Ty};
use crate::front::spirv::variables::resource;
use crate::ir::{AccessFlags, Builtin, Member, Op, Shape, Space, Type, Value, Var, Variable};
use crate::{Error, Result, limits};

#[derive(Clone)]
pub struct Global {
    pub var: Var,
    /// `None` for an array of descriptors, which is not memory.
    address: Option<Value>,
}

/// Every pointer of WGSL has the type of what really lies there.
pub fn place(pointer: Value) -> Place {
    Place::new(pointer, Default::default(), AccessFlags::default())
}

impl Reader<'_, '_> {
    pub fn address(&mut self, var: Var, descriptor: Option<Value>) -> Value {
        self.b.emit(Op::Address(var), Type::Pointer, descriptor.as_slice())
    }

    /// A variable that the caller does not bind.
    pub fn own_variable(&mut self, name: Option<String>, space: Space, ty: &Ty) -> Result<Var> {
        Error::check_limit("a variable's size in bytes", ty.size as usize, limits::VARIABLE_BYTES)?;
        let variable = Variable { size: ty.size, ..Variable::new(name, space, ty.shape(None)) };
        Ok(self.b.program.variables.push(variable))
    }

    pub fn declare_globals(&mut self) {
        let variables = &self.module.global_variables;
        for (handle, variable) in variables.iter() {
            self.begin(variables.get_span(handle));
            self.blame(spirv::Op::Variable);
            let global = self.declare_global(variable);
            self.globals.push(global);
        }
    }

    fn declare_global(&mut self, declared: &GlobalVariable) -> Result<Global> {
        let (ty, descriptors) = match self.module.types[declared.ty].inner {
            TypeInner::BindingArray { base, size } => (self.declared_type(base)?, Some(self.length(size)?)),
            _ => (self.declared_type(declared.ty)?, None),
        };
        let name = declared.name.clone();
        let var = match declared.space {
            AddressSpace::Private | AddressSpace::Function => self.own_variable(name, Space::Private, &ty)?,
            AddressSpace::WorkGroup => self.own_variable(name, Space::Workgroup, &ty)?,
            AddressSpace::Immediate => {
                let variable = Variable::new(name, Space::Push, block(&ty));
                Error::check_limit("the push constants' size in bytes", variable.size as usize, limits::PUSH_BYTES)?;
                self.b.program.variables.push(variable)
            }
            AddressSpace::Uniform => self.bound_variable(declared, Space::Uniform, &ty, descriptors)?,
            AddressSpace::Storage { .. } => self.bound_variable(declared, Space::Storage, &ty, descriptors)?,
            AddressSpace::Handle => self.bound_variable(declared, Space::Handle, &ty, descriptors)?,
            AddressSpace::TaskPayload | AddressSpace::RayPayload | AddressSpace::IncomingRayPayload => {
                return Err(self.not_for_compute("a payload"));
            }
        };
        let address = descriptors.is_none().then(|| self.address(var, None));
        if let (Space::Private | Space::Workgroup, Some(address)) = (self.b.program[var].space, address) {
            self.b.program[var].initializer = Some([].into());
            if let Some(init) = declared.init.filter(|&init| !self.is_zero_value(init)) {
                let parts = self.constant(init)?;
                self.spend(parts.len())?;
                match access::constant_bytes(self.b.program, &ty, &parts) {
                    Some(bytes) => self.b.program[var].initializer = Some(bytes.into()),
                    None => access::store(&mut self.b, place(address), &ty, &parts),
                }
            }
        }
        Ok(Global { var, address })
    }

    fn bound_variable(
        &mut self,
        declared: &GlobalVariable,
        space: Space,
        ty: &Ty,
        descriptors: Option<Option<u32>>,
    ) -> Result<Var> {
        let binding = declared.binding.as_ref().ok_or_else(|| self.unsupported("a variable", "it has no @binding"))?;
        let mut resource = resource(binding.group, binding.binding);
        if let Some(length) = descriptors {
            let given = self.options.descriptor_counts.get(&(binding.group, binding.binding));
            let length = length.or(given.copied().filter(|&count| count > 0));
            let count = length.unwrap_or(0) as usize;
            let limit = if space == Space::Handle { limits::IMAGE_ARRAY } else { limits::POINTER_TARGETS };
            Error::check_limit("the length of an array of descriptors", count, limit)?;
            resource.array = Some(length);
        }
        let shape = match &ty.kind {
            Kind::Handle { shape, .. } => shape.clone(),
            Kind::Struct { shape, .. } if ty.is_unsized() || descriptors.is_some() => shape.clone(),
            _ => block(ty),
        };
        let mut variable = Variable::new(declared.name.clone(), space, shape);
        variable.resource = Some(resource);
        variable.coherent = declared.memory_decorations.contains(MemoryDecorations::COHERENT);
        variable.volatile = declared.memory_decorations.contains(MemoryDecorations::VOLATILE);
        Ok(self.b.program.variables.push(variable))
    }

    pub fn global_address(&self, handle: Handle<GlobalVariable>) -> Result<Value> {
        let address = self.globals[handle.index()].clone()?.address;
        address.ok_or_else(|| self.unsupported("a whole binding array", "index it where it is named"))
    }

    /// Declares a variable of the current function, gives it its first value, and returns its address.
    pub fn declare_local(&mut self, declared: &LocalVariable) -> Result<Value> {
        self.blame(spirv::Op::Variable);
        let ty = self.declared_type(declared.ty)?;
        let var = self.own_variable(declared.name.clone(), Space::Private, &ty)?;
        (self.b.program[var].automatic, self.b.program[var].written_first) = (true, true);
        let address = self.address(var, None);
        match declared.init {
            Some(init) => self.store(address, &ty, init)?,
            None => self.clear(address, &ty)?,
        }
        Ok(address)
    }

    fn is_zero_value(&self, expression: Expr) -> bool {
        matches!(self.expressions()[expression], naga::Expression::ZeroValue(_))
    }

    pub fn zeros(&mut self, ty: &Ty) -> Result<Parts> {
        Ok(self.part_types(ty)?.into_iter().map(|part| self.b.constant(part, 0)).collect())
    }

    /// Stores zeros. An [`Op::Clear`] would not do: WGSL defines these zeros, so reading them is no bug to report, and
    /// an unchecked kernel needs them too.
    fn clear(&mut self, pointer: Value, ty: &Ty) -> Result<()> {
        let place = place(pointer);
        access::store_zeros(&mut self.b, place, ty);
        self.spend(ty.members)
    }

    pub fn load(&mut self, pointer: Value, ty: &Ty) -> Result<Parts> {
        self.part_types(ty)?;
        let place = place(pointer);
        Ok(access::load(&mut self.b, place, ty)[..].into())
    }

    /// A large value stays in memory. It is copied, unless the very next statement stores it.
    pub fn load_expression(&mut self, load: Expr, pointer: Expr) -> Result<Val> {
        let ty = self.pointee(pointer)?;
        if !ty.is_large() {
            return self.read_through(pointer).map(Val::Parts);
        }
        self.blame(spirv::Op::Load);
        let pointer = self.single(pointer)?;
        let source = place(pointer);
        if self.stored_next == Some(load) && self.frame().info[load].ref_count == 1 && source.is_plain() {
            return Ok(Val::InMemory(pointer));
        }
        self.spend(ty.members)?;
        access::snapshot(&mut self.b, source, &ty).map(Val::InMemory)
    }

    pub fn store(&mut self, pointer: Value, ty: &Ty, value: Expr) -> Result<()> {
        if self.is_zero_value(value) {
            return self.clear(pointer, ty);
        }
        let (held, target) = (self.value(value)?, place(pointer));
        if let Val::InMemory(mut source) = held {
            if target.may_overlap(self.b.program, place(source), self.launch.buffers_overlap) {
                source = access::snapshot(&mut self.b, place(source), ty)?;
            }
            access::copy(&mut self.b, target, place(source), ty);
            return self.spend(ty.members);
        }
        let parts = self.parts_of(value, held)?;
        self.check_types(ty, &parts)?;
        access::store(&mut self.b, target, ty, &parts);
        Ok(())
    }

    /// The elements of the run-time array that `pointer` points at.
    pub fn array_length(&mut self, pointer: Value) -> Result<Value> {
        // Such an array is a whole buffer, or the last member of one.
        let buffer = place(pointer).root(self.b.program);
        let tail = self.b.program[buffer].op.variable().and_then(|var| self.b.program[var].shape.runtime_array());
        let (offset, stride) = tail.ok_or_else(|| self.ill_typed())?;
        Ok(self.b.emit(Op::ArrayLength { offset, stride }, Type::I32, &[buffer]))
    }

    /// The value of an entry point's parameter: a builtin, or a struct of them.
    pub fn input(&mut self, ty: Handle<naga::Type>, binding: &Option<Binding>) -> Result<Parts> {
        use naga::BuiltIn::*;
        let builtin = match (binding, &self.module.types[ty].inner) {
            (None, TypeInner::Struct { members, .. }) => {
                let members = members.iter().map(|member| self.input(member.ty, &member.binding));
                return Ok(members.collect::<Result<Vec<_>>>()?.concat().into());
            }
            (Some(Binding::BuiltIn(WorkGroupSize)), _) => {
                let lanes = self.b.program.workgroup_size.map(|axis| self.b.u32(axis));
                return Ok([self.b.construct(&lanes)].into());
            }
            (Some(Binding::BuiltIn(builtin)), _) => match builtin {
                GlobalInvocationId => Builtin::GlobalInvocationId,
                LocalInvocationId => Builtin::LocalInvocationId,
                LocalInvocationIndex => Builtin::LocalInvocationIndex,
                WorkGroupId => Builtin::WorkgroupId,
                NumWorkGroups => Builtin::NumWorkgroups,
                NumSubgroups => Builtin::NumSubgroups,
                SubgroupId => Builtin::SubgroupId,
                SubgroupSize => Builtin::SubgroupSize,
                SubgroupInvocationId => Builtin::SubgroupLocalInvocationId,
                other => return Err(self.not_for_compute(&format!("the builtin {other:?}"))),
            },
            _ => return Err(self.not_for_compute("an input with a @location")),
        };
        Ok([self.b.builtin(builtin)].into())
    }
}

/// A buffer is a struct. Its one member has no name, so that the binding goes by the variable's alone.
fn block(ty: &Ty) -> std::sync::Arc<Shape> {
    Shape::structure(None, vec![Member { name: None, offset: 0, shape: ty.shape(None) }])
}
