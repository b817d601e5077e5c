//! Dead code elimination. Removes what no effect depends on: unused values, locals that nothing reads, branches left
//! empty, and calls that do nothing. It also takes the census afresh.
//!
//! ```text
//! x = load p; l = x; if c { l = 0 }    =>    (nothing)
//! ```

use super::Context;
use crate::Result;
use crate::ir::analysis::Census;
use crate::ir::{Arena, Func, Key, Local, Op, Program, SideTable, Stmt, Value, Var, key};

pub fn run(program: &mut Program, _: &mut Context) -> Result<()> {
    let count = program.insts.len();
    let mut marker =
        Marker { facts: vec![Facts::default(); count], pending: Vec::with_capacity(count), ..Marker::default() };
    marker.survey(program, program.entry(), None);
    for func in program.callers_first() {
        if let Some(last_call) = marker.last_call[func] {
            let region = marker.region(last_call, None);
            marker.survey(program, program.body(Some(func)), region);
        }
    }
    let census = marker.mark(program);
    program.census = census;
    program.retain_functions(|&func| marker.last_call[func].is_some_and(|call| marker.is_live(call)));
    for owner in program.body_owners() {
        marker.sweep(program.body_mut(owner));
    }
    Ok(())
}

key! {
    /// An `If` or a function.
    Region
}

#[derive(Clone, Copy, Default)]
struct Facts {
    is_live: bool,
    /// The innermost `If` or function around it.
    region: Option<Region>,
    /// The `Set` of the same local, the `Clear` of the same variable, or the call of the same function, that comes
    /// before this one. They live and die together.
    previous: Option<Value>,
}

#[derive(Default)]
struct Marker {
    facts: Vec<Facts>,
    pending: Vec<Value>,
    last_set: SideTable<Local, Option<Value>>,
    last_clear: SideTable<Var, Option<Value>>,
    last_call: SideTable<Func, Option<Value>>,
    /// For each `If` or function: its condition or its last call until that is marked, and the region around it.
    regions: Arena<Region, (Option<Value>, Option<Region>)>,
}

impl Marker {
    fn is_live(&self, value: Value) -> bool {
        self.facts[value.index()].is_live
    }

    fn region(&mut self, cause: Value, outer: Option<Region>) -> Option<Region> {
        Some(self.regions.push((Some(cause), outer)))
    }

    fn survey(&mut self, program: &Program, list: &[Stmt], region: Option<Region>) {
        for stmt in list {
            let inner = match *stmt {
                Stmt::Inst(value) => {
                    let previous = match program[value].op {
                        Op::Set(local) => self.last_set[local].replace(value),
                        Op::Clear(var) => self.last_clear[var].replace(value),
                        Op::Call(func) => self.last_call[func].replace(value),
                        op => {
                            if op.has_effects() {
                                self.pending.push(value);
                            }
                            None
                        }
                    };
                    self.facts[value.index()] = Facts { is_live: false, region, previous };
                    continue;
                }
                Stmt::If { condition, .. } => self.region(condition, region),
                _ => {
                    self.pending.extend(stmt.operand());
                    self.keep(region);
                    region
                }
            };
            for nested in stmt.lists() {
                self.survey(program, nested, inner);
            }
        }
    }

    fn keep(&mut self, mut region: Option<Region>) {
        while let Some((cause @ Some(_), outer)) = region.map(|at| &mut self.regions[at]) {
            self.pending.extend(cause.take());
            region = *outer;
        }
    }

    fn mark(&mut self, program: &Program) -> Census {
        let mut census = Census::empty();
        while let Some(value) = self.pending.pop() {
            let facts = &mut self.facts[value.index()];
            if std::mem::replace(&mut facts.is_live, true) {
                continue;
            }
            let (region, previous, inst) = (facts.region, facts.previous, &program[value]);
            census |= Census::of(inst);
            self.keep(region);
            let source = match inst.op {
                Op::Get(local) => self.last_set[local],
                Op::Address(var) | Op::Element(var) => self.last_clear[var],
                _ => previous,
            };
            self.pending.extend(source);
            for &needed in inst.args.iter() {
                if !self.is_live(needed) {
                    self.pending.push(needed);
                }
            }
        }
        census
    }

    fn sweep(&self, list: &mut Vec<Stmt>) {
        list.retain_mut(|stmt| {
            if let Stmt::Inst(value) = stmt {
                return self.is_live(*value);
            }
            for nested in stmt.lists_mut() {
                self.sweep(nested);
            }
            !matches!(stmt, Stmt::If { then, otherwise, .. } if then.is_empty() && otherwise.is_empty())
        });
    }
}
