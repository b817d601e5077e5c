//! A module from a file in any of the languages that the command line takes.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use anyspv::Module;

use crate::tools::{self, Language, Source};

pub fn read(path: &Path) -> Result<Module> {
    let bytes = super::read(path, anyspv::limits::MODULE_BYTES as u64)?;
    let compile = |language| {
        let text = super::decode(&bytes);
        let version = (language == Language::Assembly).then(|| stated_version(path, &text)).flatten();
        let compile = |version| tools::compile(Source { language: &language, text: &text, version, path: Some(path) });
        // Text that was edited by hand often outgrows the version that it states.
        compile(version).or_else(|error| if version.is_some() { compile(None) } else { Err(error) })
    };
    let module = match super::extension(path).as_str() {
        "wgsl" => Module::from_wgsl(&super::decode(&bytes)).map_err(Into::into),
        "spvasm" | "spvt" | "asm" => compile(Language::Assembly),
        "vert" => compile(Language::VertexGlsl),
        "frag" => compile(Language::FragmentGlsl),
        "geom" | "tesc" | "tese" | "mesh" | "task" | "rgen" | "rchit" | "rahit" | "rmiss" | "rint" | "rcall" => {
            Err(anyhow!("it is GLSL of another stage; only .comp, .vert and .frag can be read"))
        }
        "comp" | "glsl" => compile(Language::Glsl),
        _ => Module::from_spirv(&bytes).map_err(Into::into),
    };
    module.with_context(|| path.display().to_string())
}

/// The minor version in a `; Version: 1.N` comment, or else in the name of a folder `spv1.N`.
fn stated_version(path: &Path, text: &str) -> Option<u8> {
    let comment = text.lines().find_map(|line| line.trim().strip_prefix("; Version:"));
    let folder = || tools::version_of(path.parent()?.file_name()?.to_str()?);
    comment.and_then(|version| tools::version_of(&format!("spv{}", version.trim()))).or_else(folder)
}
