//! Each arithmetic, comparison and conversion opcode at each width, on every pair of edge values, on every device.
//!
//! One kernel holds all the opcodes that take one kind of operand, as scalars or as vectors.

mod table;

use anyspv::{Backend, Feature, Gpu, Module, Options, Target};
use half::f16;
use spirv::{BuiltIn, Decoration, Op};

use self::table::{Form, Kind, Row};
use super::assembler::{Assembler, Id};
use crate::devices;

const LANES: usize = 32;

macro_rules! tests {
    ($($name:ident: $kind:expr),*) => {$(
        #[test]
        fn $name() {
            check($kind);
        }
    )*};
}
tests!(
    booleans: Kind::Bool,
    int8: Kind::Int(8),
    int16: Kind::Int(16),
    int32: Kind::Int(32),
    int64: Kind::Int(64),
    float16: Kind::Float(16),
    float32: Kind::Float(32),
    float64: Kind::Float(64)
);

fn check(operand: Kind) {
    use Feature::*;
    let values = table::edge_values(operand);
    let mut pairs: Vec<[u64; 2]> = values.iter().flat_map(|&a| values.iter().map(move |&b| [a, b])).collect();
    pairs.resize(pairs.len().next_multiple_of(LANES), [0; 2]);
    let variants: [(u32, &[Feature]); 4] =
        [(1, &[]), (3, &[]), (1, &[Int8, Int16, Int64, Float16, Float64, WideArithmetic]), (3, &[Int8, Int16, Int64])];
    let mut wrong = Vec::new();
    for gpu in devices::all() {
        let (backend, rows) = (gpu.info().backend, table::rows(operand));
        for (lanes, missing) in variants {
            let setting = format!("{backend}, {lanes} lanes, without {missing:?}");
            let options = missing.iter().fold(Options::new(), |options, &feature| options.without(feature));
            let mut module = Module::from_words(kernel(operand, &rows, lanes)).unwrap();
            let is_reference = backend == Backend::Cpu && missing.is_empty();
            if backend == Backend::Cpu && !is_reference {
                // It emulates nothing itself, but can run the emulations that another target gets.
                let code = module.legalize(&Target::vulkan_1_3(), &options).unwrap();
                module = Module::from_words(code.spirv().unwrap()).unwrap();
            }
            let results =
                run(gpu, &module, &options, &pairs, rows.len()).unwrap_or_else(|error| panic!("{setting}: {error}"));
            for (at, row) in rows.iter().enumerate() {
                let mistakes = pairs.iter().zip(results.chunks(rows.len())).filter_map(|(&[a, b], results)| {
                    let (got, expected) = (results[at], (row.expected)(a, b) & mask(row.result));
                    let is_right = got == expected || is_close(row, operand, [a, b], got, expected, is_reference);
                    let (op, result) = (row.op, row.result);
                    (!is_right).then(|| {
                        format!("{setting}: {op:?} to {result:?} of {a:#x}, {b:#x} is {got:#x}, not {expected:#x}")
                    })
                });
                wrong.extend(mistakes.take(2));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn run(gpu: &Gpu, module: &Module, options: &Options, pairs: &[[u64; 2]], rows: usize) -> anyspv::Result<Vec<u64>> {
    let (operands, results) = (gpu.upload(pairs)?, gpu.buffer(pairs.len() * rows)?);
    gpu.run(
        gpu.load_with(module, options)?
            .dispatch()
            .bind_bytes("0:0", &operands)
            .bind_bytes("0:1", &results)
            .threads(pairs.len()),
    )?;
    results.to_vec()
}

fn mask(kind: Kind) -> u64 {
    match kind {
        Kind::Bool => 1,
        Kind::Int(bits) | Kind::Float(bits) => u64::MAX >> (64 - bits),
    }
}

/// A float's value, the least normal number of its type, and the distance from one to the next number.
fn float(kind: Kind, bits: u64) -> Option<(f64, f64, f64)> {
    match kind {
        Kind::Float(16) => Some((f16::from_bits(bits as u16).into(), f16::MIN_POSITIVE.into(), f16::EPSILON.into())),
        Kind::Float(32) => Some((f32::from_bits(bits as u32).into(), f32::MIN_POSITIVE.into(), f32::EPSILON.into())),
        Kind::Float(_) => Some((f64::from_bits(bits), f64::MIN_POSITIVE, f64::EPSILON)),
        _ => None,
    }
}

/// Whether a result that is not the expected bits is allowed. The reference may only choose among NaNs; other devices
/// get what Vulkan's precision table grants.
fn is_close(row: &Row, operand: Kind, pair: [u64; 2], got: u64, expected: u64, is_reference: bool) -> bool {
    let results = float(row.result, got).zip(float(row.result, expected));
    if is_reference {
        return results.is_some_and(|(got, expected)| got.0.is_nan() && expected.0.is_nan());
    }
    let is_denormal = |(value, least, _): (f64, f64, f64)| value != 0.0 && value.abs() < least;
    let used = &pair[..if row.form == Form::Unary { 1 } else { 2 }];
    let operands: Vec<_> = used.iter().filter_map(|&bits| float(operand, bits)).collect();
    let Some(((got, ..), (expected, least, epsilon))) = results else {
        return row.form == Form::Binary && operands.iter().copied().any(is_denormal);
    };
    // Denormals may flush, and arithmetic need not honour infinities and NaNs.
    let is_ordinary = |number: (f64, f64, f64)| number.0.is_finite() && !is_denormal(number);
    if !operands.iter().copied().chain([(expected, least, epsilon)]).all(is_ordinary) {
        return true;
    }
    let within = |units: f64, of: f64| (got - expected).abs() <= units * epsilon * of.abs();
    match (row.op, &operands[..]) {
        (Op::FDiv, &[_, (divisor, ..)]) => divisor.abs() > 1.0 / least || within(2.5, expected),
        // Their precision is that of `a - b * floor(a / b)`, which says nothing where the quotient is almost whole.
        (Op::FRem | Op::FMod, &[(a, ..), (b, ..)]) => {
            let (quotient, slack) = (a / b, (a / b).abs().max(1.0) * 4.0 * epsilon);
            let is_almost_whole = !quotient.is_finite() || (quotient - quotient.round()).abs() <= slack;
            is_almost_whole || b.abs() > 1.0 / least || within(2.0, a.abs().max(b.abs()))
        }
        // A device may round towards zero.
        _ => within(1.0, expected),
    }
}

fn scalar_type(asm: &mut Assembler, kind: Kind) -> Id {
    match kind {
        Kind::Bool => asm.bool(),
        Kind::Int(bits) => asm.int(bits),
        Kind::Float(bits) => asm.float(bits),
    }
}

/// A value from the two words that hold its bits.
fn unpack(asm: &mut Assembler, words: Id, kind: Kind) -> Id {
    let (ty, low) = (scalar_type(asm, kind), asm.word(Op::CompositeExtract, &[words, 0]));
    match kind {
        Kind::Bool => asm.has_bits(low, 1),
        Kind::Int(32) => low,
        Kind::Int(64) | Kind::Float(64) => asm.value(Op::Bitcast, ty, &[words]),
        Kind::Int(_) => asm.value(Op::UConvert, ty, &[low]),
        Kind::Float(bits) => {
            let bits = unpack(asm, words, Kind::Int(bits));
            asm.value(Op::Bitcast, ty, &[bits])
        }
    }
}

fn pack(asm: &mut Assembler, value: Id, kind: Kind, words: Id) -> Id {
    let (zero, one) = (asm.u32(0), asm.u32(1));
    let low = match kind {
        Kind::Bool => asm.word(Op::Select, &[value, one, zero]),
        Kind::Int(32) => value,
        Kind::Int(64) | Kind::Float(64) => return asm.value(Op::Bitcast, words, &[value]),
        Kind::Int(_) => asm.word(Op::UConvert, &[value]),
        Kind::Float(bits) => {
            let int = asm.int(bits);
            let value = asm.value(Op::Bitcast, int, &[value]);
            return pack(asm, value, Kind::Int(bits), words);
        }
    };
    asm.value(Op::CompositeConstruct, words, &[low, zero])
}

/// Each invocation reads a pair and writes a result for each row. In a vector the pair is in the middle lane.
fn kernel(operand: Kind, rows: &[Row], lanes: u32) -> Vec<u32> {
    Assembler::module(LANES as u32, |asm| {
        let uint = asm.int(32);
        let words = asm.vector(uint, 2);
        let (input, output, id) =
            (asm.buffer(0, words, 8), asm.buffer(1, words, 8), asm.builtin_x(BuiltIn::GlobalInvocationId));
        let element = |asm: &mut Assembler, buffer, count: usize, at: usize| {
            let first = asm.with_constant(Op::IMul, id, count as u32);
            let index = asm.with_constant(Op::IAdd, first, at as u32);
            asm.element(buffer, words, index)
        };
        let [a, b] = [0, 1].map(|at| {
            let pointer = element(asm, input, 2, at);
            let loaded = asm.value(Op::Load, words, &[pointer]);
            unpack(asm, loaded, operand)
        });
        let scalar = scalar_type(asm, operand);
        let vector = asm.vector(scalar, lanes);
        let operands = if lanes == 1 {
            [a, b]
        } else {
            [[b, a, b], [a, b, b]].map(|all| asm.value(Op::CompositeConstruct, vector, &all))
        };
        for (at, row) in rows.iter().enumerate() {
            let scalar = scalar_type(asm, row.result);
            let ty = asm.vector(scalar, lanes);
            let mut result = match row.form {
                Form::Unary => asm.value(row.op, ty, &operands[..1]),
                Form::Binary => asm.value(row.op, ty, &operands),
                Form::Member(member) => {
                    let pair = asm.ty(Op::TypeStruct, &[ty, ty]);
                    let both = asm.value(row.op, pair, &operands);
                    asm.value(Op::CompositeExtract, ty, &[both, member])
                }
            };
            if matches!(row.op, Op::FAdd | Op::FSub | Op::FMul) && lanes > 1 {
                asm.decorate(result, Decoration::NoContraction, &[]);
            }
            if lanes > 1 {
                result = asm.value(Op::CompositeExtract, scalar, &[result, 1]);
            }
            let (pointer, packed) = (element(asm, output, rows.len(), at), pack(asm, result, row.result, words));
            asm.emit(Op::Store, &[pointer, packed]);
        }
        asm.emit(Op::Return, &[]);
    })
}
