//! A whole program: its variables, its functions, and its buffers before and after it runs.

use std::rc::Rc;

use super::statements::{Context, Statement, note, sequence};
use super::types::{Scalar, Ty, U32};
use super::{Generator, INPUTS, Random, Root, State};

const TOP_LEVEL: Context = Context { depth: 2, may_break: false, may_continue: false, may_return: false };

pub struct Program {
    pub text: String,
    /// By binding: the input, the trace, and a buffer of a random type.
    pub before: Vec<Vec<u32>>,
    pub after: Vec<Vec<u32>>,
    pub stray_writes: usize,
}

/// `fn(pointer, value) -> result`, or without the pointer.
pub struct Function {
    pub name: usize,
    pub pointer: Option<Root>,
    pub value: Root,
    pub result: Ty,
    pub is_sealed: bool,
    pub body: Statement,
}

pub fn generate(seed: u64) -> Program {
    let (types, scope, functions) = Default::default();
    let mut generator = Generator {
        random: Random(seed),
        types,
        scope,
        functions,
        names: 0,
        is_sealed: false,
        result: U32,
        is_padded: seed % 5 == 1,
    };
    generator.make_types();
    let mut text: String = generator.types.iter().map(Ty::declarations).collect();
    let input = generator.random.words(INPUTS);
    let mut state = State { input: input.clone(), ..State::default() };
    let globals = generator.globals(&mut text);
    for _ in 0..3 {
        text += &generator.function();
    }
    let mut main = vec![generator.block(7, TOP_LEVEL)];
    main.extend((0..4).filter_map(|_| generator.call()));
    main.extend(generator.scope.iter().map(|root| note(root.hash())));
    let main = sequence(main);
    // Only one workgroup runs, so that the buffers see no race.
    text += &format!(
        "@compute @workgroup_size(1) fn main(@builtin(workgroup_id) group: vec3u) {{\n\
         if group.x != 0u {{ return; }}\n{}output[0] = trace;\n}}\n",
        main.text
    );

    state.addresses.resize(generator.names, 0);
    for (root, scalars) in &globals {
        state.declare(root.name, scalars);
    }
    (main.run)(&mut state);
    let (buffer, initial) = &globals[0];
    // The padding must keep these words, as must the word after the variable.
    let padding = generator.random.words(buffer.ty.layout().1 + 1);
    let last = &state.memory[state.addresses[buffer.name]..];
    Program {
        text,
        before: vec![input.clone(), vec![0], lay_out(&buffer.ty, initial, &padding)],
        after: vec![input, vec![state.trace], lay_out(&buffer.ty, last, &padding)],
        stray_writes: state.stray_writes,
    }
}

fn lay_out(ty: &Ty, scalars: &[u32], padding: &[u32]) -> Vec<u32> {
    let mut words = padding.to_vec();
    for ((at, scalar), &value) in ty.layout().0.into_iter().zip(ty.scalars()).zip(scalars) {
        words[at] = if scalar == Scalar::F32 { (value as f32).to_bits() } else { value };
    }
    words
}

impl Generator {
    /// Declares a buffer, then one global of each other kind. Gives each with its first value.
    fn globals(&mut self, text: &mut String) -> Vec<(Root, Vec<u32>)> {
        *text += "@group(0) @binding(0) var<storage> input: array<u32>;\n";
        *text += "@group(0) @binding(1) var<storage, read_write> output: array<u32>;\n";
        *text += "var<private> trace: u32;\n";
        let mut globals = Vec::new();
        for space in [Some("storage"), Some("workgroup"), Some("private"), None] {
            let fits = |ty: &&Ty| space != Some("storage") || ty.fits_a_buffer();
            let newest: Vec<Ty> = self.types.iter().rev().filter(fits).take(4).cloned().collect();
            let ty = self.choose(&newest).unwrap();
            let name = self.add_root(&ty, space, false);
            let is_zero = space == Some("workgroup") || (space == Some("private") && self.random.one_in(2));
            let scalars = if is_zero { vec![0; ty.count()] } else { self.random_value(&ty) };
            let literal = ty.literal(&mut scalars.iter().copied());
            *text += &match space {
                Some("storage") => format!("@group(0) @binding(2) var<storage, read_write> v{name}: {ty};\n"),
                Some(space) if is_zero => format!("var<{space}> v{name}: {ty};\n"),
                Some(space) => format!("var<{space}> v{name} = {literal};\n"),
                None => format!("const v{name} = {literal};\n"),
            };
            globals.push((self.scope[self.scope.len() - 1].clone(), scalars));
        }
        globals
    }

    /// Adds a function. Its pointer, if it has one, fits some part of a global, or of a local that may come to exist.
    fn function(&mut self) -> String {
        let globals = self.scope.clone();
        let global = self.choose(&globals).unwrap();
        let space = (!self.random.one_in(3)).then(|| global.space.unwrap_or("function"));
        let pointees: Vec<Ty> = self.types.iter().filter(|ty| global.ty.contains(ty)).cloned().collect();
        let (pointee, ty) = (self.choose(&pointees).unwrap(), self.any_type());
        let is_sealed = space.is_some_and(|space| space != "function") || self.random.one_in(2);
        self.scope.retain(|root| !is_sealed || root.space.is_none());
        let mut parameters = String::new();
        let pointer = space.map(|space| {
            let name = self.add_root(&pointee, Some(space), true);
            let access = if space == "storage" { ", read_write" } else { "" };
            parameters = format!("v{name}: ptr<{space}, {pointee}{access}>, ");
            self.scope[self.scope.len() - 1].clone()
        });
        parameters += &format!("v{}: {ty}", self.add_root(&ty, None, false));
        let (value, result) = (self.scope[self.scope.len() - 1].clone(), self.any_type());
        (self.is_sealed, self.result) = (is_sealed, result.clone());
        let (name, body) = (self.name(), self.block(4, Context { may_return: true, ..TOP_LEVEL }));
        let body = sequence(vec![body, self.return_value()]);
        (self.scope, self.is_sealed) = (globals, false);
        let text = format!("fn call{name}({parameters}) -> {result} {{\n{}}}\n", body.text);
        self.functions.push(Rc::new(Function { name, pointer, value, result, is_sealed, body }));
        text
    }
}
