//! Cooperative matrices. The scripts in `tests/cases/matrices` hold the values of single operations.

mod legalizing;
mod products;
mod tiles;

use anyspv::builder::Role;
use anyspv::{Gpu, ScalarType};

/// The rows and columns of a matrix that is native on `gpu`, or else of one that is not square.
fn size_on(gpu: &Gpu, component: ScalarType, role: Role) -> (u32, u32) {
    let native = gpu.info().target.limits.matrix_shapes.iter().flatten().find_map(|shape| match role {
        Role::Left => (shape.a == component).then_some((shape.m, shape.k)),
        Role::Right => (shape.b == component).then_some((shape.k, shape.n)),
        Role::Accumulator => (shape.c == component).then_some((shape.m, shape.n)),
    });
    native.unwrap_or((8, 16))
}
