//! Whatever operands a module gives an instruction, its expansion refuses them or leaves a well-formed program.

use spirv::{FPRoundingMode, OpenclStd100Op};

use super::{Call, Exchanges, Expansion, Operand};
use crate::ir::{Builder, Op, Origin, Program, Scalar, Type, verify};

/// The parts of some SPIR-V types: scalars, vectors, a wide vector, matrices, structs, a pointer and nothing.
fn types() -> Vec<Vec<Type>> {
    use Scalar::*;
    let scalars = [Bool, I8, I32, I64, F16, F32, F64].map(|scalar| vec![scalar.into()]);
    let vectors =
        [(I8, 4), (I32, 2), (F32, 2), (F32, 3), (F64, 4)].map(|(scalar, lanes)| vec![Type::Data(scalar, lanes)]);
    let others =
        [vec![I8.into(); 8], vec![Type::Data(F32, 3); 3], vec![Type::F32, Type::I32], vec![Type::Pointer], vec![]];
    [&scalars[..], &vectors, &others].concat()
}

/// Tries `expand` on operands of one type, with another type in each place in turn, and counts what it accepts.
fn accepted(expand: impl Fn(&mut Builder, &Call) -> Option<Expansion>) -> usize {
    let (types, mut accepted) = (types(), 0);
    for trial in 0..types.len() * 20 {
        let (usual, count, odd_place) = (&types[trial / 20], trial % 4 + 1, trial / 4 % 5);
        let odd = &types[trial * 7 % types.len()];
        let at = |place: usize| if place + 1 == odd_place { odd } else { usual };
        let mut program = Program::default();
        program.workgroup_size = [3, 2, 1];
        program.origins.push(Origin { opcode: spirv::Op::Nop, word_offset: 0, function: None, line: None });
        let mut b = Builder::new(&mut program);
        let operand = |place| {
            let part = |&ty: &Type| {
                let local = b.local(ty);
                b.emit(Op::Get(local), ty, &[])
            };
            Operand { parts: at(place).iter().map(part).collect(), pointee: odd.first().and_then(|ty| ty.data()) }
        };
        let operands: Vec<_> = (1..=count).map(operand).collect();
        let rounding = (trial % 3 == 0).then_some(FPRoundingMode::RTP);
        let call = Call { result: at(0), operands: &operands, literals: &[1], rounding, saturate: trial % 5 == 0 };
        match expand(&mut b, &call) {
            None => break,
            Some(Ok(_)) if !b.ill_typed => {
                *program.entry_mut() = b.list;
                verify::program(&program, "expand").unwrap();
                accepted += 1;
            }
            Some(_) => {}
        }
    }
    accepted
}

#[test]
fn no_operands_make_an_expansion_panic() {
    let core = (0..7000).filter_map(spirv::Op::from_u32).map(|op| accepted(|b, call| super::core(b, op, call)));
    let glsl =
        (0..100).filter_map(spirv::GlslStd450Op::from_u32).map(|op| accepted(|b, call| Some(super::glsl(b, op, call))));
    let opencl =
        (0..300).filter_map(OpenclStd100Op::from_u32).map(|op| accepted(|b, call| Some(super::opencl(b, op, call))));
    let collectives = (spirv::Op::GroupAsyncCopy as u32..=spirv::Op::GroupSMax as u32)
        .filter_map(spirv::Op::from_u32)
        .map(|op| accepted(|b, call| Some(super::collective(b, op, call, &mut Exchanges::default()))));
    assert!([core.sum(), glsl.sum(), opencl.sum(), collectives.sum::<usize>()].iter().all(|&count| count > 100));
}
