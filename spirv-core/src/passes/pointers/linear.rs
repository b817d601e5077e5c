//! A pointer as a variable plus a sum of scaled indices, and the typed path that such a sum spells.

use smallvec::SmallVec;

use crate::ir::analysis::provenance::known_factor;
use crate::ir::{Bound, Builder, Op, Program, Scalar, ShapeKind, SideTable, Space, Type, Value, Var, Variable};

#[derive(Clone, Copy)]
pub struct Term {
    pub index: Value,
    pub stride: u32,
    pub bound: Bound,
}

/// `constant + Σ index * stride`: a number of bytes, or of elements.
#[derive(Default)]
pub struct Sum {
    pub constant: i64,
    pub terms: SmallVec<[Term; 2]>,
}

impl Clone for Sum {
    #[inline]
    fn clone(&self) -> Self {
        let terms = if self.terms.is_empty() { SmallVec::new() } else { SmallVec::from_slice(&self.terms) };
        Self { constant: self.constant, terms }
    }
}

#[derive(Clone)]
pub struct Linear {
    pub var: Var,
    /// The element, in an array of descriptors.
    pub descriptor: Option<Value>,
    pub bytes: Sum,
    /// A constant index has left its array.
    pub strays: bool,
}

/// Stands for every constant offset that no variable could span, and that might have wrapped.
const FAR: i64 = 1 << 52;

/// Every pointer that is `Address` under at most `most_terms` run-time `Offset`s.
pub fn linearize(program: &Program, most_terms: usize) -> SideTable<Value, Option<Linear>> {
    let mut forms = SideTable::<Value, Option<Linear>>::default();
    for value in program.instructions() {
        let inst = &program[value];
        match inst.op {
            Op::Address(var) => {
                let descriptor = inst.args.first().copied();
                forms[value] = Some(Linear { var, descriptor, bytes: Sum::default(), strays: false });
            }
            Op::Offset { stride, bound } => {
                let (Some(mut form), index) = (forms[inst.args[0]].clone(), inst.args[1]) else { continue };
                if bound == Bound::Variable {
                    form.strays = false;
                    for term in &mut form.bytes.terms {
                        term.bound = Bound::Variable;
                    }
                }
                match program.signed_constant(index) {
                    Some(index) => {
                        form.strays |= !bound.admits(index);
                        let sum = i128::from(form.bytes.constant) + i128::from(index) * i128::from(stride);
                        form.bytes.constant = if sum.abs() < FAR.into() { sum as i64 } else { FAR };
                    }
                    None => form.bytes.terms.push(Term { index, stride, bound }),
                }
                forms[value] = Some(form).filter(|form| form.bytes.terms.len() <= most_terms);
            }
            _ => {}
        }
    }
    forms
}

impl Sum {
    fn fixed(constant: i64) -> Self {
        Self { constant, terms: SmallVec::new() }
    }

    /// A power of two, up to 32, that is known to divide the sum.
    pub fn alignment(&self, program: &Program) -> u32 {
        let steps = self.terms.iter().map(|term| u64::from(term.stride) * known_factor(program, term.index));
        1 << steps.fold(self.constant as u64 | 32, |bits, step| bits | step).trailing_zeros()
    }

    pub fn emit(&self, b: &mut Builder) -> Value {
        let mut sum = None;
        for &Term { mut index, stride, .. } in &self.terms {
            if b.ty(index) != Type::I32 {
                index = b.resize_signed(index, Scalar::I32);
            }
            let scaled = if stride == 1 { index } else { b.with_constant(Builder::mul, index, stride.into()) };
            sum = Some(sum.map_or(scaled, |sum| b.add(sum, scaled)));
        }
        match (sum, self.constant as u32) {
            (None, constant) => b.u32(constant),
            (Some(sum), 0) => sum,
            (Some(sum), constant) => b.with_constant(Builder::add, sum, constant.into()),
        }
    }

    /// The sum divided by `unit` and rounded down, if every stride is a multiple of that.
    pub fn divided(&self, unit: u32) -> Option<Self> {
        let scaled =
            |term: &Term| term.stride.is_multiple_of(unit).then_some(Term { stride: term.stride / unit, ..*term });
        let terms = self.terms.iter().map(scaled).collect::<Option<_>>()?;
        Some(Self { constant: self.constant.div_euclid(unit.into()), terms })
    }

    /// The sum divided by `unit`, a power of two, rounded down.
    pub fn emit_divided(&self, b: &mut Builder, unit: u32) -> Value {
        if let Some(divided) = self.divided(unit) {
            return divided.emit(b);
        }
        let whole = self.emit(b);
        b.with_constant(Builder::shr, whole, unit.ilog2().into())
    }

    /// The indices that lead from the variable to a value as large as `ty` at this offset, and the value's declared type.
    ///
    /// Guards hold each index to its own array. So an index that only the variable bounds is accepted only by an array
    /// that fills the whole variable.
    pub fn path(&self, variable: &Variable, ty: Type) -> Option<(SmallVec<[Sum; 4]>, Type)> {
        let (mut rest, mut path, mut at_top) = (self.clone(), SmallVec::new(), true);
        let mut shape = &*variable.shape;
        // The range that is bound to a storage buffer may be larger than any fixed type.
        let has_fixed_size = variable.space != Space::Storage;
        loop {
            let at_start = rest.constant == 0 && rest.terms.is_empty();
            shape = match &shape.kind {
                ShapeKind::Data { ty: found, .. } if at_start && found.bytes() == ty.bytes() && ty.data().is_some() => {
                    return Some((path, *found));
                }
                ShapeKind::Data { ty: found, .. } => {
                    let lane = found.with_lanes(1);
                    path.push(rest.take_index(lane.bytes(), Some(found.lanes().into()), at_top && has_fixed_size)?);
                    let is_lane = found.lanes() > 1 && lane.bytes() == ty.bytes() && ty.data().is_some();
                    return (is_lane && rest.constant == 0 && rest.terms.is_empty()).then_some((path, lane));
                }
                ShapeKind::Opaque { ty: found, .. } if ty == Type::Opaque(*found) => {
                    return at_start.then_some((path, ty));
                }
                ShapeKind::Handle(_) => return None,
                ShapeKind::Opaque { component, .. } => {
                    let component = component.as_deref()?;
                    path.push(rest.take_index(component.size, None, false)?);
                    component
                }
                ShapeKind::Array { element, length, stride } => {
                    path.push(rest.take_index(*stride, *length, at_top && (has_fixed_size || length.is_none()))?);
                    at_top &= *length == Some(1);
                    element
                }
                ShapeKind::Struct { members, .. } => {
                    let holds = |at: &usize| {
                        let member = &members[*at];
                        let inside = rest.constant.wrapping_sub(member.offset.into());
                        members.len() == 1
                            || inside >= 0
                                && (inside < member.shape.size.into() || member.shape.runtime_array().is_some())
                    };
                    let likely =
                        members.partition_point(|member| i64::from(member.offset) <= rest.constant).saturating_sub(1);
                    let at = Some(likely)
                        .filter(|at| *at < members.len() && holds(at))
                        .or_else(|| (0..members.len()).find(holds))?;
                    path.push(Sum::fixed(at as i64));
                    rest.constant = rest.constant.wrapping_sub(members[at].offset.into());
                    at_top &= members.len() == 1 && members[at].offset == 0;
                    &members[at].shape
                }
            };
        }
    }

    /// Takes out the part of a number of bytes that indexes an array.
    fn take_index(&mut self, stride: u32, length: Option<u32>, fills_variable: bool) -> Option<Self> {
        let mut index = Self::fixed(self.constant.div_euclid(stride.into()));
        self.constant -= index.constant * i64::from(stride);
        let limit = length.map_or(i64::from(i32::MAX), i64::from);
        if self.terms.is_empty() {
            return (0..limit).contains(&index.constant).then_some(index);
        }
        // How many elements, from the constant one on, an index may still reach.
        let mut room = length.map(|length| i64::from(length) - index.constant).filter(|_| index.constant >= 0);
        self.terms.retain(|term| {
            let taken = match (term.bound, length) {
                _ if term.stride % stride != 0 => false,
                _ if fills_variable => true,
                (Bound::Array(_) | Bound::Tail, None) => index.constant >= 0,
                (Bound::Array(own), Some(_)) => {
                    term.stride == stride && room.take_if(|room| i64::from(own) <= *room).is_some()
                }
                _ => false,
            };
            if taken {
                index.terms.push(Term { stride: term.stride / stride, ..*term });
            }
            !taken
        });
        ((0..limit).contains(&index.constant) || !index.terms.is_empty()).then_some(index)
    }
}
