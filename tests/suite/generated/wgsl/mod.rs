//! Random WGSL programs, which compute their own expected values.
//!
//! Each piece of a program is made together with a closure that gives its meaning. A value is the list of its scalars.
//! Every float is a small integer, so that no result depends on rounding.

mod expressions;
mod program;
mod statements;
mod types;

use std::rc::Rc;

use anyspv::{Backend, Gpu, Module, Options, cpu};

use super::properties::{STEP_BUDGET, run};
use super::random::Random;
use super::{Case, Failures, seeds};
use crate::devices;
use crate::functions::kept;
use crate::tools::Validator;
use types::Ty;

const INPUTS: usize = 8;

/// What a running program has.
#[derive(Default)]
struct State {
    input: Vec<u32>,
    /// The scalars of every variable and `let`.
    memory: Vec<u32>,
    /// Where each name leads in `memory`, by its number. WGSL has no recursion.
    addresses: Vec<usize>,
    /// A hash of every value that was noted.
    trace: u32,
    stray_writes: usize,
    /// The value of the latest `return`.
    returned: Vec<u32>,
}

impl State {
    fn declare(&mut self, name: usize, scalars: &[u32]) {
        self.addresses[name] = self.memory.len();
        self.memory.extend(scalars);
    }
}

/// An expression, and how to evaluate it.
#[derive(Clone)]
struct Code<T> {
    text: String,
    eval: Rc<dyn Fn(&State) -> T>,
}

fn code<T>(text: String, eval: impl Fn(&State) -> T + 'static) -> Code<T> {
    Code { text, eval: Rc::new(eval) }
}

/// A name in scope.
#[derive(Clone)]
struct Root {
    name: usize,
    /// `v3`, or `(*v3)` for a pointer.
    text: String,
    ty: Ty,
    /// The address space, if it can be written.
    space: Option<&'static str>,
}

struct Generator {
    random: Random,
    types: Vec<Ty>,
    scope: Vec<Root>,
    functions: Vec<Rc<program::Function>>,
    names: usize,
    /// Whether the current function names no global variable. WGSL forbids that where a parameter may point at one.
    is_sealed: bool,
    /// The type that the current function returns.
    result: Ty,
    /// Whether empty statements make the functions so long that the reader cuts them into pieces.
    is_padded: bool,
}

impl Generator {
    fn name(&mut self) -> usize {
        self.names += 1;
        self.names - 1
    }

    fn choose<T: Clone>(&mut self, choices: &[T]) -> Option<T> {
        (!choices.is_empty()).then(|| choices[self.random.below(choices.len())].clone())
    }

    fn any_type(&mut self) -> Ty {
        self.types[self.random.below(self.types.len())].clone()
    }
}

/// The seeds of which a driver gets one.
fn period(backend: Backend) -> u64 {
    if backend == Backend::Vulkan { 16 } else { 100 }
}

#[test]
fn random_wgsl_programs() {
    let reference = cpu::Config::new().step_budget(STEP_BUDGET).open().unwrap();
    let drivers: Vec<&Gpu> = devices::all().iter().filter(|gpu| gpu.info().backend != Backend::Cpu).collect();
    let (mut failures, mut validator) = (Failures::default(), Validator::new("vulkan1.1"));
    for seed in seeds(100) {
        let (name, program) = (format!("wgsl-{seed}"), program::generate(seed));
        let case = Case {
            words: Vec::new(),
            is_valid: true,
            strays: false,
            reads_unwritten: false,
            before: program.before,
            after: program.after,
        };
        failures.attempt_on_file(&format!("{name}.wgsl"), program.text.as_bytes(), || {
            let module = Module::from_wgsl(&program.text).map_err(|error| error.to_string())?;
            run(&reference, &module, &Options::new(), &case)?;
            if seed % 4 == 0 {
                validator.add(&name, module.words());
                let exported = Module::from_words(module.words()).map_err(|error| error.to_string())?;
                run(&reference, &exported, &Options::new(), &case).map_err(|reason| format!("as SPIR-V: {reason}"))?;
            }
            let mut drivers = drivers.iter().filter(|gpu| seed % period(gpu.info().backend) == 0);
            drivers.try_for_each(|gpu| run(gpu, &module, &Options::new(), &case))
        });
        if failures.are_many() {
            break;
        }
    }
    failures.0.extend(validator.run().err());
    failures.finish();
}

#[test]
fn the_programs_have_what_they_are_meant_to_test() {
    let programs: Vec<_> = (0..100).map(program::generate).collect();
    let pointers = ["ptr<function", "ptr<private", "ptr<workgroup", "ptr<storage"];
    for construct in [": bool,", "array<array<", "transpose(", "switch", "continuing", "@align"].iter().chain(&pointers)
    {
        let count = programs.iter().filter(|program| program.text.contains(construct)).count();
        assert!(count >= 10, "only {count} programs have `{construct}`");
    }
    assert!(programs.iter().filter(|program| program.stray_writes > 0).count() >= 30);
    let count = programs[..50].iter().filter(|it| kept(&Module::from_wgsl(&it.text).unwrap()) > 0).count();
    println!("wgsl: {count} of 50");
    assert!(count >= 25, "only {count} of 50 programs keep a function");
}
