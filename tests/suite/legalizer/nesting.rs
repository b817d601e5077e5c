//! The compiler finds its own stack for deep input, whatever thread calls it.

use anyspv::{Error, Module, Options, Result, Target, limits};

use super::module;

#[derive(Clone, Copy)]
enum Construct {
    Branch,
    Switch,
    Loop,
}

/// A chain of `functions` functions, each of which calls the next from inside `levels` constructs.
fn nested(construct: Construct, functions: usize, levels: usize) -> Module {
    let mut text = String::new();
    for f in 0..functions {
        let name = if f == 0 { "main".to_owned() } else { format!("f{f}") };
        text += &format!("%{name} = OpFunction %void None %action\n%entry{f} = OpLabel\n");
        text += &format!("%p{f} = OpAccessChain %to_word %data %0 %0\n");
        for at in (0..levels).map(|level| format!("{f}_{level}")) {
            let test = format!("%x{at} = OpLoad %uint %p{f} Volatile\n%c{at} = OpULessThan %bool %x{at} %2");
            let branch = format!("OpBranchConditional %c{at} %in{at} %out{at}");
            text += &match construct {
                Construct::Branch => format!("{test}\nOpSelectionMerge %out{at} None\n{branch}\n"),
                Construct::Switch => {
                    format!("{test}\nOpSelectionMerge %out{at} None\nOpSwitch %x{at} %out{at} 1 %in{at}\n")
                }
                Construct::Loop => format!(
                    "OpBranch %head{at}\n%head{at} = OpLabel\n{test}\nOpLoopMerge %out{at} %again{at} None\n{branch}\n"
                ),
            };
            text += &format!("%in{at} = OpLabel\n");
        }
        if f + 1 < functions {
            text += &format!("%call{f} = OpFunctionCall %void %f{}\n", f + 1);
        }
        for at in (0..levels).rev().map(|level| format!("{f}_{level}")) {
            text += &format!("OpStore %p{f} %3\n");
            text += &match construct {
                Construct::Loop => format!("OpBranch %again{at}\n%again{at} = OpLabel\nOpBranch %head{at}\n"),
                _ => format!("OpBranch %out{at}\n"),
            };
            text += &format!("%out{at} = OpLabel\n");
        }
        text += "OpReturn\nOpFunctionEnd\n";
    }
    module(&text)
}

fn legalize_on_a_small_thread(module: Module, target: Target) -> Result<()> {
    let legalize = move || module.legalize(&target, &Options::new()).map(drop);
    std::thread::Builder::new().stack_size(64 << 10).spawn(legalize).unwrap().join().unwrap()
}

#[test]
fn input_at_the_limits_is_legalized() {
    let deepest = limits::NESTING - 3;
    for module in [
        nested(Construct::Branch, 1, deepest),
        nested(Construct::Switch, 1, deepest),
        nested(Construct::Loop, 1, deepest / 2),
        nested(Construct::Branch, limits::CALL_DEPTH, 3),
    ] {
        for target in [Target::vulkan_1_3(), Target::level_zero()] {
            legalize_on_a_small_thread(module.clone(), target).unwrap();
        }
    }
}

#[test]
#[cfg(feature = "naga")]
fn deep_branches_are_legalized_for_wgsl() {
    for levels in [60, limits::NESTING - 3] {
        legalize_on_a_small_thread(nested(Construct::Branch, 1, levels), Target::wgsl()).unwrap();
    }
}

#[test]
fn input_far_past_the_limits_is_refused() {
    for (functions, levels) in [(1, 5000), (30, 1000)] {
        let outcome = legalize_on_a_small_thread(nested(Construct::Branch, functions, levels), Target::vulkan_1_3());
        assert!(matches!(outcome, Err(Error::Limit { .. })), "{outcome:?}");
    }
}
