//! The folder in which an application keeps what drivers compiled.
//!
//! An entry is one file: a checksum, all that the compilation depended on, and the driver's data. It is used only if
//! the first two match, and is written under another name and then renamed, so that processes can share the folder.

use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::backend::{Device, RawKernel};
use crate::{Legalized, Result};

/// No driver's data for one kernel comes near this.
const MAX_ENTRY_BYTES: u64 = 1 << 30;

/// Builds a kernel, with the folder's help. A folder that cannot be read or written only costs time.
pub(super) fn load(device: &dyn Device, code: &Legalized, folder: &Path) -> Result<Arc<dyn RawKernel>> {
    let entry = Entry::new(device, code, folder);
    if let Some(mut data) = entry.read() {
        match device.load(code, Some(&mut data)) {
            Ok(kernel) => return Ok(kernel),
            Err(error) => tracing::debug!(%error, path = ?entry.path, "the driver refused a cached pipeline"),
        }
    }
    let mut data = Vec::new();
    let kernel = device.load(code, Some(&mut data))?;
    if !data.is_empty()
        && let Err(error) = entry.write(&data)
    {
        tracing::warn!(%error, path = ?entry.path, "a pipeline could not be cached");
    }
    Ok(kernel)
}

struct Entry {
    path: PathBuf,
    key: Vec<u8>,
}

fn hash(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

impl Entry {
    fn new(device: &dyn Device, code: &Legalized, folder: &Path) -> Self {
        let mut key = format!("anyspv {}\n{:?}\n", env!("CARGO_PKG_VERSION"), device.info()).into_bytes();
        key.extend_from_slice(bytemuck::cast_slice(code.spirv().unwrap_or_default()));
        #[cfg(feature = "naga")]
        if code.naga().is_some() {
            // Should it not print, wgpu's drivers still tell one kernel's data from another's.
            key.extend(code.wgsl().unwrap_or_default().bytes());
        }
        key.splice(0..0, (key.len() as u64).to_le_bytes());
        Self { path: folder.join(format!("{:016x}.pipeline", hash(&key))), key }
    }

    fn read(&self) -> Option<Vec<u8>> {
        fs::metadata(&self.path).ok().filter(|file| file.is_file() && file.len() <= MAX_ENTRY_BYTES)?;
        let file = fs::read(&self.path).ok()?;
        let (checksum, rest) = file.split_first_chunk()?;
        let data = rest.strip_prefix(self.key.as_slice())?;
        (u64::from_le_bytes(*checksum) == hash(rest) && !data.is_empty()).then(|| data.to_vec())
    }

    fn write(&self, data: &[u8]) -> std::io::Result<()> {
        let rest = [&self.key, data].concat();
        let writer = format!("{}-{:?}", std::process::id(), std::thread::current().id());
        let draft = self.path.with_extension(format!("{:016x}.draft", hash(writer.as_bytes())));
        fs::write(&draft, [&hash(&rest).to_le_bytes(), &rest[..]].concat())
            .and_then(|()| fs::rename(&draft, &self.path))
            .inspect_err(|_| _ = fs::remove_file(&draft))
    }
}
