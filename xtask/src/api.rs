//! `cargo xtask api`: the public API as a line for each signature, so that a change to it shows in a diff.
//!
//! It is read from rustdoc's pages, because rustdoc's JSON needs a nightly toolchain.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result, ensure};

use crate::{outcome, process};

const RECORD: &str = ".ci/public-api.txt";
const FACADE: &str = "anyspv";
const CRATES: [&str; 6] = [FACADE, "spirv_core", "ops", "backend_vulkan", "backend_levelzero", "backend_wgpu"];

#[derive(clap::Args)]
pub struct Api {
    /// Record the API as it is now
    #[arg(long)]
    record: bool,
}

impl Api {
    pub fn run(&self) -> Result<()> {
        process::run(process::cargo(&["doc", "--workspace", "--no-deps"]).env("RUSTDOCFLAGS", "-D warnings"))?;
        let folder = process::target().join("doc");
        let mut current = BTreeSet::new();
        for name in CRATES {
            for path in outcome::files(&folder.join(name), &["html"])? {
                let page = path.strip_prefix(&folder)?.with_extension("").to_string_lossy().replace(['/', '\\'], "::");
                let (module, file) = page.rsplit_once("::").unwrap_or_default();
                let Some((kind, item)) = file.split_once('.') else { continue };
                // The facade's types are recorded in full where they are defined.
                let wanted = if name == FACADE && kind != "fn" { 1 } else { usize::MAX };
                let lines = signatures(&fs::read_to_string(&path)?).into_iter().take(wanted);
                current
                    .extend(lines.map(|line| format!("{module}::{item}: {}", if wanted == 1 { kind } else { &line })));
            }
        }
        let path = process::root().join(RECORD);
        if self.record {
            return Ok(fs::write(path, current.iter().flat_map(|line| [line, "\n"]).collect::<String>())?);
        }
        let recorded = fs::read_to_string(path).with_context(|| format!("cannot read {RECORD}"))?;
        let recorded: BTreeSet<_> = recorded.lines().map(str::to_owned).collect();
        recorded.difference(&current).for_each(|line| println!("- {line}"));
        current.difference(&recorded).for_each(|line| println!("+ {line}"));
        ensure!(recorded.is_subset(&current), "the lines with `-` may break users; if that is meant, add --record");
        ensure!(recorded == current, "the API has grown; if that is meant, add --record");
        Ok(())
    }
}

/// An item's declaration, its fields or variants, its methods, and the traits that it implements.
fn signatures(page: &str) -> Vec<String> {
    let section = |id: &str| page.split("<h2 id=\"").find(|section| section.starts_with(id)).unwrap_or_default();
    let declaration = texts(page, "<pre class=\"rust item-decl\">", "</pre>").map(|text| {
        // Members have lines of their own, so that adding one changes no other.
        text.split(" {").next().unwrap_or_default().to_owned()
    });
    let headers = |id, level: u8| {
        texts(section(id), &format!("<h{level} class=\"code-header\">"), &format!("</h{level}>")).collect::<Vec<_>>()
    };
    let fields = ["fields\"", "variants\""].map(|id| {
        let fields =
            section(id).split("id=\"").filter(|part| part.starts_with("structfield.") || part.contains(".field."));
        fields.filter_map(|field| {
            Some(format!("{} {}", field.split('"').next()?, texts(field, "<code>", "</code>").next()?))
        })
    });
    let threads = headers("synthetic-implementations\"", 3).into_iter();
    declaration
        .chain(fields.into_iter().flatten())
        .chain(headers("variants\"", 3))
        .chain(headers("implementations\"", 4))
        .chain(headers("required-methods\"", 4).into_iter().map(|method| format!("required {method}")))
        .chain(headers("provided-methods\"", 4))
        .chain(headers("trait-implementations\"", 3).into_iter().filter(|line| !line.contains("StructuralPartialEq")))
        .chain(threads.filter(|line| line.contains("Send for") || line.contains("Sync for")))
        .collect()
}

/// The plain text between each `open` and the next `close`, on one line.
fn texts<'a>(html: &'a str, open: &'a str, close: &'a str) -> impl Iterator<Item = String> {
    html.split(open).skip(1).filter_map(move |rest| rest.split_once(close)).map(|(inner, _)| {
        let inner = inner.replace("<div", " <div");
        let text: String = inner.split('<').map(|part| part.split_once('>').map_or(part, |(_, text)| text)).collect();
        let text = text.replace("&lt;", "<").replace("&gt;", ">").replace("&#39;", "'").replace("&amp;", "&");
        text.replace('ⓘ', "").split_whitespace().collect::<Vec<_>>().join(" ").replace("( ", "(").replace(", )", ")")
    })
}
