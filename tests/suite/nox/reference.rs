//! A plain evaluator on `u128`, which shares no code with the compiler.

use std::fmt;
use std::rc::Rc;
use std::sync::LazyLock;

use anyspv::nox::Failure;

pub const P: u128 = (1 << 64) - (1 << 32) + 1;

#[derive(Clone, PartialEq)]
pub enum Tree {
    Atom(u128),
    Cell(Rc<(Tree, Tree)>),
}
use Tree::{Atom, Cell};

pub fn cell(head: Tree, tail: Tree) -> Tree {
    Cell(Rc::new((head, tail)))
}

impl fmt::Display for Tree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Atom(value) => write!(f, "{value}"),
            Cell(parts) => write!(f, "[{} {}]", parts.0, parts.1),
        }
    }
}

impl Tree {
    pub fn of(noun: &anyspv::nox::Noun) -> Self {
        noun.cell()
            .map_or_else(|| Atom(noun.atom().unwrap().into()), |(head, tail)| cell(Self::of(&head), Self::of(&tail)))
    }

    fn parts(&self, failure: Failure) -> Result<(Tree, Tree), Failure> {
        if let Cell(parts) = self { Ok((**parts).clone()) } else { Err(failure) }
    }

    fn below(&self, bound: u128, failure: Failure) -> Result<u128, Failure> {
        match *self {
            Atom(value) if value < bound => Ok(value),
            _ => Err(failure),
        }
    }
}

/// The outcome, and what was spent on the way to it.
pub fn run(formula: &Tree, row: &[u64], budget: u64) -> (Result<Tree, Failure>, u64) {
    let subject = row.iter().fold(Atom(0), |rest, &x| cell(Atom(u128::from(x) % P), rest));
    let mut left = budget;
    (evaluate(subject, formula.clone(), &mut left), budget - left)
}

fn evaluate(mut subject: Tree, mut formula: Tree, left: &mut u64) -> Result<Tree, Failure> {
    let field = |tree: &Tree| tree.below(P, Failure::TypeError);
    let word = |tree: &Tree| tree.below(1 << 32, Failure::TypeError);
    loop {
        let (tag, body) = formula.parts(Failure::Malformed)?;
        let tag = tag.below(P, Failure::Malformed)?;
        let cost = [1, 1, 1, 1, 1, 1, 1, 1, 64, 1, 64, 32, 32, 32, 32, 25].get(tag as usize).unwrap_or(&1);
        *left = left.checked_sub(*cost).ok_or(Failure::Halt)?;
        let mut value = |formula| evaluate(subject.clone(), formula, left);
        let (a, b) = match tag {
            0 => return axis(subject, body.below(P, Failure::Malformed)?),
            1 => return Ok(body),
            4 => {
                let (test, arms) = body.parts(Failure::Malformed)?;
                let (yes, no) = arms.parts(Failure::Malformed)?;
                formula = if field(&value(test)?)? == 0 { yes } else { no };
                continue;
            }
            8 | 13 | 15 => (value(body)?, Atom(0)),
            2..=14 => {
                let (a, b) = body.parts(Failure::Malformed)?;
                (value(a)?, value(b)?)
            }
            _ => return Err(Failure::Malformed),
        };
        return Ok(Atom(match tag {
            2 => {
                (subject, formula) = (a, b);
                continue;
            }
            3 => return Ok(cell(a, b)),
            5 => (field(&a)? + field(&b)?) % P,
            6 => (field(&a)? + P - field(&b)?) % P,
            7 => field(&a)? * field(&b)? % P,
            8 if field(&a)? == 0 => return Err(Failure::InvZero),
            8 => power(field(&a)?, P - 2),
            9 => (a != b).into(),
            10 => (field(&a)? >= field(&b)?).into(),
            11 => word(&a)? ^ word(&b)?,
            12 => word(&a)? & word(&b)?,
            13 => (1 << 32) - 1 - word(&a)?,
            14 => (word(&a)? << word(&b)?.min(32)) % (1 << 32),
            _ => return Ok(quad(squeeze(&digest(&a), 9, 0))),
        }));
    }
}

fn axis(subject: Tree, address: u128) -> Result<Tree, Failure> {
    match address {
        0 => Ok(quad(digest(&subject))),
        1 => Ok(subject),
        _ => axis(subject, address / 2)?
            .parts(Failure::AxisError)
            .map(|(head, tail)| if address.is_multiple_of(2) { head } else { tail }),
    }
}

pub fn power(base: u128, exponent: u128) -> u128 {
    if exponent == 0 { 1 } else { power(base * base % P, exponent / 2) * if exponent % 2 == 1 { base } else { 1 } % P }
}

fn quad(lanes: Vec<u128>) -> Tree {
    cell(cell(Atom(lanes[0]), Atom(lanes[1])), cell(Atom(lanes[2]), Atom(lanes[3])))
}

fn digest(tree: &Tree) -> Vec<u128> {
    match tree {
        Atom(value) => squeeze(&squeeze(&[value % (1 << 56), (value >> 56) + 256], 10, 8), 9, 4),
        Cell(parts) => squeeze(&[digest(&parts.0), digest(&parts.1)].concat(), 9, 2),
    }
}

fn squeeze(input: &[u128], marked: usize, mark: u128) -> Vec<u128> {
    static CONSTANTS: LazyLock<Vec<u128>> = LazyLock::new(|| {
        let mut x = [0; 16];
        (x[0], x[10]) = (0x0172_6562_7963, 5);
        let next = |_| {
            x = permute(x, &[0; 144]);
            x[..8].to_vec()
        };
        (0..18).flat_map(next).collect()
    });
    let mut x = [0; 16];
    x[..input.len()].copy_from_slice(input);
    x[marked] = mark;
    permute(x, &CONSTANTS)[..4].to_vec()
}

fn permute(x: [u128; 16], constants: &[u128]) -> [u128; 16] {
    use std::array::from_fn;
    #[rustfmt::skip]
    const DIAGONAL: [u128; 16] = [
        0xde9b91a467d6afc0, 0xc5f16b9c76a9be17, 0x0ab0fef2d540ac55, 0x3001d27009d05773,
        0xed23b1f906d3d9eb, 0x5ce73743cba97054, 0x1c3bab944af4ba24, 0x2faa105854dbafae,
        0x53ffb3ae6d421a10, 0xbcda9df8884ba396, 0xfc1273e4a31807bb, 0xc77952573d5142c0,
        0x56683339a819b85e, 0x328fcbd8f0ddc8eb, 0xb5101e303fce9cb7, 0x774487b8c40089bb,
    ];
    let outer = |x: [u128; 16]| {
        let y: [u128; 16] = from_fn(|i| (0..4).map(|j| [2, 3, 1, 1][j] * x[i / 4 * 4 + (i + j) % 4]).sum());
        from_fn(|i| (y[i] + y[i % 4..].iter().step_by(4).sum::<u128>()) % P)
    };
    let full = |x: [u128; 16], round: usize| outer(from_fn(|i| power((x[i] + constants[16 * round + i]) % P, 7)));
    let partial = |mut x: [u128; 16], round: usize| {
        x[0] = power((x[0] + constants[128 + round]) % P, P - 2);
        from_fn(|i| (DIAGONAL[i] * x[i] % P + x.iter().sum::<u128>()) % P)
    };
    (4..8).fold((0..16).fold((0..4).fold(outer(x), full), partial), full)
}
