//! What each pointer may point into. Provenance follows a pointer through locals, through the kernel's own memory,
//! and through arithmetic on its address.

use std::collections::VecDeque;

use smallvec::SmallVec;

use super::Census;
use crate::ir::{Alu, Local, Op, Program, Shape, ShapeKind, SideTable, Space, Type, Value, Var};
use crate::{Error, Result, limits};

/// The address of every variable is a multiple of this, so lower bits say nothing about which variable it is.
pub const ADDRESS_ALIGNMENT: u32 = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Root {
    Variable(Var),
    /// Any memory: the address came from outside the kernel.
    Physical,
}

/// With no roots, the value is null, or an integer that is no address.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fact {
    /// Sorted.
    pub roots: SmallVec<[Root; 2]>,
    /// The offset is `residue` plus a multiple of `modulus`. A modulus of zero makes it exact.
    pub modulus: u64,
    pub residue: i64,
    /// It may be null instead.
    pub nullable: bool,
    pub kind: Kind,
}

/// How an integer depends on where its roots lie.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// It is the distance between two of them. Added to one address, it may give another.
    #[default]
    Distance,
    /// It was loaded from beside an address, which only an index that crosses members could have reached.
    Neighbour,
    Address,
}

pub fn gcd(mut a: u64, mut b: u64) -> u64 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

/// A power of two that divides an index, as far as the instruction that made it shows.
pub fn known_factor(program: &Program, mut index: Value) -> u64 {
    while let Op::Alu(Alu::UConvert | Alu::SConvert) = program[index].op {
        index = program[index].args[0];
        if !matches!(program[index].op, Op::Alu(Alu::IMul | Alu::ShiftLeftLogical | Alu::BitwiseAnd)) {
            return 1;
        }
    }
    let inst = &program[index];
    let zeros = match inst.op {
        Op::Alu(Alu::IMul | Alu::BitwiseAnd) => {
            inst.args.iter().find_map(|&arg| program.constant(arg)).map(u64::trailing_zeros)
        }
        Op::Alu(Alu::ShiftLeftLogical) => {
            program.constant(inst.args[1]).map(|count| count as u32 % inst.ty.scalar().bits())
        }
        _ => None,
    };
    1 << zeros.unwrap_or(0).min(7)
}

impl Fact {
    fn of(root: Root) -> Self {
        Self {
            roots: SmallVec::from_buf_and_len([root; 2], 1),
            modulus: 0,
            residue: 0,
            nullable: false,
            kind: Kind::Address,
        }
    }

    /// Says whether it changed.
    fn join(&mut self, other: &Self) -> bool {
        let became_nullable = other.nullable && !std::mem::replace(&mut self.nullable, true);
        if other.roots.is_empty() || self == other {
            return became_nullable;
        }
        let before = (self.roots.len(), self.modulus, self.kind);
        self.kind = self.kind.max(other.kind);
        if self.roots.is_empty() {
            (self.modulus, self.residue) = (other.modulus, other.residue);
        }
        self.modulus = gcd(gcd(self.modulus, other.modulus), self.residue.abs_diff(other.residue));
        self.roots.extend_from_slice(&other.roots);
        self.roots.sort_unstable();
        self.roots.dedup();
        became_nullable || before != (self.roots.len(), self.modulus, self.kind)
    }

    pub fn variables(&self) -> impl Iterator<Item = Var> {
        self.roots.iter().filter_map(|root| if let Root::Variable(var) = root { Some(*var) } else { None })
    }

    pub fn is_physical(&self) -> bool {
        self.roots.last() == Some(&Root::Physical)
    }
}

#[derive(Debug, Default)]
pub struct Provenance {
    pub facts: SideTable<Value, Fact>,
    pub locals: SideTable<Local, Fact>,
    /// Of the addresses stored in each variable.
    contents: SideTable<Var, Vec<(Option<Field>, Fact)>>,
    /// A store that puts the address of a buffer where the caller can see it.
    pub leak: Option<Value>,
    /// The same for memory of the kernel's own, whose address means nothing outside it.
    pub own_leak: Option<Value>,
}

/// One scalar or vector of a variable's type, in any element of the arrays around it.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Field {
    /// Its offset in the first elements.
    offset: u32,
    /// The access is at a constant offset, so it cannot reach another field.
    is_exact: bool,
}

/// Past this many fields of a variable that hold addresses, the rest are taken to lie anywhere in it.
const FIELDS: usize = 64;

impl Field {
    /// The field that an access of `bytes` keeps to, if it steps only through arrays.
    fn of(mut shape: &Shape, pointer: &Fact, bytes: u32) -> Option<Self> {
        let (mut inside, mut offset) = (u32::try_from(pointer.residue).ok()?, 0);
        let is_exact = pointer.modulus == 0;
        let mut is_typed = is_exact;
        loop {
            shape = match &shape.kind {
                ShapeKind::Array { element, stride, .. } => {
                    is_typed |= pointer.modulus.is_multiple_of((*stride).into());
                    inside = inside.checked_rem(*stride)?;
                    element
                }
                ShapeKind::Struct { members, .. } => {
                    let member = &members[members.partition_point(|member| member.offset <= inside).checked_sub(1)?];
                    (inside, offset) = (inside.checked_sub(member.offset)?, offset + member.offset);
                    &member.shape
                }
                _ => {
                    return (is_typed && bytes <= shape.size.checked_sub(inside)?).then_some(Self { offset, is_exact });
                }
            };
        }
    }
}

/// Whom to look at again when a fact grows.
#[derive(Default)]
struct Readers {
    of_value: SideTable<Value, SmallVec<[Value; 2]>>,
    of_local: SideTable<Local, Vec<Value>>,
    of_contents: SideTable<Var, Vec<Value>>,
}

impl Provenance {
    pub(super) fn of(program: &Program) -> Result<Self> {
        let instructions = program.instructions();
        if !program.census.contains(Census::CHOSEN_POINTER) {
            // Every pointer follows those that it is made from, so one pass does.
            let mut provenance = Self::default();
            for value in instructions.into_iter().filter(|&value| program[value].ty == Type::Pointer) {
                provenance.facts[value] = provenance.transfer(program, value);
            }
            return Ok(provenance);
        }
        let has_addresses = instructions.iter().any(|&value| program[value].op == Op::ToInteger);
        let follows = |ty: Type| ty == Type::Pointer || (has_addresses && ty.data().is_some());
        let mut readers = Readers::default();
        let (mut provenance, mut relevant) = (Self::default(), Vec::new());
        for value in instructions {
            let inst = &program[value];
            let moved =
                if inst.ty == Type::Void { inst.args.last().map(|&arg| program[arg].ty) } else { Some(inst.ty) };
            if moved.is_some_and(follows) {
                relevant.push(value);
                for &arg in &inst.args {
                    readers.of_value[arg].push(value);
                    if program[arg].ty == Type::Pointer && program[arg].op.is_constant() {
                        provenance.facts[arg].nullable = true;
                    }
                }
                if let Op::Get(local) = inst.op {
                    readers.of_local[local].push(value);
                }
            }
        }
        provenance.propagate(program, &mut readers, relevant.iter().copied().collect())?;
        // Only now is it known which integers never came from a pointer.
        relevant.retain(|&value| program[value].op == Op::FromInteger && provenance.facts[value].roots.is_empty());
        for &value in relevant.iter() {
            provenance.facts[value] = Fact { modulus: 1, ..Fact::of(Root::Physical) };
        }
        let users = relevant.iter().flat_map(|&value| readers.of_value[value].clone()).collect();
        provenance.propagate(program, &mut readers, users)?;
        Ok(provenance)
    }

    fn propagate(&mut self, program: &Program, readers: &mut Readers, mut queue: VecDeque<Value>) -> Result<()> {
        let mut queued = SideTable::<Value, bool>::default();
        for &value in queue.iter() {
            queued[value] = true;
        }
        let mut registered = rustc_hash::FxHashSet::default();
        while let Some(value) = queue.pop_front() {
            queued[value] = false;
            let inst = &program[value];
            let mut wake = |values: &[Value]| {
                queue.extend(values.iter().filter(|&&user| !std::mem::replace(&mut queued[user], true)))
            };
            let own_memory = |fact: &Fact| -> SmallVec<[Var; 2]> {
                fact.variables().filter(|&var| !program[var].space.is_buffer()).collect()
            };
            let fact = match (inst.op, &inst.args[..]) {
                (Op::Set(local), &[stored]) => {
                    if self.locals[local].join(&self.facts[stored]) {
                        wake(&readers.of_local[local]);
                    }
                    continue;
                }
                (Op::Load(_) | Op::Store(_) | Op::Atomic(_), &[pointer, ref stored @ ..]) => {
                    let (targets, mut loaded) = (own_memory(&self.facts[pointer]), Fact::default());
                    let stored = stored.first().map(|&stored| self.facts[stored].clone()).unwrap_or_default();
                    let escapes = stored.kind == Kind::Address && targets.len() < self.facts[pointer].roots.len();
                    for var in stored.variables().filter(|_| escapes) {
                        let leak = if program[var].space.is_buffer() { &mut self.leak } else { &mut self.own_leak };
                        leak.get_or_insert(value);
                    }
                    for var in targets {
                        let bytes = program.accessed_type(inst).bytes();
                        let field = Field::of(&program[var].shape, &self.facts[pointer], bytes);
                        if self.store(var, field, &stored) {
                            wake(&readers.of_contents[var]);
                        }
                        if inst.ty != Type::Void {
                            readers.of_contents[var].extend(registered.insert((var, value)).then_some(value));
                            self.load(var, field, &mut loaded);
                        }
                    }
                    loaded
                }
                _ => self.transfer(program, value),
            };
            if self.facts[value].join(&fact) {
                Error::check_limit(
                    "the number of variables that one pointer may point into",
                    self.facts[value].roots.len(),
                    limits::POINTER_TARGETS,
                )?;
                wake(&readers.of_value[value]);
            }
        }
        Ok(())
    }

    /// Says whether the variable's contents changed.
    fn store(&mut self, var: Var, field: Option<Field>, stored: &Fact) -> bool {
        if *stored == Fact::default() {
            return false;
        }
        let contents = &mut self.contents[var];
        let field = field.filter(|_| contents.len() < FIELDS);
        let at = contents.iter().position(|known| known.0 == field).unwrap_or(contents.len());
        if at == contents.len() {
            contents.push((field, Fact::default()));
        }
        contents[at].1.join(stored)
    }

    fn load(&self, var: Var, field: Option<Field>, loaded: &mut Fact) {
        for (holder, held) in &self.contents[var] {
            match field.zip(*holder).filter(|(field, holder)| field.offset != holder.offset) {
                None => _ = loaded.join(held),
                Some((field, holder)) if field.is_exact && holder.is_exact => {}
                Some(_) => _ = loaded.join(&Fact { kind: held.kind.min(Kind::Neighbour), ..held.clone() }),
            }
        }
    }

    fn transfer(&self, program: &Program, value: Value) -> Fact {
        let inst = &program[value];
        let arg = |at: usize| &self.facts[inst.args[at]];
        let union = |args: &[Value]| {
            let mut fact = Fact::default();
            for &arg in args.iter() {
                fact.join(&self.facts[arg]);
            }
            fact
        };
        let has_small_constant =
            || inst.args.iter().any(|&arg| program.constant(arg).is_some_and(|bits| bits <= ADDRESS_ALIGNMENT.into()));
        match inst.op {
            // What lies beyond an array of descriptors is null.
            Op::Address(var) => Fact { nullable: !inst.args.is_empty(), ..Fact::of(Root::Variable(var)) },
            Op::Physical => Fact::of(Root::Physical),
            Op::Element(var) => Fact::of(Root::Variable(var)),
            Op::Get(local) => self.locals[local].clone(),
            Op::Offset { stride, .. } => {
                let (mut fact, index) = (Fact { roots: SmallVec::from_slice(&arg(0).roots), ..*arg(0) }, inst.args[1]);
                match program.signed_constant(index) {
                    Some(index) => fact.residue = fact.residue.wrapping_add(index.wrapping_mul(stride.into())),
                    None => fact.modulus = gcd(fact.modulus, u64::from(stride) * known_factor(program, index)),
                }
                fact
            }
            Op::ToInteger => arg(0).clone(),
            Op::FromInteger if arg(0).kind > Kind::Distance => {
                Fact { nullable: true, kind: Kind::Address, ..arg(0).clone() }
            }
            Op::FromInteger => Fact { nullable: true, ..Fact::default() },
            Op::Unwritten { .. } => Fact { nullable: inst.ty == Type::Pointer, ..Fact::default() },
            Op::Alu(Alu::Select) => union(&inst.args[1..]),
            // A comparison, a distance within one variable, and a few low bits do not depend on where variables lie.
            _ if inst.ty.scalar() == crate::ir::Scalar::Bool => Fact::default(),
            Op::Alu(Alu::ISub) if arg(0).kind == Kind::Address && arg(1).kind == Kind::Address => {
                let roots: SmallVec<_> = union(&inst.args).variables().map(Root::Variable).collect();
                if roots.len() > 1 { Fact { roots, modulus: 1, ..Fact::default() } } else { Fact::default() }
            }
            Op::Alu(Alu::BitwiseAnd | Alu::UMod) if has_small_constant() => Fact::default(),
            _ => Fact { modulus: 1, ..union(&inst.args) },
        }
    }

    /// Whether the pointer may point into memory of this kind. A physical address counts as storage.
    pub fn may_point_into(&self, program: &Program, pointer: Value, test: impl Fn(Space) -> bool) -> bool {
        let fact = &self.facts[pointer];
        fact.variables().any(|var| test(program[var].space)) || (fact.is_physical() && test(Space::Storage))
    }
}
