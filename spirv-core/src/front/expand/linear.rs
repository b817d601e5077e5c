//! Products of vectors and matrices. A matrix is its columns.

use std::ops::Add;

use super::args::{Args, Exprs, FLOAT, INT, require, scalars, values};
use super::{Expansion, Fault};
use crate::formulas::{Expr, float, integer};
use crate::ir::{Alu, Op, Scalar, Type};

fn sum<'e>(terms: impl Iterator<Item = Expr<'e>>) -> Result<Expr<'e>, Fault> {
    terms.reduce(Add::add).ok_or(Fault::IllTyped)
}

/// Of two float vectors, or of two scalars.
pub fn dot<'e>(a: Expr<'e>, b: Expr<'e>) -> Expr<'e> {
    if a.ty().lanes() == 1 { a * b } else { a.emitter.emit(Op::Alu(Alu::Dot), a.ty().with_lanes(1), &[a, b]) }
}

pub fn length(x: Expr) -> Expr {
    if x.ty().lanes() == 1 { x.abs() } else { dot(x, x).sqrt() }
}

/// Of the first three lanes. A fourth becomes zero.
pub fn cross(args: &Args) -> Expansion {
    let [a, b] = args.float_vectors()?;
    require(a.ty().lanes() >= 3)?;
    let term = |i: u8, j: u8| a.lane(i) * b.lane(j) - b.lane(i) * a.lane(j);
    let lanes = [term(1, 2), term(2, 0), term(0, 1), a.lane(0).like(0.0)];
    args.gather(&lanes[..a.ty().lanes().into()])
}

pub fn dot_product(args: &Args) -> Expansion {
    let [a, b] = args.all([FLOAT; 2])?;
    require(a.len() == b.len() && a[0].ty() == b[0].ty())?;
    if a[0].scalar().is_encoded() {
        // The products are exact in 32 bits, so adding them in order gives one result on every device.
        let products = a.iter().zip(&b).map(|(&a, &b)| float::widened(a) * float::widened(b));
        return values([args.emitter.exactly(|| sum(products.flat_map(Expr::lanes)))?.resize(a[0].scalar())]);
    }
    values([sum(a.iter().zip(&b).map(|(&a, &b)| dot(a, b)))?])
}

fn transform<'e>(matrix: &[Expr<'e>], vector: Expr<'e>) -> Result<Expr<'e>, Fault> {
    require(matrix.len() == vector.ty().lanes().into())?;
    sum(matrix.iter().zip(vector.lanes()).map(|(&column, weight)| column * weight.spread(column)))
}

/// A matrix times a matrix, or times a vector as the matrix of one column.
pub fn matrix_product(args: &Args) -> Expansion {
    let [left, right] = args.all([FLOAT; 2])?;
    right.iter().map(|&column| Ok(transform(&left, column)?.value)).collect()
}

pub fn vector_times_matrix(args: &Args) -> Expansion {
    let [vector, matrix] = args.all([FLOAT; 2])?;
    require(vector.len() == 1)?;
    args.gather(&matrix.iter().map(|&column| dot(vector[0], column)).collect::<Exprs>())
}

pub fn outer_product(args: &Args) -> Expansion {
    let [column, row] = args.all([FLOAT; 2])?;
    require(column.len() == 1)?;
    values(scalars(&row).iter().map(|weight| column[0] * weight.spread(column[0])))
}

pub fn transpose(args: &Args) -> Expansion {
    let [matrix] = args.all([FLOAT])?;
    let row = |row: u8| matrix.iter().map(move |column| column.lane(row));
    args.gather(&(0..matrix[0].ty().lanes()).flat_map(row).collect::<Exprs>())
}

/// A square matrix as the scalars of each column.
fn square<'e>(args: &Args<'_, 'e>) -> Result<Vec<Exprs<'e>>, Fault> {
    let [matrix] = args.all([FLOAT])?;
    require(matrix.len() > 1 && matrix.len() == matrix[0].ty().lanes().into())?;
    Ok(matrix.iter().map(|column| column.lanes().collect()).collect())
}

fn cofactor<'e>(matrix: &[Exprs<'e>], column: usize, row: usize) -> Expr<'e> {
    let mut minor = matrix.to_vec();
    minor.remove(column);
    for column in &mut minor {
        column.remove(row);
    }
    let size = laplace(&minor);
    if (column + row).is_multiple_of(2) { size } else { -size }
}

/// The determinant, expanded along the first column.
fn laplace<'e>(matrix: &[Exprs<'e>]) -> Expr<'e> {
    if matrix.len() == 1 {
        return matrix[0][0];
    }
    let term = |row: usize| matrix[0][row] * cofactor(matrix, 0, row);
    (1..matrix.len()).fold(term(0), |sum, row| sum + term(row))
}

pub fn determinant(args: &Args) -> Expansion {
    values([laplace(&square(args)?)])
}

pub fn inverse(args: &Args) -> Expansion {
    let matrix = square(args)?;
    let size = matrix.len();
    let adjugate: Exprs = (0..size * size).map(|at| cofactor(&matrix, at % size, at / size)).collect();
    let determinant = sum((0..size).map(|row| matrix[0][row] * adjugate[row * size]))?;
    args.gather(&adjugate.iter().map(|&entry| entry / determinant).collect::<Exprs>())
}

/// `OpSDot`, `OpUDot` and `OpSUDot`, which add a third operand with saturation if they `accumulate`.
pub fn integer_dot(args: &Args, a_signed: bool, b_signed: bool, accumulate: bool) -> Expansion {
    let ([a, b], result) = (args.leading([INT; 2])?, args.result(INT)?);
    require(a.len() == b.len() && a[0].ty() == b[0].ty())?;
    let product = if a.len() == 1 && [Type::I32, Type::Data(Scalar::I8, 4)].contains(&a[0].ty()) {
        let words = [a[0], b[0]].map(|bytes| bytes.bitcast(Type::I32));
        args.emitter.emit(Op::PackedDot { a_signed, b_signed }, Type::I32, &words).extend(a_signed, result)
    } else {
        let pairs = scalars(&a).into_iter().zip(scalars(&b));
        sum(pairs.map(|(a, b)| a.extend(a_signed, result) * b.extend(b_signed, result)))?
    };
    values([if accumulate { integer::saturating_add(a_signed, product, args.parts(2, INT)?[0]) } else { product }])
}
