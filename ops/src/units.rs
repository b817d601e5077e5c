//! Moves elements of any plain type, as runs of the largest unit that divides their size.

use spirv_core::builder::{Builder, Ptr, Val, Vec2};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Unit {
    Byte = 1,
    Half = 2,
    Word = 4,
    Pair = 8,
}

/// The units in an element.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Run {
    pub unit: Unit,
    pub len: u32,
}

impl Run {
    pub fn of<T>() -> Self {
        let divides = |unit: &Unit| size_of::<T>().is_multiple_of(*unit as usize);
        let unit = [Unit::Pair, Unit::Word, Unit::Half].into_iter().find(divides).unwrap_or(Unit::Byte);
        Self { unit, len: (size_of::<T>() / unit as usize) as u32 }
    }

    /// Runs `body` for the number of each unit. A needless loop would hold what it does not change in registers.
    pub fn for_each<'b>(self, b: &'b Builder, body: impl FnOnce(Val<'b, u32>)) {
        if self.len == 1 { body(b.default()) } else { b.for_(0, self.len, body) }
    }
}

impl Unit {
    /// How many words of a kernel hold one.
    pub fn words(self) -> usize {
        (self as usize).div_ceil(4)
    }

    pub fn buffer<'b>(self, b: &'b Builder, name: &str) -> Units<'b> {
        match self {
            Self::Byte => Units::Bytes(b.buffer(name)),
            Self::Half => Units::Halves(b.buffer(name)),
            Self::Word => Units::Words(b.buffer(name)),
            Self::Pair => Units::Pairs(b.buffer(name)),
        }
    }
}

/// A unit in a kernel, with its low word first.
pub type Words<'b> = Vec<Val<'b, u32>>;

/// A buffer of units.
#[derive(Clone, Copy)]
pub enum Units<'b> {
    Bytes(Ptr<'b, [u8]>),
    Halves(Ptr<'b, [u16]>),
    Words(Ptr<'b, [u32]>),
    Pairs(Ptr<'b, [Vec2<u32>]>),
}

impl<'b> Units<'b> {
    pub fn get(self, index: Val<'b, u32>) -> Words<'b> {
        match self {
            Self::Bytes(buffer) => vec![buffer.get(index).cast::<u32>()],
            Self::Halves(buffer) => vec![buffer.get(index).cast::<u32>()],
            Self::Words(buffer) => vec![buffer.get(index)],
            Self::Pairs(buffer) => buffer.get(index).to_array().into(),
        }
    }

    pub fn set(self, index: Val<'b, u32>, words: &[Val<'b, u32>]) {
        match self {
            Self::Bytes(buffer) => buffer.set(index, words[0].cast::<u8>()),
            Self::Halves(buffer) => buffer.set(index, words[0].cast::<u16>()),
            Self::Words(buffer) => buffer.set(index, words[0]),
            Self::Pairs(buffer) => buffer.set(index, [words[0], words[1]]),
        }
    }
}
