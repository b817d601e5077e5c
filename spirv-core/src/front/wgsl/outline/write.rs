//! Writes the new text.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::plan::{Piece, Plan};
use super::syntax::Kind;
use crate::front::wgsl::lexer::Token;

/// A text, and where its parts came from.
#[derive(Default)]
pub struct Rewritten {
    pub text: String,
    /// The start of each part that was copied, and its bytes in the source.
    copies: Vec<(usize, Range<usize>)>,
}

impl Rewritten {
    /// The byte of the source that `offset` stands for. New text is blamed on the end of what precedes it.
    pub fn source_offset(&self, offset: usize) -> usize {
        let copies = &self.copies[..self.copies.partition_point(|&(start, _)| start <= offset)];
        copies.last().map_or(0, |(start, bytes)| (bytes.start + offset - start).min(bytes.end))
    }
}

pub struct Writer<'a> {
    pub source: &'a str,
    pub tokens: &'a [Token<'a>],
    pub plan: &'a Plan,
    /// Starts each new name.
    pub prefix: &'a str,
    /// The types that were inferred so far, by declaration.
    pub types: FxHashMap<usize, String>,
    pub out: Rewritten,
}

impl<'a> Writer<'a> {
    pub fn push(&mut self, text: &str) {
        self.out.text += text;
    }

    /// Copies tokens as they are, with the comments and the space that follow each.
    pub fn copy(&mut self, tokens: Range<usize>) {
        let [start, end] =
            [tokens.start, tokens.end].map(|at| self.tokens.get(at).map_or(self.source.len(), |token| token.start));
        self.out.copies.push((self.out.text.len(), start..end));
        self.out.text += self.source.get(start..end).unwrap_or_default();
    }

    pub fn name(&self, local: usize) -> &'a str {
        self.tokens[self.plan.names.declarations[local].name].text
    }

    /// A new name for something that belongs to a local.
    pub fn alias(&self, local: usize) -> String {
        format!("{}local{local}", self.prefix)
    }

    /// Copies tokens, and renames lifted constants. The variables among `imports` are reached through pointers.
    fn copy_renaming(&mut self, tokens: Range<usize>, imports: &[usize]) {
        let (plan, mut from) = (self.plan, tokens.start);
        for &(at, local) in plan.names.uses_in(&tokens) {
            let replacement = match plan.names.declarations[local].kind {
                Kind::Const if plan.is_lifted[local] => format!("{} ", self.alias(local)),
                Kind::Var if imports.binary_search(&local).is_ok() => format!("(*{})", self.name(local)),
                _ => continue,
            };
            self.copy(from..at);
            self.push(&replacement);
            from = at + 1;
        }
        self.copy(from..tokens.end);
    }

    /// As [`Self::copy_renaming`], and leaves out the declarations of lifted constants.
    pub fn code(&mut self, tokens: Range<usize>, imports: &[usize]) {
        let (plan, mut from) = (self.plan, tokens.start);
        for local in plan.names.declared_in(&tokens).filter(|&local| plan.is_lifted[local]) {
            let statement = &plan.names.declarations[local].statement;
            self.copy_renaming(from..statement.start, imports);
            // The semicolon stays, as a `for` needs it.
            from = statement.end - 1;
        }
        self.copy_renaming(from..tokens.end, imports);
    }

    pub fn lifted_constants(&mut self) {
        let plan = self.plan;
        for (local, declaration) in plan.names.declarations.iter().enumerate() {
            if plan.is_lifted[local] {
                self.push(&format!("\nconst {}", self.alias(local)));
                self.copy_renaming(declaration.name + 1..declaration.statement.end, &[]);
            }
        }
    }

    pub fn knows_type(&self, local: usize) -> bool {
        self.plan.names.declarations[local].ty.is_some() || self.types.contains_key(&local)
    }

    fn ty(&mut self, local: usize) -> Option<()> {
        match self.plan.names.declarations[local].ty.clone() {
            Some(tokens) => self.copy_renaming(tokens, &[]),
            None => self.out.text += self.types.get(&local)?,
        }
        Some(())
    }

    fn parameter(&mut self, name: &str, local: usize, by_pointer: bool) -> Option<()> {
        self.push(&format!("{name}: {}", if by_pointer { "ptr<function, " } else { "" }));
        self.ty(local)?;
        self.push(if by_pointer { ">, " } else { ", " });
        Some(())
    }

    fn function_name(&self, piece: &Piece) -> String {
        format!("{}piece{}", self.prefix, piece.tokens.start)
    }

    /// A function of the piece's statements and then `epilogue`, with a pointer parameter for each of `results`.
    pub fn function(&mut self, piece: &Piece, results: &[usize], epilogue: &str) -> Option<()> {
        self.push(&format!("\nfn {}(", self.function_name(piece)));
        for &local in &piece.imports {
            self.parameter(self.name(local), local, self.plan.names.declarations[local].kind == Kind::Var)?;
        }
        for &local in results {
            self.parameter(&self.alias(local), local, true)?;
        }
        // In the inner block a declaration may shadow a parameter.
        self.push(") { { ");
        self.code(piece.tokens.clone(), &piece.imports);
        self.push(&format!("\n{epilogue} }} }}"));
        Some(())
    }

    pub fn definition(&mut self, piece: &Piece) -> Option<()> {
        let store = |&local: &usize| format!("*{} = {};", self.alias(local), self.name(local));
        self.function(piece, &piece.exports, &piece.exports.iter().map(store).collect::<String>())
    }

    /// What stands in the piece's place.
    pub fn call(&mut self, piece: &Piece) -> Option<()> {
        let is_var = |local: usize| self.plan.names.declarations[local].kind == Kind::Var;
        let (mut arguments, mut declarations) = (String::new(), String::new());
        for &local in &piece.imports {
            arguments += &format!("{}{}, ", if is_var(local) { "&" } else { "" }, self.name(local));
        }
        for &local in &piece.exports {
            let (keyword, alias) = (if is_var(local) { "var" } else { "let" }, self.alias(local));
            self.out.text += &format!("var {alias}: {};", self.types.get(&local)?);
            arguments += &format!("&{alias}, ");
            declarations += &format!("{keyword} {} = {alias};", self.name(local));
        }
        self.push(&format!("{}({arguments}); {declarations}", self.function_name(piece)));
        Some(())
    }
}
