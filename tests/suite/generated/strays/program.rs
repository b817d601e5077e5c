//! Random nests of counted loops over two buffers, as GLSL and as the accesses that they make.

use std::fmt::{self, Display, Write};

use crate::generated::random::Random;

/// The push constants `p[0]` and on.
pub const PARAMETERS: usize = 5;

/// The outer loop gives up after this many turns, as its counter may never fail the test.
const FUEL: usize = 24;

/// The outer counter, a second one that follows it, and the inner counter.
const COUNTERS: [&str; 3] = ["i", "j", "k"];

#[derive(Clone)]
enum Expr {
    Number(u32),
    Parameter(usize),
    Counter(usize),
    Binary(&'static str, Box<Expr>, Box<Expr>),
}

struct Comparison {
    relation: &'static str,
    signed: bool,
    sides: [Expr; 2],
}

enum Stmt {
    /// Accesses at an index plus each offset.
    Run {
        writes: bool,
        index: Expr,
        offsets: Vec<i32>,
    },
    If(Comparison, Vec<Stmt>),
    Step(usize, Expr),
    /// `for (k = 0; k < turns; k++)`.
    Inner(Expr, Vec<Stmt>),
}

pub struct Program {
    starts: [Expr; 2],
    test: Comparison,
    tests_last: bool,
    /// It stands in a loop that seems long but ends after one turn, so that any test of its range seems worth it.
    seems_hot: bool,
    body: Vec<Stmt>,
    /// What follows the loop.
    tail: Vec<Stmt>,
}

pub struct Access {
    pub writes: bool,
    pub index: u32,
}

fn binary(op: &'static str, a: Expr, b: Expr) -> Expr {
    Expr::Binary(op, Box::new(a), Box::new(b))
}

fn invariant(random: &mut Random) -> Expr {
    match random.one_in(2) {
        true => Expr::Parameter(random.below(PARAMETERS)),
        false => Expr::Number(random.pick(&[1, 1, 2, 3, 4, 7, 8, 16])),
    }
}

/// An expression of the first `counters` counters. No operation has two constant operands.
fn index(random: &mut Random, counters: usize, depth: usize) -> Expr {
    if depth == 0 || random.one_in(4) {
        return Expr::Counter(random.below(counters));
    }
    let a = index(random, counters, depth - 1);
    let b = if random.one_in(3) { index(random, counters, depth - 1) } else { invariant(random) };
    let ops = ["+", "+", "+", "+", "*", "*", "-", "/", "%", "<<", ">>", "&", "|", "min", "max", "signed /", "round"];
    match random.pick(&ops) {
        "round" => binary("-", a.clone(), binary("%", a, b)),
        "-" if random.one_in(2) => binary("-", b, a),
        op => binary(op, a, b),
    }
}

fn comparison(random: &mut Random, changing: Expr, relations: &[&'static str]) -> Comparison {
    Comparison { relation: random.pick(relations), signed: random.one_in(3), sides: [changing, invariant(random)] }
}

fn run(random: &mut Random, index: Expr) -> Stmt {
    let offsets: [&[i32]; 6] = [&[0], &[0], &[0, 1], &[0, 1, 2, 3], &[2, -1, 0, 1], &[5, 0, 5]];
    Stmt::Run { writes: random.one_in(2), index, offsets: random.pick(&offsets).to_vec() }
}

fn statements(random: &mut Random, counters: usize, depth: usize) -> Vec<Stmt> {
    let statement = |random: &mut Random| match random.below(if depth == 0 { 3 } else { 7 }) {
        0..3 => {
            let index = index(random, counters, 2);
            run(random, index)
        }
        3 => {
            let tested = index(random, counters, 1);
            let at = binary("+", tested.clone(), invariant(random));
            let mut then = vec![run(random, at)];
            then.extend(statements(random, counters, depth - 1));
            let tested = if random.one_in(4) { Expr::Parameter(0) } else { tested };
            Stmt::If(comparison(random, tested, &["<", "<", "<=", ">", ">=", "!="]), then)
        }
        4 | 5 if counters < COUNTERS.len() => {
            let turns =
                if random.one_in(3) { binary("&", Expr::Parameter(1), Expr::Number(3)) } else { Expr::Number(3) };
            let mut body = statements(random, COUNTERS.len(), depth - 1);
            body.extend(random.one_in(2).then(|| Stmt::Step(random.below(2), invariant(random))));
            Stmt::Inner(turns, body)
        }
        _ => Stmt::Step(1, invariant(random)),
    };
    (0..1 + random.below(2)).map(|_| statement(random)).collect()
}

impl Program {
    pub fn new(random: &mut Random) -> Self {
        let start = |random: &mut Random| if random.one_in(3) { Expr::Number(0) } else { invariant(random) };
        let tested = if random.one_in(4) { binary("+", Expr::Counter(0), invariant(random)) } else { Expr::Counter(0) };
        let mut test = comparison(random, tested, &["<", "<", "<", "<=", "!="]);
        test.sides[1] = Expr::Parameter(PARAMETERS - 1);
        let first = index(random, 2, 2);
        let mut body = vec![run(random, first)];
        body.extend(statements(random, 2, 2));
        body.push(Stmt::Step(0, if test.relation == "!=" { Expr::Number(1) } else { invariant(random) }));
        body.push(Stmt::Step(1, invariant(random)));
        let tail = (0..2).map(|_| run(random, Expr::Parameter(2))).collect();
        Self {
            starts: [start(random), start(random)],
            test,
            tests_last: random.one_in(4),
            seems_hot: !random.one_in(4),
            body,
            tail,
        }
    }

    /// Every access of one run, in order.
    pub fn accesses(&self, parameters: [u32; PARAMETERS]) -> Vec<Access> {
        let mut state = State { parameters, counters: [0; 3], accesses: Vec::new() };
        state.counters = [state.value(&self.starts[0]), state.value(&self.starts[1]), 0];
        for _ in 0..FUEL {
            if !self.tests_last && !state.holds(&self.test) {
                break;
            }
            state.run(&self.body);
            if self.tests_last && !state.holds(&self.test) {
                break;
            }
        }
        state.run(&self.tail);
        state.accesses
    }

    /// The statements of `main`. `LOAD` and `STORE` are macros of an index.
    pub fn glsl(&self) -> String {
        let Self { starts: [i, j], test, .. } = self;
        // The fuel is a float, so that it bounds no index.
        let body = format!("{} fuel -= 1; if (fuel == 0) break;", glsl(&self.body));
        let repeated = match self.tests_last {
            true => format!("do {{ {body} }} while ({test});"),
            false => format!("while ({test}) {{ {body} }}"),
        };
        let mut nest = format!("float fuel = {FUEL}; uint i = {i}, j = {j};\n{repeated}");
        if self.seems_hot {
            nest = format!("for (uint round = 0; round < 1000; round++) {{ {nest} if (fuel >= 0) break; }}");
        }
        format!("{nest}\n{}", glsl(&self.tail))
    }
}

fn glsl(list: &[Stmt]) -> String {
    let mut text = String::new();
    for stmt in list {
        match stmt {
            Stmt::Run { writes, index, offsets } => offsets.iter().try_for_each(|&offset| {
                writeln!(text, "{}({index} + {}u);", if *writes { "STORE" } else { "LOAD" }, offset as u32)
            }),
            Stmt::If(condition, then) => writeln!(text, "if ({condition}) {{ {} }}", glsl(then)),
            Stmt::Step(counter, step) => writeln!(text, "{} += {step};", COUNTERS[*counter]),
            Stmt::Inner(turns, body) => writeln!(text, "for (uint k = 0; k < {turns}; k++) {{ {} }}", glsl(body)),
        }
        .unwrap();
    }
    text
}

impl Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}u"),
            Self::Parameter(at) => write!(f, "p[{at}]"),
            Self::Counter(at) => f.write_str(COUNTERS[*at]),
            Self::Binary(op @ ("min" | "max"), a, b) => write!(f, "{op}({a}, {b})"),
            Self::Binary("signed /", a, b) => write!(f, "uint(int({a}) / int({b}))"),
            Self::Binary(op, a, b) => write!(f, "({a} {op} {b})"),
        }
    }
}

impl Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (ty, [a, b]) = (if self.signed { "int" } else { "uint" }, &self.sides);
        write!(f, "{ty}({a}) {} {ty}({b})", self.relation)
    }
}

struct State {
    parameters: [u32; PARAMETERS],
    counters: [u32; 3],
    accesses: Vec<Access>,
}

impl State {
    fn value(&self, expr: &Expr) -> u32 {
        let (op, a, b) = match expr {
            Expr::Number(number) => return *number,
            Expr::Parameter(at) => return self.parameters[*at],
            Expr::Counter(at) => return self.counters[*at],
            Expr::Binary(op, a, b) => (*op, self.value(a), self.value(b)),
        };
        match op {
            "+" => a.wrapping_add(b),
            "-" => a.wrapping_sub(b),
            "*" => a.wrapping_mul(b),
            "/" => a / b.max(1),
            "%" => a % b.max(1),
            "signed /" if b == 0 => a,
            "signed /" => (a as i32).wrapping_div(b as i32) as u32,
            "<<" => a.wrapping_shl(b),
            ">>" => a.wrapping_shr(b),
            "&" => a & b,
            "|" => a | b,
            "min" => a.min(b),
            "max" => a.max(b),
            _ => unreachable!("{op}"),
        }
    }

    fn holds(&self, Comparison { relation, signed, sides }: &Comparison) -> bool {
        let [a, b] = [0, 1].map(|side| self.value(&sides[side]));
        let order = if *signed { (a as i32).cmp(&(b as i32)) } else { a.cmp(&b) };
        match *relation {
            "<" => order.is_lt(),
            "<=" => order.is_le(),
            ">" => order.is_gt(),
            ">=" => order.is_ge(),
            _ => order.is_ne(),
        }
    }

    fn run(&mut self, list: &[Stmt]) {
        for stmt in list {
            match stmt {
                Stmt::Run { writes, index, offsets } => {
                    let base = self.value(index);
                    let access = |&offset| Access { writes: *writes, index: base.wrapping_add_signed(offset) };
                    self.accesses.extend(offsets.iter().map(access));
                }
                Stmt::If(condition, then) if self.holds(condition) => self.run(then),
                Stmt::If(..) => {}
                Stmt::Step(at, step) => self.counters[*at] = self.counters[*at].wrapping_add(self.value(step)),
                Stmt::Inner(turns, body) => {
                    for k in 0..self.value(turns) {
                        self.counters[2] = k;
                        self.run(body);
                    }
                }
            }
        }
    }
}
