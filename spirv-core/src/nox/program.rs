//! A compiled formula, and the way from its kernel's columns back to a noun.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::compiler::Compiler;
use super::emit::emit;
use super::noun::CELL;
use super::plan::Atom;
use super::symbolic::{Forest, Tree};
use super::{Evaluator, Failure, Noun};
use crate::builder::Goldilocks;
use crate::{Error, Gpu, Module, Options, Result, limits};

/// A formula compiled for a number of parameters. It suits every device and every budget, and is cheap to clone.
#[derive(Clone, Debug)]
pub struct Program {
    module: Module,
    parameters: usize,
    pub(super) layout: Arc<Layout>,
}

impl Program {
    /// Compiles `formula` for the subject `[x[n-1] ... x1 x0 0]`, where n is `parameters`.
    ///
    /// A formula that can only fail still compiles, and each row reports the failure. Refused, where a row could
    /// reach them, are code computed at run time, recursion that is not a tail call, a noun that grows from turn to
    /// turn of a loop, and the tags call and look.
    pub fn compile(formula: &Noun, parameters: usize) -> Result<Self> {
        let _span = tracing::debug_span!("nox").entered();
        let mut compiler = Compiler::default();
        let value = compiler.compile(formula, parameters)?;
        let layout = value.map_or(Ok(Layout::default()), |value| Layout::of(&compiler.forest, value))?;
        let mut outputs = layout.outputs.clone();
        outputs.resize(layout.columns(), Atom::ZERO);
        let module = emit(&compiler.plan, value.map(|_| &outputs[..]), compiler.spent)?;
        Ok(Self { module, parameters, layout: Arc::new(layout) })
    }

    /// The number of parameters.
    pub fn parameters(&self) -> usize {
        self.parameters
    }

    /// The kernel, in which one invocation evaluates one row. Its control flow is plain blocks, so hand a driver only
    /// what [`Module::legalize`] makes of it.
    ///
    /// It takes the push constants `budget` (`u64`) and `rows` (`u32`), and the `u64` buffers `params` and `results`,
    /// each one column after another. The results' columns are the distinct atoms that the kernel computes, from left
    /// to right, and there is at least one. In the first, p + n marks a row that ended in the nth [`Failure`].
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// Compiles the kernel for a device.
    pub fn load(&self, gpu: &Gpu) -> Result<Evaluator> {
        self.load_with(gpu, &Options::new())
    }

    /// As [`Program::load`], with options such as [`Options::without`].
    pub fn load_with(&self, gpu: &Gpu, options: &Options) -> Result<Evaluator> {
        let options = &Options { detects_cut_loops: true, ..options.clone() };
        Ok(Evaluator::new(gpu, gpu.load_with(&self.module, options)?, self))
    }
}

/// The result's shape, in prefix order, and the atoms that the kernel stores.
#[derive(Debug, Default)]
pub struct Layout {
    tokens: Vec<Token>,
    outputs: Vec<Atom>,
}

#[derive(Clone, Copy, Debug)]
enum Token {
    /// An atom, or [`CELL`].
    Known(u64),
    Column(usize),
    /// The next token is the noun if this column holds 0; else the noun starts after that token. Both end at `end`.
    Either {
        is_cell: usize,
        end: usize,
    },
}

impl Layout {
    fn of(forest: &Forest, value: Tree) -> Result<Self> {
        enum Task {
            Write(Tree),
            EndEither(usize),
        }
        let (mut tokens, mut outputs, mut columns) = (Vec::new(), Vec::new(), FxHashMap::default());
        let mut column = |atom| {
            *columns.entry(atom).or_insert_with(|| {
                outputs.push(atom);
                outputs.len() - 1
            })
        };
        let mut tasks = vec![Task::Write(value)];
        while let Some(task) = tasks.pop() {
            Error::check_limit("the size of the formula's result", tokens.len(), limits::FORMULA_WORK)?;
            let node = match task {
                Task::Write(tree) => forest[tree],
                Task::EndEither(at) => {
                    let here = tokens.len();
                    if let Token::Either { end, .. } = &mut tokens[at] {
                        *end = here;
                    }
                    continue;
                }
            };
            if node.atom.is_some() && node.cell.is_some() {
                tasks.push(Task::EndEither(tokens.len()));
                tokens.push(Token::Either { is_cell: column(node.is_cell), end: 0 });
            }
            tokens.extend(node.atom.map(|atom| {
                if let Atom::Known(value) = atom { Token::Known(value) } else { Token::Column(column(atom)) }
            }));
            if let Some([head, tail]) = node.cell {
                tokens.push(Token::Known(CELL));
                tasks.extend([Task::Write(tail), Task::Write(head)]);
            }
        }
        Ok(Self { tokens, outputs })
    }

    pub fn columns(&self) -> usize {
        self.outputs.len().max(1)
    }

    pub fn failure(first_column: u64) -> Option<Failure> {
        Failure::ALL.get(usize::try_from(first_column.checked_sub(Goldilocks::MODULUS)?).ok()?).copied()
    }

    /// The outcome of the row whose columns `column` gives.
    pub fn read(&self, column: impl Fn(usize) -> u64) -> Result<Noun, Failure> {
        if let Some(failure) = Self::failure(column(0)) {
            return Err(failure);
        }
        let value = |token| match token {
            Token::Known(value) => value,
            Token::Column(index) | Token::Either { is_cell: index, .. } => Goldilocks::new(column(index)).value(),
        };
        let (mut tokens, mut at) = (smallvec::SmallVec::new(), 0);
        while let Some(&token) = self.tokens.get(at) {
            let (written, next) = match token {
                Token::Either { end, .. } if value(token) == 0 => (at + 1, end),
                Token::Either { .. } => (at + 2, at + 3),
                _ => (at, at + 1),
            };
            tokens.push(value(self.tokens[written]));
            at = next;
        }
        Ok(Noun { tokens })
    }
}
