//! The type of a buffer's elements, against what the kernel declares.

use anyspv::{Gpu, Result};
use bytemuck::Pod;

use super::{assert_refused, load, on_each_device};

#[derive(Clone, Copy)]
#[repr(C)]
struct Particle<const FLOATS: usize>([f32; FLOATS]);

// SAFETY: it is floats, with no padding.
unsafe impl<const FLOATS: usize> bytemuck::Zeroable for Particle<FLOATS> {}
// SAFETY: as above.
unsafe impl<const FLOATS: usize> Pod for Particle<FLOATS> {}

fn bind<T: Pod>(gpu: &Gpu, element: &str) -> Result<()> {
    let source = format!(
        "struct Particle {{ position: vec3f, velocity: vec3f }} struct Tagged {{ tag: u32, mass: f32 }}
        @group(0) @binding(0) var<storage, read_write> x: array<{element}>;
        @compute @workgroup_size(1) fn main() {{ x[0] = x[1]; }}"
    );
    gpu.run(load(gpu, &source).bind("x", &gpu.buffer::<T>(64)?).groups(1)).map(drop)
}

#[test]
fn another_number_type_is_refused_unless_it_is_meant() {
    on_each_device(|gpu| {
        assert_refused(bind::<f64>(gpu, "f32"), "binding `x` (0:0) holds f32, but its buffer holds f64");
        assert_refused(bind::<f32>(gpu, "u32"), "holds u32, but its buffer holds f32");
        assert_refused(bind::<[i32; 4]>(gpu, "vec4f"), "holds f32, but its buffer holds [i32; 4]");
        assert_refused(bind::<u16>(gpu, "i32"), "use `bind_bytes`");
        for fine in
            [bind::<i32>(gpu, "u32"), bind::<u8>(gpu, "f32"), bind::<f32>(gpu, "vec4f"), bind::<u32>(gpu, "Tagged")]
        {
            fine?;
        }
        let (kernel, floats, bits) = (load(gpu, super::AXPY), gpu.upload(&[1.0f32])?, gpu.buffer::<u32>(1)?);
        gpu.run(kernel.bind("y", &bits).bind_bytes("x", &floats).push("a", 1).threads(1))?;
        assert_eq!(bits.to_vec()?, [0x3f80_0000]);
        Ok(())
    });
}

#[test]
fn a_struct_must_have_the_size_of_the_stride() {
    on_each_device(|gpu| {
        assert_refused(bind::<Particle<6>>(gpu, "Particle"), "holds elements of 32 bytes");
        assert_refused(bind::<Particle<6>>(gpu, "Particle"), "Particle<6>, of 24 bytes");
        assert_refused(bind::<[f32; 3]>(gpu, "vec3f"), "holds elements of 16 bytes, but its buffer holds [f32; 3]");
        bind::<Particle<8>>(gpu, "Particle")?;
        bind::<[f32; 4]>(gpu, "vec3f")?;
        bind::<[f32; 3]>(gpu, "f32")
    });
}

#[test]
fn reflection_lists_members_with_their_offsets() {
    let source = "struct Particle { position: vec3f, tags: array<i32, 2> }
        struct World { count: u32, particles: array<Particle> }
        @group(0) @binding(0) var<storage, read_write> world: World;
        @group(0) @binding(1) var<storage> plain: array<f32>;
        @compute @workgroup_size(1) fn main() { world.count = u32(plain[0]); }";
    let reflection = anyspv::Module::from_wgsl(source).unwrap().reflect(&anyspv::Options::new()).unwrap();
    let show = |it: &anyspv::Member| format!("{} {} {} {}", it.name, it.element.unwrap(), it.offset, it.size);
    let members: Vec<_> = reflection.bindings[0].members.iter().map(show).collect();
    assert_eq!(members, ["count u32 0 4", "particles[].position f32 16 12", "particles[].tags i32 28 8"]);
    assert_eq!(reflection.bindings[1].members, []);
}
