//! The functions that a driver calls. Each has the signature that the module declared, and calls one of the program's.

use std::sync::Arc;

use spirv::{Capability, FunctionControl, Op as Spv, StorageClass};

use super::Shader;
use super::variables::require_storage;
use crate::back::spirv::Writer;
use crate::ir::{Callback, CallbackBody, CallbackParameter, Shape, Space, Type, Variable};
use crate::spv::assembler::Id;

impl Shader {
    /// The id of a function that [`Shader::write_callbacks`] will write.
    pub fn callback(&mut self, w: &mut Writer, callback: &Arc<Callback>) -> Id {
        let id = w.asm.id();
        self.callbacks.push((id, callback.clone()));
        id
    }

    pub fn write_callbacks(&mut self, w: &mut Writer) {
        for (id, callback) in std::mem::take(&mut self.callbacks) {
            if let Some(body) = &callback.body {
                self.write_callback(w, id, &callback, body);
            }
        }
    }

    fn write_callback(&mut self, w: &mut Writer, id: Id, callback: &Callback, body: &CallbackBody) {
        let result = w.leaf_type(&callback.result);
        let types: Vec<Id> = callback.parameters.iter().map(|parameter| self.parameter_type(w, parameter)).collect();
        let signature = w.asm.ty(Spv::TypeFunction, &[&[result], &types[..]].concat());
        w.asm.code.push(Spv::Function, &[&[result, id, FunctionControl::NONE.bits(), signature]]);
        let arguments: Vec<Id> = types.iter().map(|&ty| w.asm.emit(Spv::FunctionParameter, ty, &[])).collect();
        let block = w.asm.id();
        w.asm.code.push(Spv::Label, &[&[block]]);

        let mut parts = Vec::new();
        for (parameter, argument) in callback.parameters.iter().zip(arguments) {
            match parameter {
                CallbackParameter::Value(shape) if shape.is_signed() => {
                    parts.push(w.emit(Spv::Bitcast, data_type(shape), &[argument]));
                }
                CallbackParameter::Value(_) => parts.push(argument),
                CallbackParameter::Array(element, length) => parts.extend((0..*length).map(|index| {
                    w.emit_as(Spv::CompositeExtract, data_type(element), element.is_signed(), &[argument, index])
                })),
                CallbackParameter::Address(_) => parts.push(w.emit(Spv::Bitcast, Type::I32.with_lanes(2), &[argument])),
            }
        }
        w.passed.extend(body.parts.iter().copied().zip(parts));
        w.call(self, body.func);
        let mut value = w.get(body.result);
        if callback.result.is_signed() {
            value = w.asm.emit(Spv::Bitcast, result, &[value]);
        }
        w.asm.code.push(Spv::ReturnValue, &[&[value]]);
        w.asm.code.push(Spv::FunctionEnd, &[]);
    }

    fn parameter_type(&mut self, w: &mut Writer, parameter: &CallbackParameter) -> Id {
        match parameter {
            CallbackParameter::Value(shape) => w.leaf_type(shape),
            CallbackParameter::Array(element, length) => {
                let element = w.leaf_type(element);
                w.asm.array(element, Some(*length), None)
            }
            CallbackParameter::Address(block) => {
                w.asm.require(Capability::PhysicalStorageBufferAddresses);
                w.asm.extend("SPV_KHR_physical_storage_buffer", Some(5));
                block.any_scalar(|scalar| {
                    require_storage(w, scalar, false);
                    false
                });
                let block = self.variable_type(w, &Variable::new(None, Space::Storage, block.clone()));
                w.asm.pointer(StorageClass::PhysicalStorageBuffer, block)
            }
        }
    }
}

fn data_type(shape: &Shape) -> Type {
    shape.value_type().unwrap_or(Type::Void)
}
