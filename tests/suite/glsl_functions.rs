//! `GLSL.std.450` at special values and outside its domains gives C's results, on every device.

use anyspv::{Module, Result};
use half::f16;
use rspirv::binary::Assemble;
use rspirv::dr::{Builder, Operand};
use spirv::GlslStd450Op::{self, *};
use spirv::{AddressingModel, BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, FunctionControl};
use spirv::{MemoryModel, StorageClass};

use crate::numbers::{Loaded, on_each_device, with_software_doubles_too};

/// An instruction, how many operands it takes, and C's value.
type Function = (GlslStd450Op, usize, fn(f64, f64) -> f64);

const FUNCTIONS: &[Function] = &[
    (Sqrt, 1, |x, _| libm::sqrt(x)),
    (InverseSqrt, 1, |x, _| 1.0 / libm::sqrt(x)),
    (Exp, 1, |x, _| libm::exp(x)),
    (Exp2, 1, |x, _| libm::exp2(x)),
    (Log, 1, |x, _| libm::log(x)),
    (Log2, 1, |x, _| libm::log2(x)),
    (Pow, 2, libm::pow),
    (Sin, 1, |x, _| libm::sin(x)),
    (Cos, 1, |x, _| libm::cos(x)),
    (Tan, 1, |x, _| libm::tan(x)),
    (Asin, 1, |x, _| libm::asin(x)),
    (Acos, 1, |x, _| libm::acos(x)),
    (Atan, 1, |x, _| libm::atan(x)),
    (Atan2, 2, libm::atan2),
    (Sinh, 1, |x, _| libm::sinh(x)),
    (Cosh, 1, |x, _| libm::cosh(x)),
    (Tanh, 1, |x, _| libm::tanh(x)),
    (Asinh, 1, |x, _| libm::asinh(x)),
    (Acosh, 1, |x, _| if x < 1.0 { f64::NAN } else { libm::acosh(x) }),
    (Atanh, 1, |x, _| libm::atanh(x)),
    (FMin, 2, f64::min),
    (FMax, 2, f64::max),
    (NMin, 2, f64::min),
    (NMax, 2, f64::max),
    (FAbs, 1, |x, _| x.abs()),
    (Floor, 1, |x, _| x.floor()),
    (Ceil, 1, |x, _| x.ceil()),
    (Trunc, 1, |x, _| x.trunc()),
    (RoundEven, 1, |x, _| x.round_ties_even()),
    (Round, 1, |x, _| x.round_ties_even()),
    (Fract, 1, |x, _| x - x.floor()),
    (FSign, 1, |x, _| f64::from(i8::from(x > 0.0) - i8::from(x < 0.0))),
];

/// Applies every function to each pair of numbers in binding 0, and writes a row of results to binding 1.
fn kernel(bits: u32) -> Module {
    let mut b = Builder::new();
    b.set_version(1, 3);
    b.capability(Capability::Shader);
    match bits {
        16 => {
            b.capability(Capability::Float16);
            b.capability(Capability::StorageBuffer16BitAccess);
        }
        64 => b.capability(Capability::Float64),
        _ => {}
    }
    let set = b.ext_inst_import("GLSL.std.450");
    b.memory_model(AddressingModel::Logical, MemoryModel::GLSL450);
    let (void, word, number) = (b.type_void(), b.type_int(32, 0), b.type_float(bits, None));
    let (array, ids) = (b.type_runtime_array(number), b.type_vector(word, 3));
    let block = b.type_struct([array]);
    b.decorate(array, Decoration::ArrayStride, [Operand::LiteralBit32(bits / 8)]);
    b.decorate(block, Decoration::Block, []);
    b.member_decorate(block, 0, Decoration::Offset, [Operand::LiteralBit32(0)]);
    let [to_block, to_number] = [block, number].map(|ty| b.type_pointer(None, StorageClass::StorageBuffer, ty));
    let [input, output] = [0, 1].map(|binding| {
        let buffer = b.variable(to_block, None, StorageClass::StorageBuffer, None);
        b.decorate(buffer, Decoration::DescriptorSet, [Operand::LiteralBit32(0)]);
        b.decorate(buffer, Decoration::Binding, [Operand::LiteralBit32(binding)]);
        buffer
    });
    let to_ids = b.type_pointer(None, StorageClass::Input, ids);
    let global_id = b.variable(to_ids, None, StorageClass::Input, None);
    b.decorate(global_id, Decoration::BuiltIn, [Operand::BuiltIn(BuiltIn::GlobalInvocationId)]);
    let signature = b.type_function(void, []);
    let main = b.begin_function(void, None, FunctionControl::NONE, signature).unwrap();
    b.begin_block(None).unwrap();
    let id = b.load(ids, None, global_id, None, []).unwrap();
    let row = b.composite_extract(word, None, id, [0]).unwrap();
    let cell = |b: &mut Builder, table, columns: usize, column: usize| {
        let [zero, columns, column] = [0, columns, column].map(|value| b.constant_bit32(word, value as u32));
        let start = b.i_mul(word, None, row, columns).unwrap();
        let index = b.i_add(word, None, start, column).unwrap();
        b.access_chain(to_number, None, table, [zero, index]).unwrap()
    };
    let operands = [0, 1].map(|column| {
        let cell = cell(&mut b, input, 2, column);
        Operand::IdRef(b.load(number, None, cell, None, []).unwrap())
    });
    for (column, &(op, arity, _)) in FUNCTIONS.iter().enumerate() {
        let result = b.ext_inst(number, None, set, op as u32, operands[..arity].to_vec()).unwrap();
        let cell = cell(&mut b, output, FUNCTIONS.len(), column);
        b.store(cell, result, None, []).unwrap();
    }
    b.ret().unwrap();
    b.end_function().unwrap();
    b.entry_point(ExecutionModel::GLCompute, main, "main", [global_id]);
    b.execution_mode(main, ExecutionMode::LocalSize, [1, 1, 1]);
    Module::from_words(b.module().assemble()).unwrap()
}

trait Float: bytemuck::Pod + Into<f64> {
    /// Numbers that are exact in the type, beyond which squares and exponentials overflow.
    const LARGE: [f64; 2];
    const TOLERANCE: f64;
    fn nearest(x: f64) -> Self;
}

impl Float for f16 {
    const LARGE: [f64; 2] = [301.0, 60_000.0];
    const TOLERANCE: f64 = 1e-2;
    fn nearest(x: f64) -> Self {
        Self::from_f64(x)
    }
}

impl Float for f32 {
    const LARGE: [f64; 2] = [301.0, (1u128 << 100) as f64];
    const TOLERANCE: f64 = 2e-3;
    fn nearest(x: f64) -> Self {
        x as Self
    }
}

impl Float for f64 {
    const LARGE: [f64; 2] = [3001.0, 1e300];
    const TOLERANCE: f64 = 1e-6;
    fn nearest(x: f64) -> Self {
        x
    }
}

/// Each result that is not C's. Precision is not the subject, so the tolerance is that of Vulkan's loosest function.
fn mistakes<F: Float>(Loaded { gpu, kernel, setting }: &Loaded) -> Result<Vec<String>> {
    let sizes = [0.0, 0.5, 1.0, 2.0, 2.5, 3.0, F::LARGE[0], F::LARGE[1], f64::INFINITY];
    let values: Vec<f64> = sizes.into_iter().flat_map(|size| [size, -size]).chain([f64::NAN]).collect();
    let rows: Vec<[f64; 2]> = values.iter().flat_map(|&x| values.iter().map(move |&y| [x, y])).collect();
    let input = gpu.upload(&Vec::from_iter(rows.iter().flatten().map(|&x| F::nearest(x))))?;
    let output = gpu.buffer::<F>(rows.len() * FUNCTIONS.len())?;
    gpu.run(kernel.dispatch().bind_bytes("0:0", &input).bind_bytes("0:1", &output).groups(rows.len()))?;

    let mut mistakes = Vec::new();
    for (&[x, y], results) in rows.iter().zip(output.to_vec()?.chunks(FUNCTIONS.len())) {
        for (&(op, arity, value), &got) in FUNCTIONS.iter().zip(results).filter(|(it, _)| it.1 == 2 || y == 1.0) {
            let (got, expected): (f64, f64) = (got.into(), F::nearest(value(x, y)).into());
            let is_right = match op {
                _ if expected.is_nan() => got.is_nan(),
                _ if expected.is_infinite() => got == expected,
                // Vulkan promises no precision beyond π.
                Sin | Cos if x.abs() > 3.0 => got.abs() <= 1.0,
                Tan if x.abs() > 3.0 => true,
                _ => (got - expected).abs() <= F::TOLERANCE * expected.abs().max(1.0),
            };
            if !is_right {
                mistakes.push(format!("{setting}: {op:?}{:?} is {got:?}, not {expected:?}", &[x, y][..arity]));
            }
        }
    }
    Ok(mistakes)
}

fn check<F: Float>(loaded: &[Loaded]) {
    let all: Vec<String> = loaded.iter().flat_map(|loaded| mistakes::<F>(loaded).unwrap()).collect();
    assert!(all.is_empty(), "{}", all.join("\n"));
}

#[test]
fn halves() {
    check::<f16>(&on_each_device(&kernel(16), &[]));
}

#[test]
fn floats() {
    check::<f32>(&on_each_device(&kernel(32), &[]));
}

#[test]
fn doubles() {
    check::<f64>(&with_software_doubles_too(&kernel(64)));
}
