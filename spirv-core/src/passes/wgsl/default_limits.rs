//! Reports each limit that the code exceeds, of those that every WebGPU implementation must meet.
//!
//! Many devices allow more, if the application asks, so none of them is a reason to refuse.

use crate::ir::{Program, Space, Stmt, walk};
use crate::passes::Context;
use crate::passes::features::memory_on;
use crate::{BindingKind, ImageClass, Result, Slot, Stage, Varying};

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let layout = &cx.layout;
    let slots = |kind| layout.slots.iter().filter(move |slot| slot.kind == kind);
    let largest = |kind| slots(kind).map(|slot| slot.min_size as usize).max().unwrap_or(0);
    let [x, y, z] = program.workgroup_size.map(|size| size as usize);
    let mut selectors = 0;
    let mut count = |stmt: &Stmt| {
        if let Stmt::Switch { cases, .. } = stmt {
            selectors = selectors.max(cases.iter().map(|case| case.literals.len()).sum::<usize>() + 1);
        }
    };
    for body in program.bodies() {
        walk(body, &mut count);
    }
    let [workgroup, private] = [Space::Workgroup, Space::Private].map(|space| memory_on(cx.target, program, space));
    let ends = |all: Vec<&Varying>| {
        all.iter().filter(|it| it.used).filter_map(|it| it.location()).max().map_or(0, |last| last as usize + 1)
    };
    let inputs = ends(program.interface.inputs.iter().map(|(_, input)| input).collect());
    let outputs = ends(program.interface.outputs.iter().map(|(_, output)| output).collect());
    let (attributes, between, colours) =
        if program.stage == Stage::Vertex { (inputs, outputs, 0) } else { (0, inputs, outputs) };
    let is_storage = |slot: &&Slot| slot.image.is_some_and(|image| image.class == ImageClass::Storage);
    let stored = slots(BindingKind::Image).filter(is_storage).count();
    let sampled = slots(BindingKind::Image).count() - stored;
    let limits = [
        (stored, 4, "storage textures, above the default maxStorageTexturesPerShaderStage of 4"),
        (sampled, 16, "sampled textures, above the default maxSampledTexturesPerShaderStage of 16"),
        (slots(BindingKind::Sampler).count(), 16, "samplers, above the default maxSamplersPerShaderStage of 16"),
        (attributes, 16, "vertex attributes, above the default maxVertexAttributes of 16"),
        (between, 16, "locations between the stages, above the default maxInterStageShaderVariables of 16"),
        (colours, 8, "colour attachments, above the default maxColorAttachments of 8"),
        (
            slots(BindingKind::Storage).count(),
            8,
            "storage buffers, above the default maxStorageBuffersPerShaderStage of 8",
        ),
        (
            slots(BindingKind::Uniform).count(),
            12,
            "uniform buffers, above the default maxUniformBuffersPerShaderStage of 12",
        ),
        (
            largest(BindingKind::Uniform),
            1 << 16,
            "bytes in a uniform buffer, above the default maxUniformBufferBindingSize of 65536",
        ),
        (
            largest(BindingKind::Storage),
            1 << 27,
            "bytes in a storage buffer, above the default maxStorageBufferBindingSize of 134217728",
        ),
        (workgroup, 16384, "bytes of workgroup memory, above the default maxComputeWorkgroupStorageSize of 16384"),
        (x * y * z, 256, "invocations, above the default maxComputeInvocationsPerWorkgroup of 256"),
        (x, 256, "invocations along x, above the default maxComputeWorkgroupSizeX of 256"),
        (y, 256, "invocations along y, above the default maxComputeWorkgroupSizeY of 256"),
        (z, 64, "invocations along z, above the default maxComputeWorkgroupSizeZ of 64"),
        (private, 8192, "bytes of private memory, above the 8192 that WGSL promises"),
        (selectors, 1023, "selectors in one switch, above the 1023 that WGSL promises"),
    ];
    for (found, _, what) in limits.into_iter().filter(|&(found, limit, _)| found > limit) {
        cx.changed(what, found);
    }
    Ok(())
}
