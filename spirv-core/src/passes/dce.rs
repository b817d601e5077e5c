//! Removes what no effect depends on: unused values, locals that nothing reads, and branches left empty.

use super::context::Context;
use crate::Result;
use crate::ir::{Local, Op, Program, SideTable, Stmt, Value, Var};

pub fn run(program: &mut Program, _: &mut Context) -> Result<()> {
    let mut marker = Marker::default();
    marker.survey(program, &program.body, None);
    while let Some(value) = marker.pending.pop() {
        if std::mem::replace(&mut marker.live[value], true) {
            continue;
        }
        marker.pending.extend(&program[value].args);
        marker.keep_branch(marker.home[value]);
        match program[value].op {
            Op::Get(local) => marker.pending.append(&mut marker.sets[local]),
            Op::Address(var) | Op::Element(var) => marker.pending.append(&mut marker.clears[var]),
            _ => {}
        }
    }
    sweep(&mut program.body, &marker.live);
    Ok(())
}

#[derive(Default)]
struct Marker {
    live: SideTable<Value, bool>,
    pending: Vec<Value>,
    sets: SideTable<Local, Vec<Value>>,
    clears: SideTable<Var, Vec<Value>>,
    /// The innermost `If` around each instruction.
    home: SideTable<Value, Option<usize>>,
    /// For each `If`: its condition until that is marked, and the `If` around it.
    branches: Vec<(Option<Value>, Option<usize>)>,
}

impl Marker {
    fn survey(&mut self, program: &Program, list: &[Stmt], home: Option<usize>) {
        for stmt in list {
            let mut inner = home;
            match *stmt {
                Stmt::Inst(value) => {
                    self.home[value] = home;
                    match program[value].op {
                        Op::Set(local) => self.sets[local].push(value),
                        Op::Clear(var) => self.clears[var].push(value),
                        op if op.has_effects() => self.pending.push(value),
                        _ => {}
                    }
                    continue;
                }
                Stmt::If { condition, .. } => {
                    inner = Some(self.branches.len());
                    self.branches.push((Some(condition), home));
                }
                _ => {
                    self.pending.extend(stmt.operand());
                    self.keep_branch(home);
                }
            }
            for nested in stmt.lists() {
                self.survey(program, nested, inner);
            }
        }
    }

    fn keep_branch(&mut self, mut branch: Option<usize>) {
        while let Some((condition @ Some(_), outer)) = branch.map(|at| &mut self.branches[at]) {
            self.pending.extend(condition.take());
            branch = *outer;
        }
    }
}

fn sweep(list: &mut Vec<Stmt>, live: &SideTable<Value, bool>) {
    list.retain_mut(|stmt| {
        if let Stmt::Inst(value) = stmt {
            return live[*value];
        }
        for nested in stmt.lists_mut() {
            sweep(nested, live);
        }
        !matches!(stmt, Stmt::If { then, otherwise, .. } if then.is_empty() && otherwise.is_empty())
    });
}
