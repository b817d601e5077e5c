//! Checks the type of a buffer's elements against what a kernel declares.

use std::any::{TypeId, type_name};

use bytemuck::Pod;
use half::{bf16, f16};

use crate::scalar::Scalar;
use crate::{Binding, E4M3, E5M2, Encoding, Error, Format, Result, ScalarType};

/// The type of the numbers in `T`, if it is a number, or a vector or matrix of them as an array.
fn scalar_of<T: Pod>() -> Option<ScalarType> {
    macro_rules! find {
        ($($ty:ty => $scalar:ident),*) => {$(
            let shapes = [
                TypeId::of::<$ty>(), TypeId::of::<[$ty; 1]>(), TypeId::of::<[$ty; 2]>(), TypeId::of::<[$ty; 3]>(),
                TypeId::of::<[$ty; 4]>(), TypeId::of::<[$ty; 8]>(), TypeId::of::<[$ty; 16]>(),
                TypeId::of::<[[$ty; 2]; 2]>(), TypeId::of::<[[$ty; 4]; 3]>(), TypeId::of::<[[$ty; 4]; 4]>(),
            ];
            if shapes.contains(&TypeId::of::<T>()) {
                return Some(ScalarType::$scalar);
            }
        )*};
    }
    find!(f32 => F32, u32 => U32, i32 => I32, u8 => U8, i8 => I8, u64 => U64, i64 => I64, f64 => F64, u16 => U16, i16 => I16, f16 => F16);
    find!(bf16 => BF16, E4M3 => E4M3, E5M2 => E5M2);
    None
}

pub(super) fn check<T: Pod>(binding: &Binding) -> Result<()> {
    let (given, size) = (scalar_of::<T>(), size_of::<T>() as u32);
    let is_bytes = |scalar: Option<ScalarType>| matches!(scalar, Some(ScalarType::I8 | ScalarType::U8));
    if is_bytes(given) || is_bytes(binding.element) || binding.has_several_views || !binding.is_used() {
        return Ok(());
    }
    let refuse = |declared: String, own: String| {
        let (label, name) = (binding.label(), type_name::<T>());
        Err(Error::Argument(format!(
            "{label} holds {declared}, but its buffer holds {name}{own}; if you mean that, use `bind_bytes` or `Buffer::cast`"
        )))
    };
    if let (Some(given), Some(declared)) = (given, binding.element)
        && Scalar::from(given) != Scalar::from(declared)
    {
        return refuse(declared.to_string(), String::new());
    }
    let Some(stride) = binding.stride else { return Ok(()) };
    let fits = match given {
        // Loose numbers may fill any element, and an array of them several elements or part of one.
        Some(scalar) => scalar.size() == size as usize || stride.is_multiple_of(size) || size.is_multiple_of(stride),
        None => size == stride,
    };
    if fits { Ok(()) } else { refuse(format!("elements of {stride} bytes"), format!(", of {size} bytes")) }
}

/// Refuses floats that are not the format's own, as whoever gives them expects a conversion.
pub(super) fn check_texels<T: Pod>(format: Format) -> Result<()> {
    let is_own = |given: ScalarType| {
        let is_ieee = matches!(given, ScalarType::F16 | ScalarType::F32);
        is_ieee && format.encoding() == Encoding::Float && usize::from(format.channel_bits()[0]) == 8 * given.size()
    };
    match scalar_of::<T>() {
        Some(given) if given.is_float() && !is_own(given) => {
            Err(Error::Argument(format!("the channels of {format} are not {given}, and texels are never converted")))
        }
        _ => Ok(()),
    }
}
