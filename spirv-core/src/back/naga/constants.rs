//! Constants, and keeping them out of WGSL's const-expressions, in which an overflow or a NaN is an error.

use half::f16;
use naga::{Expression, Literal};

use super::function::{Expr, Writer};
use super::globals;
use crate::ir::{Scalar, Type};

/// `None` for a float that may not come back from decimal text bit for bit: a NaN, an infinity, a denormal, a negative
/// zero, or the greatest finite number, whose shortest decimal form is out of range.
pub fn literal(scalar: Scalar, signed: bool, bits: u64) -> Option<Literal> {
    let magnitude = bits & !scalar.sign_bit();
    if scalar.is_float() && bits != 0 && !(1 << scalar.fraction_bits()..scalar.infinity() - 1).contains(&magnitude) {
        return None;
    }
    Some(match (scalar, signed) {
        (Scalar::Bool, _) => Literal::Bool(bits != 0),
        (Scalar::I8 | Scalar::I16, false) => Literal::U16(bits as u16),
        (Scalar::I8 | Scalar::I16, true) => Literal::I16(bits as i16),
        (Scalar::I32, false) => Literal::U32(bits as u32),
        (Scalar::I32, true) => Literal::I32(bits as i32),
        (Scalar::I64, false) => Literal::U64(bits),
        (Scalar::I64, true) => Literal::I64(bits as i64),
        (Scalar::E4M3 | Scalar::E5M2 | Scalar::BF16, _) => unreachable!("WGSL has no {scalar:?}, so it was emulated"),
        (Scalar::F16, _) => Literal::F16(f16::from_bits(bits as u16)),
        (Scalar::F32, _) => Literal::F32(f32::from_bits(bits as u32)),
        (Scalar::F64, _) => Literal::F64(f64::from_bits(bits)),
    })
}

impl Writer<'_> {
    pub fn constant(&mut self, ty: Type, signed: bool, bits: [u64; 4]) -> Expr {
        let (scalar, lanes) = (ty.scalar(), &bits[..ty.lanes().into()]);
        // naga enables `f16` and the like only for the types that the module lists.
        let handle = self.globals.data_type(ty, signed);
        let mut lane = |bits: u64| match literal(scalar, signed, bits) {
            Some(literal) => self.add(Expression::Literal(literal)),
            None => self.float_from_bits(scalar, bits),
        };
        let expression = match globals::vector_size(ty.lanes()) {
            None => return lane(bits[0]),
            Some(size) if lanes.iter().all(|&other| other == bits[0]) => {
                Expression::Splat { size, value: lane(bits[0]) }
            }
            Some(_) => Expression::Compose { ty: handle, components: lanes.iter().map(|&bits| lane(bits)).collect() },
        };
        self.add(expression)
    }

    pub fn word(&mut self, word: u32) -> Expr {
        self.add(Expression::Literal(Literal::U32(word)))
    }

    /// The same value behind a `let`, which makes it a run-time value to WGSL.
    pub fn at_run_time(&mut self, constant: Expr, scalar: Scalar, signed: bool) -> Expr {
        let copy = self.add(Expression::As { expr: constant, target: globals::scalar(scalar, signed) });
        self.name(copy, "value")
    }

    fn float_from_bits(&mut self, scalar: Scalar, bits: u64) -> Expr {
        let words = Type::I32.with_lanes(if scalar == Scalar::F64 { 2 } else { 1 });
        let constant = self.constant(words, false, [bits & Scalar::I32.mask(), bits >> 32, 0, 0]);
        let expr = self.at_run_time(constant, Scalar::I32, false);
        let ty = self.globals.data_type(Type::Data(scalar, if scalar == Scalar::F16 { 2 } else { 1 }), false);
        let floats = self.add(Expression::Bitcast { expr, ty });
        if scalar == Scalar::F16 { self.add(Expression::AccessIndex { base: floats, index: 0 }) } else { floats }
    }
}
