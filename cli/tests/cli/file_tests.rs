//! The files of `tests/files`. Each is a module whose comments hold a command, and then what that must give.
//!
//! With `ANYSPV_BLESS` set, what it gives is written into the file. `cargo xtask bless` does so.

use std::fs;
use std::path::Path;

use crate::{Folder, Output};

const COMMAND: &str = "anyspv legalize ";
const EXPECTED: &str = "Expected:";

/// The IR after the first run of the pass that `--print-after` names, or without that flag the code.
fn result(path: &Path, flags: &str) -> String {
    let folder = Folder::new();
    let file = if flags.contains("--target wgsl") { "out.wgsl" } else { "out.spvasm" };
    let output = Output::of(folder.command(&format!("legalize {flags} --validate -o {file}")).arg(path));
    assert_eq!(output.status, 0, "{}: {}", path.display(), output.stderr);
    if !flags.contains("--print-after") {
        return String::from_utf8(folder.read(file)).unwrap();
    }
    let mut dumps = output.stderr.split("// after ").filter_map(|dump| dump.split_once('\n'));
    let first = dumps.find(|(title, _)| !title.contains("nothing to do"));
    first.unwrap_or_else(|| panic!("{}: the pass never ran", path.display())).1.to_owned()
}

/// The file as it would be with the present result.
fn refreshed(path: &Path, text: &str) -> String {
    let mark = if path.extension().unwrap() == "spvasm" { ";" } else { "//" };
    let flags = text.lines().find_map(|line| line.strip_prefix(mark)?.trim().strip_prefix(COMMAND));
    let flags = flags.unwrap_or_else(|| panic!("{} has no comment that starts with `{COMMAND}`", path.display()));
    let heading = format!("{mark} {EXPECTED}\n");
    let mut new = format!("{}\n\n{heading}", text.split(&heading).next().unwrap().trim_end());
    for line in result(path, flags).trim_end().lines() {
        new += format!("{mark} {line}").trim_end();
        new += "\n";
    }
    new
}

#[test]
fn each_file_gives_what_it_expects() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/files");
    let paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty());
    let mut failures = Vec::new();
    for path in paths {
        let old = fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
        let new = refreshed(&path, &old);
        if new == old {
            continue;
        }
        if std::env::var_os("ANYSPV_BLESS").is_some() {
            fs::write(&path, new).unwrap();
            continue;
        }
        let same = old.lines().zip(new.lines()).take_while(|(old, new)| old == new).count();
        let [expected, found] = [&old, &new].map(|text| text.lines().nth(same).unwrap_or("the end"));
        failures.push(format!("{}:{}\n  expected {expected}\n  found    {found}", path.display(), same + 1));
    }
    assert!(failures.is_empty(), "{}\nif the change is meant, run `cargo xtask bless`", failures.join("\n"));
}
