//! Kernels that fill the device.

use anyhow::{Result, bail, ensure};
use anyspv::builder::Goldilocks;
use anyspv::{Backend, DeviceInfo, DeviceKind, MatrixShape, Module, Options, ScalarType};
use bytemuck::{Pod, cast_slice};
use half::f16;
use rayon::prelude::*;

use super::primitives::{Factors, Work};
use super::*;
use crate::job::{Job, Step};
use crate::kernels::{self, WORKGROUP};
use crate::modules;
use crate::peers::{self, DIRECT, ON_VULKAN, Peer, Peers};
use crate::report::{Absent, Report};
use crate::sample::{random_vec, unit_float};

pub const UNCHECKED: &str = "unchecked";
pub const WITHOUT_MERGES: &str = "without its merges";
pub const FROM_OPENCL: &str = "OpenCL C twin";
pub const CPU_DEVICE: &str = "CPU device";
pub const SOFTWARE_VULKAN: &str = "lavapipe";

/// The side of the square of C that a workgroup of the GLSL and OpenCL products computes.
const TILE: usize = 128;

pub fn run(peers: &Peers, sizes: Sizes, report: &mut Report) -> Result<()> {
    for with_job in [add, goldilocks] {
        with_job(sizes, &mut |job| peers.race(&job, report))?;
    }
    Ok(())
}

/// The CPU device beside a software Vulkan driver, always at small sizes.
pub fn run_on_cpu(report: &mut Report) -> Result<()> {
    let software =
        anyspv::vulkan::devices().unwrap_or_default().iter().position(|info| info.kind == DeviceKind::Software);
    let lavapipe = match software {
        Some(index) => Peer::new(anyspv::open_device(Backend::Vulkan, index)),
        None => Peer::new(Err("no software Vulkan driver is installed")),
    };
    let devices = [(CPU_DEVICE, Peer::new(anyspv::open_backend(Backend::Cpu))), (SOFTWARE_VULKAN, lavapipe)];
    let rows = [ADD_ON_CPU, GOLDILOCKS_ON_CPU];
    for (with_job, row) in [add, goldilocks].into_iter().zip(rows) {
        with_job(Sizes::SMALL, &mut |job| {
            let job = Job { passes: 1, ..job };
            for (peer, gpu) in &devices {
                report.add(row, peer, job.work, gpu.with(|gpu| peers::run(gpu, &job, &Options::new())));
            }
        })?;
    }
    let (devices, Sizes { floats, order, .. }) = (devices.each_ref().map(|(peer, gpu)| (*peer, gpu)), Sizes::SMALL);
    Work::Sum(floats).race(SUM_ON_CPU, &devices, report);
    Work::Product(Factors::F32, [order; 3]).race(SGEMM_ON_CPU, &devices, report);
    Ok(())
}

/// What the legalizer costs a module that was not written for it.
pub fn run_foreign(peers: &Peers, sizes: Sizes, report: &mut Report) -> Result<()> {
    let matrices = Matrices::new([sizes.order; 3], |value| value, f64::from);
    let glsl = modules::SGEMM_GLSL;
    // SAFETY: the kernel stays within matrices of the order that its dispatch gives.
    let unchecked = unsafe { Options::new().unchecked() };
    let variants = [
        (ON_VULKAN, glsl.module(), Options::new()),
        (UNCHECKED, glsl.module(), unchecked),
        (WITHOUT_MERGES, glsl.module().and_then(|module| modules::without_merges(&module)), Options::new()),
        (FROM_OPENCL, modules::SGEMM_OPENCL.module(), Options::new()),
    ];
    for (peer, module, options) in variants {
        let run = |job: Job| peers.vulkan.with(|gpu| peers::run(gpu, &job, &options));
        report.add(FOREIGN_SGEMM, peer, sizes.flops(), module.and_then(|module| matrices.with_module(module, run)));
    }
    let run = |job: Job| peers.direct.with(|direct| direct.run(&job));
    report.add(
        FOREIGN_SGEMM,
        DIRECT,
        sizes.flops(),
        glsl.module().and_then(|module| matrices.with_module(module, run)),
    );
    Ok(())
}

fn add(sizes: Sizes, run: &mut dyn FnMut(Job)) -> Result<()> {
    let [a, b] = [1, 2].map(|seed| random_vec(seed, sizes.floats, unit_float));
    let check = |c: &[u32], _| check_each(c.len(), |i| f32::from_bits(c[i]) == a[i] + b[i]);
    // Plain wgpu cannot take so many workgroups along one axis.
    let groups = [1024, sizes.floats as u32 / 4 / WORKGROUP / 1024, 1];
    let steps = vec![Step { module: kernels::add()?, groups }];
    let (work, inputs) = (3.0 * sizes.bytes(), vec![cast_slice(&a), cast_slice(&b)]);
    run(Job { row: ADD, work, inputs, output_words: sizes.floats, steps, passes: 10, check: &check });
    Ok(())
}

fn goldilocks(sizes: Sizes, run: &mut dyn FnMut(Job)) -> Result<()> {
    let [x, y] = [3, 4].map(|seed| random_vec(seed, sizes.chains, |bits| bits));
    let check = |out: &[u32], _| {
        check_each(sizes.chains, |i| {
            let power = (0..sizes.chain_length.ilog2()).fold(Goldilocks::new(y[i]), |power, _| power * power);
            u64::from(out[2 * i]) | u64::from(out[2 * i + 1]) << 32 == (Goldilocks::new(x[i]) * power).value()
        })
    };
    let steps = vec![Step {
        module: kernels::goldilocks_chain(sizes.chain_length)?,
        groups: [sizes.chains as u32 / WORKGROUP, 1, 1],
    }];
    let (work, inputs) = (sizes.multiplications(), vec![cast_slice(&x), cast_slice(&y)]);
    run(Job { row: GOLDILOCKS, work, inputs, output_words: 2 * sizes.chains, steps, passes: 2, check: &check });
    Ok(())
}

/// The product of halves, on a device whose matrix units take it.
pub fn run_half_gemm(peers: &Peers, sizes: Sizes, report: &mut Report) {
    let module = match peers.vulkan.with(|gpu| native_half_gemm(gpu.info())) {
        Ok(module) => module,
        Err(error) => return report.add(HALF_GEMM, ON_VULKAN, sizes.flops(), Err(error)),
    };
    Matrices::new([sizes.order; 3], f16::from_f32, f16::to_f64).with_module(module, |job| {
        report.add(HALF_GEMM, ON_VULKAN, job.work, peers.vulkan.with(|gpu| peers::run(gpu, &job, &Options::new())));
        report.add(HALF_GEMM, DIRECT, job.work, peers.direct.with(|direct| direct.run(&job)));
    });
}

fn native_half_gemm(info: &DeviceInfo) -> Result<Module> {
    let (source, order) = match info.subgroup_size {
        Some(32) => (modules::HALF_GEMM_16, 16),
        Some(8) => (modules::HALF_GEMM_8, 8),
        _ => bail!(Absent("subgroups of 32 or 8 for cooperative matrices".into())),
    };
    let (half, float) = (ScalarType::F16, ScalarType::F32);
    let shape =
        MatrixShape { m: order, n: order, k: order, a: half, b: half, c: float, result: float, saturating: false };
    let is_native = info.target.limits.matrix_shapes.iter().flatten().any(|native| *native == shape);
    ensure!(is_native, Absent(format!("cooperative matrices of order {order}")));
    source.module()
}

/// Two random matrices, and what is needed to check every element of their product quickly.
pub struct Matrices<T> {
    /// m, n and k.
    pub sizes: [usize; 3],
    pub factors: [Vec<T>; 2],
    /// A random vector `v` of ones and minus ones, and `A · (B · v)`, which `C · v` must equal.
    probe: Vec<f64>,
    image: Vec<f64>,
}

impl<T: Pod + Send + Sync> Matrices<T> {
    pub fn new(sizes @ [m, n, k]: [usize; 3], narrow: fn(f32) -> T, widen: fn(T) -> f64) -> Self {
        let factors =
            [(5, m * k), (6, k * n)].map(|(seed, len)| random_vec(seed, len, |bits| narrow(unit_float(bits) - 0.5)));
        let probe = random_vec(7, n, |bits| if bits & 1 == 0 { 1.0 } else { -1.0 });
        let image = apply(&factors[0], widen, &apply(&factors[1], widen, &probe));
        Self { sizes, factors, probe, image }
    }

    pub fn check(&self, c: &[f32]) -> Result<()> {
        let found = apply(c, f64::from, &self.probe);
        // One product left out of one element would move its row's result by 0.06 on average.
        check_each(found.len(), |row| (found[row] - self.image[row]).abs() < 0.02)
    }

    fn with_module<R>(&self, module: Module, run: impl FnOnce(Job) -> R) -> R {
        let [m, n, _] = self.sizes;
        let steps = vec![Step { module, groups: [n / TILE, m / TILE, 1].map(|count| count as u32) }];
        let check = |c: &[u32], _| self.check(cast_slice(c));
        let (work, inputs) =
            (Work::Product(Factors::F32, self.sizes).amount(), self.factors.iter().map(|it| cast_slice(it)).collect());
        run(Job { row: FOREIGN_SGEMM, work, inputs, output_words: m * n, steps, passes: 4, check: &check })
    }
}

fn apply<T: Copy + Sync>(matrix: &[T], widen: fn(T) -> f64, vector: &[f64]) -> Vec<f64> {
    matrix.par_chunks(vector.len()).map(|row| row.iter().zip(vector).map(|(&x, y)| widen(x) * y).sum()).collect()
}

pub fn check_each(len: usize, is_right: impl Fn(usize) -> bool + Sync) -> Result<()> {
    match (0..len).into_par_iter().find_first(|&index| !is_right(index)) {
        Some(index) => bail!("result {index} is wrong"),
        None => Ok(()),
    }
}
