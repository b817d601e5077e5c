//! AmberScript: `STRUCT`, `BUFFER`, the contents of an `IMAGE`, and data types.

use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use anyspv::ImageShape;

use super::{Parser, images};
use crate::amber::format::{Format, Layout, Shape};
use crate::amber::script::{Buffer, Contents};
use crate::amber::words;
use crate::limits;

/// What a structure's member says about its place.
#[derive(Clone, Copy, Default)]
struct Decorations {
    offset: Option<u64>,
    array_stride: Option<u64>,
    matrix_stride: Option<u64>,
}

impl Parser<'_> {
    /// A type's name, with `[]` or `[N]` after it for an array.
    pub(super) fn format(&mut self, name: &str, layout: Layout) -> Result<Rc<Format>> {
        match self.structures.items.get(name) {
            Some(formats) => Ok(formats[layout as usize].clone()),
            None => self.decorated_format(name, layout, Decorations::default()).map(Rc::new),
        }
    }

    fn decorated_format(&mut self, name: &str, layout: Layout, decorations: Decorations) -> Result<Format> {
        let array = name.strip_suffix(']').and_then(|name| name.split_once('['));
        let element = array.map_or(name, |(element, _)| element);
        let mut format = match (self.structures.items.get(element), Shape::from_amber(element)) {
            (Some(formats), _) => Format::clone(&formats[layout as usize]),
            (None, Some(shape)) => shape.format(layout, decorations.matrix_stride)?,
            (None, None) => bail!("unknown data type `{name}`"),
        };
        if let Some((_, length)) = array {
            let length = if length.is_empty() { Some(1) } else { words::unsigned(length) };
            let length = length.with_context(|| format!("`{name}` has no valid length"))?;
            format = format.array(length.into(), layout, decorations.array_stride)?;
        }
        ensure!(array.is_some() || decorations.array_stride.is_none(), "only an array has an ARRAY_STRIDE");
        self.type_scalars += format.scalars();
        limits::check("the number of scalars in the script's types", self.type_scalars, limits::SCRIPT_TYPE_SCALARS)?;
        Ok(format)
    }

    pub(super) fn structure(&mut self) -> Result<()> {
        let name = self.words.word("a name")?;
        let stride = self.words.eat("STRIDE").then(|| self.words.unsigned("a stride")).transpose()?.map(u64::from);
        self.words.end_of_line()?;
        let (mut std140, mut std430) = (Vec::new(), Vec::new());
        while self.words.in_block("STRUCT")? {
            let ty = self.words.word("a data type")?;
            self.words.word("a member's name")?;
            let mut decorations = Decorations::default();
            while let Some(word) = self.words.take(Some) {
                let decoration = match word {
                    "OFFSET" => &mut decorations.offset,
                    "ARRAY_STRIDE" => &mut decorations.array_stride,
                    "MATRIX_STRIDE" => &mut decorations.matrix_stride,
                    _ => bail!("unexpected `{word}`"),
                };
                *decoration = Some(self.words.unsigned("a number of bytes")?.into());
            }
            std140.push((self.decorated_format(ty, Layout::Std140, decorations)?, decorations.offset));
            std430.push((self.decorated_format(ty, Layout::Std430, decorations)?, decorations.offset));
        }
        let std430 = Rc::new(Format::structure(&std430, Layout::Std430, stride)?);
        // Offsets that std140 cannot honour leave the script's own layout as the only one.
        let std140 = Format::structure(&std140, Layout::Std140, stride).map_or_else(|_| std430.clone(), Rc::new);
        self.structures.declare(name, [std140, std430])
    }

    pub(super) fn buffer(&mut self, line: usize, is_image: bool) -> Result<()> {
        let name = self.words.word("a name")?;
        let is_typed = !self.words.eat("FORMAT");
        if is_typed {
            self.words.keyword("DATA_TYPE")?;
        }
        let ty = self.words.word("a data type")?;
        let layout = if self.words.eat("STD140") { Layout::Std140 } else { Layout::Std430 };
        self.words.eat("STD430");
        let format = self.format(if ty.ends_with("_PACK32") { "uint32" } else { ty }, layout)?;
        let image_shape = if is_image { Some(self.image_shape()?) } else { self.plane()? };
        let elements = match image_shape {
            Some(shape) => Some(shape.size.into_iter().map(u64::from).fold(1, u64::saturating_mul)),
            None => {
                self.words.eat("SIZE").then(|| self.words.unsigned("a number of elements")).transpose()?.map(u64::from)
            }
        };
        let has_data = if is_image { self.words.peek().is_some() } else { is_typed };
        let contents = if has_data { self.contents(&format)? } else { Contents::Values(Vec::new()) };
        let size = match (&contents, elements.map(|count| count.saturating_mul(format.stride()))) {
            (Contents::Values(values), Some(size)) if format.size_of(values.len()) > size => {
                bail!("`{name}` has more values than its size allows")
            }
            (_, Some(size)) => size,
            (Contents::Values(values), None) => format.size_of(values.len()),
            _ => bail!("`{name}` needs a SIZE"),
        };
        self.buffers.declare(name, self.script.buffers.len())?;
        let (name, image_format) = (name.to_owned(), images::format_named(ty));
        self.script.buffers.push(Buffer { line, name, format, size, contents, image_format, image_shape });
        Ok(())
    }

    /// The `WIDTH` and `HEIGHT` of a `BUFFER`, which let it be bound as an image.
    fn plane(&mut self) -> Result<Option<ImageShape>> {
        if !self.words.eat("WIDTH") {
            return Ok(None);
        }
        let width = self.words.unsigned("a width")?;
        self.words.keyword("HEIGHT")?;
        Ok(Some([width, self.words.unsigned("a height")?].into()))
    }

    fn contents(&mut self, format: &Format) -> Result<Contents> {
        Ok(match self.words.word("DATA, FILL, SERIES_FROM or FILE")? {
            "DATA" => {
                let mut values = Vec::new();
                while self.words.in_block("DATA")? {
                    values.push(self.words.number()?);
                }
                Contents::Values(values)
            }
            "FILL" => Contents::Fill(self.words.number()?),
            "SERIES_FROM" => {
                ensure!(format.scalars() == 1, "SERIES_FROM fills only a buffer of scalars");
                let start = self.words.number()?;
                self.words.keyword("INC_BY")?;
                Contents::Series { start, step: self.words.number()? }
            }
            "FILE" => match self.words.word("BINARY or TEXT")? {
                "BINARY" => Contents::BinaryFile(self.words.word("a path")?.to_owned()),
                "TEXT" => Contents::TextFile(self.words.word("a path")?.to_owned()),
                other => bail!("`FILE {other}` is not supported: give the numbers as BINARY or TEXT"),
            },
            other => bail!("expected DATA, FILL, SERIES_FROM or FILE, found `{other}`"),
        })
    }
}
