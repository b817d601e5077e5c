//! What the parser and the compiler refuse, and how they say so.

use anyspv::limits;
use anyspv::nox::{Noun, Program};

use super::text::*;

fn refusal(formula: &str) -> String {
    formula.parse().and_then(|formula| Program::compile(&formula, 1)).unwrap_err().to_string()
}

#[test]
fn bad_text_names_its_line_and_column() {
    for (text, message) in [
        ("", "line 1, column 1: there is no noun"),
        ("[1 2\r\n  [3]]", "line 2, column 3: a cell needs at least two nouns"),
        ("[]", "line 1, column 1: a cell needs at least two nouns"),
        ("[1 [2 3]", "line 1, column 1: this `[` is never closed"),
        ("[1 2]]", "line 1, column 6: this `]` closes nothing"),
        ("[1 2] 3", "line 1, column 7: a second noun starts here"),
        ("\u{feff}[1 0x2]", "line 1, column 5: unexpected 'x'"),
        ("[1 _2]", "line 1, column 4: unexpected '_'"),
        ("[1 18446744073709551616]", "line 1, column 4: the number does not fit in 64 bits"),
    ] {
        assert!(refusal(text).starts_with(message), "{text:?}: {}", refusal(text));
    }
    assert_eq!("[[1_\t2]3[4 5]]\n".parse::<Noun>().unwrap().to_string(), "[[1 2] [3 [4 5]]]");
}

#[test]
fn what_a_kernel_cannot_do_is_refused_by_name() {
    let recursive = branch(&slot(1), "[1 1]", &op(7, &slot(1), &again(0, &[op(6, &slot(1), "[1 1]")])));
    for (formula, name) in [
        ("[2 [0 1] 3 [0 2] 1 0]".into(), "code computed at run time"),
        ("[2 [0 1] 3 [1 0] 0 2]".into(), "code computed at run time"),
        (repeat(&[slot(0)], &recursive), "recursion that is not a tail call"),
        (fold(&slot(0), "[1 0]", &op(3, &slot(1), &slot(2))), "a noun whose shape grows"),
        (fold(&slot(0), "[1 0]", &op(3, &slot(2), &slot(2))), "a noun whose shape grows"),
        (repeat(&[], "[2 [3 [0 2] 0 1] 0 2]"), "a noun whose shape grows"),
        ("[16 [1 0] 1 0]".into(), "call (tag 16)"),
        ("[4 [0 2] [1 0] 17 [1 0] 1 0]".into(), "look (tag 17)"),
    ] {
        assert!(refusal(&formula).starts_with(name), "{formula}: {}", refusal(&formula));
    }
    Program::compile(&"[4 [1 0] [1 0] 16 [1 0] 1 0]".parse().unwrap(), 0).expect("no row reaches the call");
}

#[test]
fn deep_nesting_is_refused_without_a_stack_overflow() {
    let depth = 2 * limits::FORMULA_DEPTH;
    assert!(refusal(&"[".repeat(depth)).contains("never closed"));
    assert!(
        refusal(&format!("{}[0 2]{}", "[13 ".repeat(depth), "]".repeat(depth))).starts_with("the depth of nesting")
    );

    let data = format!("{}0{}", "[".repeat(depth), " 1]".repeat(depth));
    assert_eq!(data.parse::<Noun>().unwrap().to_string(), data);
    Program::compile(&quote(&data).parse().unwrap(), 0).expect("data may be of any depth");
}

#[test]
fn what_unfolds_exponentially_is_refused() {
    let doubled = (0..60).fold(slot(0), |noun, _| op(2, &noun, "[1 3 [0 1] 0 1]"));
    assert!(refusal(&doubled).starts_with("the size of the formula's result"));
    let sums = (0..60).fold("[1 0 2]".into(), |code: String, _| op(2, &code, "[1 3 [1 5] 3 [0 1] 0 1]"));
    assert!(refusal(&op(2, "[0 1]", &sums)).starts_with("the formula's size once unfolded"));
}
