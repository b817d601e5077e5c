//! What every pass is given besides the program, and where it leaves what it finds.

use crate::abi::{Descriptor, Layout, Variant};
use crate::ir::analysis::ranges::Known;
use crate::ir::{Resource, SideTable, Value, Var};
use crate::options::Drawing;
use crate::{Change, Error, Features, Flavour, Format, Reflection, Result, Target};

pub struct Context<'a> {
    pub target: &'a Target,
    /// Whether to emit the guards of the same-answer contract.
    pub guards: bool,
    /// What the launcher provides, or `None` if the code must run without ours.
    pub launcher: Option<&'a Variant>,
    pub drawing: Drawing,
    /// The name of the pass that is running.
    pub pass: &'static str,
    pub report: Vec<Change>,
    /// Set by a clean-up whose changes may let another round find more.
    pub may_find_more: bool,
    /// From `reflect` on.
    pub reflection: Option<Reflection>,
    /// The formats that the options give, by index of binding.
    pub image_formats: Vec<(usize, Format)>,
    /// The table of emulated images and samplers, if `lower_images` has made one.
    pub image_table: Option<Var>,
    /// From `bind_interface` on.
    pub layout: Layout,
    /// The ranges of operands, from `guard_bounds` on. A lowering keeps each value, so they stay true.
    pub ranges: SideTable<Value, Vec<Known>>,
    /// What the lowered code uses, from `check` on.
    pub features: Features,
}

impl<'a> Context<'a> {
    pub fn new(target: &'a Target, guards: bool, launcher: Option<&'a Variant>) -> Self {
        Self {
            target,
            guards,
            launcher,
            drawing: Drawing::default(),
            pass: "read",
            report: Vec::new(),
            may_find_more: true,
            reflection: None,
            image_formats: Vec::new(),
            image_table: None,
            layout: Layout::default(),
            ranges: SideTable::default(),
            features: Features::default(),
        }
    }

    pub fn take_reflection(&mut self) -> Result<Reflection> {
        self.reflection.take().ok_or_else(|| Error::internal(self.pass, "`reflect` has not run"))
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
