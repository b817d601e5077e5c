//! Makes each element of an array of buffers a binding of its own, where the target has no such arrays or the launcher
//! must supply each element's size. Indexing becomes a choice of pointer, which `resolve` then lowers.
//!
//! ```text
//! &buffers[i]    =>    i < 2 ? (i == 0 ? &buffers_0 : &buffers_1) : null
//! ```

use rustc_hash::FxHashMap;

use super::Context;
use crate::ir::{Builder, Op, Program, Resource, Rewrite, Space, Type, Value, Var};
use crate::{Feature, Result};

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    if cx.target.has(Feature::DescriptorArrays) && !cx.has_exact_sizes() {
        return Ok(());
    }
    let mut elements: FxHashMap<Var, Vec<Var>> = FxHashMap::default();
    program.rewrite(|b, value, inst| {
        let (Op::Address(var), &[index]) = (inst.op, &inst.args[..]) else { return Ok(Rewrite::Keep) };
        let (count, resource) = match b.program[var].resource {
            _ if b.program[var].space == Space::Handle => return Ok(Rewrite::Keep),
            Some(resource @ Resource { array: Some(Some(count)), .. }) => (count, resource),
            _ => return Err(b.program.refuse_without(value, Feature::DescriptorArrays)),
        };
        let elements = elements.entry(var).or_insert_with(|| {
            let mut element = |first_element| {
                let mut variable = b.program[var].clone();
                variable.name = variable.name.map(|name| format!("{name}_{first_element}"));
                variable.resource = Some(Resource { first_element, array: None, ..resource });
                b.program.variables.push(variable)
            };
            (0..count).map(&mut element).collect()
        });
        let chosen = choose(b, index, 0, elements);
        let null = b.constant(Type::Pointer, 0);
        let exists = if cx.guards { b.with_constant(Builder::ult, index, count.into()) } else { b.bool(true) };
        Ok(Rewrite::Replace(b.select(exists, chosen, null)))
    })?;
    cx.changed("arrays of buffers split", elements.len());
    Ok(())
}

/// An index beyond the end chooses the last element.
fn choose(b: &mut Builder, index: Value, first: usize, elements: &[Var]) -> Value {
    if let [only] = elements {
        return b.emit(Op::Address(*only), Type::Pointer, &[]);
    }
    let (lower, upper) = elements.split_at(elements.len() / 2);
    let is_lower = b.with_constant(Builder::ult, index, (first + lower.len()) as u64);
    match b.program.constant(is_lower) {
        Some(0) => choose(b, index, first + lower.len(), upper),
        Some(_) => choose(b, index, first, lower),
        None => {
            let (then, otherwise) = (choose(b, index, first, lower), choose(b, index, first + lower.len(), upper));
            b.select(is_lower, then, otherwise)
        }
    }
}
