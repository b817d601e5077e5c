//! What the checking mode reports.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::queue::Queue;

/// A sort of bug in a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FindingKind {
    /// Two invocations access the same bytes, one of them writes, and nothing orders them.
    DataRace,
    /// An access lies outside its variable, its bound range, the array that it indexes, or its image.
    OutOfRange,
    /// A value from memory that was never written decides a branch or an address, or is stored in a buffer.
    UninitialisedRead,
    /// Some invocations of a workgroup wait at a barrier that the others do not reach.
    DivergentBarrier,
}

impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::DataRace => "data race",
            Self::OutOfRange => "out-of-range access",
            Self::UninitialisedRead => "uninitialised read",
            Self::DivergentBarrier => "divergent barrier",
        })
    }
}

/// A line of the text that a module was compiled from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceLine {
    /// The file, as the module names it.
    pub file: String,
    /// The line, counted from 1.
    pub line: u32,
}

/// One bug, as it first showed. It displays as a sentence that says all of this.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// What sort of bug it is.
    pub kind: FindingKind,
    /// The `GlobalInvocationId` of the invocation that showed it. Then, for a race, that of the one that came before;
    /// or for a barrier, that of one that did not reach it.
    pub invocations: Vec<[u32; 3]>,
    /// The name of the variable, or of its block, where the module gives one.
    pub variable: Option<String>,
    /// The index into each array and vector on the way from the variable to the bytes, outermost first. Of an
    /// image: the coordinates, then any layer, then any level but the first.
    pub indices: Vec<i64>,
    /// The line of the access or the barrier, where the module has lines.
    pub line: Option<SourceLine>,
    pub(super) message: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind, self.message)
    }
}

/// The findings that have not been taken.
#[derive(Default)]
pub(super) struct Log(Mutex<Vec<Finding>>);

impl Log {
    const CAPACITY: usize = 256;

    fn findings(&self) -> MutexGuard<'_, Vec<Finding>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, finding: Finding) {
        let mut findings = self.findings();
        if findings.len() < Self::CAPACITY && !findings.contains(&finding) {
            findings.push(finding);
        }
    }
}

/// Where a checking device leaves what it finds.
#[derive(Clone)]
pub struct Findings {
    pub(super) log: Arc<Log>,
    pub(super) queue: Arc<Queue>,
}

impl Findings {
    /// Waits for the work that was submitted, and gives the first 256 findings since the last call, in order.
    ///
    /// A dispatch reports each kind of bug once for each instruction and variable.
    pub fn take(&self) -> Vec<Finding> {
        self.queue.wait_idle();
        std::mem::take(&mut self.log.findings())
    }
}

impl fmt::Debug for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Findings").finish_non_exhaustive()
    }
}
