//! VkScript: sections in square brackets, and the commands of `[test]`.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use anyspv::ScalarType;

use super::format::{Format, Layout, Shape};
use super::script::{
    Action, Buffer, Command, Comparator, Contents, Encoding, Pipeline, Place, Range, Script, Shader, Source, Stage,
    Tolerance, Values,
};
use super::words::{self, Words};
use crate::limits;
use crate::tools::Language;

pub fn parse(text: &str) -> Result<Script> {
    let mut parser = Parser {
        words: Words::new(text),
        script: Script::default(),
        version: None,
        entry: None,
        tolerances: Vec::new(),
        pipelines: HashMap::new(),
        buffers: BTreeMap::new(),
        sizes: Vec::new(),
    };
    while parser.words.next_line().is_some() {
        parser.section().with_context(|| format!("line {}", parser.words.line()))?;
    }
    parser.finish()
}

struct Parser<'a> {
    words: Words<'a>,
    script: Script,
    version: Option<u8>,
    entry: Option<&'a str>,
    tolerances: Vec<Tolerance>,
    /// One for each entry point that has run.
    pipelines: HashMap<Option<&'a str>, usize>,
    /// `None` is the push constants.
    buffers: BTreeMap<Option<Place>, usize>,
    /// One for each buffer.
    sizes: Vec<Size>,
}

/// `ssbo BINDING SIZE` counts elements of the type that the buffer is first used with, which may come later.
#[derive(Default)]
struct Size {
    elements: u64,
    stride: Option<u64>,
}

impl<'a> Parser<'a> {
    fn section(&mut self) -> Result<()> {
        let line = self.words.line();
        ensure!(
            self.words.peek().is_some_and(|word| word.starts_with('[')),
            "expected a VkScript section such as `[test]`; an AmberScript starts with `#!amber`"
        );
        let mut header = Vec::new();
        while let Some(word) = self.words.take(Some) {
            header.extend(Some(word.trim_matches(['[', ']'])).filter(|word| !word.is_empty()));
        }
        let encoding = match header[..] {
            ["require"] => return self.lines(Self::requirement),
            ["test"] => return self.lines(Self::command),
            ["comment"] => {
                self.raw_section();
                return Ok(());
            }
            ["compute", "shader"] => Encoding::Text(Language::Glsl),
            ["compute", "shader", "spirv"] => Encoding::Text(Language::Assembly),
            ["compute", "shader", "spirv", "hex"] => Encoding::Hex,
            _ => bail!("the section [{}] is not supported: anyspv runs compute shaders", header.join(" ")),
        };
        ensure!(self.script.shaders.is_empty(), "there is already a compute shader");
        let source = Source::Inline(self.raw_section().into());
        self.script.shaders.push(Shader { line, encoding, version: None, source });
        Ok(())
    }

    /// GLSL's attributes start with `[[`, and are no header.
    fn raw_section(&mut self) -> &'a str {
        self.words.raw_line();
        let is_header = |line: &str| line.strip_prefix('[').is_some_and(|rest| rest.starts_with(char::is_alphabetic));
        self.words.raw_until(|line| is_header(line).then_some(0))
    }

    fn lines(&mut self, parse: fn(&mut Self) -> Result<()>) -> Result<()> {
        while self.words.next_line().is_some_and(|word| !word.starts_with('[')) {
            parse(self)?;
            self.words.end_of_line()?;
        }
        Ok(())
    }

    /// What a module needs is read from the module, so features and extensions change nothing here.
    fn requirement(&mut self) -> Result<()> {
        match self.words.word("a requirement")? {
            "VK_KHR_spirv_1_4" => self.version = Some(4),
            "fence_timeout" => self.script.timeout_ms = self.words.unsigned("milliseconds")?,
            "framebuffer" | "depthstencil" | "fbsize" => while self.words.take(Some).is_some() {},
            _ => {}
        }
        Ok(())
    }

    fn command(&mut self) -> Result<()> {
        let line = self.words.line();
        let action = match self.words.word("a command")? {
            "compute" if self.words.eat("entrypoint") => {
                self.entry = Some(self.words.word("an entry point")?);
                return Ok(());
            }
            "compute" => Action::Run { pipeline: self.pipeline(line), groups: self.words.groups()?, timed: false },
            "tolerance" => {
                self.tolerances = self.words.tolerances()?;
                return Ok(());
            }
            "ssbo" => {
                let place = self.place()?;
                let buffer = self.buffer(Some(place))?;
                if !self.words.eat("subdata") {
                    let elements = self.words.unsigned("`subdata` or a size")?.into();
                    self.sizes[buffer].elements = self.sizes[buffer].elements.max(elements);
                    return Ok(());
                }
                self.write(buffer, Layout::Std430)?
            }
            "uniform" => {
                let place = self.words.eat("ubo").then(|| self.place()).transpose()?;
                let layout = if place.is_some() { Layout::Std140 } else { Layout::Std430 };
                let buffer = self.buffer(place)?;
                self.write(buffer, layout)?
            }
            "probe" if self.words.eat("ssbo") => self.probe()?,
            other => bail!("unknown command `{other}` for a compute shader"),
        };
        self.script.commands.push(Command { line, action });
        Ok(())
    }

    /// `BINDING` or `SET:BINDING`.
    fn place(&mut self) -> Result<Place> {
        self.words.need("a binding", |word| {
            let (set, binding) = word.split_once(':').unwrap_or(("0", word));
            Some(Place::Descriptor { set: words::unsigned(set)?, binding: words::unsigned(binding)? })
        })
    }

    fn format(&mut self, layout: Layout) -> Result<Rc<Format>> {
        self.words.need("a data type", Shape::from_glsl)?.format(layout, None).map(Rc::new)
    }

    fn buffer(&mut self, place: Option<Place>) -> Result<usize> {
        if let Some(&buffer) = self.buffers.get(&place) {
            return Ok(buffer);
        }
        let name = match place {
            Some(Place::Descriptor { set, binding }) => format!("{set}:{binding}"),
            _ => "push constants".to_owned(),
        };
        let format = Rc::new(Shape::scalar(ScalarType::U8).format(Layout::Std430, None)?);
        let contents = Contents::Values(Vec::new());
        self.script.buffers.push(Buffer {
            line: self.words.line(),
            name,
            format,
            size: 0,
            contents,
            image_format: None,
            image_shape: None,
        });
        self.sizes.push(Size::default());
        self.buffers.insert(place, self.sizes.len() - 1);
        Ok(self.sizes.len() - 1)
    }

    fn pipeline(&mut self, line: usize) -> usize {
        *self.pipelines.entry(self.entry).or_insert_with(|| {
            let stage = Stage { shader: 0, entry: self.entry.map(str::to_owned), constants: Vec::new() };
            self.script.pipelines.push(Pipeline { line, stage: Some(Rc::new(stage)), ..Pipeline::default() });
            self.script.pipelines.len() - 1
        })
    }

    fn values(&mut self, buffer: usize, format: Rc<Format>) -> Result<Values> {
        let numbers = self.words.numbers()?;
        let scalars = format.scalars();
        ensure!(
            (numbers.len() as u64).is_multiple_of(scalars),
            "expected a multiple of {scalars} values, found {}",
            numbers.len()
        );
        self.sizes[buffer].stride.get_or_insert(format.stride());
        Ok(Values { format, numbers })
    }

    fn write(&mut self, buffer: usize, layout: Layout) -> Result<Action> {
        let format = self.format(layout)?;
        let offset = u64::from(self.words.unsigned("an offset in bytes")?);
        let values = self.values(buffer, format)?;
        let size = &mut self.script.buffers[buffer].size;
        *size = (offset + values.format.size_of(values.numbers.len())).max(*size);
        Ok(Action::Write { buffer, offset, values })
    }

    fn probe(&mut self) -> Result<Action> {
        let format = self.format(Layout::Std430)?;
        let place = Some(self.place()?);
        let &buffer = self.buffers.get(&place).context("no `ssbo` command has made this buffer")?;
        let offset = self.words.unsigned("an offset in bytes")?.into();
        let comparator = match self.words.word("a comparator")? {
            "==" => Comparator::Equal,
            "!=" => Comparator::NotEqual,
            "<" => Comparator::Less,
            "<=" => Comparator::LessOrEqual,
            ">" => Comparator::Greater,
            ">=" => Comparator::GreaterOrEqual,
            "~=" => Comparator::Near(self.tolerances.clone()),
            other => bail!("unknown comparator `{other}`"),
        };
        Ok(Action::Expect { buffer, offset, comparator, values: self.values(buffer, format)? })
    }

    /// Gives each buffer its final size, and binds every buffer to every pipeline.
    fn finish(self) -> Result<Script> {
        let mut script = self.script;
        ensure!(
            script.pipelines.is_empty() || !script.shaders.is_empty(),
            "`compute` needs a [compute shader] section"
        );
        let bindings = script.pipelines.len() as u64 * script.buffers.len() as u64;
        limits::check("the number of bindings in the script", bindings, limits::SCRIPT_BINDINGS)?;
        script.shaders.iter_mut().for_each(|shader| shader.version = self.version);
        for (buffer, size) in script.buffers.iter_mut().zip(&self.sizes) {
            buffer.size = buffer.size.max(size.elements * size.stride.unwrap_or(1));
        }
        for pipeline in &mut script.pipelines {
            pipeline.push = self.buffers.get(&None).copied();
            let bound = |(place, &buffer): (&Option<Place>, _)| Some((place.clone()?, vec![Range::whole(buffer)]));
            pipeline.bindings = self.buffers.iter().filter_map(bound).collect();
        }
        Ok(script)
    }
}
