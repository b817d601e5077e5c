//! Cuts long functions into short ones before naga parses them. The reader inlines the pieces again.
//!
//! naga's parser takes time quadratic in a function's length: whenever `Typifier::grow` types a new expression, it
//! steps over all the earlier ones. This folder can go once it does not.
//!
//! ```text
//! var x = 1u;                     var x = ..;
//! let y = x + n;          =>      var t: u32; piece(&x, n, &t); let y = t;
//! x = y * y;                      ..
//! ..                              fn piece(x: ptr<function, u32>, n: u32, t: ptr<function, u32>) {
//! return y;                           let y = (*x) + n; (*x) = y * y; *t = y;
//!                                 }
//! ```
//!
//! A jump stays where it is, with the conditions around it. The result is only a faster way to the same module: if it
//! cannot be made or naga rejects it, the source is parsed as it stands.

mod infer;
mod plan;
mod syntax;
#[cfg(test)]
mod tests;
mod write;

use std::ops::Range;

pub use write::Rewritten;

use super::lexer::{Token, tokens};
use plan::Plan;
use syntax::Names;
use write::Writer;

/// Tokens in a piece. At this length the quadratic part of naga's time is still the smaller one.
pub const PIECE_TOKENS: usize = 4096;
/// A function is cut only if it is longer than this many pieces.
const FEWEST_PIECES: usize = 4;

/// The `fn` of a function, and the tokens between its braces.
struct Function {
    start: usize,
    body: Range<usize>,
}

/// The source with its long functions cut, if it has any. No name in it may start with `prefix`.
pub fn outline(source: &str, prefix: &str, piece_tokens: usize) -> Option<Rewritten> {
    if source.len() <= FEWEST_PIECES * piece_tokens {
        return None;
    }
    let tokens: Vec<Token> = tokens(source).collect();
    let functions = functions(&tokens)?;
    // All that is outside the functions is parsed again for each piece, which must not cost more than the piece.
    let outside = tokens.len() - functions.iter().map(|function| function.body.len()).sum::<usize>();
    let limit = piece_tokens.max(outside);
    let (mut names, mut runs) = (Names::default(), Vec::new());
    for function in functions.iter().filter(|function| function.body.len() > FEWEST_PIECES * piece_tokens) {
        plan::cut(&syntax::function(&tokens, function.start, &mut names)?, limit, &mut runs);
    }
    if runs.is_empty() || redefines_a_type(&tokens) {
        return None;
    }
    let plan = Plan::new(names, runs)?;
    let (types, out) = Default::default();
    let mut writer = Writer { source, tokens: &tokens, plan: &plan, prefix, types, out };

    let mut from = 0;
    for function in &functions {
        writer.copy(from..function.body.start);
        from = function.body.end;
    }
    writer.copy(from..tokens.len());
    writer.lifted_constants();
    infer::infer_types(&mut writer)?;

    let mut from = 0;
    for piece in &plan.pieces {
        writer.code(from..piece.tokens.start, &[]);
        writer.call(piece)?;
        from = piece.tokens.end;
    }
    writer.code(from..tokens.len(), &[]);
    writer.lifted_constants();
    for piece in &plan.pieces {
        writer.definition(piece)?;
    }
    Some(writer.out)
}

fn functions(tokens: &[Token]) -> Option<Vec<Function>> {
    let (mut functions, mut depth, mut start, mut body) = (Vec::new(), 0usize, None, 0);
    for (at, token) in tokens.iter().enumerate() {
        match (token.text, depth) {
            ("fn", 0) => start = Some(at),
            ("{", 0) => (depth, body) = (1, at + 1),
            ("{", _) => depth += 1,
            ("}", _) => {
                depth = depth.checked_sub(1)?;
                functions.extend(start.take_if(|_| depth == 0).map(|start| Function { start, body: body..at }));
            }
            _ => {}
        }
    }
    (depth == 0).then_some(functions)
}

/// Whether a name that naga prints in a type may mean something else here, as after `alias i32 = u32`.
fn redefines_a_type(tokens: &[Token]) -> bool {
    let is_scalar =
        |name| matches!(name, "bool" | "i16" | "u16" | "f16" | "i32" | "u32" | "f32" | "i64" | "u64" | "f64");
    tokens.windows(2).any(|pair| pair[0].text == "alias" && is_scalar(pair[1].text))
}
