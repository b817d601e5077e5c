//! Which shapes a target can declare. Vulkan's rules are its standard ones, so no output needs a layout feature.

pub mod wgsl;

use crate::ir::{Builder, Scalar, Shape, ShapeKind, Space, Value, Variable};
use crate::{Feature, Flavour, Target};

/// The most members that SPIR-V allows a struct.
const STRUCT_MEMBERS: usize = 16383;

/// Whether the target can load and store `scalar` in this kind of memory.
pub fn can_hold(target: &Target, space: Space, scalar: Scalar) -> bool {
    let (arithmetic, storage) = match scalar {
        Scalar::I8 => (Feature::Int8, Some(Feature::Storage8)),
        Scalar::I16 => (Feature::Int16, Some(Feature::Storage16)),
        Scalar::F16 => (Feature::Float16, Some(Feature::Storage16)),
        Scalar::I64 => (Feature::Int64, None),
        Scalar::F64 => (Feature::Float64, None),
        _ if scalar.is_encoded() => return has_encoded(target, scalar) && can_hold(target, space, scalar.to_int()),
        _ => return true,
    };
    // Narrow push constants are a feature of their own in Vulkan, and words serve as well.
    let is_stored = |feature| match space {
        Space::Push => target.flavour != Flavour::Shader && target.has(feature),
        _ => !space.is_buffer() || target.has(feature),
    };
    target.has(arithmetic) && storage.is_none_or(is_stored)
}

/// Whether code for the target may have this bfloat16 or 8-bit float type. Its bits must not be emulated integers.
pub fn has_encoded(target: &Target, scalar: Scalar) -> bool {
    let own = if scalar == Scalar::BF16 { Feature::BFloat16 } else { Feature::Float8 };
    [own, Feature::Int8, Feature::Int16].into_iter().all(|feature| target.has(feature))
}

/// Whether the variable can keep its shape, if need be by moving from push constants to a buffer.
pub fn can_keep(variable: &Variable, target: &Target) -> bool {
    let moves = variable.space == Space::Push && target.flavour == Flavour::Wgsl;
    !variable.shape.any_scalar(|scalar| !can_hold(target, variable.space, scalar))
        && fits(&Variable { space: if moves { Space::Storage } else { variable.space }, ..variable.clone() }, target)
}

/// Whether the target can declare the variable's offsets and strides in its kind of memory.
pub fn fits(variable: &Variable, target: &Target) -> bool {
    let shape = &variable.shape;
    match (target.flavour, variable.space) {
        (_, Space::Handle) => true,
        (Flavour::Wgsl, _) => wgsl::fits(variable, target),
        _ if shape.any(
            &mut |shape| matches!(&shape.kind, ShapeKind::Struct { members, .. } if members.len() > STRUCT_MEMBERS),
        ) =>
        {
            false
        }
        (Flavour::Shader, Space::Uniform) => vulkan_alignment(shape, 16, true).is_some(),
        (Flavour::Shader, Space::Storage | Space::Push) => vulkan_alignment(shape, 1, true).is_some(),
        (Flavour::Kernel, _) => scalar_alignment(shape).is_some(),
        _ => true,
    }
}

/// The shape's alignment, if its insides obey Vulkan's rules. Arrays and structs are aligned to at least `least`.
fn vulkan_alignment(shape: &Shape, least: u32, is_block: bool) -> Option<u32> {
    match &shape.kind {
        ShapeKind::Data { ty, .. } => Some(ty.bytes().next_power_of_two()),
        ShapeKind::Array { element, stride, .. } => {
            let align = vulkan_alignment(element, least, false)?.max(least);
            (stride % align == 0 && *stride >= element.size).then_some(align)
        }
        ShapeKind::Struct { members, .. } if members.is_empty() || (!is_block && shape.runtime_array().is_some()) => {
            None
        }
        ShapeKind::Struct { members, .. } => {
            let aligns: Vec<u32> =
                members.iter().map(|member| vulkan_alignment(&member.shape, least, false)).collect::<Option<_>>()?;
            let whole = aligns.iter().copied().fold(least, u32::max);
            let mut order: Vec<_> = members.iter().zip(aligns).collect();
            order.sort_by_key(|(member, _)| (member.shape.runtime_array().is_some(), member.offset));
            let mut end = 0;
            for (member, align) in order {
                let (offset, size) = (member.offset, member.shape.size);
                let is_placed = match member.shape.kind {
                    // A vector needs only its scalar's alignment, so long as it is known not to straddle 16 bytes.
                    ShapeKind::Data { ty, .. } if is_block || whole >= 16 => {
                        offset % ty.scalar().bytes() == 0 && (offset % 16 == 0 || offset % 16 + size <= 16)
                    }
                    _ => offset % align == 0,
                };
                if !is_placed || offset < end {
                    return None;
                }
                let is_padded = !matches!(member.shape.kind, ShapeKind::Data { .. });
                end = offset.checked_add(size)?.checked_next_multiple_of(if is_padded { align } else { 1 })?;
            }
            Some(whole)
        }
        ShapeKind::Opaque { .. } | ShapeKind::Handle(_) => None,
    }
}

/// The widest scalar in the shape, if every scalar lies at a multiple of its own size.
fn scalar_alignment(shape: &Shape) -> Option<u32> {
    let placed = |shape, offset: u32| scalar_alignment(shape).filter(|&align| offset.is_multiple_of(align));
    match &shape.kind {
        ShapeKind::Data { ty, .. } => Some(ty.scalar().bytes()),
        ShapeKind::Array { element, stride, .. } => placed(element, *stride),
        ShapeKind::Struct { members, .. } => {
            members.iter().try_fold(1, |widest: u32, member| Some(widest.max(placed(&member.shape, member.offset)?)))
        }
        ShapeKind::Opaque { .. } | ShapeKind::Handle(_) => Some(1),
    }
}

/// How many whole elements of `stride` bytes lie between `offset` and `size`.
pub fn elements_within(b: &mut Builder, size: Value, offset: u32, stride: u32) -> Value {
    let end = if offset == 0 { size } else { b.with_constant(Builder::umax, size, offset.into()) };
    let room = b.with_constant(Builder::sub, end, offset.into());
    b.with_constant(Builder::udiv, room, stride.into())
}
