//! Holds a 64-bit float as its bits, and computes on those in functions that the program gains.
//!
//! Guarantees that no 64-bit float is left where the target lacks them. Every result is the contract's with no guard.
//! The bits are a 64-bit integer, which a later pass emulates if it must. Runs after the passes that emit arithmetic on
//! floats of any width, and before `guard_arithmetic`.
//!
//! ```text
//! c: f64 = a - sin(b)    =>    c: i64 = f64_add(a, f64_sin(b) ^ SIGN)
//! ```

mod library;
mod polynomials;

use smallvec::SmallVec;
use spirv::{ExecutionMode, FPRoundingMode};

use self::library::{Library, Routine};
use super::retype::Retyping;
use crate::formulas::{Expr, convert, double, exponential, remainder};
use crate::ir::{Alu, Builder, Inst, Math, Op, Program, Rewrite, Scalar, Specials, Traits, Value};
use crate::passes::{Context, dce, features, software_math};
use crate::{Error, Feature, Result};

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let count = program.instructions().into_iter().filter(|&value| computes(program, &program[value])).count();
    drop_modes(program, count > 0)?;
    // Each kind of function is made of what a later step lowers.
    lower(program, call_derived)?;
    polynomials::roll_up(program)?;
    // What the formulas leave unused must not become calls.
    dce::run(program, cx)?;
    lower(program, |b, library, inst| Basics { b, library }.compute(inst))?;
    Retyping { target: cx.target, emulated: &[Scalar::F64], part: Scalar::I64 }.run_on_bits(program)?;
    cx.repaired("operations on 64-bit floats computed in software, which is slow", count);
    features::check_inlined_size(program, cx)
}

/// Whether the instruction does more with 64-bit floats than move them.
fn computes(program: &Program, inst: &Inst) -> bool {
    super::is_arithmetic(inst.op) && [program[inst.args[0]].ty, inst.ty].iter().any(|ty| ty.scalar() == Scalar::F64)
}

/// The software rounds to nearest and keeps denormals, in conversions to narrower floats too.
fn drop_modes(program: &mut Program, is_used: bool) -> Result<()> {
    use ExecutionMode::{DenormFlushToZero, RoundingModeRTZ};
    let differs = program.modes.iter().find(|(mode, _)| is_used && matches!(mode, RoundingModeRTZ | DenormFlushToZero));
    if let Some((mode, _)) = differs {
        return Err(Error::missing(format!("the execution mode {mode:?}, with 64-bit floats,"), Feature::Float64));
    }
    program.modes.retain(|&(_, width)| width != Some(64));
    Ok(())
}

fn lower<R: Routine>(
    program: &mut Program,
    replace: impl Fn(&mut Builder, &mut Library<R>, &Inst) -> Option<Value>,
) -> Result<()> {
    let mut library = Library::new();
    program.rewrite(|b, _, inst| {
        (b.exact, b.specials) = (false, Specials::Contract);
        let result = computes(b.program, inst).then(|| replace(b, &mut library, inst)).flatten();
        Ok(result.map_or(Rewrite::Keep, Rewrite::Replace))
    })?;
    library.link(program);
    Ok(())
}

/// A function that is written with other operations on floats.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Derived(Op);

fn call_derived(b: &mut Builder, library: &mut Library<Derived>, inst: &Inst) -> Option<Value> {
    let is_derived = inst.op.is(Traits::TRANSCENDENTAL) || matches!(inst.op, Op::Alu(Alu::FRem | Alu::FMod));
    is_derived.then(|| library.call(b, Derived(inst.op), &inst.args))
}

impl Routine for Derived {
    fn name(&self) -> String {
        format!("f64_{}", self.0.row().name.to_lowercase())
    }

    fn formula<'e>(&self, operands: &[Expr<'e>]) -> Expr<'e> {
        let (x, y) = (operands[0], operands[operands.len() - 1]);
        match self.0 {
            Op::Alu(Alu::FRem) => remainder::truncated(x, y),
            Op::Math(Math::Pow) => exponential::pow_of_any_sign(x, y),
            Op::Math(op) => software_math::compute(op, x, y).unwrap_or_else(|| unreachable!("{op:?} has no formula")),
            _ => remainder::floored(x, y),
        }
    }
}

/// A function that is written with integers. It takes and gives floats as their bits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Basic {
    Add,
    Multiply,
    MultiplyAdd,
    Divide,
    SquareRoot,
    Equal,
    Less,
    LessOrEqual,
    /// `Floor`, `Ceil`, `Trunc` or `RoundEven`.
    Whole(Math),
    /// From or to another kind of number, which may be a signed integer.
    From(Scalar, bool),
    To(Scalar, bool),
}

impl Routine for Basic {
    fn name(&self) -> String {
        let name = match *self {
            Self::Add => "add",
            Self::Multiply => "multiply",
            Self::MultiplyAdd => "multiply_add",
            Self::Divide => "divide",
            Self::SquareRoot => "square_root",
            Self::Equal => "equal",
            Self::Less => "less",
            Self::LessOrEqual => "less_or_equal",
            Self::Whole(op) => &op.name().to_lowercase(),
            Self::From(scalar, signed) => &format!("from_{}", scalar.declared(signed)),
            Self::To(scalar, signed) => &format!("to_{}", scalar.declared(signed)),
        };
        format!("f64_{name}")
    }

    fn formula<'e>(&self, operands: &[Expr<'e>]) -> Expr<'e> {
        let x = operands[0];
        match *self {
            Self::Add => double::add(x, operands[1]),
            Self::Multiply => double::multiply(x, operands[1]),
            Self::MultiplyAdd => double::multiply_add(x, operands[1], operands[2]),
            Self::Divide => double::divide(x, operands[1]),
            Self::SquareRoot => double::square_root(x),
            Self::Equal => double::equal(x, operands[1]),
            Self::Less => double::less(x, operands[1]),
            Self::LessOrEqual => double::less_or_equal(x, operands[1]),
            Self::Whole(op) => double::whole(op, x),
            Self::From(from, _) if from.is_float() => convert::widen_bits(x, from, Scalar::F64),
            Self::From(_, signed) => double::from_integer(x, signed),
            Self::To(to, _) if to.is_float() => {
                convert::round_bits(x, Scalar::F64, to, FPRoundingMode::RTE).resize(to.to_int())
            }
            Self::To(to, signed) => double::to_integer(x, to, signed),
        }
    }
}

struct Basics<'a, 'p> {
    b: &'a mut Builder<'p>,
    library: &'a mut Library<Basic>,
}

impl Basics<'_, '_> {
    fn call(&mut self, routine: Basic, operands: &[Value]) -> Value {
        self.library.call(self.b, routine, operands)
    }

    fn inline(&mut self, formula: fn(Expr) -> Expr, x: Value) -> Value {
        self.b.formula([x], |[x]| formula(x))
    }

    fn compute(&mut self, inst: &Inst) -> Option<Value> {
        let (from, to) = (self.b.ty(inst.args[0]).scalar(), inst.ty.scalar());
        let args: SmallVec<[Value; 3]> = inst.args.iter().map(|&arg| self.b.bits(arg)).collect();
        let bits = match inst.op {
            Op::Alu(op) if to == Scalar::Bool => return self.test(op, args[0], args[args.len() - 1]),
            Op::Alu(op) if from != to => {
                let signed = matches!(op, Alu::ConvertSToF | Alu::ConvertFToS);
                self.call(if to == Scalar::F64 { Basic::From(from, signed) } else { Basic::To(to, signed) }, &args)
            }
            Op::Alu(op) => self.arithmetic(op, &args)?,
            Op::Math(op) => self.math(op, &args)?,
            _ => return None,
        };
        Some(self.b.bitcast(bits, inst.ty))
    }

    fn arithmetic(&mut self, op: Alu, args: &[Value]) -> Option<Value> {
        Some(match op {
            Alu::FNegate => self.inline(double::negate, args[0]),
            Alu::FAdd => self.call(Basic::Add, args),
            Alu::FSub => {
                let negated = self.inline(double::negate, args[1]);
                self.call(Basic::Add, &[args[0], negated])
            }
            Alu::FMul => self.call(Basic::Multiply, args),
            Alu::FDiv => self.call(Basic::Divide, args),
            Alu::Dot => {
                let products = self.call(Basic::Multiply, args);
                self.b.lanes(products).into_iter().reduce(|sum, term| self.call(Basic::Add, &[sum, term]))?
            }
            _ => return None,
        })
    }

    fn math(&mut self, op: Math, args: &[Value]) -> Option<Value> {
        use Math::*;
        Some(match op {
            FAbs => self.inline(double::magnitude, args[0]),
            Floor | Ceil | Trunc | RoundEven => self.call(Basic::Whole(op), args),
            Fma => self.call(Basic::MultiplyAdd, args),
            Sqrt => self.call(Basic::SquareRoot, args),
            InverseSqrt => {
                let operands = [self.b.like(args[0], 1f64.to_bits()), self.call(Basic::SquareRoot, args)];
                self.call(Basic::Divide, &operands)
            }
            FMin | NMin | FMax | NMax => {
                let (x, y) = (args[0], args[1]);
                let is_beaten = self.call(Basic::Less, &if matches!(op, FMin | NMin) { [y, x] } else { [x, y] });
                self.b.formula([x, y, is_beaten], |[x, y, is_beaten]| x.unless(is_beaten | double::is_nan(x), y))
            }
            _ => return None,
        })
    }

    fn test(&mut self, op: Alu, x: Value, y: Value) -> Option<Value> {
        use Alu::*;
        // An unordered comparison holds just where the opposite ordered one fails.
        let opposite = match op {
            IsNan => return Some(self.inline(double::is_nan, x)),
            IsInf => return Some(self.inline(double::is_infinite, x)),
            FOrdEqual => return Some(self.call(Basic::Equal, &[x, y])),
            FOrdLessThan => return Some(self.call(Basic::Less, &[x, y])),
            FOrdGreaterThan => return Some(self.call(Basic::Less, &[y, x])),
            FOrdLessThanEqual => return Some(self.call(Basic::LessOrEqual, &[x, y])),
            FOrdGreaterThanEqual => return Some(self.call(Basic::LessOrEqual, &[y, x])),
            FOrdNotEqual => {
                let (below, above) = (self.call(Basic::Less, &[x, y]), self.call(Basic::Less, &[y, x]));
                return Some(self.b.or(below, above));
            }
            FUnordEqual => FOrdNotEqual,
            FUnordNotEqual => FOrdEqual,
            FUnordLessThan => FOrdGreaterThanEqual,
            FUnordLessThanEqual => FOrdGreaterThan,
            FUnordGreaterThan => FOrdLessThanEqual,
            FUnordGreaterThanEqual => FOrdLessThan,
            _ => return None,
        };
        self.test(opposite, x, y).map(|holds| self.b.not(holds))
    }
}
