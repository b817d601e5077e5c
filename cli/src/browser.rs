//! `anyspv test` for one script in a browser, which has no files and no outside programs.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use anyspv::Gpu;

use crate::amber::{self, Script, Settings};
use crate::arguments::Lowering;
use crate::commands::test::Cause;
use crate::{files, report};

thread_local! {
    static FILES: RefCell<HashMap<PathBuf, Vec<u8>>> = RefCell::default();
}

/// Adds a file for scripts to read.
pub fn mount(path: PathBuf, bytes: Vec<u8>) {
    FILES.with_borrow_mut(|files| files.insert(path, bytes));
}

pub(crate) fn mounted(path: &Path) -> Option<Vec<u8>> {
    FILES.with_borrow(|files| files.get(path).cloned())
}

/// Runs a script whose shaders `anyspv test --no-run` left in `shader_cache`. Gives the reason if it is declined.
pub async fn run_script(gpu: &Gpu, path: &Path, shader_cache: &Path) -> Result<Option<String>> {
    let script = Script::parse(&files::read_text(path)?)?;
    let folder = path.parent().unwrap_or(path);
    let modules = amber::compile(&script, folder, Some(shader_cache))?;
    let lowering = &Lowering { without: Vec::new(), unchecked: false };
    let settings = Settings { lowering, timeout: Duration::MAX, validate: false, via: None, expect: true };
    match amber::run(gpu, &script, &modules, folder, &settings).await {
        Ok(_) => Ok(None),
        Err(error) if matches!(Cause::of(&error), Cause::Missing | Cause::Refused) => Ok(Some(report::reason(&error))),
        Err(error) => Err(error),
    }
}
