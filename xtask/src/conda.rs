//! Pinned packages from conda-forge, in a folder of their own.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::drivers::find_program;
use crate::process;

/// A name and a version.
pub type Package = (&'static str, &'static str);

pub fn client() -> Option<PathBuf> {
    ["micromamba", "mamba", "conda"].into_iter().find_map(|name| find_program(name, None))
}

/// conda writes a package's record once its files are in place.
pub fn is_installed(prefix: &Path, packages: &[Package]) -> bool {
    let records = std::fs::read_dir(prefix.join("conda-meta")).into_iter().flatten().flatten();
    let records: Vec<_> = records.map(|record| record.file_name().to_string_lossy().into_owned()).collect();
    packages
        .iter()
        .all(|(name, version)| records.iter().any(|record| record.starts_with(&format!("{name}-{version}-"))))
}

/// Replaces all that is in `prefix`.
pub fn install(client: &Path, prefix: &Path, packages: &[Package]) -> Result<()> {
    if prefix.exists() {
        std::fs::remove_dir_all(prefix).with_context(|| format!("cannot remove {}", prefix.display()))?;
    }
    let mut command = Command::new(client);
    command.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"]);
    process::run(command.arg(prefix).args(packages.iter().map(|(name, version)| format!("{name}=={version}"))))
}
