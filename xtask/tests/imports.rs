//! Imports between the parts of spirv-core point one way.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The plain types that every part may use. They may use only each other.
const VOCABULARY: &[&str] = &[
    "data_type",
    "error",
    "float8",
    "host",
    "image",
    "limits",
    "number",
    "options",
    "printing",
    "reflection",
    "report",
    "scalar",
    "stage",
    "target",
    "workarounds",
];

type Layers<'a> = &'a [(&'a str, &'a [&'a str])];

/// Each other folder or file of `src`, with those that it may import. They must stand above it, so there is no cycle.
const LAYERS: Layers = &[
    ("spv", &[]),
    ("ir", &[]),
    ("abi", &["ir"]),
    ("formulas", &["ir"]),
    ("stack", &["ir"]),
    ("front", &["spv", "ir", "formulas", "stack"]),
    ("passes", &["ir", "abi", "formulas"]),
    ("back", &["spv", "ir", "abi"]),
    ("legalized", &["ir", "abi", "back"]),
    ("pipeline", &["ir", "abi", "stack", "front", "passes", "back", "legalized"]),
    ("module", &["spv", "abi", "front", "legalized", "pipeline"]),
    ("builder", &["spv", "module"]),
    ("device", &["abi", "legalized", "module", "builder"]),
    ("cpu", &["ir", "abi", "legalized", "module", "device"]),
    ("nox", &["module", "builder", "device"]),
    ("typed", &["module", "device"]),
];

/// A file's path under `src`, with `/` between its folders, and its text.
type Source = (String, String);

fn tokens(stream: TokenStream) -> Vec<TokenTree> {
    stream.into_iter().collect()
}

fn is(token: &TokenTree, text: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == text
}

/// What follows `word::`, if the tokens start so.
fn after<'a>(word: &str, tokens: &'a [TokenTree]) -> Option<&'a [TokenTree]> {
    let [first, colon, second_colon, rest @ ..] = tokens else { return None };
    (is(first, word) && is(colon, ":") && is(second_colon, ":")).then_some(rest)
}

/// The first name of each path in `a::b` or `{a::b, {c, d}}`. A glob is `*`.
fn first_names(tree: &[TokenTree]) -> Vec<String> {
    match tree.first() {
        Some(TokenTree::Group(group)) => tokens(group.stream()).split(|it| is(it, ",")).flat_map(first_names).collect(),
        first => first.iter().map(ToString::to_string).collect(),
    }
}

/// The name that each path of a `use` brings in.
fn last_names(tree: &[TokenTree]) -> Vec<String> {
    match tree.last() {
        Some(TokenTree::Group(group)) => tokens(group.stream()).split(|it| is(it, ",")).flat_map(last_names).collect(),
        last => last.iter().map(ToString::to_string).collect(),
    }
}

/// The names that code takes from the crate's root. It lies `depth` modules below that.
fn names_from_root(code: &[TokenTree], depth: usize, names: &mut Vec<String>) {
    for (at, token) in code.iter().enumerate() {
        let follows_super = at >= 3 && after("super", &code[at - 3..]).is_some();
        if let TokenTree::Group(group) = token {
            let is_module = group.delimiter() == Delimiter::Brace && at >= 2 && is(&code[at - 2], "mod");
            // In `super::{super::a}`, the inner path goes on from the outer one.
            let climbed = code[..at].rchunks_exact(3).take_while(|step| after("super", step).is_some()).count();
            names_from_root(&tokens(group.stream()), (depth + usize::from(is_module)).saturating_sub(climbed), names);
        } else if let Some(rest) = after("crate", &code[at..]) {
            names.extend(first_names(rest));
        } else if depth > 0 && !follows_super {
            let rest = (0..depth).try_fold(&code[at..], |rest, _| after("super", rest));
            names.extend(rest.into_iter().flat_map(first_names));
        }
    }
}

/// The part that each name of the crate's root comes from: a re-export, or an exported macro.
fn owners(sources: &[Source]) -> HashMap<String, String> {
    let mut owners = HashMap::new();
    for (path, text) in sources {
        let code = tokens(text.parse().unwrap());
        for definition in code.windows(3).filter(|window| is(&window[0], "macro_rules")) {
            owners.insert(definition[2].to_string(), modules(path)[0].to_owned());
        }
        for item in code.split(|token| is(token, ";")).filter(|_| path == "lib.rs") {
            let Some(start) = item.iter().position(|token| is(token, "use")) else { continue };
            let tree = &item[start + 1..];
            let tree = after("crate", tree).or(after("self", tree)).unwrap_or(tree);
            owners.extend(last_names(tree).into_iter().map(|name| (name, tree[0].to_string())));
        }
    }
    owners
}

fn modules(path: &str) -> Vec<&str> {
    path.trim_end_matches(".rs").trim_end_matches("/mod").split('/').collect()
}

fn faults(layers: Layers, sources: &[Source]) -> Vec<String> {
    let mut faults = Vec::new();
    for (at, (part, imports)) in layers.iter().enumerate() {
        let below = imports.iter().filter(|&&import| !layers[..at].iter().any(|layer| layer.0 == import));
        faults.extend(below.map(|import| format!("`{part}` allows `{import}`, which does not stand above it")));
    }
    let owners = owners(sources);
    for (path, text) in sources.iter().filter(|source| source.0 != "lib.rs") {
        let modules = modules(path);
        let part = modules[0];
        let layer = layers.iter().find(|layer| layer.0 == part).map(|layer| layer.1);
        let Some(allowed) = layer.or(VOCABULARY.contains(&part).then_some(&[])) else {
            faults.push(format!("{path}: `{part}` has no row in LAYERS"));
            continue;
        };
        let mut names = Vec::new();
        names_from_root(&tokens(text.parse().unwrap()), modules.len(), &mut names);
        for name in names {
            let owner = owners.get(&name).unwrap_or(&name).as_str();
            if owner != part && !allowed.contains(&owner) && !VOCABULARY.contains(&owner) {
                faults.push(format!("{path}: `{part}` must not import `{owner}`"));
            }
        }
    }
    faults
}

#[test]
fn imports_point_one_way() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../spirv-core/src");
    let mut sources = Vec::new();
    for entry in walkdir::WalkDir::new(&root).sort_by_file_name() {
        let path = entry.unwrap().into_path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            let name = path.strip_prefix(&root).unwrap().to_string_lossy().replace('\\', "/");
            sources.push((name, fs::read_to_string(path).unwrap()));
        }
    }
    assert!(sources.iter().any(|source| source.0 == "passes/mod.rs"));
    let faults = faults(LAYERS, &sources);
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn faults_of(path: &str, text: &str) -> Vec<String> {
    let root =
        "pub use error::{Error, Result}; pub use module::Module; pub use device::{backend::{Backend}, Gpu as G};";
    faults(LAYERS, &[("lib.rs".into(), root.into()), (path.into(), text.into())])
}

#[test]
fn a_wrong_import_is_found_however_it_is_spelled() {
    for (path, text, owner) in [
        ("passes/a.rs", "use crate::back::write;", "back"),
        ("passes/a.rs", "use crate::{Error, ir::{Op, Type}, front::Input};", "front"),
        ("passes/a.rs", "fn f() { let _ = vec![crate::back::write()]; }", "back"),
        ("passes/a.rs", "use crate::{Module, Result};", "module"),
        ("passes/a.rs", "use crate::Backend;", "device"),
        ("passes/a.rs", "use crate::G;", "device"),
        ("passes/a.rs", "use crate::*;", "*"),
        ("passes/mod.rs", "use super::back;", "back"),
        ("passes/a/b.rs", "use super::super::super::{back, ir};", "back"),
        ("passes/a.rs", "use super::{super::back, Context};", "back"),
        ("passes/a.rs", "mod tests { use super::super::super::Module; }", "module"),
        ("error.rs", "use crate::ir::Op;", "ir"),
    ] {
        assert_eq!(faults_of(path, text), [format!("{path}: `{}` must not import `{owner}`", modules(path)[0])]);
    }
}

#[test]
fn comments_strings_and_neighbours_are_no_imports() {
    let text = r#"/// See [`crate::Module`].
        use crate::{Error, ir::Op}; // crate::back
        pub(crate) const NAME: &str = "crate::front";
        use super::back;
        mod tests { use super::super::back; }"#;
    assert_eq!(faults_of("passes/a.rs", text), [""; 0]);
}

#[test]
fn a_cycle_and_an_unlisted_folder_are_found() {
    assert_eq!(faults(&[("a", &["b"]), ("b", &["a"])], &[]), ["`a` allows `b`, which does not stand above it"]);
    assert_eq!(faults_of("new/mod.rs", ""), ["new/mod.rs: `new` has no row in LAYERS"]);
}
