//! Filters from one image into another.

use anyhow::Result;
use bytemuck::cast_slice;
use rayon::prelude::*;

use super::throughput::check_each;
use super::{BLUR, RESIZE, Sizes};
use crate::job::{Job, Sides, Step};
use crate::modules::{self, Source};
use crate::peers::{self, DIRECT, ON_VULKAN, ON_WGPU, Peers};
use crate::report::{Report, Row};
use crate::sample::random_vec;

/// Of the kernels' workgroups.
const TILE: u32 = 16;
const BINOMIAL: [f32; 5] = [1.0 / 16.0, 4.0 / 16.0, 6.0 / 16.0, 4.0 / 16.0, 1.0 / 16.0];
/// How far a channel may be from the exact value, in steps: it is rounded, and a sampler's weights have 8 bits.
const TOLERANCE: f32 = 1.5;

/// The input's texels that make one of the output's along an axis, each with its weight.
type Taps = Vec<(i64, f32)>;

pub fn run(peers: &Peers, sizes: Sizes, report: &mut Report) {
    let output = sizes.order as u32;
    let blur = |at: u32| (i64::from(at) - 2..).zip(BINOMIAL).collect();
    race(peers, BLUR, &modules::BLUR, Sides { input: output, output }, blur, report);

    let input = output / 4 * 3;
    let resize = |at: u32| {
        let centre = (f64::from(at) + 0.5) * f64::from(input) / f64::from(output) - 0.5;
        let (first, share) = (centre.floor() as i64, (centre - centre.floor()) as f32);
        vec![(first, 1.0 - share), (first + 1, share)]
    };
    race(peers, RESIZE, &modules::RESIZE, Sides { input, output }, resize, report);
}

fn race(peers: &Peers, row: Row, source: &Source, sides: Sides, taps: impl Fn(u32) -> Taps, report: &mut Report) {
    let module = match source.module() {
        Ok(module) => module,
        Err(error) => return report.add_error(row.name, ON_VULKAN, &error),
    };
    let input = random_vec(8, sides.input.pow(2) as usize, |bits| (bits as u32).to_le_bytes());
    let expected = filter(&input, sides, &(0..sides.output).map(taps).collect::<Vec<_>>());
    let check = |output: &[u32], _| -> Result<()> {
        let found: &[u8] = cast_slice(output);
        check_each(found.len(), |at| (f32::from(found[at]) - expected[at / 4][at % 4]).abs() <= TOLERANCE)
    };
    let (steps, output_words) =
        (vec![Step { module, groups: [sides.output / TILE, sides.output / TILE, 1] }], expected.len());
    let inputs = vec![cast_slice(&input)];
    let job = Job { row, work: output_words as f64, inputs, output_words, steps, passes: 40, check: &check };
    for (peer, gpu) in [(ON_VULKAN, &peers.vulkan), (ON_WGPU, &peers.wgpu)] {
        report.add(row, peer, job.work, gpu.with(|gpu| peers::run_on_images(gpu, &job, sides)));
    }
    report.add(row, DIRECT, job.work, peers.direct.with(|direct| direct.run_on_images(&job, sides)));
}

/// Applies `taps` along the rows, and then along the columns.
fn filter(input: &[[u8; 4]], sides: Sides, taps: &[Taps]) -> Vec<[f32; 4]> {
    let (from, to) = (sides.input as usize, sides.output as usize);
    let blend = |taps: &Taps, texel: &dyn Fn(usize) -> [f32; 4]| {
        taps.iter().fold([0.0; 4], |sum, &(at, weight)| {
            let texel = texel(at.clamp(0, from as i64 - 1) as usize);
            [0, 1, 2, 3].map(|channel| sum[channel] + weight * texel[channel])
        })
    };
    let along_row = |at: usize| blend(&taps[at % to], &|x| input[at / to * from + x].map(f32::from));
    let rows: Vec<_> = (0..from * to).into_par_iter().map(along_row).collect();
    (0..to * to).into_par_iter().map(|at| blend(&taps[at / to], &|y| rows[y * to + at % to])).collect()
}
