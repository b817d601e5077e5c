//! The descriptors of one dispatch.

use ash::vk::{self, DescriptorType as T};

use crate::kernel::Binding;

/// Each list follows the order of the kernel's bindings. Samplers are among the images.
#[derive(Default)]
pub(crate) struct Descriptors {
    pub buffers: Vec<vk::DescriptorBufferInfo>,
    pub images: Vec<vk::DescriptorImageInfo>,
    pub texels: Vec<vk::BufferView>,
}

impl Descriptors {
    pub fn clear(&mut self) {
        self.buffers.clear();
        self.images.clear();
        self.texels.clear();
    }

    /// A write for each binding.
    pub fn writes(&self, bindings: &[Binding], set: vk::DescriptorSet) -> Vec<vk::WriteDescriptorSet<'_>> {
        let (mut buffers, mut images, mut texels) = (&self.buffers[..], &self.images[..], &self.texels[..]);
        let write = |(&Binding { ty, count, .. }, number)| {
            let write = vk::WriteDescriptorSet::default().dst_set(set).dst_binding(number).descriptor_type(ty);
            let own = ..count as usize;
            match ty {
                T::UNIFORM_BUFFER | T::STORAGE_BUFFER => write.buffer_info(buffers.split_off(own).unwrap_or_default()),
                T::UNIFORM_TEXEL_BUFFER | T::STORAGE_TEXEL_BUFFER => {
                    write.texel_buffer_view(texels.split_off(own).unwrap_or_default())
                }
                _ => write.image_info(images.split_off(own).unwrap_or_default()),
            }
        };
        bindings.iter().zip(0..).map(write).collect()
    }
}

impl PartialEq for Descriptors {
    fn eq(&self, other: &Self) -> bool {
        let buffer = |info: &vk::DescriptorBufferInfo| (info.buffer, info.offset, info.range);
        let image = |info: &vk::DescriptorImageInfo| (info.image_view, info.sampler);
        self.buffers.iter().map(buffer).eq(other.buffers.iter().map(buffer))
            && self.images.iter().map(image).eq(other.images.iter().map(image))
            && self.texels == other.texels
    }
}
