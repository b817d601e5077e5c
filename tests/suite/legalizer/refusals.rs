//! What cannot be repaired is refused with its cause, and only if it is live.

use anyspv::{Backend, Error, Module};

use super::{legalize, main_of, module};
use crate::devices;
use crate::tools::kernel;

fn assert_refused(module: &Module, words: &[&str]) {
    let message = legalize(module).unwrap_err().to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}

#[test]
fn recursion_and_missing_bodies_count_only_where_they_are_live() {
    let bodiless = "%f = OpFunction %void None %action\nOpFunctionEnd";
    let recursive =
        "%f = OpFunction %void None %action\n%l = OpLabel\n%r = OpFunctionCall %void %f\nOpReturn\nOpFunctionEnd";
    for (function, cause) in [(bodiless, "body"), (recursive, "recursi")] {
        let calling_unless = |condition| {
            let blocks = format!(
                "OpBranchConditional {condition} %end %call
                %call = OpLabel
                %result = OpFunctionCall %void %f
                OpBranch %end
                %end = OpLabel
                OpReturn"
            );
            main_of(&blocks, function)
        };
        assert_refused(&calling_unless("%c"), &["OpFunctionCall", cause]);
        legalize(&calling_unless("%true")).unwrap();
    }
}

#[test]
fn a_barrier_in_an_irreducible_loop_is_refused() {
    let blocks = "OpBranchConditional %c %a %b
        %a = OpLabel
        OpControlBarrier %2 %2 %0
        OpBranchConditional %c %b %end
        %b = OpLabel
        OpBranch %a
        %end = OpLabel
        OpReturn";
    assert_refused(&main_of(blocks, ""), &["main", "OpControlBarrier", "irreducible"]);
}

#[test]
fn every_truncation_is_refused() {
    let bytes = main_of("OpStore %p %3\nOpReturn", "").to_spirv();
    for length in 0..bytes.len() {
        let outcome = Module::from_spirv(&bytes[..length]).and_then(|module| legalize(&module));
        assert!(matches!(outcome, Err(Error::Malformed { .. })), "{length} bytes gave {outcome:?}");
    }
}

/// Each of `levels` functions calls the next `calls` times.
fn call_chain(levels: usize, calls: usize) -> Module {
    let function = |name: &str, body: String| {
        format!("%{name} = OpFunction %void None %action\n%{name}_l = OpLabel\n{body}OpReturn\nOpFunctionEnd\n")
    };
    let call = |level: usize, n: usize| format!("%r{level}_{n} = OpFunctionCall %void %f{level}\n");
    let mut text = function("main", call(0, 0));
    text.extend((0..levels).map(|at| function(&format!("f{at}"), (0..calls).map(|n| call(at + 1, n)).collect())));
    text += &function(&format!("f{levels}"), "%p = OpAccessChain %to_word %data %0 %0\nOpStore %p %1\n".into());
    module(&text)
}

#[test]
fn calls_that_nest_too_deep_meet_a_limit() {
    let outcome = legalize(&call_chain(300, 1));
    assert!(matches!(outcome, Err(Error::Limit { .. })), "{outcome:?}");
}

#[test]
fn calls_that_double_at_each_level_stay_small_and_never_reach_a_driver() {
    let doubling = call_chain(60, 2);
    let bytes = 4 * legalize(&doubling).unwrap().spirv().unwrap().len();
    assert!(bytes <= (4 * doubling.to_spirv().len()).max(16 << 10), "{bytes} bytes");
    for gpu in devices::all().iter().filter(|gpu| gpu.info().backend != Backend::Cpu) {
        assert!(matches!(gpu.load(&doubling), Err(Error::Limit { .. })), "{}", gpu.info().name);
    }
}

#[test]
fn elements_that_overlap_are_refused() {
    let text = main_of("OpStore %p %3\nOpReturn", "").disassemble();
    let overlapping = text.replace("ArrayStride 4", "ArrayStride 2");
    assert_ne!(overlapping, text);
    assert_refused(&crate::tools::assemble(&overlapping), &["OpTypeRuntimeArray", "overlap"]);
}

#[test]
fn a_constant_of_mismatched_parts_is_refused_where_it_is_used() {
    let with = |code: &str| {
        module(&format!(
            "%pair = OpTypeVector %uint 2
            %mixed = OpConstantComposite %pair %1 %true
            %main = OpFunction %void None %action
            %entry = OpLabel
            {code}
            OpReturn
            OpFunctionEnd"
        ))
    };
    legalize(&with("")).unwrap();
    assert_refused(&with("%x = OpCompositeExtract %uint %mixed 0"), &["OpConstantComposite", "wrong type"]);
}

#[test]
fn a_branch_that_no_input_can_take_is_not_held_against_the_module() {
    let calling_if = |test: &str| {
        module(&format!(
            "%to_own = OpTypePointer Private %uint
            %own = OpVariable %to_own Private
            %main = OpFunction %void None %action
            %entry = OpLabel
            %p = OpAccessChain %to_word %data %0 %0
            %x = OpLoad %uint %p
            %unwritten = OpLoad %uint %own
            %taken = {test}
            OpBranchConditional %taken %call %end
            %call = OpLabel
            %result = OpFunctionCall %void %bodiless
            OpBranch %end
            %end = OpLabel
            OpReturn
            OpFunctionEnd
            %bodiless = OpFunction %void None %action
            OpFunctionEnd"
        ))
    };
    assert_refused(&calling_if("OpSLessThan %bool %x %0"), &["OpFunctionCall", "body"]);
    for never in ["OpULessThan %bool %x %0", "OpUGreaterThan %bool %0 %x", "OpINotEqual %bool %unwritten %0"] {
        legalize(&calling_if(never)).unwrap_or_else(|error| panic!("{never}: {error}"));
    }
}

#[test]
fn what_would_change_a_result_is_refused_by_name_and_a_hint_is_not() {
    let body = "%x = OpLoad %uint %a\nOpStore %b %x";
    assert_refused(&kernel("OpDecorate %x SideEffectsINTEL", body), &["decoration SideEffectsINTEL"]);
    assert_refused(&kernel("OpExecutionMode %main Initializer", body), &["execution mode Initializer"]);
    assert_refused(&kernel("OpCapability VectorComputeINTEL", body), &["capability VectorComputeINTEL"]);
    legalize(&kernel("OpDecorate %a MaxByteOffset 64\nOpExecutionMode %main VecTypeHint 2", body)).unwrap();
}
