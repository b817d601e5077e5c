//! NumPy's `.npy` files.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use anyspv::{Number, ScalarType};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriterBuilder};

use crate::{limits, scalar};

/// An array in C order and little-endian, however the file held it.
pub struct Array {
    pub shape: Vec<u64>,
    pub ty: ScalarType,
    pub bytes: Vec<u8>,
}

impl Array {
    pub fn numbers(&self) -> impl Iterator<Item = Number> {
        self.bytes.chunks_exact(self.ty.size()).map(|bytes| scalar::load(bytes, self.ty))
    }

    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(super::read(path, limits::BUFFER_BYTES)?).with_context(|| path.display().to_string())
    }

    fn parse(mut bytes: Vec<u8>) -> Result<Self> {
        let mut file = &bytes[..];
        let header = NpyHeader::from_reader(&mut file).context("this is not a whole .npy file")?;
        let dtype = header.dtype();
        let Some((ty, order)) = scalar_type(&dtype) else {
            bail!("the dtype {} is not a plain number; save its bytes with `tofile` instead", dtype.descr());
        };
        let shape = header.shape().to_vec();
        let size = shape.iter().fold(ty.size() as u64, |size, &length| size.saturating_mul(length));
        ensure!(size == file.len() as u64, "the shape {shape:?} takes {size} bytes, but the file has {}", file.len());
        if header.order() == Order::Fortran {
            bytes = to_c_order(file, &shape, ty.size())?;
        } else {
            bytes.drain(..bytes.len() - size as usize);
        }
        if order == Endianness::Big {
            bytes.chunks_exact_mut(ty.size()).for_each(<[u8]>::reverse);
        }
        Ok(Self { shape, ty, bytes })
    }
}

/// Writes little-endian `bytes` as an array in C order. NumPy lacks bfloat16 and 8-bit floats, so those become `f32`.
pub fn write(out: &mut dyn Write, shape: &[u64], ty: ScalarType, bytes: &[u8]) -> Result<()> {
    if ty.is_encoded() {
        write(out, shape, ScalarType::F32, &[])?;
        for number in bytes.chunks_exact(ty.size()).map(|bytes| scalar::load(bytes, ty)) {
            out.write_all(&(scalar::to_f64(number) as f32).to_le_bytes())?;
        }
        return Ok(());
    }
    let kind = if ty.is_float() {
        'f'
    } else if ty.is_signed() {
        'i'
    } else {
        'u'
    };
    let order = if ty.size() == 1 { '|' } else { '<' };
    let dtype = DType::Plain(format!("{order}{kind}{}", ty.size()).parse()?);
    let header = npyz::WriteOptions::new_header_only().dtype(dtype).shape(shape);
    Ok(header.writer(out).write_header_only()?.write_all(bytes)?)
}

fn scalar_type(dtype: &DType) -> Option<(ScalarType, Endianness)> {
    let DType::Plain(plain) = dtype else { return None };
    let kind = match plain.type_char() {
        TypeChar::Int => 'i',
        TypeChar::Uint | TypeChar::Bool => 'u',
        TypeChar::Float => 'f',
        _ => return None,
    };
    Some((scalar::type_named(&format!("{kind}{}", plain.size_field() * 8))?, plain.endianness()))
}

/// In Fortran order the first index runs fastest; in C order the last does.
fn to_c_order(data: &[u8], shape: &[u64], item: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(data.len()).context("out of memory")?;
    bytes.resize(data.len(), 0);
    let lengths: Vec<_> = shape.iter().map(|&length| length as usize).filter(|&length| length > 1).collect();
    for (position, value) in data.chunks_exact(item).enumerate() {
        let (_, index) =
            lengths.iter().fold((position, 0), |(rest, index), length| (rest / length, index * length + rest % length));
        bytes[index * item..][..item].copy_from_slice(value);
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(descr: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
        let header = format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
        [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
    }

    #[test]
    fn big_endian_fortran_order_is_converted() {
        let array = Array::parse(file("'>i2'", "True", "(2, 3)", &[0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 255, 250])).unwrap();
        assert!(array.numbers().eq([1, 2, 3, 4, 5, -6].map(Number::Int)));
        let mut saved = Vec::new();
        write(&mut saved, &array.shape, array.ty, &array.bytes).unwrap();
        let again = Array::parse(saved).unwrap();
        assert_eq!((again.shape, again.ty, again.bytes), (vec![2, 3], ScalarType::I16, array.bytes));
    }

    #[test]
    fn other_files_are_refused_by_name() {
        let refusal = |bytes: Vec<u8>| format!("{:#}", Array::parse(bytes).err().unwrap());
        assert!(refusal(file("'<c8'", "False", "(1,)", &[0; 8])).contains("'<c8'"));
        assert!(refusal(file("[('a', '<f4')]", "False", "(1,)", &[0; 4])).contains("not a plain number"));
        assert!(refusal(file("'<f4'", "False", "(3,)", &[0; 8])).contains("takes 12 bytes, but the file has 8"));
        assert!(refusal(b"1,2,3".to_vec()).contains("not a whole .npy file"));
    }
}
