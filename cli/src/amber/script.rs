//! What both dialects parse into. Buffers, shaders and pipelines are named by their index.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyspv::{ImageShape, Number, Sampler, ScalarType};

use super::format::Format;
use crate::tools::Language;

/// A parsed AmberScript or VkScript.
#[derive(Debug, Default)]
pub struct Script {
    pub(super) shaders: Vec<Shader>,
    pub(super) buffers: Vec<Buffer>,
    pub(super) pipelines: Vec<Pipeline>,
    pub(super) commands: Vec<Command>,
    /// How long the script says that one run may take.
    pub(super) timeout_ms: u32,
}

#[derive(Debug)]
pub struct Shader {
    pub line: usize,
    pub encoding: Encoding,
    /// The minor version of SPIR-V to compile for.
    pub version: Option<u8>,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Encoding {
    Text(Language),
    Hex,
    Binary,
}

#[derive(Debug)]
pub enum Source {
    Inline(Rc<str>),
    /// A path from the script's folder.
    File(String),
}

#[derive(Debug)]
pub struct Buffer {
    pub line: usize,
    pub name: String,
    pub format: Rc<Format>,
    /// Its size in bytes.
    pub size: u64,
    pub contents: Contents,
    /// What its elements are as texels, where they can be any.
    pub image_format: Option<anyspv::Format>,
    pub image_shape: Option<ImageShape>,
}

#[derive(Debug)]
pub enum Contents {
    /// The first scalars. The rest are zero.
    Values(Vec<Number>),
    Fill(Number),
    Series {
        start: Number,
        step: Number,
    },
    BinaryFile(String),
    TextFile(String),
}

#[derive(Clone, Debug, Default)]
pub struct Pipeline {
    pub line: usize,
    pub stage: Option<Rc<Stage>>,
    pub bindings: BTreeMap<Place, Vec<Range>>,
    /// A place may have these beside its images.
    pub samplers: BTreeMap<Place, Vec<Sampler>>,
    pub push: Option<usize>,
    /// A Kernel module's by-value arguments.
    pub arguments: BTreeMap<Place, Rc<Values>>,
    pub subgroup_size: Option<u32>,
}

#[derive(Debug)]
pub struct Stage {
    pub shader: usize,
    /// Where the script names none, `main` or else the only one.
    pub entry: Option<String>,
    pub constants: Vec<(u32, ScalarType, Number)>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Descriptor { set: u32, binding: u32 },
    ArgumentNumber(u32),
    ArgumentName(Rc<str>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Range {
    pub buffer: usize,
    pub offset: u64,
    /// `None` reaches the buffer's end.
    pub size: Option<u64>,
    /// The first level, where it is bound as an image.
    pub level: u32,
}

impl Range {
    pub fn whole(buffer: usize) -> Self {
        Self { buffer, offset: 0, size: None, level: 0 }
    }
}

/// Scalars, and where each of them lies.
#[derive(Debug)]
pub struct Values {
    pub format: Rc<Format>,
    pub numbers: Vec<Number>,
}

#[derive(Debug)]
pub struct Command {
    pub line: usize,
    pub action: Action,
}

#[derive(Debug)]
pub enum Action {
    Run { pipeline: usize, groups: [u32; 3], timed: bool },
    Write { buffer: usize, offset: u64, values: Values },
    Copy { from: usize, to: usize },
    Expect { buffer: usize, offset: u64, comparator: Comparator, values: Values },
    ExpectPixels { buffer: usize, pixels: Pixels },
    Compare { buffers: [usize; 2], metric: Metric },
    Repeat { count: u32, commands: Vec<Command> },
}

/// A rectangle of one colour.
#[derive(Debug)]
pub struct Pixels {
    pub origin: [u32; 2],
    pub size: [u32; 2],
    /// Red, green, blue and perhaps alpha, where 1 is full.
    pub colour: Vec<f64>,
    pub tolerances: Vec<Tolerance>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Comparator {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    /// One tolerance for each component of a vector. The first serves where there are too few.
    Near(Vec<Tolerance>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tolerance {
    Absolute(f64),
    Percent(f64),
}

/// How two whole buffers are compared, with the greatest distance allowed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Metric {
    Bytes,
    RootMeanSquare(f64),
    EarthMovers(f64),
}
