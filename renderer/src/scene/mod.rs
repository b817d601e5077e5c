//! Two shaders and their inputs, which become a [`Frame`] for each way of drawing them.
//!
//! Whatever a case does not give is made from the reflection. It depends on the module's own sets and bindings alone, so
//! every way sees the same values, wherever its code wants them.

mod data;
mod partners;
mod resources;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::Result;
use anyspv::{Feature, Module, Options, Reflection, Semantic, Stage, StageBuiltin, Target, Varying};

use crate::frame::{ATTRIBUTE_BYTES, Code, Draw, Frame, Kind, Place, SIZE, Shader};

/// The renderer cannot make what the module needs.
#[derive(Debug)]
pub struct CannotFeed(pub String);

impl fmt::Display for CannotFeed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the renderer lacks {}", self.0)
    }
}

impl std::error::Error for CannotFeed {}

pub fn lacks<T>(what: impl fmt::Display) -> Result<T> {
    Err(CannotFeed(what.to_string()).into())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Untouched,
    Vulkan,
    Wgsl,
}

pub struct Source {
    module: Module,
    options: Options,
    /// The text, if the module is WGSL. Untouched, that is drawn on wgpu.
    wgsl: Option<String>,
    reflection: Reflection,
}

impl Source {
    pub fn new(module: Module, options: Options, wgsl: Option<String>) -> Result<Self> {
        Ok(Self { reflection: module.reflect(&options)?, module, options, wgsl })
    }

    fn has_builtin(&self, builtin: StageBuiltin) -> bool {
        self.reflection.inputs.iter().chain(&self.reflection.outputs).any(|it| it.builtin() == Some(builtin))
    }
}

/// What a case gives.
#[derive(Default)]
pub struct Given {
    pub buffers: BTreeMap<Place, Vec<u8>>,
    pub push_constants: Option<Vec<u8>>,
    /// By location: four words for each vertex.
    pub attributes: BTreeMap<u32, Vec<u8>>,
    pub draw: Option<Draw>,
    pub is_multisampled: bool,
    pub without: Vec<Feature>,
    /// The vertex shader is told of the fragment shader.
    pub feeds: bool,
    pub read_back: BTreeSet<Place>,
}

pub struct Scene {
    vertex: Source,
    fragment: Source,
    given: Given,
    draw: Draw,
    viewport: u32,
}

impl Scene {
    /// Without a vertex shader, one triangle covers the picture.
    pub fn given(vertex: Option<Source>, fragment: Source, given: Given) -> Result<Self> {
        let viewport = if vertex.is_some() { SIZE } else { partners::VIEWPORT };
        let vertex = vertex.map_or_else(|| partners::vertex_for(&fragment.reflection), Ok)?;
        let Some(draw) = given.draw else { return lacks("a draw") };
        Ok(Self { vertex, fragment, given, draw, viewport })
    }

    /// A scene for one shader, with a partner that shows all that it does.
    pub fn around(source: Source) -> Result<Self> {
        check_feedable(&source)?;
        let colours = || source.reflection.outputs.iter().filter(|output| output.location().is_some());
        let is_multisampled = source.reflection.stage == Stage::Fragment
            && (source.reflection.features.contains(Feature::SampleShading)
                || source.has_builtin(StageBuiltin::SampleMask))
            && colours().all(|colour| colour.element.is_float());
        let given = Given { is_multisampled, ..Given::default() };
        let draw =
            Draw { vertices: 6, first_vertex: 0, instances: 1, first_instance: 0, triangles: true, points: false };
        Ok(match source.reflection.stage {
            Stage::Fragment => Self {
                vertex: partners::vertex_for(&source.reflection)?,
                fragment: source,
                given,
                draw,
                viewport: partners::VIEWPORT,
            },
            _ if !source.has_builtin(StageBuiltin::Position) => return lacks("a position to draw at"),
            _ => {
                let draw =
                    Draw { vertices: 24, first_vertex: 3, instances: 2, first_instance: 1, points: true, ..draw };
                Self {
                    fragment: partners::fragment_for(&source.reflection)?,
                    vertex: source,
                    given,
                    draw,
                    viewport: SIZE,
                }
            }
        })
    }

    /// Legalizes from now on as if the target lacked 16-bit inputs and outputs. Says whether the shaders have any.
    pub fn widen_varyings(&mut self) -> bool {
        self.given.without.push(Feature::InputOutput16);
        let varyings =
            [&self.vertex, &self.fragment].map(|it| it.reflection.inputs.iter().chain(&it.reflection.outputs));
        varyings.into_iter().flatten().any(|varying| varying.element.size() == 2)
    }

    pub fn colours(&self) -> &[Varying] {
        &self.fragment.reflection.outputs
    }

    pub fn frame(&self, way: Way) -> Result<Frame> {
        let mut resources = BTreeMap::new();
        let (vertex, fragment) =
            (self.shader(&self.vertex, way, &mut resources)?, self.shader(&self.fragment, way, &mut resources)?);
        let attributes = kinds(&self.vertex.reflection.inputs)?;
        let mut vertex_bytes = Vec::new();
        for vertex in 0..self.draw.first_vertex + self.draw.vertices {
            for (&location, &kind) in &attributes {
                let given = self.given.attributes.get(&location);
                let given = given.and_then(|bytes| bytes.chunks(ATTRIBUTE_BYTES as usize).nth(vertex as usize));
                vertex_bytes.extend(given.map_or_else(|| data::attribute(location, vertex, kind), <[u8]>::to_vec));
            }
        }
        let colours = kinds(self.colours())?;
        let count = colours.last_key_value().map_or(0, |(last, _)| last + 1);
        if count > 8 || attributes.last_key_value().is_some_and(|(&last, _)| last >= 16) {
            return lacks("so many colours or attributes");
        }
        Ok(Frame {
            vertex,
            fragment,
            resources,
            attributes: attributes.into_iter().collect(),
            vertex_bytes,
            colours: (0..count).map(|location| colours.get(&location).copied()).collect(),
            is_dual_source: self.colours().iter().any(|it| matches!(it.semantic, Semantic::Location { index: 1, .. })),
            samples: if self.given.is_multisampled { 4 } else { 1 },
            viewport: self.viewport as f32,
            draw: self.draw,
        })
    }

    fn shader(&self, source: &Source, way: Way, resources: &mut resources::Resources) -> Result<Shader> {
        let mut feed = resources::Feed { reflection: &source.reflection, given: &self.given, resources };
        if way == Way::Untouched {
            let code = source.wgsl.clone().map_or_else(|| Code::Spirv(source.module.words().into()), Code::Wgsl);
            let (entry_point, push_constants) = (source.reflection.entry_point.clone(), feed.push_constants());
            return feed.as_declared(source.wgsl.is_some()).map(|()| Shader { code, entry_point, push_constants });
        }
        let mut options = self.given.without.iter().copied().fold(source.options.clone(), Options::without);
        if self.given.feeds {
            options = options.feeds(&self.fragment.reflection);
        }
        let target = if way == Way::Wgsl { Target::wgsl() } else { Target::vulkan_1_3() };
        let legalized = source.module.legalize(&target, &options)?;
        let code = match legalized.spirv() {
            Some(words) => Code::Spirv(words.into()),
            // naga does not know this directive, which browsers need.
            None => Code::Wgsl(legalized.wgsl()?.replacen("enable subgroups;", "", 1)),
        };
        let push_constants = feed.as_legalized(&legalized, self.draw)?;
        Ok(Shader { code, entry_point: legalized.entry_point().into(), push_constants })
    }
}

/// The kind of number at each location.
fn kinds(all: &[Varying]) -> Result<BTreeMap<u32, Kind>> {
    if all.iter().any(|varying| varying.element.size() == 8) {
        return lacks("64-bit attributes and colours");
    }
    Ok(all.iter().filter_map(|varying| Some((varying.location()?, Kind::of(varying.element)))).collect())
}

/// Without a case's word for it, a shader is drawn only if core Vulkan can, and if no order of invocations matters.
fn check_feedable(source: &Source) -> Result<()> {
    use StageBuiltin::*;
    let reflection = &source.reflection;
    if reflection.stage == Stage::Compute {
        return lacks("a way to draw a kernel");
    }
    let legalized = source.module.legalize(&Target::vulkan_1_3(), &source.options)?;
    if let Some(reason) = &reflection.needs_trust {
        return lacks(format_args!("safe inputs, as {reason}"));
    }
    if legalized.report().iter().any(|change| change.pass == "admit_stage") {
        return lacks("the extension that it uses");
    }
    if source.has_builtin(PointCoord) {
        return lacks("points for a fragment shader");
    }
    match reflection.bindings.iter().find(|binding| binding.access.read && binding.access.write) {
        Some(binding) => {
            lacks(format_args!("an order for the reads and writes of {}:{}", binding.set, binding.binding))
        }
        None => Ok(()),
    }
}
