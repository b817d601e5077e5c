//! Finding and opening devices across the enabled backends.

use crate::{Backend, DeviceInfo, DeviceKind, Error, Gpu, Result, cpu};

const CHOICE: &str = "ANYSPV_DEVICE";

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
///
/// The environment variable `ANYSPV_DEVICE` overrules this. It holds a backend, as in `wgpu`; part of a device's name,
/// as in `nvidia`; or a backend, a colon, and either that or an index, as in `vulkan:1`. If nothing matches, that is an
/// error.
///
/// A browser gives its GPU only to [`open_async`], so with the feature `wgpu` this is an error there.
pub fn open() -> Result<Gpu> {
    if cfg!(all(target_family = "wasm", feature = "wgpu")) {
        return Err(spirv_core::backend::would_block("`anyspv::open`", "`anyspv::open_async`"));
    }
    let choice = std::env::var_os(CHOICE).unwrap_or_default();
    let choice = choice.to_string_lossy();
    if !choice.trim().is_empty() {
        return open_chosen(choice.trim()).map_err(|error| match error {
            Error::NoDevice(reason) => Error::NoDevice(format!("{CHOICE} is `{choice}`, but {reason}")),
            other => other,
        });
    }
    let gpu = open_best(DRIVERS)?;
    let info = gpu.info();
    if info.backend == Backend::Cpu {
        tracing::warn!("no enabled backend has a usable GPU; running on the CPU device, which is slow");
    } else {
        tracing::info!(backend = %info.backend, name = info.name, "opened a device");
    }
    Ok(gpu)
}

/// As [`open`], on every platform. In a browser it opens WebGPU if the feature `wgpu` is on, or else the CPU device.
pub async fn open_async() -> Result<Gpu> {
    #[cfg(all(target_family = "wasm", feature = "wgpu"))]
    return backend_wgpu::open_async(0).await.or_else(|error| {
        tracing::warn!(%error, "running on the CPU device, which is slow");
        open_cpu(0)
    });
    #[cfg(not(all(target_family = "wasm", feature = "wgpu")))]
    open()
}

/// Opens the best device of one backend. A backend that is missing is an error, never a fallback.
pub fn open_backend(backend: Backend) -> Result<Gpu> {
    open_best(std::slice::from_ref(driver(backend)?))
}

/// Opens one device of a backend, by its position in [`devices`].
pub fn open_device(backend: Backend, index: usize) -> Result<Gpu> {
    (driver(backend)?.open)(index)
}

fn open_chosen(choice: &str) -> Result<Gpu> {
    let (first, rest) = choice.split_once(':').unwrap_or((choice, ""));
    let (drivers, name) = match first.parse() {
        Ok(backend) if rest.is_empty() => return open_backend(backend),
        Ok(backend) => match rest.trim().parse() {
            Ok(index) => return open_device(backend, index),
            Err(_) => (std::slice::from_ref(driver(backend)?), rest.trim()),
        },
        Err(_) => (DRIVERS, choice),
    };
    let mut others = Vec::new();
    for driver in drivers {
        for (index, info) in (driver.devices)().unwrap_or_default().iter().enumerate() {
            if info.name.to_lowercase().contains(&name.to_lowercase()) {
                return (driver.open)(index);
            }
            others.push(format!("{}:{index} ({})", driver.backend, info.name));
        }
    }
    let others = if others.is_empty() { "none".into() } else { others.join(", ") };
    Err(Error::NoDevice(format!("no device has `{name}` in its name; the devices are: {others}")))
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
