//! Plain blocks, branches and phis, in any graph.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use spirv::Op as Spv;

use super::debug::Line;
use super::state::{Cursor, Home, OPERANDS, State, literal};
use super::value::encode;
use super::{Builder, Type, Value, mistake, require};
use crate::spv::assembler::Section;
use crate::{Error, Number, Result, ScalarType};

#[derive(Default)]
pub struct BlockData {
    pub label: u32,
    pub name: String,
    phis: Vec<PhiData>,
    pub words: Section,
    /// The source line that its last instruction has.
    pub line: Option<Line>,
    pub predecessors: BTreeSet<usize>,
    pub entered: bool,
    pub ended: bool,
}

struct PhiData {
    ty: u32,
    id: u32,
    incoming: BTreeMap<usize, u32>,
}

impl State {
    pub fn add_block(&mut self) -> usize {
        let label = self.id();
        self.function.blocks.push(BlockData { label, ..BlockData::default() });
        self.function.blocks.len() - 1
    }

    pub fn label(&self, block: usize) -> u32 {
        self.function.blocks[block].label
    }

    pub fn enter(&mut self, block: usize) {
        if !std::mem::replace(&mut self.function.blocks[block].entered, true) {
            self.function.order.push(block);
        }
        self.function.cursor = Cursor::In(block);
    }

    /// Appends the last instruction of the current block, which leads to `successors`.
    pub fn end_block(&mut self, op: Spv, operands: &[u32], successors: &[usize]) -> Result<()> {
        self.effect(op, operands)?;
        if let Cursor::In(block) = self.function.cursor {
            self.function.blocks[block].ended = true;
            for &successor in successors {
                self.function.blocks[successor].predecessors.insert(block);
            }
            self.function.cursor = Cursor::Ended;
        }
        Ok(())
    }

    pub fn jump(&mut self, to: usize) -> Result<()> {
        self.end_block(Spv::Branch, &[self.label(to)], &[to])
    }

    pub fn branch(&mut self, condition: u32, yes: usize, no: usize) -> Result<()> {
        self.end_block(Spv::BranchConditional, &[condition, self.label(yes), self.label(no)], &[yes, no])
    }

    /// The current function's blocks, in the order in which they were entered.
    pub fn write_blocks(&self) -> Result<Section> {
        let blocks = &self.function.blocks;
        let describe = |index: usize| match blocks[index].name.as_str() {
            "" => format!("block {index}"),
            name => format!("the block `{name}`"),
        };
        let used = |block: &BlockData| block.entered || !block.predecessors.is_empty() || !block.phis.is_empty();
        if let Some(open) = blocks.iter().position(|block| used(block) && !block.ended) {
            return Err(mistake(format!("{} does not end in a branch or a return", describe(open))));
        }
        let mut words = Section::default();
        for &index in &self.function.order {
            let block = &blocks[index];
            words.push(Spv::Label, &[&[block.label]]);
            if index == 0 {
                words.append(self.function.variables.clone());
            }
            for phi in &block.phis {
                if let Some(&from) = block.predecessors.iter().find(|from| !phi.incoming.contains_key(from)) {
                    return Err(mistake(format!("a phi of {} has no value from {}", describe(index), describe(from))));
                }
                if let Some(&from) = phi.incoming.keys().find(|from| !block.predecessors.contains(from)) {
                    let (here, from) = (describe(index), describe(from));
                    return Err(mistake(format!("a phi of {here} has a value from {from}, which does not lead there")));
                }
                let pairs: Vec<u32> = phi.incoming.iter().flat_map(|(&from, &id)| [id, blocks[from].label]).collect();
                Error::check_limit("the number of a phi's operands", pairs.len(), OPERANDS - 2)?;
                words.push(Spv::Phi, &[&[phi.ty, phi.id], &pairs]);
            }
            words.append(block.words.clone());
        }
        Ok(words)
    }
}

/// A basic block: code that ends in one [jump](Builder::jump), [branch](Builder::branch),
/// [switch](Builder::branch_table) or [return](Builder::ret).
///
/// Blocks may form any graph, irreducible ones too. A value is usable wherever it has been computed on the path taken.
///
/// ```
/// use spirv_core::builder::{Builder, Op};
///
/// let b = Builder::new("count", [1, 1, 1]);
/// let word = b.ty::<u32>()?;
/// let (start, again, done) = (b.current_block()?, b.block("again")?, b.block("done")?);
/// b.jump(again)?;
/// again.enter()?;
/// let i = again.phi(word)?;
/// let next = b.apply(Op::Add, &[i.value(), b.literal(word, 1)?])?;
/// i.incoming(start, b.literal(word, 0)?)?;
/// i.incoming(again, next)?;
/// b.branch(b.apply(Op::Lt, &[next, b.literal(word, 10)?])?, again, done)?;
/// done.enter()?;
/// b.buffer::<u32>("out").set(0, next.typed::<u32>()?);
/// let module = b.finish()?;
/// # Ok::<(), spirv_core::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Block<'b> {
    builder: &'b Builder,
    function: u32,
    index: usize,
}

/// A value that depends on the block from which its own was reached.
#[derive(Clone, Copy, Debug)]
pub struct Phi<'b> {
    block: Block<'b>,
    index: usize,
    value: Value<'b>,
}

impl Builder {
    /// A new block of the current function. Its name, which may be empty, appears in errors and debug information.
    pub fn block(&self, name: &str) -> Result<Block<'_>> {
        literal(name)?;
        let mut state = self.state.borrow_mut();
        let index = state.add_block();
        state.function.blocks[index].name = name.into();
        Ok(Block { builder: self, function: state.function.signature.id, index })
    }

    /// The block that takes the next instruction. Structured control flow moves on to blocks of its own.
    pub fn current_block(&self) -> Result<Block<'_>> {
        let function = &self.state.borrow().function;
        match function.cursor {
            Cursor::In(index) => Ok(Block { builder: self, function: function.signature.id, index }),
            _ => Err(mistake("the current block has ended; enter another")),
        }
    }

    /// Ends the current block by going to another.
    pub fn jump(&self, to: Block<'_>) -> Result<()> {
        let to = self.index_of(to)?;
        self.state.borrow_mut().jump(to)
    }

    /// Ends the current block by going to `yes` if the boolean `condition` holds, else to `no`.
    pub fn branch(&self, condition: Value<'_>, yes: Block<'_>, no: Block<'_>) -> Result<()> {
        let condition = self.id_as(condition, self.scalar_type(ScalarType::Bool), "condition")?;
        let (yes, no) = (self.index_of(yes)?, self.index_of(no)?);
        self.state.borrow_mut().branch(condition, yes, no)
    }

    /// Ends the current block by going to the case that equals the integer `selector`, else to `default`.
    pub fn branch_table(&self, selector: Value<'_>, cases: &[(Number, Block<'_>)], default: Block<'_>) -> Result<()> {
        let cases: Vec<_> =
            cases.iter().map(|&(number, to)| Ok((number, self.index_of(to)?))).collect::<Result<_>>()?;
        let (operands, successors) = self.switch_operands(selector, &cases, self.index_of(default)?)?;
        self.state.borrow_mut().end_block(Spv::Switch, &operands, &successors)
    }

    /// The operands and the successors of an `OpSwitch`.
    pub(super) fn switch_operands(
        &self,
        selector: Value<'_>,
        cases: &[(Number, usize)],
        default: usize,
    ) -> Result<(Vec<u32>, Vec<usize>)> {
        let id = self.id_of(selector)?;
        let integer =
            selector.ty.lanes().filter(|&(lane, count)| count == 1 && !lane.is_float() && lane != ScalarType::Bool);
        let (scalar, _) = integer.ok_or_else(|| mistake(format!("a selector is an integer, not {}", selector.ty)))?;
        let state = self.state.borrow();
        let (mut operands, mut seen) = (vec![id, state.label(default)], BTreeSet::new());
        for &(number, to) in cases {
            let (_, words) = encode(scalar, number)?;
            operands.extend(words.iter().copied().chain([state.label(to)]));
            require(seen.insert(words), || format!("the case {number} appears twice"))?;
        }
        Ok((operands, cases.iter().map(|case| case.1).chain([default]).collect()))
    }

    fn index_of(&self, block: Block<'_>) -> Result<usize> {
        self.owns(block.builder, "block")?;
        let here = block.function == self.state.borrow().function.signature.id;
        require(here, || "the block belongs to another function".into()).map(|()| block.index)
    }
}

impl<'b> Block<'b> {
    /// Makes this the current block. One that has not ended can be left and entered again.
    pub fn enter(self) -> Result<()> {
        let index = self.builder.index_of(self)?;
        let mut state = self.builder.state.borrow_mut();
        require(!state.function.blocks[index].ended, || "the block has ended already".into())?;
        state.enter(index);
        Ok(())
    }

    /// Adds a phi to the start of the block, at any time. It needs a value from each block that leads here.
    pub fn phi(self, ty: Type<'_>) -> Result<Phi<'b>> {
        let (index, ty) = (self.builder.index_of(self)?, self.builder.value_type(ty)?);
        let (type_id, mut state) = (ty.id(), self.builder.state.borrow_mut());
        let value = Value { ty, id: state.id(), home: Home::Scope(state.function.root_scope) };
        let phis = &mut state.function.blocks[index].phis;
        phis.push(PhiData { ty: type_id, id: value.id, incoming: BTreeMap::new() });
        Ok(Phi { block: self, index: phis.len() - 1, value })
    }
}

impl<'b> Phi<'b> {
    /// The phi's result.
    pub fn value(self) -> Value<'b> {
        self.value
    }

    /// Says that the result is `value` when the phi's block is reached from `from`.
    pub fn incoming(self, from: Block<'_>, value: Value<'_>) -> Result<()> {
        let b = self.block.builder;
        let (block, from) = (b.index_of(self.block)?, b.index_of(from)?);
        let id = b.id_as(value, self.value.ty, "incoming value")?;
        let mut state = b.state.borrow_mut();
        let known = *state.function.blocks[block].phis[self.index].incoming.entry(from).or_insert(id);
        require(known == id, || "the phi has another value from that block".into())
    }
}

impl fmt::Debug for Block<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Block({})", self.index)
    }
}
