//! SPIR-V's types, with the layout of each settled: the module's offsets and strides, or else the natural ones.

use std::rc::Rc;
use std::sync::Arc;

use spirv::{AddressingModel, Decoration, Op, StorageClass};

use super::Reader;
use super::values::Marks;
use crate::ir::{Member, Opaque, OpaqueOperand, Scalar, Shape, ShapeKind, Type};
use crate::spv::Instruction;
use crate::spv::grammar;
use crate::{Error, Result, limits};

/// The room that a value which is only passed through is given among its neighbours. Only the driver knows its size.
const OPAQUE_BYTES: u32 = 1024;
/// Members in a type and in all the types inside it. Sharing could otherwise make a small module's types huge.
const TYPE_MEMBERS: usize = 1 << 16;

/// Up to this many parts, an aggregate is worth keeping in registers.
const LARGE_PARTS: usize = 64;

pub struct Ty {
    pub kind: Kind,
    /// The distance to whatever follows it in memory, before alignment.
    pub size: u32,
    pub align: u32,
    /// How many IR values a value of this type is. Saturates.
    pub parts: usize,
    pub members: usize,
    pub depth: usize,
}

pub enum Kind {
    Void,
    /// `stored` is the integer that holds a boolean in memory, and otherwise the scalar itself.
    Scalar {
        scalar: Scalar,
        stored: Scalar,
        signed: bool,
    },
    Vector {
        element: Rc<Ty>,
        lanes: u32,
    },
    Matrix {
        column: Rc<Ty>,
        columns: u32,
    },
    Array {
        element: Rc<Ty>,
        length: Option<u32>,
        stride: u32,
    },
    Struct {
        id: u32,
        fields: Vec<Field>,
        shape: Arc<Shape>,
    },
    /// `pointee` is an id, since a pointer may be declared before it. An untyped pointer has none.
    Pointer {
        class: StorageClass,
        pointee: Option<u32>,
        stride: Option<u32>,
        stored: Scalar,
    },
    /// An image or a sampler. Its value is a pointer to its variable; a sampled image is one of each.
    Handle {
        shape: Arc<Shape>,
        sampled: bool,
    },
    /// A cooperative matrix, or another type that is only passed through.
    Opaque {
        shape: Arc<Shape>,
        component: Option<Rc<Ty>>,
    },
}

pub struct Field {
    pub ty: Rc<Ty>,
    pub offset: u32,
    /// How the first part of this field is numbered among the struct's.
    pub first_part: usize,
    pub matrix: Option<MatrixLayout>,
    pub marks: Marks,
}

/// A struct member's decorations, which apply to any matrix inside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MatrixLayout {
    pub stride: u32,
    pub row_major: bool,
}

impl Ty {
    pub fn leaf(kind: Kind, size: u32, parts: usize) -> Self {
        Self { kind, size, align: size.clamp(1, 8), parts, members: 1, depth: 0 }
    }

    pub fn repeating(element: &Self, count: u32, size: u32, kind: Kind) -> Self {
        let parts = element.parts.saturating_mul(count as usize);
        Self { kind, size, align: element.align, parts, members: element.members + 1, depth: element.depth + 1 }
    }

    pub fn within_limits(self) -> Result<Self> {
        Error::check_limit("the nesting of a type", self.depth, limits::TYPE_DEPTH)?;
        Error::check_limit("the number of members in a type", self.members, TYPE_MEMBERS)?;
        Ok(self)
    }

    /// The distance between neighbours in an array that declares no stride.
    pub fn natural_stride(&self) -> u32 {
        self.size.checked_next_multiple_of(self.align).unwrap_or(u32::MAX)
    }

    /// The type of a value that is a single part.
    #[inline]
    pub fn single(&self) -> Option<Type> {
        match &self.kind {
            Kind::Scalar { scalar, .. } => Some((*scalar).into()),
            Kind::Vector { element, lanes: lanes @ ..=4 } => match element.kind {
                Kind::Scalar { scalar, .. } => Some(Type::Data(scalar, *lanes as u8)),
                _ => None,
            },
            Kind::Pointer { .. } | Kind::Handle { sampled: false, .. } => Some(Type::Pointer),
            Kind::Opaque { shape, .. } => shape.value_type(),
            _ => None,
        }
    }

    /// The element, and how many there are, of a vector, a matrix or an array.
    pub fn repeated(&self) -> Option<(&Rc<Ty>, Option<u32>)> {
        match &self.kind {
            Kind::Vector { element, lanes: count } | Kind::Matrix { column: element, columns: count } => {
                Some((element, Some(*count)))
            }
            Kind::Array { element, length, .. } => Some((element, *length)),
            _ => None,
        }
    }

    /// Appends the type of each part.
    pub fn part_types(&self, types: &mut impl Extend<Type>) {
        match (&self.kind, self.single(), self.repeated()) {
            (_, Some(ty), _) => types.extend([ty]),
            (Kind::Handle { .. }, ..) => types.extend([Type::Pointer; 2]),
            (Kind::Struct { fields, .. }, ..) => fields.iter().for_each(|field| field.ty.part_types(types)),
            (_, _, Some((element, Some(count)))) if self.parts > 0 => {
                (0..count).for_each(|_| element.part_types(types))
            }
            _ => {}
        }
    }

    /// The distance between this vector's, matrix's or array's elements, and the layout that applies inside each.
    pub fn step(&self, matrix: Option<MatrixLayout>) -> (u32, Option<MatrixLayout>) {
        match (&self.kind, matrix) {
            (Kind::Array { stride, .. }, _) => (*stride, matrix),
            (Kind::Matrix { column, .. }, None) => (column.natural_stride(), None),
            (Kind::Matrix { column, .. }, Some(MatrixLayout { row_major: true, .. })) => (column.step(None).0, matrix),
            (_, Some(layout)) => (layout.stride, None),
            (Kind::Vector { element, .. } | Kind::Opaque { component: Some(element), .. }, None) => {
                (element.size, None)
            }
            _ => (0, None),
        }
    }

    pub fn shape(&self, matrix: Option<MatrixLayout>) -> Arc<Shape> {
        let array = |element: Arc<Shape>, length, stride| Shape::array(element, Some(length), stride);
        let vector = |element: &Ty, lanes: u32| match element.kind {
            Kind::Scalar { stored, signed, .. } if lanes <= 4 => Shape::data(Type::Data(stored, lanes as u8), signed),
            _ => array(element.shape(None), lanes, element.size),
        };
        match &self.kind {
            Kind::Void => Shape::structure(None, Vec::new()),
            Kind::Scalar { .. } => vector(self, 1),
            Kind::Vector { element, lanes } => vector(element, *lanes),
            Kind::Matrix { column, columns } => match (matrix, column.repeated()) {
                (Some(MatrixLayout { stride, row_major: true }), Some((element, Some(rows)))) => {
                    array(vector(element, *columns), rows, stride)
                }
                _ => array(column.shape(None), *columns, self.step(matrix).0),
            },
            Kind::Array { element, length, stride } => Shape::array(element.shape(matrix), *length, *stride),
            Kind::Pointer { stored, .. } => Shape::data((*stored).into(), false),
            Kind::Handle { .. } => array(Shape::data(Type::I64, false), self.parts as u32, 8),
            Kind::Struct { shape, .. } | Kind::Opaque { shape, .. } => shape.clone(),
        }
    }

    /// The shape of a value, as an opaque instruction or type declares it.
    pub fn declared(&self) -> Option<Arc<Shape>> {
        match &self.kind {
            Kind::Handle { shape, .. } | Kind::Opaque { shape, .. } => Some(shape.clone()),
            Kind::Scalar { signed, .. } => Some(Shape::data(self.single()?, *signed)),
            Kind::Vector { element, .. } => {
                Some(Shape::data(self.single()?, matches!(element.kind, Kind::Scalar { signed: true, .. })))
            }
            _ => None,
        }
    }

    /// Whether a value of this type is better kept in memory than split into its parts.
    pub fn is_large(&self) -> bool {
        self.parts > LARGE_PARTS
    }

    /// Whether the types differ at most in their layouts.
    pub fn matches_logically(&self, other: &Self) -> bool {
        match (&self.kind, &other.kind, self.repeated(), other.repeated()) {
            (Kind::Struct { fields: own, .. }, Kind::Struct { fields: others, .. }, ..) => {
                own.len() == others.len() && own.iter().zip(others).all(|(a, b)| a.ty.matches_logically(&b.ty))
            }
            (.., Some((own, count)), Some((others, other_count))) => {
                self.single() == other.single() && count == other_count && own.matches_logically(others)
            }
            (Kind::Handle { .. }, Kind::Handle { .. }, ..) => self.parts == other.parts,
            _ => self.single().is_some() && self.single() == other.single(),
        }
    }

    fn holds_matrix(&self) -> bool {
        match &self.kind {
            Kind::Array { element, .. } => element.holds_matrix(),
            kind => matches!(kind, Kind::Matrix { .. }),
        }
    }

    pub fn is_unsized(&self) -> bool {
        match &self.kind {
            Kind::Array { length, .. } => length.is_none(),
            Kind::Struct { fields, .. } => fields.last().is_some_and(|field| field.ty.is_unsized()),
            _ => false,
        }
    }
}

impl Reader<'_, '_> {
    /// The type that operand `at` names.
    #[inline]
    pub fn type_at(&self, inst: &Instruction, at: usize) -> Result<Rc<Ty>> {
        self.type_of(inst, inst.word(at)?)
    }

    #[inline]
    pub fn type_of(&self, user: &Instruction, id: u32) -> Result<Rc<Ty>> {
        if let Some(Ok(ty)) = self.types.get(id) { Ok(ty.clone()) } else { self.unread_type(user, id) }
    }

    #[cold]
    fn unread_type(&self, user: &Instruction, id: u32) -> Result<Rc<Ty>> {
        match (self.types.get(id), self.index.definition(id)) {
            (Some(ty), _) => ty.clone(),
            (None, Some(forward)) if forward.op == Op::TypePointer => self.pointer_type(&forward).map(Rc::new),
            _ => Err(user.malformed(format_args!("takes %{id} for a type"))),
        }
    }

    pub fn read_type(&mut self, inst: &Instruction) -> Result<Ty> {
        let ty = match inst.op {
            Op::TypeVoid | Op::TypeOpaque | Op::TypeFunction => Ty::leaf(Kind::Void, 0, 0),
            Op::TypeBool | Op::TypeInt | Op::TypeFloat => self.scalar_type(inst)?,
            Op::TypeVector => {
                let (element, lanes) = (self.type_at(inst, 1)?, inst.word(2)?);
                if !matches!(element.kind, Kind::Scalar { .. }) || !matches!(lanes, 2..=4 | 8 | 16) {
                    return Err(inst.malformed("is not a vector of 2, 3, 4, 8 or 16 scalars"));
                }
                let align = element.size * lanes.next_power_of_two();
                let size = if self.is_kernel { align } else { element.size * lanes };
                let parts = if lanes > 4 { lanes as usize } else { 1 };
                Ty { align, ..Ty::leaf(Kind::Vector { element, lanes }, size, parts) }
            }
            Op::TypeMatrix => {
                let (column, columns) = (self.type_at(inst, 1)?, inst.word(2)?);
                if !column.single().is_some_and(|ty| ty.lanes() > 1 && ty.scalar().is_float())
                    || !(2..=4).contains(&columns)
                {
                    return Err(inst.malformed("is not 2, 3 or 4 vectors of floats"));
                }
                let size = column.natural_stride() * columns;
                Ty::repeating(&column.clone(), columns, size, Kind::Matrix { column, columns })
            }
            Op::TypeArray | Op::TypeRuntimeArray => self.array_type(inst)?,
            Op::TypeStruct => self.struct_type(inst)?,
            Op::TypePointer | Op::TypeUntypedPointerKHR => self.pointer_type(inst)?,
            Op::TypeCooperativeMatrixKHR => self.read_matrix_type(inst)?,
            Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage => self.handle_type(inst)?,
            Op::TypeAccelerationStructureKHR => Ty::of_handle(crate::ir::Handle::AccelerationStructure, false),
            _ => self.opaque_type(inst)?,
        };
        ty.within_limits()
    }

    fn scalar_type(&self, inst: &Instruction) -> Result<Ty> {
        let scalar = match inst.op {
            Op::TypeBool => Some(Scalar::Bool),
            Op::TypeInt => Scalar::int(inst.word(1)?),
            _ if inst.operands.len() == 2 => Scalar::float(inst.word(1)?),
            _ => Scalar::encoded(inst.word(1)?, inst.enumerant(2, spirv::FPEncoding::from_u32)?),
        };
        let reason =
            "integers have 8, 16, 32 or 64 bits, and floats are bfloat16, E4M3, E5M2 or IEEE 754's of 16, 32 or 64";
        let scalar = scalar.ok_or_else(|| unsupported(inst, reason))?;
        let stored = match scalar {
            Scalar::Bool if self.is_kernel => Scalar::I8,
            Scalar::Bool => Scalar::I32,
            other => other,
        };
        let signed = inst.op == Op::TypeInt && inst.word(2)? != 0;
        Ok(Ty::leaf(Kind::Scalar { scalar, stored, signed }, stored.bytes(), 1))
    }

    fn array_type(&mut self, inst: &Instruction) -> Result<Ty> {
        let element = self.type_at(inst, 1)?;
        let length = (inst.op == Op::TypeArray).then(|| self.constant_at(inst, 2)).transpose()?;
        let stride = self.index.decoration(inst.word(0)?, None, Decoration::ArrayStride);
        if length == Some(0) || stride == Some(0) || matches!(element.kind, Kind::Void) {
            return Err(inst.malformed("has no elements, or a stride of zero"));
        }
        // A matrix's size depends on the member that holds it.
        if !element.holds_matrix() && stride.is_some_and(|stride| stride < element.shape(None).size) {
            return Err(inst.malformed("has a stride that makes its elements overlap"));
        }
        let stride = stride.unwrap_or(element.natural_stride().max(1));
        let size = u64::from(stride) * u64::from(length.unwrap_or(0));
        let size = u32::try_from(size).map_err(|_| Error::limit("an array's size in bytes", size, u32::MAX.into()))?;
        Ok(Ty::repeating(&element.clone(), length.unwrap_or(0), size, Kind::Array { element, length, stride }))
    }

    fn struct_type(&self, inst: &Instruction) -> Result<Ty> {
        let id = inst.word(0)?;
        let packed = self.index.has(id, Decoration::CPacked);
        let mut whole = Ty::leaf(Kind::Void, 0, 0);
        let (mut fields, mut members) =
            (Vec::<Field>::with_capacity(inst.rest(1).len()), Vec::with_capacity(inst.rest(1).len()));
        for (member, &member_type) in (0..).zip(inst.rest(1)) {
            let ty = self.type_of(inst, member_type)?;
            if fields.last().is_some_and(|field| field.ty.is_unsized()) {
                return Err(inst.malformed("has a member after a run-time array"));
            }
            let align = if packed { 1 } else { ty.align };
            let offset = self.index.decoration(id, Some(member), Decoration::Offset);
            let offset = offset.or(whole.size.checked_next_multiple_of(align)).unwrap_or(u32::MAX);
            let row_major = self.index.decorations(id, Some(member), Decoration::RowMajor).next().is_some();
            let stride =
                self.index.decoration(id, Some(member), Decoration::MatrixStride).filter(|_| ty.holds_matrix());
            if stride.is_some_and(|stride| !(1..1 << 28).contains(&stride)) {
                return Err(inst.malformed("has a matrix with an impossible stride"));
            }
            let matrix = stride.map(|stride| MatrixLayout { stride, row_major });
            let shape = ty.shape(matrix);
            let end = offset.saturating_add(if matrix.is_some() { shape.size } else { ty.size.max(shape.size) });
            members.push(Member { name: self.index.owned_name(id, Some(member)), offset, shape });
            fields.push(Field {
                ty: ty.clone(),
                offset,
                first_part: whole.parts,
                matrix,
                marks: self.marks(id, Some(member)),
            });
            (whole.size, whole.align) = (whole.size.max(end), whole.align.max(align));
            (whole.parts, whole.members) = (whole.parts.saturating_add(ty.parts), whole.members + ty.members);
            whole.depth = whole.depth.max(ty.depth + 1);
        }
        whole.size = whole.natural_stride();
        Error::check_limit("a struct's size in bytes", whole.size as usize, u32::MAX as usize - 1)?;
        let shape = Shape::padded_structure(self.index.owned_name(id, None), members, whole.size);
        Ok(Ty { kind: Kind::Struct { id, fields, shape }, ..whole })
    }

    fn pointer_type(&self, inst: &Instruction) -> Result<Ty> {
        let class = inst.enumerant(1, StorageClass::from_u32)?;
        let pointee = (inst.op == Op::TypePointer).then(|| inst.word(2)).transpose()?;
        let stride = self.index.decoration(inst.word(0)?, None, Decoration::ArrayStride).filter(|&stride| stride > 0);
        let stored = self.address_scalar();
        Ok(Ty::leaf(Kind::Pointer { class, pointee, stride, stored }, stored.bytes(), 1))
    }

    /// The integer that holds a pointer.
    pub fn address_scalar(&self) -> Scalar {
        if self.index.addressing == AddressingModel::Physical32 { Scalar::I32 } else { Scalar::I64 }
    }

    fn opaque_type(&mut self, inst: &Instruction) -> Result<Ty> {
        let is_matrix = inst.op == Op::TypeCooperativeMatrixNV;
        if inst.op == Op::TypeEvent {
            // Every asynchronous copy is done by the time that it is waited for, so an event carries nothing.
            return Ok(Ty::leaf(Kind::Scalar { scalar: Scalar::I32, stored: Scalar::I32, signed: false }, 4, 1));
        }
        if self.is_kernel && !is_matrix {
            return Err(unsupported(inst, "Kernel modules cannot use pipes or device-side enqueue"));
        }
        if !is_matrix && !matches!(inst.op, Op::TypeTensorLayoutNV | Op::TypeTensorViewNV | Op::TypeRayQueryKHR) {
            return Err(unsupported(
                inst,
                "it belongs to another stage, or to an extension that we do not pass through",
            ));
        }
        let (mut operands, mut component) = (Vec::new(), None);
        for (at, kind) in (0..inst.operands.len()).zip(grammar::word_kinds(grammar::operands(inst.op))).skip(1) {
            let word = inst.word(at)?;
            operands.push(match (grammar::is_id(kind), self.types.get(word)) {
                (false, _) => OpaqueOperand::Literal(word),
                (true, None) if self.visible_part(word).is_some_and(|part| self.b.ty(part) == Type::BOOL) => {
                    OpaqueOperand::Boolean(self.constant_at(inst, at)? != 0)
                }
                (true, None) => OpaqueOperand::Constant(self.constant_at(inst, at)?),
                (true, Some(ty)) => {
                    let ty = component.insert(ty.clone()?);
                    OpaqueOperand::Type(ty.declared().ok_or_else(|| inst.malformed("is made of an aggregate"))?)
                }
            });
        }
        let ty = self.b.program.opaque_types.push(Opaque { opcode: inst.op, result: None, operands });
        let depth = component.as_ref().map_or(0, |inner| inner.depth + 1);
        let component = component.filter(|_| is_matrix);
        let kind = ShapeKind::Opaque { ty, component: component.as_ref().map(|component| component.shape(None)) };
        let shape = Shape::new(kind, OPAQUE_BYTES);
        Ok(Ty { depth, ..Ty::leaf(Kind::Opaque { shape, component }, OPAQUE_BYTES, 1) })
    }
}

/// Refuses an instruction outside any function.
pub fn unsupported(inst: &Instruction, reason: &str) -> Error {
    Error::unsupported(format!("Op{:?} (word {})", inst.op, inst.offset), reason, None)
}
