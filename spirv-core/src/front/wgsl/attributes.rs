//! Recovers the `@align` and `@size` of struct members.
//!
//! naga's IR keeps only the offsets that it made of them, and those are wrong once such a struct lies in another. The
//! arguments are constant expressions, so each is appended to the text as a constant, for naga to evaluate.

use std::fmt::Write;

use naga::{Expression, Literal};
use rustc_hash::FxHashMap;

use super::lexer::tokens;

#[derive(Clone, Copy, Default)]
pub struct MemberAttributes {
    pub align: Option<u32>,
    pub size: Option<u32>,
}

/// By the struct's name and the member's position.
pub type Attributes = FxHashMap<(String, usize), MemberAttributes>;

/// One attribute in the source.
struct Probe<'a> {
    structure: &'a str,
    member: usize,
    is_align: bool,
    /// With its parentheses.
    argument: &'a str,
}

pub struct Probes<'a> {
    all: Vec<Probe<'a>>,
    /// Starts the name of each constant, and no name in the source.
    prefix: &'a str,
}

impl<'a> Probes<'a> {
    pub fn find(source: &'a str, prefix: &'a str) -> Self {
        let (mut all, mut recent) = (Vec::new(), [""; 2]);
        let (mut structure, mut member, mut open, mut attribute) = (None, 0, 0usize, None);
        for token in tokens(source) {
            match (recent, token.text) {
                (["struct", name], "{") => (structure, member) = (Some(name), 0),
                (_, "}") => structure = None,
                (_, ":") => member += 1,
                (["@", name @ ("align" | "size")], "(") => (open, attribute) = (1, Some((name, token.start))),
                (_, "(") => open += 1,
                (_, ")") => open = open.saturating_sub(1),
                _ => {}
            }
            if let (Some(structure), Some((name, start))) = (structure, attribute.take_if(|_| open == 0)) {
                let argument = &source[start..token.start + 1];
                all.push(Probe { structure, member, is_align: name == "align", argument });
            }
            recent = [recent[1], token.text];
        }
        Self { all, prefix }
    }

    /// The text to append to the source.
    pub fn declarations(&self) -> String {
        let mut text = String::new();
        for (number, probe) in self.all.iter().enumerate() {
            // Writing to a string cannot fail.
            let _ = write!(text, "\nconst {}{number} = u32{};", self.prefix, probe.argument);
        }
        text
    }

    /// Reads the values from the module that the lengthened text became.
    pub fn evaluate(&self, module: &naga::Module) -> Attributes {
        let mut attributes = Attributes::default();
        for (_, constant) in module.constants.iter() {
            let number = constant.name.as_ref().and_then(|name| name.strip_prefix(self.prefix)?.parse::<usize>().ok());
            let Some(probe) = number.map(|number| &self.all[number]) else { continue };
            let mut init = constant.init;
            while let Expression::Constant(other) = module.global_expressions[init] {
                init = module.constants[other].init;
            }
            if let Expression::Literal(Literal::U32(value)) = module.global_expressions[init] {
                let member = attributes.entry((probe.structure.to_owned(), probe.member)).or_default();
                *(if probe.is_align { &mut member.align } else { &mut member.size }) = Some(value);
            }
        }
        attributes
    }
}
