//! A Kernel entry point's parameters: pointers, images and samplers become bindings, and values become push constants.

use std::rc::Rc;

use spirv::{Decoration, FunctionParameterAttribute, StorageClass};

use super::Reader;
use super::access::{self, Place};
use super::function::Function;
use super::types::{Kind, Ty};
use super::values::{Val, View};
use super::variables::{as_block, resource};
use crate::ir::{AccessFlags, Member, Op, Scalar, Shape, Space, Type, Var, Variable};
use crate::spv::Instruction;
use crate::{Error, Result, limits};

impl<'m> Reader<'m, '_> {
    /// An argument that cannot be supplied is an error only if the kernel uses it.
    pub fn read_arguments(&mut self, entry: &Function<'m>) -> Result<Vec<Result<Val>>> {
        if entry.parameters().next().is_none() {
            return Ok(Vec::new());
        }
        if !self.is_kernel {
            return Err(entry.header.malformed("is a GLCompute entry point, which cannot have parameters"));
        }
        let names = self.argument_names(entry);
        let known = |key: &String| {
            names.iter().enumerate().any(|(at, name)| name.as_ref() == Some(key) || at.to_string() == *key)
        };
        if let Some(key) = self.options.local_memory.keys().find(|key| !known(key)) {
            return Err(Error::Argument(format!("local memory was given for `{key}`, but there is no such argument")));
        }
        let block = Variable::new(Some("arguments".into()), Space::Push, Shape::structure(None, Vec::new()));
        let mut block = (self.b.program.variables.push(block), Vec::new());
        let mut arguments = Vec::new();
        for ((number, inst), name) in (0..).zip(entry.parameters()).zip(names) {
            self.begin(inst)?;
            let size = name.as_deref().and_then(|name| self.size_argument(inst, name, &arguments));
            arguments.push(size.unwrap_or_else(|| self.argument(inst, number, name, &mut block)));
        }
        let variable = &mut self.b.program[block.0];
        variable.shape = Shape::structure(Some("Arguments".into()), block.1);
        Error::check_limit("the by-value arguments' size in bytes", variable.size as usize, limits::PUSH_BYTES)?;
        Ok(arguments)
    }

    /// Our own output takes the size of the buffer in argument `N` as `sizeof(N)`, which a user need not give again.
    fn size_argument(&mut self, inst: &Instruction, name: &str, earlier: &[Result<Val>]) -> Option<Result<Val>> {
        let number: usize = name.strip_prefix("sizeof(")?.strip_suffix(')')?.parse().ok()?;
        let pointer = *earlier.get(number)?.as_ref().ok()?.parts.first()?;
        self.b.program[self.b.program[pointer].op.variable()?].resource?;
        let size = self.b.emit(Op::ArrayLength { offset: 0, stride: 1 }, Type::I32, &[pointer]);
        Some(self.integer_result(inst, size, |b, size, scalar| b.resize(size, scalar)))
    }

    /// LLVM's translator wraps each kernel in an entry point that only calls it, and names only the callee's parameters.
    fn argument_names(&mut self, entry: &Function<'m>) -> Vec<Option<String>> {
        let ids: Vec<u32> = entry.parameters().map(|parameter| parameter.operands[1]).collect();
        let forwards = |inst: &&Instruction| inst.op == spirv::Op::FunctionCall && inst.rest(3) == ids;
        let call = entry.blocks.first().and_then(|block| block.body.iter().find(forwards));
        let callee = call.and_then(|call| self.function(call.operands[2], call.offset).ok());
        let mut inner = callee.iter().flat_map(|callee| callee.parameters()).map(|parameter| parameter.operands[1]);
        let mut name = |id| {
            let inner = inner.next().and_then(|inner| self.index.name(inner));
            self.index.name(id).or(inner).map(|name| name.to_string())
        };
        ids.iter().map(|&id| name(id)).collect()
    }

    fn has_attribute(&self, parameter: &Instruction, wanted: FunctionParameterAttribute) -> bool {
        let mut attributes = self.index.decorations(parameter.operands[1], None, Decoration::FuncParamAttr);
        attributes.any(|attribute| attribute == [wanted as u32])
    }

    fn is_by_value(&self, parameter: &Instruction) -> bool {
        self.has_attribute(parameter, FunctionParameterAttribute::ByVal)
    }

    /// Whether the pointer is C's `restrict`. Any other may be bound to the same bytes as another.
    fn is_restricted(&self, parameter: &Instruction) -> bool {
        self.has_attribute(parameter, FunctionParameterAttribute::NoAlias)
            || self.index.has(parameter.operands[1], Decoration::Restrict)
    }

    /// Gives a `ByVal` parameter a copy of its own to point at.
    pub fn pass_by_value(&mut self, parameter: &Instruction, argument: Val) -> Result<Val> {
        if !self.is_by_value(parameter) {
            return Ok(argument);
        }
        let data = self.pointee(parameter, &argument.ty)?;
        let var = self.own_variable(parameter, Space::Private, &data)?;
        let copy = self.address_of(var, argument.ty.clone());
        let place = |value: &Val| Place::new(value.parts[0], value.view, AccessFlags::default());
        access::copy(&mut self.b, place(&copy), place(&argument), &data);
        Ok(copy)
    }

    fn argument(
        &mut self,
        inst: &Instruction,
        number: u32,
        name: Option<String>,
        block: &mut (Var, Vec<Member>),
    ) -> Result<Val> {
        let ty = self.type_at(inst, 0)?;
        if let Some(handle) = ty.handle() {
            return self.handle_argument(inst, number, name, handle);
        }
        let class = match ty.kind {
            Kind::Pointer { class, .. } if !self.is_by_value(inst) => class,
            _ => return self.value_argument(inst, number, name, ty, block),
        };
        // What a pointer declares is only a first guess at the accesses, so a pointee we cannot read is just bytes.
        let pointee = self.pointee(inst, &ty).ok().filter(|pointee| pointee.size > 0 && !pointee.is_unsized());
        let bytes = || (Shape::data(Scalar::I8.into(), false), 1);
        let (element, stride) = pointee.map_or_else(bytes, |pointee| (pointee.shape(None), pointee.natural_stride()));
        let variable = match class {
            StorageClass::CrossWorkgroup | StorageClass::UniformConstant | StorageClass::Generic => {
                let shape = as_block(Shape::array(element, None, stride));
                let (resource, aliased) = (Some(resource(0, number)), !self.is_restricted(inst));
                Variable { resource, aliased, ..Variable::new(name, Space::Storage, shape) }
            }
            StorageClass::Workgroup => {
                let sizes = &self.options.local_memory;
                let label = name.clone().unwrap_or(number.to_string());
                let size = sizes.get(&label).or(sizes.get(&number.to_string())).copied();
                Error::check_limit("a variable's size in bytes", size.unwrap_or(0) as usize, limits::VARIABLE_BYTES)?;
                // With no size it is left open, for `size_local_arguments`.
                let length = size.map(|size| size.div_ceil(stride).max(1));
                Variable::new(Some(label), Space::Workgroup, Shape::array(element, length, stride))
            }
            _ => {
                return Err(
                    self.unsupported(format!("argument {number} points into {class:?} memory, which no caller has"))
                );
            }
        };
        let var = self.b.program.variables.push(variable);
        let mut address = self.address_of(var, ty);
        address.view.marks = self.marks(inst.operands[1], None);
        Ok(address)
    }

    fn value_argument(
        &mut self,
        inst: &Instruction,
        number: u32,
        name: Option<String>,
        ty: Rc<Ty>,
        (block, members): &mut (Var, Vec<Member>),
    ) -> Result<Val> {
        let by_pointer = self.is_by_value(inst);
        let data = if by_pointer { self.pointee(inst, &ty)? } else { ty.clone() };
        Error::check_limit("a by-value argument's size in bytes", data.size as usize, limits::PUSH_BYTES)?;
        Error::check_limit("the number of values in a by-value argument", data.parts, limits::PUSH_BYTES)?;
        let offset = self.b.program[*block].size.next_multiple_of(data.align);
        self.b.program[*block].size = offset + data.size;
        members.push(Member { name: name.or(Some(number.to_string())), offset, shape: data.shape(None) });
        self.source.push_arguments.push((number, data.size));
        let start = self.b.emit(Op::Address(*block), Type::Pointer, &[]);
        let place = Place::new(start, View::default(), AccessFlags::default()).advanced(&mut self.b, offset);
        if by_pointer {
            return self.pass_by_value(inst, Val::new(ty, [place.pointer].into()));
        }
        let parts = access::load(&mut self.b, place, &data);
        self.typed(inst, ty, parts)
    }
}
