//! The one walker that every lowering shares.

use super::{Builder, Inst, Program, SideTable, Stmt, Value, fold};
use crate::Result;

/// What a lowering does with an instruction. Whatever it emitted stands before the instruction's place.
pub enum Rewrite {
    /// The instruction stays, with any change that was made to it in the arena.
    Keep,
    /// The instruction goes, and its uses take this value, which may have another type if the lowering expects that.
    Replace(Value),
    /// The instruction goes. Uses still name it, so the lowering must deal with each of them.
    Remove,
}

impl Program {
    /// Offers every instruction to `lower` in order, with a builder at its place, and counts those that were not kept.
    ///
    /// `lower` gets a copy of the instruction whose operands are already replaced. It is not offered what it emits.
    pub fn rewrite(&mut self, lower: impl FnMut(&mut Builder, Value, &Inst) -> Result<Rewrite>) -> Result<usize> {
        self.rewrite_if(|_| true, lower)
    }

    /// The same, but only for the instructions that `wanted` picks, which makes the rest cheap to pass.
    pub fn rewrite_if(
        &mut self,
        wanted: fn(&Inst) -> bool,
        mut lower: impl FnMut(&mut Builder, Value, &Inst) -> Result<Rewrite>,
    ) -> Result<usize> {
        self.walk(wanted, &mut lower)
    }

    /// Not generic, so that all passes share one copy.
    fn walk(&mut self, wanted: fn(&Inst) -> bool, lower: &mut Lowering) -> Result<usize> {
        let (cache, revision) = (std::mem::take(&mut self.cache), self.revision);
        let mut walker =
            Walker { builder: Builder::new(self), wanted, replaced: SideTable::default(), replaces: false, changed: 0 };
        for owner in walker.builder.program.body_owners() {
            walker.builder.owner = owner;
            let body = std::mem::take(walker.builder.program.body_mut(owner));
            let body = walker.list(body, lower)?;
            *walker.builder.program.body_mut(owner) = body;
        }
        let changed = walker.changed;
        if changed == 0 && self.revision == revision {
            self.cache = cache;
        }
        Ok(changed)
    }

    /// Takes out the instructions that `is_needless` picks. Nothing that stays may use one.
    pub fn remove(&mut self, is_needless: impl Fn(Value) -> bool) {
        fn sweep(list: &mut Vec<Stmt>, is_needless: &impl Fn(Value) -> bool) {
            list.retain_mut(|stmt| {
                if let Stmt::Inst(value) = *stmt {
                    return !is_needless(value);
                }
                for nested in stmt.lists_mut() {
                    sweep(nested, is_needless);
                }
                true
            });
        }
        for owner in self.body_owners() {
            sweep(self.body_mut(owner), &is_needless);
        }
    }

    /// Puts what `fill` emits before the entry point's first statement. If a function uses one of its values,
    /// [`repair_scopes`](super::repair_scopes) must follow.
    pub fn prepend<R>(&mut self, fill: impl FnOnce(&mut Builder) -> R) -> R {
        let (prologue, result) = Builder::new(self).nested(fill);
        if !prologue.is_empty() {
            self.entry_mut().splice(0..0, prologue);
        }
        result
    }

    /// A value that exists already and that the instruction equals.
    #[inline]
    pub fn simplified(&mut self, inst: &Inst) -> Option<Value> {
        fold::fold(self, inst.op, inst.ty, &inst.args)
    }
}

struct Walker<'a> {
    builder: Builder<'a>,
    wanted: fn(&Inst) -> bool,
    replaced: SideTable<Value, Option<Value>>,
    /// Whether anything has been replaced.
    replaces: bool,
    changed: usize,
}

type Lowering<'l> = dyn FnMut(&mut Builder, Value, &Inst) -> Result<Rewrite> + 'l;

impl Walker<'_> {
    fn list(&mut self, list: Vec<Stmt>, lower: &mut Lowering) -> Result<Vec<Stmt>> {
        if list.is_empty() {
            return Ok(list);
        }
        let outer = std::mem::replace(&mut self.builder.list, Vec::with_capacity(list.len() + list.len() / 4));
        for stmt in list {
            match stmt {
                Stmt::Inst(value) => {
                    // It owns nothing, but the compiler would call its destructor.
                    std::mem::forget(stmt);
                    self.replace_operands(value);
                    if (self.wanted)(&self.builder.program[value]) {
                        self.offer(value, lower)?;
                    } else {
                        self.builder.list.push(Stmt::Inst(value));
                    }
                }
                construct => self.construct(construct, lower)?,
            }
        }
        Ok(std::mem::replace(&mut self.builder.list, outer))
    }

    #[inline]
    fn replace_operands(&mut self, value: Value) {
        let program = &mut *self.builder.program;
        if self.replaces && program[value].args.iter().any(|&arg| self.replaced[arg].is_some()) {
            for arg in program[value].args.iter_mut() {
                *arg = self.replaced[*arg].unwrap_or(*arg);
            }
        }
    }

    #[inline(never)]
    fn offer(&mut self, value: Value, lower: &mut Lowering) -> Result<()> {
        let inst = self.builder.program[value].clone();
        (self.builder.origin, self.builder.exact, self.builder.specials) = (inst.origin, inst.exact, inst.specials);
        match lower(&mut self.builder, value, &inst)? {
            Rewrite::Keep => self.builder.list.push(Stmt::Inst(value)),
            Rewrite::Remove => self.changed += 1,
            Rewrite::Replace(new) => {
                (self.replaced[value], self.replaces) = (Some(new), true);
                self.builder.program.inherit_name(value, new);
                self.changed += 1;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn construct(&mut self, mut stmt: Stmt, lower: &mut Lowering) -> Result<()> {
        if let Some(operand) = stmt.operand_mut() {
            *operand = self.replaced[*operand].unwrap_or(*operand);
        }
        for nested in stmt.lists_mut() {
            *nested = self.list(std::mem::take(nested), lower)?;
        }
        self.builder.list.push(stmt);
        Ok(())
    }
}

impl Program {
    /// Gives `new` the name of `old`, unless it has one or is a constant.
    pub fn inherit_name(&mut self, old: Value, new: Value) {
        if !self.value_names.is_empty()
            && let Some(name) = self.value_names.remove(&old)
            && !self[new].op.is_constant()
        {
            self.value_names.entry(new).or_insert(name);
        }
    }
}
