//! Writes placed nodes out as statements.

use std::mem::{replace, take};

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::SelectionControl;

use super::placement::{NESTED_FOLLOWERS, Tree};
use super::{Exit, Merge, Node};
use crate::ir::{Builder, Case, Label, Local, LoopHint, Stmt, Type, Value};
use crate::{Error, Result, limits};

/// Past this depth, the heavier arm of an undeclared branch follows the `if` instead of nesting in it.
const NESTED_ARMS: usize = 16;

/// Somewhere that control can go.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Destination {
    /// A follower, the next turn of a header's loop, or a case that is fallen into.
    Node(usize),
    /// The next guard in the sequence that follows this node.
    Guards(usize),
    /// The end of the function.
    End,
    /// Running off the end of the list leads nowhere useful.
    Nowhere,
}

pub fn emit(b: &mut Builder, nodes: Vec<Node>, tree: &Tree, call: Option<Label>) -> Result<()> {
    let mut emitter = Emitter {
        b,
        nodes,
        tree,
        labels: FxHashMap::default(),
        used: FxHashSet::default(),
        loop_ends: FxHashSet::default(),
        guarded: FxHashMap::default(),
        depth: 0,
    };
    let Some(label) = call else { return emitter.sequence(0, Destination::End) };
    emitter.labels.insert(Destination::End, label);
    let body = emitter.nested(|emitter| emitter.sequence(0, Destination::End))?;
    // The caller's statements come next, even if the function never returns.
    emitter.used.extend(body.last().is_some_and(Stmt::is_jump).then_some(label));
    emitter.close(label, body);
    Ok(())
}

/// A declared loop that never repeats comes out as a block. If a switch inside breaks from it, it stays a loop, since
/// only a loop can be left from there without a flag.
fn keep_as_loop(emitted: &mut [Stmt]) {
    fn breaks_from_switch(list: &[Stmt], target: Label, in_switch: bool) -> bool {
        list.iter().any(|stmt| match stmt {
            Stmt::Break(label) => in_switch && *label == target,
            Stmt::Loop { .. } => false,
            _ => stmt.lists().any(|list| breaks_from_switch(list, target, in_switch || stmt.label().is_some())),
        })
    }
    if let [Stmt::Block { label, body }] = emitted
        && breaks_from_switch(body, *label, false)
    {
        let (label, mut body) = (*label, take(body));
        if !body.last().is_some_and(Stmt::is_jump) {
            body.push(Stmt::Break(label));
        }
        emitted[0] = Stmt::Loop { label, body, hint: LoopHint::None };
    }
}

struct Emitter<'a, 'p> {
    b: &'a mut Builder<'p>,
    nodes: Vec<Node>,
    tree: &'a Tree,
    /// The construct whose end is each place.
    labels: FxHashMap<Destination, Label>,
    used: FxHashSet<Label>,
    /// What follows each declared loop that never repeats. Jumps there stay breaks from that loop.
    loop_ends: FxHashSet<Destination>,
    /// For a node in a guarded sequence: whose it is, the variable that it tests, and the value that it looks for.
    guarded: FxHashMap<usize, (usize, Local, Value)>,
    depth: usize,
}

impl Emitter<'_, '_> {
    fn nested(&mut self, fill: impl FnOnce(&mut Self) -> Result<()>) -> Result<Vec<Stmt>> {
        self.depth += 1;
        // A construct takes up to three levels here; the exact nesting is checked on the finished program.
        Error::check_limit("the nesting of control flow", self.depth / 3, limits::NESTING)?;
        let outer = take(&mut self.b.list);
        fill(self)?;
        self.depth -= 1;
        Ok(replace(&mut self.b.list, outer))
    }

    /// Appends `body`, in a block only if something breaks from it.
    fn close(&mut self, label: Label, body: Vec<Stmt>) {
        if self.used.contains(&label) {
            self.b.list.push(Stmt::Block { label, body })
        } else {
            self.b.list.extend(body)
        }
    }

    /// What `fill` emits, such that its end is `place`.
    fn until(&mut self, place: Destination, fill: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let label = self.b.program.new_label();
        self.labels.insert(place, label);
        let body = self.nested(fill)?;
        self.close(label, body);
        Ok(())
    }

    /// Runs `fill` for a loop or a switch whose end is `next`, so that jumps there break from the construct itself.
    fn breakable<R>(&mut self, next: Destination, fill: impl FnOnce(&mut Self, Label) -> Result<R>) -> Result<R> {
        let label = self.b.program.new_label();
        let outer =
            self.labels.get_mut(&next).filter(|_| !self.loop_ends.contains(&next)).map(|slot| replace(slot, label));
        let result = fill(self, label);
        if let Some(outer) = outer {
            self.labels.insert(next, outer);
        }
        result
    }

    /// Emits `node` and all that it dominates. Running off the end goes to `next`.
    fn sequence(&mut self, mut node: usize, next: Destination) -> Result<()> {
        let tree = self.tree;
        loop {
            self.b.list.append(&mut self.nodes[node].stmts);
            node = match tree.followers[node].as_slice() {
                [] => match self.exit(node, next)? {
                    Some(inline) => inline,
                    None => return Ok(()),
                },
                followers @ [.., last] => {
                    let start = self.b.list.len();
                    let never_repeats = match self.nodes[node].merge {
                        // A dispatcher has no latch either, but is derived, and does repeat.
                        Merge::Loop { hint: LoopHint::Irreducible, .. } => false,
                        merge => matches!(merge, Merge::Loop { latch: None, .. }),
                    };
                    self.loop_ends.extend(never_repeats.then_some(Destination::Node(*last)));
                    match followers.len() {
                        ..=NESTED_FOLLOWERS => self.nest_followers(node, followers)?,
                        _ => self.guard_followers(node, followers)?,
                    }
                    if never_repeats {
                        keep_as_loop(&mut self.b.list[start..]);
                    }
                    *last
                }
            };
        }
    }

    fn exit_and_rest(&mut self, node: usize, next: Destination) -> Result<()> {
        self.exit(node, next)?.map_or(Ok(()), |inline| self.sequence(inline, next))
    }

    /// `block { block { branch } first } second`, up to but without the last follower.
    fn nest_followers(&mut self, node: usize, followers: &[usize]) -> Result<()> {
        let [earlier @ .., last] = followers else { return Ok(()) };
        let place = Destination::Node(*last);
        self.until(place, |this| match earlier.last() {
            None => this.exit_and_rest(node, place),
            Some(&previous) => this.nest_followers(node, earlier).and_then(|()| this.sequence(previous, place)),
        })
    }

    /// `branch; if next == 0 { first } if next == 1 { second }`, up to but without the last follower.
    fn guard_followers(&mut self, node: usize, followers: &[usize]) -> Result<()> {
        let variable = self.b.program.new_local(Type::I32, Some("next_block".into()));
        for (ordinal, &follower) in (0..).zip(followers) {
            self.guarded.insert(follower, (node, variable, self.b.u32(ordinal)));
        }
        let place = Destination::Guards(node);
        self.until(place, |this| this.exit_and_rest(node, place))?;
        for &follower in &followers[..followers.len() - 1] {
            let wanted = self.b.get(variable);
            let condition = self.b.eq(wanted, self.guarded[&follower].2);
            let then = self.nested(|this| this.until(place, |this| this.sequence(follower, place)))?;
            self.b.list.push(Stmt::branch(condition, then, Vec::new()));
        }
        Ok(())
    }

    /// Emits a node's exit, and returns a node that is to follow it directly.
    fn exit(&mut self, node: usize, next: Destination) -> Result<Option<usize>> {
        match take(&mut self.nodes[node].exit) {
            Exit::Stop => self.b.list.push(Stmt::Return),
            Exit::Return => self.jump(Destination::End, next),
            Exit::Goto(target) => match self.tree.loop_hint[node] {
                Some(hint) => self.repeat(target, hint, next)?,
                None => return Ok(self.go(node, target, next)),
            },
            Exit::Branch { condition, then, otherwise } => {
                return self.branch(node, condition, [then, otherwise], next);
            }
            Exit::Switch { selector, cases, default } => self.switch(node, selector, &cases, default, next)?,
        }
        Ok(None)
    }

    fn is_inline(&self, from: usize, to: usize) -> bool {
        self.tree.inline[to] && self.tree.dominators.parent[to] == from
    }

    /// Takes an edge. Returns its target if that stands right here.
    fn go(&mut self, from: usize, to: usize, next: Destination) -> Option<usize> {
        if self.is_inline(from, to) {
            return Some(to);
        }
        match self.guarded.get(&to) {
            Some(&(owner, variable, ordinal)) => {
                self.b.set(variable, ordinal);
                self.jump(Destination::Guards(owner), next);
            }
            None => self.jump(Destination::Node(to), next),
        }
        None
    }

    fn jump(&mut self, to: Destination, next: Destination) {
        if to != next {
            // Only the end of the entry point has no label.
            let label = self.labels.get(&to).copied();
            self.used.extend(label);
            self.b.list.push(label.map_or(Stmt::Return, Stmt::Break));
        }
    }

    fn arm(&mut self, from: usize, to: usize, next: Destination) -> Result<Vec<Stmt>> {
        self.nested(|this| this.go(from, to, next).map_or(Ok(()), |inline| this.sequence(inline, next)))
    }

    fn repeat(&mut self, header: usize, hint: LoopHint, next: Destination) -> Result<()> {
        self.breakable(next, |this, label| {
            let again = Destination::Node(header);
            let body = this.nested(|this| this.until(again, |this| this.sequence(header, again)))?;
            this.b.list.push(Stmt::Loop { label, body, hint });
            Ok(())
        })
    }

    fn branch(
        &mut self,
        node: usize,
        condition: Value,
        targets: [usize; 2],
        next: Destination,
    ) -> Result<Option<usize>> {
        let declared = if let Merge::Selection { hint, .. } = self.nodes[node].merge { Some(hint) } else { None };
        let weights = targets.map(|to| if self.is_inline(node, to) { self.tree.dominators.weight(to) } else { 0 });
        let heavy = usize::from(weights[1] > weights[0]);
        let light = targets[1 - heavy];
        let light_jumps_away =
            weights[1 - heavy] == 0 && Destination::Node(light) != next && !self.guarded.contains_key(&light);
        let in_sequence = weights[heavy] > 0 && declared.is_none() && (light_jumps_away || self.depth > NESTED_ARMS);
        let mut arms = [Vec::new(), Vec::new()];
        if in_sequence {
            arms[1 - heavy] = self.arm(node, light, Destination::Nowhere)?;
        } else {
            arms = [self.arm(node, targets[0], next)?, self.arm(node, targets[1], next)?];
        }
        let [then, otherwise] = arms;
        self.b.list.push(Stmt::If { condition, then, otherwise, hint: declared.unwrap_or(SelectionControl::NONE) });
        Ok(in_sequence.then_some(targets[heavy]))
    }

    fn switch(
        &mut self,
        node: usize,
        selector: Value,
        edges: &[(u32, usize)],
        default: usize,
        next: Destination,
    ) -> Result<()> {
        let tree = self.tree;
        let mut literals: FxHashMap<usize, Vec<u32>> = FxHashMap::default();
        for &(literal, target) in edges.iter() {
            literals.entry(target).or_default().push(literal);
        }
        let targets = || edges.iter().map(|edge| edge.1).chain([default]);
        let falls_into = |this: &Self, case: usize| tree.falls_into[case].filter(|_| this.is_inline(node, case));
        let mut seen: FxHashSet<usize> = targets().filter_map(|case| falls_into(self, case)).collect();
        self.breakable(next, |this, label| {
            let mut cases = Vec::new();
            for first in targets().filter(|&first| seen.insert(first)) {
                let mut chain = Some(first);
                while let Some(case) = chain {
                    chain = falls_into(this, case);
                    let mut body = match chain.map(Destination::Node) {
                        Some(into) => this.nested(|this| this.until(into, |this| this.sequence(case, into)))?,
                        None => this.arm(node, case, next)?,
                    };
                    if chain.is_none() && !body.last().is_some_and(Stmt::is_jump) {
                        body.push(Stmt::Break(label));
                    }
                    let literals = literals.remove(&case).unwrap_or_default();
                    cases.push(Case { literals, is_default: case == default, body });
                }
            }
            this.b.list.push(Stmt::Switch { label, selector, cases });
            Ok(())
        })
    }
}
