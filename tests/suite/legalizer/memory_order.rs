//! Ordering, coherence, volatility and aliasing reach SPIR-V. No software driver shows their loss, so the code is read.

use anyspv::builder::Builder;
use anyspv::{Module, Target};

use super::{count, legalize, legalize_for, output};
use crate::tools::{glsl, kernel};

/// The operands of each such instruction in the code for `target`. A constant `n` is spelt `%u32_n`.
fn operands(module: &Module, target: &Target, opcode: &str) -> Vec<Vec<String>> {
    let text = output(&legalize_for(module, target).unwrap()).disassemble();
    let after_opcode = |line: &str| {
        let mut words = line.split_whitespace();
        words.any(|word| word == opcode).then(|| words.map(String::from).collect())
    };
    text.lines().filter_map(after_opcode).collect()
}

/// The memory semantics of each such instruction, which are its operand `at`.
fn semantics(module: &Module, target: &Target, opcode: &str, at: usize) -> Vec<u32> {
    let number = |operands: Vec<String>| operands[at].strip_prefix("%u32_").unwrap().parse().unwrap();
    operands(module, target, opcode).into_iter().map(number).collect()
}

fn for_vulkan(module: &Module, word: &str) -> usize {
    count(&output(&legalize(module).unwrap()), word)
}

const ACQUIRE: u32 = 0x2;
const RELEASE: u32 = 0x4;
const ACQUIRE_RELEASE: u32 = 0x8;
const SEQUENTIAL: u32 = 0x10;
const UNIFORM_MEMORY: u32 = 0x40;
const GLOBAL_MEMORY: u32 = 0x200;

#[test]
fn an_order_that_names_no_memory_applies_to_the_pointers() {
    let module = kernel(
        "",
        "OpStore %a %42
        OpAtomicStore %b %1 %4 %1
        %flag = OpAtomicLoad %uint %b %1 %2
        OpStore %c %flag",
    );
    for (target, memory) in [(Target::vulkan_1_3(), UNIFORM_MEMORY), (Target::level_zero(), GLOBAL_MEMORY)] {
        assert_eq!(semantics(&module, &target, "OpAtomicStore", 2), [RELEASE | memory]);
        assert_eq!(semantics(&module, &target, "OpAtomicLoad", 3), [ACQUIRE | memory]);
    }
    assert_eq!(for_vulkan(&module, "Coherent"), 3);
}

#[test]
fn sequential_consistency_is_kept_or_built_from_read_modify_writes() {
    let module = kernel(
        "",
        "OpAtomicStore %a %1 %0 %1
        OpMemoryBarrier %1 %528
        %other = OpAtomicLoad %uint %b %1 %0
        OpStore %c %other",
    );
    assert_eq!(semantics(&module, &Target::level_zero(), "OpMemoryBarrier", 1), [SEQUENTIAL | GLOBAL_MEMORY]);
    for opcode in ["OpAtomicExchange", "OpAtomicOr"] {
        assert_eq!(semantics(&module, &Target::vulkan_1_3(), opcode, 3), [ACQUIRE_RELEASE | UNIFORM_MEMORY]);
    }
}

#[test]
fn a_coherent_or_volatile_member_of_a_reference_is_accessed_as_volatile() {
    for (qualifier, expected) in [("", 0), ("coherent", 1), ("volatile", 1)] {
        let module = glsl(&format!(
            "layout(buffer_reference) {qualifier} buffer Mailbox {{ uint flag; uint data; }};
            layout(push_constant) uniform Push {{ Mailbox box; }};
            void main() {{ box.data = box.flag; }}"
        ));
        for target in [Target::vulkan_1_3(), Target::level_zero()] {
            let volatile = ["OpLoad", "OpStore"].map(|opcode| {
                operands(&module, &target, opcode).iter().flatten().filter(|word| word.contains("Volatile")).count()
            });
            assert_eq!(volatile, [expected; 2], "`{qualifier}` for {:?}", target.flavour);
        }
    }
}

#[test]
fn a_volatile_write_to_workgroup_memory_is_read_back() {
    let module = glsl(
        "layout(local_size_x = 4) in;
        layout(binding = 0) buffer Data { uint data[]; };
        shared uint cell;
        void main() { cell = data[0]; data[1] = cell; }",
    );
    let text =
        module.disassemble().replace("OpDecorate %Data Block", "OpDecorate %Data Block\nOpDecorate %cell Volatile");
    let volatile = Module::from_spirv(&crate::tools::filter("spirv-as", &["-", "-o", "-"], text.as_bytes())).unwrap();
    assert_eq!(["OpAtomicStore", "OpAtomicLoad"].map(|opcode| for_vulkan(&module, opcode)), [0, 0]);
    assert_eq!(["OpAtomicStore", "OpAtomicLoad"].map(|opcode| for_vulkan(&volatile, opcode)), [1, 1]);
}

#[test]
fn only_a_barrier_on_buffers_makes_them_coherent() {
    let fenced = kernel("", "OpStore %a %42\nOpControlBarrier %2 %2 %528\n%x = OpLoad %uint %b\nOpStore %a %x");
    assert!(for_vulkan(&fenced, "Coherent") > 0);
    for (on_buffers, expected) in [(false, 0), (true, 1)] {
        let b = Builder::new("main", [64, 1, 1]);
        let (input, data, lane) = (b.buffer::<u32>("input"), b.buffer::<u32>("data"), b.local_index());
        data.set(lane, input.get(lane));
        if on_buffers {
            b.storage_barrier()
        } else {
            b.barrier()
        }
        data.set(lane + 64, data.get(lane ^ 1));
        assert_eq!(for_vulkan(&b.finish().unwrap(), "Coherent"), expected);
    }
}

#[test]
fn pointers_may_alias_unless_they_are_restricted() {
    let body = "%x = OpLoad %uint %a\nOpStore %b %42\n%y = OpLoad %uint %a\n%z = OpIAdd %uint %x %y\nOpStore %b %z";
    let marks = |decorations| ["Aliased", "NonWritable"].map(|word| for_vulkan(&kernel(decorations, body), word));
    assert_eq!(marks(""), [2, 0]);
    assert_eq!(marks("OpDecorate %a FuncParamAttr NoAlias"), [0, 1]);
}
