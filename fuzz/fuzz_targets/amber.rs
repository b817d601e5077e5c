//! Any text is parsed or refused, as AmberScript and as VkScript.

#![no_main]

use anyspv_cli::Script;

libfuzzer_sys::fuzz_target!(|text: &str| {
    drop(Script::parse(text));
    drop(Script::parse(&format!("#!amber\n{text}")));
});
