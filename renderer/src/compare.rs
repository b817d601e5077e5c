//! When two pictures are the same, and when one is what a case expects.

use anyhow::{Context, Result, bail, ensure};
use anyspv::{Semantic, Varying};

use crate::case::Expectation;
use crate::frame::{CLEAR, CLEAR_DEPTH, Picture, SIZE};

/// Two floats are the same if they differ by at most this, times the larger of them if that is above 1.
pub const TOLERANCE: f64 = 1.0 / 512.0;

fn is_close(a: f64, b: f64, is_float: bool) -> bool {
    a == b || a.is_nan() && b.is_nan() || is_float && (a - b).abs() / a.abs().max(b.abs()).max(1.0) <= TOLERANCE
}

fn at(pixel: usize) -> String {
    format!("({}, {})", pixel % SIZE as usize, pixel / SIZE as usize)
}

/// Each channel that the fragment shader declares: its location, its number, and whether it is a float. Vulkan leaves
/// the others undefined.
fn channels(outputs: &[Varying]) -> impl Iterator<Item = (u32, usize, bool)> {
    outputs.iter().flat_map(|output| {
        let (location, first, lanes) = match output.semantic {
            Semantic::Location { location, component, index: 0, .. } => (location, component as usize, output.lanes),
            _ => (0, 0, 0),
        };
        (first..first + usize::from(lanes)).map(move |channel| (location, channel, output.element.is_float()))
    })
}

pub fn same(a: &Picture, b: &Picture, outputs: &[Varying]) -> Result<()> {
    for (location, channel, is_float) in channels(outputs) {
        let pixels = a.colours[&location].iter().zip(&b.colours[&location]).enumerate();
        let mut wrong = pixels.filter(|(_, (a, b))| !is_close(a[channel], b[channel], is_float));
        if let Some((pixel, (a, b))) = wrong.next() {
            bail!("colour {location} at {} is {a:?} and {b:?}; {} more pixels differ", at(pixel), wrong.count());
        }
    }
    for (pixel, (&a, &b)) in a.depth.iter().zip(&b.depth).enumerate() {
        ensure!(is_close(a.into(), b.into(), true), "the depth at {} is {a} and {b}", at(pixel));
    }
    Ok(())
}

pub fn is_blank(picture: &Picture) -> bool {
    picture.colours.values().flatten().flatten().all(|&channel| channel == f64::from(CLEAR))
        && picture.depth.iter().all(|&depth| depth == CLEAR_DEPTH)
}

pub fn meets(picture: &Picture, expectation: &Expectation) -> Result<()> {
    match expectation {
        Expectation::Colour { location, pixel, channels } => {
            let found = picture.colours.get(location).context("no colour has that location")?[*pixel];
            let is_right = channels.iter().zip(found).all(|(&wanted, found)| is_close(wanted, found, true));
            ensure!(is_right, "colour {location} at {} is {found:?}, not {channels:?}", at(*pixel));
        }
        Expectation::Depth { pixel, depth } => {
            let found = *picture.depth.get(*pixel).context("depth is not read back from several samples")?;
            ensure!(is_close(found.into(), *depth, true), "the depth at {} is {found}, not {depth}", at(*pixel));
        }
        Expectation::Buffer { place: place @ (set, binding), bytes } => {
            let found = picture.buffers.get(place).and_then(|found| found.get(..bytes.len()));
            let found = found.context("no storage buffer of that size is bound there")?;
            let words = |bytes: &[u8]| bytes.chunks(4).map(bytemuck::pod_read_unaligned).collect::<Vec<u32>>();
            ensure!(found == bytes, "buffer {set}:{binding} holds {:?}, not {:?}", words(found), words(bytes));
        }
    }
    Ok(())
}
