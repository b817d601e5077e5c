use std::fs;

use crate::{Folder, Output, SAXPY};

const RUN: &str = "run saxpy.wgsl --backend cpu --threads 4 --push a=2";

fn floats(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn npy(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

#[test]
fn runs_with_no_driver_and_no_outside_program() {
    let folder = Folder::new();
    let mut command = folder.command("run saxpy.wgsl --threads 4 --push a=2 --bind x=1,2,3,4 --bind y=10,20,30,40.5");
    command.env_clear().env("VK_DRIVER_FILES", folder.path("absent.json"));
    assert_eq!(Output::of(&mut command).ends(0), "y = 12.0 24.0 36.0 48.5\n");
}

#[test]
fn every_kind_of_input_gives_the_same_result() {
    let folder = Folder::new();
    folder.write("raw.bin", floats(&[1.0, 2.0, 3.0, 4.0]));
    folder.write("big.npy", npy(">f8", "(2, 2)", &[1.0f64, 2.0, 3.0, 4.0].map(f64::to_be_bytes).concat()));
    folder.write("ints.NPY", npy("<i8", "(4,)", &[1i64, 2, 3, 4].map(i64::to_le_bytes).concat()));
    folder.write("sheet.csv", "\u{feff}Inputs\r\n\r\nw;X\r\n9;1\r\n9;2\r\n;\r\n9;3\r\n9;4\r\n");
    folder.write("wide.txt", "\u{feff}1 2\n3 4\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    for x in ["raw.bin", "big.npy", "ints.NPY", "sheet.csv", "wide.txt", "[1,2,3e0,0x4]", "u32:0x3f800000,f32:2,3,4"] {
        assert_eq!(folder.anyspv(&format!("{RUN} --bind x={x} --out y")).ends(0), "y = 2.0 4.0 6.0 8.0\n", "{x}");
    }
}

#[test]
fn narrow_floats_are_read_and_shown_as_numbers() {
    let folder = Folder::new();
    let b = anyspv::builder::Builder::new("main", [4, 1, 1]);
    let (x, at) = (b.buffer::<half::bf16>("x"), b.global_id().x());
    b.buffer::<anyspv::E4M3>("y").set(at, x.get(at).saturating_cast::<anyspv::E4M3>());
    folder.write("narrow.spv", b.finish().unwrap().to_spirv());
    let run = "run narrow.spv --backend cpu --groups 1 --bind y=zeros:4 --out x --out y";
    let shown = "x = 260.0 0.30078125 -1000.0 inf\ny = 256.0 0.3125 -448.0 448.0\n";
    assert_eq!(folder.anyspv(&format!("{run} --bind x=259,0.3,-1000,inf --out x=x.npy")).ends(0), shown);
    // NumPy has no such type, so the file holds floats.
    assert!(fs::read(folder.path("x.npy")).unwrap().ends_with(&floats(&[260.0, 0.300_781_25, -1000.0, f32::INFINITY])));
    assert_eq!(folder.anyspv(&format!("{run} --bind x=x.npy")).ends(0), shown);
    folder.anyspv(&format!("{run} --bind x=e4m3:500,0")).refuses("500 does not fit the type e4m3");
}

#[test]
fn a_buffer_may_be_empty() {
    let run = format!("{RUN} --bind x=zeros:0 --bind y=zeros:0 --out y --json");
    assert_eq!(Folder::new().anyspv(&run).json(0)["outputs"]["y"], serde_json::json!([]));
}

#[test]
fn outputs_take_the_form_that_their_name_asks_for() {
    let folder = Folder::new();
    folder.write("y.npy", npy("<f4", "(2, 2)", &floats(&[0.5; 4])));
    let run = format!("{RUN} --bind 0:0=1,2,3,nan --bind y=y.npy --out y=y.npy --out y=y.csv --out x=x.bin --out y");
    assert_eq!(
        folder.anyspv(&format!("{run} --json")).json(0)["outputs"]["y"],
        serde_json::json!([2.5, 4.5, 6.5, "NaN"])
    );
    assert_eq!(folder.read("y.csv"), b"2.5\n4.5\n6.5\nNaN\n");
    assert_eq!(folder.read("x.bin"), floats(&[1.0, 2.0, 3.0, f32::NAN]));
    let saved = folder.read("y.npy");
    let saved = npyz::NpyFile::new(&saved[..]).unwrap();
    assert_eq!(saved.shape(), [2, 2]);
    assert_eq!(saved.into_vec::<f32>().unwrap()[..3], [2.5, 4.5, 6.5]);
    assert_eq!(folder.anyspv(&format!("{RUN} --bind x=1 --bind y=zeros:1 --out y=u32:")).ends(0), "y = 1073741824\n");
}

#[test]
fn constants_go_by_name_or_by_id() {
    let folder = Folder::new();
    let kernel = "
        struct Line { slope: i32, start: vec2i }
        var<immediate> line: Line;
        override width: u32;
        @id(7) override negate = false;
        @group(0) @binding(0) var<storage, read_write> out: array<i32>;
        @compute @workgroup_size(width) fn main(@builtin(local_invocation_index) i: u32) {
            out[i] = select(1, -1, negate) * (line.slope * i32(i) + line.start.y);
        }";
    folder.write("line.wgsl", kernel);
    let run = "run line.wgsl --backend cpu --groups 1 --push slope=10 --push start=0,5 --out out";
    assert_eq!(folder.anyspv(&format!("{run} --spec width=3 --spec 7=true")).ends(0), "out = -5 -15 -25\n");
    folder.anyspv(run).refuses("`width` has no default");
    folder.anyspv(&format!("{run} --spec depth=3")).refuses("`depth`");
}

#[test]
fn bad_arguments_are_named() {
    let folder = Folder::new();
    folder.write("comma.csv", "1,5;2\n");
    folder.write("complex.npy", npy("<c8", "(1,)", &[0; 8]));
    folder.write("other.csv", "id,value\n1,2\n");
    folder.write("odd.bin", [0; 6]);
    folder.write("blank.csv", "\r\n\r\n");
    for (arguments, cause) in [
        ("--bind y=1", "`x` (0:0) is not bound"),
        ("--bind z=1", "no binding `z`"),
        ("--bind x=1 --bind 0:0=2", "bound twice"),
        ("--bind x=1,two", "`two` is not a number"),
        ("--bind x=1,,2", "`` is not a number"),
        ("--bind x=u8:256", "256 does not fit the type u8"),
        ("--bind x=absent.bin", "cannot read absent.bin"),
        ("--bind x=comma.csv", "line 1: `1,5` is ambiguous"),
        ("--bind x=other.csv", "no column `x`; its columns are id, value"),
        ("--bind x=blank.csv", "holds no numbers"),
        ("--bind x=complex.npy", "'<c8'"),
        ("--bind x=odd.bin", "6 bytes end inside an element"),
        ("--bind x=zeros:99999999999", "above the limit"),
        ("--bind x=1 --bind y=1 --device nonesuch", "no device `nonesuch`"),
    ] {
        folder.anyspv(&format!("{RUN} {arguments}")).refuses(cause);
    }
    folder.write("fixed.wgsl", crate::SAXPY.replace("x: array<f32>", "x: array<f32, 4>"));
    folder.anyspv("run fixed.wgsl --backend cpu --groups 1 --push a=1 --bind x=1 --out y").refuses("at least 16 bytes");
}

#[test]
fn wrong_usage_has_status_two() {
    let folder = Folder::new();
    for arguments in [
        "",
        "run saxpy.wgsl",
        "run saxpy.wgsl --groups 1 --threads 1",
        "run saxpy.wgsl --groups 1,1,1,1",
        "run saxpy.wgsl --groups 1 --backend cuda",
        "legalize saxpy.wgsl --target metal",
        "legalize saxpy.wgsl --target wgsl --without int7",
    ] {
        assert_eq!(folder.anyspv(arguments).ends(2), "", "{arguments}");
    }
}

#[test]
fn a_missing_backend_is_an_error_and_no_fallback() {
    let folder = Folder::new();
    let mut command = folder.command("run saxpy.wgsl --backend vulkan --threads 1 --push a=1 --bind x=1 --out y");
    Output::of(command.env_clear().env("VK_DRIVER_FILES", folder.path("absent.json"))).refuses("no device");
}

#[test]
fn a_failed_run_leaves_every_output_as_it_was() {
    let folder = Folder::new();
    folder.write("kept.csv", "old");
    folder.anyspv(&format!("{RUN} --out y=kept.csv")).refuses("is not bound");
    folder
        .anyspv(&format!("{RUN} --bind x=1 --out y=kept.csv --out x=absent/x.bin"))
        .refuses("cannot write absent/x.bin");
    folder.write("endless.wgsl", crate::SAXPY.replace("if id.x <", "while id.x <"));
    let endless = "run endless.wgsl --backend cpu --threads 1 --push a=1 --bind x=1 --out y=kept.csv";
    folder.anyspv(&format!("{endless} --budget 1000")).refuses("stopped");
    folder.anyspv(&format!("{endless} --timeout 0.05")).refuses("--timeout");
    assert_eq!(folder.read("kept.csv"), b"old");
    assert_eq!(fs::read_dir(folder.path(".")).unwrap().count(), 3);
}

#[test]
fn what_a_kernel_prints_goes_to_stderr() {
    let folder = Folder::new();
    let body = SAXPY.replace("y[id.x] = a", "debugPrintf(\"x is %f\", x[id.x]); y[id.x] = a");
    folder.write("saxpy.wgsl", format!("enable wgpu_debug_printf; {body}"));
    let output = folder.anyspv(&format!("{RUN} --bind x=1.5 --bind y=1"));
    assert!(output.stderr.lines().any(|line| line == "x is 1.500000"), "{}", output.stderr);
    assert_eq!(output.ends(0), "y = 4.0\n");
}
