//! What a device reports, as a [`Target`].

use std::time::Duration;

use level_zero_sys::*;
use spirv_core::{Backend, DeviceInfo, DeviceKind, Error, Feature, Result, Target};

use crate::error::call;

const INTEL: u32 = 0x8086;

pub(crate) struct Profile {
    pub info: DeviceInfo,
    pub clock: Option<Clock>,
}

/// The device's timer.
#[derive(Clone, Copy)]
pub(crate) struct Clock {
    ticks_per_second: u64,
    valid_bits: u32,
}

impl Clock {
    /// The time between two stamps, which is right if the timer wrapped at most once.
    pub fn between(self, [start, end]: [u64; 2]) -> Duration {
        let ticks = end.wrapping_sub(start) & u64::MAX >> 64u32.saturating_sub(self.valid_bits);
        let nanoseconds = u128::from(ticks) * 1_000_000_000 / u128::from(self.ticks_per_second);
        Duration::from_nanos(nanoseconds.try_into().unwrap_or(u64::MAX))
    }
}

impl Profile {
    /// # Safety
    /// `device` must be one of `driver`'s.
    pub unsafe fn new(api: &Api, driver: ze_driver_handle_t, device: ze_device_handle_t) -> Result<Self> {
        let mut about = ze_driver_properties_t { stype: ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES, ..Default::default() };
        // The older structure type rounds the timer's period to whole nanoseconds.
        let mut general =
            ze_device_properties_t { stype: ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2, ..Default::default() };
        let mut compute =
            ze_device_compute_properties_t { stype: ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES, ..Default::default() };
        let mut module =
            ze_device_module_properties_t { stype: ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES, ..Default::default() };
        // SAFETY: the caller's promise, and each structure has the type that it declares.
        unsafe {
            call!(api, zeDriverGetProperties(driver, &mut about))?;
            call!(api, zeDeviceGetProperties(device, &mut general))?;
            call!(api, zeDeviceGetComputeProperties(device, &mut compute))?;
            call!(api, zeDeviceGetModuleProperties(device, &mut module))?;
        }

        let name = text(bytemuck::cast_slice(&general.name));
        let kind = match general.type_ {
            _ if module.spirvVersionSupported == 0 => None,
            ZE_DEVICE_TYPE_GPU if general.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED == 0 => Some(DeviceKind::Discrete),
            ZE_DEVICE_TYPE_GPU => Some(DeviceKind::Integrated),
            ZE_DEVICE_TYPE_CPU => Some(DeviceKind::Software),
            _ => None,
        };
        let kind = kind.ok_or_else(|| Error::NoDevice(format!("{name} does not run SPIR-V kernels")))?;
        let mut info = DeviceInfo::new(Backend::LevelZero, name, kind, target(&general, &compute, &module));
        let version = about.driverVersion;
        info.driver = format!("Level Zero driver {}.{}.{}", version >> 24, version >> 16 & 0xff, version & 0xffff);
        info.subgroup_size = (compute.numSubGroupSizes == 1).then_some(compute.subGroupSizes[0]);
        let clock = Clock { ticks_per_second: general.timerResolution, valid_bits: general.timestampValidBits };
        Ok(Self { info, clock: (clock.ticks_per_second > 0 && clock.valid_bits > 0).then_some(clock) })
    }
}

/// The string that starts `bytes`.
pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or(bytes)).trim().into()
}

fn target(
    general: &ze_device_properties_t,
    compute: &ze_device_compute_properties_t,
    module: &ze_device_module_properties_t,
) -> Target {
    let mut target = Target::level_zero();
    // Intel's driver reports 1.2 but compiles 1.4, and subgroup operations need 1.3.
    if general.vendorId != INTEL {
        target.spirv_version.1 = target.spirv_version.1.min(module.spirvVersionSupported as u8);
    }
    for (feature, present) in [
        (Feature::Float16, module.flags & ZE_DEVICE_MODULE_FLAG_FP16 != 0),
        (Feature::Float64, module.flags & ZE_DEVICE_MODULE_FLAG_FP64 != 0),
        (Feature::Int64Atomics, module.flags & ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS != 0),
        (Feature::Subgroups, compute.numSubGroupSizes > 0 && target.spirv_version >= (1, 3)),
    ] {
        target.features.set(feature, present);
    }

    // Only the compiler for CPUs has these faults.
    let faults = &mut target.workarounds;
    [faults.aborts_on_elect, faults.wrong_subgroup_products, faults.subgroups_end_with_rows] =
        [general.type_ == ZE_DEVICE_TYPE_CPU; 3];

    let limits = &mut target.limits;
    let sizes = compute.subGroupSizes.iter().take(compute.numSubGroupSizes as usize);
    limits.subgroup_sizes = sizes.filter(|size| size.is_power_of_two()).fold(0, |all, size| all | size);
    let greatest = limits.subgroup_sizes.checked_ilog2().unwrap_or(0);
    limits.usual_subgroup_sizes = 1 << limits.subgroup_sizes.trailing_zeros().min(greatest)..=1 << greatest;
    limits.workgroup_size = [compute.maxGroupSizeX, compute.maxGroupSizeY, compute.maxGroupSizeZ];
    limits.workgroup_invocations = compute.maxTotalGroupSize;
    limits.workgroup_memory = compute.maxSharedLocalMemory;
    limits.workgroup_count = [compute.maxGroupCountX, compute.maxGroupCountY, compute.maxGroupCountZ];
    // Pointers take half of the room for arguments. Constants take a quarter, as each may be padded.
    let pointers = module.maxArgumentsSize / 2 / 8;
    limits.push_constant_size = module.maxArgumentsSize / 4;
    limits.uniform_buffers = pointers / 4;
    limits.storage_buffers = pointers - limits.uniform_buffers;
    limits.buffer_size = general.maxMemAllocSize;
    limits.storage_binding_size = general.maxMemAllocSize.try_into().unwrap_or(u32::MAX) & !15;
    limits.uniform_binding_size = limits.storage_binding_size;
    (limits.storage_alignment, limits.uniform_alignment) = (16, 16);
    target
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timer_may_wrap_between_two_stamps() {
        let clock = Clock { ticks_per_second: 19_200_000, valid_bits: 36 };
        assert_eq!(clock.between([(1 << 36) - 200, 19_000]), Duration::from_millis(1));
    }
}
