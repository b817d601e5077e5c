//! A function's blocks and edges as the module wrote them. Each is parsed once, however often it is read.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use spirv::{Decoration, Op};

use super::Reader;
use super::index::Index;
use crate::front::structurize::Dominators;
use crate::spv::Instruction;
use crate::{Error, Result};

pub struct Function<'m> {
    pub id: u32,
    pub name: Arc<str>,
    pub header: Instruction<'m>,
    pub parameters: &'m [Instruction<'m>],
    /// Empty if the function is only declared.
    pub blocks: Vec<Block<'m>>,
    /// Most functions are one block, and need none.
    dominators: Option<Dominators>,
    positions: Range<usize>,
    by_label: FxHashMap<u32, usize>,
    mentions: OnceCell<FxHashMap<u32, Vec<usize>>>,
}

pub struct Block<'m> {
    /// The position of its label.
    start: usize,
    /// All between the label and the terminator.
    pub body: &'m [Instruction<'m>],
    pub terminator: Instruction<'m>,
    pub phis: usize,
    /// The phi operands that come from this block, ordered by the phi's block.
    pub outgoing: Vec<PhiOperand<'m>>,
}

pub struct PhiOperand<'m> {
    pub block: usize,
    pub phi: Instruction<'m>,
    pub value: u32,
}

impl<'m> Reader<'m, '_> {
    /// The function `id`, which the instruction at word `user` names.
    pub fn function(&mut self, id: u32, user: usize) -> Result<Rc<Function<'m>>> {
        let index = self.index;
        let positions =
            index.functions.get(&id).ok_or_else(|| Error::malformed(user, format!("%{id} is not a function")))?;
        self.functions.entry(id).or_insert_with(|| Function::parse(index, id, positions.clone()).map(Rc::new)).clone()
    }
}

impl<'m> Function<'m> {
    fn parse(index: &'m Index<'m>, id: u32, positions: Range<usize>) -> Result<Self> {
        let all = &index.instructions[positions.clone()];
        let labels: Vec<usize> = (0..all.len()).filter(|&at| all[at].op == Op::Label).collect();
        let mut function = Self {
            id,
            name: index.name(id).or_else(|| linkage_name(index, id)).unwrap_or_else(|| format!("%{id}").into()),
            header: all[0],
            parameters: &all[1..labels.first().copied().unwrap_or(all.len())],
            blocks: Vec::new(),
            dominators: None,
            by_label: FxHashMap::default(),
            mentions: OnceCell::new(),
            positions,
        };
        function.blocks.reserve(labels.len());
        function.by_label.reserve(labels.len());
        for (&start, end) in labels.iter().zip(labels.iter().skip(1).copied().chain([all.len()])) {
            let inside = &all[start + 1..end];
            let last = inside.iter().rposition(|inst| !matches!(inst.op, Op::Line | Op::NoLine));
            let Some((terminator, body)) = last.map(|last| (inside[last], &inside[..last])) else {
                return Err(all[start].malformed("starts an empty block"));
            };
            function.by_label.insert(all[start].word(0)?, function.blocks.len());
            let phis = body.iter().filter(|inst| inst.op == Op::Phi).count();
            function.blocks.push(Block {
                start: function.positions.start + start,
                body,
                terminator,
                phis,
                outgoing: Vec::new(),
            });
        }
        let mut successors = Vec::with_capacity(labels.len());
        for block in 0..function.blocks.len() {
            let Block { body, terminator, .. } = function.blocks[block];
            // A branch that is wrong has no edges; it is refused when its block is read.
            successors.push(function.targets(index, &terminator).unwrap_or_default());
            for &phi in body.iter().filter(|inst| inst.op == Op::Phi) {
                for &[value, label] in phi.rest(2).as_chunks().0 {
                    if let Some(&from) = function.by_label.get(&label) {
                        function.blocks[from].outgoing.push(PhiOperand { block, phi, value });
                    }
                }
            }
        }
        function.dominators = (successors.len() > 1).then(|| Dominators::of(&successors));
        Ok(function)
    }

    /// How many instructions it has.
    pub fn size(&self) -> usize {
        self.positions.len()
    }

    pub fn parameters(&self) -> impl Iterator<Item = &'m Instruction<'m>> + use<'m> {
        self.parameters.iter().filter(|inst| inst.op == Op::FunctionParameter)
    }

    /// The block that holds the instruction at `position`. Parameters belong to the first.
    pub fn block_at(&self, position: usize) -> Option<usize> {
        let inside = self.positions.contains(&position) && position != self.positions.start;
        inside.then(|| self.blocks.partition_point(|block| block.start <= position).saturating_sub(1))
    }

    /// The positions of the instructions that may define or use `id`, in order. A literal that equals it counts too.
    pub fn mentions(&self, index: &Index, id: u32) -> &[usize] {
        let find = || {
            let mut mentions = FxHashMap::<u32, Vec<usize>>::default();
            for position in self.positions.clone() {
                let inst = &index.instructions[position];
                let ids = match inst.op {
                    Op::Line => 0,
                    Op::CompositeExtract | Op::Load => 3,
                    Op::Store | Op::Variable if inst.operands.len() < 4 => 2,
                    _ => inst.operands.len(),
                };
                for &word in inst.operands.iter().take(ids) {
                    mentions.entry(word).or_default().push(position);
                }
            }
            mentions
        };
        self.mentions.get_or_init(find).get(&id).map_or(&[], Vec::as_slice)
    }

    /// Whether every path to the block `below` passes the block `above`.
    pub fn dominates(&self, above: usize, below: usize) -> bool {
        self.dominators.as_ref().is_none_or(|dominators| dominators.dominates(above, below))
    }

    /// Whether every path to `block` passes the block of the instruction at `position`, which is one of this function's.
    #[inline]
    pub fn reaches(&self, position: usize, block: usize) -> bool {
        let Block { start, body, .. } = self.blocks[block];
        (start..=start + body.len()).contains(&position)
            || self.block_at(position).is_some_and(|home| self.dominates(home, block))
    }

    /// A position in the module as one in this function.
    #[inline]
    pub fn local_position(&self, position: usize) -> Option<u32> {
        self.positions.contains(&position).then(|| (position - self.positions.start) as u32)
    }

    pub fn block_labelled(&self, label: u32) -> Option<usize> {
        self.by_label.get(&label).copied()
    }

    pub fn block_named(&self, user: &Instruction, label: u32) -> Result<usize> {
        self.block_labelled(label).ok_or_else(|| user.malformed(format_args!("takes %{label} for a block")))
    }

    /// The literal and the block of each case of an `OpSwitch`.
    pub fn cases(&self, index: &Index, inst: &Instruction) -> Result<Vec<(u64, usize)>> {
        let selector_type = index.definition(inst.word(0)?).and_then(|value| index.definition(value.optional(0)?));
        let is_wide = selector_type.is_some_and(|ty| ty.op == Op::TypeInt && ty.word(1) == Ok(64));
        let case = |words: &[u32]| match *words {
            [low, high, label] => Ok((u64::from(high) << 32 | u64::from(low), self.block_named(inst, label)?)),
            [literal, label] if !is_wide => Ok((literal.into(), self.block_named(inst, label)?)),
            _ => Err(inst.malformed("ends inside a case")),
        };
        inst.rest(2).chunks(2 + usize::from(is_wide)).map(case).collect()
    }

    fn targets(&self, index: &Index, inst: &Instruction) -> Result<Vec<usize>> {
        let block = |at| self.block_named(inst, inst.word(at)?);
        match inst.op {
            Op::Branch => Ok(vec![block(0)?]),
            Op::BranchConditional => Ok(vec![block(1)?, block(2)?]),
            Op::Switch => Ok(self.cases(index, inst)?.into_iter().map(|case| case.1).chain([block(1)?]).collect()),
            _ => Ok(Vec::new()),
        }
    }
}

fn linkage_name(index: &Index, id: u32) -> Option<Arc<str>> {
    let operands = index.decorations(id, None, Decoration::LinkageAttributes).next()?;
    Instruction { op: Op::Decorate, offset: 0, operands }.string(0).ok().map(|(name, _)| name.into())
}
