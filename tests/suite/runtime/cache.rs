//! The folder of compiled pipelines.

use std::fs;
use std::path::Path;

use anyspv::{Backend, Result, open_backend};

use super::{AXPY, assert_refused, axpy, load, on_each_device};

fn run_with_cache(backend: Backend, folder: &Path, source: &str) -> Result<u32> {
    let gpu = open_backend(backend)?;
    gpu.cache_pipelines_in(folder)?;
    let (x, y) = (gpu.upload(&[5])?, gpu.upload(&[100])?);
    gpu.run(axpy(&load(&gpu, source), 2, &x, &y))?;
    Ok(y.to_vec()?[0])
}

#[test]
fn a_good_entry_is_kept_and_any_other_is_replaced() {
    on_each_device(|gpu| {
        let (backend, folder) = (gpu.info().backend, tempfile::tempdir().unwrap());
        let [own, other] = ["own", "other"].map(|name| folder.path().join(name));
        let entries = |folder| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>();
        std::thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| assert_eq!(run_with_cache(backend, &own, AXPY), Ok(110)));
            }
        });
        assert_eq!(run_with_cache(backend, &other, &AXPY.replace("+=", "-="))?, 90);
        let ([entry], [foreign]) = (&entries(&own)[..], &entries(&other)[..]) else {
            // These have no compiled form to keep, or have one only over Vulkan.
            assert!(matches!(backend, Backend::Cpu | Backend::Wgpu) && entries(&own).is_empty());
            return Ok(());
        };
        let (good, written) = (fs::read(entry).unwrap(), fs::metadata(entry).unwrap().modified().unwrap());
        assert_eq!(run_with_cache(backend, &own, AXPY)?, 110);
        assert_eq!(fs::metadata(entry).unwrap().modified().unwrap(), written);

        let mut flipped = good.clone();
        *flipped.last_mut().unwrap() ^= 1;
        for bad in [Vec::new(), good[..good.len() - 1].to_vec(), flipped, fs::read(foreign).unwrap()] {
            fs::write(entry, &bad).unwrap();
            assert_eq!(run_with_cache(backend, &own, AXPY)?, 110);
            assert!(fs::read(entry).unwrap() != bad);
        }
        assert_refused(gpu.cache_pipelines_in(entry), "pipelines cannot be kept in");
        Ok(())
    });
}
