//! Work that any peer can run.

use anyhow::Result;
use anyspv::Module;

use crate::report::Row;
use crate::sample;

/// Dispatches over inputs at bindings 0, 1 and so on, and one zeroed output at the next.
pub struct Job<'a> {
    pub row: Row,
    /// How much one pass does, in what the row's unit counts.
    pub work: f64,
    pub inputs: Vec<&'a [u8]>,
    pub output_words: usize,
    /// One pass. Each step depends on the one before.
    pub steps: Vec<Step>,
    /// The passes in one timed submission.
    pub passes: usize,
    pub check: &'a Check<'a>,
}

/// Makes a job's one input and its output square images of `rgba8unorm` with these sides. The input has a linear
/// sampler.
#[derive(Clone, Copy)]
pub struct Sides {
    pub input: u32,
    pub output: u32,
}

/// Judges the output after a number of passes.
pub type Check<'a> = dyn Fn(&[u32], usize) -> Result<()> + 'a;

pub struct Step {
    pub module: Module,
    pub groups: [u32; 3],
}

impl Job<'_> {
    /// The steps of one submission, by index.
    pub fn sequence(&self) -> impl Iterator<Item = usize> {
        (0..self.steps.len()).cycle().take(self.steps.len() * self.passes)
    }

    /// Times `submit_and_wait`, checks what `read` then gives, and returns the seconds of one pass in each sample.
    pub fn time(
        &self,
        mut submit_and_wait: impl FnMut() -> Result<()>,
        read: impl FnOnce() -> Result<Vec<u32>>,
    ) -> Result<Vec<f64>> {
        let mut passes = 0;
        let seconds = sample::time(|| {
            passes += self.passes;
            submit_and_wait()
        })?;
        (self.check)(&read()?, passes)?;
        Ok(seconds.into_iter().map(|seconds| seconds / self.passes as f64).collect())
    }
}
