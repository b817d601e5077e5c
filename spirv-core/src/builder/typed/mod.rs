//! The typed layer: thin wrappers that carry a Rust type, and keep for `finish` what that type cannot rule out.

mod control;
mod cooperative;
mod data;
mod group;
mod image;
mod operators;
mod ptr;
mod val;
mod values;

pub use cooperative::{Accumulator, Cooperative, CooperativeMatrix, Left, Right, Use};
pub use data::{
    AnyFloat, Arithmetic, Atomic, Bits, Data, Elementary, Field, Float, Float8, Indexed, Integer, Lanes, Matrix,
    Numeric, Plain, Scalar, Signed, Unsigned, Vec2, Vec3, Vec4, Vector, Word,
};
pub use image::{
    Channel, Cube, CubeArray, D1, D1Array, D2, D2Array, D3, Filterable, Grid, Planar, SampledImage, Sampling,
    StorageImage, TexelBuffer,
};
pub use ptr::Ptr;
pub use val::{IntoVal, Operand, Val};
pub use values::{Function, Values};

#[doc(inline)]
pub use crate::__builder_structure as structure;

mod sealed {
    pub trait Sealed {}
}
