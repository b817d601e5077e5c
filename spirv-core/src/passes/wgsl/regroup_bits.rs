//! Spells out bitcasts that change the number of lanes. naga's HLSL writer has them only for pairs of 16-bit floats.
//!
//! ```text
//! bitcast<u64>(v: vec2<u32>)    =>    u64(v.x) | u64(v.y) << 32
//! ```

use crate::Result;
use crate::ir::{Alu, Builder, Op, Program, Rewrite, Scalar, Type, Value};
use crate::passes::Context;

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let count = program.rewrite(|b, _, inst| {
        let (Op::Alu(Alu::Bitcast), &[value]) = (inst.op, &inst.args[..]) else { return Ok(Rewrite::Keep) };
        let sides = [b.ty(value), inst.ty];
        // That writer has no bitcast of a 64-bit float at all, and NVIDIA's driver gets the shifts of one wrong.
        let is_double = sides.iter().any(|ty| ty.scalar() == Scalar::F64);
        Ok(if is_native(sides) || is_double { Rewrite::Keep } else { Rewrite::Replace(regroup(b, value, inst.ty)) })
    })?;
    cx.changed("bitcasts made shifts", count);
    Ok(())
}

fn is_native([from, to]: [Type; 2]) -> bool {
    let packs_halves = |narrow: Type, wide: Type| narrow.scalar() == Scalar::F16 && wide.scalar().bits() == 32;
    from.lanes() == to.lanes() || packs_halves(from, to) || packs_halves(to, from)
}

fn regroup(b: &mut Builder, value: Value, to: Type) -> Value {
    let from = b.ty(value);
    if is_native([from, to]) {
        return b.bitcast(value, to);
    }
    if from.scalar() == Scalar::F16 || to.scalar() == Scalar::F16 {
        let words = regroup(b, value, Type::I32.with_lanes((to.bytes() / 4) as u8));
        return regroup(b, words, to);
    }
    let (bits, scalar) = (b.bits(value), to.to_int().scalar());
    let (pieces, old_width) = (b.lanes(bits), from.scalar().bits());
    let lane = |start: u32| {
        if old_width > scalar.bits() {
            let piece = b.with_constant(Builder::shr, pieces[(start / old_width) as usize], (start % old_width).into());
            return b.resize(piece, scalar);
        }
        (0..scalar.bits()).step_by(old_width as usize).fold(b.constant(scalar.into(), 0), |whole, shift| {
            let piece = b.resize(pieces[((start + shift) / old_width) as usize], scalar);
            let placed = b.with_constant(Builder::shl, piece, shift.into());
            b.or(whole, placed)
        })
    };
    let lanes: Vec<Value> = (0..to.bytes() * 8).step_by(scalar.bits() as usize).map(lane).collect();
    let whole = b.construct(&lanes);
    b.bitcast(whole, to)
}
