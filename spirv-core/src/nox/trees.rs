//! The operations that walk whole nouns: comparison and digest. Each visits a shared subtree once.

use rustc_hash::FxHashMap;

use super::compiler::{Compiler, Flow};
use super::hash::{Digest, Domain, Quad, Slot, compress, seed};
use super::plan::{Atom, Binary, Class, Step};
use super::symbolic::Tree;
use crate::{Error, limits};

/// The digests of constants.
pub type KnownDigests = FxHashMap<Tree, Quad>;

/// The slots of one digest, and the slot of each subtree so far.
struct Slots {
    list: Vec<Slot>,
    of_tree: FxHashMap<Tree, Atom>,
}

impl Slots {
    const ZEROS: Atom = Atom::ZERO;

    fn add(&mut self, slot: Slot) -> Atom {
        self.list.push(slot);
        Atom::Known(self.list.len() as u64 - 1)
    }
}

impl Compiler {
    /// A bit: 1 if the nouns differ.
    pub fn differ(&mut self, left: Tree, right: Tree) -> Flow<Atom> {
        self.differ_once(&mut FxHashMap::default(), [left, right])
    }

    fn differ_once(&mut self, seen: &mut FxHashMap<[Tree; 2], Atom>, pair: [Tree; 2]) -> Flow<Atom> {
        if pair[0] == pair[1] || pair.iter().all(|&tree| self.forest.needs(tree) == 0) {
            return Ok(Atom::Known((pair[0] != pair[1]).into()));
        } else if let Some(&bit) = seen.get(&pair) {
            return Ok(bit);
        }
        let [left, right] = pair.map(|tree| self.forest[tree]);
        let atoms = left.atom.zip(right.atom).map_or(Atom::ONE, |(a, b)| self.plan.binary(Binary::Differ, a, b));
        let cells = match left.cell.zip(right.cell) {
            Some((a, b)) => {
                let heads = self.descend(|this| this.differ_once(seen, [a[0], b[0]]))?;
                let tails = self.descend(|this| this.differ_once(seen, [a[1], b[1]]))?;
                self.plan.select(heads, Atom::ONE, tails)
            }
            None => Atom::ONE,
        };
        let left_cell = self.plan.select(right.is_cell, cells, Atom::ONE);
        let left_atom = self.plan.select(right.is_cell, Atom::ONE, atoms);
        let bit = self.plan.select(left.is_cell, left_cell, left_atom);
        seen.insert(pair, bit);
        Ok(bit)
    }

    /// The structural digest as `[[d0 d1] [d2 d3]]`, or with `rehash` the hash, which is one permutation more.
    pub fn digest(&mut self, tree: Tree, rehash: bool) -> Flow<Tree> {
        let lanes = if self.forest.needs(tree) == 0 {
            let mut digest = self.known_digest(tree)?;
            if rehash {
                self.charge_permutations(1)?;
                digest = compress(digest, Quad::default(), Domain::Hash);
            }
            digest.map(|lane| Atom::Known(lane.value()))
        } else {
            let mut slots = Slots { list: vec![Slot::Known(Quad::default())], of_tree: FxHashMap::default() };
            let mut result = self.slot(&mut slots, tree)?;
            if rehash {
                result = slots.add(Slot::Compress(result, Slots::ZEROS, Domain::Hash));
            }
            self.charge(slots.list.len())?;
            self.plan.push(Step::Digest(Box::new(Digest { slots: slots.list, result })));
            [(); 4].map(|()| self.plan.compute(Step::Lane, Class::Field))
        };
        let [a, b, c, d] = lanes.map(|lane| self.forest.atom(lane));
        let (head, tail) = (self.forest.cell(a, b), self.forest.cell(c, d));
        Ok(self.forest.cell(head, tail))
    }

    fn known_digest(&mut self, tree: Tree) -> Flow<Quad> {
        if let Some(&digest) = self.digests.get(&tree) {
            return Ok(digest);
        }
        let node = self.forest[tree];
        self.charge_permutations(if node.cell.is_some() { 1 } else { 2 })?;
        let digest = match (node.atom, node.cell) {
            (Some(Atom::Known(value)), _) => {
                compress(compress(seed(value), Quad::default(), Domain::Bytes), Quad::default(), Domain::Atom)
            }
            (_, Some([head, tail])) => {
                self.descend(|this| Ok(compress(this.known_digest(head)?, this.known_digest(tail)?, Domain::Cell)))?
            }
            _ => return Err(Error::internal("nox", "a constant holds a computed atom").into()),
        };
        self.digests.insert(tree, digest);
        Ok(digest)
    }

    /// The number of the slot that will hold the digest of `tree`.
    fn slot(&mut self, slots: &mut Slots, tree: Tree) -> Flow<Atom> {
        if let Some(&slot) = slots.of_tree.get(&tree) {
            return Ok(slot);
        }
        Error::check_limit("the number of digests within one hash", slots.list.len(), limits::HASH_DIGESTS)?;
        let node = self.forest[tree];
        let slot = if self.forest.needs(tree) == 0 {
            slots.add(Slot::Known(self.known_digest(tree)?))
        } else {
            let of_atom = node.atom.map_or(Slots::ZEROS, |atom| {
                let seed = slots.add(Slot::Seed(atom));
                let bytes = slots.add(Slot::Compress(seed, Slots::ZEROS, Domain::Bytes));
                slots.add(Slot::Compress(bytes, Slots::ZEROS, Domain::Atom))
            });
            let of_cell = match node.cell {
                Some([head, tail]) => self.descend(|this| {
                    let (head, tail) = (this.slot(slots, head)?, this.slot(slots, tail)?);
                    Ok(slots.add(Slot::Compress(head, tail, Domain::Cell)))
                })?,
                None => Slots::ZEROS,
            };
            self.plan.select(node.is_cell, of_cell, of_atom)
        };
        slots.of_tree.insert(tree, slot);
        Ok(slot)
    }

    /// A permutation is slow beside a node, and counts as several.
    fn charge_permutations(&mut self, count: usize) -> Flow<()> {
        self.charge(16 * count)
    }
}
