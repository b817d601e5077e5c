//! Structure that is kept, and structure that is derived.

use anyspv::{Feature, Target};

use super::{count, legalize, legalize_for, main_of, output, repairs};
use crate::tools;

#[test]
fn valid_structure_is_kept_and_gains_no_flags() {
    let module = tools::glsl(
        "layout(local_size_x = 64) in;
        layout(binding = 0) buffer Data { uint data[]; };
        void main() {
            for (uint i = 0; i < data[0]; i++) {
                if (data[i] == 1) continue;
                if (data[i] == 2) break;
                switch (data[i]) {
                    case 3: data[1] = 1;
                    case 4: data[2] = 2; break;
                    default: if (data[3] == i) return;
                }
                do { data[4] += 2; } while (data[4] < data[5]);
            }
            data[6] = 1;
        }",
    );
    // With no guards of our own to add branches.
    let code = legalize_for(&module, &Target::vulkan_1_3().with(Feature::RobustBuffers)).unwrap();
    let written = output(&code);
    assert_eq!(repairs(&code), []);
    for opcode in ["OpLoopMerge", "OpSwitch", "OpBranchConditional"] {
        assert_eq!(count(&written, opcode), count(&module, opcode), "{opcode} in\n{}", written.disassemble());
    }
    assert_eq!(count(&written, "OpConstantTrue") + count(&written, "OpConstantFalse"), 0);
}

#[test]
fn a_loop_that_never_repeats_can_be_left_from_a_switch_without_a_flag() {
    let module = main_of(
        "OpBranch %header
        %header = OpLabel
        OpLoopMerge %end %latch None
        OpBranch %body
        %body = OpLabel
        OpSelectionMerge %after None
        OpSwitch %x %after 1 %leave
        %leave = OpLabel
        OpBranch %end
        %after = OpLabel
        OpStore %p %1
        OpBranch %end
        %latch = OpLabel
        OpBranch %header
        %end = OpLabel
        %y = OpAtomicIAdd %uint %p %1 %0 %2
        OpReturn",
        "",
    );
    let code = legalize(&module).unwrap();
    assert_eq!(repairs(&code), []);
    assert_eq!(count(&output(&code), "OpConstantTrue"), 0);
}

#[test]
fn repairs_are_counted_and_the_output_needs_none() {
    let module = main_of(
        "OpBranchConditional %c %a %b
        %a = OpLabel
        %y = OpAtomicIAdd %uint %p %1 %0 %1
        %again = OpULessThan %bool %y %3
        OpBranchConditional %again %b %end
        %b = OpLabel
        %z = OpAtomicIAdd %uint %p %1 %0 %2
        OpBranch %a
        %end = OpLabel
        OpStore %p %z
        OpReturn",
        "",
    );
    let code = legalize(&module).unwrap();
    let found = repairs(&code);
    assert!(found.contains(&("irreducible loops given one header", 1)), "{found:?}");
    assert!(found.contains(&("values carried to uses that they do not dominate", 1)), "{found:?}");
    assert_eq!(repairs(&legalize(&output(&code)).unwrap()), []);
}

#[test]
fn a_long_chain_of_early_exits_stays_within_the_limit_of_nesting() {
    let step = |n: usize| {
        format!(
            "%b{n} = OpLabel
            %v{n} = OpAtomicIAdd %uint %p %1 %0 %1
            %c{n} = OpIEqual %bool %v{n} %x
            OpBranchConditional %c{n} %end %b{}\n",
            n + 1
        )
    };
    let steps: String = (0..1500).map(step).collect();
    let blocks =
        format!("OpBranch %b0\n{steps}%b1500 = OpLabel\nOpBranch %end\n%end = OpLabel\nOpStore %p %0\nOpReturn");
    assert_eq!(count(&output(&legalize(&main_of(&blocks, "")).unwrap()), "OpAtomicIAdd"), 1500);
}
