//! A buffer's contents as a list of numbers.

use anyhow::{Context, Result};
use anyspv::{Binding, Number, ScalarType};

/// The most numbers of a buffer that are shown.
const SHOWN: usize = 1024;
/// The most numbers that one field gives.
const MAX_NUMBERS: usize = 1 << 22;

/// Numbers between commas or spaces, where `0*64` is 64 zeros.
pub fn parse(text: &str) -> Result<Vec<Number>> {
    let mut numbers = Vec::new();
    for item in text.split(|c: char| c == ',' || c.is_whitespace()).filter(|item| !item.is_empty()) {
        let (value, count) = item.split_once('*').unwrap_or((item, "1"));
        let number = value.parse().map(Number::Int).or_else(|_| value.parse().map(Number::Float));
        let number = number.ok().with_context(|| format!("`{value}` is not a number"))?;
        let room = MAX_NUMBERS - numbers.len();
        let count = count.parse().ok().filter(|&count| count <= room);
        let count =
            count.with_context(|| format!("`{item}` needs a count that leaves at most {MAX_NUMBERS} numbers"))?;
        numbers.extend(std::iter::repeat_n(number, count));
    }
    Ok(numbers)
}

/// The type of each scalar in turn. Padding, and what has no known type, counts as words.
fn types(binding: &Binding) -> impl Iterator<Item = ScalarType> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let member = binding.members.iter().rfind(|member| member.offset <= offset);
        let ty = binding.element.or(member.and_then(|member| member.element)).unwrap_or(ScalarType::U32);
        offset += ty.size() as u32;
        if binding.stride.is_some_and(|stride| offset >= binding.min_size + stride) {
            offset = binding.min_size;
        }
        Some(ty)
    })
}

/// The bytes of a buffer, with zeros up to its least size.
pub fn encode(binding: &Binding, numbers: &[Number]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for (number, ty) in numbers.iter().zip(types(binding)) {
        bytes.extend(&number.to_bits(ty)?.to_le_bytes()[..ty.size()]);
    }
    bytes.resize(bytes.len().max(binding.min_size as usize), 0);
    Ok(bytes)
}

pub fn show(binding: &Binding, mut bytes: &[u8]) -> String {
    let number = |ty: ScalarType| {
        let mut word = [0; 8];
        word[..ty.size()].copy_from_slice(bytes.split_off(..ty.size())?);
        Some(match Number::from_bits(u64::from_le_bytes(word), ty) {
            // As a double it would show digits that it does not have.
            Number::Float(value) if ty != ScalarType::F64 => (value as f32).to_string(),
            number => number.to_string(),
        })
    };
    let shown = types(binding).take(SHOWN).map_while(number).collect::<Vec<_>>().join(", ");
    if bytes.is_empty() { shown } else { format!("{shown}, and {} more bytes", bytes.len()) }
}
