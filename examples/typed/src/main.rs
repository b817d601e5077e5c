//! Runs the kernels that `build.rs` has turned into Rust. Misspell an argument or swap two buffers, and it will not compile.
//!
//!     cargo run --manifest-path examples/typed/Cargo.toml

use anyspv::typed::WithHeader;

use self::particles::{Particle, World, advance, list_fallen};

include!(concat!(env!("OUT_DIR"), "/particles.rs"));

fn main() -> anyspv::Result<()> {
    let gpu = anyspv::open()?;
    let (advance, list_fallen) = (advance::Kernel::load(&gpu)?, list_fallen::Kernel::load(&gpu)?);

    let at_height = |y| Particle { position: [0.0, y, 0.0], mass: 2.0, ..Particle::default() };
    let particles = &gpu.upload(&[5.0, 0.5, 3.0].map(at_height))?;
    let world = &gpu.upload(&[World { force: [0.0, -8.0, 0.0], floor: 0.0 }])?;
    let fallen = &WithHeader::zeroed(&gpu, particles.len())?;

    gpu.run(advance.dispatch(advance::Arguments { particles, world, dt: 0.5 }).threads(particles.len()))?;
    gpu.run(list_fallen.dispatch(list_fallen::Arguments { particles, world, fallen }).threads(particles.len()))?;

    let count = fallen.header().to_vec()?[0].count as usize;
    let heights: Vec<f32> = particles.to_vec()?.iter().map(|particle| particle.position[1]).collect();
    println!("heights {heights:?}, fallen {:?}", &fallen.elements().to_vec()?[..count]);
    Ok(())
}
