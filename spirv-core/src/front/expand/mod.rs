//! Expands SPIR-V's arithmetic, `GLSL.std.450` and `OpenCL.std` into the IR's few operations.
//!
//! Operands come from a user's module, so any count and any type may arrive. An expansion need only not panic on
//! them: the reader refuses the instruction if the builder saw an ill-typed one, or if the result has other types than
//! were asked for.

mod args;
mod bitcast;
mod collective;
mod glsl;
mod instructions;
mod linear;
mod opencl;
#[cfg(test)]
mod tests;

use smallvec::SmallVec;
use spirv::{FPRoundingMode, OpenclStd100Op, SpvAmdShaderTrinaryMinmaxOp};

use self::args::Args;
pub use self::collective::{Exchanges, wait_for_copies};
use crate::ir::{Alu, Builder, Scalar, Traits, Type, Value};

/// A SPIR-V value as IR values. A scalar, a pointer and a vector of up to four are one part. A vector of 8 or 16 is
/// its scalars, a matrix its columns, and a struct or an array its members' parts in order.
pub type Parts = SmallVec<[Value; 1]>;

#[derive(Clone, Debug)]
pub struct Operand {
    pub parts: Parts,
    /// For a pointer to a scalar or a vector: the scalar, and how many lanes (up to 16).
    pub pointee: Option<(Scalar, u8)>,
}

/// One instruction to expand.
pub struct Call<'a> {
    /// The type of each part of the result.
    pub result: &'a [Type],
    /// The id operands, in order.
    pub operands: &'a [Operand],
    /// The literal operands, in order: a packed vector format, the `n` of `vloadn`, a rounding mode.
    pub literals: &'a [u32],
    /// The `FPRoundingMode` decoration.
    pub rounding: Option<FPRoundingMode>,
    /// The decoration `SaturatedConversion`, or its like for 8-bit floats.
    pub saturate: bool,
}

#[derive(Debug)]
pub enum Fault {
    IllTyped,
    /// The instruction is valid, and this is why we cannot give its result.
    Unsupported(String),
}

pub type Expansion = Result<Parts, Fault>;

/// A core instruction that computes a value from values, or `None` if `op` is not one. The reader itself handles
/// `OpSelect`, composites, and whatever takes or gives a pointer.
pub fn core(b: &mut Builder, op: spirv::Op, call: &Call) -> Option<Expansion> {
    b.share(|emitter| instructions::expand(&Args { emitter, call }, op))
}

/// Whether SPIR-V's instruction is the IR's operation and no more, if the IR takes its types and it has no decoration.
pub fn is_plain(op: Alu) -> bool {
    !op.traits().contains(Traits::WIDE) && op != Alu::Dot
}

pub fn glsl(b: &mut Builder, op: spirv::GlslStd450Op, call: &Call) -> Expansion {
    b.share(|emitter| glsl::expand(&Args { emitter, call }, op))
}

/// An instruction of `SPV_AMD_shader_trinary_minmax`.
pub fn trinary_minmax(b: &mut Builder, op: SpvAmdShaderTrinaryMinmaxOp, call: &Call) -> Expansion {
    b.share(|emitter| glsl::trinary_minmax(&Args { emitter, call }, op))
}

pub fn opencl(b: &mut Builder, op: OpenclStd100Op, call: &Call) -> Expansion {
    // `ContractionOff` concerns a kernel's own arithmetic, not the inside of a built-in function.
    let exact = std::mem::replace(&mut b.exact, false);
    let expansion = b.share(|emitter| opencl::expand(&Args { emitter, call }, op));
    b.exact = exact;
    expansion
}

/// An `OpGroup*` instruction of a whole workgroup. The operands start after the scope.
pub fn collective(b: &mut Builder, op: spirv::Op, call: &Call, exchanges: &mut Exchanges) -> Expansion {
    b.share(|emitter| collective::expand(&Args { emitter, call }, op, exchanges))
}
