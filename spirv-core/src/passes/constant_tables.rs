//! Makes an initializer of the constants that fill a private variable, so that no invocation has to store them.
//!
//! Compilers spell a constant array that is indexed at run time as a variable and a store, once for each use. Equal
//! tables that nothing else writes become one.
//!
//! ```text
//! t[0] = 3; t[1] = 1; t[2] = 4; t[3] = 1; x = t[i]    =>    t = [3, 1, 4, 1]    x = t[i]
//! ```

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Context;
use super::pointers::{Linear, linearize};
use crate::Result;
use crate::ir::analysis::provenance::Provenance;
use crate::ir::{Inst, Op, Program, Rewrite, SideTable, Space, Stmt, Type, Value, Var};

/// Fewer stores than this are as cheap as a table that is only read, and than the second as one that is also written.
const READ_ONLY_STORES: usize = 4;
const WRITTEN_STORES: usize = 64;

/// The lists are numbered in order, and the entry point's own comes first.
const ENTRY_LIST: usize = 0;

#[derive(Default)]
struct Table {
    /// The list that holds the stores.
    home: Option<usize>,
    stores: Vec<(Value, u32)>,
    scalars: u64,
    /// Something other than those stores has used it.
    is_used: bool,
    is_written: bool,
    /// It is used where the stores may not have run.
    is_ruled_out: bool,
}

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let provenance = program.provenance()?;
    let mut survey = Survey {
        program,
        provenance: &provenance,
        forms: linearize(program, 0),
        tables: <_>::default(),
        open: Vec::new(),
    };
    for body in program.bodies() {
        survey.list(body);
    }
    let tables = survey.tables;

    let (mut leaders, mut leader_of) = (FxHashMap::default(), SideTable::<Var, Option<Var>>::default());
    let (mut is_stored, mut count) = (SideTable::<Value, bool>::default(), 0);
    for var in program.used_variables() {
        let table = &tables[var];
        // An initializer is applied once, so the stores must run once too, unless nothing undoes them.
        let is_worthwhile = match table.is_written {
            true => table.home == Some(ENTRY_LIST) && table.stores.len() >= WRITTEN_STORES,
            false => table.stores.len() >= READ_ONLY_STORES,
        };
        if table.is_ruled_out || !is_worthwhile || table.scalars < program[var].shape.scalars() {
            continue;
        }
        let bytes = contents(program, var, &table.stores);
        let variable = &mut program[var];
        (variable.initializer, variable.automatic) = (Some(bytes.clone()), false);
        let shared = (!table.is_written).then(|| *leaders.entry((bytes, variable.size)).or_insert(var));
        leader_of[var] = shared.or(Some(var));
        for &(store, _) in &table.stores {
            is_stored[store] = true;
        }
        count += 1;
    }
    if count == 0 {
        return Ok(());
    }
    program.rewrite(|b, value, inst| {
        Ok(match (inst.op, inst.op.variable().and_then(|var| leader_of[var])) {
            (Op::Address(var), Some(leader)) if leader != var => {
                Rewrite::Replace(b.emit(Op::Address(leader), Type::Pointer, &[]))
            }
            (Op::Clear(_), Some(_)) => Rewrite::Remove,
            _ if is_stored[value] => Rewrite::Remove,
            _ => Rewrite::Keep,
        })
    })?;
    cx.changed("variables made constant tables", count);
    Ok(())
}

fn contents(program: &Program, var: Var, stores: &[(Value, u32)]) -> Arc<[u8]> {
    let mut bytes = vec![0; program[var].extent() as usize];
    for &(store, offset) in stores {
        let [_, stored] = program[store].operands();
        let (ty, lanes) = (program[stored].ty, program.constant_lanes(stored).unwrap_or_default());
        let size = ty.scalar().bytes() as usize;
        for (place, bits) in bytes[offset as usize..][..ty.bytes() as usize].chunks_mut(size).zip(lanes) {
            place.copy_from_slice(&bits.to_le_bytes()[..size]);
        }
    }
    bytes.into()
}

struct Survey<'a> {
    program: &'a Program,
    provenance: &'a Provenance,
    forms: SideTable<Value, Option<Linear>>,
    tables: SideTable<Var, Table>,
    /// For each list so far, whether the walk is inside it.
    open: Vec<bool>,
}

impl Survey<'_> {
    fn list(&mut self, list: &[Stmt]) {
        let number = self.open.len();
        self.open.push(true);
        for stmt in list {
            if let Stmt::Inst(value) = *stmt {
                self.instruction(value, number);
            }
            for nested in stmt.lists() {
                self.list(nested);
            }
        }
        self.open[number] = false;
    }

    /// The variable, and the offset within it, if the instruction stores a constant at a fixed place in private memory.
    fn constant_store(&self, inst: &Inst) -> Option<(Var, u32)> {
        let (Op::Store(flags), &[pointer, stored]) = (inst.op, &inst.args[..]) else { return None };
        let (Linear { var, bytes, strays, .. }, stored) = (self.forms[pointer].as_ref()?, &self.program[stored]);
        let variable = &self.program[*var];
        let is_plain = stored.op.is_constant() && stored.ty.data().is_some() && !flags.volatile && !strays;
        let is_blank = variable.space == Space::Private && variable.initializer.is_none();
        let is_inside = (0..=i64::from(variable.size) - i64::from(stored.ty.bytes())).contains(&bytes.constant);
        (is_plain && is_blank && is_inside).then_some((*var, bytes.constant as u32))
    }

    fn instruction(&mut self, value: Value, list: usize) {
        let inst = &self.program[value];
        if let Some((var, offset)) = self.constant_store(inst) {
            let table = &mut self.tables[var];
            if !table.is_used && *table.home.get_or_insert(list) == list {
                table.stores.push((value, offset));
                table.scalars += u64::from(self.program.accessed_type(inst).lanes());
                return;
            }
        }
        match inst.op {
            Op::Offset { .. } => {}
            Op::Clear(var) => self.tables[var].is_ruled_out |= self.tables[var].home.is_some(),
            op => {
                let pointers = inst.args.iter().filter(|&&arg| self.program[arg].ty == Type::Pointer);
                for var in pointers.flat_map(|&pointer| self.provenance.facts[pointer].variables()) {
                    let table = &mut self.tables[var];
                    table.is_used = true;
                    table.is_written |= !matches!(op, Op::Load(_));
                    table.is_ruled_out |= !table.home.is_some_and(|home| self.open[home]);
                }
            }
        }
    }
}
