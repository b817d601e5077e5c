//! A zero that only the run knows, through which a value passes so that a driver's folder cannot see it.

use crate::ir::{Builder, Builtin, Op, Program, Scalar, Type, Value, repair_scopes};
use crate::{Stage, StageBuiltin};

#[derive(Clone, Copy)]
pub struct OpaqueZero(Value);

impl OpaqueZero {
    /// Computes it before the first statement.
    pub fn new(program: &mut Program) -> Self {
        let zero = program.prepend(|b| {
            let never = match b.program.stage {
                Stage::Compute => {
                    let [group, groups] = [Builtin::WorkgroupId, Builtin::NumWorkgroups].map(|builtin| {
                        let axes = b.emit(Op::Builtin(builtin), Type::I32.with_lanes(3), &[]);
                        b.extract(axes, 2)
                    });
                    b.ule(groups, group)
                }
                // No draw reaches the last instance.
                Stage::Vertex => {
                    let instance = b.stage_input(StageBuiltin::InstanceIndex);
                    b.with_constant(Builder::eq, instance, u32::MAX.into())
                }
                // No pixel lies at a NaN.
                Stage::Fragment => {
                    let place = b.stage_input(StageBuiltin::FragCoord);
                    b.formula([place], |[place]| place.lane(0).bits().eq(u32::MAX))
                }
            };
            b.one_if(never, Scalar::I32)
        });
        program.value_names.insert(zero, "opaque_zero".into());
        Self(zero)
    }

    /// Must follow the last use, since the zero belongs to the entry point.
    pub fn pass_to_functions(program: &mut Program) {
        if program.has_functions() {
            repair_scopes(program);
        }
    }

    /// The same floats or booleans. It adds no type that the width emulations have removed.
    pub fn hide(self, b: &mut Builder, value: Value) -> Value {
        let through_words = |b: &mut Builder, value: Value| {
            let ty = b.ty(value);
            let count = (ty.bytes() / 4) as u8;
            let (words, zeros) = (b.bitcast(value, Type::I32.with_lanes(count)), b.broadcast(self.0, count));
            let hidden = b.xor(words, zeros);
            b.bitcast(hidden, ty)
        };
        match b.ty(value).scalar() {
            Scalar::Bool => {
                b.formula([value, self.0], |[truth, zero]| truth.one_if(Scalar::I32).ne(zero.spread(truth)))
            }
            Scalar::F32 => through_words(b, value),
            Scalar::F64 => b.per_lane(&[value], |b, lane| through_words(b, lane[0])),
            _ => b.per_lane(&[value], |b, lane| {
                let pair = b.broadcast(lane[0], 2);
                let hidden = through_words(b, pair);
                b.extract(hidden, 0)
            }),
        }
    }
}
