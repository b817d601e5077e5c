//! What each id stands for while a function is read.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirv::Decoration;

use super::Reader;
use super::calls::Returned;
use super::coverage;
use super::function::Function;
use super::index::SparseTable;
use super::types::{Kind, MatrixLayout, Ty};
use crate::front::expand::Parts;
use crate::front::structurize::Node;
use crate::ir::{Local, Type, Value, Var};
use crate::spv::Instruction;
use crate::{Error, Result, limits};

/// A SPIR-V value.
pub struct Val {
    pub ty: Rc<Ty>,
    pub parts: Parts,
    pub view: View,
}

impl Clone for Val {
    #[inline]
    fn clone(&self) -> Self {
        let parts = if let [only] = self.parts[..] { Parts::from_buf([only]) } else { Parts::from_slice(&self.parts) };
        Self { ty: self.ty.clone(), parts, view: self.view }
    }
}

/// What a value's parts stand for.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Held {
    /// Its scalars, vectors and pointers.
    #[default]
    InParts,
    /// It is large and all zeros, and has no parts.
    AsZeros,
    /// It is large, and its one part points at a copy that nothing changes.
    InSnapshot,
    /// As that, but at the memory that it was loaded from, which holds it until its last use.
    InPlace,
}

/// What is known about a pointer, or about a large value, beyond its type.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct View {
    pub held: Held,
    /// It points at matrices, or at a column of a row-major one, with this layout.
    pub matrix: Option<MatrixLayout>,
    /// It points at this whole array of descriptors, which is not memory.
    pub descriptors: Option<Var>,
    /// It was cast, so the arrays in its type are not those that lie there, and bound no index.
    pub cast: bool,
    /// It points at a storage buffer, or at what ends one.
    pub ends_buffer: bool,
    pub marks: Marks,
}

/// The decorations of a variable, a parameter or a member that apply to every access through it.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Marks {
    pub coherent: bool,
    pub volatile: bool,
}

impl Marks {
    pub fn or(self, other: Self) -> Self {
        Self { coherent: self.coherent || other.coherent, volatile: self.volatile || other.volatile }
    }
}

impl View {
    /// Whether the pointer means the same after it has been through a phi or through memory.
    pub fn is_portable(self) -> bool {
        self.matrix.is_none() && self.descriptors.is_none()
    }

    /// What holds of a pointer that is this one or `other`. Their layouts must agree.
    pub fn or(self, other: Self) -> Self {
        let (cast, ends_buffer) = (self.cast || other.cast, self.ends_buffer || other.ends_buffer);
        Self { cast, ends_buffer, marks: self.marks.or(other.marks), ..self }
    }
}

impl Val {
    pub fn new(ty: Rc<Ty>, parts: Parts) -> Self {
        Self { ty, parts, view: View::default() }
    }
}

/// Locals that carry a value from one block to another.
#[derive(Clone)]
pub struct Carrier {
    pub ty: Rc<Ty>,
    pub locals: SmallVec<[Local; 1]>,
    /// What holds of the pointers that have been put in so far.
    view: Option<View>,
}

/// The most room that is made ahead for a function's values. Constants may leave most of its blocks unread.
const EXPECTED_VALUES: usize = 2048;

/// A function that is being read.
pub struct Frame<'m> {
    pub function: Rc<Function<'m>>,
    /// The block being read.
    pub block: usize,
    /// The graph so far, and the node of each block that has been reached.
    pub nodes: Vec<Node>,
    pub node_of: Vec<Option<usize>>,
    /// By position in the function.
    values: SparseTable<Result<Val>>,
    pub returned: Returned,
    /// By phi.
    pub incoming: FxHashMap<u32, Carrier>,
    /// By value, for uses that it does not dominate.
    undominated: FxHashMap<u32, Carrier>,
}

impl<'m> Frame<'m> {
    pub fn new(function: Rc<Function<'m>>, returned: Returned) -> Self {
        Self {
            returned,
            node_of: vec![None; function.blocks.len()],
            values: SparseTable::new(function.size(), function.size().min(EXPECTED_VALUES)),
            function,
            block: 0,
            nodes: Vec::new(),
            incoming: FxHashMap::default(),
            undominated: FxHashMap::default(),
        }
    }

    /// What the instruction at `position` gave, if it is one of this function's and has been read.
    #[inline]
    fn value(&self, position: usize) -> Option<&Result<Val>> {
        self.values.get(self.function.local_position(position)?)
    }
}

impl<'m> Reader<'m, '_> {
    pub fn frame(&mut self) -> &mut Frame<'m> {
        let innermost = self.frames.len() - 1;
        &mut self.frames[innermost]
    }

    /// Notes what `id`, which the current function defines, stands for.
    pub fn bind(&mut self, id: u32, value: Result<Val>) {
        let position = self.index.position(id);
        let frame = self.frame();
        if let Some(position) = position.and_then(|position| frame.function.local_position(position)) {
            frame.values.insert(position, value);
        }
    }

    /// The value that operand `at` names.
    pub fn value_at(&mut self, inst: &Instruction, at: usize) -> Result<Val> {
        self.value(inst, inst.word(at)?)
    }

    /// The value in parts, however large it is.
    pub fn value(&mut self, user: &Instruction, id: u32) -> Result<Val> {
        let value = self.value_as_held(user, id)?;
        if value.view.held == Held::InParts { Ok(value) } else { self.split(value) }
    }

    /// The value, if it can be used here just as it was defined.
    pub fn visible_value(&self, id: u32) -> Option<&Val> {
        if let Some(global) = self.globals.get(id) {
            return global.as_ref().ok();
        }
        let (frame, position) = (self.frames.last()?, self.index.position(id)?);
        frame.value(position)?.as_ref().ok().filter(|_| frame.function.reaches(position, frame.block))
    }

    /// The same, if it is one part. That is the usual case, and needs no copy of the value.
    #[inline]
    pub fn visible_part(&self, id: u32) -> Option<Value> {
        match self.visible_value(id)? {
            Val { parts, view: View { held: Held::InParts, .. }, .. } if parts.len() == 1 => Some(parts[0]),
            _ => None,
        }
    }

    pub fn value_as_held(&mut self, user: &Instruction, id: u32) -> Result<Val> {
        let value = match (self.visible_value(id), self.globals.get(id)) {
            (Some(value), _) => value.clone(),
            (None, Some(refused)) => refused.clone()?,
            (None, None) => self.local_value(user, id)?,
        };
        self.spend(value.parts.len().saturating_sub(1))?;
        Ok(value)
    }

    fn local_value(&mut self, user: &Instruction, id: u32) -> Result<Val> {
        let undefined = || user.malformed(format_args!("uses %{id}, which is not a value that it can see"));
        let (Some(frame), Some(position)) = (self.frames.last(), self.index.position(id)) else {
            return Err(undefined());
        };
        let home = frame.function.block_at(position).ok_or_else(undefined)?;
        let known = frame.value(position).cloned();
        if frame.function.dominates(home, frame.block)
            && let Some(value) = known
        {
            return value;
        }
        // Folding may have made the value an alias of one that changes later, so it is copied where it is defined.
        if !frame.undominated.contains_key(&id) {
            let ty = self.type_at(&self.index.instructions[position], 0).map_err(|_| undefined())?;
            let mut carrier = self.carrier(ty, id)?;
            if let (Some(value), Some(node)) = (known.transpose()?, self.frame().node_of[home]) {
                let outer = std::mem::take(&mut self.b.list);
                let outcome = self.put(&mut carrier, &value);
                let copies = std::mem::replace(&mut self.b.list, outer);
                outcome?;
                self.frame().nodes[node].stmts.extend(copies);
            }
            self.source.counts.undominated_values += 1;
            self.maybe_unset.extend(&carrier.locals);
            self.frame().undominated.insert(id, carrier);
        }
        let mut carrier = self.frame().undominated[&id].clone();
        let value = self.take(&mut carrier);
        self.frame().undominated.insert(id, carrier);
        Ok(value)
    }

    pub fn define(&mut self, id: u32, mut value: Val) -> Result<()> {
        coverage::check_decorations(self.index, id)?;
        if matches!(value.ty.kind, Kind::Pointer { .. }) {
            value.view.marks = value.view.marks.or(self.marks(id, None));
        }
        if let ([part], Some(name)) = (&value.parts[..], self.index.name(id))
            && !self.b.program[*part].op.is_constant()
        {
            self.b.program.value_names.entry(*part).or_insert(name);
        }
        if let Some(mut carrier) = self.frame().undominated.get(&id).cloned() {
            self.put(&mut carrier, &value)?;
        }
        self.bind(id, Ok(value));
        Ok(())
    }

    pub fn marks(&self, id: u32, member: Option<u32>) -> Marks {
        let has = |kind| self.index.decorations(id, member, kind).next().is_some();
        Marks { coherent: has(Decoration::Coherent), volatile: has(Decoration::Volatile) }
    }

    /// The one part of a scalar, a short vector or a pointer.
    pub fn single_at(&mut self, inst: &Instruction, at: usize) -> Result<Value> {
        if let Some(part) = self.visible_part(inst.word(at)?) {
            return Ok(part);
        }
        match self.value_at(inst, at)?.parts[..] {
            [part] => Ok(part),
            _ => Err(inst.malformed("has an aggregate where a scalar or a vector belongs")),
        }
    }

    /// An operand that must be an integer constant.
    pub fn constant_at(&mut self, inst: &Instruction, at: usize) -> Result<u32> {
        let value = self.single_at(inst, at)?;
        let ty = self.b.ty(value);
        let bits = self.b.program.constant(value).filter(|_| ty.lanes() == 1 && !ty.scalar().is_float());
        bits.and_then(|bits| bits.try_into().ok())
            .ok_or_else(|| inst.malformed(format_args!("needs a constant integer below 2^32 as operand {at}")))
    }

    pub fn part_types(&mut self, ty: &Ty) -> Result<SmallVec<[Type; 4]>> {
        if let Some(single) = ty.single() {
            return Ok(SmallVec::from_buf_and_len([single; 4], 1));
        }
        Error::check_limit("the number of scalars and vectors in one value", ty.parts, limits::VALUE_PARTS)?;
        self.spend(ty.parts.saturating_sub(1))?;
        let mut types = SmallVec::new();
        ty.part_types(&mut types);
        Ok(types)
    }

    /// `parts` as a value of `ty`, if they have its types.
    pub fn typed(&mut self, inst: &Instruction, ty: Rc<Ty>, parts: Parts) -> Result<Val> {
        let fits = match (ty.single(), &parts[..]) {
            (Some(wanted), &[part]) => self.b.ty(part) == wanted,
            _ => self.part_types(&ty)?.into_iter().eq(parts.iter().map(|&part| self.b.ty(part))),
        };
        if self.b.ill_typed || !fits {
            return Err(inst.malformed("has operands or a result of the wrong type"));
        }
        Ok(Val::new(ty, parts))
    }

    /// `value` under another type with the same parts. For a pointer that is a cast.
    pub fn retyped(&mut self, inst: &Instruction, value: Val, ty: Rc<Ty>) -> Result<Val> {
        if Rc::ptr_eq(&value.ty, &ty) {
            return Ok(value);
        }
        if value.view.held != Held::InParts {
            return self.convert_large(inst, value, ty);
        }
        let view = if self.same_pointee(&value.ty, &ty) { value.view } else { self.cast_view(&value)? };
        Ok(Val { view, ..self.typed(inst, ty, value.parts)? })
    }

    /// Zero, which also stands for an undefined value, so that every device gives the same one.
    pub fn zero(&mut self, ty: Rc<Ty>) -> Result<Val> {
        if ty.is_large() {
            return Ok(Val { ty, parts: Parts::new(), view: View { held: Held::AsZeros, ..View::default() } });
        }
        self.zero_parts(ty)
    }

    pub fn zero_parts(&mut self, ty: Rc<Ty>) -> Result<Val> {
        let parts = self.part_types(&ty)?.into_iter().map(|part| self.b.constant(part, 0)).collect();
        Ok(Val::new(ty, parts))
    }

    pub fn carrier(&mut self, ty: Rc<Ty>, id: u32) -> Result<Carrier> {
        let name = self.index.name(id);
        let locals =
            self.part_types(&ty)?.into_iter().map(|part| self.b.program.new_local(part, name.clone())).collect();
        Ok(Carrier { ty, locals, view: None })
    }

    pub fn put(&mut self, carrier: &mut Carrier, value: &Val) -> Result<()> {
        if value.view.held != Held::InParts {
            let value = self.split(value.clone())?;
            return self.put(carrier, &value);
        }
        let view = carrier.view.get_or_insert(value.view);
        if value.view.descriptors.is_some() || view.matrix != value.view.matrix {
            return Err(self.unsupported("it chooses among arrays of descriptors, or matrices of different layouts"));
        }
        *view = view.or(value.view);
        for (&local, &part) in carrier.locals.iter().zip(&value.parts) {
            self.b.set(local, part);
        }
        Ok(())
    }

    pub fn take(&mut self, carrier: &mut Carrier) -> Val {
        let parts = carrier.locals.iter().map(|&local| self.b.get(local)).collect();
        Val { ty: carrier.ty.clone(), parts, view: *carrier.view.get_or_insert_default() }
    }
}
