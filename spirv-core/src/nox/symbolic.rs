//! Nouns as the compiler knows them. Equal ones are one node, so sharing costs nothing and comparing is immediate.

use std::ops::Index;

use rustc_hash::FxHashMap;

use super::Noun;
use super::noun::CELL;
use super::plan::Atom;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tree(u32);

/// An atom, a cell, or both where only run time can tell which. All the shapes that a value may have thus lie over
/// one another in one tree, and no code is copied for each.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Node {
    /// A bit. It is known unless the node has both an atom and a cell.
    pub is_cell: Atom,
    pub atom: Option<Atom>,
    pub cell: Option<[Tree; 2]>,
}

#[derive(Default)]
pub struct Forest {
    /// Each node, with the most that any of its atoms [needs](Atom::needs).
    nodes: Vec<(Node, usize)>,
    interned: FxHashMap<Node, Tree>,
}

impl Index<Tree> for Forest {
    type Output = Node;

    fn index(&self, tree: Tree) -> &Node {
        &self.nodes[tree.0 as usize].0
    }
}

impl Forest {
    pub fn node(&mut self, node: Node) -> Tree {
        let atoms = node.atom.into_iter().chain([node.is_cell]).map(Atom::needs);
        let needs = atoms.chain(node.cell.into_iter().flatten().map(|part| self.needs(part))).max().unwrap_or(0);
        *self.interned.entry(node).or_insert_with(|| {
            self.nodes.push((node, needs));
            Tree(self.nodes.len() as u32 - 1)
        })
    }

    pub fn atom(&mut self, atom: Atom) -> Tree {
        self.node(Node { is_cell: Atom::ZERO, atom: Some(atom), cell: None })
    }

    pub fn cell(&mut self, head: Tree, tail: Tree) -> Tree {
        self.node(Node { is_cell: Atom::ONE, atom: None, cell: Some([head, tail]) })
    }

    /// How many steps must have run for all of it to have a value; none for a constant.
    pub fn needs(&self, tree: Tree) -> usize {
        self.nodes[tree.0 as usize].1
    }

    pub fn constant(&mut self, noun: &Noun) -> Tree {
        let mut later = Vec::new();
        for &token in noun.tokens.iter().rev() {
            let tree = match (token, &later[..]) {
                (CELL, &[.., tail, head]) => {
                    later.truncate(later.len() - 2);
                    self.cell(head, tail)
                }
                _ => self.atom(Atom::Known(token)),
            };
            later.push(tree);
        }
        later[0]
    }
}
