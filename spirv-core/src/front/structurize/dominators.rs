//! Depth-first order and the dominator tree, by Lengauer and Tarjan's simple algorithm, with no recursion.

use smallvec::SmallVec;

const NONE: usize = usize::MAX;

/// Dominance in a graph entered at node 0. A node that is not reached dominates nothing, and has no dominator.
pub struct Dominators {
    /// The reached nodes in reverse postorder. Successors that are listed first come last.
    pub order: Vec<usize>,
    /// Each node's position in `order`.
    pub rank: Vec<usize>,
    /// Each node's immediate dominator. The entry is its own.
    pub parent: Vec<usize>,
    /// The reached predecessors of each node.
    pub predecessors: Vec<SmallVec<[usize; 2]>>,
    /// The nodes that each node dominates are a contiguous run in preorder: its start, and its length.
    span: Vec<(usize, usize)>,
}

impl Dominators {
    pub fn of(successors: &[Vec<usize>]) -> Self {
        let count = successors.len();
        let lists = || std::iter::repeat_with(SmallVec::<[usize; 2]>::new).take(count).collect::<Vec<_>>();
        let mut predecessors = lists();
        let (mut number, mut parent) = (vec![NONE; count], vec![0; count]);
        let (mut preorder, mut order) = (Vec::with_capacity(count), Vec::with_capacity(count));
        let mut stack = Vec::with_capacity(count);
        preorder.push(0);
        stack.push((0, successors[0].iter()));
        number[0] = 0;
        while let Some((node, rest)) = stack.last_mut() {
            let node = *node;
            let Some(&next) = rest.next() else {
                order.push(node);
                stack.pop();
                continue;
            };
            predecessors[next].push(node);
            if number[next] == NONE {
                (number[next], parent[next]) = (preorder.len(), node);
                preorder.push(next);
                stack.push((next, successors[next].iter()));
            }
        }
        order.reverse();

        let mut forest = Forest { ancestor: vec![NONE; count], best: (0..count).collect(), semi: number };
        let mut buckets = lists();
        for &node in preorder[1..].iter().rev() {
            for &predecessor in &predecessors[node] {
                let best = forest.best_above(predecessor);
                forest.semi[node] = forest.semi[node].min(forest.semi[best]);
            }
            buckets[preorder[forest.semi[node]]].push(node);
            let above = parent[node];
            forest.ancestor[node] = above;
            for waiting in std::mem::take(&mut buckets[above]) {
                let best = forest.best_above(waiting);
                parent[waiting] = if forest.semi[best] < forest.semi[waiting] { best } else { above };
            }
        }
        for &node in &preorder[1..] {
            if parent[node] != preorder[forest.semi[node]] {
                parent[node] = parent[parent[node]];
            }
        }

        let (mut rank, mut span) = (vec![NONE; count], vec![(NONE, 0); count]);
        for (position, &node) in order.iter().enumerate().rev() {
            rank[node] = position;
            span[node].1 += 1;
            if node != 0 {
                span[parent[node]].1 += span[node].1;
            }
        }
        let mut next_free = vec![1; count];
        span[0].0 = 0;
        for &node in &order[1..] {
            span[node].0 = next_free[parent[node]];
            next_free[parent[node]] += span[node].1;
            next_free[node] = span[node].0 + 1;
        }
        Self { order, rank, parent, predecessors, span }
    }

    /// Whether every path to `below` passes `above`. A reached node dominates itself.
    pub fn dominates(&self, above: usize, below: usize) -> bool {
        let (start, length) = self.span[above];
        self.span[below].0.wrapping_sub(start) < length
    }

    /// How many nodes `node` dominates.
    pub fn weight(&self, node: usize) -> usize {
        self.span[node].1
    }

    /// Which of `siblings`, children of one node listed by rank, dominates `node`.
    pub fn holder(&self, siblings: &[usize], node: usize) -> Option<usize> {
        let before = siblings.partition_point(|&sibling| self.span[sibling].0 <= self.span[node].0);
        siblings[..before].last().copied().filter(|&sibling| self.dominates(sibling, node))
    }
}

struct Forest {
    ancestor: Vec<usize>,
    best: Vec<usize>,
    semi: Vec<usize>,
}

impl Forest {
    /// The node with the least semidominator on the path from `node` up to, but without, its root.
    fn best_above(&mut self, node: usize) -> usize {
        let (mut path, mut at) = (SmallVec::<[usize; 8]>::new(), node);
        while self.ancestor[at] != NONE && self.ancestor[self.ancestor[at]] != NONE {
            path.push(at);
            at = self.ancestor[at];
        }
        for &at in path.iter().rev() {
            let above = self.ancestor[at];
            if self.semi[self.best[above]] < self.semi[self.best[at]] {
                self.best[at] = self.best[above];
            }
            self.ancestor[at] = self.ancestor[above];
        }
        self.best[node]
    }
}
