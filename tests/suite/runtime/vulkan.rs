//! An application's Vulkan device with nothing optional enabled, and what the backend refuses to hand to a driver.

use anyspv::builder::Builder;
use anyspv::vulkan::ash::{self, vk};
use anyspv::vulkan::{Application, adopt, adopt_buffer};
use anyspv::{Backend, Feature, Gpu, Module, Options};

use super::{AXPY, assert_refused, axpy, load};

/// Calls `test` with an adopted Vulkan 1.1 device that has `features` and nothing else.
pub fn on_bare_device(
    features: vk::PhysicalDeviceFeatures,
    test: impl FnOnce(&Gpu, &ash::Device) -> anyspv::Result<()>,
) {
    if !crate::devices::all().iter().any(|gpu| gpu.info().backend == Backend::Vulkan) {
        return;
    }
    // SAFETY: every object is made from those before it, and destroyed after all that uses it.
    unsafe {
        let (entry, api_version) = (ash::Entry::load().unwrap(), vk::API_VERSION_1_1);
        let about = vk::ApplicationInfo::default().api_version(api_version);
        let instance =
            entry.create_instance(&vk::InstanceCreateInfo::default().application_info(&about), None).unwrap();
        let physical_device = instance.enumerate_physical_devices().unwrap()[0];
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let create_info = &vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_features(&features);
        let device = &instance.create_device(physical_device, create_info, None).unwrap();
        let (entry, instance, queue) = (&entry, &instance, device.get_device_queue(0, 0));
        let application =
            Application { entry, instance, api_version, physical_device, device, create_info, queue_family: 0, queue };
        test(&adopt(application).unwrap(), device).unwrap();
        device.destroy_device(None);
        instance.destroy_instance(None);
    }
}

#[test]
fn the_target_follows_what_the_application_enabled() {
    for int64 in [false, true] {
        on_bare_device(vk::PhysicalDeviceFeatures::default().shader_int64(int64), |gpu, _| {
            let target = &gpu.info().target;
            assert_eq!(target.spirv_version, (1, 3));
            assert_eq!(target.features.contains(Feature::Int64), int64);
            assert!(!target.features.contains(Feature::RobustBuffers));

            let b = Builder::new("main", [1, 1, 1]);
            b.buffer::<u64>("x").at(0).update(|x| x * x);
            let x = gpu.upload(&[0x1_0000_0003u64])?;
            gpu.run(gpu.load(&b.finish()?)?.bind("x", &x).groups(1))?;
            assert_eq!(x.to_vec()?, [0x6_0000_0009]);

            let b = Builder::new("main", [1, 1, 1]);
            b.buffer::<f64>("x").at(0).update(|x| x * x);
            let double = gpu.upload(&[0.1f64])?;
            gpu.run(gpu.load(&b.finish()?)?.bind("x", &double).groups(1))?;
            assert_eq!(double.to_vec()?, [0.1 * 0.1]);
            assert_refused(x.address(), "physical-addresses");
            Ok(())
        });
    }
}

#[test]
fn descriptor_sets_stand_in_for_push_descriptors() {
    on_bare_device(Default::default(), |gpu, _| {
        let (kernel, x, y) = (load(gpu, AXPY), gpu.upload(&[1; 70])?, gpu.buffer(70)?);
        // Batches of several sizes reuse a pool and outgrow it.
        for rounds in [1, 20, 2] {
            let mut recorder = gpu.record();
            for _ in 0..rounds {
                recorder.dispatch(axpy(&kernel, 1, &x, &y))?.dispatch(axpy(&kernel, 0, &y, &x))?;
            }
            recorder.finish()?.submit()?.wait(std::time::Duration::MAX)?;
        }
        assert_eq!(y.to_vec()?, [23; 70]);
        Ok(())
    });
}

#[test]
fn an_adopted_buffer_is_used_only_as_it_was_made_to_be() {
    on_bare_device(Default::default(), |gpu, device| {
        let usage = vk::BufferUsageFlags::STORAGE_BUFFER;
        let info = vk::BufferCreateInfo::default().size(10).usage(usage);
        // SAFETY: the buffer is bound before it is adopted, and outlives the adoption and its work.
        unsafe {
            let raw = device.create_buffer(&info, None).unwrap();
            let needs = device.get_buffer_memory_requirements(raw);
            let request = vk::MemoryAllocateInfo::default().allocation_size(needs.size);
            let memory =
                device.allocate_memory(&request.memory_type_index(needs.memory_type_bits.trailing_zeros()), None);
            device.bind_buffer_memory(raw, memory.unwrap(), 0).unwrap();

            let adopted = adopt_buffer::<u32>(gpu, raw, &info)?;
            assert_eq!(adopted.len(), 2);
            assert_refused(adopted.to_vec(), "without the usage TRANSFER_SRC");
            assert_refused(gpu.fill(&adopted, 0), "without the usage TRANSFER_DST");
            assert_refused(adopt_buffer::<u32>(&anyspv::open_backend(Backend::Vulkan)?, raw, &info), "not an adopted");
            drop(adopted);
            device.destroy_buffer(raw, None);
            device.free_memory(memory.unwrap(), None);
        }
        Ok(())
    });
}

#[test]
fn an_instruction_that_is_passed_through_needs_trust_and_the_devices_support() {
    use rspirv::binary::Assemble;
    use rspirv::spirv::*;

    let mut b = rspirv::dr::Builder::new();
    b.set_version(1, 3);
    for capability in [Capability::Shader, Capability::ShaderClockKHR] {
        b.capability(capability);
    }
    b.extension("SPV_KHR_shader_clock");
    b.memory_model(AddressingModel::Logical, MemoryModel::GLSL450);
    let (void, word) = (b.type_void(), b.type_int(32, 0));
    let (pair, signature) = (b.type_vector(word, 2), b.type_function(void, []));
    let scope = b.constant_bit32(word, Scope::Subgroup as u32);
    let main = b.begin_function(void, None, FunctionControl::NONE, signature).unwrap();
    b.begin_block(None).unwrap();
    b.read_clock_khr(pair, None, scope).unwrap();
    b.ret().unwrap();
    b.end_function().unwrap();
    b.entry_point(ExecutionModel::GLCompute, main, "main", []);
    b.execution_mode(main, ExecutionMode::LocalSize, [1, 1, 1]);
    let module = Module::from_words(b.module().assemble()).unwrap();

    on_bare_device(Default::default(), |gpu, _| {
        assert_refused(gpu.load(&module), "Options::trusted");
        // SAFETY: the kernel touches no memory.
        let trusted = unsafe { Options::new().trusted() };
        assert_refused(gpu.load_with(&module, &trusted), "the capability ShaderClockKHR is not supported");
        Ok(())
    });
}
