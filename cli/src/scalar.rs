//! Numbers as text, and as the little-endian bytes of a buffer.

use anyspv::{Number, ScalarType};

/// Reads a decimal or `0x` integer, a float (with `inf` and `nan`), `true` or `false`.
pub fn parse(text: &str) -> Option<Number> {
    let (sign, digits) = match text.strip_prefix('-') {
        Some(rest) => (-1, rest),
        None => (1, text.strip_prefix('+').unwrap_or(text)),
    };
    if digits.starts_with(['+', '-']) {
        return None;
    }
    if let Some(hex) = digits.strip_prefix("0x").or_else(|| digits.strip_prefix("0X")) {
        return u64::from_str_radix(hex, 16).ok().map(|value| Number::Int(sign * i128::from(value)));
    }
    if let Ok(value) = digits.parse::<u64>() {
        // An integer has no negative zero, but the buffer may hold floats.
        return Some(if value == 0 && sign < 0 { Number::Float(-0.0) } else { Number::Int(sign * i128::from(value)) });
    }
    match text.parse::<f64>() {
        Ok(value) if value.is_infinite() && digits.contains(|c: char| c.is_ascii_digit()) => None,
        Ok(value) => Some(Number::Float(value)),
        Err(_) => text.to_ascii_lowercase().parse().ok().map(Number::Bool),
    }
}

/// The nearest `f64`.
pub fn to_f64(number: Number) -> f64 {
    match number {
        Number::Float(value) => value,
        other => to_integer(other).map_or(f64::NAN, |value| value as f64),
    }
}

/// The integer that `number` is, such as 2 for `2.0`. A float too large to be told from its neighbours is none.
pub fn to_integer(number: Number) -> Option<i128> {
    match number {
        Number::Bool(value) => Some(value.into()),
        Number::Int(value) => Some(value),
        Number::Float(value) if value.fract() == 0.0 && value.abs() < (1u64 << 53) as f64 => Some(value as i128),
        _ => None,
    }
}

/// `number` in the kind that a `ty` takes, where that changes no value.
pub fn adapt(number: Number, ty: ScalarType) -> Number {
    match (number, to_integer(number)) {
        (Number::Float(_), _) if ty.is_float() => number,
        (_, Some(value)) => Number::Int(value),
        _ => number,
    }
}

/// The bits of `number` as a `ty`. Floats are rounded; nothing else may change the value.
pub fn to_bits(number: Number, ty: ScalarType) -> anyspv::Result<u64> {
    adapt(number, ty).to_bits(ty)
}

/// The bits of the `ty` that starts `bytes`.
pub fn load_bits(bytes: &[u8], ty: ScalarType) -> u64 {
    let mut word = [0; 8];
    word[..ty.size()].copy_from_slice(&bytes[..ty.size()]);
    u64::from_le_bytes(word)
}

/// The `ty` that starts `bytes`.
pub fn load(bytes: &[u8], ty: ScalarType) -> Number {
    Number::from_bits(load_bits(bytes, ty), ty)
}

/// Puts the `ty` with these bits at the start of `bytes`.
pub fn store(bytes: &mut [u8], ty: ScalarType, bits: u64) {
    bytes[..ty.size()].copy_from_slice(&bits.to_le_bytes()[..ty.size()]);
}

/// Text that reads back as the same `ty`, without the digits that widening to `f64` would add.
pub fn format(number: Number, ty: ScalarType) -> String {
    match number {
        Number::Float(value) if ty != ScalarType::F64 => format!("{:?}", value as f32),
        _ => number.to_string(),
    }
}

/// A JSON number, or a string for an infinity or a NaN, which JSON lacks.
pub fn to_json(number: Number, ty: ScalarType) -> serde_json::Value {
    let text = format(number, ty);
    text.parse().unwrap_or(serde_json::Value::String(text))
}

/// The type with this name, as in `f32`.
pub fn type_named(name: &str) -> Option<ScalarType> {
    use ScalarType::*;
    [I8, U8, I16, U16, I32, U32, I64, U64, F16, F32, F64, BF16, E4M3, E5M2]
        .into_iter()
        .find(|ty| ty.to_string() == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_keeps_its_exact_value_or_is_refused() {
        let bits = |text, ty| parse(text).and_then(|number| to_bits(number, ty).ok());
        assert_eq!(bits("18446744073709551615", ScalarType::U64), Some(u64::MAX));
        assert_eq!(bits("-0", ScalarType::F32), Some(0x8000_0000));
        assert_eq!(bits("-0x10", ScalarType::I8), Some(0xf0));
        assert_eq!(bits("1e3", ScalarType::U32), Some(1000));
        for refused in ["1.5", "256", "--1", "1e999", "9007199254740993.0", "nan", ""] {
            assert_eq!(bits(refused, ScalarType::U8), None, "{refused}");
        }
    }
}
