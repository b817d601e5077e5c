//! Builds aggregates, and indexes them, whether they are values or lie in memory.

use std::rc::Rc;

use naga::{Expression, Handle, ScalarKind, TypeInner};

use super::expression::Val;
use super::variables::place;
use super::{Expr, Parts, Reader};
use crate::Result;
use crate::front::spirv::access;
use crate::front::spirv::types::{Kind, Ty};
use crate::ir::{Builder, Scalar, Space, Value, Var};

/// A value with at most this many elements is indexed by selects, and a longer one through memory.
const SELECTED_ELEMENTS: u32 = 4;

impl Reader<'_, '_> {
    pub fn compose(&mut self, ty: Handle<naga::Type>, components: &[Expr]) -> Result<Parts> {
        self.blame(spirv::Op::CompositeConstruct);
        let ty = self.declared_type(ty)?;
        self.part_types(&ty)?;
        let mut parts = Vec::new();
        for &component in components {
            parts.extend_from_slice(&self.parts(component)?);
        }
        if let Kind::Vector { .. } = ty.kind {
            let lanes: Vec<Value> = parts.iter().flat_map(|&part| self.b.lanes(part)).collect();
            parts = vec![self.b.construct(&lanes)];
        }
        self.check_types(&ty, &parts)?;
        Ok(parts.into())
    }

    /// An index of 32 or 64 bits.
    pub fn index(&mut self, index: Expr) -> Result<Value> {
        let value = self.single(index)?;
        Ok(match (self.b.ty(value).scalar(), self.kind(index)?) {
            (Scalar::I16, ScalarKind::Sint) => self.b.resize_signed(value, Scalar::I32),
            (Scalar::I16, _) => self.b.resize(value, Scalar::I32),
            _ => value,
        })
    }

    pub fn access(&mut self, base: Expr, index: Value) -> Result<Val> {
        self.blame(spirv::Op::AccessChain);
        if let Expression::GlobalVariable(global) = self.expressions()[base]
            && let TypeInner::BindingArray { .. } = self.module.types[self.module.global_variables[global].ty].inner
        {
            let var = self.globals[global.index()].clone()?.var;
            let element = self.descriptor_index(index);
            return Ok(self.address(var, Some(element)).into());
        }
        if self.inner(base).pointer_space().is_some() {
            let (pointer, ty) = (self.single(base)?, self.pointee(base)?);
            return Ok(self.step(pointer, &ty, index)?.0.into());
        }
        let ty = self.type_of(base)?;
        match self.value(base)? {
            Val::InMemory(pointer) => self.index_memory(pointer, &ty, index),
            Val::Parts(parts) => self.index_value(&parts, &ty, index),
        }
    }

    /// A wider index that is out of range stays so.
    fn descriptor_index(&mut self, index: Value) -> Value {
        let narrowed = self.b.with_constant(Builder::umin, index, u32::MAX.into());
        if self.b.ty(index).scalar() == Scalar::I32 { index } else { self.b.resize(narrowed, Scalar::I32) }
    }

    /// The pointer to a member or an element of the `ty` at `pointer`, and its type.
    fn step(&mut self, pointer: Value, ty: &Ty, index: Value) -> Result<(Value, Rc<Ty>)> {
        match (&ty.kind, ty.repeated(), self.b.program.constant(index)) {
            (Kind::Struct { fields, .. }, _, Some(member)) => {
                let field = &fields[member as usize];
                Ok((place(pointer).member(&mut self.b, field).pointer, field.ty.clone()))
            }
            (_, Some((element, _)), _) => Ok((place(pointer).element(&mut self.b, ty, index).pointer, element.clone())),
            _ => Err(self.ill_typed()),
        }
    }

    fn index_memory(&mut self, table: Value, ty: &Ty, index: Value) -> Result<Val> {
        let (pointer, child) = self.step(table, ty, index)?;
        if child.single().is_some() { self.load(pointer, &child).map(Val::Parts) } else { Ok(Val::InMemory(pointer)) }
    }

    /// An index that is out of range gives some element.
    fn index_value(&mut self, parts: &Parts, ty: &Rc<Ty>, index: Value) -> Result<Val> {
        let known = self.b.program.constant(index);
        if let (Kind::Struct { fields, .. }, Some(member)) = (&ty.kind, known) {
            let field = &fields[member as usize];
            self.spend(field.ty.parts)?;
            return Ok(Val::Parts(parts[field.first_part..][..field.ty.parts].into()));
        }
        let Some((element, Some(count))) = ty.repeated() else { return Err(self.ill_typed()) };
        self.spend(element.parts)?;
        let element_at = |b: &mut Builder, at: u64| -> Parts {
            match ty.kind {
                Kind::Vector { .. } => [b.extract(parts[0], at as u8)].into(),
                _ => parts[at as usize * element.parts..][..element.parts].into(),
            }
        };
        let last = u64::from(count - 1);
        if let Some(at) = known {
            return Ok(Val::Parts(element_at(&mut self.b, at.min(last))));
        }
        if count <= SELECTED_ELEMENTS && element.parts == 1 {
            let mut chosen = element_at(&mut self.b, last)[0];
            for at in 0..last {
                let is_this = self.b.with_constant(Builder::eq, index, at);
                let candidate = element_at(&mut self.b, at)[0];
                chosen = self.b.select(is_this, candidate, chosen);
            }
            return Ok(chosen.into());
        }
        if let Some(table) = self.table(parts, ty)? {
            let table = self.address(table, None);
            return self.index_memory(table, ty, index);
        }
        let scratch = match self.scratch.get(&Rc::as_ptr(ty)) {
            Some(&(_, var)) => var,
            None => self.own_variable(None, Space::Private, ty)?,
        };
        self.scratch.insert(Rc::as_ptr(ty), (ty.clone(), scratch));
        let scratch = self.address(scratch, None);
        access::store(&mut self.b, place(scratch), ty, parts);
        let (pointer, _) = self.step(scratch, ty, index)?;
        self.load(pointer, element).map(Val::Parts)
    }

    /// The read-only variable that holds `parts`, if they are constants.
    fn table(&mut self, parts: &Parts, ty: &Ty) -> Result<Option<Var>> {
        if let Some(&(_, var)) = self.tables.get(&parts.as_ptr()) {
            return Ok(Some(var));
        }
        self.spend(parts.len())?;
        if !parts.iter().all(|&part| self.b.program[part].op.is_constant()) {
            return Ok(None);
        }
        let var = self.own_variable(Some("table".into()), Space::Private, ty)?;
        self.b.program[var].initializer = access::constant_bytes(self.b.program, ty, parts).map(Into::into);
        self.b.program[var].writable = false;
        self.tables.insert(parts.as_ptr(), (parts.clone(), var));
        Ok(Some(var))
    }
}
