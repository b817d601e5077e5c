//! Makes dominance lexical: a value that is used outside the list that defines it travels through a local.
//!
//! ```text
//! loop { v = ..; if c { break } }  use(v)    =>    loop { v = ..; l = v; if c { break } }  use(l)
//! ```

use std::mem::take;

use super::{Builder, Local, Program, SideTable, Stmt, Value};

pub fn repair_scopes(program: &mut Program) {
    let mut body = take(&mut program.body);
    let mut mender = Mender { b: Builder::new(program), visible: SideTable::default(), carrier: SideTable::default() };
    mender.read_strays(&mut body);
    mender.write_strays(&mut body);
    program.body = body;
}

struct Mender<'p> {
    b: Builder<'p>,
    visible: SideTable<Value, bool>,
    carrier: SideTable<Value, Option<Local>>,
}

impl Mender<'_> {
    fn in_scope(&mut self, value: Value) -> Value {
        let program = &mut *self.b.program;
        if self.visible[value] || program[value].op.is_constant() {
            return value;
        }
        let name = program.value_names.get(&value).cloned();
        let local = *self.carrier[value].get_or_insert_with(|| program.new_local(program[value].ty, name));
        self.b.origin = self.b.program[value].origin;
        self.b.get(local)
    }

    fn read_strays(&mut self, list: &mut Vec<Stmt>) {
        let outer = take(&mut self.b.list);
        for mut stmt in take(list) {
            if let Stmt::Inst(value) = stmt {
                for at in 0..self.b.program[value].args.len() {
                    self.b.program[value].args[at] = self.in_scope(self.b.program[value].args[at]);
                }
                self.visible[value] = true;
            }
            if let Some(operand) = stmt.operand_mut() {
                *operand = self.in_scope(*operand);
            }
            for nested in stmt.lists_mut() {
                self.read_strays(nested);
            }
            self.b.list.push(stmt);
        }
        *list = std::mem::replace(&mut self.b.list, outer);
        for stmt in list {
            if let Stmt::Inst(value) = stmt {
                self.visible[*value] = false;
            }
        }
    }

    fn write_strays(&mut self, list: &mut Vec<Stmt>) {
        let outer = take(&mut self.b.list);
        for mut stmt in take(list) {
            for nested in stmt.lists_mut() {
                self.write_strays(nested);
            }
            let carried =
                if let Stmt::Inst(value) = stmt { self.carrier[value].map(|local| (local, value)) } else { None };
            self.b.list.push(stmt);
            if let Some((local, value)) = carried {
                self.b.origin = self.b.program[value].origin;
                self.b.set(local, value);
            }
        }
        *list = std::mem::replace(&mut self.b.list, outer);
    }
}
