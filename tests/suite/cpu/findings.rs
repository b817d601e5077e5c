//! Each bug is found in a kernel that has it, and not in its fixed twin.
//!
//! In a source, `«wrong|right»` is where the twins differ.

use anyspv::cpu::FindingKind::{DataRace, DivergentBarrier, OutOfRange, UninitialisedRead};
use anyspv::cpu::{Config, Finding, FindingKind};

/// Runs two workgroups of two subgroups of eight, over 64 words.
fn findings(source: &str) -> Vec<Finding> {
    let (gpu, findings) = Config::new().subgroup_size(8).step_budget(1_000_000).open_checking().unwrap();
    super::run(&gpu, 16, 2, source, &Vec::from_iter(0..64)).unwrap();
    findings.take()
}

fn assert_clean(source: &str) {
    let alarms: Vec<String> = findings(source).iter().map(Finding::to_string).collect();
    assert!(alarms.is_empty(), "false alarms: {alarms:#?}");
}

/// Checks both twins, and gives the wrong one's first finding.
fn twins(kind: FindingKind, source: &str) -> Finding {
    let twin = |side: usize| -> String {
        let parts = source.split(['«', '»']).enumerate();
        parts.map(|(at, part)| if at % 2 == 0 { part } else { part.split('|').nth(side).unwrap() }).collect()
    };
    assert_clean(&twin(1));
    let found = findings(&twin(0));
    assert!(!found.is_empty() && found.iter().all(|finding| finding.kind == kind), "{found:#?}");
    found[0].clone()
}

/// The x of each invocation, the variable, the indices and the line.
fn summary(finding: &Finding) -> (Vec<u32>, &str, &[i64], u32) {
    let invocations = finding.invocations.iter().map(|id| id[0]).collect();
    (invocations, finding.variable.as_deref().unwrap_or(""), &finding.indices, finding.line.as_ref().unwrap().line)
}

#[test]
fn a_missing_barrier() {
    let finding = twins(
        DataRace,
        "shared uint tile[16];
        void main() {
            tile[lane] = data[id];
            «|barrier();»
            data[id] = tile[15 - lane];
        }",
    );
    assert_eq!(summary(&finding), (vec![0, 15], "tile", &[15][..], 5));
    let text = finding.to_string();
    assert!(
        text.starts_with("data race: invocation [0, 0, 0] reads `tile[15]`") && text.contains("kernel.comp:3"),
        "{text}"
    );
}

#[test]
fn a_write_that_overtakes_a_read() {
    let source = "shared uint tile[16];
        void main() { tile[lane] = id; barrier(); data[id] = tile[lane ^ 1]; «|barrier();» tile[lane] = 99; }";
    twins(DataRace, source);
}

#[test]
fn a_lost_update() {
    twins(DataRace, "void main() { «data[0] += 1|atomicAdd(data[0], 1)»; }");
}

#[test]
fn a_barrier_does_not_order_workgroups() {
    let finding = twins(DataRace, "void main() { data[id] += 1; barrier(); data[32 + id] = data[id ^ «16|1»]; }");
    assert_eq!(summary(&finding), (vec![16, 0], "Data", &[16][..], 1));
}

#[test]
fn a_subgroup_barrier_orders_only_its_subgroup() {
    twins(
        DataRace,
        "shared uint tile[16]; void main() { tile[lane] = id; subgroupBarrier(); data[id] = tile[lane ^ «8|4»]; }",
    );
}

#[test]
fn an_atomic_that_races_with_its_initialisation() {
    let source = "shared uint sum;
        void main() { if (lane == 0) sum = 0; «|barrier();» atomicAdd(sum, id); barrier(); data[id] = sum; }";
    twins(DataRace, source);
}

#[test]
fn a_read_of_what_atomics_are_still_writing() {
    let source = "shared uint sum;
        void main() { sum = 0; barrier(); atomicAdd(sum, id); «|barrier();» if (lane == 0) data[id] = sum; }";
    twins(DataRace, source);
}

#[test]
fn neighbouring_bytes_do_not_race() {
    twins(
        DataRace,
        "layout(binding = 0) buffer Bytes { uint8_t bytes[]; }; void main() { bytes[id «/ 2|»] = uint8_t(id); }",
    );
}

#[test]
fn writers_that_agree_do_not_race() {
    twins(DataRace, "shared uint flag; void main() { flag = «lane|1»; data[id] = flag; }");
}

#[test]
fn a_flag_needs_release_and_acquire() {
    let source = |release: &str, acquire: &str| {
        format!(
            "void main() {{
                if (id == 3) {{ data[1] = 77; atomicStore(data[0], 1u, gl_ScopeDevice, gl_StorageSemanticsBuffer, {release}); }}
                if (id == 20) {{
                    while (atomicLoad(data[0], gl_ScopeDevice, gl_StorageSemanticsBuffer, {acquire}) == 0) {{}}
                    data[2] = data[1];
                }}
            }}"
        )
    };
    let relaxed = |source: String| {
        source.replace("gl_StorageSemanticsBuffer, «", "«0, ").replace('|', "|gl_StorageSemanticsBuffer, ")
    };
    twins(DataRace, &relaxed(source("«0|gl_SemanticsRelease»", "gl_SemanticsAcquire")));
    twins(DataRace, &relaxed(source("gl_SemanticsRelease", "«0|gl_SemanticsAcquire»")));
}

#[test]
fn the_last_workgroup_needs_a_fence_to_see_the_others() {
    twins(
        DataRace,
        "shared bool is_last;
        void main() {
            data[32 + id] = id;
            «|memoryBarrierBuffer();»
            barrier();
            if (lane == 0) is_last = atomicAdd(data[0], 1) == gl_NumWorkGroups.x - 1;
            barrier();
            if (is_last) { memoryBarrierBuffer(); data[1 + lane] = data[32 + lane]; if (lane == 0) data[0] = 0; }
        }",
    );
}

#[test]
fn a_lock_orders_those_who_take_it() {
    twins(
        DataRace,
        "void main() {
            if («id != 21|true») while (atomicCompSwap(data[0], 0, 1) != 0) {}
            memoryBarrier();
            data[1] += id;
            memoryBarrier();
            if («id != 21|true») atomicExchange(data[0], 0);
        }",
    );
}

#[test]
fn past_the_end_of_a_buffer() {
    let finding = twins(OutOfRange, "void main() {\n if (id * 3 «<=|<» 63) data[id * 3 + 1] = 1; }");
    assert_eq!(summary(&finding), (vec![21], "Data", &[64][..], 2));
}

#[test]
fn before_the_start_of_workgroup_memory() {
    let source = "shared uint tile[16];
        void main() { tile[lane] = id; barrier(); «|if (lane > 0)» data[id] = tile[int(lane) - 1]; }";
    assert_eq!(summary(&twins(OutOfRange, source)), (vec![0], "tile", &[-1][..], 2));
}

#[test]
fn past_an_inner_array() {
    let source = "void main() { uint grid[4][4]; grid[1][lane % «5|4»] = id; data[id] = id; }";
    assert_eq!(summary(&twins(OutOfRange, source)), (vec![4], "grid", &[1, 4][..], 1));
}

#[test]
fn a_member_after_an_array_of_bytes() {
    let source = "struct Tagged { uint8_t tag[2]; uint value; };
        void main() { Tagged item; item.value = id; item.tag[id % «3|2»] = uint8_t(0); data[id] = item.value; }";
    assert_eq!(summary(&twins(OutOfRange, source)), (vec![2], "item", &[2][..], 2));
}

#[test]
fn a_buffer_that_is_read_to_no_effect_need_not_be_bound() {
    assert_clean(
        "layout(binding = 1) buffer Spare { uint spare[]; }; void main() { uint x = spare[id]; x = 1; data[id] = x; }",
    );
}

#[test]
fn a_variable_that_one_path_leaves_unset() {
    let source = "void main() {
            uint sum «|= 0»;
            if (lane != 5) sum = id;
            data[id] = sum * 2;
        }";
    assert_eq!(summary(&twins(UninitialisedRead, source)), (vec![5], "sum", &[][..], 4));
}

#[test]
fn workgroup_memory_that_nobody_wrote() {
    let source = "shared uint tile[16];
        void main() { if (lane < «12|16») tile[lane] = id; barrier(); if (tile[15 - lane] > 3) data[id] = 0; }";
    assert_eq!(summary(&twins(UninitialisedRead, source)), (vec![0], "tile", &[15][..], 2));
}

#[test]
fn a_counter_that_was_never_cleared() {
    let source =
        "shared uint count; void main() { «|count = 0;» barrier(); atomicAdd(count, 1); barrier(); data[id] = count; }";
    twins(UninitialisedRead, source);
}

#[test]
fn copies_of_partly_written_values_are_harmless() {
    twins(
        UninitialisedRead,
        "struct Pair { uint used; uvec3 spare; };
        shared Pair pairs[16];
        Pair bumped(Pair pair, inout uvec4 lanes, out uint unset) { pair.used += lanes.x; lanes += 1; return pair; }
        void main() {
            Pair pair;
            uvec4 lanes;
            uint unset, bits;
            pair.used = id;
            lanes.xz = uvec2(1, 2);
            pairs[lane] = bumped(pair, lanes, unset);
            barrier();
            Pair other = pairs[15 - lane];
            bits = bits & ~0xffu ^ 3;
            data[id] = other.«spare.y|used» + lanes.zx.x + (bits & 0xff) + mix(unset, 1, lane < 99);
        }",
    );
}

#[test]
fn a_shuffle_carries_only_its_source() {
    twins(
        UninitialisedRead,
        "void main() { uint x; if (lane % 8 == 2) x = id; data[id] = subgroupShuffle(x, «3|2»); }",
    );
}

#[test]
fn a_barrier_after_an_early_return() {
    let finding = twins(DivergentBarrier, "void main() {\n if (id >= «20|16») return;\n barrier(); data[id] = 1; }");
    assert_eq!(summary(&finding), (vec![16, 20], "", &[][..], 3));
}

#[test]
fn a_barrier_in_each_arm() {
    twins(DivergentBarrier, "void main() { if («lane < 8|id < 16») { barrier(); data[id] = 1; } else { barrier(); } }");
}

#[test]
fn a_barrier_in_a_loop_of_uneven_length() {
    twins(DivergentBarrier, "void main() { for (uint i = «lane|0»; i < 20; i += 16) { data[id] += i; barrier(); } }");
}

/// Runs a kernel of [`crate::tools::kernel`] in two workgroups.
fn findings_of_kernel(body: &str) -> Vec<FindingKind> {
    let (gpu, findings) = Config::new().open_checking().unwrap();
    let [a, b, c] = [(); 3].map(|()| gpu.buffer::<u32>(1).unwrap());
    let kernel = gpu.load(&crate::tools::kernel("", body)).unwrap();
    gpu.run(kernel.bind(0, &a).bind(1, &b).bind(2, &c).groups(2)).unwrap();
    assert_eq!(c.to_vec().unwrap(), [43]);
    findings.take().iter().map(|finding| finding.kind).collect()
}

#[test]
fn a_release_and_an_acquire_order_their_own_memory() {
    let with_orders = |release: u32, acquire: u32| {
        findings_of_kernel(&format!(
            "%is_first = OpIEqual %bool %group %0
            OpBranchConditional %is_first %send %receive
            %send = OpLabel
            OpStore %a %42
            OpAtomicStore %b %1 %{release} %1
            OpReturn
            %receive = OpLabel
            %flag = OpAtomicLoad %uint %b %1 %{acquire}
            %data = OpLoad %uint %a
            %both = OpIAdd %uint %flag %data
            OpStore %c %both"
        ))
    };
    assert_eq!(with_orders(4, 2), []);
    assert_eq!(with_orders(0, 0), [DataRace]);
}

#[test]
fn a_local_argument_that_the_code_sizes_is_in_range() {
    let script = include_str!("../../cases/memory/local_argument_sized_by_its_accesses.amber");
    let module = crate::tools::assemble(script.split_once("spv1.3\n").unwrap().1.split_once("END\n").unwrap().0);
    let (gpu, findings) = Config::new().open_checking().unwrap();
    let data = gpu.upload(&[1u32, 2, 3, 4]).unwrap();
    gpu.run(gpu.load(&module).unwrap().bind(0, &data).groups(1)).unwrap();
    assert_eq!(data.to_vec().unwrap(), [4, 3, 2, 1]);
    assert!(findings.take().is_empty());
}
