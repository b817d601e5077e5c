//! Keeps kernels away from the vectorizer of Intel's CPU OpenCL, which is no part of a GPU's driver and miscompiles
//! some: a load from one of two private arrays can give every lane the first lane's value.

use spirv::{Capability, ExecutionMode, Op};

const HEADER_WORDS: usize = 5;
/// A `VecTypeHint` of four floats. OpenCL leaves a kernel alone if it claims to be written with vectors.
const FLOAT4: u32 = 4 << 16 | 5;
const OF_SUBGROUPS: [u32; 2] = [Capability::GroupNonUniform as u32, Capability::SubgroupDispatch as u32];

/// The module with that hint, unless it has subgroups, which are the vectorizer's lanes.
pub fn opt_out(spirv: &[u8]) -> Vec<u8> {
    let mut words: Vec<u32> = bytemuck::pod_collect_to_vec(spirv);
    let mut at = HEADER_WORDS;
    while let [first, operand, ..] = words[at..] {
        match Op::from_u32(first & 0xffff) {
            Some(Op::Capability) if OF_SUBGROUPS.contains(&operand) => break,
            Some(Op::ExecutionMode) => {
                let hint = [4 << 16 | Op::ExecutionMode as u32, operand, ExecutionMode::VecTypeHint as u32, FLOAT4];
                words.splice(at..at, hint);
                break;
            }
            _ => at += (first >> 16) as usize,
        }
    }
    bytemuck::cast_slice(&words).to_vec()
}
