//! Cooperative matrices: their types, and the operations on them.
//!
//! The invocations of a subgroup, or of a workgroup, hold such a matrix together, and must all run each operation with
//! the same operands. Each holds some of its components, and only the target knows which. So its type is opaque, and a
//! private variable gives it the room of all its components.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use spirv::{CooperativeMatrixOperands, CooperativeMatrixUse, Scope};

use super::arena::key;
use super::op::Class;
use super::{
    AccessFlags, Alu, Arena, Bound, Opaque, OpaqueOperand, OpaqueType, Program, Scalar, Shape, ShapeKind, Type,
};

key! {
    /// An index into [`Matrices::accesses`].
    MatrixAccessId
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MatrixType {
    pub component: Scalar,
    /// As declared. As everywhere, the operation decides what a sign means.
    pub signed: bool,
    /// `Subgroup` or `Workgroup`.
    pub scope: Scope,
    pub rows: u32,
    pub columns: u32,
    pub role: CooperativeMatrixUse,
}

/// How a matrix lies in an array. Its *lines* are its rows, or its columns if it is column-major. Line `i` starts at
/// element `first + i * stride`, an exact unsigned sum, and its components follow each other whatever the elements are.
#[derive(Clone, Copy, Debug)]
pub struct MatrixAccess {
    /// The scalar or vector that the array is declared to hold.
    pub element: Type,
    /// The bytes from one element to the next.
    pub pitch: u32,
    /// Each component that lies beyond this strays on its own.
    pub bound: Bound,
    pub column_major: bool,
    pub flags: AccessFlags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MatrixOp {
    /// `[array, first, stride]`: a pointer to the array's first element, and two 32-bit numbers of elements.
    Load(MatrixAccessId),
    /// `[array, first, stride, matrix]`.
    Store(MatrixAccessId),
    /// `[a, b, c]`: the matrix product of `a` and `b`, plus `c`. The flags say which integers are signed, and whether
    /// the last addition saturates.
    MulAdd(CooperativeMatrixOperands),
    /// `[scalar]`: the matrix with that in every component.
    Splat,
    /// `[matrices]`: arithmetic or a conversion, component by component.
    Each(Alu),
    /// `[matrix]`: each float brought within the finite range of this narrower one, so that a conversion to it saturates.
    ClampToFinite(Scalar),
    /// `[matrix, scalar]`: each component times the scalar.
    Scale,
    /// How many components of such a matrix this invocation holds.
    Length(OpaqueType),
    /// `[index]`: the same number, as the index of the one `Offset` that leads from such a matrix to a component. That
    /// strays from the matrix's `Length` on.
    Index(OpaqueType),
}

/// What a program knows of its matrices.
#[derive(Clone, Debug, Default)]
pub struct Matrices {
    shapes: FxHashMap<MatrixType, Arc<Shape>>,
    types: FxHashMap<OpaqueType, MatrixType>,
    pub accesses: Arena<MatrixAccessId, MatrixAccess>,
}

impl Matrices {
    /// Whether the module declares no matrix.
    pub fn is_empty(&self) -> bool {
        self.types.is_empty()
    }
}

impl MatrixType {
    pub fn components(self) -> u32 {
        self.rows * self.columns
    }

    pub fn component_shape(self) -> Arc<Shape> {
        Shape::data(self.component.into(), self.signed)
    }

    /// Whether the two differ at most in their components.
    pub fn is_like(self, other: Self) -> bool {
        Self { component: other.component, signed: other.signed, ..self } == other
    }
}

impl Program {
    /// The shape of such a matrix. Equal matrices have one type.
    pub fn matrix_shape(&mut self, matrix: MatrixType) -> Arc<Shape> {
        if let Some(shape) = self.matrices.shapes.get(&matrix) {
            return shape.clone();
        }
        let numbers = [matrix.scope as u32, matrix.rows, matrix.columns, matrix.role as u32];
        let mut operands = vec![OpaqueOperand::Type(matrix.component_shape())];
        operands.extend(numbers.map(OpaqueOperand::Constant));
        let ty = self.opaque_types.push(Opaque { opcode: spirv::Op::TypeCooperativeMatrixKHR, result: None, operands });
        let kind = ShapeKind::Opaque { ty, component: Some(matrix.component_shape()) };
        let shape = Shape::new(kind, matrix.components() * matrix.component.bytes());
        self.matrices.types.insert(ty, matrix);
        self.matrices.shapes.insert(matrix, shape.clone());
        shape
    }

    /// The matrix that a value of this type is, if it is one.
    pub fn matrix(&self, ty: Type) -> Option<MatrixType> {
        let Type::Opaque(ty) = ty else { return None };
        self.matrices.types.get(&ty).copied()
    }
}

impl MatrixOp {
    /// Whether [`MatrixOp::Each`] can apply `op`.
    pub fn has_each(op: Alu) -> bool {
        use Alu::*;
        matches!(op, FAdd | FSub | FMul | FDiv | FNegate | IAdd | ISub | IMul | UDiv | SDiv | SNegate | Bitcast)
            || matches!(op, FConvert | UConvert | SConvert | ConvertFToU | ConvertFToS | ConvertUToF | ConvertSToF)
    }

    /// Its name, and those of its operands.
    pub fn spelling(self) -> (&'static str, &'static [&'static str]) {
        match self {
            Self::Load(_) => ("matrix_load", &["array", "first", "stride"]),
            Self::Store(_) => ("matrix_store", &["array", "first", "stride", "matrix"]),
            Self::MulAdd(_) => ("matrix_mul_add", &["a", "b", "c"]),
            Self::Splat => ("matrix_splat", &["scalar"]),
            Self::Each(op) => (op.name(), op.operands()),
            Self::ClampToFinite(_) => ("matrix_clamp_to_finite", &["matrix"]),
            Self::Scale => ("matrix_scale", &["matrix", "scalar"]),
            Self::Length(_) => ("matrix_length", &[]),
            Self::Index(_) => ("matrix_index", &["index"]),
        }
    }

    /// Whether it takes operands of these types and gives that result.
    pub fn admits(self, program: &Program, result: Type, operands: &[Type]) -> bool {
        const PLACE: [Type; 3] = [Type::Pointer, Type::I32, Type::I32];
        let matrix = |ty: &Type| program.matrix(*ty);
        match (self, matrix(&result)) {
            (Self::Load(_), Some(_)) => operands == PLACE,
            (Self::Store(_), _) => {
                result == Type::Void
                    && matches!(operands, [place @ .., last] if place == PLACE && matrix(last).is_some())
            }
            (Self::MulAdd(_), Some(result)) => {
                matches!(operands.iter().map(matrix).collect::<Vec<_>>()[..], [Some(a), Some(b), Some(c)]
                    if multiplies(a, b, c, result))
            }
            (Self::Splat, Some(made)) => operands == [made.component.into()],
            (Self::Each(op), Some(made)) => {
                let component = |ty| matrix(ty).filter(|it| it.is_like(made)).map(|it| Type::from(it.component));
                let components: Option<Vec<Type>> = operands.iter().map(component).collect();
                Self::has_each(op) && components.is_some_and(|types| op.admits(made.component.into(), &types))
            }
            (Self::ClampToFinite(to), Some(made)) => operands == [result] && made.component.is_float() && to.is_float(),
            (Self::Scale, Some(made)) => operands == [result, made.component.into()],
            (Self::Length(_), _) => result == Type::I32 && operands.is_empty(),
            (Self::Index(_), _) => result == Type::I32 && operands == [Type::I32],
            (_, None) => false,
        }
    }
}

fn multiplies(a: MatrixType, b: MatrixType, c: MatrixType, result: MatrixType) -> bool {
    use CooperativeMatrixUse::{MatrixAKHR, MatrixAccumulatorKHR, MatrixBKHR};
    let all = [a, b, c, result];
    let are_all = |class: Class| all.iter().all(|matrix| class.holds(matrix.component.into()));
    [a.role, b.role, c.role] == [MatrixAKHR, MatrixBKHR, MatrixAccumulatorKHR]
        && [a.rows, a.columns, b.columns] == [c.rows, b.rows, c.columns]
        && all.iter().all(|matrix| matrix.scope == c.scope)
        && c.is_like(result)
        && (are_all(Class::Int) || are_all(Class::Float))
}
