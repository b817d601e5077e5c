//! Mends each use of a value outside the list that now holds it, by sending the value through a local.

use crate::ir::{Builder, Local, Program, SideTable, Stmt, Value};

pub fn in_locals(program: &mut Program) {
    let mut body = std::mem::take(&mut program.body);
    let mut carrier = Carrier { b: Builder::new(program), visible: SideTable::default(), locals: SideTable::default() };
    carrier.get_at_uses(&mut body);
    carrier.set_at_definitions(&mut body);
    program.body = body;
}

struct Carrier<'a> {
    b: Builder<'a>,
    visible: SideTable<Value, bool>,
    locals: SideTable<Value, Option<Local>>,
}

impl Carrier<'_> {
    fn reach(&mut self, value: Value) -> Value {
        let program = &mut *self.b.program;
        if self.visible[value] || program[value].op.is_constant() {
            return value;
        }
        let (ty, name) = (program[value].ty, program.value_names.get(&value).cloned());
        let local = *self.locals[value].get_or_insert_with(|| program.new_local(ty, name));
        self.b.get(local)
    }

    fn get_at_uses(&mut self, list: &mut Vec<Stmt>) {
        for mut stmt in std::mem::take(list) {
            if let Stmt::Inst(value) = stmt {
                self.b.program[value].args =
                    self.b.program[value].args.clone().iter().map(|&arg| self.reach(arg)).collect();
                self.visible[value] = true;
            } else if let Some(operand) = stmt.operand_mut() {
                *operand = self.reach(*operand);
            }
            list.append(&mut self.b.list);
            stmt.lists_mut().for_each(|nested| self.get_at_uses(nested));
            list.push(stmt);
        }
        for stmt in list {
            if let Stmt::Inst(value) = stmt {
                self.visible[*value] = false;
            }
        }
    }

    fn set_at_definitions(&mut self, list: &mut Vec<Stmt>) {
        for mut stmt in std::mem::take(list) {
            stmt.lists_mut().for_each(|nested| self.set_at_definitions(nested));
            if let Stmt::Inst(value) = stmt
                && let Some(local) = self.locals[value]
            {
                self.b.set(local, value);
            }
            list.push(stmt);
            list.append(&mut self.b.list);
        }
    }
}
