//! The product of emulated matrices, as a sum of outer products.
//!
//! Floats are summed in order, from `C` on, in at least 32 bits. Integers are extended as the flags say, and wrap. If
//! they saturate, only the addition of `C` does.

use spirv::CooperativeMatrixOperands as Flags;

use super::fragments::{Fragment, Pool, each};
use super::grid::Grid;
use super::tile::divide;
use crate::formulas::Expr;
use crate::ir::{Alu, Builder, MatrixType, Scalar, Value};

/// A product with at most this many multiplications in its code is spelt out, so that it needs no indexed array.
const UNROLLED_STEPS: u32 = 64;

pub struct Product<'g> {
    pub grid: &'g Grid,
    /// The result's type.
    pub matrix: MatrixType,
    /// The columns of `A`, and the rows of `B`.
    pub depth: u32,
    /// The components of `A`, `B` and `C`.
    pub inputs: [Scalar; 3],
    pub flags: Flags,
}

impl Product<'_> {
    pub fn emit(&self, b: &mut Builder, pool: &mut Pool, [left, right, addend]: [Fragment; 3], result: Fragment) {
        let (grid, wide) = (self.grid, self.wide());
        let (rows, columns) = grid.share(self.matrix);
        let (sums, from_right) = (pool.take(b, wide, rows * columns), pool.take(b, wide, columns));
        let addend = |b: &mut Builder, index| self.widen(b, addend, index, Flags::MATRIX_C_SIGNED_COMPONENTS_KHR);
        let saturates = wide.is_int() && self.flags.contains(Flags::SATURATING_ACCUMULATION_KHR);
        sums.fill(b, |b, index| if saturates { b.constant(wide.into(), 0) } else { addend(b, index) });

        // Within a run, each factor stays at one place of the fragments, and only its lane changes.
        let run = grid.rows.min(grid.columns);
        let is_unrolled = self.depth / run * rows * columns <= UNROLLED_STEPS;
        each(b, self.depth / run, is_unrolled, |b, number| {
            let start = b.with_constant(Builder::mul, number, run.into());
            let (left_column, first_column) = divide(b, start, grid.columns);
            let (right_row, first_row) = divide(b, start, grid.rows);
            each(b, run, false, |b, step| {
                let (source_row, source_column) = (b.add(first_row, step), b.add(first_column, step));
                each(b, columns, is_unrolled, |b, column| {
                    let index = flat(b, right_row, columns, column);
                    let own = self.widen(b, right, index, Flags::MATRIX_B_SIGNED_COMPONENTS_KHR);
                    let factor = if grid.rows > 1 { grid.exchange(b, own, source_row, grid.column) } else { own };
                    from_right.set(b, column, factor);
                });
                each(b, rows, is_unrolled, |b, row| {
                    let index = flat(b, row, self.depth / grid.columns, left_column);
                    let own = self.widen(b, left, index, Flags::MATRIX_A_SIGNED_COMPONENTS_KHR);
                    let factor = if grid.columns > 1 { grid.exchange(b, own, grid.row, source_column) } else { own };
                    each(b, columns, is_unrolled, |b, column| {
                        let index = flat(b, row, columns, column);
                        let (sum, other) = (sums.get(b, index), from_right.get(b, column));
                        let sum = b.formula([sum, factor, other], |[sum, x, y]| sum + x * y);
                        sums.set(b, index, sum);
                    });
                });
            });
        });

        let component = self.matrix.component;
        result.fill(b, |b, index| {
            let mut sum = sums.get(b, index);
            if saturates {
                let (addend, signed) =
                    (addend(b, index), self.flags.contains(Flags::MATRIX_RESULT_SIGNED_COMPONENTS_KHR));
                sum = b.formula([sum, addend], |[sum, addend]| add_saturating(sum, addend, signed, component));
            }
            b.convert(if wide.is_int() { Alu::UConvert } else { Alu::FConvert }, sum, component)
        });
        pool.give_back(b.program, sums);
        pool.give_back(b.program, from_right);
    }

    /// The type of the sums.
    fn wide(&self) -> Scalar {
        let is_double = self.inputs.iter().chain([&self.matrix.component]).any(|scalar| scalar.bits() == 64);
        match (self.matrix.component.is_int(), is_double) {
            (true, false) => Scalar::I32,
            (true, true) => Scalar::I64,
            (false, false) => Scalar::F32,
            (false, true) => Scalar::F64,
        }
    }

    fn widen(&self, b: &mut Builder, fragment: Fragment, index: Value, signed: Flags) -> Value {
        let (component, wide) = (fragment.get(b, index), self.wide());
        let op = match (wide.is_int(), self.flags.contains(signed)) {
            (false, _) => Alu::FConvert,
            (true, true) => Alu::SConvert,
            (true, false) => Alu::UConvert,
        };
        b.convert(op, component, wide)
    }
}

fn flat(b: &mut Builder, row: Value, columns: u32, column: Value) -> Value {
    b.formula([row, column], |[row, column]| row * columns + column)
}

/// `a + b`, held to the range of `narrow`.
fn add_saturating<'e>(a: Expr<'e>, b: Expr<'e>, signed: bool, narrow: Scalar) -> Expr<'e> {
    let sum = a + b;
    if !signed {
        return sum.unless(sum.lt(a), u64::MAX).min(narrow.mask());
    }
    let overflows = ((a ^ sum) & (b ^ sum)).slt(0);
    let extreme = a.sar(a.width() - 1) ^ (a.scalar().sign_bit() - 1);
    let greatest = narrow.sign_bit() - 1;
    sum.unless(overflows, extreme).smin(greatest).smax(!greatest)
}
