//! The devices that tests run on.

use std::sync::LazyLock;

use anyspv::{Backend, Gpu};

/// The best device of each backend that has one, shared by all tests.
///
/// A backend without a device is left out, unless `ANYSPV_BACKENDS` lists it, as in `vulkan,wgpu`.
pub fn all() -> &'static [Gpu] {
    static DEVICES: LazyLock<Vec<Gpu>> = LazyLock::new(|| {
        let list = std::env::var("ANYSPV_BACKENDS").unwrap_or_default();
        let required: Vec<Backend> = list.split_terminator(',').map(|name| name.parse().unwrap()).collect();
        let open = |&backend| match anyspv::open_backend(backend) {
            Ok(gpu) => Some(gpu),
            Err(error) if required.contains(&backend) => panic!("ANYSPV_BACKENDS asks for {backend}: {error}"),
            Err(error) => {
                eprintln!("not testing {backend}: {error}");
                None
            }
        };
        Backend::ALL.iter().filter_map(open).collect()
    });
    assert!(!DEVICES.is_empty(), "no backend has a device");
    &DEVICES
}
