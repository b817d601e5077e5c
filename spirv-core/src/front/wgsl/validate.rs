//! Has naga validate a module, and type its expressions.
//!
//! The validator refuses a parameter that points into a buffer or into workgroup memory. So it is shown a copy in which
//! each such parameter is a variable of its own, and each argument for one is checked here. Every expression keeps its
//! handle and its type, so what the validator learns holds for the module itself.

use naga::proc::TypeResolution;
use naga::valid::{Capabilities, FunctionInfo, ModuleInfo, ValidationFlags, Validator};
use naga::{AddressSpace, Block, Expression, Function, GlobalVariable, Handle, Literal, Module, ResourceBinding};
use naga::{Scalar, Span, Statement, Type, TypeInner};

use super::Expr;
use super::parse::causes;

/// An argument that the validator does not see.
struct Hidden {
    argument: Expr,
    parameter: Handle<Type>,
    call: Span,
}

pub fn validate(module: &Module) -> Result<ModuleInfo, (Span, String)> {
    let mut parameters = module.functions.iter().flat_map(|(_, function)| &function.arguments);
    if !parameters.any(|parameter| shared_pointee(module, parameter.ty).is_some()) {
        return run_validator(module);
    }
    let mut copy = module.clone();
    replace_parameters(module, &mut copy);
    let functions = copy.functions.iter_mut().map(|(_, function)| function);
    let functions = functions.chain(copy.entry_points.iter_mut().map(|entry| &mut entry.function));
    let hidden: Vec<Vec<Hidden>> = functions.map(|function| hide_arguments(module, function)).collect();
    let info = run_validator(&copy)?;
    let infos = module.functions.iter().map(|(handle, _)| &info[handle]);
    let infos = infos.chain((0..module.entry_points.len()).map(|index| info.get_entry_point(index)));
    for (function, hidden) in infos.zip(hidden) {
        if let Some(wrong) = hidden.iter().find(|hidden| !fits(module, function, hidden)) {
            return Err((wrong.call, "a pointer argument does not have the type of its parameter".into()));
        }
    }
    Ok(info)
}

fn run_validator(module: &Module) -> Result<ModuleInfo, (Span, String)> {
    // It would judge naga's offsets, which are not WGSL's. Any layout of a uniform buffer can be legalized.
    let flags = ValidationFlags::all() - ValidationFlags::STRUCT_LAYOUTS;
    let info = Validator::new(flags, Capabilities::all()).validate(module);
    info.map_err(|error| (error.spans().last().map_or(Span::UNDEFINED, |(span, _)| *span), causes(&error)))
}

/// What `ty` points at, if that is memory which invocations share.
fn shared_pointee(module: &Module, ty: Handle<Type>) -> Option<(Handle<Type>, AddressSpace)> {
    use AddressSpace::{Storage, Uniform, WorkGroup};
    match module.types[ty].inner {
        TypeInner::Pointer { base, space: space @ (Storage { .. } | Uniform | WorkGroup) } => Some((base, space)),
        _ => None,
    }
}

fn replace_parameters(module: &Module, copy: &mut Module) {
    let flag = copy.types.insert(Type { name: None, inner: TypeInner::Scalar(Scalar::BOOL) }, Span::UNDEFINED);
    for (handle, function) in copy.functions.iter_mut() {
        let mut stand_ins = Vec::new();
        for parameter in &mut function.arguments {
            stand_ins.push(shared_pointee(module, parameter.ty).map(|(ty, space)| {
                parameter.ty = flag;
                let binding = ResourceBinding { group: u32::MAX, binding: copy.global_variables.len() as u32 };
                let variable = GlobalVariable {
                    name: parameter.name.clone(),
                    space,
                    binding: (space != AddressSpace::WorkGroup).then_some(binding),
                    ty,
                    init: None,
                    memory_decorations: naga::MemoryDecorations::empty(),
                };
                copy.global_variables.append(variable, module.functions.get_span(handle))
            }));
        }
        for (_, expression) in function.expressions.iter_mut() {
            if let Expression::FunctionArgument(position) = *expression
                && let Some(variable) = stand_ins[position as usize]
            {
                *expression = Expression::GlobalVariable(variable);
            }
        }
    }
}

fn hide_arguments(module: &Module, function: &mut Function) -> Vec<Hidden> {
    let flag = function.expressions.append(Expression::Literal(Literal::Bool(false)), Span::UNDEFINED);
    let (mut hidden, mut blocks): (_, Vec<&mut Block>) = (Vec::new(), vec![&mut function.body]);
    while let Some(block) = blocks.pop() {
        for (statement, span) in block.span_iter_mut() {
            match statement {
                Statement::Block(body) => blocks.push(body),
                Statement::If { accept, reject, .. } => blocks.extend([accept, reject]),
                Statement::Loop { body, continuing, .. } => blocks.extend([body, continuing]),
                Statement::Switch { cases, .. } => blocks.extend(cases.iter_mut().map(|case| &mut case.body)),
                Statement::Call { function, arguments, .. } => {
                    let call = span.map_or(Span::UNDEFINED, |span| *span);
                    for (argument, parameter) in arguments.iter_mut().zip(&module.functions[*function].arguments) {
                        if shared_pointee(module, parameter.ty).is_some() {
                            let argument = std::mem::replace(argument, flag);
                            hidden.push(Hidden { argument, parameter: parameter.ty, call });
                        }
                    }
                }
                _ => {}
            }
        }
    }
    hidden
}

fn fits(module: &Module, function: &FunctionInfo, hidden: &Hidden) -> bool {
    module.compare_types(&function[hidden.argument].ty, &TypeResolution::Handle(hidden.parameter))
}
