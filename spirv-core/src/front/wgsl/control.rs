//! Statements. naga's control flow is a tree already, so only its jumps need labels.

use std::mem::{replace, take};
use std::sync::Arc;

use naga::valid::FunctionInfo;
use naga::{Block, Function, Statement, SwitchCase, SwitchValue};
use rustc_hash::FxHashMap;

use super::expression::Val;
use super::{Expr, Parts, Reader, with_stack};
use crate::front::print::Print;
use crate::ir::{Case, Label, Local, LoopHint, Op, Stmt, Type, Value, walk};
use crate::{Error, Result, limits};

/// A function that is being read.
pub struct Frame<'m> {
    pub function: &'m Function,
    pub info: &'m FunctionInfo,
    pub name: Option<Arc<str>>,
    pub arguments: Vec<Val>,
    /// The address of each local variable.
    pub variables: Vec<Result<Value>>,
    pub values: FxHashMap<Expr, Val>,
    /// Where `break` and `continue` lead, innermost last.
    breaks: Vec<Label>,
    continues: Vec<Label>,
    /// [`Reader::nesting`] at the function's top level.
    nesting: usize,
    /// The block that a `return` inside a construct leaves, and the locals that carry its value, once there is one.
    early_exit: Option<(Label, Vec<Local>)>,
    /// The value of a `return` at the top level that no other precedes.
    result: Option<Parts>,
}

/// Whether control can reach the end of a statement or of a list.
#[derive(Clone, Copy, PartialEq)]
enum Flow {
    Continues,
    Leaves,
}

impl<'m> Reader<'m, '_> {
    pub fn frame(&mut self) -> &mut Frame<'m> {
        let innermost = self.frames.len() - 1;
        &mut self.frames[innermost]
    }

    /// Appends the function's statements, and returns its result.
    pub fn inline(&mut self, function: &'m Function, info: &'m FunctionInfo, arguments: Vec<Val>) -> Result<Parts> {
        let name = match self.frames.last() {
            Some(caller) if self.wgsl.is_piece(function) => caller.name.clone(),
            _ => function.name.as_deref().map(Arc::from),
        };
        self.frames.push(Frame {
            function,
            info,
            name,
            arguments,
            variables: Vec::new(),
            values: FxHashMap::default(),
            breaks: Vec::new(),
            continues: Vec::new(),
            nesting: self.nesting,
            early_exit: None,
            result: None,
        });
        let start = self.b.list.len();
        for (handle, variable) in function.local_variables.iter() {
            self.spend(1)?;
            self.begin(function.local_variables.get_span(handle));
            let address = self.declare_local(variable);
            self.frame().variables.push(address);
        }
        self.block(&function.body)?;
        let (early_exit, result) = (self.frame().early_exit.take(), self.frame().result.take());
        self.frames.pop();
        if let Some((label, locals)) = early_exit {
            let mut body = self.b.list.split_off(start);
            body.pop_if(|last| matches!(last, Stmt::Break(target) if *target == label));
            self.b.list.push(Stmt::Block { label, body });
            return Ok(locals.into_iter().map(|local| self.b.get(local)).collect());
        }
        match (result, &function.result) {
            (Some(result), _) => Ok(result),
            // It never returns.
            (None, Some(declared)) => self.zeros(&*self.declared_type(declared.ty)?),
            (None, None) => Ok([].into()),
        }
    }

    fn return_from(&mut self, value: Option<Expr>) -> Result<()> {
        self.blame(spirv::Op::ReturnValue);
        let parts = value.map_or(Ok([].into()), |value| self.parts(value))?;
        if self.nesting == self.frame().nesting && self.frame().early_exit.is_none() {
            self.frame().result = Some(parts);
        } else if self.frames.len() == 1 && parts.is_empty() {
            self.b.list.push(Stmt::Return);
        } else {
            let (label, locals) = self.frame().early_exit.take().unwrap_or_else(|| {
                let locals = parts.iter().map(|&part| self.b.local(self.b.ty(part))).collect();
                (self.b.program.new_call_label(), locals)
            });
            for (&local, &part) in locals.iter().zip(parts.iter()) {
                self.b.set(local, part);
            }
            self.b.list.push(Stmt::Break(label));
            self.frame().early_exit = Some((label, locals));
        }
        Ok(())
    }

    /// Appends the statements that can be reached. Only an exceeded limit is an error at once.
    fn block(&mut self, block: &'m Block) -> Result<Flow> {
        with_stack(|| {
            for (at, (statement, &span)) in block.span_iter().enumerate() {
                self.stored_next = match (statement, block.get(at + 1)) {
                    (Statement::Emit(_), Some(&Statement::Store { value, .. })) => Some(value),
                    _ => None,
                };
                self.spend(1)?;
                self.begin(span);
                let start = self.b.list.len();
                let flow = self.statement(statement);
                let flow = if take(&mut self.b.ill_typed) { flow.and(Err(self.ill_typed())) } else { flow };
                match flow {
                    Ok(Flow::Continues) => {}
                    Ok(Flow::Leaves) => return Ok(Flow::Leaves),
                    Err(error) => {
                        self.b.list.truncate(start);
                        return self.defer(error);
                    }
                }
            }
            Ok(Flow::Continues)
        })
    }

    /// Leaves `error` here, to be raised if this place is live. Nothing after it in its block is read.
    fn defer(&mut self, error: Error) -> Result<Flow> {
        if let Error::Limit { .. } = error {
            return Err(error);
        }
        self.b.ill_typed = false;
        let refusal = self.b.program.refusals.push(error);
        self.b.emit(Op::Refusal(refusal), Type::Void, &[]);
        Ok(Flow::Leaves)
    }

    /// The statements that `fill` emits inside a construct.
    fn nested(&mut self, fill: impl FnOnce(&mut Self) -> Result<Flow>) -> Result<(Vec<Stmt>, Flow)> {
        self.nesting += 1;
        Error::check_limit("the nesting of control flow", self.nesting, limits::NESTING)?;
        let outer = take(&mut self.b.list);
        let flow = fill(self).or_else(|error| self.defer(error))?;
        self.nesting -= 1;
        Ok((replace(&mut self.b.list, outer), flow))
    }

    fn jump(&mut self, label: Option<Label>) -> Result<Flow> {
        let label = label.ok_or_else(|| self.unsupported("a jump", "no loop encloses it"))?;
        self.b.list.push(Stmt::Break(label));
        Ok(Flow::Leaves)
    }

    fn statement(&mut self, statement: &'m Statement) -> Result<Flow> {
        use Statement::*;
        let (result, value) = match *statement {
            Emit(ref range) => {
                for expression in range.clone() {
                    self.begin(self.expressions().get_span(expression));
                    let value = self.evaluate(expression)?;
                    self.define(expression, value);
                }
                return Ok(Flow::Continues);
            }
            Block(ref block) => return self.block(block),
            If { condition, ref accept, ref reject } => return self.branch(condition, accept, reject),
            Switch { selector, ref cases } => return self.switch(selector, cases),
            Loop { ref body, ref continuing, break_if } => return self.repeat(body, continuing, break_if),
            Break => {
                let label = self.frame().breaks.last().copied();
                return self.jump(label);
            }
            Continue => {
                let label = self.frame().continues.last().copied();
                return self.jump(label);
            }
            Return { value } => return self.return_from(value).map(|()| Flow::Leaves),
            Store { pointer, value } => return self.write_through(pointer, value).map(|()| Flow::Continues),
            ImageStore { image, coordinate, array_index, value } => {
                return self.image_store(image, coordinate, array_index, value).map(|()| Flow::Continues);
            }
            ImageAtomic { image, coordinate, array_index, fun, value } => {
                return self.image_atomic(image, (coordinate, array_index), fun, value).map(|()| Flow::Continues);
            }
            CooperativeStore { target, ref data } => {
                return self.cooperative_store(target, data).map(|()| Flow::Continues);
            }
            ControlBarrier(kinds) | MemoryBarrier(kinds) => {
                self.blame(spirv::Op::ControlBarrier);
                self.barrier(kinds, matches!(statement, ControlBarrier(_)));
                return Ok(Flow::Continues);
            }

            Call { function, ref arguments, result } => (result, self.call(function, arguments)?),
            Atomic { pointer, fun, value, result } => (result, self.atomic(pointer, fun, value)?),
            WorkGroupUniformLoad { pointer, result } => (Some(result), self.workgroup_uniform_load(pointer)?),
            SubgroupBallot { result, predicate } => (Some(result), self.ballot(predicate)?),
            SubgroupBallotFindBit { order, argument, result } => (Some(result), self.find_in_ballot(order, argument)?),
            SubgroupGather { mode, argument, result } => (Some(result), self.gather(mode, argument)?),
            SubgroupCollectiveOperation { op, collective_op, argument, result } => {
                (Some(result), self.collective(op, collective_op, argument)?)
            }

            Kill => {
                self.discard();
                return Ok(Flow::Continues);
            }
            RayQuery { .. } | RayPipelineFunction(_) | HitObject { .. } => {
                return Err(self.not_for_compute("ray tracing"));
            }
            DebugPrintf { ref format, ref arguments } => {
                let mut print = Print::line(format);
                for &argument in arguments {
                    let (parts, signed) = (self.parts(argument)?, self.kind(argument)? == naga::ScalarKind::Sint);
                    print.add_numbers(&mut self.b, &parts, signed);
                }
                return print.emit(&mut self.b).map(|()| Flow::Continues);
            }
        };
        if let Some(result) = result {
            self.define(result, Val::Parts(value));
        }
        Ok(Flow::Continues)
    }

    fn branch(&mut self, condition: Expr, accept: &'m Block, reject: &'m Block) -> Result<Flow> {
        let condition = self.single(condition)?;
        if let Some(known) = self.b.program.constant(condition) {
            return self.block(if known != 0 { accept } else { reject });
        }
        let (then, then_flow) = self.nested(|this| this.block(accept))?;
        let (otherwise, other_flow) = self.nested(|this| this.block(reject))?;
        self.b.list.push(Stmt::branch(condition, then, otherwise));
        Ok(if then_flow == other_flow { then_flow } else { Flow::Continues })
    }

    /// naga spells a case with several selectors as empty cases that fall through.
    fn switch(&mut self, selector: Expr, declared: &'m [SwitchCase]) -> Result<Flow> {
        let selector = self.index(selector)?;
        if self.b.ty(selector) != Type::I32 {
            return Err(self.ill_typed());
        }
        let label = self.b.program.new_label();
        let (mut cases, mut literals, mut is_default) = (Vec::new(), Vec::new(), false);
        self.frame().breaks.push(label);
        for case in declared {
            match case.value {
                SwitchValue::I32(literal) => literals.push(literal as u32),
                SwitchValue::U32(literal) => literals.push(literal),
                SwitchValue::Default => is_default = true,
            }
            if case.fall_through && case.body.is_empty() {
                continue;
            }
            let (mut body, flow) = self.nested(|this| this.block(&case.body))?;
            if flow == Flow::Continues && !case.fall_through {
                body.push(Stmt::Break(label));
            }
            cases.push(Case { literals: take(&mut literals), is_default: take(&mut is_default), body });
        }
        self.frame().breaks.pop();
        self.b.list.push(Stmt::Switch { label, selector, cases });
        Ok(Flow::Continues)
    }

    /// `loop { head; block { all from the first continue on }; continuing; break if }`.
    fn repeat(&mut self, body: &'m Block, continuing: &'m Block, break_if: Option<Expr>) -> Result<Flow> {
        let (label, next_turn) = (self.b.program.new_label(), self.b.program.new_label());
        self.frame().breaks.push(label);
        self.frame().continues.push(next_turn);
        let (body, _) = self.nested(|this| {
            let flow = this.block(body)?;
            match this.b.list.iter().position(|stmt| breaks_from(stmt, next_turn)) {
                Some(first) => {
                    let body = this.b.list.split_off(first);
                    this.b.list.push(Stmt::Block { label: next_turn, body });
                }
                None if flow == Flow::Leaves => return Ok(Flow::Leaves),
                None => {}
            }
            if let (Flow::Continues, Some(condition)) = (this.block(continuing)?, break_if) {
                let condition = this.single(condition)?;
                this.b.break_if(condition, label);
            }
            Ok(Flow::Continues)
        })?;
        self.frame().breaks.pop();
        self.frame().continues.pop();
        self.b.list.push(Stmt::Loop { label, body, hint: LoopHint::None });
        Ok(Flow::Continues)
    }
}

fn breaks_from(stmt: &Stmt, label: Label) -> bool {
    let mut found = false;
    walk(std::slice::from_ref(stmt), &mut |stmt| found |= matches!(stmt, Stmt::Break(target) if *target == label));
    found
}
