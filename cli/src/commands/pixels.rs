//! An image's contents on the host: what `--bind` reads for an image, and what `--out` writes.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use anyspv::{Binding, Dimension, Encoding, Format, Gpu, Image, ImageShape, ImageType, Number, ScalarType, Texel};

use super::data::Data;
use crate::files::npy::Array;
use crate::files::png::Picture;
use crate::{files, limits, texels};

/// The format and the shape of an image.
#[derive(Clone, Copy)]
pub struct Form {
    pub format: Format,
    pub shape: ImageShape,
}

/// What an image starts with.
#[derive(Clone)]
pub struct Pixels {
    pub form: Form,
    /// As [`Image::write`] takes them. `None` is zeros, which the device makes.
    texels: Option<Vec<u8>>,
}

/// Splits the `rgba8:` off `rgba8:rest`.
pub fn formatted(text: &str) -> (Option<Format>, &str) {
    let split = text.split_once(':').and_then(|(name, rest)| Some((name.parse().ok()?, rest)));
    split.map_or((None, text), |(format, rest)| (Some(format), rest))
}

/// `640x480`.
fn lengths(text: &str) -> Option<Vec<u64>> {
    text.split(['x', '×']).map(|length| length.trim().parse().ok()).collect()
}

/// The shape with these lengths: the width first, and the layers after the image's own axes.
pub fn shape_of(declared: ImageType, lengths: &[u64]) -> Result<ImageShape> {
    let axes = usize::from(declared.dimension.axes());
    ensure!(
        lengths.len() >= axes
            && lengths[axes + usize::from(declared.has_layers() && lengths.len() > axes)..].iter().all(|&it| it == 1),
        "a {declared} has {axes} lengths{}, not {}",
        if declared.has_layers() { " and a number of layers" } else { "" },
        lengths.len()
    );
    let length = |at: usize| lengths[at].try_into().unwrap_or(u32::MAX);
    let shape = ImageShape::new(declared.dimension, [0, 1, 2].map(|axis| if axis < axes { length(axis) } else { 1 }));
    Ok(if lengths.len() > axes { shape.layers(length(axes)) } else { shape })
}

/// The format with so many channels of this type that suits the code. Three channels get a fourth.
fn format_for(declared: ImageType, ty: ScalarType, channels: usize) -> Result<Format> {
    let ty = match (declared.texel, ty) {
        (Texel::Sint, ScalarType::I8 | ScalarType::I16) | (Texel::Uint, ScalarType::U8 | ScalarType::U16) => ty,
        (Texel::Sint, _) => ScalarType::I32,
        (Texel::Uint, _) => ScalarType::U32,
        (Texel::Int, _) if ty.size() > 4 || ty.is_float() => ScalarType::I32,
        (Texel::Int, _) => ty,
        _ if ty.size() > 2 => ScalarType::F32,
        _ => ty,
    };
    let channels = channels.next_power_of_two() as u32;
    let suits = |format: &Format| {
        declared.texel.admits(*format) && format.channels() == channels && texels::channel_type(*format) == ty
    };
    Format::ALL.iter().copied().find(suits).with_context(|| format!("no format has {channels} channels of {ty}"))
}

impl Form {
    fn texel_count(self) -> u64 {
        self.shape.size.into_iter().chain([self.shape.layers]).map(u64::from).fold(1, u64::saturating_mul)
    }

    /// The shape of a NumPy array that holds the first level.
    fn array_shape(self) -> Vec<u64> {
        let ImageShape { dimension, size, layers, .. } = self.shape;
        let axes = size.into_iter().take(dimension.axes().into()).rev();
        let several = |count: u32| (count > 1).then_some(count);
        several(layers).into_iter().chain(axes).chain(several(self.format.channels())).map(u64::from).collect()
    }

    /// Where the scalar with this index lies, such as `(3, 7).g`.
    pub fn locate(self, index: usize) -> String {
        let channels = self.format.channels() as usize;
        let (mut rest, mut coordinates) = (index / channels, Vec::new());
        for &length in &self.shape.size[..self.shape.dimension.axes().into()] {
            coordinates.push((rest % length as usize).to_string());
            rest /= length as usize;
        }
        coordinates.extend((self.shape.layers > 1).then(|| format!("layer {rest}")));
        format!("({}).{}", coordinates.join(", "), ['r', 'g', 'b', 'a'][index % channels])
    }

    /// Refuses to save such an image in a file that cannot hold it.
    pub fn check_output(self, path: &Path) -> Result<()> {
        if files::extension(path) != "png" {
            return super::data::check_output(path, "an image", ".png, .npy");
        }
        let is_flat = self.shape.layers == 1 && self.shape.size[2] == 1;
        ensure!(is_flat, "a PNG file holds one plane, but the image is {}; save it as .npy", self.shape);
        Ok(())
    }

    /// Writes texels in plain form as a PNG file. Numbers that are no integers are clamped to the range from 0 to 1.
    pub fn write_png(self, out: &mut dyn Write, plain: &[u8]) -> Result<()> {
        let (format, own) = (self.format, self.format.channels() as usize);
        let is_integer = format.texel() != Texel::Float;
        let is_deep = match is_integer {
            true => texels::values(format, plain).any(|value| value > 255.0),
            false => format.channel_bits()[0] > 8,
        };
        let channels = if own == 2 { 3 } else { own };
        let mut picture =
            Picture { size: [self.shape.size[0], self.shape.size[1]], channels, is_deep, bytes: Vec::new() };
        let (unit, width) = (f64::from(picture.unit()), 1 + usize::from(is_deep));
        for (index, value) in texels::values(format, plain).enumerate() {
            let sample = if is_integer { value } else { (value.clamp(0.0, 1.0) * unit).round() };
            ensure!(
                !is_integer || (0.0..=unit).contains(&sample),
                "a PNG file cannot hold the {value} at {}; save it as .npy",
                self.locate(index)
            );
            picture.bytes.extend_from_slice(&(sample as u16).to_be_bytes()[2 - width..]);
            if own == 2 && index % 2 == 1 {
                picture.bytes.extend_from_slice(&[0; 2][..width]);
            }
        }
        picture.write(out)
    }
}

impl Pixels {
    /// `[FORMAT:]FILE.png`, `[FORMAT:]FILE.npy`, `[FORMAT:]zeros:WxH`, or `[FORMAT:]WxH:` before what a buffer takes.
    pub fn parse(text: &str, binding: &Binding, declared: ImageType) -> Result<Self> {
        let (given, rest) = formatted(text);
        let (format, path) = (given.or(declared.format), Path::new(rest));
        if let Some(size) = rest.strip_prefix("zeros:") {
            let size = lengths(size).with_context(|| format!("`{size}` is not a size such as 640x480"))?;
            return Self::zeros(binding, declared, format, shape_of(declared, &size)?);
        }
        let sized = rest.split_once(':').and_then(|(size, rest)| Some((lengths(size)?, rest)));
        match (&*files::extension(path), sized) {
            (_, Some((size, rest))) => Self::from_numbers(rest, binding, format, Some(shape_of(declared, &size)?)),
            ("png", _) => Self::from_png(&Picture::read(path)?, declared, format).with_context(|| rest.to_owned()),
            ("npy", _) => Self::from_array(&Array::read(path)?, declared, format).with_context(|| rest.to_owned()),
            _ if declared.dimension == Dimension::Buffer => Self::from_numbers(rest, binding, format, None),
            _ => {
                bail!("an image takes a .png or .npy file, zeros:WxH, or its size before its numbers, as in 2x1:0,255")
            }
        }
    }

    /// Where nothing gives the format, it is one that loses nothing that the code can write.
    pub fn zeros(binding: &Binding, declared: ImageType, format: Option<Format>, shape: ImageShape) -> Result<Self> {
        let widest = || format_for(declared, ScalarType::F32, if binding.image_use.atomics { 1 } else { 4 });
        Ok(Self { form: Form { format: format.map_or_else(widest, Ok)?, shape }, texels: None })
    }

    fn from_plain(form: Form, plain: Vec<u8>) -> Result<Self> {
        Ok(Self { form, texels: Some(texels::pack(form.format, plain)?) })
    }

    /// An empty vector with room for the texels in plain form.
    fn room(form: Form) -> Result<Vec<u8>> {
        let size = form.texel_count().saturating_mul(texels::plain_size(form.format) as u64);
        limits::check("the image's size in bytes", size, limits::BUFFER_BYTES)?;
        let mut plain = Vec::new();
        plain.try_reserve_exact(size as usize).context("out of memory")?;
        Ok(plain)
    }

    /// With no shape, it is a texel buffer of any length.
    fn from_numbers(text: &str, binding: &Binding, format: Option<Format>, shape: Option<ImageShape>) -> Result<Self> {
        let format = format.context("the module leaves the format open; put one first, as in `r32float:`")?;
        let mut as_buffer = binding.clone();
        as_buffer.element = Some(texels::channel_type(format));
        let (plain, texel) = (Data::parse(text, &as_buffer)?.bytes, texels::plain_size(format));
        let row = ImageShape::new(Dimension::Buffer, [plain.len().div_ceil(texel) as u32, 1, 1]);
        let form = Form { format, shape: shape.unwrap_or(row) };
        let (count, given) = (form.texel_count(), plain.len() / texels::channel_type(format).size());
        let needed = count.saturating_mul(format.channels().into());
        ensure!(
            plain.len() as u64 == count.saturating_mul(texel as u64),
            "{count} texels of {format} take {needed} numbers, not {given}"
        );
        Self::from_plain(form, plain)
    }

    fn from_png(picture: &Picture, declared: ImageType, format: Option<Format>) -> Result<Self> {
        let own = || format_for(declared, if picture.is_deep { ScalarType::U16 } else { ScalarType::U8 }, 4);
        let format = format.map_or_else(own, Ok)?;
        let [width, height] = picture.size.map(u64::from);
        let form = Form { format, shape: shape_of(declared, &[width, height, 1])? };
        let (channels, size) = (format.channels() as usize, texels::channel_type(format).size());
        let scale = if format.texel() == Texel::Float { picture.unit().into() } else { 1.0 };
        let table = |channel| {
            (0..=picture.unit()).map(|it| texels::encode(format, channel, f64::from(it) / scale).ok()).collect()
        };
        let tables: Vec<Vec<Option<u64>>> = (0..channels).map(table).collect();
        let mut plain = Self::room(form)?;
        for pixel @ [red, green, blue, _] in picture.pixels() {
            ensure!(
                channels > 1 || red == green && red == blue,
                "it has colours, but {format} has one channel; make it grey first"
            );
            for (table, sample) in tables.iter().zip(pixel) {
                let bits =
                    table[usize::from(sample)].with_context(|| format!("its sample {sample} does not fit {format}"))?;
                plain.extend_from_slice(&bits.to_le_bytes()[..size]);
            }
        }
        Self::from_plain(form, plain)
    }

    /// The array's axes are the layers, the image's own from the last to the first, and the channels.
    fn from_array(array: &Array, declared: ImageType, format: Option<Format>) -> Result<Self> {
        let (axes, rank) = (usize::from(declared.dimension.axes()), array.shape.len());
        let last = array.shape.last().copied().unwrap_or(1);
        // With an axis too few for both, it has layers unless only channels make sense.
        let has_channels = match rank.checked_sub(axes + usize::from(declared.has_layers())) {
            Some(0) => {
                declared.has_layers()
                    && declared.dimension != Dimension::Cube
                    && format.is_some_and(|it| it.channels() > 1)
            }
            more => more.is_some(),
        };
        let given = if has_channels { last as usize } else { 1 };
        ensure!((1..=4).contains(&given), "its shape is {:?}, but the last axis must be 1 to 4 channels", array.shape);
        let lengths: Vec<u64> = array.shape.iter().rev().skip(has_channels.into()).copied().collect();
        let shape = shape_of(declared, &lengths).with_context(|| format!("its shape is {:?}", array.shape))?;
        let format = format.map_or_else(|| format_for(declared, array.ty, given), Ok)?;
        let (form, channels, ty) = (Form { format, shape }, format.channels() as usize, texels::channel_type(format));
        let lacks_alpha = (given, channels) == (3, 4);
        ensure!(given == channels || lacks_alpha, "it has {given} channels, but {format} has {channels}");

        let mut plain = Self::room(form)?;
        for (index, number) in array.numbers().enumerate() {
            let bits = match number {
                Number::Float(value) if format.encoding() != Encoding::Float => {
                    texels::encode(format, index % given, value)
                }
                _ => texels::to_bits(format, number),
            };
            plain.extend_from_slice(&bits.with_context(|| format!("element {index}"))?.to_le_bytes()[..ty.size()]);
            if lacks_alpha && index % 3 == 2 {
                plain.extend_from_slice(&texels::encode(format, 3, 1.0)?.to_le_bytes()[..ty.size()]);
            }
        }
        Self::from_plain(form, plain)
    }

    /// Adds `next` as further layers if it has the same size, and otherwise as the next level.
    pub fn extend(&mut self, next: Self, declared: ImageType) -> Result<()> {
        let (Form { format, shape }, more) = (self.form, next.form.shape);
        let is_layer = declared.has_layers() && shape.levels == 1 && more.size == shape.size;
        let is_level =
            declared.has_levels() && (more.size, more.layers) == (shape.level_size(shape.levels), shape.layers);
        let (Some(texels), Some(added), true) = (&mut self.texels, next.texels, is_layer || is_level) else {
            bail!("it is bound twice, and {more} is neither the next layer nor the next level of {shape}");
        };
        ensure!(next.form.format == format, "its parts have two formats, {format} and {}", next.form.format);
        texels.extend(added);
        self.form.shape =
            if is_layer { shape.layers(shape.layers + more.layers) } else { shape.levels(shape.levels + 1) };
        Ok(())
    }

    pub fn upload(&self, gpu: &Gpu) -> anyspv::Result<Image> {
        let Form { format, shape } = self.form;
        if shape.dimension == Dimension::Buffer {
            let zeros = || gpu.buffer(shape.size[0] as usize * format.bytes() as usize);
            return self.texels.as_ref().map_or_else(zeros, |texels| gpu.upload(texels))?.as_texels(format);
        }
        let image = gpu.image(format, shape)?;
        self.texels.iter().try_for_each(|texels| image.write(texels))?;
        Ok(image)
    }

    /// What the first level of an image that started with this holds now, in plain form.
    pub fn read_back(&self, image: &Image) -> anyspv::Result<Data> {
        let (format, shape) = (self.form.format, Some(self.form.array_shape()));
        let bytes = texels::unpack(format, image.level(0)?.to_vec()?);
        Ok(Data { bytes, ty: Some(texels::channel_type(format)), shape })
    }
}
