//! Whether a loop's guards cost enough more than one test to be worth a second copy. The figures come from timing
//! kernels on NVIDIA's driver, where a copy that gains little often loses much through the registers that it takes.

use super::evolution::{Access, Loop, Nest};
use super::facts::Fact;

/// The guards must cost this many times the test that replaces them.
const LEAST_GAIN: usize = 4;

/// A test of more instructions must be repaid in one turn of a loop whose count only the run knows, as such a loop
/// may make hardly any.
const SHORT_TEST: usize = 24;

/// The turns that are otherwise expected of such a loop. They are few if it is meant to be unrolled, and in a function,
/// whose count may well be a small constant once the driver has inlined it.
const MANY_TURNS: usize = 32;
const FEW_TURNS: usize = 4;

#[derive(Clone, Copy)]
pub enum Guard {
    Clamp,
    TestedWrite,
    TestedLoad,
}

pub fn is_enough<'a>(
    nest: &Nest,
    guards: impl Iterator<Item = (&'a Access, Guard)>,
    test_length: usize,
    in_function: bool,
) -> bool {
    let turns = |of: &Loop| match of.turns {
        Some(turns) => turns as usize,
        None if test_length > SHORT_TEST => 1,
        None if of.is_to_be_unrolled || in_function => FEW_TURNS,
        None => MANY_TURNS,
    };
    let costs = guards.map(|(access, guard)| {
        let enclosing = || {
            let innermost = &nest.loops[access.innermost_loop];
            std::iter::successors(Some(innermost), |inner| Some(&nest.loops[inner.outer?]))
        };
        let ends_a_loop =
            |fact: &Fact| enclosing().filter_map(|it| it.test).any(|test| *fact == Fact::Order(test.order));
        let instructions = match guard {
            // Under a branch of the kernel's own, a load is no faster without its clamp.
            Guard::Clamp if !access.facts.iter().all(ends_a_loop) => 0,
            // It also keeps an offset from being folded into the address.
            Guard::Clamp => 2,
            Guard::TestedWrite => 4,
            // The branch keeps the next load from starting early.
            Guard::TestedLoad => 16,
        };
        enclosing().map(turns).fold(instructions, usize::saturating_mul)
    });
    costs.fold(0, usize::saturating_add) >= LEAST_GAIN * test_length
}
