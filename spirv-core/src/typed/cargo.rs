//! The generator in a build script: files in, files out, and what cargo is told.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{env, fs};

use super::generator::{Generator, module_name};
use crate::{Error, Module, Result};

/// The modules that this run of the build script has written. A second of one name would silently replace the first.
static WRITTEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// [`Generator::build`] with the defaults.
pub fn build(path: impl AsRef<Path>) {
    Generator::new().build(path);
}

impl Generator {
    /// In a build script, turns the module at `path` into `$OUT_DIR/NAME.rs`, and asks to be run again when it changes.
    ///
    /// A file that ends in `.wgsl` is WGSL, and any other is SPIR-V. `NAME` is the file's stem as an identifier, such as
    /// `blur_comp` for `blur.comp.spv`. A failure is printed as an error for cargo, which fails the build when the script
    /// ends.
    pub fn build(&self, path: impl AsRef<Path>) {
        let path = path.as_ref();
        let (label, stem) = (path.display().to_string(), path.file_stem().unwrap_or_default().to_string_lossy());
        tell_cargo("rerun-if-changed", &label);
        match read(path) {
            Ok(module) => self.build_labelled(&label, &stem, &module),
            Err(error) => tell_cargo("error", &format!("{label}: {error}")),
        }
    }

    /// As [`Generator::build`], for a module that the script has made itself, or to choose the name.
    pub fn build_module(&self, name: &str, module: &Module) {
        self.build_labelled(name, name, module);
    }

    fn build_labelled(&self, label: &str, name: &str, module: &Module) {
        let outcome = self.generate(name, module).and_then(|source| Ok(write(&module_name(name), &source)?));
        if let Err(refusal) = outcome {
            tell_cargo("error", &format!("{label}: {refusal}"));
        }
    }
}

/// Each line is a directive of its own, so that a name from the module cannot start another.
fn tell_cargo(directive: &str, text: &str) {
    for line in text.lines() {
        let escape = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
        println!("cargo::{directive}={}", line.chars().map(escape).collect::<String>());
    }
}

fn read(path: &Path) -> Result<Module> {
    let bytes = fs::read(path).map_err(|error| Error::Argument(format!("it cannot be read: {error}")))?;
    if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("wgsl")) {
        return Module::from_spirv(&bytes);
    }
    #[cfg(feature = "naga")]
    {
        let text = str::from_utf8(&bytes).map_err(|error| Error::Argument(format!("it is not UTF-8: {error}")))?;
        Module::from_wgsl(text)
    }
    #[cfg(not(feature = "naga"))]
    Err(Error::unsupported("WGSL", "it needs the cargo feature `naga`, in `[build-dependencies]` too", None))
}

fn write(name: &str, source: &str) -> Result<()> {
    let no_folder = || Error::Argument("OUT_DIR is not set; outside a build script, use `Generator::generate`".into());
    let path = PathBuf::from(env::var_os("OUT_DIR").ok_or_else(no_folder)?).join(format!("{name}.rs"));
    if !WRITTEN.lock().unwrap_or_else(PoisonError::into_inner).insert(name.to_owned()) {
        let advice = "`Generator::build_module` takes another name";
        return Err(Error::Argument(format!("a module named `{name}` was generated already; {advice}")));
    }
    fs::write(&path, source).map_err(|error| Error::Argument(format!("{} cannot be written: {error}", path.display())))
}
