//! The rules that relate the types of an operation's operands to that of its result.

use crate::ir::{Scalar, Type};

/// A kind of scalar, in any number of lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Bool,
    Int,
    Float,
    /// An integer or a float.
    Number,
    Only(Scalar),
}

impl Class {
    #[inline]
    pub fn holds(self, ty: Type) -> bool {
        let Type::Data(scalar, _) = ty else { return false };
        match self {
            Self::Bool => scalar == Scalar::Bool,
            Self::Int => scalar.is_int(),
            Self::Float => scalar.is_float(),
            Self::Number => scalar != Scalar::Bool,
            Self::Only(only) => scalar == only,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Signature {
    /// The operands and the result have one type.
    Same(Class),
    /// The operands have one type, and the result is a boolean for each lane.
    Test(Class),
    /// From one class to another, lane by lane.
    Convert(Class, Class),
    /// From exactly one type to exactly another.
    Exactly(Type, Type),
    /// Between numbers of the same size in bytes.
    Reinterpret,
    /// Two vectors of one type give one of their scalars.
    Reduce(Class),
    /// A condition, and two values of the result's type. The condition is a scalar, or has a lane for each of theirs.
    Choose,
}

impl Signature {
    /// Whether the types fit. The caller has checked the number of operands.
    #[inline]
    pub fn admits(self, result: Type, operands: &[Type]) -> bool {
        let first = operands[0];
        let are_alike = || operands.iter().all(|&operand| operand == first);
        match self {
            Self::Same(class) => result == first && class.holds(first) && are_alike(),
            Self::Test(class) => class.holds(first) && result == first.with_scalar(Scalar::Bool) && are_alike(),
            Self::Convert(from, to) => from.holds(first) && to.holds(result) && first.lanes() == result.lanes(),
            Self::Exactly(from, to) => first == from && result == to,
            Self::Reinterpret => {
                Class::Number.holds(first) && Class::Number.holds(result) && first.bytes() == result.bytes()
            }
            Self::Reduce(class) => {
                class.holds(first) && first.lanes() > 1 && result == first.with_lanes(1) && are_alike()
            }
            Self::Choose => {
                let lanes_fit = first.lanes() == 1 || first.lanes() == result.lanes();
                Class::Bool.holds(first) && lanes_fit && operands[1..] == [result, result]
            }
        }
    }
}
