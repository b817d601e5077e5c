//! The types of what lies in buffers and push constants, with the module's own offsets and strides.

use std::sync::Arc;

use crate::ScalarType;

/// A type in memory.
///
/// A matrix is an array of its columns, or of its rows if it is row-major. A vector of 8 or 16 is an array. A boolean or
/// a pointer is the unsigned integer that holds it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DataType {
    /// One number.
    Scalar(ScalarType),
    /// Two, three or four, with nothing between them.
    Vector(ScalarType, u8),
    /// Elements at even distances.
    Array(Arc<ArrayType>),
    /// Fields at offsets.
    Struct(Arc<StructType>),
}

/// An array in memory.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ArrayType {
    /// What each element is.
    pub element: DataType,
    /// How many there are. `None` is a run-time array, which can only end a buffer.
    pub length: Option<u32>,
    /// The bytes from the start of one element to that of the next.
    pub stride: u32,
}

/// A struct or a block in memory.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StructType {
    /// Its name, where the module gives one.
    pub name: Option<String>,
    /// Its members in the order of their declaration, which need not be that of their offsets.
    pub fields: Vec<Field>,
    /// The bytes from its start to the end of its last member.
    pub size: u32,
    /// The same with the padding that follows, as `sizeof` gives it in WGSL, in OpenCL C and under std430. Other layouts
    /// may start the next member or element within that padding, or after it.
    pub padded_size: u32,
}

/// A member of a [`StructType`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Field {
    /// Its name, where the module gives one.
    pub name: Option<String>,
    /// Its first byte within the struct.
    pub offset: u32,
    /// What it is.
    pub ty: DataType,
}

impl DataType {
    /// The bytes from its start to the end of its last scalar. A run-time array has none.
    pub fn size(&self) -> u32 {
        match self {
            Self::Scalar(scalar) => scalar.size() as u32,
            Self::Vector(scalar, lanes) => scalar.size() as u32 * u32::from(*lanes),
            Self::Array(array) => match array.length {
                None | Some(0) => 0,
                Some(length) => (length - 1).saturating_mul(array.stride).saturating_add(array.element.size()),
            },
            Self::Struct(structure) => structure.size,
        }
    }

    /// The run-time array that ends it, if one does, and the offset of that.
    pub fn runtime_array(&self) -> Option<(u32, &ArrayType)> {
        match self {
            Self::Array(array) if array.length.is_none() => Some((0, array)),
            Self::Struct(structure) => {
                let last = structure.fields.last()?;
                let (offset, array) = last.ty.runtime_array()?;
                Some((last.offset.saturating_add(offset), array))
            }
            _ => None,
        }
    }
}
