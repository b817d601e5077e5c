//! Waiting for wgpu where a thread can sleep. `browser.rs` has the same items.

use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use spirv_core::backend::DriverGuard;
use spirv_core::{Error, Legalized, Result};
use wgpu::{BufferUsages, MapMode, PollError, PollType};

use crate::buffer::WORD;
use crate::context::Context;
use crate::error::{Scopes, foreign, lost};

pub(crate) const UPLOAD_USAGE: BufferUsages = BufferUsages::MAP_WRITE.union(BufferUsages::COPY_SRC);

/// naga and the driver recurse over nested statements, and a caller's thread may have little stack.
const COMPILER_STACK: usize = 64 << 20;

pub(crate) fn with_compiler_stack<T>(compile: impl FnOnce() -> T) -> T {
    stacker::grow(COMPILER_STACK, compile)
}

pub(crate) fn source(code: &Legalized) -> Result<wgpu::ShaderSource<'static>> {
    Ok(wgpu::ShaderSource::Naga(Cow::Owned(code.naga().ok_or_else(|| foreign("code"))?.clone())))
}

/// Waits for a request to the instance or an adapter.
pub(crate) fn block_on<T>(request: impl Future<Output = Result<T>>) -> Result<T> {
    let _guard = DriverGuard::take();
    pollster::block_on(request)
}

pub(crate) struct Host;

impl Host {
    pub fn new(_: &wgpu::Device) -> Self {
        Self
    }

    /// Runs `calls`, and returns the first error that they raised on `device`. A validation error becomes `invalid`.
    pub fn caught<T>(
        &self,
        device: &wgpu::Device,
        invalid: fn(String) -> Error,
        calls: impl FnOnce() -> T,
    ) -> Result<T> {
        let scopes = Scopes::push(device);
        let value = calls();
        pollster::block_on(scopes.pop(invalid)).map(|()| value)
    }
}

pub(crate) struct Submission {
    index: wgpu::SubmissionIndex,
    seen_done: AtomicBool,
}

impl Submission {
    /// Queues what `encode` records. Buffers are mapped when they are read, so `_readbacks` need nothing now.
    pub fn new<'a>(
        context: &Context,
        _readbacks: impl Iterator<Item = (&'a wgpu::Buffer, u64)>,
        encode: impl FnOnce(&mut wgpu::CommandEncoder),
    ) -> Result<Self> {
        Ok(Self { index: context.submit(encode)?.ok_or_else(lost)?, seen_done: AtomicBool::new(false) })
    }

    /// Whether it is done within `timeout`.
    pub fn wait(&self, context: &Context, timeout: Duration) -> Result<bool> {
        let how = || PollType::Wait { submission_index: Some(self.index.clone()), timeout: Some(timeout) };
        let is_done = self.seen_done.load(Ordering::Acquire) || poll(context, how())?;
        self.seen_done.fetch_or(is_done, Ordering::Release);
        Ok(is_done)
    }
}

/// Shows `access` the first `size` bytes of a buffer that finished work copied to.
pub(crate) fn read<T>(
    context: &Context,
    buffer: &wgpu::Buffer,
    size: u64,
    access: impl FnOnce(&[u8]) -> T,
) -> Result<T> {
    mapped(context, buffer, size, MapMode::Read, |slice| slice.get_mapped_range().map(|view| access(&view)))
}

/// Writes to a buffer with [`UPLOAD_USAGE`].
pub(crate) fn write(context: &Context, buffer: &wgpu::Buffer, offset: u64, bytes: &[u8]) -> Result<()> {
    let (start, end) = (offset as usize, offset as usize + bytes.len());
    mapped(context, buffer, (end as u64).next_multiple_of(WORD), MapMode::Write, |slice| {
        slice.get_mapped_range_mut().map(|mut view| view.slice(start..end).copy_from_slice(bytes))
    })
}

fn poll(context: &Context, how: PollType) -> Result<bool> {
    let _guard = DriverGuard::take();
    // wgpu's only report of a device that is lost during a wait is a panic.
    match catch_unwind(AssertUnwindSafe(|| context.device.poll(how))).map_err(|_| lost())? {
        Ok(_) => Ok(true),
        Err(PollError::Timeout) => Ok(false),
        Err(error) => Err(Error::Driver(error.to_string())),
    }
}

/// Maps the first `size` bytes of `buffer`, which no work in flight uses, for the time of `access`.
fn mapped<T>(
    context: &Context,
    buffer: &wgpu::Buffer,
    size: u64,
    mode: MapMode,
    access: impl FnOnce(wgpu::BufferSlice) -> Result<T, wgpu::MapRangeError>,
) -> Result<T> {
    let _guard = DriverGuard::take();
    let (sender, receiver) = mpsc::sync_channel(1);
    let value = context.checked(|| {
        buffer.map_async(mode, ..size, move |outcome| _ = sender.send(outcome));
        poll(context, PollType::Poll)?;
        // The answer may be on its way from a poll on another thread.
        receiver.recv().ok().and_then(Result::ok).ok_or_else(lost)?;
        let value = access(buffer.slice(..size));
        buffer.unmap();
        value.map_err(|error| Error::Driver(error.to_string()))
    });
    match value {
        // A buffer of ours is invalid only once its device is.
        Err(Error::Driver(_)) if !matches!(context.submit(|_| ()), Ok(Some(_))) => Err(lost()),
        other => other?,
    }
}
