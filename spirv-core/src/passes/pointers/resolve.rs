//! Replaces each pointer that is not simply a variable plus offsets with integers: which variable, and which byte.
//!
//! ```text
//! p = c ? &a[i] : &b[j]; x = *p    =>    which = c ? 1 : 2; at = c ? 4i : 4j
//!                                        if which < 2 { x = a[at / 4] } else { x = b[at / 4] }
//! ```
//!
//! Each access stays where it stands and touches only the chosen variable. Afterwards a pointer is `Address` under
//! `Offset`s, or `Physical`, and only accesses and `ArrayLength` use one.

use rustc_hash::FxHashMap;

use super::confine::{self, ADDRESSABLE};
use crate::ir::analysis::Census;
use crate::ir::analysis::provenance::{ADDRESS_ALIGNMENT, Fact, Provenance, Root};
use crate::ir::{Alu, Bound, Builder, Inst, Local, Op, Program, Rewrite, Scalar, SideTable, Space, Stmt, Type, Value};
use crate::passes::Context;
use crate::{Error, Feature, Flavour, Result, limits};

/// A longer chain of run-time offsets is summed, which keeps the work on each access bounded.
const CHAIN_TERMS: u8 = 16;
/// The same for a chain of any offsets.
const CHAIN_LENGTH: u16 = 512;

/// The offsets between a variable and a pointer into it.
#[derive(Clone, Copy, Default)]
struct Chain {
    length: u16,
    /// How many of them are not constant.
    terms: u8,
}

impl Chain {
    fn extended(self, program: &Program, index: Value) -> Self {
        Self { length: self.length + 1, terms: self.terms + u8::from(program.constant(index).is_none()) }
    }

    fn is_short(self) -> bool {
        self.length <= CHAIN_LENGTH && self.terms <= CHAIN_TERMS
    }
}

/// A 64-bit address is a selector above this many bits of signed offset.
const WIDE_OFFSET_BITS: u32 = 40;
/// Stands for a distance whose product might have wrapped. It is beyond every variable.
const FAR: u64 = 1 << 52;

/// A pointer as integers.
#[derive(Clone, Copy)]
struct Fat {
    /// Zero for null, or else the number of the variable, plus the element in an array of descriptors.
    selector: Value,
    /// 64 bits, so that it does not wrap. In physical memory it is the address.
    offset: Value,
    /// False once an index has left its array.
    in_array: Value,
}

impl Fat {
    const TYPES: [Type; 3] = [Type::I32, Type::I64, Type::BOOL];

    fn parts(self) -> [Value; 3] {
        [self.selector, self.offset, self.in_array]
    }

    fn from_parts([selector, offset, in_array]: [Value; 3]) -> Self {
        Self { selector, offset, in_array }
    }
}

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    if !program.census.contains(Census::CHOSEN_POINTER) && !has_long_chain(program) {
        return Ok(());
    }
    let mut provenance = program.provenance()?;
    if let Some(leak) = provenance.leak {
        use_real_addresses(program, cx, &provenance, leak)?;
        provenance = program.provenance()?;
        if let Some(leak) = provenance.leak {
            return Err(program.refuse(leak, "it stores the address of a uniform buffer, or of one in an array"));
        }
    }
    if let Some(leak) = provenance.own_leak
        && program.instructions().into_iter().any(|value| provenance.facts[value].is_physical())
    {
        let reason = "it stores the address of private or workgroup memory in a buffer, from which it could come \
                      back as a physical address";
        return Err(program.refuse(leak, reason));
    }
    let mut resolver = Resolver::new(program, &provenance, cx.guards)?;
    program.rewrite(|b, value, inst| resolver.lower(b, value, inst))?;
    // What is left of the pointers is dead, and the flag asks for its removal.
    program.census |= Census::CHOSEN_POINTER;
    let report = if cx.target.flavour == Flavour::Kernel { Context::changed } else { Context::repaired };
    report(cx, "pointers chosen at run time made offsets", resolver.choices);
    report(cx, "accesses split into a branch for each variable", resolver.split);
    Ok(())
}

fn has_long_chain(program: &Program) -> bool {
    let mut chains = SideTable::<Value, Chain>::default();
    program.instructions().into_iter().any(|value| {
        let Op::Offset { .. } = program[value].op else { return false };
        let [base, index] = program[value].operands();
        chains[value] = chains[base].extended(program, index);
        !chains[value].is_short()
    })
}

/// An address that outlives the kernel must be the real one, so the buffers that it may name become physical.
fn use_real_addresses(program: &mut Program, cx: &mut Context, provenance: &Provenance, leak: Value) -> Result<()> {
    if !cx.target.has(Feature::PhysicalAddresses) {
        return Err(program.refuse_without(leak, Feature::PhysicalAddresses));
    }
    if cx.launcher.is_none() && cx.target.flavour != Flavour::Kernel {
        return Err(program.refuse(leak, "it stores a buffer's address, which only a device that runs it can supply"));
    }
    let mut addressed = SideTable::<_, bool>::default();
    for value in program.instructions().into_iter().filter(|&value| program[value].op == Op::ToInteger) {
        for var in provenance.facts[value].variables() {
            addressed[var] = program[var].space == Space::Storage;
        }
    }
    let count = program.rewrite(|b, _, inst| match inst.op {
        Op::Address(var) if addressed[var] && inst.args.is_empty() => {
            let address = b.emit(Op::BufferAddress(var), Type::I64, &[]);
            Ok(Rewrite::Replace(b.emit(Op::FromInteger, Type::Pointer, &[address])))
        }
        _ => Ok(Rewrite::Keep),
    })?;
    cx.changed("buffers reached through their real addresses", count);
    Ok(())
}

struct Resolver<'a> {
    provenance: &'a Provenance,
    /// The first selector of each root. They rise in the order of the roots.
    selectors: FxHashMap<Root, u32>,
    /// The bits of a 32-bit address that hold the offset.
    narrow_offset_bits: u32,
    fat: SideTable<Value, Option<Fat>>,
    /// Pointers that are a variable plus offsets.
    plain: SideTable<Value, Option<Chain>>,
    guards: bool,
    locals: FxHashMap<Local, [Local; 3]>,
    choices: usize,
    split: usize,
}

impl<'a> Resolver<'a> {
    fn new(program: &mut Program, provenance: &'a Provenance, guards: bool) -> Result<Self> {
        let instructions = program.instructions();
        let conversions: Vec<Value> =
            instructions.iter().copied().filter(|&value| program[value].op == Op::ToInteger).collect();
        let mut roots: Vec<Root> =
            program.used_variables().into_iter().map(Root::Variable).chain([Root::Physical]).collect();
        // A narrow address has few bits to spare, so only the variables that need a number get one.
        let is_narrow = conversions.iter().any(|&value| program[value].ty == Type::I32);
        if is_narrow {
            let is_plain =
                |inst: &Inst| matches!(inst.op, Op::Offset { .. } | Op::Load(_) | Op::Store(_) | Op::Atomic(_));
            let mixed = instructions
                .iter()
                .filter(|&&value| !is_plain(&program[value]))
                .flat_map(|&value| &program[value].args);
            roots = mixed.flat_map(|&arg| provenance.facts[arg].roots.iter().copied()).collect();
            roots.sort_unstable();
            roots.dedup();
        }
        let (mut selectors, mut next) = (FxHashMap::default(), 1u32);
        for root in roots {
            selectors.insert(root, next);
            next += if let Root::Variable(var) = root { descriptor_count(program, var) } else { 1 };
        }
        let narrow_offset_bits = (next - 1).leading_zeros().min(31);
        for value in conversions.into_iter().filter(|&value| program[value].ty == Type::I32).collect::<Vec<_>>() {
            let room = (1u64 << narrow_offset_bits).saturating_sub((ADDRESS_ALIGNMENT + 16).into());
            for var in provenance.facts[value].variables() {
                Error::check_limit(
                    "the size of a variable whose address is taken",
                    program[var].size as usize,
                    room as usize,
                )?;
                if let Some(resource) = &mut program[var].resource {
                    resource.max_size = resource.max_size.min(room as u32);
                }
            }
        }
        let (fat, plain, locals) = Default::default();
        Ok(Self { provenance, selectors, narrow_offset_bits, fat, plain, guards, locals, choices: 0, split: 0 })
    }

    fn selector(&self, root: Root) -> u32 {
        self.selectors.get(&root).copied().unwrap_or(0)
    }

    /// Any pointer as integers. A plain one is taken apart here, at its use.
    fn fatten(&mut self, b: &mut Builder, pointer: Value) -> Fat {
        if let Some(fat) = self.fat[pointer] {
            return fat;
        }
        let Inst { op, ref args, .. } = b.program[pointer];
        let args = args.clone();
        let selector = match (op, &args[..]) {
            (Op::Offset { stride, bound }, &[base, index]) => {
                let base = self.fatten(b, base);
                return self.advance(b, base, index, (stride, bound), false);
            }
            (Op::Address(var), &[element]) => {
                let exists = b.with_constant(Builder::ult, element, descriptor_count(b.program, var).into());
                let chosen = b.with_constant(Builder::add, element, self.selector(Root::Variable(var)).into());
                let null = b.u32(0);
                b.select(exists, chosen, null)
            }
            (Op::Address(var), _) => b.u32(self.selector(Root::Variable(var))),
            _ => b.u32(0),
        };
        Fat { selector, offset: b.constant(Type::I64, 0), in_array: b.bool(true) }
    }

    /// [`Op::Offset`]. Only a physical address may wrap.
    fn advance(&self, b: &mut Builder, fat: Fat, index: Value, (stride, bound): (u32, Bound), wraps: bool) -> Fat {
        let wide = b.resize_signed(index, Scalar::I64);
        let mut distance = b.with_constant(Builder::mul, wide, stride.into());
        if self.guards && !wraps && b.ty(index) == Type::I64 {
            let (is_small, far) = (confine::product_is_small(b, wide, stride, true), b.like(wide, FAR));
            distance = b.select(is_small, distance, far);
        }
        let in_array = match bound {
            _ if !self.guards => fat.in_array,
            Bound::Variable => b.bool(true),
            Bound::Member => fat.in_array,
            Bound::Array(_) | Bound::Tail => {
                let limit =
                    if let Bound::Array(length) = bound { length.into() } else { b.ty(index).scalar().sign_bit() };
                let inside = b.in_bounds(index, limit);
                b.and(fat.in_array, inside)
            }
        };
        Fat { offset: b.add(fat.offset, distance), in_array, ..fat }
    }

    fn locals(&mut self, b: &mut Builder, local: Local) -> [Local; 3] {
        *self.locals.entry(local).or_insert_with(|| Fat::TYPES.map(|ty| b.program.derive_local(local, ty)))
    }

    fn lower(&mut self, b: &mut Builder, value: Value, inst: &Inst) -> Result<Rewrite> {
        let facts = &self.provenance.facts;
        let is_pointer = |b: &Builder, arg: Value| b.ty(arg) == Type::Pointer;
        let fat = match (inst.op, &inst.args[..]) {
            (Op::Address(_), _) => {
                self.plain[value] = Some(Chain::default());
                return Ok(Rewrite::Keep);
            }
            (Op::Offset { stride, bound }, &[pointer, index]) => {
                let chain = self.plain[pointer].map(|chain| chain.extended(b.program, index));
                if chain.is_some_and(Chain::is_short) {
                    self.plain[value] = chain;
                    return Ok(Rewrite::Keep);
                }
                let fat = self.fatten(b, pointer);
                self.advance(b, fat, index, (stride, bound), facts[value].is_physical())
            }
            (Op::Alu(Alu::Select), &[condition, then, otherwise]) if inst.ty == Type::Pointer => {
                let (then, otherwise) = (self.fatten(b, then), self.fatten(b, otherwise));
                self.choices += usize::from(facts[value].variables().next().is_some());
                let (then, otherwise) = (then.parts(), otherwise.parts());
                Fat::from_parts([0, 1, 2].map(|at| b.select(condition, then[at], otherwise[at])))
            }
            (Op::Get(local), _) if inst.ty == Type::Pointer => {
                self.choices += usize::from(facts[value].variables().next().is_some());
                Fat::from_parts(self.locals(b, local).map(|part| b.get(part)))
            }
            (Op::Set(local), &[pointer]) if is_pointer(b, pointer) => {
                let fat = self.fatten(b, pointer);
                for (local, part) in self.locals(b, local).into_iter().zip(fat.parts()) {
                    b.set(local, part);
                }
                return Ok(Rewrite::Remove);
            }
            (Op::FromInteger, &[address]) => self.decode(b, value, address)?,
            (Op::ToInteger, &[pointer]) => return self.encode(b, value, pointer, inst.ty).map(Rewrite::Replace),
            (Op::PointersEqual, &[first, second]) => return Ok(Rewrite::Replace(self.equal(b, first, second))),
            (Op::PointsInto(space), &[pointer]) => {
                let (selector, mut inside) = (self.fatten(b, pointer).selector, b.bool(false));
                for &root in &facts[pointer].roots {
                    if space == if let Root::Variable(var) = root { b.program[var].space } else { Space::Storage } {
                        let is_this = b.with_constant(Builder::eq, selector, self.selector(root).into());
                        inside = b.or(inside, is_this);
                    }
                }
                return Ok(Rewrite::Replace(inside));
            }
            (_, args) if args.iter().any(|&arg| is_pointer(b, arg) && self.plain[arg].is_none()) => {
                let zero = b.constant(inst.ty, 0);
                let result = (inst.ty != Type::Void).then(|| b.local_with(zero));
                self.access(b, inst, inst.args.clone().into_vec(), 0, result);
                return Ok(result.map_or(Rewrite::Remove, |local| Rewrite::Replace(b.get(local))));
            }
            _ => return Ok(Rewrite::Keep),
        };
        self.fat[value] = Some(fat);
        Ok(Rewrite::Remove)
    }

    fn check_unmixed(&self, b: &Builder, value: Value, ty: Type) -> Result<bool> {
        let fact = &self.provenance.facts[value];
        if fact.is_physical() && (fact.roots.len() > 1 || ty != Type::I64) {
            let reason = "an address from outside the kernel must have 64 bits, and cannot share an integer or a \
                          variable in memory with the address of one of the kernel's own variables or arguments";
            return Err(b.program.refuse(value, reason));
        }
        Ok(fact.is_physical())
    }

    /// The bits of an address of this type that hold the offset, and how far below its variable that may point.
    fn address_format(&self, ty: Type) -> (u32, u64) {
        match ty {
            Type::I32 => (self.narrow_offset_bits, ADDRESS_ALIGNMENT.into()),
            _ => (WIDE_OFFSET_BITS, 1 << (WIDE_OFFSET_BITS - 1)),
        }
    }

    fn decode(&self, b: &mut Builder, value: Value, address: Value) -> Result<Fat> {
        let in_array = b.bool(true);
        if self.check_unmixed(b, value, b.ty(address))? {
            let physical = self.selector(Root::Physical);
            let selector = b.formula([address], |[at]| at.ne(0).select(at.emitter.constant(Type::I32, physical), 0));
            return Ok(Fat { selector, offset: address, in_array });
        }
        let (bits, bias) = self.address_format(b.ty(address));
        let biased = b.with_constant(Builder::add, address, bias);
        let selector = b.formula([biased], |[biased]| (biased >> bits).resize(Scalar::I32));
        let offset = b.formula([biased], |[biased]| (biased & ((1u64 << bits) - 1)).resize(Scalar::I64) - bias);
        Ok(Fat { selector, offset, in_array })
    }

    fn encode(&mut self, b: &mut Builder, value: Value, pointer: Value, ty: Type) -> Result<Value> {
        let fat = self.fatten(b, pointer);
        if self.check_unmixed(b, value, ty)? {
            return Ok(fat.offset);
        }
        let (bits, bias) = self.address_format(ty);
        Ok(b.formula([fat.selector, fat.offset], |[selector, offset]| {
            // An offset too far for its bits must not come back as one in another variable.
            let biased = (offset + bias).min((1u64 << bits) - 1);
            (selector.resize(ty.scalar()) << bits) + biased.resize(ty.scalar()) - bias
        }))
    }

    fn equal(&mut self, b: &mut Builder, first: Value, second: Value) -> Value {
        let has_variables = [first, second].iter().any(|&it| self.provenance.facts[it].variables().next().is_some());
        let (first, second) = (self.fatten(b, first), self.fatten(b, second));
        let same_root = if has_variables { b.eq(first.selector, second.selector) } else { b.bool(true) };
        let same_offset = b.eq(first.offset, second.offset);
        b.and(same_root, same_offset)
    }

    /// Emits `inst` once for each choice of roots for its pointers from `from` on. Guarded, it does nothing through null.
    fn access(&mut self, b: &mut Builder, inst: &Inst, args: Vec<Value>, from: usize, result: Option<Local>) {
        let is_chosen = |&at: &usize| b.ty(inst.args[at]) == Type::Pointer && self.plain[inst.args[at]].is_none();
        let Some(at) = (from..args.len()).find(is_chosen) else {
            let value = b.emit(inst.op, inst.ty, &args);
            if let Some(local) = result {
                b.set(local, value);
            }
            return;
        };
        let (fact, fat) = (&self.provenance.facts[args[at]], self.fatten(b, args[at]));
        self.split += usize::from(fact.roots.len() > 1);
        self.choose(b, fat, &fact.roots, &mut |this, b, root| {
            let allowed = this.may_access(b, root, fat, fact, inst);
            b.only_if(allowed, Type::Void, |b| {
                let mut args = args.clone();
                args[at] = this.pointer_into(b, root, fat, fact, inst);
                this.access(b, inst, args, at + 1, result);
                allowed
            });
        });
    }

    /// Whether an access that has been sent to `root` is to run there.
    fn may_access(&self, b: &mut Builder, root: Root, fat: Fat, fact: &Fact, access: &Inst) -> Value {
        let mut allowed = b.bool(true);
        if !self.guards || fact.variables().next().is_none() {
            return allowed;
        }
        // Null, or an integer that has been moved too far, selects no root.
        if fact.nullable {
            let count = if let Root::Variable(var) = root { descriptor_count(b.program, var) } else { 1 };
            let element = b.with_constant(Builder::sub, fat.selector, self.selector(root).into());
            allowed = b.in_bounds(element, count.into());
        }
        if root != Root::Physical && matches!(access.op, Op::Store(_) | Op::Atomic(_)) {
            let fits = b.in_bounds(fat.offset, ADDRESSABLE as u64);
            let inside = b.and(fits, fat.in_array);
            allowed = b.and(allowed, inside);
        }
        allowed
    }

    fn choose(
        &mut self,
        b: &mut Builder,
        fat: Fat,
        roots: &[Root],
        arm: &mut dyn FnMut(&mut Self, &mut Builder, Root),
    ) {
        if let [] | [_] = roots {
            return roots.iter().for_each(|&root| arm(self, b, root));
        }
        let (lower, upper) = roots.split_at(roots.len() / 2);
        let is_lower = b.with_constant(Builder::ult, fat.selector, self.selector(upper[0]).into());
        let [then, otherwise] = [lower, upper].map(|half| b.nested(|b| self.choose(b, fat, half, arm)).0);
        b.list.push(Stmt::branch(is_lower, then, otherwise));
    }

    /// The offset as a whole number of the largest steps that it is known to take, so that a typed path can be found.
    fn pointer_into(&self, b: &mut Builder, root: Root, fat: Fat, fact: &Fact, access: &Inst) -> Value {
        let Root::Variable(var) = root else { return b.emit(Op::Physical, Type::Pointer, &[fat.offset]) };
        let element = b.program[var]
            .is_descriptor_array()
            .then(|| b.with_constant(Builder::sub, fat.selector, self.selector(root).into()));
        let start = b.emit(Op::Address(var), Type::Pointer, element.as_slice());
        let promised = match access.op {
            Op::Load(flags) | Op::Store(flags) => 1 << flags.align_log2.min(4),
            Op::Atomic(_) => b.program.accessed_type(access).bytes(),
            _ => 1,
        };
        let (stride, residue) = match u32::try_from(fact.modulus) {
            Ok(0) => (0, fact.residue),
            Ok(modulus) if modulus >= promised => (modulus, fact.residue.rem_euclid(modulus.into())),
            _ => (promised, 0),
        };
        let wide_residue = b.constant(Type::I64, residue as u64);
        let first = b.emit(Op::Offset { stride: 1, bound: Bound::Variable }, Type::Pointer, &[start, wide_residue]);
        let offset = b.resize(fat.offset, Scalar::I32);
        let rest = b.with_constant(Builder::sub, offset, residue as u64);
        let steps = match stride {
            0 => return first,
            _ if stride.is_power_of_two() => b.with_constant(Builder::shr, rest, stride.ilog2().into()),
            _ => b.with_constant(Builder::udiv, rest, stride.into()),
        };
        // A constant index is read as signed.
        let steps = if b.program.constant(steps).is_some() { b.resize(steps, Scalar::I64) } else { steps };
        b.emit(Op::Offset { stride, bound: Bound::Tail }, Type::Pointer, &[first, steps])
    }
}

/// How many selectors a variable takes.
fn descriptor_count(program: &Program, var: crate::ir::Var) -> u32 {
    // An array whose length is left open has at most as many elements as any driver binds.
    let open = (limits::POINTER_TARGETS as u32) << 10;
    program[var].resource.and_then(|resource| resource.array).map_or(1, |length| length.unwrap_or(open))
}
