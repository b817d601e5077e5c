//! AmberScript: the top level and shaders.

mod buffers;
mod commands;
mod images;
mod pipelines;

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use anyspv::Sampler;

use super::format::Format;
use super::script::{Encoding, Script, Shader, Source};
use super::words::Words;
use crate::tools::{self, Language};

/// Why a command of Amber's is not run.
const COMPUTE_ONLY: &str = "is not supported: anyspv runs compute shaders";

pub fn parse(text: &str) -> Result<Script> {
    let mut parser = Parser {
        words: Words::new(text),
        script: Script::default(),
        shaders: Names::new("shader"),
        buffers: Names::new("buffer"),
        samplers: Names::new("sampler"),
        pipelines: Names::new("pipeline"),
        structures: Names::new("structure"),
        files: Names::new("virtual file"),
        type_scalars: 0,
        bindings: 0,
    };
    while parser.words.next_line().is_some() {
        parser.statement().with_context(|| format!("line {}", parser.words.line()))?;
    }
    Ok(parser.script)
}

struct Parser<'a> {
    words: Words<'a>,
    script: Script,
    shaders: Names<'a, usize>,
    buffers: Names<'a, usize>,
    samplers: Names<'a, Sampler>,
    pipelines: Names<'a, usize>,
    /// Each in std140 and in std430.
    structures: Names<'a, [Rc<Format>; 2]>,
    files: Names<'a, Rc<str>>,
    /// Running totals, for the limits.
    type_scalars: u64,
    bindings: u64,
}

/// One of a script's namespaces.
struct Names<'a, T> {
    kind: &'static str,
    items: HashMap<&'a str, T>,
}

impl<'a, T: Clone> Names<'a, T> {
    fn new(kind: &'static str) -> Self {
        Self { kind, items: HashMap::new() }
    }

    fn declare(&mut self, name: &'a str, item: T) -> Result<()> {
        ensure!(self.items.insert(name, item).is_none(), "there is already a {} `{name}`", self.kind);
        Ok(())
    }

    /// Takes a name from `words`, and gives what it names.
    fn read(&self, words: &mut Words) -> Result<T> {
        let name = words.word(&format!("a {}'s name", self.kind))?;
        self.items.get(name).cloned().ok_or_else(|| anyhow!("there is no {} `{name}`", self.kind))
    }
}

impl<'a> Parser<'a> {
    fn statement(&mut self) -> Result<()> {
        let line = self.words.line();
        match self.words.word("a command")? {
            // What a module needs is read from the module, and emulated where it can be.
            "DEVICE_FEATURE" | "DEVICE_PROPERTY" | "DEVICE_EXTENSION" | "INSTANCE_EXTENSION" => {
                self.words.word("a name")?;
            }
            "SET" => {
                self.words.keyword("ENGINE_DATA")?;
                self.words.keyword("fence_timeout_ms")?;
                self.script.timeout_ms = self.words.unsigned("milliseconds")?;
            }
            "VIRTUAL_FILE" => {
                let path = self.words.word("a path")?;
                let text = self.inline_text("VIRTUAL_FILE")?;
                self.files.declare(path, text)?;
            }
            "SHADER" => self.shader(line)?,
            "STRUCT" => self.structure()?,
            kind @ ("BUFFER" | "IMAGE") => self.buffer(line, kind == "IMAGE")?,
            "SAMPLER" => self.sampler()?,
            "PIPELINE" => self.pipeline(line)?,
            "DERIVE_PIPELINE" => self.derived_pipeline(line)?,
            name => {
                let command = self.command(name, line)?;
                self.script.commands.push(command);
            }
        }
        self.words.end_of_line()
    }

    fn shader(&mut self, line: usize) -> Result<()> {
        match self.words.word("a shader type")? {
            "compute" | "multi" => {}
            stage => bail!("a `{stage}` shader {COMPUTE_ONLY}"),
        }
        let name = self.words.word("a name")?;
        let encoding = match self.words.word("a shader format")? {
            "GLSL" => Encoding::Text(Language::Glsl),
            "HLSL" => Encoding::Text(Language::Hlsl { entry: "main".to_owned() }),
            "SPIRV-ASM" => Encoding::Text(Language::Assembly),
            "SPIRV-HEX" => Encoding::Hex,
            "SPIRV-BIN" => Encoding::Binary,
            "OPENCL-C" => bail!("OPENCL-C is not supported: compile it with clang, and give the result as SPIRV-ASM"),
            other => bail!("unknown shader format `{other}`"),
        };
        let version = self.words.eat("TARGET_ENV").then(|| self.words.need("a target environment", tools::version_of));
        let version = version.transpose()?;
        let source = if self.words.eat("VIRTUAL_FILE") {
            Source::Inline(self.files.read(&mut self.words)?)
        } else if self.words.eat("FILE") {
            Source::File(self.words.word("a path")?.to_owned())
        } else {
            Source::Inline(self.inline_text("SHADER")?)
        };
        self.shaders.declare(name, self.script.shaders.len())?;
        self.script.shaders.push(Shader { line, encoding, version, source });
        Ok(())
    }

    /// The lines after this one, up to an `END` that starts a line, or that ends one without a comment.
    fn inline_text(&mut self, block: &str) -> Result<Rc<str>> {
        self.words.end_of_line()?;
        self.words.raw_line();
        let text = self.words.raw_until(|line| {
            let first = line.split(|c: char| c.is_whitespace() || c == '#').find(|word| !word.is_empty());
            let starts = first == Some("END") && line.trim_start().starts_with("END");
            let before = line.trim_end().strip_suffix("END").filter(|before| before.ends_with([' ', '}']));
            if starts { Some(0) } else { before.filter(|text| !text.contains(['/', ';', '#'])).map(str::len) }
        });
        ensure!(self.words.eat("END"), "{block} has no END");
        Ok(text.into())
    }
}
