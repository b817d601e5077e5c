//! Loading Vulkan, and listing and opening its devices.

use std::sync::LazyLock;

use ash::{ext, khr, vk};
use spirv_core::backend::DriverGuard;
use spirv_core::{DeviceInfo, Error, Gpu, Result};

use crate::context::{Context, Handle};
use crate::device::VulkanDevice;
use crate::error::failed;
use crate::features::{Api, Switches};
use crate::profile::Profile;

/// The newest Vulkan that we ask for, as in 1.`NEWEST_MINOR`.
pub(crate) const NEWEST_MINOR: u32 = 3;

/// The loader and the instance, which live as long as the process.
struct Loader {
    entry: ash::Entry,
    instance: ash::Instance,
    minor: u32,
}

/// A device that we can use, as it would be once opened.
struct Candidate {
    physical: vk::PhysicalDevice,
    queue_family: u32,
    profile: Profile,
}

/// The devices that have Vulkan 1.1 and a compute queue. An error says why there are none.
pub fn devices() -> Result<Vec<DeviceInfo>> {
    Ok(Loader::get()?.candidates()?.into_iter().map(|candidate| candidate.profile.info).collect())
}

/// Opens a device by its position in [`devices`].
pub fn open(index: usize) -> Result<Gpu> {
    let loader = Loader::get()?;
    let candidates = loader.candidates()?;
    let count = candidates.len();
    let Candidate { physical, queue_family, profile } = candidates
        .into_iter()
        .nth(index)
        .ok_or_else(|| Error::NoDevice(format!("there is no Vulkan device {index}; the last is {}", count - 1)))?;

    let _guard = DriverGuard::take();
    let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(queue_family).queue_priorities(&[1.0])];
    let extensions: Vec<_> = profile.api.extensions.iter().map(|name| name.as_ptr()).collect();
    let raw = profile.on.with_chain(&profile.api, |features| {
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&extensions);
        // SAFETY: the device reported every queue, extension and feature that is asked for.
        unsafe { loader.instance.create_device(physical, &info.push_next(features), None) }
    });
    let handle = Handle { raw: raw.map_err(failed("vkCreateDevice"))?, adopted: false };
    // SAFETY: the device was just made with that queue and profile, from an instance that is never destroyed.
    unsafe {
        let queue = handle.raw.get_device_queue(queue_family, 0);
        let context = Context::new(&loader.entry, &loader.instance, physical, handle, queue_family, profile)?;
        Ok(Gpu::new(VulkanDevice::new(context, queue)))
    }
}

/// Where Vulkan may be on a system whose search path has no loader. A Mac may have Homebrew's, or only MoltenVK, which
/// can be used without one.
fn other_libraries(system: &str) -> &'static [&'static str] {
    match system {
        "macos" | "ios" => &[
            "/opt/homebrew/lib/libvulkan.1.dylib",
            "/usr/local/lib/libvulkan.1.dylib",
            "libMoltenVK.dylib",
            "/opt/homebrew/lib/libMoltenVK.dylib",
            "/usr/local/lib/libMoltenVK.dylib",
        ],
        _ => &[],
    }
}

/// The system's loader, or else the first of `others` that loads.
fn load_library(others: &[&str]) -> Result<ash::Entry> {
    // SAFETY: the system's Vulkan libraries are trusted to initialize soundly.
    unsafe {
        ash::Entry::load().or_else(|error| others.iter().find_map(|name| ash::Entry::load_from(name).ok()).ok_or(error))
    }
    .map_err(|error| Error::NoDevice(format!("the Vulkan loader is not installed ({error})")))
}

impl Loader {
    fn get() -> Result<&'static Self> {
        static LOADER: LazyLock<Result<Loader>> = LazyLock::new(Loader::load);
        LOADER.as_ref().map_err(Error::clone)
    }

    fn load() -> Result<Self> {
        let _guard = DriverGuard::take();
        let entry = load_library(other_libraries(std::env::consts::OS))?;
        // SAFETY: neither call has a requirement.
        let (version, offered) =
            unsafe { (entry.try_enumerate_instance_version(), entry.enumerate_instance_extension_properties(None)) };
        let minor = version.ok().flatten().map_or(0, vk::api_version_minor).min(NEWEST_MINOR);
        if minor == 0 {
            return Err(Error::NoDevice("the Vulkan loader has only version 1.0, and 1.1 is needed".into()));
        }

        let application =
            vk::ApplicationInfo::default().engine_name(c"anyspv").api_version(vk::make_api_version(0, 1, minor, 0));
        let is_offered =
            |name: &&std::ffi::CStr| offered.iter().flatten().any(|it| it.extension_name_as_c_str() == Ok(name));
        // MoltenVK is listed only for those who ask.
        let wanted = [khr::portability_enumeration::NAME, ext::debug_utils::NAME];
        let extensions: Vec<_> = wanted.into_iter().filter(is_offered).map(|name| name.as_ptr()).collect();
        let mut info =
            vk::InstanceCreateInfo::default().application_info(&application).enabled_extension_names(&extensions);
        if is_offered(&khr::portability_enumeration::NAME) {
            info = info.flags(vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR);
        }
        // SAFETY: the loader offers that version and those extensions.
        let instance = unsafe { entry.create_instance(&info, None) }
            .map_err(|code| Error::NoDevice(format!("no Vulkan driver works (vkCreateInstance gave {code:?})")))?;
        DriverGuard::take().register_exit_handler();
        Ok(Self { entry, instance, minor })
    }

    /// Never empty.
    fn candidates(&self) -> Result<Vec<Candidate>> {
        let _guard = DriverGuard::take();
        // SAFETY: the instance is alive.
        let all = unsafe { self.instance.enumerate_physical_devices() }.map_err(|code| {
            Error::NoDevice(format!("no Vulkan driver found a device (vkEnumeratePhysicalDevices gave {code:?})"))
        })?;
        let candidates: Vec<_> = all.into_iter().filter_map(|physical| self.examine(physical)).collect();
        if candidates.is_empty() {
            return Err(Error::NoDevice("no device has Vulkan 1.1 and a compute queue".into()));
        }
        Ok(candidates)
    }

    fn examine(&self, physical: vk::PhysicalDevice) -> Option<Candidate> {
        let instance = &self.instance;
        // SAFETY: `physical` is one of the instance's.
        let (properties, families, offered) = unsafe {
            (
                instance.get_physical_device_properties(physical),
                instance.get_physical_device_queue_family_properties(physical),
                instance.enumerate_device_extension_properties(physical).ok()?,
            )
        };
        let minor = vk::api_version_minor(properties.api_version).min(self.minor);
        let computes = |family: &vk::QueueFamilyProperties| family.queue_flags.contains(vk::QueueFlags::COMPUTE);
        let only_computes = |family: &vk::QueueFamilyProperties| {
            computes(family)
                && !family.queue_flags.contains(vk::QueueFlags::GRAPHICS)
                && family.timestamp_valid_bits > 0
        };
        let queue_family = families.iter().position(only_computes).or_else(|| families.iter().position(computes))?;
        if minor == 0 {
            return None;
        }
        let extensions = offered.iter().filter_map(|it| it.extension_name_as_c_str().ok()).map(Into::into).collect();
        let api = Api { minor, extensions }.wanted();

        let mut on = Switches::default();
        // SAFETY: the chain holds only structures that the device knows, and lives throughout.
        Switches::default().with_chain(&api, |chain| unsafe {
            instance.get_physical_device_features2(physical, chain);
            on.add_chain(std::ptr::from_ref(chain).cast());
        });
        // Plain robustness lets a stray write land anywhere in a buffer, so by itself it would only cost time.
        on.robust_buffer_access = on.robust_buffer_access2;
        // SAFETY: the device reported all of `api` and `on`.
        let profile = unsafe { Profile::new(&self.entry, instance, physical, queue_family as u32, api, on) };
        Some(Candidate { physical, queue_family: queue_family as u32, profile })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_mac_without_a_loader_tries_moltenvk() {
        assert!(super::other_libraries("macos").contains(&"libMoltenVK.dylib"));
    }
}
