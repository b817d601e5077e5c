//! Finding and opening devices across the enabled backends.

use crate::{Backend, DeviceInfo, DeviceKind, Error, Gpu, Result, cpu};

/// A backend crate's two entry points.
struct Driver {
    backend: Backend,
    devices: fn() -> Result<Vec<DeviceInfo>>,
    open: fn(usize) -> Result<Gpu>,
}

/// The enabled backends, in the order of [`Backend::ALL`].
const DRIVERS: &[Driver] = &[
    #[cfg(feature = "vulkan")]
    Driver { backend: Backend::Vulkan, devices: backend_vulkan::devices, open: backend_vulkan::open },
    #[cfg(feature = "levelzero")]
    Driver { backend: Backend::LevelZero, devices: backend_levelzero::devices, open: backend_levelzero::open },
    #[cfg(feature = "wgpu")]
    Driver { backend: Backend::Wgpu, devices: backend_wgpu::devices, open: backend_wgpu::open },
    Driver { backend: Backend::Cpu, devices: || Ok(vec![cpu::Config::new().info()]), open: open_cpu },
];

fn open_cpu(index: usize) -> Result<Gpu> {
    match index {
        0 => cpu::Config::new().open(),
        _ => Err(Error::NoDevice(format!("the cpu backend has one device, so there is no device {index}"))),
    }
}

fn driver(backend: Backend) -> Result<&'static Driver> {
    DRIVERS.iter().find(|driver| driver.backend == backend).ok_or_else(|| {
        Error::NoDevice(format!(
            "the {backend} backend is not built in; enable the cargo feature `{backend}` of anyspv"
        ))
    })
}

/// Every backend with its devices, or with the reason why it has none. A device's position in its list is its index
/// for [`open_device`].
pub fn devices() -> Vec<(Backend, Result<Vec<DeviceInfo>>)> {
    Backend::ALL.iter().map(|&backend| (backend, driver(backend).and_then(|driver| (driver.devices)()))).collect()
}

/// Opens the best device of the enabled backends, or else the CPU device.
///
/// Discrete GPUs come before integrated ones, and those before software. Among equals the order is that of
/// [`Backend::ALL`]. A driver that [cuts long loops short](crate::Workarounds::cuts_long_loops) is passed over. The
/// choice is logged through `tracing`, as a warning if it is the CPU device.
pub fn open() -> Result<Gpu> {
    let gpu = open_best(DRIVERS)?;
    let info = gpu.info();
    if info.backend == Backend::Cpu {
        tracing::warn!("no enabled backend has a usable GPU; running on the CPU device, which is slow");
    } else {
        tracing::info!(backend = %info.backend, name = info.name, "opened a device");
    }
    Ok(gpu)
}

/// Opens the best device of one backend. A backend that is missing is an error, never a fallback.
pub fn open_backend(backend: Backend) -> Result<Gpu> {
    open_best(std::slice::from_ref(driver(backend)?))
}

/// Opens one device of a backend, by its position in [`devices`].
pub fn open_device(backend: Backend, index: usize) -> Result<Gpu> {
    (driver(backend)?.open)(index)
}

fn open_best(drivers: &[Driver]) -> Result<Gpu> {
    let mut failure = Error::NoDevice("no backend has a device".into());
    let mut note = |backend: Backend, error: Error| {
        tracing::debug!(%backend, %error, "passed over");
        failure = error;
    };
    let mut candidates = Vec::new();
    for driver in drivers {
        let devices = (driver.devices)().unwrap_or_else(|error| {
            note(driver.backend, error);
            Vec::new()
        });
        for (index, info) in devices.iter().enumerate() {
            // Nothing can beat a discrete GPU, so the remaining drivers need not be loaded.
            if info.kind != DeviceKind::Discrete {
                candidates.push(((info.target.workarounds.cuts_long_loops, info.kind), driver, index));
                continue;
            }
            match (driver.open)(index) {
                Ok(gpu) => return Ok(gpu),
                Err(error) => note(driver.backend, error),
            }
        }
    }
    // A driver that cuts loops short comes after the CPU device, so only a choice of its backend opens it.
    candidates.sort_by_key(|&(rank, ..)| rank);
    for (_, driver, index) in candidates {
        match (driver.open)(index) {
            Ok(gpu) => return Ok(gpu),
            Err(error) => note(driver.backend, error),
        }
    }
    Err(failure)
}
