//! A module's names as WGSL identifiers. naga's writers then keep them apart, and clear of each language's keywords.

use naga::keywords::wgsl::{BUILTIN_IDENTIFIERS, RESERVED};

/// Longer names add nothing to a reader, and would be printed at every use.
const LONGEST: usize = 96;

/// The runs of ASCII letters and digits in `name`, from its first letter on, joined by underscores.
pub fn identifier(name: &str) -> Option<String> {
    let from_letter = name.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
    let start: String = from_letter.chars().take(LONGEST).collect();
    let words: Vec<_> = start.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    (!words.is_empty()).then(|| words.join("_"))
}

/// A name that is no keyword, and that naga cannot have made up for something else by adding a number.
pub fn entry_point(name: &str) -> String {
    let name = identifier(name).unwrap_or_else(|| "main".into());
    let is_numbered = name.rsplit_once('_').is_some_and(|(_, end)| end.bytes().all(|byte| byte.is_ascii_digit()));
    let is_taken = RESERVED.iter().chain(BUILTIN_IDENTIFIERS).any(|&word| word == name);
    if is_numbered || is_taken { name + "_" } else { name }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_becomes_an_identifier() {
        assert_eq!(identifier("scale(f1;").as_deref(), Some("scale_f1"));
        assert_eq!(identifier("__a */\n@b__").as_deref(), Some("a_b"));
        assert_eq!(identifier("_12"), None);
        assert_eq!(["pass1", "pass_1", "loop", "π"].map(entry_point), ["pass1", "pass_1_", "loop_", "main"]);
    }
}
