//! Judges a buffer's bytes against a script's expectations.

use std::cmp::Ordering;

use anyhow::{Context, Result, bail, ensure};
use anyspv::{Number, ScalarType};

use super::format::{self, Field, Format};
use super::script::{Buffer, Comparator, Metric, Pixels, Tolerance, Values};
use crate::{scalar, texels};

/// Amber's tolerance for floats where a script gives none. It is less than one step of an `f32`.
const DEFAULT_TOLERANCE: Tolerance = Tolerance::Percent(1e-6);

/// Its tolerance for the channels of a pixel.
const PIXEL_TOLERANCE: Tolerance = Tolerance::Absolute(0.002);

/// A buffer holds other values than the script expects.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Mismatch(String);

pub fn values(name: &str, bytes: &[u8], offset: u64, comparator: &Comparator, values: &Values) -> Result<()> {
    let (mut first, mut count) = (None, 0);
    for (field, &expected) in values.format.fields().zip(&values.numbers) {
        let at = offset + field.offset;
        let size = bytes.len();
        ensure!(at + field.ty.size() as u64 <= size as u64, "byte {at} is outside `{name}`, which has {size} bytes");
        let actual = scalar::load(&bytes[at as usize..], field.ty);
        // A half is compared with the number as written, as in Amber.
        let ty = if field.ty == ScalarType::F16 { ScalarType::F32 } else { field.ty };
        let expected = match comparator {
            Comparator::Near(_) if !ty.is_float() && scalar::to_integer(expected).is_none() => expected,
            _ => Number::from_bits(format::to_bits(expected, ty)?, ty),
        };
        if !holds(comparator, field, actual, expected) {
            first.get_or_insert((at, scalar::format(actual, ty), scalar::format(expected, ty)));
            count += 1;
        }
    }
    let Some((at, actual, expected)) = first else { return Ok(()) };
    let relation = match comparator {
        Comparator::Equal => "",
        Comparator::NotEqual => "anything but ",
        Comparator::Less => "less than ",
        Comparator::LessOrEqual => "at most ",
        Comparator::Greater => "more than ",
        Comparator::GreaterOrEqual => "at least ",
        Comparator::Near(_) => "about ",
    };
    let total = values.numbers.len();
    bail!(Mismatch(format!(
        "`{name}` has {actual} at byte {at}, expected {relation}{expected} ({count} of {total} values fail)"
    )))
}

pub fn pixels(buffer: &Buffer, bytes: Vec<u8>, Pixels { origin, size, colour, tolerances }: &Pixels) -> Result<()> {
    let name = &buffer.name;
    let (format, shape) =
        buffer.image_format.zip(buffer.image_shape).with_context(|| format!("`{name}` is no image"))?;
    let [xs, ys] = [0, 1].map(|axis| origin[axis] as usize..origin[axis] as usize + size[axis] as usize);
    let [width, height, _] = shape.size.map(|length| length as usize);
    ensure!(xs.end <= width && ys.end <= height, "the pixels reach outside `{name}`, which is {shape}");
    let (plain, texel) = (texels::unpack(format, bytes), texels::plain_size(format));
    for (x, y) in ys.flat_map(|y| xs.clone().map(move |x| (x, y))) {
        let actual: Vec<f64> = texels::values(format, &plain[(y * width + x) * texel..][..texel]).collect();
        let is_near = |(channel, (&actual, &expected))| {
            let tolerance = tolerances.get::<usize>(channel).or(tolerances.first()).unwrap_or(&PIXEL_TOLERANCE);
            near(Number::Float(actual), Number::Float(expected), *tolerance)
        };
        if !actual.iter().zip(colour).enumerate().all(is_near) {
            bail!(Mismatch(format!("`{name}` has {actual:.3?} at ({x}, {y}), expected about {colour:.3?}")));
        }
    }
    Ok(())
}

fn holds(comparator: &Comparator, field: Field, actual: Number, expected: Number) -> bool {
    let order = match (actual, expected) {
        (Number::Int(actual), Number::Int(expected)) => Some(actual.cmp(&expected)),
        _ => scalar::to_f64(actual).partial_cmp(&scalar::to_f64(expected)),
    };
    let equal = order == Some(Ordering::Equal) || field.ty.is_float() && near(actual, expected, DEFAULT_TOLERANCE);
    match comparator {
        Comparator::Equal => equal,
        Comparator::NotEqual => !equal,
        Comparator::Less => order.is_some_and(Ordering::is_lt),
        Comparator::LessOrEqual => order.is_some_and(Ordering::is_le),
        Comparator::Greater => order.is_some_and(Ordering::is_gt),
        Comparator::GreaterOrEqual => order.is_some_and(Ordering::is_ge),
        Comparator::Near(tolerances) => near(
            actual,
            expected,
            *tolerances.get(field.component).or(tolerances.first()).unwrap_or(&DEFAULT_TOLERANCE),
        ),
    }
}

/// A NaN is near only a NaN, and an infinity only itself.
fn near(actual: Number, expected: Number, tolerance: Tolerance) -> bool {
    let wanted = scalar::to_f64(expected);
    let allowed = match tolerance {
        Tolerance::Absolute(allowed) => allowed,
        Tolerance::Percent(percent) => percent / 100.0 * wanted.abs(),
    };
    let distance = distance(actual, expected);
    distance == 0.0 || distance.is_finite() && distance <= allowed
}

fn distance(a: Number, b: Number) -> f64 {
    if let (Number::Int(a), Number::Int(b)) = (a, b) {
        return a.abs_diff(b) as f64;
    }
    let (a, b) = (scalar::to_f64(a), scalar::to_f64(b));
    if a == b || a.is_nan() && b.is_nan() { 0.0 } else { (a - b).abs() }
}

pub fn buffers([a, b]: [&Buffer; 2], [left, right]: [&[u8]; 2], metric: Metric) -> Result<()> {
    let names = format!("`{}` and `{}`", a.name, b.name);
    ensure!(left.len() == right.len(), "{names} have different sizes: {} and {} bytes", left.len(), right.len());
    ensure!(metric == Metric::Bytes || a.format == b.format, "{names} have different data types");
    let (what, found, allowed) = match metric {
        Metric::Bytes => {
            let mut differing = (0..left.len()).filter(|&at| left[at] != right[at]);
            let Some(first) = differing.next() else { return Ok(()) };
            let values = describe(&a.format, first, [left, right]).unwrap_or_default();
            bail!(Mismatch(format!("{names} differ in {} bytes, first at byte {first}{values}", differing.count() + 1)))
        }
        Metric::RootMeanSquare(allowed) => {
            let squares = a.format.read(left).zip(a.format.read(right)).map(|(x, y)| distance(x, y).powi(2));
            let (sum, count) = squares.fold((0.0, 0.0), |(sum, count), square| (sum + square, count + 1.0));
            ("root mean square error", (sum / f64::max(count, 1.0)).sqrt(), allowed)
        }
        Metric::EarthMovers(allowed) => {
            let is_colour = a.format.scalars() == 4 && a.format.stride() == 4;
            ensure!(is_colour, "histograms need buffers of four 8-bit channels");
            let distances = (0..4).map(|channel| earth_movers(channel, left, right));
            ("histogram distance", distances.fold(0.0, f64::max), allowed)
        }
    };
    ensure!(found <= allowed, Mismatch(format!("the {what} between {names} is {found}, above {allowed}")));
    Ok(())
}

/// The two values of the scalar that holds `byte`, unless that is padding.
fn describe(format: &Format, byte: usize, buffers: [&[u8]; 2]) -> Option<String> {
    let field = format.fields().find(|field| field.offset as usize + field.ty.size() > byte)?;
    let range = field.offset as usize..field.offset as usize + field.ty.size();
    let value = |bytes: &[u8]| Some(scalar::format(scalar::load(bytes.get(range.clone())?, field.ty), field.ty));
    range.contains(&byte).then_some(format!(": {} and {}", value(buffers[0])?, value(buffers[1])?))
}

/// The distance between the normalized histograms of one channel, from 0 to 1.
fn earth_movers(channel: usize, left: &[u8], right: &[u8]) -> f64 {
    let mut surplus = [0i64; 256];
    for (x, y) in left.chunks_exact(4).zip(right.chunks_exact(4)) {
        surplus[usize::from(x[channel])] += 1;
        surplus[usize::from(y[channel])] -= 1;
    }
    let carried = surplus.iter().scan(0, |carried, bin| {
        *carried += bin;
        Some(carried.abs() as f64)
    });
    carried.sum::<f64>() / 256.0 / (left.len() / 4).max(1) as f64
}
