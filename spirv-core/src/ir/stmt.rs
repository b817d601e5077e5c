//! Control flow as a tree.

use spirv::SelectionControl;

use super::Value;
use super::arena::key;

key! {
    /// Names a `Block`, `Loop` or `Switch`.
    Label
}

// A plain tag is quicker to test than one that hides in a vector's capacity, and every walk tests it.
#[derive(Clone, Debug)]
#[repr(u32)]
pub enum Stmt {
    Inst(Value),
    If {
        condition: Value,
        then: Vec<Stmt>,
        otherwise: Vec<Stmt>,
        hint: SelectionControl,
    },
    /// As in C: a case that does not break runs on into the next. The selector has 32 bits. Exactly one case is the
    /// default.
    Switch {
        label: Label,
        selector: Value,
        cases: Vec<Case>,
    },
    /// Repeats its body until something leaves it. To `continue` is to break from a `Block` in the body.
    Loop {
        label: Label,
        body: Vec<Stmt>,
        hint: LoopHint,
    },
    Block {
        label: Label,
        body: Vec<Stmt>,
    },
    /// Goes to the end of an enclosing construct, through any number of others. Nothing follows it in its list.
    ///
    /// After `lower_exits` it leaves only the innermost `Switch`, `Loop` or `Block`, not counting a loop's
    /// [`LoopParts::skippable`] block; or leaves that block of the innermost loop, through at most one other; or, in
    /// SPIR-V, the innermost loop.
    Break(Label),
    /// Leaves its body. Nothing follows it in its list.
    ///
    /// In [`Phase::Read`](super::Phase::Read) it ends the invocation wherever it stands, and a function returns by
    /// breaking from a `Block` around its statements. No function that ends the invocation is kept.
    Return,
}

#[derive(Clone, Debug)]
pub struct Case {
    pub literals: Vec<u32>,
    pub is_default: bool,
    pub body: Vec<Stmt>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LoopHint {
    #[default]
    None,
    Unroll,
    DontUnroll,
    /// The loop dispatches among the blocks of an irreducible graph, so invocations in one turn are not converged.
    Irreducible,
}

impl Stmt {
    /// The lists nested directly in this statement.
    pub fn lists(&self) -> impl Iterator<Item = &Vec<Stmt>> {
        let (plain, cases): ([Option<&Vec<Stmt>>; 2], &[Case]) = match self {
            Self::If { then, otherwise, .. } => ([Some(then), Some(otherwise)], &[]),
            Self::Loop { body, .. } | Self::Block { body, .. } => ([Some(body), None], &[]),
            Self::Switch { cases, .. } => ([None, None], cases),
            _ => ([None, None], &[]),
        };
        plain.into_iter().flatten().chain(cases.iter().map(|case| &case.body))
    }

    pub fn lists_mut(&mut self) -> impl Iterator<Item = &mut Vec<Stmt>> {
        let (plain, cases): ([Option<&mut Vec<Stmt>>; 2], &mut [Case]) = match self {
            Self::If { then, otherwise, .. } => ([Some(then), Some(otherwise)], &mut []),
            Self::Loop { body, .. } | Self::Block { body, .. } => ([Some(body), None], &mut []),
            Self::Switch { cases, .. } => ([None, None], cases),
            _ => ([None, None], &mut []),
        };
        plain.into_iter().flatten().chain(cases.iter_mut().map(|case| &mut case.body))
    }

    /// The value that an `If` or a `Switch` branches on.
    pub fn operand(&self) -> Option<Value> {
        match *self {
            Self::If { condition: value, .. } | Self::Switch { selector: value, .. } => Some(value),
            _ => None,
        }
    }

    pub fn operand_mut(&mut self) -> Option<&mut Value> {
        match self {
            Self::If { condition: value, .. } | Self::Switch { selector: value, .. } => Some(value),
            _ => None,
        }
    }

    pub fn label(&self) -> Option<Label> {
        match *self {
            Self::Switch { label, .. } | Self::Loop { label, .. } | Self::Block { label, .. } => Some(label),
            _ => None,
        }
    }

    /// The label that it declares, or that it breaks from.
    pub fn label_mut(&mut self) -> Option<&mut Label> {
        match self {
            Self::Switch { label, .. } | Self::Loop { label, .. } | Self::Block { label, .. } | Self::Break(label) => {
                Some(label)
            }
            _ => None,
        }
    }

    pub fn is_jump(&self) -> bool {
        matches!(self, Self::Break(_) | Self::Return)
    }

    pub fn branch(condition: Value, then: Vec<Stmt>, otherwise: Vec<Stmt>) -> Self {
        Self::If { condition, then, otherwise, hint: SelectionControl::NONE }
    }
}

/// Calls `visit` on every statement in order, each before those nested in it.
pub fn walk<'a>(list: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt)) {
    for stmt in list {
        visit(stmt);
        if !matches!(stmt, Stmt::Inst(_)) {
            for nested in stmt.lists() {
                walk(nested, visit);
            }
        }
    }
}

/// A loop's body as SPIR-V and WGSL see it: `loop { head; skippable; continuing { tail; break if .. } }`.
pub struct LoopParts<'a> {
    /// Its values are visible in all the other parts.
    pub head: &'a [Stmt],
    /// The `Block` to break from which is a native `continue`.
    pub skippable: Option<(Label, &'a [Stmt])>,
    /// No jump leaves it.
    pub tail: &'a [Stmt],
    /// After the tail, the loop ends if this value equals this truth.
    pub break_if: Option<(Value, bool)>,
}

impl<'a> LoopParts<'a> {
    pub fn of(label: Label, body: &'a [Stmt]) -> Self {
        let breaks = |arm: &[Stmt]| matches!(arm, [Stmt::Break(target)] if *target == label);
        let (rest, break_if) = match body {
            [rest @ .., Stmt::If { condition, then, otherwise, .. }]
                if breaks(then) && otherwise.is_empty() || breaks(otherwise) && then.is_empty() =>
            {
                (rest, Some((*condition, otherwise.is_empty())))
            }
            _ => (body, None),
        };
        let last_jump = rest.iter().rposition(|stmt| matches!(stmt, Stmt::Block { .. }) || escapes(stmt));
        match last_jump.map(|at| (at, &rest[at])) {
            Some((at, Stmt::Block { label, body })) => {
                Self { head: &rest[..at], skippable: Some((*label, body)), tail: &rest[at + 1..], break_if }
            }
            _ => Self { head: rest, skippable: None, tail: &[], break_if },
        }
    }
}

/// Whether a jump inside `stmt` lands outside it.
fn escapes(stmt: &Stmt) -> bool {
    fn search(stmt: &Stmt, inner: &mut Vec<Label>) -> bool {
        match stmt {
            Stmt::Inst(_) => false,
            Stmt::Return => true,
            Stmt::Break(label) => !inner.iter().rev().any(|enclosing| enclosing == label),
            _ => {
                let depth = inner.len();
                inner.extend(stmt.label());
                let found = stmt.lists().flatten().any(|nested| search(nested, inner));
                inner.truncate(depth);
                found
            }
        }
    }
    search(stmt, &mut Vec::new())
}
