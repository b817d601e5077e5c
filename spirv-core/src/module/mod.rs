//! A module as a user gave it.

#[cfg(feature = "naga")]
mod export;
#[cfg(feature = "naga")]
mod join;

use std::sync::Arc;

use spirv::{AddressingModel, Capability, ExecutionMode, ExecutionModel, FunctionControl, MemoryModel, Op};

use crate::abi::Variant;
use crate::front::Input;
#[cfg(feature = "naga")]
use crate::front::wgsl::{Unset, Wgsl};
use crate::spv::Binary;
use crate::spv::assembler::{Assembler, string};
use crate::{Legalized, Options, PassTrace, Reflection, Result, Stage, Target, pipeline};

/// A module of kernels, vertex shaders or fragment shaders: SPIR-V of either flavour, or WGSL. Cloning is cheap.
///
/// Making one checks only the framing of SPIR-V, or the syntax and types of WGSL. Its meaning is judged once
/// constants are known and dead code is gone, by [`Module::reflect`], [`Module::legalize`] or a device.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Module {
    content: Arc<Content>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Content {
    Spirv(Binary),
    #[cfg(feature = "naga")]
    Wgsl(Box<export::WgslModule>),
}

impl Module {
    fn new(binary: Binary) -> Self {
        Self { content: Arc::new(Content::Spirv(binary)) }
    }

    fn binary(&self) -> &Binary {
        match &*self.content {
            Content::Spirv(binary) => binary,
            #[cfg(feature = "naga")]
            Content::Wgsl(module) => module.binary(),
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
    /// An `override` is a specialization constant, under its `@id` or else the lowest free id.
    ///
    /// ```
    /// let module = spirv_core::Module::from_wgsl("@compute @workgroup_size(64) fn idle() {}")?;
    /// assert!(module.entry_points().eq(["idle"]));
    /// # Ok::<(), spirv_core::Error>(())
    /// ```
    #[cfg(feature = "naga")]
    pub fn from_wgsl(source: &str) -> Result<Self> {
        let module = export::WgslModule::new(Wgsl::parse(source)?);
        Ok(Self { content: Arc::new(Content::Wgsl(Box::new(module))) })
    }

    /// A module that does nothing, in workgroups of one, and can be legalized for every target. Building and
    /// launching it shows that a driver works, and nothing about real kernels.
    ///
    /// ```
    /// assert!(spirv_core::Module::placeholder().entry_points().eq(["placeholder"]));
    /// ```
    pub fn placeholder() -> Self {
        Self::from_words(single_function("placeholder", None)).expect("the placeholder is a whole module")
    }

    /// The module's words.
    ///
    /// Those of WGSL are written on first use: every entry point, legalized for Vulkan 1.1. Overrides have
    /// their defaults, or else 1. An entry point that is refused becomes one that no consumer accepts, and that names
    /// the cause; [`Module::legalize`] returns that cause as an error.
    pub fn words(&self) -> &[u32] {
        self.binary().words()
    }

    /// The source, if the module is WGSL.
    pub(crate) fn wgsl_text(&self) -> Option<&str> {
        match &*self.content {
            Content::Spirv(_) => None,
            #[cfg(feature = "naga")]
            Content::Wgsl(module) => Some(module.wgsl.text()),
        }
    }

    /// The module as the bytes of a little-endian `.spv` file.
    pub fn to_spirv(&self) -> Vec<u8> {
        self.words().iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    /// The module as text, with ids named after what they are. If its instructions are well formed, `spirv-as`
    /// assembles the text to the same ones.
    pub fn disassemble(&self) -> String {
        crate::spv::disassemble(self.binary())
    }

    /// The names of the compute, vertex and fragment entry points.
    pub fn entry_points(&self) -> impl Iterator<Item = &str> {
        self.stages().map(|(name, _)| name)
    }

    /// The same, each with its stage. Entry points of different stages may share a name.
    pub fn stages(&self) -> impl Iterator<Item = (&str, Stage)> {
        let names: Vec<(&str, Stage)> = match &*self.content {
            Content::Spirv(binary) => {
                binary.entry_points().map(|(entry, stage)| (entry.name.as_str(), stage)).collect()
            }
            #[cfg(feature = "naga")]
            Content::Wgsl(module) => module.wgsl.entry_points().collect(),
        };
        names.into_iter()
    }

    /// The interface of the entry point that `options` picks, with its constants applied.
    pub fn reflect(&self, options: &Options) -> Result<Reflection> {
        let input = match &*self.content {
            Content::Spirv(binary) => Input::Spirv(binary),
            #[cfg(feature = "naga")]
            Content::Wgsl(module) => Input::Wgsl(&module.wgsl, Unset::One),
        };
        pipeline::reflect(input, options)
    }

    /// Compiles one entry point into code that is valid for `target` and keeps the same-answer contract.
    ///
    /// The code keeps the module's sets and bindings wherever the target allows; [`Legalized::slots`] lists them.
    pub fn legalize(&self, target: &Target, options: &Options) -> Result<Legalized> {
        self.compile(target, options, None, &mut |_| {})
    }

    /// As [`Module::legalize`], and shows the program to `observer` after each pass, up to any that fails.
    ///
    /// ```
    /// use spirv_core::{Module, Options, Target};
    /// let mut text = String::new();
    /// Module::placeholder().legalize_traced(&Target::vulkan_1_3(), &Options::new(), |trace| {
    ///     if trace.pass() == "guard_bounds" {
    ///         text = trace.to_string();
    ///     }
    /// })?;
    /// assert!(text.starts_with("entry \"placeholder\""));
    /// # Ok::<(), spirv_core::Error>(())
    /// ```
    pub fn legalize_traced(
        &self,
        target: &Target,
        options: &Options,
        mut observer: impl FnMut(&PassTrace),
    ) -> Result<Legalized> {
        self.compile(target, options, None, &mut observer)
    }

    /// As [`Module::legalize`], for a device's own launcher: slots are numbered from zero, and the code may take
    /// hidden constants.
    #[cfg(feature = "runtime")]
    pub(crate) fn legalize_variant(&self, target: &Target, options: &Options, variant: &Variant) -> Result<Legalized> {
        self.compile(target, options, Some(variant), &mut |_| {})
    }

    fn compile(
        &self,
        target: &Target,
        options: &Options,
        launcher: Option<&Variant>,
        observer: pipeline::Observer,
    ) -> Result<Legalized> {
        let input = match &*self.content {
            Content::Spirv(binary) => Input::Spirv(binary),
            #[cfg(feature = "naga")]
            Content::Wgsl(module) => Input::Wgsl(&module.wgsl, Unset::Refused),
        };
        pipeline::legalize(input, target, options, launcher, observer)
    }
}

/// The words of a module with one entry point. It is empty, or holds one instruction of the named extended set.
fn single_function(name: &str, instruction_set: Option<&str>) -> Vec<u32> {
    let mut asm = Assembler::new(0);
    asm.require(Capability::Shader);
    let void = asm.ty(Op::TypeVoid, &[]);
    let signature = asm.ty(Op::TypeFunction, &[void]);
    let function = asm.emit(Op::Function, void, &[FunctionControl::NONE.bits(), signature]);
    let label = asm.id();
    asm.code.push(Op::Label, &[&[label]]);
    if let Some(set) = instruction_set {
        let set = asm.import(set);
        asm.emit(Op::ExtInst, void, &[set, 0]);
    }
    asm.code.push(Op::Return, &[]);
    asm.code.push(Op::FunctionEnd, &[]);
    asm.entry.push(Op::MemoryModel, &[&[AddressingModel::Logical as u32, MemoryModel::GLSL450 as u32]]);
    asm.entry.push(Op::EntryPoint, &[&[ExecutionModel::GLCompute as u32, function], &string(name)]);
    asm.entry.push(Op::ExecutionMode, &[&[function, ExecutionMode::LocalSize as u32, 1, 1, 1]]);
    asm.finish().expect("its names are short")
}
