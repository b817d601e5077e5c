//! Rust types with the layouts of a module's.
//!
//! A Rust type has one size, and an array has no stride but that. A module's type has neither rule, so its Rust type
//! depends on the room that it is given:
//!
//! | The module has | It becomes |
//! |---|---|
//! | A gap in a struct, or after it | A field of [`Padding`](super::Padding) |
//! | One struct with two strides or layouts | Two structs, `Light` and `Light2` |
//! | An array of `vec3` with a stride of 16 | An array of `PaddedF32x3` |
//! | A member inside the padding of an array's last element, as HLSL packs them | `{ first: [Padded; N - 1], last }` |
//! | A member or a stride that is not aligned | `#[repr(C, packed)]` |

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::names::{self, Case, Scope};
use super::source::{Source, add};
use crate::{ArrayType, DataType, Error, Field, Result, ScalarType, StructType, limits};

/// The most fields for which a struct gets `new`. More arguments than this would not read well.
const CONSTRUCTOR_FIELDS: usize = 32;
/// What DXC and clang put before the name of a struct.
const NAME_PREFIXES: [&str; 4] = ["type.", "struct.", "class.", "union."];

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct RustType {
    kind: Kind,
    size: u64,
    align: u64,
    depth: usize,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Kind {
    Scalar(ScalarType),
    Array(Rc<RustType>, u32),
    /// An index into [`Structs::declared`].
    Struct(usize),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct RustField {
    pub name: String,
    pub offset: u64,
    pub ty: RustType,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct RustStruct {
    /// The name that it gets unless another has it.
    wanted_name: String,
    /// In the order of their offsets.
    fields: Vec<RustField>,
    size: u64,
    /// It only pads its one field, and converts from and to that.
    is_wrapper: bool,
}

/// The bytes that a type may take.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Room {
    Exactly(u64),
    AtMost(u64),
}

/// The structs of one generated module. The module's types must outlive it, as it knows them by their addresses.
#[derive(Default)]
pub struct Structs {
    /// The path of the crate that generated code calls.
    runtime: String,
    declared: Vec<(String, RustStruct)>,
    by_content: FxHashMap<RustStruct, RustType>,
    /// What each struct became at each size, and each array in each room.
    structs: FxHashMap<(*const StructType, u64), RustType>,
    arrays: FxHashMap<(*const ArrayType, u64), RustType>,
    /// The stride of the first array of each struct, which is told by its name and size. Giving a lone one that size too
    /// spares a second type.
    strides: FxHashMap<(Option<String>, u32), u32>,
    full_sizes: FxHashMap<*const StructType, u64>,
    scope: Scope,
}

impl RustType {
    fn scalar(scalar: ScalarType) -> Self {
        let size = scalar.size() as u64;
        Self { kind: Kind::Scalar(scalar), size, align: size, depth: 0 }
    }

    fn repeated(self, length: u32) -> Self {
        let (size, align, depth) = (self.size * u64::from(length), self.align, self.depth + 1);
        Self { kind: Kind::Array(Rc::new(self), length), size, align, depth }
    }
}

impl RustStruct {
    /// The alignment that `repr(C)` gives it, unless that would move a field or change the size.
    fn natural_alignment(&self) -> Option<u64> {
        let align = self.fields.iter().map(|field| field.ty.align).max().unwrap_or(1);
        let is_aligned = self.fields.iter().all(|field| field.offset.is_multiple_of(field.ty.align));
        (is_aligned && self.size.is_multiple_of(align)).then_some(align)
    }
}

impl Structs {
    /// `roots` are all the types that will be asked for.
    pub fn new<'a>(runtime: &str, roots: impl Iterator<Item = &'a DataType>) -> Self {
        let mut this = Self { runtime: runtime.to_owned(), ..Self::default() };
        // Some versions of bytemuck's derive declare this beside the struct.
        this.scope.claim("TypeWithoutPadding", Case::UpperCamel);
        let (mut pending, mut seen): (Vec<_>, _) = (roots.collect(), FxHashSet::default());
        pending.reverse();
        while let Some(ty) = pending.pop() {
            match ty {
                DataType::Array(array) => {
                    if let DataType::Struct(element) = &array.element {
                        this.strides.entry((element.name.clone(), element.size)).or_insert(array.stride);
                    }
                    pending.push(&array.element);
                }
                DataType::Struct(structure) if seen.insert(Arc::as_ptr(structure)) => {
                    pending.extend(structure.fields.iter().rev().map(|field| &field.ty));
                }
                _ => {}
            }
        }
        this
    }

    /// The Rust type for `ty`, without any run-time array that ends it. `hint` names a struct that has no name.
    pub fn translate(&mut self, ty: &DataType, room: Room, hint: &str) -> Result<RustType> {
        let (Room::Exactly(most) | Room::AtMost(most)) = room;
        if u64::from(ty.size()) > most {
            let subject = format!("the layout of `{hint}`");
            return Err(Error::unsupported(subject, "its bytes overlap those of what follows it", None));
        }
        let translated = match ty {
            DataType::Scalar(scalar) => RustType::scalar(*scalar),
            DataType::Vector(scalar, lanes) => RustType::scalar(*scalar).repeated((*lanes).into()),
            DataType::Array(array) => self.array(array, most, hint)?,
            DataType::Struct(structure) => {
                let size = if room == Room::Exactly(most) { most } else { self.size_within(structure, most) };
                self.structure(structure, size, hint, ty.runtime_array().is_some())?
            }
        };
        // Past this, rustc meets its own limit on recursion.
        Error::check_limit("the nesting of a generated type", translated.depth, limits::TYPED_DEPTH)?;
        Ok(if room == Room::Exactly(most) { self.padded(translated, most) } else { translated })
    }

    /// The Rust type of an array's elements, whose size is the stride.
    pub fn element(&mut self, array: &ArrayType, hint: &str) -> Result<RustType> {
        self.translate(&array.element, Room::Exactly(array.stride.into()), hint)
    }

    fn array(&mut self, array: &Arc<ArrayType>, room: u64, hint: &str) -> Result<RustType> {
        let origin = (Arc::as_ptr(array), room);
        if let Some(known) = self.arrays.get(&origin) {
            return Ok(known.clone());
        }
        let translated = self.new_array(array, room, hint)?;
        self.arrays.insert(origin, translated.clone());
        Ok(translated)
    }

    fn new_array(&mut self, array: &ArrayType, room: u64, hint: &str) -> Result<RustType> {
        let (length, stride) = (array.length.unwrap_or(0), u64::from(array.stride));
        if u64::from(length) * stride <= room {
            return Ok(self.element(array, hint)?.repeated(length));
        }
        let offset = u64::from(length - 1) * stride;
        let last = self.translate(&array.element, Room::AtMost(room - offset), hint)?;
        if length == 1 {
            return Ok(last.repeated(1));
        }
        let (first, size) = (self.element(array, hint)?.repeated(length - 1), offset + last.size);
        let wanted_name = format!("Tight{}", self.word(&last.clone().repeated(length)));
        let fields = vec![
            RustField { name: "first".into(), offset: 0, ty: first },
            RustField { name: "last".into(), offset, ty: last },
        ];
        Ok(self.declare(RustStruct { wanted_name, fields, size, is_wrapper: false }))
    }

    fn size_within(&mut self, structure: &Arc<StructType>, room: u64) -> u64 {
        let sizes = [self.full_size_of_struct(structure), structure.padded_size.into()];
        sizes.into_iter().find(|&size| size <= room).unwrap_or(structure.size.into())
    }

    /// The size that a type takes where nothing follows it.
    fn full_size(&mut self, ty: &DataType) -> u64 {
        match ty {
            DataType::Array(array) => u64::from(array.length.unwrap_or(0)) * u64::from(array.stride),
            DataType::Struct(structure) => self.full_size_of_struct(structure),
            _ => ty.size().into(),
        }
    }

    fn full_size_of_struct(&mut self, structure: &Arc<StructType>) -> u64 {
        if let Some(&size) = self.full_sizes.get(&Arc::as_ptr(structure)) {
            return size;
        }
        let size = match self.strides.get(&(structure.name.clone(), structure.size)) {
            Some(&stride) => stride.max(structure.size).into(),
            None => self.end_of(&structure.fields).max(structure.padded_size.into()),
        };
        self.full_sizes.insert(Arc::as_ptr(structure), size);
        size
    }

    fn end_of(&mut self, fields: &[Field]) -> u64 {
        let last = fields.iter().max_by_key(|field| (field.offset, field.ty.size()));
        last.map_or(0, |last| u64::from(last.offset) + self.full_size(&last.ty).max(last.ty.size().into()))
    }

    fn structure(&mut self, structure: &Arc<StructType>, size: u64, hint: &str, is_header: bool) -> Result<RustType> {
        let origin = (Arc::as_ptr(structure), size);
        if let Some(known) = self.structs.get(&origin) {
            return Ok(known.clone());
        }
        let name = structure.name.as_deref().unwrap_or_default();
        let name = NAME_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
        let mut wanted_name = names::identifier(name, hint, Case::UpperCamel);
        let identifiers = field_names(&structure.fields);
        let fields = self.fields(&structure.fields, &identifiers, size, &wanted_name)?;
        if is_header {
            wanted_name += "Header";
        }
        let declared = self.declare(RustStruct { wanted_name, fields, size, is_wrapper: false });
        self.structs.insert(origin, declared.clone());
        Ok(declared)
    }

    /// A struct of these fields, which are given with their identifiers, and those of them that take any bytes.
    pub fn block(
        &mut self,
        name: &str,
        fields: &[Field],
        identifiers: &[String],
    ) -> Result<(RustType, Vec<RustField>)> {
        let fields = self.fields(fields, identifiers, u64::MAX, "")?;
        let end = fields.last().map_or(0, |last| last.offset + last.ty.size);
        let size = end.next_multiple_of(fields.iter().map(|field| field.ty.align).max().unwrap_or(1));
        let block = RustStruct { wanted_name: name.into(), fields: fields.clone(), size, is_wrapper: false };
        Ok((self.declare(block), fields))
    }

    /// The fields that take any bytes, in the order of their offsets.
    fn fields(&mut self, fields: &[Field], identifiers: &[String], size: u64, owner: &str) -> Result<Vec<RustField>> {
        let mut kept: Vec<_> = fields.iter().zip(identifiers).filter(|(field, _)| field.ty.size() > 0).collect();
        kept.sort_by_key(|(field, _)| field.offset);
        let ends = kept.iter().skip(1).map(|(next, _)| u64::from(next.offset)).chain([size]);
        let translate = |(&(field, name), end): (&(&Field, &String), u64)| {
            let offset = u64::from(field.offset);
            let ty = self.translate(&field.ty, Room::AtMost(end.saturating_sub(offset)), &format!("{owner}.{name}"))?;
            Ok(RustField { name: name.clone(), offset, ty })
        };
        kept.iter().zip(ends).map(translate).collect()
    }

    fn padded(&mut self, ty: RustType, size: u64) -> RustType {
        if ty.size == size {
            return ty;
        }
        let wanted_name = format!("Padded{}", self.word(&ty));
        let fields = vec![RustField { name: "value".into(), offset: 0, ty }];
        self.declare(RustStruct { wanted_name, fields, size, is_wrapper: true })
    }

    fn declare(&mut self, structure: RustStruct) -> RustType {
        if let Some(known) = self.by_content.get(&structure) {
            return known.clone();
        }
        let ty = RustType {
            kind: Kind::Struct(self.declared.len()),
            size: structure.size,
            align: structure.natural_alignment().unwrap_or(1),
            depth: 1 + structure.fields.iter().map(|field| field.ty.depth).max().unwrap_or(0),
        };
        self.by_content.insert(structure.clone(), ty.clone());
        self.declared.push((self.scope.claim(&structure.wanted_name, Case::UpperCamel), structure));
        ty
    }

    /// A type as part of another's name, such as `F32x3`.
    fn word(&self, ty: &RustType) -> String {
        match &ty.kind {
            Kind::Scalar(scalar) => format!("{scalar:?}"),
            Kind::Array(element, length) => format!("{}x{length}", self.word(element)),
            Kind::Struct(index) => self.declared[*index].0.clone(),
        }
    }

    /// A type as code names it. `path` leads to the module of the structs, and is empty or ends in `::`.
    pub fn spell(&self, ty: &RustType, path: &str) -> String {
        match &ty.kind {
            Kind::Scalar(scalar @ (ScalarType::F16 | ScalarType::BF16)) => format!("{}::typed::{scalar}", self.runtime),
            Kind::Scalar(scalar @ (ScalarType::E4M3 | ScalarType::E5M2)) => format!("{}::{scalar:?}", self.runtime),
            Kind::Scalar(ScalarType::Bool) => "u32".into(),
            Kind::Scalar(scalar) => scalar.to_string(),
            Kind::Array(element, length) => format!("[{}; {length}]", self.spell(element, path)),
            Kind::Struct(index) => format!("{path}{}", self.declared[*index].0),
        }
    }

    pub fn write(&self, out: &mut Source) {
        for (name, structure) in &self.declared {
            let gaps = self.write_declaration(out, name, structure);
            if structure.fields.len() <= CONSTRUCTOR_FIELDS {
                self.write_constructor(out, name, structure, gaps);
            }
            if let (true, [field]) = (structure.is_wrapper, &structure.fields[..]) {
                write_conversions(out, name, &self.spell(&field.ty, ""));
            }
        }
    }

    /// Returns how many fields of padding it has.
    fn write_declaration(&self, out: &mut Source, name: &str, structure: &RustStruct) -> usize {
        let (typed, size) = (format!("{}::typed", self.runtime), structure.size);
        let packed = if structure.natural_alignment().is_some() { "" } else { ", packed" };
        add!(
            out,
            "
            /// {size} bytes, as the module lays them out.
            #[derive(Clone, Copy, Debug, PartialEq, {typed}::bytemuck::Pod, {typed}::bytemuck::Zeroable)]
            #[bytemuck(crate = \"{typed}::bytemuck\")]
            #[repr(C{packed})]
            pub struct {name} {{"
        );
        let (mut end, mut gaps) = (0, 0);
        for field in structure.fields.iter().map(Some).chain([None]) {
            let offset = field.map_or(size, |field| field.offset);
            if offset > end {
                add!(out, "#[doc(hidden)]\npub _pad{gaps}: {typed}::Padding<{}>,", offset - end);
                gaps += 1;
            }
            if let Some(RustField { name, ty, .. }) = field {
                add!(out, "/// At byte {offset}.\npub {name}: {},", self.spell(ty, ""));
                end = offset + ty.size;
            }
        }
        add!(
            out,
            "}}

            impl ::core::default::Default for {name} {{
                fn default() -> Self {{
                    {typed}::bytemuck::Zeroable::zeroed()
                }}
            }}"
        );
        gaps
    }

    fn write_constructor(&self, out: &mut Source, name: &str, structure: &RustStruct, gaps: usize) {
        let fields = structure.fields.iter();
        let parameters: Vec<_> = fields.clone().map(|it| format!("{}: {}", it.name, self.spell(&it.ty, ""))).collect();
        let padding = (0..gaps).map(|gap| format!("_pad{gap}: {}::typed::Padding::ZERO", self.runtime));
        let values: Vec<_> = fields.map(|field| field.name.clone()).chain(padding).collect();
        let (parameters, values) = (parameters.join(", "), values.join(", "));
        add!(
            out,
            "
            impl {name} {{
                /// Takes every member, in the order of memory.
                pub const fn new({parameters}) -> Self {{
                    Self {{ {values} }}
                }}
            }}"
        );
    }
}

fn write_conversions(out: &mut Source, wrapper: &str, value: &str) {
    add!(
        out,
        "
        impl ::core::convert::From<{value}> for {wrapper} {{
            fn from(value: {value}) -> Self {{
                Self::new(value)
            }}
        }}

        impl ::core::convert::From<{wrapper}> for {value} {{
            fn from(padded: {wrapper}) -> Self {{
                padded.value
            }}
        }}"
    );
}

fn field_names(fields: &[Field]) -> Vec<String> {
    let named = fields.iter().enumerate().map(|(at, it)| (it.name.as_deref().unwrap_or(""), format!("member_{at}")));
    names::distinct(&named.collect::<Vec<_>>(), Case::Snake)
}
