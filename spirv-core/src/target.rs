//! What a module is legalized for. Passes see this plain data, never a backend's or a vendor's name.

use std::ops::RangeInclusive;
use std::{fmt, str::FromStr};

use crate::{Error, FormatSupport, FormatUses, ScalarType, Workarounds};

/// The language that a target takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Flavour {
    /// Vulkan's SPIR-V: structured control flow, logical pointers, `GLSL.std.450`.
    Shader,
    /// OpenCL's and Level Zero's SPIR-V: physical pointers, arguments, `OpenCL.std`.
    Kernel,
    /// A `naga::Module`, which prints as WGSL. Needs the cargo feature `naga`.
    Wgsl,
    /// The module's meaning with no lowering, for the CPU device.
    Reference,
}

macro_rules! features {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// Something that a target may lack. A missing feature is emulated where that is exact, and refused where not.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Feature { $($(#[$doc])* $variant,)* }

        impl Feature {
            const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name that `--with`, `--without` and [`FromStr`] take.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
}

features! {
    /// 8-bit integer arithmetic. Emulated.
    Int8 = "int8",
    /// 16-bit integer arithmetic. Emulated.
    Int16 = "int16",
    /// 64-bit integer arithmetic. Emulated.
    Int64 = "int64",
    /// 16-bit float arithmetic. Emulated.
    Float16 = "float16",
    /// 64-bit float arithmetic. Emulated, slowly.
    Float64 = "float64",
    /// The type bfloat16. Emulated.
    BFloat16 = "bfloat16",
    /// The 8-bit floats E4M3 and E5M2. Emulated.
    Float8 = "float8",
    /// The execution mode `RoundingModeRTE` for 16-bit floats. Emulated.
    HalfRounding = "half-rounding",
    /// 8-bit access to storage and uniform buffers. Emulated.
    Storage8 = "storage8",
    /// 16-bit access to storage and uniform buffers. Emulated.
    Storage16 = "storage16",
    /// Carries, borrows and the high half of a product. Emulated.
    WideArithmetic = "wide-arithmetic",
    /// Dot products of four packed bytes. Emulated.
    DotProduct = "dot-product",
    /// Atomics on 64-bit integers in buffers.
    Int64Atomics = "int64-atomics",
    /// `Int64Atomics` reach workgroup memory too.
    WorkgroupInt64Atomics = "workgroup-int64-atomics",
    /// Atomic addition of 32-bit floats in buffers. Emulated.
    Float32AtomicAdd = "float32-atomic-add",
    /// `Float32AtomicAdd` reaches workgroup memory too. Emulated.
    WorkgroupFloat32AtomicAdd = "workgroup-float32-atomic-add",
    /// Basic, vote, ballot, shuffle and arithmetic subgroup operations.
    Subgroups = "subgroups",
    /// Clustered subgroup reductions. Emulated.
    SubgroupClustered = "subgroup-clustered",
    /// Quad subgroup operations. Emulated.
    SubgroupQuad = "subgroup-quad",
    /// Subgroup rotation. Emulated.
    SubgroupRotate = "subgroup-rotate",
    /// Subgroup operations on 8-, 16- and 64-bit types. Emulated.
    SubgroupExtendedTypes = "subgroup-extended-types",
    /// The execution mode `SubgroupUniformControlFlowKHR`. Emulated by `MaximalReconvergence`.
    SubgroupUniformControlFlow = "subgroup-uniform-control-flow",
    /// The execution mode `MaximallyReconvergesKHR`.
    MaximalReconvergence = "maximal-reconvergence",
    /// Execution modes that choose a rounding mode or the handling of denormals.
    FloatControls = "float-controls",
    /// The execution mode `SignedZeroInfNanPreserve`, for every float type that the target has. Emulated.
    SignedZeroInfNan = "signed-zero-inf-nan",
    /// Buffers can be declared coherent. WGSL's barriers need no such declaration, but naga's output does.
    CoherentBuffers = "coherent-buffers",
    /// The Vulkan memory model, with device scope. Emulated.
    VulkanMemoryModel = "vulkan-memory-model",
    /// Arrays of buffers, indexed by any value. Emulated.
    DescriptorArrays = "descriptor-arrays",
    /// The device itself drops accesses outside a bound range, as `robustBufferAccess2` does. Emulated, and in no
    /// preset target.
    RobustBuffers = "robust-buffers",
    /// Access through 64-bit buffer addresses.
    PhysicalAddresses = "physical-addresses",
    /// Cooperative matrices, of the shapes in [`Limits::matrix_shapes`]. Emulated.
    CooperativeMatrices = "cooperative-matrices",
    /// Images and samplers, in the formats of [`Target::formats`]. Emulated.
    Images = "images",
    /// Arrays of images and of samplers, indexed by any value. Emulated.
    ImageArrays = "image-arrays",
    /// Images that hold several cubes. Emulated.
    CubeArrays = "cube-arrays",
    /// Samplers that clamp to a border. Emulated.
    BorderColours = "border-colours",
    /// The device itself bounds accesses to images, as `robustImageAccess2` does. Emulated, and in no preset target.
    RobustImages = "robust-images",
    /// A fragment shader can demote an invocation to a helper. Emulated.
    Demote = "demote",
    /// Inputs and outputs of 16 bits. Emulated, by 32.
    InputOutput16 = "input-output16",
    /// The builtins `BaseVertex`, `BaseInstance` and `DrawIndex`. Emulated, by hidden constants.
    DrawParameters = "draw-parameters",
    /// The builtin `ClipDistance`.
    ClipDistances = "clip-distances",
    /// The builtin `CullDistance`.
    CullDistances = "cull-distances",
    /// The builtin `PrimitiveId`.
    PrimitiveIndex = "primitive-index",
    /// A second colour for the blender.
    DualSourceBlending = "dual-source-blending",
    /// A fragment shader can run once for each sample.
    SampleShading = "sample-shading",
    /// A vertex shader can write buffers and images.
    VertexStores = "vertex-stores",
    /// A fragment shader can.
    FragmentStores = "fragment-stores",
}

impl Feature {
    /// Those that only vertex and fragment shaders use.
    const OF_DRAWING: [Self; 10] = [
        Self::Demote,
        Self::InputOutput16,
        Self::DrawParameters,
        Self::ClipDistances,
        Self::CullDistances,
        Self::PrimitiveIndex,
        Self::DualSourceBlending,
        Self::SampleShading,
        Self::VertexStores,
        Self::FragmentStores,
    ];

    pub(crate) fn is_emulated(self) -> bool {
        use Feature::*;
        let of_devices = [Int64Atomics, FloatControls, PhysicalAddresses, CooperativeMatrices];
        let of_groups = [WorkgroupInt64Atomics, Subgroups, SubgroupUniformControlFlow, MaximalReconvergence];
        !of_devices.contains(&self) && !of_groups.contains(&self)
    }
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Feature {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Features::all().iter().find(|feature| feature.name().eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| Error::Argument(format!("unknown feature `{name}`; the features are {}", Features::all())))
    }
}

/// A set of [`Feature`]s.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Features(u64);

impl Features {
    /// Every feature.
    pub fn all() -> Self {
        Feature::ALL.iter().copied().collect()
    }

    /// Whether `feature` is in the set.
    pub fn contains(self, feature: Feature) -> bool {
        self.0 >> feature as u32 & 1 != 0
    }

    /// Adds `feature` if `present`, and removes it if not.
    pub fn set(&mut self, feature: Feature, present: bool) {
        self.0 = self.0 & !(1 << feature as u32) | u64::from(present) << feature as u32;
    }

    /// The features in the set.
    pub fn iter(self) -> impl Iterator<Item = Feature> {
        Feature::ALL.iter().copied().filter(move |&feature| self.contains(feature))
    }
}

impl FromIterator<Feature> for Features {
    fn from_iter<I: IntoIterator<Item = Feature>>(features: I) -> Self {
        Self(features.into_iter().fold(0, |bits, feature| bits | 1 << feature as u32))
    }
}

impl fmt::Debug for Features {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

impl fmt::Display for Features {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.iter().map(Feature::name).collect::<Vec<_>>().join(", "))
    }
}

/// One product `A × B + C` that the subgroups of a device compute natively.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MatrixShape {
    /// The rows of `A`, of `C` and of the result.
    pub m: u32,
    /// The columns of `B`, of `C` and of the result.
    pub n: u32,
    /// The columns of `A`, and the rows of `B`.
    pub k: u32,
    /// The components of `A`.
    pub a: ScalarType,
    /// The components of `B`.
    pub b: ScalarType,
    /// The components of `C`.
    pub c: ScalarType,
    /// The components of the result.
    pub result: ScalarType,
    /// Whether the addition of `C` saturates.
    pub saturating: bool,
}

/// A target's limits. The default sets none, except that a binding holds less than 4 GiB, and that subgroups have 4 to
/// 128 invocations.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Limits {
    /// Invocations in a workgroup, along each axis.
    pub workgroup_size: [u32; 3],
    /// Invocations in a workgroup, in all.
    pub workgroup_invocations: u32,
    /// Bytes of workgroup memory.
    pub workgroup_memory: u32,
    /// Workgroups in one native dispatch, along each axis. Larger dispatches are split.
    pub workgroup_count: [u32; 3],
    /// Bytes of native push constants. Larger blocks travel in a buffer.
    pub push_constant_size: u32,
    /// Storage buffers in one kernel.
    pub storage_buffers: u32,
    /// Uniform buffers in one kernel.
    pub uniform_buffers: u32,
    /// Storage and uniform buffers together in one kernel.
    pub buffers: u32,
    /// Images that are sampled or fetched from, in one kernel.
    pub sampled_images: u32,
    /// Storage images in one kernel.
    pub storage_images: u32,
    /// Samplers in one kernel.
    pub samplers: u32,
    /// Bytes in one storage binding.
    pub storage_binding_size: u32,
    /// Bytes in one uniform binding.
    pub uniform_binding_size: u32,
    /// What the start of a storage binding must be a multiple of.
    pub storage_alignment: u32,
    /// What the start of a uniform binding must be a multiple of.
    pub uniform_alignment: u32,
    /// Bytes in one buffer.
    pub buffer_size: u64,
    /// Levels of nested control flow. Deeper branches are flattened, and deeper loops refused.
    pub nesting: u32,
    /// The sizes of subgroup that a kernel can require, which are powers of two, added together.
    pub subgroup_sizes: u32,
    /// The sizes that subgroups may have if a kernel requires none.
    pub usual_subgroup_sizes: RangeInclusive<u32>,
    /// The products of cooperative matrices that are native, or `None` if all are. A kernel that takes another is emulated.
    pub matrix_shapes: Option<Vec<MatrixShape>>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            workgroup_size: [u32::MAX; 3],
            workgroup_invocations: u32::MAX,
            workgroup_memory: u32::MAX,
            workgroup_count: [u32::MAX; 3],
            push_constant_size: u32::MAX,
            storage_buffers: u32::MAX,
            uniform_buffers: u32::MAX,
            buffers: u32::MAX,
            sampled_images: u32::MAX,
            storage_images: u32::MAX,
            samplers: u32::MAX,
            storage_binding_size: u32::MAX,
            uniform_binding_size: u32::MAX,
            storage_alignment: 1,
            uniform_alignment: 1,
            buffer_size: u64::MAX,
            nesting: u32::MAX,
            subgroup_sizes: u32::MAX,
            usual_subgroup_sizes: 4..=128,
            matrix_shapes: None,
        }
    }
}

/// A language, a version, features and limits.
///
/// A device reports its own. The constructors are for legalizing ahead of time: they assume every optional feature
/// that the language can express, and no limit, except that [`Target::wgsl`] assumes only what browsers offer. None
/// assumes [`Feature::RobustBuffers`]: a device that lacks any other feature rejects the code, but one that lacks this
/// would run it unguarded.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Target {
    /// The language.
    pub flavour: Flavour,
    /// The highest SPIR-V version that may be written, as major and minor.
    pub spirv_version: (u8, u8),
    /// What the target can do natively.
    pub features: Features,
    /// What its own images can do with each format.
    pub formats: FormatSupport,
    /// What it can hold.
    pub limits: Limits,
    /// What its driver gets wrong.
    pub workarounds: Workarounds,
}

impl Target {
    fn new(flavour: Flavour, minor: u8, features: Features) -> Self {
        let mut limits = Limits::default();
        if matches!(flavour, Flavour::Shader | Flavour::Wgsl) {
            // These languages cannot ask for a size. Only a device can promise one.
            limits.subgroup_sizes = 0;
        }
        let workarounds = Workarounds::default();
        let formats = match flavour {
            Flavour::Shader => FormatSupport::from_fn(|_| FormatUses::all()),
            Flavour::Wgsl => FormatSupport::webgpu(),
            Flavour::Kernel | Flavour::Reference => FormatSupport::default(),
        };
        Self { flavour, spirv_version: (1, minor), features, formats, limits, workarounds }
    }

    fn vulkan(spirv_minor: u8) -> Self {
        Self::new(Flavour::Shader, spirv_minor, Features::all())
            .without(Feature::RobustBuffers)
            .without(Feature::RobustImages)
    }

    /// Vulkan 1.1, which takes SPIR-V 1.3.
    pub fn vulkan_1_1() -> Self {
        Self::vulkan(3)
    }

    /// Vulkan 1.2, which takes SPIR-V 1.5.
    pub fn vulkan_1_2() -> Self {
        Self::vulkan(5)
    }

    /// Vulkan 1.3, which takes SPIR-V 1.6.
    pub fn vulkan_1_3() -> Self {
        Self::vulkan(6)
    }

    /// Level Zero, which takes the Kernel flavour up to SPIR-V 1.4.
    pub fn level_zero() -> Self {
        use Feature::*;
        let features = [Int8, Int16, Int64, Float16, Float64, Storage8, Storage16, Int64Atomics, Subgroups];
        let features = features.into_iter().chain([WorkgroupInt64Atomics, SubgroupExtendedTypes, PhysicalAddresses]);
        let mut target = Self::new(Flavour::Kernel, 4, features.collect());
        // Code that is written ahead of time may meet any driver.
        target.workarounds.aborts_on_elect = true;
        target.workarounds.wrong_subgroup_products = true;
        target
    }

    /// WGSL as browsers take it, with its optional `f16`, `subgroups`, `clip_distances`, `primitive_index` and
    /// `dual_source_blending`.
    pub fn wgsl() -> Self {
        use Feature::*;
        // The last has no effect until `Int64Atomics` is added.
        let features = [Float16, Storage16, Subgroups, SubgroupQuad, Images, CubeArrays, WorkgroupInt64Atomics];
        let of_drawing = [ClipDistances, PrimitiveIndex, DualSourceBlending, SampleShading, FragmentStores];
        let mut target = Self::new(Flavour::Wgsl, 0, features.into_iter().chain(of_drawing).collect());
        target.limits.push_constant_size = 0;
        // Chromium allows 127 statements and pairs of braces, the function's own among them.
        target.limits.nesting = 62;
        // The most that naga takes. No device comes near it.
        target.limits.workgroup_invocations = 1 << 14;
        target
    }

    /// The module's meaning, as the CPU device takes it.
    pub(crate) fn reference() -> Self {
        let computing = Features::all().iter().filter(|feature| !Feature::OF_DRAWING.contains(feature));
        Self::new(Flavour::Reference, 6, computing.collect())
            .without(Feature::CooperativeMatrices)
            .without(Feature::Images)
    }

    /// The same target with `feature` added. The caller vouches that every device that runs the code has it.
    ///
    /// A feature that we cannot write in the target's language stays out, and so is emulated or refused as before.
    ///
    /// ```
    /// use spirv_core::{Feature, Target};
    /// assert!(Target::wgsl().with(Feature::Int64).features.contains(Feature::Int64));
    /// assert_eq!(Target::wgsl().with(Feature::RobustBuffers), Target::wgsl());
    /// ```
    #[must_use]
    pub fn with(mut self, feature: Feature) -> Self {
        use Feature::*;
        let can_write = match self.flavour {
            Flavour::Shader => true,
            Flavour::Kernel => Self::level_zero().has(feature),
            // naga's own extensions of WGSL, which wgpu takes.
            Flavour::Wgsl => {
                Self::wgsl().has(feature)
                    || [Int16, Int64, Float64, Int64Atomics, CoherentBuffers, VertexStores].contains(&feature)
            }
            Flavour::Reference => Self::reference().has(feature),
        };
        self.features.set(feature, can_write || self.has(feature));
        self
    }

    /// The same target with `feature` taken away.
    #[must_use]
    pub fn without(mut self, feature: Feature) -> Self {
        self.features.set(feature, false);
        self
    }

    pub(crate) fn has(&self, feature: Feature) -> bool {
        self.features.contains(feature)
    }
}

/// Parses `vulkan1.1`, `vulkan1.2`, `vulkan1.3`, `levelzero` or `wgsl`.
impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name.to_lowercase().as_str() {
            "vulkan1.1" => Ok(Self::vulkan_1_1()),
            "vulkan1.2" => Ok(Self::vulkan_1_2()),
            "vulkan1.3" => Ok(Self::vulkan_1_3()),
            "levelzero" => Ok(Self::level_zero()),
            "wgsl" => Ok(Self::wgsl()),
            _ => Err(Error::Argument(format!(
                "unknown target `{name}`; the targets are vulkan1.1, vulkan1.2, vulkan1.3, levelzero and wgsl"
            ))),
        }
    }
}
