//! A frame's buffers, images and samplers, in descriptor sets.

use std::collections::BTreeMap;

use anyhow::Result;
use ash::vk;

use super::objects::{Buffer, Image, LAYOUT, Objects};
use crate::frame::{Descriptor, Frame, Place, Sampler};

pub const STAGES: vk::ShaderStageFlags = vk::ShaderStageFlags::ALL_GRAPHICS;

#[derive(Default)]
pub struct Bound {
    pub layout: vk::PipelineLayout,
    pub sets: Vec<vk::DescriptorSet>,
    /// By `InputAttachmentIndex`.
    pub attachments: BTreeMap<u32, Image>,
    pub read_back: Vec<(Place, Buffer)>,
}

fn type_of(descriptor: &Descriptor) -> vk::DescriptorType {
    match descriptor {
        Descriptor::Uniform(_) => vk::DescriptorType::UNIFORM_BUFFER,
        Descriptor::Storage(..) => vk::DescriptorType::STORAGE_BUFFER,
        Descriptor::Sampler(_) => vk::DescriptorType::SAMPLER,
        // It serves an image alone too, and HLSL puts a sampler, which may be unused, on the same binding.
        Descriptor::Texture(_) | Descriptor::Combined(..) => vk::DescriptorType::COMBINED_IMAGE_SAMPLER,
        Descriptor::Attachment(..) => vk::DescriptorType::INPUT_ATTACHMENT,
    }
}

pub fn bind(objects: &mut Objects, frame: &Frame) -> Result<Bound> {
    let (device, mut bound) = (&objects.vulkan.device, Bound::default());
    let mut layouts = Vec::new();
    for set in 0..frame.resources.last_key_value().map_or(0, |(last, _)| last.0 + 1) {
        let bindings = frame.resources.range((set, 0)..=(set, u32::MAX)).map(|(place, all)| {
            let ty = type_of(&all[0]);
            let stages =
                if ty == vk::DescriptorType::INPUT_ATTACHMENT { vk::ShaderStageFlags::FRAGMENT } else { STAGES };
            let binding = vk::DescriptorSetLayoutBinding::default().binding(place.1).stage_flags(stages);
            binding.descriptor_type(ty).descriptor_count(all.len() as u32)
        });
        let bindings: Vec<_> = bindings.collect();
        let request = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        // SAFETY: the request is whole, and the destructor is the layout's.
        layouts.push(unsafe {
            objects
                .own(device.create_descriptor_set_layout(&request, None)?, ash::Device::destroy_descriptor_set_layout)
        });
    }
    let size = frame.push_constants().len() as u32;
    let ranges = [vk::PushConstantRange::default().stage_flags(STAGES).size(size)];
    let request = vk::PipelineLayoutCreateInfo::default()
        .set_layouts(&layouts)
        .push_constant_ranges(&ranges[..usize::from(size > 0)]);
    // SAFETY: as above.
    bound.layout =
        unsafe { objects.own(device.create_pipeline_layout(&request, None)?, ash::Device::destroy_pipeline_layout) };
    if layouts.is_empty() {
        return Ok(bound);
    }
    let size =
        |all: &Vec<Descriptor>| vk::DescriptorPoolSize { ty: type_of(&all[0]), descriptor_count: all.len() as u32 };
    let sizes: Vec<_> = frame.resources.values().map(size).collect();
    let request = vk::DescriptorPoolCreateInfo::default().max_sets(layouts.len() as u32).pool_sizes(&sizes);
    // SAFETY: the pool has room for exactly these sets, and frees them with itself.
    bound.sets = unsafe {
        let pool = objects.own(device.create_descriptor_pool(&request, None)?, ash::Device::destroy_descriptor_pool);
        device.allocate_descriptor_sets(
            &vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&layouts),
        )?
    };
    for (&(set, binding), all) in &frame.resources {
        for (element, descriptor) in (0..).zip(all) {
            let write = vk::WriteDescriptorSet::default().dst_set(bound.sets[set as usize]).dst_binding(binding);
            fill(objects, &mut bound, write.dst_array_element(element), descriptor)?;
        }
    }
    Ok(bound)
}

fn fill(
    objects: &mut Objects,
    bound: &mut Bound,
    write: vk::WriteDescriptorSet,
    descriptor: &Descriptor,
) -> Result<()> {
    let mut buffers = [vk::DescriptorBufferInfo::default().range(vk::WHOLE_SIZE)];
    let mut images = [vk::DescriptorImageInfo::default().image_layout(LAYOUT)];
    if let Descriptor::Uniform(bytes) | Descriptor::Storage(bytes, _) = descriptor {
        let buffer = objects.buffer(bytes)?;
        buffers[0].buffer = buffer.handle;
        if let Descriptor::Storage(_, Some(place)) = descriptor {
            bound.read_back.push((*place, buffer));
        }
    }
    if let Descriptor::Texture(texture) | Descriptor::Combined(texture, _) = descriptor {
        images[0].image_view = objects.texture(texture, vk::ImageUsageFlags::SAMPLED)?.view;
    }
    if let Descriptor::Sampler(settings) | Descriptor::Combined(_, settings) = descriptor {
        images[0].sampler = sampler(objects, *settings)?;
    }
    if let Descriptor::Texture(_) = descriptor {
        images[0].sampler = sampler(objects, Sampler { is_linear: false, compares: false })?;
    }
    if let Descriptor::Attachment(texture, index) = descriptor {
        let image = objects.texture(texture, vk::ImageUsageFlags::INPUT_ATTACHMENT)?;
        images[0].image_view = image.view;
        bound.attachments.insert(*index, image);
    }
    let write = write.descriptor_type(type_of(descriptor)).buffer_info(&buffers).image_info(&images);
    // SAFETY: the set is not in use, and its type picks the array that was filled.
    unsafe { objects.vulkan.device.update_descriptor_sets(&[write], &[]) };
    Ok(())
}

fn sampler(objects: &mut Objects, Sampler { is_linear, compares }: Sampler) -> Result<vk::Sampler> {
    let filter = if is_linear { vk::Filter::LINEAR } else { vk::Filter::NEAREST };
    let request = vk::SamplerCreateInfo::default()
        .mag_filter(filter)
        .min_filter(filter)
        .mipmap_mode(if is_linear { vk::SamplerMipmapMode::LINEAR } else { vk::SamplerMipmapMode::NEAREST })
        .max_lod(32.0)
        .compare_enable(compares)
        .compare_op(vk::CompareOp::LESS_OR_EQUAL);
    // SAFETY: the request is whole, and the destructor is the sampler's.
    Ok(unsafe { objects.own(objects.vulkan.device.create_sampler(&request, None)?, ash::Device::destroy_sampler) })
}
