//! Loads a typed kernel with other options than its types were made for.

use crate::{Binding, Error, Gpu, Kernel, Module, Options, PushConstant, Reflection, Result};

/// As [`Gpu::load_with`], but refuses `options` if they lay any argument out otherwise than `generated_for` does. A
/// specialization constant does that when it sizes an array in a buffer.
pub fn load_compatible(gpu: &Gpu, module: &Module, generated_for: &Options, options: &Options) -> Result<Kernel> {
    let kernel = gpu.load_with(module, options)?;
    match first_difference(&module.reflect(generated_for)?, kernel.reflection()) {
        None => Ok(kernel),
        Some(what) => Err(Error::Argument(format!(
            "these options change {what}, for which types were generated; give them to `Generator::options` as well"
        ))),
    }
}

fn first_difference(generated: &Reflection, loaded: &Reflection) -> Option<String> {
    if (&generated.entry_point, generated.stage) != (&loaded.entry_point, loaded.stage) {
        return Some("the entry point".into());
    }
    let is_kept = |old: &Binding| match loaded.bindings.binary_search_by_key(&place(old), place) {
        Ok(index) => {
            let new = &loaded.bindings[index];
            !new.is_used() || (old.kind, old.count, old.image, &old.ty) == (new.kind, new.count, new.image, &new.ty)
        }
        Err(_) => false,
    };
    if let Some(binding) = generated.bindings.iter().find(|binding| binding.is_used() && !is_kept(binding)) {
        return Some(format!("the type of {}", binding.label()));
    }
    let is_typed = generated.push_constants.iter().any(|constant| constant.used);
    let layout = |constant: &PushConstant| (constant.offset, constant.ty.clone());
    let is_kept = generated.push_constants.iter().map(layout).eq(loaded.push_constants.iter().map(layout));
    (is_typed && !is_kept).then(|| "the layout of the push constants".into())
}

fn place(binding: &Binding) -> (u32, u32) {
    (binding.set, binding.binding)
}
