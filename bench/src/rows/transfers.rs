//! Moving data between the host and the device.

use std::time::Duration;

use anyhow::{Result, ensure};
use anyspv::Gpu;

use super::{READ_HOST, READ_SLICE, Sizes, WRITE_HOST, WRITE_SLICE};
use crate::peers::plain_wgpu::PlainWgpu;
use crate::peers::{ON_VULKAN, ON_WGPU, PLAIN_WGPU, Peers, WGPU_ONE_CALL};
use crate::report::Report;
use crate::sample;

/// Samples of the way to the device and of the way back.
type Trip = [Vec<f64>; 2];

pub fn run(peers: &Peers, sizes: Sizes, report: &mut Report) {
    let data = sample::random_vec(0, sizes.floats, |bits| bits as u32);
    let mut add = |[there, back]: [_; 2], peer, trip: Result<Trip>| match trip {
        Ok([write, read]) => {
            report.add(there, peer, sizes.bytes(), Ok(write));
            report.add(back, peer, sizes.bytes(), Ok(read));
        }
        Err(error) => report.add(there, peer, sizes.bytes(), Err(error)),
    };
    add([WRITE_SLICE, READ_SLICE], ON_VULKAN, peers.vulkan.with(|gpu| with_slices(gpu, &data)));
    add([WRITE_SLICE, READ_SLICE], ON_WGPU, peers.wgpu.with(|gpu| with_slices(gpu, &data)));
    add([WRITE_SLICE, READ_SLICE], PLAIN_WGPU, peers.plain_wgpu.with(|wgpu| with_plain_wgpu(wgpu, &data)));
    add([WRITE_SLICE, READ_SLICE], WGPU_ONE_CALL, peers.plain_wgpu.with(|wgpu| with_one_call(wgpu, &data)));
    add([WRITE_HOST, READ_HOST], ON_VULKAN, peers.vulkan.with(|gpu| with_host_buffers(gpu, &data)));
}

fn with_slices(gpu: &Gpu, data: &[u32]) -> Result<Trip> {
    let (buffer, nothing, mut back) = (gpu.buffer(data.len())?, gpu.record().finish()?, vec![0; data.len()]);
    let write = sample::time(|| {
        buffer.write(data)?;
        Ok(nothing.submit()?.wait(Duration::MAX)?)
    })?;
    let read = sample::time(|| Ok(buffer.read(&mut back)?))?;
    checked([write, read], &back, data)
}

fn with_host_buffers(gpu: &Gpu, data: &[u32]) -> Result<Trip> {
    let (host, device) = (gpu.host_buffer(data.len())?, gpu.buffer(data.len())?);
    host.write(data)?;
    let write = sample::time(|| Ok(gpu.copy(&host, &device)?.wait(Duration::MAX)?))?;
    gpu.fill(&host, 0)?;
    let read = sample::time(|| Ok(gpu.copy(&device, &host)?.wait(Duration::MAX)?))?;
    checked([write, read], &host.to_vec()?, data)
}

fn with_plain_wgpu(wgpu: &PlainWgpu, data: &[u32]) -> Result<Trip> {
    let (buffer, [up, down], mut back) = (wgpu.buffer(size_of_val(data)), wgpu.staging(), vec![0; data.len()]);
    let write = sample::time(|| wgpu.write_staged(&buffer, &up, bytemuck::cast_slice(data)))?;
    let read = sample::time(|| wgpu.read_staged(&buffer, &down, bytemuck::cast_slice_mut(&mut back)))?;
    checked([write, read], &back, data)
}

fn with_one_call(wgpu: &PlainWgpu, data: &[u32]) -> Result<Trip> {
    let size = size_of_val(data);
    let (buffer, through, mut back) = (wgpu.buffer(size), wgpu.readback_buffer(size), vec![0; data.len()]);
    let write = sample::time(|| wgpu.write(&buffer, bytemuck::cast_slice(data)))?;
    let read = sample::time(|| wgpu.read(&buffer, &through, bytemuck::cast_slice_mut(&mut back)))?;
    checked([write, read], &back, data)
}

fn checked(trip: Trip, back: &[u32], data: &[u32]) -> Result<Trip> {
    ensure!(back == data, "other data came back");
    Ok(trip)
}
