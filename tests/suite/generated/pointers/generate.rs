//! Proposes statements at random, and keeps those that every invocation can run within its own windows.

use spirv::{Op, StorageClass};

use super::{
    Choice, Data, Function, Invocation, Miss, Passing, Pointer, PointerType, Program, Random, Statement, Variable,
};

const PAIR: Data = Data { lanes: 2, ..Data::U32 };
const QUAD: Data = Data { lanes: 4, ..Data::F32 };
const TYPES: [Data; 8] = [Data::int(8), Data::int(16), Data::U32, Data::U32, Data::F32, Data::int(64), PAIR, QUAD];
const ELEMENTS: [&[Data]; 10] = [
    &[Data::U32],
    &[Data::U32],
    &[Data::F32],
    &[Data::int(8)],
    &[Data::int(16)],
    &[Data::int(64)],
    &[PAIR],
    &[QUAD],
    &[Data::U32, Data::F32, PAIR],
    &[Data::int(8), Data::int(8), Data::int(16), Data::U32],
];
const ATOMICS: [Op; 5] = [Op::AtomicIAdd, Op::AtomicSMax, Op::AtomicUMin, Op::AtomicXor, Op::AtomicExchange];

pub fn variables(random: &mut Random) -> Vec<Variable> {
    use StorageClass::{Function, Private, StorageBuffer, Workgroup};
    // Variables of one type let more programs stay typed, which takes other paths through the compiler.
    let common = random.one_in(2).then(|| random.pick(&ELEMENTS));
    let mut variables = Vec::new();
    for class in [StorageBuffer, Workgroup, Private, Function] {
        for _ in 0..random.pick(&[0, 0, 1, 2, 3]).max(usize::from(class == Function && variables.is_empty())) {
            let mut variable = Variable { class, members: common.unwrap_or_else(|| random.pick(&ELEMENTS)), count: 1 };
            if matches!(class, StorageBuffer | Workgroup) || !random.one_in(3) {
                variable.count = (32 / variable.stride()).min(16);
            }
            variables.push(variable);
        }
    }
    variables
}

/// What a list of statements is to be like.
struct Plan {
    count: usize,
    may_stray: bool,
    /// One proposal in this many is a call, if there is a function.
    call_odds: usize,
    may_return: bool,
}

pub fn entry_point(
    random: &mut Random,
    program: &Program,
    invocations: &mut Vec<Invocation>,
    may_stray: bool,
) -> Vec<Statement> {
    let count = if program.functions.is_empty() { 3 + random.below(20) } else { 10 + random.below(6) };
    statements(random, program, invocations, Plan { count, may_stray, call_odds: 3, may_return: false })
}

/// A function that suits one argument in each invocation. A call with an argument that does not suit it is not kept.
pub fn function(random: &mut Random, program: &Program, invocations: &[Invocation], may_stray: bool) -> Function {
    let passing_of = |variable: &Variable| match variable.class {
        StorageClass::Function => random.pick(&[Passing::Shared, Passing::Copied, Passing::Fresh]),
        _ => Passing::Shared,
    };
    let passing: Vec<Passing> = program.variables.iter().map(passing_of).collect();
    let mut callees = invocations.iter().map(|lane| lane.enter(&passing, lane.words[0])).collect();
    let plan = Plan { count: 6 + random.below(10), may_stray, call_odds: 16, may_return: true };
    Function { statements: statements(random, program, &mut callees, plan), passing }
}

fn statements(random: &mut Random, program: &Program, invocations: &mut Vec<Invocation>, plan: Plan) -> Vec<Statement> {
    let (Program { variables, functions, .. }, reinterprets) = (program, !random.one_in(3));
    let mut statements = Vec::new();
    while statements.len() < plan.count {
        let words = invocations[0].words.len();
        let proposal = if !functions.is_empty() && random.one_in(plan.call_odds) {
            let (function, word) = (random.below(functions.len()), random.below(words));
            Some(Statement::Call { function, word, repeats: random.one_in(3) })
        } else if plan.may_return && random.one_in(20) {
            Some(Statement::Return { word: random.below(words) })
        } else if plan.may_stray && random.one_in(2) {
            propose_stray(random, variables, invocations)
        } else {
            propose(random, variables, &invocations[0], reinterprets)
        };
        let Some(statement) = proposal else { continue };
        let mut after = invocations.clone();
        if after.iter_mut().all(|lane| lane.run(program, statement).is_some()) {
            *invocations = after;
            statements.push(statement);
        }
    }
    statements
}

/// A pointer that strays, or a write through one that does in some invocation.
fn propose_stray(random: &mut Random, variables: &[Variable], so_far: &[Invocation]) -> Option<Statement> {
    let (first, strays) = (&so_far[0], |&at: &usize| so_far.iter().any(|lane| lane.pointers[at].strays));
    let (word, straying) = (random.below(first.words.len()), Vec::from_iter((0..first.pointers.len()).filter(strays)));
    if straying.is_empty() || random.one_in(3) {
        let variable = random.below(variables.len());
        let member = random.below(variables[variable].members.len());
        let miss = random.pick(&[Miss::Past, Miss::Negative, Miss::Wrapping, Miss::Wide, Miss::Lane]);
        let element = if random.one_in(2) { Ok(word) } else { Err(random.pick(&[0, 0, 1, 2])) };
        let when = (!random.one_in(3)).then(|| random.below(first.words.len()));
        let Variable { members, count, .. } = variables[variable];
        let choices = if miss == Miss::Lane { members[member].lanes as usize } else { count };
        return (choices > 1).then_some(Statement::Stray { variable, element, member, miss, when });
    }
    let pointer = random.pick(&straying);
    let Pointer { variable, pointee, .. } = first.pointers[pointer];
    let is_shared = matches!(variables[variable].class, StorageClass::StorageBuffer | StorageClass::Workgroup);
    Some(if is_shared && pointee == Data::U32 && random.one_in(2) {
        Statement::Atomic { op: random.pick(&ATOMICS), pointer, word, wanted: false }
    } else {
        Statement::Store { pointer, word }
    })
}

fn propose(random: &mut Random, variables: &[Variable], so_far: &Invocation, reinterprets: bool) -> Option<Statement> {
    let (word, count) = (random.below(so_far.words.len()), so_far.pointers.len());
    if count < 2 || random.one_in(6) {
        let variable = random.below(variables.len());
        let element = if random.one_in(2) { Ok(word) } else { Err(random.pick(&[0, 0, 1, 2])) };
        return Some(Statement::Root { variable, element, member: random.below(variables[variable].members.len()) });
    }
    let pointers = [random.below(count).max(random.below(count)), random.below(count)];
    let [first, second] = pointers.map(|at| {
        let pointer = so_far.pointers[at];
        PointerType { class: variables[pointer.variable].class, pointee: pointer.pointee }
    });
    let (pointer, to) = (pointers[0], random.pick(&TYPES));
    let how = random.pick(&[Choice::Select, Choice::Phi, Choice::Call, Choice::Variable]);
    let may_differ = reinterprets && matches!(how, Choice::Select | Choice::Phi);
    let has_lanes = to.lanes == 1 && to.size() < first.pointee.size();
    let is_component = to == Data { lanes: 1, ..first.pointee };
    let is_shared = matches!(first.class, StorageClass::StorageBuffer | StorageClass::Workgroup);
    Some(match random.below(16) {
        0..=4 if first == second || first.class == second.class && may_differ => {
            Statement::Choose { how, word, pointers }
        }
        5 if reinterprets && to != first.pointee => Statement::Cast { pointer, to },
        6 | 7 if has_lanes && (is_component || reinterprets && first.pointee.lanes == 1) => {
            Statement::Lane { pointer, to, word }
        }
        8 => Statement::Advance { pointer, word, backwards: random.one_in(2) },
        9 | 10 => Statement::Walk { word, pointers, swaps: first == second && random.one_in(2) },
        11 => Statement::Load { pointer },
        12 => Statement::Store { pointer, word },
        13 | 14 if is_shared && first.pointee == Data::U32 => {
            Statement::Atomic { op: random.pick(&ATOMICS), pointer, word, wanted: true }
        }
        15 if first == second => Statement::Equal { pointers },
        _ => return None,
    })
}
