//! `Module::disassemble` against the assembler of SPIRV-Tools, which must be on the PATH.

use std::collections::HashMap;

use anyspv::Module;
use anyspv::builder::Builder;

use crate::tools::filter;

fn assemble(text: &str) -> Module {
    Module::from_spirv(&filter("spirv-as", &["-", "-o", "-"], text.as_bytes())).unwrap()
}

/// The text must assemble to the same instructions, but for a one-to-one renumbering of ids.
pub fn assert_round_trip(module: &Module) {
    let listings = [module, &assemble(&module.disassemble())].map(|module| {
        let listing = filter("spirv-dis", &["--raw-id", "--no-header", "--no-indent", "-"], &module.to_spirv());
        let (listing, mut ids) = (String::from_utf8_lossy(&listing), HashMap::new());
        let mut renumber = |token| {
            let next = ids.len();
            format!("%{}", ids.entry(token).or_insert(next))
        };
        let tokens =
            listing.split([' ', '\n']).map(|token| if token.starts_with('%') { renumber(token) } else { token.into() });
        tokens.collect::<Vec<_>>()
    });
    assert_eq!(listings[0].iter().zip(&listings[1]).find(|(before, after)| before != after), None);
    assert_eq!(listings[0].len(), listings[1].len());
}

#[test]
fn every_literal_and_name_survives() {
    let b = Builder::new("a \"quoted\\ name\n; é", [1, 1, 1]);
    for name in ["x", "x", "x_9", "9", "", "u32", "\u{1b}[2J"] {
        b.buffer::<u32>(name).set(0, 1);
    }
    for bits in [
        0,
        1 << 63,
        1,
        0x000f_ffff_ffff_ffff,
        0x0010 << 48,
        0x7ff0 << 48,
        0xfff8 << 48 | 5,
        0x7f80_0001 << 32,
        0x3fb9_9999_9999_999a,
        u64::MAX,
    ] {
        b.constant(f64::from_bits(bits));
        for half in [bits as u32, (bits >> 32) as u32] {
            b.constant(f32::from_bits(half));
            b.literal(b.scalar_type(anyspv::ScalarType::F16), f32::from_bits(half).clamp(-1e-6, 0.1)).unwrap();
        }
        _ = (b.constant(bits), b.constant(bits as i64), b.constant(bits as i8), b.constant(bits as u16));
    }
    let module = b.finish().unwrap();
    assert_round_trip(&module);
    let text = module.disassemble();
    assert!(text.contains("%x = OpVariable %ptr_StorageBuffer_"), "{text}");
    assert!(!text.contains('\u{1b}'));
}

#[test]
fn operands_that_the_grammar_does_not_explain_are_kept_as_words() {
    let module = assemble(
        "OpCapability !999999\nOpMemoryModel Logical GLSL450\n%1 = OpTypeVoid\n%2 = OpTypeInt 8 0\n%3 = OpConstant %2 !300\n\
         OpName %1 !0xfffefdfc\n%4 = OpSpecConstantOp %2 !52 !52\n%5 = OpLoad %2 %3 Aligned|MakePointerVisible 4 %3\nOpFunctionEnd",
    );
    assert_eq!(assemble(&module.disassemble()).words()[5..], module.words()[5..]);
}

#[test]
fn a_damaged_module_never_panics() {
    let b = Builder::new("main", [1, 1, 1]);
    let data = b.buffer::<u64>("data");
    data.set(0, b.switch(data.get(0), &[1, 1 << 40], |_| data.get(1).min(7)));
    let (module, mut printed) = (b.finish().unwrap(), 0);
    for at in 5..module.words().len() {
        for word in [0, 1, 33, 64, u32::MAX, module.words()[at] ^ 1, module.words()[at] ^ 32] {
            let mut words = module.words().to_vec();
            words[at] = word;
            printed += Module::from_words(words)
                .map_or(0, |damaged| usize::from(damaged.disassemble().contains("OpFunctionEnd")));
        }
    }
    assert!(printed > 1000);
}
