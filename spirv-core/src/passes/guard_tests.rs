//! Guards that cannot fire are left out, and all others stay.

use std::sync::Arc;

use super::Context;
use super::{guard_arithmetic, guard_bounds};
use crate::ir::{
    AccessFlags, Alu, Builder, Builtin, Label, Member, Op, Origin, Program, Shape, Space, Stmt, Type, Value,
};
use crate::ir::{Scalar, Var, Variable};
use crate::{Feature, Target};

/// A kernel of 256 invocations under construction.
struct Kernel<'a> {
    b: Builder<'a>,
    /// 256 words of workgroup memory.
    tile: Var,
    /// A run-time array of words.
    buffer: Var,
    id: Value,
    unknown: Value,
}

impl Kernel<'_> {
    fn op(&mut self, op: Alu, a: Value, constant: i32) -> Value {
        let constant = self.b.u32(constant as u32);
        self.b.alu(op, Type::I32, &[a, constant])
    }

    fn test(&mut self, op: Alu, a: Value, constant: i32) -> Value {
        let constant = self.b.u32(constant as u32);
        self.b.compare(op, a, constant)
    }

    fn store(&mut self, var: Var, path: &[Value]) {
        let pointer = self.b.emit(Op::Element(var), Type::Pointer, path);
        self.b.emit(Op::Store(AccessFlags::default()), Type::Void, &[pointer, self.id]);
    }

    fn touch(&mut self, index: Value) {
        self.store(self.tile, &[index]);
    }

    fn touch_at(&mut self, op: Alu, a: Value, constant: i32) {
        let index = self.op(op, a, constant);
        self.touch(index);
    }

    fn nested(&mut self, fill: impl FnOnce(&mut Self)) -> Vec<Stmt> {
        let outer = std::mem::take(&mut self.b.list);
        fill(self);
        std::mem::replace(&mut self.b.list, outer)
    }

    fn when(&mut self, condition: Value, fill: impl FnOnce(&mut Self)) {
        let then = self.nested(fill);
        self.b.list.push(Stmt::branch(condition, then, Vec::new()));
    }

    fn repeat(&mut self, fill: impl FnOnce(&mut Self, Label)) {
        let label = self.b.program.new_label();
        let body = self.nested(|k| fill(k, label));
        self.b.list.push(Stmt::Loop { label, body, hint: Default::default() });
    }

    /// `for (i = start; !(i stop.0 stop.1); i = i step.0 step.1) body(i)`.
    fn count(&mut self, start: i32, stop: (Alu, i32), step: (Alu, i32), body: impl FnOnce(&mut Self, Value)) {
        let start = self.b.u32(start as u32);
        let counter = self.b.local_with(start);
        self.repeat(|k, label| {
            let i = k.b.get(counter);
            let done = k.test(stop.0, i, stop.1);
            k.b.break_if(done, label);
            body(k, i);
            let next = k.op(step.0, i, step.1);
            k.b.set(counter, next);
        });
    }
}

fn build(fill: impl FnOnce(&mut Kernel)) -> Program {
    let mut program = Program::default();
    program.workgroup_size = [256, 1, 1];
    program.origins.push(Origin { opcode: spirv::Op::Nop, word_offset: 0, function: None, line: None });
    let words = |length| Shape::array(Shape::data(Type::I32, false), length, 4);
    let block: Arc<Shape> = Shape::structure(None, vec![Member { name: None, offset: 0, shape: words(None) }]);
    let tile = program.variables.push(Variable::new(None, Space::Workgroup, words(Some(256))));
    let buffer = program.variables.push(Variable::new(None, Space::Storage, block));
    let mut b = Builder::new(&mut program);
    let id = b.builtin(Builtin::LocalInvocationIndex);
    let group = b.emit(Op::Builtin(Builtin::WorkgroupId), Type::Data(Scalar::I32, 3), &[]);
    let unknown = b.extract(group, 0);
    let mut kernel = Kernel { b, tile, buffer, id, unknown };
    fill(&mut kernel);
    *program.entry_mut() = kernel.b.list;
    program
}

fn guard(program: &mut Program, target: &Target, guards: bool) -> usize {
    let mut cx = Context::new(target, guards, None);
    guard_bounds::run(program, &mut cx).unwrap();
    guard_arithmetic::run(program, &mut cx).unwrap();
    program.phase = crate::ir::Phase::Defined;
    crate::ir::verify::program(program, "guards").unwrap();
    cx.report.iter().map(|change| change.count).sum()
}

/// How many guards a kernel gets. A second run must add none.
#[track_caller]
fn guards(fill: impl FnOnce(&mut Kernel)) -> usize {
    let (mut program, target) = (build(fill), Target::vulkan_1_3().without(Feature::RobustBuffers));
    let count = guard(&mut program, &target, true);
    assert_eq!(guard(&mut program, &target, true), 0, "{program}");
    count
}

#[test]
fn arithmetic_on_builtins_is_bounded() {
    use Alu::*;
    let of_id = |op, constant| guards(|k| k.touch_at(op, k.id, constant));
    assert_eq!([of_id(IAdd, 0), of_id(IAdd, 1), of_id(ISub, 1)], [0, 1, 1]);
    assert_eq!([of_id(BitwiseXor, 255), of_id(BitwiseXor, 256)], [0, 1]);
    let of_unknown = |op, constant| guards(|k| k.touch_at(op, k.unknown, constant));
    assert_eq!([of_unknown(BitwiseAnd, 255), of_unknown(BitwiseAnd, 256)], [0, 1]);
    assert_eq!([of_unknown(UMod, 256), of_unknown(UMod, 257)], [0, 1]);
    assert_eq!([of_unknown(ShiftRightLogical, 24), of_unknown(ShiftRightArithmetic, 24)], [0, 1]);
}

#[test]
fn a_condition_holds_in_its_arm_and_after_a_jump() {
    let under = |op, limit| {
        guards(|k| {
            let condition = k.test(op, k.unknown, limit);
            k.when(condition, |k| k.touch(k.unknown));
        })
    };
    assert_eq!([under(Alu::ULessThan, 256), under(Alu::ULessThanEqual, 256)], [0, 1]);
    assert_eq!(under(Alu::SLessThan, 256), 1);

    let after = |arm: fn(Label) -> Vec<Stmt>, inside_block: bool| {
        guards(|k| {
            let label = k.b.program.new_label();
            let body = k.nested(|k| {
                let outside = k.test(Alu::UGreaterThan, k.unknown, 255);
                k.b.list.push(Stmt::branch(outside, arm(label), Vec::new()));
                if inside_block {
                    k.touch(k.unknown);
                }
            });
            k.b.list.push(Stmt::Block { label, body });
            if !inside_block {
                k.touch(k.unknown);
            }
        })
    };
    assert_eq!([true, false].map(|inside| after(|_| vec![Stmt::Return], inside)), [0, 0]);
    assert_eq!([true, false].map(|inside| after(|label| vec![Stmt::Break(label)], inside)), [0, 1]);
    assert_eq!([true, false].map(|inside| after(|_| Vec::new(), inside)), [1, 1]);
}

#[test]
fn loop_counters_are_bounded() {
    use Alu::*;
    let counting =
        |start, stop, step, offset| guards(|k| k.count(start, stop, step, |k, i| k.touch_at(IAdd, i, offset)));
    assert_eq!(counting(0, (SGreaterThanEqual, 256), (IAdd, 1), 0), 0);
    assert_eq!(counting(0, (SGreaterThan, 256), (IAdd, 1), 0), 1);
    assert_eq!(counting(1, (UGreaterThan, 256), (IAdd, 1), -1), 0);
    assert_eq!(counting(0, (UGreaterThanEqual, 256), (IAdd, 4), 3), 0);
    assert_eq!(counting(0, (UGreaterThanEqual, 256), (IAdd, 4), 4), 1);
    assert_eq!(counting(255, (SLessThan, 0), (ISub, 1), 0), 0);
    assert_eq!(counting(0, (SGreaterThanEqual, 256), (ISub, 1), 0), 1);
    assert_eq!(counting(0, (IEqual, 256), (IAdd, 1), 0), 0);
    assert_eq!(counting(0, (IEqual, 256), (IAdd, 3), 0), 1);
}

#[test]
fn a_loop_tested_at_its_end_is_bounded_unless_its_counter_outlives_it() {
    let rotated = |stop, read_afterwards| {
        guards(|k| {
            let zero = k.b.u32(0);
            let counter = k.b.local_with(zero);
            k.repeat(|k, label| {
                let i = k.b.get(counter);
                k.touch(i);
                let next = k.op(Alu::IAdd, i, 1);
                k.b.set(counter, next);
                let done = k.test(stop, next, 256);
                k.b.break_if(done, label);
            });
            if read_afterwards {
                let last = k.b.get(counter);
                k.touch(last);
            }
        })
    };
    assert_eq!([Alu::IEqual, Alu::SGreaterThanEqual, Alu::UGreaterThan].map(|op| rotated(op, false)), [0, 0, 1]);
    assert_ne!(rotated(Alu::IEqual, true), 0);
}

#[test]
fn a_tree_reduction_and_a_double_buffer_are_proved() {
    use Alu::*;
    let reduction = |first| {
        guards(|k| {
            k.count(first, (IEqual, 0), (ShiftRightLogical, 1), |k, stride| {
                let partner = k.b.add(k.id, stride);
                let active = k.b.ult(k.id, stride);
                k.when(active, |k| k.touch(partner));
            });
        })
    };
    assert_eq!([reduction(128), reduction(256)], [0, 1]);

    let flipping = |op, constant| {
        guards(|k| {
            k.count(0, (IEqual, -7), (op, constant), |k, half| {
                let (start, within) = (k.op(IMul, half, 128), k.op(UMod, k.id, 128));
                let index = k.b.add(start, within);
                k.touch(index);
            });
        })
    };
    assert_eq!([flipping(BitwiseXor, 1), flipping(BitwiseXor, 2), flipping(IAdd, 1)], [0, 1, 1]);
}

#[test]
fn a_tested_local_stays_bounded_until_it_may_be_set() {
    let rereading = |set_between: bool, in_loop: bool| {
        guards(|k| {
            let local = k.b.local_with(k.unknown);
            let first = k.b.get(local);
            let outside = k.test(Alu::UGreaterThan, first, 255);
            k.when(outside, |k| k.b.list.push(Stmt::Return));
            if set_between {
                k.b.set(local, k.unknown);
            }
            let reread = |k: &mut Kernel| {
                let second = k.b.get(local);
                k.touch(second);
                k.b.set(local, k.unknown);
            };
            if in_loop { k.repeat(|k, _| reread(k)) } else { reread(k) }
        })
    };
    assert_eq!([rereading(false, false), rereading(true, false), rereading(false, true)], [0, 1, 1]);
}

#[test]
fn a_short_circuit_proves_both_operands_of_and_but_not_of_or() {
    let joined = |is_and: bool, bound_first: bool| {
        guards(|k| {
            let mut tests = [k.test(Alu::ULessThan, k.unknown, 256), k.test(Alu::INotEqual, k.id, 3)];
            tests.rotate_left(usize::from(!bound_first));
            let local = k.b.local_with(tests[0]);
            let second = k.nested(|k| k.b.set(local, tests[1]));
            let [then, otherwise] = if is_and { [second, Vec::new()] } else { [Vec::new(), second] };
            k.b.list.push(Stmt::branch(tests[0], then, otherwise));
            let both = k.b.get(local);
            k.when(both, |k| k.touch(k.unknown));
        })
    };
    assert_eq!([joined(true, true), joined(true, false), joined(false, true), joined(false, false)], [0, 0, 1, 1]);
}

#[test]
fn a_local_that_may_be_unset_may_be_anything() {
    let joined = |both_arms: bool| {
        guards(|k| {
            let local = k.b.local(Type::I32);
            let condition = k.test(Alu::IEqual, k.unknown, 0);
            let [then, otherwise] = [true, both_arms].map(|sets| k.nested(|k| _ = sets.then(|| k.b.set(local, k.id))));
            k.b.list.push(Stmt::branch(condition, then, otherwise));
            let index = k.b.get(local);
            k.touch(index);
        })
    };
    assert_eq!([joined(true), joined(false)], [0, 1]);
}

#[test]
fn growth_that_outlasts_the_walks_is_not_believed() {
    let count = guards(|k| {
        let zero = k.b.u32(0);
        let chain: Vec<_> = (0..40).map(|_| k.b.local_with(zero)).collect();
        k.repeat(|k, _| {
            let head = k.b.get(chain[0]);
            k.touch(head);
            for pair in chain.windows(2) {
                let next = k.b.get(pair[1]);
                k.b.set(pair[0], next);
            }
            k.b.set(chain[39], k.unknown);
        });
    });
    assert_eq!(count, 1);
}

#[test]
fn buffers_are_tested_unless_the_device_or_the_kernel_does_it() {
    let write = |k: &mut Kernel| {
        let member = k.b.u32(0);
        k.store(k.buffer, &[member, k.unknown]);
    };
    assert_eq!(guards(write), 1);
    assert_eq!(guard(&mut build(write), &Target::vulkan_1_3().with(Feature::RobustBuffers), true), 0);
    assert_eq!(guard(&mut build(write), &Target::wgsl(), false), 0);
    let tested = |op| {
        guards(|k| {
            let length = k.b.emit(Op::Length(k.buffer), Type::I32, &[]);
            let inside = k.b.compare(op, k.unknown, length);
            k.when(inside, write);
        })
    };
    assert_eq!([Alu::ULessThan, Alu::ULessThanEqual, Alu::SLessThan].map(tested), [0, 1, 1]);
}

#[test]
fn divisors_and_shift_counts_are_guarded_only_where_they_may_stray() {
    use Alu::*;
    let by = |op, (inner, constant)| {
        guards(|k| {
            let operand = k.op(inner, k.unknown, constant);
            k.b.alu(op, Type::I32, &[k.unknown, operand]);
        })
    };
    assert_eq!([by(UDiv, (BitwiseOr, 1)), by(UDiv, (IAdd, 1)), by(UMod, (BitwiseAnd, 7))], [0, 1, 1]);
    assert_eq!([by(SDiv, (BitwiseOr, 1)), by(SDiv, (IAdd, 1)), by(SMod, (IAdd, 1))], [1, 1, 1]);
    assert_eq!([by(ShiftLeftLogical, (UMod, 32)), by(ShiftLeftLogical, (UMod, 33))], [0, 1]);
    assert_eq!([7, 0, -1].map(|divisor| guards(|k| _ = k.op(SDiv, k.unknown, divisor))), [0, 1, 1]);
}

#[test]
fn a_saturated_conversion_is_not_saturated_again() {
    let converting = |k: &mut Kernel| {
        let float = k.b.convert(Alu::ConvertUToF, k.unknown, Scalar::F32);
        k.b.convert(Alu::ConvertFToS, float, Scalar::I32);
    };
    assert_eq!(guards(converting), 1);
    assert_eq!(guard(&mut build(converting), &Target::vulkan_1_3(), false), 0);
}
