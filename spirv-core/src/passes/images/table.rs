//! Builds the table of emulated images and samplers, and reads its rows.

use rustc_hash::FxHashMap;

use crate::abi::image_table::ROW_BYTES;
use crate::abi::{Descriptor, TableEntry, TableEntryKind};
use crate::formulas::Expr;
use crate::ir::{AccessFlags, Bound, Member, Op, Program, Resource, Scalar, Shape, Space, Type, Var, Variable};

const ROW: Type = Type::Data(Scalar::I32, 4);

#[derive(Default)]
pub struct Table {
    var: Option<Var>,
    entries: Vec<TableEntry>,
    /// By descriptor, and by whether it is the sampler.
    first_rows: FxHashMap<(Descriptor, bool), u32>,
    rows: u32,
}

/// The rows of one entry.
#[derive(Clone, Copy)]
pub struct Rows {
    var: Var,
    first: u32,
}

impl Table {
    pub fn entry(&mut self, program: &mut Program, (index, element): Descriptor, kind: TableEntryKind) -> Rows {
        let var = *self.var.get_or_insert_with(|| {
            let resource =
                Resource { set: 0, binding: 0, reflected: None, first_element: 0, array: None, max_size: u32::MAX };
            let variable =
                Variable::new(Some("image_table".into()), Space::Uniform, Shape::structure(None, Vec::new()));
            program.variables.push(Variable { resource: Some(resource), ..variable })
        });
        let first = *self.first_rows.entry(((index, element), kind == TableEntryKind::Sampler)).or_insert_with(|| {
            self.entries.push(TableEntry { index, element, kind, offset: self.rows * ROW_BYTES });
            self.rows += kind.rows();
            self.rows - kind.rows()
        });
        Rows { var, first }
    }

    /// Gives the variable its size, now that every entry is known.
    pub fn finish(self, program: &mut Program) -> Option<(Var, Vec<TableEntry>)> {
        let variable = &mut program[self.var?];
        let shape = Shape::array(Shape::data(ROW, false), Some(self.rows), ROW_BYTES);
        variable.shape =
            Shape::structure(Some("ImageTable".into()), vec![Member { name: Some("rows".into()), offset: 0, shape }]);
        variable.size = variable.shape.size;
        Some((self.var?, self.entries))
    }
}

impl Rows {
    pub fn read<'e>(self, row: Expr<'e>) -> [Expr<'e>; 4] {
        let e = row.emitter;
        let start = e.emit(Op::Address(self.var), Type::Pointer, &[]);
        let pointer =
            e.emit(Op::Offset { stride: ROW_BYTES, bound: Bound::Tail }, Type::Pointer, &[start, row + self.first]);
        let words = e.emit(Op::Load(AccessFlags { align_log2: 4, ..AccessFlags::default() }), ROW, &[pointer]);
        [0, 1, 2, 3].map(|lane| words.lane(lane))
    }
}
