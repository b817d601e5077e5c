//! OpenCL's integer functions, and those that choose among bits or lanes.

use spirv::OpenclStd100Op;

use crate::formulas::{Expr, integer};
use crate::front::expand::Expansion;
use crate::front::expand::args::{Args, Exprs, INT, NUMBER, require, scalars};
use crate::ir::{Alu, Scalar};

pub fn expand(args: &Args, op: OpenclStd100Op) -> Option<Expansion> {
    use OpenclStd100Op::*;
    Some(match op {
        s_abs => args.ints(|[x]| x.abs()),
        u_abs => args.ints(|[x]| x),
        s_abs_diff | u_abs_diff => args.ints(|[a, b]| integer::distance(op == s_abs_diff, a, b)),
        s_add_sat | u_add_sat => args.ints(|[a, b]| integer::saturating_add(op == s_add_sat, a, b)),
        s_sub_sat | u_sub_sat => args.ints(|[a, b]| integer::saturating_sub(op == s_sub_sat, a, b)),
        s_hadd | u_hadd => args.ints(|[a, b]| integer::average(op == s_hadd, false, a, b)),
        s_rhadd | u_rhadd => args.ints(|[a, b]| integer::average(op == s_rhadd, true, a, b)),
        s_min => args.ints(|[a, b]| a.smin(b)),
        u_min => args.ints(|[a, b]| a.min(b)),
        s_max => args.ints(|[a, b]| a.smax(b)),
        u_max => args.ints(|[a, b]| a.max(b)),
        s_clamp => args.ints(|[x, low, high]| x.smax(low).smin(high)),
        u_clamp => args.ints(|[x, low, high]| x.max(low).min(high)),
        clz => args.ints(|[x]| integer::leading_zeros(x)),
        ctz => args.ints(|[x]| integer::trailing_zeros(x)),
        popcount => args.ints(|[x]| integer::count_ones(x).resize(x.scalar())),
        rotate => args.ints(|[x, count]| (x << (count & (x.width() - 1))) | (x >> (-count & (x.width() - 1)))),
        s_mul_hi | u_mul_hi => args.ints(|[a, b]| integer::high_product(op == s_mul_hi, a, b)),
        s_mad_hi | u_mad_hi => args.ints(|[a, b, c]| integer::high_product(op == s_mad_hi, a, b) + c),
        s_mad_sat | u_mad_sat => args.ints(|[a, b, c]| saturating_multiply_add(op == s_mad_sat, a, b, c)),
        // The result is open where an operand has more than 24 bits.
        s_mul24 | u_mul24 => args.ints(|[a, b]| a * b),
        s_mad24 | u_mad24 => args.ints(|[a, b, c]| a * b + c),
        s_upsample | u_upsample => {
            args.result(INT).and_then(|to| args.ints(|[high, low]| (high.resize(to) << low.width()) | low.resize(to)))
        }

        bitselect => {
            args.alike(NUMBER, |[a, b, mask]| (a.bits() ^ ((a.bits() ^ b.bits()) & mask.bits())).bitcast(a.ty()))
        }
        select => {
            let is_scalar = matches!(args.call.result, [ty] if ty.lanes() == 1);
            args.map([NUMBER, NUMBER, INT], |[a, b, mask]| {
                if is_scalar { mask.ne(0) } else { mask.slt(0) }.select(b, a)
            })
        }
        shuffle => shuffled(args, 1),
        shuffle2 => shuffled(args, 2),
        _ => return None,
    })
}

fn saturating_multiply_add<'e>(signed: bool, a: Expr<'e>, b: Expr<'e>, c: Expr<'e>) -> Expr<'e> {
    let (high, low) = (integer::high_product(signed, a, b), a * b);
    let (high, low) = (high + low.alu(Alu::IAddCarry, c), low + c);
    if !signed {
        return low.unless(high.ne(0), -1);
    }
    let high = high + c.sar(c.width() - 1);
    low.unless(high.ne(low.sar(c.width() - 1)), integer::signed_limit(high))
}

/// Picks among the lanes of the first `sources` operands, by the low bits of each lane of the next.
fn shuffled(args: &Args, sources: usize) -> Expansion {
    let mut lanes = Exprs::new();
    for source in 0..sources {
        lanes.extend(scalars(&args.parts(source, NUMBER)?));
    }
    let mask = scalars(&args.parts(sources, INT)?);
    require(lanes.len().is_power_of_two() && lanes.len() <= 32 && mask.len() <= 16)?;
    let pick = |index: &_| {
        let (index, mut candidates) = (Expr::resize(*index, Scalar::I32), lanes.clone());
        for bit in 0..lanes.len().ilog2() {
            let odd = (index & (1u32 << bit)).ne(0);
            candidates = candidates.chunks(2).map(|pair| odd.select(pair[1], pair[0])).collect();
        }
        candidates[0]
    };
    args.gather(&mask.iter().map(pick).collect::<Exprs>())
}
