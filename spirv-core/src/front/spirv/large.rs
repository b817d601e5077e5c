//! Large aggregates, which stay in memory. To load, store or pass one is a loop, however long it is.
//!
//! Whatever else needs such a value, as an insertion or a phi does, gets it split into its parts.

use std::rc::Rc;

use spirv::{Op as Spv, StorageClass};

use super::Reader;
use super::access::{self, Place};
use super::types::{Kind, Ty};
use super::values::{Held, Val, View};
use crate::Result;
use crate::ir::{AccessFlags, Op, Type, Var};
use crate::spv::{Instruction, grammar};

/// How many instructions after a load its last use may come, if it is to need no copy.
const BORROWED_FOR: usize = 32;

fn place_of(value: &Val) -> Place {
    Place::new(value.parts[0], View { held: Held::InParts, ..value.view }, AccessFlags::default())
}

impl Reader<'_, '_> {
    pub fn temporary(&mut self, ty: &Ty) -> Result<Var> {
        access::temporary(self.b.program, ty)
    }

    pub fn whole_variable(&mut self, var: Var) -> Place {
        Place::new(self.b.emit(Op::Address(var), Type::Pointer, &[]), View::default(), AccessFlags::default())
    }

    /// What lies at `source` now.
    pub fn snapshot(&mut self, source: Place, ty: Rc<Ty>) -> Result<Val> {
        self.spend(ty.members)?;
        let pointer = access::snapshot(&mut self.b, source, &ty)?;
        Ok(Val { ty, parts: [pointer].into(), view: View { held: Held::InSnapshot, ..View::default() } })
    }

    /// The value, in a form that lasts.
    pub fn owned(&mut self, value: Val) -> Result<Val> {
        if value.view.held == Held::InPlace { self.snapshot(place_of(&value), value.ty) } else { Ok(value) }
    }

    pub fn split(&mut self, value: Val) -> Result<Val> {
        match value.view.held {
            Held::InParts => Ok(value),
            Held::AsZeros => self.zero_parts(value.ty),
            Held::InSnapshot | Held::InPlace => {
                self.part_types(&value.ty)?;
                let parts = access::load(&mut self.b, place_of(&value), &value.ty);
                Ok(Val::new(value.ty, parts))
            }
        }
    }

    pub fn load_large(&mut self, load: &Instruction, source: Place, ty: Rc<Ty>) -> Result<Val> {
        if !source.is_plain() || !self.is_used_at_once(load)? {
            return self.snapshot(source, ty);
        }
        Ok(Val { ty, parts: [source.pointer].into(), view: View { held: Held::InPlace, ..source.view } })
    }

    /// Whether nothing can write memory between a load and its last use.
    fn is_used_at_once(&mut self, load: &Instruction) -> Result<bool> {
        let (index, id) = (self.index, load.word(1)?);
        let function = self.frame().function.clone();
        let (Some(start), [first, .., last]) = (index.position(id), function.mentions(index, id)) else {
            return Ok(true);
        };
        let only_computes = |inst: &Instruction| match inst.op {
            Spv::Line | Spv::NoLine => true,
            Spv::FunctionCall | Spv::ExtInst | Spv::GroupAsyncCopy => false,
            op => grammar::result_position(op) == Some(1) && !super::synchronization::is_atomic(op),
        };
        let is_near = *first == start && last - start <= BORROWED_FOR;
        Ok(is_near && index.instructions[start..*last].iter().all(only_computes))
    }

    pub fn store_large(&mut self, store: &Instruction, pointer: &Val, target: Place, mut value: Val) -> Result<()> {
        let is_private =
            matches!(pointer.ty.kind, Kind::Pointer { class: StorageClass::Function | StorageClass::Private, .. });
        if value.view.held == Held::InPlace {
            let program = &*self.b.program;
            let (source, buffers_overlap) = (place_of(&value), self.launch.buffers_overlap);
            let shares_blocks = self.workgroup_block.is_some();
            if pointer.view.cast
                || !is_private && (shares_blocks || target.may_overlap(program, source, buffers_overlap))
            {
                value = self.owned(value)?;
            }
        }
        if let (Op::Address(var), true) = (self.b.program[target.pointer].op, self.is_first_use(store)) {
            self.b.program[var].written_first = true;
        }
        self.spend(value.ty.members)?;
        self.store_held(target, &value);
        Ok(())
    }

    /// Whether an `OpStore` fills a variable of its function, and comes before every other use of that.
    fn is_first_use(&mut self, store: &Instruction) -> bool {
        let (index, Spv::Store, Some(&id)) = (self.index, store.op, store.operands.first()) else { return false };
        let (function, block) = (self.frame().function.clone(), self.frame().block);
        let [declaration, first, later @ ..] = function.mentions(index, id) else { return false };
        let is_dominated = |&at: &usize| function.block_at(at).is_some_and(|other| function.dominates(block, other));
        index.position(id) == Some(*declaration)
            && index.instructions[*declaration].op == Spv::Variable
            && index.instructions[*first].offset == store.offset
            && later.iter().all(is_dominated)
    }

    /// Stores a value in any form. If it lies in memory, that must be apart from `target`, or be the same place.
    pub fn store_held(&mut self, target: Place, value: &Val) {
        match value.view.held {
            Held::InParts => access::store(&mut self.b, target, &value.ty, &value.parts),
            Held::AsZeros => access::store_zeros(&mut self.b, target, &value.ty),
            Held::InSnapshot | Held::InPlace => access::copy(&mut self.b, target, place_of(value), &value.ty),
        }
    }

    /// The value under a type that differs only in its layout.
    pub fn convert_large(&mut self, inst: &Instruction, value: Val, ty: Rc<Ty>) -> Result<Val> {
        if !value.ty.matches_logically(&ty) {
            return Err(inst.malformed("has operands or a result of the wrong type"));
        }
        if value.view.held == Held::AsZeros {
            return Ok(Val { ty, ..value });
        }
        self.spend(ty.members)?;
        let var = self.temporary(&ty)?;
        let target = self.whole_variable(var);
        access::convert(&mut self.b, (target, &ty), (place_of(&value), &value.ty));
        Ok(Val { ty, parts: [target.pointer].into(), view: View { held: Held::InSnapshot, ..View::default() } })
    }

    /// `OpCompositeExtract` of a value that is not in parts.
    pub fn extract_large(&mut self, inst: &Instruction, whole: Val) -> Result<Val> {
        let result = self.type_at(inst, 0)?;
        if whole.view.held == Held::AsZeros {
            return self.zero(result);
        }
        let (mut place, mut ty) = (place_of(&whole), whole.ty.clone());
        for &index in inst.rest(3) {
            (place, ty) = match (&ty.kind, ty.repeated()) {
                (Kind::Struct { fields, .. }, _) if (index as usize) < fields.len() => {
                    let field = &fields[index as usize];
                    (place.member(&mut self.b, field), field.ty.clone())
                }
                (_, Some((element, Some(count)))) if index < count => {
                    let index = self.b.u32(index);
                    (place.element(&mut self.b, &ty, index), element.clone())
                }
                _ => return Err(inst.malformed("has an index outside its composite")),
            };
        }
        let part = Val { ty, parts: [place.pointer].into(), view: View { held: whole.view.held, ..place.view } };
        let part = if part.ty.is_large() { self.owned(part)? } else { self.split(part)? };
        self.retyped(inst, part, result)
    }
}
