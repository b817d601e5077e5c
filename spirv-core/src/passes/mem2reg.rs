//! Turns private variables whose every access is at a constant offset into locals, one for each cell that is used.
//!
//! ```text
//! store(&s + 4, x); y = load(&s + 4)    =>    l = x; y = l
//! ```
//!
//! A cell that may be read before it is written starts as [`Op::Unwritten`]. So does each load of a variable that
//! nothing writes.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::Context;
use crate::Result;
use crate::ir::analysis::locals;
use crate::ir::{
    Args, Builder, Inst, Key, Local, Op, Program, Rewrite, SideTable, Space, Type, Value, Var, Variable, eval,
};

/// The most cells that functions may read from the entry point. Each becomes a parameter, and targets limit those.
const PASSED_CELLS: usize = 48;

/// A scalar or a vector in a variable. Other accesses to it are the same bytes as another type, or some of its lanes.
#[derive(Clone, Copy)]
struct Cell {
    ty: Type,
    /// Everything stored in it is a pointer, so the local can be one, and no address need be made.
    holds_pointers: bool,
    local: Option<Local>,
}

#[derive(Default)]
struct Candidate {
    stays_in_memory: bool,
    /// Something but a plain load uses its address.
    may_be_written: bool,
    /// It belongs to the entry point, and a function reads it.
    is_read_by_function: bool,
    /// A `Clear` starts its life.
    is_cleared: bool,
    /// The offset and the type of each access, and whether it could be that of a pointer.
    accesses: SmallVec<[(u32, Type, Option<bool>); 4]>,
    cells: BTreeMap<u32, Cell>,
}

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    if !program.variables.iter().any(|(_, variable)| variable.space == Space::Private) {
        return Ok(());
    }
    let (locations, mut candidates) = survey(program);
    let (mut promoted, mut passed_cells, mut candidates_remain) = (0, 0, false);
    for var in program.variables.keys() {
        let candidate = &mut candidates[var];
        if !candidate.stays_in_memory && !candidate.accesses.is_empty() {
            candidate.cells = cells(&program[var], &mut candidate.accesses).unwrap_or_default();
            passed_cells += if candidate.is_read_by_function { candidate.cells.len() } else { 0 };
            if candidate.is_read_by_function && passed_cells > PASSED_CELLS {
                candidate.cells.clear();
            }
            promoted += usize::from(!candidate.cells.is_empty());
        }
        candidates_remain |= candidate.stays_in_memory;
    }
    let is_blank = |program: &Program, var: Var, candidate: &Candidate| {
        !candidate.may_be_written && program[var].initializer.is_none() && candidate.cells.is_empty()
    };
    let has_blanks =
        program.variables.keys().any(|var| candidates[var].stays_in_memory && is_blank(program, var, &candidates[var]));
    if promoted == 0 && !has_blanks {
        return Ok(());
    }
    let mut starts = Vec::new();
    program.prepend(|b| {
        for var in b.program.variables.keys() {
            declare(b, var, &mut candidates[var], &mut starts);
        }
    });
    let may_touch_cell = |inst: &Inst| matches!(inst.op, Op::Load(_) | Op::Store(_) | Op::Clear(_));
    program.rewrite_if(may_touch_cell, |b, _, inst| {
        if let Op::Clear(var) = inst.op
            && !candidates[var].cells.is_empty()
        {
            start(b, var, &candidates[var].cells, &mut starts);
            return Ok(Rewrite::Remove);
        }
        let (Op::Load(_) | Op::Store(_), Some(&pointer)) = (inst.op, inst.args.first()) else {
            return Ok(Rewrite::Keep);
        };
        let Some(Location { var, offset, .. }) = locations[pointer] else { return Ok(Rewrite::Keep) };
        let offset = offset.unwrap_or(0);
        if is_blank(b.program, var, &candidates[var]) {
            return Ok(Rewrite::Replace(b.emit(Op::Unwritten { var, offset: offset as u32 }, inst.ty, &[])));
        }
        let Some((start, &Cell { ty, holds_pointers, local: Some(local) })) =
            candidates[var].cells.range(..=offset as u32).next_back()
        else {
            return Ok(Rewrite::Keep);
        };
        let first_lane = ((offset as u32 - start) / ty.scalar().bytes()) as usize;
        Ok(match inst.args.get(1) {
            Some(&stored) if holds_pointers => {
                let pointer = b.emit(Op::FromInteger, Type::Pointer, &[stored]);
                b.set(local, pointer);
                Rewrite::Remove
            }
            Some(&stored) => {
                write(b, local, first_lane, stored);
                Rewrite::Remove
            }
            None => Rewrite::Replace(read(b, local, first_lane, inst.ty)),
        })
    })?;
    drop_unread_starts(program, &starts);
    cx.changed("variables promoted to registers", promoted);
    // What was stored in a promoted variable may be the address of another.
    cx.may_find_more |= has_blanks || candidates_remain;
    Ok(())
}

/// Nearly every cell is written before it is read, and needs no start. The rest blame theirs on the first such read.
fn drop_unread_starts(program: &mut Program, starts: &[Value]) {
    if starts.is_empty() {
        return;
    }
    let unset_read = locals::survey(program).unset_read;
    let mut is_needless = vec![false; program.insts.len()];
    for &set in starts {
        let (Op::Set(local), blank) = (program[set].op, program[set].operand()) else { continue };
        match unset_read[local] {
            Some(read) => program[blank].origin = program[read].origin,
            None => (is_needless[set.index()], is_needless[blank.index()]) = (true, true),
        }
    }
    program.remove(|value| is_needless[value.index()]);
}

/// A pointer into a private variable.
#[derive(Clone, Copy)]
struct Location {
    var: Var,
    /// `None` if it is not constant.
    offset: Option<i64>,
    strays: bool,
}

type Locations = SideTable<Value, Option<Location>>;

/// Finds those, and how each variable is used.
fn survey(program: &Program) -> (Locations, SideTable<Var, Candidate>) {
    let (mut locations, mut candidates) = (Locations::default(), SideTable::<Var, Candidate>::default());
    let instructions = program.instructions();
    for (position, &value) in instructions.iter().enumerate() {
        let inst = &program[value];
        if inst.ty != Type::Pointer && inst.args.iter().all(|&arg| program[arg].ty != Type::Pointer) {
            if let Op::Clear(var) = inst.op {
                candidates[var].is_cleared = true;
            }
            continue;
        }
        match (inst.op, inst.args.first().and_then(|&pointer| locations[pointer])) {
            (Op::Address(var), _) if program[var].space == Space::Private => {
                locations[value] = Some(Location { var, offset: Some(0), strays: false });
            }
            (Op::Offset { stride, bound }, Some(Location { var, offset, strays })) => {
                let index = program.signed_constant(inst.args[1]);
                let offset =
                    offset.zip(index).map(|(offset, index)| offset.saturating_add(index.saturating_mul(stride.into())));
                locations[value] =
                    Some(Location { var, offset, strays: bound.strays_after(index.unwrap_or(0), strays) });
            }
            (Op::Load(flags) | Op::Store(flags), Some(Location { var, offset, strays })) => {
                let stored = inst.args.get(1).map(|&stored| &program[stored]);
                let ty = stored.map_or(inst.ty, |stored| stored.ty);
                let inside = |offset: &i64| (0..=i64::from(program[var].size) - i64::from(ty.bytes())).contains(offset);
                let offset = offset.filter(inside).filter(|_| !strays);
                let candidate = &mut candidates[var];
                candidate.stays_in_memory |=
                    flags.volatile || offset.is_none() || (stored.is_some() && !program[var].writable);
                // A function can read the entry point's locals, but cannot set them.
                if position >= instructions.in_entry().len() && !program[var].automatic {
                    candidate.is_read_by_function = true;
                    candidate.stays_in_memory |= stored.is_some();
                }
                candidate.may_be_written |= flags.volatile || stored.is_some() || ty.data().is_none();
                let is_pointer =
                    stored.filter(|stored| stored.op != Op::Constant(0)).map(|stored| stored.op == Op::ToInteger);
                candidate.accesses.push((offset.unwrap_or(0) as u32, ty, is_pointer));
            }
            _ => {
                for Location { var, .. } in inst.args.iter().filter_map(|&arg| locations[arg]) {
                    (candidates[var].stays_in_memory, candidates[var].may_be_written) = (true, true);
                }
            }
        }
    }
    (locations, candidates)
}

/// `None` if accesses overlap in a way that lanes cannot express.
fn cells(variable: &Variable, accesses: &mut [(u32, Type, Option<bool>)]) -> Option<BTreeMap<u32, Cell>> {
    if variable.shape.any(&mut |shape| matches!(shape.value_type(), Some(Type::Opaque(_)))) {
        return None;
    }
    accesses.sort_by_key(|&(offset, ty, _)| (offset, std::cmp::Reverse(ty.bytes())));
    let mut cells = BTreeMap::new();
    let mut rest = &*accesses;
    while let Some(&(start, ty, _)) = rest.first() {
        let own;
        (own, rest) = rest.split_at(rest.partition_point(|access| access.0 < start + ty.bytes()));
        let lane = ty.scalar().bytes();
        let fits = |&(offset, part, _): &(u32, Type, _)| {
            let is_lanes = part.scalar().bytes() == lane && (offset - start) % lane == 0;
            offset + part.bytes() <= start + ty.bytes() && (is_lanes || part.bytes() == ty.bytes())
        };
        if !own.iter().all(fits) {
            return None;
        }
        let holds_pointers = variable.initializer.is_none()
            && own.iter().any(|access| access.2 == Some(true))
            && own.iter().all(|access| access.1 == ty && access.2 != Some(false));
        cells.insert(start, Cell { ty, holds_pointers, local: None });
    }
    Some(cells)
}

fn declare(b: &mut Builder, var: Var, candidate: &mut Candidate, starts: &mut Vec<Value>) {
    let name = b.program[var].name.as_deref().filter(|_| !candidate.cells.is_empty()).map(std::sync::Arc::<str>::from);
    for cell in candidate.cells.values_mut() {
        cell.local = Some(b.program.new_local(if cell.holds_pointers { Type::Pointer } else { cell.ty }, name.clone()));
    }
    if !candidate.is_cleared {
        start(b, var, &candidate.cells, starts);
    }
}

/// Gives each cell what the variable holds before anything writes it, and adds to `starts` each `Set` of a blank.
fn start(b: &mut Builder, var: Var, cells: &BTreeMap<u32, Cell>, starts: &mut Vec<Value>) {
    for (&offset, local) in cells.iter().filter_map(|(offset, cell)| Some((offset, cell.local?))) {
        let ty = b.program[local].ty;
        let value = match &b.program[var].initializer {
            Some(bytes) => {
                let lanes = eval::from_bytes(ty, bytes.get(offset as usize..).unwrap_or_default());
                b.program.intern(ty, lanes)
            }
            None => b.emit(Op::Unwritten { var, offset }, ty, &[]),
        };
        let set = b.emit(Op::Set(local), Type::Void, &[value]);
        if !b.program[value].op.is_constant() {
            starts.push(set);
        }
    }
}

fn read(b: &mut Builder, local: Local, first_lane: usize, ty: Type) -> Value {
    let whole = b.get(local);
    match b.ty(whole) {
        Type::Pointer => b.emit(Op::ToInteger, ty, &[whole]),
        cell if cell.bytes() == ty.bytes() => b.bitcast(whole, ty),
        _ => {
            let lanes: Args = (0..ty.lanes()).map(|lane| b.extract(whole, first_lane as u8 + lane)).collect();
            let part = b.construct(&lanes);
            b.bitcast(part, ty)
        }
    }
}

fn write(b: &mut Builder, local: Local, first_lane: usize, value: Value) {
    let (cell, ty) = (b.program[local].ty, b.ty(value));
    let whole = if cell.bytes() == ty.bytes() {
        b.bitcast(value, cell)
    } else {
        let (old, part) = (b.get(local), b.bitcast(value, cell.with_lanes(ty.lanes())));
        let (mut lanes, part) = (b.lanes(old), b.lanes(part));
        lanes[first_lane..][..part.len()].copy_from_slice(&part);
        b.construct(&lanes)
    };
    b.set(local, whole);
}
