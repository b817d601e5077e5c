//! Runs each operation before and after emulation, on edge cases and seeded values, and compares the bits.

use super::super::Context;
use super::{float16, int64, lacking, small_ints, wide};
use crate::ir::{Alu, Builder, Label, Local, Math, Op, Origin, Program, Scalar, SideTable, Stmt, Type, Value};
use crate::ir::{Inst, eval, well_typed};
use crate::{Feature, Target};

const SCALARS: [Scalar; 7] = [Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64, Scalar::F16, Scalar::F32, Scalar::F64];

fn arithmetic(program: &mut Program, cx: &mut Context) -> crate::Result<()> {
    [wide::run, float16::run, small_ints::run, int64::run].into_iter().try_for_each(|pass| pass(program, cx))?;
    crate::ir::verify::program(program, "emulation")
}

/// Interprets by folding, so every value is a constant of the program.
struct Machine {
    program: Program,
    values: SideTable<Value, Option<Value>>,
    locals: SideTable<Local, Option<Value>>,
}

impl Machine {
    fn value(&self, value: Value) -> Value {
        self.values[value].unwrap_or(value)
    }

    fn list(&mut self, list: &[Stmt]) -> Result<(), Label> {
        list.iter().try_for_each(|stmt| match stmt {
            Stmt::Inst(value) => {
                let mut inst = self.program[*value].clone();
                for arg in &mut inst.args {
                    *arg = self.value(*arg);
                }
                match inst.op {
                    Op::Get(local) => self.values[*value] = self.locals[local],
                    Op::Set(local) => self.locals[local] = Some(inst.args[0]),
                    _ => self.values[*value] = Some(self.compute(&inst)),
                }
                Ok(())
            }
            Stmt::If { condition, then, otherwise, .. } => {
                self.list(if self.program.constant(self.value(*condition)) == Some(1) { then } else { otherwise })
            }
            Stmt::Loop { body, .. } => {
                while self.list(body).is_ok() {}
                Ok(())
            }
            Stmt::Break(label) => Err(*label),
            _ => unreachable!("no emulation emits {stmt:?}"),
        })
    }

    fn compute(&mut self, inst: &Inst) -> Value {
        let lanes = |at: usize| self.program.constant_lanes(inst.args[at]).unwrap();
        let bits = match inst.op {
            Op::Math(Math::FAbs) => lanes(0).map(|bits| bits & !inst.ty.scalar().sign_bit()),
            Op::Math(Math::UnpackHalf2x16) => {
                [0, 16, 0, 0].map(|shift| eval::from_f64(Scalar::F32, eval::to_f64(Scalar::F16, lanes(0)[0] >> shift)))
            }
            Op::PackedDot { a_signed, b_signed } => {
                let bytes = |at: usize, signed: bool| {
                    (lanes(at)[0] as u32).to_le_bytes().map(|x| if signed { i64::from(x as i8) } else { i64::from(x) })
                };
                [bytes(0, a_signed).iter().zip(bytes(1, b_signed)).map(|(x, y)| x * y).sum::<i64>() as u64; 4]
            }
            Op::Alu(Alu::ShiftLeftLogical | Alu::ShiftRightLogical | Alu::ShiftRightArithmetic)
                if inst.ty.scalar() == Scalar::I32 =>
            {
                assert!(lanes(1).iter().all(|&count| count < 32), "an oversized shift");
                return self.program.simplified(inst).unwrap();
            }
            _ => return self.program.simplified(inst).unwrap_or_else(|| panic!("cannot fold {inst:?}")),
        };
        self.program.intern(inst.ty, bits)
    }
}

/// One operation between locals of 32-bit words, which no emulation touches.
struct Case {
    program: Program,
    inputs: Vec<Vec<Pair>>,
    outputs: Vec<Pair>,
}

type Pair = [Local; 2];

impl Case {
    fn new(op: Op, ty: Type, operands: &[Type]) -> Option<Self> {
        let mut program = Program::default();
        program.origins.push(Origin { opcode: spirv::Op::Nop, word_offset: 0, function: None, line: None });
        let mut b = Builder::new(&mut program);
        let mut inputs = Vec::new();
        let mut args = Vec::new();
        for operand in operands {
            let words: Vec<Pair> = (0..operand.lanes()).map(|_| [(); 2].map(|()| b.local(Type::I32))).collect();
            let lanes: Vec<Value> = words.iter().map(|&words| join(&mut b, words, operand.scalar())).collect();
            // Going through a local tests locals too, and hides the operand from folding.
            let vector = b.construct(&lanes);
            let local = b.local_with(vector);
            args.push(b.get(local));
            inputs.push(words);
        }
        if !well_typed(b.program, op, ty, &args) {
            return None;
        }
        let result = b.emit(op, ty, &args);
        let outputs = b.lanes(result).iter().map(|&lane| split(&mut b, lane)).collect();
        *program.entry_mut() = b.list;
        Some(Self { program, inputs, outputs })
    }

    fn run(&self, program: &Program, samples: &[Vec<[u64; 4]>]) -> Vec<Vec<u64>> {
        let mut machine = Machine { program: program.clone(), values: <_>::default(), locals: <_>::default() };
        let run_one = |sample: &Vec<[u64; 4]>| {
            for (words, bits) in self.inputs.iter().zip(sample).flat_map(|(lanes, bits)| lanes.iter().zip(bits)) {
                machine.locals[words[0]] = Some(machine.program.splat(Type::I32, *bits));
                machine.locals[words[1]] = Some(machine.program.splat(Type::I32, bits >> 32));
            }
            machine.list(program.entry()).unwrap();
            let word = |local: Local| machine.program.constant(machine.locals[local].unwrap()).unwrap();
            self.outputs.iter().map(|words| word(words[1]) << 32 | word(words[0])).collect()
        };
        samples.iter().map(run_one).collect()
    }
}

fn join(b: &mut Builder, words: Pair, scalar: Scalar) -> Value {
    let words = words.map(|local| b.get(local));
    let bits = if scalar.bits() == 64 { b.construct(&words) } else { b.resize(words[0], scalar.to_int()) };
    b.bitcast(bits, scalar.into())
}

fn split(b: &mut Builder, lane: Value) -> Pair {
    let bits = if b.ty(lane) == Type::BOOL { b.one_if(lane, Scalar::I32) } else { b.bits(lane) };
    let bits = b.resize(bits, Scalar::I64);
    let words = b.bitcast(bits, Type::I32.with_lanes(2));
    [0, 1].map(|at| {
        let word = b.extract(words, at);
        b.local_with(word)
    })
}

/// Values of every magnitude, many of them next to a power of two, where carries and roundings turn.
fn sample(state: &mut u64, scalar: Scalar) -> u64 {
    let mut next = || {
        *state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        *state ^ *state >> 29
    };
    let (kind, width) = (next() >> 20, u64::from(scalar.to_int().bits()));
    let width = if scalar.is_float() { 64 } else { width };
    let power = 1u64 << ((next() >> 20) % width);
    let magnitude = match kind % 5 {
        0 => (next() >> 20) % 3,
        1 => power.wrapping_add((next() >> 20) % 3).wrapping_sub(1),
        2 => (power | power >> [11, 24, 53][(next() >> 20) as usize % 3]) + ((next() >> 20) % 2),
        _ => next() & (power | (power - 1)),
    };
    let negative = kind & 256 != 0;
    let scale = [1.0, 1.0, 2.0, 0.5f64.powi(25), 0.5f64.powi(45)][(kind >> 9) as usize % 5];
    match (scalar.is_float(), (kind >> 16) % 12) {
        (false, _) if negative => magnitude.wrapping_neg() & scalar.mask(),
        (false, _) => magnitude & scalar.mask(),
        (true, 0) => scalar.infinity() | ((next() >> 20) % 2) | (u64::from(negative) * scalar.sign_bit()),
        (true, 1..4) => next() & scalar.mask(),
        (true, _) => eval::from_f64(scalar, magnitude as f64 * if negative { -scale } else { scale }),
    }
}

/// Checks the operation for every target that emulates some of it, and says whether it is well typed.
fn check(op: Op, ty: Type, operands: &[Type]) -> bool {
    use Feature::*;
    let Some(case) = Case::new(op, ty, operands) else { return false };
    let mut state = 1;
    let samples: Vec<Vec<_>> = (0..if ty.lanes() == 1 { 150 } else { 8 })
        .map(|_| operands.iter().map(|ty| [(); 4].map(|()| sample(&mut state, ty.scalar()))).collect())
        .collect();
    let expected = case.run(&case.program, &samples);
    let sets: [&[Feature]; 4] = [
        &[Int8, Int16, Int64, Float16, WideArithmetic, DotProduct],
        &[Int16, Int64],
        &[Int8, Float16],
        &[WideArithmetic],
    ];
    for without in sets {
        let target = without.iter().fold(Target::vulkan_1_3(), |target, &feature| target.without(feature));
        let mut program = case.program.clone();
        arithmetic(&mut program, &mut Context::new(&target, true, None)).unwrap();
        for inst in program.instructions().into_iter().map(|value| &program[value]) {
            assert_eq!(lacking(&target, inst.ty.scalar()), None, "{op:?} left {inst:?}");
            let is_wide = matches!(inst.op, Op::Alu(Alu::IAddCarry | Alu::ISubBorrow | Alu::UMulExtended));
            assert!(!is_wide || target.has(WideArithmetic), "{op:?} left {inst:?}");
        }
        let canonical = |lanes: &[u64]| -> Vec<Option<u64>> {
            let any_nan = ty.scalar().is_float() && op != Op::Alu(Alu::Bitcast);
            lanes.iter().map(|&bits| (!any_nan || !eval::to_f64(ty.scalar(), bits).is_nan()).then_some(bits)).collect()
        };
        for ((got, expected), sample) in case.run(&program, &samples).iter().zip(&expected).zip(&samples) {
            assert_eq!(canonical(got), canonical(expected), "{op:?} to {ty} of {operands:?} {sample:x?}, {without:?}");
        }
    }
    true
}

fn between(first: spirv::Op, last: spirv::Op) -> impl Iterator<Item = Alu> {
    Alu::ALL.iter().copied().filter(move |op| (first..=last).contains(&op.to_spirv()))
}

#[test]
fn lane_wise_operations_keep_their_values() {
    let alu = between(spirv::Op::SNegate, spirv::Op::Not);
    let alu = alu.filter(|&op| op != Alu::Dot).map(Op::Alu);
    let math = [Math::UMin, Math::UMax, Math::SMin, Math::SMax, Math::FAbs].map(Op::Math);
    let mut checked = 0;
    for op in alu.chain(math) {
        for scalar in [Scalar::I8, Scalar::I16, Scalar::I64, Scalar::F16] {
            for (lanes, arity, result) in [1, 3].into_iter().flat_map(|lanes| {
                [1, 2].into_iter().flat_map(move |arity| [scalar, Scalar::Bool].map(|result| (lanes, arity, result)))
            }) {
                let operands = [Type::Data(scalar, lanes); 2];
                checked += usize::from(check(op, Type::Data(result, lanes), &operands[..arity]));
            }
        }
    }
    assert!(checked > 200, "only {checked} signatures were well typed");
}

#[test]
fn wide_products_and_dot_products_keep_their_values() {
    for op in [Alu::IAddCarry, Alu::ISubBorrow, Alu::UMulExtended, Alu::SMulExtended] {
        assert!(check(Op::Alu(op), Type::I32, &[Type::I32; 2]));
    }
    for (a_signed, b_signed) in [(false, false), (true, false), (true, true)] {
        assert!(check(Op::PackedDot { a_signed, b_signed }, Type::I32, &[Type::I32; 2]));
    }
}

#[test]
fn conversions_round_once_and_saturate() {
    let mut checked = 0;
    for op in between(spirv::Op::ConvertFToU, spirv::Op::FConvert) {
        for (from, to) in SCALARS.into_iter().flat_map(|from| SCALARS.map(|to| (from, to))) {
            for lanes in [1, 2] {
                checked += usize::from(check(Op::Alu(op), Type::Data(to, lanes), &[Type::Data(from, lanes)]));
            }
        }
    }
    assert_eq!(checked, 2 * (4 * 12 + 2 * 16 + 9));
}

#[test]
fn bitcasts_keep_every_bit() {
    let types = || SCALARS.into_iter().flat_map(|scalar| (1..=4).map(move |lanes| Type::Data(scalar, lanes)));
    for (from, to) in types().flat_map(|from| types().map(move |to| (from, to))) {
        assert_eq!(check(Op::Alu(Alu::Bitcast), to, &[from]), from.bytes() == to.bytes());
    }
}
