//! Writes a pointer program as the obvious SPIR-V, whatever Vulkan's rules say.

use spirv::{BuiltIn, Capability, Op, Scope, StorageClass};

use super::super::assembler::{Assembler, Id};
use super::{
    Choice, Data, FIRST_WORDS, Function, GROUPS, LANES, Miss, Passing, PointerType, Program, Statement, Variable,
};

#[derive(Clone, Copy)]
struct Pointer {
    id: Id,
    ty: PointerType,
}

struct Emitter<'a> {
    asm: &'a mut Assembler,
    program: &'a Program,
    variables: Vec<Id>,
    functions: &'a [Id],
    /// That of the function that is being written.
    argument: Id,
    global_id: Id,
    local_id: Id,
    words: Vec<Id>,
    pointers: Vec<Pointer>,
}

pub fn module(program: &Program) -> Vec<u32> {
    Assembler::module(LANES as u32, |asm| {
        asm.require(Capability::VariablePointers);
        let variables: Vec<Id> =
            (1..).zip(&program.variables).map(|(binding, variable)| declare(asm, binding, variable)).collect();
        let (global_id, local_id) =
            (asm.builtin_x(BuiltIn::GlobalInvocationId), asm.builtin_x(BuiltIn::LocalInvocationId));
        let (uint, _) =
            (asm.int(32), pointer_type(asm, PointerType { class: StorageClass::StorageBuffer, pointee: Data::U32 }));
        let own = asm.buffer(0, uint, 4);
        let own = asm.element(own, uint, global_id);
        let input = asm.word(Op::Load, &[own]);
        let seeded = |asm: &mut Assembler, n: usize| {
            let n = asm.u32(n as u32);
            asm.mix(input, n)
        };
        let words = (0..FIRST_WORDS).map(|n| seeded(asm, n)).collect();
        let mut functions = Vec::new();
        for function in &program.functions {
            functions.push(define(asm, program, function, &variables, &functions));
        }
        let (functions, pointers) = (&functions[..], Vec::new());
        let mut emitter =
            Emitter { asm, program, variables, functions, argument: input, global_id, local_id, words, pointers };

        let all_leaves = program
            .variables
            .iter()
            .enumerate()
            .flat_map(|(at, variable)| variable.leaves().map(move |leaf| (at, leaf)));
        let mut leaves = Vec::new();
        for (n, (variable, (element, member))) in all_leaves.enumerate() {
            if program.variables[variable].class != StorageClass::StorageBuffer {
                let element = emitter.asm.u32(element as u32);
                let (leaf, word) = (emitter.leaf(variable, element, member), seeded(emitter.asm, n));
                store(emitter.asm, leaf, word);
                leaves.push(leaf);
            }
        }
        program.statements.iter().for_each(|&statement| emitter.statement(statement));
        let Emitter { asm, mut words, .. } = emitter;
        words.extend(leaves.into_iter().map(|leaf| load(asm, leaf)));
        let digest = words.into_iter().fold(asm.u32(0), |digest, word| asm.mix(digest, word));
        asm.emit(Op::Store, &[own, digest]);
        asm.emit(Op::Return, &[]);
    })
}

/// A function takes its word, and then the function variables that it shares or copies. It gives a struct of two words.
fn define(asm: &mut Assembler, program: &Program, function: &Function, outer: &[Id], functions: &[Id]) -> Id {
    let (uint, result) = (asm.int(32), result_type(asm));
    let locals = || (0..outer.len()).filter(|&at| program.variables[at].class == StorageClass::Function);
    let passed = || locals().filter(|&at| function.passing[at] != Passing::Fresh);
    let mut parameters = vec![uint];
    for at in passed() {
        let ty = variable_type(asm, &program.variables[at]);
        parameters.push(if function.passing[at] == Passing::Shared {
            asm.pointer(StorageClass::Function, ty)
        } else {
            ty
        });
    }
    asm.function(result, &parameters, |asm, parameters| {
        let mut variables = outer.to_vec();
        let own = || locals().filter(|&at| function.passing[at] != Passing::Shared);
        for at in own() {
            variables[at] = declare(asm, 0, &program.variables[at]);
        }
        for (at, &parameter) in passed().zip(&parameters[1..]) {
            match function.passing[at] {
                Passing::Shared => variables[at] = parameter,
                _ => asm.emit(Op::Store, &[variables[at], parameter]),
            }
        }
        let (argument, pointers) = (parameters[0], Vec::new());
        let (global_id, local_id) =
            (asm.builtin_x(BuiltIn::GlobalInvocationId), asm.builtin_x(BuiltIn::LocalInvocationId));
        let salts: Vec<Id> = (0..FIRST_WORDS as u32).map(|n| asm.u32(n)).collect();
        let words = salts.into_iter().map(|salt| asm.mix(argument, salt)).collect();
        let mut emitter =
            Emitter { asm, program, variables, functions, argument, global_id, local_id, words, pointers };
        for &statement in &function.statements {
            emitter.statement(statement);
        }
        let mut held = Vec::new();
        for at in own() {
            for (element, member) in program.variables[at].leaves() {
                let element = emitter.asm.u32(element as u32);
                let leaf = emitter.leaf(at, element, member);
                held.push(load(emitter.asm, leaf));
            }
        }
        let Emitter { asm, words, .. } = emitter;
        let digests =
            [words, held].map(|words| words.into_iter().fold(asm.u32(0), |digest, word| asm.mix(digest, word)));
        give(asm, digests);
    })
}

fn result_type(asm: &mut Assembler) -> Id {
    let uint = asm.int(32);
    asm.ty(Op::TypeStruct, &[uint, uint])
}

fn give(asm: &mut Assembler, words: [Id; 2]) {
    let ty = result_type(asm);
    let result = asm.value(Op::CompositeConstruct, ty, &words);
    asm.emit(Op::ReturnValue, &[result]);
}

fn data_type(asm: &mut Assembler, data: Data) -> Id {
    let scalar = if data.is_float { asm.float(data.bits) } else { asm.int(data.bits) };
    asm.vector(scalar, data.lanes)
}

fn pointer_type(asm: &mut Assembler, ty: PointerType) -> Id {
    let pointee = data_type(asm, ty.pointee);
    asm.strided_pointer(ty.class, pointee, ty.pointee.size() as u32)
}

fn declare(asm: &mut Assembler, binding: u32, variable: &Variable) -> Id {
    let ty = variable_type(asm, variable);
    match variable.class {
        StorageClass::StorageBuffer => asm.buffer(binding, ty, variable.stride() as u32),
        class => asm.variable(class, ty),
    }
}

/// For a buffer, the type of its element.
fn variable_type(asm: &mut Assembler, variable: &Variable) -> Id {
    let members: Vec<Id> = variable.members.iter().map(|&data| data_type(asm, data)).collect();
    let offsets = (0..).map(|member| variable.offset_of(member) as u32);
    let element = match (&members[..], variable.class) {
        (&[only], _) => only,
        (_, StorageClass::StorageBuffer) => {
            asm.laid_out_struct(&members.iter().copied().zip(offsets).collect::<Vec<_>>())
        }
        _ => asm.ty(Op::TypeStruct, &members),
    };
    match (variable.class, variable.count) {
        (StorageClass::StorageBuffer, _) => element,
        (StorageClass::Workgroup, count) => asm.array(element, (count * LANES) as u32),
        (_, 1) => element,
        (_, count) => asm.array(element, count as u32),
    }
}

/// The type of as many 32-bit integers as `data` fills.
fn words_type(asm: &mut Assembler, data: Data) -> (Id, u32) {
    let lanes = data.size().div_ceil(4) as u32;
    (data_type(asm, Data { lanes, ..Data::U32 }), lanes)
}

fn conversion(data: Data) -> Op {
    match data {
        Data { bits: ..32, .. } => Op::UConvert,
        Data { bits: 32, is_float: false, .. } => Op::CopyObject,
        _ => Op::Bitcast,
    }
}

fn load(asm: &mut Assembler, pointer: Pointer) -> Id {
    let data = pointer.ty.pointee;
    let (ty, (words_type, lanes)) = (data_type(asm, data), words_type(asm, data));
    let value = asm.value(Op::Load, ty, &[pointer.id]);
    let words = asm.value(conversion(data), words_type, &[value]);
    if lanes == 1 {
        return words;
    }
    let words: Vec<Id> = (0..lanes).map(|lane| asm.word(Op::CompositeExtract, &[words, lane])).collect();
    words[1..].iter().fold(words[0], |so_far, &word| asm.mix(so_far, word))
}

fn store(asm: &mut Assembler, pointer: Pointer, word: Id) {
    let data = pointer.ty.pointee;
    let (ty, (words_type, lanes)) = (data_type(asm, data), words_type(asm, data));
    let words: Vec<Id> = (0..lanes).map(|lane| asm.with_constant(Op::IAdd, word, lane)).collect();
    let words = if lanes == 1 { words[0] } else { asm.value(Op::CompositeConstruct, words_type, &words) };
    let value = asm.value(conversion(data), ty, &[words]);
    asm.emit(Op::Store, &[pointer.id, value]);
}

/// Branches on `condition` to two new blocks, which `arm` fills and may end, and goes on in their merge.
fn diamond(asm: &mut Assembler, condition: Id, mut arm: impl FnMut(&mut Assembler, usize, Id)) -> [Id; 2] {
    let (arms, merge) = ([asm.id(), asm.id()], asm.id());
    asm.emit(Op::SelectionMerge, &[merge, 0]);
    asm.emit(Op::BranchConditional, &[condition, arms[0], arms[1]]);
    for (at, label) in arms.into_iter().enumerate() {
        asm.label(label);
        arm(asm, at, merge);
    }
    asm.label(merge);
    arms
}

impl Emitter<'_> {
    fn pointer(&mut self, op: Op, ty: PointerType, operands: &[Id]) -> Pointer {
        let result = pointer_type(self.asm, ty);
        Pointer { id: self.asm.value(op, result, operands), ty }
    }

    /// `element` counts from the start of the invocation's window.
    fn leaf(&mut self, index: usize, element: Id, member: usize) -> Pointer {
        let (path, ty) = self.path(index, element, member);
        self.pointer(Op::AccessChain, ty, &path)
    }

    /// The operands and the type of that access chain.
    fn path(&mut self, index: usize, element: Id, member: usize) -> (Vec<Id>, PointerType) {
        let variable = &self.program.variables[index];
        let mut in_window = |owner: Id| {
            let first = self.asm.with_constant(Op::IMul, owner, variable.count as u32);
            self.asm.word(Op::IAdd, &[first, element])
        };
        let mut path = match (variable.class, variable.count) {
            (StorageClass::StorageBuffer, _) => vec![in_window(self.global_id)],
            (StorageClass::Workgroup, _) => vec![in_window(self.local_id)],
            (_, 1) => Vec::new(),
            _ => vec![element],
        };
        path.splice(..0, (variable.class == StorageClass::StorageBuffer).then(|| self.asm.u32(0)));
        path.extend((variable.members.len() > 1).then(|| self.asm.u32(member as u32)));
        path.insert(0, self.variables[index]);
        (path, PointerType { class: variable.class, pointee: variable.members[member] })
    }

    fn element(&mut self, variable: usize, element: Result<usize, u32>) -> Id {
        let last = self.program.variables[variable].count as u32 - 1;
        match element {
            Ok(word) => self.asm.with_constant(Op::BitwiseAnd, self.words[word], last),
            Err(constant) => self.asm.u32(constant & last),
        }
    }

    /// As [`Self::leaf`], with an index that misses if the word `when` is odd, or if there is none.
    fn stray(&mut self, index: usize, element: Id, member: usize, miss: Miss, when: Option<usize>) -> Pointer {
        let (variable, (mut path, mut ty)) = (&self.program.variables[index], self.path(index, element, member));
        let (mut at, windows) = match variable.class {
            StorageClass::StorageBuffer => (2, LANES * GROUPS),
            StorageClass::Workgroup => (1, LANES),
            _ => (1, 1),
        };
        let asm = &mut *self.asm;
        let mut length = (windows * variable.count) as u32;
        if miss == Miss::Lane {
            (at, length) = (path.len(), std::mem::replace(&mut ty.pointee.lanes, 1));
            path.push(asm.u32(0));
        }
        let (mut good, mut index_type) = (path[at], asm.int(32));
        let bad = match miss {
            Miss::Past | Miss::Lane => asm.with_constant(Op::IAdd, element, length),
            Miss::Negative => asm.word(Op::Not, &[element]),
            Miss::Wrapping => {
                asm.with_constant(Op::IAdd, good, ((1u64 << 32) / variable.stride().max(2) as u64) as u32)
            }
            Miss::Wide => {
                let (pair, one) = (data_type(asm, Data { lanes: 2, ..Data::U32 }), asm.u32(1));
                let halves = asm.value(Op::CompositeConstruct, pair, &[good, one]);
                index_type = asm.int(64);
                good = asm.value(Op::UConvert, index_type, &[good]);
                asm.value(Op::Bitcast, index_type, &[halves])
            }
        };
        path[at] = when.map_or(bad, |word| {
            let misses = asm.has_bits(self.words[word], 1);
            asm.value(Op::Select, index_type, &[misses, bad, good])
        });
        self.pointer(Op::AccessChain, ty, &path)
    }

    fn statement(&mut self, statement: Statement) {
        let retyped = |pointer: Pointer, pointee| PointerType { pointee, ..pointer.ty };
        let pointer = match statement {
            Statement::Root { variable, element, member } => {
                let element = self.element(variable, element);
                self.leaf(variable, element, member)
            }
            Statement::Stray { variable, element, member, miss, when } => {
                let element = self.element(variable, element);
                self.stray(variable, element, member, miss, when)
            }
            Statement::Choose { how, word, pointers } => {
                self.choose(how, self.words[word], pointers.map(|at| self.pointers[at]))
            }
            Statement::Cast { pointer, to } => {
                self.pointer(Op::Bitcast, retyped(self.pointers[pointer], to), &[self.pointers[pointer].id])
            }
            Statement::Lane { pointer, to, word } => {
                let whole = self.pointers[pointer];
                let lane =
                    self.asm.with_constant(Op::UMod, self.words[word], (whole.ty.pointee.size() / to.size()) as u32);
                self.pointer(Op::InBoundsAccessChain, retyped(whole, to), &[whole.id, lane])
            }
            Statement::Advance { pointer, word, backwards } => {
                let by = self.asm.with_constant(Op::BitwiseAnd, self.words[word], 1);
                let by = if backwards { self.asm.word(Op::SNegate, &[by]) } else { by };
                self.pointer(Op::PtrAccessChain, self.pointers[pointer].ty, &[self.pointers[pointer].id, by])
            }
            Statement::Walk { word, pointers, swaps } => {
                self.walk(self.words[word], pointers.map(|at| self.pointers[at]), swaps)
            }
            Statement::Load { pointer } => return self.words.push(load(self.asm, self.pointers[pointer])),
            Statement::Store { pointer, word } => return store(self.asm, self.pointers[pointer], self.words[word]),
            Statement::Atomic { op, pointer, word, wanted } => {
                let (scope, relaxed) = (self.asm.u32(Scope::Workgroup as u32), self.asm.u32(0));
                let old = self.asm.word(op, &[self.pointers[pointer].id, scope, relaxed, self.words[word]]);
                return self.words.extend(wanted.then_some(old));
            }
            Statement::Equal { pointers } => {
                let (bool, one, zero) = (self.asm.bool(), self.asm.u32(1), self.asm.u32(0));
                let equal = self.asm.value(Op::PtrEqual, bool, &pointers.map(|at| self.pointers[at].id));
                return self.words.push(self.asm.word(Op::Select, &[equal, one, zero]));
            }
            Statement::Call { function, word, repeats } => {
                let call = if repeats { Self::call_in_a_loop } else { Self::call };
                let result = call(self, function, self.words[word]);
                return self.words.push(result);
            }
            Statement::Return { word } => {
                let (result, goes_on) = ([self.words[word], self.argument], self.asm.has_bits(self.words[word], 3));
                diamond(self.asm, goes_on, |asm, at, merge| match at {
                    0 => asm.emit(Op::Branch, &[merge]),
                    _ => give(asm, result),
                });
                return;
            }
        };
        self.pointers.push(pointer);
    }

    fn call(&mut self, function: usize, word: Id) -> Id {
        let mut operands = vec![self.functions[function], word];
        for (at, variable) in self.program.variables.iter().enumerate() {
            match self.program.functions[function].passing[at] {
                Passing::Shared if variable.class == StorageClass::Function => operands.push(self.variables[at]),
                Passing::Copied => {
                    let ty = variable_type(self.asm, variable);
                    operands.push(self.asm.value(Op::Load, ty, &[self.variables[at]]));
                }
                Passing::Shared | Passing::Fresh => {}
            }
        }
        let ty = result_type(self.asm);
        let result = self.asm.value(Op::FunctionCall, ty, &operands);
        let [first, second] = [0, 1].map(|at| self.asm.word(Op::CompositeExtract, &[result, at]));
        self.asm.mix(first, second)
    }

    fn call_in_a_loop(&mut self, function: usize, word: Id) -> Id {
        let (before, turns) = (self.asm.block, self.asm.with_constant(Op::BitwiseAnd, word, 3));
        let [header, body, merge, next_left, next_word] = [(); 5].map(|()| self.asm.id());
        self.asm.emit(Op::Branch, &[header]);
        self.asm.label(header);
        let left = self.asm.word(Op::Phi, &[turns, before, next_left, body]);
        let so_far = self.asm.word(Op::Phi, &[word, before, next_word, body]);
        let (more, uint, one) = (self.asm.has_bits(left, 3), self.asm.int(32), self.asm.u32(1));
        self.asm.emit(Op::LoopMerge, &[merge, body, 0]);
        self.asm.emit(Op::BranchConditional, &[more, body, merge]);
        self.asm.label(body);
        let result = self.call(function, so_far);
        self.asm.define(next_word, Op::CopyObject, uint, &[result]);
        self.asm.define(next_left, Op::ISub, uint, &[left, one]);
        self.asm.emit(Op::Branch, &[header]);
        self.asm.label(merge);
        so_far
    }

    fn choose(&mut self, how: Choice, word: Id, [first, second]: [Pointer; 2]) -> Pointer {
        let (condition, ty, bool) = (self.asm.has_bits(word, 1), pointer_type(self.asm, first.ty), self.asm.bool());
        let function = match how {
            Choice::Select => return self.pointer(Op::Select, first.ty, &[condition, first.id, second.id]),
            Choice::Phi => {
                let arms = diamond(self.asm, condition, |asm, _, merge| asm.emit(Op::Branch, &[merge]));
                return self.pointer(Op::Phi, first.ty, &[first.id, arms[0], second.id, arms[1]]);
            }
            Choice::Call => self.asm.function(ty, &[ty, ty, bool], |asm, parameters| {
                diamond(asm, parameters[2], |asm, at, _| asm.emit(Op::ReturnValue, &[parameters[at]]));
                asm.emit(Op::Unreachable, &[]);
            }),
            Choice::Variable => self.asm.function(ty, &[ty, ty, bool], |asm, parameters| {
                let holder = asm.variable(StorageClass::Function, ty);
                diamond(asm, parameters[2], |asm, at, merge| {
                    asm.emit(Op::Store, &[holder, parameters[at]]);
                    asm.emit(Op::Branch, &[merge]);
                });
                let held = asm.value(Op::Load, ty, &[holder]);
                asm.emit(Op::ReturnValue, &[held]);
            }),
        };
        self.pointer(Op::FunctionCall, first.ty, &[function, first.id, second.id, condition])
    }

    fn walk(&mut self, word: Id, pointers: [Pointer; 2], swaps: bool) -> Pointer {
        let (before, turns) = (self.asm.block, self.asm.with_constant(Op::BitwiseAnd, word, 3));
        let [header, body, merge, next_left, next_sum, next_first, next_second] = [(); 7].map(|()| self.asm.id());
        self.asm.emit(Op::Branch, &[header]);
        self.asm.label(header);
        let left = self.asm.word(Op::Phi, &[turns, before, next_left, body]);
        let sum = self.asm.word(Op::Phi, &[word, before, next_sum, body]);
        let first = self.pointer(Op::Phi, pointers[0].ty, &[pointers[0].id, before, next_first, body]);
        let second = self.pointer(Op::Phi, pointers[1].ty, &[pointers[1].id, before, next_second, body]);
        let asm = &mut *self.asm;
        let (more, uint, one) = (asm.has_bits(left, 3), asm.int(32), asm.u32(1));
        asm.emit(Op::LoopMerge, &[merge, body, 0]);
        asm.emit(Op::BranchConditional, &[more, body, merge]);
        asm.label(body);
        let loaded = load(asm, first);
        let mixed = asm.mix(sum, loaded);
        store(asm, second, mixed);
        asm.define(next_sum, Op::CopyObject, uint, &[mixed]);
        asm.define(next_left, Op::ISub, uint, &[left, one]);
        let (first_type, second_type) = (pointer_type(asm, first.ty), pointer_type(asm, second.ty));
        if swaps {
            asm.define(next_first, Op::CopyObject, first_type, &[second.id]);
        } else {
            asm.define(next_first, Op::PtrAccessChain, first_type, &[first.id, one]);
        }
        asm.define(next_second, Op::CopyObject, second_type, &[if swaps { first.id } else { second.id }]);
        asm.emit(Op::Branch, &[header]);
        asm.label(merge);
        self.words.push(sum);
        first
    }
}
