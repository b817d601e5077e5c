//! Variables, the module's interface, and pointers whose types are known at run time.

use std::collections::BTreeSet;
use std::fmt;

use rustc_hash::FxHashMap;
use spirv::{BuiltIn, Capability, Decoration, Op as Spv, StorageClass};

use super::state::{Cursor, Home, State, literal};
use super::types::{Kind, Layout, Struct, Ty};
use super::{Builder, Type, Value, mistake, require};
use crate::{Result, ScalarType};

/// Where a variable lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Memory {
    /// A storage buffer, laid out by the `std430` rules.
    Storage,
    /// A read-only uniform buffer, laid out by the `std140` rules: an array's elements are 16 bytes apart or more.
    Uniform,
    /// Shared by the invocations of a workgroup. It has no value until one is stored.
    Workgroup,
    /// One copy for each invocation, visible in every function. It has no value until one is stored.
    Private,
    /// One copy for each call of the current function. It has no value until one is stored.
    Local,
}

impl Memory {
    pub(super) fn class(self) -> StorageClass {
        match self {
            Self::Storage => StorageClass::StorageBuffer,
            Self::Uniform => StorageClass::Uniform,
            Self::Workgroup => StorageClass::Workgroup,
            Self::Private => StorageClass::Private,
            Self::Local => StorageClass::Function,
        }
    }
}

fn layout(class: StorageClass) -> Option<Layout> {
    match class {
        StorageClass::StorageBuffer | StorageClass::PushConstant => Some(Layout::Std430),
        StorageClass::Uniform => Some(Layout::Std140),
        _ => None,
    }
}

/// A builtin or a push constant.
#[derive(Clone, Copy)]
struct Input {
    variable: u32,
    /// Its place in the push-constant block.
    member: Option<u32>,
    ty: Ty,
}

#[derive(Default)]
pub struct Interface {
    variables: Vec<u32>,
    inputs: Vec<Input>,
    builtins: FxHashMap<BuiltIn, u32>,
    push_variable: Option<u32>,
    push_members: Vec<(String, Ty)>,
    bindings: BTreeSet<(u32, u32)>,
    next_binding: u32,
    /// The storage buffers that no code writes so far.
    unwritten: BTreeSet<u32>,
    pub spec_ids: BTreeSet<u32>,
}

impl Interface {
    /// Whether the variable is one of a kernel's builtins.
    pub fn is_builtin(&self, variable: u32) -> bool {
        self.builtins.values().any(|&index| self.inputs[index as usize].variable == variable)
    }
}

impl State {
    pub fn pointer_type(&mut self, class: StorageClass, ty: Ty) -> Result<u32> {
        let pointee = self.type_id(ty, layout(class))?;
        Ok(self.unique(Spv::TypePointer, None, &[class as u32, pointee]))
    }

    /// The next free binding of set 0.
    pub fn free_binding(&mut self) -> u32 {
        while self.interface.bindings.contains(&(0, self.interface.next_binding)) {
            self.interface.next_binding += 1;
        }
        self.interface.next_binding
    }

    pub fn check_free(&self, name: &str, set: u32, binding: u32) -> Result<()> {
        literal(name)?;
        let free = !self.interface.bindings.contains(&(set, binding));
        require(free, || format!("`{name}` has set {set}, binding {binding}, which another buffer or image has"))
    }

    pub fn bind(&mut self, variable: u32, name: &str, set: u32, binding: u32) -> Result<()> {
        self.interface.bindings.insert((set, binding));
        self.decorate(variable, Decoration::DescriptorSet, &[set]);
        self.decorate(variable, Decoration::Binding, &[binding]);
        self.asm.names.push(Spv::Name, &[&[variable], &literal(name)?]);
        Ok(())
    }

    pub fn declare_global(&mut self, id: u32, class: StorageClass, pointee: u32, initializer: &[u32]) {
        let pointer = self.unique(Spv::TypePointer, None, &[class as u32, pointee]);
        self.asm.globals.push(Spv::Variable, &[&[pointer, id, class as u32], initializer]);
        self.interface.variables.push(id);
    }

    /// Declares a variable that the host fills, whose type is a block of these members.
    fn declare_block(&mut self, id: u32, class: StorageClass, members: Vec<(String, Ty)>) -> Result<()> {
        let (bytes, halves) = match class {
            StorageClass::StorageBuffer => (Capability::StorageBuffer8BitAccess, Capability::StorageBuffer16BitAccess),
            StorageClass::PushConstant => (Capability::StoragePushConstant8, Capability::StoragePushConstant16),
            _ => (Capability::UniformAndStorageBuffer8BitAccess, Capability::UniformAndStorageBuffer16BitAccess),
        };
        if members.iter().any(|member| self.types[member.1].holds.bytes) {
            self.asm.require(bytes);
            self.asm.extend("SPV_KHR_8bit_storage", None);
        }
        if members.iter().any(|member| self.types[member.1].holds.halves) {
            self.asm.require(halves);
        }
        let block = self.id();
        self.declare_struct(block, &Struct { name: String::new(), members }, layout(class))?;
        self.decorate(block, Decoration::Block, &[]);
        self.declare_global(id, class, block, &[]);
        Ok(())
    }

    /// Completes the declarations that depend on all the code, and lists the global variables.
    pub fn finish_interface(&mut self) -> Result<Vec<u32>> {
        if let Some(variable) = self.interface.push_variable {
            let members = std::mem::take(&mut self.interface.push_members);
            self.declare_block(variable, StorageClass::PushConstant, members)?;
        }
        for variable in std::mem::take(&mut self.interface.unwritten) {
            self.decorate(variable, Decoration::NonWritable, &[]);
        }
        Ok(std::mem::take(&mut self.interface.variables))
    }

    /// Loads an input once, at the start of the current function, where all its code can see the value.
    pub fn load_input(&mut self, index: u32) -> Result<u32> {
        if let Some(&id) = self.function.inputs.get(&index) {
            return Ok(id);
        }
        let Input { variable, member, ty } = self.interface.inputs[index as usize];
        let cursor = std::mem::replace(&mut self.function.cursor, Cursor::In(0));
        let loaded = match member {
            Some(member) => self.load_push_constant(variable, member, ty),
            None => self.load(variable, StorageClass::Input, ty),
        };
        self.function.cursor = cursor;
        let (id, _) = loaded?;
        self.function.inputs.insert(index, id);
        Ok(id)
    }

    fn load_push_constant(&mut self, variable: u32, member: u32, ty: Ty) -> Result<(u32, Home)> {
        let (pointer_type, member) = (self.pointer_type(StorageClass::PushConstant, ty)?, self.word(member));
        let (pointer, _) = self.compute(Spv::AccessChain, pointer_type, &[variable, member])?;
        self.load(pointer, StorageClass::PushConstant, ty)
    }

    fn load(&mut self, pointer: u32, class: StorageClass, ty: Ty) -> Result<(u32, Home)> {
        let (stored, plain) = (self.type_id(ty, layout(class))?, self.types[ty].id);
        let loaded = self.compute(Spv::Load, stored, &[pointer])?;
        if stored == plain { Ok(loaded) } else { self.compute(Spv::CopyLogical, plain, &[loaded.0]) }
    }
}

/// A place in memory whose type is known at run time. [`Pointer::typed`] and `From` lead to and from
/// [`Ptr`](super::Ptr).
#[derive(Clone, Copy)]
pub struct Pointer<'b> {
    pub(super) ty: Type<'b>,
    pub(super) memory: Memory,
    variable: u32,
    /// `None` for a whole variable.
    chain: Option<u32>,
    /// For a slice that is a parameter, its length, which is the next one.
    length: Option<u32>,
    home: Home,
}

impl Builder {
    /// A variable of type `ty`. A buffer gets the next free binding of set 0, and only a storage buffer can be a
    /// [slice](Type::slice).
    pub fn declare(&self, memory: Memory, name: &str, ty: Type<'_>) -> Result<Pointer<'_>> {
        if layout(memory.class()).is_none() {
            return self.declare_variable(memory, name, self.value_type(ty)?, &[]);
        }
        let binding = self.state.borrow_mut().free_binding();
        self.declare_at(memory, name, ty, 0, binding)
    }

    /// A storage or uniform buffer with this set and binding.
    pub fn declare_at(&self, memory: Memory, name: &str, ty: Type<'_>, set: u32, binding: u32) -> Result<Pointer<'_>> {
        require(layout(memory.class()).is_some(), || format!("{memory:?} memory has no set and binding"))?;
        let ty = if memory == Memory::Storage {
            Type { builder: self, ty: self.own_type(ty)? }
        } else {
            self.value_type(ty)?
        };
        check_host_visible(name, ty)?;
        let mut state = self.state.borrow_mut();
        state.check_free(name, set, binding)?;
        let variable = state.id();
        state.declare_block(variable, memory.class(), vec![(String::new(), ty.ty)])?;
        state.bind(variable, name, set, binding)?;
        if memory == Memory::Storage {
            state.interface.unwritten.insert(variable);
        }
        Ok(Pointer { ty, memory, variable, chain: None, length: None, home: Home::Global })
    }

    /// A [private](Memory::Private) variable that starts as the constant `contents`.
    pub fn declare_table(&self, name: &str, contents: Value<'_>) -> Result<Pointer<'_>> {
        let id = self.id_of(contents)?;
        require(contents.home == Home::Constant, || format!("the contents of `{name}` are not a constant"))?;
        self.declare_variable(Memory::Private, name, self.value_type(contents.ty)?, &[id])
    }

    fn declare_variable<'b>(
        &self,
        memory: Memory,
        name: &str,
        ty: Type<'b>,
        initializer: &[u32],
    ) -> Result<Pointer<'b>> {
        check_private(name, ty, memory != Memory::Workgroup)?;
        let (words, pointee) = (literal(name)?, ty.id());
        let state = &mut *self.state.borrow_mut();
        let variable = state.id();
        let (names, home) = if memory == Memory::Local {
            let pointer = state.pointer_type(StorageClass::Function, ty.ty)?;
            state.function.variables.push(Spv::Variable, &[&[pointer, variable, StorageClass::Function as u32]]);
            (&mut state.function.names, Home::Scope(state.function.root_scope))
        } else {
            state.declare_global(variable, memory.class(), pointee, initializer);
            (&mut state.asm.names, Home::Global)
        };
        if !name.is_empty() {
            names.push(Spv::Name, &[&[variable], &words]);
        }
        Ok(Pointer { ty, memory, variable, chain: None, length: None, home })
    }

    /// The next member of the push-constant block, which is laid out by the `std430` rules.
    pub fn declare_push_constant(&self, name: &str, ty: Type<'_>) -> Result<Value<'_>> {
        let ty = self.value_type(ty)?;
        check_host_visible(name, ty)?;
        literal(name)?;
        let mut state = self.state.borrow_mut();
        let fresh = state.id();
        let interface = &mut state.interface;
        let unique = interface.push_members.iter().all(|member| member.0 != name);
        require(unique, || format!("two push constants have the name `{name}`"))?;
        let (variable, member) = (*interface.push_variable.get_or_insert(fresh), interface.push_members.len() as u32);
        interface.push_members.push((name.into(), ty.ty));
        interface.inputs.push(Input { variable, member: Some(member), ty: ty.ty });
        Ok(Value { ty, id: interface.inputs.len() as u32 - 1, home: Home::Input })
    }

    pub(super) fn builtin<'b>(&self, builtin: BuiltIn, ty: Type<'b>) -> Value<'b> {
        let (pointee, mut state) = (ty.id(), self.state.borrow_mut());
        let next = state.interface.inputs.len() as u32;
        let index = *state.interface.builtins.entry(builtin).or_insert(next);
        if index == next {
            let variable = state.id();
            state.declare_global(variable, StorageClass::Input, pointee, &[]);
            state.decorate(variable, Decoration::BuiltIn, &[builtin as u32]);
            state.interface.inputs.push(Input { variable, member: None, ty: ty.ty });
        }
        Value { ty, id: index, home: Home::Input }
    }

    /// Stands for the result of a mistake that `finish` will report.
    pub(super) fn poison_pointer(&self) -> Pointer<'_> {
        Pointer {
            ty: self.poison().ty,
            memory: Memory::Private,
            variable: 0,
            chain: None,
            length: None,
            home: Home::Global,
        }
    }
}

fn check_private(name: &str, ty: Type<'_>, is_private: bool) -> Result<()> {
    let reason = || format!("`{name}` holds a cooperative matrix, which only an invocation's own variables can");
    require(is_private || !ty.holds().cooperative, reason)
}

pub fn check_host_visible(name: &str, ty: Type<'_>) -> Result<()> {
    check_private(name, ty, false)?;
    require(!ty.holds().bool, || format!("`{name}` holds a bool, which has no layout in memory; use a u32"))
}

impl<'b> Pointer<'b> {
    pub(super) fn parameter(ty: Type<'b>, memory: Memory, id: u32, length: Option<u32>, home: Home) -> Self {
        Self { ty, memory, variable: id, chain: Some(id), length, home }
    }

    /// The type of what it points at.
    pub fn pointee(self) -> Type<'b> {
        self.ty
    }

    /// The lane, column, element or member at `index`.
    pub fn part(self, index: u32) -> Result<Self> {
        let ty = self.ty.part(index)?;
        let index = self.ty.builder.state.borrow_mut().word(index);
        self.descend(ty, &[index])
    }

    /// The lane, column or element at an integer that the kernel computes.
    pub fn at(self, index: Value<'_>) -> Result<Self> {
        let id = self.ty.builder.id_of(index)?;
        let integer = matches!(index.ty.lanes(), Some((lane, 1)) if !lane.is_float() && lane != ScalarType::Bool);
        let indexable = matches!(
            self.ty.kind(),
            Kind::Vector(..) | Kind::Matrix(..) | Kind::Array(..) | Kind::Slice(_) | Kind::Cooperative(..)
        );
        require(integer && indexable, || format!("{} cannot be indexed by {}", self.ty, index.ty))?;
        // SPIR-V reads every index as signed.
        let narrow = matches!(index.ty.lanes(), Some((ScalarType::U8 | ScalarType::U16, _)));
        let id = if narrow { index.cast(index.ty.builder.scalar_type(ScalarType::U32))?.id } else { id };
        self.descend(self.ty.part(0)?, &[id])
    }

    /// The number of elements in an array or a slice, as a `u32`.
    pub fn length(self) -> Result<Value<'b>> {
        let b = self.ty.builder;
        match self.ty.kind() {
            Kind::Slice(_) => match self.length {
                Some(id) => Ok(Value { ty: b.scalar_type(ScalarType::U32), id, home: self.home }),
                None => b.emit(Spv::ArrayLength, b.scalar_type(ScalarType::U32), &[self.variable, 0]),
            },
            Kind::Array(_, count) => b.literal(b.scalar_type(ScalarType::U32), count),
            _ => Err(mistake(format!("{} is not an array", self.ty))),
        }
    }

    /// Reads the value.
    pub fn load(self) -> Result<Value<'b>> {
        let b = self.ty.builder;
        let (ty, pointer) = (b.value_type(self.ty)?, self.id()?);
        let (id, home) = b.state.borrow_mut().load(pointer, self.memory.class(), ty.ty)?;
        Ok(Value { ty, id, home })
    }

    /// Writes the value. Field elements are made canonical on their way into a buffer.
    pub fn store(self, value: Value<'b>) -> Result<()> {
        let b = self.ty.builder;
        let mut id = b.id_as(value, self.ty, "stored value")?;
        let pointer = self.id_for_writing()?;
        if self.memory == Memory::Storage && self.ty.holds().goldilocks {
            return self.store_canonical(value);
        }
        let (plain, mut state) = (self.ty.id(), b.state.borrow_mut());
        let stored = state.type_id(self.ty.ty, layout(self.memory.class()))?;
        if stored != plain {
            (id, _) = state.compute(Spv::CopyLogical, stored, &[id])?;
        }
        state.effect(Spv::Store, &[pointer, id])
    }

    fn store_canonical(self, value: Value<'b>) -> Result<()> {
        let Some(parts) = self.ty.parts() else {
            let canonical = self.ty.builder.canonical(value)?;
            return Self { ty: canonical.ty, ..self }.store(canonical);
        };
        (0..parts).try_for_each(|index| self.part(index)?.store(value.part(index)?))
    }

    /// Whether this is a whole buffer, which SPIR-V wraps in a block.
    fn is_wrapped(self) -> bool {
        self.chain.is_none() && layout(self.memory.class()).is_some()
    }

    fn descend(self, ty: Type<'b>, indices: &[u32]) -> Result<Self> {
        let mut state = self.ty.builder.state.borrow_mut();
        state.check_visible(self.home, "pointer")?;
        let mut operands: super::value::Ids = smallvec::smallvec![self.chain.unwrap_or(self.variable)];
        operands.extend(self.is_wrapped().then(|| state.word(0)));
        operands.extend_from_slice(indices);
        let pointer_type = state.pointer_type(self.memory.class(), ty.ty)?;
        let (id, home) = state.compute(Spv::AccessChain, pointer_type, &operands)?;
        Ok(Self { ty, chain: Some(id), home, ..self })
    }

    pub(super) fn id(self) -> Result<u32> {
        let pointer = if self.is_wrapped() { self.descend(self.ty, &[])? } else { self };
        self.ty.builder.state.borrow().check_visible(pointer.home, "pointer")?;
        Ok(pointer.chain.unwrap_or(pointer.variable))
    }

    pub(super) fn id_for_writing(self) -> Result<u32> {
        require(self.memory != Memory::Uniform, || "a uniform buffer cannot be written".into())?;
        let id = self.id()?;
        self.ty.builder.state.borrow_mut().interface.unwritten.remove(&self.variable);
        Ok(id)
    }
}

impl fmt::Debug for Pointer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pointer<{:?}, {}>", self.memory, self.ty)
    }
}
