//! Reading and writing the user's files.

pub mod foreign;
pub mod module;
pub mod npy;
mod output;
pub mod png;
mod signals;
pub mod table;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};
pub use output::{write, write_all};

use crate::limits;

/// A file's extension in lower case, or nothing.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// A file of at most `limit` bytes.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    #[cfg(target_family = "wasm")]
    if let Some(bytes) = crate::browser::mounted(path) {
        return Ok(bytes);
    }
    let read = || {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        limits::check("its size in bytes", size, limit)?;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(size as usize).context("out of memory")?;
        file.take(limit + 1).read_to_end(&mut bytes)?;
        limits::check("its size in bytes", bytes.len() as u64, limit).map(|()| bytes)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// UTF-8, or whatever a byte-order mark announces.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

pub fn read_text(path: &Path) -> Result<String> {
    read(path, limits::TEXT_BYTES).map(|bytes| decode(&bytes))
}

/// A module as the file with this extension holds it.
pub fn encode_module(module: &anyspv::Module, extension: &str) -> Vec<u8> {
    if extension == "spvasm" { module.disassemble().into_bytes() } else { module.to_spirv() }
}
