//! The choices that a user makes when a module is compiled.

use std::collections::BTreeMap;

use crate::{Feature, Features, Flavour, Format, Number, Reflection, Stage, Target, Varying};

/// How to compile a module: which entry point, with which constants.
///
/// ```
/// let options = spirv_core::Options::new().entry("reduce").spec(0, 256u32).spec(1, true);
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Options {
    pub(crate) entry: Option<String>,
    pub(crate) stage: Option<Stage>,
    pub(crate) drawing: Drawing,
    pub(crate) spec: BTreeMap<u32, Number>,
    pub(crate) local_size: Option<[u32; 3]>,
    pub(crate) local_memory: BTreeMap<String, u32>,
    pub(crate) descriptor_counts: BTreeMap<(u32, u32), u32>,
    pub(crate) image_formats: BTreeMap<String, Format>,
    pub(crate) without: Features,
    pub(crate) unchecked: bool,
    pub(crate) trusted: bool,
    /// The module itself finds out whether the driver cut its loops short, and says so in its results.
    pub(crate) detects_cut_loops: bool,
}

/// The choices that concern only vertex and fragment shaders.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Drawing {
    pub flip_y: Option<bool>,
    pub drops_point_size: bool,
    pub fragment_inputs: Vec<Varying>,
}

impl Options {
    /// The only entry point, default constants, and every guard on.
    pub fn new() -> Self {
        Self::default()
    }

    /// Picks the entry point. Needed only where a module has several.
    pub fn entry(mut self, name: impl Into<String>) -> Self {
        self.entry = Some(name.into());
        self
    }

    /// Picks the entry point of this stage. Needed only where a name, or the lack of one, leaves several.
    pub fn stage(mut self, stage: Stage) -> Self {
        self.stage = Some(stage);
        self
    }

    /// Says whether a vertex shader negates the Y of its position.
    ///
    /// In clip space, Y points down in Vulkan and up in WebGPU. By default Y is negated between the two languages, in
    /// either direction, so that the picture stays the same. Give `false` for SPIR-V that was written for a viewport of
    /// negative height, whose Y points up already.
    pub fn flip_y(mut self, flips: bool) -> Self {
        self.drawing.flip_y = Some(flips);
        self
    }

    /// Lets WGSL, whose points have no size, draw each as one pixel. `PointCoord` is then its centre.
    pub fn drop_point_size(mut self) -> Self {
        self.drawing.drops_point_size = true;
        self
    }

    /// Gives a vertex shader the fragment shader that it feeds.
    ///
    /// Vulkan lets the two differ in the interpolation or the length of a vector, and WebGPU does not. With this, WGSL's
    /// outputs are declared as those inputs are. A pair that agrees already needs none of it.
    pub fn feeds(mut self, fragment: &Reflection) -> Self {
        self.drawing.fragment_inputs = fragment.inputs.clone();
        self
    }

    /// Sets the specialization constant with this `SpecId`. An id that the module lacks is an error.
    pub fn spec(mut self, id: u32, value: impl Into<Number>) -> Self {
        self.spec.insert(id, value.into());
        self
    }

    /// Sets the workgroup size of a module that leaves it open, in place of 64 × 1 × 1, or that takes it from
    /// specialization constants. A size that contradicts the module is an error.
    pub fn local_size(mut self, size: [u32; 3]) -> Self {
        self.local_size = Some(size);
        self
    }

    /// Sets the bytes behind a Kernel module's `__local` pointer argument, given by its name or its number.
    /// Needed unless the code shows a small bound on the argument's indices.
    pub fn local_memory(mut self, argument: impl ToString, bytes: u32) -> Self {
        self.local_memory.insert(argument.to_string(), bytes);
        self
    }

    /// Sets the length of an array of buffers, images or samplers that the module declares without one.
    pub fn descriptor_count(mut self, set: u32, binding: u32, count: u32) -> Self {
        self.descriptor_counts.insert((set, binding), count);
        self
    }

    /// Gives the format of an image that the module declares without one. The image is given by its name, or as
    /// `set:binding`. Only [`Module::legalize`](crate::Module::legalize) can need this, as a device sees what is bound.
    pub fn image_format(mut self, image: impl ToString, format: Format) -> Self {
        self.image_formats.insert(image.to_string(), format);
        self
    }

    /// Compiles as if the target lacked `feature`, which forces its emulation or a refusal.
    pub fn without(mut self, feature: Feature) -> Self {
        self.without.set(feature, true);
        self
    }

    /// Lets a device run a kernel whose memory accesses we cannot bound: one that uses physical addresses, NVIDIA's
    /// tensor loads or another instruction that we pass through. All other guards stay.
    ///
    /// # Safety
    /// In every dispatch, each such access must lie inside a live buffer or variable.
    #[expect(unsafe_code, reason = "declares an obligation; there is no unsafe block")]
    pub unsafe fn trusted(mut self) -> Self {
        self.trusted = true;
        self
    }

    /// As [`Options::trusted`], and emits no guards: division by zero, oversized shifts and out-of-range conversions
    /// give whatever the device gives.
    ///
    /// # Safety
    /// In every dispatch, every access of the kernel must be in range.
    #[expect(unsafe_code, reason = "declares an obligation; there is no unsafe block")]
    pub unsafe fn unchecked(mut self) -> Self {
        self.trusted = true;
        self.unchecked = true;
        self
    }

    /// The target that code is compiled for: `target`, less what [`Options::without`] takes away.
    pub(crate) fn narrowed(&self, target: &Target) -> Target {
        // The reference defines what an emulation must give, so it needs none.
        let matters = |feature: &Feature| target.flavour != Flavour::Reference || !feature.is_emulated();
        self.without.iter().filter(matters).fold(target.clone(), Target::without)
    }
}
