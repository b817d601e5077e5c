//! What can be learnt about a program without changing it.
//!
//! The analyses that many passes share are methods of [`Program`], and are cached until an instruction or a body
//! changes. The [`Census`] is kept up to date instead, so that a pass with nothing to do costs no walk at all.

mod census;
pub mod locals;
pub mod provenance;
pub mod ranges;
mod signatures;

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

pub use self::census::Census;
use self::provenance::Provenance;
pub use self::signatures::{Signature, signatures};
use super::{Key, Program, Stmt, Value, Var, walk};
use crate::Result;

#[derive(Clone, Debug, Default)]
pub(super) struct Cache {
    /// The others are derived from this one, so they are empty whenever it is.
    instructions: OnceLock<Instructions>,
    used_variables: OnceLock<Vec<Var>>,
    provenance: OnceLock<Result<Arc<Provenance>>>,
}

impl Cache {
    #[inline]
    pub fn clear(&mut self) {
        if self.instructions.get().is_some() {
            *self = Self::default();
        }
    }
}

/// The instructions of the entry point in order, and then those of each function. Cloning is cheap, and the program
/// may change while they are used.
#[derive(Clone, Debug)]
pub struct Instructions {
    all: Arc<Vec<Value>>,
    in_entry: usize,
}

impl Instructions {
    pub fn in_entry(&self) -> &[Value] {
        &self.all[..self.in_entry]
    }
}

impl Deref for Instructions {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.all
    }
}

impl IntoIterator for Instructions {
    type Item = Value;
    type IntoIter = IntoIter;

    fn into_iter(self) -> IntoIter {
        IntoIter { all: self.all, next: 0 }
    }
}

pub struct IntoIter {
    all: Arc<Vec<Value>>,
    next: usize,
}

impl Iterator for IntoIter {
    type Item = Value;

    #[inline]
    fn next(&mut self) -> Option<Value> {
        let value = *self.all.get(self.next)?;
        self.next += 1;
        Some(value)
    }
}

impl Program {
    pub fn instructions(&self) -> Instructions {
        let list = || {
            let mut all = Vec::with_capacity(self.insts.len());
            let mut in_entry = None;
            for body in self.bodies() {
                walk(body, &mut |stmt| {
                    if let Stmt::Inst(value) = stmt {
                        all.push(*value);
                    }
                });
                in_entry.get_or_insert(all.len());
            }
            Instructions { all: Arc::new(all), in_entry: in_entry.unwrap_or(0) }
        };
        self.cache.instructions.get_or_init(list).clone()
    }

    /// The variables that the code names, in order of declaration.
    pub fn used_variables(&self) -> Vec<Var> {
        let list = || {
            let mut used = vec![false; self.variables.len()];
            for var in self.instructions().iter().filter_map(|&value| self[value].op.variable()) {
                used[var.index()] = true;
            }
            self.variables.keys().filter(|var| used[var.index()]).collect()
        };
        self.cache.used_variables.get_or_init(list).clone()
    }

    /// What each pointer may point into.
    pub fn provenance(&self) -> Result<Arc<Provenance>> {
        self.cache.provenance.get_or_init(|| Provenance::of(self).map(Arc::new)).clone()
    }
}
