//! Emits instructions at a cursor, folding as it goes.

use smallvec::SmallVec;

use super::{
    Alu, Builtin, Func, Inst, Key, Label, Local, LoopHint, Math, Op, OriginId, Phase, Program, Scalar, Specials, Stmt,
    Type, Value,
};
use super::{eval, fold, typing};

pub struct Builder<'a> {
    pub program: &'a mut Program,
    /// The list that instructions are appended to.
    pub list: Vec<Stmt>,
    /// During a [`Program::rewrite`], the function whose body holds the list.
    pub owner: Option<Func>,
    /// What new instructions are blamed on.
    pub origin: OriginId,
    /// Whether new float instructions are [`Inst::exact`].
    pub exact: bool,
    /// The [`Inst::specials`] of new instructions.
    pub specials: Specials,
    /// Set once an instruction breaks the type rules, so that the reader can expand a user's instruction first and
    /// judge it afterwards.
    pub ill_typed: bool,
}

/// Defines lane-wise helpers whose result has the type of their first operand.
macro_rules! same_type {
    ($kind:ident $set:ident: $($name:ident($first:ident $(, $rest:ident)*) = $op:ident),* $(,)?) => {$(
        pub fn $name(&mut self, $first: Value $(, $rest: Value)*) -> Value {
            self.$kind($set::$op, self.ty($first), &[$first $(, $rest)*])
        }
    )*};
}

macro_rules! comparisons {
    ($($name:ident = $op:ident),* $(,)?) => {$(
        pub fn $name(&mut self, a: Value, b: Value) -> Value {
            self.compare(Alu::$op, a, b)
        }
    )*};
}

impl<'a> Builder<'a> {
    pub fn new(program: &'a mut Program) -> Self {
        let (origin, specials) = (OriginId::new(0), Specials::Contract);
        Self { program, list: Vec::new(), owner: None, origin, exact: false, specials, ill_typed: false }
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.program[value].ty
    }

    /// Appends an instruction, unless it folds to a value that exists already.
    pub fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        // Only a reader emits what a user wrote. The verifier checks the passes.
        let well_typed = self.program.phase > Phase::Read || typing::well_typed(self.program, op, ty, args);
        self.ill_typed |= !well_typed;
        well_typed.then(|| fold::fold(self.program, op, ty, args)).flatten().unwrap_or_else(|| {
            let exact = self.exact && ty.scalar().is_float();
            let (args, origin, specials) = (super::args(args), self.origin, self.specials);
            let value = self.program.push(Inst { op, ty, args, origin, exact, specials });
            self.list.push(Stmt::Inst(value));
            value
        })
    }

    pub fn alu(&mut self, op: Alu, ty: Type, args: &[Value]) -> Value {
        self.emit(Op::Alu(op), ty, args)
    }

    pub fn math(&mut self, op: Math, ty: Type, args: &[Value]) -> Value {
        self.emit(Op::Math(op), ty, args)
    }

    /// The constant with `bits` in every lane.
    #[inline]
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.program.splat(ty, bits)
    }

    /// The constant of `like`'s type with `bits` in every lane.
    pub fn like(&mut self, like: Value, bits: u64) -> Value {
        self.constant(self.ty(like), bits)
    }

    #[inline]
    pub fn u32(&mut self, value: u32) -> Value {
        self.constant(Type::I32, value.into())
    }

    #[inline]
    pub fn bool(&mut self, value: bool) -> Value {
        self.constant(Type::BOOL, value.into())
    }

    /// The float constant nearest to `value`, in every lane.
    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        self.constant(ty, eval::from_f64(ty.scalar(), value))
    }

    same_type!(alu Alu:
        add(a, b) = IAdd, sub(a, b) = ISub, mul(a, b) = IMul, udiv(a, b) = UDiv, negate(a) = SNegate,
        shl(a, b) = ShiftLeftLogical, shr(a, b) = ShiftRightLogical, sar(a, b) = ShiftRightArithmetic,
        fadd(a, b) = FAdd, fsub(a, b) = FSub, fmul(a, b) = FMul, fdiv(a, b) = FDiv, fnegate(a) = FNegate,
    );
    same_type!(math Math:
        umin(a, b) = UMin, umax(a, b) = UMax, smin(a, b) = SMin, smax(a, b) = SMax,
        fabs(a) = FAbs, floor(a) = Floor, trunc(a) = Trunc, sqrt(a) = Sqrt, fma(a, b, c) = Fma,
    );
    comparisons!(
        eq = IEqual,
        ne = INotEqual,
        ult = ULessThan,
        ule = ULessThanEqual,
        slt = SLessThan,
        feq = FOrdEqual,
        flt = FOrdLessThan,
        fle = FOrdLessThanEqual,
    );

    pub fn compare(&mut self, op: Alu, a: Value, b: Value) -> Value {
        self.alu(op, self.ty(a).with_scalar(Scalar::Bool), &[a, b])
    }

    pub fn builtin(&mut self, builtin: Builtin) -> Value {
        self.emit(Op::Builtin(builtin), builtin.ty(), &[])
    }

    /// A guard's test that `index` is below `limit`.
    pub fn in_bounds(&mut self, index: Value, limit: u64) -> Value {
        if limit > self.ty(index).scalar().mask() {
            return self.bool(true);
        }
        let limit = self.like(index, limit);
        self.emit(Op::InBounds, Type::BOOL, &[index, limit])
    }

    pub fn is_nan(&mut self, a: Value) -> Value {
        self.alu(Alu::IsNan, self.ty(a).with_scalar(Scalar::Bool), &[a])
    }

    /// An integer operation whose second operand is `bits` in every lane.
    pub fn with_constant(&mut self, op: fn(&mut Self, Value, Value) -> Value, a: Value, bits: u64) -> Value {
        let b = self.like(a, bits);
        op(self, a, b)
    }

    fn logical_or_bitwise(&mut self, logical: Alu, bitwise: Alu, args: &[Value]) -> Value {
        let ty = self.ty(args[0]);
        self.alu(if ty.scalar() == Scalar::Bool { logical } else { bitwise }, ty, args)
    }

    /// Of integers or of booleans, like `or`, `xor` and `not`.
    pub fn and(&mut self, a: Value, b: Value) -> Value {
        self.logical_or_bitwise(Alu::LogicalAnd, Alu::BitwiseAnd, &[a, b])
    }

    pub fn or(&mut self, a: Value, b: Value) -> Value {
        self.logical_or_bitwise(Alu::LogicalOr, Alu::BitwiseOr, &[a, b])
    }

    pub fn xor(&mut self, a: Value, b: Value) -> Value {
        self.logical_or_bitwise(Alu::LogicalNotEqual, Alu::BitwiseXor, &[a, b])
    }

    pub fn not(&mut self, a: Value) -> Value {
        self.logical_or_bitwise(Alu::LogicalNot, Alu::Not, &[a])
    }

    /// The condition is a scalar, or has a lane for each lane of the values.
    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.alu(Alu::Select, self.ty(then), &[condition, then, otherwise])
    }

    /// One where `condition` holds and zero where not, as integers of `scalar`.
    pub fn one_if(&mut self, condition: Value, scalar: Scalar) -> Value {
        let ty = self.ty(condition).with_scalar(scalar);
        let (one, zero) = (self.constant(ty, 1), self.constant(ty, 0));
        self.select(condition, one, zero)
    }

    pub fn bitcast(&mut self, value: Value, ty: Type) -> Value {
        self.alu(Alu::Bitcast, ty, &[value])
    }

    /// The bits of each lane, as an integer.
    pub fn bits(&mut self, value: Value) -> Value {
        self.bitcast(value, self.ty(value).to_int())
    }

    /// Converts each lane to `scalar`. A conversion to the same type is the value itself.
    pub fn convert(&mut self, op: Alu, value: Value, scalar: Scalar) -> Value {
        self.alu(op, self.ty(value).with_scalar(scalar), &[value])
    }

    /// Zero-extends or truncates.
    pub fn resize(&mut self, value: Value, scalar: Scalar) -> Value {
        self.convert(Alu::UConvert, value, scalar)
    }

    /// Sign-extends or truncates.
    pub fn resize_signed(&mut self, value: Value, scalar: Scalar) -> Value {
        self.convert(Alu::SConvert, value, scalar)
    }

    /// A lane of a vector. A scalar stands for itself in every lane.
    pub fn extract(&mut self, value: Value, lane: u8) -> Value {
        let ty = self.ty(value);
        if ty.lanes() == 1 { value } else { self.emit(Op::Extract(lane), ty.with_lanes(1), &[value]) }
    }

    pub fn lanes(&mut self, value: Value) -> SmallVec<[Value; 4]> {
        let count = self.ty(value).lanes();
        let lanes = [0, 1, 2, 3].map(|lane| if lane < count { self.extract(value, lane) } else { value });
        SmallVec::from_buf_and_len(lanes, count.into())
    }

    /// The vector of one to four scalars. That of one is the scalar.
    pub fn construct(&mut self, lanes: &[Value]) -> Value {
        match *lanes {
            [only] => only,
            _ => self.emit(Op::Construct, self.ty(lanes[0]).with_lanes(lanes.len() as u8), lanes),
        }
    }

    /// Repeats a scalar in `lanes` lanes. A vector is left as it is.
    pub fn broadcast(&mut self, value: Value, lanes: u8) -> Value {
        if self.ty(value).lanes() > 1 { value } else { self.construct(&[value; 4][..lanes.into()]) }
    }

    /// Applies `scalar_op` to each lane of `args`, and gathers the results.
    pub fn per_lane(&mut self, args: &[Value], mut scalar_op: impl FnMut(&mut Self, &[Value]) -> Value) -> Value {
        let count = args.iter().map(|&arg| self.ty(arg).lanes()).max().unwrap_or(1);
        let results: SmallVec<[Value; 4]> = (0..count)
            .map(|lane| {
                let scalars: SmallVec<[Value; 4]> = args.iter().map(|&arg| self.extract(arg, lane)).collect();
                scalar_op(self, &scalars)
            })
            .collect();
        self.construct(&results)
    }

    pub fn local(&mut self, ty: Type) -> Local {
        self.program.new_local(ty, None)
    }

    /// A new local that holds `value`.
    pub fn local_with(&mut self, value: Value) -> Local {
        let local = self.local(self.ty(value));
        self.set(local, value);
        local
    }

    pub fn get(&mut self, local: Local) -> Value {
        self.emit(Op::Get(local), self.program[local].ty, &[])
    }

    pub fn set(&mut self, local: Local, value: Value) {
        self.emit(Op::Set(local), Type::Void, &[value]);
    }

    /// The statements that `fill` emits, kept out of the current list, and its result.
    pub fn nested<R>(&mut self, fill: impl FnOnce(&mut Self) -> R) -> (Vec<Stmt>, R) {
        let outer = std::mem::take(&mut self.list);
        let result = fill(self);
        (std::mem::replace(&mut self.list, outer), result)
    }

    pub fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        let (then, ()) = self.nested(then);
        self.list.push(Stmt::branch(condition, then, Vec::new()));
    }

    /// Runs `action` only where `condition` holds. Elsewhere its result, of type `ty`, is zero.
    pub fn only_if(&mut self, condition: Value, ty: Type, action: impl FnOnce(&mut Self) -> Value) -> Value {
        if self.program.constant(condition) == Some(1) {
            return action(self);
        }
        let zero = self.constant(ty, 0);
        let result = (ty != Type::Void).then(|| self.local_with(zero));
        if self.program.constant(condition).is_none() {
            self.when(condition, |b| {
                let value = action(b);
                if let Some(result) = result {
                    b.set(result, value);
                }
            });
        }
        result.map_or(zero, |result| self.get(result))
    }

    pub fn break_if(&mut self, condition: Value, label: Label) {
        self.list.push(Stmt::branch(condition, vec![Stmt::Break(label)], Vec::new()));
    }

    /// A loop, which `body` leaves by breaking from the label that it is given.
    pub fn repeat(&mut self, body: impl FnOnce(&mut Self, Label)) {
        let label = self.program.new_label();
        let (body, ()) = self.nested(|b| body(b, label));
        self.list.push(Stmt::Loop { label, body, hint: LoopHint::None });
    }

    /// `for (i = start; i < end; i += step) body(i)`, with an unsigned comparison.
    pub fn count(&mut self, start: Value, end: Value, step: Value, body: impl FnOnce(&mut Self, Value)) {
        let counter = self.local_with(start);
        self.repeat(|b, label| {
            let index = b.get(counter);
            let done = b.ule(end, index);
            b.break_if(done, label);
            body(b, index);
            let next = b.add(index, step);
            b.set(counter, next);
        });
    }
}
