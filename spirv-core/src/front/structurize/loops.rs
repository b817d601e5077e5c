//! The forest of natural loops.

use super::{Dominators, Node};

/// A graph's edges, dominance and natural loops. A loop is named by its header.
pub struct Flow {
    pub successors: Vec<Vec<usize>>,
    pub dominators: Dominators,
    pub is_header: Vec<bool>,
    /// The innermost loop around each node. That of a header is the one around its own loop.
    pub outer: Vec<Option<usize>>,
}

impl Flow {
    pub fn of(nodes: &[Node]) -> Self {
        let successors: Vec<_> = nodes.iter().map(|node| node.exit.targets()).collect();
        let dominators = Dominators::of(&successors);
        let (mut is_header, mut outer) = (vec![false; nodes.len()], vec![None; nodes.len()]);
        // Inner loops are found first, and then stand for all their nodes.
        let mut leader: Vec<usize> = (0..nodes.len()).collect();
        for &header in dominators.order.iter().rev() {
            let latches = dominators.predecessors[header].iter().filter(|&&from| dominators.dominates(header, from));
            let mut pending: Vec<usize> = latches.copied().collect();
            is_header[header] = !pending.is_empty();
            while let Some(mut node) = pending.pop() {
                while leader[node] != node {
                    leader[node] = leader[leader[node]];
                    node = leader[node];
                }
                if node != header {
                    (leader[node], outer[node]) = (header, Some(header));
                    pending.extend(&dominators.predecessors[node]);
                }
            }
        }
        Self { successors, dominators, is_header, outer }
    }

    /// Whether the edge repeats a natural loop.
    pub fn is_back_edge(&self, from: usize, to: usize) -> bool {
        self.dominators.dominates(to, from)
    }

    /// The loops that hold `node`, from the innermost out.
    pub fn loops_of(&self, node: usize) -> impl Iterator<Item = usize> {
        let innermost = if self.is_header[node] { Some(node) } else { self.outer[node] };
        std::iter::successors(innermost, |&header| self.outer[header])
    }
}
