//! A look at the compiler's work after each pass.

use std::fmt;

use super::table::{LOWER, REFERENCE, Step, UNDERSTAND};
use crate::ir::Program;

/// The program as one pass has left it. It prints as the compiler's IR, whose form may change in any release.
pub struct PassTrace<'a> {
    pub(super) pass: &'static str,
    pub(super) ran: bool,
    pub(super) program: &'a Program,
}

impl PassTrace<'_> {
    /// The name of the pass. Some passes run more than once.
    pub fn pass(&self) -> &'static str {
        self.pass
    }

    /// Whether the pass ran. It is skipped if the target does not need it, or the program has nothing for it.
    pub fn ran(&self) -> bool {
        self.ran
    }

    /// The name of every pass, each once.
    pub fn passes() -> Vec<&'static str> {
        let mut names = Vec::new();
        for step in [UNDERSTAND, LOWER, REFERENCE].into_iter().flatten() {
            let passes = match step {
                Step::Run(pass) => std::slice::from_ref(pass),
                Step::Repeat(_, _, passes) => passes,
            };
            for pass in passes {
                if !names.contains(&pass.name) {
                    names.push(pass.name);
                }
            }
        }
        names
    }
}

impl fmt::Display for PassTrace<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.program.fmt(f)
    }
}
