//! The parts of the runtime that work differently without threads.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use anyspv::builder::Builder;
use anyspv::{Backend, Error, Format, Gpu, ImageShape, Kernel, Module, Options, Target, nox};

use super::{Case, cases, holds, same, scattered};

pub const CASES: &[Case] = cases![
    blocking_calls_name_their_twins,
    writes_keep_their_place_in_the_queue,
    transfers_of_single_bytes,
    a_transfer_of_several_chunks,
    snapshots_awaited_in_any_order,
    more_work_than_a_thread_would_hold_back,
    pooled_memory_is_zeroed,
    a_batch_outlives_its_buffers_handles,
    a_timed_batch,
    a_count_on_the_device,
    prints_arrive_before_the_fence,
    work_outlives_its_device,
    images_of_every_format,
    nox_rows,
    deep_nesting,
    an_adopted_device_reports_errors_and_its_loss,
];

/// Adds the constant `n` to each element of `x`.
fn adder(gpu: &Gpu) -> Result<Kernel> {
    let source = "var<immediate> n: u32;
        @group(0) @binding(0) var<storage, read_write> x: array<u32>;
        @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) { x[id.x] += n; }";
    Ok(gpu.load(&Module::from_wgsl(source)?)?)
}

fn names<T>(outcome: anyspv::Result<T>, twin: &str) -> Result<()> {
    let message = outcome.err().with_context(|| format!("no error named {twin}"))?.to_string();
    ensure!(message.contains(twin), "`{message}` does not name {twin}");
    Ok(())
}

async fn blocking_calls_name_their_twins(gpu: &Gpu) -> Result<()> {
    names(anyspv::open(), "open_async")?;
    names(anyspv::open_backend(Backend::Wgpu), "open_async")?;
    let x = gpu.upload(&[1u32])?;
    let fence = gpu.run(adder(gpu)?.bind("x", &x).push("n", 2).threads(1))?;
    if gpu.info().backend == Backend::Cpu {
        // Its work is done when the call returns.
        return same(&x.to_vec()?, &[3]);
    }
    ensure!(!fence.is_done()?, "the work ended before the event loop ran");
    names(fence.wait(Duration::MAX), "await the `Fence`")?;
    names(x.to_vec(), "read_later")?;
    names(gpu.image(Format::R32Uint, [2, 2])?.to_vec::<u32>(), "read_later")?;
    names(x.read_later()?.wait(), "await the `Snapshot`")?;
    names(nox::Program::compile(&"[0 2]".parse()?, 1)?.load(gpu)?.evaluate(&[[1]], 9), "evaluate_async")?;
    (&fence).await?;
    fence.wait(Duration::ZERO)?;
    holds!(x, [3]);
    Ok(())
}

async fn writes_keep_their_place_in_the_queue(gpu: &Gpu) -> Result<()> {
    let (x, mut snapshots) = (gpu.buffer::<u32>(1)?, Vec::new());
    for round in 0..20 {
        x.write(&[100 * round])?;
        gpu.run(adder(gpu)?.bind("x", &x).push("n", round).threads(1))?;
        snapshots.push(x.read_later()?);
    }
    for (round, snapshot) in (0..).zip(snapshots) {
        same(&snapshot.await?, &[101 * round])?;
    }
    Ok(())
}

async fn transfers_of_single_bytes(gpu: &Gpu) -> Result<()> {
    let x = gpu.upload(&[1u8, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11])?;
    x.slice(3..6)?.write(&[40, 50, 60])?;
    gpu.copy(&x.slice(..2)?, &x.slice(7..9)?)?;
    gpu.fill(&x.slice(10..)?, 99)?;
    holds!(x, [1, 2, 3, 40, 50, 60, 7, 1, 2, 10, 99]);
    holds!(x.slice(5..8)?, [60, 7, 1]);
    Ok(())
}

async fn a_transfer_of_several_chunks(gpu: &Gpu) -> Result<()> {
    let words = scattered((7 << 20) + 3);
    ensure!(gpu.upload(&words)?.read_later()?.await? == words, "the words changed");
    Ok(())
}

async fn snapshots_awaited_in_any_order(gpu: &Gpu) -> Result<()> {
    let x = gpu.upload(&[1u32, 2])?;
    let (first, dropped) = (x.read_later()?, x.read_later()?);
    drop(dropped);
    x.write(&[3, 4])?;
    holds!(x, [3, 4]);
    same(&first.await?, &[1, 2])
}

async fn more_work_than_a_thread_would_hold_back(gpu: &Gpu) -> Result<()> {
    let (x, y) = (gpu.upload(&[7u32])?, gpu.buffer(5000)?);
    for index in 0..y.len() {
        gpu.copy(&x, &y.slice(index..=index)?)?;
    }
    holds!(y, [7; 5000]);
    Ok(())
}

async fn pooled_memory_is_zeroed(gpu: &Gpu) -> Result<()> {
    drop(gpu.upload(&[u32::MAX; 1000])?);
    holds!(gpu.buffer::<u32>(1000)?, [0; 1000]);
    Ok(())
}

async fn a_batch_outlives_its_buffers_handles(gpu: &Gpu) -> Result<()> {
    let (x, y) = (gpu.upload(&[1u32, 2])?, gpu.buffer(2)?);
    let mut recorder = gpu.record();
    recorder.dispatch(adder(gpu)?.bind("x", &x).push("n", 10).threads(2))?.copy(&x, &y)?;
    let batch = recorder.finish()?;
    drop(x);
    batch.submit()?;
    batch.submit()?;
    batch.replay().push("n", 500).submit()?.await?;
    holds!(y, [521, 522]);
    Ok(())
}

async fn a_timed_batch(gpu: &Gpu) -> Result<()> {
    let (x, mut recorder) = (gpu.upload(&[1u32])?, gpu.record().timed());
    recorder.dispatch(adder(gpu)?.bind("x", &x).push("n", 1).threads(1))?;
    let fence = recorder.submit()?;
    (&fence).await?;
    let (elapsed, times) = (fence.elapsed()?, fence.times()?);
    ensure!(times.len() == usize::from(elapsed.is_some()), "the times are {times:?}, and in all {elapsed:?}");
    holds!(x, [2]);
    Ok(())
}

async fn a_count_on_the_device(gpu: &Gpu) -> Result<()> {
    let x = gpu.buffer::<u32>(4)?;
    let dispatch = adder(gpu)?.bind("x", &x).push("n", 5);
    gpu.run(dispatch.clone().threads_from(&gpu.upload(&[3])?))?;
    holds!(x, [5, 5, 5, 0]);
    let Some(too_many) = gpu.info().target.limits.workgroup_count[0].checked_add(1) else { return Ok(()) };
    let outcome = gpu.run(dispatch.groups_from(&gpu.upload(&[too_many, 1, 1])?))?.await;
    ensure!(matches!(outcome, Err(Error::Limit { .. })), "too many workgroups gave {outcome:?}");
    Ok(())
}

async fn prints_arrive_before_the_fence(gpu: &Gpu) -> Result<()> {
    let b = Builder::new("main", [1, 1, 1]);
    b.print("x = %u", b.buffer::<u32>("x").get(0));
    let lines = Arc::new(Mutex::new(Vec::new()));
    let sink = lines.clone();
    gpu.on_print(move |line| sink.lock().unwrap().push(line.to_owned()));
    gpu.run(gpu.load(&b.finish()?)?.bind("x", &gpu.upload(&[42u32])?).groups(1))?.await?;
    same(&lines.lock().unwrap(), &["x = 42".to_owned()])
}

async fn work_outlives_its_device(_: &Gpu) -> Result<()> {
    let snapshot = {
        let gpu = anyspv::open_async().await?;
        let x = gpu.upload(&[1u32])?;
        gpu.run(adder(&gpu)?.bind("x", &x).push("n", 1).threads(1))?;
        x.read_later()?
    };
    // This one is dropped with its work still in flight.
    anyspv::open_async().await?.upload(&[1u32])?;
    same(&snapshot.await?, &[2])
}

async fn images_of_every_format(gpu: &Gpu) -> Result<()> {
    for &format in Format::ALL {
        let image = gpu.image(format, ImageShape::from([5, 3]).layers(2).all_levels())?;
        // These bytes make no NaN, and no depth above 1.
        let bytes: Vec<u8> = scattered(image.byte_len() as usize).iter().map(|word| (word % 47 + 16) as u8).collect();
        image.write(&bytes)?;
        same(&image.read_later()?.await?, &bytes).with_context(|| format.name())?;
        image.clear()?;
        same(&image.read_later()?.await?, &vec![0u8; bytes.len()]).with_context(|| format!("{format}, cleared"))?;
    }
    Ok(())
}

async fn nox_rows(gpu: &Gpu) -> Result<()> {
    let evaluator = nox::Program::compile(&"[7 [5 [0 6] [0 2]] [0 6]]".parse()?, 2)?.load(gpu)?;
    let rows = evaluator.evaluate_async(&[[3, 10], [5, 1]], nox::DEFAULT_BUDGET).await?;
    same(&rows.iter().collect::<Vec<_>>(), &[Ok("24".parse()?), Ok("110".parse()?)])
}

/// The engine's own stack is small, and nothing can grow it.
async fn deep_nesting(gpu: &Gpu) -> Result<()> {
    let b = Builder::new("main", [1, 1, 1]);
    let (x, done) = (b.buffer::<u32>("x"), b.block("done")?);
    let joins = (0..300).map(|_| b.block("")).collect::<Result<Vec<_>, _>>()?;
    for (depth, &join) in (0u32..).zip(&joins) {
        let inner = b.block("")?;
        b.branch(x.get(0).gt(depth).into(), inner, join)?;
        inner.enter()?;
    }
    for &join in joins.iter().rev() {
        x.at(1).update(|count| count + 1);
        b.jump(join)?;
        join.enter()?;
    }
    b.jump(done)?;
    done.enter()?;
    let module = b.finish()?;
    module.legalize(&"vulkan1.3".parse::<Target>()?, &Options::new())?;
    let x = gpu.upload(&[200u32, 0])?;
    gpu.run(gpu.load(&module)?.bind("x", &x).groups(1))?;
    holds!(x, [200, 200]);
    Ok(())
}

async fn an_adopted_device_reports_errors_and_its_loss(gpu: &Gpu) -> Result<()> {
    use anyspv::wgpu::wgpu;

    let instance = wgpu::Instance::default();
    let adapter = instance.request_adapter(&wgpu::RequestAdapterOptions::default()).await;
    if gpu.info().backend == Backend::Cpu {
        ensure!(adapter.is_err(), "the CPU device was opened though there is an adapter");
        return Ok(());
    }
    let (device, queue) = adapter?.request_device(&wgpu::DeviceDescriptor::default()).await?;
    let gpu = anyspv::wgpu::adopt(&device, &queue);
    let usage = wgpu::BufferUsages::COPY_SRC;
    let own = device.create_buffer(&wgpu::BufferDescriptor { label: None, size: 4, usage, mapped_at_creation: false });
    let x = anyspv::wgpu::adopt_buffer::<u32>(&gpu, &own)?;
    names(gpu.run(adder(&gpu)?.bind("x", &x).push("n", 1).threads(1))?.await, "Storage")?;
    holds!(gpu.upload(&[5u32])?, [5]);
    device.destroy();
    let outcome = x.read_later()?.await;
    ensure!(matches!(outcome, Err(Error::DeviceLost(_))), "a destroyed device gave {outcome:?}");
    Ok(())
}
