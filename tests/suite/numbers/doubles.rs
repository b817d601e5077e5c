//! Software doubles against the host's, bit for bit.

use anyspv::Feature::{Float64, Int64, Int64Atomics, WideArithmetic};
use anyspv::builder::{Builder, Combine, Span, Val};
use anyspv::{Backend, Error, Module, Result, Target};

use super::{Loaded, on_each_device, without};
use crate::generated::random::Random;
use crate::tools;

const INPUTS: usize = 1 << 20;
/// The rows of one dispatch. The CPU device, which interprets the software, gets only the first.
const ROWS: usize = 1 << 16;
const INFINITY: u64 = f64::INFINITY.to_bits();
const SIGN: u64 = 1 << 63;

/// An operation's name, and the bits that it gives in a kernel and on the host.
type Operation = (&'static str, for<'b> fn([Val<'b, f64>; 3]) -> Val<'b, u64>, fn([f64; 3]) -> u64);

/// The bits of a result, which are the same for every NaN.
fn bits(x: Val<f64>) -> Val<u64> {
    let bits = x.bitcast::<u64>();
    (bits & !SIGN).gt(INFINITY).select(u64::MAX, bits)
}

fn host_bits(x: f64) -> u64 {
    if x.is_nan() { u64::MAX } else { x.to_bits() }
}

const OPERATIONS: &[Operation] = &[
    ("add", |[a, b, _]| bits(a + b), |[a, b, _]| host_bits(a + b)),
    ("subtract", |[a, b, _]| bits(a - b), |[a, b, _]| host_bits(a - b)),
    ("multiply", |[a, b, _]| bits(a * b), |[a, b, _]| host_bits(a * b)),
    ("fma", |[a, b, c]| bits(a.mul_add(b, c)), |[a, b, c]| host_bits(a.mul_add(b, c))),
    ("divide", |[a, b, _]| bits(a / b), |[a, b, _]| host_bits(a / b)),
    ("square root", |[a, ..]| bits(a.sqrt()), |[a, ..]| host_bits(a.sqrt())),
    ("floor", |[a, ..]| bits(a.floor()), |[a, ..]| host_bits(a.floor())),
    ("ceil", |[a, ..]| bits(a.ceil()), |[a, ..]| host_bits(a.ceil())),
    ("trunc", |[a, ..]| bits(a.trunc()), |[a, ..]| host_bits(a.trunc())),
    ("round", |[a, ..]| bits(a.round_ties_even()), |[a, ..]| host_bits(a.round_ties_even())),
    (
        "compare",
        |[a, b, _]| {
            let tests = [a.lt(b), a.le(b), a.gt(b), a.ge(b), a.eq(b), a.ne(b), a.is_nan(), a.is_infinite()];
            tests.into_iter().fold(a.builder().constant(0u64), |all, test| all * 2 + test.cast::<u64>())
        },
        |[a, b, _]| {
            let tests = [a < b, a <= b, a > b, a >= b, a == b, a != b, a.is_nan(), a.is_infinite()];
            tests.into_iter().fold(0, |all, test| all * 2 + u64::from(test))
        },
    ),
    ("to f32", |[a, ..]| bits(a.cast::<f32>().cast::<f64>()), |[a, ..]| host_bits((a as f32).into())),
    (
        "from f32",
        |[a, ..]| bits(a.bitcast::<u64>().cast::<u32>().bitcast::<f32>().cast::<f64>()),
        |[a, ..]| host_bits(f32::from_bits(a.to_bits() as u32).into()),
    ),
    ("to u64", |[a, ..]| a.cast::<u64>(), |[a, ..]| a as u64),
    ("to i64", |[a, ..]| a.cast::<i64>().cast::<u64>(), |[a, ..]| a as i64 as u64),
    ("to u32", |[a, ..]| a.cast::<u32>().cast::<u64>(), |[a, ..]| (a as u32).into()),
    ("to i32", |[a, ..]| a.cast::<i32>().cast::<u64>(), |[a, ..]| a as i32 as u64),
    ("from u64", |[a, ..]| bits(a.bitcast::<u64>().cast::<f64>()), |[a, ..]| host_bits(a.to_bits() as f64)),
    (
        "from i64",
        |[a, b, _]| bits((a.bitcast::<i64>() >> b.bitcast::<u64>().cast::<u32>()).cast::<f64>()),
        |[a, b, _]| host_bits(((a.to_bits() as i64) >> (b.to_bits() % 64)) as f64),
    ),
    (
        "from i32",
        |[a, ..]| bits(a.bitcast::<u64>().cast::<i32>().cast::<f64>()),
        |[a, ..]| host_bits((a.to_bits() as i32).into()),
    ),
];

/// Every triple of the numbers at which a rule changes, with both signs.
fn edge_cases() -> Vec<[f64; 3]> {
    let tiny = [0.0, 5e-324, f64::MIN_POSITIVE.next_down(), f64::MIN_POSITIVE, 2f64.powi(-537), 2f64.powi(-150)];
    let middle = [2f64.powi(-53), 0.5, 1f64.next_down(), 1.0, 1f64.next_up(), 1.5, 3.0];
    let large = [2f64.powi(31), 2f64.powi(52).next_down(), 2f64.powi(63), 2f64.powi(512), f64::MAX];
    let sizes = [&tiny[..], &middle, &large, &[f64::INFINITY, f64::NAN]].concat();
    let edges: Vec<f64> = sizes.into_iter().flat_map(|size| [size, -size]).collect();
    let count = edges.len();
    (0..count.pow(3)).map(|at| [at, at / count, at / count / count].map(|digit| edges[digit % count])).collect()
}

/// A number with an exponent field near `field`. Long runs of equal bits in its fraction make ties and carries.
fn near(random: &mut Random, field: usize) -> f64 {
    let noise = u64::from(random.word()) << 32 | u64::from(random.word());
    let run = (u64::MAX << random.below(53)) ^ (u64::MAX << random.below(53));
    let short = noise << random.below(53);
    let fraction = random.pick(&[noise, noise, run, !run, short, !short]) & ((1 << 52) - 1);
    let spread = random.pick(&[1, 4, 64]);
    let field = (field + random.below(2 * spread)).saturating_sub(spread).min(2046);
    f64::from_bits(noise & SIGN | (field as u64) << 52 | fraction)
}

fn random_case(random: &mut Random) -> [f64; 3] {
    let anywhere = random.below(2047);
    let field = random.pick(&[0, 512, 1023 - 140, 1023, 1023, 1023 + 50, 1535, 2046, anywhere, anywhere]);
    let a = near(random, field);
    // The product or the quotient is then often near one, or near an end of the range.
    let other = random.pick(&[field, field, 1023, 2046 - field, 1023usize.saturating_sub(field), field + 1023]);
    let b = near(random, other);
    let product_field = (field + other).saturating_sub(1023);
    match random.below(6) {
        // All but the product's rounding error cancels.
        0 => [a, b, -(a * b)],
        // The root and the quotient are exact, or nearly.
        1 => [a * a, a, b],
        2 => [a * b, b, near(random, anywhere)],
        _ => [a, b, near(random, product_field)],
    }
}

#[test]
fn basic_operations_are_exactly_rounded() -> Result<()> {
    let b = Builder::new("main", [64, 1, 1]);
    let (input, output, row) = (b.buffer::<f64>("input"), b.buffer::<u64>("output"), b.global_id().x());
    let operands = [0, 1, 2].map(|column| input.get(row * 3 + column));
    for (column, (_, operation, _)) in (0..).zip(OPERATIONS) {
        output.set(row * OPERATIONS.len() as u32 + column, operation(operands));
    }
    let module = b.finish()?;
    let loaded = [&[Float64][..], &[Float64, Int64, WideArithmetic]].map(|features| on_each_device(&module, features));

    let (mut random, mut cases) = (Random(1), edge_cases());
    let edges = cases.len();
    cases.resize_with(edges + INPUTS, || random_case(&mut random));
    for (at, rows) in cases.chunks(ROWS).enumerate() {
        let expected: Vec<u64> = rows.iter().flat_map(|&row| OPERATIONS.iter().map(move |it| it.2(row))).collect();
        for Loaded { gpu, kernel, setting } in loaded.iter().flatten() {
            if at > 0 && gpu.info().backend == Backend::Cpu {
                continue;
            }
            let (input, output) = (gpu.upload(rows)?, gpu.buffer::<u64>(expected.len())?);
            gpu.run(kernel.dispatch().bind_bytes("0:0", &input).bind_bytes("0:1", &output).threads(rows.len()))?;
            let found = output.to_vec()?;
            if found != expected {
                let cell = found.iter().zip(&expected).position(|(found, expected)| found != expected).unwrap();
                let (row, name) = (rows[cell / OPERATIONS.len()], OPERATIONS[cell % OPERATIONS.len()].0);
                panic!("{setting}: {name} of {row:?} is {:#x}, not {:#x}", found[cell], expected[cell]);
            }
        }
    }
    Ok(())
}

#[test]
fn subgroups_combine_and_move_doubles() -> Result<()> {
    let b = Builder::new("main", [4, 1, 1]);
    let (data, lane) = (b.buffer::<f64>("data"), b.global_id().x());
    let x = data.get(lane);
    let spans = [(Combine::Add, Span::All), (Combine::Mul, Span::Inclusive), (Combine::Min, Span::Exclusive)];
    let results = spans.map(|(combine, span)| x.subgroup(combine, span));
    for (row, result) in (1..).zip(results.into_iter().chain([x.subgroup_shuffle(3 - lane)])) {
        data.set(lane + 4 * row, result);
    }
    let module = b.finish()?;
    let fine = 1.0 + 2f64.powi(-40);
    let expected = [
        [fine, -2.0, 0.5, 8.0],
        [fine + 6.5; 4],
        [fine, -2.0 * fine, -fine, -8.0 * fine],
        [f64::INFINITY, fine, -2.0, -2.0],
        [8.0, 0.5, -2.0, fine],
    ];
    for Loaded { gpu, kernel, setting } in on_each_device(&module, &[Float64, Int64]) {
        let data = gpu.upload(&[expected[0]; 5])?;
        gpu.run(kernel.dispatch().bind_bytes("0:0", &data).groups(1))?;
        assert_eq!(data.to_vec()?, expected, "{setting}");
    }
    Ok(())
}

#[test]
fn atomics_on_doubles_need_only_those_on_integers() -> Result<()> {
    let source = "#version 460
        #extension GL_EXT_shader_atomic_float2 : require
        #extension GL_EXT_shader_atomic_float : require
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer Data { double sum, least; };
        void main() {
            atomicAdd(sum, 1.0LF + 1.0LF / 1099511627776.0LF);
            atomicMin(least, 0.1LF - double(gl_GlobalInvocationID.x));
        }";
    let module = tools::plain_glsl(source, "vulkan1.2");
    let able = crate::devices::all().iter().filter(|gpu| gpu.info().target.features.contains(Int64Atomics));
    for gpu in able {
        let data = gpu.buffer::<f64>(2)?;
        gpu.run(gpu.load_with(&module, &without(&[Float64]))?.bind("0:0", &data).groups(2))?;
        assert_eq!(data.to_vec()?, [128.0 + 2f64.powi(-33), 0.1 - 127.0], "{}", gpu.info().backend);
    }
    let refusal = module.legalize(&Target::vulkan_1_3(), &without(&[Float64, Int64Atomics]));
    assert!(matches!(refusal, Err(Error::Unsupported { missing: Some(Int64Atomics), .. })));
    Ok(())
}

#[test]
fn each_operation_is_written_once_and_reported_as_slow() -> Result<()> {
    let chain = |steps: usize| -> Result<Module> {
        let b = Builder::new("main", [1, 1, 1]);
        b.buffer::<f64>("x").at(0).update(|x| (0..steps).fold(x, |y, _| (y * x + 1.0).sqrt() / y));
        b.finish()
    };
    let legalize = |steps| chain(steps)?.legalize(&Target::vulkan_1_3(), &without(&[Float64, Int64]));
    let (short, long) = (legalize(1)?, legalize(101)?);
    let words_per_operation = (long.spirv().unwrap().len() - short.spirv().unwrap().len()) / 400;
    // A call with two pairs of words, and the two parts of its result.
    assert!(words_per_operation <= 24, "{words_per_operation} words");
    assert!(!long.features().contains(Float64) && !long.features().contains(Int64));
    assert!(long.report().iter().any(|change| change.what.contains("software, which is slow") && change.count == 404));
    Ok(())
}
