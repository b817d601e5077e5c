//! Picks the tile for a product, and whether to split its inner dimension among workgroups, by an estimate of its time.

use spirv_core::{Backend, DeviceKind, Feature, MatrixShape, ScalarType};

use super::block::Block;
use super::{cooperative, patches, scalar, slabs};
use crate::job::Job;

#[derive(Clone, Copy)]
pub struct Plan {
    pub tile: Tile,
    /// How many workgroups share the inner dimension of each tile, and how much of it each takes.
    pub parts: usize,
    pub part_len: usize,
}

#[derive(Clone, Copy)]
pub enum Tile {
    Scalar(scalar::Tile),
    Cooperative(patches::Tile),
}

/// Each tile, with its speed on an H100 that it fills, relative to the first's.
const SCALAR_TILES: [(scalar::Tile, f64); 6] = [
    (scalar::Tile::new([128, 128], 8, [2, 2]), 1.0),
    (scalar::Tile::new([64, 64], 16, [2, 1]), 0.75),
    (scalar::Tile::new([64, 64], 8, [2, 1]), 0.74),
    (scalar::Tile::new([128, 16], 16, [1, 1]), 0.45),
    (scalar::Tile::new([16, 128], 16, [1, 1]), 0.45),
    (SMALLEST, 0.55),
];
/// It fits every device.
const SMALLEST: scalar::Tile = scalar::Tile::new([32, 32], 16, [1, 1]);
/// The same for each side of a subgroup's patch of cooperative matrices.
const PATCHES: [(u32, f64); 3] = [(1, 1.8), (2, 3.9), (4, 6.4)];

/// A part is whole slabs of any tile.
const PART_GRAIN: usize = 64;
const MAX_PARTS: usize = 512;

// Times are counted in multiplications on one core with the first tile.
/// What a workgroup does outside its loop, as a length of the inner dimension.
const PROLOGUE: f64 = 32.0;
const DISPATCH: f64 = 8e5;
/// One partial sum's way to memory and back.
const PARTIAL_SUM: f64 = 0.6;

impl Tile {
    /// Its rows and columns.
    pub fn size(self) -> [usize; 2] {
        let size = match self {
            Self::Scalar(tile) => tile.size(),
            Self::Cooperative(tile) => tile.size(),
        };
        size.map(|side| side as usize)
    }

    fn threads(self) -> u32 {
        match self {
            Self::Scalar(tile) => tile.threads(),
            Self::Cooperative(tile) => tile.threads(),
        }
    }

    fn fits(self, job: &Job, block: &Block) -> bool {
        let memory = match self {
            Self::Scalar(tile) => tile.memory(),
            Self::Cooperative(tile) => cooperative::memory(tile, block.is_along_k()),
        };
        job.threads(self.threads()) == self.threads() && memory <= job.limits().workgroup_memory
    }
}

/// For `whole`, whose factors hold `ty`. It is split only if `room` elements hold the products of all the parts.
pub fn choose(job: &Job, whole: &Block, ty: ScalarType, room: usize) -> Plan {
    let [batch, m, n, k] = whole.extents;
    // No API says how many there are.
    let cores = if job.info().kind == DeviceKind::Discrete { 128.0 } else { 8.0 };
    let time = |&(Plan { tile, parts, part_len }, speed): &(Plan, f64)| {
        let [rows, columns] = tile.size();
        let each = (batch * m.div_ceil(rows) * n.div_ceil(columns) * parts) as f64 / cores;
        let groups = if each < 4.0 { each.ceil() } else { each };
        // A core with few invocations waits for memory.
        let activity = (0.5 + groups * f64::from(tile.threads()) / 1024.0).min(1.0);
        let adding = if parts > 1 { DISPATCH + (parts * batch * m * n) as f64 * PARTIAL_SUM } else { 0.0 };
        groups * (rows * columns) as f64 * (part_len as f64 + PROLOGUE) / (speed * activity) + adding
    };
    let split = |tile, parts| {
        let part_len = k.div_ceil(parts).next_multiple_of(PART_GRAIN);
        Plan { tile, parts: k.div_ceil(part_len), part_len }
    };
    let most_parts = (room / (batch * m * n)).clamp(1, MAX_PARTS);
    let tiles = SCALAR_TILES.map(|(tile, speed)| (Tile::Scalar(tile), speed)).into_iter();
    let tiles = tiles.chain(cooperative_tiles(job, whole, ty)).filter(|(tile, _)| tile.fits(job, whole));
    let plans = tiles.flat_map(|(tile, speed)| (0..=most_parts.ilog2()).map(move |log| (split(tile, 1 << log), speed)));
    plans.min_by(|x, y| time(x).total_cmp(&time(y))).map_or(split(Tile::Scalar(SMALLEST), 1), |(plan, _)| plan)
}

fn cooperative_tiles(job: &Job, whole: &Block, ty: ScalarType) -> Vec<(Tile, f64)> {
    let info = job.info();
    // The CPU device runs them too, if it is told to report some.
    let has_units = info.target.features.contains(Feature::CooperativeMatrices) || info.backend == Backend::Cpu;
    let is_native = |&[m, n, k]: &[u32; 3]| {
        let (c, result) = (ScalarType::F32, ScalarType::F32);
        let shape = MatrixShape { m, n, k, a: ty, b: ty, c, result, saturating: false };
        has_units && ty.size() == 2 && job.limits().matrix_shapes.as_ref().is_some_and(|shapes| shapes.contains(&shape))
    };
    // Shorter rows would more than double when they are padded.
    let is_wide = whole.extents[1..].iter().all(|&extent| extent >= slabs::VECTOR as usize);
    let lanes = info.subgroup_size.filter(|&lanes| is_wide && lanes >= 8);
    let Some((unit, lanes)) = cooperative::UNITS.into_iter().find(is_native).zip(lanes) else { return Vec::new() };
    // lavapipe takes most of a minute to compile the larger patches.
    let patches =
        if info.kind == DeviceKind::Software && info.backend != Backend::Cpu { &PATCHES[..1] } else { &PATCHES };
    patches.iter().map(|&(patch, speed)| (Tile::Cooperative(patches::Tile { unit, patch, lanes }), speed)).collect()
}
