//! What a legalization says about its own work.

use std::fmt;

/// One line of a legalization's report.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// The pass that made the change.
    pub pass: &'static str,
    /// What was counted, in the plural.
    pub what: &'static str,
    /// How many.
    pub count: usize,
    /// Whether the target would have rejected the input without it. Other changes simplify, guard or translate.
    pub repair: bool,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} {}", self.pass, self.count, self.what)
    }
}
