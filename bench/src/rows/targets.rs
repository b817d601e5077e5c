//! The ratios that anyspv aims for.

use Bound::{AtLeast, AtMost};

use super::compiler::{ANYSPV, NAGA, SPIRV_OPT};
use super::guards::{self, OWN_GUARDS};
use super::primitives::{HALF_PRODUCT, NTT, SCAN, SGEMM, SHAPES_MEAN, SORT, SUM};
use super::throughput::{CPU_DEVICE, FROM_OPENCL, SOFTWARE_VULKAN, UNCHECKED, WITHOUT_MERGES};
use super::*;
use crate::peers::cuda::{CUB, CUBLAS, CUDA, CUDA_GRAPH, PYTORCH};
use crate::peers::{DIRECT, ON_VULKAN, ON_WGPU, PLAIN_WGPU, WGPU_ONE_CALL};

/// A bound on one median divided by another, each given as a row and a peer.
pub struct Target {
    pub of: (Row, &'static str),
    pub to: (Row, &'static str),
    pub bound: Bound,
}

pub enum Bound {
    AtLeast(f64),
    AtMost(f64),
}

const fn within(row: Row, peer: &'static str, bound: Bound, rival: &'static str) -> Target {
    Target { of: (row, peer), to: (row, rival), bound }
}

pub const TARGETS: &[Target] = &[
    within(ROUND_TRIP, ON_VULKAN, AtMost(0.3), PLAIN_WGPU),
    within(CHAIN, ON_VULKAN, AtMost(0.65), CUDA),
    within(CHAIN, ON_VULKAN, AtMost(1.0), CUDA_GRAPH),
    within(ROUND_TRIP, ON_VULKAN, AtMost(1.5), CUDA),
    within(EACH_CALL, ON_VULKAN, AtMost(1.0), CUDA),
    within(SMALL_JOB, ON_VULKAN, AtMost(1.2), CUDA),
    within(TEMPORARY, ON_VULKAN, AtMost(1.5), CUDA),
    within(LARGE_TEMPORARY, ON_VULKAN, AtMost(1.5), CUDA),
    within(EACH_CALL, ON_WGPU, AtMost(1.4), CUDA),
    within(SMALL_JOB, ON_WGPU, AtMost(2.0), CUDA),
    within(TEMPORARY, ON_WGPU, AtMost(2.0), CUDA),
    within(LARGE_TEMPORARY, ON_WGPU, AtMost(1.5), CUDA),
    within(WRITE_SLICE, ON_VULKAN, AtLeast(4.0), WGPU_ONE_CALL),
    within(READ_SLICE, ON_VULKAN, AtLeast(4.0), WGPU_ONE_CALL),
    within(WRITE_SLICE, ON_VULKAN, AtLeast(0.9), CUDA),
    within(READ_SLICE, ON_VULKAN, AtLeast(0.9), CUDA),
    within(WRITE_HOST, ON_VULKAN, AtLeast(0.9), CUDA),
    within(READ_HOST, ON_VULKAN, AtLeast(0.9), CUDA),
    within(ADD, ON_VULKAN, AtLeast(0.97), CUDA),
    within(GOLDILOCKS, ON_VULKAN, AtLeast(0.97), CUDA),
    within(SUM, ON_VULKAN, AtLeast(0.97), PYTORCH),
    within(SUM, ON_VULKAN, AtLeast(0.97), CUB),
    within(SCAN, ON_VULKAN, AtLeast(0.9), CUB),
    within(SORT, ON_VULKAN, AtLeast(0.7), CUB),
    within(SGEMM, ON_VULKAN, AtLeast(0.92), CUBLAS),
    within(SHAPES_MEAN, ON_VULKAN, AtLeast(0.8), CUBLAS),
    // 400 TFLOP/s where cuBLAS has 670.
    within(HALF_PRODUCT, ON_VULKAN, AtLeast(0.6), CUBLAS),
    within(NTT, ON_VULKAN, AtLeast(1.0), CUDA),
    within(SUM, ON_WGPU, AtLeast(0.7), ON_VULKAN),
    within(SCAN, ON_WGPU, AtLeast(0.7), ON_VULKAN),
    within(SORT, ON_WGPU, AtLeast(0.7), ON_VULKAN),
    within(SGEMM, ON_WGPU, AtLeast(0.7), ON_VULKAN),
    within(NTT, ON_WGPU, AtLeast(0.7), ON_VULKAN),
    within(HALF_GEMM, ON_VULKAN, AtLeast(0.98), DIRECT),
    within(FOREIGN_SGEMM, UNCHECKED, AtLeast(0.98), DIRECT),
    within(FOREIGN_SGEMM, ON_VULKAN, AtLeast(0.93), DIRECT),
    within(FOREIGN_SGEMM, WITHOUT_MERGES, AtLeast(0.9), ON_VULKAN),
    within(FOREIGN_SGEMM, FROM_OPENCL, AtLeast(0.9), ON_VULKAN),
    within(BLUR, ON_VULKAN, AtLeast(0.95), DIRECT),
    within(RESIZE, ON_VULKAN, AtLeast(0.95), DIRECT),
    within(guards::MEAN, OWN_GUARDS, AtLeast(0.96), DIRECT),
    within(guards::LEAST, OWN_GUARDS, AtLeast(0.88), DIRECT),
    within(ROUND_TRIP, ON_WGPU, AtMost(1.0), PLAIN_WGPU),
    within(CHAIN, ON_WGPU, AtMost(1.0), PLAIN_WGPU),
    within(WRITE_SLICE, ON_WGPU, AtLeast(1.0), PLAIN_WGPU),
    within(READ_SLICE, ON_WGPU, AtLeast(1.0), PLAIN_WGPU),
    within(ADD, ON_WGPU, AtLeast(1.0), PLAIN_WGPU),
    within(GOLDILOCKS, ON_WGPU, AtLeast(1.0), PLAIN_WGPU),
    within(ADD_ON_CPU, CPU_DEVICE, AtMost(20.0), SOFTWARE_VULKAN),
    within(SUM_ON_CPU, CPU_DEVICE, AtMost(20.0), SOFTWARE_VULKAN),
    within(GOLDILOCKS_ON_CPU, CPU_DEVICE, AtMost(20.0), SOFTWARE_VULKAN),
    within(SGEMM_ON_CPU, CPU_DEVICE, AtMost(20.0), SOFTWARE_VULKAN),
    within(TRANSLATE, ANYSPV, AtMost(1.5), NAGA),
    within(TRANSLATE_OWN, ANYSPV, AtMost(1.0), NAGA),
    within(TIME_2K, ANYSPV, AtMost(0.2), SPIRV_OPT),
    Target { of: (TIME_20K, ANYSPV), to: (TIME_2K, ANYSPV), bound: AtMost(15.0) },
    Target { of: (MEMORY_20K, ANYSPV), to: (MEMORY_2K, ANYSPV), bound: AtMost(15.0) },
];
