//! Reflection, capabilities, and what passes through.

use anyspv::{BindingKind, Feature, Module, Options, ScalarType, Target};

use super::{count, legalize, legalize_for, main_of, output};
use crate::tools;

#[test]
fn a_buffer_with_several_views_takes_any_type() {
    let views = crate::tools::glsl(
        "layout(binding = 0) buffer Words { uint words[]; }; layout(binding = 0) buffer Rows { uint rows[][3]; };
        void main() { words[0] = rows[1][0]; }",
    );
    let gpu = anyspv::cpu::Config::new().open().unwrap();
    let floats = gpu.upload(&[0.0f32, 1.0, 2.0, 3.0, 4.0, 5.0]).unwrap();
    gpu.run(gpu.load(&views).unwrap().bind("words", &floats).groups(1)).unwrap();
    assert_eq!(floats.to_vec().unwrap()[0], 3.0);
}

#[test]
fn reflection_follows_specialization() {
    let module = tools::glsl(
        "layout(local_size_x_id = 3) in;
        layout(constant_id = 7) const uint LENGTH = 4;
        layout(set = 1, binding = 2) readonly buffer Source { float source[]; };
        layout(binding = 0) writeonly buffer Sink { uint header; uvec2 pairs[]; } sink;
        layout(binding = 1) uniform Scale { float scale; };
        layout(push_constant) uniform Push { uint offset; layout(offset = 16) vec2 gain; };
        shared float tile[LENGTH * 2];
        void main() {
            tile[gl_LocalInvocationIndex] = source[offset] * scale * gain.y;
            barrier();
            sink.pairs[gl_LocalInvocationIndex] = uvec2(tile[offset]);
        }",
    );
    let found = module.reflect(&Options::new().spec(3, 16u32).spec(7, 8u32)).unwrap();
    assert_eq!((found.workgroup_size, found.workgroup_memory, found.push_size), ([16, 1, 1], 64, 24));
    let bindings: Vec<_> = (found.bindings.iter())
        .map(|it| (it.set, it.binding, it.kind, it.access.read, it.access.write, it.element, it.stride))
        .collect();
    assert_eq!(
        bindings,
        [
            (0, 0, BindingKind::Storage, false, true, Some(ScalarType::U32), Some(8)),
            (0, 1, BindingKind::Uniform, true, false, Some(ScalarType::F32), None),
            (1, 2, BindingKind::Storage, true, false, Some(ScalarType::F32), Some(4)),
        ]
    );
    assert!(["sink", "Sink"].iter().all(|&name| found.bindings[0].names.iter().any(|it| it == name)));
    let pushed: Vec<_> = found.push_constants.iter().map(|it| (&it.name[..], it.offset, it.size)).collect();
    assert_eq!(pushed, [("offset", 0, 4), ("gain", 16, 8)]);
}

#[test]
fn both_byte_orders_give_the_same_code() {
    let module = main_of("OpStore %p %3\nOpReturn", "");
    let swapped: Vec<_> = module.words().iter().flat_map(|word| word.to_be_bytes()).collect();
    let code = legalize(&Module::from_spirv(&swapped).unwrap()).unwrap();
    assert_eq!(code.spirv(), legalize(&module).unwrap().spirv());
}

#[test]
fn capabilities_come_from_the_code_that_is_left() {
    let module = tools::glsl(
        "layout(constant_id = 0) const bool WIDE = false;
        layout(binding = 0) buffer Data { uint data[]; };
        void main() { data[0] = WIDE ? uint(double(data[1]) / double(data[2])) : uint(uint64_t(data[1]) * data[2] >> 32); }",
    );
    let code = legalize(&module).unwrap();
    assert_eq!(
        [count(&module, "Float64"), count(&output(&code), "Float64"), count(&output(&code), "Int64")],
        [1, 0, 1]
    );
    assert!(code.features().contains(Feature::Int64) && !code.features().contains(Feature::Float64));
}

#[test]
fn physical_addresses_and_cooperative_matrices_come_through_and_only_addresses_need_trust() {
    let addresses = "layout(buffer_reference) buffer Node;
        layout(buffer_reference) buffer Node { Node next; uint value; };
        layout(push_constant) uniform Push { Node head; };
        void main() { head.next.value = head.value; }";
    let matrices = "#extension GL_KHR_cooperative_matrix : enable
        layout(local_size_x = 32) in;
        layout(binding = 0) buffer Data { float16_t data[]; };
        #define MATRIX(use) coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUse##use>
        void main() {
            MATRIX(A) a; MATRIX(B) b;
            coopMatLoad(a, data, 0, 16, 0);
            coopMatLoad(b, data, 256, 16, 0);
            coopMatStore(coopMatMulAdd(a, b, MATRIX(Accumulator)(0)), data, 512, 16, 0);
        }";
    for (source, kept) in [(addresses, "PhysicalStorageBuffer64"), (matrices, "OpCooperativeMatrixMulAddKHR")] {
        let code = legalize(&tools::glsl(source)).unwrap();
        assert_eq!(count(&output(&code), kept), 1);
        assert_eq!(code.reflection().needs_trust.is_some(), source == addresses);
    }
}

/// No software driver shows the fault that this avoids, so the types themselves are checked.
#[test]
fn a_read_only_buffer_shares_no_type_with_a_written_one() {
    let script = include_str!("../../cases/memory/one_type_for_a_read_and_a_written_buffer.amber");
    let module = crate::tools::assemble(script.split_once("spv1.3\n").unwrap().1.split_once("END\n").unwrap().0);
    let output = super::output(&super::legalize(&module).unwrap());
    assert_eq!([super::count(&module, "OpTypeStruct"), super::count(&output, "OpTypeStruct")], [1, 2]);
    #[cfg(feature = "naga")]
    {
        let text = module.legalize(&anyspv::Target::wgsl(), &anyspv::Options::new()).unwrap().wgsl().unwrap();
        assert_eq!(text.matches("struct ").count(), 2, "{text}");
    }
}

#[test]
fn an_index_into_an_array_of_buffers_declares_its_capability() {
    let module = tools::glsl(
        "layout(binding = 0) buffer Cell { uint value; } cells[2];
        layout(push_constant) uniform Push { uint at; };
        void main() { cells[at].value = 1; }",
    );
    assert_eq!(count(&output(&legalize(&module).unwrap()), "StorageBufferArrayDynamicIndexing"), 1);
}

#[test]
fn an_image_that_is_only_written_is_reflected_and_declared_so() {
    let module = tools::glsl(
        "layout(binding = 0) writeonly uniform image2D sink;
        layout(binding = 1, r32f) uniform image2D source;
        void main() { imageStore(sink, imageSize(sink) - 1, imageLoad(source, ivec2(0))); }",
    );
    let code = legalize(&module).unwrap();
    let accesses: Vec<_> = code.reflection().bindings.iter().map(|it| (it.access.read, it.access.write)).collect();
    assert_eq!(accesses, [(false, true), (true, false)]);
    let text = output(&code).disassemble();
    assert!(text.contains("%sink NonReadable") && text.contains("%source NonWritable"), "{text}");
}

#[test]
fn flattening_keeps_the_pointer_of_a_matrix_store() {
    let branches: String = (0..12).map(|n| format!("if (data[{n}] == 0) {{ data[{n} + 100] = 1;")).collect();
    let module = tools::glsl(&format!(
        "#extension GL_KHR_cooperative_matrix : enable
        layout(local_size_x = 32) in;
        layout(binding = 0) buffer Data {{ float data[]; }};
        void main() {{
            coopMatStore(coopmat<float, gl_ScopeSubgroup, 8, 8, gl_MatrixUseAccumulator>(1), data, 0, 8, 0);
            {branches}{}
        }}",
        "}".repeat(12)
    ));
    let mut target = Target::vulkan_1_3();
    target.limits.nesting = 8;
    let code = legalize_for(&module, &target).unwrap();
    assert!(code.report().iter().any(|change| change.pass == "flatten"), "{:?}", code.report());
    assert_eq!(count(&output(&code), "OpCooperativeMatrixStoreKHR"), 1);
}

#[test]
fn a_preset_guards_its_buffers_unless_it_is_told_that_devices_do() {
    let module =
        tools::glsl("layout(binding = 0) buffer Data { uint data[]; }; void main() { data[0] = data[data[1]]; }");
    let lengths = |target| count(&output(&legalize_for(&module, &target).unwrap()), "OpArrayLength");
    assert!(lengths(Target::vulkan_1_3()) > 0);
    assert_eq!(lengths(Target::vulkan_1_3().with(Feature::RobustBuffers)), 0);
}
