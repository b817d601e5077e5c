//! One draw as plain data, which either API can carry out, and the picture that it gives.

use std::collections::BTreeMap;

use anyspv::{Dimension, ScalarType};

/// The width and the height of the picture and of every image.
pub const SIZE: u32 = 16;
pub const PIXELS: usize = (SIZE * SIZE) as usize;
/// What every channel of every colour, and the depth, hold before the draw.
pub const CLEAR: u32 = 7;
pub const CLEAR_DEPTH: f32 = 0.875;
/// Bytes between the attributes of a vertex.
pub const ATTRIBUTE_BYTES: u32 = 16;

/// A set and a binding.
pub type Place = (u32, u32);

pub struct Frame {
    pub vertex: Shader,
    pub fragment: Shader,
    pub resources: BTreeMap<Place, Vec<Descriptor>>,
    /// The location and the kind of each attribute. Each has four lanes, and those of a vertex lie together.
    pub attributes: Vec<(u32, Kind)>,
    pub vertex_bytes: Vec<u8>,
    /// By location.
    pub colours: Vec<Option<Kind>>,
    /// The first colour is multiplied by the second source.
    pub is_dual_source: bool,
    pub samples: u32,
    /// The width and the height of the viewport, which may reach beyond the picture.
    pub viewport: f32,
    pub draw: Draw,
}

impl Frame {
    /// Blending and resolving need 16-bit floats. Otherwise each channel has 32 bits.
    pub fn has_half_colours(&self) -> bool {
        self.is_dual_source || self.samples > 1
    }

    /// The stages share one block, so this is the longer of their two.
    pub fn push_constants(&self) -> &[u8] {
        std::cmp::max_by_key(&self.fragment.push_constants, &self.vertex.push_constants, |bytes| bytes.len())
    }

    pub fn pixel_bytes(&self) -> usize {
        if self.has_half_colours() { 8 } else { 16 }
    }

    pub fn vertex_stride(&self) -> u32 {
        ATTRIBUTE_BYTES * self.attributes.len() as u32
    }

    pub fn decode(&self, kind: Kind, bytes: &[u8]) -> Vec<[f64; 4]> {
        let channel = |bytes: &[u8]| match (bytes, kind) {
            (&[low, high], _) => half::f16::from_le_bytes([low, high]).to_f64(),
            (_, Kind::Float) => bytemuck::pod_read_unaligned::<f32>(bytes).into(),
            (_, Kind::Sint) => bytemuck::pod_read_unaligned::<i32>(bytes).into(),
            (_, Kind::Uint) => bytemuck::pod_read_unaligned::<u32>(bytes).into(),
        };
        let width = self.pixel_bytes() / 4;
        let pixel = |pixel: &[u8]| std::array::from_fn(|at| channel(&pixel[at * width..][..width]));
        bytes.chunks(self.pixel_bytes()).map(pixel).collect()
    }
}

#[derive(Clone, Copy)]
pub struct Draw {
    pub vertices: u32,
    pub first_vertex: u32,
    pub instances: u32,
    pub first_instance: u32,
    pub triangles: bool,
    /// Each vertex is drawn as a point, after any triangles.
    pub points: bool,
}

pub struct Shader {
    pub code: Code,
    pub entry_point: String,
    pub push_constants: Vec<u8>,
}

pub enum Code {
    Spirv(Vec<u32>),
    Wgsl(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Float,
    Sint,
    Uint,
}

impl Kind {
    pub fn of(scalar: ScalarType) -> Self {
        match scalar {
            _ if scalar.is_float() => Self::Float,
            _ if scalar.is_signed() => Self::Sint,
            _ => Self::Uint,
        }
    }
}

#[derive(Clone, PartialEq)]
pub enum Descriptor {
    Uniform(Vec<u8>),
    /// With the module's own place, if it is read back.
    Storage(Vec<u8>, Option<Place>),
    Texture(Texture),
    Sampler(Sampler),
    Combined(Texture, Sampler),
    /// With its `InputAttachmentIndex`.
    Attachment(Texture, u32),
}

/// It repeats in every direction.
#[derive(Clone, Copy, PartialEq)]
pub struct Sampler {
    pub is_linear: bool,
    /// By "less or equal".
    pub compares: bool,
}

/// Its texels have four channels of eight bits, or are depths of 16 bits.
#[derive(Clone, PartialEq)]
pub struct Texture {
    pub dimension: Dimension,
    pub arrayed: bool,
    /// `None` for depth.
    pub kind: Option<Kind>,
    /// The width, the height, and the depth or else the layers.
    pub size: [u32; 3],
    /// Of four samples, all of which are cleared to the first texel of `levels`.
    pub multisampled: bool,
    pub levels: Vec<Vec<u8>>,
}

impl Texture {
    pub fn level_size(&self, level: u32) -> [u32; 3] {
        let [width, height, depth] = self.size.map(|extent| (extent >> level).max(1));
        [width, height, if self.dimension == Dimension::D3 { depth } else { self.size[2] }]
    }

    /// The first texel, as a shader sees it.
    pub fn first_texel(&self) -> [f32; 4] {
        let scale = if self.kind == Some(Kind::Float) { 255.0 } else { 1.0 };
        std::array::from_fn(|channel| f32::from(self.levels[0][channel]) / scale)
    }
}

#[derive(Default)]
pub struct Picture {
    /// By location, and then row by row.
    pub colours: BTreeMap<u32, Vec<[f64; 4]>>,
    /// Empty where there are several samples.
    pub depth: Vec<f32>,
    pub buffers: BTreeMap<Place, Vec<u8>>,
}
