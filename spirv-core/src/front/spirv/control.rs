//! Reads a function's body: reads the blocks that are reached, turns phis into locals, and structurizes the result.

use std::mem::{replace, take};
use std::rc::Rc;

use rustc_hash::FxHashSet;
use spirv::{LoopControl, Op, SelectionControl};

use super::Reader;
use super::calls::Returned;
use super::function::{Block, Function};
use super::values::{Frame, Val};
use crate::Result;
use crate::front::structurize::{Exit, Merge, Node, structurize};
use crate::ir::{LoopHint, Role, Scalar, Type, Value};
use crate::spv::Instruction;

impl<'m> Reader<'m, '_> {
    /// Appends the function's statements. The locals that hold its result get the role `result_role`.
    pub fn read_body(
        &mut self,
        function: Rc<Function<'m>>,
        arguments: Vec<Result<Val>>,
        result_role: Role,
    ) -> Result<Returned> {
        if function.blocks.is_empty() {
            return Err(function.header.malformed("is an entry point with no body"));
        }
        self.spend(function.blocks.len() + function.size() / 64)?;
        let parameters = function.parameters().map(|parameter| parameter.operands[1]);
        parameters.chain([function.id]).try_for_each(|id| super::coverage::check_decorations(self.index, id))?;
        let returned = self.place_for_result(&function, result_role)?;
        let mut frame = Frame::new(function.clone(), returned);
        // The graph's first node must have no predecessors, whatever the module does.
        frame.nodes.push(Node { exit: Exit::Goto(1), ..Node::default() });
        // A shader's outputs are handed over after its body, so a return must lead there.
        let is_call = !self.frames.is_empty() || self.b.program.stage != crate::Stage::Compute;
        self.frames.push(frame);
        for (parameter, argument) in function.parameters().zip(arguments) {
            self.bind(parameter.operands[1], argument);
        }
        let outer = take(&mut self.b.list);
        let outcome = self.read_blocks(&function);
        self.b.list = outer;
        let (nodes, returned) = (take(&mut self.frame().nodes), self.frame().returned.clone());
        self.frames.pop();
        outcome?;
        let call = is_call.then(|| self.b.program.new_call_label());
        structurize(&mut self.b, nodes, call, &mut self.source.counts.structure)?;
        Ok(returned)
    }

    /// Any order of discovery reaches a block after its dominators.
    fn read_blocks(&mut self, function: &Function<'m>) -> Result<()> {
        let mut reached = Vec::new();
        self.reach(0, &mut reached);
        let mut done = 0;
        while let Some(&at) = reached.get(done) {
            done += 1;
            let block = &function.blocks[at];
            self.b.list.reserve(block.body.len());
            (self.frame().block, self.line) = (at, None);
            for inst in block.body {
                self.read_or_refuse(inst)?;
            }
            self.begin(&block.terminator)?;
            let exit = self.read_terminator(function, block, &mut reached).unwrap_or_else(|error| {
                self.emit_refusal(error);
                Exit::Stop
            });
            let stmts = take(&mut self.b.list);
            self.frame().nodes[done] = Node { stmts, exit, merge: Merge::None };
        }
        self.source.counts.dead_blocks += function.blocks.len() - reached.len();
        for (node, &at) in (1..).zip(&reached) {
            self.frame().nodes[node].merge = self.declared_merge(function, &function.blocks[at]);
        }
        Ok(())
    }

    fn read_or_refuse(&mut self, inst: &Instruction<'m>) -> Result<()> {
        self.begin(inst)?;
        let start = self.b.list.len();
        if let Err(error) = self.read_instruction(inst) {
            self.b.list.truncate(start);
            if let (Some(1), Some(&id)) = (crate::spv::grammar::result_position(inst.op), inst.operands.get(1)) {
                self.bind(id, Err(error.clone()));
            }
            self.emit_refusal(error);
        }
        Ok(())
    }

    /// The node of a block, which is queued if this is the first edge to it.
    fn reach(&mut self, block: usize, reached: &mut Vec<usize>) -> usize {
        let frame = self.frame();
        *frame.node_of[block].get_or_insert_with(|| {
            reached.push(block);
            frame.nodes.push(Node::default());
            frame.nodes.len() - 1
        })
    }

    fn declared_merge(&mut self, function: &Function, block: &Block) -> Merge {
        let is_merge = |inst: &&Instruction| matches!(inst.op, Op::SelectionMerge | Op::LoopMerge);
        let Some(inst) = block.body.iter().rfind(is_merge) else { return Merge::None };
        let node_of = &self.frame().node_of;
        let node = |at| Some(node_of[function.block_labelled(inst.optional(at)?)?]);
        match (inst.op, node(0), node(1)) {
            (Op::SelectionMerge, Some(merge), _) => {
                let hint = SelectionControl::from_bits_truncate(inst.optional(1).unwrap_or(0));
                Merge::Selection {
                    merge,
                    hint: if hint.bits().is_power_of_two() { hint } else { SelectionControl::NONE },
                }
            }
            (Op::LoopMerge, Some(merge), Some(latch)) => {
                let hint = match LoopControl::from_bits_truncate(inst.optional(2).unwrap_or(0)) {
                    control if control.contains(LoopControl::DONT_UNROLL) => LoopHint::DontUnroll,
                    control if control.contains(LoopControl::UNROLL) => LoopHint::Unroll,
                    _ => LoopHint::None,
                };
                Merge::Loop { merge, latch, hint }
            }
            _ => Merge::None,
        }
    }

    fn read_terminator(
        &mut self,
        function: &Function<'m>,
        block: &Block<'m>,
        reached: &mut Vec<usize>,
    ) -> Result<Exit> {
        let inst = &block.terminator;
        let target = |at| function.block_named(inst, inst.word(at)?);
        // These exits name blocks. They are renumbered once nothing more can fail.
        let mut exit = match inst.op {
            Op::Return => Exit::Return,
            Op::Unreachable => Exit::Stop,
            Op::Kill | Op::TerminateInvocation if self.b.program.stage == crate::Stage::Fragment => {
                self.kill(inst);
                Exit::Stop
            }
            Op::ReturnValue => {
                self.return_value(inst)?;
                Exit::Return
            }
            Op::Branch => Exit::Goto(target(0)?),
            Op::BranchConditional => {
                let (condition, then, otherwise) = (self.single_at(inst, 0)?, target(1)?, target(2)?);
                match self.b.program.constant(condition) {
                    _ if self.b.ty(condition) != Type::BOOL => return Err(inst.malformed("needs a boolean")),
                    Some(0) => Exit::Goto(otherwise),
                    None if then != otherwise => Exit::Branch { condition, then, otherwise },
                    _ => Exit::Goto(then),
                }
            }
            Op::Switch => {
                let selector = self.single_at(inst, 0)?;
                self.switch(inst, selector, function.cases(self.index, inst)?, target(1)?)?
            }
            _ => {
                return Err(inst.malformed(match self.b.program.stage {
                    crate::Stage::Compute => "cannot end a block of a compute kernel",
                    _ => "cannot end a block in this stage",
                }));
            }
        };
        for successor in exit.targets() {
            self.send_phi_operands(block, successor, function.blocks[successor].phis)?;
        }
        exit.retarget(|successor| self.reach(successor, reached));
        Ok(exit)
    }

    fn switch(
        &mut self,
        inst: &Instruction,
        selector: Value,
        mut cases: Vec<(u64, usize)>,
        default: usize,
    ) -> Result<Exit> {
        let ty = self.b.ty(selector);
        let mut seen = FxHashSet::default();
        for case in cases.iter_mut() {
            case.0 &= ty.scalar().mask();
        }
        if !ty.scalar().is_int() || ty.lanes() != 1 || !cases.iter().all(|case| seen.insert(case.0)) {
            return Err(inst.malformed("needs an integer, and cases that differ"));
        }
        self.spend(cases.len())?;
        cases.retain(|case| case.1 != default);
        if let Some(bits) = self.b.program.constant(selector).or(cases.is_empty().then_some(0)) {
            return Ok(Exit::Goto(cases.iter().find(|case| case.0 == bits).map_or(default, |case| case.1)));
        }
        let mut narrow = self.b.resize(selector, Scalar::I32);
        if ty == Type::I64 {
            narrow = self.b.u32(u32::MAX);
            for (ordinal, case) in (0..).zip(&mut cases) {
                let matches = self.b.with_constant(crate::ir::Builder::eq, selector, replace(&mut case.0, ordinal));
                let ordinal = self.b.constant(Type::I32, ordinal);
                narrow = self.b.select(matches, ordinal, narrow);
            }
        }
        let cases = cases.into_iter().map(|(literal, target)| (literal as u32, target)).collect();
        Ok(Exit::Switch { selector: narrow, cases, default })
    }

    /// Each phi has locals of its own that only its block reads, so setting them before the branch is harmless on the
    /// other edges, and phis that swap their values need no care.
    fn send_phi_operands(&mut self, from: &Block<'m>, to: usize, phis: usize) -> Result<()> {
        let start = from.outgoing.partition_point(|operand| operand.block < to);
        let operands = &from.outgoing[start..from.outgoing.partition_point(|operand| operand.block <= to)];
        if operands.chunk_by(|a, b| a.phi.offset == b.phi.offset).count() != phis {
            return Err(from.terminator.malformed("goes to a block whose OpPhi has no value for this edge"));
        }
        for operand in operands {
            self.begin(&operand.phi)?;
            let id = self.phi_carrier(&operand.phi)?;
            let value = self.value(&operand.phi, operand.value)?;
            self.send(&operand.phi, id, value)?;
        }
        Ok(())
    }

    fn phi_carrier(&mut self, phi: &Instruction) -> Result<u32> {
        let id = phi.word(1)?;
        if !self.frame().incoming.contains_key(&id) {
            let carrier = self.carrier(self.type_at(phi, 0)?, id)?;
            self.frame().incoming.insert(id, carrier);
        }
        Ok(id)
    }

    /// Puts a value in the carrier of a phi.
    fn send(&mut self, inst: &Instruction, id: u32, mut value: Val) -> Result<()> {
        let mut carrier = self.frame().incoming[&id].clone();
        if let (Some(from), Some(to)) = (value.ty.single(), carrier.ty.single())
            && from != to
            && from.scalar().is_int()
            && to.scalar().is_int()
        {
            if from.bytes() < to.bytes() {
                return Err(
                    self.unsupported(format!("an {from} comes into an {to}, and widening it would need a sign"))
                );
            }
            value.parts[0] = self.b.resize(value.parts[0], to.scalar());
            self.source.counts.wide_phi_operands += 1;
        }
        let value = self.retyped(inst, value, carrier.ty.clone())?;
        self.put(&mut carrier, &value)?;
        self.frame().incoming.insert(id, carrier);
        Ok(())
    }

    pub fn phi(&mut self, inst: &Instruction) -> Result<Val> {
        let id = self.phi_carrier(inst)?;
        let mut carrier = self.frame().incoming[&id].clone();
        Ok(self.take(&mut carrier))
    }
}
