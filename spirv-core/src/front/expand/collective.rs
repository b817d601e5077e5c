//! OpenCL's operations of a whole workgroup, through workgroup memory and barriers.
//!
//! Every invocation of the workgroup reaches each of them, as it would a barrier.

use rustc_hash::FxHashMap;
use spirv::{GroupOperation, MemorySemantics, Scope};

use super::args::{Args, BOOL, FLOAT, INT, Kind, NUMBER, advance, require, scalar_at, scalars, store, values};
use super::{Expansion, Fault};
use crate::formulas::{Emitter, Expr};
use crate::ir::{Builder, Builtin, Math, Op, Scalar, Shape, Space, Type, Var, Variable};

/// For each scalar type, the array with an element for each invocation that a program's collectives share.
#[derive(Default)]
pub struct Exchanges(FxHashMap<Scalar, Var>);

struct Workgroup<'a, 'e> {
    emitter: Emitter<'e>,
    exchanges: &'a mut Exchanges,
    size: [u32; 3],
    invocations: u32,
    index: Expr<'e>,
}

/// The operands start after the scope. A group operation is the first literal.
pub fn expand(args: &Args, op: spirv::Op, exchanges: &mut Exchanges) -> Expansion {
    use spirv::Op::*;
    let emitter = args.emitter;
    let size = emitter.with(|b| b.program.workgroup_size);
    let invocations = size.into_iter().fold(1, u32::saturating_mul);
    let index = emitter.build(|b| b.builtin(Builtin::LocalInvocationIndex));
    let mut group = Workgroup { emitter, exchanges, size, invocations, index };
    match op {
        GroupAsyncCopy => group.copy(args),
        GroupBroadcast => group.broadcast(args),
        GroupAll | GroupAny => {
            let [vote] = args.all([BOOL])?;
            require(vote[0].ty() == Type::BOOL)?;
            let combine = if op == GroupAll { Expr::min } else { Expr::max };
            values([group.scan(vote[0].one_if(Scalar::I32), GroupOperation::Reduce, combine, 0).ne(0)])
        }
        _ => group.arithmetic(args, op),
    }
}

/// Every copy is already done by some invocation, so a barrier makes it whole.
pub fn wait_for_copies(b: &mut Builder) {
    barrier(b, MemorySemantics::UNIFORM_MEMORY);
}

fn barrier(b: &mut Builder, also: MemorySemantics) {
    let semantics = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::WORKGROUP_MEMORY | also;
    b.emit(Op::Barrier { execution: Some(Scope::Workgroup), memory: Scope::Workgroup, semantics }, Type::Void, &[]);
}

type Combine<'e> = fn(Expr<'e>, Expr<'e>) -> Expr<'e>;

impl<'e> Workgroup<'_, 'e> {
    /// Gives each invocation the `value` of the invocation that it names.
    fn exchange(&mut self, value: Expr<'e>, source: Expr<'e>) -> Expr<'e> {
        let (scalar, emitter) = (value.scalar(), self.emitter);
        let var = *self.exchanges.0.entry(scalar).or_insert_with(|| {
            let shape = Shape::array(Shape::data(scalar.into(), false), Some(self.invocations), scalar.bytes());
            let name = format!("exchange_{}", scalar.declared(false));
            emitter.with(|b| b.program.variables.push(Variable::new(Some(name), Space::Workgroup, shape)))
        });
        let slot = |index| advance(emitter.emit(Op::Address(var), Type::Pointer, &[]), index, scalar.bytes());
        store(slot(self.index), 0, value);
        emitter.with(|b| barrier(b, MemorySemantics::empty()));
        let (pointer, flags) = scalar_at(slot(source), 0, scalar);
        let received = emitter.emit(Op::Load(flags), scalar.into(), &[pointer]);
        emitter.with(|b| barrier(b, MemorySemantics::empty()));
        received
    }

    fn broadcast(&mut self, args: &Args<'_, 'e>) -> Expansion {
        let [value, id] = args.all([|_| true, INT])?;
        let id = scalars(&id);
        require(id.len() <= 3)?;
        let axes = id.iter().zip(self.size).rev();
        let source = axes.fold(self.index.like(0), |outer, (id, size)| outer * size + id.resize(Scalar::I32));
        let mut send = |lane: &Expr<'e>| match lane.scalar() {
            Scalar::Bool => self.exchange(lane.one_if(Scalar::I32), source).ne(0),
            _ => self.exchange(*lane, source),
        };
        args.gather(&scalars(&value).iter().map(&mut send).collect::<Vec<_>>())
    }

    fn arithmetic(&mut self, args: &Args<'_, 'e>, op: spirv::Op) -> Expansion {
        use spirv::Op::*;
        let (kind, combine): (Kind, Combine<'e>) = match op {
            GroupIAdd => (INT, |a, b| a + b),
            GroupFAdd => (FLOAT, |a, b| a + b),
            GroupUMin => (INT, Expr::min),
            GroupUMax => (INT, Expr::max),
            GroupSMin => (INT, Expr::smin),
            GroupSMax => (INT, Expr::smax),
            GroupFMin => (FLOAT, |a, b| a.math_with(Math::NMin, b)),
            GroupFMax => (FLOAT, |a, b| a.math_with(Math::NMax, b)),
            _ => return Err(Fault::Unsupported("only a subgroup can perform it".into())),
        };
        let [value] = args.all([kind])?;
        let scalar = value[0].scalar();
        let identity = match op {
            GroupUMin => scalar.mask(),
            GroupSMin => scalar.sign_bit() - 1,
            GroupSMax => scalar.sign_bit(),
            GroupFMin => scalar.infinity(),
            GroupFMax => scalar.infinity() | scalar.sign_bit(),
            _ => 0,
        };
        let operation = args.call.literals.first().and_then(|&word| GroupOperation::from_u32(word));
        let operation = operation.filter(|&known| known <= GroupOperation::ExclusiveScan).ok_or(Fault::IllTyped)?;
        args.gather(
            &scalars(&value).iter().map(|&lane| self.scan(lane, operation, combine, identity)).collect::<Vec<_>>(),
        )
    }

    /// Hillis and Steele's scan: each step doubles how many earlier values an invocation has combined.
    fn scan(&mut self, value: Expr<'e>, operation: GroupOperation, combine: Combine<'e>, identity: u64) -> Expr<'e> {
        let (emitter, index, last) = (self.emitter, self.index, self.invocations.saturating_sub(1));
        let before = |reach: Expr<'e>| (index - reach).unless(index.lt(reach), 0);
        let [inclusive, _] = emitter.iterate(
            [value, index.like(1)],
            |[_, reach]| reach.gt(last.min(u32::MAX >> 1)),
            |[own, reach]| [own.unless(index.ge(reach), combine(self.exchange(own, before(reach)), own)), reach << 1],
        );
        match operation {
            GroupOperation::InclusiveScan => inclusive,
            GroupOperation::ExclusiveScan => {
                self.exchange(inclusive, before(index.like(1))).unless(index.eq(0), identity)
            }
            _ => self.exchange(inclusive, index.like(last)),
        }
    }

    /// The invocations share the copy and do it at once, which leaves only a barrier for the wait.
    fn copy(&self, args: &Args<'_, 'e>) -> Expansion {
        let ((destination, scalar, lanes), (source, ..)) = (args.pointer(0)?, args.pointer(1)?);
        let (count, stride, event) = (args.parts(2, INT)?[0], args.parts(3, INT)?[0], args.parts(4, INT)?);
        require(NUMBER(scalar))?;
        // A vector of three is copied as one of four. The stride applies to the side that is a buffer.
        let (lanes, stride) = (u32::from(lanes).next_power_of_two(), stride.resize(Scalar::I32));
        let gathers = self.emitter.emit(Op::PointsInto(Space::Workgroup), Type::BOOL, &[destination]);
        let copy_one = |[at]: [Expr<'e>; 1]| {
            let element = |pointer, stride| advance(pointer, at * stride, lanes * scalar.bytes());
            let (from, to) =
                (element(source, gathers.select(stride, 1)), element(destination, stride.unless(gathers, 1)));
            for lane in 0..lanes {
                let (pointer, flags) = scalar_at(from, lane, scalar);
                store(to, lane, self.emitter.emit(Op::Load(flags), scalar.into(), &[pointer]));
            }
            [at + self.invocations]
        };
        self.emitter.iterate([self.index], |[at]| at.ge(count.resize(Scalar::I32)), copy_one);
        values(event)
    }
}
