//! Turns the records that kernels printed into lines, and hands those to the application.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::lock;
use super::queue::Shared;
use super::transfer::Download;
use crate::printing::{Format, log};
use crate::{Error, Result};

/// The most text that one log gives. A long format would otherwise multiply it.
const MAX_BYTES: usize = 16 << 20;

pub(super) type Callback = Arc<dyn Fn(&str) + Send + Sync>;
pub(super) type Tables = Vec<Arc<[Format]>>;

pub(super) fn deliver(download: &Download, tables: &Tables, queue: &Shared) -> Result<()> {
    let text = read(download, tables)?;
    let Some(callback) = lock(&queue.on_print).clone() else {
        // There is nowhere to report that stderr is closed.
        _ = std::io::stderr().write_all(text.as_bytes());
        return Ok(());
    };
    // This may be the queue's own thread, which others wait for.
    catch_unwind(AssertUnwindSafe(|| text.split_terminator('\n').for_each(&*callback)))
        .map_err(|_| Error::Argument("the callback of `on_print` panicked".into()))
}

/// Whole lines.
fn read(download: &Download, tables: &Tables) -> Result<String> {
    let mut header = [0u32; log::HEADER as usize];
    download.read(0, bytemuck::cast_slice_mut(&mut header))?;
    let word = |at: u32| header[at as usize];
    let mut dropped = u64::from(word(log::DROPPED + 1)) << 32 | u64::from(word(log::DROPPED));
    let mut words = vec![0u32; word(log::CURSOR).min(log::WORDS - log::HEADER) as usize];
    download.read(4 * u64::from(log::HEADER), bytemuck::cast_slice_mut(&mut words))?;

    let (mut text, mut at) = (String::new(), 0);
    while at < words.len().min(log::CAPACITY as usize) {
        let record = || {
            let [table, format, values @ ..] = &words[at..] else { return None };
            let format = tables.get(*table as usize)?.get(*format as usize)?;
            Some((format, values.get(..format.words())?))
        };
        let (format, values) = record().ok_or_else(|| Error::Driver("the log of prints was overwritten".into()))?;
        if text.len() < MAX_BYTES {
            format.render(values, &mut text);
        } else {
            dropped = dropped.saturating_add(1);
        }
        at += 2 + values.len();
    }
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    if dropped > 0 {
        text += &format!("[{dropped} more lines were dropped]\n");
    }
    Ok(text)
}
