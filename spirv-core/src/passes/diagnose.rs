//! Refuses what is wrong for every target, now that dead code is gone.

use super::Context;
use crate::Result;
use crate::ir::{LoopHint, Op, Program, Stmt};

pub fn run(program: &mut Program, _: &mut Context) -> Result<()> {
    program.bodies().try_for_each(|body| check(program, body, false))
}

fn check(program: &Program, list: &[Stmt], in_irreducible_loop: bool) -> Result<()> {
    for stmt in list {
        let Stmt::Inst(value) = *stmt else {
            let inside = in_irreducible_loop || matches!(stmt, Stmt::Loop { hint: LoopHint::Irreducible, .. });
            stmt.lists().try_for_each(|nested| check(program, nested, inside))?;
            continue;
        };
        match program[value].op {
            Op::Refusal(refusal) => return Err(program.refusals[refusal].clone()),
            // A quad whose invocations enter such a loop together stays together, and no other has derivatives.
            op if op.takes_derivatives() => {}
            op if op.is_convergent() && in_irreducible_loop => {
                let reason = "a barrier or a subgroup operation in an irreducible loop (one with several entries, or one \
                              without merges that is nested very deeply) has no point at which invocations meet; give \
                              the loop a single header";
                return Err(program.refuse(value, reason));
            }
            _ => {}
        }
    }
    Ok(())
}
