//! Images on the command line.

use std::io::Cursor;

use png::{BitDepth, ColorType};
use serde_json::json;

use crate::Folder;

const RUN: &str = "run copy.wgsl --backend cpu";

/// A folder with `copy.wgsl`, which copies a texture of `scalar` into a storage image of `format`.
fn copying(scalar: &str, format: &str) -> Folder {
    let folder = Folder::new();
    let source = format!(
        "@group(0) @binding(0) var src: texture_2d<{scalar}>;
         @group(0) @binding(1) var dst: texture_storage_2d<{format}, write>;
         @compute @workgroup_size(4, 4) fn main(@builtin(global_invocation_id) id: vec3u) {{
             textureStore(dst, id.xy, textureLoad(src, id.xy, 0));
         }}"
    );
    folder.write("copy.wgsl", source);
    folder
}

/// A row of two pixels. A palette's are a clear red and an opaque blue.
fn encode(colour: ColorType, depth: BitDepth, row: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, 2, 1);
    encoder.set_color(colour);
    encoder.set_depth(depth);
    if colour == ColorType::Indexed {
        encoder.set_palette(&[255, 0, 0, 0, 0, 255][..]);
        encoder.set_trns(&[0][..]);
    }
    encoder.write_header().unwrap().write_image_data(row).unwrap();
    file
}

fn decode(file: Vec<u8>) -> ([u32; 2], ColorType, BitDepth, Vec<u8>) {
    let mut reader = png::Decoder::new(Cursor::new(file)).read_info().unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    let frame = reader.next_frame(&mut bytes).unwrap();
    ([frame.width, frame.height], frame.color_type, frame.bit_depth, bytes)
}

fn npy(dtype: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

#[test]
fn every_kind_of_png_is_read() {
    let folder = copying("f32", "rgba16unorm");
    let cases: [(_, _, &[u8], _); 7] = [
        (ColorType::Grayscale, BitDepth::Two, &[0b0111_0000], "21845 21845 21845 65535 65535 65535 65535 65535"),
        (ColorType::Grayscale, BitDepth::Sixteen, &[1, 2, 0, 3], "258 258 258 65535 3 3 3 65535"),
        (ColorType::GrayscaleAlpha, BitDepth::Eight, &[1, 2, 3, 0], "257 257 257 514 771 771 771 0"),
        (ColorType::Indexed, BitDepth::One, &[0b0100_0000], "65535 0 0 0 0 0 65535 65535"),
        (ColorType::Rgb, BitDepth::Eight, &[1, 2, 3, 4, 5, 6], "257 514 771 65535 1028 1285 1542 65535"),
        (ColorType::Rgba, BitDepth::Eight, &[1, 2, 3, 4, 5, 6, 7, 8], "257 514 771 1028 1285 1542 1799 2056"),
        (ColorType::Rgb, BitDepth::Sixteen, &[0, 1, 0, 2, 0, 3, 1, 0, 2, 0, 3, 0], "1 2 3 65535 256 512 768 65535"),
    ];
    for (colour, depth, row, expected) in cases {
        folder.write("in.png", encode(colour, depth, row));
        let printed = folder.anyspv(&format!("{RUN} --bind src=in.png --out dst")).ends(0);
        assert_eq!(printed, format!("dst = {expected}\n"), "{colour:?}, {depth:?}");
    }
}

#[test]
fn a_png_is_saved_with_the_channels_and_the_depth_of_its_format() {
    let cases: [(_, _, _, &[u8]); 4] = [
        ("bgra8unorm", ColorType::Rgba, BitDepth::Eight, &[255, 51, 0, 255, 0, 0, 255, 0]),
        ("r8unorm", ColorType::Grayscale, BitDepth::Eight, &[255, 0]),
        ("rg8unorm", ColorType::Rgb, BitDepth::Eight, &[255, 51, 0, 0, 0, 0]),
        ("r32float", ColorType::Grayscale, BitDepth::Sixteen, &[255, 255, 0, 0]),
    ];
    for (format, colour, depth, bytes) in cases {
        let folder = copying("f32", format);
        folder.anyspv(&format!("{RUN} --bind src=rgba32f:2x1:7,0.2,0,1,-1,0,1,0 --out dst=out.png")).ends(0);
        assert_eq!(decode(folder.read("out.png")), ([2, 1], colour, depth, bytes.to_vec()), "{format}");
    }
}

#[test]
fn arrays_keep_their_shape_and_their_values() {
    let folder = copying("f32", "rgba8unorm");
    folder.write("in.npy", npy("|u1", "(1, 2, 3)", &[1, 2, 3, 4, 5, 6]));
    folder.anyspv(&format!("{RUN} --bind src=in.npy --out dst=out.npy")).ends(0);
    let saved = folder.read("out.npy");
    assert!(String::from_utf8_lossy(&saved).contains("(1, 2, 4") && saved.ends_with(&[1, 2, 3, 255, 4, 5, 6, 255]));

    folder.write("in.npy", npy("<f8", "(2, 1)", &[0.2f64, 1.0].map(f64::to_le_bytes).concat()));
    for format in ["", "r16unorm:"] {
        let printed = folder.anyspv(&format!("{RUN} --bind src={format}in.npy --out dst")).ends(0);
        assert_eq!(printed, "dst = 51 0 0 255 255 0 0 255\n");
    }
}

#[test]
fn samplers_layers_and_levels_are_given_by_flags() {
    let folder = Folder::new();
    let source = "@group(0) @binding(0) var src: texture_2d_array<f32>;
        @group(0) @binding(1) var edge: sampler;
        @group(0) @binding(2) var<storage, read_write> out: f32;
        @compute @workgroup_size(1) fn main() { out = textureSampleLevel(src, edge, vec2f(1.0, 0.5), 1, 0).r; }";
    folder.write("look.wgsl", source);
    let look = "run look.wgsl --backend cpu --groups 1 --out out --bind src=r32f:2x1:1,2 --bind src=r32f:2x1:4,8";
    for (flags, expected) in [
        ("", "8.0"),
        ("--sampler edge=repeat/clamp", "6.0"),
        ("--bind edge=nearest,repeat", "4.0"),
        ("--sampler edge=border-white", "4.5"),
        ("--sampler edge=levels:1..1 --bind src=r32f:1x1x2:16,32", "32.0"),
    ] {
        assert_eq!(folder.anyspv(&format!("{look} {flags}")).ends(0), format!("out = {expected}\n"), "{flags}");
    }
    folder.anyspv(&format!("{look} --sampler edge=cubic")).refuses("`cubic` is no setting of a sampler");
    folder.anyspv(&format!("{look} --sampler src=linear")).refuses("has no sampler");
}

#[test]
fn what_does_not_fit_is_refused_and_leaves_no_file() {
    let folder = copying("i32", "r32sint");
    let colours = encode(ColorType::Rgb, BitDepth::Eight, &[1, 2, 3, 4, 5, 200]);
    folder.write("cut.png", &colours[..colours.len() - 20]);
    folder.write("in.png", colours);
    folder.write("in.npy", npy("|u1", "(1, 1, 5)", &[0; 5]));
    for (flags, cause) in [
        ("--bind src=cut.png", "cut.png is not a whole PNG file"),
        ("--bind src=r32i:in.png", "it has colours, but r32sint has one channel"),
        ("--bind src=rgba8i:in.png", "its sample 255 does not fit rgba8sint"),
        ("--bind src=rgba8:in.png", "holds floats, not signed integers"),
        ("--bind src=in.npy", "1 to 4 channels"),
        ("--bind src=photo.jpg", "an image takes a .png or .npy file"),
        ("--bind src=r32i:2x2:1,2,3", "4 texels of r32sint take 4 numbers, not 3"),
        ("--bind src=zeros:0x4", "at least 1"),
        ("--bind src=in.png --bind src=in.png", "neither the next layer nor the next level"),
        ("--bind src=r32i:1x1:-5", "a PNG file cannot hold the -5 at (0, 0).r"),
    ] {
        folder.anyspv(&format!("{RUN} {flags} --out dst=out.png")).refuses(cause);
        assert!(!folder.path("out.png").exists());
    }
    folder.anyspv(&format!("{RUN} --bind src=in.png --out dst=out.jpg")).refuses("an image cannot be saved as .jpg");
    folder.anyspv(&format!("{RUN} --out dst=out.png")).ends(2);
    folder.anyspv("run saxpy.wgsl --threads 1 --bind x=in.png").refuses("in.png is a picture");
}

#[test]
fn the_blur_of_the_readme_agrees_on_every_device() {
    let folder = Folder::new();
    folder.write("blur.wgsl", include_str!("../../../examples/blur.wgsl"));
    folder.write("in.png", encode(ColorType::Grayscale, BitDepth::Eight, &[0, 255]));
    let document = folder.anyspv("diff blur.wgsl --bind src=in.png --out dst --json").json(0);
    // The centre has 0.2707 of a row's weight, and each side 0.3647.
    assert_eq!(document["reference"]["outputs"]["dst"], json!([93, 93, 93, 255, 162, 162, 162, 255]));
}

#[test]
fn diff_draws_where_runs_differ() {
    let folder = Folder::new();
    let source = "@group(0) @binding(0) var dst: texture_storage_2d<r8unorm, write>;
        @compute @workgroup_size(3) fn main(@builtin(local_invocation_index) x: u32, @builtin(subgroup_size) size: u32) {
            textureStore(dst, vec2(x, 0), vec4f(array(255, 100 + f32(size == 8), f32(size))[x] / 255));
        }";
    folder.write("size.wgsl", source);
    let diff = "diff size.wgsl --backend cpu --bind dst=zeros:3x1 --picture where.png";
    let table = folder.anyspv(diff).ends(1);
    assert!(table.contains("dst(2, 0).r is 8, not 32") && !table.contains("dst(1, 0)"), "{table}");
    assert_eq!(decode(folder.read("where.png")).3, [128, 128, 128, 50, 50, 50, 255, 0, 0]);
    assert!(folder.anyspv(&format!("{diff} --steps 0")).ends(1).contains("dst(1, 0).r is 101, not 100"));
    let no_image = "diff saxpy.wgsl --threads 1 --push a=1 --bind x=1 --bind y=1 --picture where.png";
    folder.anyspv(no_image).refuses("needs a kernel that writes an image");
}

#[test]
fn inspect_and_legalize_say_what_to_bind() {
    let folder = copying("f32", "r8unorm");
    assert!(folder.anyspv("inspect copy.wgsl").ends(0).contains("2D storage image, r8unorm"));
    let image = &folder.anyspv("inspect copy.wgsl --json").json(0)["entry_points"][0]["bindings"][1]["image"];
    assert_eq!((&image["class"], &image["format"]), (&json!("storage"), &json!("r8unorm")));

    // Browsers cannot write that format.
    let table = folder.anyspv("legalize copy.wgsl --target wgsl").ends(0);
    assert!(table.contains("the texels of dst") && table.contains("the layout of dst at 0"), "{table}");
    let entries = |flags: &str| {
        let document = folder.anyspv(&format!("legalize copy.wgsl --target wgsl --json {flags}")).json(0);
        document["image_table"].as_array().unwrap().len()
    };
    assert_eq!([entries(""), entries("--format src=rgba16unorm")], [1, 2]);
    folder.anyspv("legalize copy.wgsl --target wgsl --format sky=r8").refuses("sky");
}
