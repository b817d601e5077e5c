//! Takes control flow away from wherever it nests deeper than the target allows, and in WGSL from around barriers.
//!
//! Every invocation then goes through the same skeleton of loops and barriers. One that would have jumped notes in
//! `waiting` where to, and skips all work until it gets there. A loop with a barrier turns until a vote finds that no
//! invocation is left in it. The order of each invocation's work, and who does it together, stay as they were.
//!
//! Leaves exits of many levels, so `lower_exits` must follow.
//!
//! ```text
//! if c { a; barrier; b }    =>    waiting = c ? 0 : END
//!                                 if waiting == 0 { a }
//!                                 barrier
//!                                 if waiting == 0 { b }
//!                                 if waiting == END { waiting = 0 }
//! ```

mod nesting;

use spirv::{MemorySemantics, Scope};

use self::nesting::Nesting;
use crate::ir::analysis::Census;
use crate::ir::{
    Atomic, AtomicOp, Builder, Case, Key, Label, Local, Op, Program, Rewrite, Shape, SideTable, Space, Stmt, Type,
    Value, Var, Variable,
};
use crate::passes::Context;
use crate::passes::uniformity::barriers_are_uniform;
use crate::{Error, Flavour, Result};

/// What `waiting` holds in an invocation that is at work, and in one that has returned. Labels follow.
const ACTIVE: u32 = 0;
const RETURNED: u32 = 1;

/// The part of the limit that is for what wraps the statements that are kept whole.
const WRAPPING: usize = 24;

pub fn is_needed(program: &Program, cx: &Context) -> bool {
    let has_limit = cx.target.limits.nesting != u32::MAX;
    has_limit && Nesting::new(cx).deepest(program) > nesting::limit(cx.target) || has_divergent_barrier(program, cx)
}

fn has_divergent_barrier(program: &Program, cx: &Context) -> bool {
    let may_have_barriers = program.census.intersects(Census::BARRIER | Census::ATOMIC);
    cx.target.flavour == Flavour::Wgsl && may_have_barriers && !barriers_are_uniform(program)
}

/// Loops stay, so too many of them inside each other are refused.
pub fn check(program: &mut Program, cx: &mut Context) -> Result<()> {
    let depth = Nesting::new(cx).deepest(program);
    Error::check_limit("the depth of nested loops, where each counts twice,", depth, nesting::limit(cx.target))?;
    if has_divergent_barrier(program, cx) {
        return Err(Error::internal("flatten", "a barrier is still in divergent code"));
    }
    Ok(())
}

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    point_at_each_access(program)?;
    let vote = Variable::new(Some("last_busy_round".into()), Space::Workgroup, Shape::data(Type::I32, false));
    let vote = program.variables.push(Variable { atomic: true, ..vote });
    let mut nesting = Nesting::new(cx);
    for owner in program.body_owners().rev() {
        // A function leaves room for the constructs around its calls.
        let limit = nesting::limit(cx.target).saturating_sub(WRAPPING);
        let kept_depth = if owner.is_some() { limit / 2 } else { limit };
        let frees_barriers = cx.target.flavour == Flavour::Wgsl;
        let planned = Planner { program, nesting: &nesting, kept_depth, frees_barriers }.list(program.body(owner), 0);
        if planned.flattens {
            let body = std::mem::take(program.body_mut(owner));
            let waiting = program.new_local(Type::I32, Some("waiting".into()));
            let round = program.new_local(Type::I32, Some("round".into()));
            let (work, flattened) = Default::default();
            let mut skeleton = Skeleton { waiting, round, vote, work, flattened, count: 0 };
            let mut b = Builder::new(program);
            let zero = b.u32(ACTIVE);
            b.set(waiting, zero);
            b.set(round, zero);
            skeleton.list(&mut b, body, planned.plans);
            skeleton.flush(&mut b);
            let body = b.list;
            *program.body_mut(owner) = body;
            cx.repaired("constructs flattened for uniform barriers or shallow nesting", skeleton.count);
        }
        nesting.measure(program, owner);
    }
    crate::ir::repair_scopes(program);
    Ok(())
}

/// A pointer cannot travel in a local, so each access gets its own, just before it.
fn point_at_each_access(program: &mut Program) -> Result<usize> {
    program.rewrite(|b, value, inst| {
        if matches!(inst.ty, Type::Pointer | Type::Handle) {
            return Ok(Rewrite::Remove);
        }
        for (at, &arg) in inst.args.iter().enumerate() {
            if matches!(b.ty(arg), Type::Pointer | Type::Handle) && !b.program[arg].op.is_constant() {
                let pointer = b.program[arg].clone();
                b.program[value].args[at] = b.emit(pointer.op, pointer.ty, &pointer.args);
            }
        }
        Ok(Rewrite::Keep)
    })
}

enum Plan {
    Keep,
    /// The statement joins the skeleton. `lists` has a plan for each statement in each of its lists.
    Flatten {
        lists: Vec<Vec<Plan>>,
        has_barrier: bool,
    },
}

#[derive(Default)]
struct Planned {
    plans: Vec<Plan>,
    height: usize,
    has_barrier: bool,
    flattens: bool,
}

struct Planner<'a> {
    program: &'a Program,
    nesting: &'a Nesting,
    /// The depth down to which statements are kept whole.
    kept_depth: usize,
    frees_barriers: bool,
}

impl Planner<'_> {
    /// `depth` is that of the enclosing loops, which are all that stays of the skeleton's nesting.
    fn list(&self, list: &[Stmt], depth: usize) -> Planned {
        let mut all = Planned::default();
        for stmt in list {
            let inner_depth = depth + if matches!(stmt, Stmt::Loop { .. }) { nesting::LOOP } else { 0 };
            let nested: Vec<_> = stmt.lists().map(|nested| self.list(nested, inner_depth)).collect();
            let height =
                self.nesting.cost(self.program, stmt) + nested.iter().map(|list| list.height).max().unwrap_or(0);
            let is_barrier = self.frees_barriers
                && matches!(stmt, Stmt::Inst(value) if matches!(self.program[*value].op, Op::Barrier { .. }));
            let has_barrier = is_barrier || nested.iter().any(|list| list.has_barrier);
            let too_deep = !nested.is_empty() && depth + height > self.kept_depth;
            let flattens = has_barrier || too_deep || nested.iter().any(|list| list.flattens);
            let lists = nested.into_iter().map(|list| list.plans).collect();
            all.plans.push(if flattens { Plan::Flatten { lists, has_barrier } } else { Plan::Keep });
            all.height = all.height.max(height);
            all.has_barrier |= has_barrier;
            all.flattens |= flattens;
        }
        all
    }
}

struct Skeleton {
    waiting: Local,
    /// Counts the votes, so that the variable which they share is never cleared.
    round: Local,
    vote: Var,
    /// The statements since the last piece of the skeleton, which only active invocations run.
    work: Vec<Stmt>,
    flattened: SideTable<Label, bool>,
    count: usize,
}

fn code(label: Label) -> u32 {
    RETURNED + 1 + label.index() as u32
}

impl Skeleton {
    fn list(&mut self, b: &mut Builder, list: Vec<Stmt>, plans: Vec<Plan>) {
        for (stmt, plan) in list.into_iter().zip(plans) {
            match plan {
                Plan::Flatten { lists, has_barrier } => self.flatten(b, stmt, lists, has_barrier),
                Plan::Keep => {
                    let ends = stmt.is_jump();
                    self.work.push(stmt);
                    if ends {
                        self.flush(b);
                    }
                }
            }
        }
    }

    fn flatten(&mut self, b: &mut Builder, mut stmt: Stmt, plans: Vec<Vec<Plan>>, has_barrier: bool) {
        if let Stmt::Inst(barrier) = stmt {
            self.flush(b);
            b.origin = b.program[barrier].origin;
            return b.list.push(stmt);
        }
        self.count += 1;
        let end = stmt.label().unwrap_or_else(|| b.program.new_label());
        self.flattened[end] = true;
        let arms: Vec<_> = stmt.lists_mut().map(std::mem::take).zip(plans).collect();
        let starts: Vec<_> = arms.iter().map(|_| b.program.new_label()).collect();
        match stmt {
            Stmt::Loop { hint, .. } => {
                self.flush(b);
                let label = b.program.new_label();
                let (body, ()) = b.nested(|b| {
                    for (body, plans) in arms {
                        self.list(b, body, plans);
                    }
                    self.flush(b);
                    let active = self.is_active(b);
                    let goes_on = if has_barrier { self.any(b, active) } else { active };
                    let done = b.not(goes_on);
                    b.break_if(done, label);
                });
                b.list.push(Stmt::Loop { label, body, hint });
            }
            Stmt::Block { .. } => {
                for (body, plans) in arms {
                    self.list(b, body, plans);
                }
            }
            mut choice => {
                let is_if = matches!(choice, Stmt::If { .. });
                for (arm, &start) in choice.lists_mut().zip(&starts) {
                    *arm = self.wait_for(b, code(start));
                }
                if let Stmt::Switch { label, cases, .. } = &mut choice {
                    *label = b.program.new_label();
                    for Case { body, .. } in cases.iter_mut() {
                        body.push(Stmt::Break(*label));
                    }
                }
                self.work.push(choice);
                for (at, ((body, plans), start)) in arms.into_iter().zip(starts).enumerate() {
                    // A case runs on into the next, but the first arm of an `If` does not.
                    if is_if && at == 1 {
                        self.work.push(Stmt::Break(end));
                    }
                    self.wake(b, start);
                    self.list(b, body, plans);
                }
            }
        }
        self.wake(b, end);
    }

    fn is_active(&self, b: &mut Builder) -> Value {
        let waiting = b.get(self.waiting);
        b.with_constant(Builder::eq, waiting, ACTIVE.into())
    }

    fn wait_for(&self, b: &mut Builder, code: u32) -> Vec<Stmt> {
        let code = b.u32(code);
        b.nested(|b| b.set(self.waiting, code)).0
    }

    fn wake(&mut self, b: &mut Builder, label: Label) {
        self.flush(b);
        let (waiting, active) = (b.get(self.waiting), b.u32(ACTIVE));
        let arrived = b.with_constant(Builder::eq, waiting, code(label).into());
        let next = b.select(arrived, active, waiting);
        b.set(self.waiting, next);
    }

    /// Whether `condition` holds in any invocation. What the variable held before can at worst cause an idle turn.
    fn any(&self, b: &mut Builder, condition: Value) -> Value {
        let previous = b.get(self.round);
        let round = b.with_constant(Builder::add, previous, 1);
        b.set(self.round, round);
        let store = Atomic { op: AtomicOp::Store, scope: Scope::Workgroup, semantics: MemorySemantics::empty() };
        b.when(condition, |b| {
            let pointer = b.emit(Op::Element(self.vote), Type::Pointer, &[]);
            b.emit(Op::Atomic(store), Type::Void, &[pointer, round]);
        });
        let pointer = b.emit(Op::Element(self.vote), Type::Pointer, &[]);
        let last_busy = b.emit(Op::Atomic(Atomic::UNIFORM_LOAD), Type::I32, &[pointer]);
        b.eq(last_busy, round)
    }

    /// Adds the pending work to the skeleton.
    fn flush(&mut self, b: &mut Builder) {
        let mut body = std::mem::take(&mut self.work);
        if !body.is_empty() {
            let label = b.program.new_label();
            self.redirect(b, &mut body, label);
            let active = self.is_active(b);
            b.list.push(Stmt::branch(active, vec![Stmt::Block { label, body }], Vec::new()));
        }
    }

    /// Turns each jump to the skeleton into a note of where to, and a break from `work`.
    fn redirect(&self, b: &mut Builder, list: &mut Vec<Stmt>, work: Label) {
        for nested in list.iter_mut().flat_map(Stmt::lists_mut) {
            self.redirect(b, nested, work);
        }
        let target = match list.last() {
            Some(Stmt::Return) => RETURNED,
            Some(&Stmt::Break(label)) if self.flattened[label] => code(label),
            _ => return,
        };
        list.pop();
        list.extend(self.wait_for(b, target));
        list.push(Stmt::Break(work));
    }
}
