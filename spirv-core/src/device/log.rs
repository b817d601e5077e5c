//! What kernels report to the host while they run, and its delivery when they end.

use std::sync::Arc;

use super::buffer::Span;
use super::completion::Outcome;
use super::prints::{self, Tables};
use super::queue::{Operation, Shared};
use super::transfer::Download;
use crate::{Error, Result};

/// The words of [`SlotSource::Log`](crate::SlotSource::Log), which start as zeros. The second stays zero.
pub(super) mod status {
    pub const WAS_CUT: usize = 0;
    /// A count of workgroups on the device that was too large, and its limit.
    pub const TOO_MANY: usize = 2;
    pub const LIMIT: usize = 3;
    pub const WORDS: usize = 4;
}

/// A buffer that the dispatches of one plan report in.
#[derive(Clone)]
pub(super) struct Log {
    pub span: Span,
    /// The formats of each kernel, if it is a log of prints.
    pub tables: Option<Tables>,
}

impl Log {
    /// The copy that brings it to the host, and what will come of it.
    pub fn fetch(&self) -> Result<(Operation, Arc<Outcome>)> {
        let (download, mut copy) = Download::new(&self.span, 0, self.span.size)?;
        let outcome = Arc::<Outcome>::default();
        copy.delivery = Some(Delivery { download, tables: self.tables.clone(), outcome: outcome.clone() });
        Ok((copy, outcome))
    }
}

/// A log on its way to the host.
pub(super) struct Delivery {
    download: Download,
    tables: Option<Tables>,
    outcome: Arc<Outcome>,
}

impl Delivery {
    /// Whether it runs the user's code.
    pub fn calls_back(&self) -> bool {
        self.tables.is_some()
    }

    pub fn deliver(&self, queue: &Shared) -> Arc<Outcome> {
        self.outcome.set(match &self.tables {
            Some(tables) => prints::deliver(&self.download, tables, queue),
            None => self.check_status(queue),
        });
        self.outcome.clone()
    }

    fn check_status(&self, queue: &Shared) -> Result<()> {
        let mut words = [0u32; status::WORDS];
        self.download.read(0, bytemuck::cast_slice_mut(&mut words))?;
        if words[status::TOO_MANY] != 0 {
            let what = "the number of workgroups that a count on the device asks for along one axis";
            return Err(Error::limit(what, words[status::TOO_MANY].into(), words[status::LIMIT].into()));
        }
        if words[status::WAS_CUT] != 0 {
            return Err(Error::Stopped(format!(
                "the driver ({}) cut its loops short after 65,535 turns; use the cpu device, or Mesa 26.2 or later",
                queue.info().driver
            )));
        }
        Ok(())
    }
}
