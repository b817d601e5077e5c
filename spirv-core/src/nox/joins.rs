//! Branches that only run time decides, and the one value that their arms join in.

use rustc_hash::FxHashMap;

use super::compiler::{Compiler, Exit, Flow};
use super::plan::{Atom, Step};
use super::symbolic::{Node, Tree};

/// Ends an arm until the join is known.
const UNAIMED: Step = Step::Jump { to: 0, arguments: Vec::new(), pay: 0 };

/// The phis of one join, as far as they have been made.
#[derive(Default)]
struct Join {
    /// The step of the branch. What needs no later step is visible after the join without a phi.
    branch: usize,
    arguments: [Vec<Atom>; 2],
    atoms: FxHashMap<[Atom; 2], Atom>,
    trees: FxHashMap<[Option<Tree>; 2], Tree>,
}

impl Compiler {
    /// Evaluates `arms[0]` where `bit` is 0, and `arms[1]` where it is 1.
    pub fn fork(&mut self, bit: Atom, subject: Tree, arms: [Tree; 2]) -> Flow<Tree> {
        let (branch, before) = (self.plan.push(Step::Branch { bit, to: 0 }), self.spent);
        let first = self.arm(subject, arms[0])?;
        let first_spent = std::mem::replace(&mut self.spent, before);
        // An arm that does nothing but fail is a check, so that a run of assertions does not nest.
        if let [Step::Fail { failure, spent }] = self.plan.steps[branch + 1..] {
            self.plan.steps.truncate(branch);
            self.plan.push(Step::Check { bit, when: false, failure, spent });
            return self.evaluate(subject, arms[1]);
        }
        let first_end = self.plan.steps.len();
        if first.is_some() {
            self.plan.push(UNAIMED);
        }
        let label = self.plan.push(Step::Label);
        self.plan.steps[branch] = Step::Branch { bit, to: label };
        let second = self.arm(subject, arms[1])?;
        let Some(first) = first else { return second.ok_or(Exit::Never) };
        if let [Step::Fail { failure, spent }] = self.plan.steps[label + 1..] {
            self.plan.steps.truncate(first_end);
            self.plan.steps[branch] = Step::Check { bit, when: true, failure, spent };
            self.spent = first_spent;
            return Ok(first);
        }
        let second_end = second.map(|_| self.plan.push(UNAIMED));
        let (to, mut join) = (self.plan.push(Step::Label), Join { branch, ..Join::default() });
        let value = match second {
            Some(second) => self.join_trees(&mut join, [Some(first), Some(second)])?,
            None => {
                self.spent = first_spent;
                first
            }
        };
        let [from_first, from_second] = join.arguments;
        self.plan.steps[first_end] =
            Step::Jump { to, arguments: from_first, pay: first_spent as i64 - self.spent as i64 };
        if let Some(second_end) = second_end {
            self.plan.steps[second_end] = Step::Jump { to, arguments: from_second, pay: 0 };
        }
        Ok(value)
    }

    /// An arm's value, if control gets to its end.
    fn arm(&mut self, subject: Tree, formula: Tree) -> Flow<Option<Tree>> {
        match self.evaluate(subject, formula) {
            Err(Exit::Never) => Ok(None),
            other => other.map(Some),
        }
    }

    /// `None` is a part that one arm lacks, and that nothing reads after that arm.
    fn join_trees(&mut self, join: &mut Join, trees: [Option<Tree>; 2]) -> Flow<Tree> {
        match trees {
            [Some(first), Some(second)] if first == second => return Ok(first),
            [Some(only), None] | [None, Some(only)] if self.forest.needs(only) <= join.branch => return Ok(only),
            _ => {}
        }
        if let Some(&joined) = join.trees.get(&trees) {
            return Ok(joined);
        }
        let nodes = trees.map(|tree| tree.map(|tree| self.forest[tree]));
        let is_cell = self.join_atoms(join, nodes.map(|node| Some(node?.is_cell))).unwrap_or(Atom::ZERO);
        let atom = self.join_atoms(join, nodes.map(|node| node?.atom));
        let cells = nodes.map(|node| node?.cell);
        let mut side = |side: usize| self.descend(|this| this.join_trees(join, cells.map(|cell| Some(cell?[side]))));
        let cell = if cells == [None; 2] { None } else { Some([side(0)?, side(1)?]) };
        let joined = self.forest.node(Node { is_cell, atom, cell });
        join.trees.insert(trees, joined);
        Ok(joined)
    }

    fn join_atoms(&mut self, join: &mut Join, atoms: [Option<Atom>; 2]) -> Option<Atom> {
        let atoms = match atoms {
            [Some(only), None] | [None, Some(only)] if only.needs() <= join.branch => return Some(only),
            [first, second] if first == second => return first,
            _ => atoms.map(|atom| atom.unwrap_or(Atom::ZERO)),
        };
        Some(*join.atoms.entry(atoms).or_insert_with(|| {
            join.arguments.iter_mut().zip(atoms).for_each(|(arguments, atom)| arguments.push(atom));
            let class = atoms[0].class().max(atoms[1].class());
            self.plan.compute(Step::Phi(class), class)
        }))
    }
}
