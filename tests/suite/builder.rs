//! Kernels from the builder: their results on every device, their validity, and the errors for mistakes.

use anyspv::builder::{
    Builder, Combine, Goldilocks, Matrix, Memory, Op, Parameter, Pointer, Span, Val, Value, Vec2, Vec3, Vec4, structure,
};
use anyspv::{Feature, Module, Options, Result, ScalarType, Target, cpu};

use crate::disassembly::assert_round_trip;
use crate::nox::setups;
use crate::tools::filter;

/// The module, which must be valid as it stands.
fn finish(b: Builder) -> Module {
    let module = b.finish().unwrap();
    filter("spirv-val", &["--target-env", "vulkan1.2", "-"], &module.to_spirv());
    assert_round_trip(&module);
    module
}

/// Runs one workgroup on the buffer `data`, which must come out as `expected`.
fn assert_turns(module: &Module, data: &[u32], expected: &[u32]) {
    for setup in setups() {
        let run = || {
            let buffer = setup.gpu.upload(data)?;
            setup
                .gpu
                .run(setup.gpu.load_with(module, &setup.options)?.dispatch().bind_bytes("data", &buffer).groups(1))?;
            buffer.to_vec()
        };
        assert_eq!(run(), Ok(expected.to_vec()), "{}", setup.name);
    }
}

/// Runs the expressions that `compute` makes of `inputs`; each comes with the value that it must have.
fn assert_computes<const N: usize>(
    inputs: [u32; N],
    compute: impl for<'b> Fn(&'b Builder, [Val<'b, u32>; N]) -> Vec<(Val<'b, u32>, u32)>,
) {
    let b = Builder::new("main", [1, 1, 1]);
    let data = b.buffer::<u32>("data");
    let (values, expected): (Vec<_>, Vec<_>) =
        compute(&b, std::array::from_fn(|at| data.get(at as u32))).into_iter().unzip();
    values.into_iter().zip(N as u32..).for_each(|(value, at)| data.set(at, value));
    assert_turns(&finish(b), &[&inputs, &vec![0; expected.len()][..]].concat(), &[&inputs, &expected[..]].concat());
}

#[test]
fn integers_of_every_width_compute_as_rust_does() {
    const X: u32 = 0xfedc_ba98;
    assert_computes([X, 5], |_, [x, y]| {
        let mut all = vec![
            (x.count_ones(), X.count_ones()),
            (x.reverse_bits(), X.reverse_bits()),
            (1u32 << y, 32),
            (100 - y * 2, 90),
        ];
        all.extend([
            (y.leading_zeros(), 29),
            (x.trailing_zeros(), 3),
            ((y - 5).leading_zeros(), 32),
            ((y - 5).trailing_zeros(), 32),
        ]);
        all.extend([
            (x.add_carry(x).1, 1),
            (y.sub_borrow(x).1, 1),
            (x.mul_wide(y).1, 4),
            (x.cast::<i32>().abs().cast::<u32>(), X.wrapping_neg()),
        ]);
        macro_rules! widths {
            ($($ty:ty),*) => {$(
                let (a, b, host) = (x.cast::<i32>().cast::<$ty>(), y.cast::<$ty>(), X as i32 as $ty);
                let pairs = [
                    (a * b + 1, host.wrapping_mul(5) + 1), (a / b, host / 5), (a % b, host % 5), (a >> y, host >> 5), (!a ^ b, !host ^ 5),
                    (a.min(b), host.min(5)), (a.clamp(1, b), host.clamp(1, 5)), (a.lt(b).select(a, 7), if host < 5 { host } else { 7 }),
                ];
                all.extend(pairs.map(|(value, host)| ((value.cast::<i64>() >> 1).cast::<u32>(), (host as i64 >> 1) as u32)));
            )*};
        }
        widths!(u8, i8, u16, i16, u32, i32, u64, i64);
        all
    });
}

#[test]
fn floats_vectors_and_matrices_compute() {
    assert_computes([3, 4], |b, [x, y]| {
        let (x, y) = (x.cast::<f32>(), y.cast::<f32>());
        let v = b.val::<Vec2<f32>>([x, y]);
        let wide = b.val::<Matrix<f32, 3, 2>>([v, v * 2.0, 1.0 + v]);
        let square = wide * wide.transpose();
        let up = b.val::<Vec3<f32>>([0.0, 0.0, 1.0]);
        let floats = [
            (v.length(), 5.0),
            (v.dot(v), 25.0),
            ((x * v).y(), 12.0),
            (v.normalize().x(), 0.6),
            (v.swizzle([1, 0, 0]).cross(up).y(), -4.0),
            ((wide * up).y(), 5.0),
            ((v * wide).z(), 32.0),
            (square.part(1).x(), 80.0),
            (square.determinant(), 5.0),
            ((square.inverse() * x).part(0).x(), 63.0),
            (v.gt(3.5).select(v, 0.0).y(), 4.0),
            (v.at(x.cast::<u32>() - 2), 4.0),
            ((x / y).ceil(), 1.0),
            ((-x / 2.0).round_ties_even(), -2.0),
            ((-x).sign(), -1.0),
            (x.mul_add(y, 1.0), 13.0),
            (x.lerp(y, 0.5), 3.5),
            (y.sqrt(), 2.0),
            (x.powf(y), 81.0),
            (y.log2(), 2.0),
            ((x / y).sin(), 0.68),
            (x.atan2(y), 0.64),
            (7.0 % y, 3.0),
        ];
        let mut all: Vec<_> = floats
            .map(|(value, host): (_, f32)| {
                ((value * 100.0).round_ties_even().cast::<i32>().cast::<u32>(), (host * 100.0).round() as i32 as u32)
            })
            .into();
        all.extend([(x.bitcast::<u32>(), 3f32.to_bits()), ((v.gt(3.5).any() & !v.gt(3.5).all()).cast::<u32>(), 1)]);
        all
    });
}

#[test]
fn structured_control_flow_and_functions_run() {
    assert_computes([10, 2], |b, [ten, two]| {
        let order = b.function("order", |(x, y): (Val<u32>, Val<u32>)| {
            b.if_(x.gt(y), || b.return_([y, x]));
            [x, y]
        });
        let sum = b.var(0u32);
        b.for_(0, 100, |i| {
            b.if_(i.eq(ten), || b.break_());
            b.switch(i % 4, &[0, 1], |case| match case {
                Some(0) => b.continue_(),
                Some(_) => sum.update(|sum| sum + 100),
                None => b.if_(i.eq(7), || b.break_()),
            });
            sum.update(|sum| sum + i);
        });
        let halved = b.var(ten * 8);
        b.while_(|| (halved.load() & 1).eq(0), || halved.update(|x| x / 2));
        let once = b.var(0u32);
        b.loop_(|| {
            once.update(|x| x + 1);
            b.if_else(two.eq(2), || b.break_(), || b.break_());
            b.for_(0, ten, |i| once.store(i.named("never")));
        });
        let (fibonacci, _) = b.fold(0, ten, (b.constant(0u32), b.constant(1u32)), |(x, y), _| (y, x + y));
        let chosen =
            b.switch(two.cast::<i64>() - 3, &[-1, 1 << 40], |case| b.constant(case.map_or(0, |case| case as u32)));
        let ([low, high], squares) = (order.call((ten, two)), b.table("squares", (0..12u32).map(|n| n * n)));
        vec![
            (sum.load(), 217),
            (halved.load(), 5),
            (once.load(), 1),
            (fibonacci, 55),
            (chosen, u32::MAX),
            (low, 2),
            (high, 10),
            (order.call((two, ten))[0], 2),
            (squares.get(ten) + squares.len(), 112),
            (b.spec_constant("scale", 3, 6u32) * ten, 60),
        ]
    });
}

structure! {
    struct Record { tag: u8, position: Vec3<u32>, pair: [u16; 2], turn: Matrix<f32, 2, 2> }
}

#[test]
fn structs_lie_in_memory_by_the_std430_rules() {
    let b = Builder::new("main", [1, 1, 1]);
    let (data, shared) = (b.buffer::<Record>("data"), b.workgroup::<Record>("shared"));
    shared.store(data.get(0));
    let first = shared.load();
    let pair = [first.field(Record::pair).part(1), shared.field(Record::pair).get(0)];
    data.set(
        1,
        Record::make(
            &b,
            first.field(Record::tag) + 1,
            first.field(Record::position) * 2,
            pair,
            first.field(Record::turn).transpose(),
        ),
    );
    let [w, x, y, z] = [1f32, 2.0, 3.0, 4.0].map(f32::to_bits);
    let first = [7, 0, 0, 0, 1, 2, 3, 0x0005_0004, w, x, y, z];
    let second = [8, 0, 0, 0, 2, 4, 6, 0x0004_0005, w, y, x, z];
    assert_turns(&finish(b), &[first, [0; 12]].concat(), &[first, second].concat());
}

#[test]
fn uniforms_and_push_and_specialization_constants_arrive() {
    let b = Builder::new("main", [1, 1, 1]);
    let (data, spaced) = (b.buffer_at::<u32>("data", 1, 4), b.uniform::<[u32; 2]>("spaced"));
    let (pick, list) = (b.push_constant::<u32>("pick"), b.push_constant::<[u32; 3]>("list"));
    let picked = b.function("picked", |()| list.at(pick) + spaced.get(1));
    data.set(0, picked.call(()) * b.spec_constant("scale", 7, 1u32) + pick);
    let module = finish(b);
    for setup in setups() {
        let (gpu, data) = (setup.gpu, setup.gpu.buffer::<u32>(1).unwrap());
        let kernel = gpu.load_with(&module, &setup.options.spec(7, 10)).unwrap();
        let dispatch = kernel.bind("1:4", &data).bind("0:0", &gpu.upload(&[1u32, 2, 3, 4, 5, 6, 7, 8]).unwrap());
        gpu.run(dispatch.push("pick", 2).push_values("list", [100, 200, 300]).groups(1)).unwrap();
        assert_eq!(data.to_vec().unwrap(), [3052], "{}", setup.name);
    }
}

#[test]
fn atomics_barriers_and_subgroups_work_at_any_subgroup_size() {
    let b = Builder::new("main", [64, 1, 1]);
    let (data, shared, i) = (b.buffer::<u32>("data"), b.workgroup::<i32>("shared"), b.local_index());
    b.if_(i.eq(0), || shared.atomic_store(0));
    b.barrier();
    shared.atomic(Combine::Min, -i.cast::<i32>());
    let sum = i.subgroup(Combine::Add, Span::All);
    b.if_(b.subgroup_elect(), || _ = data.at(0).atomic(Combine::Add, sum));
    let (lane, one) = (b.subgroup_lane(), b.constant(1u32));
    let ballot: Val<Vec4<u32>> = lane.eq(1).subgroup_ballot();
    let agreed = one.subgroup(Combine::Add, Span::Exclusive).eq(lane)
        & lane.subgroup_shuffle(lane ^ 1).eq(lane ^ 1)
        & lane.subgroup_first().eq(0)
        & ballot.x().eq(2);
    data.at(1).atomic(Combine::Add, agreed.cast::<u32>());
    data.at(2).atomic(Combine::Add, data.at(3).atomic_compare_exchange(5, 9).eq(5).cast::<u32>());
    b.storage_barrier();
    data.at(4).atomic_exchange(shared.atomic_load().cast::<u32>());
    assert_turns(&finish(b), &[0, 0, 0, 5, 0], &[2016, 64, 1, 9, -63i32 as u32]);
}

#[test]
fn floats_add_atomically() {
    let b = Builder::new("main", [64, 1, 1]);
    b.buffer::<f32>("data").at(0).atomic_add(b.local_index().cast::<f32>());
    assert_turns(&finish(b), &[0.5f32.to_bits()], &[2016.5f32.to_bits()]);
}

#[test]
fn whatever_apply_and_cast_accept_is_valid() {
    use Op::*;
    use ScalarType::*;
    #[rustfmt::skip]
    let ops = [
        Add, Sub, Mul, Div, Rem, Neg, And, Or, Xor, Not, Shl, Shr, Eq, Ne, Lt, Le, Gt, Ge, Select, Any, All, Min, Max,
        Clamp, Abs, Sign, AddCarry, SubBorrow, MulWide, CountOnes, ReverseBits, LeadingZeros, TrailingZeros, Floor,
        Ceil, Trunc, RoundTiesEven, Sqrt, InverseSqrt, MulAdd, Lerp, IsNan, IsInfinite, Exp, Exp2, Ln, Log2, Pow, Sin,
        Cos, Tan, Asin, Acos, Atan, Atan2, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh, Dot, Cross, Length, Normalize,
        Transpose, Determinant, Inverse,
    ];
    let b = Builder::new("main", [1, 1, 1]);
    let mut types = vec![
        b.ty::<Goldilocks>(),
        b.ty::<[u32; 2]>(),
        b.ty::<Matrix<f32, 3, 3>>(),
        b.ty::<Matrix<f32, 2, 3>>(),
        b.ty::<Vec2<f32>>(),
    ];
    for scalar in [Bool, I8, U8, I16, U16, I32, U32, I64, U64, F16, F32, F64] {
        types.extend([Ok(b.scalar_type(scalar)), b.scalar_type(scalar).vector(3)]);
    }
    let values: Vec<Value> = types.into_iter().map(|ty| b.zero(ty.unwrap()).unwrap()).collect();
    let pairs = || values.iter().flat_map(|&x| values.iter().map(move |&y| (x, y)));
    for op in ops {
        let accepted =
            pairs().flat_map(|(x, y)| [&[x][..], &[x, y], &[x, y, y]].map(|operands| b.apply(op, operands))).flatten();
        assert!(accepted.count() > 0, "{op:?}");
    }
    let converted = pairs()
        .flat_map(|(x, y)| [x.cast(y.ty()), x.bitcast(y.ty())].map(|result| result.map(|value| (value.ty(), y.ty()))))
        .flatten();
    assert!(converted.inspect(|(found, wanted)| assert_eq!(found, wanted)).count() > 300);
    finish(b);
}

#[test]
fn plain_blocks_take_phis_in_an_irreducible_graph() -> Result<()> {
    let b = Builder::new("main", [4, 1, 1]);
    let (data, i, word) = (b.buffer::<u32>("data"), b.local_index(), b.ty::<u32>()?);
    let (x, start) = (data.get(i), b.current_block()?);
    let [double, add, done] = [b.block("double")?, b.block("add")?, b.block("done")?];
    let [before_double, before_add] = [double.phi(word)?, add.phi(word)?];
    b.branch_table((x % 2).into(), &[(0.into(), double)], add)?;
    // Blocks may be written in any order.
    add.enter()?;
    let added = before_add.value().typed::<u32>()? + 3;
    b.branch(added.lt(20).into(), double, done)?;
    done.enter()?;
    data.set(i, added);
    b.ret(&[])?;
    double.enter()?;
    before_add.incoming(double, (before_double.value().typed::<u32>()? * 2).into())?;
    b.jump(add)?;
    before_double.incoming(add, added.into())?;
    [before_double, before_add].iter().try_for_each(|phi| phi.incoming(start, x.into()))?;
    assert_turns(&b.finish()?, &[0, 1, 2, 21], &[21, 25, 37, 24]);
    Ok(())
}

#[test]
fn a_mistake_with_run_time_types_is_an_error_at_once_and_spoils_nothing() -> Result<()> {
    let (b, other) = (Builder::new("main", [1, 1, 1]), Builder::new("other", [1, 1, 1]));
    let (word, data) = (b.ty::<u32>()?, b.declare(Memory::Storage, "data", b.ty::<[u32]>()?)?);
    let (x, float, block) = (data.part(0)?.load()?, b.literal(b.ty::<f32>()?, 1)?, b.block("")?);
    let identity = b.define("identity", &[word], &[word], |arguments| b.ret(arguments))?;
    let mistakes = [
        (b.apply(Op::Add, &[x, float]).err(), "Add does not take the operands [u32, f32]"),
        (b.apply(Op::Add, &[]).err(), "Add does not take the operands []"),
        (b.apply(Op::Add, &[x, other.constant(1u32).into()]).err(), "the value belongs to another builder"),
        (b.zero(other.ty::<u32>()?).err(), "the type belongs to another builder"),
        (b.jump(other.block("")?).err(), "the block belongs to another builder"),
        (b.define("f", &[], &[word], |_| b.ret(&[x])).err(), "the value belongs to another function"),
        (b.define("f", &[], &[], |_| b.jump(block)).err(), "the block belongs to another function"),
        (b.define("f", &[], &[word], |_| Ok(())).err(), "block 1 does not end in a branch or a return"),
        (b.define("f", &[], &[], |_| b.ret(&[]).and_then(|()| b.ret(&[]))).err(), "the current block has ended"),
        (identity.call(&[]).err(), "the number of arguments is 0, where the function has 1"),
        (identity.call(&[float]).err(), "the argument has the type f32, where u32 is needed"),
        (b.branch(x, block, block).err(), "the condition has the type u32, where bool is needed"),
        (b.branch_table(x, &[(1.into(), block); 2], block).err(), "the case 1 appears twice"),
        (b.literal(word, 1u64 << 32).err(), "4294967296 does not fit the type u32"),
        (data.load().err(), "no value has the type [u32]"),
        (data.at(float).err(), "[u32] cannot be indexed by f32"),
        (x.part(0).err(), "u32 has no part 0"),
        (x.splat(9).err(), "a vector has 2 to 4 scalars, not 9 of u32"),
        (x.typed::<i32>().err(), "the value has the type u32, where i32 is needed"),
        (b.declare(Memory::Uniform, "flag", b.ty::<bool>()?).err(), "`flag` holds a bool"),
        (b.declare(Memory::Uniform, "fixed", word)?.store(x).err(), "a uniform buffer cannot be written"),
        (b.declare_at(Memory::Storage, "twin", word, 0, 0).err(), "`twin` has set 0, binding 0"),
        (b.declare(Memory::Local, "own", word)?.atomic_load().err(), "atomics need storage or workgroup memory"),
        ((0..300).try_fold(word, |ty, _| ty.array(1)).err(), "the depth of nested types"),
    ];
    for (error, message) in mistakes {
        assert!(error.as_ref().is_some_and(|error| error.to_string().starts_with(message)), "{error:?} for {message}");
    }
    data.part(0)?.store(b.apply(Op::Add, &[x, identity.call(&[x])?[0]])?)?;
    assert_turns(&finish(b), &[21], &[42]);
    Ok(())
}

#[test]
fn finish_reports_the_first_typed_mistake_with_its_line() {
    let refusal = |write: fn(&Builder)| {
        let b = Builder::new("main", [1, 1, 1]);
        write(&b);
        b.finish().unwrap_err().to_string()
    };
    let line = line!() + 4;
    let escaped = refusal(|b| {
        let mut sum = b.constant(0u32);
        b.for_(0, 4, |i| sum += i);
        b.buffer::<u32>("data").set(0, sum);
        b.break_();
    });
    assert!(
        escaped.starts_with(&format!("{}:{line}:", file!())) && escaped.contains("a loop that has ended"),
        "{escaped}"
    );
    assert!(refusal(|b| b.continue_()).ends_with("there is no loop to leave"));
    assert!(refusal(|b| _ = b.buffer::<bool>("flags").get(0).select(1u32, 2) + 1).contains("`flags` holds a bool"));
    let unfed = refusal(|b| {
        let next = b.block("next").unwrap();
        b.jump(next).and_then(|()| next.enter()).and_then(|()| next.phi(b.ty::<u32>()?)).unwrap();
    });
    assert_eq!(unfed, "a phi of the block `next` has no value from block 1");
}

#[test]
fn a_function_takes_pointers_and_is_called_before_it_is_defined() -> Result<()> {
    let b = Builder::new("main", [1, 1, 1]);
    let (word, words) = (b.ty::<u32>()?, b.ty::<[u32]>()?);
    let (data, local, shared) = (b.buffer::<u32>("data"), b.var(100u32), b.workgroup::<[u32; 4]>("shared"));
    let places = [Memory::Local, Memory::Workgroup].map(|memory| Parameter::Pointer(memory, word));
    let sum = b.declare_function("sum", &[Parameter::Pointer(Memory::Storage, words), places[0]], &[])?;
    let swap = b.declare_function("swap", &[places[0], places[1], Parameter::Value(word)], &[word])?;
    let [whole, own, part] = [Pointer::from(data), local.into(), shared.at(data.get(0)).into()];

    shared.set(1, 7);
    sum.call_with(&[whole.into(), own.into()])?;
    let product = swap.call_with(&[own.into(), part.into(), b.literal(word, 2)?.into()])?[0].typed::<u32>()?;
    for (at, value) in [(1, local.load()), (2, shared.get(1)), (3, product)] {
        data.set(at, value);
    }

    let wrong = swap.call_with(&[part.into(), own.into(), Value::from(product).into()]).unwrap_err().to_string();
    assert_eq!(wrong, "the argument is Pointer<Workgroup, u32>, where the function takes Pointer<Local, u32>");
    sum.define(|arguments| {
        let (all, total) = (arguments[0].pointer()?.typed::<[u32]>()?, arguments[1].pointer()?.typed::<u32>()?);
        b.for_(0, all.len(), |i| total.update(|total| total + all.get(i)));
        all.set(0, all.len());
        Ok(())
    })?;
    assert!(swap.define(|arguments| arguments[0].value().map(drop)).is_err());
    swap.define(|arguments| {
        let (first, second) = (arguments[0].pointer()?, arguments[1].pointer()?);
        let (x, y) = (first.load()?, second.load()?);
        first.store(y)?;
        second.store(x)?;
        b.ret(&[b.apply(Op::Mul, &[x, arguments[2].value()?])?])
    })?;
    assert!(swap.define(|_| Ok(())).unwrap_err().to_string().contains("`swap` is defined twice"));
    assert_turns(&b.finish()?, &[1, 2, 3, 4, 5], &[5, 7, 115, 230, 5]);
    Ok(())
}

#[test]
fn a_missing_body_and_recursion_are_errors_of_finish() -> Result<()> {
    let finish_with = |defined: &[(usize, Option<usize>)]| {
        let b = Builder::new("main", [1, 1, 1]);
        let functions = ["leaf", "ping", "pong", "unused"].map(|name| b.declare_function(name, &[], &[]).unwrap());
        functions[1].call(&[])?;
        for &(function, callee) in defined {
            let mut calls = callee.into_iter().flat_map(|callee| [0, callee]);
            functions[function].define(|_| calls.try_for_each(|callee| functions[callee].call(&[]).map(drop)))?;
        }
        b.finish()
    };
    let message = |defined| finish_with(defined).unwrap_err().to_string();
    assert_eq!(message(&[(0, None), (1, Some(2))]), "the function `pong` is called, but never defined");
    assert!(message(&[(0, None), (1, Some(2)), (2, Some(2))]).starts_with("the function `pong` calls itself"));
    assert!(message(&[(0, None), (1, Some(2)), (2, Some(1))]).contains("ng` calls itself"));
    let module = finish_with(&[(1, Some(2)), (2, None), (0, None)])?;
    filter("spirv-val", &["--target-env", "vulkan1.2", "-"], &module.to_spirv());
    Ok(())
}

#[test]
fn entry_points_share_functions_and_buffers() -> Result<()> {
    let b = Builder::without_entry_point();
    let (data, step) = (b.buffer::<u32>("data"), b.push_constant::<u32>("step"));
    let own = b.function("own", |(): ()| data.get(b.local_index()));
    b.entry_point("scale", [3, 1, 1], || {
        data.set(b.local_index(), own.call(()) * b.workgroup_size()[0]);
        Ok(())
    })?;
    assert!(b.entry_point("scale", [1, 1, 1], || Ok(())).is_err());
    assert!(b.entry_point("broken", [1, 1, 1], || b.ret(&[step.into()])).is_err());
    b.entry_point("shift", [2, 1, 1], || {
        data.set(b.local_index(), own.call(()) + step);
        Ok(())
    })?;
    assert!(b.ret(&[]).unwrap_err().to_string().contains("code belongs in an entry point"));
    let module = finish(b);
    assert!(module.entry_points().eq(["scale", "shift"]));
    for gpu in crate::devices::all() {
        let data = gpu.upload(&[1u32, 2, 3, 4])?;
        let [scale, shift] =
            ["scale", "shift"].map(|name| gpu.load_with(&module, &Options::new().entry(name)).unwrap());
        gpu.run(scale.bind("data", &data).groups(1))?;
        gpu.run(shift.bind("data", &data).push("step", 10).groups(1))?;
        assert_eq!(data.to_vec()?, [13, 16, 9, 4]);
    }
    assert!(Builder::without_entry_point().finish().is_err());
    Ok(())
}

#[test]
fn source_lines_appear_in_refusals_and_findings() -> Result<()> {
    let b = Builder::new("main", [1, 1, 1]);
    let data = b.buffer::<u32>("data");
    let halve = b.function("halve", |x: Val<u32>| {
        b.line("library.toy", 40);
        x.subgroup_first() / 2
    });
    b.line("main.toy", 3);
    let index = halve.call(data.get(0));
    b.line("main.toy", 4);
    b.if_(index.gt(0), || data.set(index, 1));
    let module = finish(b);

    let refusal = module.legalize(&Target::vulkan_1_2().without(Feature::Subgroups), &Options::new()).unwrap_err();
    assert!(refusal.to_string().contains("in function `halve` (library.toy:40)"), "{refusal}");
    let (gpu, findings) = cpu::Config::new().open_checking()?;
    gpu.run(gpu.load(&module)?.bind("data", &gpu.upload(&[10u32])?).groups(1))?;
    let lines: Vec<_> = findings.take().into_iter().filter_map(|it| it.line).map(|it| (it.file, it.line)).collect();
    assert_eq!(lines, [("main.toy".to_owned(), 4)]);
    Ok(())
}
