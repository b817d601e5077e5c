//! Replaces each break that crosses more constructs than the target allows with a flag, tested after each of them.
//!
//! ```text
//! a: loop { loop { break a } }    =>    left = false; a: loop { loop { left = true; break } if left { break } }
//! ```
//!
//! Guarantees the form that [`Stmt::Break`] describes. A break that has that form already is left alone.

use std::mem::{replace, take};

use super::Context;
use crate::ir::{Builder, Label, Local, LoopParts, Program, SideTable, Stmt, Type};
use crate::{Flavour, Result};

/// SPIR-V and WGSL let a `continue` cross any number of switches, but Mesa's lavapipe gets it wrong beyond this many.
const SWITCHES_PER_CONTINUE: usize = 1;

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let mut lowering = Lowering {
        b: Builder::new(program),
        breaks_loop_from_switch: cx.target.flavour != Flavour::Wgsl,
        flags: SideTable::default(),
        passing: SideTable::default(),
        flagged: Vec::new(),
        was_illegal: SideTable::default(),
    };
    for owner in lowering.b.program.body_owners() {
        let body = take(lowering.b.program.body_mut(owner));
        let body = lowering.list(body, Reach::default());
        *lowering.b.program.body_mut(owner) = body;
    }
    let (flagged, continues): (Vec<Label>, _) =
        lowering.flagged.iter().partition(|&&label| lowering.was_illegal[label]);
    let returns = flagged.iter().filter(|&&label| program.is_call_label(label)).count();
    cx.changed("returns from inside a loop given a flag", returns);
    cx.changed("continues from nested switches given a flag", continues.len());
    cx.repaired("multi-level exits given a flag", flagged.len() - returns);
    Ok(())
}

/// The constructs that one native jump can leave from some place.
#[derive(Clone, Copy, Default)]
struct Reach {
    innermost: Option<Label>,
    innermost_loop: Option<Label>,
    /// The block of that loop to break from which is to continue.
    skippable: Option<Label>,
    /// The switches and blocks inside that loop, which are all written as switches.
    switches: usize,
}

struct Lowering<'p> {
    b: Builder<'p>,
    breaks_loop_from_switch: bool,
    flags: SideTable<Label, Option<Local>>,
    /// For each construct, the ones further out that a break from it may be on its way to.
    passing: SideTable<Label, Vec<Label>>,
    flagged: Vec<Label>,
    /// Whether the target's language forbids some break from a construct.
    was_illegal: SideTable<Label, bool>,
}

impl Lowering<'_> {
    fn is_native(&self, reach: Reach, target: Label) -> bool {
        let skippable = reach.skippable.filter(|_| reach.switches <= SWITCHES_PER_CONTINUE);
        [reach.innermost, skippable, reach.innermost_loop.filter(|_| self.breaks_loop_from_switch)]
            .contains(&Some(target))
    }

    /// Leaves the innermost construct on the way to `target`.
    fn step_towards(&mut self, reach: Reach, target: Label) -> Label {
        let step = reach.innermost.unwrap_or(target);
        if !self.passing[step].contains(&target) {
            self.passing[step].push(target);
        }
        step
    }

    fn list(&mut self, list: Vec<Stmt>, reach: Reach) -> Vec<Stmt> {
        if list.iter().all(|stmt| matches!(stmt, Stmt::Inst(_))) {
            return list;
        }
        let outer = replace(&mut self.b.list, Vec::with_capacity(list.len()));
        for stmt in list {
            match stmt {
                Stmt::Break(target) if !self.is_native(reach, target) => {
                    if self.flags[target].is_none() {
                        self.flags[target] = Some(self.b.program.new_local(Type::BOOL, Some("leaving".into())));
                        self.flagged.push(target);
                    }
                    self.was_illegal[target] |= reach.skippable != Some(target);
                    self.set_flag(target, true);
                    let step = self.step_towards(reach, target);
                    self.b.list.push(Stmt::Break(step));
                }
                Stmt::Inst(_) | Stmt::Break(_) | Stmt::Return => self.b.list.push(stmt),
                construct => self.construct(construct, reach),
            }
        }
        replace(&mut self.b.list, outer)
    }

    fn set_flag(&mut self, target: Label, to: bool) {
        if let Some(flag) = self.flags[target] {
            let value = self.b.bool(to);
            self.b.set(flag, value);
        }
    }

    fn construct(&mut self, mut stmt: Stmt, reach: Reach) {
        let inner = match &stmt {
            Stmt::Loop { label, body, .. } => {
                let skippable = LoopParts::of(*label, body).skippable.map(|block| block.0);
                Reach { innermost: Some(*label), innermost_loop: Some(*label), skippable, switches: 0 }
            }
            _ if stmt.label().is_none() || stmt.label() == reach.skippable => reach,
            _ => Reach { innermost: stmt.label(), switches: reach.switches + 1, ..reach },
        };
        for nested in stmt.lists_mut() {
            *nested = self.list(take(nested), inner);
        }
        let Some(label) = stmt.label() else { return self.b.list.push(stmt) };
        self.set_flag(label, false);
        self.b.list.push(stmt);
        for target in take(&mut self.passing[label]) {
            let step = if self.is_native(reach, target) { target } else { self.step_towards(reach, target) };
            if let Some(flag) = self.flags[target] {
                let leaving = self.b.get(flag);
                self.b.break_if(leaving, step);
            }
        }
    }
}
