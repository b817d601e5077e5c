//! The Rust half of the page in `page/`, which `cargo xtask page` builds and serves. It is empty on other platforms.

#![cfg(target_family = "wasm")]

mod job;
mod numbers;
mod picture;
mod samples;
mod shader;
#[cfg(feature = "tests")]
mod tests;

use anyspv::Gpu;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = console)]
    fn error(message: &str);
}

/// A panic would otherwise be only a trap, with no message.
#[wasm_bindgen(start)]
fn show_panics() {
    std::panic::set_hook(Box::new(|panic| error(&panic.to_string())));
}

/// An error with all its context, for JavaScript to throw.
fn thrown(error: impl Into<anyhow::Error>) -> JsError {
    JsError::new(&format!("{:#}", error.into()))
}

/// WebGPU, or else the CPU device.
#[wasm_bindgen]
pub struct Device(Gpu);

#[wasm_bindgen]
impl Device {
    /// Opens the best device.
    pub async fn open() -> Result<Device, JsError> {
        Ok(Self(anyspv::open_async().await?))
    }

    /// The backend and the device's name.
    #[wasm_bindgen(getter)]
    pub fn name(&self) -> String {
        format!("{}: {}", self.0.info().backend, self.0.info().name)
    }
}
