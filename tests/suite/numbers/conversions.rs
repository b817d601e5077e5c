//! Conversions from every value of each 8- and 16-bit type, and to the narrow floats from both sides of every tie.
//!
//! The expected values come from a search of each type's list of numbers.

use std::cmp::Ordering;

use anyspv::Feature::{self, *};
use anyspv::ScalarType::{self, *};
use anyspv::builder::{Builder, Memory};
use anyspv::{Module, Number, Result, Target};

use super::{Loaded, on_each_device, without};
use crate::tools::Validator;

const NARROW: [ScalarType; 4] = [F16, BF16, E4M3, E5M2];
const SETTINGS: [&[Feature]; 3] =
    [&[], &[HalfRounding, BFloat16, Float8], &[Float16, Float64, Int8, Int16, Int64, Storage8, Storage16]];

/// A narrow float, by its definition.
struct Format {
    /// Each finite magnitude at the index of its bits, and then the one that would come next.
    sizes: Vec<f64>,
    sign: u64,
    has_infinity: bool,
}

impl Format {
    fn of(ty: ScalarType) -> Option<Self> {
        let (fraction, bias, finite) = match ty {
            F16 => (10, 15, 0x7c00),
            BF16 => (7, 127, 0x7f80),
            E4M3 => (3, 7, 0x7f),
            E5M2 => (2, 15, 0x7c),
            _ => return None,
        };
        let size = |bits: i32| {
            let (field, part) = (bits >> fraction, f64::from(bits % (1 << fraction)) / f64::from(1 << fraction));
            if field == 0 { part * 2f64.powi(1 - bias) } else { (1.0 + part) * 2f64.powi(field - bias) }
        };
        let sizes = (0..=finite).map(size).collect();
        Some(Self { sizes, sign: 1 << (8 * ty.size() - 1), has_infinity: ty != E4M3 })
    }

    fn overflow(&self) -> usize {
        self.sizes.len() - 1
    }

    fn value(&self, bits: u64) -> f64 {
        let size = match ((bits & !self.sign) as usize).cmp(&self.overflow()) {
            Ordering::Less => self.sizes[(bits & !self.sign) as usize],
            Ordering::Equal if self.has_infinity => f64::INFINITY,
            _ => f64::NAN,
        };
        if bits & self.sign == 0 { size } else { -size }
    }

    /// `rest` says how the true magnitude compares with that of `x`.
    fn nearest(&self, x: f64, rest: Ordering, saturates: bool) -> f64 {
        if x.is_nan() {
            return x;
        }
        let below = (self.sizes.partition_point(|&size| size <= x.abs()) - 1).min(self.overflow() - 1);
        let side = x.abs().total_cmp(&self.sizes[below].midpoint(self.sizes[below + 1])).then(rest);
        let bits = below + usize::from(side.then((below % 2).cmp(&0)).is_gt());
        self.value(bits.min(self.overflow() - usize::from(saturates)) as u64).copysign(x)
    }
}

/// Each number of each narrow float, and each tie between two.
fn landmarks() -> Vec<f64> {
    let lists = NARROW.into_iter().filter_map(Format::of).map(|format| format.sizes);
    let mut all = vec![f64::INFINITY, f64::NAN, 1e300];
    for sizes in lists {
        all.extend(sizes.windows(2).flat_map(|pair| [pair[0], pair[0].midpoint(pair[1])]));
    }
    all
}

/// The bits of every value of a narrow type, or of a wide one's values at and beside the landmarks.
fn inputs(ty: ScalarType) -> Vec<u64> {
    let (width, mask) = (8 * ty.size(), u64::MAX >> (64 - 8 * ty.size()));
    if width <= 16 {
        return (0..=mask).collect();
    }
    let bits = |size: f64| match ty {
        F32 => Some((size as f32).to_bits().into()),
        F64 => Some(size.to_bits()),
        _ => (size.fract() == 0.0 && size <= mask as f64).then_some(size as u64),
    };
    let negate = |bits: u64| if ty.is_float() { bits ^ 1 << (width - 1) } else { bits.wrapping_neg() };
    let around = |(at, bits): (usize, u64)| {
        // Every third has the other sign, so that both even and odd ties get it.
        [bits.wrapping_sub(1), bits, bits.wrapping_add(1)].map(|it| if at % 3 == 0 { negate(it) } else { it } & mask)
    };
    let mut all: Vec<u64> = landmarks().into_iter().filter_map(bits).enumerate().flat_map(around).collect();
    // Code that is written ahead of time reaches only whole words.
    all.resize(all.len().next_multiple_of(4), 0);
    all
}

/// Converts each element of binding 0 into each further binding.
fn kernel(from: ScalarType, outputs: &[(ScalarType, bool)]) -> Result<Module> {
    let b = Builder::new("main", [64, 1, 1]);
    let element =
        |name: &str, ty| b.declare(Memory::Storage, name, b.scalar_type(ty).slice()?)?.at(b.global_id().x().into());
    let x = element("input", from)?.load()?;
    for (at, &(to, saturates)) in outputs.iter().enumerate() {
        let converted = if saturates { x.saturating_cast(b.scalar_type(to)) } else { x.cast(b.scalar_type(to)) };
        element(&format!("output{at}"), to)?.store(converted?)?;
    }
    b.finish()
}

fn to_bytes(all: &[u64], ty: ScalarType) -> Vec<u8> {
    all.iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(ty.size())).collect()
}

/// The number, as the nearest `f64` and how its magnitude compares with that.
fn read(bits: u64, ty: ScalarType, format: Option<&Format>) -> (f64, Ordering) {
    match (format, Number::from_bits(bits, ty)) {
        (Some(format), _) => (format.value(bits), Ordering::Equal),
        (_, Number::Int(value)) => (value as f64, value.abs().cmp(&((value as f64).abs() as i128))),
        (_, Number::Float(value)) => (value, Ordering::Equal),
        _ => unreachable!("no boolean is converted"),
    }
}

fn expected(numbers: &[(f64, Ordering)], to: ScalarType, saturates: bool) -> Vec<f64> {
    let format = Format::of(to);
    let convert = |&(x, rest): &(f64, Ordering)| match (&format, to) {
        (Some(format), _) => format.nearest(x, rest, saturates),
        (_, I32) => (x as i32).into(),
        (_, U8) => (x as u8).into(),
        _ => x,
    };
    numbers.iter().map(convert).collect()
}

fn check(from: ScalarType) -> Result<()> {
    let (inputs, format) = (inputs(from), Format::of(from));
    let numbers: Vec<_> = inputs.iter().map(|&bits| read(bits, from, format.as_ref())).collect();
    let wide = if format.is_some() { &[F32, F64, I32, U8][..] } else { &[] };
    let plain = NARROW.iter().chain(wide).filter(|&&to| to != from).map(|&to| (to, false));
    let outputs: Vec<_> = plain.chain([(E4M3, true), (E5M2, true)]).collect();
    let wanted: Vec<_> = outputs.iter().map(|&(to, saturates)| expected(&numbers, to, saturates)).collect();

    let module = kernel(from, &outputs)?;
    let mut validator = Validator::new("vulkan1.3");
    validator.add("built", module.words());
    validator.add("native", module.legalize(&Target::vulkan_1_3(), &without(&[]))?.spirv().unwrap());
    validator.run().unwrap();

    // The bytes that were last found to be right, which spares most devices a closer look.
    let mut right = vec![Vec::new(); outputs.len()];
    let input = to_bytes(&inputs, from);
    for Loaded { gpu, kernel, setting } in SETTINGS.into_iter().flat_map(|it| on_each_device(&module, it)) {
        let buffers = outputs.iter().map(|(to, _)| gpu.buffer::<u8>(inputs.len() * to.size()));
        let (input, buffers) = (gpu.upload(&input)?, buffers.collect::<Result<Vec<_>>>()?);
        let mut dispatch = kernel.bind("0:0", &input);
        for (binding, buffer) in (1..).zip(&buffers) {
            dispatch = dispatch.bind(format!("0:{binding}"), buffer);
        }
        gpu.run(dispatch.threads(inputs.len()))?;
        for (at, &(to, saturates)) in outputs.iter().enumerate() {
            let (bytes, format) = (buffers[at].to_vec()?, Format::of(to));
            if bytes == right[at] {
                continue;
            }
            for ((cell, &expected), (x, _)) in bytes.chunks(to.size()).zip(&wanted[at]).zip(&numbers) {
                let bits = cell.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
                let (found, _) = read(bits, to, format.as_ref());
                assert!(
                    found.to_bits() == expected.to_bits() || found.is_nan() && expected.is_nan(),
                    "{setting}: the {from} {x:e} is {found:e} as {to}, not {expected:e} (saturating: {saturates})"
                );
            }
            right[at] = bytes;
        }
    }
    Ok(())
}

#[test]
fn from_every_narrow_float() -> Result<()> {
    NARROW.into_iter().try_for_each(check)
}

#[test]
fn from_every_narrow_integer() -> Result<()> {
    [I8, U8, I16, U16].into_iter().try_for_each(check)
}

#[test]
fn from_wide_floats_at_every_tie() -> Result<()> {
    [F32, F64].into_iter().try_for_each(check)
}

#[test]
fn from_wide_integers_at_every_tie() -> Result<()> {
    [I32, U64].into_iter().try_for_each(check)
}

#[test]
fn the_host_converts_as_devices_do() {
    for (ty, format) in NARROW.map(|ty| (ty, Format::of(ty).unwrap())) {
        for x in inputs(F64).into_iter().map(f64::from_bits).filter(|x| x.is_finite()) {
            let found = Number::Float(x).to_bits(ty).ok().map(|bits| format.value(bits).to_bits());
            let expected = Some(format.nearest(x, Ordering::Equal, false)).filter(|it| it.is_finite());
            assert_eq!(found, expected.map(f64::to_bits), "{x:e} as {ty}");
        }
    }
}
