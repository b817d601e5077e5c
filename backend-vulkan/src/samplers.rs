//! Samplers, which are made when a dispatch first needs their settings.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use ash::vk;
use spirv_core::{AddressMode, Border, Filter, Result, Sampler};

use crate::context::{Driver, lock};
use crate::error::failed;

/// Past this many, those that no recording holds are destroyed. A device may allow as few as 4,000.
const MAX_KEPT: usize = 256;

#[derive(Default)]
pub(crate) struct Samplers(Mutex<HashMap<Sampler, Arc<vk::Sampler>>>);

impl Samplers {
    /// The handle is valid while the result and the context live.
    pub fn get(&self, driver: &Driver, sampler: Sampler) -> Result<Arc<vk::Sampler>> {
        if lock(&self.0).len() >= MAX_KEPT {
            self.destroy_unused(driver);
        }
        let mut kept = lock(&self.0);
        if let Some(known) = kept.get(&sampler) {
            return Ok(known.clone());
        }
        // SAFETY: the checked layer gives only settings that need no feature.
        let raw = unsafe { driver.create_sampler(&describe(sampler), None) }.map_err(failed("vkCreateSampler"))?;
        Ok(kept.entry(sampler).or_insert(Arc::new(raw)).clone())
    }

    pub fn destroy_unused(&self, driver: &Driver) {
        for (_, raw) in lock(&self.0).extract_if(|_, raw| Arc::strong_count(raw) == 1) {
            // SAFETY: no recording holds it, so no work uses it.
            unsafe { driver.destroy_sampler(*raw, None) };
        }
    }
}

fn describe(sampler: Sampler) -> vk::SamplerCreateInfo<'static> {
    let filter = |filter| if filter == Filter::Linear { vk::Filter::LINEAR } else { vk::Filter::NEAREST };
    let [u, v, w] = sampler.address_modes.map(|mode| match mode {
        AddressMode::Repeat => vk::SamplerAddressMode::REPEAT,
        AddressMode::MirroredRepeat => vk::SamplerAddressMode::MIRRORED_REPEAT,
        AddressMode::ClampToBorder => vk::SamplerAddressMode::CLAMP_TO_BORDER,
        _ => vk::SamplerAddressMode::CLAMP_TO_EDGE,
    });
    vk::SamplerCreateInfo::default()
        .mag_filter(filter(sampler.mag_filter))
        .min_filter(filter(sampler.min_filter))
        .mipmap_mode(match sampler.mip_filter {
            Filter::Linear => vk::SamplerMipmapMode::LINEAR,
            _ => vk::SamplerMipmapMode::NEAREST,
        })
        .address_mode_u(u)
        .address_mode_v(v)
        .address_mode_w(w)
        .border_color(match sampler.border {
            Border::OpaqueBlack => vk::BorderColor::FLOAT_OPAQUE_BLACK,
            Border::OpaqueWhite => vk::BorderColor::FLOAT_OPAQUE_WHITE,
            _ => vk::BorderColor::FLOAT_TRANSPARENT_BLACK,
        })
        .compare_enable(sampler.compare.is_some())
        // Comparisons are numbered as in Vulkan.
        .compare_op(vk::CompareOp::from_raw(sampler.compare.map_or(0, |compare| compare as i32)))
        .min_lod(sampler.min_level)
        .max_lod(sampler.max_level)
}
