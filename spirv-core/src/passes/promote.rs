//! Turns private variables whose every access is at a constant offset into locals, one for each cell that is used.
//!
//! ```text
//! store(&s + 4, x); y = load(&s + 4)    =>    l = x; y = l
//! ```

use std::collections::BTreeMap;

use super::context::Context;
use crate::Result;
use crate::ir::{Builder, Local, Op, Program, Rewrite, SideTable, Space, Type, Value, Var, Variable, eval};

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
    /// The offset and the type of each access, and whether it could be that of a pointer.
    accesses: Vec<(u32, Type, Option<bool>)>,
    cells: BTreeMap<u32, Cell>,
}

/// Says whether it promoted any.
pub fn run(program: &mut Program, cx: &mut Context) -> Result<bool> {
    let (places, mut candidates) = survey(program);
    let mut promoted = 0;
    for var in program.variables.keys() {
        let candidate = &mut candidates[var];
        if !candidate.stays_in_memory && !candidate.accesses.is_empty() {
            candidate.cells = cells(&program[var], &mut candidate.accesses).unwrap_or_default();
            promoted += usize::from(!candidate.cells.is_empty());
        }
    }
    if promoted == 0 {
        return Ok(false);
    }
    program.prepend(|b| b.program.variables.keys().for_each(|var| declare(b, var, &mut candidates[var].cells)));
    program.rewrite(|b, _, inst| {
        let (Op::Load(_) | Op::Store(_), Some(&pointer)) = (inst.op, inst.args.first()) else {
            return Ok(Rewrite::Keep);
        };
        let Some((var, offset)) = places[pointer] else { return Ok(Rewrite::Keep) };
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
    cx.changed("variables promoted to registers", promoted);
    Ok(true)
}

/// The pointers that are a private variable plus a constant.
type Places = SideTable<Value, Option<(Var, i64)>>;

/// Finds those, and how each variable is used.
fn survey(program: &Program) -> (Places, SideTable<Var, Candidate>) {
    let (mut places, mut candidates) = (Places::default(), SideTable::<Var, Candidate>::default());
    for value in program.instructions() {
        let inst = &program[value];
        let place = inst.args.first().and_then(|&pointer| places[pointer]);
        let index = inst
            .args
            .get(1)
            .and_then(|&index| Some(eval::signed(program[index].ty.scalar(), program.constant(index)?)));
        match (inst.op, place, index) {
            (Op::Address(var), ..) if program[var].space == Space::Private => places[value] = Some((var, 0)),
            (Op::Offset { stride, .. }, Some((var, offset)), Some(index)) => {
                places[value] = Some((var, offset.saturating_add(index.saturating_mul(stride.into()))));
            }
            (Op::Load(flags) | Op::Store(flags), Some((var, offset)), _) => {
                let stored = inst.args.get(1).map(|&stored| &program[stored]);
                let ty = stored.map_or(inst.ty, |stored| stored.ty);
                let inside = (0..=i64::from(program[var].size) - i64::from(ty.bytes())).contains(&offset);
                candidates[var].stays_in_memory |=
                    flags.volatile || !inside || (stored.is_some() && !program[var].writable);
                let is_pointer =
                    stored.filter(|stored| stored.op != Op::Constant(0)).map(|stored| stored.op == Op::ToInteger);
                candidates[var].accesses.push((offset as u32, ty, is_pointer));
            }
            _ => inst
                .args
                .iter()
                .filter_map(|&arg| places[arg])
                .for_each(|(var, _)| candidates[var].stays_in_memory = true),
        }
    }
    (places, candidates)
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

fn declare(b: &mut Builder, var: Var, cells: &mut BTreeMap<u32, Cell>) {
    let Variable { name, initializer, .. } = &b.program[var];
    let (name, initializer) = (name.as_deref().map(std::sync::Arc::<str>::from), initializer.clone());
    for (&offset, cell) in cells {
        let local = b.program.new_local(if cell.holds_pointers { Type::Pointer } else { cell.ty }, name.clone());
        cell.local = Some(local);
        if let Some(bytes) = &initializer {
            let value =
                b.program.intern(cell.ty, eval::from_bytes(cell.ty, bytes.get(offset as usize..).unwrap_or_default()));
            b.set(local, value);
        }
    }
}

fn read(b: &mut Builder, local: Local, first_lane: usize, ty: Type) -> Value {
    let whole = b.get(local);
    match b.ty(whole) {
        Type::Pointer => b.emit(Op::ToInteger, ty, &[whole]),
        cell if cell.bytes() == ty.bytes() => b.bitcast(whole, ty),
        _ => {
            let lanes: Vec<Value> = (0..ty.lanes()).map(|lane| b.extract(whole, first_lane as u8 + lane)).collect();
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
