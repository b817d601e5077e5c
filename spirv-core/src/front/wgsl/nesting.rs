//! Bounds how deeply naga will recurse over a text.
//!
//! Its parser limits brackets, but takes a chain of operators, of `else if`s or of declarations that name each other
//! in a loop, and later steps recurse over the tree that this makes.

use super::lexer::tokens;
use crate::{Error, Result, limits};

/// Stack for any text, for each level of a tree, and for each declaration. They hold in an unoptimized build.
const BASE_BYTES: usize = 8 << 20;
const LEVEL_BYTES: usize = 64 << 10;
const DECLARATION_BYTES: usize = 1 << 10;
/// For each level while a module is dropped.
const DROP_LEVEL_BYTES: usize = 1 << 10;

/// What lies between a pair of brackets.
#[derive(Default)]
struct Level {
    /// The operators of the current expression, each of which may deepen it by one.
    operators: usize,
    /// The deepest bracket in the current expression.
    operand: usize,
    /// The `else`s of the current statement.
    alternatives: usize,
    /// Each `<` that may have opened a template list, whose commas end no expression.
    templates: usize,
    deepest: usize,
}

impl Level {
    fn depth(&self) -> usize {
        self.deepest.max(self.alternatives + self.operators + self.operand)
    }

    fn end_expression(&mut self) {
        *self = Self { alternatives: self.alternatives, deepest: self.depth(), ..Self::default() };
    }
}

pub struct Nesting {
    deepest: usize,
    declarations: usize,
}

impl Nesting {
    pub fn of(source: &str) -> Result<Self> {
        measure(source)
    }

    /// The bytes that naga needs to parse and validate the text.
    pub fn stack_to_parse(&self) -> usize {
        BASE_BYTES + self.deepest * LEVEL_BYTES + self.declarations * DECLARATION_BYTES
    }

    pub fn stack_to_drop(&self) -> usize {
        LEVEL_BYTES + self.deepest * DROP_LEVEL_BYTES
    }
}

fn measure(source: &str) -> Result<Nesting> {
    let (mut level, mut outer) = (Level::default(), Vec::new());
    let (mut declarations, mut deepest, mut previous) = (0, 0, "");
    for token in tokens(source) {
        if previous == "}" {
            level.end_expression();
            level.alternatives = if token.text == "else" { level.alternatives + 1 } else { 0 };
        }
        match token.text {
            "(" | "[" | "{" => {
                level.operators += usize::from(token.text == "[");
                outer.push(std::mem::take(&mut level));
            }
            ")" | "]" | "}" => {
                let inner = std::mem::replace(&mut level, outer.pop().unwrap_or_default());
                level.operand = level.operand.max(inner.depth() + 1);
            }
            "<" => (level.operators, level.templates) = (level.operators + 1, level.templates + 1),
            ">" => (level.operators, level.templates) = (level.operators + 1, level.templates.saturating_sub(1)),
            "&" | "|" if previous == token.text && source[..token.start].ends_with(previous) => {}
            "+" | "-" | "*" | "/" | "%" | "&" | "|" | "^" | "!" | "~" | "." => level.operators += 1,
            "," if level.templates > 0 => {}
            "," | ";" => level.end_expression(),
            "fn" | "const" | "override" | "var" | "struct" | "alias" => declarations += usize::from(outer.is_empty()),
            _ => {}
        }
        deepest = deepest.max(level.depth() + outer.len());
        Error::check_limit("the nesting of operators, brackets and `else`s", deepest, limits::WGSL_NESTING)?;
        previous = token.text;
    }
    Error::check_limit("the number of declarations", declarations, limits::WGSL_DECLARATIONS)?;
    Ok(Nesting { deepest, declarations })
}
