//! Draws the cases, and shows that the renderer tells a wrong pixel.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// `None` without a device that can draw, unless `ANYSPV_BACKENDS` says that there must be one.
fn draw(files: &[PathBuf]) -> Option<Output> {
    let output = Command::new(env!("CARGO_BIN_EXE_anyspv-draw")).args(files).output().unwrap();
    let is_required =
        std::env::var("ANYSPV_BACKENDS").is_ok_and(|list| list.contains("vulkan") && list.contains("wgpu"));
    if output.status.code() == Some(3) && !is_required {
        eprintln!("not drawing: {}", String::from_utf8_lossy(&output.stderr));
        return None;
    }
    Some(output)
}

fn text(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned()
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("cases")
}

#[test]
fn drawing_gives_every_case_its_pixels() {
    let files: Vec<_> = std::fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path()).collect();
    let Some(output) = draw(&files) else { return };
    let text = text(&output);
    assert!(output.status.success() && !text.contains("Validation"), "{text}");
    let agree = |line: &&str| ["three ways", "our two", "vulkan's two"].iter().any(|verdict| line.starts_with(verdict));
    assert_eq!(text.lines().filter(agree).count(), files.len(), "{text}");
}

#[test]
fn drawing_fails_on_a_wrong_pixel_and_on_stages_that_do_not_link() {
    let scratch = tempfile::tempdir().unwrap();
    let changed = |name: &str, from: &str, to: &str| {
        let (case, path) = (std::fs::read_to_string(folder().join(name)).unwrap(), scratch.path().join(name));
        assert!(case.contains(from));
        std::fs::write(&path, case.replace(from, to)).unwrap();
        path
    };
    let wrong = changed("derivatives.draw", "= 6.5 4.5", "= 6.5 4.75");
    // Unless it is told, the vertex shader cannot know that its output is read as flat.
    let unlinked = changed("stages-that-disagree.draw", "\nfeeds\n", "\n");
    let Some(output) = draw(&[wrong, unlinked]) else { return };
    let text = text(&output);
    assert_eq!(output.status.code(), Some(1), "{text}");
    assert!(text.contains("colour 0 at (4, 6) is [6.5, 4.5, 10.0, 5.0]") && text.contains("2 failed"), "{text}");
}
