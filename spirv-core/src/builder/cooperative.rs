//! Cooperative matrices whose types are known at run time.

use spirv::{Capability, CooperativeMatrixLayout, CooperativeMatrixOperands, CooperativeMatrixUse, Op as Spv, Scope};

use super::state::State;
use super::types::{Kind, Ty};
use super::{Builder, Memory, Op, Pointer, Type, Value, mistake, require};
use crate::{Error, Result, ScalarType, limits};

/// The place of a cooperative matrix in the product `left × right + accumulator`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// The left factor, `A`.
    Left,
    /// The right factor, `B`.
    Right,
    /// The addend `C`, and the result.
    Accumulator,
}

/// How a cooperative matrix lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// The components of a row follow each other, and the stride leads from row to row.
    RowMajor,
    /// The components of a column follow each other, and the stride leads from column to column.
    ColumnMajor,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Dimensions {
    pub role: Role,
    pub rows: u32,
    pub columns: u32,
}

impl State {
    pub fn declare_cooperative(&mut self, component: Ty, Dimensions { role, rows, columns }: Dimensions) -> u32 {
        self.asm.require(Capability::CooperativeMatrixKHR);
        self.asm.extend("SPV_KHR_cooperative_matrix", None);
        let role = match role {
            Role::Left => CooperativeMatrixUse::MatrixAKHR,
            Role::Right => CooperativeMatrixUse::MatrixBKHR,
            Role::Accumulator => CooperativeMatrixUse::MatrixAccumulatorKHR,
        };
        let [scope, rows, columns, role] = [Scope::Subgroup as u32, rows, columns, role as u32].map(|it| self.word(it));
        self.unique(Spv::TypeCooperativeMatrixKHR, None, &[self.types[component].id, scope, rows, columns, role])
    }
}

impl Type<'_> {
    /// A matrix of this number that the invocations of a subgroup hold together. They must all run each operation on it,
    /// with the same operands.
    pub fn cooperative(self, role: Role, rows: u32, columns: u32) -> Result<Self> {
        let is_number = matches!(self.kind(), Kind::Scalar(scalar) if scalar != ScalarType::Bool);
        require(is_number && rows > 0 && columns > 0, || format!("no matrix has {rows} × {columns} of {self}"))?;
        let what = "the number of rows or columns of a cooperative matrix";
        Error::check_limit(what, rows.max(columns) as usize, limits::MATRIX_ORDER)?;
        self.builder.make_type(Kind::Cooperative(self.ty, Dimensions { role, rows, columns }))
    }

    fn as_cooperative(self) -> Result<(ScalarType, Dimensions)> {
        if let Kind::Cooperative(component, dimensions) = self.kind()
            && let Kind::Scalar(component) = self.sibling(component).kind()
        {
            return Ok((component, dimensions));
        }
        Err(mistake(format!("{self} is not a cooperative matrix")))
    }
}

impl Builder {
    /// The cooperative matrix with `component` everywhere.
    pub fn fill_matrix(&self, ty: Type<'_>, component: Value<'_>) -> Result<Value<'_>> {
        let ty = self.value_type(ty)?;
        let wanted = self.scalar_type(ty.as_cooperative()?.0);
        self.emit(Spv::CompositeConstruct, ty, &[self.id_as(component, wanted, "component")?])
    }

    /// How many components of such a cooperative matrix this invocation holds, as a `u32`. [`Pointer::at`] reaches them.
    pub fn matrix_length(&self, ty: Type<'_>) -> Result<Value<'_>> {
        let ty = self.value_type(ty)?;
        ty.as_cooperative()?;
        self.emit(Spv::CooperativeMatrixLengthKHR, self.scalar_type(ScalarType::U32), &[ty.id()])
    }
}

/// These take an array or a slice of scalars or vectors, in a storage buffer or in workgroup memory. `first` and
/// `stride` are `u32`s that count its elements, whatever the components of the matrix are.
impl<'b> Pointer<'b> {
    /// Reads a cooperative matrix.
    pub fn load_matrix(self, ty: Type<'_>, first: Value<'_>, stride: Value<'_>, order: Order) -> Result<Value<'b>> {
        let b = self.ty.builder;
        let ty = b.value_type(ty)?;
        ty.as_cooperative()?;
        let (element, [layout, stride]) = self.tile(first, stride, order)?;
        b.emit(Spv::CooperativeMatrixLoadKHR, ty, &[element.id()?, layout, stride])
    }

    /// Writes a cooperative matrix.
    pub fn store_matrix(self, first: Value<'_>, stride: Value<'_>, order: Order, matrix: Value<'_>) -> Result<()> {
        let b = self.ty.builder;
        let id = b.id_of(matrix)?;
        matrix.ty.as_cooperative()?;
        let (element, [layout, stride]) = self.tile(first, stride, order)?;
        let operands = [element.id_for_writing()?, id, layout, stride];
        b.state.borrow_mut().effect(Spv::CooperativeMatrixStoreKHR, &operands)
    }

    /// The first element, and the ids of the layout and of the stride.
    fn tile(self, first: Value<'_>, stride: Value<'_>, order: Order) -> Result<(Self, [u32; 2])> {
        let (b, memory) = (self.ty.builder, self.memory);
        let is_shared = matches!(memory, Memory::Storage | Memory::Workgroup);
        require(is_shared, || format!("a matrix moves to and from storage or workgroup memory, not {memory:?}"))?;
        let is_array = matches!(self.ty.kind(), Kind::Array(..) | Kind::Slice(_));
        let holds_numbers = is_array && self.ty.part(0)?.lanes().is_some_and(|(lane, _)| lane != ScalarType::Bool);
        require(holds_numbers, || format!("a matrix lies in an array of numbers or vectors, not in {}", self.ty))?;
        let word = b.scalar_type(ScalarType::U32);
        first.ty.expect(word, "first element")?;
        let stride = b.id_as(stride, word, "stride")?;
        let layout = match order {
            Order::RowMajor => CooperativeMatrixLayout::RowMajorKHR,
            Order::ColumnMajor => CooperativeMatrixLayout::ColumnMajorKHR,
        };
        let layout = b.state.borrow_mut().word(layout as u32);
        Ok((self.at(first)?, [layout, stride]))
    }
}

/// These take cooperative matrices.
impl Value<'_> {
    /// The matrix product of this and `right`, plus `addend`. Integers wrap.
    pub fn multiply_add(self, right: Value<'_>, addend: Value<'_>) -> Result<Self> {
        self.product(right, addend, CooperativeMatrixOperands::empty())
    }

    /// The same for integers, where the addition of `addend` saturates.
    pub fn saturating_multiply_add(self, right: Value<'_>, addend: Value<'_>) -> Result<Self> {
        require(!addend.ty.as_cooperative()?.0.is_float(), || format!("{} cannot saturate", addend.ty))?;
        self.product(right, addend, CooperativeMatrixOperands::SATURATING_ACCUMULATION_KHR)
    }

    fn product(self, right: Value<'_>, addend: Value<'_>, mut flags: CooperativeMatrixOperands) -> Result<Self> {
        use CooperativeMatrixOperands as Flags;
        let b = self.builder();
        let ids = [b.id_of(self)?, b.id_of(right)?, b.id_of(addend)?];
        let [(x, left), (y, other), (z, sum)] =
            [self.ty.as_cooperative()?, right.ty.as_cooperative()?, addend.ty.as_cooperative()?];
        let fits = [left.role, other.role, sum.role] == [Role::Left, Role::Right, Role::Accumulator]
            && [left.rows, left.columns, other.columns] == [sum.rows, other.rows, sum.columns]
            && [x.is_float(), y.is_float()] == [z.is_float(); 2];
        require(fits, || format!("{} times {} cannot be added to {}", self.ty, right.ty, addend.ty))?;
        flags.set(Flags::MATRIX_A_SIGNED_COMPONENTS_KHR, x.is_signed());
        flags.set(Flags::MATRIX_B_SIGNED_COMPONENTS_KHR, y.is_signed());
        flags.set(Flags::MATRIX_C_SIGNED_COMPONENTS_KHR | Flags::MATRIX_RESULT_SIGNED_COMPONENTS_KHR, z.is_signed());
        b.emit(Spv::CooperativeMatrixMulAddKHR, self.ty.sibling(addend.ty.ty), &[&ids[..], &[flags.bits()]].concat())
    }

    /// [`Op::Add`], [`Op::Sub`], [`Op::Mul`] or [`Op::Div`] with another matrix of this type, or [`Op::Neg`] with none,
    /// component by component.
    pub fn componentwise(self, op: Op, other: Option<Value<'_>>) -> Result<Self> {
        let (b, (component, _)) = (self.builder(), self.ty.as_cooperative()?);
        let (float, signed, unsigned) = match (op, other) {
            (Op::Add, Some(_)) => (Spv::FAdd, Spv::IAdd, Spv::IAdd),
            (Op::Sub, Some(_)) => (Spv::FSub, Spv::ISub, Spv::ISub),
            (Op::Mul, Some(_)) => (Spv::FMul, Spv::IMul, Spv::IMul),
            (Op::Div, Some(_)) => (Spv::FDiv, Spv::SDiv, Spv::UDiv),
            (Op::Neg, None) => (Spv::FNegate, Spv::SNegate, Spv::SNegate),
            _ => return Err(mistake(format!("{op:?} does not take these cooperative matrices"))),
        };
        let mut ids = vec![b.id_of(self)?];
        ids.extend(other.map(|other| b.id_as(other, self.ty, "operand")).transpose()?);
        let integer = if component.is_signed() { signed } else { unsigned };
        b.emit(if component.is_float() { float } else { integer }, self.ty, &ids)
    }

    /// Each component times `factor`.
    pub fn scale(self, factor: Value<'_>) -> Result<Self> {
        let b = self.builder();
        let component = b.scalar_type(self.ty.as_cooperative()?.0);
        b.emit(Spv::MatrixTimesScalar, self.ty, &[b.id_of(self)?, b.id_as(factor, component, "factor")?])
    }

    /// Converts each component as Rust's `as` does.
    pub fn convert_matrix(self, into: ScalarType) -> Result<Self> {
        let (b, (from, Dimensions { role, rows, columns })) = (self.builder(), self.ty.as_cooperative()?);
        let (id, to) = (b.id_of(self)?, b.scalar_type(into).cooperative(role, rows, columns)?);
        match super::value::conversion(from, into) {
            _ if from == into => Ok(self),
            Spv::UConvert if into.is_signed() => {
                self.convert_matrix(super::value::unsigned(into))?.convert_matrix(into)
            }
            op => b.emit(op, to, &[id]),
        }
    }
}
