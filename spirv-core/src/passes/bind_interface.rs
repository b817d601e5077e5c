//! Settles how the code is launched: a slot for each buffer, and one block for the push constants and for whatever
//! else the launcher supplies. Needs `retype`. Afterwards `ByteSize` and `BufferAddress` are gone, and so is `Length`
//! where sizes are exact.
//!
//! ```text
//! workgroup_id.x    =>    workgroup_id.x + push.group_origin_x        in one piece of a split dispatch
//! ```

use std::collections::BTreeMap;

use super::Context;
use super::reflect::{effect, image_type, kind_of};
use crate::abi::layout;
use crate::abi::{Hidden, Layout};
use crate::ir::Handle;
use crate::ir::{
    AccessFlags, Builder, Builtin, Member, Op, Program, Resource, Rewrite, Scalar, Shape, ShapeKind, repair_scopes,
};
use crate::ir::{SideTable, Space, Type, Value, Var, Variable};
use crate::{Access, BindingKind, Error, Flavour, Result, Slot, SlotSource, Stage};
use crate::{ImageClass, ImageType, ImageUse};

/// The bind groups, and the bindings in each, that every WebGPU implementation has.
const WEBGPU_BINDINGS: (u32, u32) = (4, 1000);

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let (mut slots, mut variables) = slots(program, cx);
    let mut slot_of = SideTable::<Var, u32>::default();
    for (slot, views) in (0..).zip(&variables) {
        for &var in views {
            slot_of[var] = slot;
        }
    }

    let used = program.used_variables().into_iter().find(|&var| program[var].space == Space::Push);
    let empty =
        || Variable::new(Some("launch".into()), Space::Push, Shape::structure(Some("Launch".into()), Vec::new()));
    let var = used.unwrap_or_else(|| program.variables.push(empty()));
    let mut block =
        Block { var, is_packed: cx.target.flavour == Flavour::Kernel, hidden: Vec::new(), values: Vec::new() };
    // Without a launcher of ours, only the Kernel flavour takes anything but its own constants.
    if cx.launcher.is_some() || cx.has_exact_sizes() {
        read_from_block(program, cx, &mut block, &slot_of)?;
    }

    let is_used = used.is_some() || !block.hidden.is_empty();
    let block_size =
        if is_used { program[block.var].shape.size.max(program[block.var].size).next_multiple_of(4) } else { 0 };
    if is_used && (block_size > cx.target.limits.push_constant_size || !layout::fits(&program[block.var], cx.target)) {
        slots.push(move_to_buffer(program, cx, block.var, block_size));
        variables.push(vec![block.var]);
        cx.changed("blocks of push constants moved to a buffer", 1);
    }
    match program.stage {
        Stage::Compute => number(&mut slots, cx),
        stage => number_for_stage(&mut slots, stage, cx)?,
    }
    let writes_an_alias =
        slots.iter().zip(&variables).any(|(slot, views)| slot.access.write && program[views[0]].aliased);
    for (slot, views) in slots.iter().zip(&variables) {
        let is_coherent = views.iter().any(|&var| program[var].coherent);
        let is_ordered = views.iter().any(|&var| program[var].ordered);
        for &var in views {
            let variable = &mut program[var];
            (variable.coherent, variable.ordered) = (is_coherent, is_ordered);
            variable.aliased = variable.aliased && writes_an_alias || slot.access.write && views.len() > 1;
            // A driver may take what is declared read-only to be constant.
            (variable.readable, variable.writable) = (slot.access.read, slot.access.write || variable.aliased);
            if let Some(resource) = &mut variable.resource {
                (resource.set, resource.binding) = (slot.set, slot.binding);
            }
        }
    }
    check_counts(&slots, cx)?;
    let has_table = slots.iter().any(|slot| slot.source == SlotSource::ImageTable);
    let image_table = if has_table { std::mem::take(&mut cx.layout.image_table) } else { Vec::new() };
    cx.layout = Layout { slots, block_size, hidden: block.hidden, image_table, ..Layout::default() };
    Ok(())
}

/// Adds a last slot for a buffer of the launcher's own, which the code uses only through atomics.
pub fn add_launcher_buffer(
    program: &mut Program,
    layout: &mut Layout,
    name: &str,
    shape: std::sync::Arc<Shape>,
    source: SlotSource,
) -> Var {
    let min_size = shape.size + shape.runtime_array().map_or(0, |(_, stride)| stride);
    let mut variable = Variable::new(Some(name.into()), Space::Storage, shape);
    let (set, binding, max_size) = (0, layout.slots.len() as u32, u32::MAX);
    variable.resource = Some(Resource { set, binding, reflected: None, first_element: 0, array: None, max_size });
    variable.atomic = true;
    let (kind, access) = (BindingKind::Storage, Access { read: true, write: true });
    layout.slots.push(Slot { set, binding, min_size, ..Slot::new(kind, access, source) });
    program.variables.push(variable)
}

/// Replaces each instruction whose value the launcher supplies with a word of the block.
fn read_from_block(
    program: &mut Program,
    cx: &Context,
    block: &mut Block,
    slot_of: &SideTable<Var, u32>,
) -> Result<()> {
    let mut prologue = Vec::new();
    let (exact_sizes, split) = (cx.has_exact_sizes(), cx.launcher.is_some_and(|variant| variant.split));
    program.rewrite(|b, _, inst| {
        // Each word is loaded once, at the start, where it is uniform and in scope everywhere.
        let mut word = |b: &mut Builder, hidden| {
            let (stmts, value) = b.nested(|b| block.word(b, hidden));
            prologue.extend(stmts);
            value
        };
        let mut axes = |b: &mut Builder, hidden: fn(u8) -> Hidden| {
            let lanes = [0, 1, 2].map(|axis| word(b, hidden(axis)));
            b.construct(&lanes)
        };
        Ok(Rewrite::Replace(match inst.op {
            Op::Builtin(Builtin::NumWorkgroups) if split => axes(b, Hidden::GroupCount),
            Op::Builtin(builtin @ (Builtin::WorkgroupId | Builtin::GlobalInvocationId)) if split => {
                let [x, y, z] =
                    if builtin == Builtin::WorkgroupId { [1; 3] } else { b.program.workgroup_size.map(u64::from) };
                let (origin, scale) = (axes(b, Hidden::GroupOrigin), b.program.intern(inst.ty, [x, y, z, 0]));
                let (native, start) = (b.emit(inst.op, inst.ty, &[]), b.mul(origin, scale));
                b.add(native, start)
            }
            Op::ByteSize(var) => word(b, Hidden::ByteSize(slot_of[var])),
            Op::FirstWord(var) => word(b, Hidden::FirstWord(slot_of[var])),
            Op::BufferAddress(var) => {
                let halves = [Hidden::AddressLow, Hidden::AddressHigh].map(|half| word(b, half(slot_of[var])));
                let halves = b.construct(&halves);
                b.bitcast(halves, Type::I64)
            }
            Op::Length(var) if exact_sizes => {
                let size = word(b, Hidden::ByteSize(slot_of[var]));
                let (offset, stride) = b.program[var].shape.runtime_array().unwrap_or((0, 1));
                // A word that is only partly bound still holds bytes of the range.
                let slack = if b.program[var].padded { stride - 1 } else { 0 };
                let size = b.with_constant(Builder::add, size, slack.into());
                layout::elements_within(b, size, offset, stride)
            }
            _ => return Ok(Rewrite::Keep),
        }))
    })?;
    program.entry_mut().splice(0..0, prologue);
    if program.has_functions() {
        repair_scopes(program);
    }
    Ok(())
}

struct Block {
    var: Var,
    /// Whether the members become separate arguments, so that no rule of layout applies.
    is_packed: bool,
    hidden: Vec<(u32, Hidden)>,
    values: Vec<Value>,
}

impl Block {
    fn word(&mut self, b: &mut Builder, hidden: Hidden) -> Value {
        if let Some(at) = self.hidden.iter().position(|known| known.1 == hidden) {
            return self.values[at];
        }
        let variable = &mut b.program[self.var];
        let (name, mut members) = match &variable.shape.kind {
            ShapeKind::Struct { name, members } => (name.clone(), members.clone()),
            _ => (None, Vec::new()),
        };
        // Nothing may lie in the padding that rounds an array or a struct up to its alignment.
        let ends_plainly =
            members.iter().max_by_key(|member| member.offset).is_none_or(|last| last.shape.value_type().is_some());
        let offset = variable.shape.size.max(variable.size).next_multiple_of(if ends_plainly || self.is_packed {
            4
        } else {
            32
        });
        let label = match hidden {
            Hidden::ByteSize(slot) => format!("size_{slot}"),
            Hidden::FirstWord(slot) => format!("first_word_{slot}"),
            Hidden::AddressLow(slot) => format!("address_low_{slot}"),
            Hidden::AddressHigh(slot) => format!("address_high_{slot}"),
            Hidden::GroupOrigin(axis) => format!("group_origin_{axis}"),
            Hidden::GroupCount(axis) => format!("group_count_{axis}"),
        };
        members.push(Member { name: Some(label), offset, shape: Shape::data(Type::I32, false) });
        let member = members.len() as u32 - 1;
        variable.shape = Shape::structure(name, members);
        let member = b.u32(member);
        let pointer = b.emit(Op::Element(self.var), Type::Pointer, &[member]);
        let value = b.emit(Op::Load(AccessFlags { align_log2: 2, ..AccessFlags::default() }), Type::I32, &[pointer]);
        self.hidden.push((offset, hidden));
        self.values.push(value);
        value
    }
}

/// The slots, still with the module's own numbers, and the variables that view each.
fn slots(program: &Program, cx: &Context) -> (Vec<Slot>, Vec<Vec<Var>>) {
    let (accesses, uses) = accesses(program);
    let mut found: BTreeMap<(usize, u32, View), (Slot, Vec<Var>)> = BTreeMap::new();
    for var in program.used_variables() {
        let variable = &program[var];
        let Some(Resource { set, binding, reflected: Some(index), first_element, array, max_size }) = variable.resource
        else {
            continue;
        };
        // Ahead of time, Vulkan lets variables of any types share a descriptor.
        let shares = cx.launcher.is_none() && cx.target.flavour == Flavour::Shader;
        let view = match variable.handle().filter(|_| !shares) {
            Some(Handle::Image(image)) => View::Image(array.is_none(), image),
            Some(Handle::Sampler { compares }) => View::Sampler(array.is_none(), compares),
            _ => View::Whole,
        };
        let (slot, views) = found.entry((index, first_element, view)).or_insert_with(|| {
            let (kind, source) = (kind_of(variable), SlotSource::Binding { index, element: first_element });
            let access = Access {
                read: false,
                write: kind == BindingKind::Storage && cx.launcher.is_some_and(|variant| variant.aliased),
            };
            (Slot { set, binding, count: Some(0), max_size, ..Slot::new(kind, access, source) }, Vec::new())
        });
        slot.count = slot.count.zip(array.unwrap_or(Some(1))).map(|(most, count)| most.max(count));
        slot.access =
            Access { read: slot.access.read || accesses[var].read, write: slot.access.write || accesses[var].write };
        (slot.min_size, slot.max_size) = (slot.min_size.max(declared_size(variable, cx)), slot.max_size.min(max_size));
        slot.image_use = slot.image_use.or(uses[var]);
        views.push(var);
    }
    for (slot, views) in found.values_mut() {
        let variables: Vec<&Variable> = views.iter().map(|&var| &program[var]).collect();
        slot.image = image_type(&variables).or(variables[0].emulates);
        if variables[0].space == Space::Handle {
            slot.kind = if slot.image.is_some() { BindingKind::Image } else { slot.kind };
            // To be asked for its size, an image must be declared with some access.
            slot.access.read |= !slot.access.write;
        }
    }
    let (mut slots, mut variables): (Vec<_>, Vec<_>) = found.into_values().unzip();
    if let Some(table) = cx.image_table.filter(|table| program.used_variables().contains(table)) {
        slots.push(image_table_slot(&program[table]));
        variables.push(vec![table]);
    }
    (slots, variables)
}

/// Tells apart the slots of one binding. An array comes before its elements, and an image before its sampler.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum View {
    Whole,
    Image(bool, ImageType),
    Sampler(bool, bool),
}

pub fn image_table_slot(table: &Variable) -> Slot {
    Slot {
        min_size: table.size,
        ..Slot::new(BindingKind::Uniform, Access { read: true, write: false }, SlotSource::ImageTable)
    }
}

/// The size of the declared type, with one element of a run-time array. WebGPU rounds a struct up to its alignment.
fn declared_size(variable: &Variable, cx: &Context) -> u32 {
    let tail = variable.shape.runtime_array().map_or(0, |(offset, stride)| offset.saturating_add(stride));
    let mut align = 1;
    if cx.target.flavour == Flavour::Wgsl {
        variable.shape.any(&mut |shape| {
            align = align.max(shape.value_type().map_or(1, |ty| ty.bytes().next_power_of_two()));
            false
        });
    }
    let size = if variable.space == Space::Handle { 0 } else { variable.shape.size.max(tail) };
    size.checked_next_multiple_of(align).unwrap_or(size)
}

fn accesses(program: &Program) -> (SideTable<Var, Access>, SideTable<Var, ImageUse>) {
    let (mut accesses, mut uses): (SideTable<Var, Access>, SideTable<Var, ImageUse>) = Default::default();
    for value in program.instructions() {
        let inst = &program[value];
        match inst.op {
            Op::Length(var) | Op::ByteSize(var) => accesses[var].read = true,
            Op::Image(op) => {
                for var in inst
                    .args
                    .iter()
                    .take(2)
                    .filter_map(|&arg| program[arg].op.variable().filter(|_| program[arg].ty == Type::Handle))
                {
                    uses[var] = uses[var].or(op.uses());
                }
            }
            Op::BufferAddress(var) => accesses[var] = Access { read: true, write: true },
            _ => {}
        }
        let effect = effect(program, inst.op);
        if !effect.read && !effect.write {
            continue;
        }
        for var in inst
            .args
            .iter()
            .filter_map(|&arg| if let Op::Element(var) | Op::Handle(var) = program[arg].op { Some(var) } else { None })
        {
            accesses[var] =
                Access { read: accesses[var].read || effect.read, write: accesses[var].write || effect.write };
        }
    }
    (accesses, uses)
}

fn move_to_buffer(program: &mut Program, cx: &Context, var: Var, size: u32) -> Slot {
    let variable = &mut program[var];
    variable.space = Space::Uniform;
    let has_narrow_scalars = variable.shape.any_scalar(|scalar| scalar.bits() < Scalar::I32.bits());
    if size > cx.target.limits.uniform_binding_size.min(16 << 10)
        || has_narrow_scalars
        || !layout::fits(variable, cx.target)
    {
        variable.space = Space::Storage;
    }
    variable.resource =
        Some(Resource { set: 0, binding: 0, reflected: None, first_element: 0, array: None, max_size: u32::MAX });
    let (kind, access) = (kind_of(variable), Access { read: true, write: false });
    let min_size = declared_size(variable, cx).max(size).next_multiple_of(16);
    Slot { min_size, ..Slot::new(kind, access, SlotSource::PushConstants) }
}

/// Keeps the module's numbers where a user binds the buffers, and gives new slots the first free ones.
fn number(slots: &mut [Slot], cx: &Context) {
    // The first slot of a binding keeps its number.
    let mut last_index = None;
    let mut is_new = |slot: &Slot| match slot.source {
        SlotSource::Binding { index, element } => last_index.replace(index) == Some(index) || element != 0,
        _ => true,
    };
    let mut next_free = BTreeMap::<u32, u32>::new();
    for slot in slots.iter().filter(|slot| matches!(slot.source, SlotSource::Binding { .. })) {
        let next = next_free.entry(slot.set).or_default();
        *next = slot.binding.saturating_add(1).max(*next);
    }
    for slot in slots.iter_mut().filter(|slot| is_new(slot)) {
        let next = next_free.entry(slot.set).or_default();
        (slot.binding, *next) = (*next, next.saturating_add(1));
    }
    let (sets, bindings) = if cx.target.flavour == Flavour::Wgsl { WEBGPU_BINDINGS } else { (u32::MAX, u32::MAX) };
    let is_beyond = slots.iter().any(|slot| slot.set >= sets || slot.binding >= bindings);
    if cx.launcher.is_some() || cx.target.flavour == Flavour::Kernel || is_beyond {
        for (binding, slot) in (0..).zip(slots) {
            (slot.set, slot.binding) = (0, binding);
        }
    }
}

/// The stages of a pipeline share their sets but are legalized apart, so a new slot cannot take a number merely because
/// this module leaves it free. Each stage counts down from WebGPU's last binding: a vertex shader takes the odd numbers,
/// and a fragment shader the even ones. Its push constants come first.
fn number_for_stage(slots: &mut [Slot], stage: Stage, cx: &Context) -> Result<()> {
    let (sets, bindings) = if cx.target.flavour == Flavour::Wgsl { WEBGPU_BINDINGS } else { (u32::MAX, u32::MAX) };
    let (mut taken, mut new) = (std::collections::BTreeSet::new(), Vec::new());
    for slot in slots {
        let is_own = matches!(slot.source, SlotSource::Binding { element: 0, .. });
        if !is_own || slot.set >= sets || slot.binding >= bindings || !taken.insert((slot.set, slot.binding)) {
            new.push(slot);
        }
    }
    new.sort_by_key(|slot| slot.source != SlotSource::PushConstants);
    let (count, last) = (new.len(), WEBGPU_BINDINGS.1 - 1 - u32::from(stage == Stage::Fragment));
    let mut free = BTreeMap::new();
    for slot in new {
        slot.set = if slot.set < sets { slot.set } else { 0 };
        let numbers = free.entry(slot.set).or_insert_with(|| (0..=last).rev().step_by(2));
        slot.binding = numbers.find(|&binding| !taken.contains(&(slot.set, binding))).ok_or_else(|| {
            Error::limit("the number of bindings that a shader gains", count as u64, (WEBGPU_BINDINGS.1 / 2).into())
        })?;
    }
    Ok(())
}

pub fn check_counts(slots: &[Slot], cx: &Context) -> Result<()> {
    let count = |kind| -> usize {
        slots.iter().filter(|slot| slot.kind == kind).map(|slot| slot.count.unwrap_or(1) as usize).sum()
    };
    let limits = &cx.target.limits;
    Error::check_limit("the number of storage buffers", count(BindingKind::Storage), limits.storage_buffers as usize)?;
    let both = count(BindingKind::Storage) + count(BindingKind::Uniform);
    Error::check_limit("the number of storage and uniform buffers together", both, limits.buffers as usize)?;
    let images = |storage: bool| -> usize {
        let is_wanted = |slot: &&Slot| {
            slot.kind == BindingKind::Image && slot.image.is_some_and(|it| (it.class == ImageClass::Storage) == storage)
        };
        slots.iter().filter(is_wanted).map(|slot| slot.count.unwrap_or(1) as usize).sum()
    };
    Error::check_limit("the number of sampled images", images(false), limits.sampled_images as usize)?;
    Error::check_limit("the number of storage images", images(true), limits.storage_images as usize)?;
    Error::check_limit("the number of samplers", count(BindingKind::Sampler), limits.samplers as usize)?;
    Error::check_limit("the number of uniform buffers", count(BindingKind::Uniform), limits.uniform_buffers as usize)
}
