//! Shrinks decoded code, which has a register for each result, so that its registers stay in the cache.
//!
//! Steps whose results are unused go, a copy of a local that does not change meanwhile becomes the local itself, and
//! results that are never live together share a register.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::formula::{Formula, Operation};
use super::{Action, Code, Content, Reg, Step};

pub fn run(code: &mut Code) {
    drop_unused(code);
    forward_locals(code);
    drop_unused(code);
    share_registers(code);
    shorten_exits(code);
}

fn drop_unused(code: &mut Code) {
    let mut used = vec![false; code.registers.len()];
    let mut kept = vec![false; code.steps.len()];
    for (step, kept) in code.steps.iter().zip(&mut kept).rev() {
        let is_pure = matches!(
            step.action,
            Action::Compute(..) | Action::Unwritten { .. } | Action::Query(_) | Action::Load(_) | Action::Subgroup(_)
        );
        *kept = !is_pure || used[step.out.index()];
        for arg in &step.args {
            used[arg.index()] |= *kept;
        }
    }
    let moved: Vec<usize> =
        kept.iter().scan(0, |next, &kept| Some(std::mem::replace(next, *next + usize::from(kept)))).collect();
    let mut kept = kept.into_iter();
    code.steps.retain(|_| kept.next() == Some(true));
    let jumps = code.steps.iter_mut().filter_map(|step| match &mut step.action {
        Action::Jump(target)
        | Action::JumpUnless(target)
        | Action::Repeat { start: target, .. }
        | Action::Call(target) => Some(target),
        _ => None,
    });
    let cases = code.switches.iter_mut().flat_map(|switch| switch.cases.values_mut().chain([&mut switch.default]));
    for target in jumps.chain(cases).chain(&mut code.starts) {
        *target = moved[*target];
    }
}

/// For each register, the last place at which its value is needed. A value that a loop uses and does not compute is
/// needed until that loop ends.
fn last_needed(code: &Code) -> Vec<usize> {
    let mut loops: Vec<(usize, usize)> = (code.steps.iter().enumerate())
        .filter_map(
            |(end, step)| if let Action::Repeat { start, .. } = step.action { Some((start, end)) } else { None },
        )
        .collect();
    loops.sort_unstable_by_key(|&(start, end)| (Reverse(start), end));
    let mut open_ends: Vec<usize> = Vec::new();
    let mut depth = vec![0; code.registers.len()];
    let mut needed = vec![0; code.registers.len()];
    for (at, step) in code.steps.iter().enumerate() {
        while let Some((_, end)) = loops.pop_if(|(start, _)| *start == at) {
            open_ends.push(end);
        }
        for arg in step.args.map(Reg::index) {
            needed[arg] = needed[arg].max(open_ends.get(depth[arg]).copied().unwrap_or(at));
        }
        depth[step.out.index()] = open_ends.len();
        open_ends.pop_if(|end| *end == at);
    }
    needed
}

fn forward_locals(code: &mut Code) {
    let needed = last_needed(code);
    let mut next_set = vec![usize::MAX; code.registers.len()];
    let mut next_call = usize::MAX;
    let mut source: Vec<Reg> = (0..code.registers.len() as u32).map(Reg).collect();
    for (at, &Step { action, out, args: [local, ..], .. }) in code.steps.iter().enumerate().rev() {
        match action {
            Action::Set => next_set[out.index()] = at,
            // It sets its results, in code that lies elsewhere.
            Action::Call(_) => next_call = at,
            Action::Compute(Formula { operation: Operation::Copy, .. }, _)
                if next_set[local.index()].min(next_call) > needed[out.index()] =>
            {
                source[out.index()] = local;
            }
            _ => {}
        }
    }
    for step in &mut code.steps {
        step.args = step.args.map(|arg| source[arg.index()]);
    }
}

fn share_registers(code: &mut Code) {
    let needed = last_needed(code);
    let decls = std::mem::take(&mut code.registers);
    let mut assigned: Vec<Option<Reg>> = vec![None; decls.len()];
    let mut free: [Vec<Reg>; 2] = Default::default();
    let mut expiring: BinaryHeap<Reverse<(usize, u32)>> = BinaryHeap::new();
    assigned[0] = Some(Reg::ZERO);
    code.registers.push(decls[0].clone());
    for (at, step) in code.steps.iter_mut().enumerate() {
        // A function must not overwrite its callers' values.
        if code.starts.binary_search(&at).is_ok() {
            free = Default::default();
            expiring.clear();
        }
        while let Some(&Reverse((_, reg))) = expiring.peek().filter(|Reverse((until, _))| *until < at) {
            free[usize::from(code.registers[reg as usize].wide)].push(Reg(reg));
            expiring.pop();
        }
        for reg in step.args.iter_mut().chain([&mut step.out]) {
            let old = reg.index();
            *reg = *assigned[old].get_or_insert_with(|| {
                let is_temporary = matches!(decls[old].content, Content::Temporary);
                let new = free[usize::from(decls[old].wide)].pop_if(|_| is_temporary).unwrap_or_else(|| {
                    code.registers.push(decls[old].clone());
                    Reg(code.registers.len() as u32 - 1)
                });
                expiring.extend(is_temporary.then_some(Reverse((needed[old], new.0))));
                new
            });
        }
    }
}

/// Sends each jump straight to where it leads, so that lanes with nothing left to do end at once.
fn shorten_exits(code: &mut Code) {
    for at in (0..code.steps.len()).rev() {
        let (Action::Jump(target) | Action::JumpUnless(target)) = code.steps[at].action else { continue };
        let onward = code.steps[target].action;
        match (&mut code.steps[at].action, onward) {
            (action @ Action::Jump(_), Action::Return) => *action = Action::Return,
            (Action::Jump(target) | Action::JumpUnless(target), Action::Jump(further)) => *target = further,
            _ => {}
        }
    }
}
