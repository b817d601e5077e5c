//! Statements. Every variable is noted at the end of its block, so a wrong write shows even if nothing reads it.

use std::rc::Rc;

use super::expressions::{Place, Word};
use super::types::{Ty, U32, mix};
use super::{Generator, Root, State};

#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Next,
    Break,
    Continue,
    Return,
}

#[derive(Clone)]
pub struct Statement {
    pub text: String,
    pub run: Rc<dyn Fn(&mut State) -> Flow>,
}

/// Where a statement stands.
#[derive(Clone, Copy)]
pub struct Context {
    /// How many more constructs may nest.
    pub depth: usize,
    pub may_break: bool,
    pub may_continue: bool,
    pub may_return: bool,
}

fn statement(text: String, run: impl Fn(&mut State) -> Flow + 'static) -> Statement {
    Statement { text: text + "\n", run: Rc::new(run) }
}

fn effect(text: String, run: impl Fn(&mut State) + 'static) -> Statement {
    statement(text, move |state| {
        run(state);
        Flow::Next
    })
}

pub fn sequence(list: Vec<Statement>) -> Statement {
    let text = list.iter().map(|statement| statement.text.as_str()).collect();
    let run = move |state: &mut State| list.iter().map(|each| (each.run)(state)).find(|&flow| flow != Flow::Next);
    Statement { text, run: Rc::new(move |state| run(state).unwrap_or(Flow::Next)) }
}

pub fn note(word: Word) -> Statement {
    let text = format!("trace = trace * 31u + {};", word.text);
    effect(text, move |state| state.trace = mix(state.trace, (word.eval)(state)))
}

impl Generator {
    pub fn block(&mut self, length: usize, context: Context) -> Statement {
        let outer = self.scope.len();
        let mut list: Vec<Statement> = (0..length).map(|_| self.statement(context)).collect();
        list.extend(self.scope.drain(outer..).map(|root| note(root.hash())));
        sequence(list)
    }

    fn inner_block(&mut self, context: Context) -> Statement {
        let length = 1 + self.random.below(3);
        self.block(length, Context { depth: context.depth - 1, ..context })
    }

    fn statement(&mut self, context: Context) -> Statement {
        let made = match self.random.below(if context.depth == 0 { 12 } else { 17 }) {
            0 | 1 => Some(self.declaration()),
            2 => self.pointer_declaration(),
            3..=6 => self.assignment(),
            7 => self.increment(),
            8 | 9 => self.call(),
            10 | 11 => self.jump(context),
            12 | 13 => Some(self.branch(context)),
            14 => Some(self.switch(context)),
            _ => Some(self.repeat(context)),
        };
        let mut made = made.unwrap_or_else(|| note(self.word(2)));
        if self.is_padded {
            made.text += &";".repeat(self.random.below(2500));
        }
        made
    }

    pub fn add_root(&mut self, ty: &Ty, space: Option<&'static str>, is_pointer: bool) -> usize {
        let name = self.name();
        let text = if is_pointer { format!("(*v{name})") } else { format!("v{name}") };
        self.scope.push(Root { name, text, ty: ty.clone(), space });
        name
    }

    fn declaration(&mut self) -> Statement {
        let ty = self.any_type();
        if self.random.one_in(3) {
            let name = self.add_root(&ty, Some("function"), false);
            return effect(format!("var v{name}: {ty};"), move |state| state.declare(name, &vec![0; ty.count()]));
        }
        let space = self.random.pick(&[Some("function"), None]);
        self.initialized(&ty, space)
    }

    /// A `var`, or a `let` if it has no space.
    fn initialized(&mut self, ty: &Ty, space: Option<&'static str>) -> Statement {
        let value = self.value(ty, 1);
        let name = self.add_root(ty, space, false);
        let text = format!("{} v{name} = {};", if space.is_some() { "var" } else { "let" }, value.text);
        effect(text, move |state| state.declare(name, &(value.eval)(state)))
    }

    /// Something that can be written, and the type of a part of it.
    fn target(&mut self) -> Option<(Root, Ty)> {
        let roots: Vec<Root> = self.scope.iter().filter(|root| root.space.is_some()).cloned().collect();
        let root = self.choose(&roots)?;
        let types: Vec<Ty> = self.types.iter().filter(|ty| root.ty.contains(ty)).cloned().collect();
        Some((root, self.choose(&types)?))
    }

    /// As [`Self::place`], unless that is a lane of a vector, whose address WGSL does not give.
    fn address(&mut self, root: &Root, ty: &Ty) -> Option<Place> {
        let has_lanes = |vector: &Ty| matches!(vector, Ty::Vector(..)) && vector.children()[0] == *ty;
        let may_be_a_lane = self.types.iter().any(|vector| has_lanes(vector) && root.ty.contains(vector));
        (!may_be_a_lane).then(|| self.place(root, ty, 1, false))
    }

    fn pointer_declaration(&mut self) -> Option<Statement> {
        let (root, ty) = self.target()?;
        let place = self.address(&root, &ty)?;
        let name = self.add_root(&ty, root.space, true);
        let text = format!("let v{name} = &{};", place.text);
        Some(effect(text, move |state| state.addresses[name] = (place.eval)(state).unwrap()))
    }

    fn assignment(&mut self) -> Option<Statement> {
        let (root, ty) = self.target()?;
        let (place, value) = (self.place(&root, &ty, 1, true), self.value(&ty, 2));
        Some(effect(format!("{} = {};", place.text, value.text), move |state| {
            let scalars = (value.eval)(state);
            match (place.eval)(state) {
                Some(address) => state.memory[address..][..scalars.len()].copy_from_slice(&scalars),
                None => state.stray_writes += 1,
            }
        }))
    }

    fn increment(&mut self) -> Option<Statement> {
        let (root, _) = self.target().filter(|(root, _)| root.ty.contains(&U32))?;
        let (place, word) = (self.place(&root, &U32, 1, true), self.word(1));
        Some(effect(format!("{} += {};", place.text, word.text), move |state| match (place.eval)(state) {
            Some(address) => state.memory[address] = state.memory[address].wrapping_add((word.eval)(state)),
            None => state.stray_writes += 1,
        }))
    }

    pub fn call(&mut self) -> Option<Statement> {
        let allowed: Vec<_> = self.functions.iter().filter(|f| f.is_sealed || !self.is_sealed).cloned().collect();
        let function = self.choose(&allowed)?;
        let mut list = Vec::new();
        let place = match &function.pointer {
            // A function is kept only if each caller passes a whole variable.
            Some(pointer) if pointer.space == Some("function") && !self.random.one_in(6) => {
                list.push(self.initialized(&pointer.ty, pointer.space));
                let variable = self.scope[self.scope.len() - 1].clone();
                Some(self.place(&variable, &pointer.ty, 0, false))
            }
            Some(pointer) => {
                let fits = |root: &&Root| root.space == pointer.space && root.ty.contains(&pointer.ty);
                let roots: Vec<Root> = self.scope.iter().filter(fits).cloned().collect();
                let root = self.choose(&roots)?;
                Some(self.address(&root, &pointer.ty)?)
            }
            None => None,
        };
        let value = self.value(&function.value.ty, 1);
        let result = self.add_root(&function.result, None, false);
        let address = place.as_ref().map_or(String::new(), |place| format!("&{}, ", place.text));
        let text = format!("let v{result} = call{}({address}{});", function.name, value.text);
        list.push(effect(text, move |state| {
            if let (Some(pointer), Some(place)) = (&function.pointer, &place) {
                state.addresses[pointer.name] = (place.eval)(state).unwrap();
            }
            state.declare(function.value.name, &(value.eval)(state));
            (function.body.run)(state);
            let returned = std::mem::take(&mut state.returned);
            state.declare(result, &returned);
        }));
        Some(sequence(list))
    }

    pub fn return_value(&mut self) -> Statement {
        let value = self.value(&self.result.clone(), 1);
        statement(format!("return {};", value.text), move |state| {
            state.returned = (value.eval)(state);
            Flow::Return
        })
    }

    fn jump(&mut self, context: Context) -> Option<Statement> {
        let jump = match self.random.below(3) {
            0 if context.may_break => statement("break;".into(), |_| Flow::Break),
            0 | 1 if context.may_continue => statement("continue;".into(), |_| Flow::Continue),
            _ if context.may_return => self.return_value(),
            _ => return None,
        };
        let condition = self.condition(1);
        let text = format!("if {} {{\n{}}}", condition.text, jump.text);
        Some(statement(text, move |state| if (condition.eval)(state) { (jump.run)(state) } else { Flow::Next }))
    }

    fn branch(&mut self, context: Context) -> Statement {
        let (condition, yes, no) = (self.condition(1), self.inner_block(context), self.inner_block(context));
        let text = format!("if {} {{\n{}}} else {{\n{}}}", condition.text, yes.text, no.text);
        statement(text, move |state| if (condition.eval)(state) { (yes.run)(state) } else { (no.run)(state) })
    }

    fn switch(&mut self, context: Context) -> Statement {
        let selector = self.word(1);
        // The selector is -2 to 2. Each form gives its clauses, and the one that each of those values takes.
        let (clauses, taken) = self.random.pick(&[
            (["case -2", "case 0, 1", "default"], [0, 2, 1, 1, 2]),
            (["default", "case 2, -1", "case 0"], [0, 1, 2, 0, 1]),
            (["case 1", "case -1, default, 2", "case -2"], [2, 1, 1, 0, 1]),
        ]);
        let bodies = clauses.map(|_| self.inner_block(Context { may_break: true, ..context }));
        let mut text = format!("switch i32({} % 5u) - 2 {{\n", selector.text);
        for (clause, body) in clauses.iter().zip(&bodies) {
            text += &format!("{clause} {{\n{}}}\n", body.text);
        }
        statement(text + "}", move |state| match (bodies[taken[(selector.eval)(state) as usize % 5]].run)(state) {
            Flow::Break => Flow::Next,
            flow => flow,
        })
    }

    /// A `for`, or a `loop` whose `continuing` block sees a declaration of its body.
    fn repeat(&mut self, context: Context) -> Statement {
        let (outer, turns) = (self.scope.len(), 1 + self.random.below(3) as u32);
        let counter = self.add_root(&U32, None, false);
        let head = self.declaration();
        let body = self.inner_block(Context { may_break: true, may_continue: true, ..context });
        let body = sequence(vec![head, statement(format!("{{\n{}}}", body.text), move |state| (body.run)(state))]);
        let (text, continuing) = if self.random.one_in(3) {
            let text = format!("for (var v{counter} = 0u; v{counter} < {turns}u; v{counter}++) {{\n{}}}", body.text);
            (text, sequence(Vec::new()))
        } else {
            let continuing =
                self.inner_block(Context { may_break: false, may_continue: false, may_return: false, ..context });
            let end = format!("continuing {{\n{}v{counter}++;\nbreak if v{counter} == {turns}u;\n}}", continuing.text);
            (format!("var v{counter} = 0u;\nloop {{\n{}{end}\n}}", body.text), continuing)
        };
        self.scope.truncate(outer);
        statement(text, move |state| {
            for turn in 0..turns {
                state.declare(counter, &[turn]);
                match (body.run)(state) {
                    Flow::Break => break,
                    Flow::Return => return Flow::Return,
                    Flow::Next | Flow::Continue => (continuing.run)(state),
                };
            }
            Flow::Next
        })
    }
}
