//! Values with operators, so that a formula reads as it would on paper.

use std::cell::RefCell;
use std::{mem, ops};

use smallvec::SmallVec;

use crate::ir::{Alu, Builder, LoopHint, Math, Op, Scalar, Stmt, Type, Value};

/// A builder that many [`Expr`]s share.
#[derive(Clone, Copy)]
pub struct Emitter<'e>(&'e RefCell<Builder<'e>>);

/// A value whose operators emit instructions. Its type picks among integer, float and logical ones. Integers count as
/// unsigned, except in the methods that start with `s`, and float comparisons are ordered.
#[derive(Clone, Copy)]
pub struct Expr<'e> {
    pub emitter: Emitter<'e>,
    pub value: Value,
}

impl Builder<'_> {
    /// Lends the builder to `fill`.
    pub fn share<R>(&mut self, fill: impl for<'e> FnOnce(Emitter<'e>) -> R) -> R {
        let shared = RefCell::new(Builder { program: &mut *self.program, list: mem::take(&mut self.list), ..*self });
        let result = fill(Emitter(&shared));
        let mut used = shared.borrow_mut();
        (self.list, self.ill_typed) = (mem::take(&mut used.list), used.ill_typed);
        result
    }

    /// Emits `formula` of `args`.
    pub fn formula<const N: usize>(
        &mut self,
        args: [Value; N],
        formula: impl for<'e> FnOnce([Expr<'e>; N]) -> Expr<'e>,
    ) -> Value {
        self.share(|emitter| formula(args.map(|arg| emitter.expr(arg))).value)
    }
}

impl<'e> Emitter<'e> {
    pub fn expr(self, value: Value) -> Expr<'e> {
        Expr { emitter: self, value }
    }

    /// Uses the builder itself. `action` must not use an [`Expr`]'s methods.
    pub fn with<R>(self, action: impl FnOnce(&mut Builder) -> R) -> R {
        action(&mut self.0.borrow_mut())
    }

    pub fn build(self, action: impl FnOnce(&mut Builder) -> Value) -> Expr<'e> {
        self.expr(self.with(action))
    }

    pub fn emit(self, op: Op, ty: Type, args: &[Expr<'e>]) -> Expr<'e> {
        let args: SmallVec<[Value; 4]> = args.iter().map(|arg| arg.value).collect();
        self.build(|b| b.emit(op, ty, &args))
    }

    pub fn constant(self, ty: Type, literal: impl Term<'e>) -> Expr<'e> {
        literal.typed(self, ty)
    }

    /// The vector of one to four scalars.
    pub fn vector(self, lanes: &[Expr<'e>]) -> Expr<'e> {
        let lanes: SmallVec<[Value; 4]> = lanes.iter().map(|lane| lane.value).collect();
        self.build(|b| b.construct(&lanes))
    }

    /// Keeps drivers from fusing or reassociating the float instructions that `fill` emits.
    pub fn exactly<R>(self, fill: impl FnOnce() -> R) -> R {
        let before = self.with(|b| mem::replace(&mut b.exact, true));
        let result = fill();
        self.with(|b| b.exact = before);
        result
    }

    /// The statements that `fill` emits, kept out of the current list.
    fn nested(self, fill: impl FnOnce()) -> Vec<Stmt> {
        let outer = self.with(|b| mem::take(&mut b.list));
        fill();
        self.with(|b| mem::replace(&mut b.list, outer))
    }

    /// `usual`, unless the scalar `condition` holds. Only then does the code for `rare` run.
    pub fn rarely<const N: usize>(
        self,
        condition: Expr<'e>,
        usual: [Expr<'e>; N],
        rare: impl FnOnce() -> [Expr<'e>; N],
    ) -> [Expr<'e>; N] {
        let locals = usual.map(|value| self.with(|b| b.local_with(value.value)));
        let then =
            self.nested(|| locals.iter().zip(rare()).for_each(|(&local, new)| self.with(|b| b.set(local, new.value))));
        self.with(|b| b.list.push(Stmt::branch(condition.value, then, Vec::new())));
        locals.map(|local| self.build(|b| b.get(local)))
    }

    /// `then` if the scalar `condition` holds, else `otherwise`. Only the chosen code runs, and for a constant condition
    /// only that is emitted.
    pub fn either(
        self,
        condition: Expr<'e>,
        then: impl FnOnce() -> Expr<'e>,
        otherwise: impl FnOnce() -> Expr<'e>,
    ) -> Expr<'e> {
        if let Some(holds) = condition.as_constant() {
            return if holds != 0 { then() } else { otherwise() };
        }
        let mut local = None;
        let mut keep = |result: Expr<'e>| {
            let ty = result.ty();
            self.with(|b| {
                let local = *local.get_or_insert_with(|| b.local(ty));
                b.set(local, result.value);
            });
        };
        let (then, otherwise) = (self.nested(|| keep(then())), self.nested(|| keep(otherwise())));
        self.with(|b| b.list.push(Stmt::branch(condition.value, then, otherwise)));
        local.map_or(condition, |local| self.build(|b| b.get(local)))
    }

    /// Runs `action` only where the scalar `condition` holds. Elsewhere its result, of type `ty`, is zero.
    pub fn only_if(self, condition: Expr<'e>, ty: Type, action: impl FnOnce() -> Expr<'e>) -> Expr<'e> {
        if ty != Type::Void || condition.as_constant().is_some() {
            return self.either(condition, action, || self.constant(ty, 0));
        }
        let then = self.nested(|| _ = action());
        self.with(|b| b.list.push(Stmt::branch(condition.value, then, Vec::new())));
        condition
    }

    /// Applies `step` to a state until the scalar `done` holds of it.
    pub fn iterate<const N: usize>(
        self,
        start: [Expr<'e>; N],
        done: impl FnOnce([Expr<'e>; N]) -> Expr<'e>,
        step: impl FnOnce([Expr<'e>; N]) -> [Expr<'e>; N],
    ) -> [Expr<'e>; N] {
        let locals = start.map(|value| self.with(|b| b.local_with(value.value)));
        let read = || locals.map(|local| self.build(|b| b.get(local)));
        let label = self.with(|b| b.program.new_label());
        let body = self.nested(|| {
            let state = read();
            let done = done(state);
            self.with(|b| b.break_if(done.value, label));
            for (&local, new) in locals.iter().zip(step(state)) {
                self.with(|b| b.set(local, new.value));
            }
        });
        self.with(|b| b.list.push(Stmt::Loop { label, body, hint: LoopHint::None }));
        read()
    }

    /// Applies to each lane of `args` a formula that branches or loops, and so takes only scalars.
    pub fn per_lane<const N: usize, const M: usize>(
        self,
        args: [Expr<'e>; N],
        formula: impl Fn([Expr<'e>; N]) -> [Expr<'e>; M],
    ) -> [Expr<'e>; M] {
        let lanes: Vec<_> = (0..args[0].ty().lanes()).map(|lane| formula(args.map(|arg| arg.lane(lane)))).collect();
        std::array::from_fn(|at| self.vector(&lanes.iter().map(|results| results[at]).collect::<Vec<_>>()))
    }
}

/// An operand: a value, or a literal that takes the type of the value beside it.
pub trait Term<'e>: Copy {
    fn typed(self, emitter: Emitter<'e>, ty: Type) -> Expr<'e>;
}

impl<'e> Term<'e> for Expr<'e> {
    fn typed(self, _: Emitter<'e>, _: Type) -> Self {
        self
    }
}

impl<'e> Term<'e> for f64 {
    fn typed(self, emitter: Emitter<'e>, ty: Type) -> Expr<'e> {
        emitter.build(|b| b.float(ty, self))
    }
}

macro_rules! integer_terms {
    ($($ty:ty),*) => {$(
        /// The bits of each lane.
        impl<'e> Term<'e> for $ty {
            fn typed(self, emitter: Emitter<'e>, ty: Type) -> Expr<'e> {
                emitter.build(|b| b.constant(ty, i128::from(self) as u64))
            }
        }
    )*};
}
integer_terms!(i32, u32, i64, u64);

/// Defines methods that take a float or an integer instruction, as their receiver's type says.
macro_rules! by_kind {
    ($emit:ident $set:ident: $($name:ident = $float:ident | $int:ident),* $(,)?) => {$(
        pub fn $name(self, other: impl Term<'e>) -> Self {
            self.$emit(if self.scalar().is_float() { $set::$float } else { $set::$int }, other)
        }
    )*};
}

impl<'e> Expr<'e> {
    pub fn ty(self) -> Type {
        self.emitter.with(|b| b.ty(self.value))
    }

    pub fn scalar(self) -> Scalar {
        self.ty().scalar()
    }

    pub fn width(self) -> u32 {
        self.scalar().bits()
    }

    /// The bits of a constant whose lanes are all the same.
    pub fn as_constant(self) -> Option<u64> {
        self.emitter.with(|b| b.program.constant(self.value))
    }

    /// `term` as a value of this one's type.
    pub fn like(self, term: impl Term<'e>) -> Self {
        term.typed(self.emitter, self.ty())
    }

    pub fn alu(self, op: Alu, other: impl Term<'e>) -> Self {
        self.emitter.emit(Op::Alu(op), self.ty(), &[self, self.like(other)])
    }

    pub fn math(self, op: Math) -> Self {
        self.emitter.emit(Op::Math(op), self.ty(), &[self])
    }

    pub fn math_with(self, op: Math, other: impl Term<'e>) -> Self {
        self.emitter.emit(Op::Math(op), self.ty(), &[self, self.like(other)])
    }

    pub fn compare(self, op: Alu, other: impl Term<'e>) -> Self {
        let other = self.like(other);
        self.emitter.build(|b| b.compare(op, self.value, other.value))
    }

    /// A unary instruction whose lanes become `scalar`.
    pub fn convert(self, op: Alu, scalar: Scalar) -> Self {
        self.emitter.build(|b| b.convert(op, self.value, scalar))
    }

    by_kind!(compare Alu:
        eq = FOrdEqual | IEqual,
        ne = FOrdNotEqual | INotEqual,
        lt = FOrdLessThan | ULessThan,
        le = FOrdLessThanEqual | ULessThanEqual,
        gt = FOrdGreaterThan | UGreaterThan,
        ge = FOrdGreaterThanEqual | UGreaterThanEqual,
    );
    by_kind!(math_with Math: min = FMin | UMin, max = FMax | UMax);

    pub fn slt(self, other: impl Term<'e>) -> Self {
        self.compare(Alu::SLessThan, other)
    }

    pub fn smin(self, other: impl Term<'e>) -> Self {
        self.math_with(Math::SMin, other)
    }

    pub fn smax(self, other: impl Term<'e>) -> Self {
        self.math_with(Math::SMax, other)
    }

    pub fn sar(self, count: impl Term<'e>) -> Self {
        self.alu(Alu::ShiftRightArithmetic, count)
    }

    /// Of a float, or of a signed integer.
    pub fn abs(self) -> Self {
        if self.scalar().is_float() { self.math(Math::FAbs) } else { self.smax(-self) }
    }

    pub fn sqrt(self) -> Self {
        self.math(Math::Sqrt)
    }

    pub fn is_nan(self) -> Self {
        self.convert(Alu::IsNan, Scalar::Bool)
    }

    pub fn is_inf(self) -> Self {
        self.convert(Alu::IsInf, Scalar::Bool)
    }

    /// `then` where this condition holds, else `otherwise`.
    pub fn select(self, then: Self, otherwise: impl Term<'e>) -> Self {
        let otherwise = then.like(otherwise);
        self.emitter.build(|b| b.select(self.value, then.value, otherwise.value))
    }

    /// This value, except for `special` where `condition` holds.
    pub fn unless(self, condition: Self, special: impl Term<'e>) -> Self {
        condition.select(self.like(special), self)
    }

    /// One where this condition holds and zero where not, as integers of `scalar`.
    pub fn one_if(self, scalar: Scalar) -> Self {
        self.emitter.build(|b| b.one_if(self.value, scalar))
    }

    pub fn bitcast(self, ty: Type) -> Self {
        self.emitter.build(|b| b.bitcast(self.value, ty))
    }

    pub fn bits(self) -> Self {
        self.bitcast(self.ty().to_int())
    }

    /// Zero-extends or truncates an integer, or rounds a float.
    pub fn resize(self, scalar: Scalar) -> Self {
        self.convert(if self.scalar().is_float() { Alu::FConvert } else { Alu::UConvert }, scalar)
    }

    /// Extends an integer with its sign if it is `signed`, or truncates it.
    pub fn extend(self, signed: bool, scalar: Scalar) -> Self {
        self.convert(if signed { Alu::SConvert } else { Alu::UConvert }, scalar)
    }

    pub fn lane(self, lane: u8) -> Self {
        self.emitter.build(|b| b.extract(self.value, lane))
    }

    pub fn lanes(self) -> impl Iterator<Item = Self> {
        (0..self.ty().lanes()).map(move |lane| self.lane(lane))
    }

    /// Whether any lane of this condition holds.
    pub fn any(self) -> Self {
        self.lanes().skip(1).fold(self.lane(0), |any, lane| any | lane)
    }

    /// Repeats a scalar in as many lanes as `other` has. A vector is left as it is.
    pub fn spread(self, other: Self) -> Self {
        let lanes = other.ty().lanes();
        self.emitter.build(|b| b.broadcast(self.value, lanes))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident: $float:ident | $int:ident | $bool:ident;)*) => {$(
        impl<'e, T: Term<'e>> ops::$trait<T> for Expr<'e> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                let op = match self.scalar() {
                    Scalar::Bool => Alu::$bool,
                    scalar if scalar.is_float() => Alu::$float,
                    _ => Alu::$int,
                };
                self.alu(op, other)
            }
        }

        operators!(@literal $trait $method f64);
        operators!(@literal $trait $method u32);
    )*};
    (@literal $trait:ident $method:ident $ty:ty) => {
        impl<'e> ops::$trait<Expr<'e>> for $ty {
            type Output = Expr<'e>;

            fn $method(self, other: Expr<'e>) -> Expr<'e> {
                ops::$trait::$method(other.like(self), other)
            }
        }
    };
}

// Where a kind of scalar lacks the operator, the integers' operation is ill-typed on it.
operators! {
    Add add: FAdd | IAdd | IAdd;
    Sub sub: FSub | ISub | ISub;
    Mul mul: FMul | IMul | IMul;
    Div div: FDiv | UDiv | UDiv;
    BitAnd bitand: BitwiseAnd | BitwiseAnd | LogicalAnd;
    BitOr bitor: BitwiseOr | BitwiseOr | LogicalOr;
    BitXor bitxor: BitwiseXor | BitwiseXor | LogicalNotEqual;
    Shl shl: ShiftLeftLogical | ShiftLeftLogical | ShiftLeftLogical;
    Shr shr: ShiftRightLogical | ShiftRightLogical | ShiftRightLogical;
}

impl ops::Neg for Expr<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.convert(if self.scalar().is_float() { Alu::FNegate } else { Alu::SNegate }, self.scalar())
    }
}

impl ops::Not for Expr<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.emitter.build(|b| b.not(self.value))
    }
}
