//! Takes an instruction's operands apart, checks what a formula may assume of them, and puts its result together.

use smallvec::SmallVec;

use super::{Call, Expansion, Fault, Operand};
use crate::formulas::{Emitter, Expr};
use crate::ir::{AccessFlags, Bound, Op, Scalar, Type};

/// The parts, or the scalars, of one SPIR-V value.
pub type Exprs<'e> = SmallVec<[Expr<'e>; 4]>;

/// What an operand's scalars must be.
pub type Kind = fn(Scalar) -> bool;
pub const INT: Kind = Scalar::is_int;
pub const FLOAT: Kind = Scalar::is_float;
pub const BOOL: Kind = |scalar| scalar == Scalar::Bool;
pub const NUMBER: Kind = |scalar| scalar != Scalar::Bool;

pub fn require(condition: bool) -> Result<(), Fault> {
    if condition { Ok(()) } else { Err(Fault::IllTyped) }
}

pub fn values<'e>(parts: impl IntoIterator<Item = Expr<'e>>) -> Expansion {
    Ok(parts.into_iter().map(|part| part.value).collect())
}

pub fn scalars<'e>(parts: &[Expr<'e>]) -> Exprs<'e> {
    parts.iter().flat_map(|part| part.lanes()).collect()
}

pub struct Args<'a, 'e> {
    pub emitter: Emitter<'e>,
    pub call: &'a Call<'a>,
}

impl<'e> Args<'_, 'e> {
    fn operand(&self, index: usize) -> Result<&Operand, Fault> {
        self.call.operands.get(index).ok_or(Fault::IllTyped)
    }

    /// An operand's parts: at least one, all of one type.
    pub fn parts(&self, index: usize, kind: Kind) -> Result<Exprs<'e>, Fault> {
        let parts: Exprs = self.operand(index)?.parts.iter().map(|&part| self.emitter.expr(part)).collect();
        let ty = parts.first().ok_or(Fault::IllTyped)?.ty();
        require(ty.data().is_some() && kind(ty.scalar()) && parts.iter().all(|part| part.ty() == ty))?;
        Ok(parts)
    }

    /// The parts of each operand, of which there are no others.
    pub fn all<const N: usize>(&self, kinds: [Kind; N]) -> Result<[Exprs<'e>; N], Fault> {
        require(self.call.operands.len() == N)?;
        self.leading(kinds)
    }

    /// The parts of each of the first operands.
    pub fn leading<const N: usize>(&self, kinds: [Kind; N]) -> Result<[Exprs<'e>; N], Fault> {
        let mut all = std::array::from_fn(|_| Exprs::new());
        for (index, kind) in kinds.into_iter().enumerate() {
            all[index] = self.parts(index, kind)?;
        }
        Ok(all)
    }

    /// Operands that are each one part, all of one float type.
    pub fn float_vectors<const N: usize>(&self) -> Result<[Expr<'e>; N], Fault> {
        let all = self.all([FLOAT; N])?;
        require(all.iter().all(|parts| parts.len() == 1 && parts[0].ty() == all[0][0].ty()))?;
        Ok(all.map(|parts| parts[0]))
    }

    /// The scalar of the result's last part.
    pub fn result(&self, kind: Kind) -> Result<Scalar, Fault> {
        let scalar = self.call.result.last().and_then(|ty| ty.data()).map(|(scalar, _)| scalar);
        scalar.filter(|&scalar| kind(scalar)).ok_or(Fault::IllTyped)
    }

    /// Applies `formula` to each part of the first operands. A scalar operand stands for itself in every lane.
    pub fn zip<const N: usize, R>(
        &self,
        kinds: [Kind; N],
        formula: impl Fn([Expr<'e>; N]) -> R,
    ) -> Result<SmallVec<[R; 4]>, Fault> {
        self.zip_erased(kinds, &formula)
    }

    /// One copy of this serves every formula, of which there are more than a hundred.
    #[inline(never)]
    fn zip_erased<const N: usize, R>(
        &self,
        kinds: [Kind; N],
        formula: &dyn Fn([Expr<'e>; N]) -> R,
    ) -> Result<SmallVec<[R; 4]>, Fault> {
        let all = self.leading(kinds)?;
        let size = |parts: &Exprs| (parts.len(), parts[0].ty().lanes());
        let widest = all.iter().max_by_key(|parts| size(parts)).ok_or(Fault::IllTyped)?;
        require(all.iter().all(|parts| [size(widest), (1, 1)].contains(&size(parts))))?;
        let part = |at: usize| formula(all.each_ref().map(|parts| parts[at % parts.len()].spread(widest[0])));
        Ok((0..widest.len()).map(part).collect())
    }

    /// A lane-wise instruction.
    pub fn map<const N: usize>(&self, kinds: [Kind; N], formula: impl Fn([Expr<'e>; N]) -> Expr<'e>) -> Expansion {
        self.map_erased(kinds, &formula)
    }

    #[inline(never)]
    fn map_erased<const N: usize>(&self, kinds: [Kind; N], formula: &dyn Fn([Expr<'e>; N]) -> Expr<'e>) -> Expansion {
        require(self.call.operands.len() == N)?;
        values(self.zip_erased(kinds, formula)?)
    }

    /// A lane-wise instruction on operands of one scalar type.
    pub fn alike<const N: usize>(&self, kind: Kind, formula: impl Fn([Expr<'e>; N]) -> Expr<'e>) -> Expansion {
        self.alike_erased(kind, &formula)
    }

    #[inline(never)]
    fn alike_erased<const N: usize>(&self, kind: Kind, formula: &dyn Fn([Expr<'e>; N]) -> Expr<'e>) -> Expansion {
        let all = self.all([kind; N])?;
        require(all.iter().all(|parts| parts[0].scalar() == all[0][0].scalar()))?;
        self.map_erased([kind; N], formula)
    }

    pub fn floats<const N: usize>(&self, formula: impl Fn([Expr<'e>; N]) -> Expr<'e>) -> Expansion {
        self.alike(FLOAT, formula)
    }

    pub fn ints<const N: usize>(&self, formula: impl Fn([Expr<'e>; N]) -> Expr<'e>) -> Expansion {
        self.alike(INT, formula)
    }

    /// A lane-wise instruction whose result is a struct of two.
    pub fn pair<const N: usize>(
        &self,
        kind: Kind,
        formula: impl Fn([Expr<'e>; N]) -> (Expr<'e>, Expr<'e>),
    ) -> Expansion {
        require(self.call.operands.len() == N)?;
        let (first, second): (Exprs, Exprs) = self.zip([kind; N], formula)?.into_iter().unzip();
        values(first.into_iter().chain(second))
    }

    /// A lane-wise instruction on floats that stores a second result through its last operand.
    pub fn pair_through_pointer<const N: usize>(
        &self,
        kind: Kind,
        formula: impl Fn([Expr<'e>; N]) -> (Expr<'e>, Expr<'e>),
    ) -> Expansion {
        let (pointer, scalar, lanes) = self.pointer(N)?;
        let (first, second): (Exprs, Exprs) = self.zip([FLOAT; N], formula)?.into_iter().unzip();
        require(kind(scalar) && second.len() * usize::from(second[0].ty().lanes()) == lanes.into())?;
        for (at, part) in second.into_iter().enumerate() {
            store(pointer, at as u32, if scalar.is_int() { part.extend(true, scalar) } else { part });
        }
        values(first)
    }

    /// A pointer operand, with the scalar and the lanes that it points at.
    pub fn pointer(&self, index: usize) -> Result<(Expr<'e>, Scalar, u8), Fault> {
        let operand = self.operand(index)?;
        match (&operand.parts[..], operand.pointee) {
            (&[pointer], Some((scalar, lanes))) => Ok((self.emitter.expr(pointer), scalar, lanes)),
            _ => Err(Fault::IllTyped),
        }
    }

    /// The result, from all of its scalars in order.
    pub fn gather(&self, mut lanes: &[Expr<'e>]) -> Expansion {
        require(self.call.result.iter().map(|ty| usize::from(ty.lanes())).sum::<usize>() == lanes.len())?;
        values(self.call.result.iter().map(|ty| {
            let (part, rest) = lanes.split_at(ty.lanes().into());
            lanes = rest;
            self.emitter.vector(part)
        }))
    }
}

/// `pointer` plus `index * stride` bytes.
pub fn advance<'e>(pointer: Expr<'e>, index: Expr<'e>, stride: u32) -> Expr<'e> {
    pointer.emitter.emit(Op::Offset { stride, bound: Bound::Variable }, Type::Pointer, &[pointer, index])
}

/// A pointer to the scalar at `index` from `pointer`, and the flags of an access that is aligned to that scalar.
pub fn scalar_at(pointer: Expr, index: u32, scalar: Scalar) -> (Expr, AccessFlags) {
    let flags = AccessFlags { align_log2: scalar.bytes().ilog2() as u8, ..AccessFlags::default() };
    let (step, index) =
        (Op::Offset { stride: scalar.bytes(), bound: Bound::Member }, pointer.emitter.constant(Type::I32, index));
    (pointer.emitter.emit(step, Type::Pointer, &[pointer, index]), flags)
}

/// Stores `value` from the scalar at `index` on.
pub fn store<'e>(pointer: Expr<'e>, index: u32, value: Expr<'e>) {
    let (pointer, flags) = scalar_at(pointer, index, value.scalar());
    pointer.emitter.emit(Op::Store(flags), Type::Void, &[pointer, value]);
}
