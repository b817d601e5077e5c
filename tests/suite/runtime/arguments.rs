//! Binding, push constants and dispatch sizes.

use anyspv::{Feature, Module, Options};

use super::{AXPY, assert_refused, axpy, load, on_each_device};

#[test]
fn arguments_go_by_name_or_by_place() {
    on_each_device(|gpu| {
        let kernel = load(gpu, AXPY);
        let (x, y) = (gpu.upload(&[1, 2, 3])?, gpu.upload(&[10, 20, 30])?);
        gpu.run(axpy(&kernel, 2, &x, &y))?;
        gpu.run(kernel.bind(0, &x).bind("1:2", &y).push(0, 100).groups(1))?;
        gpu.run(axpy(&kernel, 7, &x, &y).push_bytes("a", &1000u32.to_le_bytes()))?;
        gpu.run(kernel.bind("x", &x).bind("y", &y).push_block(&10_000u32.to_le_bytes()).groups([1, 1]))?;
        assert_eq!(y.to_vec()?, [11_112, 22_224, 33_336]);
        Ok(())
    });
}

#[test]
fn each_mistake_is_named() {
    on_each_device(|gpu| {
        let kernel = load(gpu, AXPY);
        let (x, y) = (gpu.upload(&[1u32])?, gpu.upload(&[5u32])?);
        let good = || axpy(&kernel, 1, &x, &y);
        let mistakes = [
            (kernel.bind("x", &x).push("a", 1).groups(1), "binding `y` (1:2) is not bound"),
            (good().bind("z", &x), "no binding `z`; it has `x` (0:0), `y` (1:2)"),
            (good().bind_array("x", [&x, &x]), "binding `x` (0:0) takes 1 buffer, not 2"),
            (kernel.bind("x", &x).bind("y", &y).groups(1), "push constant `a` is not given"),
            (kernel.bind("x", &x).bind("y", &y).push_block(&[1, 0]).groups(1), "push constant `a` is not given"),
            (good().push("b", 1), "no push constant `b`; it has `a`"),
            (good().push("a", 1.5), "push constant `a`: 1.5 does not fit the type u32"),
            (good().push("a", 1u64 << 32), "4294967296 does not fit"),
            (good().push_values("a", [1, 2]), "it takes 1 value, not 2"),
            (good().push_bytes("a", &[1]), "it takes 4 bytes, not 1"),
            (kernel.bind("x", &x).bind("y", &y).push("a", 1), "the dispatch has no size"),
            (good().groups([1, -1]), "along y is negative"),
            (good().groups(1u64 << 32), "workgroups along x is 4294967296"),
        ];
        for (dispatch, words) in mistakes {
            assert_refused(gpu.run(dispatch), words);
        }
        if gpu.info().target.limits.storage_alignment > 4 {
            let odd = gpu.buffer::<u32>(2)?.slice(1..)?;
            assert_refused(gpu.run(good().bind("x", &odd)), "the range for binding `x` (0:0) starts at byte 4");
        }
        let limit = gpu.info().target.limits.storage_binding_size as usize;
        if limit <= 128 << 20 {
            assert_refused(gpu.run(good().bind("x", &gpu.buffer::<u8>(limit + 4)?)), "size in bytes of binding `x`");
        }
        assert_eq!(y.to_vec()?, [5]);
        Ok(())
    });
}

#[test]
fn a_range_is_all_that_a_kernel_sees() {
    on_each_device(|gpu| {
        let kernel = load(gpu, AXPY);
        let (x, y) = (gpu.upload(&[1; 200])?, gpu.buffer(200)?);
        gpu.run(axpy(&kernel, 9, &x, &y.slice(64..67)?).threads(200))?;
        let expected: Vec<u32> = (0..200).map(|index| if (64..67).contains(&index) { 9 } else { 0 }).collect();
        assert_eq!(y.to_vec()?, expected);
        Ok(())
    });
}

#[test]
fn empty_buffers_and_empty_dispatches_do_nothing() {
    on_each_device(|gpu| {
        let kernel = load(gpu, AXPY);
        let (empty, full) = (gpu.upload::<u32>(&[])?, gpu.upload(&[7, 8])?);
        gpu.run(axpy(&kernel, 1, &empty, &empty))?;
        gpu.run(axpy(&kernel, 1, &empty, &full))?;
        gpu.run(axpy(&kernel, 1, &full, &empty).groups(1))?;
        gpu.run(axpy(&kernel, 1, &full, &full.slice(1..1)?).groups(1))?;
        gpu.run(axpy(&kernel, 1, &full, &full).groups([1, 0, 1]))?.wait(std::time::Duration::MAX)?;
        assert_eq!(full.to_vec()?, [7, 8]);
        assert!(empty.to_vec()?.is_empty());
        Ok(())
    });
}

#[test]
fn a_run_time_array_has_its_exact_length() {
    let source = "
        struct List { length: u32, items: array<vec4u> }
        @group(0) @binding(0) var<storage, read_write> list: List;
        @compute @workgroup_size(1) fn main() { list.length += 100 + arrayLength(&list.items); }";
    on_each_device(|gpu| {
        let kernel = load(gpu, source);
        for (bytes, length) in [(16, 0), (17, 0), (31, 0), (32, 1), (47, 1), (50, 2)] {
            let list = gpu.upload(&vec![1u8; bytes])?;
            gpu.run(kernel.bind("list", &list).groups(1))?;
            let mut expected = vec![1; bytes];
            expected[0] = 101 + length;
            assert_eq!(list.to_vec()?, expected);
        }
        let short = gpu.buffer::<u8>(3)?;
        assert_refused(gpu.run(kernel.bind("list", &short).groups(1)), "binding `list` (0:0) needs at least");
        Ok(())
    });
}

#[test]
fn uniforms_vectors_and_unused_bindings() {
    let source = "
        struct Constants { unused: f32, offsets: vec3i }
        struct Scale { factor: i32 }
        var<immediate> constants: Constants;
        @group(0) @binding(0) var<uniform> scale: Scale;
        @group(0) @binding(1) var<storage, read_write> out: vec3i;
        @group(0) @binding(2) var<storage, read_write> spare: array<u32>;
        @compute @workgroup_size(1) fn main() { if false { spare[0] = 1; } out += constants.offsets * scale.factor; }";
    on_each_device(|gpu| {
        let kernel = load(gpu, source);
        let out = gpu.buffer::<i32>(3)?;
        let dispatch = kernel.bind("out", &out).push_values("offsets", [1, -2, 3]).groups(1);
        gpu.run(dispatch.clone().bind("scale", &gpu.upload(&[10])?))?;
        // More than any device takes as a uniform buffer, of which the kernel can see only the start.
        gpu.run(dispatch.bind("scale", &gpu.upload(&[1; 100_000])?).bind("spare", &out))?;
        assert_eq!(out.to_vec()?, [11, -22, 33]);
        Ok(())
    });
}

#[test]
fn constants_too_large_to_push_travel_in_a_buffer() {
    let members: String = (0..300).map(|index| format!("m{index}: vec4u,")).collect();
    let source = format!(
        "struct Constants {{ {members} }}
        var<immediate> constants: Constants;
        @group(0) @binding(0) var<storage, read_write> out: vec4u;
        @compute @workgroup_size(1) fn main() {{ out = out * 100 + constants.m0 + constants.m299; }}"
    );
    on_each_device(|gpu| {
        let out = gpu.buffer::<u32>(4)?;
        let dispatch = load(gpu, &source).bind("out", &out).push_values("m0", [1, 2, 3, 4]).groups(1);
        let mut recorder = gpu.record();
        recorder
            .dispatch(dispatch.clone().push_values("m299", [10; 4]))?
            .dispatch(dispatch.push_values("m299", [20; 4]))?;
        recorder.finish()?.submit()?;
        assert_eq!(out.to_vec()?, [1121, 1222, 1323, 1424]);
        Ok(())
    });
}

#[test]
fn one_buffer_can_be_bound_twice() {
    let write_then_read = "
        @group(0) @binding(0) var<storage, read> x: array<u32>;
        @group(0) @binding(1) var<storage, read_write> y: array<u32>;
        @compute @workgroup_size(1) fn main() { y[0] = x[0] + 1; y[1] = x[0] * 10; }";
    on_each_device(|gpu| {
        let kernel = load(gpu, AXPY);
        let both = gpu.upload(&[3; 128])?;
        gpu.run(axpy(&kernel, 1, &both, &both))?;
        gpu.run(axpy(&kernel, 10, &both.slice(..64)?, &both.slice(64..)?))?;
        assert_eq!(both.to_vec()?, [[6; 64], [66; 64]].concat());

        let both = gpu.upload(&[4u32, 0])?;
        gpu.run(load(gpu, write_then_read).bind("x", &both).bind("y", &both).groups(1))?;
        assert_eq!(both.to_vec()?, [5, 50]);
        Ok(())
    });
}

#[test]
fn arrays_of_buffers_work_natively_and_split() {
    let source = "
        enable wgpu_binding_array;
        struct Cell { value: u32 }
        @group(0) @binding(0) var<storage, read_write> cells: binding_array<Cell>;
        @compute @workgroup_size(3) fn main(@builtin(local_invocation_index) index: u32) { cells[index].value += index; }";
    let module = Module::from_wgsl(source).unwrap();
    on_each_device(|gpu| {
        assert_refused(gpu.load(&module), "descriptor_count");
        let three = Options::new().descriptor_count(0, 0, 3);
        for options in [three.clone(), three.without(Feature::DescriptorArrays)] {
            let kernel = gpu.load_with(&module, &options)?;
            let cells = [gpu.upload(&[10u32])?, gpu.upload(&[20])?, gpu.upload(&[30])?];
            assert_refused(
                gpu.run(kernel.dispatch().bind_array("cells", &cells[..2]).groups(1)),
                "takes 3 buffers, not 2",
            );
            gpu.run(kernel.dispatch().bind_array("cells", &cells).groups(1))?;
            assert_eq!(cells.map(|cell| cell.to_vec().unwrap()[0]), [10, 21, 32]);
        }
        Ok(())
    });
}

#[test]
fn a_split_dispatch_keeps_every_builtin() {
    let source = "
        @group(0) @binding(0) var<storage, read_write> out: array<array<u32, 6>>;
        @compute @workgroup_size(1, 2, 1)
        fn main(@builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) count: vec3u,
                @builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
            if lane == 1 {
                out[(group.z * count.y + group.y) * count.x + group.x] = array(id.x, id.y, id.z, count.x, count.y, count.z);
            }
        }";
    on_each_device(|gpu| {
        let kernel = load(gpu, source);
        for [nx, ny, nz] in [[65_537u32, 1, 1], [2, 65_536, 1], [1, 1, 66_000]] {
            let out = gpu.buffer::<[u32; 6]>((nx * ny * nz) as usize)?;
            gpu.run(kernel.bind("out", &out).groups([nx, ny, nz]))?;
            for (found, index) in out.to_vec()?.into_iter().zip(0..) {
                assert_eq!(found, [index % nx, index / nx % ny * 2 + 1, index / nx / ny, nx, ny, nz]);
            }
        }
        Ok(())
    });
}

#[test]
fn a_kernel_is_compiled_once_for_each_set_of_options() {
    let source = "
        @id(0) override value: f32 = 1.0;
        @group(0) @binding(0) var<storage, read_write> out: f32;
        @compute @workgroup_size(1) fn main() { out = value; }";
    on_each_device(|gpu| {
        let gpu = anyspv::open_backend(gpu.info().backend)?;
        let load = |value: f32| gpu.load_with(&Module::from_wgsl(source)?, &Options::new().spec(0, value));
        let (first, other, again) = (load(0.0)?, load(-0.0)?, load(0.0)?);
        assert!(std::ptr::eq(first.legalized(), again.legalized()));
        assert!(!std::ptr::eq(first.legalized(), other.legalized()));
        let out = gpu.buffer::<f32>(1)?;
        gpu.run(load(2.5)?.bind("out", &out).groups(1))?;
        assert_eq!(out.to_vec()?, [2.5]);
        Ok(())
    });
}
