//! Makes graphs in two ways: from a tree of statements, whose right merges are known, and from arbitrary edges.

use super::{
    Action, Block, Carrier, DATA, Exit, FUEL, Function, Graph, Merge, Passing, Program, Random, Test, UNIFORM,
    UNIFORM_FUEL,
};

pub fn entry_point(random: &mut Random) -> Graph {
    let (size, has_barriers) = (3 + random.below(30), random.one_in(3));
    graph(random, size, has_barriers)
}

pub fn program(random: &mut Random) -> Program {
    let mut functions = Vec::new();
    for count in 0..1 + random.below(2) {
        let size = 3 + random.below(7);
        let mut graph = graph(random, size, false);
        let calls = if count == 0 { 0 } else { random.below(3) };
        add_calls(random, &mut graph, count, calls);
        let carrier =
            random.pick(&[Carrier::Struct, Carrier::Struct, Carrier::Array, Carrier::Array, Carrier::LongArray]);
        let passing =
            random.pick(&[Passing::Value, Passing::Value, Passing::Pointer, Passing::Pointer, Passing::Global]);
        functions.push(Function { graph, carrier, passing });
    }
    let (size, has_barriers, calls) = (3 + random.below(7), random.one_in(3), 3 + random.below(3));
    let mut main = graph(random, size, has_barriers);
    add_calls(random, &mut main, functions.len(), calls);
    Program { functions, main, reads_unwritten: random.one_in(2) }
}

/// Scatters calls of the first `functions`, and uses of the memory that a call must keep, or must not.
fn add_calls(random: &mut Random, graph: &mut Graph, functions: usize, calls: usize) {
    for added in 0..calls + random.below(4) {
        let action = match random.one_in(2) {
            _ if added < calls => Action::Call(random.below(functions)),
            true => Action::Stash(random.below(DATA)),
            false => Action::Tally(random.below(DATA)),
        };
        let block = random.below(graph.blocks.len());
        let actions = &mut graph.blocks[block].actions;
        actions.insert(random.below(actions.len() + 1), action);
    }
}

fn graph(random: &mut Random, size: usize, has_barriers: bool) -> Graph {
    let is_tree = random.one_in(2);
    let graph = Graph { blocks: Vec::new(), layout: Vec::new(), is_valid: is_tree };
    let mut generator = Generator { size, has_barriers, far_jumps: random.one_in(3), graph, random };
    if is_tree {
        let entry = generator.new_block();
        generator.statements(entry, &Scope { is_uniform: true, may_return: true, near: Vec::new(), far: Vec::new() });
    } else {
        generator.arbitrary_edges();
    }
    generator.spoil_merges();
    generator.add_recalls();
    generator.graph
}

struct Generator<'a> {
    random: &'a mut Random,
    graph: Graph,
    /// About how many blocks to make.
    size: usize,
    has_barriers: bool,
    /// Whether a jump may leave several constructs at once.
    far_jumps: bool,
}

#[derive(Clone)]
struct Scope {
    /// Whether the whole workgroup is here together.
    is_uniform: bool,
    may_return: bool,
    /// Where structured control flow may jump. A loop's two targets come before a switch's one.
    near: Vec<usize>,
    /// Every enclosing merge and continue target.
    far: Vec<usize>,
}

impl Generator<'_> {
    fn new_block(&mut self) -> usize {
        self.graph.blocks.push(Block::default());
        self.graph.blocks.len() - 1
    }

    /// Puts a block next in the layout, and gives it something to do.
    fn fill(&mut self, block: usize, is_uniform: bool) {
        self.graph.layout.push(block);
        for _ in 0..self.random.below(4) {
            let (to, from, salt) = (self.random.below(DATA), self.random.below(DATA), self.random.word());
            self.graph.blocks[block].actions.push(match self.random.below(6) {
                0 if is_uniform && self.has_barriers => Action::Exchange(to),
                1 if is_uniform => Action::Mix { to: UNIFORM, from: UNIFORM, salt },
                2 => Action::Trace(from),
                _ => Action::Mix { to, from, salt },
            });
        }
    }

    fn test(&mut self, is_uniform: bool, burns_fuel: bool) -> Test {
        let (variable, fuel) = if is_uniform { (UNIFORM, UNIFORM_FUEL) } else { (self.random.below(DATA), FUEL) };
        Test { variable, fuel: burns_fuel.then_some(fuel) }
    }

    fn end(&mut self, block: usize, merge: Option<Merge>, exit: Exit) {
        (self.graph.blocks[block].merge, self.graph.blocks[block].exit) = (merge, exit);
    }

    /// Fills `block`, adds constructs after it, and gives the last block, which is yet to be ended.
    fn statements(&mut self, mut block: usize, scope: &Scope) -> usize {
        self.fill(block, scope.is_uniform);
        while self.graph.blocks.len() < self.size && (block == 0 || !self.random.one_in(3)) {
            let merge = self.new_block();
            let mut inner = scope.clone();
            inner.is_uniform &= self.has_barriers && !self.random.one_in(3);
            if self.has_barriers && scope.is_uniform && !inner.is_uniform {
                // Invocations that part here must all come back for the next barrier.
                inner = Scope { is_uniform: false, may_return: false, near: Vec::new(), far: Vec::new() };
            }
            inner.far.push(merge);
            match self.random.below(5) {
                0 | 1 => self.selection(block, merge, &inner),
                2 | 3 => self.repetition(block, merge, inner),
                _ => self.switch(block, merge, inner),
            }
            block = merge;
            self.fill(block, scope.is_uniform);
        }
        block
    }

    /// A list of statements that goes on to `next`, or sometimes jumps out.
    fn arm(&mut self, first: usize, next: usize, scope: &Scope) {
        let last = self.statements(first, scope);
        let is_far = self.far_jumps && self.random.one_in(2);
        let targets = if is_far { &scope.far } else { &scope.near };
        let exit = match self.random.below(10) {
            0 if scope.may_return => Exit::Return,
            choice @ 1..=4 if !targets.is_empty() => {
                self.graph.is_valid &= !is_far;
                let target = self.random.pick(targets);
                let is_conditional = choice > 2 && target != next;
                if is_conditional {
                    Exit::Branch(self.test(scope.is_uniform, false), [next, target])
                } else {
                    Exit::Jump(target)
                }
            }
            _ => Exit::Jump(next),
        };
        self.end(last, None, exit);
    }

    fn selection(&mut self, header: usize, merge: usize, scope: &Scope) {
        let then = self.new_block();
        let otherwise = if self.random.one_in(2) { merge } else { self.new_block() };
        let targets = if self.random.one_in(2) { [then, otherwise] } else { [otherwise, then] };
        let exit = Exit::Branch(self.test(scope.is_uniform, false), targets);
        self.end(header, Some(Merge::Selection(merge)), exit);
        [then, otherwise].into_iter().filter(|&arm| arm != merge).for_each(|arm| self.arm(arm, merge, scope));
    }

    fn repetition(&mut self, before: usize, merge: usize, mut scope: Scope) {
        let (header, test) = (self.new_block(), self.test(scope.is_uniform, true));
        self.end(before, None, Exit::Jump(header));
        self.fill(header, scope.is_uniform);
        let again = Exit::Branch(test, [header, merge]);
        if self.random.one_in(5) {
            return self.end(header, Some(Merge::Loop { merge, continuing: header }), again);
        }
        let (body, continuing) = (self.new_block(), self.new_block());
        let (top, bottom) = if self.random.one_in(2) {
            (Exit::Jump(body), again)
        } else {
            (Exit::Branch(test, [body, merge]), Exit::Jump(header))
        };
        self.end(header, Some(Merge::Loop { merge, continuing }), top);
        scope.near = vec![merge, continuing];
        scope.far.push(continuing);
        self.arm(body, continuing, &scope);
        self.fill(continuing, scope.is_uniform);
        self.end(continuing, None, bottom);
    }

    fn switch(&mut self, header: usize, merge: usize, mut scope: Scope) {
        scope.near.truncate(scope.near.len() / 2 * 2);
        scope.near.push(merge);
        let cases: Vec<usize> = (0..1 + self.random.below(3)).map(|_| self.new_block()).collect();
        let mut targets: Vec<usize> = cases.iter().flat_map(|&case| vec![case; 1 + self.random.below(2)]).collect();
        targets.extend(self.random.one_in(2).then_some(merge));
        let exit = Exit::Switch(self.test(scope.is_uniform, false), targets);
        self.end(header, Some(Merge::Selection(merge)), exit);
        for (at, &case) in cases.iter().enumerate() {
            let falls_into = cases.get(at + 1).filter(|_| self.random.one_in(3));
            self.arm(case, falls_into.copied().unwrap_or(merge), &scope);
        }
    }

    /// Edges mostly go forwards. One that goes back burns fuel, and in a reducible graph leads to a dominator.
    fn arbitrary_edges(&mut self) {
        let (count, is_uniform) = (self.size, self.has_barriers);
        let is_reducible = self.has_barriers || self.random.one_in(2);
        let mut dominators: Vec<Option<u64>> = vec![None; count];
        self.graph.blocks.resize(count, Block::default());
        for block in 0..count {
            self.fill(block, is_uniform);
            let dominating = dominators[block].unwrap_or(0) | 1 << block;
            if block + 1 == count || block > 0 && self.random.one_in(16) {
                continue;
            }
            let earlier: Vec<usize> =
                (1..=block).filter(|&other| !is_reducible || dominating >> other & 1 != 0).collect();
            let edges = self.random.pick(&[1, 2, 2, 2, 2, 2, 3, 5]);
            let mut targets: Vec<usize> = (0..edges)
                .map(|edge| match self.random.below(4) {
                    0 if edge + 1 < edges && !earlier.is_empty() => self.random.pick(&earlier),
                    1 => block + 1 + self.random.below(count - block - 1),
                    _ => (block + 1 + self.random.below(3)).min(count - 1),
                })
                .collect();
            if dominators[block + 1].is_none() {
                targets[edges - 1] = block + 1;
            }
            for &target in targets.iter().filter(|&&target| target > block) {
                dominators[target] = Some(dominators[target].unwrap_or(u64::MAX) & dominating);
            }
            let test = self.test(is_uniform, targets.iter().any(|&target| target <= block));
            self.graph.blocks[block].exit = match targets[..] {
                [target] => Exit::Jump(target),
                [first, second] => Exit::Branch(test, [first, second]),
                _ => Exit::Switch(test, targets),
            };
        }
    }

    /// Leaves the merges as they are, drops them all, or drops and invents some.
    fn spoil_merges(&mut self) {
        let (policy, count) = (self.random.below(3), self.graph.blocks.len());
        self.graph.is_valid &= policy == 0;
        for block in &mut self.graph.blocks {
            if policy == 1 || policy == 2 && self.random.one_in(3) {
                let (merge, continuing) = (self.random.below(count), self.random.below(count));
                // An invented merge may happen to be valid, and then it could keep invocations from a barrier.
                block.merge = match self.random.below(3) {
                    _ if policy == 1 || self.has_barriers || matches!(block.exit, Exit::Return) => None,
                    0 => Some(Merge::Selection(merge)),
                    1 => Some(Merge::Loop { merge, continuing }),
                    _ => None,
                };
            }
        }
    }

    fn add_recalls(&mut self) {
        let count = self.graph.blocks.len();
        for _ in 0..self.random.pick(&[0, 0, 0, 1, 4]) {
            let (user, block, to) =
                (self.random.below(count), self.random.below(count.min(32)), self.random.below(DATA));
            if user != block {
                self.graph.blocks[user].actions.push(Action::Recall { to, block });
                self.graph.is_valid = false;
            }
        }
    }
}
