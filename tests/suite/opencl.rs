//! `OpenCL.std` against the `libm` crate and plain Rust arithmetic, within OpenCL's bounds, on every device.

use std::f64::consts::PI;

use anyspv::{Module, Result};
use rspirv::binary::Assemble;
use rspirv::dr::{Builder, Operand};
use spirv::OpenclStd100Op::{self, *};
use spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionModel, FunctionControl, MemoryModel, StorageClass,
};

use crate::numbers::{Loaded, on_each_device, with_software_doubles_too};

/// A kernel that applies each instruction to each row of three numbers. Operands are spelt `x`, `y` and `z` for the
/// row's numbers, and `n` for `y` as a 32-bit integer.
fn kernel(bits: u32, is_float: bool, instructions: &[(OpenclStd100Op, &str)]) -> Module {
    use Capability::*;
    let mut b = Builder::new();
    b.set_version(1, 0);
    for capability in [Addresses, Kernel, Int8, Int16, Int64, Float64] {
        b.capability(capability);
    }
    let set = b.ext_inst_import("OpenCL.std");
    b.memory_model(AddressingModel::Physical32, MemoryModel::OpenCL);
    let (void, word) = (b.type_void(), b.type_int(32, 0));
    let number = if is_float { b.type_float(bits, None) } else { b.type_int(bits, 0) };
    let (pointer, ids) = (b.type_pointer(None, StorageClass::CrossWorkgroup, number), b.type_vector(word, 3));
    let ids_pointer = b.type_pointer(None, StorageClass::Input, ids);
    let global_id = b.variable(ids_pointer, None, StorageClass::Input, None);
    b.decorate(global_id, Decoration::BuiltIn, [Operand::BuiltIn(BuiltIn::GlobalInvocationId)]);
    let signature = b.type_function(void, [pointer, pointer]);
    let function = b.begin_function(void, None, FunctionControl::NONE, signature).unwrap();
    let [input, output] = [(); 2].map(|()| b.function_parameter(pointer).unwrap());
    b.begin_block(None).unwrap();
    let id = b.load(ids, None, global_id, None, []).unwrap();
    let row = b.composite_extract(word, None, id, [0]).unwrap();
    let cell = |b: &mut Builder, table, columns: usize, column: usize| {
        let [columns, column] = [columns, column].map(|value| b.constant_bit32(word, value as u32));
        let start = b.i_mul(word, None, row, columns).unwrap();
        let index = b.i_add(word, None, start, column).unwrap();
        b.ptr_access_chain(pointer, None, table, index, []).unwrap()
    };
    let numbers = [0, 1, 2].map(|column| {
        let cell = cell(&mut b, input, 3, column);
        b.load(number, None, cell, None, []).unwrap()
    });
    for (column, &(op, operands)) in instructions.iter().enumerate() {
        let operand = |name| match "xyz".find(name) {
            Some(at) => Operand::IdRef(numbers[at]),
            None => Operand::IdRef(b.convert_f_to_s(word, None, numbers[1]).unwrap()),
        };
        let operands: Vec<_> = operands.chars().map(operand).collect();
        let result = b.ext_inst(number, None, set, op as u32, operands).unwrap();
        let cell = cell(&mut b, output, instructions.len(), column);
        b.store(cell, result, None, []).unwrap();
    }
    b.ret().unwrap();
    b.end_function().unwrap();
    b.entry_point(ExecutionModel::Kernel, function, "table", [global_id]);
    Module::from_words(b.module().assemble()).unwrap()
}

/// The bits of each result, row by row.
fn run(Loaded { gpu, kernel, .. }: &Loaded, bits: u32, rows: &[[u64; 3]], columns: usize) -> Result<Vec<u64>> {
    let size = bits as usize / 8;
    let bytes: Vec<u8> = rows.iter().flatten().flat_map(|value| value.to_le_bytes().into_iter().take(size)).collect();
    let (input, output) = (gpu.upload(&bytes)?, gpu.buffer::<u8>(rows.len() * columns * size)?);
    gpu.run(kernel.bind("0:0", &input).bind("0:1", &output).threads(rows.len()))?;
    let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
    Ok(output.to_vec()?.chunks(size).map(number).collect())
}

fn random(mut state: u64) -> impl FnMut() -> u64 {
    move || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state ^ state >> 32).wrapping_mul(0x9e3779b97f4a7c15)
    }
}

/// An instruction, its operands, the error that OpenCL allows in units in the last place, and its value.
type Function = (OpenclStd100Op, &'static str, f64, fn(f64, f64) -> f64);

fn sin_pi(x: f64) -> f64 {
    let rest = libm::remainder(x, 2.0);
    libm::sin(PI * if rest.abs() > 0.5 { 1f64.copysign(rest) - rest } else { rest })
}

fn cos_pi(x: f64) -> f64 {
    sin_pi(0.5 - libm::remainder(x, 2.0).abs())
}

fn root(x: f64, n: f64) -> f64 {
    let (n, size) = (f64::from(n as i32), x.abs());
    let rough = libm::pow(size, 1.0 / n);
    // One step of Newton's method makes up for the rounding of the exponent.
    let excess = (libm::pow(rough, n) / size - 1.0) / n;
    let root = if excess.abs() < 1e-9 { rough - rough * excess } else { rough };
    match n % 2.0 != 0.0 {
        true => root.copysign(x),
        false if n == 0.0 || x < 0.0 => f64::NAN,
        false => root,
    }
}

const EXPONENTIAL: &[Function] = &[
    (exp, "x", 3.0, |x, _| libm::exp(x)),
    (exp2, "x", 3.0, |x, _| libm::exp2(x)),
    (exp10, "x", 3.0, |x, _| libm::pow(10.0, x)),
    (expm1, "x", 3.0, |x, _| libm::expm1(x)),
    (log, "x", 3.0, |x, _| libm::log(x)),
    (log2, "x", 3.0, |x, _| libm::log2(x)),
    (log10, "x", 3.0, |x, _| libm::log10(x)),
    (log1p, "x", 2.0, |x, _| libm::log1p(x)),
    (pow, "xy", 16.0, libm::pow),
    (pown, "xn", 16.0, |x, n| libm::pow(x, f64::from(n as i32))),
    (rootn, "xn", 16.0, root),
    (cbrt, "x", 2.0, |x, _| libm::cbrt(x)),
    (hypot, "xy", 4.0, libm::hypot),
    (sinh, "x", 4.0, |x, _| libm::sinh(x)),
    (cosh, "x", 4.0, |x, _| libm::cosh(x)),
    (tanh, "x", 5.0, |x, _| libm::tanh(x)),
    (asinh, "x", 4.0, |x, _| libm::asinh(x)),
    (acosh, "x", 4.0, |x, _| if x < 1.0 { f64::NAN } else { libm::acosh(x) }),
    (atanh, "x", 5.0, |x, _| libm::atanh(x)),
];

const TRIGONOMETRIC: &[Function] = &[
    (sin, "x", 4.0, |x, _| libm::sin(x)),
    (cos, "x", 4.0, |x, _| libm::cos(x)),
    (tan, "x", 5.0, |x, _| libm::tan(x)),
    (sinpi, "x", 4.0, |x, _| sin_pi(x)),
    (cospi, "x", 4.0, |x, _| cos_pi(x)),
    (asin, "x", 4.0, |x, _| libm::asin(x)),
    (acos, "x", 4.0, |x, _| libm::acos(x)),
    (atan, "x", 5.0, |x, _| libm::atan(x)),
    (atan2, "xy", 6.0, libm::atan2),
    (atan2pi, "xy", 6.0, |y, x| libm::atan2(y, x) / PI),
];

const OTHERS: &[Function] = &[
    (erf, "x", 16.0, |x, _| libm::erf(x)),
    (erfc, "x", 16.0, |x, _| libm::erfc(x)),
    (tgamma, "x", 16.0, |x, _| libm::tgamma(x)),
    // OpenCL sets no bound. Near its zeros, this one counts in units of the last place of one.
    (lgamma, "x", 16.0, |x, _| libm::lgamma(x)),
    (fmod, "xy", 0.0, libm::fmod),
    (remainder, "xy", 0.0, libm::remainder),
    (round, "x", 0.0, |x, _| libm::round(x)),
    (rint, "x", 0.0, |x, _| libm::rint(x)),
    (ldexp, "xn", 0.5, |x, n| libm::ldexp(x, n as i32)),
    (logb, "x", 0.0, |x, _| if x.is_normal() { libm::ilogb(x).into() } else { libm::log2(x.abs()) }),
    (fdim, "xy", 0.5, libm::fdim),
    (fmin, "xy", 0.0, f64::min),
    (fmax, "xy", 0.0, f64::max),
];

/// Pairs of special values, then pairs drawn from ever wider ranges.
fn float_arguments(greatest_exponent: f64) -> Vec<[f64; 2]> {
    let edges = [0.0, 0.5, 1.0, 2.0, 3.0, 2.5, 1e-3, 88.5, 1000.0, 1e30, f64::INFINITY, f64::NAN];
    let edges = || edges.into_iter().flat_map(|edge| [edge, -edge]);
    let mut next = random(1);
    let mut signed_unit = || (next() as i64) as f64 / i64::MAX as f64;
    let mut pairs: Vec<_> = edges().flat_map(|x| edges().map(move |y| [x, y])).collect();
    for _ in 0..200 {
        for limit in [1.0, 4.0, 30.0, greatest_exponent, 3000.0] {
            pairs.push([signed_unit() * limit, signed_unit() * 12.0]);
        }
        pairs.push([(); 2].map(|()| (signed_unit() * (greatest_exponent - 2.0)).exp2().copysign(signed_unit())));
        pairs.push([1.0 + signed_unit() / 2.0, signed_unit() * greatest_exponent]);
    }
    pairs
}

fn check_floats(functions: &[Function]) {
    let mut faults = Vec::new();
    for (bits, epsilon, least) in
        [(32, f32::EPSILON.into(), f32::MIN_POSITIVE.into()), (64, f64::EPSILON, f64::MIN_POSITIVE)]
    {
        let encode = |x: f64| if bits == 32 { (x as f32).to_bits().into() } else { x.to_bits() };
        let decode = |x: u64| if bits == 32 { f32::from_bits(x as u32).into() } else { f64::from_bits(x) };
        let rows: Vec<_> = float_arguments(-least.log2()).iter().map(|&[x, y]| [x, y, 0.0].map(encode)).collect();
        let module =
            kernel(bits, true, &functions.iter().map(|&(op, operands, ..)| (op, operands)).collect::<Vec<_>>());
        for loaded in if bits == 64 { with_software_doubles_too(&module) } else { on_each_device(&module, &[]) } {
            let results = run(&loaded, bits, &rows, functions.len()).unwrap();
            for (column, &(op, _, allowed, function)) in functions.iter().enumerate() {
                let errors = rows.iter().zip(results.chunks(functions.len())).map(|(row, results)| {
                    let (x, y, found) = (decode(row[0]), decode(row[1]), decode(results[column]));
                    let wanted = function(x, y);
                    let agree = found == decode(encode(wanted)) || found.is_nan() && wanted.is_nan();
                    // The contract lets denormals flush.
                    let flushed = wanted.abs() < least && found.abs() <= least;
                    let scale = wanted.abs().max(if op == lgamma { 1.0 } else { least });
                    let error = (found - wanted).abs() / (scale.log2().floor().exp2() * epsilon);
                    (if agree || flushed { 0.0 } else { error.abs() }, x, y, found, wanted)
                });
                let (error, x, y, found, wanted) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
                if error > allowed || error.is_nan() {
                    let device = &loaded.setting;
                    faults.push(format!(
                        "{device}: f{bits} {op:?}({x:e}, {y:e}) = {found:e}, not {wanted:e}: {error} ulp"
                    ));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn exponential_functions_are_within_their_bounds() {
    check_floats(EXPONENTIAL);
}

#[test]
fn trigonometric_functions_are_within_their_bounds() {
    check_floats(TRIGONOMETRIC);
}

#[test]
fn special_and_exact_functions_are_within_their_bounds() {
    check_floats(OTHERS);
}

/// The value of an integer instruction, before it is cut to `bits`.
fn integer_value(op: OpenclStd100Op, bits: u32, row: [u64; 3]) -> i128 {
    let signed = format!("{op:?}").starts_with("s_");
    let [x, y, z] =
        row.map(|value| if signed { i128::from(value) << (128 - bits) >> (128 - bits) } else { value.into() });
    let least = -i128::from(signed) << (bits - 1);
    let saturate = |value: i128| value.clamp(least, least + (1 << bits) - 1);
    match op {
        s_abs => x.abs(),
        s_abs_diff | u_abs_diff => (x - y).abs(),
        s_add_sat | u_add_sat => saturate(x + y),
        s_sub_sat | u_sub_sat => saturate(x - y),
        s_hadd | u_hadd => (x + y) >> 1,
        s_rhadd | u_rhadd => (x + y + 1) >> 1,
        s_mad_hi | u_mad_hi => (x.wrapping_mul(y) >> bits) + z,
        s_mad_sat | u_mad_sat => saturate(x.saturating_mul(y).saturating_add(z)),
        clz => (x.leading_zeros() + bits - 128).into(),
        ctz => x.trailing_zeros().min(bits).into(),
        popcount => x.count_ones().into(),
        rotate => x << (y as u32 % bits) | x >> (bits - y as u32 % bits),
        bitselect => x & !z | y & z,
        select => [x, y][usize::from(z != 0)],
        _ => unreachable!("{op:?} is not in the table"),
    }
}

#[test]
fn integer_functions_are_exact_at_every_width() {
    let unary = [s_abs, clz, ctz, popcount].map(|op| (op, "x"));
    let binary =
        [s_abs_diff, u_abs_diff, s_add_sat, u_add_sat, s_sub_sat, u_sub_sat, s_hadd, u_hadd, s_rhadd, u_rhadd, rotate];
    let ternary = [s_mad_hi, u_mad_hi, s_mad_sat, u_mad_sat, bitselect, select];
    let instructions = [&unary[..], &binary.map(|op| (op, "xy")), &ternary.map(|op| (op, "xyz"))].concat();
    for bits in [8, 16, 32, 64] {
        let (mask, mut next) = (u64::MAX >> (64 - bits), random(2));
        let edges = [0, 1, 3, 1 << (bits / 2), mask / 2, mask / 2 + 1, mask - 1, mask, next() & mask, next() & mask];
        let rows: Vec<_> = (0..1000).map(|at| [at / 100, at / 10, at].map(|digit| edges[digit % 10])).collect();
        let module = kernel(bits, false, &instructions);
        for loaded in on_each_device(&module, &[]) {
            let results = run(&loaded, bits, &rows, instructions.len()).unwrap();
            let cells = rows.iter().flat_map(|row| instructions.iter().map(move |&(op, _)| (op, *row)));
            for ((op, row), found) in cells.zip(results) {
                let wanted = integer_value(op, bits, row) as u64 & mask;
                assert_eq!(found, wanted, "{}: {bits}-bit {op:?} of {row:#x?}", loaded.setting);
            }
        }
    }
}
