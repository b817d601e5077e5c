//! Nouns and their text.

use std::fmt;
use std::str::FromStr;

use smallvec::{SmallVec, smallvec};

use crate::builder::Goldilocks;
use crate::{Error, Result, limits};

/// The token of a cell. No atom is this large.
pub const CELL: u64 = u64::MAX;

/// An atom, which is an integer modulo p, or a cell of two nouns. Formulas and results are both nouns.
///
/// As text, an atom is a decimal number and `[a b c]` is `[a [b c]]`. Nouns of any depth can be parsed, printed,
/// compared and dropped.
///
/// ```
/// use spirv_core::nox::Noun;
///
/// let noun: Noun = "[1 2 1_000]".parse()?;
/// assert_eq!(noun.to_string(), "[1 [2 1000]]");
/// assert_eq!(noun, Noun::cons(&1.into(), &Noun::cons(&2.into(), &1000.into())));
/// # Ok::<(), spirv_core::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Noun {
    /// In prefix order: a canonical atom, or [`CELL`] followed by a head and a tail.
    pub(super) tokens: SmallVec<[u64; 1]>,
}

impl Noun {
    /// The cell `[head tail]`.
    pub fn cons(head: &Self, tail: &Self) -> Self {
        Self { tokens: [&[CELL], &head.tokens[..], &tail.tokens[..]].concat().into() }
    }

    /// The value of an atom, below p.
    pub fn atom(&self) -> Option<u64> {
        Some(self.tokens[0]).filter(|&token| token != CELL)
    }

    /// Copies of a cell's head and tail.
    pub fn cell(&self) -> Option<(Self, Self)> {
        let (inside, mut missing) = (&self.tokens[1..], 1);
        let head_end = inside.iter().position(|&token| {
            missing += if token == CELL { 1 } else { -1isize };
            missing == 0
        })?;
        let (head, tail) = inside.split_at(head_end + 1);
        Some((Self { tokens: head.into() }, Self { tokens: tail.into() }))
    }

    /// The atoms, from left to right.
    pub fn atoms(&self) -> impl Iterator<Item = u64> {
        self.tokens.iter().copied().filter(|&token| token != CELL)
    }
}

/// The atom that is `value` modulo p.
impl From<u64> for Noun {
    fn from(value: u64) -> Self {
        Self { tokens: smallvec![Goldilocks::new(value).value()] }
    }
}

/// A bracket that is not closed yet.
struct Open {
    offset: usize,
    items: usize,
    /// Where the cell of the latest item stands among the tokens.
    last_cell: usize,
}

impl FromStr for Noun {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Error::check_limit("the formula's size in bytes", text.len(), limits::FORMULA_BYTES)?;
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let fault = |offset: usize, reason: &str| {
            let (before, line_start) = (&text[..offset], text[..offset].rfind('\n').map_or(0, |at| at + 1));
            let (line, column) = (before.matches('\n').count() + 1, before[line_start..].chars().count() + 1);
            Error::Source { line, column, reason: reason.into() }
        };
        // Each item gets a cell before it. A bracket's last item needs none, so its cell is struck out.
        const STRUCK: u64 = CELL - 1;
        let (mut tokens, mut open) = (Vec::new(), Vec::<Open>::new());
        let mut chars = text.char_indices().peekable();
        while let Some((offset, c)) = chars.next() {
            if c == '[' || c.is_ascii_digit() {
                match open.last_mut() {
                    Some(bracket) => {
                        (bracket.items, bracket.last_cell) = (bracket.items + 1, tokens.len());
                        tokens.push(CELL);
                    }
                    None if tokens.is_empty() => {}
                    None => return Err(fault(offset, "a second noun starts here; put both inside brackets")),
                }
            }
            match c {
                ' ' | '\t' | '\r' | '\n' => {}
                '[' => open.push(Open { offset, items: 0, last_cell: 0 }),
                ']' => match open.pop() {
                    Some(Open { items: 2.., last_cell, .. }) => tokens[last_cell] = STRUCK,
                    Some(bracket) => return Err(fault(bracket.offset, "a cell needs at least two nouns")),
                    None => return Err(fault(offset, "this `]` closes nothing")),
                },
                '0'..='9' => {
                    let rest = std::iter::from_fn(|| chars.next_if(|&(_, c)| c.is_ascii_digit() || c == '_'));
                    let mut digits = std::iter::once(c).chain(rest.map(|(_, c)| c)).filter_map(|c| c.to_digit(10));
                    let value = digits.try_fold(0u64, |value, digit| value.checked_mul(10)?.checked_add(digit.into()));
                    let value = value.ok_or_else(|| fault(offset, "the number does not fit in 64 bits"))?;
                    tokens.push(Goldilocks::new(value).value());
                }
                _ => {
                    return Err(fault(
                        offset,
                        &format!("unexpected {c:?}; a noun has only brackets and decimal numbers"),
                    ));
                }
            }
        }
        match open.last() {
            Some(bracket) => Err(fault(bracket.offset, "this `[` is never closed")),
            None if tokens.is_empty() => Err(fault(text.len(), "there is no noun")),
            None => Ok(Self { tokens: tokens.into_iter().filter(|&token| token != STRUCK).collect() }),
        }
    }
}

impl fmt::Display for Noun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // For each open cell, whether its head has been written.
        let mut in_tail = Vec::new();
        for &token in &self.tokens {
            if token == CELL {
                in_tail.push(false);
                f.write_str("[")?;
                continue;
            }
            write!(f, "{token}")?;
            while in_tail.pop_if(|in_tail| *in_tail).is_some() {
                f.write_str("]")?;
            }
            if let Some(innermost) = in_tail.last_mut() {
                *innermost = true;
                f.write_str(" ")?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Noun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
