//! The `anyspv` program, run as a user runs it. Kernels are WGSL and run on the cpu device, so nothing needs installing.

mod amber;
mod diff;
mod file_tests;
mod images;
mod modules;
mod nox;
#[cfg(target_os = "linux")]
mod resources;
mod run;
mod tables;
mod tracing;
mod writers;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

/// A folder that the program is run in. It starts with `saxpy.wgsl`.
struct Folder(TempDir);

struct Output {
    status: i32,
    stdout: String,
    stderr: String,
}

const SAXPY: &str = "
    var<immediate> a: f32;
    @group(0) @binding(0) var<storage, read> x: array<f32>;
    @group(0) @binding(1) var<storage, read_write> y: array<f32>;
    @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
        if id.x < arrayLength(&y) { y[id.x] = a * x[id.x] + y[id.x]; }
    }";

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("saxpy.wgsl", SAXPY);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// `arguments` are parted by spaces.
    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_anyspv"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command
    }

    fn anyspv(&self, arguments: &str) -> Output {
        Output::of(&mut self.command(arguments))
    }
}

impl Output {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code().expect("no signal ended it"), stdout, stderr }
    }

    /// What was printed, given that the program ended with `status`.
    #[track_caller]
    fn ends(self, status: i32) -> String {
        assert_eq!(self.status, status, "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    fn json(self, status: i32) -> serde_json::Value {
        serde_json::from_str(&self.ends(status)).unwrap()
    }

    /// One error that mentions `cause`, nothing on stdout, and status 1.
    #[track_caller]
    fn refuses(self, cause: &str) {
        let errors: Vec<_> = self.stderr.lines().filter(|line| line.starts_with("error: ")).collect();
        assert!(matches!(errors[..], [error] if error.contains(cause)), "wanted `{cause}` in: {}", self.stderr);
        assert_eq!(self.ends(1), "");
    }
}

fn spirv(wgsl: &str) -> Vec<u8> {
    anyspv::Module::from_wgsl(wgsl).unwrap().to_spirv()
}
