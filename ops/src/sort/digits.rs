//! A key's digit in one pass, such that digits order keys as unsigned numbers.

use spirv_core::Dispatch;
use spirv_core::builder::{Builder, Val};

use super::Key;
use crate::element::Order;
use crate::units::{Run, Unit, Words};

pub const BITS: u32 = 8;
pub const RADIX: u32 = 1 << BITS;

/// What a kernel must know of the keys.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Digits {
    pub unit: Unit,
    is_float: bool,
}

/// Makes a dispatch sort by this byte.
pub fn select<K: Key>(dispatch: Dispatch, byte: usize) -> Dispatch {
    let sign: u32 = if K::ORDER == Order::Unsigned { 0 } else { 1 << 31 };
    let flip = if byte == size_of::<K>() - 1 { sign >> 24 } else { 0 };
    dispatch.push("ops_shift", 8 * byte).push("ops_flip", flip).push("ops_sign", sign)
}

impl Digits {
    pub fn of<K: Key>() -> Self {
        Self { unit: Run::of::<K>().unit, is_float: K::TYPE.is_float() }
    }

    /// Declares what [`select`] gives to a kernel.
    pub fn declare(self, b: &Builder) -> Pass<'_> {
        let [shift, flip, sign] = ["ops_shift", "ops_flip", "ops_sign"].map(|name| b.push_constant(name));
        Pass { digits: self, shift, flip, sign }
    }
}

#[derive(Clone, Copy)]
pub struct Pass<'b> {
    digits: Digits,
    shift: Val<'b, u32>,
    /// The bits that are inverted in the digit of a positive key.
    flip: Val<'b, u32>,
    /// The sign bit of the key's top word, if it has one.
    sign: Val<'b, u32>,
}

impl<'b> Pass<'b> {
    pub fn digit(self, key: &[Val<'b, u32>]) -> Val<'b, u32> {
        let top = key[key.len() - 1];
        let word = if key.len() == 1 { top } else { self.shift.lt(32).select(key[0], top) };
        // A negative float is lower as its magnitude is greater.
        let flip = if self.digits.is_float { self.flip | (top.cast::<i32>() >> 31).cast::<u32>() } else { self.flip };
        ((word >> (self.shift % 32)) ^ flip) % RADIX
    }

    /// The key whose digit is the greatest in every pass.
    pub fn last_key(self) -> Words<'b> {
        let mut key = vec![self.sign.builder().constant(u32::MAX); self.digits.unit.words() - 1];
        key.push(!self.sign);
        key
    }
}
