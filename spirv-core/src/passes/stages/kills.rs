//! Moves each kill out of the loops round it.
//!
//! Drivers take `OpKill` for a demotion and go on with the code after it, so a loop that only the kill would end runs
//! for ever. The kill goes no further than the loop's end, where such a driver still has the quad for later derivatives.
//!
//! ```text
//! a: loop { if c { kill } }    =>    a: loop { if c { killed = true; break a } }; if killed { kill }
//! ```

use crate::Result;
use crate::ir::{Builder, Label, Local, Op, Program, StageOp, Stmt, Type};
use crate::passes::Context;

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let mut body = std::mem::take(program.entry_mut());
    let mut kills = Kills { b: Builder::new(program), found: None, moved: 0 };
    kills.outside_loops(&mut body);
    cx.changed("kills moved out of loops", kills.moved);
    *program.entry_mut() = body;
    Ok(())
}

struct Kills<'p> {
    b: Builder<'p>,
    /// The flag of the current loop, once it has a kill, and the strictest kind of kill in it.
    found: Option<(Local, StageOp)>,
    moved: usize,
}

impl Kills<'_> {
    fn outside_loops(&mut self, list: &mut Vec<Stmt>) {
        for mut stmt in std::mem::take(list) {
            match &mut stmt {
                Stmt::Loop { label, body, .. } => self.inside(*label, body),
                other => other.lists_mut().for_each(|nested| self.outside_loops(nested)),
            }
            let Some((killed, kill)) = self.found.take() else {
                list.push(stmt);
                continue;
            };
            let (replacement, ()) = self.b.nested(|b| {
                let no = b.bool(false);
                b.set(killed, no);
                b.list.push(stmt);
                let is_killed = b.get(killed);
                b.when(is_killed, |b| {
                    b.discard(kill);
                    b.list.push(Stmt::Return);
                });
            });
            list.extend(replacement);
        }
    }

    fn inside(&mut self, outermost: Label, list: &mut Vec<Stmt>) {
        for nested in list.iter_mut().flat_map(Stmt::lists_mut) {
            self.inside(outermost, nested);
        }
        let [.., Stmt::Inst(value), Stmt::Return] = list[..] else { return };
        let Op::Stage(kill @ (StageOp::Kill | StageOp::Terminate)) = self.b.program[value].op else { return };
        self.b.origin = self.b.program[value].origin;
        let new_flag = || (self.b.program.new_local(Type::BOOL, Some("killed".into())), kill);
        let (killed, strictest) = self.found.get_or_insert_with(new_flag);
        if kill == StageOp::Terminate {
            *strictest = kill;
        }
        let (killed, yes) = (*killed, self.b.bool(true));
        list.truncate(list.len() - 2);
        list.extend(self.b.nested(|b| b.set(killed, yes)).0);
        list.push(Stmt::Break(outermost));
        self.moved += 1;
    }
}
