//! A buffer whose run-time array follows other members.

use bytemuck::Pod;

use crate::{Buffer, Error, Gpu, Result};

/// One `H` and then any number of `T`, with nothing between them. A generated header ends where its array starts.
///
/// ```
/// # use spirv_core::typed::WithHeader;
/// # let gpu = spirv_core::cpu::Config::new().open()?;
/// let list = WithHeader::upload(&gpu, &2u32, &[0.5f32, 1.5])?;
/// assert_eq!(list.header().to_vec()?, [2]);
/// assert_eq!(list.elements().to_vec()?, [0.5, 1.5]);
/// # Ok::<(), spirv_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct WithHeader<H, T> {
    bytes: Buffer<u8>,
    header: Buffer<H>,
    elements: Buffer<T>,
}

impl<H: Pod, T: Pod> WithHeader<H, T> {
    /// A new buffer with a zeroed header and `len` zeroed elements.
    pub fn zeroed(gpu: &Gpu, len: usize) -> Result<Self> {
        Self::from_bytes(gpu.buffer(len.saturating_mul(size_of::<T>()).saturating_add(size_of::<H>()))?)
    }

    /// A new buffer that holds a copy of these.
    pub fn upload(gpu: &Gpu, header: &H, elements: &[T]) -> Result<Self> {
        let this = Self::zeroed(gpu, elements.len())?;
        this.header.write(std::slice::from_ref(header))?;
        this.elements.write(elements)?;
        Ok(this)
    }

    /// The same memory as `bytes`, which must hold a header and a whole number of elements.
    pub fn from_bytes(bytes: Buffer<u8>) -> Result<Self> {
        let (found, start) = (bytes.len(), size_of::<H>());
        if found < start {
            return Err(Error::Argument(format!("a buffer of {found} bytes cannot hold a header of {start}")));
        }
        Ok(Self { header: bytes.slice(..start)?.cast()?, elements: bytes.slice(start..)?.cast()?, bytes })
    }

    /// The header, as a range of one element.
    pub fn header(&self) -> &Buffer<H> {
        &self.header
    }

    /// The array, as a range.
    pub fn elements(&self) -> &Buffer<T> {
        &self.elements
    }

    /// The whole, which is what is bound.
    pub fn bytes(&self) -> &Buffer<u8> {
        &self.bytes
    }
}
