//! Writes a plan as a kernel, through the public builder.

use rustc_hash::FxHashMap;

use super::Failure;
use super::hash::Hasher;
use super::plan::{Atom, Binary, Class, Plan, Step};
use crate::builder::{Block, Builder, Data, Goldilocks, Op, Phi, Ptr, Type, Val, Value};
use crate::{Module, Result};

const WORKGROUP: u32 = 64;
/// A failure sets `left` to minus its code shifted by this. What is paid afterwards is far too little to change the
/// code, and a budget that has merely run out rounds to code 0, which is `Halt`.
const CODE_SHIFT: u32 = 56;
/// No row can run long enough to tell a larger budget from this one.
const LARGEST_BUDGET: u64 = 1 << 62;

/// `outputs` are the atoms of the result, if the end of the plan can be reached with `spent`.
pub fn emit(plan: &Plan, outputs: Option<&[Atom]>, spent: u64) -> Result<Module> {
    let b = Builder::new("nox", [WORKGROUP, 1, 1]);
    let (budget, rows) = (b.push_constant::<u64>("budget"), b.push_constant::<u32>("rows"));
    let (params, results) = (b.buffer::<Goldilocks>("params"), b.buffer::<u64>("results"));

    let evaluate = b.define("evaluate", &[], &[b.ty::<i64>()?], |_| {
        let row = b.global_id().x();
        let mut emitter = Emitter::new(&b, plan, b.var(budget.min(LARGEST_BUDGET).cast::<i64>()))?;
        for (at, step) in plan.steps.iter().enumerate() {
            emitter.step(at, step, |index| params.get(rows * index + row))?;
        }
        let Some(outputs) = outputs else { return Ok(()) };
        for (column, &atom) in (0..).zip(outputs) {
            results.set(rows * column + row, emitter.typed::<Goldilocks>(atom)?.cast::<u64>());
        }
        emitter.leave(spent)
    })?;

    let row = b.global_id().x();
    b.if_(row.ge(rows), || b.return_(()));
    let left = evaluate.call(&[])?[0].typed::<i64>()?;
    let code = ((1 << (CODE_SHIFT - 1)) - left).cast::<u64>() >> CODE_SHIFT;
    b.if_(left.lt(0), || results.set(row, code + Goldilocks::MODULUS));
    if plan.steps.iter().any(|step| matches!(step, Step::Guard { .. } | Step::Inverse(_) | Step::Digest(_))) {
        b.if_(loops_are_cut(&b, row), || results.set(row, Goldilocks::MODULUS + Failure::CutShort as u64));
    }
    b.finish()
}

/// A driver that limits the turns of all loops together ends each later loop at once. So the kernel closes with a loop
/// of four or five turns that no compiler can count in advance, and looks whether it ran.
fn loops_are_cut<'b>(b: &'b Builder, unknown: Val<'b, u32>) -> Val<'b, bool> {
    let (bits, turns) = (b.var(unknown & 1 | 0b11110), b.var(0u32));
    b.while_(
        || bits.load().ne(0),
        || {
            bits.update(|bits| bits & (bits - 1));
            turns.update(|turns| turns + 1);
        },
    );
    turns.load().lt(4)
}

struct Emitter<'b> {
    b: &'b Builder,
    /// By [`Class`].
    types: [Type<'b>; 3],
    left: Ptr<'b, i64>,
    /// By step. A step with no result holds a zero.
    values: Vec<Value<'b>>,
    labels: FxHashMap<usize, (Block<'b>, Vec<Phi<'b>>)>,
    hasher: Option<Hasher<'b>>,
}

impl<'b> Emitter<'b> {
    fn new(b: &'b Builder, plan: &Plan, left: Ptr<'b, i64>) -> Result<Self> {
        let types = [b.ty::<bool>()?, b.ty::<u32>()?, b.ty::<Goldilocks>()?];
        let (mut values, mut labels) = (vec![b.zero(types[0])?; plan.steps.len()], FxHashMap::default());
        for (at, _) in plan.steps.iter().enumerate().filter(|(_, step)| matches!(step, Step::Label)) {
            let (block, mut phis) = (b.block("")?, Vec::new());
            while let Some(&Step::Phi(class)) = plan.steps.get(at + 1 + phis.len()) {
                let phi = block.phi(types[class as usize])?;
                values[at + 1 + phis.len()] = phi.value();
                phis.push(phi);
            }
            labels.insert(at, (block, phis));
        }
        Ok(Self { b, types, left, values, labels, hasher: None })
    }

    fn step(&mut self, at: usize, step: &Step, parameter: impl Fn(u32) -> Val<'b, Goldilocks>) -> Result<()> {
        let b = self.b;
        match *step {
            Step::Parameter(index) => self.values[at] = parameter(index).into(),
            Step::Binary(op, left, right) => self.values[at] = self.binary(op, left, right)?,
            Step::Inverse(atom) => self.values[at] = self.typed::<Goldilocks>(atom)?.inverse().into(),
            Step::Select(bit, one, zero) => {
                let ty = self.types[one.class().max(zero.class()) as usize];
                self.values[at] = b.apply(
                    Op::Select,
                    &[self.typed::<bool>(bit)?.into(), self.value(one, ty)?, self.value(zero, ty)?],
                )?;
            }
            Step::Digest(ref digest) => {
                let hasher = *self.hasher.get_or_insert_with(|| Hasher::new(b));
                let lanes = hasher.digest(b, digest, |atom| self.typed(atom), |atom| self.typed(atom))?;
                self.values[at + 1..][..4].copy_from_slice(&lanes.map(Value::from));
            }
            Step::Check { bit, when, failure, spent } => {
                let bit = self.typed::<bool>(bit)?;
                self.fail_if(if when { bit } else { !bit }, failure, spent);
            }
            Step::Fail { failure, spent } => {
                self.fail_if(b.constant(true), failure, spent);
                self.leave(spent)?;
            }
            Step::Guard { spent } => {
                let remaining = self.left.load() - spent as i64;
                b.if_(remaining.lt(0), || b.return_(remaining));
            }
            Step::Branch { bit, to } => {
                let next = b.block("")?;
                b.branch(self.typed::<bool>(bit)?.into(), self.labels[&to].0, next)?;
                next.enter()?;
            }
            Step::Jump { to, ref arguments, pay } => {
                if pay != 0 {
                    self.left.update(|left| left - pay);
                }
                let (block, phis) = &self.labels[&to];
                for (phi, &argument) in phis.iter().zip(arguments) {
                    phi.incoming(b.current_block()?, self.value(argument, phi.value().ty())?)?;
                }
                b.jump(*block)?;
            }
            Step::Label => self.labels[&at].0.enter()?,
            Step::Phi(_) | Step::Lane => {}
        }
        Ok(())
    }

    fn binary(&self, op: Binary, left: Atom, right: Atom) -> Result<Value<'b>> {
        let widest = left.class().max(right.class());
        let (op, class) = match op {
            Binary::Add => (Op::Add, Class::Field),
            Binary::Sub => (Op::Sub, Class::Field),
            Binary::Mul => (Op::Mul, Class::Field),
            Binary::Differ => (Op::Ne, widest),
            Binary::AtLeast => (Op::Ge, widest.max(Class::Word)),
            Binary::Xor => (Op::Xor, Class::Word),
            Binary::And => (Op::And, Class::Word),
            Binary::Shl => {
                let count = self.typed::<u32>(right)?;
                return Ok(count.lt(32).select(self.typed::<u32>(left)? << count, 0).into());
            }
        };
        let ty = self.types[class as usize];
        self.b.apply(op, &[self.value(left, ty)?, self.value(right, ty)?])
    }

    /// Records a failure, unless the row has one already. If its budget ran out on the way here, that is recorded: the
    /// steps that follow may be those of a cheaper arm.
    fn fail_if(&self, condition: Val<'b, bool>, failure: Failure, spent: u64) {
        let failed = -((failure as i64) << CODE_SHIFT);
        self.left.update(|left| condition.select(left.ge(spent as i64).select(failed, left.min(-1)), left));
    }

    fn leave(&self, spent: u64) -> Result<()> {
        self.b.ret(&[(self.left.load() - spent as i64).into()])
    }

    fn value(&self, atom: Atom, ty: Type<'b>) -> Result<Value<'b>> {
        match atom {
            Atom::Known(value) => self.b.literal(ty, value),
            Atom::Computed(step, _) => self.values[step as usize].cast(ty),
        }
    }

    fn typed<T: Data>(&self, atom: Atom) -> Result<Val<'b, T>> {
        self.value(atom, self.b.ty::<T>()?)?.typed()
    }
}
