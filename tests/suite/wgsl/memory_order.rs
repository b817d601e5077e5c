//! Volatile, coherent and ordered accesses become atomics and barriers, or are refused.

use anyspv::Module;

use super::{assert_gives, wgsl};
use crate::tools::{glsl, kernel};

#[track_caller]
fn assert_refused(module: &Module) {
    let message = wgsl(module).unwrap_err().to_string();
    assert!(message.contains("orders memory across workgroups"), "{message}");
}

fn with_flag(qualifier: &str, body: &str) -> Module {
    glsl(&format!(
        "layout(binding = 0) {qualifier} buffer Mailbox {{ uint flag; uint data; float result; }}; void main() {{ {body} }}"
    ))
}

#[test]
fn a_volatile_or_coherent_buffer_is_polled_by_atomics() {
    let body = "flag = 1; while (flag == 0) {} result = float(data);";
    assert!(!wgsl(&with_flag("", body)).unwrap().contains("atomic"));
    for qualifier in ["volatile", "coherent"] {
        let (module, six) = (with_flag(qualifier, body), 6f32.to_bits());
        let text = wgsl(&module).unwrap();
        assert_eq!([text.matches("atomicLoad").count(), text.matches("atomicStore").count()], [2, 2], "{text}");
        assert_gives(&module, &[0, 6, 0], &[1, 6, six]);
    }
}

#[test]
fn a_hand_over_through_a_volatile_flag_is_refused() {
    assert_refused(&with_flag(
        "coherent volatile",
        "if (gl_WorkGroupID.x == 0) { data = 42; memoryBarrierBuffer(); flag = 1; }
        else { while (flag == 0) {} memoryBarrierBuffer(); result = float(data); }",
    ));
}

#[test]
fn a_fence_that_serves_a_barrier_is_refused_only_beside_a_spin() {
    let with_wait = |wait: &str| {
        let sync = "memoryBarrierBuffer(); barrier();";
        with_flag("coherent", &format!("data = 42; {sync} flag = 1; {wait} {sync} result = float(data);"))
    };
    assert_refused(&with_wait("while (flag == 0) {}"));
    wgsl(&with_wait("if (flag == 0) data = 7;")).unwrap();
}

#[test]
fn a_release_and_an_acquire_that_name_no_memory_are_refused() {
    assert_refused(&kernel(
        "",
        "OpStore %a %42
        OpAtomicStore %b %1 %4 %1
        %flag = OpAtomicLoad %uint %b %1 %2
        %data = OpLoad %uint %a
        %both = OpIAdd %uint %flag %data
        OpStore %c %both",
    ));
}

#[test]
fn sequential_consistency_between_two_locations_is_refused() {
    let body =
        "OpAtomicStore %a %1 %0 %1\nOpMemoryBarrier %1 %528\n%other = OpAtomicLoad %uint %b %1 %0\nOpStore %c %other";
    assert_refused(&kernel("", body));
}

/// Old translators give every atomic of OpenCL 1.2 that order.
#[test]
fn a_sequentially_consistent_counter_is_accepted() {
    let body = "%value = OpLoad %uint %c
        %place = OpAtomicIIncrement %uint %a %1 %16
        %slot = OpPtrAccessChain %to_word %b %place
        OpStore %slot %value";
    assert!(wgsl(&kernel("", body)).unwrap().contains("atomicAdd"));
}
