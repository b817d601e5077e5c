//! Products from the builder, with every size of subgroup, and under the checker.

use anyspv::builder::Order::{ColumnMajor, RowMajor};
use anyspv::builder::{Accumulator, Builder, Cooperative, Left, Memory, Right};
use anyspv::cpu::{Config, FindingKind};
use anyspv::{Feature, Gpu, Module, Options};
use half::f16;

use crate::devices;

/// The factors are square, and this many tiles wide.
const TILES: usize = 2;

/// `z = max(x · yᵀ - 3, 0) / 2` in tiles of `T` × `T`, which the subgroups share out. `x` goes through workgroup memory,
/// and `sum` gets the sum of the components of `z` as their invocations hold them.
fn kernel<const T: usize>() -> Module {
    let b = Builder::new("product", [64, 1, 1]);
    let (x, y, z, sum) = (b.buffer::<f16>("x"), b.buffer::<f16>("y"), b.buffer::<f16>("z"), b.buffer::<u32>("sum"));
    let (tile, order) = (T as u32, (TILES * T) as u32);
    let staged = b.array::<f16>(Memory::Workgroup, "staged", order * order);
    b.for_step(b.local_index(), order * order, 64, |index| staged.set(index, x.get(index)));
    b.barrier();
    b.for_step(b.subgroup_id(), (TILES * TILES) as u32, b.subgroup_count(), |number| {
        let (top, left) = (number / TILES as u32 * tile, number % TILES as u32 * tile);
        let sums = b.var(b.default::<Cooperative<f32, Accumulator, T, T>>());
        b.for_step(0, order, tile, |k| {
            let of_x = staged.load_matrix::<Cooperative<f16, Left, T, T>>(top * order + k, order, RowMajor);
            let of_y = y.load_matrix::<Cooperative<f16, Right, T, T>>(left * order + k, order, ColumnMajor);
            sums.update(|sums| of_x.multiply_add(of_y, sums));
        });
        sums.update(|sums| (-(sums - b.filled(3.0)).scale(-1.0)).map(|sum| sum.max(0.0)));
        b.for_(0, b.components::<Cooperative<f32, Accumulator, T, T>>(), |index| {
            _ = sum.at(0).atomic(anyspv::builder::Combine::Add, sums.get(index).cast::<u32>());
        });
        z.store_matrix(top * order + left, order, RowMajor, sums.load().scale(0.5).convert::<f16>());
    });
    b.finish().unwrap()
}

fn check<const T: usize>(gpu: &Gpu, options: &Options) {
    let order = TILES * T;
    let [x, y] = [5, 7].map(|seed| (0..order * order).map(|at| (at * seed % 11) as i16 - 5).collect::<Vec<_>>());
    let entry = |at: usize| (0..order).map(|k| x[at / order * order + k] * y[at % order * order + k]).sum::<i16>();
    let doubled: Vec<i16> = (0..order * order).map(|at| (entry(at) - 3).max(0)).collect();
    let halves =
        |values: &[i16], scale: f32| values.iter().map(|&it| f16::from_f32(f32::from(it) * scale)).collect::<Vec<_>>();

    let [x, y] = [&x, &y].map(|values| gpu.upload(&halves(values, 1.0)).unwrap());
    let (z, sum) = (gpu.upload(&vec![f16::NAN; order * order]).unwrap(), gpu.upload(&[0u32]).unwrap());
    let kernel = gpu.load_with(&kernel::<T>(), options).unwrap();
    gpu.run(kernel.bind("x", &x).bind("y", &y).bind("z", &z).bind("sum", &sum).groups(1)).unwrap();
    let what = format!("tiles of {T} on {} with {options:?}", gpu.info().backend);
    assert!(z.to_vec().unwrap() == halves(&doubled, 0.5), "{what}");
    assert_eq!(sum.to_vec().unwrap(), [doubled.iter().map(|&it| it as u32).sum::<u32>()], "{what}");
}

#[test]
fn a_tiled_product_is_right_on_every_device() {
    for gpu in devices::all() {
        check::<8>(gpu, &Options::new());
        check::<16>(gpu, &Options::new());
        check::<8>(gpu, &Options::new().without(Feature::Subgroups));
    }
}

#[test]
fn the_checker_finds_nothing_at_any_size_of_subgroup() {
    for size in [1, 2, 8, 32, 128] {
        let (gpu, findings) = Config::new().subgroup_size(size).open_checking().unwrap();
        check::<4>(&gpu, &Options::new());
        assert_eq!(findings.take().iter().map(ToString::to_string).collect::<Vec<_>>(), [""; 0], "with {size} lanes");
    }
}

#[test]
fn the_checker_reports_strays_races_and_unwritten_matrices() {
    type Floats = Cooperative<f32, Accumulator, 8, 8>;
    let kinds = |invocations: u32, first: u32, is_written: bool| {
        let b = Builder::new("store", [invocations, 1, 1]);
        let matrix = b.variable::<Floats>(Memory::Local, "matrix");
        if is_written {
            matrix.store(b.filled(b.subgroup_id().cast::<f32>() + 1.0));
        }
        b.buffer::<f32>("data").store_matrix(first, 8, RowMajor, matrix.load());
        let (gpu, findings) = Config::new().open_checking().unwrap();
        let (kernel, data) = (gpu.load(&b.finish().unwrap()).unwrap(), gpu.upload(&[0f32; 64]).unwrap());
        gpu.run(kernel.bind("data", &data).groups(1)).unwrap();
        let mut kinds: Vec<_> = findings.take().iter().map(|finding| finding.kind).collect();
        kinds.dedup();
        kinds
    };
    assert_eq!(kinds(32, 0, true), []);
    assert_eq!(kinds(32, 1, true), [FindingKind::OutOfRange]);
    assert_eq!(kinds(64, 0, true), [FindingKind::DataRace]);
    assert_eq!(kinds(32, 0, false), [FindingKind::UninitialisedRead]);
}

#[test]
fn the_builder_refuses_a_matrix_where_it_cannot_be() {
    type Floats = Cooperative<f32, Accumulator, 8, 8>;
    let error = |write: fn(&Builder)| {
        let b = Builder::new("main", [32, 1, 1]);
        write(&b);
        b.finish().unwrap_err().to_string()
    };
    assert!(error(|b| _ = b.workgroup::<[Floats; 2]>("tiles")).contains("`tiles` holds a cooperative matrix"));
    assert!(error(|b| _ = b.buffer::<Floats>("tiles")).contains("`tiles` holds a cooperative matrix"));
    assert!(
        error(|b| _ = b.uniform::<[f32; 64]>("data").load_matrix::<Floats>(0, 8, RowMajor)).contains("not Uniform")
    );
    let mixed = |b: &Builder| {
        let (left, right) = (b.default::<Cooperative<i8, Left, 8, 8>>(), b.default::<Cooperative<i8, Right, 8, 8>>());
        _ = left.multiply_add(right, b.default::<Floats>());
    };
    assert!(error(mixed).contains("cannot be added to Cooperative<f32, Accumulator, 8, 8>"));
}

#[test]
fn wgsl_loads_by_columns_unless_transposed() {
    let source = "enable wgpu_cooperative_matrix;
        @group(0) @binding(0) var<storage, read_write> data: array<f32>;
        @compute @workgroup_size(32) fn main() {
            let a = coopLoadT<coop_mat8x8<f32, A>>(&data[0], 8u);
            var sum: coop_mat8x8<f32, C>;
            sum = coopMultiplyAdd(3.0f * a - a, coopLoad<coop_mat8x8<f32, B>>(&data[64], 8u), sum);
            coopStoreT(sum + sum, &data[128], 8u);
        }";
    let module = Module::from_wgsl(source).unwrap();
    // The buffer ends within the last row of the result.
    let before: Vec<f32> = (0..188).map(|at| (at * 5 % 11) as f32).collect();
    let entry = |at: usize| (0..8).map(|k| 4.0 * before[at / 8 * 8 + k] * before[64 + at % 8 * 8 + k]).sum::<f32>();
    for gpu in devices::all() {
        let (kernel, data) = (gpu.load(&module).unwrap(), gpu.upload(&before).unwrap());
        gpu.run(kernel.bind("data", &data).groups(1)).unwrap();
        assert_eq!(data.to_vec().unwrap()[128..], (0..60).map(entry).collect::<Vec<_>>(), "{}", gpu.info().backend);
    }
}
