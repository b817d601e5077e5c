//! The kernels that anyspv is timed with. Sizes are constants, here and in every peer's version.

use anyspv::builder::{Builder, Goldilocks, Memory, Ptr, Val, Vec4};
use anyspv::{Module, Result};

pub const WORKGROUP: u32 = 256;

pub fn increment() -> Result<Module> {
    let b = Builder::new("main", [1, 1, 1]);
    b.buffer::<u32>("count").at(0).update(|count| count + 1);
    b.finish()
}

/// Each invocation adds four floats.
pub fn add() -> Result<Module> {
    let b = Builder::new("main", [WORKGROUP, 1, 1]);
    let [x, y, sum] = ["a", "b", "c"].map(|name| b.buffer::<Vec4<f32>>(name));
    let i = b.global_id().y() * (b.workgroup_count().x() * WORKGROUP) + b.global_id().x();
    sum.set(i, x.get(i) + y.get(i));
    b.finish()
}

/// How many vectors of four floats an invocation of [`partial_sums`] reads.
pub const SUM_DEPTH: u32 = 32;

/// Workgroup `n` leaves the sum of its share of `values` in `sums[1 + n]`.
pub fn partial_sums() -> Result<Module> {
    let b = Builder::new("main", [WORKGROUP, 1, 1]);
    let (values, sums) = (b.buffer::<Vec4<f32>>("values"), b.buffer::<f32>("sums"));
    let group = b.workgroup_id().x();
    let first = group * (WORKGROUP * SUM_DEPTH) + b.local_index();
    let loads: Vec<_> = (0..SUM_DEPTH).map(|step| values.get(first + step * WORKGROUP)).collect();
    let own = loads[1..].iter().fold(loads[0], |sum, &value| sum + value);
    store_workgroup_sum(own.dot(1.0), sums.at(group + 1));
    b.finish()
}

/// One workgroup leaves the sum of `count` partial sums in `sums[0]`.
pub fn final_sum(count: u32) -> Result<Module> {
    let b = Builder::new("main", [WORKGROUP, 1, 1]);
    let sums = b.buffer_at::<f32>("sums", 0, 1);
    let part = |step: u32| sums.get(b.local_index() + (1 + step * WORKGROUP));
    store_workgroup_sum((1..count / WORKGROUP).fold(part(0), |sum, step| sum + part(step)), sums.at(0));
    b.finish()
}

fn store_workgroup_sum<'b>(own: Val<'b, f32>, result: Ptr<'b, f32>) {
    let b = own.builder();
    let (shared, lane) = (b.workgroup::<[f32; WORKGROUP as usize]>("shared"), b.local_index());
    let sum_of_16 = |stride: u32| (1..16).fold(shared.get(lane), |sum, step| sum + shared.get(lane + step * stride));
    shared.set(lane, own);
    b.barrier();
    b.if_(lane.lt(16), || shared.set(lane, sum_of_16(16)));
    b.barrier();
    b.if_(lane.eq(0), || result.store(sum_of_16(1)));
}

/// `out = x · y^length`, one multiplication after another.
pub fn goldilocks_chain(length: u32) -> Result<Module> {
    const UNROLL: u32 = 8;
    let b = Builder::new("main", [WORKGROUP, 1, 1]);
    let [x, y, out] = ["x", "y", "out"].map(|name| b.buffer::<Goldilocks>(name));
    let i = b.global_id().x();
    let factor = y.get(i);
    out.set(
        i,
        b.fold(0, length / UNROLL, x.get(i), |product, _| (0..UNROLL).fold(product, |product, _| product * factor)),
    );
    b.finish()
}

/// The side of the square of C that a workgroup of [`sgemm`] computes.
pub const TILE: u32 = 128;

/// `C = A · B` for row-major matrices of order `n`, with 8 × 8 results for each invocation.
///
/// Both levels of memory are read a step ahead: the next tiles while these are multiplied, and the next fragments of
/// a tile likewise. The loop is unrolled by two, so that which half of workgroup memory is in use is a constant.
pub fn sgemm(n: u32) -> Result<Module> {
    /// How much of the inner dimension is in workgroup memory at once.
    const DEPTH: u32 = 8;
    /// Invocations along each side of the tile.
    const SIDE: u32 = 16;
    // A's tile is transposed, and padded so that a warp's stores meet different banks.
    const A_PITCH: u32 = TILE / 4 + 1;
    const B_PITCH: u32 = TILE / 4;

    let b = Builder::new("main", [SIDE * SIDE, 1, 1]);
    let a_matrix = b.buffer::<f32>("a");
    let [b_matrix, c_matrix] = ["b", "c"].map(|name| b.buffer::<Vec4<f32>>(name));
    let a_tiles = b.array::<Vec4<f32>>(Memory::Workgroup, "a_tiles", 2 * DEPTH * A_PITCH);
    let b_tiles = b.array::<Vec4<f32>>(Memory::Workgroup, "b_tiles", 2 * DEPTH * B_PITCH);

    // A warp covers 8 × 4 invocations, which reads fewer distinct fragments than two rows of 16 would.
    let (t, group) = (b.local_index(), b.workgroup_id());
    let (warp, lane) = (t / 32, t % 32);
    let (x, y) = (warp % 2 * 8 + lane % 8, warp / 2 * 4 + lane / 8);

    let a_first = (group.y() * TILE + t / DEPTH * 4) * n + t % DEPTH;
    let b_first = t / B_PITCH * (n / 4) + group.x() * B_PITCH + t % B_PITCH;
    let fetch = |step| {
        let (a_at, b_at): (Val<u32>, Val<u32>) = (a_first + step * DEPTH, b_first + step * (DEPTH * n / 4));
        [b.val::<Vec4<f32>>([0, 1, 2, 3].map(|row| a_matrix.get(a_at + row * n))), b_matrix.get(b_at)]
    };
    let stash = |half: u32, [of_a, of_b]: [_; 2]| {
        a_tiles.set(t % DEPTH * A_PITCH + t / DEPTH + half * DEPTH * A_PITCH, of_a);
        b_tiles.set(t + half * DEPTH * B_PITCH, of_b);
        b.barrier();
    };
    let fragments = |half: u32, k: u32| {
        let [a0, a1] = [0, SIDE].map(|at| a_tiles.get(y + ((half * DEPTH + k) * A_PITCH + at)));
        let [b0, b1] = [0, SIDE].map(|at| b_tiles.get(x + ((half * DEPTH + k) * B_PITCH + at)));
        [a0, a1, b0, b1]
    };
    // Two vectors for each of the invocation's rows.
    let sums = [(); 16].map(|()| b.var(b.default::<Vec4<f32>>()));
    let multiply = |fragments: [_; 4]| {
        for (sum, index) in sums.iter().zip(0..) {
            let (row, column): (u32, u32) = (index / 2, index % 2);
            let [left, right]: [Val<Vec4<f32>>; 2] = [row / 4, 2 + column].map(|at| fragments[at as usize]);
            sum.update(|sum| sum + right * left.part(row % 4).splat::<4>());
        }
    };

    stash(0, fetch(b.constant(0u32)));
    let carried = fragments(0, 0).map(|fragment| b.var(fragment));
    let steps = n / DEPTH;
    b.for_(0, steps / 2, |pair| {
        for half in 0..2 {
            let next_tiles = fetch((pair * 2 + (half + 1)).min(steps - 1));
            let mut current = carried.map(|place| place.load());
            for k in 1..DEPTH {
                multiply(std::mem::replace(&mut current, fragments(half, k)));
            }
            stash(half ^ 1, next_tiles);
            let next = fragments(half ^ 1, 0);
            multiply(current);
            carried.iter().zip(next).for_each(|(place, fragment)| place.store(fragment));
        }
    });

    let corner = (group.y() * TILE + y * 4) * (n / 4) + group.x() * B_PITCH + x;
    for (sum, index) in sums.iter().zip(0..) {
        let (row, column): (u32, u32) = (index / 2, index % 2);
        c_matrix.set(corner + ((row / 4 * SIDE * 4 + row % 4) * (n / 4) + column * SIDE), sum.load());
    }
    b.finish()
}
