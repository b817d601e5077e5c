//! Functions that are operands of opaque instructions. [`Callback`]'s module shows what they become.

use std::mem::{replace, take};
use std::rc::Rc;
use std::sync::Arc;

use spirv::{Op as Spv, StorageClass};

use super::Reader;
use super::calls::Returned;
use super::types::{Kind, Ty};
use super::values::Val;
use super::variables::as_block;
use crate::front::expand::Parts;
use crate::ir::{Callback, CallbackParameter, LoopHint, Op, Opaque, OpaqueOperand, Role, Shape, Stmt, Type, Value};
use crate::spv::Instruction;
use crate::{Error, Result, limits};

/// An array that a driver passes holds one coordinate for each of a tensor's dimensions.
const DIMENSIONS: u32 = 5;

impl Reader<'_, '_> {
    /// Emits the function `id`, which `user` takes.
    pub fn callback(&mut self, user: &Instruction, id: u32) -> Result<OpaqueOperand> {
        if self.frames.iter().any(|frame| frame.function.id == id) {
            return Err(self.unsupported("it calls back a function from within itself, and GPUs have no recursion"));
        }
        Error::check_limit("the depth of nested calls", self.frames.len(), limits::CALL_DEPTH)?;
        let (outer, label) = (take(&mut self.b.list), self.b.program.new_label());
        let done = self.marker(Spv::Function, Type::BOOL, None);
        self.b.break_if(done, label);
        let callback = self.callback_body(user, id);
        let body = replace(&mut self.b.list, outer);
        let callback = callback?;
        self.b.list.push(Stmt::Loop { label, body, hint: LoopHint::None });
        Ok(OpaqueOperand::Function(Arc::new(callback)))
    }

    fn callback_body(&mut self, user: &Instruction, id: u32) -> Result<Callback> {
        let (function, line) = (self.function(id, user.offset)?, self.line.clone());
        let (mut parameters, mut arguments) = (Vec::new(), Vec::new());
        for declaration in function.parameters() {
            let ty = self.type_at(declaration, 0)?;
            let (parameter, parts) = self.callback_parameter(declaration, &ty)?;
            parameters.push(parameter);
            arguments.push(Ok(Val::new(ty, parts)));
        }
        let result = data_shape(&*self.type_at(&function.header, 0)?);
        let result = result.ok_or_else(|| self.unsupported("its function must give a scalar or a vector"))?;
        let returned = self.read_body(function, arguments, Role::Own);
        self.line = line;
        self.begin(user)?;
        if let Returned::InLocals(mut carrier) = returned? {
            let value = self.take(&mut carrier).parts[0];
            self.marker(Spv::ReturnValue, Type::Void, Some(value));
        }
        Ok(Callback { parameters, result, body: None })
    }

    fn callback_parameter(&mut self, declaration: &Instruction, ty: &Rc<Ty>) -> Result<(CallbackParameter, Parts)> {
        let refusal =
            self.unsupported("its function may take only numbers, short arrays of them and buffer references");
        let parameter = match &ty.kind {
            Kind::Pointer { class: StorageClass::PhysicalStorageBuffer, .. } => {
                let block = as_block(self.pointee(declaration, ty)?.shape(None));
                let words = self.marker(Spv::FunctionParameter, Type::I32.with_lanes(2), None);
                let address = self.b.bitcast(words, Type::I64);
                let pointer = self.b.emit(Op::FromInteger, Type::Pointer, &[address]);
                return Ok((CallbackParameter::Address(block), [pointer].into()));
            }
            &Kind::Array { ref element, length: Some(length @ ..=DIMENSIONS), .. } => {
                CallbackParameter::Array(data_shape(element).ok_or(refusal)?, length)
            }
            _ => CallbackParameter::Value(data_shape(ty).ok_or(refusal)?),
        };
        let parts = self.part_types(ty)?.into_iter().map(|part| self.marker(Spv::FunctionParameter, part, None));
        Ok((parameter, parts.collect()))
    }

    fn marker(&mut self, opcode: Spv, ty: Type, operand: Option<Value>) -> Value {
        let operands = operand.map(|value| OpaqueOperand::Value(Shape::data(self.b.ty(value), false)));
        let result = ty.data().map(|_| Shape::data(ty, false));
        let id = self.b.program.opaque.push(Opaque { opcode, result, operands: operands.into_iter().collect() });
        self.b.emit(Op::Opaque(id), ty, operand.as_slice())
    }
}

fn data_shape(ty: &Ty) -> Option<Arc<Shape>> {
    ty.declared().filter(|shape| shape.value_type().is_some_and(|ty| ty.data().is_some()))
}
