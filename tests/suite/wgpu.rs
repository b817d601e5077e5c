//! What only the wgpu backend does: adoption, and its errors as values.

use anyspv::wgpu::{adopt, adopt_buffer, wgpu};
use anyspv::{Backend, Error, Module};
use wgpu::BufferUsages;

use crate::devices;

#[path = "../../examples/wgpu_app.rs"]
mod example;
#[path = "../../examples/triangle/main.rs"]
mod triangle;

/// A device with WebGPU's default limits and no features, if the backend has any device.
pub fn application() -> Option<(wgpu::Device, wgpu::Queue)> {
    devices::all().iter().find(|gpu| gpu.info().backend == Backend::Wgpu)?;
    let adapter = pollster::block_on(wgpu::Instance::default().request_adapter(&Default::default())).unwrap();
    Some(pollster::block_on(adapter.request_device(&Default::default())).unwrap())
}

#[test]
fn the_triangle_is_drawn_from_shaders_that_naga_refuses() {
    use wgpu::naga::{front::spv, valid};
    let naga_takes = |spirv| {
        let mut validator = valid::Validator::new(valid::ValidationFlags::all(), valid::Capabilities::all());
        let checked = spv::parse_u8_slice(spirv, &Default::default())
            .ok()
            .and_then(|module| Some((validator.validate(&module).ok()?, module)));
        let flags = wgpu::naga::back::wgsl::WriterFlags::empty();
        checked.is_some_and(|(info, module)| wgpu::naga::back::wgsl::write_string(&module, &info, flags).is_ok())
    };
    assert!(!naga_takes(triangle::VERTEX) && !naga_takes(triangle::FRAGMENT));

    let Some((device, queue)) = application() else { return };
    // A quarter turn brings the tip, which is at the top in Vulkan, to the right.
    let pixels = triangle::draw(&device, &queue, std::f32::consts::FRAC_PI_2).unwrap();
    let at = |x: u32, y: u32| &pixels[(4 * (y * triangle::SIZE + x)) as usize..][..4];
    // These have uv = (0.52, 0.15) and (0.52, 0.22), in the tiles (8, 2) and (8, 3). Then the hole, and the outside.
    assert_eq!([at(216, 132), at(200, 132)], triangle::TILES);
    assert_eq!([at(128, 128), at(50, 128)], [[255; 4]; 2]);
}

#[test]
fn the_example_is_right() {
    if application().is_some() {
        example::run().unwrap();
    }
}

#[test]
fn a_device_without_features_takes_push_constants_and_timed_batches() {
    let Some((device, queue)) = application() else { return };
    let gpu = adopt(&device, &queue);
    let kernel = gpu.load(&Module::from_wgsl(include_str!("../../examples/saxpy.wgsl")).unwrap()).unwrap();
    let (x, y) = (gpu.upload(&[1.0f32, 2.0]).unwrap(), gpu.upload(&[10.0f32, 20.0]).unwrap());
    let mut recorder = gpu.record().timed();
    recorder.dispatch(kernel.bind("x", &x).bind("y", &y).push("a", 3.0).threads(2)).unwrap();
    let fence = recorder.finish().unwrap().submit().unwrap();
    assert_eq!(y.to_vec().unwrap(), [13.0, 26.0]);
    assert_eq!(fence.elapsed().unwrap(), None);
}

#[test]
fn a_missing_usage_and_a_lost_device_are_errors() {
    let Some((device, queue)) = application() else { return };
    let gpu = adopt(&device, &queue);
    let request =
        wgpu::BufferDescriptor { label: None, size: 16, usage: BufferUsages::STORAGE, mapped_at_creation: false };
    let unreadable = adopt_buffer::<u32>(&gpu, &device.create_buffer(&request)).unwrap();
    let error = unreadable.to_vec().unwrap_err();
    assert!(error.to_string().contains("COPY_SRC"), "{error}");

    let buffer = gpu.upload(&[1u32, 2]).unwrap();
    assert_eq!(buffer.to_vec().unwrap(), [1, 2]);
    device.destroy();
    assert!(matches!(buffer.to_vec(), Err(Error::DeviceLost(_))));
    assert!(matches!(gpu.fill(&buffer, 0), Err(Error::DeviceLost(_))));
}
