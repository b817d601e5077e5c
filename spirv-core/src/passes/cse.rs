//! Computes each integer once in a scope, so that what a condition says of one copy is known of them all. A push
//! constant is loaded once, too.
//!
//! ```text
//! if id + s < 256 { tile[id + s] }    =>    t = id + s; if t < 256 { tile[t] }
//! ```

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Context;
use crate::Result;
use crate::ir::{Op, Program, Rewrite, SideTable, Space, Stmt, Traits, Type, Value};

type Expression = (Op, Type, SmallVec<[Value; 4]>);

#[derive(Default)]
struct Numbering {
    visible: FxHashMap<Expression, Value>,
    earlier: SideTable<Value, Option<Value>>,
}

pub fn run(program: &mut Program, _: &mut Context) -> Result<()> {
    let mut numbering = Numbering::default();
    for body in program.bodies() {
        numbering.list(program, body);
    }
    program.rewrite(|_, value, _| Ok(numbering.earlier[value].map_or(Rewrite::Keep, Rewrite::Replace))).map(drop)
}

impl Numbering {
    fn list(&mut self, program: &Program, list: &[Stmt]) {
        let (mut added, mut after_wide) = (Vec::new(), false);
        for stmt in list {
            let Stmt::Inst(value) = *stmt else {
                for nested in stmt.lists() {
                    self.list(program, nested);
                }
                continue;
            };
            let inst = &program[value];
            // A load of a push constant is known by its path.
            let source =
                if matches!(inst.op, Op::Load(flags) if !flags.volatile) { &program[inst.pointer()] } else { inst };
            let is_pure = match source.op {
                Op::Element(var) => program[var].space == Space::Push,
                op => matches!(op, Op::Builtin(_) | Op::Extract(_) | Op::Length(_) | Op::Alu(_) | Op::Math(_)),
            };
            // A writer fuses a carry or a high product with the instruction after it.
            let is_wide = inst.op.is(Traits::WIDE);
            if std::mem::replace(&mut after_wide, is_wide) || is_wide || !is_pure || !inst.ty.scalar().is_int() {
                continue;
            }
            let expression =
                (source.op, inst.ty, source.args.iter().map(|&arg| self.earlier[arg].unwrap_or(arg)).collect());
            self.earlier[value] = self.visible.get(&expression).copied();
            if self.earlier[value].is_none() {
                self.visible.insert(expression.clone(), value);
                added.push(expression);
            }
        }
        for expression in &added {
            self.visible.remove(expression);
        }
    }
}
