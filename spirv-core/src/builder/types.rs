//! Types known at run time, and their layouts in memory.

use std::fmt;
use std::ops::Index;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use spirv::{Decoration, Op};

use super::cooperative::Dimensions;
use super::state::{State, literal};
use super::{Builder, Data, mistake, require};
use crate::scalar::Scalar;
use crate::{Error, Result, ScalarType, limits};

/// SPIR-V's universal limit.
const STRUCT_MEMBERS: usize = 16_383;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Ty(u32);

impl Ty {
    /// What a function with no results gives, and the type of a value that a mistake left behind.
    pub const VOID: Self = Self(0);
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Kind {
    Void,
    Scalar(ScalarType),
    Goldilocks,
    Vector(Ty, u32),
    Matrix(Ty, u32),
    Cooperative(Ty, Dimensions),
    Array(Ty, u32),
    Slice(Ty),
    Struct(Arc<Struct>),
}

#[derive(PartialEq, Eq, Hash)]
pub struct Struct {
    pub name: String,
    pub members: Vec<(String, Ty)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    Std430,
    Std140,
}

#[derive(Clone, Copy)]
struct Extent {
    size: u64,
    align: u64,
}

impl Extent {
    fn stride(self) -> u64 {
        self.size.next_multiple_of(self.align)
    }
}

/// What is anywhere inside a type.
#[derive(Clone, Copy, Default)]
pub struct Holds {
    pub bool: bool,
    pub bytes: bool,
    pub halves: bool,
    pub goldilocks: bool,
    pub slice: bool,
    pub cooperative: bool,
}

pub struct TypeData {
    pub kind: Kind,
    /// Its SPIR-V type where memory has no explicit layout.
    pub id: u32,
    pub holds: Holds,
    depth: usize,
    extents: [Extent; 2],
}

#[derive(Default)]
pub struct Types {
    data: Vec<TypeData>,
    interned: FxHashMap<Kind, Ty>,
    laid_out: FxHashMap<(Ty, Layout), u32>,
}

impl Index<Ty> for Types {
    type Output = TypeData;

    fn index(&self, ty: Ty) -> &TypeData {
        &self.data[ty.0 as usize]
    }
}

impl Types {
    fn extent(&self, ty: Ty, layout: Layout) -> Extent {
        self[ty].extents[layout as usize]
    }

    /// As an element of an array or a column of a matrix.
    fn element_extent(&self, ty: Ty, layout: Layout) -> Extent {
        let Extent { size, align } = self.extent(ty, layout);
        Extent { size, align: align.max(least_align(layout)) }
    }

    /// The offset of each member, and the extent of them all.
    fn place(&self, members: &[(String, Ty)], layout: Layout) -> (Vec<u64>, Extent) {
        let mut whole = Extent { size: 0, align: least_align(layout) };
        let offsets = members.iter().map(|&(_, ty)| {
            let Extent { size, align } = self.extent(ty, layout);
            let offset = whole.size.next_multiple_of(align);
            whole = Extent { size: offset + size, align: whole.align.max(align) };
            offset
        });
        (offsets.collect(), Extent { size: whole.stride(), ..whole })
    }

    fn measure(&self, kind: &Kind, layout: Layout) -> Extent {
        let repeat = |element, count: u32| {
            let extent = self.element_extent(element, layout);
            Extent { size: extent.stride().saturating_mul(count.into()), ..extent }
        };
        match *kind {
            Kind::Void => Extent { size: 0, align: 1 },
            Kind::Scalar(scalar) => Extent { size: scalar.size() as u64, align: scalar.size() as u64 },
            Kind::Goldilocks => Extent { size: 8, align: 8 },
            Kind::Vector(lane, count) => {
                let size = self.extent(lane, layout).size;
                Extent { size: size * u64::from(count), align: size * u64::from(count.next_power_of_two()) }
            }
            Kind::Matrix(element, count) | Kind::Array(element, count) => repeat(element, count),
            Kind::Slice(element) => repeat(element, 0),
            Kind::Cooperative(component, Dimensions { rows, columns, .. }) => repeat(component, rows * columns),
            Kind::Struct(ref fields) => self.place(&fields.members, layout).1,
        }
    }

    /// The stride of the columns of a matrix, or of the matrices in an array.
    fn matrix_stride(&self, ty: Ty, layout: Layout) -> Option<u32> {
        match self[ty].kind {
            Kind::Matrix(column, _) => Some(self.element_extent(column, layout).stride() as u32),
            Kind::Array(element, _) | Kind::Slice(element) => self.matrix_stride(element, layout),
            _ => None,
        }
    }
}

fn least_align(layout: Layout) -> u64 {
    if layout == Layout::Std140 { 16 } else { 1 }
}

impl State {
    pub fn declare_void(&mut self) {
        let id = self.unique(Op::TypeVoid, None, &[]);
        self.add_type(Kind::Void, id, Holds::default(), 0);
    }

    pub fn scalar(&mut self, scalar: ScalarType) -> Ty {
        if let Some(&ty) = self.types.interned.get(&Kind::Scalar(scalar)) {
            return ty;
        }
        let width = scalar.size() as u32 * 8;
        let id = match Scalar::from(scalar).encoding() {
            Some(encoding) => self.unique(Op::TypeFloat, None, &[width, encoding as u32]),
            None if scalar == ScalarType::Bool => self.unique(Op::TypeBool, None, &[]),
            None if scalar.is_float() => self.unique(Op::TypeFloat, None, &[width]),
            None => self.unique(Op::TypeInt, None, &[width, scalar.is_signed().into()]),
        };
        self.asm.require_scalar(scalar.into());
        let holds =
            Holds { bool: scalar == ScalarType::Bool, bytes: width == 8, halves: width == 16, ..Holds::default() };
        self.add_type(Kind::Scalar(scalar), id, holds, 0)
    }

    fn add_type(&mut self, kind: Kind, id: u32, holds: Holds, depth: usize) -> Ty {
        let ty = Ty(self.types.data.len() as u32);
        let extents = [Layout::Std430, Layout::Std140].map(|layout| self.types.measure(&kind, layout));
        self.types.interned.insert(kind.clone(), ty);
        self.types.data.push(TypeData { kind, id, holds, depth, extents });
        ty
    }

    pub fn intern(&mut self, kind: Kind) -> Result<Ty> {
        if let Some(&ty) = self.types.interned.get(&kind) {
            return Ok(ty);
        }
        let parts = match &kind {
            Kind::Void => return Ok(Ty::VOID),
            &Kind::Scalar(scalar) => return Ok(self.scalar(scalar)),
            Kind::Goldilocks => vec![self.scalar(ScalarType::U64)],
            Kind::Vector(part, _) | Kind::Matrix(part, _) | Kind::Array(part, _) | Kind::Slice(part) => vec![*part],
            Kind::Cooperative(component, _) => vec![*component],
            Kind::Struct(fields) => fields.members.iter().map(|member| member.1).collect(),
        };
        let any = |has: fn(Holds) -> bool| parts.iter().any(|&part| has(self.types[part].holds));
        require(!any(|holds| holds.slice), || "a slice cannot be part of another type".into())?;
        require(!parts.contains(&Ty::VOID), || "the type is left from an earlier mistake".into())?;
        let holds = Holds {
            bool: any(|holds| holds.bool),
            bytes: any(|holds| holds.bytes),
            halves: any(|holds| holds.halves),
            goldilocks: any(|holds| holds.goldilocks) || kind == Kind::Goldilocks,
            slice: matches!(kind, Kind::Slice(_)),
            cooperative: any(|holds| holds.cooperative) || matches!(kind, Kind::Cooperative(..)),
        };
        let depth = parts.iter().map(|&part| self.types[part].depth + 1).max().unwrap_or(0);
        Error::check_limit("the depth of nested types", depth, limits::TYPE_DEPTH)?;
        let size = self.types.measure(&kind, Layout::Std430).size;
        if size > u32::MAX.into() {
            return Err(Error::limit("a type's size in bytes", size, u32::MAX.into()));
        }
        let first = self.types[parts[0]].id;
        let id = match &kind {
            &Kind::Vector(_, count) => self.unique(Op::TypeVector, None, &[first, count]),
            &Kind::Matrix(_, count) => self.unique(Op::TypeMatrix, None, &[first, count]),
            &Kind::Cooperative(component, dimensions) => self.declare_cooperative(component, dimensions),
            &Kind::Array(_, count) => {
                let count = self.word(count);
                self.unique(Op::TypeArray, None, &[first, count])
            }
            Kind::Struct(fields) => {
                let id = self.id();
                self.declare_struct(id, fields, None)?;
                id
            }
            // A field element is a `u64`, and a slice exists only with a layout.
            _ => first,
        };
        Ok(self.add_type(kind, id, holds, depth))
    }

    /// The SPIR-V type of `ty` in memory with this layout.
    pub fn type_id(&mut self, ty: Ty, layout: Option<Layout>) -> Result<u32> {
        let Some(layout) = layout else { return Ok(self.types[ty].id) };
        if let Some(&id) = self.types.laid_out.get(&(ty, layout)) {
            return Ok(id);
        }
        let (op, element, count) = match self.types[ty].kind.clone() {
            Kind::Array(element, count) => (Op::TypeArray, element, vec![self.word(count)]),
            Kind::Slice(element) => (Op::TypeRuntimeArray, element, Vec::new()),
            Kind::Struct(fields) => {
                let id = self.id();
                self.declare_struct(id, &fields, Some(layout))?;
                self.types.laid_out.insert((ty, layout), id);
                return Ok(id);
            }
            _ => return Ok(self.types[ty].id),
        };
        let stride = fit(self.types.element_extent(element, layout).stride())?;
        let (element, id) = (self.type_id(element, Some(layout))?, self.id());
        self.asm.globals.push(op, &[&[id, element], &count]);
        self.decorate(id, Decoration::ArrayStride, &[stride]);
        self.types.laid_out.insert((ty, layout), id);
        Ok(id)
    }

    pub fn declare_struct(&mut self, id: u32, fields: &Struct, layout: Option<Layout>) -> Result<()> {
        Error::check_limit("the number of members", fields.members.len(), STRUCT_MEMBERS)?;
        let name = literal(&fields.name)?;
        let members = fields.members.iter().map(|(name, ty)| Ok((self.type_id(*ty, layout)?, literal(name)?)));
        let (types, names): (Vec<u32>, Vec<Vec<u32>>) = members.collect::<Result<_>>()?;
        if let Some(layout) = layout {
            let (offsets, whole) = self.types.place(&fields.members, layout);
            fit(whole.size)?;
            for (index, (offset, &(_, ty))) in offsets.into_iter().zip(&fields.members).enumerate() {
                let member = [id, index as u32];
                self.asm.decorations.push(Op::MemberDecorate, &[&member, &[Decoration::Offset as u32, offset as u32]]);
                if let Some(stride) = self.types.matrix_stride(ty, layout) {
                    self.asm.decorations.push(Op::MemberDecorate, &[&member, &[Decoration::ColMajor as u32]]);
                    self.asm
                        .decorations
                        .push(Op::MemberDecorate, &[&member, &[Decoration::MatrixStride as u32, stride]]);
                }
            }
        }
        self.asm.globals.push(Op::TypeStruct, &[&[id], &types]);
        if !fields.name.is_empty() {
            self.asm.names.push(Op::Name, &[&[id], &name]);
        }
        for (index, name) in names.iter().enumerate().filter(|(_, name)| name[0] != 0) {
            self.asm.names.push(Op::MemberName, &[&[id, index as u32], name]);
        }
        Ok(())
    }
}

fn fit(size: u64) -> Result<u32> {
    size.try_into().map_err(|_| Error::limit("a type's size in bytes", size, u32::MAX.into()))
}

/// A type known at run time. Two types are equal if they were made in the same way by the same builder.
#[derive(Clone, Copy)]
pub struct Type<'b> {
    pub(super) builder: &'b Builder,
    pub(super) ty: Ty,
}

impl Builder {
    /// The run-time form of `T`.
    pub fn ty<T: Data + ?Sized>(&self) -> Result<Type<'_>> {
        T::ty(self)
    }

    /// A boolean, an integer or a float.
    pub fn scalar_type(&self, scalar: ScalarType) -> Type<'_> {
        Type { builder: self, ty: self.state.borrow_mut().scalar(scalar) }
    }

    /// A struct with these named members, of which there must be at least one.
    pub fn struct_type(&self, name: &str, members: &[(&str, Type<'_>)]) -> Result<Type<'_>> {
        require(!members.is_empty(), || format!("the struct `{name}` has no members"))?;
        let members = members.iter().map(|&(name, ty)| Ok((name.into(), self.own_type(ty)?)));
        self.make_type(Kind::Struct(Arc::new(Struct { name: name.into(), members: members.collect::<Result<_>>()? })))
    }

    pub(super) fn make_type(&self, kind: Kind) -> Result<Type<'_>> {
        Ok(Type { builder: self, ty: self.state.borrow_mut().intern(kind)? })
    }

    pub(super) fn own_type(&self, ty: Type<'_>) -> Result<Ty> {
        self.owns(ty.builder, "type").map(|()| ty.ty)
    }

    /// As `own_type`, for a type that a value can have.
    pub(super) fn value_type(&self, ty: Type<'_>) -> Result<Type<'_>> {
        require(!ty.holds().slice, || format!("no value has the type {ty}: only a storage buffer holds a slice"))?;
        Ok(Type { builder: self, ty: self.own_type(ty)? })
    }
}

impl<'b> Type<'b> {
    /// A vector of 2, 3 or 4 of this scalar.
    pub fn vector(self, lanes: u32) -> Result<Self> {
        let fits = matches!((self.kind(), lanes), (Kind::Scalar(_), 2..=4));
        require(fits, || format!("a vector has 2 to 4 scalars, not {lanes} of {self}"))?;
        self.builder.make_type(Kind::Vector(self.ty, lanes))
    }

    /// A matrix with 2, 3 or 4 of this float vector as its columns.
    pub fn matrix(self, columns: u32) -> Result<Self> {
        let fits =
            matches!((self.lanes(), columns), (Some((lane, 2..)), 2..=4) if lane.is_float() && !lane.is_encoded());
        require(fits, || format!("a matrix has 2 to 4 float vectors, not {columns} of {self}"))?;
        self.builder.make_type(Kind::Matrix(self.ty, columns))
    }

    /// An array of at least one of this type.
    pub fn array(self, length: u32) -> Result<Self> {
        require(length > 0, || format!("an array of {self} needs at least one element"))?;
        self.builder.make_type(Kind::Array(self.ty, length))
    }

    /// An array of this type that is as long as the buffer bound to it.
    pub fn slice(self) -> Result<Self> {
        self.builder.make_type(Kind::Slice(self.ty))
    }

    /// The scalar and the number of lanes, if this is a scalar or a vector.
    pub fn lanes(self) -> Option<(ScalarType, u32)> {
        match self.kind() {
            Kind::Scalar(scalar) => Some((scalar, 1)),
            Kind::Vector(lane, count) => Some((self.sibling(lane).lanes()?.0, count)),
            _ => None,
        }
    }

    /// The number of lanes, columns, elements or members; `None` for a scalar or a slice.
    pub fn parts(self) -> Option<u32> {
        match self.kind() {
            Kind::Vector(_, count) | Kind::Matrix(_, count) | Kind::Array(_, count) => Some(count),
            Kind::Struct(fields) => Some(fields.members.len() as u32),
            _ => None,
        }
    }

    /// The type of the lane, column, element or member at `index`.
    pub fn part(self, index: u32) -> Result<Self> {
        let part = match self.kind() {
            Kind::Vector(part, count) | Kind::Matrix(part, count) | Kind::Array(part, count) => {
                (index < count).then_some(part)
            }
            Kind::Slice(element) | Kind::Cooperative(element, _) => Some(element),
            Kind::Struct(fields) => fields.members.get(index as usize).map(|member| member.1),
            _ => None,
        };
        part.map(|ty| self.sibling(ty)).ok_or_else(|| mistake(format!("{self} has no part {index}")))
    }

    pub(super) fn sibling(self, ty: Ty) -> Self {
        Self { ty, ..self }
    }

    /// A scalar or a vector with as many lanes as this one.
    pub(super) fn with_lane(self, lane: ScalarType) -> Result<Self> {
        let lane = self.builder.scalar_type(lane);
        if let Kind::Vector(_, count) = self.kind() { lane.vector(count) } else { Ok(lane) }
    }

    pub(super) fn kind(self) -> Kind {
        self.builder.state.borrow().types[self.ty].kind.clone()
    }

    pub(super) fn id(self) -> u32 {
        self.builder.state.borrow().types[self.ty].id
    }

    pub(super) fn holds(self) -> Holds {
        self.builder.state.borrow().types[self.ty].holds
    }

    pub(super) fn expect(self, wanted: Type<'_>, what: &str) -> Result<()> {
        self.builder.owns(wanted.builder, what)?;
        require(self.ty == wanted.ty, || format!("the {what} has the type {self}, where {wanted} is needed"))
    }
}

impl PartialEq for Type<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.builder, other.builder) && self.ty == other.ty
    }
}

impl Eq for Type<'_> {}

impl fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind() {
            Kind::Void => f.write_str("()"),
            Kind::Scalar(scalar) => scalar.fmt(f),
            Kind::Goldilocks => f.write_str("Goldilocks"),
            Kind::Vector(lane, count) => write!(f, "Vec{count}<{}>", self.sibling(lane)),
            Kind::Matrix(column, count) => write!(f, "Matrix<{count} of {}>", self.sibling(column)),
            Kind::Cooperative(component, Dimensions { role, rows, columns }) => {
                write!(f, "Cooperative<{}, {role:?}, {rows}, {columns}>", self.sibling(component))
            }
            Kind::Array(element, count) => write!(f, "[{}; {count}]", self.sibling(element)),
            Kind::Slice(element) => write!(f, "[{}]", self.sibling(element)),
            Kind::Struct(fields) => write!(f, "struct {}", fields.name),
        }
    }
}

impl fmt::Debug for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
