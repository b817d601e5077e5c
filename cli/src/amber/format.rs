//! The data types of both dialects, and where their scalars lie in a buffer.

use anyhow::{Context, Result, ensure};
use anyspv::{Number, ScalarType};

use crate::{limits, scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Std140,
    Std430,
}

impl Layout {
    /// The alignment of an array, a matrix or a structure whose parts have the alignment `inner`.
    fn aggregate(self, inner: u64) -> u64 {
        if self == Self::Std140 { inner.max(16) } else { inner }
    }
}

/// One element of a buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Format {
    /// Never empty.
    fields: Vec<Field>,
    size: u64,
    alignment: u64,
}

/// One scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub offset: u64,
    pub ty: ScalarType,
    /// Its place within its vector.
    pub component: usize,
}

/// A scalar, a vector or a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub ty: ScalarType,
    columns: u64,
    rows: u64,
}

fn dimension(text: &str) -> Option<u64> {
    matches!(text, "2" | "3" | "4").then(|| text.parse().ok())?
}

impl Shape {
    pub fn scalar(ty: ScalarType) -> Self {
        Self { ty, columns: 1, rows: 1 }
    }

    /// `vec3`, `mat2x4` or `mat3`.
    fn aggregate(name: &str, ty: ScalarType) -> Option<Self> {
        if let Some(rows) = name.strip_prefix("vec") {
            return Some(Self { ty, columns: 1, rows: dimension(rows)? });
        }
        let size = name.strip_prefix("mat")?;
        let (columns, rows) = size.split_once('x').unwrap_or((size, size));
        Some(Self { ty, columns: dimension(columns)?, rows: dimension(rows)? })
    }

    /// AmberScript's `uint8`, `vec3<float>`, `mat2x4<double>` or `R32G32_SFLOAT`.
    pub fn from_amber(name: &str) -> Option<Self> {
        let scalar = |name: &str| match name {
            "float" => Some(ScalarType::F32),
            "float16" => Some(ScalarType::F16),
            "double" => Some(ScalarType::F64),
            "bfloat16" => Some(ScalarType::BF16),
            "bf16" | "e4m3" | "e5m2" => scalar::type_named(name),
            _ => integer(name),
        };
        match name.strip_suffix('>').and_then(|name| name.split_once('<')) {
            Some((outer, inner)) => Self::aggregate(outer, scalar(inner)?),
            None => scalar(name).map(Self::scalar).or_else(|| Self::from_image_format(name)),
        }
    }

    /// VkScript's `uint8_t`, `i64vec3` or `dmat2x4`.
    pub fn from_glsl(name: &str) -> Option<Self> {
        let (prefix, outer) = name.split_at(name.find("vec").or_else(|| name.find("mat")).unwrap_or(name.len()));
        let ty = match (prefix, outer.is_empty()) {
            ("float", true) | ("", false) => ScalarType::F32,
            ("double", true) | ("d", false) => ScalarType::F64,
            ("int", true) | ("i", false) => ScalarType::I32,
            ("uint", true) | ("u", false) => ScalarType::U32,
            ("float16_t", true) => ScalarType::F16,
            ("bfloat16_t", true) => ScalarType::BF16,
            ("floate4m3_t", true) | ("fe4m3", false) => ScalarType::E4M3,
            ("floate5m2_t", true) | ("fe5m2", false) => ScalarType::E5M2,
            (_, true) => integer(prefix.strip_suffix("_t")?)?,
            (_, false) => scalar::type_named(prefix)?,
        };
        if outer.is_empty() { Some(Self::scalar(ty)) } else { Self::aggregate(outer, ty) }
    }

    /// An image format whose components are alike and fill whole bytes.
    fn from_image_format(name: &str) -> Option<Self> {
        let (components, mode) = name.split_once('_')?;
        let widths: Vec<_> = components.strip_prefix(['R', 'B', 'D', 'S'])?.split(['R', 'G', 'B', 'A']).collect();
        let kind = match mode {
            "SFLOAT" => 'f',
            "SINT" | "SNORM" | "SSCALED" => 'i',
            "UINT" | "UNORM" | "USCALED" | "SRGB" => 'u',
            _ => return None,
        };
        let ty = scalar::type_named(&format!("{kind}{}", widths[0]))?;
        let alike = widths.len() <= 4 && widths.iter().all(|&width| width == widths[0]);
        alike.then_some(Self { ty, columns: 1, rows: widths.len() as u64 })
    }

    pub fn format(self, layout: Layout, matrix_stride: Option<u64>) -> Result<Format> {
        let size = self.ty.size() as u64;
        let fields = (0..self.rows).map(|row| Field { offset: row * size, ty: self.ty, component: row as usize });
        let alignment = self.rows.next_power_of_two() * size;
        let column = Format { fields: fields.collect(), size: self.rows * size, alignment };
        ensure!(self.columns > 1 || matrix_stride.is_none(), "only a matrix has a MATRIX_STRIDE");
        if self.columns == 1 { Ok(column) } else { column.array(self.columns, layout, matrix_stride) }
    }
}

/// `int8` to `uint64`.
fn integer(name: &str) -> Option<ScalarType> {
    let (kind, width) =
        name.strip_prefix("uint").map(|width| ('u', width)).or(name.strip_prefix("int").map(|width| ('i', width)))?;
    scalar::type_named(&format!("{kind}{width}"))
}

impl Format {
    pub fn array(&self, length: u64, layout: Layout, stride: Option<u64>) -> Result<Self> {
        let alignment = layout.aggregate(self.alignment);
        let stride = stride.unwrap_or(self.size.next_multiple_of(alignment));
        ensure!(length > 0, "an array needs an element");
        ensure!(stride >= self.size, "a stride of {stride} is less than the {} bytes of an element", self.size);
        limits::check("a type's size in bytes", length.saturating_mul(stride), limits::SCRIPT_BUFFER_BYTES)?;
        limits::check("the number of scalars in a type", length * self.scalars(), limits::SCRIPT_TYPE_SCALARS)?;
        let fields = (0..length).flat_map(|index| self.fields_at(index * stride)).collect();
        Ok(Self { fields, size: length * stride, alignment })
    }

    /// A structure of members, each at the offset given with it or else at the next that suits it.
    pub fn structure(members: &[(Self, Option<u64>)], layout: Layout, stride: Option<u64>) -> Result<Self> {
        ensure!(!members.is_empty(), "a structure needs a member");
        let (mut fields, mut end, mut alignment) = (Vec::new(), 0u64, layout.aggregate(1));
        for (member, offset) in members {
            let offset = offset.unwrap_or(end.next_multiple_of(member.alignment));
            ensure!(offset >= end, "the member at offset {offset} overlaps the one before it");
            fields.extend(member.fields_at(offset));
            (end, alignment) = (offset + member.size, alignment.max(member.alignment));
            limits::check("a type's size in bytes", end, limits::SCRIPT_BUFFER_BYTES)?;
        }
        let size = stride.unwrap_or(end.next_multiple_of(alignment));
        ensure!(size >= end, "a STRIDE of {size} is less than the {end} bytes of the members");
        // A stride that the script gives holds even where the layout's rules would round it up.
        Ok(Self {
            fields,
            size,
            alignment: if size.is_multiple_of(alignment) { alignment } else { 1 << size.trailing_zeros() },
        })
    }

    fn fields_at(&self, offset: u64) -> impl Iterator<Item = Field> {
        self.fields.iter().map(move |field| Field { offset: offset + field.offset, ..*field })
    }

    /// Scalars in one element.
    pub fn scalars(&self) -> u64 {
        self.fields.len() as u64
    }

    /// Bytes from one element to the next.
    pub fn stride(&self) -> u64 {
        self.size.next_multiple_of(self.alignment)
    }

    /// Bytes in the whole elements that hold `count` scalars.
    pub fn size_of(&self, count: usize) -> u64 {
        (count as u64).div_ceil(self.scalars()).saturating_mul(self.stride())
    }

    /// The scalars of consecutive elements, without end.
    pub fn fields(&self) -> impl Iterator<Item = Field> {
        (0..).flat_map(|index| self.fields_at(index * self.stride()))
    }

    /// The scalars of the whole elements in `bytes`.
    pub fn read(&self, bytes: &[u8]) -> impl Iterator<Item = Number> {
        let count = bytes.len() as u64 / self.stride() * self.scalars();
        self.fields().take(count as usize).map(|field| scalar::load(&bytes[field.offset as usize..], field.ty))
    }

    /// Stores numbers until they or the whole elements of `bytes` run out. Padding is left as it is.
    pub fn write(&self, bytes: &mut [u8], numbers: impl IntoIterator<Item = Number>) -> Result<()> {
        let count = bytes.len() as u64 / self.stride() * self.scalars();
        for (field, number) in self.fields().take(count as usize).zip(numbers) {
            scalar::store(&mut bytes[field.offset as usize..], field.ty, to_bits(number, field.ty)?);
        }
        Ok(())
    }
}

/// Converts as Google's Amber does, which its scripts rely on: integers wrap, and halves round towards zero.
pub fn to_bits(number: Number, ty: ScalarType) -> Result<u64> {
    let float = scalar::to_f64(number);
    Ok(match ty {
        ScalarType::F64 => float.to_bits(),
        ScalarType::F32 => (float as f32).to_bits().into(),
        ScalarType::F16 => {
            let nearest = half::f16::from_f32(float as f32);
            u64::from(nearest.to_bits())
                - u64::from(nearest.is_finite() && nearest.to_f32().abs() > (float as f32).abs())
        }
        // Amber lacks these, so they round to nearest, and a number that is out of range is an error.
        _ if ty.is_encoded() => scalar::to_bits(number, ty)?,
        _ => scalar::to_integer(number).with_context(|| format!("{number} is not an integer"))? as u64,
    })
}

#[cfg(test)]
mod tests {
    use super::Layout::*;
    use super::*;

    fn amber(name: &str, layout: Layout) -> Format {
        Shape::from_amber(name).unwrap().format(layout, None).unwrap()
    }

    fn offsets(format: &Format, count: usize) -> Vec<u64> {
        format.fields().take(count).map(|field| field.offset).collect()
    }

    #[test]
    fn layouts_pad_as_glsl_does() {
        assert_eq!(offsets(&amber("vec3<float>", Std430), 4), [0, 4, 8, 16]);
        assert_eq!(offsets(&amber("mat2x2<float>", Std430), 5), [0, 4, 8, 12, 16]);
        assert_eq!(offsets(&amber("mat2x2<float>", Std140), 5), [0, 4, 16, 20, 32]);
        assert_eq!(offsets(&amber("mat2x3<double>", Std140), 7), [0, 8, 16, 32, 40, 48, 64]);
        assert_eq!(offsets(&amber("int8", Std140), 2), [0, 1]);
        assert_eq!(offsets(&amber("int8", Std140).array(1, Std140, None).unwrap(), 2), [0, 16]);
        let members = ["float", "vec3<float>", "uint8"].map(|name| (amber(name, Std430), None));
        assert_eq!(offsets(&Format::structure(&members, Std430, None).unwrap(), 6), [0, 16, 20, 24, 28, 32]);
        assert_eq!(Format::structure(&members, Std430, Some(36)).unwrap().stride(), 36);
    }

    #[test]
    fn the_dialects_name_the_same_types() {
        for (glsl, amber) in
            [("u8vec3", "vec3<uint8>"), ("dmat3", "mat3x3<double>"), ("int64_t", "int64"), ("vec2", "R32G32_SFLOAT")]
        {
            assert_eq!(Shape::from_glsl(glsl).unwrap(), Shape::from_amber(amber).unwrap());
        }
        assert_eq!(
            [Shape::from_amber("vec5<float>"), Shape::from_amber("R5G6B5_UNORM"), Shape::from_glsl("")],
            [None; 3]
        );
    }

    #[test]
    fn encoded_floats_have_a_name_in_each_dialect() {
        for (glsl, amber) in [("bfloat16_t", "bfloat16"), ("bf16vec2", "vec2<bf16>"), ("fe4m3vec4", "vec4<e4m3>")] {
            assert_eq!(Shape::from_glsl(glsl).unwrap(), Shape::from_amber(amber).unwrap());
        }
        assert_eq!(to_bits(Number::Int(259), ScalarType::BF16).unwrap(), 0x4382);
        assert!(to_bits(Number::Int(500), ScalarType::E4M3).is_err());
    }

    #[test]
    fn halves_round_towards_zero() {
        assert_eq!(to_bits(Number::Float(-0.3), ScalarType::F16).unwrap(), 0xb4cc);
        assert_eq!(to_bits(Number::Float(1.5), ScalarType::F16).unwrap(), 0x3e00);
    }
}
