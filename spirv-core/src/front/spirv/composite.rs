//! Instructions that build, take apart and choose between composites. Most emit nothing: they only regroup parts.

use std::ops::Range;
use std::rc::Rc;

use smallvec::SmallVec;

use super::Reader;
use super::types::{Kind, Ty};
use super::values::{Held, Val};
use crate::Result;
use crate::front::expand::Parts;
use crate::ir::{Builder, Type, Value};
use crate::spv::Instruction;

type Scalars = SmallVec<[Value; 4]>;

/// The parts that a list of literal indices leads to, and the lane within the only one, if it ends inside a vector.
struct Selection {
    parts: Range<usize>,
    lane: Option<u8>,
}

impl Reader<'_, '_> {
    /// The scalars of a vector of any length, or a scalar alone.
    fn scalars(&mut self, value: &Val) -> Scalars {
        match value.parts[..] {
            [only] => self.b.lanes(only),
            _ => value.parts.iter().flat_map(|&part| self.b.lanes(part)).collect(),
        }
    }

    fn vector(&mut self, inst: &Instruction, scalars: &[Value]) -> Result<Val> {
        let parts = if (1..=4).contains(&scalars.len()) { [self.b.construct(scalars)].into() } else { scalars.into() };
        self.typed(inst, self.type_at(inst, 0)?, parts)
    }

    fn assemble(&mut self, inst: &Instruction, constituents: &[u32]) -> Result<Val> {
        let ty = self.type_at(inst, 0)?;
        if self.matrix_of(&ty).is_some() {
            return self.matrix_splat(inst, ty, constituents);
        }
        if let Kind::Opaque { .. } = ty.kind {
            let operands = [&inst.operands[..2], &constituents[..constituents.len().min(1)]].concat();
            return self.opaque_value(&Instruction { op: spirv::Op::CompositeConstruct, operands: &operands, ..*inst });
        }
        self.part_types(&ty)?;
        let mut parts = Scalars::new();
        for &id in constituents {
            if let Some(scalar) = self.visible_part(id).filter(|&part| matches!(self.b.ty(part), Type::Data(_, 1))) {
                parts.push(scalar);
                continue;
            }
            let value = self.value(inst, id)?;
            if !value.view.is_portable() {
                return Err(
                    self.unsupported("it holds a pointer to descriptors, or into a matrix with a layout of its own")
                );
            }
            if let Kind::Vector { .. } = ty.kind {
                parts.extend(self.scalars(&value))
            } else {
                parts.extend(value.parts)
            }
        }
        if let Kind::Vector { .. } = ty.kind {
            self.vector(inst, &parts)
        } else {
            self.typed(inst, ty, Parts::from_slice(&parts))
        }
    }

    pub fn construct(&mut self, inst: &Instruction) -> Result<Val> {
        inst.word(1)?;
        self.assemble(inst, inst.rest(2))
    }

    pub fn replicate(&mut self, inst: &Instruction) -> Result<Val> {
        let ty = self.type_at(inst, 0)?;
        self.part_types(&ty)?;
        let count = match (&ty.kind, ty.repeated()) {
            _ if ty.parts == 0 => 0,
            (Kind::Struct { fields, .. }, _) => fields.len(),
            (_, Some((_, Some(count)))) => count as usize,
            _ => 1,
        };
        self.assemble(inst, &vec![inst.word(2)?; count])
    }

    fn locate(&self, inst: &Instruction, whole: &Rc<Ty>, indices: &[u32]) -> Result<Selection> {
        let (mut ty, mut start, mut lane) = (whole, 0, None);
        for &index in indices {
            let (child, skipped) = match (&ty.kind, ty.repeated()) {
                (Kind::Struct { fields, .. }, _) if (index as usize) < fields.len() => {
                    (&fields[index as usize].ty, fields[index as usize].first_part)
                }
                (_, Some((element, Some(count)))) if index < count && ty.single().is_some() => {
                    lane = Some(index as u8);
                    (element, 0)
                }
                (_, Some((element, Some(count)))) if index < count => (element, element.parts * index as usize),
                (Kind::Opaque { .. }, _) => {
                    return Err(self.unsupported("index the cooperative matrix in a step of its own"));
                }
                _ => return Err(inst.malformed("has an index outside its composite")),
            };
            (ty, start) = (child, start + skipped);
        }
        Ok(Selection { parts: start..start + ty.parts, lane })
    }

    pub fn extract(&mut self, inst: &Instruction) -> Result<Val> {
        // To take a few parts must not cost a copy of them all.
        let id = inst.word(2)?;
        let carried = if self.visible_value(id).is_some() { None } else { Some(self.value(inst, id)?) };
        let Some(whole) = carried.as_ref().or(self.visible_value(id)) else {
            return Err(inst.malformed("has no composite"));
        };
        if whole.view.held != Held::InParts {
            return self.extract_large(inst, whole.clone());
        }
        if let Kind::Opaque { .. } = whole.ty.kind {
            return self.opaque_value(inst);
        }
        let Selection { parts, lane } = self.locate(inst, &whole.ty, inst.rest(3))?;
        let mut parts: Parts = whole.parts[parts].into();
        if let Some(lane) = lane {
            parts[0] = self.b.extract(parts[0], lane);
        }
        self.typed(inst, self.type_at(inst, 0)?, parts)
    }

    pub fn insert(&mut self, inst: &Instruction) -> Result<Val> {
        let (object, mut whole) = (self.value_at(inst, 2)?, self.value_at(inst, 3)?);
        if let Kind::Opaque { .. } = whole.ty.kind {
            return self.opaque_value(inst);
        }
        let Selection { parts, lane } = self.locate(inst, &whole.ty, inst.rest(4))?;
        if object.parts.len() != parts.len() || !object.view.is_portable() {
            return Err(inst.malformed("inserts an object of the wrong type"));
        }
        match lane {
            Some(lane) => {
                let mut lanes = self.b.lanes(whole.parts[parts.start]);
                lanes[usize::from(lane)] = object.parts[0];
                whole.parts[parts.start] = self.b.construct(&lanes);
            }
            None => whole.parts[parts].copy_from_slice(&object.parts),
        }
        self.typed(inst, self.type_at(inst, 0)?, whole.parts)
    }

    pub fn shuffle(&mut self, inst: &Instruction) -> Result<Val> {
        let (first, second) = (self.value_at(inst, 2)?, self.value_at(inst, 3)?);
        let pool = [self.scalars(&first), self.scalars(&second)].concat();
        let pick = |&component: &u32| match component {
            u32::MAX => pool.first().map(|&like| self.b.like(like, 0)),
            _ => pool.get(component as usize).copied(),
        };
        let scalars: Option<Scalars> = inst.rest(4).iter().map(pick).collect();
        self.vector(inst, &scalars.ok_or_else(|| inst.malformed("names a component that neither vector has"))?)
    }

    pub fn extract_dynamic(&mut self, inst: &Instruction) -> Result<Val> {
        let (vector, index) = (self.value_at(inst, 2)?, self.single_at(inst, 3)?);
        let chosen = (0..).zip(self.scalars(&vector)).reduce(|(_, others), (lane, scalar)| {
            let is_this = self.b.with_constant(Builder::eq, index, lane);
            (lane, self.b.select(is_this, scalar, others))
        });
        self.typed(inst, self.type_at(inst, 0)?, chosen.map(|chosen| chosen.1).into_iter().collect())
    }

    pub fn insert_dynamic(&mut self, inst: &Instruction) -> Result<Val> {
        let (vector, object, index) = (self.value_at(inst, 2)?, self.single_at(inst, 3)?, self.single_at(inst, 4)?);
        let mut scalars = self.scalars(&vector);
        for (lane, scalar) in (0..).zip(&mut scalars) {
            let is_this = self.b.with_constant(Builder::eq, index, lane);
            *scalar = self.b.select(is_this, object, *scalar);
        }
        self.vector(inst, &scalars)
    }

    pub fn select(&mut self, inst: &Instruction) -> Result<Val> {
        let (ty, condition) = (self.type_at(inst, 0)?, self.value_at(inst, 2)?);
        let (then, otherwise) = (self.value_at(inst, 3)?, self.value_at(inst, 4)?);
        let (then, otherwise) = (self.retyped(inst, then, ty.clone())?, self.retyped(inst, otherwise, ty.clone())?);
        if (then.view.matrix, then.view.descriptors) != (otherwise.view.matrix, otherwise.view.descriptors) {
            return Err(self.unsupported("it chooses among arrays of descriptors, or matrices of different layouts"));
        }
        if ![1, then.parts.len()].contains(&condition.parts.len()) {
            return Err(inst.malformed("has a condition of the wrong length"));
        }
        let choices = condition.parts.iter().cycle().zip(then.parts.iter().zip(&otherwise.parts));
        let parts =
            choices.map(|(&condition, (&then, &otherwise))| self.b.select(condition, then, otherwise)).collect();
        Ok(Val { view: then.view.or(otherwise.view), ..self.typed(inst, ty, parts)? })
    }
}
