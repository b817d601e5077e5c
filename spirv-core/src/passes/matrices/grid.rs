//! Which invocation holds which component of an emulated matrix.
//!
//! The first lanes of a subgroup form a grid, which is repeated over every matrix of the program. With 2 × 4 lanes:
//!
//! ```text
//! 0 1 2 3 0 1 2 3    Each lane keeps its components in an array, row by row.
//! 4 5 6 7 4 5 6 7    In a product, it finds the row of A in its own row of the grid, the column of B in its own
//! 0 1 2 3 0 1 2 3    column, and both at the same place of every lane's array. So each is one shuffle away.
//! 4 5 6 7 4 5 6 7
//! ```
//!
//! The grid divides every matrix, and fits the smallest subgroup that the target may choose, so each array has a fixed
//! length. Lanes beyond the grid hold nothing.

use spirv::{MemorySemantics, Scope};

use super::tile::divide;
use crate::Target;
use crate::ir::{
    AccessFlags, Bound, Builder, Builtin, MatrixType, Op, Scalar, Shape, Space, Subgroup, SubgroupOp, Type, Value, Var,
    Variable,
};

/// More lanes would only take more workgroup memory to exchange through.
const WORKGROUP_LANES: u32 = 256;

pub struct Grid {
    pub scope: Scope,
    pub rows: u32,
    pub columns: u32,
    /// The invocation's own place.
    pub row: Value,
    pub column: Value,
    /// Whether the invocation is in the grid. One that is not has the place of one that is.
    pub holds: Value,
    /// A workgroup has no shuffles, so each lane has two words here.
    mailboxes: Option<Var>,
}

impl Grid {
    /// Emits the place of the invocation, in a grid for those of `types` that have this scope.
    pub fn new(b: &mut Builder, target: &Target, types: &[MatrixType], scope: Scope) -> Self {
        let size = b.program.workgroup_size;
        let (builtin, least, greatest) = if scope == Scope::Subgroup {
            // The last subgroup of a workgroup, or of one of its rows, may be short.
            let (least, greatest) = super::subgroup_sizes(b.program, target);
            (Builtin::SubgroupLocalInvocationId, power_of_two_in(least | size[0]), greatest)
        } else {
            let invocations = size.iter().fold(1u32, |all, &along| all.saturating_mul(along));
            (Builtin::LocalInvocationIndex, 1 << invocations.min(WORKGROUP_LANES).ilog2(), invocations)
        };
        let of_scope = || types.iter().filter(|matrix| matrix.scope == scope);
        let most_rows = power_of_two_in(of_scope().fold(least, |all, matrix| all | matrix.rows));
        let most_columns = power_of_two_in(of_scope().fold(least, |all, matrix| all | matrix.columns));
        // A square grid needs the fewest shuffles.
        let columns = most_columns.min(least / most_rows.min(1 << (least.ilog2() / 2)));
        let rows = most_rows.min(least / columns);

        let (lane, lanes) = (b.builtin(builtin), rows * columns);
        let holds = if lanes == greatest { b.bool(true) } else { b.with_constant(Builder::ult, lane, lanes.into()) };
        let (_, place) = divide(b, lane, lanes);
        let (row, column) = divide(b, place, columns);
        let mailboxes = (scope == Scope::Workgroup).then(|| {
            let shape = Shape::array(Shape::data(Type::I32, false), Some(2 * lanes), 4);
            b.program.variables.push(Variable::new(Some("matrix_exchange".into()), Space::Workgroup, shape))
        });
        Self { scope, rows, columns, row, column, holds, mailboxes }
    }

    /// The rows and the columns of a matrix that each lane has a part in.
    pub fn share(&self, matrix: MatrixType) -> (u32, u32) {
        (matrix.rows / self.rows, matrix.columns / self.columns)
    }

    /// The components that each lane holds.
    pub fn length(&self, matrix: MatrixType) -> u32 {
        matrix.components() / (self.rows * self.columns)
    }

    /// The row and the column of the invocation's component `index`.
    pub fn position(&self, b: &mut Builder, matrix: MatrixType, index: Value) -> (Value, Value) {
        let (down, across) = divide(b, index, self.share(matrix).1);
        let row = b.formula([down, self.row], |[down, own]| down * self.rows + own);
        (row, b.formula([across, self.column], |[across, own]| across * self.columns + own))
    }

    /// What `value`, of 32 or 64 bits, is in the lane at this place.
    pub fn exchange(&self, b: &mut Builder, value: Value, row: Value, column: Value) -> Value {
        let source = self.lane(b, row, column);
        let Some(mailboxes) = self.mailboxes else {
            let shuffle = Subgroup { op: SubgroupOp::Shuffle, operation: None, cluster: None };
            return b.emit(Op::Subgroup(shuffle), b.ty(value), &[value, source]);
        };
        let flags = AccessFlags { non_private: true, ..AccessFlags::default() };
        let mailbox = |b: &mut Builder, lane| {
            let start = b.emit(Op::Address(mailboxes), Type::Pointer, &[]);
            let stride = Scalar::I64.bytes();
            b.emit(Op::Offset { stride, bound: Bound::Variable }, Type::Pointer, &[start, lane])
        };
        let own = self.lane(b, self.row, self.column);
        b.when(self.holds, |b| {
            let pointer = mailbox(b, own);
            b.emit(Op::Store(flags), Type::Void, &[pointer, value]);
        });
        barrier(b, Scope::Workgroup, MemorySemantics::WORKGROUP_MEMORY);
        let pointer = mailbox(b, source);
        let received = b.emit(Op::Load(flags), b.ty(value), &[pointer]);
        barrier(b, Scope::Workgroup, MemorySemantics::WORKGROUP_MEMORY);
        received
    }

    fn lane(&self, b: &mut Builder, row: Value, column: Value) -> Value {
        b.formula([row, column], |[row, column]| row * self.columns + column)
    }
}

/// Makes what the invocations of `scope` have written to `memory` visible to each other.
pub fn barrier(b: &mut Builder, scope: Scope, memory: MemorySemantics) {
    let mut semantics = memory | MemorySemantics::ACQUIRE_RELEASE;
    semantics.set(MemorySemantics::MAKE_AVAILABLE | MemorySemantics::MAKE_VISIBLE, b.program.vulkan_memory_model);
    b.emit(Op::Barrier { execution: Some(scope), memory: scope, semantics }, Type::Void, &[]);
}

/// The greatest power of two that divides `number`.
fn power_of_two_in(number: u32) -> u32 {
    1 << number.trailing_zeros()
}
