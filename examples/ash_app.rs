//! An application that owns its Vulkan device and a buffer lets anyspv run a kernel on them.
//!
//!     cargo run --example ash_app --features vulkan

use std::error::Error;
use std::time::Duration;

use anyspv::builder::Builder;
use anyspv::vulkan::ash::{self, vk};
use anyspv::vulkan::{Application, adopt, adopt_buffer};

const LEN: usize = 8;

fn main() -> Result<(), Box<dyn Error>> {
    let b = Builder::new("square", [64, 1, 1]);
    let (values, i) = (b.buffer::<u32>("values"), b.global_id().x());
    b.if_(i.lt(values.len()), || values.at(i).update(|value| value * value));
    let module = b.finish()?;

    // SAFETY: every object is made from those before it, and destroyed after all that uses it, anyspv's handles first.
    unsafe {
        // The application's part: a Vulkan 1.1 device with no optional feature, and a mapped buffer.
        let entry = ash::Entry::load()?;
        let api_version = vk::API_VERSION_1_1;
        let about = vk::ApplicationInfo::default().api_version(api_version);
        let instance = entry.create_instance(&vk::InstanceCreateInfo::default().application_info(&about), None)?;
        let physical_device = *instance.enumerate_physical_devices()?.first().ok_or("no Vulkan device")?;
        let families = instance.get_physical_device_queue_family_properties(physical_device);
        let computes = |family: &vk::QueueFamilyProperties| family.queue_flags.contains(vk::QueueFlags::COMPUTE);
        let queue_family = families.iter().position(computes).ok_or("no compute queue")? as u32;
        let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(queue_family).queue_priorities(&[1.0])];
        let create_info = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
        let device = instance.create_device(physical_device, &create_info, None)?;

        let buffer_info = vk::BufferCreateInfo::default()
            .size(size_of::<[u32; LEN]>() as u64)
            .usage(vk::BufferUsageFlags::STORAGE_BUFFER);
        let buffer = device.create_buffer(&buffer_info, None)?;
        let needs = device.get_buffer_memory_requirements(buffer);
        let types = instance.get_physical_device_memory_properties(physical_device);
        let mappable = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        let suits = |&index: &u32| {
            needs.memory_type_bits >> index & 1 == 1
                && types.memory_types[index as usize].property_flags.contains(mappable)
        };
        let index = (0..types.memory_type_count).find(suits).ok_or("no mappable memory")?;
        let request = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index);
        let memory = device.allocate_memory(&request, None)?;
        device.bind_buffer_memory(buffer, memory, 0)?;
        let mapped = device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default())?.cast::<[u32; LEN]>();
        mapped.write([1, 2, 3, 4, 5, 6, 7, 8]);

        // anyspv's part. Nothing is copied.
        {
            let gpu = adopt(Application {
                entry: &entry,
                instance: &instance,
                api_version,
                physical_device,
                device: &device,
                create_info: &create_info,
                queue_family,
                queue: device.get_device_queue(queue_family, 0),
            })?;
            let values = adopt_buffer::<u32>(&gpu, buffer, &buffer_info)?;
            gpu.run(gpu.load(&module)?.bind("values", &values).threads(LEN))?.wait(Duration::MAX)?;
        }

        let squares = mapped.read();
        println!("{squares:?}");
        assert_eq!(squares, [1, 4, 9, 16, 25, 36, 49, 64]);
        device.destroy_buffer(buffer, None);
        device.free_memory(memory, None);
        device.destroy_device(None);
        instance.destroy_instance(None);
    }
    Ok(())
}
