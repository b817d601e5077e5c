//! The builder's examples, each of which checks its own result.

#[path = "../../examples/goto.rs"]
mod goto;
#[path = "../../examples/matmul.rs"]
mod matmul;
#[path = "../../examples/particles.rs"]
mod particles;
#[path = "../../examples/reduction.rs"]
mod reduction;
#[path = "../../examples/saxpy.rs"]
mod saxpy;

macro_rules! on_every_device {
    ($($example:ident),*) => {$(
        #[test]
        fn $example() {
            for gpu in crate::devices::all() {
                $example::run(gpu).unwrap_or_else(|error| panic!("{}: {error}", gpu.info().backend));
            }
        }
    )*};
}
on_every_device!(goto, matmul, particles, reduction, saxpy);
