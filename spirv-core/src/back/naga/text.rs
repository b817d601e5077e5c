//! The module as WGSL: what naga prints, after the directives that browsers need and a summary of what to bind.

use naga::back::wgsl::{WriterFlags, write_string};
use naga::{Binding, BuiltIn, Expression};

use super::{Code, names};
use crate::abi::Layout;
use crate::host::HAS_THREADS;
use crate::{BindingKind, Change, Error, Reflection, Result, Slot, SlotSource, StageBuiltin};
use crate::{Dimension, ImageClass, ImageType, TableEntry, TableEntryKind, Texel};

/// What browsers ask for and naga does not write. Subgroup operations in divergent code act on the active invocations.
const SUBGROUPS: &str = "enable subgroups;\ndiagnostic(off, subgroup_uniformity);\n\n";

/// naga does not print the module's filter.
const DERIVATIVES: &str = "diagnostic(off, derivative_uniformity);\n";

/// naga recurses over nested statements, and a caller's thread may have little stack.
/// WebAssembly commits all of it, and its engine's own stack would run out long before the larger size.
const STACK_BYTES: usize = if HAS_THREADS { 64 << 20 } else { 4 << 20 };

impl Code {
    pub fn wgsl(
        &self,
        layout: &Layout,
        draw_constants: &[(StageBuiltin, u32)],
        reflection: &Reflection,
        report: &[Change],
    ) -> Result<String> {
        let mut code = stacker::grow(STACK_BYTES, || write_string(&self.module, &self.info, WriterFlags::empty()))
            .map_err(|error| Error::internal("write_naga", error.to_string()))?;
        // naga ends a name in an underscore if it would end in a digit.
        let name = self.entry_point();
        if !name.ends_with('_') {
            code = code.replacen(&format!("fn {name}_("), &format!("fn {name}("), 1);
        }
        let directives = if self.uses_subgroups() { SUBGROUPS } else { "" };
        let entries = layout.image_table.iter().map(|entry| describe_entry(entry, reflection));
        let slots: String = layout.slots.iter().map(|slot| describe(slot, reflection)).chain(entries).collect();
        let hidden = |(builtin, offset): &(_, _)| {
            format!("// Write the draw's {builtin:?} at byte {offset} of the push constants\n")
        };
        let slots = slots + &draw_constants.iter().map(hidden).collect::<String>();
        if self.module.diagnostic_filter_leaf.is_some() {
            code.insert_str(0, DERIVATIVES);
        }
        let exceeded = report.iter().filter(|change| change.pass == "webgpu_limits");
        let limits: String = exceeded.map(|change| format!("// Needs {} {}\n", change.count, change.what)).collect();
        Ok(format!("// Entry point: {name}\n{slots}{limits}\n{directives}{code}"))
    }

    fn uses_subgroups(&self) -> bool {
        use BuiltIn::{NumSubgroups, SubgroupId, SubgroupInvocationId, SubgroupSize};
        let function = &self.module.entry_points[0].function;
        let is_input = |argument: &naga::FunctionArgument| {
            matches!(
                argument.binding,
                Some(Binding::BuiltIn(NumSubgroups | SubgroupId | SubgroupInvocationId | SubgroupSize))
            )
        };
        let is_result = |expression: &Expression| {
            matches!(expression, Expression::SubgroupBallotResult | Expression::SubgroupOperationResult { .. })
        };
        function.arguments.iter().any(is_input)
            || function.expressions.iter().any(|(_, expression)| is_result(expression))
    }
}

/// A binding of the module, or one element of it.
fn origin(reflection: &Reflection, index: usize, element: u32) -> String {
    let binding = &reflection.bindings[index];
    let unnamed = match binding.kind {
        BindingKind::Image => "image",
        BindingKind::Sampler => "sampler",
        BindingKind::AccelerationStructure => "acceleration structure",
        BindingKind::Storage | BindingKind::Uniform => "buffer",
    };
    let name = binding.names.iter().find_map(|name| names::identifier(name)).unwrap_or_else(|| unnamed.into());
    let element = if binding.count == Some(1) { String::new() } else { format!("[{element}]") };
    format!("{name}{element}, from {}:{}", binding.set, binding.binding)
}

fn describe_entry(entry: &TableEntry, reflection: &Reflection) -> String {
    let what = match entry.kind {
        TableEntryKind::Image { levels: 0 } => "the format",
        TableEntryKind::Image { .. } => "the size, format and layout",
        TableEntryKind::Sampler => "the sampler",
    };
    format!("// At byte {} of the table: {what} of {}\n", entry.offset, origin(reflection, entry.index, entry.element))
}

/// A `GPUTextureBindingLayout` or a `GPUStorageTextureBindingLayout`.
fn texture_layout(slot: &Slot, image: ImageType) -> String {
    let dimension = match image.dimension {
        Dimension::D1 | Dimension::Buffer => "1d",
        Dimension::D2 => "2d",
        Dimension::D3 => "3d",
        Dimension::Cube => "cube",
    };
    let view = format!(
        "{dimension}{}{}",
        if image.arrayed { "-array" } else { "" },
        if image.multisampled { ", multisampled" } else { "" }
    );
    if let (ImageClass::Storage, Some(format)) = (image.class, image.format) {
        let access = match (slot.access.read, slot.access.write) {
            (true, true) => "read-write",
            (false, true) => "write-only",
            (_, false) => "read-only",
        };
        return format!("storage texture, {view}, {format}, {access}");
    }
    let sample_type = match image.texel {
        _ if image.depth => "depth",
        Texel::Sint => "sint",
        Texel::Uint => "uint",
        _ if slot.image_use.has_sampler() => "float",
        _ => "unfilterable-float",
    };
    format!("texture, {view}, {sample_type}")
}

/// A line of comment with the slot's entry of a `GPUBindGroupLayout`, and what belongs in it.
fn describe(slot: &Slot, reflection: &Reflection) -> String {
    let buffer = |kind| format!("{kind}, at least {} bytes", slot.min_size);
    let layout = match (slot.kind, slot.image) {
        (BindingKind::Image, Some(image)) => texture_layout(slot, image),
        (BindingKind::Sampler, _) if slot.image_use.compares => "comparison sampler".into(),
        (BindingKind::Sampler, _) => "sampler".into(),
        (BindingKind::Uniform, _) => buffer("uniform"),
        _ if slot.access.write => buffer("storage"),
        _ => buffer("read-only-storage"),
    };
    let holds = match slot.source {
        SlotSource::Binding { index, element } if slot.kind == BindingKind::Storage && slot.image.is_some() => {
            format!("the texels of {}", origin(reflection, index, element))
        }
        SlotSource::Binding { index, element } => origin(reflection, index, element),
        SlotSource::ImageTable => "the table of emulated images and samplers".into(),
        SlotSource::Log | SlotSource::Prints => "the launcher's log".into(),
        SlotSource::PushConstants => {
            reflection.push_constants.iter().fold("push constants".into(), |text, constant| {
                let name = names::identifier(&constant.name).unwrap_or_else(|| "a member".into());
                format!("{text}, {name} at byte {}", constant.offset)
            })
        }
    };
    format!("// @group({}) @binding({}): {layout}: {holds}\n", slot.set, slot.binding)
}
