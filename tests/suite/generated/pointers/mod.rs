//! Random programs that choose, move, cast and use pointers, and what they compute.
//!
//! Each invocation has its own window of every variable. Statements refer to earlier words and pointers by position.

mod emit;
mod generate;

use spirv::{Op, StorageClass};

use super::assembler::mix;
use super::random::Random;
use super::{Case, GROUPS, LANES};

/// A scalar or a vector.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Data {
    bits: u32,
    is_float: bool,
    lanes: u32,
}

impl Data {
    const U32: Self = Self::int(32);
    const F32: Self = Self { is_float: true, ..Self::U32 };

    const fn int(bits: u32) -> Self {
        Self { bits, is_float: false, lanes: 1 }
    }

    fn size(self) -> usize {
        (self.bits / 8 * self.lanes) as usize
    }
}

struct Variable {
    class: StorageClass,
    /// The members of its element, with no padding. One alone is not wrapped in a struct.
    members: &'static [Data],
    /// Elements in a window, a power of two. A private or function variable of one is not an array.
    count: usize,
}

impl Variable {
    fn stride(&self) -> usize {
        self.offset_of(self.members.len())
    }

    fn offset_of(&self, member: usize) -> usize {
        self.members[..member].iter().map(|data| data.size()).sum()
    }

    fn size(&self) -> usize {
        self.stride() * self.count
    }

    /// Each member of each element, as its two indices.
    fn leaves(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.count).flat_map(|element| (0..self.members.len()).map(move |member| (element, member)))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct PointerType {
    class: StorageClass,
    pointee: Data,
}

/// How a choice between two pointers is written.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Choice {
    Select,
    Phi,
    /// A function with two returns.
    Call,
    /// A function variable that holds a pointer.
    Variable,
}

/// How an index misses its array.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Miss {
    Past,
    Negative,
    /// Its byte offset is a good one, plus 2^32.
    Wrapping,
    /// It is a good one plus 2^32, in 64 bits.
    Wide,
    /// The element is good, but its vector has no such lane.
    Lane,
}

#[derive(Clone, Copy)]
enum Statement {
    /// A pointer to a member of the element that a word, or else a constant, picks.
    Root {
        variable: usize,
        element: Result<usize, u32>,
        member: usize,
    },
    /// As `Root`, but it strays if the word `when` is odd, or if there is none. For [`Miss::Lane`] it points at a lane.
    Stray {
        variable: usize,
        element: Result<usize, u32>,
        member: usize,
        miss: Miss,
        when: Option<usize>,
    },
    /// The first pointer if the word is odd, and else the second, as the first one's type.
    Choose {
        how: Choice,
        word: usize,
        pointers: [usize; 2],
    },
    Cast {
        pointer: usize,
        to: Data,
    },
    /// A pointer to the narrower lane that a word picks.
    Lane {
        pointer: usize,
        to: Data,
        word: usize,
    },
    /// Moves a pointer by one element, forwards or backwards, if the word is odd.
    Advance {
        pointer: usize,
        word: usize,
        backwards: bool,
    },
    /// A loop of up to three turns that adds what is under the first pointer to a sum, and stores the sum under the
    /// second. It then swaps them or advances the first. It gives the sum and the first pointer.
    Walk {
        word: usize,
        pointers: [usize; 2],
        swaps: bool,
    },
    Load {
        pointer: usize,
    },
    Store {
        pointer: usize,
        word: usize,
    },
    /// It gives the old value if that is `wanted`, as it cannot be of a pointer that strays.
    Atomic {
        op: Op,
        pointer: usize,
        word: usize,
        wanted: bool,
    },
    Equal {
        pointers: [usize; 2],
    },
    /// Gives what a function makes of a word. If it `repeats`, a loop of up to three turns feeds that back in.
    Call {
        function: usize,
        word: usize,
        repeats: bool,
    },
    /// Leaves a function early, one time in four.
    Return {
        word: usize,
    },
}

/// What a function has in the place of one of its caller's variables.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Passing {
    /// The same variable: a global, or else a pointer argument.
    Shared,
    /// A copy, which comes as an argument.
    Copied,
    /// A variable of its own, with no initializer.
    Fresh,
}

/// It starts with words that come from its argument, and gives a digest of its words and of its own variables.
struct Function {
    /// One for each variable.
    passing: Vec<Passing>,
    statements: Vec<Statement>,
}

struct Program {
    /// The first are the buffers, in the order of their bindings.
    variables: Vec<Variable>,
    /// Each may call those before it.
    functions: Vec<Function>,
    statements: Vec<Statement>,
}

/// Words that an invocation starts with, as `mix(its input, n)`.
const FIRST_WORDS: usize = 4;

#[derive(Clone, Copy)]
struct Pointer {
    variable: usize,
    offset: usize,
    pointee: Data,
    /// A write through it changes nothing, and nothing else about it is defined.
    strays: bool,
}

impl Pointer {
    fn sound(self) -> Option<Self> {
        (!self.strays).then_some(self)
    }
}

#[derive(Clone)]
struct Invocation {
    windows: Vec<Vec<u8>>,
    words: Vec<u32>,
    pointers: Vec<Pointer>,
    has_strayed: bool,
}

impl Invocation {
    /// Fills every variable from the input. The kernel does so itself for those that are not buffers.
    fn new(variables: &[Variable], input: u32) -> Self {
        let windows = variables.iter().map(|variable| vec![0; variable.size()]).collect();
        let words = (0..FIRST_WORDS as u32).map(|n| mix(input, n)).collect();
        let mut this = Self { windows, words, pointers: Vec::new(), has_strayed: false };
        for (at, pointer) in all_leaves(variables).enumerate() {
            this.store(pointer, mix(input, at as u32));
        }
        this
    }

    /// `None` if the pointer is misaligned or outside its window.
    fn bytes(&mut self, Pointer { variable, offset, pointee, .. }: Pointer) -> Option<&mut [u8]> {
        let bytes = self.windows[variable].get_mut(offset..)?.get_mut(..pointee.size())?;
        offset.is_multiple_of(pointee.size()).then_some(bytes)
    }

    /// Mixes the words of what is there.
    fn load(&mut self, pointer: Pointer) -> Option<u32> {
        let words = self
            .bytes(pointer.sound()?)?
            .chunks(4)
            .map(|bytes| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte)));
        words.reduce(mix)
    }

    /// Stores `word`, `word + 1` and so on, as far as they fit.
    fn store(&mut self, pointer: Pointer, word: u32) -> Option<()> {
        if pointer.strays {
            self.has_strayed = true;
            return Some(());
        }
        for (at, bytes) in (0..).zip(self.bytes(pointer)?.chunks_mut(4)) {
            bytes.copy_from_slice(&word.wrapping_add(at).to_le_bytes()[..bytes.len()]);
        }
        Some(())
    }

    /// The state in which a function starts.
    fn enter(&self, passing: &[Passing], argument: u32) -> Self {
        let words = (0..FIRST_WORDS as u32).map(|n| mix(argument, n)).collect();
        let mut callee = Self { windows: self.windows.clone(), words, pointers: Vec::new(), ..*self };
        for (window, &passing) in callee.windows.iter_mut().zip(passing) {
            if passing == Passing::Fresh {
                window.fill(0);
            }
        }
        callee
    }

    fn call(&mut self, program: &Program, function: &Function, argument: u32) -> Option<u32> {
        let (mut callee, mut early) = (self.enter(&function.passing, argument), None);
        for &statement in &function.statements {
            if let Statement::Return { word } = statement
                && callee.words[word] & 3 == 0
            {
                early = Some([callee.words[word], argument]);
                break;
            }
            callee.run(program, statement)?;
        }
        let [first, second] = early.unwrap_or_else(|| {
            let own = all_leaves(&program.variables).filter(|leaf| function.passing[leaf.variable] != Passing::Shared);
            [callee.words.iter().copied().fold(0, mix), own.map(|leaf| callee.load(leaf).unwrap()).fold(0, mix)]
        });
        for (at, window) in callee.windows.into_iter().enumerate() {
            if function.passing[at] == Passing::Shared {
                self.windows[at] = window;
            }
        }
        self.has_strayed = callee.has_strayed;
        Some(mix(first, second))
    }

    /// `None` if the statement makes or uses a bad pointer. It goes on past a return.
    fn run(&mut self, program: &Program, statement: Statement) -> Option<()> {
        let variables = &program.variables[..];
        let advanced = |pointer: Pointer, by: isize| {
            Some(Pointer {
                offset: pointer.offset.checked_add_signed(by * pointer.pointee.size() as isize)?,
                ..pointer.sound()?
            })
        };
        let root = |variable: usize, element: Result<usize, u32>, member| {
            let element = element.map_or_else(|constant| constant, |word| self.words[word]) as usize;
            leaf(variables, variable, element % variables[variable].count, member)
        };
        let (word, pointer) = match statement {
            Statement::Root { variable, element, member } => (None, Some(root(variable, element, member))),
            Statement::Stray { variable, element, member, miss, when } => {
                let mut pointer = root(variable, element, member);
                pointer.strays = when.is_none_or(|word| self.words[word] & 1 != 0);
                if miss == Miss::Lane {
                    pointer.pointee.lanes = 1;
                }
                (None, Some(pointer))
            }
            Statement::Choose { word, pointers, .. } => {
                let [first, second] = pointers.map(|at| self.pointers[at]);
                (
                    None,
                    Some(if self.words[word] & 1 != 0 { first } else { Pointer { pointee: first.pointee, ..second } }),
                )
            }
            Statement::Cast { pointer, to } => (None, Some(Pointer { pointee: to, ..self.pointers[pointer] })),
            Statement::Lane { pointer, to, word } => {
                let whole = self.pointers[pointer];
                let lane = self.words[word] as usize % (whole.pointee.size() / to.size());
                (None, Some(advanced(Pointer { pointee: to, ..whole }, lane as isize)?))
            }
            Statement::Advance { pointer, word, backwards } => {
                let by = (self.words[word] & 1) as isize;
                (None, Some(advanced(self.pointers[pointer], if backwards { -by } else { by })?))
            }
            Statement::Walk { word, pointers, swaps } => {
                let ([mut first, mut second], mut sum) = (pointers.map(|at| self.pointers[at]), self.words[word]);
                for _ in 0..self.words[word] & 3 {
                    sum = mix(sum, self.load(first)?);
                    self.store(second, sum)?;
                    (first, second) = if swaps { (second, first) } else { (advanced(first, 1)?, second) };
                }
                (Some(sum), Some(first))
            }
            Statement::Load { pointer } => (Some(self.load(self.pointers[pointer])?), None),
            Statement::Store { pointer, word } => return self.store(self.pointers[pointer], self.words[word]),
            Statement::Atomic { pointer, wanted: false, .. } if self.pointers[pointer].strays => {
                return self.store(self.pointers[pointer], 0);
            }
            Statement::Atomic { op, pointer, word, wanted } => {
                let (old, value) = (self.load(self.pointers[pointer])?, self.words[word]);
                let new = match op {
                    Op::AtomicIAdd => old.wrapping_add(value),
                    Op::AtomicSMax => old.cast_signed().max(value.cast_signed()).cast_unsigned(),
                    Op::AtomicUMin => old.min(value),
                    Op::AtomicXor => old ^ value,
                    _ => value,
                };
                self.store(self.pointers[pointer], new)?;
                (wanted.then_some(old), None)
            }
            Statement::Equal { pointers } => {
                let [first, second] = pointers.map(|at| self.pointers[at].sound().map(|it| (it.variable, it.offset)));
                (Some((first? == second?).into()), None)
            }
            Statement::Call { function, word, repeats } => {
                let (function, start) = (&program.functions[function], self.words[word]);
                let mut turns = 0..if repeats { start & 3 } else { 1 };
                (Some(turns.try_fold(start, |so_far, _| self.call(program, function, so_far))?), None)
            }
            Statement::Return { .. } => (None, None),
        };
        self.words.extend(word);
        self.pointers.extend(pointer);
        pointer.map_or(Some(()), |pointer| self.bytes(pointer).map(|_| ()))
    }

    /// Mixes every word that was computed, and then every variable that is not a buffer.
    fn digest(&mut self, variables: &[Variable]) -> u32 {
        let leaves = all_leaves(variables).filter(|leaf| variables[leaf.variable].class != StorageClass::StorageBuffer);
        self.words.clone().into_iter().chain(leaves.map(|leaf| self.load(leaf).unwrap())).fold(0, mix)
    }
}

fn leaf(variables: &[Variable], variable: usize, element: usize, member: usize) -> Pointer {
    let declared = &variables[variable];
    Pointer {
        variable,
        offset: element * declared.stride() + declared.offset_of(member),
        pointee: declared.members[member],
        strays: false,
    }
}

fn all_leaves(variables: &[Variable]) -> impl Iterator<Item = Pointer> {
    let leaves =
        move |at: usize| variables[at].leaves().map(move |(element, member)| leaf(variables, at, element, member));
    (0..variables.len()).flat_map(leaves)
}

pub fn case(seed: u64) -> Case {
    generate_case(seed, false, false)
}

/// A program that also makes stores and atomics out of range. Every byte of every variable shows that they are dropped.
pub fn case_with_strays(seed: u64) -> Case {
    generate_case(seed, true, false)
}

/// A program with functions that it calls from several places. One in three also strays.
pub fn case_with_calls(seed: u64) -> Case {
    generate_case(seed, seed.is_multiple_of(3), true)
}

/// Binding 0 holds each invocation's input, which it replaces with its digest. The program's buffers follow.
fn generate_case(seed: u64, may_stray: bool, has_calls: bool) -> Case {
    let mut random = Random(seed);
    let (variables, inputs) = (generate::variables(&mut random), random.words(LANES * GROUPS));
    let mut invocations: Vec<Invocation> = inputs.iter().map(|&input| Invocation::new(&variables, input)).collect();
    let count = variables.iter().filter(|variable| variable.class == StorageClass::StorageBuffer).count();
    let buffers = |first: Vec<u32>, invocations: &[Invocation]| {
        let words = |at: usize| {
            invocations
                .iter()
                .flat_map(move |lane| lane.windows[at].as_chunks().0)
                .map(|&word| u32::from_le_bytes(word))
        };
        [first].into_iter().chain((0..count).map(|at| words(at).collect())).collect()
    };
    let before = buffers(inputs, &invocations);
    let mut program = Program { variables, functions: Vec::new(), statements: Vec::new() };
    for _ in 0..if has_calls { 1 + random.below(2) } else { 0 } {
        program.functions.push(generate::function(&mut random, &program, &invocations, may_stray));
    }
    program.statements = generate::entry_point(&mut random, &program, &mut invocations, may_stray);
    let reads_unwritten = program.functions.iter().any(|function| function.passing.contains(&Passing::Fresh));
    let strays = invocations.iter().any(|lane| lane.has_strayed);
    let after = buffers(invocations.iter_mut().map(|lane| lane.digest(&program.variables)).collect(), &invocations);
    Case { words: emit::module(&program), is_valid: false, strays, reads_unwritten, before, after }
}
