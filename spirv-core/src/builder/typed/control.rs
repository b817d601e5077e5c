//! Structured control flow. Each closure runs once, now, to write the code of its branch or loop.

use spirv::{LoopControl, Op as Spv, SelectionControl};

use super::values::flatten;
use super::{Integer, Operand, Scalar, Val, Values};
use crate::Result;
use crate::builder::function::LoopExits;
use crate::builder::state::{Cursor, State};
use crate::builder::{Builder, Memory, Pointer, mistake};

impl State {
    /// Goes on in `block`, or in code that never runs if nothing leads there.
    fn resume(&mut self, block: usize) {
        if self.function.blocks[block].predecessors.is_empty() {
            self.function.cursor = Cursor::Dead;
        } else {
            self.enter(block);
        }
    }

    /// Goes on after a construct. If its header was written, its merge block must exist even if nothing leads there.
    fn merge(&mut self, block: usize, header: Cursor) -> Result<()> {
        if header != Cursor::Dead && self.function.blocks[block].predecessors.is_empty() {
            self.enter(block);
            self.end_block(Spv::Unreachable, &[], &[])?;
        }
        self.resume(block);
        Ok(())
    }

    /// Goes to `block`, unless plain control flow has ended the current one.
    fn fall_into(&mut self, block: usize) -> Result<()> {
        if self.function.cursor == Cursor::Ended { Ok(()) } else { self.jump(block) }
    }
}

/// Variables that carry a group of values out of a branch, or round a loop.
struct Carried<'b> {
    builder: &'b Builder,
    variables: Vec<Pointer<'b>>,
}

impl<'b> Carried<'b> {
    #[track_caller]
    fn new<V: Values<'b>>(builder: &'b Builder) -> Self {
        let declare = |ty| builder.declare(Memory::Local, "", ty);
        let variables = builder.types_of::<V>().and_then(|types| types.into_iter().map(declare).collect());
        Self { builder, variables: builder.keep(variables).unwrap_or_default() }
    }

    fn store(&self, values: impl Values<'b>) -> Result<()> {
        self.variables.iter().zip(flatten(values)).try_for_each(|(variable, value)| variable.store(value))
    }

    #[track_caller]
    fn load<V: Values<'b>>(&self) -> V {
        self.builder.regroup(self.variables.iter().map(|variable| variable.load()).collect())
    }
}

impl Builder {
    /// Runs `then` if `condition` holds.
    #[track_caller]
    pub fn if_<'b>(&'b self, condition: impl Operand<'b, bool>, then: impl FnOnce()) {
        let condition = condition.to_val(self);
        let [yes, end] = self.add_blocks();
        let body = || {
            then();
            Ok(())
        };
        self.keep(self.selection(end, || self.branch_on(condition, yes, end, end), || self.arm(yes, end, body)));
    }

    /// Runs `then` if `condition` holds, else `otherwise`, and gives the values of the one that ran.
    #[track_caller]
    pub fn if_else<'b, V: Values<'b>>(
        &'b self,
        condition: impl Operand<'b, bool>,
        then: impl FnOnce() -> V,
        otherwise: impl FnOnce() -> V,
    ) -> V {
        let (condition, result) = (condition.to_val(self), Carried::new::<V>(self));
        let [yes, no, end] = self.add_blocks();
        let arms = || {
            self.arm(yes, end, || result.store(then()))?;
            self.arm(no, end, || result.store(otherwise()))
        };
        self.keep(self.selection(end, || self.branch_on(condition, yes, no, end), arms));
        result.load()
    }

    /// Runs the arm for the one of `cases` that equals `selector`, or else the arm for `None`, and gives its values.
    ///
    /// ```
    /// # let b = spirv_core::builder::Builder::new("main", [1, 1, 1]);
    /// let data = b.buffer::<u32>("data");
    /// let (opcode, x) = (data.get(0), data.get(1));
    /// let result = b.switch(opcode, &[1, 2], |case| match case {
    ///     Some(1) => x + x,
    ///     Some(2) => x * x,
    ///     _ => x,
    /// });
    /// data.set(1, result);
    /// # b.finish()?;
    /// # Ok::<(), spirv_core::Error>(())
    /// ```
    #[track_caller]
    pub fn switch<'b, T: Scalar + Integer, V: Values<'b>>(
        &'b self,
        selector: Val<'b, T>,
        cases: &[T],
        mut arm: impl FnMut(Option<T>) -> V,
    ) -> V {
        let result = Carried::new::<V>(self);
        let targets: Vec<_> = cases.iter().map(|&case| (case.into(), self.add_blocks::<1>()[0])).collect();
        let [default, end] = self.add_blocks();
        let header = || {
            let (operands, successors) = self.switch_operands(selector.into(), &targets, default)?;
            self.declare_merge(end)?;
            self.state.borrow_mut().end_block(Spv::Switch, &operands, &successors)
        };
        let mut arms =
            cases.iter().zip(&targets).map(|(&case, target)| (Some(case), target.1)).chain([(None, default)]);
        let arms = || arms.try_for_each(|(case, block)| self.arm(block, end, || result.store(arm(case))));
        self.keep(self.selection(end, header, arms));
        result.load()
    }

    /// Repeats `body` until it [breaks](Builder::break_) or returns.
    #[track_caller]
    pub fn loop_(&self, body: impl FnOnce()) {
        self.keep(self.repeat(|| None, body, || ()));
    }

    /// Repeats `body` while `condition`, computed before each turn, holds.
    #[track_caller]
    pub fn while_<'b>(&'b self, condition: impl FnOnce() -> Val<'b, bool>, body: impl FnOnce()) {
        self.keep(self.repeat(|| Some(condition()), body, || ()));
    }

    /// Runs `body` for each number in `start..end`.
    #[track_caller]
    pub fn for_<'b>(
        &'b self,
        start: impl Operand<'b, u32>,
        end: impl Operand<'b, u32>,
        body: impl FnOnce(Val<'b, u32>),
    ) {
        self.for_step(start, end, 1, body);
    }

    /// Runs `body` for `start`, `start + step` and so on below `end`. The sum must not wrap on the way.
    #[track_caller]
    pub fn for_step<'b>(
        &'b self,
        start: impl Operand<'b, u32>,
        end: impl Operand<'b, u32>,
        step: impl Operand<'b, u32>,
        body: impl FnOnce(Val<'b, u32>),
    ) {
        let (counter, end, step) = (self.var(start.to_val(self)), end.to_val(self), step.to_val(self));
        let advance = || counter.update(|i| i + step);
        self.keep(self.repeat(|| Some(counter.load().lt(end)), || body(counter.load()), advance));
    }

    /// Carries values through a loop over `start..end`. A turn that breaks or continues leaves them as they were.
    #[track_caller]
    pub fn fold<'b, V: Values<'b>>(
        &'b self,
        start: impl Operand<'b, u32>,
        end: impl Operand<'b, u32>,
        initial: V,
        body: impl FnOnce(V, Val<'b, u32>) -> V,
    ) -> V {
        let carried = Carried::new::<V>(self);
        let mut stored = carried.store(initial);
        self.for_(start, end, |i| stored = stored.clone().and(carried.store(body(carried.load(), i))));
        self.keep(stored);
        carried.load()
    }

    /// Leaves the innermost loop.
    #[track_caller]
    pub fn break_(&self) {
        self.leave(self.innermost_loop().and_then(|exits| self.state.borrow_mut().jump(exits.end)));
    }

    /// Goes on to the next turn of the innermost loop.
    #[track_caller]
    pub fn continue_(&self) {
        self.leave(self.innermost_loop().and_then(|exits| self.state.borrow_mut().jump(exits.next)));
    }

    /// Returns `results` from the current function. `b.return_(())` in the entry point ends the invocation.
    #[track_caller]
    pub fn return_<'b>(&'b self, results: impl Values<'b>) {
        self.leave(self.ret(&flatten(results)));
    }

    #[track_caller]
    fn leave(&self, jumped: Result<()>) {
        self.keep(jumped);
        self.state.borrow_mut().function.cursor = Cursor::Dead;
    }

    fn innermost_loop(&self) -> Result<LoopExits> {
        self.state.borrow().function.loops.last().copied().ok_or_else(|| mistake("there is no loop to leave"))
    }

    fn add_blocks<const N: usize>(&self) -> [usize; N] {
        std::array::from_fn(|_| self.state.borrow_mut().add_block())
    }

    fn declare_merge(&self, end: usize) -> Result<()> {
        let mut state = self.state.borrow_mut();
        let label = state.label(end);
        state.effect(Spv::SelectionMerge, &[label, SelectionControl::NONE.bits()])
    }

    fn branch_on(&self, condition: Val<'_, bool>, yes: usize, no: usize, end: usize) -> Result<()> {
        let condition = self.id_of(condition.into())?;
        self.declare_merge(end)?;
        self.state.borrow_mut().branch(condition, yes, no)
    }

    fn selection(
        &self,
        end: usize,
        header: impl FnOnce() -> Result<()>,
        arms: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let start = self.state.borrow().function.cursor;
        header()?;
        arms()?;
        self.state.borrow_mut().merge(end, start)
    }

    /// Writes `body` from `block` on, in a scope of its own, and then goes to `next`.
    fn arm(&self, block: usize, next: usize, body: impl FnOnce() -> Result<()>) -> Result<()> {
        let (outer, inner) = {
            let mut state = self.state.borrow_mut();
            state.resume(block);
            let inner = state.open_scope();
            (std::mem::replace(&mut state.function.scope, inner), inner)
        };
        let written = body();
        let mut state = self.state.borrow_mut();
        state.scopes[inner as usize].open = false;
        state.function.scope = outer;
        written.and(state.fall_into(next))
    }

    /// `loop { if !condition { break } body; advance }`, where `continue` goes to `advance`.
    fn repeat<'b>(
        &'b self,
        condition: impl FnOnce() -> Option<Val<'b, bool>>,
        body: impl FnOnce(),
        advance: impl FnOnce(),
    ) -> Result<()> {
        let [header, test, turn, next, end] = self.add_blocks();
        let start = {
            let mut state = self.state.borrow_mut();
            let (start, merge) =
                (state.function.cursor, [state.label(end), state.label(next), LoopControl::NONE.bits()]);
            state.jump(header)?;
            state.resume(header);
            state.effect(Spv::LoopMerge, &merge)?;
            state.jump(test)?;
            state.function.loops.push(LoopExits { end, next });
            start
        };
        let written = self.arm(test, next, || {
            if let Some(condition) = condition() {
                let condition = self.id_of(condition.into())?;
                let mut state = self.state.borrow_mut();
                state.branch(condition, turn, end)?;
                state.resume(turn);
            }
            body();
            Ok(())
        });
        self.state.borrow_mut().function.loops.pop();
        written?;
        if start != Cursor::Dead {
            // A loop needs its back edge even if no turn gets there.
            self.state.borrow_mut().enter(next);
            advance();
            self.state.borrow_mut().jump(header)?;
        }
        self.state.borrow_mut().merge(end, start)
    }
}
