//! Where barriers go. A forgiving driver cannot show that, so the scribe writes down what it is given.

use anyspv::{Recorder, Result};

use super::scribe::Scribe;
use super::{AXPY, axpy, load};

#[test]
fn barriers_go_only_between_commands_that_conflict() -> Result<()> {
    let (gpu, desk) = Scribe::open(false);
    let notes = |record: &dyn Fn(&mut Recorder) -> Result<&mut Recorder>| {
        let mut recorder = gpu.record();
        record(&mut recorder).unwrap();
        recorder.finish().unwrap();
        desk.notes().replayable.clone()
    };
    let kernel = load(&gpu, AXPY);
    let (a, b, c) = (gpu.buffer(64)?, gpu.buffer(64)?, gpu.buffer(64)?);
    let step = |x, y| axpy(&kernel, 1, x, y);

    assert_eq!(notes(&|r| r.dispatch(step(&a, &b))?.dispatch(step(&a, &c))), "DD", "two reads");
    assert_eq!(notes(&|r| r.dispatch(step(&a, &b))?.dispatch(step(&b, &c))), "D|D", "a read after a write");
    assert_eq!(notes(&|r| r.dispatch(step(&a, &b))?.fill(&a, 0)), "D|F", "a write after a read");
    assert_eq!(notes(&|r| r.fill(&a, 0)?.fill(&b, 0)?.fill(&a, 1)?.copy(&b, &c)), "FF|FC", "two writes");
    assert_eq!(notes(&|r| r.dispatch(step(&a, &b).groups([25, 11]))), "DDDDDD", "the pieces of one dispatch");

    let part = |range: std::ops::Range<usize>| a.slice(range).unwrap();
    let apart = notes(&|r| r.fill(&part(0..8), 1)?.fill(&part(16..24), 1)?.fill(&part(8..16), 1)?.fill(&part(7..8), 1));
    assert_eq!(apart, "FFF|F");
    let nested =
        notes(&|r| r.copy(&part(0..32), &b.slice(..32)?)?.copy(&part(4..5), &c.slice(..1)?)?.fill(&part(31..40), 1));
    assert_eq!(nested, "CC|F");
    let bytes = a.cast::<u8>()?;
    assert_eq!(notes(&|r| r.fill(&bytes.slice(0..1)?, 1)?.fill(&bytes.slice(3..4)?, 1)), "C|C", "one word");
    Ok(())
}
