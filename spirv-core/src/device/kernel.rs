//! A module compiled for one device.

use std::fmt;
use std::sync::{Arc, Mutex};

use bytemuck::Pod;
use rustc_hash::FxHashMap;

use super::backend::RawKernel;
use super::queue::Queue;
use super::{Buffer, Dispatch, cache, lock};
use crate::abi::Variant;
use crate::{Error, Feature, Legalized, Module, Options, Reflection, Result, Target};

/// One entry point, compiled for one device. Cloning is cheap.
#[derive(Clone)]
pub struct Kernel {
    // Declared before the queue, so that it is freed before the device is.
    program: Arc<Program>,
    pub(super) queue: Arc<Queue>,
}

/// A module, and each variant of it that has been compiled.
pub(super) struct Program {
    module: Module,
    options: Options,
    /// The device's, less what the options take away.
    target: Target,
    default: Arc<Compiled>,
    others: Mutex<FxHashMap<(Variant, Constants), Arc<Compiled>>>,
}

/// How a kernel is given its block of constants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum Constants {
    /// Inside the command, where the device can take them so.
    #[default]
    Pushed,
    /// In a buffer, which can change after the command is recorded.
    InBuffer,
}

/// One variant of a kernel.
pub(super) struct Compiled {
    pub code: Legalized,
    pub raw: Arc<dyn RawKernel>,
}

impl Compiled {
    fn new(queue: &Queue, module: &Module, options: &Options, variant: &Variant, constants: Constants) -> Result<Self> {
        let _span = tracing::debug_span!("load", ?variant).entered();
        let mut target = queue.info().target.clone();
        if constants == Constants::InBuffer {
            target.limits.push_constant_size = 0;
        }
        let code = module.legalize_variant(&target, options, variant);
        if let Err(Error::Unsupported { missing: Some(feature), .. }) = code
            && matches!(feature, Feature::DescriptorArrays | Feature::ImageArrays | Feature::Images)
        {
            // What cannot be emulated cannot be bound either, and every device should say so in the same words.
            check_runnable(&module.reflect(options)?, options)?;
        }
        let code = code?;
        check_runnable(code.reflection(), options)?;
        let folder = lock(&queue.cache_folder).clone();
        let raw = match folder {
            Some(folder) => cache::load(queue.device(), &code, &folder)?,
            None => queue.device().load(&code, None)?,
        };
        Ok(Self { code, raw })
    }
}

/// Refuses what can be legalized but not run.
fn check_runnable(reflection: &Reflection, options: &Options) -> Result<()> {
    reflection.check_bindable()?;
    match &reflection.needs_trust {
        Some(reason) if !options.trusted => Err(Error::Argument(format!(
            "the kernel's memory accesses cannot be bounded ({reason}); it runs only with the unsafe `Options::trusted`"
        ))),
        _ => Ok(()),
    }
}

impl Program {
    pub fn load(queue: &Queue, module: &Module, options: &Options) -> Result<Arc<Self>> {
        let default = Arc::new(Compiled::new(queue, module, options, &Variant::default(), Constants::Pushed)?);
        let target = options.narrowed(&queue.info().target);
        Ok(Arc::new(Self {
            module: module.clone(),
            options: options.clone(),
            target,
            default,
            others: Mutex::default(),
        }))
    }
}

impl Kernel {
    pub(super) fn new(queue: &Arc<Queue>, program: Arc<Program>) -> Self {
        Self { program, queue: queue.clone() }
    }

    pub(super) fn is_from(&self, module: &Module, options: &Options) -> bool {
        let own = &self.program.options;
        // Equality takes 0.0 for -0.0, which their text tells apart.
        own == options && self.program.module == *module && format!("{:?}", own.spec) == format!("{:?}", options.spec)
    }

    pub(super) fn target(&self) -> &Target {
        &self.program.target
    }

    /// Compiles a variant if no dispatch has needed it yet.
    pub(super) fn variant(&self, variant: Variant, constants: Constants) -> Result<Arc<Compiled>> {
        let Program { module, options, default, others, .. } = &*self.program;
        let has_constants = self.reflection().push_constants.iter().any(|constant| constant.used);
        let key = (variant, if has_constants { constants } else { Constants::Pushed });
        if key == Default::default() {
            return Ok(default.clone());
        }
        if let Some(compiled) = lock(others).get(&key) {
            return Ok(compiled.clone());
        }
        let compiled = Arc::new(Compiled::new(&self.queue, module, options, &key.0, key.1)?);
        Ok(lock(others).entry(key).or_insert(compiled).clone())
    }

    /// The bindings and constants that the kernel takes.
    pub fn reflection(&self) -> &Reflection {
        self.legalized().reflection()
    }

    /// The code that the device was given, with the report of how it was made.
    pub fn legalized(&self) -> &Legalized {
        &self.program.default.code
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
