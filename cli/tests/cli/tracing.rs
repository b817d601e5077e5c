//! Watching the compiler work.

use crate::{Folder, Output};

const LEGALIZE: &str = "legalize saxpy.wgsl --target vulkan1.3";

fn titles(output: &Output) -> Vec<&str> {
    output.stderr.lines().filter_map(|line| line.strip_prefix("// after ")).collect()
}

#[test]
fn print_after_shows_the_named_passes_in_order_and_leaves_stdout_alone() {
    let folder = Folder::new();
    let output = folder.anyspv(&format!("{LEGALIZE} --print-after emulate_int64,inline"));
    assert_eq!(titles(&output), ["inline", "emulate_int64, which had nothing to do"]);
    assert_eq!(output.stderr.matches("entry \"main\"").count(), 2);
    assert_eq!(output.ends(0), folder.anyspv(LEGALIZE).ends(0));
}

#[test]
fn print_after_all_shows_only_the_passes_that_ran() {
    let output = Folder::new().anyspv(&format!("{LEGALIZE} --print-after all"));
    let titles = titles(&output);
    assert!(titles[0] == "read" && titles.contains(&"guard_bounds"), "{titles:?}");
    assert!(!titles.iter().any(|title| title.starts_with("emulate_int64")), "{titles:?}");
}

#[test]
fn an_unknown_pass_is_wrong_usage() {
    let output = Folder::new().anyspv(&format!("{LEGALIZE} --print-after guard_bound"));
    assert!(output.stderr.contains("guard_bounds"), "{}", output.stderr);
    output.ends(2);
}

#[test]
fn rust_log_shows_the_time_of_each_pass() {
    let folder = Folder::new();
    let log = |filter| Output::of(folder.command(LEGALIZE).env("RUST_LOG", filter)).stderr;
    let times = log("spirv_core::pipeline=debug");
    for pass in ["front", "inline", "guard_bounds", "back"] {
        assert!(times.contains(&format!("pass=\"{pass}\" time=")), "{times}");
    }
    assert_eq!(log("warn"), "");
    assert!(log("spirv_core=loud").starts_with("warning: RUST_LOG is ignored"));
}
