//! Compose, and the loops that it makes.
//!
//! A compose is first taken to run once. If its code is entered again in tail position, the parts in which the two
//! subjects differ are noted as the loop's state, and the compose is redone with a phi for each. That repeats until
//! every back edge fits. The state outlives the attempt, so redoing an outer loop finds the inner ones settled.

use rustc_hash::{FxHashMap, FxHashSet};

use super::compiler::{Compiler, Exit, Flow, refuse};
use super::plan::{Atom, Class, Step};
use super::symbolic::{Node, Tree};
use crate::{Error, limits};

/// How often code may be unfolded inside itself. Recursion that constants end sooner is simply evaluated.
const REENTRIES: usize = 32;
/// How often an atom of a loop's state may turn into a cell before the state counts as growing without end.
const GROWTHS: usize = 32;

#[derive(Default)]
pub struct Loops {
    /// The composes that are being evaluated, outermost first.
    active: Vec<Activation>,
    /// From this one on, their value is that of the current formula.
    tail_start: usize,
    /// Where each code is in `active`.
    depths: FxHashMap<Tree, Vec<usize>>,
    /// By code, and by how often that is active already.
    states: FxHashMap<(Tree, usize), State>,
    used_as_code: FxHashSet<Tree>,
}

#[derive(Clone, Copy)]
struct Activation {
    subject: Tree,
    /// The label of the header, once the compose is known to be a loop.
    header: Option<usize>,
    spent: u64,
}

/// The parts of a subject that change from turn to turn.
#[derive(Default)]
struct State {
    root: Slot,
    parts: Vec<Part>,
    growths: usize,
    /// Since the last back edge.
    changed: bool,
    grew: bool,
}

/// An index among the parts, or `None` for a subtree that never changes.
type Slot = Option<usize>;

#[derive(Clone, Copy, Default, PartialEq)]
struct Part {
    atom: Option<Class>,
    cell: Option<[Slot; 2]>,
}

impl State {
    /// Makes room in a part for the top of `node`.
    fn admit(&mut self, index: usize, node: Node) -> Part {
        let old = self.parts[index];
        let part =
            Part { atom: old.atom.max(node.atom.map(Atom::class)), cell: old.cell.or(node.cell.map(|_| [None; 2])) };
        self.changed |= part != old;
        self.parts[index] = part;
        part
    }
}

impl Loops {
    pub fn leave_tail_position(&mut self) -> usize {
        std::mem::replace(&mut self.tail_start, self.active.len())
    }

    pub fn restore_tail_position(&mut self, tail_start: usize) {
        self.tail_start = tail_start;
    }
}

impl Compiler {
    pub fn compose(&mut self, subject: Tree, code: Tree) -> Flow<Tree> {
        self.loops.used_as_code.insert(code);
        let depths = self.loops.depths.get(&code).cloned().unwrap_or_default();
        for (nth, &depth) in depths.iter().enumerate().rev() {
            if depth >= self.loops.tail_start && self.same_code(self.loops.active[depth].subject, subject)? {
                return self.go_back(depth, (code, nth), subject);
            }
        }
        match depths.get(REENTRIES) {
            None => {}
            Some(_) if depths[0] >= self.loops.tail_start => return refuse_growth(),
            Some(_) => {
                return refuse(
                    "recursion that is not a tail call",
                    "a kernel has no stack; carry the result in the subject",
                );
            }
        }
        let (depth, start, spent) = (self.loops.active.len(), self.plan.steps.len(), self.spent);
        loop {
            let activation = self.activate((code, depths.len()), subject)?;
            self.loops.active.push(activation);
            self.loops.depths.entry(code).or_default().push(depth);
            let value = self.evaluate(activation.subject, code);
            self.loops.active.pop();
            self.loops.depths.entry(code).or_default().pop();
            if !matches!(value, Err(Exit::Redo(redone)) if redone == depth) {
                return value;
            }
            self.plan.steps.truncate(start);
            self.spent = spent;
        }
    }

    /// Writes the header, if the compose is known to be a loop.
    fn activate(&mut self, key: (Tree, usize), subject: Tree) -> Flow<Activation> {
        let Some(mut state) = self.loops.states.remove(&key) else {
            return Ok(Activation { subject, header: None, spent: self.spent });
        };
        let (root, mut arguments) = (state.root, Vec::new());
        self.collect(&mut state, root, Some(subject), &mut arguments)?;
        self.plan.push(Step::Jump { to: self.plan.steps.len() + 1, arguments, pay: 0 });
        let header = Some(self.plan.push(Step::Label));
        let subject = self.make_phis(&state, root, Some(subject))?;
        self.plan.push(Step::Guard { spent: self.spent });
        self.loops.states.insert(key, state);
        Ok(Activation { subject, header, spent: self.spent })
    }

    fn go_back(&mut self, depth: usize, key: (Tree, usize), next: Tree) -> Flow<Tree> {
        let Activation { subject, header, spent } = self.loops.active[depth];
        let mut state = State { changed: false, grew: false, ..self.loops.states.remove(&key).unwrap_or_default() };
        let old_root = state.root;
        let root = self.widen(&mut state, old_root, Some(subject), next)?;
        (state.root, state.growths) = (root, state.growths + usize::from(state.grew));
        let exit = match header {
            _ if state.growths > GROWTHS => return refuse_growth(),
            Some(to) if !state.changed => {
                let mut arguments = Vec::new();
                self.collect(&mut state, root, Some(next), &mut arguments)?;
                self.plan.push(Step::Jump { to, arguments, pay: self.spent as i64 - spent as i64 });
                Exit::Never
            }
            _ => Exit::Redo(depth),
        };
        self.loops.states.insert(key, state);
        Err(exit)
    }

    /// Whether `next` keeps all the code that `subject` holds. If not, it is another call and not another turn.
    fn same_code(&mut self, subject: Tree, next: Tree) -> Flow<bool> {
        if subject == next || self.loops.used_as_code.contains(&subject) {
            return Ok(subject == next);
        }
        let (Some(old), Some(new)) = (self.forest[subject].cell, self.forest[next].cell) else { return Ok(true) };
        self.descend(|this| Ok(this.same_code(old[0], new[0])? && this.same_code(old[1], new[1])?))
    }

    /// Widens the state until it can hold `next`, where the header has `current`.
    fn widen(&mut self, state: &mut State, slot: Slot, current: Option<Tree>, next: Tree) -> Flow<Slot> {
        if slot.is_none() && current == Some(next) {
            return Ok(None);
        }
        let index = slot.unwrap_or_else(|| {
            state.parts.push(Part::default());
            state.parts.len() - 1
        });
        if state.parts.len() > limits::LOOP_STATE {
            let (found, limit) = (state.parts.len() as u64, limits::LOOP_STATE as u64);
            return if state.growths > 0 {
                refuse_growth()
            } else {
                Err(Error::limit("the size of a loop's state", found, limit).into())
            };
        }
        let (old, node) = (current.and_then(|tree| self.forest[tree].cell), self.forest[next]);
        if let (Some(mut slots), Some(new)) = (state.admit(index, node).cell, node.cell) {
            state.grew |= old.is_none();
            for side in 0..2 {
                slots[side] =
                    self.descend(|this| this.widen(state, slots[side], old.map(|old| old[side]), new[side]))?;
            }
            state.parts[index].cell = Some(slots);
        }
        Ok(Some(index))
    }

    /// Lists what `tree` gives each phi, and makes room for it. `None` is a part that the subject lacks.
    fn collect(&mut self, state: &mut State, slot: Slot, tree: Option<Tree>, arguments: &mut Vec<Atom>) -> Flow<()> {
        let Some(index) = slot else { return Ok(()) };
        let node = tree.map(|tree| self.forest[tree]);
        let part = node.map_or(state.parts[index], |node| state.admit(index, node));
        if part.atom.is_some() && part.cell.is_some() {
            arguments.push(node.map_or(Atom::ZERO, |node| node.is_cell));
        }
        arguments.extend(part.atom.map(|_| node.and_then(|node| node.atom).unwrap_or(Atom::ZERO)));
        for (side, slot) in part.cell.into_iter().flatten().enumerate() {
            let tree = node.and_then(|node| node.cell).map(|cell| cell[side]);
            self.descend(|this| this.collect(state, slot, tree, arguments))?;
        }
        Ok(())
    }

    /// The subject inside the loop. Its phis are in the order of [`Compiler::collect`].
    fn make_phis(&mut self, state: &State, slot: Slot, entry: Option<Tree>) -> Flow<Tree> {
        let Some(index) = slot else { return Ok(entry.unwrap_or_else(|| self.forest.atom(Atom::ZERO))) };
        let part = state.parts[index];
        let is_cell = match (part.atom, part.cell) {
            (Some(_), Some(_)) => self.plan.compute(Step::Phi(Class::Bit), Class::Bit),
            (_, cell) => Atom::Known(cell.is_some().into()),
        };
        let atom = part.atom.map(|class| self.plan.compute(Step::Phi(class), class));
        let entry = entry.and_then(|tree| self.forest[tree].cell);
        let mut side = |slots: [Slot; 2], side: usize| {
            self.descend(|this| this.make_phis(state, slots[side], entry.map(|cell| cell[side])))
        };
        let cell = match part.cell {
            Some(slots) => Some([side(slots, 0)?, side(slots, 1)?]),
            None => None,
        };
        Ok(self.forest.node(Node { is_cell, atom, cell }))
    }
}

fn refuse_growth<T>() -> Flow<T> {
    refuse(
        "a noun whose shape grows from turn to turn of a loop",
        "a kernel cannot allocate; keep the subject's size fixed",
    )
}
