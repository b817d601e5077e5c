//! Software drivers for all three backends, and the tools that judge them, pinned in one conda environment.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::{conda, process};

/// From conda-forge. Intel's OpenCL runtime is proprietary, and serves only the tests.
const PACKAGES: [conda::Package; 7] = [
    ("mesa-lavapipe", "26.2.3"),
    ("vulkan-validation-layers", "1.4.341.0"),
    ("libvulkan-loader", "1.4.357.0"),
    ("spirv-tools", "2026.4"),
    ("glslang", "16.6.0"),
    ("level-zero", "1.33.1"),
    ("intel-opencl-rt", "2026.2.0"),
];

pub const LEAK_CHECKER: &str = "ZEL_ENABLE_BASIC_LEAK_CHECKER";
/// The loader keeps its records of handles without a lock, so under this check our calls take turns.
pub const HANDLE_CHECKER: (&str, &str) = ("ZE_ENABLE_HANDLE_LIFETIME", "1");

/// The SPIR-V that wgpu writes breaks this rule, and wgpu silences it too. `spirv-val` holds our own code to it.
pub const MESSAGE_FILTER: (&str, &str) = ("VK_KHRONOS_VALIDATION_MESSAGE_ID_FILTER", "VUID-StandaloneSpirv-None-10684");

const VALIDATION: [(&str, &str); 9] = [
    ("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation"),
    ("VK_KHRONOS_VALIDATION_VALIDATE_SYNC", "true"),
    // Without this, what a shader reads and writes is no part of synchronization validation.
    ("VK_KHRONOS_VALIDATION_SYNCVAL_SHADER_ACCESSES_HEURISTIC", "true"),
    ("VK_KHRONOS_VALIDATION_DEBUG_ACTION", "VK_DBG_LAYER_ACTION_LOG_MSG"),
    ("VK_KHRONOS_VALIDATION_REPORT_FLAGS", "error,warn"),
    MESSAGE_FILTER,
    ("ZE_ENABLE_VALIDATION_LAYER", "1"),
    ("ZE_ENABLE_PARAMETER_VALIDATION", "1"),
    (LEAK_CHECKER, "1"),
];

/// Where a distribution's package `mesa-vulkan-drivers` puts lavapipe. Debian 12's is 22.3, which many users have.
const SYSTEM_LAVAPIPE: [&str; 2] =
    ["/usr/share/vulkan/icd.d/lvp_icd.x86_64.json", "/usr/share/vulkan/icd.d/lvp_icd.json"];

pub const BACKENDS: [&str; 4] = ["cpu", "vulkan", "levelzero", "wgpu"];

pub const HOW_TO_GET: &str = "on x86-64 Linux, install micromamba, mamba or conda, and the drivers are fetched for you";

/// Whether a validation layer or the leak checker printed `line`. Neither changes an exit status.
pub fn is_complaint(line: &str) -> bool {
    ["Validation Error", "Validation Warning", "LEAK"].iter().any(|mark| line.contains(mark))
}

/// The variables that select the pinned drivers. Without those, it is empty and leaves the machine as it is.
#[derive(Default)]
pub struct Environment(Vec<(&'static str, OsString)>);

impl Environment {
    /// Installs the drivers under `target/` unless they are there, and builds our Level Zero test driver.
    pub fn prepare() -> Result<Self> {
        let prefix = process::target().join("drivers");
        if !conda::is_installed(&prefix, &PACKAGES) {
            let Some(client) = conda::client().filter(|_| cfg!(all(target_os = "linux", target_arch = "x86_64")))
            else {
                ensure!(std::env::var_os("CI").is_none(), "CI needs every backend: {HOW_TO_GET}");
                eprintln!("note: using this machine's own drivers and tools; {HOW_TO_GET}");
                return Ok(Self(Vec::new()));
            };
            eprintln!("installing the test drivers (about 850 MB) in {}", prefix.display());
            conda::install(&client, &prefix, &PACKAGES)?;
        }
        let [driver] =
            process::build(&["build", "--quiet", "-p", "level-zero-test-driver"], ["level_zero_test_driver"])?;
        let prepend = |name, folder| {
            let rest = std::env::var_os(name).unwrap_or_default();
            let rest = std::env::split_paths(&rest).filter(|path| !path.as_os_str().is_empty());
            std::env::join_paths([prefix.join(folder)].into_iter().chain(rest)).map(|paths| (name, paths))
        };
        let mut variables = vec![
            prepend("PATH", "bin")?,
            prepend("LD_LIBRARY_PATH", "lib")?,
            ("VK_DRIVER_FILES", prefix.join("share/vulkan/icd.d/lvp_icd.x86_64.json").into()),
            ("VK_LAYER_PATH", prefix.join("share/vulkan/explicit_layer.d").into()),
            ("OCL_ICD_VENDORS", prefix.join("etc/OpenCL/vendors").into()),
            ("ZE_ENABLE_ALT_DRIVERS", driver.into()),
            ("ANYSPV_BACKENDS", BACKENDS.join(",").into()),
        ];
        variables.extend(VALIDATION.map(|(name, value)| (name, value.into())));
        Ok(Self(variables))
    }

    /// Whether the pinned drivers are in use, so that every backend must work.
    pub fn is_pinned(&self) -> bool {
        !self.0.is_empty()
    }

    /// The same, with the system's own lavapipe in place of the pinned one, if both are installed.
    pub fn with_system_lavapipe(&self) -> Option<Self> {
        let driver = SYSTEM_LAVAPIPE.into_iter().find(|path| self.is_pinned() && Path::new(path).is_file())?;
        let mut environment = Self(self.0.clone());
        environment.set("VK_DRIVER_FILES", driver);
        Some(environment)
    }

    /// Sets a variable, in place of any value that it had here.
    pub fn set(&mut self, name: &'static str, value: impl Into<OsString>) {
        self.0.retain(|variable| variable.0 != name);
        self.0.push((name, value.into()));
    }

    pub fn apply(&self, mut command: Command) -> Command {
        command.envs(self.0.iter().map(|(name, value)| (name, value)));
        command
    }

    pub fn has_program(&self, name: &str) -> bool {
        let path = self.0.iter().find(|(name, _)| *name == "PATH").map(|(_, path)| path.as_os_str());
        find_program(name, path).is_some()
    }

    pub fn exports(&self) -> String {
        let quoted = |value: &OsStr| value.to_string_lossy().replace('\'', r"'\''");
        self.0.iter().map(|(name, value)| format!("export {name}='{}'\n", quoted(value))).collect()
    }
}

pub fn find_program(name: &str, path: Option<&OsStr>) -> Option<PathBuf> {
    let path = path.map(OsStr::to_owned).or_else(|| std::env::var_os("PATH"))?;
    let file = format!("{name}{}", std::env::consts::EXE_SUFFIX);
    std::env::split_paths(&path).map(|folder| folder.join(&file)).find(|program| program.is_file())
}
