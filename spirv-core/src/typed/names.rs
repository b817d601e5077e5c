//! Turns a module's names, which may be any text, into identifiers.
//!
//! An identifier is ASCII and starts with a letter, which leaves those with a leading underscore to the generator.

use rustc_hash::{FxHashMap, FxHashSet};

/// The most characters of a name that are looked at. A type's name is repeated wherever it is used.
const NAME_CHARS: usize = 128;

/// The keywords of every edition, and the primitive types, which a module of that name would hide.
const RESERVED: &str = "Self abstract as async await become box break const continue crate do dyn else enum extern false \
    final fn for gen if impl in let loop macro match mod move mut override priv pub ref return self static struct super \
    trait true try type typeof unsafe unsized use virtual where while yield \
    f32 f64 i8 i16 i32 i64 str u8 u16 u32 u64";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Case {
    Snake,
    UpperSnake,
    UpperCamel,
}

/// The identifier for `name`. `fallback` stands in for a name without words, and precedes one that starts with a digit.
pub fn identifier(name: &str, fallback: &str, case: Case) -> String {
    let mut parts = words(name);
    if parts.first().is_none_or(|word| word.starts_with(|c: char| c.is_ascii_digit())) {
        parts.splice(..0, words(fallback));
    }
    let text = match case {
        Case::Snake => parts.join("_").to_ascii_lowercase(),
        Case::UpperSnake => parts.join("_").to_ascii_uppercase(),
        Case::UpperCamel => parts.iter().map(|word| word[..1].to_ascii_uppercase() + &word[1..]).collect(),
    };
    if RESERVED.split(' ').any(|word| word == text) { text + "_" } else { text }
}

/// Splits at punctuation, and where a capital follows a small letter. A letter or digit beyond ASCII is a word of its
/// own, such as `u3c0` for `π`.
fn words(name: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut follows_small_letter = false;
    for c in name.chars().take(NAME_CHARS) {
        if !c.is_ascii_alphanumeric() || follows_small_letter && c.is_ascii_uppercase() {
            words.extend((c.is_alphanumeric() && !c.is_ascii()).then(|| format!("u{:x}", u32::from(c))));
            words.push(String::new());
        }
        if let Some(word) = words.last_mut().filter(|_| c.is_ascii_alphanumeric()) {
            word.push(c);
        }
        follows_small_letter = c.is_ascii_lowercase();
    }
    words.retain(|word| !word.is_empty());
    words
}

/// The identifiers of one namespace.
#[derive(Default)]
pub struct Scope {
    taken: FxHashSet<String>,
    /// The last number that was added to each identifier.
    numbers: FxHashMap<String, u32>,
}

impl Scope {
    /// `wanted`, or if that is taken, the same with a number from 2 on.
    pub fn claim(&mut self, wanted: &str, case: Case) -> String {
        let separator = if case == Case::UpperCamel { "" } else { "_" };
        let mut name = wanted.to_owned();
        while !self.taken.insert(name.clone()) {
            let number = self.numbers.entry(wanted.to_owned()).or_insert(1);
            *number += 1;
            name = format!("{}{separator}{number}", wanted.trim_end_matches('_'));
        }
        name
    }
}

/// A distinct identifier for each name and its fallback. A name that needs no change keeps itself, wherever it stands.
pub fn distinct(names: &[(&str, String)], case: Case) -> Vec<String> {
    let mut all: Vec<String> = names.iter().map(|(name, fallback)| identifier(name, fallback, case)).collect();
    let (unchanged, changed): (Vec<usize>, _) = (0..names.len()).partition(|&at| all[at] == names[at].0);
    let mut scope = Scope::default();
    for at in unchanged.into_iter().chain(changed) {
        all[at] = scope.claim(&all[at], case);
    }
    all
}

/// A string literal in ASCII, on one line.
pub fn literal(text: &str) -> String {
    format!("\"{}\"", text.escape_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_becomes_an_identifier() {
        let snake = |name| identifier(name, "member", Case::Snake);
        let names = ["deltaTime", "M", "type", "self", "_pad0", "", "*/", "3d", "π", "a\u{202e}b", "u32", "r#fn"];
        let expected = [
            "delta_time",
            "m",
            "type_",
            "self_",
            "pad0",
            "member",
            "member",
            "member_3d",
            "u3c0",
            "a_b",
            "u32_",
            "r_fn",
        ];
        assert_eq!(names.map(snake), expected);
        let camel = |name| identifier(name, "struct", Case::UpperCamel);
        assert_eq!(["block_q4_K", "UBO", "self", "9"].map(camel), ["BlockQ4K", "UBO", "Self_", "Struct9"]);
    }

    #[test]
    fn an_exact_name_wins_a_clash() {
        let names = ["A", "a", "a_2", "a", "fn", "FN"].map(|name| (name, String::new()));
        assert_eq!(distinct(&names, Case::Snake), ["a_4", "a", "a_2", "a_3", "fn_", "fn_2"]);
    }
}
