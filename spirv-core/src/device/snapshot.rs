//! A read that does not wait.

use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytemuck::Pod;

use super::Fence;
use super::backend::would_block;
use super::buffer::{Span, zeroed_vec};
use super::transfer::{self, CHUNK, Download};
use crate::Result;
use crate::host::HAS_THREADS;

/// A buffer's elements as they were at one point of the queue, from [`Buffer::read_later`](crate::Buffer::read_later).
///
/// It is a future on any executor. It holds host memory of the buffer's size until it is dropped.
#[must_use = "the elements come from awaiting it, or from `wait`"]
pub struct Snapshot<T> {
    // Declared before the fence, so that they are freed before the device is.
    chunks: Vec<Download>,
    fence: Fence,
    len: usize,
    element: PhantomData<fn() -> T>,
}

impl<T: Pod> Snapshot<T> {
    pub(super) fn new(span: &Span, len: usize) -> Result<Self> {
        let chunk = |start| Download::new(span, start, (span.size - start).min(CHUNK as u64));
        let (chunks, copies): (Vec<_>, Vec<_>) = (0..span.size).step_by(CHUNK).map(chunk).collect::<Result<_>>()?;
        // One turn, so that no other thread's work falls between two chunks.
        let (reach, mut copies) = (transfer::reach(span), copies.into_iter());
        let mut turn = span.queue.turn(&reach)?;
        let mut fence = Fence::new(&span.queue, turn.append(copies.next().unwrap_or_default())?, None);
        for copy in copies {
            fence.extend(turn.append(copy)?);
        }
        turn.end();
        Ok(Self { chunks, fence, len, element: PhantomData })
    }

    /// Whether the elements have arrived. Does not wait.
    pub fn is_done(&self) -> Result<bool> {
        self.fence.is_done()
    }

    /// Waits for the elements, but not for work that was queued after the snapshot.
    pub fn wait(self) -> Result<Vec<T>> {
        if !HAS_THREADS && !self.is_done()? {
            return Err(would_block("`Snapshot::wait`", "the `Snapshot`"));
        }
        self.fence.wait(Duration::MAX)?;
        self.elements()
    }

    fn elements(&self) -> Result<Vec<T>> {
        self.fence.queue().untold_failure()?;
        let mut elements = zeroed_vec(self.len)?;
        if !self.chunks.is_empty() {
            let pairs = self.chunks.iter().zip(bytemuck::cast_slice_mut(&mut elements).chunks_mut(CHUNK));
            transfer::in_parallel(transfer::WRITERS, pairs, |_: &mut (), _, (chunk, bytes)| chunk.read(0, bytes))?;
        }
        Ok(elements)
    }
}

impl<T: Pod> Future for Snapshot<T> {
    type Output = Result<Vec<T>>;

    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
        ready!(Pin::new(&mut &self.fence).poll(context))?;
        Poll::Ready(self.elements())
    }
}

impl<T> fmt::Debug for Snapshot<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Snapshot<{}>[{}]", std::any::type_name::<T>(), self.len)
    }
}
