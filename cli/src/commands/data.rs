//! A buffer's contents on the host: what `--bind` reads and `--out` writes.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use anyspv::{Binding, Buffer, Gpu, Number, ScalarType};

use crate::files::foreign::{self, Format};
use crate::files::npy::{self, Array};
use crate::files::table::{Header, Table};
use crate::{files, limits, report, scalar};

#[derive(Clone, Default)]
pub struct Data {
    pub bytes: Vec<u8>,
    /// The type that all of it was given in.
    pub ty: Option<ScalarType>,
    /// The shape of the array that it came from.
    pub shape: Option<Vec<u64>>,
}

/// What a buffer starts with.
#[derive(Clone)]
pub enum Input {
    /// The device makes these, so the host needs no copy.
    Zeros {
        size: usize,
        ty: Option<ScalarType>,
    },
    Given(Data),
}

/// Splits the `f32:` off `f32:rest`.
pub fn typed(text: &str) -> (Option<ScalarType>, &str) {
    let split = text.split_once(':').and_then(|(name, rest)| Some((scalar::type_named(name.trim())?, rest)));
    split.map_or((None, text), |(ty, rest)| (Some(ty), rest))
}

/// The items of a list that was typed inline, with or without brackets.
pub fn items(text: &str) -> impl Iterator<Item = &str> {
    let text = text.trim();
    let text = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')).unwrap_or(text);
    let cells = text.split_terminator(',');
    cells.flat_map(|cell| cell.split_whitespace().chain(cell.trim().is_empty().then_some("")))
}

pub fn number(text: &str) -> Result<Number> {
    scalar::parse(text).ok_or_else(|| match scalar::parse(&text.replace(',', ".")) {
        Some(_) => anyhow!("`{text}` is ambiguous; write a decimal point, and no comma between digits"),
        None => anyhow!("`{text}` is not a number; write one as in `-12`, `3.5`, `1e-3` or `nan`"),
    })
}

fn is_table(path: &Path) -> bool {
    matches!(&*files::extension(path), "csv" | "tsv" | "txt" | "tab")
}

/// Refuses to save `what` under the name of a format that the file would not have. `best` are the formats to suggest.
pub fn check_output(path: &Path, what: &str, best: &str) -> Result<()> {
    let extension = files::extension(path);
    ensure!(Format::of(path, &[]).is_none(), "{what} cannot be saved as .{extension}; use {best}, .csv or .bin");
    Ok(())
}

impl Input {
    /// `[TYPE:]zeros:N`, `[TYPE:]FILE`, or numbers, each of which may start with a `TYPE:` that holds from there on.
    pub fn parse(text: &str, binding: &Binding) -> Result<Self> {
        let (given, rest) = typed(text);
        let Some(count) = rest.strip_prefix("zeros:") else { return Data::parse(text, binding).map(Self::Given) };
        let count = count.parse().with_context(|| format!("`{count}` is not a number of elements"))?;
        Self::zeros(binding, given, count)
    }

    /// `count` scalars of the type `given`, or else elements of the array that ends the binding.
    pub fn zeros(binding: &Binding, given: Option<ScalarType>, count: u64) -> Result<Self> {
        let ty = given.or(binding.element);
        let size = match binding.stride {
            Some(stride) if given.is_none() => {
                count.saturating_mul(stride.into()).saturating_add(binding.min_size.into())
            }
            _ => count.saturating_mul(ty.map_or(4, ScalarType::size) as u64),
        };
        limits::check("the buffer's size in bytes", size, limits::BUFFER_BYTES)?;
        Ok(Self::Zeros { size: size as usize, ty })
    }

    pub fn upload(&self, gpu: &Gpu) -> anyspv::Result<Buffer<u8>> {
        match self {
            Self::Zeros { size, .. } => gpu.buffer(*size),
            Self::Given(data) => gpu.upload(&data.bytes),
        }
    }

    /// What a buffer that started with this holds now.
    pub fn read_back(&self, buffer: &Buffer<u8>) -> anyspv::Result<Data> {
        let bytes = buffer.to_vec()?;
        Ok(match self {
            Self::Zeros { ty, .. } => Data { bytes, ty: *ty, shape: None },
            Self::Given(data) => Data { bytes, ty: data.ty, shape: data.shape.clone() },
        })
    }

    /// The type to show it in: the one asked for, or its own, or else words.
    pub fn shown_as(&self, asked: Option<ScalarType>) -> Result<ScalarType> {
        let (size, own) = match self {
            Self::Zeros { size, ty } => (*size, *ty),
            Self::Given(data) => (data.bytes.len(), data.ty),
        };
        let fits = |ty: &ScalarType| size.is_multiple_of(ty.size());
        let ty = asked.or(own.or(Some(ScalarType::U32)).filter(fits)).unwrap_or(ScalarType::U8);
        ensure!(fits(&ty), "{size} bytes are not a whole number of {ty}");
        Ok(ty)
    }
}

impl Data {
    pub fn parse(text: &str, binding: &Binding) -> Result<Self> {
        let (given, rest) = typed(text);
        let (ty, path) = (given.or(binding.element), Path::new(rest));
        let mut data = Self { ty, ..Self::default() };
        let is_number = |item: &str| scalar::parse(typed(item).1).is_some();
        if items(text).all(is_number) || !path.exists() && rest.contains(',') {
            let mut current = ty;
            for (given, item) in items(text).map(typed) {
                current = given.or(current);
                data.push(number(item)?, current)?;
                data.ty = data.ty.filter(|&ty| Some(ty) == current);
            }
        } else if files::extension(path) == "npy" {
            data.read_npy(path)?;
        } else if is_table(path) {
            data.read_table(path, binding)?;
        } else {
            data.read_bytes(path, given)?;
        }
        data.check_size(binding)?;
        Ok(data)
    }

    fn push(&mut self, number: Number, ty: Option<ScalarType>) -> Result<()> {
        let ty =
            ty.context("the binding holds several types; say which is meant, as in `f32:FILE` or `u32:2,f32:0.5,1.5`")?;
        self.bytes.try_reserve(ty.size()).context("out of memory")?;
        self.bytes.extend_from_slice(&scalar::to_bits(number, ty)?.to_le_bytes()[..ty.size()]);
        limits::check("the buffer's size in bytes", self.bytes.len() as u64, limits::BUFFER_BYTES)
    }

    fn read_npy(&mut self, path: &Path) -> Result<()> {
        let array = Array::read(path)?;
        if Some(array.ty) != self.ty {
            for (index, number) in array.numbers().enumerate() {
                self.push(number, self.ty)
                    .with_context(|| format!("{} holds {}: element {index}", path.display(), array.ty))?;
            }
        } else {
            self.bytes = array.bytes;
        }
        self.shape = Some(array.shape);
        Ok(())
    }

    /// A file's bytes as they are, unless they clearly spell its numbers in some other way.
    fn read_bytes(&mut self, path: &Path, given: Option<ScalarType>) -> Result<()> {
        self.bytes = files::read(path, limits::BUFFER_BYTES)?;
        if given == Some(ScalarType::U8) {
            return Ok(());
        }
        let (name, extension) = (path.display(), files::extension(path));
        if let Some(format) = Format::of(path, &self.bytes) {
            bail!("{name} {format} (`u8:{name}` binds its bytes as they are)");
        }
        ensure!(
            matches!(&*extension, "bin" | "raw") || !foreign::is_text_of_numbers(&self.bytes),
            "{name} is text from line 1 on; name it .csv or .txt to read its numbers (`u8:{name}` binds its bytes as they are)"
        );
        Ok(())
    }

    fn read_table(&mut self, path: &Path, binding: &Binding) -> Result<()> {
        let table = Table::read(path, &|name| binding.names.iter().any(|own| own.eq_ignore_ascii_case(name)))?;
        ensure!(!table.rows.is_empty(), "{} holds no numbers; for an empty buffer, give `zeros:0`", path.display());
        let columns = self.columns(&table, binding).with_context(|| path.display().to_string())?;
        for row in &table.rows {
            for &column in &columns {
                let pushed = table.cell(row, column).and_then(number).and_then(|number| self.push(number, self.ty));
                pushed.with_context(|| format!("{}: line {}", path.display(), row.line))?;
            }
        }
        Ok(())
    }

    /// The column that has the binding's name, or else all. Named columns are taken together only where each row is one
    /// element.
    fn columns(&self, table: &Table, binding: &Binding) -> Result<Vec<usize>> {
        let row_size = self.ty.map(|ty| (ty.size() * table.width()) as u32);
        let row_is_element = table.width() > 1 && row_size == binding.stride;
        let Some(Header { line, names }) = &table.header else {
            if !row_is_element && self.ty.is_some_and(ScalarType::is_float) {
                table.check_commas()?;
            }
            return table.all_columns();
        };
        for name in &binding.names {
            if let Some(column) = table.column(name)? {
                ensure!(
                    !row_is_element,
                    "line {line}: the column `{name}` may be meant, or whole rows, as each fills one element; \
                     remove the other columns, or else this line"
                );
                return Ok(vec![column]);
            }
        }
        let columns = table.all_columns()?;
        ensure!(
            columns.len() == 1 || row_is_element,
            "line {line}: there is no column `{}`; its columns are {}; \
             give one of them that name, or delete this line to take every cell, row by row",
            report::binding_name(binding),
            names.join(", ")
        );
        Ok(columns)
    }

    /// Data that ends inside an element was most likely laid out without the module's padding.
    fn check_size(&self, binding: &Binding) -> Result<()> {
        let (size, start) = (self.bytes.len(), binding.min_size as usize);
        match binding.stride.map(|stride| stride as usize) {
            Some(stride) if size > start && !(size - start).is_multiple_of(stride) => {
                bail!("its {size} bytes end inside an element, which takes {stride} bytes with its padding")
            }
            _ => Ok(()),
        }
    }

    pub fn numbers(&self, ty: ScalarType) -> impl Iterator<Item = Number> {
        self.bytes.chunks_exact(ty.size()).map(move |bytes| scalar::load(bytes, ty))
    }

    /// Writes the contents of a file of the kind that `path` names.
    pub fn write(&self, out: &mut dyn Write, path: &Path, ty: ScalarType) -> Result<()> {
        if files::extension(path) == "npy" {
            let count = (self.bytes.len() / ty.size()) as u64;
            let shape = self.shape.clone().filter(|shape| shape.iter().product::<u64>() == count);
            npy::write(out, &shape.unwrap_or(vec![count]), ty, &self.bytes)?;
        } else if is_table(path) {
            for number in self.numbers(ty) {
                writeln!(out, "{}", scalar::format(number, ty))?;
            }
        } else {
            out.write_all(&self.bytes)?;
        }
        Ok(())
    }
}
