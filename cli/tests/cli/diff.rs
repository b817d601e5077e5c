use crate::Folder;

fn kernel(body: &str) -> Folder {
    let folder = Folder::new();
    let source = format!(
        "@group(0) @binding(0) var<storage, read_write> out: array<u32>;
         @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {{
             {body}
         }}"
    );
    folder.write("kernel.wgsl", source);
    folder
}

#[test]
fn every_device_agrees_on_a_correct_kernel() {
    let folder = Folder::new();
    let document = folder.anyspv("diff saxpy.wgsl --threads 2 --push a=2 --bind x=1,2 --bind y=5,6 --json").json(0);
    assert_eq!(document["reference"]["outputs"]["y"], serde_json::json!([7.0, 10.0]));
    let devices = folder.anyspv("devices --check --json").json(0);
    let rows = document["devices"].as_array().unwrap();
    assert_eq!(rows.len(), devices["devices"].as_array().unwrap().len());
    assert!(rows.iter().all(|row| row["result"] == "agrees" && row["worst_ulps"] == 0), "{document}");
}

#[test]
fn a_race_is_reported_with_its_variable_and_line() {
    let document =
        kernel("out[0] += i;").anyspv("diff kernel.wgsl --backend cpu --threads 64 --out out --json").json(1);
    let finding = &document["findings"][0];
    assert_eq!(
        (&finding["kind"], &finding["variable"], &finding["line"]),
        (&"data race".into(), &"out".into(), &3.into())
    );
}

#[test]
fn reliance_on_the_subgroup_size_is_a_difference() {
    let folder = kernel("out[i] = subgroupAdd(1u);");
    let table = folder.anyspv("diff kernel.wgsl --backend cpu --threads 64 --out out").ends(1);
    assert!(table.contains("out[0] is 8, not 32") && table.contains("relies on the subgroup size"), "{table}");
}
