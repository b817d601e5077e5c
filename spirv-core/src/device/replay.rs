//! A submission of a batch with new push constants.

use std::fmt;

use smallvec::SmallVec;

use super::Fence;
use super::backend::Command;
use super::batch::Contents;
use super::dispatch::encode;
use super::plan::{Site, Step};
use crate::{Error, Number, PushConstant, Result};

/// One submission of a [`Batch`](crate::Batch), with some of its push constants replaced. The batch stays as it was.
///
/// Nothing is checked or planned again. On Vulkan and Level Zero the first replay compiles the batch's kernels once
/// more, to read their constants from a buffer; each later one only writes that buffer. The first mistake is kept, and
/// reported by [`Replay::submit`].
#[must_use = "a replay does nothing until it is submitted"]
pub struct Replay<'a> {
    batch: &'a Contents,
    label: Option<&'a str>,
    changes: Vec<Change>,
    mistake: Option<Error>,
}

/// New bytes for part of a step's block of constants.
struct Change {
    step: usize,
    offset: usize,
    bytes: SmallVec<[u8; 16]>,
}

impl<'a> Replay<'a> {
    pub(super) fn new(batch: &'a Contents) -> Self {
        Self { batch, label: None, changes: Vec::new(), mistake: None }
    }

    /// Gives the values that follow only to the dispatches with this [label](crate::Dispatch::label).
    pub fn only(self, label: &'a str) -> Self {
        Self { label: Some(label), ..self }
    }

    /// Replaces a scalar in every dispatch that has one of this name, as [`Dispatch::push`](crate::Dispatch::push)
    /// gives it.
    pub fn push(self, name: impl ToString, value: impl Into<Number>) -> Self {
        self.push_values(name, [value])
    }

    /// The same for every scalar of a vector, matrix, array or struct.
    pub fn push_values(mut self, name: impl ToString, values: impl IntoIterator<Item = impl Into<Number>>) -> Self {
        if self.mistake.is_none() {
            let values: Vec<Number> = values.into_iter().map(Into::into).collect();
            self.mistake = self.change(&name.to_string(), &values).err();
        }
        self
    }

    fn change(&mut self, name: &str, values: &[Number]) -> Result<()> {
        let mut is_known = false;
        for (step, dispatch) in self.batch.steps.iter().enumerate() {
            let Step::Dispatch(dispatch) = dispatch else { continue };
            let is_chosen = self.label.is_none_or(|label| dispatch.label.as_deref() == Some(label));
            let reflection = dispatch.kernel.reflection();
            let Some(index) = reflection.push_position(name).filter(|_| is_chosen) else { continue };
            let constant @ &PushConstant { offset, size, .. } = &reflection.push_constants[index];
            let mut bytes = SmallVec::from_elem(0, size as usize);
            encode(constant, values, &mut bytes)?;
            is_known = true;
            // Where the code reads no constant, the block holds only the launcher's own words.
            if constant.used {
                self.changes.push(Change { step, offset: offset as usize, bytes });
            }
        }
        if is_known {
            return Ok(());
        }
        let labelled = self.label.map(|label| format!(" with the label `{label}`")).unwrap_or_default();
        Err(Error::Argument(format!("no dispatch of the batch{labelled} has a push constant `{name}`")))
    }

    /// Queues the commands after all earlier work, without waiting.
    pub fn submit(self) -> Result<Fence> {
        self.mistake.map_or(Ok(()), Err)?;
        let recording = self.batch.variable()?;
        let (plan, sites) = (&recording.plan, &recording.sites);
        let (mut commands, mut data) = (None, None);
        for Change { step, offset, bytes } in &self.changes {
            let first = sites.partition_point(|site| site.0 < *step);
            for &(_, site) in sites[first..].iter().take_while(|site| site.0 == *step) {
                let block = match site {
                    Site::Data(start) => &mut data.get_or_insert_with(|| plan.data.clone())[start..],
                    Site::Push(index) => match &mut commands.get_or_insert_with(|| plan.operation.commands.clone())
                        [index]
                    {
                        Command::Dispatch { push, .. } => push.as_mut_slice(),
                        _ => {
                            return Err(Error::internal("replay", "constants belong to a command that is no dispatch"));
                        }
                    },
                };
                // Lowering may have found that nothing reads the block.
                if let Some(place) = block.get_mut(*offset..offset + bytes.len()) {
                    place.copy_from_slice(bytes);
                }
            }
        }
        self.batch.submit(recording, commands.as_deref(), data.as_deref())
    }
}

impl fmt::Debug for Replay<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replay").field("changes", &self.changes.len()).finish_non_exhaustive()
    }
}
