use crate::{Folder, SAXPY, spirv};

fn hex(wgsl: &str) -> String {
    spirv(wgsl).iter().map(|byte| format!("{byte:#04x} ")).collect()
}

/// An AmberScript whose shader `saxpy` is declared on lines 2 to 4.
fn amber(body: &str) -> String {
    format!("#!amber\nSHADER compute saxpy SPIRV-HEX\n{}\nEND\n{body}", hex(SAXPY))
}

/// The first line that `anyspv test` prints for a script.
fn verdict(script: &str) -> String {
    let folder = Folder::new();
    folder.write("s.amber", script);
    folder.write("three.txt", "1 2 # comment\n3");
    folder.write("three.bin", [1, 2, 3]);
    let output = folder.anyspv("test s.amber --backend cpu");
    let line = output.stdout.lines().next().unwrap_or_default().to_owned();
    output.ends(line.starts_with("FAIL").into());
    line
}

const PIPELINES: &str = "
    DEVICE_FEATURE shaderFloat64 # declared, never used
    SET ENGINE_DATA fence_timeout_ms 1000
    BUFFER a DATA_TYPE float DATA 2 END
    BUFFER x DATA_TYPE float SIZE 4 SERIES_FROM 1 INC_BY 0.5
    BUFFER y DATA_TYPE vec2<float> SIZE 2 FILL 10
    BUFFER z DATA_TYPE float SIZE 68 FILL -1
    BUFFER before DATA_TYPE vec2<float> SIZE 2 FILL 0
    PIPELINE compute first
      ATTACH saxpy ENTRY_POINT main \\
        SPECIALIZE 9 AS uint32 1
      SUBGROUP saxpy
        REQUIRED_SIZE 16
      END
      BIND BUFFER a AS push_constant
      BIND BUFFER x AS storage DESCRIPTOR_SET 0 BINDING 0
      BIND BUFFER y AS storage DESCRIPTOR_SET 0 BINDING 1
      BIND BUFFER a AS uniform DESCRIPTOR_SET 3 BINDING 3
    END
    DERIVE_PIPELINE second FROM first
      BIND BUFFER z AS storage_dynamic DESCRIPTOR_SET 0 BINDING 1 OFFSET 256 DESCRIPTOR_RANGE 8
    END
    REPEAT 3
      COPY y TO before
      RUN TIMED_EXECUTION first 1 1 1
    END
    RUN second 1 1 1
";

#[test]
fn each_expectation_passes_and_its_changed_twin_fails() {
    for (holds, fails) in [
        ("y IDX 0 EQ 16 19 22 25", "y IDX 0 EQ 16 19 22 25.00001"),
        ("before IDX 8 EQ 18 20", "before IDX 8 EQ 22 25"),
        ("z IDX 252 EQ -1 1 2 -1", "z IDX 252 EQ -1 1 2 3"),
        ("y IDX 0 NE 15", "y IDX 0 NE 16"),
        ("y IDX 0 LT 17", "y IDX 0 LT 16"),
        ("y IDX 0 LE 16", "y IDX 0 LE 15"),
        ("y IDX 0 GT 15", "y IDX 0 GT 16"),
        ("y IDX 0 GE 16", "y IDX 0 GE nan"),
        ("y IDX 0 TOLERANCE 0.1 10% EQ 16.05 20", "y IDX 0 TOLERANCE 0.1 10% EQ 16.5 20"),
        ("y IDX 0 TOLERANCE 1e9 EQ 0", "y IDX 0 TOLERANCE 1e9% EQ inf"),
        ("y IDX 12 EQ 25", "y IDX 12 EQ 25 0"),
        ("y EQ_BUFFER y", "y EQ_BUFFER before"),
        ("y RMSE_BUFFER before TOLERANCE 3.7", "y RMSE_BUFFER before TOLERANCE 3.6"),
    ] {
        assert_eq!(verdict(&amber(&format!("{PIPELINES}EXPECT {holds}"))), "PASS s.amber");
        let failure = verdict(&amber(&format!("{PIPELINES}EXPECT {fails}")));
        assert!(failure.starts_with("FAIL s.amber: line 32: "), "{fails}: {failure}");
    }
}

#[test]
fn buffers_are_laid_out_as_declared() {
    let script = "#!amber
        STRUCT inner
          uint32 first
          uint32[2] pair ARRAY_STRIDE 8
        END
        STRUCT outer STRIDE 32
          uint16 tag
          inner inner OFFSET 8
        END
        BUFFER structs DATA_TYPE outer DATA 1 2 3 4 END
        BUFFER words DATA_TYPE uint32 DATA 1 0 2 3 0 4 0 0 END
        EXPECT structs EQ_BUFFER words
        BUFFER spread DATA_TYPE int32[] STD140 DATA
          -1 0x10
        END
        BUFFER longs DATA_TYPE uint64 DATA 0xffffffff 0 16 0 END
        EXPECT spread EQ_BUFFER longs
        BUFFER text DATA_TYPE uint8 SIZE 3 FILE TEXT three.txt
        BUFFER binary DATA_TYPE R8_UINT SIZE 3 FILE BINARY three.bin
        EXPECT text EQ_BUFFER binary
        EXPECT text IDX 1 EQ 2 3
        BUFFER dark DATA_TYPE R8G8B8A8_UNORM SIZE 2 FILL 0
        BUFFER grey DATA_TYPE R8G8B8A8_UNORM WIDTH 2 HEIGHT 1 FILL 64
        EXPECT dark EQ_HISTOGRAM_EMD_BUFFER grey TOLERANCE 0.25";
    assert_eq!(verdict(script), "PASS s.amber");
    assert!(verdict(&script.replace("0.25", "0.24")).contains("is 0.25, above 0.24"));
    assert_eq!(verdict(&format!("\u{feff}{}", script.replace('\n', "\r\n"))), "PASS s.amber");
}

#[test]
fn vkscript_runs_under_either_extension() {
    let script = format!(
        "[require]\nVK_KHR_spirv_1_4\n[compute shader spirv hex]\n{}\n[test]
        uniform float 0 2
        ssbo 0 subdata vec3 0 1 2 3 \\
                              4 5 6
        ssbo 0:1 7
        compute entrypoint main
        compute 1 1 1
        probe ssbo float 0:1 0 == 2 4 6 0 8 10 12
        ssbo 0:1 subdata float 4 100
        uniform float 0 -1
        compute 1 1 1
        tolerance 1%
        probe ssbo float 1 0 ~= 1 98.9 3",
        hex(SAXPY)
    );
    assert_eq!(verdict(&script), "PASS s.amber");
    assert!(verdict(&script.replace("98.9", "99.1")).contains("has 98.0 at byte 4, expected about 99.1"));
    assert!(verdict(&format!("{script}\nclear")).contains("unknown command `clear`"));
}

#[test]
fn what_is_not_understood_fails_the_script() {
    for (body, cause) in [
        ("FROBNICATE", "line 5: unknown command `FROBNICATE`"),
        ("BUFFER b DATA_TYPE int32 SIZE 1 FILL 0 EXTRA", "unexpected `EXTRA`"),
        ("BUFFER b DATA_TYPE int32 DATA 1 2", "DATA has no END"),
        ("BUFFER b DATA_TYPE int32 DATA 1.5 END", "1.5 is not an integer"),
        ("BUFFER b DATA_TYPE mat4x4<double> SIZE 4000000000 FILL 0", "above the limit"),
        ("REPEAT 4000000000\nEND", "above the limit"),
        ("STRUCT s\nint8[4000000000] a\nEND", "above the limit"),
        ("EXPECT b IDX 0 EQ 1", "there is no buffer `b`"),
        ("PIPELINE graphics p\nEND", "`graphics` pipeline is not supported"),
        ("PIPELINE compute p\nATTACH saxpy\nEND\nRUN p 1 1 1", "no value for the constant `a`"),
    ] {
        let failure = verdict(&amber(body));
        assert!(failure.starts_with("FAIL s.amber: ") && failure.contains(cause), "{failure}");
    }
    assert!(verdict("").starts_with("FAIL"));
}

#[test]
fn a_folder_gives_a_line_for_each_script_and_the_totals() {
    let folder = Folder::new();
    folder.anyspv("test . --backend cpu").refuses("no .amber or .vkscript file");
    let sum = "enable subgroups; @group(0) @binding(0) var<storage, read_write> d: u32;
        @compute @workgroup_size(1) fn main() { d = subgroupAdd(d); }";
    folder.write("a.amber", amber(PIPELINES));
    folder.write("b.vkscript", "[test]\nssbo 0 subdata int 0 1\nprobe ssbo int 0 0 == 2");
    folder.write("c.vkscript", format!("[compute shader spirv hex]\n{}\n[test]\nssbo 0 8\ncompute 1 1 1", hex(sum)));
    let printed = folder.anyspv("test . --backend cpu --via vulkan1.1 --without subgroups").ends(1);
    let starts =
        ["PASS ./a.amber", "FAIL ./b.vkscript: line 3: ", "SKIP ./c.vkscript: ", "1 passed, 1 failed, 1 skipped"];
    assert!(
        printed.lines().count() == 4 && printed.lines().zip(starts).all(|(line, start)| line.starts_with(start)),
        "{printed}"
    );
}
