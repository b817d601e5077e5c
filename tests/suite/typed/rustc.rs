//! Compiles programs against the library that these tests are linked with. cargo would build it all again.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;
use std::{env, fs};

/// Compiles only against a build with every feature that the programs need.
const PROBE: &str = "pub use anyspv::{open, typed::WithHeader}; pub fn probe() { let _ = anyspv::Module::from_wgsl; }";

/// The newest build of the library that will do. None is older than the one that cargo has just brought up to date.
static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let probe = folder.path().join("probe.rs");
    let backends = [("vulkan", cfg!(feature = "vulkan")), ("levelzero", cfg!(feature = "levelzero"))];
    let backends = backends.into_iter().chain([("wgpu", cfg!(feature = "wgpu"))]).filter(|backend| backend.1);
    let imports: String = backends.map(|(name, _)| format!("pub use anyspv::{name};")).collect();
    fs::write(&probe, imports + PROBE).unwrap();

    let files = fs::read_dir(env::current_exe().unwrap().parent().unwrap()).unwrap().map(|entry| entry.unwrap().path());
    let is_library = |name: &str| name.starts_with("libanyspv-") && name.ends_with(".rlib");
    let mut builds: Vec<_> = files.filter(|path| is_library(&path.file_name().unwrap().to_string_lossy())).collect();
    builds.sort_by_key(|path| path.metadata().unwrap().modified().unwrap());
    let will_do = |library: &PathBuf| check_against(library, &probe, folder.path()).status.success();
    builds.into_iter().rfind(will_do).expect("the library lies beside its tests")
});

fn rustc(library: &Path, source: &Path, folder: &Path) -> Command {
    let mut command = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    command.args(["--edition=2024", "-C", "strip=debuginfo"]).arg(source).arg("--out-dir").arg(folder);
    command.arg("--extern").arg(format!("anyspv={}", library.display()));
    command.arg("-L").arg(format!("dependency={}", library.parent().unwrap().display()));
    command.env("OUT_DIR", folder);
    command
}

fn check_against(library: &Path, source: &Path, folder: &Path) -> Output {
    let flags = ["--crate-type=lib", "--emit=metadata", "--error-format=short"];
    rustc(library, source, folder).args(flags).output().expect("rustc is needed")
}

/// The errors in a library whose `OUT_DIR` is `folder`, one on each line.
pub fn errors(source: &Path, folder: &Path) -> String {
    String::from_utf8(check_against(&LIBRARY, source, folder).stderr).unwrap()
}

/// Compiles a program, and gives the command that runs it. For both, `OUT_DIR` is `folder`.
pub fn program(source: &Path, folder: &Path) -> Command {
    stdout(&mut rustc(&LIBRARY, source, folder));
    let mut command = Command::new(folder.join(source.file_stem().unwrap()));
    command.env("OUT_DIR", folder);
    command
}

/// What a command prints. It must succeed.
pub fn stdout(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{:?}: {}", command.get_program(), String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}
