//! The cooperative matrices that a device offers.
//!
//! The compiler emulates any other, except in a kernel with NVIDIA's instructions, which it can only pass through. A
//! driver may crash on a matrix that it lacks, so each one in the code is checked here.

use std::collections::HashMap;

use ash::khr;
use spirv::{CooperativeMatrixUse, FPEncoding, Op, Scope};
use spirv_core::{Error, Feature, MatrixShape, Result, ScalarType};

use crate::capabilities::declarations;
use crate::features::Switches;
use crate::newer as vk;

/// One product, or a family of them.
pub(crate) struct Offer {
    shape: MatrixShape,
    /// The invocations of the workgroup that holds the matrices, or `None` if a subgroup does.
    workgroup: Option<u32>,
    /// Each size may be any multiple of the shape's.
    is_flexible: bool,
}

/// # Safety
/// `physical` must belong to `instance`, and offer `on`.
pub(crate) unsafe fn offers(
    entry: &ash::Entry,
    instance: &ash::Instance,
    physical: vk::PhysicalDevice,
    on: &Switches,
) -> Vec<Offer> {
    if !on.cooperative_matrix {
        return Vec::new();
    }
    let shape = |[m, n, k]: [u32; 3], types: [vk::ComponentTypeKHR; 4], saturating| {
        let [a, b, c, result] = types.map(|ty| component(ty, on));
        Some(MatrixShape { m, n, k, a: a?, b: b?, c: c?, result: result?, saturating: saturating == vk::TRUE })
    };
    let functions = khr::cooperative_matrix::Instance::new(entry, instance);
    // SAFETY: the device offers the extension.
    let fixed = unsafe { functions.get_physical_device_cooperative_matrix_properties(physical) };
    let fixed = fixed.iter().flatten().filter(|it| it.scope == vk::ScopeKHR::SUBGROUP).filter_map(|it| {
        let types = [it.a_type, it.b_type, it.c_type, it.result_type];
        let shape = shape([it.m_size, it.n_size, it.k_size], types, it.saturating_accumulation)?;
        Some(Offer { shape, workgroup: None, is_flexible: false })
    });
    // SAFETY: a device with this feature offers its extension.
    let flexible =
        on.cooperative_matrix_flexible_dimensions.then(|| unsafe { vk::flexible_matrices(entry, instance, physical) });
    let flexible = flexible.iter().flatten().filter_map(|it| {
        let workgroup = (it.scope == vk::ScopeKHR::WORKGROUP).then_some(it.workgroup_invocations);
        let shape = shape(it.granularity, it.types, it.saturating_accumulation)?;
        (workgroup.is_none() || on.cooperative_matrix_workgroup_scope).then_some(Offer {
            shape,
            workgroup,
            is_flexible: true,
        })
    });
    fixed.chain(flexible).collect()
}

/// The products that any kernel can take natively.
pub(crate) fn shapes(offers: &[Offer]) -> Vec<MatrixShape> {
    offers.iter().filter(|offer| !offer.is_flexible).map(|offer| offer.shape).collect()
}

fn component(ty: vk::ComponentTypeKHR, on: &Switches) -> Option<ScalarType> {
    use vk::ComponentTypeKHR as C;
    Some(match ty {
        C::FLOAT16 => ScalarType::F16,
        C::FLOAT32 => ScalarType::F32,
        C::FLOAT64 => ScalarType::F64,
        C::SINT8 => ScalarType::I8,
        C::SINT16 => ScalarType::I16,
        C::SINT32 => ScalarType::I32,
        C::SINT64 => ScalarType::I64,
        C::UINT8 => ScalarType::U8,
        C::UINT16 => ScalarType::U16,
        C::UINT32 => ScalarType::U32,
        C::UINT64 => ScalarType::U64,
        vk::COMPONENT_BFLOAT16 if on.shader_bfloat16_cooperative_matrix => ScalarType::BF16,
        vk::COMPONENT_E4M3 if on.shader_float8_cooperative_matrix => ScalarType::E4M3,
        vk::COMPONENT_E5M2 if on.shader_float8_cooperative_matrix => ScalarType::E5M2,
        _ => return None,
    })
}

/// Refuses code with a matrix that takes part in none of `offers`.
pub(crate) fn check(words: &[u32], invocations: u32, offers: &[Offer]) -> Result<()> {
    let (mut constants, mut scalars) = (HashMap::new(), HashMap::new());
    for (op, operands) in declarations(words) {
        match (op, operands) {
            (Op::Constant, &[_, id, value]) => _ = constants.insert(id, value),
            (Op::TypeFloat | Op::TypeInt, &[id, width, ref rest @ ..]) => {
                _ = scalars.insert(id, scalar(op, width, rest))
            }
            (Op::TypeCooperativeMatrixKHR, &[_, component, scope, rows, columns, role]) => {
                let [scope, rows, columns, role] =
                    [scope, rows, columns, role].map(|id| constants.get(&id).copied().unwrap_or(0));
                let component = scalars.get(&component).copied().unwrap_or(ScalarType::Bool);
                let workgroup = (scope == Scope::Workgroup as u32).then_some(invocations);
                if !offers
                    .iter()
                    .any(|offer| offer.workgroup == workgroup && offer.has(component, [rows, columns], role))
                {
                    let holder = workgroup.map_or("a subgroup".into(), |size| format!("a workgroup of {size}"));
                    let subject = format!("a cooperative matrix of {rows} × {columns} {component}, held by {holder},");
                    let reason =
                        "this device does not offer it, and beside NVIDIA's instructions it cannot be emulated";
                    return Err(Error::unsupported(subject, reason, Some(Feature::CooperativeMatrices)));
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// Integers count as unsigned, since each product says what their signs are.
fn scalar(op: Op, width: u32, rest: &[u32]) -> ScalarType {
    match (op, width, rest.first().copied().and_then(FPEncoding::from_u32)) {
        (Op::TypeInt, 8, _) => ScalarType::U8,
        (Op::TypeInt, 16, _) => ScalarType::U16,
        (Op::TypeInt, 32, _) => ScalarType::U32,
        (Op::TypeInt, ..) => ScalarType::U64,
        (.., Some(FPEncoding::BFloat16KHR)) => ScalarType::BF16,
        (.., Some(FPEncoding::Float8E4M3EXT)) => ScalarType::E4M3,
        (.., Some(FPEncoding::Float8E5M2EXT)) => ScalarType::E5M2,
        (_, 16, None) => ScalarType::F16,
        (_, 32, None) => ScalarType::F32,
        (.., None) => ScalarType::F64,
    }
}

impl Offer {
    fn has(&self, component: ScalarType, size: [u32; 2], role: u32) -> bool {
        let MatrixShape { m, n, k, a, b, c, result, .. } = self.shape;
        let (own, types) = match CooperativeMatrixUse::from_u32(role) {
            Some(CooperativeMatrixUse::MatrixAKHR) => ([m, k], [a, a]),
            Some(CooperativeMatrixUse::MatrixBKHR) => ([k, n], [b, b]),
            _ => ([m, n], [c, result]),
        };
        let is_same = |ty: &ScalarType| {
            *ty == component || !ty.is_float() && !component.is_float() && ty.size() == component.size()
        };
        let is_multiple = size.iter().zip(own).all(|(size, own)| size.is_multiple_of(own));
        types.iter().any(is_same) && (size == own || self.is_flexible && is_multiple)
    }
}
