//! Flattens a program's tree into steps, in an order in which the lanes that are furthest behind should always run next.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirv::Scope;

use super::{Action, Barrier, Code, Content, Query, Reg, Regions, RegisterDecl, Step, Switch, allocate};
use crate::ir::{Bound, Builtin, Case, Func, Key, Label, Local, Op, OriginId, Program, SideTable, Stmt, Value};
use crate::{Result, Slot};

/// A value as registers: one for each lane of a vector, or a pointer's region and offset.
#[derive(Clone, Default)]
pub struct Parts {
    pub regs: SmallVec<[Reg; 4]>,
    /// Bytes that are yet to be added to a pointer's offset. An access adds them for free.
    pub displacement: u64,
}

pub struct Decoder<'a> {
    pub program: &'a Program,
    pub regions: Regions,
    pub steps: Vec<Step>,
    pub registers: Vec<RegisterDecl>,
    pub values: SideTable<Value, Parts>,
    pub locals: SideTable<Local, Parts>,
    pub builtins: FxHashMap<Builtin, Parts>,
    pub lanes: u32,
    pub subgroup_size: u32,
    pub checking: bool,
    /// Whether any index has an array to stray from.
    pub may_stray: bool,
    pub origin: OriginId,
    /// Accesses so far that could observe another invocation's progress.
    pub polls: usize,
    /// Where each function starts, and whether it has such an access.
    pub functions: SideTable<Func, (usize, bool)>,
    constants: FxHashMap<(bool, u64), Reg>,
    switches: Vec<Switch>,
    /// For each open construct, the jumps that leave it.
    breaks: SideTable<Label, Vec<usize>>,
}

pub fn decode(
    program: &Arc<Program>,
    slots: &[Slot],
    subgroup_size: u32,
    physical: bool,
    checking: bool,
) -> Result<Code> {
    let mut decoder = Decoder {
        program,
        regions: Regions::of(program, slots)?,
        steps: Vec::new(),
        registers: Vec::new(),
        values: SideTable::default(),
        locals: SideTable::default(),
        builtins: FxHashMap::default(),
        lanes: program.workgroup_size.iter().product(),
        subgroup_size,
        checking,
        may_stray: program
            .instructions()
            .into_iter()
            .any(|value| matches!(program[value].op, Op::Offset { bound: Bound::Array(_) | Bound::Tail, .. })),
        origin: OriginId::new(0),
        polls: 0,
        functions: SideTable::default(),
        constants: FxHashMap::default(),
        switches: Vec::new(),
        breaks: SideTable::default(),
    };
    let zero = decoder.constant(true, 0);
    debug_assert_eq!(zero, Reg::ZERO);
    let mut starts = Vec::new();
    for owner in program.body_owners().rev() {
        let (start, polls) = (decoder.steps.len(), decoder.polls);
        decoder.list(program.body(owner));
        decoder.effect(Action::Return, &[]);
        starts.push(start);
        if let Some(func) = owner {
            decoder.functions[func] = (start, decoder.polls > polls);
        }
    }

    let Decoder { mut regions, steps, registers, switches, lanes, .. } = decoder;
    let written = written_regions(&steps, &registers, regions.list.len());
    regions.lay_out(program, |region| written[region]);
    let (lanes, subgroup_size) = (lanes as usize, subgroup_size as usize);
    let any = |test: fn(Action) -> bool| steps.iter().any(|step| test(step.action));
    let uses_subgroups = any(|action| {
        matches!(action, Action::Subgroup(_) | Action::Barrier(Barrier { execution: Some(Scope::Subgroup), .. }))
    });
    let mut code = Code {
        program: program.clone(),
        takes_narrow_addresses: any(|action| {
            matches!(action, Action::Query(Query::ToInteger { wide: false } | Query::RegionOfInteger { wide: false }))
        }),
        has_wide_atomics: any(|action| matches!(action, Action::Atomic(access, _) if access.scalar.bits() == 64)),
        lockstep_lanes: if uses_subgroups { subgroup_size } else { 1 },
        steps,
        registers,
        switches,
        starts,
        regions,
        lanes,
        subgroup_size,
        physical,
    };
    allocate::run(&mut code);
    Ok(code)
}

fn written_regions(steps: &[Step], registers: &[RegisterDecl], count: usize) -> Vec<bool> {
    let mut written = vec![false; count];
    for step in steps.iter().filter(|step| matches!(step.action, Action::Store(_) | Action::Atomic(..))) {
        match registers[step.args[0].index()].content {
            Content::Constant(region) => written[region as usize] = true,
            _ => return vec![true; count],
        }
    }
    written
}

impl Decoder<'_> {
    pub fn register(&mut self, wide: bool, content: Content) -> Reg {
        self.registers.push(RegisterDecl { wide, content });
        Reg(self.registers.len() as u32 - 1)
    }

    pub fn constant(&mut self, wide: bool, bits: u64) -> Reg {
        if let Some(&reg) = self.constants.get(&(wide, bits)) {
            return reg;
        }
        let reg = self.register(wide, Content::Constant(bits));
        self.constants.insert((wide, bits), reg);
        reg
    }

    /// Appends a step that writes `out`, and gives its place.
    pub fn step(&mut self, action: Action, out: Reg, args: &[Reg]) -> usize {
        let args = std::array::from_fn(|at| args.get(at).copied().unwrap_or(Reg::ZERO));
        self.steps.push(Step { action, out, args, origin: self.origin });
        self.steps.len() - 1
    }

    /// Appends a step that has no result, and gives its place.
    pub fn effect(&mut self, action: Action, args: &[Reg]) -> usize {
        self.step(action, Reg::ZERO, args)
    }

    /// Points the jump at `place` to the next step.
    fn land(&mut self, place: usize) {
        let here = self.steps.len();
        if let Action::Jump(target) | Action::JumpUnless(target) = &mut self.steps[place].action {
            *target = here;
        }
    }

    /// The register that a branch on `value` tests. The branch is blamed on the instruction that computed it.
    fn tested(&mut self, value: Value) -> Reg {
        self.origin = self.program[value].origin;
        self.parts(value).regs[0]
    }

    fn list(&mut self, list: &[Stmt]) {
        stacker::maybe_grow(64 << 10, 1 << 20, || list.iter().for_each(|stmt| self.stmt(stmt)));
    }

    fn stmt(&mut self, stmt: &Stmt) {
        match stmt {
            Stmt::Inst(value) => self.instruction(*value),
            Stmt::If { condition, then, otherwise, .. } => {
                let condition = self.tested(*condition);
                let mut skip = self.effect(Action::JumpUnless(0), &[condition]);
                self.list(then);
                if !otherwise.is_empty() {
                    let skip_otherwise = self.effect(Action::Jump(0), &[]);
                    self.land(std::mem::replace(&mut skip, skip_otherwise));
                    self.list(otherwise);
                }
                self.land(skip);
            }
            Stmt::Switch { selector, cases, .. } => self.switch(*selector, cases),
            Stmt::Loop { body, .. } => {
                let (start, polls) = (self.steps.len(), self.polls);
                self.list(body);
                self.effect(Action::Repeat { start, polls: self.polls > polls }, &[]);
            }
            Stmt::Block { body, .. } => self.list(body),
            Stmt::Break(label) => {
                let jump = self.effect(Action::Jump(0), &[]);
                self.breaks[*label].push(jump);
            }
            Stmt::Return => _ = self.effect(Action::Return, &[]),
        }
        if let Some(label) = stmt.label() {
            for jump in std::mem::take(&mut self.breaks[label]) {
                self.land(jump);
            }
        }
    }

    fn switch(&mut self, selector: Value, cases: &[Case]) {
        let (index, selector) = (self.switches.len(), self.tested(selector));
        self.switches.push(Switch::default());
        self.effect(Action::Switch(index), &[selector]);
        for case in cases {
            let (here, switch) = (self.steps.len(), &mut self.switches[index]);
            switch.cases.extend(case.literals.iter().map(|&literal| (literal, here)));
            if case.is_default {
                switch.default = here;
            }
            self.list(&case.body);
        }
    }
}
