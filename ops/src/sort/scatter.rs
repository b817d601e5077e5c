//! Moves each key to its place for one digit.
//!
//! A workgroup takes its span a tile at a time. It first sorts the tile in workgroup memory, so that the keys of one
//! digit leave as one run.

use spirv_core::builder::{Builder, Memory, Ptr, Val};
use spirv_core::{Module, Result};

use super::digits::{Digits, RADIX};
use super::rank;
use crate::group::Group;
use crate::units::{Run, Words};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Scatter {
    pub group: Group,
    /// Keys for each invocation.
    pub items: u32,
    pub digits: Digits,
    pub values: Option<Run>,
    /// Whether one tile holds all the keys, which then need no offsets.
    pub is_alone: bool,
}

impl Scatter {
    pub fn tile(self) -> u32 {
        self.items * self.group.threads()
    }
}

/// The most words of workgroup memory that the kernel needs beside its tile.
pub fn fixed_words(group: Group) -> u32 {
    (group.rows + 1) * RADIX + 2 * group.threads()
}

pub fn write(variant: Scatter) -> Result<Module> {
    let Scatter { group, items, digits, values, .. } = variant;
    let b = Builder::new("scatter_keys", [group.threads(), 1, 1]);
    let [keys, sorted_keys] = ["keys", "sorted_keys"].map(|name| digits.unit.buffer(&b, name));
    let [len, span, window, window_len] =
        ["ops_len", "ops_span", "ops_window", "ops_window_len"].map(|name| b.push_constant::<u32>(name));
    let (pass, tables) = (digits.declare(&b), Tables::declare(&b, variant, window));
    let shared = b.array::<u32>(Memory::Workgroup, "tile", variant.tile());

    let first = b.workgroup_id().x() * span;
    b.for_step(first, first + span.min(len - first), variant.tile(), |start| {
        let tile = Tile { variant, start, len, shared };
        // Padding has the last digit and follows every key, so its places lie past the end.
        let unsorted = tile.load(&pass.last_key(), |index| keys.get(index));
        let slots = tables.slots(&unsorted.iter().map(|key| pass.digit(key)).collect::<Vec<_>>());
        let mut places = Vec::new();
        for (key, item) in tile.permute(&unsorted, &slots).iter().zip(0..items) {
            let place = tables.origins.get(pass.digit(key)) + tile.slot(item);
            b.if_(place.lt(window_len), || sorted_keys.set(place, key));
            places.push(place);
        }

        let Some(run @ Run { unit, len: units }) = values else { return };
        let [values, sorted_values] = ["values", "sorted_values"].map(|name| unit.buffer(&b, name));
        run.for_each(&b, |part| {
            let unsorted = tile.load(&vec![b.default(); unit.words()], |index| values.get(index * units + part));
            b.barrier();
            for (value, &place) in tile.permute(&unsorted, &slots).iter().zip(&places) {
                b.if_(place.lt(window_len), || sorted_values.set(place * units + part, value));
            }
        });
    });
    b.finish()
}

struct Tile<'b> {
    variant: Scatter,
    start: Val<'b, u32>,
    /// The length of the piece that it lies in.
    len: Val<'b, u32>,
    shared: Ptr<'b, [u32]>,
}

impl<'b> Tile<'b> {
    /// The invocation's elements. Each row takes a run of the tile, in the order in which it ranks them.
    fn load(&self, padding: &[Val<'b, u32>], read: impl Fn(Val<'b, u32>) -> Words<'b>) -> Vec<Words<'b>> {
        let (b, Scatter { group, items, .. }) = (self.len.builder(), self.variant);
        let (row, lane) = group.place(b);
        let first = self.start + row * (group.lanes * items) + lane;
        let declare = |_| padding.iter().map(|&word| b.var(word)).collect::<Vec<_>>();
        let elements: Vec<_> = (0..items).map(declare).collect();
        let load_all = |is_whole: bool| {
            for (element, item) in elements.iter().zip(0..items) {
                let index = first + item * group.lanes;
                let load = || element.iter().zip(read(index)).for_each(|(variable, word)| variable.store(word));
                if is_whole { load() } else { b.if_(index.lt(self.len), load) }
            }
        };
        b.if_else((self.len - self.start).ge(self.variant.tile()), || load_all(true), || load_all(false));
        elements.iter().map(|element| element.iter().map(|variable| variable.load()).collect()).collect()
    }

    /// Where one of the invocation's elements lies in the sorted tile.
    fn slot(&self, item: u32) -> Val<'b, u32> {
        self.len.builder().local_index() + item * self.variant.group.threads()
    }

    /// Sends each element to its slot, and gives those at the invocation's own [slots](Tile::slot).
    fn permute(&self, elements: &[Words<'b>], slots: &[Val<'b, u32>]) -> Vec<Words<'b>> {
        let b = self.len.builder();
        let mut permuted = vec![Words::new(); elements.len()];
        for word in 0..elements[0].len() {
            if word > 0 {
                b.barrier();
            }
            for (element, &slot) in elements.iter().zip(slots) {
                self.shared.set(slot, element[word]);
            }
            b.barrier();
            for (element, item) in permuted.iter_mut().zip(0..) {
                element.push(self.shared.get(self.slot(item)));
            }
        }
        permuted
    }
}

/// What a workgroup knows of each digit.
struct Tables<'b> {
    variant: Scatter,
    /// For each row and digit, first its count and then its first slot in the sorted tile.
    counters: Ptr<'b, [u32]>,
    /// For each digit, what turns a slot into a place in the window.
    origins: Ptr<'b, [u32]>,
    /// The digits that this invocation looks after, each with the place of its next key.
    own: Vec<(Val<'b, u32>, Ptr<'b, u32>)>,
}

impl<'b> Tables<'b> {
    fn declare(b: &'b Builder, variant: Scatter, window: Val<'b, u32>) -> Self {
        let (group, offsets) = (variant.group, b.buffer::<u32>("offsets"));
        let [first_group, groups] = ["ops_first_group", "ops_groups"].map(|name| b.push_constant::<u32>(name));
        let share = RADIX / group.threads();
        let own = |turn: u32| {
            let digit = group.rank(b) * share + turn;
            let offset = || offsets.get(digit * groups + first_group + b.workgroup_id().x()) - window;
            (digit, b.var(if variant.is_alone { b.default() } else { offset() }))
        };
        Self {
            variant,
            counters: b.array(Memory::Workgroup, "counters", group.rows * RADIX),
            origins: b.array(Memory::Workgroup, "origins", RADIX),
            own: (0..share).map(own).collect(),
        }
    }

    /// The slots in the sorted tile of the invocation's keys, which have these digits.
    fn slots(&self, digits: &[Val<'b, u32>]) -> Vec<Val<'b, u32>> {
        let (b, Scatter { group, is_alone, .. }) = (self.counters.builder(), self.variant);
        let column = |digit: Val<'b, u32>| (0..group.rows).map(move |row| self.counters.at(digit + row * RADIX));
        for counter in self.own.iter().flat_map(|&(digit, _)| column(digit)) {
            counter.store(0);
        }
        b.barrier();
        let counter = |digit: Val<'b, u32>| self.counters.at(group.place(b).0 * RADIX + digit);
        let ranks: Vec<_> = digits.iter().map(|&digit| rank::rank(group, counter(digit), digit)).collect();
        b.barrier();

        let read = |&(digit, _): &_| column(digit).map(|counter| rank::count(group, counter)).collect::<Vec<_>>();
        let counts: Vec<_> = self.own.iter().map(read).collect();
        let (mut slot, _) =
            group.exclusive_sum(counts.iter().flatten().fold(b.default::<u32>(), |sum, &count| sum + count));
        for (&(digit, next), counts) in self.own.iter().zip(counts) {
            let origin = if is_alone { b.default() } else { next.load() - slot };
            self.origins.set(digit, origin);
            for (counter, count) in column(digit).zip(counts) {
                counter.store(slot);
                slot += count;
            }
            next.store(origin + slot);
        }
        b.barrier();
        // The bound changes nothing, and costs less than the guard that it replaces.
        let last = self.variant.tile() - 1;
        digits.iter().zip(ranks).map(|(&digit, rank)| (counter(digit).load() + rank).min(last)).collect()
    }
}
