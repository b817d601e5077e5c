//! AmberScript: `PIPELINE`, `DERIVE_PIPELINE` and what stands in them.

use std::rc::Rc;

use anyhow::{Result, bail, ensure};

use super::{COMPUTE_ONLY, Parser};
use crate::amber::format::{Layout, Shape};
use crate::amber::script::{Encoding, Pipeline, Place, Range, Stage, Values};
use crate::amber::words;
use crate::limits;
use crate::tools::Language;

impl<'a> Parser<'a> {
    pub(super) fn pipeline(&mut self, line: usize) -> Result<()> {
        let kind = self.words.word("a pipeline type")?;
        ensure!(kind == "compute", "a `{kind}` pipeline {COMPUTE_ONLY}");
        let name = self.words.word("a name")?;
        self.pipeline_body(name, Pipeline { line, ..Pipeline::default() })
    }

    pub(super) fn derived_pipeline(&mut self, line: usize) -> Result<()> {
        let name = self.words.word("a name")?;
        self.words.keyword("FROM")?;
        let parent = self.pipelines.read(&mut self.words)?;
        self.pipeline_body(name, Pipeline { line, ..self.script.pipelines[parent].clone() })
    }

    fn pipeline_body(&mut self, name: &'a str, mut pipeline: Pipeline) -> Result<()> {
        self.words.end_of_line()?;
        while self.words.in_block("PIPELINE")? {
            match self.words.word("a command")? {
                "ATTACH" => pipeline.stage = Some(Rc::new(self.attach()?)),
                "BIND" => self.bind(&mut pipeline)?,
                "SET" => {
                    self.words.keyword("KERNEL")?;
                    let place = self.argument()?;
                    self.words.keyword("AS")?;
                    let ty = self.words.word("a data type")?;
                    let format = self.format(ty, Layout::Std430)?;
                    pipeline.arguments.insert(place, Rc::new(Values { format, numbers: self.words.numbers()? }));
                }
                "SUBGROUP" => pipeline.subgroup_size = self.subgroup()?,
                // An optimization keeps a shader's meaning, and every shader goes through our own passes.
                "SHADER_OPTIMIZATION" => {
                    self.shaders.read(&mut self.words)?;
                    while self.words.in_block("SHADER_OPTIMIZATION")? {
                        self.words.word("an optimization")?;
                    }
                }
                other => bail!("unknown command `{other}` in a compute pipeline"),
            }
            self.words.end_of_line()?;
        }
        ensure!(pipeline.stage.is_some(), "the pipeline `{name}` has no shader");
        let counts = pipeline.bindings.values().map(Vec::len).chain(pipeline.samplers.values().map(Vec::len));
        self.bindings += (counts.sum::<usize>() + pipeline.arguments.len()) as u64;
        limits::check("the number of bindings in the script", self.bindings, limits::SCRIPT_BINDINGS)?;
        self.pipelines.declare(name, self.script.pipelines.len())?;
        self.script.pipelines.push(pipeline);
        Ok(())
    }

    fn attach(&mut self) -> Result<Stage> {
        let mut stage = Stage { shader: self.shaders.read(&mut self.words)?, entry: None, constants: Vec::new() };
        if self.words.eat("TYPE") {
            self.words.keyword("compute")?;
        }
        if self.words.eat("ENTRY_POINT") {
            let name = self.words.word("an entry point")?;
            if let Encoding::Text(Language::Hlsl { entry }) = &mut self.script.shaders[stage.shader].encoding {
                name.clone_into(entry);
            }
            stage.entry = Some(name.to_owned());
        }
        while self.words.eat("SPECIALIZE") {
            let id = self.words.unsigned("a constant's id")?;
            self.words.keyword("AS")?;
            let scalar = |name| Shape::from_amber(name).filter(|&shape| shape == Shape::scalar(shape.ty));
            let ty = self.words.need("a scalar type", scalar)?.ty;
            stage.constants.push((id, ty, self.words.number()?));
        }
        Ok(stage)
    }

    fn bind(&mut self, pipeline: &mut Pipeline) -> Result<()> {
        let array = match self.words.word("BUFFER or BUFFER_ARRAY")? {
            "BUFFER" => false,
            "BUFFER_ARRAY" => true,
            kind @ ("SAMPLER" | "SAMPLER_ARRAY") => return self.bind_samplers(pipeline, kind == "SAMPLER_ARRAY"),
            other => bail!("`BIND {other}` {COMPUTE_ONLY}"),
        };
        let mut ranges = vec![Range::whole(self.buffers.read(&mut self.words)?)];
        while array && !matches!(self.words.peek(), Some("AS" | "KERNEL")) {
            ranges.push(Range::whole(self.buffers.read(&mut self.words)?));
        }
        let mut samplers = Vec::new();
        let dynamic = match self.words.eat("AS").then(|| self.words.word("a buffer type")).transpose()? {
            Some("push_constant") if !array => {
                pipeline.push = Some(ranges[0].buffer);
                return Ok(());
            }
            Some("storage_dynamic" | "uniform_dynamic") => true,
            Some("storage" | "uniform" | "storage_image" | "sampled_image") => false,
            Some("storage_texel_buffer" | "uniform_texel_buffer") => false,
            Some("combined_image_sampler") => {
                self.words.keyword("SAMPLER")?;
                samplers = vec![self.samplers.read(&mut self.words)?; ranges.len()];
                false
            }
            None if self.words.peek() == Some("KERNEL") => false,
            None => bail!("expected `AS` or `KERNEL`"),
            Some(other) => bail!("binding a buffer as `{other}` {COMPUTE_ONLY}"),
        };
        let place = self.place()?;
        if self.words.eat("BASE_MIP_LEVEL") {
            let level = self.words.unsigned("a level")?;
            ranges.iter_mut().for_each(|range| range.level = level);
        }
        if dynamic {
            self.words.keyword("OFFSET")?;
            self.add_offsets(&mut ranges)?;
        }
        if self.words.eat("DESCRIPTOR_OFFSET") {
            self.add_offsets(&mut ranges)?;
        }
        if self.words.eat("DESCRIPTOR_RANGE") {
            let size =
                |word| if word == "-1" { Some(None) } else { words::unsigned(word).map(|size| Some(size.into())) };
            for range in &mut ranges {
                range.size = self.words.need("a range for each buffer", size)?;
            }
        }
        if !samplers.is_empty() {
            pipeline.samplers.insert(place.clone(), samplers);
        }
        pipeline.bindings.insert(place, ranges);
        Ok(())
    }

    fn bind_samplers(&mut self, pipeline: &mut Pipeline, array: bool) -> Result<()> {
        let mut samplers = vec![self.samplers.read(&mut self.words)?];
        while array && !matches!(self.words.peek(), Some("DESCRIPTOR_SET" | "KERNEL")) {
            samplers.push(self.samplers.read(&mut self.words)?);
        }
        pipeline.samplers.insert(self.place()?, samplers);
        Ok(())
    }

    fn place(&mut self) -> Result<Place> {
        if self.words.eat("KERNEL") {
            return self.argument();
        }
        self.words.keyword("DESCRIPTOR_SET")?;
        let set = self.words.unsigned("a set")?;
        self.words.keyword("BINDING")?;
        Ok(Place::Descriptor { set, binding: self.words.unsigned("a binding")? })
    }

    fn add_offsets(&mut self, ranges: &mut [Range]) -> Result<()> {
        for range in ranges {
            range.offset += u64::from(self.words.unsigned("an offset for each buffer")?);
        }
        Ok(())
    }

    fn argument(&mut self) -> Result<Place> {
        match self.words.word("ARG_NAME or ARG_NUMBER")? {
            "ARG_NAME" => Ok(Place::ArgumentName(self.words.word("an argument's name")?.into())),
            "ARG_NUMBER" => Ok(Place::ArgumentNumber(self.words.unsigned("an argument's number")?)),
            other => bail!("expected ARG_NAME or ARG_NUMBER, found `{other}`"),
        }
    }

    /// The size that the block demands, if it names one. A device has one size, which is its `MIN` and its `MAX`.
    fn subgroup(&mut self) -> Result<Option<u32>> {
        self.shaders.read(&mut self.words)?;
        let mut size = None;
        while self.words.in_block("SUBGROUP")? {
            match self.words.word("a setting")? {
                "FULLY_POPULATED" | "VARYING_SIZE" => {
                    self.words.need("`on` or `off`", |word| matches!(word, "on" | "off").then_some(()))?;
                }
                "REQUIRED_SIZE" if self.words.eat("MIN") || self.words.eat("MAX") => size = None,
                "REQUIRED_SIZE" => {
                    let power = |word| words::unsigned(word).filter(|size| size.is_power_of_two());
                    size = Some(self.words.need("MIN, MAX or a power of two", power)?);
                }
                other => bail!("unknown SUBGROUP setting `{other}`"),
            }
        }
        Ok(size)
    }
}
