//! A `.draw` file: shaders, their inputs, and the literal pixels that they must give. `docs/testing.md` has its lines.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use anyspv::{Feature, Module, Options, Stage};

use crate::frame::{Draw, Place, SIZE};
use crate::scene::{Given, Source};
use crate::tools::Tools;

#[derive(Default)]
pub struct Case {
    pub vertex: Option<Source>,
    pub fragment: Option<Source>,
    pub given: Given,
    pub expected: Vec<Expectation>,
    /// Why the untouched shaders' result is undefined.
    pub undefined: Option<String>,
    /// Words of the refusal that WGSL must give.
    pub not_for_wgsl: Option<String>,
}

pub enum Expectation {
    Colour { location: u32, pixel: usize, channels: Vec<f64> },
    Depth { pixel: usize, depth: f64 },
    Buffer { place: Place, bytes: Vec<u8> },
}

impl Case {
    pub fn parse(text: &str, tools: &Tools) -> Result<Self> {
        let draw =
            Draw { vertices: 3, first_vertex: 0, instances: 1, first_instance: 0, triangles: true, points: false };
        let mut case = Self { given: Given { draw: Some(draw), ..Given::default() }, ..Self::default() };
        let mut lines = text.lines().zip(1..);
        while let Some((line, number)) = lines.next() {
            let words: Vec<&str> = line.split('#').take(1).flat_map(str::split_whitespace).collect();
            let outcome = match words[..] {
                ["shader", stage, language] => {
                    let body = lines.by_ref().map(|(line, _)| line).take_while(|&line| line != "end");
                    case.add_shader(stage, language, &body.collect::<Vec<_>>().join("\n"), tools)
                }
                _ => case.directive(&words),
            };
            outcome.with_context(|| format!("line {number}"))?;
        }
        ensure!(case.fragment.is_some() && !case.expected.is_empty(), "a case needs a fragment shader and an `expect`");
        Ok(case)
    }

    fn add_shader(&mut self, stage: &str, language: &str, text: &str, tools: &Tools) -> Result<()> {
        let stage: Stage = stage.parse()?;
        let module = match language {
            "glsl" => tools.glsl(stage, &format!("#version 460\n{text}"))?,
            "spirv" => tools.assembly(text)?,
            "wgsl" => Module::from_wgsl(text)?,
            _ => bail!("the languages are glsl, spirv and wgsl"),
        };
        let wgsl = (language == "wgsl").then(|| text.to_owned());
        let source = Source::new(module, Options::new().stage(stage), wgsl)?;
        *(if stage == Stage::Vertex { &mut self.vertex } else { &mut self.fragment }) = Some(source);
        Ok(())
    }

    fn directive(&mut self, words: &[&str]) -> Result<()> {
        let (given, draw) = (&mut self.given.buffers, self.given.draw.as_mut().context("there is no draw")?);
        match *words {
            [] => {}
            ["buffer", at, ref values @ ..] => _ = given.insert(place(at)?, bytes(values)?),
            ["push", ref values @ ..] => self.given.push_constants = Some(bytes(values)?),
            ["attribute", location, ref values @ ..] => {
                self.given.attributes.insert(location.parse()?, bytes(values)?);
            }
            ["vertices", count, "from", first] => (draw.vertices, draw.first_vertex) = (count.parse()?, first.parse()?),
            ["instances", count, "from", first] => {
                (draw.instances, draw.first_instance) = (count.parse()?, first.parse()?);
            }
            ["points"] => (draw.triangles, draw.points) = (false, true),
            ["samples", "4"] => self.given.is_multisampled = true,
            ["without", feature] => self.given.without.push(feature.parse::<Feature>()?),
            ["feeds"] => self.given.feeds = true,
            ["undefined", ref reason @ ..] => self.undefined = Some(reason.join(" ")),
            ["not", "for", "wgsl", ref reason @ ..] => self.not_for_wgsl = Some(reason.join(" ")),
            ["expect", "buffer", at, "=", ref values @ ..] => {
                self.expected.push(Expectation::Buffer { place: place(at)?, bytes: bytes(values)? });
            }
            ["expect", "depth", x, y, "=", depth] => {
                self.expected.push(Expectation::Depth { pixel: pixel(x, y)?, depth: depth.parse()? });
            }
            ["expect", "colour", location, x, y, "=", ref channels @ ..] => self.expect(location, x, y, channels)?,
            ["expect", x, y, "=", ref channels @ ..] => self.expect("0", x, y, channels)?,
            _ => bail!("`{}` is not a line of a case", words.join(" ")),
        }
        Ok(())
    }

    fn expect(&mut self, location: &str, x: &str, y: &str, channels: &[&str]) -> Result<()> {
        let channels = match channels {
            ["clear"] => vec![crate::frame::CLEAR.into(); 4],
            _ => channels.iter().map(|channel| channel.parse()).collect::<Result<_, _>>()?,
        };
        ensure!((1..=4).contains(&channels.len()), "a pixel has one to four channels");
        self.expected.push(Expectation::Colour { location: location.parse()?, pixel: pixel(x, y)?, channels });
        Ok(())
    }

    /// The buffers that are compared afterwards.
    pub fn expected_buffers(&self) -> BTreeMap<Place, &[u8]> {
        let buffers = self.expected.iter().filter_map(|expectation| match expectation {
            Expectation::Buffer { place, bytes } => Some((*place, &bytes[..])),
            _ => None,
        });
        buffers.collect()
    }
}

fn pixel(x: &str, y: &str) -> Result<usize> {
    let (x, y): (u32, u32) = (x.parse()?, y.parse()?);
    ensure!(x < SIZE && y < SIZE, "the picture is {SIZE} pixels wide and high");
    Ok((y * SIZE + x) as usize)
}

fn place(text: &str) -> Result<Place> {
    let (set, binding) = text.split_once(':').context("expected SET:BINDING")?;
    Ok((set.parse()?, binding.parse()?))
}

/// 32-bit words. A number with a point is a float.
fn bytes(values: &[&str]) -> Result<Vec<u8>> {
    let word = |text: &&str| match text.contains('.') {
        true => Ok(text.parse::<f32>()?.to_le_bytes()),
        false => Ok((text.parse::<i64>()? as u32).to_le_bytes()),
    };
    Ok(values.iter().map(word).collect::<Result<Vec<_>>>()?.concat())
}
