//! Decides where each node of a reducible graph stands in the tree.

use super::loops::Flow;
use super::{Dominators, Exit, Merge, Node, Repairs};
use crate::ir::{LoopHint, Program, Stmt};

/// Below this depth of undeclared structure, blocks stand in one guarded sequence, so that no graph nests too deeply.
const DERIVED_DEPTH: usize = 24;
/// An exit block of at most this many instructions stays inside its loop, where it needs no flag.
const SMALL_EXIT: usize = 8;
/// More followers than this stand in a guarded sequence instead of nested blocks.
pub const NESTED_FOLLOWERS: usize = 6;

pub struct Tree {
    pub dominators: Dominators,
    /// Whether a node stands at the one branch to it.
    pub inline: Vec<bool>,
    /// The nodes that stand after each node's branch, or after a preheader's loop, in order.
    pub followers: Vec<Vec<usize>>,
    /// For a preheader, its loop's hint.
    pub loop_hint: Vec<Option<LoopHint>>,
    /// For a case of a declared switch, the case that it runs on into.
    pub falls_into: Vec<Option<usize>>,
}

/// Adds a preheader to each loop, and places every node.
pub fn place(program: &Program, nodes: &mut Vec<Node>, flow: &Flow, repairs: &mut Repairs) -> Tree {
    let original = nodes.len();
    let mut entrance: Vec<usize> = (0..original).collect();
    let mut loop_hint = vec![None; original];
    for header in (0..original).filter(|&node| flow.is_header[node]) {
        entrance[header] = nodes.len();
        loop_hint.push(Some(if let Merge::Loop { hint, .. } = nodes[header].merge { hint } else { LoopHint::None }));
        nodes.push(Node { exit: Exit::Goto(header), ..Node::default() });
    }
    let mut after = Virtual { flow, entrance: &entrance, edges: vec![Vec::new(); nodes.len()] };
    let declared_loops = after.keep_merges(&nodes[..original], repairs);
    after.hoist_exits(program, &nodes[..original], &declared_loops);

    // Virtual edges come first, so that their targets come last in reverse postorder.
    let mut successors = after.edges;
    let mut pinned = vec![false; nodes.len()];
    for &node in successors.iter().flatten() {
        pinned[node] = true;
    }
    for (from, node) in nodes.iter_mut().enumerate() {
        let is_forward = |to| from >= original || !flow.is_back_edge(from, to);
        let enter = |to| if from < original && is_forward(to) { entrance[to] } else { to };
        successors[from].extend(node.exit.targets().into_iter().rev().filter(|&to| is_forward(to)).map(enter));
        node.exit.retarget(enter);
    }
    let dominators = Dominators::of(&successors);
    let inline = (0..nodes.len()).map(|node| dominators.predecessors[node].len() == 1 && !pinned[node]).collect();
    let (followers, falls_into) = (vec![Vec::new(); nodes.len()], vec![None; nodes.len()]);
    let mut tree = Tree { dominators, inline, followers, loop_hint, falls_into };
    tree.adopt_children(nodes, &pinned);
    tree
}

/// Edges that say "this comes after that construct" and are never taken.
struct Virtual<'a> {
    flow: &'a Flow,
    /// Where each node is entered from outside: its preheader, if it has one.
    entrance: &'a [usize],
    edges: Vec<Vec<usize>>,
}

impl Virtual<'_> {
    /// Adds the usable merges and continue targets, and says which loops are declared well.
    fn keep_merges(&mut self, nodes: &[Node], repairs: &mut Repairs) -> Vec<bool> {
        let flow = self.flow;
        let mut declared_loops = vec![false; nodes.len()];
        let mut is_named = flow.is_header.clone();
        for (node, merge) in nodes.iter().map(|node| node.merge).enumerate() {
            // A merge in another loop, or before its header, cannot be placed after the construct.
            let follows = |target: usize| {
                target != node
                    && flow.dominators.dominates(node, target)
                    && flow.outer[target].is_none_or(|around| flow.loops_of(node).any(|header| header == around))
            };
            let (merge, latch) = match merge {
                Merge::None | Merge::Loop { hint: LoopHint::Irreducible, .. } => continue,
                Merge::Selection { merge, .. } => (merge, None),
                Merge::Loop { merge, latch, .. } => (merge, latch.filter(|&latch| latch != node)),
            };
            let is_loop = flow.is_header[node] && matches!(nodes[node].merge, Merge::Loop { .. });
            if !merge.is_none_or(|merge| follows(merge) && !(is_loop && flow.outer[merge] == Some(node))) {
                repairs.wrong_merges += 1;
                continue;
            }
            declared_loops[node] = is_loop;
            let owner = if is_loop { self.entrance[node] } else { node };
            for (from, to) in [(owner, merge), (node, latch.filter(|&latch| follows(latch)))] {
                self.edges[from].extend(to.map(|to| self.entrance[to]));
                if let Some(to) = to {
                    is_named[to] = true;
                }
            }
        }
        for (at, node) in nodes.iter().enumerate() {
            let undeclared_loop = flow.is_header[at] && !matches!(node.merge, Merge::Loop { .. });
            let undeclared_selection = match node.exit {
                _ if matches!(
                    node.merge,
                    Merge::Selection { .. } | Merge::Loop { hint: LoopHint::Irreducible, .. }
                ) =>
                {
                    false
                }
                Exit::Branch { then, otherwise, .. } => !is_named[then] && !is_named[otherwise],
                Exit::Switch { .. } => true,
                _ => false,
            };
            repairs.missing_merges += usize::from(undeclared_loop) + usize::from(undeclared_selection);
        }
        declared_loops
    }

    /// Puts what follows an undeclared loop after it, so that invocations reconverge there.
    fn hoist_exits(&mut self, program: &Program, nodes: &[Node], declared_loops: &[bool]) {
        let flow = self.flow;
        let mut exits = vec![Vec::new(); nodes.len()];
        for &from in &flow.dominators.order {
            for &to in flow.successors[from].iter().filter(|&&to| !flow.is_back_edge(from, to)) {
                let left = flow.loops_of(from).take_while(|&header| Some(header) != flow.outer[to]);
                if let Some(header) = left.filter(|&header| !declared_loops[header]).last() {
                    exits[header].push(to);
                }
            }
        }
        for (header, exits) in exits.iter().enumerate() {
            for &exit in exits {
                let stmts = &nodes[exit].stmts;
                let is_plain = |stmt: &Stmt| matches!(stmt, Stmt::Inst(value) if !program[*value].op.is_convergent());
                let stays = exits.len() > 1
                    && flow.dominators.predecessors[exit].len() == 1
                    && stmts.len() <= SMALL_EXIT
                    && stmts.iter().all(is_plain);
                let hoisted = match nodes[exit].exit {
                    Exit::Stop | Exit::Return if stays => None,
                    Exit::Goto(next) if stays => (!flow.is_back_edge(exit, next)).then_some(next),
                    _ => Some(exit),
                };
                self.edges[self.entrance[header]].extend(hoisted.map(|node| self.entrance[node]));
            }
        }
    }
}

impl Tree {
    /// Fills in the followers from the top down, flattening whatever would nest too deeply.
    fn adopt_children(&mut self, nodes: &[Node], pinned: &[bool]) {
        let order = self.dominators.order.clone();
        let mut children = vec![Vec::new(); nodes.len()];
        for &node in &order[1..] {
            children[self.dominators.parent[node]].push(node);
        }
        let mut depth = vec![0; nodes.len()];
        // The node whose guarded sequence each node stands in.
        let mut flattened_by = vec![None; nodes.len()];
        for &node in &order {
            if let Some(owner) = flattened_by[node] {
                self.inline[node] = false;
                Vec::push(&mut self.followers[owner], node);
            }
            let is_declared =
                !matches!(nodes[node].merge, Merge::None | Merge::Loop { hint: LoopHint::Irreducible, .. });
            let is_preheader = self.loop_hint[node].is_some();
            let too_deep = depth[node] >= DERIVED_DEPTH && !is_declared && !is_preheader && children[node].len() > 1;
            if let Some(owner) = flattened_by[node].or(too_deep.then_some(node)) {
                for &child in &children[node] {
                    depth[child] = DERIVED_DEPTH;
                    // A header stays in its loop, and starts a sequence of its own.
                    flattened_by[child] = (!(is_preheader && self.inline[child])).then_some(owner);
                }
                continue;
            }
            if is_declared && matches!(nodes[node].exit, Exit::Switch { .. }) {
                self.chain_cases(node, &children[node], pinned);
            }
            self.followers[node] = children[node].iter().copied().filter(|&child| !self.inline[child]).collect();
            let followers = &self.followers[node];
            let blocks = if followers.len() > NESTED_FOLLOWERS { 2 } else { followers.len() };
            let heaviest = children[node].iter().copied().max_by_key(|&child| self.dominators.weight(child));
            for &child in &children[node] {
                let in_sequence = followers.last().copied().or(heaviest) == Some(child)
                    && (!followers.is_empty() || !matches!(nodes[node].exit, Exit::Switch { .. }));
                depth[child] = depth[node] + if in_sequence || is_declared || is_preheader { 0 } else { blocks.max(1) };
            }
        }
    }

    /// Keeps a case inside its switch if the only other way into it is from one other case.
    fn chain_cases(&mut self, switch: usize, children: &[usize], pinned: &[bool]) {
        for &case in children.iter().filter(|&&case| !pinned[case]) {
            let predecessors = &self.dominators.predecessors[case];
            let mut holders =
                predecessors.iter().filter(|&&from| from != switch).map(|&from| self.dominators.holder(children, from));
            if let Some(Some(earlier)) = holders.next()
                && holders.all(|holder| holder == Some(earlier))
                && predecessors.contains(&switch)
                && self.inline[earlier]
                && self.falls_into[earlier].is_none()
            {
                self.falls_into[earlier] = Some(case);
                self.inline[case] = true;
            }
        }
    }
}
