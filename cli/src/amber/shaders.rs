//! Turns a script's shaders into modules.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;

use anyhow::{Context, Result};
use anyspv::Module;

use super::script::{Encoding, Script, Shader, Source};
use crate::{files, limits, tools};

/// A module for each shader. `folder` is the script's. What an outside program makes is kept in `cache`, and taken from
/// there when the same text comes again.
pub fn compile(script: &Script, folder: &Path, cache: Option<&Path>) -> Result<Vec<Module>> {
    let compile = |shader| module(shader, folder, cache).with_context(|| format!("line {}", shader.line));
    script.shaders.iter().map(compile).collect()
}

fn module(shader: &Shader, folder: &Path, cache: Option<&Path>) -> Result<Module> {
    let bytes = match &shader.source {
        Source::Inline(text) => text.as_bytes().to_vec(),
        Source::File(path) => files::read(&folder.join(path), limits::TEXT_BYTES)?,
    };
    let language = match &shader.encoding {
        Encoding::Binary => return Ok(Module::from_spirv(&bytes)?),
        Encoding::Hex => return from_hex(&files::decode(&bytes)),
        Encoding::Text(language) => language,
    };
    let source = tools::Source { language, text: &files::decode(&bytes), version: shader.version, path: None };
    let Some(cache) = cache else { return tools::compile(source) };
    // Only text is hashed alike with pointers of any width, and a browser reads what the host compiled.
    let key = (format!("{language:?} {:?}", source.version), source.text);
    let kept = cache.join(format!("{:016x}.spv", BuildHasherDefault::<DefaultHasher>::new().hash_one(key)));
    if cfg!(target_family = "wasm") || kept.exists() {
        return files::module::read(&kept);
    }
    let module = tools::compile(source)?;
    std::fs::create_dir_all(cache).with_context(|| format!("cannot make {}", cache.display()))?;
    files::write(&kept, &module.to_spirv())?;
    Ok(module)
}

/// Hexadecimal bytes, or words if the first is too large for a byte.
fn from_hex(text: &str) -> Result<Module> {
    let items = text.lines().flat_map(|line| line.split('#').take(1)).flat_map(|line| line.split([' ', '\t', ',']));
    let parse = |item: &str| {
        u32::from_str_radix(item.trim_start_matches("0x"), 16).with_context(|| format!("`{item}` is not hexadecimal"))
    };
    let numbers = items.filter(|item| !item.is_empty()).map(parse).collect::<Result<Vec<_>>>()?;
    if numbers.first().is_some_and(|&first| first > 0xff) {
        return Ok(Module::from_words(numbers)?);
    }
    let byte = |&number| u8::try_from(number).with_context(|| format!("{number:#x} is not a byte"));
    Ok(Module::from_spirv(&numbers.iter().map(byte).collect::<Result<Vec<_>>>()?)?)
}
