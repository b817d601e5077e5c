//! Writes raw SPIR-V words, valid or not, with nothing of the compiler.

use std::collections::HashMap;

use spirv::{BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, MemoryModel, Op, StorageClass};

pub type Id = u32;

#[derive(Default)]
pub struct Assembler {
    last_id: Id,
    capabilities: Vec<Capability>,
    annotations: Vec<u32>,
    declarations: Vec<u32>,
    interned: HashMap<(Op, Vec<u32>), Id>,
    interface: Vec<Id>,
    finished_functions: Vec<u32>,
    code: Vec<u32>,
    /// The block that is being written.
    pub block: Id,
}

fn append(words: &mut Vec<u32>, op: Op, operands: &[&[u32]]) {
    let operands = operands.concat();
    words.push((operands.len() as u32 + 1) << 16 | op as u32);
    words.extend(operands);
}

impl Assembler {
    pub fn id(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }

    pub fn require(&mut self, capability: Capability) {
        if !self.capabilities.contains(&capability) {
            self.capabilities.push(capability);
        }
    }

    pub fn decorate(&mut self, id: Id, decoration: Decoration, operands: &[u32]) {
        append(&mut self.annotations, Op::Decorate, &[&[id, decoration as u32], operands]);
    }

    /// A type that no other shares, so that it can be decorated.
    pub fn new_type(&mut self, op: Op, operands: &[u32]) -> Id {
        let id = self.id();
        append(&mut self.declarations, op, &[&[id], operands]);
        id
    }

    pub fn ty(&mut self, op: Op, operands: &[u32]) -> Id {
        let key = (op, operands.to_vec());
        let id = self.interned.get(&key).copied().unwrap_or_else(|| self.new_type(op, operands));
        *self.interned.entry(key).or_insert(id)
    }

    pub fn bool(&mut self) -> Id {
        self.ty(Op::TypeBool, &[])
    }

    pub fn int(&mut self, bits: u32) -> Id {
        match bits {
            8 => self.require(Capability::Int8),
            16 => self.require(Capability::Int16),
            64 => self.require(Capability::Int64),
            _ => {}
        }
        self.ty(Op::TypeInt, &[bits, 0])
    }

    pub fn float(&mut self, bits: u32) -> Id {
        match bits {
            16 => self.require(Capability::Float16),
            64 => self.require(Capability::Float64),
            _ => {}
        }
        self.ty(Op::TypeFloat, &[bits])
    }

    /// A vector of one lane is the scalar.
    pub fn vector(&mut self, scalar: Id, lanes: u32) -> Id {
        if lanes == 1 { scalar } else { self.ty(Op::TypeVector, &[scalar, lanes]) }
    }

    pub fn pointer(&mut self, class: StorageClass, pointee: Id) -> Id {
        self.ty(Op::TypePointer, &[class as u32, pointee])
    }

    /// A pointer type for `OpPtrAccessChain`.
    pub fn strided_pointer(&mut self, class: StorageClass, pointee: Id, stride: u32) -> Id {
        let newest = self.last_id;
        let pointer = self.pointer(class, pointee);
        if pointer > newest && class == StorageClass::StorageBuffer {
            self.decorate(pointer, Decoration::ArrayStride, &[stride]);
        }
        pointer
    }

    pub fn array(&mut self, element: Id, length: u32) -> Id {
        let length = self.u32(length);
        self.ty(Op::TypeArray, &[element, length])
    }

    /// A struct with each member at its offset.
    pub fn laid_out_struct(&mut self, members: &[(Id, u32)]) -> Id {
        let id = self.new_type(Op::TypeStruct, &members.iter().map(|member| member.0).collect::<Vec<_>>());
        for (at, &(_, offset)) in (0..).zip(members) {
            append(&mut self.annotations, Op::MemberDecorate, &[&[id, at, Decoration::Offset as u32, offset]]);
        }
        id
    }

    pub fn u32(&mut self, value: u32) -> Id {
        let (ty, key) = (self.int(32), (Op::Constant, vec![value]));
        let id = self.interned.get(&key).copied().unwrap_or_else(|| {
            let id = self.id();
            append(&mut self.declarations, Op::Constant, &[&[ty, id, value]]);
            id
        });
        *self.interned.entry(key).or_insert(id)
    }

    /// A `Function` variable goes where the code is, which must be the start of a function.
    pub fn variable(&mut self, class: StorageClass, ty: Id) -> Id {
        let pointer = self.pointer(class, ty);
        if class == StorageClass::Function {
            return self.value(Op::Variable, pointer, &[class as u32]);
        }
        let id = self.id();
        append(&mut self.declarations, Op::Variable, &[&[pointer, id, class as u32]]);
        self.interface.push(id);
        id
    }

    /// As [`Self::variable`], with zeros as its initializer.
    pub fn zeroed_variable(&mut self, class: StorageClass, ty: Id) -> Id {
        let (pointer, zeros) = (self.pointer(class, ty), self.id());
        append(&mut self.declarations, Op::ConstantNull, &[&[ty, zeros]]);
        if class == StorageClass::Function {
            return self.value(Op::Variable, pointer, &[class as u32, zeros]);
        }
        let id = self.id();
        append(&mut self.declarations, Op::Variable, &[&[pointer, id, class as u32, zeros]]);
        self.interface.push(id);
        id
    }

    /// A storage buffer in set 0 that holds a run-time array.
    pub fn buffer(&mut self, binding: u32, element: Id, stride: u32) -> Id {
        let array = self.new_type(Op::TypeRuntimeArray, &[element]);
        self.decorate(array, Decoration::ArrayStride, &[stride]);
        let block = self.laid_out_struct(&[(array, 0)]);
        self.decorate(block, Decoration::Block, &[]);
        let variable = self.variable(StorageClass::StorageBuffer, block);
        self.decorate(variable, Decoration::DescriptorSet, &[0]);
        self.decorate(variable, Decoration::Binding, &[binding]);
        variable
    }

    /// A pointer to one element of a buffer.
    pub fn element(&mut self, buffer: Id, element: Id, index: Id) -> Id {
        let (pointer, zero) = (self.pointer(StorageClass::StorageBuffer, element), self.u32(0));
        self.value(Op::AccessChain, pointer, &[buffer, zero, index])
    }

    /// Loads the first lane of a builtin that is a vector of three.
    pub fn builtin_x(&mut self, builtin: BuiltIn) -> Id {
        let uint = self.int(32);
        let vector = self.vector(uint, 3);
        let key = (Op::Variable, vec![builtin as u32]);
        let variable = self.interned.get(&key).copied().unwrap_or_else(|| {
            let variable = self.variable(StorageClass::Input, vector);
            self.decorate(variable, Decoration::BuiltIn, &[builtin as u32]);
            variable
        });
        self.interned.insert(key, variable);
        let all = self.value(Op::Load, vector, &[variable]);
        self.value(Op::CompositeExtract, uint, &[all, 0])
    }

    pub fn emit(&mut self, op: Op, operands: &[u32]) {
        append(&mut self.code, op, &[operands]);
    }

    /// An instruction whose result was named beforehand.
    pub fn define(&mut self, id: Id, op: Op, ty: Id, operands: &[u32]) -> Id {
        append(&mut self.code, op, &[&[ty, id], operands]);
        id
    }

    pub fn value(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.id();
        self.define(id, op, ty, operands)
    }

    /// An instruction that gives a 32-bit integer.
    pub fn word(&mut self, op: Op, operands: &[u32]) -> Id {
        let uint = self.int(32);
        self.value(op, uint, operands)
    }

    pub fn with_constant(&mut self, op: Op, value: Id, constant: u32) -> Id {
        let constant = self.u32(constant);
        self.word(op, &[value, constant])
    }

    /// Whether any of these bits of a 32-bit integer is set.
    pub fn has_bits(&mut self, value: Id, bits: u32) -> Id {
        let (masked, zero, bool) = (self.with_constant(Op::BitwiseAnd, value, bits), self.u32(0), self.bool());
        self.value(Op::INotEqual, bool, &[masked, zero])
    }

    /// [`mix`], as code.
    pub fn mix(&mut self, a: Id, b: Id) -> Id {
        let product = self.with_constant(Op::IMul, a, MULTIPLIER);
        let high = self.with_constant(Op::ShiftRightLogical, product, 15);
        let folded = self.word(Op::BitwiseXor, &[product, high]);
        self.word(Op::IAdd, &[folded, b])
    }

    pub fn label(&mut self, id: Id) {
        self.emit(Op::Label, &[id]);
        self.block = id;
    }

    /// Writes a function, even in the middle of another. `body` gets the parameters, and starts in the first block.
    pub fn function(&mut self, result: Id, parameters: &[Id], body: impl FnOnce(&mut Self, &[Id])) -> Id {
        let (outer, outer_block) = (std::mem::take(&mut self.code), self.block);
        let signature = self.ty(Op::TypeFunction, &[&[result], parameters].concat());
        let function = self.value(Op::Function, result, &[0, signature]);
        let parameters: Vec<Id> = parameters.iter().map(|&ty| self.value(Op::FunctionParameter, ty, &[])).collect();
        let entry = self.id();
        self.label(entry);
        body(self, &parameters);
        self.emit(Op::FunctionEnd, &[]);
        self.finished_functions.extend(std::mem::replace(&mut self.code, outer));
        self.block = outer_block;
        function
    }

    /// A SPIR-V 1.5 module whose entry point is `body`.
    pub fn module(lanes: u32, body: impl FnOnce(&mut Self)) -> Vec<u32> {
        let mut asm = Self::default();
        asm.require(Capability::Shader);
        let void = asm.ty(Op::TypeVoid, &[]);
        let main = asm.function(void, &[], |asm, _| body(asm));
        let mut words = vec![spirv::MAGIC_NUMBER, 0x0001_0500, 0, asm.last_id + 1, 0];
        asm.capabilities.iter().for_each(|&capability| append(&mut words, Op::Capability, &[&[capability as u32]]));
        append(&mut words, Op::MemoryModel, &[&[0, MemoryModel::GLSL450 as u32]]);
        let entry = [ExecutionModel::GLCompute as u32, main, u32::from_le_bytes(*b"main"), 0];
        append(&mut words, Op::EntryPoint, &[&entry, &asm.interface]);
        append(&mut words, Op::ExecutionMode, &[&[main, ExecutionMode::LocalSize as u32, lanes, 1, 1]]);
        [words, asm.annotations, asm.declarations, asm.finished_functions].concat()
    }
}

const MULTIPLIER: u32 = 0x9e37_79b1;

/// Combines two words so that their order, and any wrong bit, shows.
pub fn mix(a: u32, b: u32) -> u32 {
    let product = a.wrapping_mul(MULTIPLIER);
    (product ^ product >> 15).wrapping_add(b)
}
