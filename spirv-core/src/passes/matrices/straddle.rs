//! Loads or stores a native matrix one component at a time, for when it is misaligned or leaves its array. Each of
//! those accesses gets the usual guard, so every component that is in range is moved, and no other.
//!
//! Only the driver knows which components an invocation holds. But with a stride of zero, the table 0, 1, 2, ... loads
//! as the matrix of column numbers, and in the other layout as that of row numbers.
//!
//! ```text
//! rows = load table, column-major; columns = load table, row-major
//! for i in 0..length { m[i] = data[first + rows[i] * stride + columns[i]] }
//! ```

use rustc_hash::FxHashMap;
use spirv::{MemorySemantics, Scope};

use super::components::Components;
use super::fragments;
use super::grid::barrier;
use super::native::move_tile;
use super::tile::{Tile, divide};
use crate::ir::{
    AccessFlags, Bound, Builder, Builtin, MatrixAccess, MatrixType, Op, Program, Scalar, Shape, Space, Type, Value,
    Var, Variable, eval,
};
use crate::passes::pointers::Words;

const SHARED: AccessFlags =
    AccessFlags { non_private: true, volatile: false, nontemporal: false, coherent: None, align_log2: 0 };

/// Whether the table can count the lines, and each line fills whole scalars of the array.
pub fn can_serve(tile: &Tile) -> bool {
    // An 8-bit float has this many values from 1 up that are finite in either format.
    let countable = if tile.matrix.component.bits() == 8 { 64 } else { u32::MAX };
    order(tile.matrix) <= countable && tile.line_bytes().is_multiple_of(tile.access.element.scalar().bytes())
}

/// The most workgroup memory that the tables take.
pub fn table_bytes(types: &[MatrixType]) -> usize {
    types.iter().map(|&matrix| (order(matrix) * matrix.component.bytes()) as usize).sum()
}

fn order(matrix: MatrixType) -> u32 {
    matrix.rows.max(matrix.columns)
}

/// The bits that stand for zero in a table. Those of a float count up from 1.0, which no driver flushes.
fn origin(component: Scalar) -> u64 {
    if component.is_int() { 0 } else { eval::from_f64(component, 1.0) }
}

/// The tables in workgroup memory, by their component and their length.
pub struct Tables {
    variables: FxHashMap<(Scalar, u32), Var>,
    components: Components,
}

impl Tables {
    pub fn new() -> Self {
        Self { variables: FxHashMap::default(), components: Components::rolled() }
    }

    /// Gives the matrix that a load makes, or any value for a store.
    pub fn move_components(&mut self, b: &mut Builder, tile: Tile) -> Value {
        let Tile { matrix, access, stored, .. } = tile;
        let [rows, columns] = [true, false].map(|column_major| self.numbers(b, matrix, column_major));
        let (lines, positions) = tile.orient(rows, columns);
        let (pieces, unit, size) =
            (tile.pieces(b, stored.is_some()), access.element.scalar(), matrix.component.bytes());
        // Components that share a scalar of the array take turns to change it.
        let sharers = (unit.bytes() / size).max(1);
        let flags = AccessFlags { non_private: access.flags.non_private || sharers > 1, ..access.flags };
        let with_words =
            |b: &mut Builder, line: Value, position: Value, action: &dyn Fn(&mut Builder, Words) -> Value| {
                let [line, position] = [line, position].map(|label| number(b, label));
                let byte = b.with_constant(Builder::mul, position, size.into());
                let (first, within) = divide(b, byte, unit.bytes());
                let within = if sharers > 1 { within } else { b.u32(0) };
                let element = |b: &mut Builder, index| pieces.pointer(b, line, index, unit.bytes());
                action(b, Words { unit, element: &element, first, within, align: size, flags, shared: None })
            };
        let Some(stored) = stored else {
            return self.components.map(b, &[lines, positions], |b, own| {
                with_words(b, own[0], own[1], &|b, words| words.load(b, matrix.component.into()))
            });
        };
        fragments::each(b, sharers, false, |b, turn| {
            self.components.for_each(b, &[lines, positions, stored], |b, own, _| {
                with_words(b, own[0], own[1], &|b, words| {
                    let has_turn = b.formula([words.within, turn], |[within, turn]| within.eq(turn * size));
                    b.when(has_turn, |b| words.store(b, own[2]));
                    turn
                });
            });
            if sharers > 1 {
                barrier(b, matrix.scope, MemorySemantics::WORKGROUP_MEMORY | MemorySemantics::UNIFORM_MEMORY);
            }
        });
        stored
    }

    /// The matrix of column numbers, or if `column_major` that of row numbers.
    fn numbers(&mut self, b: &mut Builder, matrix: MatrixType, column_major: bool) -> Value {
        let (element, length) = (Type::from(matrix.component), order(matrix));
        let table = *self.variables.entry((matrix.component, length)).or_insert_with(|| {
            let shape = Shape::array(Shape::data(element, false), Some(length), element.bytes());
            b.program.variables.push(Variable::new(Some("matrix_numbers".into()), Space::Workgroup, shape))
        });
        let (array, zero) = (b.emit(Op::Address(table), Type::Pointer, &[]), b.u32(0));
        let access =
            MatrixAccess { element, pitch: element.bytes(), bound: Bound::Array(length), column_major, flags: SHARED };
        move_tile(b, &Tile { array, first: zero, stride: zero, stored: None, access, matrix }, false)
    }

    /// Fills the tables before the first statement.
    pub fn fill(self, program: &mut Program) {
        let mut tables: Vec<_> = self.variables.into_iter().collect();
        tables.sort_by_key(|&(_, var)| var);
        if tables.is_empty() {
            return;
        }
        program.prepend(|b| {
            let invocations = b.program.workgroup_size.iter().fold(1u32, |all, &along| all.saturating_mul(along));
            let (own, invocations) = (b.builtin(Builtin::LocalInvocationIndex), b.u32(invocations));
            for ((component, length), table) in tables {
                let (array, end) = (b.emit(Op::Address(table), Type::Pointer, &[]), b.u32(length));
                b.count(own, end, invocations, |b, index| {
                    let label = b.formula([index], |[index]| {
                        (index.resize(component.to_int()) + origin(component)).bitcast(component.into())
                    });
                    let pointer = fragments::element(b, array, component, length, index);
                    b.emit(Op::Store(SHARED), Type::Void, &[pointer, label]);
                });
            }
            barrier(b, Scope::Workgroup, MemorySemantics::WORKGROUP_MEMORY);
        });
    }
}

/// The number that an entry of a table stands for.
fn number(b: &mut Builder, label: Value) -> Value {
    b.formula([label], |[label]| (label.bits() - origin(label.scalar())).resize(Scalar::I32))
}
