//! Waiting for WebGPU, which answers only from the browser's event loop. `native.rs` has the same items.
//!
//! Each call leaves a future of its errors, and each submission one of its end. One task awaits them in order, so
//! submissions end in order, and an error is the outcome of the first submission after its call.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use futures_channel::oneshot;
use spirv_core::backend::would_block;
use spirv_core::{Error, Legalized, Result};
use wgpu::{BufferUsages, MapMode};

use crate::buffer::WORD;
use crate::context::Context;
use crate::error::{Scopes, lost};

/// Mapping would have to wait, so the queue writes it.
pub(crate) const UPLOAD_USAGE: BufferUsages = BufferUsages::COPY_DST.union(BufferUsages::COPY_SRC);

/// The browser compiles on a stack of its own.
pub(crate) fn with_compiler_stack<T>(compile: impl FnOnce() -> T) -> T {
    compile()
}

/// wgpu would print naga's module without the directives that a browser needs.
pub(crate) fn source(code: &Legalized) -> Result<wgpu::ShaderSource<'static>> {
    Ok(wgpu::ShaderSource::Wgsl(code.wgsl()?.into()))
}

pub(crate) fn block_on<T>(_: impl Future<Output = Result<T>>) -> Result<T> {
    Err(would_block("listing or opening wgpu's devices", "`open_async`"))
}

enum Event {
    Answer(Pin<Box<dyn Future<Output = Result<()>> + Send>>),
    End(Submission),
}

#[derive(Default)]
struct Events {
    pending: VecDeque<Event>,
    has_task: bool,
    /// The first error since the last submission ended.
    failure: Option<Error>,
    lost: Option<Error>,
}

#[derive(Clone, Default)]
pub(crate) struct Host(Arc<Mutex<Events>>);

impl Host {
    pub fn new(device: &wgpu::Device) -> Self {
        let host = Self::default();
        let events = Arc::downgrade(&host.0);
        device.set_device_lost_callback(move |_, message| {
            if let Some(events) = events.upgrade() {
                lock(&events).lost = Some(Error::DeviceLost(message));
            }
        });
        host
    }

    /// Runs `calls`. The first error that they raised on `device` comes later, and a validation error as `invalid`.
    pub fn caught<T>(
        &self,
        device: &wgpu::Device,
        invalid: fn(String) -> Error,
        calls: impl FnOnce() -> T,
    ) -> Result<T> {
        let scopes = Scopes::push(device);
        let value = calls();
        self.expect(scopes.pop(invalid));
        Ok(value)
    }

    fn expect(&self, answer: impl Future<Output = Result<()>> + Send + 'static) {
        self.push(Event::Answer(Box::pin(answer)));
    }

    fn push(&self, event: Event) {
        let mut events = lock(&self.0);
        events.pending.push_back(event);
        if !std::mem::replace(&mut events.has_task, true) {
            wasm_bindgen_futures::spawn_local(self.clone().run());
        }
    }

    fn next(&self) -> Option<Event> {
        let mut events = lock(&self.0);
        events.has_task = !events.pending.is_empty();
        events.pending.pop_front()
    }

    async fn run(self) {
        while let Some(event) = self.next() {
            match event {
                Event::Answer(answer) => {
                    if let Err(error) = answer.await {
                        lock(&self.0).failure.get_or_insert(error);
                    }
                }
                Event::End(submission) => submission.end(self.take_outcome()),
            }
        }
    }

    fn take_outcome(&self) -> Result<()> {
        let mut events = lock(&self.0);
        let failure = events.failure.take();
        events.lost.clone().or(failure).map_or(Ok(()), Err)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Submission(Arc<Ending>);

#[derive(Default)]
struct Ending {
    outcome: OnceLock<Result<()>>,
    callbacks: Mutex<Vec<Box<dyn FnOnce() + Send>>>,
}

impl Submission {
    /// Queues what `encode` records. It ends once the first bytes of each of `readbacks` are mapped too. They stay so
    /// until their next use.
    pub fn new<'a>(
        context: &Context,
        readbacks: impl Iterator<Item = (&'a wgpu::Buffer, u64)> + Clone,
        encode: impl FnOnce(&mut wgpu::CommandEncoder),
    ) -> Result<Self> {
        for (buffer, _) in readbacks.clone() {
            buffer.unmap();
        }
        context.submit(encode)?;
        for (buffer, size) in readbacks {
            let (sender, mapped) = oneshot::channel();
            context.checked(|| buffer.map_async(MapMode::Read, ..size, move |outcome| _ = sender.send(outcome)))?;
            context.host.expect(async { mapped.await.ok().and_then(Result::ok).ok_or_else(lost) });
        }
        let (sender, done) = oneshot::channel();
        context.queue.on_submitted_work_done(move || _ = sender.send(()));
        context.host.expect(async { done.await.map_err(|_| lost()) });
        let submission = Self::default();
        context.host.push(Event::End(submission.clone()));
        Ok(submission)
    }

    /// Whether it is done. Waiting would change nothing.
    pub fn wait(&self, _: &Context, _: Duration) -> Result<bool> {
        self.0.outcome.get().cloned().map_or(Ok(false), |outcome| outcome.map(|()| true))
    }

    pub fn on_end(&self, ended: Box<dyn FnOnce() + Send>) {
        match self.0.outcome.get() {
            Some(_) => ended(),
            None => lock(&self.0.callbacks).push(ended),
        }
    }

    fn end(&self, outcome: Result<()>) {
        self.0.outcome.get_or_init(|| outcome);
        let callbacks = std::mem::take(&mut *lock(&self.0.callbacks));
        for ended in callbacks {
            ended();
        }
    }
}

/// Shows `access` the first `size` bytes of a buffer that finished work copied to.
pub(crate) fn read<T>(_: &Context, buffer: &wgpu::Buffer, size: u64, access: impl FnOnce(&[u8]) -> T) -> Result<T> {
    let view = buffer.slice(..size).get_mapped_range().map_err(|error| Error::Driver(error.to_string()))?;
    Ok(access(&view))
}

/// Writes to a buffer with [`UPLOAD_USAGE`]. The rest of the first and last word holds nothing, and becomes zeros.
pub(crate) fn write(context: &Context, buffer: &wgpu::Buffer, offset: u64, bytes: &[u8]) -> Result<()> {
    let head = (offset % WORD) as usize;
    let size = (head + bytes.len()).next_multiple_of(WORD as usize);
    if size == bytes.len() {
        return context.checked(|| context.queue.write_buffer(buffer, offset, bytes));
    }
    let mut words = vec![0; size];
    words[head..][..bytes.len()].copy_from_slice(bytes);
    context.checked(|| context.queue.write_buffer(buffer, offset - head as u64, &words))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
