//! The narrow floats in the typed builder, in buffers and in constants, and who rounds halves.

use anyspv::Feature::{BFloat16, Float8, HalfRounding, Int8, Int16};
use anyspv::builder::{Builder, Op, Vec4};
use anyspv::{E4M3, E5M2, Module, Options, Result, ScalarType, Target};
use half::{bf16, f16};

use super::{Loaded, on_each_device, without};
use crate::{devices, tools};

#[test]
fn typed_kernels_take_narrow_floats_from_buffers_and_constants() -> Result<()> {
    let b = Builder::new("main", [1, 1, 1]);
    let (weights, codes) = (b.buffer::<Vec4<bf16>>("weights"), b.buffer::<Vec4<E4M3>>("codes"));
    let (scale, output) = (b.push_constant::<E5M2>("scale"), b.buffer::<f32>("output"));
    let bias = b.spec_constant("bias", 0, bf16::from_f32(0.5));
    let (w, c) = (weights.get(0), codes.get(0));
    output.set(0, w.dot(bf16::ONE).cast::<f32>() + bias.cast::<f32>());
    output.set(1, c.dot(c).cast::<f32>());
    output.set(2, w.x().bitcast::<u16>().cast::<f32>());
    output.set(3, c.y().eq(E4M3::from_f32(-2.0)).select(scale, E5M2::MAX).cast::<f32>());
    codes.set(0, (w.cast::<f32>() * scale.cast::<f32>()).saturating_cast::<E4M3>());
    let module = b.finish()?;

    for Loaded { gpu, kernel, setting } in
        [&[][..], &[Int8, Int16]].into_iter().flat_map(|it| on_each_device(&module, it))
    {
        let weights = gpu.upload(&[256.0, 1.0, 1.0, 0.1].map(bf16::from_f32))?;
        let (codes, output) = (gpu.upload(&[1.0, -2.0, 3.0, 4.0].map(E4M3::from_f32))?, gpu.buffer::<f32>(4)?);
        let dispatch = kernel.dispatch().bind_bytes("0:0", &weights).bind_bytes("0:1", &codes).bind("0:2", &output);
        let pushed = match kernel.reflection().push_constants[0].scalars == [(0, ScalarType::E5M2)] {
            true => dispatch.push("scale", E5M2::from_f32(-3.0)),
            // In code that is read back, the block is plain words.
            false => dispatch.push_block(&[E5M2::from_f32(-3.0).to_bits(), 0, 0, 0]),
        };
        gpu.run(pushed.groups(1))?;
        // A sum in bfloat16 would stay at 256.
        assert_eq!(output.to_vec()?, [258.5, 30.0, 17280.0, -3.0], "{setting}");
        assert_eq!(codes.to_vec()?, [-448.0, -3.0, -3.0, -0.3125].map(E4M3::from_f32), "{setting}");
    }
    Ok(())
}

#[test]
fn a_buffer_of_another_float_of_the_same_size_is_refused() -> Result<()> {
    let b = Builder::new("main", [1, 1, 1]);
    b.buffer::<E5M2>("to").set(0, b.buffer::<bf16>("from").get(0).cast::<E5M2>());
    let gpu = &devices::all()[0];
    let kernel = gpu.load(&b.finish()?)?;
    let (from, to) = (gpu.upload(&[bf16::from_f32(3.0)])?, gpu.buffer::<E5M2>(1)?);
    gpu.run(kernel.bind("from", &from).bind("to", &to).groups(1))?;
    assert_eq!(to.to_vec()?, [E5M2::from_f32(3.0)]);
    let halves = gpu.run(kernel.bind("from", &gpu.buffer::<f16>(1)?).bind("to", &to).groups(1));
    assert!(halves.unwrap_err().to_string().contains("holds bf16"));
    let finer = gpu.run(kernel.bind("from", &from).bind("to", &gpu.buffer::<E4M3>(1)?).groups(1));
    assert!(finer.unwrap_err().to_string().contains("holds e5m2"));
    Ok(())
}

#[test]
fn the_builder_refuses_arithmetic_in_a_type_that_is_only_stored() -> Result<()> {
    let b = Builder::new("main", [1, 1, 1]);
    let one = b.literal(b.scalar_type(ScalarType::BF16), 1)?;
    assert_eq!(b.apply(Op::Add, &[one, one]).unwrap_err().to_string(), "Add does not take the operands [bf16, bf16]");
    assert!(one.saturating_cast(b.scalar_type(ScalarType::F16)).is_err());
    assert!(b.literal(b.scalar_type(ScalarType::E4M3), 480).is_err());
    Ok(())
}

#[test]
fn a_type_is_native_only_where_the_target_has_it() -> Result<()> {
    let b = Builder::new("main", [1, 1, 1]);
    let sum = b.buffer::<bf16>("a").get(0).cast::<f32>() + b.buffer::<E4M3>("b").get(0).cast::<f32>();
    b.buffer::<f32>("sum").set(0, sum);
    let module = b.finish()?;
    let used = |target: Target, options: Options| {
        let features = module.legalize(&target, &options).unwrap().features();
        [BFloat16, Float8].map(|feature| features.contains(feature))
    };
    assert_eq!(used(Target::vulkan_1_3(), Options::new()), [true, true]);
    assert_eq!(used(Target::vulkan_1_3(), without(&[Float8])), [true, false]);
    assert_eq!(used(Target::level_zero(), Options::new()), [false, false]);
    Ok(())
}

#[test]
fn halves_are_rounded_by_the_driver_if_it_can_be_asked() -> Result<()> {
    let module = tools::glsl(
        "layout(binding = 0) buffer Data { float x; uint n; float16_t rounded, small; };
        void main() { rounded = float16_t(x); small = float16_t(n & 255); }",
    );
    let outcome = |options: Options| -> Result<_> {
        let code = module.legalize(&Target::vulkan_1_3(), &options)?;
        let text = Module::from_words(code.spirv().unwrap())?.disassemble();
        let rounded = code.report().iter().filter(|change| change.pass == "round_halves").map(|change| change.count);
        Ok((text.contains("RoundingModeRTE 16"), text.contains("OpFConvert"), rounded.sum::<usize>()))
    };
    assert_eq!(outcome(Options::new())?, (true, true, 0));
    assert_eq!(outcome(without(&[HalfRounding]))?, (false, false, 1));
    Ok(())
}
