//! A SPIR-V module as a user gave it.

use std::sync::Arc;

use crate::front::spirv::Binary;
#[cfg(feature = "naga")]
use crate::front::wgsl::{self, Unset};
use crate::options::Variant;
use crate::{Legalized, Options, Reflection, Result, Target, passes};

/// A SPIR-V compute module of either flavour. Cloning is cheap.
///
/// Making one checks only its framing. Its meaning is judged once constants are known and dead code is gone, by
/// [`Module::reflect`], [`Module::legalize`] or a device.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Module {
    binary: Arc<Binary>,
    /// WGSL that has overrides, of which `binary` holds only the defaults.
    #[cfg(feature = "naga")]
    wgsl: Option<Arc<str>>,
}

impl Module {
    fn new(binary: Binary) -> Self {
        Self {
            binary: Arc::new(binary),
            #[cfg(feature = "naga")]
            wgsl: None,
        }
    }

    /// Reads SPIR-V 1.0 to 1.6 in either byte order.
    pub fn from_spirv(bytes: &[u8]) -> Result<Self> {
        Binary::from_bytes(bytes).map(Self::new)
    }

    /// As [`Module::from_spirv`], from words.
    pub fn from_words(words: impl Into<Vec<u32>>) -> Result<Self> {
        Binary::from_words(words.into()).map(Self::new)
    }

    /// Reads WGSL. Needs the cargo feature `naga`.
    ///
    /// An `override` is a specialization constant, under its `@id` or else the lowest free id. [`Module::words`] holds
    /// the defaults as plain constants, and 1 for an override that has none.
    ///
    /// ```
    /// let module = spirv_core::Module::from_wgsl("@compute @workgroup_size(64) fn idle() {}")?;
    /// assert!(module.entry_points().eq(["idle"]));
    /// # Ok::<(), spirv_core::Error>(())
    /// ```
    #[cfg(feature = "naga")]
    pub fn from_wgsl(source: &str) -> Result<Self> {
        let translation = wgsl::translate(source, &Options::new(), Unset::One)?;
        Ok(Self { binary: Arc::new(translation.binary), wgsl: translation.overridable.then(|| source.into()) })
    }

    /// A module that does nothing, in workgroups of one, and can be legalized for every target. Building and
    /// launching it shows that a driver works, and nothing about real kernels.
    ///
    /// ```
    /// assert!(spirv_core::Module::placeholder().entry_points().eq(["placeholder"]));
    /// ```
    pub fn placeholder() -> Self {
        let build = || {
            let mut b = rspirv::dr::Builder::new();
            b.set_version(1, 0);
            b.capability(spirv::Capability::Shader);
            b.memory_model(spirv::AddressingModel::Logical, spirv::MemoryModel::GLSL450);
            let void = b.type_void();
            let signature = b.type_function(void, []);
            let function = b.begin_function(void, None, spirv::FunctionControl::NONE, signature).ok()?;
            b.begin_block(None).and_then(|_| b.ret()).and_then(|()| b.end_function()).ok()?;
            b.entry_point(spirv::ExecutionModel::GLCompute, function, "placeholder", []);
            b.execution_mode(function, spirv::ExecutionMode::LocalSize, [1, 1, 1]);
            Self::from_words(rspirv::binary::Assemble::assemble(&b.module())).ok()
        };
        build().expect("the placeholder is a whole module")
    }

    /// The module's words.
    pub fn words(&self) -> &[u32] {
        self.binary.words()
    }

    /// The module as the bytes of a little-endian `.spv` file.
    pub fn to_spirv(&self) -> Vec<u8> {
        self.words().iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    /// The module as text, with ids named after what they are. If its instructions are well formed, `spirv-as`
    /// assembles the text to the same ones.
    pub fn disassemble(&self) -> String {
        crate::back::disassembly::disassemble(&self.binary)
    }

    /// The names of the compute entry points.
    pub fn entry_points(&self) -> impl Iterator<Item = &str> {
        self.binary.compute_entry_points().map(|entry| entry.name.as_str())
    }

    /// The interface of the entry point that `options` picks, with its constants applied.
    pub fn reflect(&self, options: &Options) -> Result<Reflection> {
        #[cfg(feature = "naga")]
        if let Some(source) = &self.wgsl {
            let translation = wgsl::translate(source, options, Unset::One)?;
            let reflection = passes::reflect(&translation.binary, &translation.options)?;
            return Ok(Reflection { spec_constants: translation.overrides, ..reflection });
        }
        passes::reflect(&self.binary, options)
    }

    /// Compiles one entry point into code that is valid for `target` and keeps the same-answer contract.
    ///
    /// The code keeps the module's sets and bindings wherever the target allows; [`Legalized::slots`] lists them.
    pub fn legalize(&self, target: &Target, options: &Options) -> Result<Legalized> {
        self.compile(target, options, None)
    }

    /// As [`Module::legalize`], for a device's own launcher: slots are numbered from zero, and the code may take
    /// hidden constants.
    pub(crate) fn legalize_variant(&self, target: &Target, options: &Options, variant: &Variant) -> Result<Legalized> {
        self.compile(target, options, Some(variant))
    }

    fn compile(&self, target: &Target, options: &Options, launcher: Option<&Variant>) -> Result<Legalized> {
        #[cfg(feature = "naga")]
        if let Some(source) = &self.wgsl {
            let translation = wgsl::translate(source, options, Unset::Refused)?;
            let mut code = passes::legalize(&translation.binary, target, &translation.options, launcher)?;
            code.reflection.spec_constants = translation.overrides;
            return Ok(code);
        }
        passes::legalize(&self.binary, target, options, launcher)
    }
}
