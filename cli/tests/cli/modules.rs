//! `inspect`, `legalize`, and reading a module.

use serde_json::json;

use crate::{Folder, Output, SAXPY, spirv};

#[test]
fn inspect_shows_the_interface() {
    let document = Folder::new().anyspv("--json inspect saxpy.wgsl").json(0);
    let entry = &document["entry_points"][0];
    assert_eq!(entry["workgroup_size"], json!([64, 1, 1]));
    let y = &entry["bindings"][1];
    assert_eq!(json!([y["names"][0], y["access"], y["element"], y["stride"]]), json!(["y", "read-write", "f32", 4]));
    assert_eq!(entry["push_constants"][0]["name"], "a");
}

#[test]
fn inspect_shows_members_with_their_offsets() {
    let folder = Folder::new();
    let source =
        "struct Body { mass: f32, position: vec3f } @group(0) @binding(0) var<storage, read_write> all: array<Body>;
        @compute @workgroup_size(1) fn main() { all[0].mass = 1; }";
    folder.write("bodies.wgsl", source);
    let document = folder.anyspv("--json inspect bodies.wgsl").json(0);
    let expected = json!({"name": "position", "element": "f32", "offset": 16, "size": 12});
    assert_eq!(document["entry_points"][0]["bindings"][0]["members"][1], expected);
    let text = folder.anyspv("inspect bodies.wgsl").ends(0);
    assert!(text.lines().any(|line| line.split_whitespace().eq(["0:0", "position", "f32", "16", "12"])), "{text}");
}

#[test]
fn legalized_code_runs_and_is_the_same_each_time() {
    let folder = Folder::new();
    folder.write("saxpy.spv", spirv(SAXPY));
    for name in ["a.spv", "b.spv"] {
        folder.anyspv(&format!("legalize saxpy.spv --target vulkan1.1 -o {name}")).ends(0);
    }
    assert_eq!(folder.read("a.spv"), folder.read("b.spv"));
    let run = "run a.spv --backend cpu --threads 2 --push 0=3 --bind 0:0=f32:1,2 --out 0:1=f32:";
    assert_eq!(folder.anyspv(run).ends(0), "0:1 = 3.0 6.0\n");
}

#[test]
fn a_damaged_module_gives_one_error_and_leaves_the_output_alone() {
    let folder = Folder::new();
    let module = spirv(SAXPY);
    folder.write("short.spv", &module[..module.len() / 2]);
    folder.write("text.spv", "not a module");
    folder.write("empty.spv", "");
    folder.write("typo.wgsl", "\n  fn main( {}");
    folder.write("library.wgsl", "fn main() {}");
    folder.write("out.spv", "old");
    for (name, cause) in [
        ("short.spv", "truncated"),
        ("text.spv", "not SPIR-V"),
        ("empty.spv", "not SPIR-V"),
        ("absent.spv", "cannot read absent.spv"),
        ("typo.wgsl", "line 2, column 12"),
        ("library.wgsl", "no entry point"),
    ] {
        folder.anyspv(&format!("legalize {name} --target vulkan1.3 -o out.spv")).refuses(cause);
    }
    assert_eq!(folder.read("out.spv"), b"old");
}

#[test]
fn a_missing_compiler_is_named() {
    let folder = Folder::new();
    for (name, program) in [("a.comp", "`glslang`"), ("a.spvasm", "`spirv-as`")] {
        folder.write(name, "");
        Output::of(folder.command(&format!("inspect {name}")).env("PATH", folder.path("."))).refuses(program);
    }
}

#[test]
fn with_lets_the_code_rely_on_a_feature() {
    let legalize = |arguments: &str| Folder::new().anyspv(&format!("legalize saxpy.wgsl --json {arguments}"));
    assert_eq!(legalize("--target vulkan1.3 --with robust-buffers").json(0)["features"], json!(["robust-buffers"]));
    legalize("--target wgsl --with robust-buffers").refuses("cannot use `robust-buffers`");
    legalize("--target wgsl --with int64 --without int64").refuses("both");

    let folder = Folder::new();
    let square =
        "@group(0) @binding(0) var<storage, read_write> x: u64; @compute @workgroup_size(1) fn main() { x *= x; }";
    folder.write("square.wgsl", square);
    let features =
        |with| folder.anyspv(&format!("legalize square.wgsl --json --target wgsl {with}")).json(0)["features"].take();
    assert_eq!([features(""), features("--with int64")], [json!([]), json!(["int64"])]);
}

#[test]
fn level_zero_s_arguments_are_listed_in_order() {
    let document = Folder::new().anyspv("legalize saxpy.wgsl --target levelzero --json").json(0);
    // The sizes come in the order in which the code first needs them, and it asks for the length of `y` first.
    assert_eq!(
        document["arguments"],
        json!([
            {"kind": "pointer", "slot": 0},
            {"kind": "pointer", "slot": 1},
            {"kind": "value", "name": "a", "offset": 0, "size": 4},
            {"kind": "size", "slot": 1, "offset": 4, "size": 4},
            {"kind": "size", "slot": 0, "offset": 8, "size": 4},
        ])
    );
}

#[test]
fn drawing_stages_are_inspected_and_legalized_but_not_run() {
    let folder = Folder::new();
    let vertex = "layout(location = 0) out float value; void main() { value = gl_PointSize = gl_BaseVertex; }";
    let fragment = "layout(location = 0) flat in float value; layout(location = 0) out vec4 colour;
        void main() { colour = vec4(value); }";
    folder.write("a.vert", format!("#version 460\n{vertex}"));
    folder.write("a.frag", format!("#version 460\n{fragment}"));
    let entry = &folder.anyspv("inspect a.frag --json").json(0)["entry_points"][0];
    assert_eq!((&entry["stage"], &entry["inputs"][0]["interpolation"]), (&"fragment".into(), &"flat".into()));
    folder.anyspv("legalize a.vert --target wgsl").refuses("--drop-point-size");
    let flags = "--drop-point-size --flip-y false --feeds a.frag --validate --json";
    let report = folder.anyspv(&format!("legalize a.vert --target wgsl -o a.wgsl {flags}")).json(0);
    assert_eq!(report["draw_constants"], serde_json::json!([{"builtin": "BaseVertex", "offset": 0}]));
    assert!(!report["changes"].to_string().contains("Y negated"));
    assert!(String::from_utf8(folder.read("a.wgsl")).unwrap().contains("@location(0) @interpolate(flat) value"));
    folder.anyspv("run a.frag --threads 1").refuses("a render pipeline of your own");

    folder.write("both.wgsl", "@vertex fn v() -> @builtin(position) vec4f { return vec4f(); } @fragment fn f() {}");
    folder.anyspv("legalize both.wgsl --target vulkan1.1").refuses("`v` (vertex), `f` (fragment)");
    assert_eq!(
        folder.anyspv("legalize both.wgsl --target vulkan1.1 --stage fragment --json").json(0)["entry_point"],
        "f"
    );
}
