//! What every pass is given besides the program.

use crate::abi::{Descriptor, Variant};
use crate::ir::{Program, Resource, verify};
use crate::{Change, Flavour, Result, Target};

pub struct Context<'a> {
    pub target: &'a Target,
    /// Whether to emit the guards of the same-answer contract.
    pub guards: bool,
    /// What the launcher provides, or `None` if the code must run without ours.
    pub launcher: Option<&'a Variant>,
    pub report: Vec<Change>,
    pub pass: &'static str,
}

impl<'a> Context<'a> {
    pub fn new(target: &'a Target, guards: bool, launcher: Option<&'a Variant>) -> Self {
        Self { target, guards, launcher, report: Vec::new(), pass: "read" }
    }

    /// Whether the device's own robust access stands in for guards on buffers.
    pub fn device_bounds_buffers(&self) -> bool {
        self.target.has(crate::Feature::RobustBuffers) && !self.has_exact_sizes()
    }

    /// Whether the launcher supplies the size of each bound range. The Kernel flavour has no other way to learn it.
    pub fn has_exact_sizes(&self) -> bool {
        self.target.flavour == Flavour::Kernel || self.launcher.is_some_and(|variant| variant.exact_sizes)
    }

    /// The first of the buffers whose ranges overlap this one's, if the launcher binds them as one.
    pub fn overlap_leader(&self, resource: Resource) -> Option<Descriptor> {
        self.launcher?.overlap_leader((resource.reflected?, resource.first_element))
    }

    /// Runs one pass under its name. Debug builds verify the program after it.
    pub fn run<R>(
        &mut self,
        name: &'static str,
        program: &mut Program,
        pass: impl FnOnce(&mut Program, &mut Self) -> Result<R>,
    ) -> Result<R> {
        let _span = tracing::debug_span!("pass", name).entered();
        self.pass = name;
        let result = pass(program, self)?;
        tracing::trace!(%program);
        if cfg!(debug_assertions) {
            verify::program(program, name)?;
        }
        Ok(result)
    }

    /// Reports `count` changes by the current pass to input that was valid for the target.
    pub fn changed(&mut self, what: &'static str, count: usize) {
        self.note(what, count, false);
    }

    /// Reports `count` changes by the current pass without which the target would have rejected the input.
    pub fn repaired(&mut self, what: &'static str, count: usize) {
        self.note(what, count, true);
    }

    fn note(&mut self, what: &'static str, count: usize, repair: bool) {
        match self.report.iter_mut().find(|change| change.pass == self.pass && change.what == what) {
            Some(change) => change.count += count,
            None if count > 0 => self.report.push(Change { pass: self.pass, what, count, repair }),
            None => {}
        }
    }
}
