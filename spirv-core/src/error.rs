//! The one error type of the compiler and of every device.

use crate::Feature;

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a module or a command was refused, or failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input is not SPIR-V, or has no meaning that we could repair.
    #[error("malformed module at word {offset}: {reason}")]
    #[non_exhaustive]
    Malformed {
        /// Index of the 32-bit word at which the offending instruction starts.
        offset: usize,
        /// What is wrong there.
        reason: String,
    },
    /// Source text, such as WGSL or a nox formula, is wrong.
    #[error("line {line}, column {column}: {reason}")]
    #[non_exhaustive]
    Source {
        /// The line, counted from 1.
        line: usize,
        /// The column, counted from 1.
        column: usize,
        /// What is wrong there.
        reason: String,
    },
    /// The module has a meaning, but the target cannot give it.
    #[error("{subject} is not supported: {reason}")]
    #[non_exhaustive]
    Unsupported {
        /// The instruction or construct, with its function where it has one.
        subject: String,
        /// Why not, and what would work.
        reason: String,
        /// The feature that the target lacks, where that is the whole cause.
        missing: Option<Feature>,
    },
    /// A stated limit of the compiler, or a limit of the device, is exceeded.
    #[error("{what} is {found}, above the limit of {limit}")]
    #[non_exhaustive]
    Limit {
        /// What was counted.
        what: String,
        /// How much was asked for. Counting may stop soon after the limit.
        found: u64,
        /// How much is allowed.
        limit: u64,
    },
    /// A call's arguments do not fit the module or the device.
    #[error("{0}")]
    Argument(String),
    /// A backend has no driver, or its driver has no usable device.
    #[error("no device: {0}")]
    NoDevice(String),
    /// The device or the host has no memory left. Dropping buffers makes room again.
    #[error("out of memory: {0}")]
    OutOfMemory(String),
    /// The driver's compiler rejected a kernel. The text is its log.
    #[error("the driver could not build the kernel: {0}")]
    Build(String),
    /// The device is gone, with everything on it. Open it again to go on.
    #[error("device lost: {0}")]
    DeviceLost(String),
    /// A wait ended before the work did. The work goes on.
    #[error("timed out while waiting for the device")]
    Timeout,
    /// A kernel did not run to its end: the CPU device stopped it, or its driver cut a loop short.
    #[error("the kernel was stopped: {0}")]
    Stopped(String),
    /// Any other failure of a driver call.
    #[error("driver error: {0}")]
    Driver(String),
    /// A bug in anyspv.
    #[error("internal error in `{pass}`: {reason}; please report it with the module")]
    #[non_exhaustive]
    Internal {
        /// The pass that went wrong.
        pass: &'static str,
        /// The invariant that it broke.
        reason: String,
    },
}

impl Error {
    /// An [`Error::Unsupported`], for backends. `missing` is the feature that the device lacks, if that is the cause.
    pub fn unsupported(subject: impl Into<String>, reason: impl Into<String>, missing: Option<Feature>) -> Self {
        Self::Unsupported { subject: subject.into(), reason: reason.into(), missing }
    }

    /// An [`Error::Limit`], for backends.
    #[cold]
    pub fn limit(what: impl Into<String>, found: u64, limit: u64) -> Self {
        Self::Limit { what: what.into(), found, limit }
    }

    pub(crate) fn malformed(offset: usize, reason: impl Into<String>) -> Self {
        Self::Malformed { offset, reason: reason.into() }
    }

    pub(crate) fn internal(pass: &'static str, reason: impl Into<String>) -> Self {
        Self::Internal { pass, reason: reason.into() }
    }

    pub(crate) fn missing(subject: impl Into<String>, feature: Feature) -> Self {
        Self::unsupported(subject, format!("it needs the feature `{feature}`, which the target lacks"), Some(feature))
    }

    /// Refuses `found` if it is above `limit`.
    #[inline]
    pub(crate) fn check_limit(what: &str, found: usize, limit: usize) -> Result<()> {
        if found > limit { Err(Self::limit(what, found as u64, limit as u64)) } else { Ok(()) }
    }
}
