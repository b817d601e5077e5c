//! Writes a graph as SPIR-V, with its variables in phis.

use spirv::{BuiltIn, MemorySemantics, Op, Scope, StorageClass};

use super::super::assembler::{Assembler, Id};
use super::calls::{Callee, Storage};
use super::{
    Action, CALLEE_TURNS, DATA, Exit, Function, Graph, LANES, Merge, OUTPUTS, Program, SCRATCH, TURNS, Test, VARIABLES,
    VISITED, along,
};

type Variables = [Id; VARIABLES];

/// What all functions share.
struct Globals {
    output: Id,
    tally: Id,
    callees: Vec<Callee>,
    reads_unwritten: bool,
}

/// The variables of one function.
struct Frame {
    scratch: Id,
    /// Where it puts the data for each callee.
    carriers: Vec<Storage>,
}

struct Emitter<'a> {
    asm: &'a mut Assembler,
    graph: &'a Graph,
    globals: &'a Globals,
    frame: Frame,
    labels: Vec<Id>,
    marks: Vec<Id>,
    /// The variables at the end of each block, once it is written or a phi has had to name them.
    ends: Vec<Option<Variables>>,
    /// The invocation's words of the output.
    outputs: [Id; OUTPUTS],
    role: Role,
}

#[derive(Clone, Copy)]
enum Role {
    /// With the invocation's word of workgroup memory, and the next invocation's.
    EntryPoint { mailboxes: [Id; 2] },
    /// With the place where it leaves the data.
    Callee(Storage),
}

pub fn module(program: &Program) -> Vec<u32> {
    Assembler::module(LANES as u32, |asm| {
        let uint = asm.int(32);
        let (input, output) = (asm.buffer(0, uint, 4), asm.buffer(1, uint, 4));
        let tally = asm.zeroed_variable(StorageClass::Private, uint);
        let mut globals = Globals { output, tally, callees: Vec::new(), reads_unwritten: program.reads_unwritten };
        for function in &program.functions {
            globals.callees.push(callee(asm, function, &globals));
        }
        let frame = Frame::declare(asm, &globals);
        let (global, lane) = (asm.builtin_x(BuiltIn::GlobalInvocationId), asm.builtin_x(BuiltIn::LocalInvocationId));
        let leader = asm.word(Op::ISub, &[global, lane]);
        let [own, uniform] = [global, leader].map(|index| {
            let pointer = asm.element(input, uint, index);
            asm.word(Op::Load, &[pointer])
        });
        let (array, pointer) = (asm.array(uint, LANES as u32), asm.pointer(StorageClass::Workgroup, uint));
        let (shared, after) = (asm.variable(StorageClass::Workgroup, array), asm.with_constant(Op::IAdd, lane, 1));
        let next_lane = asm.with_constant(Op::UMod, after, LANES as u32);
        let mailboxes = [lane, next_lane].map(|index| asm.value(Op::AccessChain, pointer, &[shared, index]));
        let (shifted, flipped) = (asm.with_constant(Op::ShiftRightLogical, own, 7), asm.word(Op::Not, &[own]));
        let start = [own, shifted, flipped, asm.u32(TURNS), asm.u32(0), uniform, asm.u32(TURNS)];
        body(asm, &program.main, &globals, frame, Role::EntryPoint { mailboxes }, start);
    })
}

fn callee(asm: &mut Assembler, function: &Function, globals: &Globals) -> Callee {
    Callee::define(
        asm,
        function,
        |asm| Frame::declare(asm, globals),
        |asm, frame, storage| {
            let ([a, b, c], turns) = (storage.load(asm), asm.u32(CALLEE_TURNS));
            let start = [a, b, c, turns, asm.u32(0), a, turns];
            body(asm, &function.graph, globals, frame, Role::Callee(storage), start);
        },
    )
}

impl Frame {
    fn declare(asm: &mut Assembler, globals: &Globals) -> Self {
        let uint = asm.int(32);
        let array = asm.array(uint, SCRATCH as u32);
        let declare = if globals.reads_unwritten { Assembler::variable } else { Assembler::zeroed_variable };
        let scratch = declare(asm, StorageClass::Function, array);
        Self { scratch, carriers: globals.callees.iter().map(|callee| callee.declare_carrier(asm)).collect() }
    }
}

fn body(asm: &mut Assembler, graph: &Graph, globals: &Globals, frame: Frame, role: Role, start: Variables) {
    let (uint, global) = (asm.int(32), asm.builtin_x(BuiltIn::GlobalInvocationId));
    let first_output = asm.with_constant(Op::IMul, global, OUTPUTS as u32);
    let outputs = std::array::from_fn(|at| {
        let index = asm.with_constant(Op::IAdd, first_output, at as u32);
        asm.element(globals.output, uint, index)
    });
    let [labels, marks]: [Vec<Id>; 2] = [(); 2].map(|()| graph.blocks.iter().map(|_| asm.id()).collect());
    asm.emit(Op::Branch, &[labels[0]]);
    let ends = vec![None; graph.blocks.len()];
    let mut emitter = Emitter { asm, graph, globals, frame, labels, marks, ends, outputs, role };
    for &block in &graph.layout {
        emitter.block(block, start);
    }
}

impl Emitter<'_> {
    /// `start` serves the entry, and blocks that nothing leads to.
    fn block(&mut self, index: usize, start: Variables) {
        let block = &self.graph.blocks[index];
        self.asm.label(self.labels[index]);
        let mut variables = self.phis(index).unwrap_or(start);
        block.actions.iter().for_each(|&action| self.action(action, &mut variables));
        let uint = self.asm.int(32);
        self.asm.define(self.marks[index], Op::BitwiseXor, uint, &variables[..2]);
        variables[VISITED] =
            self.asm.with_constant(Op::BitwiseOr, variables[VISITED], 1u32.unbounded_shl(index as u32));

        let labels: Vec<Id> = block.exit.targets().iter().map(|&target| self.labels[target]).collect();
        let (op, operands) = match block.exit {
            Exit::Return => match self.role {
                Role::EntryPoint { .. } => {
                    (0..DATA).for_each(|at| self.asm.emit(Op::Store, &[self.outputs[at], variables[at]]));
                    (Op::Return, Vec::new())
                }
                Role::Callee(storage) => storage.give_back(self.asm, &variables[..DATA]),
            },
            Exit::Jump(_) => (Op::Branch, labels),
            Exit::Branch(test, _) => {
                let bits = self.tested_bits(test, 0, &mut variables);
                (Op::BranchConditional, vec![self.asm.has_bits(bits, 3), labels[0], labels[1]])
            }
            Exit::Switch(test, _) => {
                let (bits, default) = (self.tested_bits(test, 8, &mut variables), labels.len() - 1);
                let cases = (0..).zip(&labels[..default]).flat_map(|(literal, &label)| [literal, label]);
                (Op::Switch, [bits, labels[default]].into_iter().chain(cases).collect())
            }
        };
        match self.ends[index] {
            Some(names) => {
                (0..VARIABLES).for_each(|at| _ = self.asm.define(names[at], Op::CopyObject, uint, &[variables[at]]))
            }
            None => self.ends[index] = Some(variables),
        }
        match block.merge {
            Some(Merge::Selection(merge)) => self.asm.emit(Op::SelectionMerge, &[self.labels[merge], 0]),
            Some(Merge::Loop { merge, continuing }) => {
                self.asm.emit(Op::LoopMerge, &[self.labels[merge], self.labels[continuing], 0]);
            }
            None => {}
        }
        self.asm.emit(op, &operands);
    }

    fn phis(&mut self, index: usize) -> Option<Variables> {
        let sources =
            (0..self.graph.blocks.len()).filter(|&from| self.graph.blocks[from].exit.targets().contains(&index));
        let mut all_written = true;
        let incoming: Vec<(Variables, Id)> = sources
            .map(|from| {
                let position = |block| self.graph.layout.iter().position(|&other| other == block);
                all_written &= position(from) < position(index);
                let end = *self.ends[from].get_or_insert_with(|| std::array::from_fn(|_| self.asm.id()));
                (along(from, index, end), self.labels[from])
            })
            .collect();
        let first = incoming.first()?.0;
        Some(std::array::from_fn(|at| {
            if all_written && incoming.iter().all(|(values, _)| values[at] == first[at]) {
                return first[at];
            }
            self.asm
                .word(Op::Phi, &incoming.iter().flat_map(|(values, label)| [values[at], *label]).collect::<Vec<_>>())
        }))
    }

    /// Three bits of the tested variable, or `exhausted` if the test finds no fuel to burn.
    fn tested_bits(&mut self, test: Test, exhausted: u32, variables: &mut Variables) -> Id {
        let shifted = self.asm.with_constant(Op::ShiftRightLogical, variables[test.variable], 4);
        let bits = self.asm.with_constant(Op::BitwiseAnd, shifted, 7);
        let Some(fuel) = test.fuel else { return bits };
        let (has_fuel, exhausted) = (self.asm.has_bits(variables[fuel], u32::MAX), self.asm.u32(exhausted));
        let less = self.asm.with_constant(Op::ISub, variables[fuel], 1);
        variables[fuel] = self.asm.word(Op::Select, &[has_fuel, less, variables[fuel]]);
        self.asm.word(Op::Select, &[has_fuel, bits, exhausted])
    }

    fn action(&mut self, action: Action, variables: &mut Variables) {
        let asm = &mut *self.asm;
        let (to, other) = match action {
            Action::Mix { to, from, salt } => (to, asm.with_constant(Op::IAdd, variables[from], salt)),
            Action::Trace(from) => {
                let old = asm.word(Op::Load, &[self.outputs[DATA]]);
                let new = asm.mix(old, variables[from]);
                return asm.emit(Op::Store, &[self.outputs[DATA], new]);
            }
            Action::Recall { to, block } => {
                let (has_run, zero) = (asm.has_bits(variables[VISITED], 1 << block), asm.u32(0));
                (to, asm.word(Op::Select, &[has_run, self.marks[block], zero]))
            }
            Action::Call(function) => {
                let data = self.globals.callees[function].call(asm, self.frame.carriers[function], &variables[..DATA]);
                return variables[..DATA].copy_from_slice(&data);
            }
            Action::Stash(variable) => {
                let (value, uint) = (variables[variable], asm.int(32));
                let pointer = asm.pointer(StorageClass::Function, uint);
                let [own, next] = [value, asm.with_constant(Op::IAdd, value, 1)].map(|index| {
                    let index = asm.with_constant(Op::UMod, index, SCRATCH as u32);
                    asm.value(Op::AccessChain, pointer, &[self.frame.scratch, index])
                });
                let old = asm.word(Op::Load, &[own]);
                let new = asm.mix(old, value);
                asm.emit(Op::Store, &[own, new]);
                (variable, asm.word(Op::Load, &[next]))
            }
            Action::Tally(variable) => {
                let old = asm.word(Op::Load, &[self.globals.tally]);
                let new = asm.mix(old, variables[variable]);
                asm.emit(Op::Store, &[self.globals.tally, new]);
                (variable, new)
            }
            Action::Exchange(variable) => {
                let Role::EntryPoint { mailboxes } = self.role else { panic!("only the entry point has barriers") };
                let semantics = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::WORKGROUP_MEMORY;
                let barrier =
                    [Scope::Workgroup as u32, Scope::Workgroup as u32, semantics.bits()].map(|word| asm.u32(word));
                asm.emit(Op::Store, &[mailboxes[0], variables[variable]]);
                asm.emit(Op::ControlBarrier, &barrier);
                let received = asm.word(Op::Load, &[mailboxes[1]]);
                asm.emit(Op::ControlBarrier, &barrier);
                (variable, received)
            }
        };
        variables[to] = asm.mix(variables[to], other);
    }
}
