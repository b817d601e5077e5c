//! Values whose types are known at run time: constants, aggregates and conversions.

use std::fmt;

use smallvec::{SmallVec, smallvec};
use spirv::{Decoration, Op as Spv};

use super::state::{Cursor, Home, OPERANDS, literal};
use super::types::{Kind, Ty};
use super::{Builder, Goldilocks, Memory, Op, Type, mistake, require};
use crate::{Error, Number, Result, ScalarType};

pub type Ids = SmallVec<[u32; 4]>;

/// A value whose type is known at run time. [`Value::typed`] and `From` lead to and from [`Val`](super::Val).
#[derive(Clone, Copy)]
pub struct Value<'b> {
    pub(super) ty: Type<'b>,
    pub(super) id: u32,
    pub(super) home: Home,
}

impl Builder {
    /// A constant of a scalar or [`Goldilocks`] type, or a vector with `number` in each lane.
    pub fn literal(&self, ty: Type<'_>, number: impl Into<Number>) -> Result<Value<'_>> {
        let (ty, number) = (self.value_type(ty)?, number.into());
        let (op, words) = match (ty.kind(), number) {
            (Kind::Vector(lane, count), _) => return self.literal(ty.sibling(lane), number)?.splat(count),
            (Kind::Goldilocks, Number::Int(value)) => {
                encode(ScalarType::U64, Number::Int(value.rem_euclid(Goldilocks::MODULUS.into())))?
            }
            (Kind::Scalar(scalar), _) => encode(scalar, number)?,
            _ => return Err(mistake(format!("{number} does not fit the type {ty}"))),
        };
        Ok(self.declare_constant(op, ty, &words))
    }

    /// The constant of any type whose scalars are all zero or false.
    pub fn zero(&self, ty: Type<'_>) -> Result<Value<'_>> {
        Ok(self.declare_constant(Spv::ConstantNull, self.value_type(ty)?, &[]))
    }

    /// A scalar that [`Options::spec`](crate::Options::spec) can set by its `id`.
    pub fn declare_spec_constant(
        &self,
        name: &str,
        id: u32,
        ty: ScalarType,
        default: impl Into<Number>,
    ) -> Result<Value<'_>> {
        let (name, (op, words)) = (literal(name)?, encode(ty, default.into())?);
        let op = match op {
            Spv::ConstantTrue => Spv::SpecConstantTrue,
            Spv::ConstantFalse => Spv::SpecConstantFalse,
            _ => Spv::SpecConstant,
        };
        let ty = self.scalar_type(ty);
        let (type_id, mut state) = (ty.id(), self.state.borrow_mut());
        require(state.interface.spec_ids.insert(id), || format!("two specialization constants have the id {id}"))?;
        let result = state.id();
        state.asm.globals.push(op, &[&[type_id, result], &words]);
        state.decorate(result, Decoration::SpecId, &[id]);
        state.asm.names.push(Spv::Name, &[&[result], &name]);
        Ok(Value { ty, id: result, home: Home::Global })
    }

    /// A vector, matrix, array or struct from all its parts. It is a constant if they all are.
    pub fn construct(&self, ty: Type<'_>, parts: &[Value<'_>]) -> Result<Value<'_>> {
        let ty = self.value_type(ty)?;
        Error::check_limit("the number of parts in one value", parts.len(), OPERANDS - 2)?;
        let complete = ty.parts().is_some_and(|count| count as usize == parts.len());
        require(complete, || format!("{ty} cannot be made of {} parts", parts.len()))?;
        let ids = parts.iter().zip(0..).map(|(&part, index)| self.id_as(part, ty.part(index)?, "part"));
        let ids: Ids = ids.collect::<Result<_>>()?;
        if parts.iter().all(|part| part.home == Home::Constant) {
            return Ok(self.declare_constant(Spv::ConstantComposite, ty, &ids));
        }
        self.emit(Spv::CompositeConstruct, ty, &ids)
    }

    fn declare_constant<'b>(&self, op: Spv, ty: Type<'b>, operands: &[u32]) -> Value<'b> {
        let type_id = ty.id();
        Value { ty, id: self.state.borrow_mut().unique(op, Some(type_id), operands), home: Home::Constant }
    }

    pub(super) fn emit<'b>(&self, op: Spv, ty: Type<'b>, operands: &[u32]) -> Result<Value<'b>> {
        let type_id = ty.id();
        let (id, home) = self.state.borrow_mut().compute(op, type_id, operands)?;
        Ok(Value { ty, id, home })
    }

    /// The id by which the current code names `value`.
    pub(super) fn id_of(&self, value: Value<'_>) -> Result<u32> {
        self.owns(value.ty.builder, "value")?;
        require(value.ty.ty != Ty::VOID, || "the value is left from an earlier mistake".into())?;
        let mut state = self.state.borrow_mut();
        state.check_visible(value.home, "value")?;
        if value.home == Home::Input { state.load_input(value.id) } else { Ok(value.id) }
    }

    pub(super) fn id_as(&self, value: Value<'_>, ty: Type<'_>, what: &str) -> Result<u32> {
        let id = self.id_of(value)?;
        value.ty.expect(ty, what).map(|()| id)
    }

    /// Stands for the result of a mistake that `finish` will report.
    pub(super) fn poison(&self) -> Value<'_> {
        Value { ty: Type { builder: self, ty: Ty::VOID }, id: 0, home: Home::Global }
    }
}

/// The instruction and the literal words of a scalar constant.
pub fn encode(scalar: ScalarType, number: Number) -> Result<(Spv, Ids)> {
    let bits = number.to_bits(scalar)?;
    Ok(match Number::from_bits(bits, scalar) {
        Number::Bool(true) => (Spv::ConstantTrue, Ids::new()),
        Number::Bool(false) => (Spv::ConstantFalse, Ids::new()),
        _ if scalar.size() == 8 => (Spv::Constant, smallvec![bits as u32, (bits >> 32) as u32]),
        // A narrow signed literal is sign-extended to a word.
        Number::Int(value) => (Spv::Constant, smallvec![value as u32]),
        Number::Float(_) => (Spv::Constant, smallvec![bits as u32]),
    })
}

impl<'b> Value<'b> {
    /// Its type.
    pub fn ty(self) -> Type<'b> {
        self.ty
    }

    pub(super) fn builder(self) -> &'b Builder {
        self.ty.builder
    }

    /// Gives the value a name in the module's debug information.
    pub fn named(self, name: &str) -> Result<Self> {
        let (id, name) = (self.builder().id_of(self)?, literal(name)?);
        let function = &mut self.builder().state.borrow_mut().function;
        if function.cursor != Cursor::Dead {
            function.names.push(Spv::Name, &[&[id], &name]);
        }
        Ok(self)
    }

    /// A vector with this scalar in each of its lanes.
    pub fn splat(self, lanes: u32) -> Result<Self> {
        self.builder().construct(self.ty.vector(lanes)?, &[self; 4][..lanes as usize])
    }

    /// The lane, column, element or member at `index`.
    pub fn part(self, index: u32) -> Result<Self> {
        let b = self.builder();
        b.emit(Spv::CompositeExtract, self.ty.part(index)?, &[b.id_of(self)?, index])
    }

    /// A copy with `part` as the lane, column, element or member at `index`.
    pub fn with_part(self, index: u32, part: Value<'_>) -> Result<Self> {
        let b = self.builder();
        b.emit(Spv::CompositeInsert, self.ty, &[b.id_as(part, self.ty.part(index)?, "part")?, b.id_of(self)?, index])
    }

    /// The lane, column or element at an integer that the kernel computes.
    pub fn at(self, index: Value<'_>) -> Result<Self> {
        let copy = self.builder().declare(Memory::Local, "", self.ty)?;
        let element = copy.at(index)?;
        copy.store(self)?;
        element.load()
    }

    /// A vector of the lanes with these numbers.
    pub fn swizzle(self, lanes: &[u32]) -> Result<Self> {
        require(matches!(self.ty.kind(), Kind::Vector(..)), || format!("{} is not a vector", self.ty))?;
        lanes.iter().try_for_each(|&lane| self.ty.part(lane).map(drop))?;
        let ty = self.ty.part(0)?.vector(lanes.len().try_into().unwrap_or(u32::MAX))?;
        let id = self.builder().id_of(self)?;
        self.builder().emit(Spv::VectorShuffle, ty, &[&[id, id], lanes].concat())
    }

    /// Converts each lane as Rust's `as` does. A number is `true` unless it is zero. An unsigned integer becomes a
    /// [`Goldilocks`] element modulo p, and an element becomes its representative below p.
    pub fn cast(self, to: Type<'_>) -> Result<Self> {
        let b = self.builder();
        let (to, id) = (b.value_type(to)?, b.id_of(self)?);
        let refusal = || mistake(format!("{} cannot be cast to {to}", self.ty));
        if to == self.ty {
            return Ok(self);
        } else if self.ty.kind() == Kind::Goldilocks {
            return b.canonical(self)?.cast(to);
        }
        let (from, lanes) = self.ty.lanes().ok_or_else(refusal)?;
        if to.kind() == Kind::Goldilocks && !from.is_float() && !from.is_signed() {
            return Ok(Self { ty: to, ..self.cast(b.scalar_type(ScalarType::U64))? });
        }
        let (into, _) = to.lanes().filter(|&(_, count)| count == lanes).ok_or_else(refusal)?;
        let op = match conversion(from, into) {
            _ if from == ScalarType::Bool => return b.apply(Op::Select, &[self, b.literal(to, 1)?, b.literal(to, 0)?]),
            _ if into == ScalarType::Bool => return b.apply(Op::Ne, &[self, b.literal(self.ty, 0)?]),
            Spv::UConvert if into.is_signed() => return self.cast(to.with_lane(unsigned(into))?)?.cast(to),
            op => op,
        };
        b.emit(op, to, &[id])
    }

    /// Converts each lane to an 8-bit float. What is out of range or infinite becomes the greatest finite number, with
    /// its sign.
    pub fn saturating_cast(self, to: Type<'_>) -> Result<Self> {
        let is_float8 = matches!(to.lanes(), Some((ScalarType::E4M3 | ScalarType::E5M2, _)));
        require(is_float8, || format!("only a cast to an 8-bit float can saturate, not one to {to}"))?;
        // This is exact within the range, and leaves a conversion to decorate whatever the type was.
        let is_double = matches!(self.ty.lanes(), Some((ScalarType::F64, _)));
        let wide = if is_double { self } else { self.cast(to.with_lane(ScalarType::F32)?)? };
        let result = wide.cast(to)?;
        if result.home != Home::Dead {
            let operands = [result.id, Decoration::SaturatedToLargestFloat8NormalConversionEXT as u32];
            self.builder().state.borrow_mut().function.decorations.push(Spv::Decorate, &[&operands]);
        }
        Ok(result)
    }

    /// The same bits as another number or vector of numbers of the same total size.
    pub fn bitcast(self, to: Type<'_>) -> Result<Self> {
        let b = self.builder();
        let (to, id) = (b.value_type(to)?, b.id_of(self)?);
        let size = |ty: Type<'_>| {
            ty.lanes().filter(|&(lane, _)| lane != ScalarType::Bool).map(|(lane, count)| lane.size() * count as usize)
        };
        require(size(to).is_some() && size(to) == size(self.ty), || format!("{} has not the bits of {to}", self.ty))?;
        if to == self.ty { Ok(self) } else { b.emit(Spv::Bitcast, to, &[id]) }
    }
}

/// The instruction that converts one number to another. `OpUConvert` cannot give a signed type, so that takes two.
pub fn conversion(from: ScalarType, into: ScalarType) -> Spv {
    match (from.is_float(), into.is_float()) {
        (true, true) => Spv::FConvert,
        (true, false) if into.is_signed() => Spv::ConvertFToS,
        (true, false) => Spv::ConvertFToU,
        (false, true) if from.is_signed() => Spv::ConvertSToF,
        (false, true) => Spv::ConvertUToF,
        _ if from.size() == into.size() => Spv::Bitcast,
        _ if from.is_signed() => Spv::SConvert,
        _ => Spv::UConvert,
    }
}

pub fn unsigned(integer: ScalarType) -> ScalarType {
    match integer.size() {
        1 => ScalarType::U8,
        2 => ScalarType::U16,
        4 => ScalarType::U32,
        _ => ScalarType::U64,
    }
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Value<{}>", self.ty)
    }
}
