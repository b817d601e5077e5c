//! The numbers and the texels that are made for a module. Each depends only on its place.

use anyspv::{Binding, Dimension, ImageType, Reflection, ScalarType, Stage};

use crate::frame::{Kind, SIZE, Texture};

/// Elements that a run-time array is given.
const ELEMENTS: u32 = 64;

fn hash(keys: [u32; 3]) -> u32 {
    keys.iter().fold(0x9e37_79b9, |state: u32, key| {
        let mixed = (state ^ key).wrapping_mul(0x85eb_ca6b);
        (mixed ^ mixed >> 15).wrapping_mul(0xc2b2_ae35) >> 3
    })
}

/// A small integer, which serves as an index or a count, or a float between 1/8 and 1 that every width holds exactly.
pub fn number(scalar: ScalarType, keys: [u32; 3], may_be_negative: bool) -> f64 {
    let bits = hash(keys);
    let sign = if may_be_negative && bits >> 12 & 1 == 1 { -1.0 } else { 1.0 };
    if scalar.is_float() { sign * f64::from(8 + bits % 56) / 64.0 } else { f64::from(bits % 2) }
}

fn write(bytes: &mut [u8], scalar: ScalarType, value: f64) {
    let bits = match scalar {
        ScalarType::F16 => half::f16::from_f64(value).to_bits().into(),
        ScalarType::F32 => (value as f32).to_bits().into(),
        ScalarType::F64 => value.to_bits(),
        _ => value as u64,
    };
    let length = bytes.len().min(scalar.size());
    bytes[..length].copy_from_slice(&bits.to_le_bytes()[..length]);
}

/// Fills the bytes with numbers of one type. A vertex shader's may be negative, so that its triangles spread out.
fn fill(bytes: &mut [u8], scalar: ScalarType, [place, start]: [u32; 2], stage: Stage) {
    for (at, cell) in (0..).zip(bytes.chunks_mut(scalar.size())) {
        write(cell, scalar, number(scalar, [place, start, at], stage == Stage::Vertex));
    }
}

pub fn buffer(binding: &Binding, element: u32, stage: Stage) -> Vec<u8> {
    let mut bytes = vec![0; (binding.min_size + binding.stride.unwrap_or(0) * ELEMENTS) as usize];
    let place = hash([binding.set, binding.binding, element]);
    fill(&mut bytes, binding.element.unwrap_or(ScalarType::F32), [place, 0], stage);
    for member in &binding.members {
        let size = if member.size == 0 { usize::MAX } else { member.size as usize };
        if let (Some(scalar), Some(rest)) = (member.element, bytes.get_mut(member.offset as usize..)) {
            let length = rest.len().min(size);
            fill(&mut rest[..length], scalar, [place, member.offset], stage);
        }
    }
    bytes
}

pub fn push_constants(reflection: &Reflection) -> Vec<u8> {
    let mut bytes = vec![0; reflection.push_size as usize];
    for &(offset, scalar) in reflection.push_constants.iter().flat_map(|constant| &constant.scalars) {
        fill(&mut bytes[offset as usize..][..scalar.size()], scalar, [u32::MAX, offset], reflection.stage);
    }
    bytes
}

/// Four lanes. The last is positive, as it is often a position's w.
pub fn attribute(location: u32, vertex: u32, kind: Kind) -> Vec<u8> {
    let (mut bytes, scalar) = (vec![0; 16], if kind == Kind::Float { ScalarType::F32 } else { ScalarType::U32 });
    for (lane, cell) in (0..).zip(bytes.chunks_mut(4)) {
        write(cell, scalar, number(scalar, [location, vertex, lane], lane < 3));
    }
    bytes
}

/// Red and green rise by 16 with each texel of the first level, blue by 50 with each level, and alpha tells the layers
/// and the bindings apart. A depth is `(x + y) / 32`. Integers are half of what a float's byte would be.
///
/// `own` is the module's type, which decides the texels, and `declared` the code's, which decides the view.
pub fn texture(binding: &Binding, element: u32, own: ImageType, declared: ImageType, kind: Option<Kind>) -> Texture {
    let layers = match own.dimension {
        Dimension::D3 => 4,
        Dimension::Cube => 6,
        _ => 1,
    } * if own.arrayed { 2 } else { 1 };
    let size = [SIZE, if own.dimension == Dimension::D1 { 1 } else { SIZE }, layers];
    let (dimension, arrayed, multisampled) = (declared.dimension, declared.arrayed, own.multisampled);
    let mut texture = Texture { dimension, arrayed, kind, size, multisampled, levels: Vec::new() };
    for level in 0..if own.has_levels() && own.dimension != Dimension::D1 { 4 } else { 1 } {
        let [width, height, depth] = texture.level_size(level);
        let texel = |at: u32| {
            let (x, y, z) = ((at % width) << level, (at / width % height) << level, at / width / height);
            let alpha = 255 - (16 * z + 5 * binding.binding + 3 * element) % 128;
            let channels = [16 * x, 16 * y, 50 * level, alpha].map(|channel| channel as u8);
            match kind {
                Some(Kind::Float) => channels.to_vec(),
                Some(_) => channels.map(|channel| channel / 2).to_vec(),
                None => (((x + y) * 2048) as u16).to_le_bytes().to_vec(),
            }
        };
        texture.levels.push((0..width * height * depth).flat_map(texel).collect());
    }
    texture
}
