//! Field arithmetic against `u128`, on canonical and other values.

use anyspv::builder::{Builder, Goldilocks};

use crate::nox::{P, power, setups};

/// Every pair of notable halves, and the values whose products reach the ends of the reduction's range.
fn edges() -> Vec<u64> {
    let halves = [0, 1, 2, 1 << 16, (1 << 31) - 1, 1 << 31, 0xffff_fffe, 0xffff_ffff];
    let mut edges: Vec<u64> = halves.iter().flat_map(|high| halves.map(|low| high << 32 | low)).collect();
    edges.extend((1..=8u64).map(|n| n.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
    edges
}

fn expected(x: u64, y: u64) -> [u64; 8] {
    let (x, y) = (u128::from(x) % P, u128::from(y) % P);
    let chain = (x * y % P + x) % P * (P - y + x * x % P).rem_euclid(P);
    [x + y, x + P - y, x * y, P - x, power(x, P - 2), chain, (x == y).into(), (x < y).into()]
        .map(|value| (value % P) as u64)
}

#[test]
fn every_operation_is_right_on_all_pairs_of_edge_values() {
    let b = Builder::new("field", [64, 1, 1]);
    let (values, results) = (b.buffer::<Goldilocks>("values"), b.buffer::<[Goldilocks; 8]>("results"));
    let i = b.global_id().x();
    b.if_(i.lt(results.len()), || {
        let (x, y) = (values.get(i / values.len()), values.get(i % values.len()));
        let [equal, less] = [x.eq(y), x.lt(y)].map(|truth| truth.cast::<u32>().to_field());
        results.set(i, [x + y, x - y, x * y, -x, x.inverse(), (x * y + x) * (x * x - y), equal, less]);
    });
    let (module, edges) = (b.finish().unwrap(), edges());
    let pairs: Vec<_> = edges.iter().flat_map(|&x| edges.iter().map(move |&y| (x, y, expected(x, y)))).collect();
    for setup in setups() {
        let (gpu, results) = (setup.gpu, setup.gpu.buffer::<[u64; 8]>(pairs.len()).unwrap());
        let dispatch = gpu.load_with(&module, &setup.options).unwrap().bind("values", &gpu.upload(&edges).unwrap());
        gpu.run(dispatch.bind("results", &results).threads(pairs.len())).unwrap();
        for (found, (x, y, expected)) in results.to_vec().unwrap().iter().zip(&pairs) {
            assert_eq!(found, expected, "{}: {x:#x} and {y:#x}", setup.name);
        }
    }
    for (x, y, expected) in pairs {
        let (x, y) = (Goldilocks::new(x), Goldilocks::new(y));
        assert_eq!([x + y, x - y, x * y, -x, x.inverse()].map(Goldilocks::value), expected[..5]);
    }
}
