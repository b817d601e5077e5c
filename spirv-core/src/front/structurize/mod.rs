//! Turns any control-flow graph into a tree of statements, without copying a block.
//!
//! 1. Each irreducible component gets one dispatching header, which makes it a natural loop (`irreducible`).
//! 2. Each loop gets a preheader, and each construct a virtual edge to whatever must come after it: the input's merge
//!    where that is usable, since merges define reconvergence, and otherwise the loop's exits (`placement`).
//! 3. The dominator tree of that acyclic graph is the statement tree. A node with one predecessor is inlined at the
//!    branch to it; any other follows its dominator's branch, and is reached by leaving a block (`emit`).
//!
//! Values may end up used outside their scope; `ir::repair_scopes` mends that once the whole program is built.

mod dominators;
mod emit;
mod irreducible;
mod loops;
mod placement;

use spirv::SelectionControl;

pub use dominators::Dominators;

use crate::Result;
use crate::ir::{Builder, Label, LoopHint, Repairs, Stmt, Value};

/// A graph is a list of these, entered at the first. Every node is reachable, and none branches to the first.
#[derive(Default)]
pub struct Node {
    pub stmts: Vec<Stmt>,
    pub exit: Exit,
    pub merge: Merge,
}

#[derive(Default)]
pub enum Exit {
    /// Ends the invocation.
    #[default]
    Stop,
    /// Leaves the function.
    Return,
    Goto(usize),
    Branch {
        condition: Value,
        then: usize,
        otherwise: usize,
    },
    Switch {
        selector: Value,
        cases: Vec<(u32, usize)>,
        default: usize,
    },
}

/// What the input declares about a node. A target that is never reached is `None`.
#[derive(Clone, Copy, Default)]
pub enum Merge {
    #[default]
    None,
    Selection {
        merge: Option<usize>,
        hint: SelectionControl,
    },
    Loop {
        merge: Option<usize>,
        latch: Option<usize>,
        hint: LoopHint,
    },
}

impl Exit {
    /// Each node that it may go to, once.
    pub fn targets(&self) -> Vec<usize> {
        let mut targets = match self {
            Self::Stop | Self::Return => Vec::new(),
            Self::Goto(target) => vec![*target],
            Self::Branch { then, otherwise, .. } => vec![*then, *otherwise],
            Self::Switch { cases, default, .. } => cases.iter().map(|case| case.1).chain([*default]).collect(),
        };
        targets.sort_unstable();
        targets.dedup();
        targets
    }

    pub fn retarget(&mut self, mut map: impl FnMut(usize) -> usize) {
        match self {
            Self::Stop | Self::Return => {}
            Self::Goto(target) => *target = map(*target),
            Self::Branch { then, otherwise, .. } => (*then, *otherwise) = (map(*then), map(*otherwise)),
            Self::Switch { cases, default, .. } => {
                for target in cases.iter_mut().map(|case| &mut case.1).chain([default]) {
                    *target = map(*target);
                }
            }
        }
    }
}

/// Appends the graph's statements to `b`. `Exit::Return` goes to their end, by way of the block `call` if the function
/// is an inlined one.
pub fn structurize(b: &mut Builder, mut nodes: Vec<Node>, call: Option<Label>, repairs: &mut Repairs) -> Result<()> {
    // Most functions are one block.
    if let [entry @ Node { exit: Exit::Goto(1), .. }, only @ Node { exit: Exit::Return, .. }] = &mut nodes[..] {
        b.list.append(&mut entry.stmts);
        b.list.append(&mut only.stmts);
        return Ok(());
    }
    let mut flow = loops::Flow::of(&nodes);
    if irreducible::add_dispatchers(b, &mut nodes, &flow, repairs)? {
        flow = loops::Flow::of(&nodes);
    }
    let tree = placement::place(b.program, &mut nodes, &flow, repairs);
    emit::emit(b, nodes, &tree, call)
}
