//! Makes dominance lexical: a value that is used outside the list that defines it travels through a local. So does
//! one of the entry point that a function uses.
//!
//! ```text
//! loop { v = ..; if c { break } }  use(v)    =>    loop { v = ..; l = v; if c { break } }  use(l)
//! ```

use std::mem::take;

use super::{Builder, Local, Program, SideTable, Stmt, Value};

pub fn repair_scopes(program: &mut Program) {
    let mut bodies: Vec<_> = program.body_owners().map(|owner| (owner, take(program.body_mut(owner)))).collect();
    let mut repairer =
        Repairer { b: Builder::new(program), visible: SideTable::default(), carrier: SideTable::default() };
    let locals = repairer.b.program.locals.len();
    for (_, body) in &mut bodies {
        repairer.read_strays(body);
    }
    let has_strays = repairer.b.program.locals.len() > locals;
    for (owner, mut body) in bodies {
        if has_strays {
            repairer.write_strays(&mut body);
        }
        *repairer.b.program.body_mut(owner) = body;
    }
}

struct Repairer<'p> {
    b: Builder<'p>,
    visible: SideTable<Value, bool>,
    carrier: SideTable<Value, Option<Local>>,
}

impl Repairer<'_> {
    fn is_visible(&self, value: Value) -> bool {
        self.visible[value] || self.b.program[value].op.is_constant()
    }

    fn in_scope(&mut self, value: Value) -> Value {
        if self.is_visible(value) {
            return value;
        }
        let program = &mut *self.b.program;
        let name = program.value_names.get(&value).cloned();
        let local = *self.carrier[value].get_or_insert_with(|| program.new_local(program[value].ty, name));
        self.b.origin = self.b.program[value].origin;
        self.b.get(local)
    }

    fn read_strays(&mut self, list: &mut Vec<Stmt>) {
        // The reads that must go before a statement, by its position.
        let mut reads = Vec::new();
        for (position, stmt) in list.iter_mut().enumerate() {
            if let Stmt::Inst(value) = *stmt {
                if !self.b.program[value].args.iter().all(|&arg| self.is_visible(arg)) {
                    for at in 0..self.b.program[value].args.len() {
                        self.b.program[value].args[at] = self.in_scope(self.b.program[value].args[at]);
                    }
                }
                self.visible[value] = true;
            } else if let Some(operand) = stmt.operand_mut() {
                *operand = self.in_scope(*operand);
            }
            if !self.b.list.is_empty() {
                reads.extend(self.b.list.drain(..).map(|read| (position, read)));
            }
            if !matches!(stmt, Stmt::Inst(_)) {
                for nested in stmt.lists_mut() {
                    self.read_strays(nested);
                }
            }
        }
        for stmt in &*list {
            if let Stmt::Inst(value) = stmt {
                self.visible[*value] = false;
            }
        }
        if !reads.is_empty() {
            let mut reads = reads.into_iter().peekable();
            for (position, stmt) in take(list).into_iter().enumerate() {
                while let Some((_, read)) = reads.next_if(|read| read.0 == position) {
                    list.push(read);
                }
                list.push(stmt);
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
