//! The interface of a vertex or a fragment shader.
//!
//! Each `Input` and `Output` variable is read as a private one. Once the body shows which are used, code goes before it
//! that fills the inputs, and code after it that hands over the outputs.

mod fragment;
mod leaves;

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{BuiltIn, Decoration, StorageClass};

use self::leaves::Leaf;
use super::Reader;
use super::access::{self, Place};
use super::types::Ty;
use super::values::View;
use crate::ir::{AccessFlags, Bound, Builder, Builtin, Key, Op, Value};
use crate::spv::Instruction;
use crate::{Error, Result, Semantic, Stage, StageBuiltin, Varying};

#[derive(Default)]
pub struct Interface {
    /// The variables that the entry point lists.
    listed: FxHashSet<u32>,
    variables: Vec<InterfaceVariable>,
    /// The inputs that have joined the program, by variable and leaf.
    inputs: FxHashMap<(usize, usize), crate::ir::Input>,
    /// The booleans that say whether the invocation is a helper.
    helper_flags: Vec<Value>,
}

struct InterfaceVariable {
    id: u32,
    is_output: bool,
    is_initialized: bool,
    address: Value,
    ty: Rc<Ty>,
    /// An error counts only if the variable is used.
    leaves: Result<Rc<[Leaf]>>,
}

/// The bytes of a variable at which the body's pointers into it start.
#[derive(Default)]
struct Uses {
    offsets: Vec<u32>,
    anywhere: bool,
}

impl Uses {
    fn reach(&self, leaf: &Leaf) -> bool {
        self.anywhere || self.offsets.iter().any(|offset| leaf.bytes.contains(offset))
    }
}

/// Where the body starts.
pub struct BodyStart {
    statement: usize,
    instruction: usize,
}

fn place(b: &mut Builder, address: Value, offset: u32) -> Place {
    Place::new(address, View::default(), AccessFlags::default()).advanced(b, offset)
}

impl Interface {
    pub fn new(listed: &[u32]) -> Self {
        Self { listed: listed.iter().copied().collect(), ..Self::default() }
    }
}

impl Reader<'_, '_> {
    /// Whether the variable is an input or an output of this stage. A subgroup's builtins are read as in a kernel.
    pub fn is_interface_variable(&self, id: u32, class: StorageClass) -> bool {
        let builtin = self.index.decoration(id, None, Decoration::BuiltIn).and_then(BuiltIn::from_u32);
        let of_subgroup = builtin.and_then(Builtin::from_spirv).is_some_and(|builtin| {
            builtin.needs_subgroups() && !matches!(builtin, Builtin::SubgroupId | Builtin::NumSubgroups)
        });
        let is_stage = self.b.program.stage != Stage::Compute;
        let is_builtin = self.index.has(id, Decoration::BuiltIn);
        is_stage && !of_subgroup && (is_builtin || matches!(class, StorageClass::Input | StorageClass::Output))
    }

    pub fn add_interface_variable(&mut self, inst: &Instruction, address: Value, ty: Rc<Ty>) -> Result<()> {
        let (id, is_output) = (inst.word(1)?, inst.word(2)? == StorageClass::Output as u32);
        let leaves: Result<Rc<[Leaf]>> = self.leaves(inst, &ty, is_output).map(Rc::from);
        if let Ok([leaf]) = leaves.as_deref()
            && leaf.varying.builtin() == Some(StageBuiltin::HelperInvocation)
        {
            self.interface.helper_flags.push(address);
        }
        let is_initialized = inst.optional(3).is_some() && inst.op == spirv::Op::Variable;
        self.interface.variables.push(InterfaceVariable { id, is_output, is_initialized, address, ty, leaves });
        Ok(())
    }

    pub fn start_body(&mut self) -> BodyStart {
        if self.b.program.stage == Stage::Fragment {
            self.add_helper_flag();
        }
        BodyStart { statement: self.b.list.len(), instruction: self.b.program.insts.len() }
    }

    /// Puts the inputs before the body, and the outputs after it.
    pub fn connect_interface(&mut self, start: BodyStart) -> Result<()> {
        let uses = self.uses(start.instruction);
        let (body, mut ending) = (self.b.list.split_off(start.statement), Vec::new());
        self.b.origin = Key::new(0);
        for (at, uses) in uses.iter().enumerate() {
            let InterfaceVariable { id, is_output, is_initialized, address, .. } = self.interface.variables[at];
            let is_used = uses.anywhere || !uses.offsets.is_empty();
            let leaves = match self.interface.variables[at].leaves.clone() {
                Ok(leaves) if is_used || self.interface.listed.contains(&id) => leaves,
                Err(error) if is_used => return Err(error),
                _ => continue,
            };
            for (number, leaf) in leaves.iter().enumerate() {
                self.spend(leaf.elements.len())?;
                if !is_output {
                    let input = self.join_input(at, number, leaf);
                    leaf.fill(&mut self.b, address, |b, element| b.input(input, element));
                    continue;
                }
                // The next stage may ask for any location, but a builtin acts by being declared.
                let is_written = uses.reach(leaf) || is_initialized && leaves.len() == 1;
                if leaf.varying.builtin().is_some_and(|builtin| builtin != StageBuiltin::Position && !is_written) {
                    continue;
                }
                if !is_initialized {
                    set_default(&mut self.b, address, leaf);
                }
                ending.extend(self.b.nested(|b| hand_over(b, address, leaf)).0);
            }
        }
        self.b.list.extend(body);
        self.b.list.extend(ending);
        let interface = &self.b.program.interface;
        check_overlaps("inputs", interface.inputs.iter().map(|(_, varying)| varying))?;
        check_overlaps("outputs", interface.outputs.iter().map(|(_, varying)| varying))
    }

    fn join_input(&mut self, variable: usize, number: usize, leaf: &Leaf) -> crate::ir::Input {
        let inputs = &mut self.b.program.interface.inputs;
        *self.interface.inputs.entry((variable, number)).or_insert_with(|| {
            // Several variables may read one builtin.
            let is_same = |known: &Varying| known.builtin().is_some() && known.semantic == leaf.varying.semantic;
            match inputs.keys().find(|&input| is_same(&inputs[input])) {
                Some(known) => {
                    inputs[known].length = inputs[known].length.max(leaf.varying.length);
                    known
                }
                None => inputs.push(leaf.varying.clone()),
            }
        })
    }

    /// How the instructions from `first` on use each variable's address.
    fn uses(&self, first: usize) -> Vec<Uses> {
        let (program, variables) = (&*self.b.program, &self.interface.variables);
        let by_address: FxHashMap<Value, usize> = variables.iter().map(|variable| variable.address).zip(0..).collect();
        let mut all: Vec<Uses> = variables.iter().map(|_| Uses::default()).collect();
        for (_, inst) in program.insts.iter().skip(first) {
            for &at in inst.args.iter().filter_map(|arg| by_address.get(arg)) {
                let offset = match inst.op {
                    Op::Load(_) | Op::Store(_) | Op::Offset { bound: Bound::Array(_), .. } => Some(0),
                    Op::Offset { stride, .. } => {
                        program.constant(inst.args[1]).map(|index| (index as u32).saturating_mul(stride))
                    }
                    _ => None,
                };
                all[at].anywhere |= offset.is_none();
                all[at].offsets.extend(offset);
            }
        }
        all
    }
}

impl Leaf {
    /// Stores a value in each of its elements, within the variable at `address`.
    fn fill(&self, b: &mut Builder, address: Value, mut value: impl FnMut(&mut Builder, u8) -> Value) {
        for (element, &offset) in (0..).zip(&self.elements) {
            let (value, place) = (value(b, element), place(b, address, offset));
            access::store(b, place, &self.ty, &[value]);
        }
    }
}

/// On a path that does not write one of these builtins, it has no effect. Every other output starts as zeros.
fn set_default(b: &mut Builder, address: Value, leaf: &Leaf) {
    let value = match leaf.varying.builtin() {
        Some(StageBuiltin::PointSize) => b.float(crate::ir::Type::F32, 1.0),
        Some(StageBuiltin::SampleMask) => b.u32(u32::MAX),
        Some(StageBuiltin::FragDepth) => {
            let place = b.stage_input(StageBuiltin::FragCoord);
            b.extract(place, 2)
        }
        _ => return,
    };
    leaf.fill(b, address, |_, _| value);
}

fn hand_over(b: &mut Builder, address: Value, leaf: &Leaf) {
    let output = b.program.interface.outputs.push(Varying { used: true, ..leaf.varying.clone() });
    for (element, &offset) in (0..).zip(&leaf.elements) {
        let place = place(b, address, offset);
        let value = access::load(b, place, &leaf.ty)[0];
        b.output(output, element, value);
    }
}

/// No target takes two values in one place.
fn check_overlaps<'a>(kind: &str, all: impl Iterator<Item = &'a Varying>) -> Result<()> {
    let mut taken = FxHashMap::<Semantic, &Varying>::default();
    for varying in all {
        let words = u32::from(varying.lanes) * if varying.element.size() == 8 { 2 } else { 1 };
        let places: Vec<Semantic> = match varying.semantic {
            Semantic::Location { location, component, index } => (component..component + words)
                .map(|word| Semantic::Location { location: location + word / 4, component: word % 4, index })
                .collect(),
            builtin => vec![builtin],
        };
        if let Some(other) = places.into_iter().find_map(|place| taken.insert(place, varying)) {
            let subject = format!("the {kind} {} and {}", other.describe(), varying.describe());
            return Err(Error::unsupported(subject, "they overlap; give each a place of its own", None));
        }
    }
    Ok(())
}
