//! One stage of a reduction.

use std::array::from_fn;

use spirv_core::builder::{Builder, Memory, Val, Vec4};
use spirv_core::{Module, Result};

use super::Monoid;

/// How many totals an invocation combines between two barriers.
const FAN_IN: u32 = 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stage {
    pub threads: u32,
    /// The loads that an invocation has in flight.
    pub depth: u32,
    pub input: Input,
    /// Whether it has one workgroup, whose total is the result.
    pub is_last: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Input {
    /// The user's elements, of which each workgroup takes a span.
    Items,
    /// The totals of the stage before.
    Totals,
}

pub fn write<M: Monoid>(stage: Stage) -> Result<Module> {
    let b = Builder::new(M::NAME, [stage.threads, 1, 1]);
    let len = b.push_constant::<u32>("ops_len");
    let (own, place) = match stage.input {
        Input::Items => (of_items::<M>(stage, len), b.push_constant::<u32>("ops_first_group") + b.workgroup_id().x()),
        Input::Totals => {
            let x = b.buffer::<M::Total>("x");
            (of_range::<M>(stage, b.default(), len, |index| x.get(index)), b.default())
        }
    };
    across_group::<M>(stage, own, |total| match stage.is_last {
        true => b.buffer::<M::Output>("totals").set(place, M::finish(total)),
        false => b.buffer::<M::Total>("totals").set(place, total),
    });
    b.finish()
}

/// The invocation's share of its workgroup's span. The input is bound twice, to be read four elements at a time.
fn of_items<'b, M: Monoid>(stage: Stage, len: Val<'b, u32>) -> Val<'b, M::Total> {
    let b = len.builder();
    let (x, quads) = (b.buffer::<M::Item>("x"), b.buffer::<Vec4<M::Item>>("quads"));
    let (span, first) = (b.push_constant::<u32>("ops_span"), b.push_constant::<u64>("ops_first"));
    let lift = |item, index: Val<'b, u32>| M::lift(item, first + index.cast::<u64>());
    let start = b.workgroup_id().x() * span;
    let end = start + span.min(len - start);
    let whole = of_range::<M>(stage, start / 4, end / 4, |index| {
        let quad = quads.get(index).to_array();
        tree::<M>(&from_fn::<_, 4, _>(|lane| lift(quad[lane], index * 4 + lane as u32)))
    });
    let leftover = end / 4 * 4 + b.local_index();
    b.if_else(leftover.lt(end), || M::combine(whole, lift(x.get(leftover), leftover)), || whole)
}

/// The invocation's share of what `read` gives for `start..end`.
fn of_range<'b, M: Monoid>(
    stage: Stage,
    start: Val<'b, u32>,
    end: Val<'b, u32>,
    read: impl Fn(Val<'b, u32>) -> Val<'b, M::Total>,
) -> Val<'b, M::Total> {
    let b = start.builder();
    let total = b.var(M::identity(b));
    b.for_step(start + b.local_index(), end, stage.threads * stage.depth, |first| {
        // With no branch between them, all the loads start before the first is needed.
        let part = |step: u32| {
            let index = first + step * stage.threads;
            index.lt(end).select(read(index.min(end - 1)), M::identity(b))
        };
        let parts: Vec<_> = (0..stage.depth).map(part).collect();
        total.update(|total| M::combine(total, tree::<M>(&parts)));
    });
    total.load()
}

/// Gives the total of the workgroup to `finish`, in one invocation.
fn across_group<'b, M: Monoid>(stage: Stage, own: Val<'b, M::Total>, finish: impl FnOnce(Val<'b, M::Total>)) {
    let b = own.builder();
    let (shared, thread) = (b.array::<M::Total>(Memory::Workgroup, "shared", stage.threads), b.local_index());
    let gather = |count: u32, stride: u32| {
        tree::<M>(&(0..count).map(|step| shared.get(thread + step * stride)).collect::<Vec<_>>())
    };
    shared.set(thread, own);
    b.barrier();
    let mut count = stage.threads;
    while count > FAN_IN {
        count /= FAN_IN;
        b.if_(thread.lt(count), || shared.set(thread, gather(FAN_IN, count)));
        b.barrier();
    }
    b.if_(thread.eq(0), || finish(gather(count, 1)));
}

fn tree<'b, M: Monoid>(totals: &[Val<'b, M::Total>]) -> Val<'b, M::Total> {
    match totals.split_at(totals.len() / 2) {
        ([], right) => right[0],
        (left, right) => M::combine(tree::<M>(left), tree::<M>(right)),
    }
}
