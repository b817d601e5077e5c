//! The program when memory or disk runs short, or a signal arrives.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use signal_hook::consts::{SIGINT, SIGXFSZ};

use crate::{Folder, Output};

const RUN: &str = "run saxpy.wgsl --backend cpu --threads 1 --push a=2";

fn limited(folder: &Folder, limit: &str, arguments: &str) -> Command {
    let mut command = Command::new("sh");
    command.args([
        "-c",
        &format!("ulimit -c 0 && ulimit {limit} && exec \"$0\" {arguments}"),
        env!("CARGO_BIN_EXE_anyspv"),
    ]);
    // glibc would reserve 64 MiB of addresses for each thread, and there is a thread for each core.
    command.current_dir(folder.path(".")).env("MALLOC_ARENA_MAX", "1");
    command
}

fn file_count(folder: &Folder) -> usize {
    fs::read_dir(folder.path(".")).unwrap().count()
}

#[test]
fn a_small_module_needs_little_address_space() {
    let folder = Folder::new();
    Output::of(&mut limited(&folder, "-v 250000", "legalize saxpy.wgsl --target vulkan1.1")).ends(0);
}

#[test]
fn a_buffer_that_does_not_fit_is_an_error() {
    let folder = Folder::new();
    let arguments = format!("{RUN} --bind x=zeros:268435456 --out y");
    Output::of(&mut limited(&folder, "-v 1000000", &arguments)).refuses("out of memory");
}

#[test]
fn zeros_are_held_only_by_the_device() {
    let folder = Folder::new();
    let arguments = format!("{RUN} --bind x=zeros:268435456 --out y");
    assert_eq!(Output::of(&mut limited(&folder, "-v 2000000", &arguments)).ends(0), "y = 0.0\n");
}

#[test]
fn a_file_that_outgrows_its_limit_leaves_nothing() {
    let folder = Folder::new();
    let status =
        limited(&folder, "-f 1", &format!("{RUN} --bind x=zeros:4096 --out y --out x=x.bin")).status().unwrap();
    assert_eq!(status.signal(), Some(SIGXFSZ));
    assert_eq!(file_count(&folder), 1);
}

#[test]
fn ctrl_c_while_saving_leaves_the_old_file_and_no_other() {
    let folder = Folder::new();
    folder.write("x.csv", "old");
    // So many numbers take seconds to print.
    let mut child = folder.command(&format!("{RUN} --bind x=zeros:30000000 --out y --out x=x.csv")).spawn().unwrap();
    while file_count(&folder) == 2 {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
    assert_eq!(child.wait().unwrap().signal(), Some(SIGINT));
    assert_eq!((file_count(&folder), folder.read("x.csv")), (2, b"old".to_vec()));
}

#[test]
fn a_kernel_that_never_ends_does_not_keep_the_process_alive() {
    let folder = Folder::new();
    folder.write(
        "spin.wgsl",
        "@group(0) @binding(0) var<storage, read_write> x: array<atomic<u32>, 2>;
        @compute @workgroup_size(1) fn main() { while atomicLoad(&x[0]) == 0u { atomicXor(&x[1], 1u); } }",
    );
    let backends = std::env::var("ANYSPV_BACKENDS").unwrap_or("cpu".into());
    for backend in backends.split_terminator(',') {
        let mut command = Command::new("timeout");
        command.args(["60", env!("CARGO_BIN_EXE_anyspv"), "run", "spin.wgsl", "--backend", backend]);
        command.args(["--timeout", "0.5", "--groups", "1", "--bind", "x=0,0"]).current_dir(folder.path("."));
        Output::of(&mut command).refuses("see --timeout");
    }
}
