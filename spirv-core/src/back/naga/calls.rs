//! Functions and calls. Several results travel as one struct.

use naga::{Expression, FunctionArgument, FunctionResult, Handle, Span, Statement, StructMember, TypeInner};

use super::function::{Writer, Written};
use super::globals::Globals;
use super::names;
use crate::Result;
use crate::ir::analysis::{Signature, signatures};
use crate::ir::{Func, Local, Program, SideTable};

pub struct Functions {
    signatures: SideTable<Func, Signature>,
    handles: SideTable<Func, Option<Handle<naga::Function>>>,
}

/// Adds each function to the module, after those that it calls, and gives the entry point's.
pub fn write_functions(program: &Program, globals: &mut Globals) -> Result<naga::Function> {
    let mut functions = Functions { signatures: signatures(program), handles: SideTable::default() };
    for func in program.callers_first().rev() {
        let mut writer = Writer::new(program, globals, &functions, Some(func));
        writer.declare(func);
        let function = writer.finish()?;
        functions.handles[func] = Some(globals.module.functions.append(function, Span::UNDEFINED));
    }
    let mut writer = Writer::new(program, globals, &functions, None);
    writer.declare_interface()?;
    writer.store_late_values();
    writer.finish()
}

impl Writer<'_> {
    fn declare(&mut self, func: Func) {
        let (program, signature) = (self.program, &self.functions.signatures[func]);
        // glslang appends the types of the parameters, after a bracket.
        let name = program.functions[func].name.as_deref().and_then(|name| name.split('(').next());
        self.function.name = Some(name.and_then(names::identifier).unwrap_or_else(|| "function".into()));
        for (at, &input) in (0..).zip(&signature.inputs) {
            let (name, ty) = (Some(self.local_name(input)), self.globals.data_type(program[input].ty, false));
            self.function.arguments.push(FunctionArgument { name, ty, binding: None });
            let argument = self.add(Expression::FunctionArgument(at));
            self.passed.insert(input, argument);
        }
        self.function.result = self.result_type(&signature.outputs).map(|ty| FunctionResult { ty, binding: None });
    }

    fn result_type(&mut self, outputs: &[Local]) -> Option<Handle<naga::Type>> {
        let types = outputs.iter().map(|&output| self.program[output].ty);
        if outputs.len() < 2 {
            return types.map(|only| self.globals.data_type(only, false)).next();
        }
        let (mut members, mut end, mut widest) = (Vec::new(), 0u32, 1);
        for (at, ty) in types.enumerate() {
            // WGSL gives a boolean four bytes.
            let lane = if ty.scalar().bits() == 1 { 4 } else { ty.scalar().bytes() };
            let align = lane * u32::from(ty.lanes().next_power_of_two());
            let (name, offset) = (Some(format!("part{at}")), end.next_multiple_of(align));
            members.push(StructMember { name, ty: self.globals.data_type(ty, false), binding: None, offset });
            (end, widest) = (offset + lane * u32::from(ty.lanes()), widest.max(align));
        }
        let inner = TypeInner::Struct { members, span: end.next_multiple_of(widest) };
        Some(self.globals.module.types.insert(naga::Type { name: Some("Results".into()), inner }, Span::UNDEFINED))
    }

    pub fn call(&mut self, func: Func) {
        let signature = &self.functions.signatures[func];
        let Some(function) = self.functions.handles[func] else { return };
        let arguments = signature.inputs.iter().map(|&input| self.get(input).expr).collect();
        let result = (!signature.outputs.is_empty()).then(|| self.result(Expression::CallResult(function)));
        self.push(Statement::Call { function, arguments, result });
        let Some(base) = result else { return };
        for (index, &output) in (0..).zip(&signature.outputs) {
            let is_whole = signature.outputs.len() == 1;
            let part = if is_whole { base } else { self.add(Expression::AccessIndex { base, index }) };
            self.passed.insert(output, part);
        }
    }

    pub fn leave(&mut self, owner: Option<Func>) -> Statement {
        let outputs = owner.map_or(&[][..], |func| &self.functions.signatures[func].outputs);
        let components: Vec<_> = outputs.iter().map(|&output| self.get(output).expr).collect();
        let value = match (&components[..], self.result_type(outputs)) {
            ([_, _, ..], Some(ty)) => Some(self.add(Expression::Compose { ty, components })),
            _ => components.first().copied().or_else(|| self.outputs()),
        };
        Statement::Return { value }
    }

    pub fn get(&mut self, local: Local) -> Written {
        if let Some(&value) = self.passed.get(&local) {
            return value.into();
        }
        let pointer = self.local(local);
        let load = self.add(Expression::Load { pointer });
        self.name(load, &self.local_name(local)).into()
    }
}
