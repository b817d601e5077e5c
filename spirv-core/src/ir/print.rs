//! The IR as text, for internal errors and for `trace`-level logs.

use std::fmt;

use super::{Key, Op, Program, Stmt, Type, Value};

impl Program {
    /// One instruction as a line of text.
    pub fn show(&self, value: Value) -> String {
        let inst = &self[value];
        let args: Vec<String> = inst.args.iter().map(|&arg| self.show_operand(arg)).collect();
        let call = format!("{:?} [{}]", inst.op, args.join(", "));
        if inst.ty == Type::Void { call } else { format!("%{}: {} = {call}", value.index(), inst.ty) }
    }

    fn show_operand(&self, value: Value) -> String {
        let inst = &self[value];
        match inst.op {
            Op::Constant(bits) => format!("{bits:#x}: {}", inst.ty),
            Op::ConstantVector => format!("{:x?}: {}", self.constant_lanes(value).unwrap_or_default(), inst.ty),
            _ => format!("%{}: {}", value.index(), inst.ty),
        }
    }

    fn show_list(&self, f: &mut fmt::Formatter<'_>, list: &[Stmt], indent: usize) -> fmt::Result {
        for stmt in list {
            let line = match stmt {
                Stmt::Inst(value) => self.show(*value),
                Stmt::If { condition, .. } => format!("if {}", self.show_operand(*condition)),
                Stmt::Switch { label, selector, cases } => {
                    let cases: Vec<_> = cases.iter().map(|case| (&case.literals, case.is_default)).collect();
                    format!("switch {label:?} on {} {cases:?}", self.show_operand(*selector))
                }
                Stmt::Loop { label, .. } => format!("loop {label:?}"),
                Stmt::Block { label, .. } => format!("block {label:?}"),
                Stmt::Break(label) => format!("break {label:?}"),
                Stmt::Return => "return".into(),
            };
            writeln!(f, "{:indent$}{line}", "")?;
            for nested in stmt.lists() {
                writeln!(f, "{:indent$}{{", "")?;
                self.show_list(f, nested, indent + 2)?;
                writeln!(f, "{:indent$}}}", "")?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for var in self.used_variables() {
            writeln!(f, "{var:?} = {:?}", self[var])?;
        }
        self.show_list(f, &self.body, 0)
    }
}
