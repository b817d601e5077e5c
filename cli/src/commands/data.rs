//! A buffer's contents on the host: what `--bind` reads and `--out` writes.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use anyspv::{Binding, Number, ScalarType};

use crate::files::npy::Array;
use crate::files::table::Table;
use crate::{files, limits, report, scalar};

#[derive(Clone, Default)]
pub struct Data {
    pub bytes: Vec<u8>,
    /// The type that all of it was given in.
    pub ty: Option<ScalarType>,
    /// The shape of the array that it came from.
    pub shape: Option<Vec<u64>>,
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
        None => anyhow!("`{text}` is not a number"),
    })
}

fn is_table(path: &Path) -> bool {
    matches!(&*files::extension(path), "csv" | "tsv" | "txt" | "tab")
}

impl Data {
    /// `[TYPE:]zeros:N`, `[TYPE:]FILE`, or numbers, each of which may start with a `TYPE:` that holds from there on.
    pub fn parse(text: &str, binding: &Binding) -> Result<Self> {
        let (given, rest) = typed(text);
        let (ty, path) = (given.or(binding.element), Path::new(rest));
        if let Some(count) = rest.strip_prefix("zeros:") {
            let count = count.parse().with_context(|| format!("`{count}` is not a number of elements"))?;
            return Self::zeros(binding, given, count);
        }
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
            data.bytes = files::read(path, limits::BUFFER_BYTES)?;
            ensure!(!data.bytes.starts_with(b"\x93NUMPY"), "{rest} is a NumPy file; give it the extension .npy");
        }
        data.check_size(binding)?;
        Ok(data)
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
        Ok(Self { bytes: vec![0; size as usize], ty, shape: None })
    }

    fn push(&mut self, number: Number, ty: Option<ScalarType>) -> Result<()> {
        let ty =
            ty.context("the binding holds several types; say which is meant, as in `f32:FILE` or `u32:2,f32:0.5,1.5`")?;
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

    /// The column that has the binding's name, or else every cell, row by row. Named columns are taken together only
    /// where each row is one element.
    fn read_table(&mut self, path: &Path, binding: &Binding) -> Result<()> {
        let table = Table::read(path)?;
        ensure!(!table.rows.is_empty(), "{} holds no numbers; for an empty buffer, give `zeros:0`", path.display());
        let column = binding.names.iter().find_map(|name| table.column(name));
        if column.is_none() && table.header.len() > 1 {
            let row_size = self.ty.map(|ty| (ty.size() * table.header.len()) as u32);
            let (path, name, header) = (path.display(), report::binding_name(binding), table.header.join(", "));
            ensure!(row_size == binding.stride, "{path} has no column `{name}`; its columns are {header}");
        }
        for row in &table.rows {
            for cell in column.map_or(&row.cells[..], |column| &row.cells[column..=column]) {
                let pushed = number(cell).and_then(|number| self.push(number, self.ty));
                pushed.with_context(|| format!("{}: line {}", path.display(), row.line))?;
            }
        }
        Ok(())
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

    /// The type to show it in: the one asked for, or its own, or else words.
    pub fn shown_as(&self, asked: Option<ScalarType>) -> Result<ScalarType> {
        let fits = |ty: &ScalarType| self.bytes.len().is_multiple_of(ty.size());
        let ty = asked.or(self.ty.or(Some(ScalarType::U32)).filter(fits)).unwrap_or(ScalarType::U8);
        ensure!(fits(&ty), "{} bytes are not a whole number of {ty}", self.bytes.len());
        Ok(ty)
    }

    pub fn numbers(&self, ty: ScalarType) -> impl Iterator<Item = Number> {
        self.bytes.chunks_exact(ty.size()).map(move |bytes| scalar::load(bytes, ty))
    }

    /// The contents of a file of the kind that `path` names.
    pub fn to_file(&self, path: &Path, ty: ScalarType) -> Result<Vec<u8>> {
        if files::extension(path) == "npy" {
            let count = (self.bytes.len() / ty.size()) as u64;
            let shape = self.shape.clone().filter(|shape| shape.iter().product::<u64>() == count);
            Array { shape: shape.unwrap_or(vec![count]), ty, bytes: self.bytes.clone() }.to_file()
        } else if is_table(path) {
            Ok(self.numbers(ty).map(|number| scalar::format(number, ty) + "\n").collect::<String>().into_bytes())
        } else {
            Ok(self.bytes.clone())
        }
    }
}
