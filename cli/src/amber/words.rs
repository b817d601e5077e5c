//! Splits a script into words. `#` starts a comment, and `\` joins a line to the next.

use anyhow::{Context, Result, anyhow, bail, ensure};
use anyspv::Number;

use super::script::Tolerance;
use crate::scalar;

/// A cursor that stops at the end of each line, until [`Words::next_line`] takes it over.
pub struct Words<'a> {
    rest: &'a str,
    line: usize,
}

impl<'a> Words<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text, line: 1 }
    }

    pub fn line(&self) -> usize {
        self.line
    }

    /// Takes what is left of this line, as it was written.
    pub fn raw_line(&mut self) -> &'a str {
        let (line, rest) = self.rest.split_at(self.rest.find('\n').map_or(self.rest.len(), |end| end + 1));
        self.line += usize::from(!rest.is_empty());
        self.rest = rest;
        line
    }

    /// Takes text as it was written, up to the place that `end` finds in a line, or else all of it.
    pub fn raw_until(&mut self, end: impl Fn(&str) -> Option<usize>) -> &'a str {
        let text = self.rest;
        while let Some(line) = self.rest.lines().next() {
            if let Some(at) = end(line) {
                self.rest = &self.rest[at..];
                break;
            }
            self.raw_line();
        }
        &text[..text.len() - self.rest.len()]
    }

    /// The next word of this line, without taking it.
    pub fn peek(&mut self) -> Option<&'a str> {
        loop {
            self.rest = self.rest.trim_start_matches(|c: char| c != '\n' && c.is_whitespace() || c == ',');
            let after = self.rest.strip_prefix('\\').map(|rest| rest.trim_start_matches([' ', '\t', '\r']));
            if !after.is_some_and(|after| after.is_empty() || after.starts_with(['\n', '#'])) {
                break;
            }
            self.raw_line();
        }
        let quoted = self
            .rest
            .strip_prefix('"')
            .and_then(|rest| rest.find(['"', '\n']).filter(|&end| rest[end..].starts_with('"')));
        let end =
            quoted.map(|end| end + 2).or_else(|| self.rest.find(|c: char| c.is_whitespace() || matches!(c, '#' | ',')));
        let word = &self.rest[..end.unwrap_or(self.rest.len())];
        Some(word.strip_suffix('\\').filter(|word| !word.is_empty()).unwrap_or(word)).filter(|word| !word.is_empty())
    }

    /// Takes the next word of this line if `read` makes something of it.
    pub fn take<T>(&mut self, read: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let word = self.peek()?;
        let value = read(word)?;
        self.rest = &self.rest[word.len()..];
        Some(value)
    }

    /// As [`Words::take`], where the script must have `what`.
    pub fn need<T>(&mut self, what: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Result<T> {
        self.take(read).ok_or_else(|| match self.peek() {
            Some(word) => anyhow!("expected {what}, found `{word}`"),
            None => anyhow!("expected {what} before the end of the line"),
        })
    }

    pub fn word(&mut self, what: &str) -> Result<&'a str> {
        self.need(what, |word| Some(word.trim_matches('"')))
    }

    pub fn eat(&mut self, keyword: &str) -> bool {
        self.take(|word| (word == keyword).then_some(())).is_some()
    }

    pub fn keyword(&mut self, keyword: &str) -> Result<()> {
        self.need(&format!("`{keyword}`"), |word| (word == keyword).then_some(()))
    }

    pub fn number(&mut self) -> Result<Number> {
        self.need("a number", number)
    }

    /// The numbers that follow on this line, of which there must be one.
    pub fn numbers(&mut self) -> Result<Vec<Number>> {
        let first = self.number()?;
        Ok(std::iter::successors(Some(first), |_| self.take(number)).collect())
    }

    pub fn unsigned(&mut self, what: &str) -> Result<u32> {
        self.need(what, unsigned)
    }

    pub fn groups(&mut self) -> Result<[u32; 3]> {
        let mut count = || self.unsigned("a number of workgroups");
        Ok([count()?, count()?, count()?])
    }

    pub fn tolerances(&mut self) -> Result<Vec<Tolerance>> {
        let read = |word: &str| {
            let value = number(word.strip_suffix('%').unwrap_or(word)).map(scalar::to_f64)?;
            (value >= 0.0).then_some((value, word.ends_with('%')))
        };
        let mut tolerances = Vec::new();
        while let Some((value, percent)) = self.take(read) {
            let percent = percent || self.eat("%");
            tolerances.push(if percent { Tolerance::Percent(value) } else { Tolerance::Absolute(value) });
        }
        ensure!((1..=4).contains(&tolerances.len()), "expected one to four tolerances, none of them negative");
        Ok(tolerances)
    }

    /// Refuses anything more on this line.
    pub fn end_of_line(&mut self) -> Result<()> {
        if let Some(word) = self.peek() {
            bail!("unexpected `{word}`");
        }
        Ok(())
    }

    /// Moves over empty lines and comments, and shows the next word.
    pub fn next_line(&mut self) -> Option<&'a str> {
        while self.peek().is_none() && !self.rest.is_empty() {
            self.raw_line();
        }
        self.peek()
    }

    /// Moves to the next word of a block, and says whether there is one before the block's `END`.
    pub fn in_block(&mut self, block: &str) -> Result<bool> {
        self.next_line().with_context(|| format!("{block} has no END"))?;
        Ok(!self.eat("END"))
    }
}

pub fn number(word: &str) -> Option<Number> {
    // Amber reads the longest number that starts a word, so scripts get away with C's suffix on a float.
    let plain = word.strip_suffix('f').filter(|plain| plain.contains('.'));
    scalar::parse(plain.unwrap_or(word)).filter(|number| !matches!(number, Number::Bool(_)))
}

pub fn unsigned(word: &str) -> Option<u32> {
    match number(word)? {
        Number::Int(value) => value.try_into().ok(),
        _ => None,
    }
}
