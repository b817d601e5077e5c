//! The nox compiler, on every device with and without 64-bit integers.

mod random;
mod reference;
mod refusals;
mod text;

use std::collections::BTreeSet;

use anyspv::nox::{DEFAULT_BUDGET, Evaluator, Failure, Noun, Program};
use anyspv::{Backend, DeviceKind, Error, Feature, Gpu, Options};
use reference::Tree;
pub use reference::{P, power};
use text::*;

pub struct Setup {
    pub gpu: &'static Gpu,
    pub options: Options,
    pub name: String,
}

pub fn setups() -> Vec<Setup> {
    let both =
        |gpu: &'static Gpu| {
            [(Options::new(), "with"), (Options::new().without(Feature::Int64), "without")]
                .map(|(options, word)| Setup { gpu, options, name: format!("{} {word} int64", gpu.info().backend) })
        };
    crate::devices::all().iter().flat_map(both).collect()
}

impl Setup {
    fn load(&self, formula: &str, parameters: usize) -> Evaluator {
        let program = Program::compile(&formula.parse().unwrap(), parameters);
        let loaded = program.and_then(|program| program.load_with(self.gpu, &self.options));
        loaded.unwrap_or_else(|error| panic!("{}: {formula:.2000}: {error}", self.name))
    }
}

type Outcome = Result<String, Failure>;

fn outcomes(evaluator: &Evaluator, rows: &[impl AsRef<[u64]>], budget: u64) -> Vec<Outcome> {
    let column = |index: usize| rows.iter().map(|row| row.as_ref()[index]).collect();
    let columns: Vec<Vec<u64>> = (0..rows[0].as_ref().len()).map(column).collect();
    evaluator.evaluate(&columns, budget).unwrap().iter().map(|row| row.map(|noun| noun.to_string())).collect()
}

/// What the plain evaluator gives with a full budget, with just what some rows spend, and with one less.
struct Case {
    formula: String,
    rows: Vec<Vec<u64>>,
    expected: Vec<(u64, Vec<Outcome>)>,
}

impl Case {
    fn new(formula: &str, rows: &[impl AsRef<[u64]>], budget: u64) -> Self {
        let (tree, rows) =
            (Tree::of(&formula.parse().unwrap()), rows.iter().map(|row| row.as_ref().to_vec()).collect::<Vec<_>>());
        let costs = rows.iter().take(3).map(|row| reference::run(&tree, row, budget).1);
        let budgets: BTreeSet<u64> = costs.flat_map(|cost| [cost.saturating_sub(1), cost]).chain([budget]).collect();
        let all = |budget| {
            rows.iter().map(|row| reference::run(&tree, row, budget).0.map(|value| value.to_string())).collect()
        };
        Self {
            formula: formula.into(),
            expected: budgets.into_iter().map(|budget| (budget, all(budget))).collect(),
            rows,
        }
    }

    fn has_a_value(&self) -> bool {
        self.expected.iter().any(|(_, outcomes)| outcomes.iter().any(Result::is_ok))
    }

    fn check(&self, setup: &Setup) {
        let Self { formula, rows, expected } = self;
        let evaluator = setup.load(formula, rows[0].len());
        for (budget, expected) in expected {
            assert_eq!(
                &outcomes(&evaluator, rows, *budget),
                expected,
                "{}: {formula} on {rows:?} with {budget}",
                setup.name
            );
        }
    }
}

fn agrees<const N: usize>(formula: &str, rows: &[[u64; N]]) {
    let case = Case::new(formula, rows, 20_000);
    assert!(case.has_a_value(), "{formula} only fails");
    setups().iter().for_each(|setup| case.check(setup));
}

#[test]
fn the_reference_interpreters_vectors_match() {
    let file: serde_json::Value = serde_json::from_str(include_str!("vectors.json")).unwrap();
    let mut matched = 0;
    for vector in file["vectors"].as_array().unwrap() {
        let text = |key: &str| vector[key].as_str();
        let row: Vec<u64> =
            vector["params"].as_array().unwrap().iter().map(|x| x.as_str().unwrap().parse().unwrap()).collect();
        let formula = text("formula").unwrap();
        match text("class").unwrap() {
            "artefact" => continue,
            "dynamic" | "host" => {
                let refusal = Program::compile(&formula.parse().unwrap(), row.len()).unwrap_err();
                assert!(matches!(refusal, Error::Unsupported { .. }), "{}: {refusal}", vector["name"]);
                continue;
            }
            _ => matched += 1,
        }
        for setup in setups() {
            let (evaluator, context) =
                (setup.load(formula, row.len()), format!("{} on {}", vector["name"], setup.name));
            let run = |budget| outcomes(&evaluator, &[&row], budget).remove(0).map_err(|failure| failure.to_string());
            let expected = text("result").map(String::from).ok_or_else(|| text("error").unwrap().into());
            assert_eq!(run(vector["budget"].as_u64().unwrap()), expected, "{context}");
            if let Some(cost) = vector["cost"].as_u64() {
                assert_eq!([run(cost), run(cost - 1)], [expected, Err("Halt".into())], "{context}");
            }
        }
    }
    assert_eq!(matched, 61);
}

#[test]
fn arms_of_different_shapes_can_be_returned_opened_and_compared() {
    let shape =
        |x: &str| branch(x, "[1 7]", &branch(&op(6, x, "[1 1]"), &op(3, x, "[1 2]"), &op(3, &op(3, x, x), "[1 2]")));
    let rows: Vec<_> = (0..16).map(|n| [n / 4, n % 4]).collect();
    let (left, right) = (shape(&slot(0)), shape(&slot(1)));
    agrees(&op(3, &op(9, &left, &right), &op(3, &left, &right)), &rows);
    agrees(&op(5, &op(2, &left, "[1 0 2]"), &right), &rows);
}

#[test]
fn many_branches_of_different_shapes_do_not_multiply() {
    let choice = |n: u64| branch(&op(12, &slot(0), &quote(1u64 << (n % 32))), &quote(n), &op(3, &slot(0), &quote(n)));
    agrees(&(0..40).fold(quote(0), |tail, n| op(3, &choice(n), &tail)), &[[0], [0x5555_aaaa], [1 << 32]]);
}

#[test]
fn a_hash_takes_a_shape_that_changes_in_a_loop() {
    agrees(&fold(&slot(0), &slot(1), &format!("[15 {}]", slot(2))), &[[P as u64 + 3, 0], [u64::MAX, 1], [5, 2]]);
}

#[test]
fn loops_nest_and_stand_in_operands_and_under_lets() {
    let inner = fold(&slot(1), &slot(2), &op(5, &op(7, &slot(2), "[1 3]"), &slot(1)));
    let outer = bind(&op(5, &slot(0), "[1 1]"), &fold(&slot(0), &slot(2), &bind(&inner, &op(6, &slot(0), &slot(2)))));
    agrees(
        &op(7, &outer, &fold(&slot(1), "[1 1]", &format!("[8 {}]", op(6, &slot(1), "[1 4]")))),
        &[[0, 0], [3, 5], [4, 2], [1, 400]],
    );
}

#[test]
fn an_inner_loop_can_go_round_the_outer_one() {
    let decrement = |depth| op(6, &slot(depth), "[1 1]");
    let inner =
        branch(&slot(1), &again(3, &[decrement(4), slot(2)]), &again(0, &[decrement(1), op(5, &slot(2), &slot(4))]));
    let outer = branch(&slot(1), &slot(2), &repeat(&[slot(1), slot(2)], &inner));
    agrees(&repeat(&[slot(0), quote(0)], &outer), &[[0], [1], [7]]);
}

#[test]
fn a_row_that_cannot_pay_for_a_failing_arm_halts() {
    for formula in ["[4 [0 2] [1 7] [8 1 0]]", "[4 [0 2] [8 1 0] [1 7]]"] {
        agrees(formula, &[[0], [1]]);
    }
}

#[test]
fn two_codes_can_call_each_other_and_a_loop_can_walk_a_list() {
    let pass = |to: usize| op(2, "[3 [0 2] 3 [0 6] 3 [6 [0 14] 1 1] 1 0]", &slot(to));
    let (even, odd) = (branch(&slot(2), "[1 100]", &pass(1)), branch(&slot(2), "[1 200]", &pass(0)));
    agrees(&format!("[2 [3 [1 {even}] 3 [1 {odd}] 0 1] [1 {even}]]"), &[[0], [1], [10], [11]]);

    let step = again(0, &[op(2, &slot(1), "[1 0 3]"), op(5, &slot(2), &op(2, &slot(1), "[1 0 2]"))]);
    agrees(
        &repeat(&[rest(0), quote(0)], &branch(&op(9, &slot(1), "[1 0]"), &slot(2), &step)),
        &[[1, 20, 300], [0, 0, u64::MAX]],
    );
}

#[test]
fn code_may_hold_a_computed_constant_and_recursion_may_end_on_constants() {
    agrees("[2 [0 1] 3 [1 5] 3 [3 [1 1] 0 2] 1 1 10]", &[[5]]);
    let factorial = branch(&slot(1), &slot(2), &op(7, &slot(1), &again(0, &[op(6, &slot(1), "[1 1]")])));
    agrees(&repeat(&[quote(6)], &factorial), &[[1], [2]]);
}

#[test]
fn shared_subtrees_are_visited_once() {
    let doubled = |seed: &str| (0..50).fold(seed.to_owned(), |noun, _| op(2, &noun, "[1 3 [0 1] 0 1]"));
    for setup in setups() {
        let evaluator =
            setup.load(&op(9, &doubled(&slot(0)), &branch(&slot(0), &doubled("[1 9]"), &doubled(&slot(1)))), 2);
        assert_eq!(
            outcomes(&evaluator, &[[4, 4], [4, 5], [0, 0]], DEFAULT_BUDGET),
            ["0", "1", "1"].map(|bit| Ok(bit.into()))
        );
    }
}

#[test]
fn a_million_turns_give_the_right_value_and_an_endless_loop_halts() {
    let (turns, endless) = (1_000_000, repeat(&[], &again(0, &[])));
    for setup in setups() {
        let info = setup.gpu.info();
        let may_cut = info.kind == DeviceKind::Software && matches!(info.backend, Backend::Vulkan | Backend::Wgpu);
        let check = |found: &Outcome, right: Outcome| {
            assert!(*found == right || may_cut && *found == Err(Failure::CutShort), "{}: {found:?}", setup.name);
        };
        let sums =
            outcomes(&setup.load(&fold(&slot(0), "[1 0]", &op(5, &slot(2), &slot(1))), 1), &[[turns], [4]], u64::MAX);
        check(&sums[0], Ok("500000500000".into()));
        assert_eq!(sums[1], Ok("10".into()), "{}", setup.name);

        let evaluator = setup.load(&endless, 0);
        check(&outcomes(&evaluator, &[[]], DEFAULT_BUDGET)[0], Err(Failure::Halt));
        assert_eq!(outcomes(&evaluator, &[[]], 50_000), [Err(Failure::Halt)], "{}", setup.name);
    }
}

#[test]
fn columns_of_any_length_are_evaluated_in_chunks() {
    for setup in setups() {
        let evaluator = setup.load("[3 [7 [0 2] 0 6] 13 0 6]", 2).chunk_rows(100);
        for length in [0, 1, 100, 257] {
            let columns = [(0..length).map(|n| n << 24).collect(), vec![3; length as usize]];
            let expected = (0..length).map(|n| match n {
                0..256 => Ok(Noun::cons(&(3 * (n << 24)).into(), &(0xffff_ffff - (n << 24)).into())),
                _ => Err(Failure::TypeError),
            });
            assert!(evaluator.evaluate(&columns, 100).unwrap().iter().eq(expected), "{}", setup.name);
        }
        let refusal = |columns: &[&[u64]]| evaluator.evaluate(columns, 100).unwrap_err().to_string();
        assert_eq!(refusal(&[&[1]]), "the number of columns is 1, but of parameters 2");
        assert_eq!(refusal(&[&[1], &[1, 2]]), "column 1 has 2 rows, but column 0 has 1");
    }
}

#[test]
fn a_long_run_of_statements_and_assertions_does_not_nest() {
    let statement = format!("[2 [3 {} 1 0] 1 ", branch(&slot(0), "[8 1 0]", &op(6, &slot(0), "[1 1]")));
    let formula = format!("{}[0 2]{}", statement.repeat(4096), "]".repeat(4096));
    let program = Program::compile(&formula.parse().unwrap(), 1).unwrap();
    let evaluator = program.load(&anyspv::open_backend(Backend::Cpu).unwrap()).unwrap();
    assert_eq!(outcomes(&evaluator, &[[5000], [4095]], DEFAULT_BUDGET), [Ok("904".into()), Err(Failure::InvZero)]);
}
