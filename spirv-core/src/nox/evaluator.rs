//! Runs a program on columns of parameters.

use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use super::program::Layout;
use super::{Failure, Noun, Program};
use crate::backend::would_block;
use crate::host::HAS_THREADS;
use crate::{Buffer, Error, Gpu, Kernel, Result};

/// The most bytes of parameters, or of results, that are on the device at once.
const CHUNK_BYTES: u64 = 64 << 20;

/// A [`Program`] on a device.
#[derive(Clone, Debug)]
pub struct Evaluator {
    gpu: Gpu,
    kernel: Kernel,
    program: Program,
    chunk_rows: usize,
}

impl Evaluator {
    pub(super) fn new(gpu: &Gpu, kernel: Kernel, program: &Program) -> Self {
        let limits = &gpu.info().target.limits;
        let bytes = CHUNK_BYTES.min(limits.storage_binding_size.into()).min(limits.buffer_size) as usize;
        let chunk_rows = (bytes / size_of::<u64>() / program.parameters().max(program.layout.columns())).max(1);
        Self { gpu: gpu.clone(), kernel, program: program.clone(), chunk_rows }
    }

    /// Puts at most `rows` rows in one dispatch, where the device's limits would allow more. That bounds the memory in
    /// use, and the time for which a device that also drives a display is kept busy.
    #[must_use]
    pub fn chunk_rows(self, rows: usize) -> Self {
        Self { chunk_rows: rows.clamp(1, self.chunk_rows), ..self }
    }

    /// Evaluates each row with `budget`. There is one column for each parameter, x0 first, and all have one length.
    /// A program with no parameters has one row.
    pub fn evaluate(&self, columns: &[impl AsRef<[u64]>], budget: u64) -> Result<Rows> {
        let work = pin!(self.evaluate_reading(columns, budget, Reading::Blocking));
        match work.poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(rows) => rows,
            Poll::Pending => Err(would_block("`Evaluator::evaluate`", "`evaluate_async`")),
        }
    }

    /// As [`Evaluator::evaluate`], without blocking while the device works.
    pub async fn evaluate_async(&self, columns: &[impl AsRef<[u64]>], budget: u64) -> Result<Rows> {
        self.evaluate_reading(columns, budget, Reading::Awaited).await
    }

    async fn evaluate_reading(&self, columns: &[impl AsRef<[u64]>], budget: u64, reading: Reading) -> Result<Rows> {
        let columns: Vec<&[u64]> = columns.iter().map(AsRef::as_ref).collect();
        let (given, wanted) = (columns.len(), self.program.parameters());
        if given != wanted {
            return Err(Error::Argument(format!("the number of columns is {given}, but of parameters {wanted}")));
        }
        let rows = columns.first().map_or(1, |column| column.len());
        if let Some(odd) = columns.iter().position(|column| column.len() != rows) {
            return Err(Error::Argument(format!(
                "column {odd} has {} rows, but column 0 has {rows}",
                columns[odd].len()
            )));
        }
        let layout = self.program.layout.clone();
        let mut results: Vec<Vec<u64>> = (0..layout.columns()).map(|_| vec![0; rows]).collect();
        let chunk = self.chunk_rows.min(rows).max(1);
        let buffers = [self.gpu.buffer(chunk * wanted)?, self.gpu.buffer(chunk * layout.columns())?];
        for start in (0..rows).step_by(chunk) {
            let range = start..rows.min(start + chunk);
            self.run(&buffers, &columns, &mut results, range.clone(), budget, reading).await?;
            // A driver counts turns for several rows together, so a short row may have been cut for a long neighbour.
            for row in range.clone().filter(|_| range.len() > 1) {
                if Layout::failure(results[0][row]) == Some(Failure::CutShort) {
                    self.run(&buffers, &columns, &mut results, row..row + 1, budget, reading).await?;
                }
            }
        }
        Ok(Rows { layout, columns: results })
    }

    async fn run(
        &self,
        [params, outputs]: &[Buffer<u64>; 2],
        columns: &[&[u64]],
        results: &mut [Vec<u64>],
        range: Range<usize>,
        budget: u64,
        reading: Reading,
    ) -> Result<()> {
        let rows = range.len();
        let part = |buffer: &Buffer<u64>, column: usize| buffer.slice(column * rows..(column + 1) * rows);
        for (index, column) in columns.iter().enumerate() {
            part(params, index)?.write(&column[range.clone()])?;
        }
        let dispatch = self.kernel.bind("params", params).bind("results", outputs);
        self.gpu.run(dispatch.push("budget", budget).push("rows", rows as u32).threads(rows))?;
        for (index, column) in results.iter_mut().enumerate() {
            let (from, to) = (part(outputs, index)?, &mut column[range.clone()]);
            if reading == Reading::Blocking && HAS_THREADS {
                from.read(to)?;
            } else {
                to.copy_from_slice(&from.read_later()?.await?);
            }
        }
        Ok(())
    }
}

/// How results are fetched. A blocking read saves a copy.
#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Blocking,
    Awaited,
}

/// The outcome of each row: a noun, or a failure.
#[derive(Clone, Debug)]
pub struct Rows {
    layout: Arc<Layout>,
    columns: Vec<Vec<u64>>,
}

impl Rows {
    /// The number of rows.
    pub fn len(&self) -> usize {
        self.columns[0].len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The outcome of one row, if there is such a row.
    pub fn get(&self, row: usize) -> Option<Result<Noun, Failure>> {
        (row < self.len()).then(|| self.read(row))
    }

    /// The outcomes in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Result<Noun, Failure>> {
        (0..self.len()).map(|row| self.read(row))
    }

    fn read(&self, row: usize) -> Result<Noun, Failure> {
        self.layout.read(|column| self.columns[column][row])
    }
}
