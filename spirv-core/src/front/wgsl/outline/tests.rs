//! A cut that naga rejects only costs time, so tests of results cannot see it. These can.

use super::outline;
use crate::front::wgsl::validate::validate;

const TANGLED: &str = "
    struct Pair { a: u32, b: vec2<bool> }
    @group(0) @binding(0) var<storage, read_write> data: array<u32>;
    fn f(p: ptr<function, array<u32, 2>>, n: u32,) -> u32 {
        const two = 2; const four = two * two;
        var table: array<Pair, four>;
        let entry = &table[n]; let alias_of_p = (p); let word = &data[n];
        var m = mat2x2f(); let column = &m[n]; column[0] = 1;
        var x = 1.5; let a = entry.a + n; let same = a;
        for (var i = 0; i < four; i++) {
            let n = n + u32(i); x += 1; var x = vec2(x, two);
            if x.x > 3 { p[0] = n; continue; }
            switch n { case 0u, two: { alias_of_p[1] = same; break; } default { *word = u32(x.y); return a; } }
        }
        loop { let t = table[0]; if t.b.x { break; } continuing { x -= f32(t.a); break if x < 0; } }
        return a + u32(x); // the end
    }";

#[test]
fn every_cut_is_valid_wgsl() {
    // Empty statements move the cuts.
    for padding in 0..40 {
        let padded = TANGLED.replace("; let", &format!(";{} let", ";".repeat(padding)));
        let text = outline(&padded, "q_", 8).unwrap().text;
        let module = naga::front::wgsl::parse_str(&text).unwrap_or_else(|error| panic!("{error}\n{text}"));
        assert!(validate(&module).is_ok() && module.functions.len() > 5, "{text}");
    }
}

#[test]
fn moved_code_keeps_its_place_in_the_source() {
    let rewritten = outline(TANGLED, "q_", 8).unwrap();
    let moved = rewritten.text.rfind("f32(t.a)").unwrap();
    assert_eq!(Some(rewritten.source_offset(moved)), TANGLED.find("f32(t.a)"));
}

#[test]
fn a_name_that_is_declared_twice_is_left_to_naga() {
    assert!(outline(&TANGLED.replace("let same", "let a"), "q_", 8).is_none());
}

#[test]
fn damaged_text_causes_no_panic() {
    for at in 0..TANGLED.len() {
        for damage in ["", ";", "{}", "<"] {
            outline(&format!("{}{damage}{}", &TANGLED[..at], &TANGLED[at + 1..]), "q_", 8);
        }
    }
}
