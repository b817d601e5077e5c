//! `SPV_KHR_cooperative_matrix`. The WGSL reader shares the types and the accesses.

use std::rc::Rc;

use spirv::{CooperativeMatrixLayout, CooperativeMatrixOperands, CooperativeMatrixUse, Decoration, Op as Spv, Scope};

use super::Reader;
use super::access::Place;
use super::types::{Kind, Ty, unsupported};
use super::values::Val;
use crate::ir::{
    AccessFlags, Alu, Bound, Builder, MatrixAccess, MatrixOp, MatrixType, Op, Program, Scalar, Type, Value,
};
use crate::spv::{Instruction, grammar};
use crate::{Error, Result, limits};

/// The type of a matrix of `component`s.
pub fn matrix_type(program: &mut Program, matrix: MatrixType, component: Rc<Ty>) -> Ty {
    let shape = program.matrix_shape(matrix);
    let (size, align) = (shape.size, component.align);
    Ty { align, depth: 1, ..Ty::leaf(Kind::Opaque { shape, component: Some(component) }, size, 1) }
}

/// Where a load or a store finds its matrix.
pub struct Elements {
    array: Value,
    first: Value,
    element: Type,
    pitch: u32,
    bound: Bound,
}

impl Elements {
    /// From `pointer` on, where only the variable bounds them.
    pub fn at(b: &mut Builder, pointer: Value, mut pointee: &Ty) -> Option<Self> {
        while let Kind::Array { element, .. } = &pointee.kind {
            pointee = element;
        }
        let (element, pitch) = (number(pointee)?, pointee.natural_stride());
        Some(Self { array: pointer, first: b.u32(0), element, pitch, bound: Bound::Variable })
    }

    /// From the element at `indices` on, in the array `ty` that `array` points at. Arrays of arrays count as one.
    pub fn in_array(b: &mut Builder, array: Value, mut ty: &Ty, indices: &[Value], ends_buffer: bool) -> Option<Self> {
        let mut levels = Vec::new();
        for &index in indices {
            let Kind::Array { element, length, stride } = &ty.kind else { return None };
            levels.push((saturated(b, index)?, *length, *stride));
            ty = element;
        }
        let (&(mut first, _, pitch), &(_, length, outer_stride)) = levels.last().zip(levels.first())?;
        if levels.len() > 1 {
            let mut inside = b.bool(true);
            first = b.u32(0);
            for &(index, length, stride) in &levels {
                let limit = length.unwrap_or(u32::MAX / stride);
                inside = b.formula([inside, index], |[inside, index]| inside & index.lt(limit));
                first = b.formula([first, index], |[first, index]| first + index * (stride / pitch));
            }
            first = b.formula([first, inside], |[first, inside]| inside.select(first, u32::MAX));
        }
        let length = length.filter(|&length| length > 1 || !ends_buffer);
        let bound = length.map_or(Bound::Tail, |length| Bound::Array(length * (outer_stride / pitch)));
        Some(Self { array, first, element: number(ty)?, pitch, bound })
    }

    /// Loads a matrix of type `ty`, or stores `stored`.
    pub fn access(
        self,
        b: &mut Builder,
        (stride, column_major): (Value, bool),
        flags: AccessFlags,
        ty: Type,
        stored: Option<Value>,
    ) -> Option<Value> {
        let Self { array, first, element, pitch, bound } = self;
        let id = b.program.matrices.accesses.push(MatrixAccess { element, pitch, bound, column_major, flags });
        let op = if stored.is_some() { MatrixOp::Store(id) } else { MatrixOp::Load(id) };
        let operands: Vec<Value> = [array, first, saturated(b, stride)?].into_iter().chain(stored).collect();
        Some(b.emit(Op::Matrix(op), ty, &operands))
    }
}

/// Whether the elements of `outer` are arrays with no room between them.
pub fn is_dense(outer: &Ty) -> bool {
    matches!(&outer.kind, Kind::Array { element, stride, .. }
        if matches!(element.kind, Kind::Array { .. }) && element.size == *stride)
}

fn number(ty: &Ty) -> Option<Type> {
    ty.single().filter(|ty| ty.scalar() != Scalar::Bool)
}

/// Any integer as 32 bits. One that is out of range stays so.
fn saturated(b: &mut Builder, index: Value) -> Option<Value> {
    let capped = match b.ty(index) {
        Type::I64 => b.with_constant(Builder::umin, index, u32::MAX.into()),
        Type::Data(scalar, 1) if scalar.is_int() => index,
        _ => return None,
    };
    Some(b.resize(capped, Scalar::I32))
}

/// The pointer to one of the invocation's own components of the matrix that lies at `place`.
fn component(b: &mut Builder, place: Place, ty: Type, index: Value) -> Option<Place> {
    let (Type::Opaque(opaque), matrix) = (ty, b.program.matrix(ty)?) else { return None };
    let index = saturated(b, index)?;
    let index = b.emit(Op::Matrix(MatrixOp::Index(opaque)), Type::I32, &[index]);
    Some(place.offset(b, index, matrix.component.bytes(), Bound::Array(matrix.components())))
}

impl Reader<'_, '_> {
    pub fn read_matrix_type(&mut self, inst: &Instruction) -> Result<Ty> {
        let declared = self.type_at(inst, 1)?;
        let (Kind::Scalar { scalar: component, signed, .. }, Some(_)) = (&declared.kind, number(&declared)) else {
            return Err(inst.malformed("has components that are not numbers"));
        };
        let scope = Scope::from_u32(self.constant_at(inst, 2)?);
        let scope = scope.filter(|scope| matches!(scope, Scope::Subgroup | Scope::Workgroup));
        let scope = scope.ok_or_else(|| unsupported(inst, "only a subgroup or a workgroup can hold a matrix"))?;
        let (rows, columns) = (self.constant_at(inst, 3)?, self.constant_at(inst, 4)?);
        let role = CooperativeMatrixUse::from_u32(self.constant_at(inst, 5)?).filter(|_| rows > 0 && columns > 0);
        let role = role.ok_or_else(|| inst.malformed("has no rows, no columns or an unknown use"))?;
        let what = "the number of rows or columns of a cooperative matrix";
        Error::check_limit(what, rows.max(columns) as usize, limits::MATRIX_ORDER)?;
        let matrix = MatrixType { component: *component, signed: *signed, scope, rows, columns, role };
        Ok(matrix_type(self.b.program, matrix, declared.clone()))
    }

    pub fn matrix_of(&self, ty: &Ty) -> Option<MatrixType> {
        self.b.program.matrix(ty.single()?)
    }

    /// Reads an instruction that gives a matrix or looks into one. `None` for any other.
    pub fn matrix_value(&mut self, inst: &Instruction) -> Result<Option<Val>> {
        if grammar::result_position(inst.op) != Some(1) {
            return Ok(None);
        }
        let result = self.type_at(inst, 0)?;
        let (op, operands) = match (inst.op, self.matrix_of(&result)) {
            (Spv::CooperativeMatrixLoadKHR, _) => {
                let value = self.matrix_access(inst, 2, 3, result.single().unwrap_or(Type::Void), None)?;
                return self.typed(inst, result, [value].into()).map(Some);
            }
            (Spv::CompositeExtract, _) => return self.matrix_component(inst, 2, None),
            (Spv::CompositeInsert, _) => return self.matrix_component(inst, 3, Some(2)),
            (Spv::CooperativeMatrixLengthKHR, _) => match self.type_at(inst, 2)?.single() {
                Some(ty @ Type::Opaque(opaque)) if self.b.program.matrix(ty).is_some() => (MatrixOp::Length(opaque), 0),
                _ => return Err(inst.malformed("needs the type of a cooperative matrix")),
            },
            (Spv::CooperativeMatrixMulAddKHR, _) => {
                let flags = CooperativeMatrixOperands::from_bits(inst.optional(5).unwrap_or(0));
                (MatrixOp::MulAdd(flags.ok_or_else(|| self.unsupported("it has operands that are unknown"))?), 3)
            }
            (Spv::MatrixTimesScalar, Some(_)) => (MatrixOp::Scale, 2),
            (opcode, Some(made)) => match Alu::from_spirv(opcode).filter(|&op| MatrixOp::has_each(op)) {
                // NVIDIA's conversions from one use to another pass through.
                Some(op) if self.has_role(inst, made.role)? => (MatrixOp::Each(op), op.operands().len()),
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        let id = inst.word(1)?;
        if self.index.has(id, Decoration::FPRoundingMode) {
            return Err(self.unsupported("a conversion of a cooperative matrix cannot choose its rounding"));
        }
        let mut operands = (2..2 + operands).map(|at| self.single_at(inst, at)).collect::<Result<Vec<_>>>()?;
        match (op, self.matrix_of(&result)) {
            (MatrixOp::Each(Alu::FConvert), Some(made)) if self.saturates(id) => {
                let clamp = Op::Matrix(MatrixOp::ClampToFinite(made.component));
                operands[0] = self.b.emit(clamp, self.b.ty(operands[0]), &operands);
            }
            // These saturate anyway.
            (MatrixOp::Each(Alu::ConvertFToU | Alu::ConvertFToS), _) => {}
            _ if self.saturates(id) => return Err(self.unsupported("only a matrix of floats can saturate")),
            _ => {}
        }
        let value = self.b.emit(Op::Matrix(op), result.single().unwrap_or(Type::Void), &operands);
        if let Some(float) = self.matrix_of(&result).map(|made| made.component).filter(|it| it.is_float()) {
            let (exact, specials) = (self.is_exact(id, Some(float)), self.specials(id, float));
            self.b.program.edit(value, |inst| (inst.exact, inst.specials) = (exact, specials));
        }
        self.typed(inst, result, [value].into()).map(Some)
    }

    fn has_role(&mut self, inst: &Instruction, role: CooperativeMatrixUse) -> Result<bool> {
        let operand = self.value_at(inst, 2)?;
        Ok(self.matrix_of(&operand.ty).is_none_or(|matrix| matrix.role == role))
    }

    pub fn matrix_splat(&mut self, inst: &Instruction, ty: Rc<Ty>, constituents: &[u32]) -> Result<Val> {
        let &[id] = constituents else { return Err(inst.malformed("needs one component to fill its matrix with")) };
        let scalar = self.value(inst, id)?;
        let value = self.b.emit(Op::Matrix(MatrixOp::Splat), ty.single().unwrap_or(Type::Void), &scalar.parts);
        self.typed(inst, ty, [value].into())
    }

    pub fn matrix_store(&mut self, inst: &Instruction) -> Result<()> {
        let matrix = self.single_at(inst, 1)?;
        self.matrix_access(inst, 0, 2, Type::Void, Some(matrix)).map(drop)
    }

    fn matrix_access(
        &mut self,
        inst: &Instruction,
        pointer_at: usize,
        layout_at: usize,
        result: Type,
        stored: Option<Value>,
    ) -> Result<Value> {
        let column_major = match CooperativeMatrixLayout::from_u32(self.constant_at(inst, layout_at)?) {
            Some(CooperativeMatrixLayout::RowMajorKHR) => false,
            Some(CooperativeMatrixLayout::ColumnMajorKHR) => true,
            _ => return Err(self.unsupported("its layout is neither row-major nor column-major")),
        };
        let (pointer, stride) = (self.pointer_at(inst, pointer_at)?, self.single_at(inst, layout_at + 1)?);
        let (flags, _) = self.access_flags(inst, layout_at + 2, &pointer)?;
        let flags = Place::new(pointer.parts[0], pointer.view, flags).flags();
        let elements = match self.indexed_elements(inst.word(pointer_at)?, &pointer)? {
            Some(elements) => Some(elements),
            None => {
                // Through an untyped pointer, the elements are the matrix's own components.
                let own = self.type_at(&self.matrix_definition(inst, stored)?, 0)?;
                let component = if let Kind::Opaque { component, .. } = &own.kind { component.clone() } else { None };
                let pointee = self.pointee(inst, &pointer.ty).ok().or(component);
                pointee.and_then(|pointee| Elements::at(&mut self.b, pointer.parts[0], &pointee))
            }
        };
        let value = elements.and_then(|it| it.access(&mut self.b, (stride, column_major), flags, result, stored));
        value.ok_or_else(|| inst.malformed("needs a pointer to scalars or vectors, and an integer for its stride"))
    }

    /// The instruction whose result is the matrix that `access` moves.
    fn matrix_definition<'i>(&'i self, access: &Instruction<'i>, stored: Option<Value>) -> Result<Instruction<'i>> {
        match stored {
            None => Ok(*access),
            Some(_) => self.index.definition(access.word(1)?).ok_or_else(|| access.malformed("has no matrix")),
        }
    }

    /// If the pointer `id` is an access chain that ends in an array: that array, and the place in it.
    fn indexed_elements(&mut self, id: u32, pointer: &Val) -> Result<Option<Elements>> {
        let is_chain = |inst: &Instruction| matches!(inst.op, Spv::AccessChain | Spv::InBoundsAccessChain);
        let Some(chain) = self.index.definition(id).filter(is_chain).filter(|_| !pointer.view.cast) else {
            return Ok(None);
        };
        let base = self.value_at(&chain, 2)?;
        let (mut ty, mut outermost, mut continues) = (self.pointee(&chain, &base.ty)?, None, false);
        for at in 3..chain.operands.len() {
            let inner = match &ty.kind {
                Kind::Array { element, .. } => {
                    outermost = outermost.filter(|_| continues).or_else(|| Some((at, ty.clone())));
                    element.clone()
                }
                Kind::Struct { fields, .. } => {
                    outermost = None;
                    let field = fields.get(self.constant_at(&chain, at)? as usize);
                    field.ok_or_else(|| chain.malformed("names no member"))?.ty.clone()
                }
                _ => return Ok(None),
            };
            (continues, ty) = (is_dense(&ty), inner);
        }
        let Some((start, ty)) = outermost else { return Ok(None) };
        let array = self.access_chain(&Instruction { operands: &chain.operands[..start], ..chain })?;
        let indices = (start..chain.operands.len()).map(|at| self.single_at(&chain, at)).collect::<Result<Vec<_>>>()?;
        Ok(Elements::in_array(&mut self.b, array.parts[0], &ty, &indices, array.view.ends_buffer))
    }

    /// The step of an access chain from a matrix to a component.
    pub fn step_into_matrix(&mut self, inst: &Instruction, at: usize, place: Place, ty: &Ty) -> Result<Place> {
        let index = self.single_at(inst, at)?;
        let place = ty.single().and_then(|ty| component(&mut self.b, place, ty, index));
        place.ok_or_else(|| inst.malformed("has an index that is not an integer"))
    }

    /// Extracts or inserts through a copy in memory, if the last index leads into a matrix.
    fn matrix_component(
        &mut self,
        inst: &Instruction,
        whole_at: usize,
        object_at: Option<usize>,
    ) -> Result<Option<Val>> {
        let (Some((&last, path)), Some(source)) =
            (inst.rest(whole_at + 1).split_last(), self.index.definition(inst.word(whole_at)?))
        else {
            return Ok(None);
        };
        let Ok(whole_ty) = self.type_at(&source, 0) else { return Ok(None) };
        let Some((part, ty)) = descend(&whole_ty, path) else { return Ok(None) };
        let (Some(matrix), Some(opaque)) = (self.matrix_of(ty), ty.single()) else { return Ok(None) };

        let mut whole = self.value_at(inst, whole_at)?;
        let (copy, index) = (self.temporary(ty)?, self.b.u32(last));
        let (copy, flags) = (self.whole_variable(copy), AccessFlags::default());
        self.b.emit(Op::Store(flags), Type::Void, &[copy.pointer, whole.parts[part]]);
        let Some(Place { pointer, .. }) = component(&mut self.b, copy, opaque, index) else { return Ok(None) };
        match object_at.map(|at| self.single_at(inst, at)).transpose()? {
            None => whole.parts = [self.b.emit(Op::Load(flags), matrix.component.into(), &[pointer])].into(),
            Some(object) if self.b.ty(object) == matrix.component.into() => {
                self.b.emit(Op::Store(flags), Type::Void, &[pointer, object]);
                whole.parts[part] = self.b.emit(Op::Load(flags), opaque, &[copy.pointer]);
            }
            Some(_) => return Err(inst.malformed("inserts an object of the wrong type")),
        }
        self.typed(inst, self.type_at(inst, 0)?, whole.parts).map(Some)
    }
}

/// The first part and the type of what literal indices lead to in structs and arrays.
fn descend<'t>(whole: &'t Ty, path: &[u32]) -> Option<(usize, &'t Ty)> {
    path.iter().try_fold((0usize, whole), |(part, ty), &index| match &ty.kind {
        Kind::Struct { fields, .. } => {
            fields.get(index as usize).map(|field| (part.saturating_add(field.first_part), &*field.ty))
        }
        Kind::Array { element, length: Some(length), .. } if index < *length => {
            Some((part.saturating_add(element.parts.saturating_mul(index as usize)), &**element))
        }
        _ => None,
    })
}
