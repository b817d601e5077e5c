//! What each function takes and gives, which only the writers need spelt out.

use std::collections::BTreeSet;

use crate::ir::{Func, Local, Op, Program, Role, SideTable, Stmt, Var, walk};

#[derive(Default)]
pub struct Signature {
    /// The parameters that it reads, and the entry point's locals that it or its callees read.
    pub inputs: Vec<Local>,
    pub outputs: Vec<Local>,
    /// The variables that it or its callees name.
    pub variables: Vec<Var>,
}

pub fn signatures(program: &Program) -> SideTable<Func, Signature> {
    let mut signatures = SideTable::<Func, Signature>::default();
    for func in program.callers_first().rev() {
        let (mut read, mut set, mut variables) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        walk(program.body(Some(func)), &mut |stmt| {
            let Stmt::Inst(value) = *stmt else { return };
            match program[value].op {
                Op::Get(local) => _ = read.insert(local),
                Op::Set(local) => _ = set.insert(local),
                Op::Call(callee) => {
                    read.extend(&signatures[callee].inputs);
                    variables.extend(&signatures[callee].variables);
                }
                op => variables.extend(op.variable()),
            }
        });
        let is_input = |local: &Local| match program[*local].role {
            Role::Own => !set.contains(local),
            role => role == Role::Parameter(func),
        };
        signatures[func] = Signature {
            inputs: read.into_iter().filter(is_input).collect(),
            outputs: set.iter().copied().filter(|&local| program[local].role == Role::Result(func)).collect(),
            variables: variables.into_iter().collect(),
        };
    }
    signatures
}
