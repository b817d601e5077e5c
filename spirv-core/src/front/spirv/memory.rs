//! Instructions that make, compare and follow pointers.

use std::rc::Rc;

use spirv::{Decoration, MemoryAccess, Op as Spv, StorageClass};

use super::Reader;
use super::access::{self, Place};
use super::types::{Kind, Ty};
use super::values::{Held, Val, View};
use crate::Result;
use crate::front::expand::Parts;
use crate::ir::{AccessFlags, Alu, Bound, Builder, Op, Scalar, Space, Type, Value};
use crate::spv::Instruction;

fn class_of(ty: &Ty) -> Option<StorageClass> {
    if let Kind::Pointer { class, .. } = ty.kind { Some(class) } else { None }
}

impl Reader<'_, '_> {
    pub fn pointee(&self, inst: &Instruction, pointer: &Ty) -> Result<Rc<Ty>> {
        match pointer.kind {
            Kind::Pointer { pointee: Some(pointee), .. } => self.type_of(inst, pointee),
            _ => Err(inst.malformed("needs a typed pointer")),
        }
    }

    pub fn same_pointee(&self, a: &Ty, b: &Ty) -> bool {
        matches!((&a.kind, &b.kind), (Kind::Pointer { pointee: a, .. }, Kind::Pointer { pointee: b, .. }) if a == b)
    }

    /// What is still known about `value` once it has another type.
    pub fn cast_view(&mut self, value: &Val) -> Result<View> {
        if value.view.descriptors.is_some() {
            return Err(self.unsupported("an array of descriptors is not memory, and cannot be cast"));
        }
        let is_logical = class_of(&value.ty).is_some_and(|class| class != StorageClass::PhysicalStorageBuffer);
        self.source.counts.pointer_casts += usize::from(is_logical && !self.is_kernel);
        Ok(View { cast: true, marks: value.view.marks, ..View::default() })
    }

    /// An operand that points at memory.
    pub fn pointer_at(&mut self, inst: &Instruction, at: usize) -> Result<Val> {
        match self.value_at(inst, at)? {
            pointer if pointer.view.descriptors.is_some() => {
                Err(self.unsupported("it uses a whole array of descriptors"))
            }
            pointer if class_of(&pointer.ty).is_some() => Ok(pointer),
            _ => Err(inst.malformed("needs a pointer")),
        }
    }

    fn index_at(&mut self, inst: &Instruction, at: usize) -> Result<Value> {
        let index = self.single_at(inst, at)?;
        match self.b.ty(index) {
            Type::Data(Scalar::I8 | Scalar::I16, 1) => Ok(self.b.resize_signed(index, Scalar::I32)),
            Type::I32 | Type::I64 => Ok(index),
            _ => Err(inst.malformed("has an index that is not an integer")),
        }
    }

    fn element_stride(&self, pointer: &Ty, pointee: &Ty) -> u32 {
        if let Kind::Pointer { stride: Some(stride), .. } = pointer.kind { stride } else { pointee.natural_stride() }
    }

    pub fn access_chain(&mut self, inst: &Instruction) -> Result<Val> {
        use Spv::*;
        let result = self.type_at(inst, 0)?;
        let is_typed = matches!(inst.op, AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain);
        let mut next = if is_typed { 3 } else { 4 };
        let base = self.value_at(inst, next - 1)?;
        let mut ty = if is_typed { self.pointee(inst, &base.ty)? } else { self.type_at(inst, 2)? };
        let Some(&pointer) = base.parts.first() else { return Err(inst.malformed("needs a pointer")) };
        // C compilers step outside an inner array when that is convenient, and nothing bounds a physical address.
        let is_physical = self.is_kernel || class_of(&base.ty) == Some(StorageClass::PhysicalStorageBuffer);
        let view = View { cast: base.view.cast || is_physical, descriptors: None, ..base.view };
        let mut place = Place::new(pointer, view, AccessFlags::default());
        if !matches!(inst.op, AccessChain | InBoundsAccessChain | UntypedAccessChainKHR | UntypedInBoundsAccessChainKHR)
        {
            let element = self.index_at(inst, next)?;
            next += 1;
            if self.b.program.constant(element) != Some(0) {
                place = self.step_to_neighbour(&base, &ty, place, element)?;
            }
        }
        if let Some(var) = base.view.descriptors {
            let (true, Some((block, _))) = (next < inst.operands.len(), ty.repeated()) else {
                return self.retyped(inst, base, result);
            };
            let element = self.index_at(inst, next)?;
            let element = self.descriptor_index(element);
            place.pointer = self.b.emit(Op::Address(var), Type::Pointer, &[element]);
            (ty, next) = (block.clone(), next + 1);
        }
        for at in next..inst.operands.len() {
            (place, ty) = self.step_inside(inst, at, place, &ty, &result)?;
        }
        let declared = self.pointee(inst, &result).ok();
        let keeps_type = declared.is_none_or(|declared| {
            Rc::ptr_eq(&declared, &ty) || declared.single() == ty.single() && ty.single().is_some()
        });
        let matrix = place.view.matrix.filter(|layout| match &ty.kind {
            Kind::Matrix { column, .. } => layout.row_major || layout.stride != column.natural_stride(),
            _ => true,
        });
        let view = View { matrix, cast: place.view.cast || !keeps_type, ..place.view };
        Ok(Val { view, ..self.typed(inst, result, [place.pointer].into())? })
    }

    /// A 32-bit index that is out of range wherever `index` is.
    fn descriptor_index(&mut self, index: Value) -> Value {
        let is_wide = self.b.ty(index) == Type::I64;
        let capped = if is_wide { self.b.with_constant(Builder::umin, index, u32::MAX.into()) } else { index };
        self.b.resize(capped, Scalar::I32)
    }

    /// The first index of an `OpPtrAccessChain`.
    fn step_to_neighbour(&mut self, base: &Val, pointee: &Ty, mut place: Place, element: Value) -> Result<Place> {
        let is_block = matches!(pointee.kind, Kind::Struct { id, .. } if self.index.has(id, Decoration::Block));
        let source = self.b.program[place.pointer].clone();
        match (source.op, &source.args[..]) {
            (Op::Address(var), &[first]) if is_block => {
                let first = self.b.resize(first, self.b.ty(element).scalar());
                let element = self.b.add(first, element);
                let element = self.descriptor_index(element);
                place.pointer = self.b.emit(Op::Address(var), Type::Pointer, &[element]);
                Ok(place)
            }
            _ if base.view.descriptors.is_some()
                || is_block && class_of(&base.ty) == Some(StorageClass::StorageBuffer) =>
            {
                Err(self.unsupported("it steps from one descriptor to another; index their array instead"))
            }
            _ => {
                let stride = self.element_stride(&base.ty, pointee);
                Ok(place.offset(&mut self.b, element, stride, Bound::Variable))
            }
        }
    }

    fn step_inside(
        &mut self,
        inst: &Instruction,
        at: usize,
        mut place: Place,
        ty: &Ty,
        result: &Ty,
    ) -> Result<(Place, Rc<Ty>)> {
        match (&ty.kind, ty.repeated()) {
            (Kind::Struct { fields, .. }, _) => {
                let member = self.constant_at(inst, at)? as usize;
                let field = fields.get(member).ok_or_else(|| inst.malformed("names no member"))?;
                place.view.ends_buffer &= member + 1 == fields.len();
                Ok((place.member(&mut self.b, field), field.ty.clone()))
            }
            (Kind::Opaque { component: Some(component), .. }, _) if self.matrix_of(ty).is_some() => {
                Ok((self.step_into_matrix(inst, at, place, ty)?, component.clone()))
            }
            (_, Some((element, _))) | (Kind::Opaque { component: Some(element), .. }, _) => {
                let index = self.index_at(inst, at)?;
                Ok((place.element(&mut self.b, ty, index), element.clone()))
            }
            // A scalar that is indexed is a row of whatever the result points at.
            (Kind::Scalar { .. }, _) if at + 1 == inst.operands.len() => {
                let (lane, index) = (self.pointee(inst, result)?, self.index_at(inst, at)?);
                self.source.counts.lanes_of_scalars += 1;
                Ok((place.offset(&mut self.b, index, lane.size, Bound::Variable), lane))
            }
            _ => Err(inst.malformed("has more indices than its base has levels")),
        }
    }

    /// The memory operands at `at`, if any, and the position after them.
    pub fn access_flags(&mut self, inst: &Instruction, at: usize, pointer: &Val) -> Result<(AccessFlags, usize)> {
        let mask =
            if at < inst.operands.len() { inst.enumerant(at, MemoryAccess::from_bits)? } else { MemoryAccess::NONE };
        let mut flags = AccessFlags {
            volatile: mask.contains(MemoryAccess::VOLATILE),
            nontemporal: mask.contains(MemoryAccess::NONTEMPORAL),
            non_private: mask.contains(MemoryAccess::NON_PRIVATE_POINTER),
            ..AccessFlags::default()
        };
        let mut next = at + 1;
        // A logical pointer promises nothing: a cast may have put it on any byte.
        let is_physical = self.is_kernel || class_of(&pointer.ty) == Some(StorageClass::PhysicalStorageBuffer);
        let mut align = match self.pointee(inst, &pointer.ty) {
            Ok(pointee) if is_physical && self.is_kernel => pointee.align,
            Ok(pointee) if is_physical => pointee.single().map_or(1, |ty| ty.scalar().bytes()),
            _ => 1,
        };
        if mask.contains(MemoryAccess::ALIGNED) {
            align = inst.enumerant(next, |align| align.is_power_of_two().then_some(align))?;
            next += 1;
        }
        for bit in [MemoryAccess::MAKE_POINTER_AVAILABLE, MemoryAccess::MAKE_POINTER_VISIBLE] {
            if mask.contains(bit) {
                flags.coherent = Some(self.scope_at(inst, next)?);
                next += 1;
            }
        }
        // Each names a list that only permits reordering.
        next += (mask & (MemoryAccess::ALIAS_SCOPE_INTEL_MASK | MemoryAccess::NO_ALIAS_INTEL_MASK)).bits().count_ones()
            as usize;
        flags.align_log2 = align.trailing_zeros().min(8) as u8;
        Ok((flags, next))
    }

    /// The type to access through `pointer`: its pointee, or `value`'s own if it is untyped.
    fn accessed_type(&mut self, inst: &Instruction, pointer: &Val, value: &Rc<Ty>) -> Result<Rc<Ty>> {
        if class_of(&pointer.ty) == Some(StorageClass::Image) {
            return Err(inst.malformed("points at a texel, as only an atomic may"));
        }
        let ty = match pointer.ty.kind {
            Kind::Pointer { pointee: None, .. } => value.clone(),
            _ => self.pointee(inst, &pointer.ty)?,
        };
        if ty.is_unsized() { Err(inst.malformed("moves a whole run-time array")) } else { Ok(ty) }
    }

    pub fn load(&mut self, inst: &Instruction) -> Result<Val> {
        let (result, pointer) = (self.type_at(inst, 0)?, self.pointer_at(inst, 2)?);
        let ty = self.accessed_type(inst, &pointer, &result)?;
        if ty.is_large() {
            let (flags, _) = self.access_flags(inst, 3, &pointer)?;
            let value = self.load_large(inst, Place::new(pointer.parts[0], pointer.view, flags), ty)?;
            return self.retyped(inst, value, result);
        }
        let parts: Parts = match ty.kind {
            Kind::Handle { .. } => self.handles_at(inst, &pointer)?,
            _ => {
                let (flags, _) = self.access_flags(inst, 3, &pointer)?;
                access::load(&mut self.b, Place::new(pointer.parts[0], pointer.view, flags), &ty)
            }
        };
        self.typed(inst, result, parts)
    }

    /// The parts of the image or the sampler that `pointer` points at.
    pub fn handles_at(&mut self, inst: &Instruction, pointer: &Val) -> Result<Parts> {
        let ty = self.pointee(inst, &pointer.ty)?;
        Ok(match class_of(&pointer.ty) {
            Some(StorageClass::UniformConstant) => std::iter::repeat_n(pointer.parts[0], ty.parts).collect(),
            _ => access::load(&mut self.b, Place::new(pointer.parts[0], pointer.view, AccessFlags::default()), &ty),
        })
    }

    pub fn store(&mut self, inst: &Instruction, pointer: &Val, value: Val, flags: AccessFlags) -> Result<()> {
        if value.view.held != Held::InParts {
            let ty = self.accessed_type(inst, pointer, &value.ty)?;
            let value = self.retyped(inst, value, ty)?;
            return self.store_large(inst, pointer, Place::new(pointer.parts[0], pointer.view, flags), value);
        }
        if !value.view.is_portable() {
            return Err(
                self.unsupported("it stores a pointer to descriptors, or into a matrix with a layout of its own")
            );
        }
        let ty = self.accessed_type(inst, pointer, &value.ty)?;
        let value = self.typed(inst, ty, value.parts)?;
        access::store(&mut self.b, Place::new(pointer.parts[0], pointer.view, flags), &value.ty, &value.parts);
        Ok(())
    }

    pub fn copy_memory(&mut self, inst: &Instruction) -> Result<()> {
        let (to, from) = (self.pointer_at(inst, 0)?, self.pointer_at(inst, 1)?);
        let size = (inst.op == Spv::CopyMemorySized).then(|| self.index_at(inst, 2)).transpose()?;
        let first = 2 + usize::from(size.is_some());
        let (to_flags, second) = self.access_flags(inst, first, &to)?;
        let (from_flags, _) =
            self.access_flags(inst, if second < inst.operands.len() { second } else { first }, &from)?;
        let (to_place, from_place) =
            (Place::new(to.parts[0], to.view, to_flags), Place::new(from.parts[0], from.view, from_flags));
        if let Some(size) = size {
            let size = match self.value_at(inst, 2)?.parts[0] {
                narrow if self.b.ty(narrow).bytes() < 4 => self.b.resize(narrow, Scalar::I32),
                _ => size,
            };
            access::copy_bytes(&mut self.b, to_place, from_place, size);
            return Ok(());
        }
        let source = self.pointee(inst, &from.ty).or_else(|_| self.pointee(inst, &to.ty))?;
        let (source, target) = (self.accessed_type(inst, &from, &source)?, self.accessed_type(inst, &to, &source)?);
        if Rc::ptr_eq(&source, &target) {
            access::copy(&mut self.b, to_place, from_place, &source);
            return Ok(());
        }
        if source.matches_logically(&target) {
            access::convert(&mut self.b, (to_place, &target), (from_place, &source));
            return Ok(());
        }
        self.part_types(&source)?;
        let parts = access::load(&mut self.b, from_place, &source);
        self.store(inst, &to, Val::new(source, parts), to_flags)
    }

    pub fn array_length(&mut self, inst: &Instruction) -> Result<Val> {
        let at = if inst.op == Spv::ArrayLength { 2 } else { 3 };
        let pointer = self.pointer_at(inst, at)?;
        let block = if at == 2 { self.pointee(inst, &pointer.ty)? } else { self.type_at(inst, 2)? };
        let (offset, stride) =
            block.shape(None).runtime_array().ok_or_else(|| inst.malformed("needs a run-time array"))?;
        let length = self.b.emit(Op::ArrayLength { offset, stride }, Type::I32, &pointer.parts);
        self.integer_result(inst, length, |b, value, scalar| b.resize(value, scalar))
    }

    /// `value` at the width of the instruction's result.
    pub fn integer_result(
        &mut self,
        inst: &Instruction,
        value: Value,
        resize: fn(&mut Builder<'_>, Value, Scalar) -> Value,
    ) -> Result<Val> {
        let result = self.type_at(inst, 0)?;
        let value = resize(&mut self.b, value, result.single().map_or(Scalar::Bool, Type::scalar));
        self.typed(inst, result, [value].into())
    }

    pub fn address(&mut self, pointer: Value) -> Value {
        self.b.emit(Op::ToInteger, self.address_scalar().into(), &[pointer])
    }

    pub fn compare_pointers(&mut self, inst: &Instruction) -> Result<Val> {
        let (a, b) = (self.pointer_at(inst, 2)?, self.pointer_at(inst, 3)?);
        if inst.op == Spv::PtrDiff {
            let stride = self.pointee(inst, &a.ty).map_or(1, |pointee| self.element_stride(&a.ty, &pointee));
            let (a, b) = (self.address(a.parts[0]), self.address(b.parts[0]));
            let (bytes, stride) = (self.b.sub(a, b), self.b.like(a, stride.into()));
            let elements = self.b.alu(Alu::SDiv, self.b.ty(a), &[bytes, stride]);
            return self.integer_result(inst, elements, |b, value, scalar| b.resize_signed(value, scalar));
        }
        let equal = self.b.emit(Op::PointersEqual, Type::BOOL, &[a.parts[0], b.parts[0]]);
        let result = if inst.op == Spv::PtrEqual { equal } else { self.b.not(equal) };
        self.typed(inst, self.type_at(inst, 0)?, [result].into())
    }

    /// A conversion or a bitcast with a pointer on either side.
    pub fn cast_pointer(&mut self, inst: &Instruction) -> Result<Val> {
        let (result, value) = (self.type_at(inst, 0)?, self.value_at(inst, 2)?);
        let source = self.single_at(inst, 2)?;
        let width = Type::from(self.address_scalar());
        let part = match (self.b.ty(source), result.single().unwrap_or(Type::Void), inst.op) {
            (Type::Pointer, Type::Pointer, Spv::GenericCastToPtrExplicit) => {
                let space = match inst.enumerant(3, StorageClass::from_u32)? {
                    StorageClass::Function => Space::Private,
                    StorageClass::Workgroup => Space::Workgroup,
                    _ => Space::Storage,
                };
                let (fits, null) = (self.b.emit(Op::PointsInto(space), Type::BOOL, &[source]), self.b.like(source, 0));
                self.b.select(fits, source, null)
            }
            (Type::Pointer, Type::Pointer, _) => return self.retyped(inst, value, result),
            (Type::Pointer, to, op) => {
                let address = self.address(source);
                if op == Spv::Bitcast { self.b.bitcast(address, to) } else { self.b.resize(address, to.scalar()) }
            }
            (_, _, op) => {
                let address = if op == Spv::Bitcast {
                    self.b.bitcast(source, width)
                } else {
                    self.b.resize(source, width.scalar())
                };
                self.b.emit(Op::FromInteger, Type::Pointer, &[address])
            }
        };
        self.typed(inst, result, [part].into())
    }
}
