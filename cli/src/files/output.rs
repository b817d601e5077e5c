//! Writes files whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use super::signals::Deferral;

/// The most bytes that are written between two looks for a signal.
const CHUNK: usize = 1 << 20;

pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_all(&[(path, |out: &mut dyn Write| Ok(out.write_all(bytes)?))])
}

/// Replaces each file at a stroke with what its function writes, and none until all are ready.
pub fn write_all(files: &[(&Path, impl Fn(&mut dyn Write) -> Result<()>)]) -> Result<()> {
    let failed = |path: &Path| format!("cannot write {}", path.display());
    // A pipe or a device cannot be replaced.
    let is_stream = |path: &Path| fs::metadata(path).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir());
    let (streams, files): (Vec<_>, Vec<_>) = files.iter().partition(|(path, _)| is_stream(path));
    if !files.is_empty() {
        // It outlives the temporary files, so they are gone when a signal ends the process.
        let deferral = Deferral::begin()?;
        let mut staged = Vec::new();
        for (path, fill) in files {
            staged.push((path, stage(path, fill, &deferral).with_context(|| failed(path))?));
        }
        for (path, (temporary, destination)) in staged {
            temporary.persist(destination).map_err(|error| error.error).with_context(|| failed(path))?;
        }
    }
    for (path, fill) in streams {
        let stream = File::create(path).with_context(|| failed(path))?;
        buffered(stream, fill).with_context(|| failed(path))?;
    }
    Ok(())
}

/// A finished temporary file, and the one beside it that it will replace.
fn stage(
    path: &Path,
    fill: impl Fn(&mut dyn Write) -> Result<()>,
    deferral: &Deferral,
) -> Result<(NamedTempFile, PathBuf)> {
    ensure!(!path.is_dir(), "it is a folder");
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().context("it names no file")?;
    let temporary = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    buffered(Interruptible { file: temporary.as_file(), deferral }, fill)?;
    if let Ok(existing) = fs::metadata(&path) {
        temporary.as_file().set_permissions(existing.permissions())?;
    }
    Ok((temporary, path))
}

fn buffered(out: impl Write, fill: impl Fn(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::new(out);
    fill(&mut out)?;
    Ok(out.flush()?)
}

/// A file that takes no more once a signal is waiting.
struct Interruptible<'a> {
    file: &'a File,
    deferral: &'a Deferral,
}

impl Write for Interruptible<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.deferral.has_signal() {
            return Err(io::Error::other("a signal arrived"));
        }
        self.file.write(&bytes[..bytes.len().min(CHUNK)])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
