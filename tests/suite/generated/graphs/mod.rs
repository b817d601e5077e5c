//! Random control-flow graphs over a few variables, and what they compute.

mod calls;
mod emit;
mod generate;

use super::assembler::mix;
use super::random::Random;
use super::{Case, GROUPS, LANES};

/// Variables 0 to 2 hold data, and edges may rotate them.
const DATA: usize = 3;
/// Turns that an invocation's loops have left.
const FUEL: usize = 3;
/// A bit for each of the first 32 blocks that the invocation has been through.
const VISITED: usize = 4;
/// Data and fuel that are the same throughout a workgroup.
const UNIFORM: usize = 5;
const UNIFORM_FUEL: usize = 6;
const VARIABLES: usize = 7;
const TURNS: u32 = 9;
/// Words of output for each invocation: its data, then its trace.
const OUTPUTS: usize = DATA + 1;
/// Turns that the loops of one call have.
const CALLEE_TURNS: u32 = 2;
/// Words of the array that each call has for itself.
const SCRATCH: usize = 4;

#[derive(Clone, Copy)]
enum Action {
    /// `to = mix(to, from + salt)`.
    Mix { to: usize, from: usize, salt: u32 },
    /// Mixes a variable into the invocation's trace in memory, so that a block that runs twice, or not at all, shows.
    Trace(usize),
    /// Mixes in the mark that another block left when it last ran, if it has run. It need not dominate this one.
    Recall { to: usize, block: usize },
    /// Mixes in the next invocation's copy of a variable, between barriers.
    Exchange(usize),
    /// Has a function replace the data.
    Call(usize),
    /// Mixes a variable into the word of the scratch array that it picks, and then mixes in the next word.
    Stash(usize),
    /// Mixes a variable into a private one, which all functions share, and takes the result.
    Tally(usize),
}

/// The aggregate in which a function takes and gives the data.
#[derive(Clone, Copy, PartialEq)]
enum Carrier {
    Struct,
    Array,
    /// An array that is too long to be split into values.
    LongArray,
}

#[derive(Clone, Copy, PartialEq)]
enum Passing {
    /// An argument and a result.
    Value,
    /// A pointer to a variable of the caller.
    Pointer,
    /// A private variable.
    Global,
}

struct Function {
    graph: Graph,
    carrier: Carrier,
    passing: Passing,
}

struct Program {
    /// Each may call those before it.
    functions: Vec<Function>,
    main: Graph,
    /// Whether the scratch arrays lack an initializer.
    reads_unwritten: bool,
}

/// What a branch looks at. With `fuel`, it burns one, and takes its last target when none is left.
#[derive(Clone, Copy)]
struct Test {
    variable: usize,
    fuel: Option<usize>,
}

#[derive(Clone, Default)]
enum Exit {
    #[default]
    Return,
    Jump(usize),
    /// Takes the first target if the variable's bits 4 and 5 are not both clear.
    Branch(Test, [usize; 2]),
    /// Takes the target that three bits of the variable give. The last is the default.
    Switch(Test, Vec<usize>),
}

#[derive(Clone, Copy)]
enum Merge {
    Selection(usize),
    Loop { merge: usize, continuing: usize },
}

#[derive(Clone, Default)]
struct Block {
    actions: Vec<Action>,
    merge: Option<Merge>,
    exit: Exit,
}

struct Graph {
    /// The first is the entry.
    blocks: Vec<Block>,
    /// The order in which they are written.
    layout: Vec<usize>,
    /// Whether the module is valid as it stands.
    is_valid: bool,
}

impl Exit {
    fn targets(&self) -> &[usize] {
        match self {
            Self::Return => &[],
            Self::Jump(target) => std::slice::from_ref(target),
            Self::Branch(_, targets) => targets,
            Self::Switch(_, targets) => targets,
        }
    }
}

/// The variables as they arrive along an edge. Rotating them makes phis that must copy all at once.
fn along<T>(from: usize, to: usize, mut variables: [T; VARIABLES]) -> [T; VARIABLES] {
    variables[..DATA].rotate_left((from + 2 * to) % 5 % DATA);
    variables
}

struct Invocation {
    variables: [u32; VARIABLES],
    marks: Vec<u32>,
    scratch: [u32; SCRATCH],
    tally: u32,
    trace: u32,
    block: usize,
    next_action: usize,
}

impl Invocation {
    fn new(graph: &Graph, variables: [u32; VARIABLES]) -> Self {
        let marks = vec![0; graph.blocks.len()];
        Self { variables, marks, scratch: [0; SCRATCH], tally: 0, trace: 0, block: 0, next_action: 0 }
    }

    /// Runs up to an exchange, and gives its variable; or to the end.
    fn run(&mut self, graph: &Graph, functions: &[Function]) -> Option<usize> {
        loop {
            let (block, variables) = (&graph.blocks[self.block], &mut self.variables);
            while let Some(&action) = block.actions.get(self.next_action) {
                self.next_action += 1;
                match action {
                    Action::Mix { to, from, salt } => {
                        variables[to] = mix(variables[to], variables[from].wrapping_add(salt))
                    }
                    Action::Trace(from) => self.trace = mix(self.trace, variables[from]),
                    Action::Recall { to, block } => variables[to] = mix(variables[to], self.marks[block]),
                    Action::Exchange(variable) => return Some(variable),
                    Action::Call(function) => {
                        let ([a, b, c, ..], graph) = (*variables, &functions[function].graph);
                        let fresh = Self::new(graph, [a, b, c, CALLEE_TURNS, 0, a, CALLEE_TURNS]);
                        let mut callee = Self { tally: self.tally, trace: self.trace, ..fresh };
                        callee.run(graph, functions);
                        variables[..DATA].copy_from_slice(&callee.variables[..DATA]);
                        (self.tally, self.trace) = (callee.tally, callee.trace);
                    }
                    Action::Stash(variable) => {
                        let value = variables[variable];
                        let [own, next] = [value, value.wrapping_add(1)].map(|index| index as usize % SCRATCH);
                        self.scratch[own] = mix(self.scratch[own], value);
                        variables[variable] = mix(value, self.scratch[next]);
                    }
                    Action::Tally(variable) => {
                        self.tally = mix(self.tally, variables[variable]);
                        variables[variable] = mix(variables[variable], self.tally);
                    }
                }
            }
            self.marks[self.block] = variables[0] ^ variables[1];
            let mut may_choose = |test: &Test| {
                let has_fuel = test.fuel.is_none_or(|fuel| variables[fuel] != 0);
                if let Some(fuel) = test.fuel {
                    variables[fuel] -= u32::from(has_fuel);
                }
                has_fuel.then_some(variables[test.variable] >> 4)
            };
            let target = match &block.exit {
                Exit::Return => return None,
                Exit::Jump(target) => *target,
                Exit::Branch(test, targets) => targets[usize::from(may_choose(test).is_none_or(|bits| bits & 3 == 0))],
                Exit::Switch(test, targets) => {
                    targets[may_choose(test).map_or(usize::MAX, |bits| bits as usize & 7).min(targets.len() - 1)]
                }
            };
            (self.variables, self.block, self.next_action) = (along(self.block, target, self.variables), target, 0);
        }
    }
}

fn evaluate_workgroup(Program { functions, main, .. }: &Program, inputs: &[u32]) -> Vec<u32> {
    let start = |&input: &u32| Invocation::new(main, [input, input >> 7, !input, TURNS, 0, inputs[0], TURNS]);
    let mut lanes: Vec<Invocation> = inputs.iter().map(start).collect();
    loop {
        let stops: Vec<Option<usize>> = lanes.iter_mut().map(|lane| lane.run(main, functions)).collect();
        let Some(variable) = stops[0] else {
            return lanes.iter().flat_map(|lane| lane.variables[..DATA].iter().copied().chain([lane.trace])).collect();
        };
        assert!(lanes.iter().all(|lane| lane.block == lanes[0].block), "the generator made a divergent barrier");
        let offered: Vec<u32> = lanes.iter().map(|lane| lane.variables[variable]).collect();
        for (at, lane) in lanes.iter_mut().enumerate() {
            lane.variables[variable] = mix(offered[at], offered[(at + 1) % LANES]);
        }
    }
}

pub fn case(seed: u64) -> Case {
    let mut random = Random(seed);
    let main = generate::entry_point(&mut random);
    case_of(&Program { functions: Vec::new(), main, reads_unwritten: false }, &mut random)
}

/// A graph that calls other graphs, from several places each.
pub fn case_with_calls(seed: u64) -> Case {
    let mut random = Random(seed);
    case_of(&generate::program(&mut random), &mut random)
}

fn case_of(program: &Program, random: &mut Random) -> Case {
    let inputs = random.words(LANES * GROUPS);
    let outputs = inputs.chunks(LANES).flat_map(|inputs| evaluate_workgroup(program, inputs)).collect();
    Case {
        strays: false,
        words: emit::module(program),
        reads_unwritten: program.reads_unwritten,
        is_valid: program.main.is_valid && program.functions.iter().all(|function| function.graph.is_valid),
        before: vec![inputs.clone(), vec![0; LANES * GROUPS * OUTPUTS]],
        after: vec![inputs, outputs],
    }
}
