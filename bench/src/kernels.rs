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

/// How [`sgemm`] divides its work.
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    /// The rows and columns of C that a workgroup computes.
    pub tile: [u32; 2],
    /// Those that an invocation computes.
    pub share: [u32; 2],
    /// How much of the inner dimension is in workgroup memory at once.
    pub depth: u32,
    /// How many of a warp's 32 invocations lie side by side.
    pub warp_width: u32,
    pub mode: u32,
}

pub const TILING: Tiling = Tiling { tile: [128, 128], share: [8, 8], depth: 8, warp_width: 8, mode: 0 };

/// `C = A · B` for row-major matrices of order `n`. While one pair of tiles is multiplied, the next is fetched.
pub fn sgemm(n: u32, tiling: Tiling) -> Result<Module> {
    let Tiling { tile: [rows, columns], share: [own_rows, own_columns], depth, warp_width, mode } = tiling;
    let (down, across) = (rows / own_rows, columns / own_columns);
    let threads = down * across;
    let b = Builder::new("main", [threads, 1, 1]);
    let scatter = mode & 1 != 0;
    let a = (!scatter).then(|| b.buffer::<f32>("a"));
    let a4 = scatter.then(|| b.buffer::<Vec4<f32>>("a"));
    let [b_matrix, c] = ["b", "c"].map(|name| b.buffer::<Vec4<f32>>(name));
    // A's tile is transposed, and padded so that a warp's stores meet different banks.
    let (a_pitch, b_pitch) = (rows / 4 + 1, columns / 4);
    let a_tile = b.array::<Vec4<f32>>(Memory::Workgroup, "a_tile", 2 * depth * a_pitch);
    let b_tile = b.array::<Vec4<f32>>(Memory::Workgroup, "b_tile", 2 * depth * b_pitch);

    let (t, group) = (b.local_index(), b.workgroup_id());
    let (warp, lane, warps_across) = (t / 32, t % 32, across / warp_width);
    let (mut x, mut y) = (lane % warp_width, lane / warp_width);
    if mode & 2 != 0 {
        (x, y) = (lane / 2 % warp_width, lane / (2 * warp_width) * 2 + lane % 2);
    }
    let (x, y) = (warp % warps_across * warp_width + x, warp / warps_across * (32 / warp_width) + y);

    let (a_loads, b_loads) = (rows / 4 * depth / threads, b_pitch * depth / threads);
    let quads = depth / 4;
    let a_first = (group.y() * rows + t / depth * 4) * n + t % depth;
    let a4_first = (group.y() * rows + t / quads) * (n / 4) + t % quads;
    let b_first = t / b_pitch * (n / 4) + group.x() * b_pitch + t % b_pitch;
    let fetch = |step| {
        let (a_at, b_at) = (a_first + step * depth, b_first + step * (depth * n / 4));
        let of_a = |load: u32| match (a, a4) {
            (Some(a), _) => {
                b.val::<Vec4<f32>>([0, 1, 2, 3].map(|row| a.get(a_at + (load * threads / depth * 4 + row) * n)))
            }
            (_, a4) => a4.unwrap().get(a4_first + step * quads + load * threads / quads * (n / 4)),
        };
        let of_b = |load: u32| b_matrix.get(b_at + load * threads / b_pitch * (n / 4));
        ((0..a_loads).map(of_a).collect::<Vec<_>>(), (0..b_loads).map(of_b).collect::<Vec<_>>())
    };
    let stash = |half, (of_a, of_b): (Vec<_>, Vec<_>)| {
        let (a_half, b_half): (Val<u32>, Val<u32>) = (half * (depth * a_pitch), half * (depth * b_pitch));
        for (value, load) in of_a.into_iter().zip(0..) {
            let value: Val<Vec4<f32>> = value;
            if scatter {
                for k in 0..4 {
                    let at =
                        a_half + t % quads * (4 * a_pitch) + t / quads / 4 + (k * a_pitch + load * threads / quads / 4);
                    a_tile.at(at).set(t / quads % 4, value.part(k));
                }
            } else {
                a_tile.set(a_half + t % depth * a_pitch + t / depth + load * threads / depth, value);
            }
        }
        for (value, load) in of_b.into_iter().zip(0..) {
            let value: Val<Vec4<f32>> = value;
            b_tile.set(b_half + t + load * threads, value);
        }
    };

    let sums: Vec<_> = (0..own_rows * own_columns / 4).map(|_| b.var(b.default::<Vec4<f32>>())).collect();
    let steps = n / depth;
    let fragments = |half, k: u32| {
        let (a_at, b_at): (Val<u32>, Val<u32>) = (half * (depth * a_pitch) + y, half * (depth * b_pitch) + x);
        let of_a: Vec<_> = (0..own_rows / 4).map(|i| a_tile.get(a_at + (k * a_pitch + i * down))).collect();
        let of_b: Vec<_> = (0..own_columns / 4).map(|j| b_tile.get(b_at + (k * b_pitch + j * across))).collect();
        (of_a, of_b)
    };
    let multiply = |(of_a, of_b): (Vec<_>, Vec<_>)| {
        for (sum, index) in sums.iter().zip(0..) {
            let (row, column): (u32, u32) = (index / (own_columns / 4), index % (own_columns / 4));
            let (left, right): (Val<Vec4<f32>>, Val<Vec4<f32>>) = (of_a[row as usize / 4], of_b[column as usize]);
            sum.update(|sum| sum + right * left.part(row % 4).splat::<4>());
        }
    };
    stash(b.constant(0u32), fetch(b.constant(0u32)));
    b.barrier();
    if mode & 4 == 0 {
        b.for_(0, steps, |step| {
            let next = fetch((step + 1).min(steps - 1));
            (0..depth).for_each(|k| multiply(fragments(step & 1, k)));
            stash(step & 1 ^ 1, next);
            b.barrier();
        });
    } else {
        let (first_a, first_b) = fragments(b.constant(0u32), 0);
        let carried: [Vec<_>; 2] = [first_a, first_b].map(|all| all.into_iter().map(|it| b.var(it)).collect());
        let turn = |step, half| {
            let step: Val<u32> = step;
            let next = fetch((step + 1).min(steps - 1));
            let mut current =
                (carried[0].iter().map(|it| it.load()).collect(), carried[1].iter().map(|it| it.load()).collect());
            for k in 1..depth {
                multiply(std::mem::replace(&mut current, fragments(half, k)));
            }
            stash(half ^ 1, next);
            b.barrier();
            let (next_a, next_b) = fragments(half ^ 1, 0);
            multiply(current);
            carried
                .iter()
                .flatten()
                .zip(next_a.into_iter().chain(next_b))
                .for_each(|(place, value)| place.store(value));
        };
        if mode & 8 == 0 {
            b.for_(0, steps, |step| turn(step, step & 1));
        } else {
            b.for_(0, steps / 2, |pair| {
                turn(pair * 2, b.constant(0u32));
                turn(pair * 2 + 1, b.constant(1u32));
            });
        }
    }

    let corner = (group.y() * rows + y * 4) * (n / 4) + group.x() * b_pitch + x;
    for (sum, index) in sums.iter().zip(0..) {
        let (row, column): (u32, u32) = (index / (own_columns / 4), index % (own_columns / 4));
        c.set(corner + ((row / 4 * down * 4 + row % 4) * (n / 4) + column * across), sum.load());
    }
    b.finish()
}
