//! Runs a kernel on a wgpu application's own device and buffer, between the application's own commands.

use std::error::Error;

use anyspv::builder::Builder;
use anyspv::wgpu::{FEATURES, adopt, adopt_buffer, wgpu};
use wgpu::BufferUsages;
use wgpu::util::{BufferInitDescriptor, DeviceExt};

/// Squares the application's numbers in place, and checks them with plain wgpu.
pub fn run() -> Result<(), Box<dyn Error>> {
    let instance = wgpu::Instance::default();
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    let request = wgpu::DeviceDescriptor { required_features: adapter.features() & FEATURES, ..Default::default() };
    let (device, queue) = pollster::block_on(adapter.request_device(&request))?;
    let create =
        |usage| device.create_buffer_init(&BufferInitDescriptor { label: None, contents: &[1, 2, 3, 15], usage });
    let numbers = create(BufferUsages::STORAGE | BufferUsages::COPY_SRC);

    // WGSL has no bytes, so this kernel is not one that wgpu could run by itself.
    let b = Builder::new("square", [4, 1, 1]);
    let (x, i) = (b.buffer::<u8>("x"), b.global_id().x());
    x.set(i, x.get(i) * x.get(i));

    let gpu = adopt(&device, &queue);
    let kernel = gpu.load(&b.finish()?)?;
    gpu.run(kernel.bind("x", &adopt_buffer::<u8>(&gpu, &numbers)?).threads(4))?;

    let readable = create(BufferUsages::MAP_READ | BufferUsages::COPY_DST);
    let mut encoder = device.create_command_encoder(&Default::default());
    encoder.copy_buffer_to_buffer(&numbers, 0, &readable, 0, 4);
    queue.submit([encoder.finish()]);
    readable.map_async(wgpu::MapMode::Read, .., drop);
    device.poll(wgpu::PollType::wait_indefinitely())?;
    assert_eq!(*readable.get_mapped_range(..)?, [1, 4, 9, 225]);
    Ok(())
}

#[cfg(not(test))]
fn main() -> Result<(), Box<dyn Error>> {
    run().map(|()| println!("the application's buffer holds the squares"))
}
