//! A module's sections as words, with its types and constants interned.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirv::{Capability, Decoration, MAGIC_NUMBER, Op, StorageClass};

use crate::scalar::Scalar;
use crate::{Error, Result, limits};

pub type Id = u32;

/// A debug name is cut to this many bytes.
const NAME_BYTES: usize = 1024;

/// A run of instructions.
#[derive(Clone, Default)]
pub struct Section {
    words: Vec<u32>,
    longest: usize,
}

impl Section {
    /// The operands are the `pieces` in a row.
    pub fn push(&mut self, op: Op, pieces: &[&[u32]]) {
        let length = 1 + pieces.iter().map(|piece| piece.len()).sum::<usize>();
        self.longest = self.longest.max(length);
        self.words.reserve(length);
        self.words.push((length as u32) << 16 | op as u32);
        // A piece is a word or two, for which a call to `memcpy` costs more than a loop.
        for &piece in pieces {
            for &word in piece {
                self.words.push(word);
            }
        }
    }

    /// In words.
    pub fn len(&self) -> usize {
        self.words.len()
    }

    pub fn insert(&mut self, at: usize, other: Self) {
        self.words.splice(at..at, other.words);
        self.longest = self.longest.max(other.longest);
    }

    pub fn append(&mut self, other: Self) {
        self.words.extend(other.words);
        self.longest = self.longest.max(other.longest);
    }
}

pub fn string(text: &str) -> SmallVec<[u32; 16]> {
    let (whole, rest) = text.as_bytes().as_chunks();
    let mut words = SmallVec::new();
    for &bytes in whole {
        words.push(u32::from_le_bytes(bytes));
    }
    words.push(rest.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte)));
    words
}

#[derive(Default)]
pub struct Assembler {
    /// The SPIR-V version is 1.`minor`.
    pub minor: u8,
    last_id: Id,
    capabilities: BTreeSet<Capability>,
    extensions: BTreeSet<String>,
    imports: Vec<(Box<str>, Id)>,
    /// The memory model, the entry point and its execution modes.
    pub entry: Section,
    strings: Section,
    pub names: Section,
    pub decorations: Section,
    pub globals: Section,
    /// The entry point's function.
    pub code: Section,
    interned: FxHashMap<Declaration, Id>,
    /// By scalar, by sign and by lanes, or zero. Nearly every instruction asks for one of these.
    data_types: [[[Id; 4]; 2]; Scalar::F64 as usize + 1],
}

/// What tells one type or constant from another. Most have few operands.
#[derive(PartialEq, Eq, Hash)]
enum Declaration {
    Short(u128),
    Long(Op, Vec<u32>),
}

impl Declaration {
    fn new(op: Op, ty: Option<Id>, operands: &[u32]) -> Self {
        let (words, count) = (ty.iter().chain(operands), operands.len() + usize::from(ty.is_some()));
        match count {
            ..=3 => Self::Short(
                words.fold(0, |all, &word| all << 32 | u128::from(word)) << 32 | (count as u128) << 16 | op as u128,
            ),
            _ => Self::Long(op, words.copied().collect()),
        }
    }
}

impl Assembler {
    pub fn new(minor: u8) -> Self {
        Self { minor, ..Self::default() }
    }

    /// Makes room for a small module's declarations, and for this many instructions of code.
    pub fn reserve(&mut self, instructions: usize) {
        for section in [&mut self.entry, &mut self.names, &mut self.decorations, &mut self.globals] {
            section.words.reserve(256);
        }
        self.code.words.reserve(6 * instructions + 16);
        self.interned.reserve(28);
    }

    pub fn id(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }

    pub fn require(&mut self, capability: Capability) {
        self.capabilities.insert(capability);
    }

    pub fn has(&self, capability: Capability) -> bool {
        self.capabilities.contains(&capability)
    }

    /// Declares an extension, unless it became core in version 1.`core_since` and the module has that.
    pub fn extend(&mut self, extension: &str, core_since: Option<u8>) {
        if core_since.is_none_or(|minor| self.minor < minor) && !self.extensions.contains(extension) {
            self.extensions.insert(extension.into());
        }
    }

    pub fn import(&mut self, set: &str) -> Id {
        let known = self.imports.iter().find(|import| *import.0 == *set).map(|import| import.1);
        known.unwrap_or_else(|| {
            let id = self.id();
            self.imports.push((set.into(), id));
            id
        })
    }

    pub fn debug_string(&mut self, text: &str) -> Id {
        let id = self.id();
        self.strings.push(Op::String, &[&[id], &string(text)]);
        id
    }

    /// Names an id, or one member of a struct.
    pub fn name(&mut self, id: Id, member: Option<u32>, name: &str) {
        let end = (0..=name.len().min(NAME_BYTES)).rfind(|&end| name.is_char_boundary(end)).unwrap_or(0);
        let op = if member.is_some() { Op::MemberName } else { Op::Name };
        self.names.push(op, &[&[id], member.as_slice(), &string(&name[..end])]);
    }

    pub fn decorate(&mut self, id: Id, member: Option<u32>, decoration: Decoration, operands: &[u32]) {
        let op = if member.is_some() { Op::MemberDecorate } else { Op::Decorate };
        self.decorations.push(op, &[&[id], member.as_slice(), &[decoration as u32], operands]);
    }

    /// A type that is not shared, so that it can take decorations of its own.
    pub fn new_type(&mut self, op: Op, operands: &[u32]) -> Id {
        let id = self.id();
        self.globals.push(op, &[&[id], operands]);
        id
    }

    fn intern(&mut self, key: Declaration, declare: impl FnOnce(&mut Self) -> Id) -> Id {
        self.interned.get(&key).copied().unwrap_or_else(|| {
            let id = declare(self);
            self.interned.insert(key, id);
            id
        })
    }

    pub fn ty(&mut self, op: Op, operands: &[u32]) -> Id {
        self.intern(Declaration::new(op, None, operands), |this| this.new_type(op, operands))
    }

    pub fn array(&mut self, element: Id, length: Option<u32>, stride: Option<u32>) -> Id {
        let length = length.map(|length| self.u32(length));
        let op = if length.is_some() { Op::TypeArray } else { Op::TypeRuntimeArray };
        self.intern(Declaration::new(op, None, &[element, length.unwrap_or(0), stride.unwrap_or(0)]), |this| {
            let id = this.new_type(op, &[element, length.unwrap_or(0)][..1 + usize::from(length.is_some())]);
            if let Some(stride) = stride {
                this.decorate(id, None, Decoration::ArrayStride, &[stride]);
            }
            id
        })
    }

    pub fn pointer(&mut self, class: StorageClass, pointee: Id) -> Id {
        self.ty(Op::TypePointer, &[class as u32, pointee])
    }

    /// A scalar or a vector of up to four, with the capability that it needs.
    #[inline]
    pub fn data(&mut self, scalar: Scalar, lanes: u8, signed: bool) -> Id {
        let signed = signed && scalar.is_int();
        let (kind, sign, count) = (scalar as usize, usize::from(signed), usize::from(lanes) - 1);
        if self.data_types[kind][sign][count] == 0 {
            self.data_types[kind][sign][count] = self.declare_data(scalar, lanes, signed);
        }
        self.data_types[kind][sign][count]
    }

    fn declare_data(&mut self, scalar: Scalar, lanes: u8, signed: bool) -> Id {
        if lanes > 1 {
            let lane = self.data(scalar, 1, signed);
            return self.new_type(Op::TypeVector, &[lane, lanes.into()]);
        }
        self.require_scalar(scalar);
        match scalar.encoding() {
            Some(encoding) => self.ty(Op::TypeFloat, &[scalar.bits(), encoding as u32]),
            None if scalar.is_float() => self.ty(Op::TypeFloat, &[scalar.bits()]),
            None if scalar.is_int() => self.ty(Op::TypeInt, &[scalar.bits(), signed.into()]),
            None => self.ty(Op::TypeBool, &[]),
        }
    }

    /// Declares the capability, and any extension, that the type needs.
    pub fn require_scalar(&mut self, scalar: Scalar) {
        let capability = match scalar {
            Scalar::I8 => Some(Capability::Int8),
            Scalar::I16 => Some(Capability::Int16),
            Scalar::I64 => Some(Capability::Int64),
            Scalar::F16 => Some(Capability::Float16),
            Scalar::F64 => Some(Capability::Float64),
            Scalar::BF16 => Some(Capability::BFloat16TypeKHR),
            Scalar::E4M3 | Scalar::E5M2 => Some(Capability::Float8EXT),
            Scalar::Bool | Scalar::I32 | Scalar::F32 => None,
        };
        self.capabilities.extend(capability);
        if scalar.is_encoded() {
            self.extend(if scalar == Scalar::BF16 { "SPV_KHR_bfloat16" } else { "SPV_EXT_float8" }, None);
        }
    }

    pub fn constant(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        self.intern(Declaration::new(op, Some(ty), operands), |this| {
            let id = this.id();
            this.globals.push(op, &[&[ty, id], operands]);
            id
        })
    }

    /// A scalar or a vector with these bits in its lanes.
    pub fn data_constant(&mut self, scalar: Scalar, lanes: &[u64], signed: bool) -> Id {
        let ty = self.data(scalar, lanes.len() as u8, signed);
        match *lanes {
            [bits] if scalar == Scalar::Bool => {
                self.constant(if bits != 0 { Op::ConstantTrue } else { Op::ConstantFalse }, ty, &[])
            }
            [bits] if scalar.bits() == 64 => self.constant(Op::Constant, ty, &[bits as u32, (bits >> 32) as u32]),
            [bits] if signed && scalar.is_int() => self.constant(Op::Constant, ty, &[scalar.signed(bits) as u32]),
            [bits] => self.constant(Op::Constant, ty, &[bits as u32]),
            _ => {
                let lanes: SmallVec<[Id; 4]> =
                    lanes.iter().map(|&bits| self.data_constant(scalar, &[bits], signed)).collect();
                self.constant(Op::ConstantComposite, ty, &lanes)
            }
        }
    }

    pub fn u32(&mut self, value: u32) -> Id {
        self.data_constant(Scalar::I32, &[value.into()], false)
    }

    /// Appends an instruction with a result to the code.
    pub fn emit(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.id();
        self.code.push(op, &[&[ty, id], operands]);
        id
    }

    pub fn finish(self) -> Result<Vec<u32>> {
        Error::check_limit("the output's id bound", self.last_id as usize + 1, limits::ID_BOUND)?;
        let sections = [self.entry, self.strings, self.names, self.decorations, self.globals, self.code];
        let mut module = Section::default();
        module.words.reserve(128 + sections.iter().map(Section::len).sum::<usize>());
        module.words.extend([MAGIC_NUMBER, u32::from_be_bytes([0, 1, self.minor, 0]), 0, self.last_id + 1, 0]);
        for &capability in &self.capabilities {
            module.push(Op::Capability, &[&[capability as u32]]);
        }
        for extension in &self.extensions {
            module.push(Op::Extension, &[&string(extension)]);
        }
        for (set, id) in &self.imports {
            module.push(Op::ExtInstImport, &[&[*id], &string(set)]);
        }
        for section in sections {
            module.append(section);
        }
        Error::check_limit("the number of words in one instruction of the output", module.longest, u16::MAX.into())?;
        Ok(module.words)
    }
}
