//! Gives each irreducible component a single header, which switches on a variable to the block that was meant.
//!
//! ```text
//! entry -> a <-> b <- entry    =>    entry -> dispatch -> a -> b -> dispatch, dispatch -> b
//! ```
//!
//! Only edges that enter the component or go backwards in it are redirected, so the rest of the function keeps its
//! shape. Undeclared loops nested too deeply for a driver are dissolved into such a component as well.

use rustc_hash::FxHashMap;

use super::loops::Flow;
use super::{Dominators, Exit, Merge, Node, Repairs};
use crate::ir::{Builder, Local, LoopHint, Type};
use crate::{Error, Result, limits};

/// Each level of loop costs up to three levels of braces, and browsers take 127.
const DERIVED_LOOP_DEPTH: usize = 24;

/// An edge, with its source replaced by the outermost loop that it leaves.
struct Edge {
    from: usize,
    lifted: usize,
    to: usize,
}

struct Dispatcher {
    node: usize,
    variable: Local,
    entries: Vec<usize>,
}

/// Says whether the graph changed.
pub fn add_dispatchers(b: &mut Builder, nodes: &mut Vec<Node>, flow: &Flow, repairs: &mut Repairs) -> Result<bool> {
    let rank = &flow.dominators.rank;
    let edges = lifted_edges(nodes, flow)?;
    if edges.iter().all(|edge| rank[edge.lifted] < rank[edge.to]) {
        return Ok(false);
    }
    let (component, sizes) = components(&edges, flow);
    let mut dispatchers: FxHashMap<usize, Dispatcher> = FxHashMap::default();
    let mut choices: FxHashMap<usize, u32> = FxHashMap::default();
    // Edges from inside and from outside cannot share a stub, or it would be a second way in.
    let mut stubs: FxHashMap<(usize, bool), usize> = FxHashMap::default();
    let mut redirected: FxHashMap<(usize, usize), usize> = FxHashMap::default();
    let original = nodes.len();
    for edge in edges {
        let id = component[edge.to];
        let backwards = rank[edge.lifted] >= rank[edge.to];
        if !backwards && (component[edge.lifted] == id || sizes[id] == 1) {
            continue;
        }
        let dispatcher = dispatchers.entry(id).or_insert_with(|| {
            let variable = b.program.new_local(Type::I32, Some("entry_block".into()));
            Dispatcher { node: push(nodes, Node::default()), variable, entries: Vec::new() }
        });
        let choice = *choices.entry(edge.to).or_insert_with(|| {
            dispatcher.entries.push(edge.to);
            dispatcher.entries.len() as u32 - 1
        });
        let stub = *stubs.entry((edge.to, component[edge.lifted] == id)).or_insert_with(|| {
            let choice = b.u32(choice);
            let (stmts, ()) = b.nested(|b| b.set(dispatcher.variable, choice));
            push(nodes, Node { stmts, exit: Exit::Goto(dispatcher.node), merge: Merge::None })
        });
        redirected.insert((edge.from, edge.to), stub);
    }
    for (from, node) in nodes[..original].iter_mut().enumerate() {
        node.exit.retarget(|to| redirected.get(&(from, to)).copied().unwrap_or(to));
    }
    let mut dispatchers: Vec<_> = dispatchers.into_values().collect();
    dispatchers.sort_by_key(|dispatcher| dispatcher.node);
    repairs.irreducible_loops += dispatchers.len();
    for Dispatcher { node, variable, entries } in dispatchers {
        let (stmts, selector) = b.nested(|b| b.get(variable));
        let cases = (1..).zip(entries[1..].iter().copied()).collect();
        let merge = Merge::Loop { merge: None, latch: None, hint: LoopHint::Irreducible };
        nodes[node] = Node { stmts, exit: Exit::Switch { selector, cases, default: entries[0] }, merge };
    }
    Ok(true)
}

fn push(nodes: &mut Vec<Node>, node: Node) -> usize {
    nodes.push(node);
    nodes.len() - 1
}

/// Every edge but the back edges of the loops that stay. Any cycle among these lies within one level of nesting.
fn lifted_edges(nodes: &[Node], flow: &Flow) -> Result<Vec<Edge>> {
    let mut stays = vec![false; nodes.len()];
    let mut outer = vec![None; nodes.len()];
    let mut depth = vec![0; nodes.len()];
    for &node in &flow.dominators.order {
        let around = flow.outer[node];
        outer[node] = around.and_then(|header| if stays[header] { around } else { outer[header] });
        depth[node] = outer[node].map_or(0, |header| depth[header] + 1);
        Error::check_limit("the nesting of loops", depth[node], limits::NESTING)?;
        let declared = matches!(nodes[node].merge, Merge::Loop { .. }) && outer[node] == around;
        stays[node] = flow.is_header[node] && (declared || depth[node] < DERIVED_LOOP_DEPTH);
    }
    let mut edges = Vec::new();
    for &from in &flow.dominators.order {
        for &to in flow.successors[from].iter().filter(|&&to| !(stays[to] && flow.is_back_edge(from, to))) {
            let mut lifted = from;
            while depth[lifted] > depth[to] {
                lifted = outer[lifted].unwrap_or(to);
            }
            edges.push(Edge { from, lifted, to });
        }
    }
    Ok(edges)
}

/// The strongly connected component of each node, by Kosaraju's algorithm, and the size of each.
fn components(edges: &[Edge], flow: &Flow) -> (Vec<usize>, Vec<usize>) {
    let count = flow.successors.len();
    let mut successors = vec![Vec::new(); count];
    for edge in edges.iter() {
        successors[edge.lifted].push(edge.to);
    }
    let search = Dominators::of(&successors);
    let (mut component, mut sizes) = (vec![usize::MAX; count], Vec::new());
    for &root in &search.order {
        let (mut pending, mut size) = (vec![root], 0);
        while let Some(node) = pending.pop() {
            if component[node] == usize::MAX {
                component[node] = sizes.len();
                size += 1;
                pending.extend(&search.predecessors[node]);
            }
        }
        sizes.push(size);
    }
    (component, sizes)
}
