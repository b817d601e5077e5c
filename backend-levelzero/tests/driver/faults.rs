//! Each failure of a driver comes back as its own error.

use std::process::Command;
use std::time::Duration;

use spirv_core::{Error, Module};

use crate::Rig;

#[test]
fn running_out_of_memory_loses_nothing() {
    let Some(rig) = Rig::new() else { return };
    let kept = rig.gpu.upload(&[1u32, 2, 3]).unwrap();
    let error = rig.with_fault(c"out-of-memory", || rig.gpu.buffer::<u32>(4)).unwrap_err();
    assert_eq!(error, Error::OutOfMemory("zeMemAllocDevice gave ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY".into()));
    assert_eq!(kept.to_vec().unwrap(), [1, 2, 3]);
    assert_eq!(rig.gpu.buffer::<u32>(4).unwrap().to_vec().unwrap(), [0; 4]);
}

#[test]
fn a_failed_build_carries_the_log() {
    // The loader's check of lifetimes does not learn of a failed build's log, and so refuses to read it.
    const CHECK: &str = "ZE_ENABLE_HANDLE_LIFETIME";
    if std::env::var_os(CHECK).is_some() {
        let mut again = Command::new(std::env::current_exe().unwrap());
        let output = again.args(["--exact", "faults::a_failed_build_carries_the_log"]).env_remove(CHECK).output();
        let said = String::from_utf8(output.unwrap().stdout).unwrap();
        return assert!(said.contains(" 1 passed;"), "{said}");
    }
    let Some(rig) = Rig::new() else { return };
    let error = rig.with_fault(c"failed-build", || rig.gpu.load(&Module::placeholder())).unwrap_err();
    assert_eq!(error, Error::Build("error: an injected failure".into()));
    let kernel = rig.gpu.load(&Module::placeholder()).unwrap();
    rig.gpu.run(kernel.dispatch().groups(1)).unwrap().wait(Duration::MAX).unwrap();
}

#[test]
fn a_driver_that_cannot_compile_does_not_open() {
    let Some(rig) = Rig::new() else { return };
    let opened = rig.with_fault(c"failed-build", || backend_levelzero::open(0));
    assert!(matches!(opened, Err(Error::Build(_))), "{opened:?}");
}

#[test]
fn a_lost_device_stays_lost_and_can_be_opened_again() {
    let Some(rig) = Rig::new() else { return };
    let buffer = rig.gpu.upload(&[7u32; 4]).unwrap();
    let fence = rig.gpu.fill(&buffer, 1).unwrap();
    assert!(matches!(rig.with_fault(c"device-lost", || fence.wait(Duration::MAX)), Err(Error::DeviceLost(_))));
    assert!(matches!(buffer.to_vec(), Err(Error::DeviceLost(_))));
    assert!(matches!(rig.gpu.fill(&buffer, 2), Err(Error::DeviceLost(_))));
    drop((rig, buffer, fence));
    assert_eq!(backend_levelzero::open(0).unwrap().upload(&[7u32]).unwrap().to_vec().unwrap(), [7]);
}

#[test]
fn a_hang_is_noticed_by_one_long_wait_and_by_many_short_ones() {
    for (timeout, tries) in [(Duration::from_secs(20), 1), (Duration::from_millis(10), 2000)] {
        let Some(rig) = Rig::new() else { return };
        let fence = rig.gpu.fill(&rig.gpu.buffer(4).unwrap(), 1u32).unwrap();
        let ended = || (0..tries).map(|_| fence.wait(timeout)).find(|outcome| *outcome != Err(Error::Timeout));
        let outcome = rig.with_fault(c"hang", ended);
        assert!(matches!(outcome, Some(Err(Error::DeviceLost(_)))), "{outcome:?}");
    }
}

#[test]
fn a_cached_kernel_needs_no_compiler() {
    let folder = tempfile::tempdir().unwrap();
    let load = |fault| {
        let rig = Rig::new()?;
        rig.gpu.cache_pipelines_in(folder.path()).unwrap();
        Some(rig.with_fault(fault, || rig.gpu.load(&Module::placeholder()).map(drop)))
    };
    for fault in [c"none", c"failed-build"] {
        assert_eq!(load(fault).unwrap_or(Ok(())), Ok(()));
    }
}
