//! What takes a process of its own to test: its memory, running out of it, and its exit.

use std::pin::Pin;
use std::process::Command;
use std::sync::mpsc;
use std::task::{Context, Waker};
use std::time::Duration;

use anyspv::{Backend, DeviceKind, Error, Gpu, Result, open_backend};

use super::{AXPY, axpy, load, on_each_device};

const CHILD: &str = "ANYSPV_TEST_CHILD";

/// Runs the calling test again for each backend, alone in a new process, where it is `body`.
fn in_own_process(body: impl Fn(Gpu) -> Result<()>) {
    if let Ok(backend) = std::env::var(CHILD) {
        return body(open_backend(backend.parse::<Backend>().unwrap()).unwrap()).unwrap();
    }
    let name = std::thread::current().name().unwrap().to_owned();
    on_each_device(|gpu| {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["--exact", &name, "--nocapture"]).env(CHILD, gpu.info().backend.name());
        // Validation layers keep records that grow, and take any handle that is alive at exit for a leak.
        for variable in ["VK_INSTANCE_LAYERS", "VK_LOADER_LAYERS_ENABLE", "ZE_ENABLE_VALIDATION_LAYER"] {
            child.env_remove(variable);
        }
        // glibc would give the device's thread a heap of its own, which reaches its working size late and by chance.
        child.env("MALLOC_ARENA_MAX", "1");
        let output = child.env("WGPU_VALIDATION", "0").output().unwrap();
        let text = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && text.contains("running 1 test"), "{}\n{text}", output.status);
        Ok(())
    });
}

/// A size from the kernel's account of this process, in KiB.
fn memory(field: &str) -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    status.lines().find_map(|line| line.strip_prefix(field)?.trim().strip_suffix(" kB")?.parse().ok()).unwrap()
}

/// Runs `round` until the process gains under 4 MiB from the first to the last of five rounds, and gives their number.
/// A leak never gets there. The memory of the fullest queue so far is kept, and a busy machine may fill that late.
fn rounds_until_flat(gpu: &Gpu, round: impl Fn() -> Result<()>) -> Result<u32> {
    let mut sizes = Vec::new();
    while sizes.last_chunk().is_none_or(|&[first, _, _, _, last]| last >= first + 4096) {
        assert!(sizes.len() < 12, "{gpu:?} took {sizes:?} KiB");
        round()?;
        sizes.push(memory("VmRSS:"));
    }
    Ok(sizes.len() as u32)
}

/// Takes a GPU about a tenth of a second.
const SLOW: &str = "
    @group(0) @binding(0) var<storage, read_write> x: u32;
    @compute @workgroup_size(1) fn main() {
        var value = x;
        for (var i = 0u; i < 20000000u; i++) { value = value * value + i; }
        x = value;
    }";

#[test]
fn memory_is_flat_over_100_000_submissions() {
    in_own_process(|gpu| {
        let (kernel, x, y) = (load(&gpu, AXPY), gpu.upload(&[1])?, gpu.buffer(1)?);
        let submit = |count| (0..count).try_for_each(|_| gpu.run(axpy(&kernel, 1, &x, &y)).map(drop));
        // Command buffers are kept for reuse, so memory grows until the queue has been full. That needs a GPU held up.
        if gpu.info().kind != DeviceKind::Software {
            let slow = load(&gpu, SLOW).bind("x", &gpu.buffer::<u32>(1)?).groups(1);
            (0..8).try_for_each(|_| gpu.run(slow.clone()).and_then(|_| submit(5_000)))?;
            gpu.fill(&y, 0)?;
        }
        let rounds = rounds_until_flat(&gpu, || submit(20_000))?;
        assert_eq!(y.to_vec()?, [20_000 * rounds]);
        Ok(())
    });
}

#[test]
fn allocation_is_refused_when_memory_runs_out_and_works_again_after() {
    in_own_process(|gpu| {
        let kernel = load(&gpu, AXPY);
        let small = gpu.upload(&[21])?;
        gpu.run(axpy(&kernel, 0, &small, &small))?;
        small.to_vec()?;
        if gpu.info().kind != DeviceKind::Discrete {
            // This device's memory is the host's, of which the test may take only a little.
            let limit = format!("--as={}", (memory("VmSize:") + (900 << 10)) << 10);
            let status = Command::new("prlimit").args(["--pid", &std::process::id().to_string(), &limit]).status();
            assert!(status.unwrap().success());
        }
        let len = (256 << 20).min(gpu.info().target.limits.buffer_size as usize);
        let mut held = Vec::new();
        let refusal = loop {
            match gpu.buffer::<u8>(len) {
                Ok(buffer) => held.push(buffer),
                Err(error) => break error,
            }
        };
        assert!(matches!(refusal, Error::OutOfMemory(_)) && !held.is_empty(), "{refusal}");
        drop(held);
        assert_eq!(gpu.buffer::<u8>(len)?.slice(len - 4..)?.to_vec()?, [0; 4]);
        gpu.run(axpy(&kernel, 1, &small, &small))?;
        assert_eq!(small.to_vec()?, [42]);
        Ok(())
    });
}

#[test]
fn a_process_exits_cleanly_while_threads_use_and_drop_devices() {
    in_own_process(|gpu| {
        let (started, all_started) = mpsc::channel();
        for reopens in [false, false, true, true] {
            let (mut gpu, started) = (gpu.clone(), started.clone());
            std::thread::spawn(move || -> Result<()> {
                loop {
                    let y = gpu.upload(&[1; 1000])?;
                    gpu.run(axpy(&load(&gpu, AXPY), 1, &y, &y))?;
                    assert_eq!(y.to_vec()?, [2; 1000]);
                    started.send(()).ok();
                    if reopens {
                        gpu = open_backend(gpu.info().backend)?;
                    }
                }
            });
        }
        for _ in 0..20 {
            all_started.recv_timeout(Duration::from_secs(120)).unwrap();
        }
        std::process::exit(0)
    });
}

#[test]
fn memory_is_flat_over_temporaries_and_dropped_futures() {
    in_own_process(|gpu| {
        let (kernel, y) = (load(&gpu, AXPY), gpu.buffer(1)?);
        let once = |turn: usize| {
            let x = gpu.upload(&vec![1; 1 + turn % 700])?;
            let (mut fence, mut snapshot) = (gpu.run(axpy(&kernel, 1, &x, &y))?, x.read_later()?);
            let context = &mut Context::from_waker(Waker::noop());
            _ = (Pin::new(&mut fence).poll(context), Pin::new(&mut snapshot).poll(context));
            // Otherwise the peak would hang on how far the device happens to fall behind.
            if turn.is_multiple_of(16) { fence.wait(Duration::MAX) } else { Ok(()) }
        };
        let rounds = rounds_until_flat(&gpu, || (0..2000).try_for_each(once))?;
        assert_eq!(y.to_vec()?, [2000 * rounds]);
        Ok(())
    });
}

#[test]
fn nothing_waits_for_a_long_kernel_not_even_exit() {
    in_own_process(|gpu| {
        let source = "
            var<immediate> turns: u32;
            @group(0) @binding(0) var<storage, read_write> x: atomic<u32>;
            @compute @workgroup_size(1) fn main() { while atomicAdd(&x, 1u) < turns {} }";
        let (slow, kernel, counter) = (load(&gpu, source), load(&gpu, AXPY), gpu.buffer::<u32>(1)?);
        let (x, on_host, large) = (gpu.buffer(100)?, gpu.host_buffer(100)?, vec![1u32; 12 << 20]);
        // It takes many seconds on any device, and still ends on a real one that outlives the process.
        let turns = if gpu.info().kind == DeviceKind::Software { u32::MAX } else { 1 << 25 };
        let long = gpu.run(slow.bind("x", &counter).push("turns", turns).groups(1))?;
        assert_eq!(long.wait(Duration::from_millis(20)), Err(Error::Timeout));
        let reader = counter.clone();
        std::thread::spawn(move || reader.to_vec());

        for _ in 0..300 {
            on_host.write(&[2; 100])?;
            gpu.run(axpy(&kernel, 1, &gpu.upload(&[1; 100])?, &x))?;
            gpu.copy(&x, &on_host)?;
        }
        let snapshot = gpu.upload(&large)?.read_later()?;
        assert!(!snapshot.is_done()? && !long.is_done()?);
        Ok(())
    });
}

#[test]
fn the_environment_can_choose_the_device() {
    const CHOICE: &str = "ANYSPV_DEVICE";
    if std::env::var_os(CHILD).is_some() {
        return println!(
            "opened {:?}",
            anyspv::open().map(|gpu| gpu.info().backend).map_err(|error| error.to_string())
        );
    }
    let opened = |choice: &str, words: &str| {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child
            .args(["--exact", std::thread::current().name().unwrap(), "--nocapture"])
            .env(CHILD, "")
            .env(CHOICE, choice);
        let text = String::from_utf8(child.output().unwrap().stdout).unwrap();
        assert!(text.contains(words), "{choice}: {text}");
    };
    on_each_device(|gpu| {
        let (backend, name) = (gpu.info().backend, gpu.info().name.to_uppercase());
        for choice in [format!("{backend}"), format!("{backend}:0"), format!("{backend}:{}", &name[1..6])] {
            opened(&choice, &format!("opened Ok({backend:?})"));
        }
        Ok(())
    });
    opened("Interpreter", "opened Ok(Cpu)");
    opened("cpu:1", "ANYSPV_DEVICE is `cpu:1`, but");
    opened("abacus", "no device has `abacus` in its name");
}
