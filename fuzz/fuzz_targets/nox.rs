//! Any text is refused with a cause, or compiles to a module that can be legalized.

#![no_main]

use anyspv::nox::{Noun, Program};
use anyspv::{Error, Options, Target};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(formula) = text.parse::<Noun>() else { return };
    assert!(formula.to_string().parse::<Noun>().is_ok_and(|again| again == formula), "printing changed the formula");
    let legalized = Program::compile(&formula, 2)
        .and_then(|program| program.module().legalize(&Target::vulkan_1_3(), &Options::new()));
    assert!(matches!(legalized, Ok(_) | Err(Error::Limit { .. } | Error::Unsupported { .. })), "{:?}", legalized.err());
});
