//! Just enough of WGSL's tokens to look at a text before naga does.

use rustc_hash::FxHashSet;

/// A word, a number, a string or one other character.
#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    /// Its first byte in the source.
    pub start: usize,
}

fn ends_line(c: char) -> bool {
    matches!(c, '\n'..='\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_blank(c: char) -> bool {
    ends_line(c) || matches!(c, ' ' | '\t' | '\u{200e}' | '\u{200f}')
}

fn is_in_word(c: char) -> bool {
    c == '_' || c.is_ascii_alphanumeric() || !(c.is_ascii() || is_blank(c))
}

/// The length of the block comment that `text` starts with. Such comments nest.
fn block_comment(text: &str) -> usize {
    let (bytes, mut at, mut open) = (text.as_bytes(), 2, 1);
    while open > 0 && at < bytes.len() {
        (at, open) = match bytes[at..] {
            [b'/', b'*', ..] => (at + 2, open + 1),
            [b'*', b'/', ..] => (at + 2, open - 1),
            _ => (at + 1, open),
        };
    }
    at
}

/// The tokens of `source`, without its comments.
pub fn tokens(source: &str) -> impl Iterator<Item = Token<'_>> {
    let mut rest = source;
    std::iter::from_fn(move || {
        loop {
            rest = rest.trim_start_matches(is_blank);
            if rest.starts_with("//") {
                rest = rest.trim_start_matches(|c| !ends_line(c));
            } else if rest.starts_with("/*") {
                rest = &rest[block_comment(rest)..];
            } else {
                break;
            }
        }
        let length = match rest.chars().next()? {
            '"' => rest[1..].find('"').map(|end| end + 2),
            '0'..='9' => rest.find(|c| !is_in_word(c) && c != '.'),
            first if is_in_word(first) => rest.find(|c| !is_in_word(c)),
            _ => Some(1),
        };
        let (start, text) = (source.len() - rest.len(), &rest[..length.unwrap_or(rest.len())]);
        rest = &rest[text.len()..];
        Some(Token { text, start })
    })
}

/// A start for new names, which no name in `source` has.
pub fn unused_prefix(source: &str) -> String {
    let number = |token: Token| token.text.strip_prefix('q')?.split_once('_')?.0.parse::<usize>().ok();
    let taken: FxHashSet<usize> = tokens(source).filter_map(number).collect();
    format!("q{}_", (0..).find(|number| !taken.contains(number)).unwrap_or_default())
}
