//! What takes a process of its own to test: its memory, running out of it, and its exit.

use std::process::Command;
use std::sync::mpsc;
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

#[test]
fn memory_is_flat_over_100_000_submissions() {
    in_own_process(|gpu| {
        let (kernel, x, y) = (load(&gpu, AXPY), gpu.upload(&[1])?, gpu.buffer(1)?);
        let submit = |count| (0..count).try_for_each(|_| gpu.run(axpy(&kernel, 1, &x, &y)).map(drop));
        let sizes = (0..5).map(|_| submit(20_000).map(|()| memory("VmRSS:"))).collect::<Result<Vec<_>>>()?;
        assert_eq!(y.to_vec()?, [100_000]);
        assert!(sizes[4] < sizes[0] + 4096, "{gpu:?} took {sizes:?} KiB");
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
