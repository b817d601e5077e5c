//! Reading and writing the user's files.

pub mod module;
pub mod npy;
pub mod table;

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::limits;

/// A file's extension in lower case, or nothing.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// A file of at most `limit` bytes.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let read = || {
        let file = File::open(path)?;
        limits::check("its size in bytes", file.metadata()?.len(), limit)?;
        let mut bytes = Vec::new();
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

/// Replaces each file at a stroke, and none until all are ready.
pub fn write_all(files: &[(&Path, &[u8])]) -> Result<()> {
    let failed = |path: &Path| format!("cannot write {}", path.display());
    let staged = files.iter().map(|&(path, bytes)| stage(path, bytes).with_context(|| failed(path)));
    for (staged, &(path, bytes)) in staged.collect::<Result<Vec<_>>>()?.into_iter().zip(files) {
        let written = match staged {
            Some((temporary, path)) => temporary.persist(path).map(drop).map_err(|error| error.error),
            None => fs::write(path, bytes),
        };
        written.with_context(|| failed(path))?;
    }
    Ok(())
}

/// A finished temporary file beside the one that it will replace. A pipe or a device cannot be replaced, and gets none.
fn stage(path: &Path, bytes: &[u8]) -> Result<Option<(NamedTempFile, PathBuf)>> {
    let existing = fs::metadata(path).ok();
    match &existing {
        Some(metadata) if metadata.is_dir() => anyhow::bail!("it is a folder"),
        Some(metadata) if !metadata.is_file() => return Ok(None),
        _ => {}
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().context("it names no file")?;
    let mut temporary = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    temporary.write_all(bytes)?;
    if let Some(metadata) = existing {
        temporary.as_file().set_permissions(metadata.permissions())?;
    }
    Ok(Some((temporary, path)))
}
