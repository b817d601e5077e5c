//! Finds the bindings of a dispatch whose ranges overlap, for a target that must reach them through one binding.

use std::ops::Range;
use std::sync::Arc;

use super::buffer::Span;
use super::launch::Argument;
use crate::abi::Descriptor;
use crate::{Binding, Error, Limits, Result};

/// A binding that overlaps others.
pub(super) struct Member {
    pub descriptor: Descriptor,
    /// The first of its group.
    pub leader: Descriptor,
    /// Where its range starts within the group's.
    pub first_word: u32,
    /// The bytes of the buffer that the group covers.
    group: Range<u64>,
}

/// In the order of their descriptors, so that equal overlaps compile one variant.
pub(super) fn find<'a>(bound: impl Iterator<Item = (Descriptor, &'a Span)>) -> Vec<Member> {
    let buffer = |span: &Span| Arc::as_ptr(&span.allocation).addr();
    let mut bound: Vec<_> = bound.filter(|(_, span)| span.size > 0).collect();
    bound.sort_by_key(|(_, span)| (buffer(span), span.offset));
    let (mut members, mut rest) = (Vec::new(), &bound[..]);
    while let [(_, first), ..] = rest {
        let (start, mut end) = (first.offset, first.offset + first.size);
        let joins = |(_, span): &&(Descriptor, &Span)| {
            let overlaps = buffer(span) == buffer(first) && span.offset < end;
            end = if overlaps { end.max(span.offset + span.size) } else { end };
            overlaps
        };
        let group;
        (group, rest) = rest.split_at(rest.iter().take_while(joins).count());
        if let Some(leader) = group.iter().map(|member| member.0).min().filter(|_| group.len() > 1) {
            members.extend(group.iter().map(|&(descriptor, span)| Member {
                descriptor,
                leader,
                first_word: ((span.offset - start) / 4) as u32,
                group: start..end.next_multiple_of(4),
            }));
        }
    }
    members.sort_by_key(|member| member.descriptor);
    members
}

impl Member {
    /// The whole group, which the code reaches through the first slot that has a member.
    pub fn bind(&self, span: &Span, binding: &Binding, limits: &Limits) -> Result<Argument> {
        let (size, limit) = (self.group.end - self.group.start, limits.storage_binding_size.into());
        if size > limit {
            let what = format!("the size in bytes of {} with the bindings that it overlaps", binding.label());
            return Err(Error::limit(what, size, limit));
        }
        super::launch::check_alignment(span, binding, limits.storage_alignment)?;
        let range = span.allocation.range(self.group.start, size);
        Ok(Argument::Buffer { range, written: true })
    }
}
