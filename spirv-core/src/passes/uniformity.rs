//! Whether all invocations provably reach each barrier together, as a browser demands.
//!
//! This follows WGSL's uniformity analysis on the code as the writer prints it, and errs on the side of "no": a local
//! varies everywhere if it varies anywhere. So does every function's result. To speak for a browser it needs `lower_exits`.

use crate::ImageClass;
use crate::ir::{Atomic, Builtin, Key, Label, LoopParts, Op, Program, Role, Space, Stmt, Value};

pub fn barriers_are_uniform(program: &Program) -> bool {
    let nodes = 1 + program.insts.len() + program.locals.len();
    let mut graph = Graph { program, taints: vec![Vec::new(); nodes], barriers: Vec::new(), open: Vec::new() };
    let entry = graph.node(&[]);
    graph.list(program.entry(), Flow { control: entry, leaves: STAYS });

    let mut varies = vec![false; graph.taints.len()];
    let mut pending = vec![VARYING];
    while let Some(node) = pending.pop() {
        if !std::mem::replace(&mut varies[node], true) {
            pending.extend(&graph.taints[node]);
        }
    }
    !graph.barriers.iter().any(|&control| varies[control])
}

/// The source of all that varies, an instruction, a local, or the control flow at some point.
type Node = usize;
const VARYING: Node = 0;
const STAYS: usize = usize::MAX;

#[derive(Clone, Copy)]
struct Flow {
    control: Node,
    /// How many constructs stay open after the farthest jump so far.
    leaves: usize,
}

struct Graph<'a> {
    program: &'a Program,
    /// For each node, those that vary if it does.
    taints: Vec<Vec<Node>>,
    barriers: Vec<Node>,
    open: Vec<Label>,
}

impl Graph<'_> {
    fn node(&mut self, sources: &[Node]) -> Node {
        let node = self.taints.len();
        self.taints.push(Vec::new());
        for &source in sources.iter() {
            self.taints[source].push(node);
        }
        node
    }

    fn list(&mut self, list: &[Stmt], flow: Flow) -> Flow {
        list.iter().fold(flow, |flow, stmt| match stmt {
            Stmt::Inst(value) => {
                self.inst(*value, flow.control);
                flow
            }
            Stmt::Return => Flow { leaves: 0, ..flow },
            Stmt::Break(label) => {
                let target = self.open.iter().rposition(|open| open == label).map_or(0, |at| at + 1);
                Flow { leaves: flow.leaves.min(target), ..flow }
            }
            _ => {
                let depth = self.open.len();
                self.open.extend(stmt.label());
                let inside = self.construct(stmt, flow.control);
                self.open.truncate(depth);
                // Invocations are known to meet again only if no jump leads past the construct's end.
                if inside.leaves > depth { flow } else { Flow { leaves: flow.leaves.min(inside.leaves), ..inside } }
            }
        })
    }

    fn construct(&mut self, stmt: &Stmt, control: Node) -> Flow {
        let operand = stmt.operand().map_or(control, value_node);
        let start = Flow { control: self.node(&[control, operand]), leaves: STAYS };
        if let Stmt::Loop { label, body, .. } = stmt {
            // After a `continue`, WGSL does not take invocations to meet again.
            let parts = LoopParts::of(*label, body);
            let mut flow = self.list(parts.head, start);
            if let Some((label, body)) = parts.skippable {
                self.open.push(label);
                flow = self.list(body, flow);
            }
            flow = self.list(parts.tail, flow);
            self.taints[flow.control].push(start.control);
            if let Some((condition, _)) = parts.break_if {
                self.taints[value_node(condition)].push(start.control);
            }
            return flow;
        }
        stmt.lists().fold(start, |all, nested| {
            let arm = self.list(nested, start);
            Flow { control: self.node(&[all.control, arm.control]), leaves: all.leaves.min(arm.leaves) }
        })
    }

    fn inst(&mut self, value: Value, control: Node) {
        let (inst, locals) = (&self.program[value], 1 + self.program.insts.len());
        let node = match inst.op {
            Op::Set(local) => locals + local.index(),
            _ => value_node(value),
        };
        let source = match inst.op {
            Op::Barrier { .. } | Op::Atomic(Atomic::UNIFORM_LOAD) => return self.barriers.push(control),
            Op::Set(_) => Some(control),
            Op::Get(local) if matches!(self.program[local].role, Role::Result(_)) => Some(VARYING),
            Op::Get(local) => Some(locals + local.index()),
            Op::Builtin(Builtin::WorkgroupId | Builtin::NumWorkgroups) => None,
            Op::Builtin(_) | Op::Atomic(_) | Op::Subgroup(_) | Op::Opaque(_) => Some(VARYING),
            // WGSL takes only what can be written for varying.
            Op::Image(op)
                if op.access().read
                    && self.program.image_type(inst.args[0]).is_some_and(|it| it.class == ImageClass::Storage) =>
            {
                Some(VARYING)
            }
            Op::Element(var) => {
                let variable = &self.program[var];
                let is_constant = match variable.space {
                    Space::Storage => !variable.writable,
                    space => matches!(space, Space::Uniform | Space::Push),
                };
                (!is_constant).then_some(VARYING)
            }
            _ => None,
        };
        for source in inst.args.iter().copied().map(value_node).chain(source) {
            self.taints[source].push(node);
        }
    }
}

fn value_node(value: Value) -> Node {
    1 + value.index()
}
