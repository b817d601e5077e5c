//! Chooses the runs of statements that become functions, and finds the locals that cross their edges.

use std::ops::Range;

use super::syntax::{Kind, Names, Statement};

/// Consecutive statements that become a function.
pub struct Piece {
    pub tokens: Range<usize>,
    /// The locals from outside that it uses.
    pub imports: Vec<usize>,
    /// The locals that it declares and that are used after it.
    pub exports: Vec<usize>,
}

pub struct Plan {
    pub names: Names,
    /// In the order of the text.
    pub pieces: Vec<Piece>,
    /// By declaration: it is a `const` that moves to the module's scope, where every piece can see it.
    pub is_lifted: Vec<bool>,
    /// By declaration: its type must be spelled out, and only naga can infer it.
    pub needs_inference: Vec<bool>,
}

/// Appends runs of at most `limit` tokens. A statement that is longer or cannot move stays, and its blocks are cut.
pub fn cut(block: &[Statement], limit: usize, runs: &mut Vec<Range<usize>>) {
    for statement in block {
        let tokens = statement.tokens.clone();
        if !statement.is_movable || tokens.len() > limit {
            for inner in &statement.blocks {
                cut(inner, limit, runs);
            }
            continue;
        }
        match runs.last_mut() {
            Some(run) if run.end == tokens.start && tokens.end - run.start <= limit => run.end = tokens.end,
            _ => runs.push(tokens),
        }
    }
}

/// The locals that `tokens` use and do not declare, except constants.
pub fn imports(names: &Names, tokens: &Range<usize>) -> Vec<usize> {
    let own = names.declared_in(tokens);
    let used = names.uses_in(tokens).iter().map(|&(_, local)| local);
    let mut imports: Vec<usize> =
        used.filter(|local| !own.contains(local) && names.declarations[*local].kind != Kind::Const).collect();
    imports.sort_unstable();
    imports.dedup();
    imports
}

impl Plan {
    pub fn new(names: Names, runs: Vec<Range<usize>>) -> Option<Self> {
        let count = names.declarations.len();
        let mut last_use = vec![0; count];
        for &(at, local) in &names.uses {
            last_use[local] = at;
        }
        let is_const = |local: usize| names.declarations[local].kind == Kind::Const;
        let (mut is_lifted, mut is_passed): (Vec<_>, _) = ((0..count).map(is_const).collect(), vec![false; count]);
        let (mut is_in_piece, mut pieces) = (vec![false; count], Vec::new());
        for tokens in runs {
            let mut exports = Vec::new();
            for local in names.declared_in(&tokens) {
                let is_used_later = last_use[local] >= tokens.end;
                is_in_piece[local] = true;
                is_lifted[local] &= is_used_later;
                exports.extend((is_used_later && !is_const(local)).then_some(local));
            }
            let imports = imports(&names, &tokens);
            for &local in imports.iter().chain(&exports) {
                is_passed[local] = true;
            }
            pieces.push(Piece { tokens, imports, exports });
        }

        // A declaration that is read apart from its function needs those that it uses, which come before it.
        let mut needs_inference = vec![false; count];
        for (local, declaration) in names.declarations.iter().enumerate().rev() {
            needs_inference[local] = is_passed[local] && declaration.ty.is_none();
            for &(_, used) in names.uses_in(&declaration.statement) {
                if is_lifted[local] && !is_const(used) {
                    return None;
                }
                is_lifted[used] |= is_lifted[local];
                is_passed[used] |= needs_inference[local] && !is_in_piece[local] && !is_const(used);
            }
        }
        Some(Self { names, pieces, is_lifted, needs_inference })
    }
}
