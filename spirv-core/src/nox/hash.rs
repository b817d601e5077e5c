//! Hemera, nox's hash: a Poseidon2-style permutation of 16 field elements, for constants and in the kernel.

use std::array::from_fn;
use std::ops::{Add, Mul};
use std::sync::LazyLock;

use super::plan::Atom;
use crate::Result;
use crate::builder::{Builder, Function, Goldilocks, Memory, Ptr, Val, Vec4};

pub type Quad<T = Goldilocks> = [T; 4];
type State<T> = [Quad<T>; 4];
type Element<'b> = Val<'b, Goldilocks>;

const FULL_ROUNDS: usize = 8;
const PARTIAL_ROUNDS: usize = 16;
/// Where the partial rounds' constants start.
const PARTIAL_CONSTANTS: usize = 16 * FULL_ROUNDS;
type Constants = [Goldilocks; PARTIAL_CONSTANTS + PARTIAL_ROUNDS];

#[rustfmt::skip]
const DIAGONAL: [u64; 16] = [
    0xde9b91a467d6afc0, 0xc5f16b9c76a9be17, 0x0ab0fef2d540ac55, 0x3001d27009d05773,
    0xed23b1f906d3d9eb, 0x5ce73743cba97054, 0x1c3bab944af4ba24, 0x2faa105854dbafae,
    0x53ffb3ae6d421a10, 0xbcda9df8884ba396, 0xfc1273e4a31807bb, 0xc77952573d5142c0,
    0x56683339a819b85e, 0x328fcbd8f0ddc8eb, 0xb5101e303fce9cb7, 0x774487b8c40089bb,
];

/// The round constants are squeezed from the permutation itself, run without any.
static CONSTANTS: LazyLock<Constants> = LazyLock::new(|| {
    let zeros: Constants = from_fn(|_| Goldilocks::new(0));
    let mut state = [[0x0172_6562_7963, 0, 0, 0], [0; 4], [0, 0, 5, 0], [0; 4]].map(|quad| quad.map(Goldilocks::new));
    let mut constants = zeros;
    for squeezed in constants.chunks_mut(8) {
        state = permute(state, &zeros);
        squeezed.copy_from_slice(&state.as_flattened()[..8]);
    }
    constants
});

/// What a permutation is for. The low byte is element 9 of its input, and the next byte element 10.
#[derive(Clone, Copy)]
pub enum Domain {
    Hash = 0,
    Cell = 2,
    Atom = 4,
    Bytes = 8 << 8,
}

/// The permutations of one digest at run time. Atoms that refer to slots are their numbers.
pub struct Digest {
    pub slots: Vec<Slot>,
    pub result: Atom,
}

pub enum Slot {
    Known(Quad),
    /// The [`seed`] of an atom.
    Seed(Atom),
    /// What [`compress`] makes of two earlier slots.
    Compress(Atom, Atom, Domain),
}

/// An atom's eight bytes and an end mark, seven bytes to an element.
pub fn seed(atom: u64) -> Quad {
    [atom % (1 << 56), (atom >> 56) + 256, 0, 0].map(Goldilocks::new)
}

/// The same in a kernel.
fn computed_seed(atom: Element<'_>) -> Quad<Element<'_>> {
    let (bytes, zero) = (atom.cast::<u64>(), atom.builder().default());
    [(bytes & ((1 << 56) - 1)).to_field(), ((bytes >> 56) + 256).to_field(), zero, zero]
}

pub fn compress(left: Quad, right: Quad, domain: Domain) -> Quad {
    let marks = [0, domain as u64 & 0xff, domain as u64 >> 8, 0].map(Goldilocks::new);
    permute([left, right, marks, Quad::default()], &CONSTANTS)[0]
}

fn seventh_power<T: Copy + Mul<Output = T>>(x: T) -> T {
    let square = x * x;
    square * square * square * x
}

/// Multiplies by the rows (2 3 1 1), (1 2 3 1), (1 1 2 3) and (3 1 1 2).
fn mix_quad<T: Copy + Add<Output = T>>([a, b, c, d]: Quad<T>) -> Quad<T> {
    let (ab, cd) = (a + b, c + d);
    let sum = ab + cd;
    let (with_b, with_d) = (sum + b, sum + d);
    [with_b + ab, with_b + (c + c), with_d + cd, with_d + (a + a)]
}

fn add_column_sums<T: Copy + Add<Output = T>>(state: State<T>) -> State<T> {
    let sums: Quad<T> = from_fn(|lane| (state[0][lane] + state[1][lane]) + (state[2][lane] + state[3][lane]));
    state.map(|quad| from_fn(|lane| quad[lane] + sums[lane]))
}

fn total<T: Copy + Add<Output = T>>(state: State<T>) -> T {
    state.as_flattened()[1..].iter().fold(state[0][0], |sum, &element| sum + element)
}

fn permute(state: State<Goldilocks>, constants: &Constants) -> State<Goldilocks> {
    let outer = |state: State<Goldilocks>| add_column_sums(state.map(mix_quad));
    let full = |state: State<Goldilocks>, round: usize| {
        outer(from_fn(|quad| {
            from_fn(|lane| seventh_power(state[quad][lane] + constants[16 * round + 4 * quad + lane]))
        }))
    };
    let partial = |mut state: State<Goldilocks>, round: usize| {
        state[0][0] = (state[0][0] + constants[PARTIAL_CONSTANTS + round]).inverse();
        let sum = total(state);
        from_fn(|quad| from_fn(|lane| state[quad][lane] * Goldilocks::new(DIAGONAL[4 * quad + lane]) + sum))
    };
    let state = (0..FULL_ROUNDS / 2).fold(outer(state), full);
    (FULL_ROUNDS / 2..FULL_ROUNDS).fold((0..PARTIAL_ROUNDS).fold(state, partial), full)
}

/// Writes the digests of nouns into a kernel: the four field elements that the formula `[0 0]` gives.
///
/// ```
/// use spirv_core::builder::{Builder, Goldilocks};
///
/// let b = Builder::new("digest", [1, 1, 1]);
/// let (hasher, x) = (spirv_core::nox::Hasher::new(&b), b.buffer::<Goldilocks>("x"));
/// let digest = hasher.cell(hasher.atom(x.get(0)), hasher.atom(x.get(1)));
/// x.set(0, digest[0]);
/// b.finish()?;
/// # Ok::<(), spirv_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Hasher<'b> {
    permute: Function<'b, State<Element<'b>>, Quad<Element<'b>>>,
}

impl<'b> Hasher<'b> {
    /// Declares the permutation, as a function that any number of digests can share.
    pub fn new(b: &'b Builder) -> Self {
        // A driver inlines every call, so each kind of round appears once, as a loop over the state's quads.
        let (constants, diagonal) =
            (b.table("round_constants", *CONSTANTS), b.table("diagonal", DIAGONAL.map(Goldilocks::new)));
        let by_quads = |state: State<Element<'b>>,
                        change: &dyn Fn(Quad<Element<'b>>, Val<'b, u32>) -> Quad<Element<'b>>| {
            b.fold(0, 4, state, |[first, second, third, fourth], quad| [second, third, fourth, change(first, quad * 4)])
        };
        // Turn 0 is the outer layer alone, and the partial rounds follow the turn that ends the first half.
        let turn = |state, turn: Val<'b, u32>| {
            let state = add_column_sums(by_quads(state, &|quad, start| {
                let substituted =
                    || from_fn(|lane| seventh_power(quad[lane] + constants.get((turn - 1) * 16 + start + lane as u32)));
                mix_quad(b.if_else(turn.eq(0), || quad, substituted))
            }));
            let partial = |mut state: State<Element<'b>>, round: Val<'b, u32>| {
                state[0][0] = (state[0][0] + constants.get(round + PARTIAL_CONSTANTS as u32)).inverse();
                let sum = total(state);
                by_quads(state, &|quad, start| from_fn(|lane| quad[lane] * diagonal.get(start + lane as u32) + sum))
            };
            b.if_else(turn.eq(FULL_ROUNDS as u32 / 2), || b.fold(0, PARTIAL_ROUNDS as u32, state, partial), || state)
        };
        Self { permute: b.function("hemera", |state| b.fold(0, FULL_ROUNDS as u32 + 1, state, turn)[0]) }
    }

    /// The digest of an atom, which takes two permutations.
    pub fn atom(self, atom: Val<'b, Goldilocks>) -> [Val<'b, Goldilocks>; 4] {
        let b = atom.builder();
        b.fold(0, 2, computed_seed(atom), |left, turn| {
            self.compress(left, [b.default(); 4], turn.eq(0).select(Domain::Bytes as u32, Domain::Atom as u32))
        })
    }

    /// The digest of a cell from those of its head and its tail, which takes one permutation.
    pub fn cell(self, head: [Val<'b, Goldilocks>; 4], tail: [Val<'b, Goldilocks>; 4]) -> [Val<'b, Goldilocks>; 4] {
        self.compress(head, tail, head[0].builder().constant(Domain::Cell as u32))
    }

    fn compress(self, left: Quad<Element<'b>>, right: Quad<Element<'b>>, domain: Val<'b, u32>) -> Quad<Element<'b>> {
        let zero = domain.builder().default();
        let marks = [zero, (domain & 0xff).to_field(), (domain >> 8).to_field(), zero];
        self.permute.call([left, right, marks, [zero; 4]])
    }

    /// One loop runs all the digest's permutations. `element` and `index` give an atom's value as a field element and
    /// as a slot's number.
    pub(super) fn digest(
        self,
        b: &'b Builder,
        digest: &Digest,
        element: impl Fn(Atom) -> Result<Element<'b>>,
        index: impl Fn(Atom) -> Result<Val<'b, u32>>,
    ) -> Result<Quad<Element<'b>>> {
        let count = digest.slots.iter().filter(|slot| matches!(slot, Slot::Compress(..))).count() as u32;
        let slots: Ptr<[Goldilocks]> = b.array(Memory::Local, "digests", 4 * digest.slots.len() as u32);
        let jobs: Ptr<[Vec4<u32>]> = b.array(Memory::Local, "permutations", count);
        let read = |slot: Val<'b, u32>| from_fn(|lane| slots.get(slot * 4 + lane as u32));
        let write = |slot: Val<'b, u32>, quad: Quad<Element<'b>>| {
            (0..4).zip(quad).for_each(|(lane, x)| slots.set(slot * 4 + lane, x))
        };
        let mut job = 0;
        for (number, slot) in (0u32..).map(|number| b.constant(number)).zip(&digest.slots) {
            match *slot {
                Slot::Known(quad) => write(number, quad.map(|lane| b.constant(lane))),
                Slot::Seed(atom) => write(number, computed_seed(element(atom)?)),
                Slot::Compress(left, right, domain) => {
                    jobs.set(job, [number, index(left)?, index(right)?, b.constant(domain as u32)]);
                    job += 1;
                }
            }
        }
        b.for_(0, count, |job| {
            let [result, left, right, domain] = jobs.get(job).to_array();
            write(result, self.compress(read(left), read(right), domain));
        });
        index(digest.result).map(read)
    }
}
