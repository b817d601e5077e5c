//! What all the primitives do with their arguments.

use anyspv::{Result, ops};

use super::*;

#[track_caller]
fn assert_refused<T: Debug>(result: Result<T>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "`{message}` does not say `{words}`");
}

#[test]
fn mistakes_are_named_and_record_nothing() -> Result<()> {
    let gpu = Config::new().open()?;
    let (x, y, one) = (gpu.upload(&[3u32, 2, 1, 0])?, gpu.buffer::<u32>(4)?, gpu.buffer::<u32>(1)?);
    let (floats, field) = (gpu.buffer::<f32>(12)?, gpu.buffer::<u64>(6)?);
    let [a, b, c] = [0, 4, 8].map(|start| floats.slice(start..start + 4).unwrap());
    let mut recorder = gpu.record();

    assert_refused(ops::sum(&mut recorder, &x, &y), "`sum`: the length of `total` must be 1, not 4");
    assert_refused(ops::sum(&mut recorder, &x, &x.slice(3..)?), "`total` overlaps `x`");
    assert_refused(ops::max(&mut recorder, &x.slice(..0)?, &one), "`x` is empty");
    assert_refused(ops::scan(&mut recorder, &x, &x), "`sums` overlaps `x`");
    assert_refused(ops::scan(&mut recorder, &x, &one), "the length of `sums` must be 4, not 1");
    assert_refused(ops::compact(&mut recorder, &x, &one, &y, &one), "the length of `flags` must be 4");
    assert_refused(ops::compact(&mut recorder, &x, &x, &y, &y.slice(..1)?), "`count` overlaps `kept`");
    assert_refused(ops::sort_pairs(&mut recorder, &x, &x), "`values` overlaps `keys`");
    assert_refused(ops::sort_pairs(&mut recorder, &x, &Config::new().open()?.buffer::<u8>(4)?), "another `Gpu`");
    assert_refused(ops::matmul(&mut recorder, &a, &b, &c, [2, 3, 2]), "the length of `b` must be 6, not 4");
    assert_refused(ops::matmul(&mut recorder, &a, &b, &b, [2, 2, 2]), "`c` overlaps `b`");
    assert_refused(ops::matmul(&mut recorder, &a, &b, &c, [usize::MAX, 2, 2]), "too large");
    assert_refused(ops::ntt(&mut recorder, &field), "a power of two, not 6");
    assert_refused(ops::ntt_rows(&mut recorder, &field, 0), "a power of two, not 0");
    assert_refused(ops::ntt_rows(&mut recorder, &field, 4), "not whole rows of 4");
    let root = gpu.buffer(4)?;
    assert_refused(ops::merkle_root(&mut recorder, &field, 0, &root), "not whole rows of 0");
    assert_refused(ops::merkle_root(&mut recorder, &field.slice(..0)?, 1, &root), "`x` is empty");

    assert_eq!(format!("{recorder:?}"), format!("{:?}", gpu.record()));
    // What is only read may overlap.
    ops::matmul(&gpu, &a, &a, &c, [2, 2, 2]).map(drop)
}

#[test]
fn any_range_will_do_and_its_neighbours_stay() {
    on_each_device(|gpu, _| {
        let all = gpu.upload(&[9u32, 5, 0, 7, 9, 9, 9, 9, 9, 9])?;
        let (x, other) = (all.slice(1..4)?, all.slice(5..8)?);
        ops::compact(gpu, &x, &x, &other, &all.slice(8..9)?)?;
        assert_holds(&all, &[9, 5, 0, 7, 9, 5, 7, 9, 2, 9]);
        ops::sort(gpu, &x)?;
        ops::scan(gpu, &x, &other)?;
        ops::sum(gpu, &other, &all.slice(..1)?)?;
        assert_holds(&all, &[17, 0, 5, 7, 9, 0, 5, 12, 2, 9]);
        Ok(())
    });
}

#[test]
fn a_batch_keeps_its_temporaries_and_can_run_again() {
    on_each_device(|gpu, random| {
        let (keys, sums) = (gpu.buffer::<u32>(9001)?, gpu.buffer(9001)?);
        let mut recorder = gpu.record();
        ops::sort(&mut recorder, &keys)?;
        ops::scan(&mut recorder, &keys, &sums)?;
        let batch = recorder.finish()?;
        for _ in 0..2 {
            let mut x = random.bits::<u32>(9001);
            let bystander = gpu.upload(&x)?;
            keys.write(&x)?;
            batch.submit()?;
            assert_holds(&bystander, &x);
            x.sort_unstable();
            assert_holds(&keys, &x);
            assert_holds(&sums.slice(9000..)?, &[x.into_iter().fold(0, u32::wrapping_add)]);
        }
        Ok(())
    });
}
