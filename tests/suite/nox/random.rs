//! Seeded random formulas against the plain evaluator. `ANYSPV_NOX_SEEDS` asks for more of them.

use anyspv::nox::Program;
use anyspv::{Backend, Error};

use super::reference::P;
use super::text::*;
use super::{Case, setups};

struct Generator {
    state: u64,
    /// Whether it writes what mostly fails: bad code, cells as operands, inverses of zero, and words that may be too wide.
    is_wild: bool,
}

/// A loop that a formula in tail position may go round: how many slots lie below its code, and its state's size.
type Open = (usize, usize);

impl Generator {
    fn below(&mut self, bound: usize) -> usize {
        self.state = self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.state >> 33) as usize % bound
    }

    fn number(&mut self) -> u64 {
        let edges = [31, 32, u32::MAX.into(), 1 << 32, P as u64 - 1, P as u64, u64::MAX, self.state, self.state >> 32];
        if self.below(3) == 0 { edges[self.below(edges.len())] } else { self.below(4) as u64 }
    }

    /// `slots` says of each slot, the deepest first, whether it holds data rather than code.
    fn formula(&mut self, size: usize, slots: &[bool], open: &[Open]) -> String {
        let operand = |this: &mut Self| this.formula(size / 2, slots, &[]);
        let word = |this: &mut Self| match this.below(3) {
            0 if this.is_wild => operand(this),
            1 => quote(this.number() as u32),
            _ => op(10, &operand(this), &quote(this.number())),
        };
        if size < 8 && !open.is_empty() && self.below(4) > 0 {
            let (below, state) = open[self.below(open.len())];
            let depth = slots.len() - below - 1;
            let mut next = vec![op(6, &slot(depth + 1), "[1 1]")];
            next.extend((1..state).map(|_| self.formula(4, slots, &[])));
            return again(depth, &next);
        }
        if size == 0 {
            let depth = self.below(slots.len());
            return match self.below(60) {
                0 if self.is_wild => {
                    ["7", "[18 0]", "[5 1]", "[0 1 2]", "[[1 1] 2]", "[4 [1 0] 3]", "[0 4611686018427387903]"]
                        [self.below(7)]
                    .into()
                }
                15.. if slots[slots.len() - 1 - depth] => slot(depth),
                _ => quote(self.number()),
            };
        }
        // A loop's text holds its body twice, so loops that nest without end would fill the memory.
        match self.below(if slots.iter().filter(|&&is_data| !is_data).count() < 4 { 24 } else { 21 }) {
            0..=5 => op(5 + self.below(3) as u32, &operand(self), &operand(self)),
            6 => op(9, &operand(self), &operand(self)),
            7 => op(10, &operand(self), &operand(self)),
            8 => op([11, 12, 14][self.below(3)], &word(self), &word(self)),
            9 => format!("[13 {}]", word(self)),
            10 if self.is_wild => format!("[8 {}]", operand(self)),
            10 => format!("[8 {}]", op(5, &operand(self), "[1 9]")),
            11 if self.is_wild => op(3, &operand(self), &operand(self)),
            12 if self.is_wild => op(
                2,
                &branch(&operand(self), &operand(self), &op(3, &operand(self), &operand(self))),
                ["[1 0 1]", "[1 0 2]", "[1 0 3]"][self.below(3)],
            ),
            11..=17 => branch(&word(self), &self.formula(size / 2, slots, open), &self.formula(size / 2, slots, open)),
            18..=20 => bind(&operand(self), &self.formula(size - 1, &[slots, &[true]].concat(), open)),
            _ => {
                let mut state = vec![op(5, &op(10, &operand(self), "[1 2]"), &quote(self.below(4)))];
                state.extend((0..self.below(3)).map(|_| self.formula(size / 4, slots, &[])));
                let slots = [slots, &vec![true; state.len()], &[false]].concat();
                let inner = [open, &[(slots.len() - 1, state.len())]].concat();
                let (exit, turn) = (self.formula(size / 4, &slots, open), self.formula(size / 2, &slots, &inner));
                repeat(&state, &branch(&slot(1), &exit, &turn))
            }
        }
    }
}

#[test]
fn random_formulas_agree_with_the_plain_evaluator() {
    let seeds = std::env::var("ANYSPV_NOX_SEEDS").map_or(240, |seeds| seeds.parse().unwrap());
    let (mut compiled, mut values) = (0, 0);
    for seed in 0..seeds {
        let mut generator = Generator { state: seed, is_wild: seed / 3 % 4 == 0 };
        let formula = generator.formula(8 << (seed % 3), &[true; 3], &[]);
        match Program::compile(&formula.parse().unwrap(), 3) {
            Err(Error::Unsupported { subject, .. }) if subject.contains("grows") => continue,
            other => other.unwrap_or_else(|error| panic!("{formula}: {error}")),
        };
        let rows: Vec<Vec<u64>> = (0..12).map(|_| (0..3).map(|_| generator.number()).collect()).collect();
        let case = Case::new(&formula, &rows, 5000);
        compiled += 1;
        values += u64::from(case.has_a_value());
        // A driver is slow to compile, so each gets a share of the seeds.
        let all = setups();
        let turn = seed as usize % (2 * all.len() + 1);
        for (index, setup) in all.iter().enumerate() {
            if index == turn || setup.gpu.info().backend == Backend::Cpu {
                case.check(setup);
            }
        }
    }
    assert!(
        compiled * 10 >= seeds * 9 && values * 2 >= seeds,
        "of {seeds}, {compiled} compiled and {values} gave values"
    );
}
