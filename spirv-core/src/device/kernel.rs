//! A module compiled for one device.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use bytemuck::Pod;
use rustc_hash::FxHashMap;

use super::backend::{Device, RawKernel};
use super::{Buffer, Dispatch};
use crate::abi::Variant;
use crate::{BindingKind, Error, Feature, Legalized, Module, Options, Reflection, Result};

/// One entry point, compiled for one device. Cloning is cheap.
#[derive(Clone)]
pub struct Kernel(Arc<Shared>);

struct Shared {
    device: Arc<dyn Device>,
    module: Module,
    options: Options,
    default: Arc<Compiled>,
    others: Mutex<FxHashMap<Variant, Arc<Compiled>>>,
}

/// One variant of a kernel.
pub(super) struct Compiled {
    pub code: Legalized,
    pub raw: Arc<dyn RawKernel>,
}

impl Compiled {
    fn new(device: &dyn Device, module: &Module, options: &Options, variant: &Variant) -> Result<Self> {
        let _span = tracing::debug_span!("load", ?variant).entered();
        let code = module.legalize_variant(&device.info().target, options, variant);
        if let Err(Error::Unsupported { missing: Some(Feature::DescriptorArrays), .. }) = code {
            // Only an array without a length cannot be emulated, and every device should say so in the same words.
            check_runnable(&module.reflect(options)?, options)?;
        }
        let code = code?;
        check_runnable(code.reflection(), options)?;
        Ok(Self { raw: device.load(&code)?, code })
    }
}

/// Refuses what can be legalized but not run.
fn check_runnable(reflection: &Reflection, options: &Options) -> Result<()> {
    for binding in reflection.bindings.iter().filter(|binding| binding.is_used()) {
        if binding.kind == BindingKind::Image {
            return Err(Error::unsupported(binding.label(), "devices bind buffers only", Some(Feature::Images)));
        }
        if binding.count.is_none() {
            return Err(Error::Argument(format!(
                "{} is an array without a length; give one with `Options::descriptor_count`",
                binding.label()
            )));
        }
    }
    match &reflection.needs_trust {
        Some(reason) if !options.trusted => Err(Error::Argument(format!(
            "the kernel's memory accesses cannot be bounded ({reason}); it runs only with the unsafe `Options::trusted`"
        ))),
        _ => Ok(()),
    }
}

impl Kernel {
    pub(super) fn load(device: &Arc<dyn Device>, module: &Module, options: &Options) -> Result<Self> {
        Ok(Self(Arc::new(Shared {
            default: Arc::new(Compiled::new(&**device, module, options, &Variant::default())?),
            device: device.clone(),
            module: module.clone(),
            options: options.clone(),
            others: Default::default(),
        })))
    }

    pub(super) fn is_from(&self, module: &Module, options: &Options) -> bool {
        let own = &self.0.options;
        // Equality takes 0.0 for -0.0, which their text tells apart.
        own == options && self.0.module == *module && format!("{:?}", own.spec) == format!("{:?}", options.spec)
    }

    pub(super) fn device(&self) -> &Arc<dyn Device> {
        &self.0.device
    }

    /// Compiles `variant` if no dispatch has needed it yet.
    pub(super) fn variant(&self, variant: &Variant) -> Result<Arc<Compiled>> {
        let Shared { device, module, options, default, others } = &*self.0;
        if *variant == Variant::default() {
            return Ok(default.clone());
        }
        let others = || others.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(compiled) = others().get(variant) {
            return Ok(compiled.clone());
        }
        let compiled = Arc::new(Compiled::new(&**device, module, options, variant)?);
        Ok(others().entry(variant.clone()).or_insert(compiled).clone())
    }

    /// The bindings and constants that the kernel takes.
    pub fn reflection(&self) -> &Reflection {
        self.legalized().reflection()
    }

    /// The code that the device was given, with the report of how it was made.
    pub fn legalized(&self) -> &Legalized {
        &self.0.default.code
    }

    /// Starts a dispatch with no arguments yet.
    pub fn dispatch(&self) -> Dispatch {
        Dispatch::new(self.clone())
    }

    /// Starts a dispatch with its first [`Dispatch::bind`].
    pub fn bind<T: Pod>(&self, name: impl ToString, buffer: &Buffer<T>) -> Dispatch {
        self.dispatch().bind(name, buffer)
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.reflection().entry_point).finish()
    }
}
