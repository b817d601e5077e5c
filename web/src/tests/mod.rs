//! What `tests/run.js` calls: the command line's runner of scripts, and cases for the library.

mod primitives;
mod runtime;

use std::path::Path;
use std::pin::Pin;

use anyhow::{Result, ensure};
use anyspv::Gpu;
use anyspv_cli::browser;
use wasm_bindgen::prelude::*;

use crate::{Device, thrown};

type Case = (&'static str, for<'a> fn(&'a Gpu) -> Pin<Box<dyn Future<Output = Result<()>> + 'a>>);

/// Asynchronous functions as a list of [`Case`].
macro_rules! cases {
    ($($case:expr),* $(,)?) => {
        &[$((stringify!($case), |gpu| Box::pin($case(gpu)))),*]
    };
}
use cases;

fn all() -> impl Iterator<Item = &'static Case> {
    runtime::CASES.iter().chain(primitives::CASES)
}

/// The names that `runCase` takes.
#[wasm_bindgen(js_name = caseNames)]
pub fn case_names() -> Vec<String> {
    all().map(|(name, _)| name.to_string()).collect()
}

/// Throws if the case fails.
#[wasm_bindgen(js_name = runCase)]
pub async fn run_case(device: &Device, name: &str) -> Result<(), JsError> {
    let (_, case) = all().find(|case| case.0 == name).ok_or_else(|| JsError::new("there is no such case"))?;
    case(&device.0).await.map_err(thrown)
}

/// Adds a file for scripts to read.
#[wasm_bindgen]
pub fn mount(path: &str, bytes: Vec<u8>) {
    browser::mount(path.into(), bytes);
}

/// Gives the reason if the script is declined, and throws if it fails.
#[wasm_bindgen(js_name = runScript)]
pub async fn run_script(device: &Device, path: &str, shader_cache: &str) -> Result<Option<String>, JsError> {
    browser::run_script(&device.0, Path::new(path), Path::new(shader_cache)).await.map_err(thrown)
}

/// Awaits a buffer's elements, and names the first that is not as expected.
macro_rules! holds {
    ($buffer:expr, $expected:expr) => {
        super::same(&$buffer.read_later()?.await?, &$expected)?
    };
}
use holds;

fn same<T: PartialEq + std::fmt::Debug>(found: &[T], expected: &[T]) -> Result<()> {
    ensure!(found.len() == expected.len(), "there are {} elements, not {}", found.len(), expected.len());
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        ensure!(found == expected, "element {index} is {found:?}, not {expected:?}");
    }
    Ok(())
}

/// Words that look random, and are the same on every run.
fn scattered(len: usize) -> Vec<u32> {
    (1..=len as u32).map(|index| index.wrapping_mul(0x9e37_79b9).rotate_left(13).wrapping_mul(0x85eb_ca6b)).collect()
}
