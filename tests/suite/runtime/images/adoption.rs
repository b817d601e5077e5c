//! An application's own images, on devices with no optional feature, where the most is emulated.

use anyspv::{Gpu, Image, Result};

use super::{kernel, kernels, transfers};
use crate::runtime::assert_refused;

fn check_all(gpu: &Gpu) -> Result<()> {
    transfers::each_format_starts_as_zeros_and_keeps_its_bytes(gpu)?;
    transfers::each_shape_passes_through_buffers_and_other_images(gpu)?;
    transfers::a_view_reaches_only_its_own_texels(gpu)?;
    kernels::a_cube_is_sampled_by_direction_and_written_by_face(gpu)?;
    kernels::layers_and_slices_keep_their_order(gpu)?;
    kernels::each_level_is_made_from_the_one_before(gpu)?;
    kernels::one_image_may_be_bound_twice(gpu)?;
    kernels::a_batch_with_images_is_replayed(gpu)?;
    kernels::each_dispatch_has_its_own_sampler(gpu)?;
    kernels::depths_are_compared(gpu)
}

/// Writes twice each texel of `source` into `destination`. Both hold two texels of `r32uint`.
fn double(gpu: &Gpu, source: &Image, destination: &Image) -> Result<anyspv::Fence> {
    let bindings = [" src: texture_2d<u32>", " dst: texture_storage_2d<r32uint, write>"];
    let double = kernel(gpu, &bindings, "textureStore(dst, id.xy, 2 * textureLoad(src, id.xy, 0));");
    gpu.run(double.dispatch().image("src", source).image("dst", destination).groups(2))
}

#[cfg(feature = "vulkan")]
#[test]
fn a_vulkan_image_keeps_its_layout_and_its_usage() {
    use anyspv::vulkan::adopt_image;
    use anyspv::vulkan::ash::vk::{self, ImageLayout, ImageUsageFlags as U};

    crate::runtime::vulkan::on_bare_device(Default::default(), |gpu, device| {
        check_all(gpu)?;
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(vk::Format::R32_UINT)
            .extent(vk::Extent3D { width: 2, height: 1, depth: 1 })
            .mip_levels(1)
            .array_layers(1)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(U::SAMPLED | U::TRANSFER_DST);
        let (own, read_only) = (gpu.image(anyspv::Format::R32Uint, [2, 1])?, ImageLayout::SHADER_READ_ONLY_OPTIMAL);
        // SAFETY: the image is bound before it is adopted, has the layouts that are given, and outlives all its work.
        unsafe {
            let raw = device.create_image(&info, None).unwrap();
            let needs = device.get_image_memory_requirements(raw);
            let request = vk::MemoryAllocateInfo::default().allocation_size(needs.size);
            let memory =
                device.allocate_memory(&request.memory_type_index(needs.memory_type_bits.trailing_zeros()), None);
            device.bind_image_memory(raw, memory.unwrap(), 0).unwrap();
            let pool = device.create_command_pool(&Default::default(), None).unwrap();
            // The validation layer reports a barrier that starts from another layout than the image has.
            let change_layout = |from, to| {
                let request = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
                let (commands, stage) =
                    (device.allocate_command_buffers(&request).unwrap(), vk::PipelineStageFlags::ALL_COMMANDS);
                let all = vk::ImageSubresourceRange::default()
                    .aspect_mask(vk::ImageAspectFlags::COLOR)
                    .level_count(1)
                    .layer_count(1);
                let barrier =
                    vk::ImageMemoryBarrier::default().image(raw).subresource_range(all).old_layout(from).new_layout(to);
                device.begin_command_buffer(commands[0], &Default::default()).unwrap();
                device.cmd_pipeline_barrier(commands[0], stage, stage, Default::default(), &[], &[], &[barrier]);
                device.end_command_buffer(commands[0]).unwrap();
                let submission = vk::SubmitInfo::default().command_buffers(&commands);
                device.queue_submit(device.get_device_queue(0, 0), &[submission], vk::Fence::null()).unwrap();
                device.device_wait_idle().unwrap();
            };

            adopt_image(gpu, raw, &info, ImageLayout::UNDEFINED)?.write(&[3u32, 4])?;
            change_layout(ImageLayout::GENERAL, read_only);
            let adopted = adopt_image(gpu, raw, &info, read_only)?;
            double(gpu, &adopted, &own)?;
            assert_eq!(own.to_vec::<u32>()?, [6, 8]);
            change_layout(read_only, read_only);

            assert_refused(adopted.to_vec::<u32>(), "without the usage TRANSFER_SRC");
            assert_refused(double(gpu, &own, &adopted), "without the usage STORAGE");
            assert_refused(adopt_image(gpu, raw, &info.format(vk::Format::R8G8B8_UNORM), read_only), "R8G8B8_UNORM");
            drop(adopted);
            device.destroy_command_pool(pool, None);
            device.destroy_image(raw, None);
            device.free_memory(memory.unwrap(), None);
        }
        Ok(())
    });
}

#[cfg(feature = "wgpu")]
#[test]
fn a_wgpu_texture_is_shared_and_keeps_its_usage() -> Result<()> {
    use anyspv::wgpu::{adopt, adopt_texture, wgpu};
    use wgpu::TextureUsages as U;

    let Some((device, queue)) = crate::wgpu::application() else { return Ok(()) };
    let gpu = &adopt(&device, &queue);
    check_all(gpu)?;
    let size = wgpu::Extent3d { width: 2, height: 1, depth_or_array_layers: 1 };
    let create = |format, usage| {
        let (label, dimension) = (None, wgpu::TextureDimension::D2);
        let request = wgpu::TextureDescriptor {
            label,
            size,
            mip_level_count: 1,
            sample_count: 1,
            dimension,
            format,
            usage,
            view_formats: &[],
            texture_binding_view_dimension: None,
        };
        device.create_texture(&request)
    };
    let texture = create(wgpu::TextureFormat::R32Uint, U::TEXTURE_BINDING | U::COPY_DST);
    let source = adopt_texture(gpu, &texture)?;
    let destination = adopt_texture(gpu, &create(wgpu::TextureFormat::R32Uint, U::STORAGE_BINDING | U::COPY_SRC))?;
    queue.write_texture(texture.as_image_copy(), bytemuck::bytes_of(&[3u32, 4]), Default::default(), size);
    double(gpu, &source, &destination)?;
    assert_eq!(destination.to_vec::<u32>()?, [6, 8]);

    assert_refused(source.to_vec::<u32>(), "COPY_SRC");
    assert_refused(double(gpu, &destination, &source), "TEXTURE_BINDING");
    assert_refused(adopt_texture(gpu, &create(wgpu::TextureFormat::Rgb9e5Ufloat, U::COPY_DST)), "Rgb9e5Ufloat");
    Ok(())
}
