//! Overrides, the constant expressions that depend on them, and the sizes that those give.

use naga::{Handle, Override, ScalarKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::types::scalar_of;
use super::{Parts, Reader};
use crate::{Error, Number, Options, Result, ScalarType, SpecConstant, limits};

/// What becomes of an override that has neither a default nor a given value.
#[derive(Clone, Copy, PartialEq)]
pub enum Unset {
    /// It is 1, and so is any size that comes out impossible, so that the interface can be seen before the constants
    /// are chosen.
    One,
    /// Code that needs it is refused.
    Refused,
}

pub struct Overrides {
    /// The named ones, by id. Those without an `@id` take the lowest free ids.
    declared: Vec<(u32, Handle<Override>, ScalarType)>,
    /// The values that do not come from a default.
    chosen: FxHashMap<Handle<Override>, Number>,
    /// Whether one of those only stands in for a value that is still to be given.
    is_provisional: bool,
}

impl Overrides {
    pub fn new(module: &naga::Module, options: &Options, unset: Unset) -> Result<Self> {
        let mut named: Vec<_> = module.overrides.iter().filter(|(_, item)| item.name.is_some()).collect();
        named.sort_by_key(|&(handle, _)| module.overrides.get_span(handle).to_range().map(|range| range.start));
        let taken: FxHashSet<u32> = named.iter().filter_map(|(_, item)| item.id.map(u32::from)).collect();
        let mut free = (0..).filter(|id| !taken.contains(id));
        let mut overrides = Self { declared: Vec::new(), chosen: FxHashMap::default(), is_provisional: false };
        for (handle, item) in named {
            let id = item.id.map(u32::from).or_else(|| free.next());
            let Some((id, scalar)) = id.zip(module.types[item.ty].inner.scalar()) else { continue };
            let ty = scalar_of(scalar).declared(scalar.kind == ScalarKind::Sint);
            overrides.declared.push((id, handle, ty));
            if let Some(&value) = options.spec.get(&id) {
                overrides.chosen.insert(handle, value);
            } else if item.init.is_none() && unset == Unset::One {
                overrides.chosen.insert(handle, if ty == ScalarType::Bool { true.into() } else { 1.into() });
                overrides.is_provisional = true;
            }
        }
        overrides.declared.sort_by_key(|&(id, ..)| id);
        for (&id, value) in &options.spec {
            let Ok(at) = overrides.declared.binary_search_by_key(&id, |&(id, ..)| id) else {
                return Err(Error::Argument(format!("the module has no override with the id {id}")));
            };
            // A wrong value from the caller is an error even if nothing uses it.
            value.to_bits(overrides.declared[at].2)?;
        }
        Ok(overrides)
    }
}

impl Reader<'_, '_> {
    /// Reads every type, and evaluates every constant and override expression. Each follows those that it uses.
    pub fn read_constants(&mut self) -> Result<()> {
        let module = self.module;
        // No such expression has a type whose length is an override, so those can wait for their lengths.
        self.read_types();
        for (handle, _) in module.global_expressions.iter() {
            self.spend(1)?;
            self.begin(module.global_expressions.get_span(handle));
            let value = self.evaluate(handle).and_then(|value| self.parts_of(handle, value));
            self.constants.push(value);
        }
        self.read_types();
        Ok(())
    }

    /// The value of an expression of the module, outside any function.
    pub fn constant(&self, handle: super::Expr) -> Result<Parts> {
        let early = || Err(Error::internal("read", "a constant is used before it is evaluated"));
        self.constants.get(handle.index()).cloned().unwrap_or_else(early)
    }

    pub fn override_value(&mut self, handle: Handle<Override>) -> Result<Parts> {
        let item = &self.module.overrides[handle];
        match (self.overrides.chosen.get(&handle), item.init, self.module.types[item.ty].inner.scalar()) {
            (Some(value), _, Some(scalar)) => {
                let bits = value.to_bits(scalar_of(scalar).declared(scalar.kind == ScalarKind::Sint))?;
                Ok([self.b.constant(scalar_of(scalar).into(), bits)].into())
            }
            (_, Some(default), _) => self.constant(default),
            _ => {
                let name = item.name.as_deref().unwrap_or_default();
                Err(Error::Argument(format!("the override `{name}` has no default; give it a value")))
            }
        }
    }

    /// The overrides that have a value.
    pub fn spec_constants(&mut self) -> Vec<SpecConstant> {
        let in_force = self.overrides.declared.clone().into_iter().filter_map(|(id, handle, ty)| {
            let value = self.override_value(handle).ok()?;
            let value = Number::from_bits(self.b.program.constant(value[0])?, ty);
            Some(SpecConstant { id, name: self.module.overrides[handle].name.clone(), ty, value })
        });
        in_force.collect()
    }

    /// An override expression that must give a positive size. Sizes from 2^31 on are beyond every limit.
    pub fn size(&self, what: &str, value: &Parts) -> Result<u32> {
        let Some(bits) = self.b.program.constant(value[0]) else {
            return Err(Error::unsupported(what, "its expression cannot be evaluated before the kernel runs", None));
        };
        let size = self.b.ty(value[0]).scalar().signed(bits);
        match u32::try_from(size) {
            Ok(size @ 1..) => Ok(size),
            _ if self.overrides.is_provisional => Ok(1),
            _ => Err(Error::Argument(format!("{what} is {size} with these overrides, and must be positive"))),
        }
    }

    pub fn workgroup_size(&self, entry: &naga::EntryPoint) -> Result<[u32; 3]> {
        let mut size = entry.workgroup_size;
        for (axis, expression) in size.iter_mut().zip(entry.workgroup_size_overrides.unwrap_or_default()) {
            if let Some(expression) = expression {
                *axis = self.size("the workgroup size", &self.constant(expression)?)?;
            }
        }
        if let Some(given) = self.options.local_size.filter(|&given| given != size) {
            return Err(Error::Argument(format!("the module fixes its workgroup size at {size:?}, not {given:?}")));
        }
        let invocations = size.iter().fold(1usize, |product, &axis| product.saturating_mul(axis as usize));
        Error::check_limit("the number of invocations in a workgroup", invocations, limits::INVOCATIONS)?;
        Ok(size)
    }
}
