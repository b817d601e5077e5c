//! Each kernel's module, written once in a process. A device remembers what it has compiled from it.
//!
//! The names of push constants start with `ops_`, since a replay sets a constant in every dispatch that has its name.

use std::any::{Any, TypeId};
use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::sync::{Mutex, PoisonError};

use spirv_core::{Module, Result};

/// For each function that writes modules, a map from its argument to what it wrote.
static WRITTEN: Mutex<BTreeMap<TypeId, Box<dyn Any + Send>>> = Mutex::new(BTreeMap::new());

/// The module that the function `write` makes of `variant`.
pub fn get<V, W>(write: W, variant: V) -> Result<Module>
where
    V: Copy + Eq + Hash + Send + 'static,
    W: FnOnce(V) -> Result<Module> + 'static,
{
    const { assert!(size_of::<W>() == 0, "a function is known by its type, so it must capture nothing") };
    let with_modules = |action: &dyn Fn(&mut HashMap<V, Module>) -> Option<Module>| {
        let mut written = WRITTEN.lock().unwrap_or_else(PoisonError::into_inner);
        let modules = written.entry(TypeId::of::<W>()).or_insert_with(|| Box::new(HashMap::<V, Module>::new()));
        modules.downcast_mut().and_then(action)
    };
    if let Some(module) = with_modules(&|modules| modules.get(&variant).cloned()) {
        return Ok(module);
    }
    let module = write(variant)?;
    with_modules(&|modules| modules.insert(variant, module.clone()));
    Ok(module)
}
