//! One body: statements, and the values that instructions share.

use naga::{Block, Expression, Handle, Span, Statement, SwitchCase, SwitchValue, UnaryOperator};
use rustc_hash::FxHashMap;
use spirv::MemorySemantics;

use super::calls::Functions;
use super::globals::{self, Globals};
use super::names;
use crate::ir::{
    Builtin, Case, Func, Label, Local, LoopParts, Op, Program, Role, SideTable, Stmt, Type, Value, lowered,
};
use crate::{Feature, Result};

pub type Expr = Handle<Expression>;

/// Instructions in one printed expression, from the root to a leaf. Readers and writers recurse that deep.
const EXPRESSION_DEPTH: u8 = 5;

/// An instruction's result.
#[derive(Clone, Copy)]
pub struct Written {
    pub expr: Expr,
    pub signed: bool,
}

impl From<Expr> for Written {
    fn from(expr: Expr) -> Self {
        Self { expr, signed: false }
    }
}

pub struct Writer<'a> {
    pub program: &'a Program,
    pub globals: &'a mut Globals,
    pub functions: &'a Functions,
    owner: Option<Func>,
    pub function: naga::Function,
    block: Block,
    values: SideTable<Value, Option<Written>>,
    depths: SideTable<Value, u8>,
    locals: SideTable<Local, Option<Expr>>,
    /// The value of each local that crosses a call, where it needs no variable.
    pub passed: FxHashMap<Local, Expr>,
    builtins: FxHashMap<Builtin, Expr>,
    pub interface: super::stage::Interface,
    /// The blocks to break from which is to `continue`.
    continues: SideTable<Label, bool>,
    /// The constructs that some `break` leaves.
    left: SideTable<Label, bool>,
}

impl<'a> Writer<'a> {
    pub fn new(program: &'a Program, globals: &'a mut Globals, functions: &'a Functions, owner: Option<Func>) -> Self {
        let (function, block, values, depths, locals, passed, builtins, continues, left) = Default::default();
        Self {
            program,
            globals,
            functions,
            owner,
            function,
            block,
            values,
            depths,
            locals,
            passed,
            builtins,
            interface: Default::default(),
            continues,
            left,
        }
    }

    /// Writes the body.
    pub fn finish(mut self) -> Result<naga::Function> {
        let body = self.program.body(self.owner);
        self.list(body)?;
        if self.function.result.is_some() && !body.last().is_some_and(Stmt::is_jump) {
            let statement = self.leave(self.owner);
            self.push(statement);
        }
        Ok(naga::Function { body: self.block, ..self.function })
    }

    pub fn push(&mut self, statement: Statement) {
        self.block.push(statement, Span::UNDEFINED);
    }

    /// An expression that is evaluated here.
    pub fn add(&mut self, expression: Expression) -> Expr {
        let needs_emit = !expression.needs_pre_emit();
        let expr = self.result(expression);
        if needs_emit {
            self.push(Statement::Emit(naga::Range::new_from_bounds(expr, expr)));
        }
        expr
    }

    /// An expression that a statement will give its value.
    pub fn result(&mut self, expression: Expression) -> Expr {
        self.function.expressions.append(expression, Span::UNDEFINED)
    }

    /// Binds the expression with a `let`, unless it is bound already.
    pub fn name(&mut self, expr: Expr, name: &str) -> Expr {
        if !self.function.expressions[expr].needs_pre_emit() {
            self.function.named_expressions.entry(expr).or_insert_with(|| name.into());
        }
        expr
    }

    /// The statements that `fill` writes, kept out of the current block.
    pub fn nested<R>(&mut self, fill: impl FnOnce(&mut Self) -> R) -> (Block, R) {
        let outer = std::mem::take(&mut self.block);
        let result = fill(self);
        (std::mem::replace(&mut self.block, outer), result)
    }

    /// Whether `value` is at hand as a signed integer.
    pub fn is_signed(&self, value: Value) -> bool {
        self.values[value].is_some_and(|written| written.signed)
    }

    /// `value`, as a signed or an unsigned integer if it is one.
    pub fn operand(&mut self, value: Value, signed: bool) -> Expr {
        let ty = self.program[value].ty;
        match self.values[value] {
            Some(written) => self.with_sign(written, ty, signed),
            None => self.constant(ty, signed, self.program.constant_lanes(value).unwrap_or_default()),
        }
    }

    pub fn with_sign(&mut self, written: Written, ty: Type, signed: bool) -> Expr {
        if written.signed == signed || !ty.scalar().is_int() {
            return written.expr;
        }
        self.add(Expression::As { expr: written.expr, target: globals::scalar(ty.scalar(), signed) })
    }

    pub fn variable(&mut self, name: String, ty: Type, signed: bool) -> Expr {
        let variable = naga::LocalVariable { name: Some(name), ty: self.globals.data_type(ty, signed), init: None };
        let handle = self.function.local_variables.append(variable, Span::UNDEFINED);
        self.add(Expression::LocalVariable(handle))
    }

    pub fn local_name(&self, local: Local) -> String {
        self.program[local].name.as_deref().and_then(names::identifier).unwrap_or_else(|| "local".into())
    }

    pub fn local(&mut self, local: Local) -> Expr {
        let pointer =
            self.locals[local].unwrap_or_else(|| self.variable(self.local_name(local), self.program[local].ty, false));
        *self.locals[local].insert(pointer)
    }

    fn builtin(&mut self, value: Value, builtin: Builtin) -> Result<Expr> {
        if let Some(&argument) = self.builtins.get(&builtin) {
            return Ok(argument);
        }
        let (binding, name) = match builtin {
            Builtin::GlobalInvocationId => (naga::BuiltIn::GlobalInvocationId, "global_id"),
            Builtin::LocalInvocationId => (naga::BuiltIn::LocalInvocationId, "local_id"),
            Builtin::LocalInvocationIndex => (naga::BuiltIn::LocalInvocationIndex, "local_index"),
            Builtin::WorkgroupId => (naga::BuiltIn::WorkGroupId, "workgroup_id"),
            Builtin::NumWorkgroups => (naga::BuiltIn::NumWorkGroups, "num_workgroups"),
            Builtin::SubgroupSize => (naga::BuiltIn::SubgroupSize, "subgroup_size"),
            Builtin::SubgroupLocalInvocationId => (naga::BuiltIn::SubgroupInvocationId, "lane"),
            Builtin::SubgroupId => (naga::BuiltIn::SubgroupId, "subgroup_id"),
            Builtin::NumSubgroups => (naga::BuiltIn::NumSubgroups, "num_subgroups"),
            // `lower_subgroups` has rebuilt these.
            Builtin::SubgroupEqMask
            | Builtin::SubgroupGeMask
            | Builtin::SubgroupGtMask
            | Builtin::SubgroupLeMask
            | Builtin::SubgroupLtMask => return Err(self.no_form(value)),
        };
        let ty = self.globals.data_type(self.program[value].ty, false);
        let argument = self.add(Expression::FunctionArgument(self.function.arguments.len() as u32));
        self.function.arguments.push(naga::FunctionArgument {
            name: Some(name.into()),
            ty,
            binding: Some(naga::Binding::BuiltIn(binding)),
        });
        self.builtins.insert(builtin, argument);
        Ok(argument)
    }

    /// Only a target that claims a feature which WGSL lacks lets such an instruction come this far.
    pub fn no_form(&self, value: Value) -> crate::Error {
        self.program.refuse(value, format!("WGSL has no form for `{}`", self.program.show(value)))
    }

    fn instruction(&mut self, value: Value) -> Result<()> {
        let program = self.program;
        let inst = &program[value];
        let first_new = self.function.expressions.len();
        let written = match inst.op {
            Op::Element(_) | Op::Handle(_) => return Ok(()),
            Op::Image(_) => self.image(value)?,
            Op::Physical => return Err(program.refuse_without(value, Feature::PhysicalAddresses)),
            Op::Builtin(builtin) => Some(self.builtin(value, builtin)?.into()),
            Op::Stage(op) => self.stage_op(value, op)?,
            Op::Get(local) => Some(self.get(local)),
            Op::Set(local) => {
                let value = self.operand(inst.operand(), false);
                if let Role::Parameter(_) = program[local].role {
                    self.passed.insert(local, value);
                } else {
                    let pointer = self.local(local);
                    self.push(Statement::Store { pointer, value });
                }
                None
            }
            Op::Call(func) => {
                self.call(func);
                None
            }
            Op::Barrier { semantics, .. } => {
                let mut memory = naga::Barrier::empty();
                memory.set(naga::Barrier::STORAGE, semantics.contains(MemorySemantics::UNIFORM_MEMORY));
                memory.set(naga::Barrier::WORK_GROUP, semantics.contains(MemorySemantics::WORKGROUP_MEMORY));
                memory.set(naga::Barrier::TEXTURE, self.globals.reads_back_textures);
                self.push(Statement::ControlBarrier(memory));
                None
            }
            Op::Clear(var) => {
                let handle = self.globals.variables[&var].handle;
                let zeros = Expression::ZeroValue(self.globals.module.global_variables[handle].ty);
                let (pointer, value) = (self.add(Expression::GlobalVariable(handle)), self.add(zeros));
                self.push(Statement::Store { pointer, value });
                None
            }
            Op::Length(_) | Op::Load(_) | Op::Store(_) | Op::Atomic(_) => self.access(value)?,
            Op::Subgroup(subgroup) => Some(self.subgroup(value, subgroup)?),
            Op::Alu(_) | Op::Math(_) | Op::Construct | Op::Extract(_) => Some(self.arithmetic(value)?),
            Op::PackedDot { .. } | Op::Print(_) | Op::Opaque(_) | lowered!() => return Err(self.no_form(value)),
        };
        self.values[value] = written;
        // A result that is an older expression may be printed already, so it cannot be named now.
        let Some(Written { expr, .. }) = written.filter(|written| written.expr.index() >= first_new) else {
            return Ok(());
        };
        let depth = 1 + inst.args.iter().map(|&arg| self.depths[arg]).max().unwrap_or(0);
        match program.value_names.get(&value).and_then(|name| names::identifier(name)) {
            Some(name) => _ = self.name(expr, &name),
            None if depth >= EXPRESSION_DEPTH => _ = self.name(expr, "part"),
            None => self.depths[value] = depth,
        }
        Ok(())
    }

    fn block(&mut self, list: &[Stmt]) -> Result<Block> {
        let (block, outcome) = self.nested(|writer| writer.list(list));
        outcome.map(|()| block)
    }

    /// The body of a case, which needs no `break` at its end.
    fn case_body(&mut self, label: Label, list: &[Stmt]) -> Result<Block> {
        match list {
            [rest @ .., Stmt::Break(target)] if *target == label => self.block(rest),
            _ => self.block(list),
        }
    }

    fn list(&mut self, list: &[Stmt]) -> Result<()> {
        for stmt in list {
            let statement = match stmt {
                Stmt::Inst(value) => {
                    self.instruction(*value)?;
                    continue;
                }
                Stmt::If { condition, then, otherwise, .. } => {
                    let (condition, accept, reject) = match then.is_empty() {
                        true => (self.truth(*condition, false), otherwise, then),
                        false => (self.truth(*condition, true), then, otherwise),
                    };
                    Statement::If { condition, accept: self.block(accept)?, reject: self.block(reject)? }
                }
                Stmt::Switch { label, selector, cases } => self.switch(*label, *selector, cases)?,
                // Unlike a loop of one turn, a switch lets a `continue` through.
                Stmt::Block { label, body } => {
                    let only = SwitchCase {
                        value: SwitchValue::Default,
                        body: self.case_body(*label, body)?,
                        fall_through: false,
                    };
                    Statement::Switch { selector: self.word(0), cases: vec![only] }
                }
                Stmt::Loop { label, body, .. } => self.repeat(*label, body)?,
                Stmt::Break(label) if self.continues[*label] => Statement::Continue,
                Stmt::Break(label) => {
                    self.left[*label] = true;
                    Statement::Break
                }
                Stmt::Return => self.leave(self.owner),
            };
            self.push(statement);
        }
        Ok(())
    }

    /// Whether `condition` equals `truth`.
    fn truth(&mut self, condition: Value, truth: bool) -> Expr {
        let expr = self.operand(condition, false);
        if truth { expr } else { self.add(Expression::Unary { op: UnaryOperator::LogicalNot, expr }) }
    }

    fn switch(&mut self, label: Label, selector: Value, cases: &[Case]) -> Result<Statement> {
        let selector = self.operand(selector, false);
        let mut written = Vec::new();
        for case in cases {
            let mut values: Vec<_> = case.literals.iter().map(|&literal| SwitchValue::U32(literal)).collect();
            values.extend(case.is_default.then_some(SwitchValue::Default));
            let Some(value) = values.pop() else { continue };
            written.extend(values.into_iter().map(|value| SwitchCase {
                value,
                body: Block::new(),
                fall_through: true,
            }));
            written.push(SwitchCase { value, body: self.case_body(label, &case.body)?, fall_through: false });
        }
        Ok(Statement::Switch { selector, cases: written })
    }

    fn repeat(&mut self, label: Label, list: &[Stmt]) -> Result<Statement> {
        let parts = LoopParts::of(label, list);
        let (body, continuing, mut break_if) = match parts.skippable {
            None => (self.block(list)?, Block::new(), None),
            Some((skippable, rest)) => {
                self.continues[skippable] = true;
                let mut body = self.block(parts.head)?;
                body.extend_block(self.case_body(skippable, rest)?);
                let (continuing, break_if) = self.nested(|writer| {
                    writer
                        .list(parts.tail)
                        .map(|()| parts.break_if.map(|(condition, truth)| writer.truth(condition, truth)))
                });
                (body, continuing, break_if?)
            }
        };
        // WGSL rejects a loop that nothing leaves.
        if break_if.is_none() && !self.left[label] {
            break_if = Some(self.constant(Type::BOOL, false, [0; 4]));
        }
        Ok(Statement::Loop { body, continuing, break_if })
    }
}
