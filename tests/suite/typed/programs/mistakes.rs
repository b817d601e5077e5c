//! Compiled by a test. Each line that names an error must give it, and no other line may give one.

use anyspv::typed::WithHeader;
use anyspv::{Buffer, Image};

use self::particles::{ListHeader, Particle, World, advance, list_fallen};

include!(concat!(env!("OUT_DIR"), "/particles.rs"));

pub fn right(kernel: &advance::Kernel, particles: &Buffer<Particle>, world: &Buffer<World>) {
    let _ = kernel.dispatch(advance::Arguments { particles, world, dt: 0.5 });
}

pub fn missing_binding(particles: &Buffer<Particle>) {
    let _ = advance::Arguments { particles, dt: 0.5 }; // E0063
}

pub fn missing_push_constant(particles: &Buffer<Particle>, world: &Buffer<World>) {
    let _ = advance::Arguments { particles, world }; // E0063
}

pub fn misspelt_binding(particles: &Buffer<Particle>, world: &Buffer<World>) {
    let _ = advance::Arguments { particels: particles, world, dt: 0.5 }; // E0560
}

pub fn wrong_elements(particles: &Buffer<f32>, world: &Buffer<World>) {
    let _ = advance::Arguments { particles, world, dt: 0.5 }; // E0308
}

pub fn wrong_push_constant(particles: &Buffer<Particle>, world: &Buffer<World>) {
    let _ = advance::Arguments { particles, world, dt: 1u32 }; // E0308
}

pub fn image_for_a_buffer(particles: &Image, world: &Buffer<World>) {
    let _ = advance::Arguments { particles, world, dt: 0.5 }; // E0308
}

pub fn wrong_array_after_a_header(given: list_fallen::Arguments, fallen: &WithHeader<ListHeader, f32>) {
    let _ = list_fallen::Arguments { fallen, ..given }; // E0308
}

pub fn arguments_of_another_entry_point(kernel: &advance::Kernel, arguments: list_fallen::Arguments) {
    let _ = kernel.dispatch(arguments); // E0308
}
