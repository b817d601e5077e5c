//! Samplers, which are made when a dispatch first needs their settings.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use spirv_core::{AddressMode, Border, Compare, Filter, Result, Sampler};

use crate::context::Context;

/// Past this many, all are forgotten. A device may allow as few as 4,000.
const MAX_KEPT: usize = 256;

#[derive(Default)]
pub(crate) struct Samplers(Mutex<HashMap<Sampler, wgpu::Sampler>>);

impl Samplers {
    pub fn get(&self, context: &Context, sampler: Sampler) -> Result<wgpu::Sampler> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = kept.get(&sampler) {
            return Ok(known.clone());
        }
        if kept.len() >= MAX_KEPT {
            kept.clear();
        }
        let raw = context.checked(|| context.device.create_sampler(&describe(sampler)))?;
        Ok(kept.entry(sampler).or_insert(raw).clone())
    }
}

fn describe(sampler: Sampler) -> wgpu::SamplerDescriptor<'static> {
    let filter = |filter| if filter == Filter::Linear { wgpu::FilterMode::Linear } else { wgpu::FilterMode::Nearest };
    let [address_mode_u, address_mode_v, address_mode_w] = sampler.address_modes.map(|mode| match mode {
        AddressMode::Repeat => wgpu::AddressMode::Repeat,
        AddressMode::MirroredRepeat => wgpu::AddressMode::MirrorRepeat,
        AddressMode::ClampToBorder => wgpu::AddressMode::ClampToBorder,
        _ => wgpu::AddressMode::ClampToEdge,
    });
    let border = match sampler.border {
        Border::OpaqueBlack => wgpu::SamplerBorderColor::OpaqueBlack,
        Border::OpaqueWhite => wgpu::SamplerBorderColor::OpaqueWhite,
        _ => wgpu::SamplerBorderColor::TransparentBlack,
    };
    wgpu::SamplerDescriptor {
        address_mode_u,
        address_mode_v,
        address_mode_w,
        mag_filter: filter(sampler.mag_filter),
        min_filter: filter(sampler.min_filter),
        mipmap_filter: match sampler.mip_filter {
            Filter::Linear => wgpu::MipmapFilterMode::Linear,
            _ => wgpu::MipmapFilterMode::Nearest,
        },
        lod_min_clamp: sampler.min_level,
        lod_max_clamp: sampler.max_level,
        compare: sampler.compare.map(|compare| match compare {
            Compare::Less => wgpu::CompareFunction::Less,
            Compare::Equal => wgpu::CompareFunction::Equal,
            Compare::LessEqual => wgpu::CompareFunction::LessEqual,
            Compare::Greater => wgpu::CompareFunction::Greater,
            Compare::NotEqual => wgpu::CompareFunction::NotEqual,
            Compare::GreaterEqual => wgpu::CompareFunction::GreaterEqual,
            Compare::Always => wgpu::CompareFunction::Always,
            _ => wgpu::CompareFunction::Never,
        }),
        border_color: sampler.address_modes.contains(&AddressMode::ClampToBorder).then_some(border),
        ..Default::default()
    }
}
