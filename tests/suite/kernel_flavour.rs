//! What a user who launches Level Zero's output without anyspv relies on.

use anyspv::{Backend, Legalized, Module, Options, Target};

const SAXPY: &str = "
    struct Push { unread: u32, a: f32, shift: vec2<f32> }
    var<immediate> push: Push;
    @group(1) @binding(4) var<storage, read_write> y: array<f32>;
    @group(0) @binding(7) var<storage, read> x: array<f32>;
    @compute @workgroup_size(4)
    fn saxpy(@builtin(global_invocation_id) id: vec3<u32>) {
        y[id.x] += push.a * x[id.x] + push.shift[id.x % 2];
    }";

fn legalize(source: &str) -> Legalized {
    Module::from_wgsl(source).unwrap().legalize(&Target::level_zero(), &Options::new()).unwrap()
}

#[test]
fn arguments_are_pointers_then_used_constants_then_sizes() {
    let code = legalize(SAXPY);
    assert_eq!(code.slots().iter().map(|slot| slot.access.write).collect::<Vec<_>>(), [false, true]);
    assert_eq!(code.push_arguments().collect::<Vec<_>>(), [4..8, 8..16, 16..20, 20..24]);
    let mut sized: Vec<_> = code.sized_slots().map(|(slot, _)| slot).collect();
    sized.sort();
    assert_eq!(sized, [0, 1]);
}

#[test]
fn the_output_reads_back_with_the_modules_names_and_bounds() {
    let gpu = anyspv::open_backend(Backend::Cpu).unwrap();
    let kernel = gpu.load(&Module::from_words(legalize(SAXPY).spirv().unwrap()).unwrap()).unwrap();
    let (x, y) = (gpu.upload(&[1f32, 2.0, 3.0]).unwrap(), gpu.upload(&[10f32, 20.0, 30.0]).unwrap());
    let dispatch = kernel.bind("x", &x).bind("y", &y).push("a", 2f32).push_values("shift", [100f32, 200.0]);
    gpu.run(dispatch.groups(1)).unwrap();
    assert_eq!(y.to_vec().unwrap(), [112.0, 224.0, 136.0]);
}

#[test]
fn the_version_is_the_lowest_that_serves() {
    let sum = "@group(0) @binding(0) var<storage, read_write> x: u32;
        @compute @workgroup_size(8) fn sum() { x = subgroupAdd(x); }";
    assert_eq!([SAXPY, sum].map(|source| legalize(source).spirv().unwrap()[1]), [0x0001_0000, 0x0001_0300]);
}
