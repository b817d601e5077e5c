//! Where a primitive's commands go.

use std::borrow::Borrow;

use spirv_core::{Fence, Gpu, Recorder, Result};

/// Takes a primitive's commands: `&gpu` queues them and gives their [`Fence`], and `&mut recorder` adds them to a batch,
/// which keeps their temporaries.
///
/// ```
/// # let gpu = spirv_core::cpu::Config::new().open()?;
/// let (x, sums) = (gpu.buffer::<u32>(3)?, gpu.buffer(3)?);
/// let mut recorder = gpu.record();
/// ops::scan(&mut recorder, &x, &sums)?;
/// let batch = recorder.finish()?;
///
/// x.write(&[1, 2, 3])?;
/// batch.submit()?;
/// assert_eq!(sums.to_vec()?, [1, 3, 6]);
/// # Ok::<(), spirv_core::Error>(())
/// ```
pub trait Queue {
    /// What a primitive gives.
    type Output;

    /// Takes the commands that `commands` records.
    fn enqueue(self, commands: impl FnOnce(&mut Recorder) -> Result<()>) -> Result<Self::Output>;
}

impl<G: Borrow<Gpu>> Queue for &G {
    type Output = Fence;

    fn enqueue(self, commands: impl FnOnce(&mut Recorder) -> Result<()>) -> Result<Fence> {
        let mut recorder = G::borrow(self).record();
        commands(&mut recorder)?;
        recorder.submit()
    }
}

impl Queue for &mut Recorder {
    type Output = ();

    fn enqueue(self, commands: impl FnOnce(&mut Recorder) -> Result<()>) -> Result<()> {
        commands(self)
    }
}
