//! Rolls a polynomial up into a loop over its coefficients.
//!
//! Drivers inline every call, and a fused multiply-add is the longest function, so the series inside `sin` and its like
//! would be most of what they compile. The steps stay the same, and so does the result.
//!
//! ```text
//! fma(fma(fma(fma(a, x, b), x, c), x, d), x, e)    =>    sum = a; for k in [b, c, d, e] { sum = fma(sum, x, k) }
//! ```

use std::ops::RangeInclusive;

use super::library::{Library, Routine};
use crate::Result;
use crate::formulas::{Expr, float};
use crate::ir::{Math, Op, Program, Rewrite, Scalar, SideTable, Type, Value};

/// How many coefficients are worth a loop. Each turn chooses among all of them.
const LENGTHS: RangeInclusive<usize> = 4..=32;

/// The bits of each coefficient, from the constant term up.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Polynomial(Vec<u64>);

/// Leaves the inner steps for `dce`.
pub fn roll_up(program: &mut Program) -> Result<()> {
    let mut is_inner = SideTable::<Value, bool>::default();
    for value in program.instructions() {
        if let Some(Step { inner, x, .. }) = step(program, value) {
            is_inner[inner] |= step(program, inner).is_some_and(|inner| inner.x == x);
        }
    }
    let mut library = Library::new();
    program.rewrite(|b, value, _| {
        let found = polynomial(b.program, value).filter(|_| !is_inner[value]);
        Ok(found.map_or(Rewrite::Keep, |(polynomial, x)| Rewrite::Replace(library.call(b, polynomial, &[x]))))
    })?;
    library.link(program);
    Ok(())
}

/// One step of Horner's rule: `inner * x + coefficient`.
struct Step {
    inner: Value,
    x: Value,
    coefficient: u64,
}

fn step(program: &Program, value: Value) -> Option<Step> {
    let inst = &program[value];
    let [inner, x, addend] =
        (inst.op == Op::Math(Math::Fma) && inst.ty.scalar() == Scalar::F64).then(|| inst.operands())?;
    Some(Step { inner, x, coefficient: program.constant(addend)? })
}

/// The polynomial that `value` is, and its variable.
fn polynomial(program: &Program, mut value: Value) -> Option<(Polynomial, Value)> {
    let (x, mut coefficients) = (step(program, value)?.x, Vec::new());
    while let Some(step) = step(program, value).filter(|step| step.x == x && coefficients.len() < *LENGTHS.end()) {
        coefficients.push(step.coefficient);
        value = step.inner;
    }
    coefficients.push(program.constant(value)?);
    LENGTHS.contains(&coefficients.len()).then_some((Polynomial(coefficients), x))
}

impl Routine for Polynomial {
    fn name(&self) -> String {
        "f64_polynomial".into()
    }

    fn formula<'e>(&self, operands: &[Expr<'e>]) -> Expr<'e> {
        let (x, degree) = (operands[0], self.0.len() - 1);
        let next = |[sum, power]: [Expr<'e>; 2]| {
            let power = power - 1;
            let others = (1u32..).zip(&self.0[1..degree]);
            let coefficient = others.fold(x.like(self.0[0]), |chosen, (at, &bits)| chosen.unless(power.eq(at), bits));
            [float::fma(sum, x, coefficient), power]
        };
        let start = [x.like(self.0[degree]), x.emitter.constant(Type::I32, degree as u32)];
        x.emitter.iterate(start, |[_, power]| power.eq(0), next)[0]
    }
}
