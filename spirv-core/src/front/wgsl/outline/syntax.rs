//! The statements of a function, and the declaration that each name in it means. Positions are indices of tokens.
//!
//! `None` means that the text is not understood. naga then reads it whole, and says what is wrong with it.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::front::wgsl::lexer::Token;

/// The jumps that leave a statement, as bits.
const RETURN: u8 = 1;
const BREAK: u8 = 2;
const CONTINUE: u8 = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Const,
    Var,
    /// A `let` or a parameter.
    Value,
    /// The same, of a pointer type.
    Pointer,
}

pub struct Declaration {
    pub kind: Kind,
    pub name: usize,
    /// With its semicolon.
    pub statement: Range<usize>,
    /// Given only if it has no initializer.
    pub ty: Option<Range<usize>>,
}

pub struct Statement {
    pub tokens: Range<usize>,
    /// Whether it would mean the same in a function of its own.
    pub is_movable: bool,
    pub blocks: Vec<Vec<Statement>>,
    jumps: u8,
}

/// The locals of all the functions that were parsed.
#[derive(Default)]
pub struct Names {
    /// In the order of the text.
    pub declarations: Vec<Declaration>,
    /// Each token that names one, and its index, in the order of the text.
    pub uses: Vec<(usize, usize)>,
}

impl Names {
    pub fn uses_in(&self, tokens: &Range<usize>) -> &[(usize, usize)] {
        let [start, end] = [tokens.start, tokens.end].map(|bound| self.uses.partition_point(|&(at, _)| at < bound));
        &self.uses[start..end]
    }

    pub fn declared_in(&self, tokens: &Range<usize>) -> Range<usize> {
        let before = |bound| self.declarations.partition_point(|declaration| declaration.name < bound);
        before(tokens.start)..before(tokens.end)
    }
}

/// Parses the function whose `fn` is at `start`.
pub fn function(tokens: &[Token], start: usize, names: &mut Names) -> Option<Vec<Statement>> {
    let mut parser = Parser { tokens, at: start + 3, names, visible: FxHashMap::default(), scopes: vec![Vec::new()] };
    parser.parameters()?;
    while parser.peek()? != "{" {
        parser.at += 1;
    }
    parser.statements()
}

struct Parser<'a> {
    tokens: &'a [Token<'a>],
    at: usize,
    names: &'a mut Names,
    /// For each name, its declarations with the depths of their scopes, innermost last.
    visible: FxHashMap<&'a str, Vec<(usize, usize)>>,
    scopes: Vec<Vec<&'a str>>,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> Option<&'a str> {
        self.tokens.get(self.at).map(|token| token.text)
    }

    fn lookup(&self, at: usize) -> Option<usize> {
        Some(self.visible.get(self.tokens.get(at)?.text)?.last()?.0)
    }

    /// Resolves names up to the first of `ends`.
    fn scan_to(&mut self, ends: &[&str]) -> Option<()> {
        while !ends.contains(&self.peek()?) {
            if matches!(self.peek()?, "{" | "}") {
                return None;
            }
            if let Some(declaration) = self.lookup(self.at).filter(|_| self.tokens[self.at - 1].text != ".") {
                self.names.uses.push((self.at, declaration));
            }
            self.at += 1;
        }
        Some(())
    }

    /// Moves to the first of `ends` that is in no brackets, where `<` can only open a template list.
    fn skip_to(&mut self, ends: &[&str]) -> Option<()> {
        let (mut parentheses, mut templates) = (0, 0);
        while parentheses != 0 || templates != 0 || !ends.contains(&self.peek()?) {
            match self.peek()? {
                "(" => parentheses += 1,
                ")" => parentheses -= 1,
                "<" if parentheses == 0 => templates += 1,
                ">" if parentheses == 0 => templates -= 1,
                _ => {}
            }
            self.at += 1;
        }
        Some(())
    }

    fn skip_attributes(&mut self) -> Option<()> {
        while self.peek()? == "@" {
            self.at += 2;
            if self.peek()? == "(" {
                self.at += 1;
                self.skip_to(&[")"])?;
                self.at += 1;
            }
        }
        Some(())
    }

    fn declare(&mut self, declaration: Declaration) -> Option<()> {
        let (name, depth) = (self.tokens[declaration.name].text, self.scopes.len());
        let shadowed = self.visible.entry(name).or_default();
        if shadowed.last().is_some_and(|&(_, other)| other == depth) {
            return None;
        }
        shadowed.push((self.names.declarations.len(), depth));
        self.names.declarations.push(declaration);
        self.scopes.last_mut()?.push(name);
        Some(())
    }

    fn scoped<R>(&mut self, parse: impl FnOnce(&mut Self) -> Option<R>) -> Option<R> {
        self.scopes.push(Vec::new());
        let result = parse(self)?;
        for name in self.scopes.pop()? {
            self.visible.get_mut(name)?.pop();
        }
        Some(result)
    }

    fn parameters(&mut self) -> Option<()> {
        while self.peek()? != ")" {
            self.skip_attributes()?;
            let name = self.at;
            self.at += 2;
            let kind = if self.peek()? == "ptr" { Kind::Pointer } else { Kind::Value };
            self.skip_to(&[",", ")"])?;
            self.declare(Declaration { kind, name, statement: name..self.at, ty: Some(name + 2..self.at) })?;
            self.at += usize::from(self.peek()? == ",");
        }
        Some(())
    }

    /// From `{` to `}`.
    fn statements(&mut self) -> Option<Vec<Statement>> {
        let mut list = Vec::new();
        self.at += 1;
        while self.peek()? != "}" {
            list.push(self.statement()?);
        }
        self.at += 1;
        Some(list)
    }

    /// A block, and whatever stands before its brace.
    fn block(&mut self) -> Option<Vec<Statement>> {
        self.scan_to(&["{"])?;
        self.scoped(Self::statements)
    }

    fn statement(&mut self) -> Option<Statement> {
        let start = self.at;
        self.skip_attributes()?;
        let (keyword, mut blocks, mut is_movable) = (self.peek()?, Vec::new(), true);
        match keyword {
            "let" | "var" | "const" => is_movable = self.declaration()?,
            "{" | "loop" | "while" | "continuing" => blocks.push(self.block()?),
            "for" => blocks.push(self.scoped(Self::for_loop)?),
            "if" => {
                while blocks.is_empty() || self.peek()? == "else" {
                    blocks.push(self.block()?);
                }
            }
            "switch" => {
                self.scan_to(&["{"])?;
                self.at += 1;
                while self.peek()? != "}" {
                    blocks.push(self.block()?);
                }
                self.at += 1;
            }
            _ => {
                self.scan_to(&[";"])?;
                self.at += 1;
            }
        }
        let inner = blocks.iter().flatten().fold(0, |jumps, statement| jumps | statement.jumps);
        let jumps = match keyword {
            "return" | "discard" => RETURN,
            "break" => BREAK,
            "continue" => CONTINUE,
            "continuing" => inner | CONTINUE,
            "loop" | "while" | "for" => inner & RETURN,
            "switch" => inner & !BREAK,
            _ => inner,
        };
        Some(Statement { tokens: start..self.at, is_movable: is_movable && jumps == 0, blocks, jumps })
    }

    fn for_loop(&mut self) -> Option<Vec<Statement>> {
        self.at += 2;
        if matches!(self.peek()?, "let" | "var" | "const") {
            self.declaration()?;
        }
        self.block()
    }

    /// Gives whether it can move. A pointer cannot be handed back, and a variable with no value yet may be too large
    /// to copy.
    fn declaration(&mut self) -> Option<bool> {
        let (start, keyword) = (self.at, self.peek()?);
        self.at += 1;
        // `var<function>`
        let name = if self.peek()? == "<" { self.at + 3 } else { self.at };
        self.at = name + 1;
        self.scan_to(&["=", ";"])?;
        let ty = (self.peek()? == ";").then_some(name + 2..self.at);
        let initializer = self.at + 1;
        self.scan_to(&[";"])?;
        let kind = match keyword {
            "const" => Kind::Const,
            "var" => Kind::Var,
            _ if self.is_pointer(initializer..self.at) => Kind::Pointer,
            _ => Kind::Value,
        };
        self.at += 1;
        let is_movable = kind != Kind::Pointer && ty.is_none();
        self.declare(Declaration { kind, name, statement: start..self.at, ty })?;
        Some(is_movable)
    }

    /// An expression gives a pointer if it takes an address, or only names a pointer.
    fn is_pointer(&self, expression: Range<usize>) -> bool {
        let mut words = expression.filter(|&at| !matches!(self.tokens[at].text, "(" | ")"));
        let Some(first) = words.next() else { return false };
        let names_pointer =
            self.lookup(first).is_some_and(|local| self.names.declarations[local].kind == Kind::Pointer);
        self.tokens[first].text == "&" || (names_pointer && words.next().is_none())
    }
}
