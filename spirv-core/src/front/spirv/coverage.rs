//! What the reader does with each decoration, execution mode, capability, memory operand and memory semantic.
//!
//! Nothing is dropped unread. The matches have no catch-all arm, so a grammar that has grown fails to compile until
//! its new entries are judged here. The two sets of flags are held to the grammar by a test.

use spirv::{Capability, Decoration, ExecutionMode};

use self::Treatment::{Enables, Harmless, Modelled, OfStage, Refused};
use super::index::Index;
use super::types::unsupported;
use crate::spv::Instruction;
use crate::{Error, Result, Stage};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Treatment {
    /// The IR holds what it says.
    Modelled,
    /// The IR holds it for an entry point of this stage, and any other is refused.
    OfStage(Stage),
    /// It only permits instructions, types or operands, each of which is judged where it is used.
    Enables,
    /// It is dropped, which is harmless for this reason.
    Harmless(&'static str),
    /// Whatever it applies to is refused, for this reason.
    Refused(&'static str),
}

fn decoration(decoration: Decoration) -> Treatment {
    use Decoration::*;
    match decoration {
        SpecId | Block | BufferBlock | RowMajor | ColMajor | ArrayStride | MatrixStride | CPacked | BuiltIn
        | Restrict | Aliased | Volatile | Coherent | SaturatedConversion | Binding | DescriptorSet | Offset
        | FuncParamAttr | FPRoundingMode | FPFastMathMode | LinkageAttributes | NoContraction => Modelled,
        RelaxedPrecision | Uniform | UniformId | Alignment | MaxByteOffset | AlignmentId | MaxByteOffsetId
        | NoSignedWrap | NoUnsignedWrap | RestrictPointer | AliasScopeINTEL | NoAliasINTEL => {
            Harmless("it permits a freedom that we do not take")
        }
        Constant | NonWritable | NonReadable | NonUniform => Harmless("we derive it from what the code does"),
        AliasedPointer => Harmless("every physical address is written as one that may alias"),
        GLSLShared | GLSLPacked => Harmless("the offsets and strides that the module must also give decide the layout"),
        NoPerspective | Flat | Centroid | Sample | Invariant | Location | Component | Index | XfbBuffer | XfbStride
        | PerVertexKHR => Modelled,
        Patch | Stream | InputAttachmentIndex | PassthroughNV | PerViewNV | PerTaskNV => {
            Harmless("it concerns the inputs and outputs of stages that are refused, or how an attachment is bound")
        }
        ExplicitInterpAMD | OverrideCoverageNV | ViewportRelativeNV | SecondaryViewportRelativeNV | PerPrimitiveEXT => {
            Refused("it changes an input or an output in a way that we do not model")
        }
        CounterBuffer | UserSemantic | UserTypeGOOGLE | HostAccessINTEL => Harmless("it is a note for tools"),
        ReferencedIndirectlyINTEL
        | StackCallINTEL
        | RegisterALTERA
        | MemoryALTERA
        | NumbanksALTERA
        | BankwidthALTERA
        | MaxPrivateCopiesALTERA
        | SinglepumpALTERA
        | DoublepumpALTERA
        | MaxReplicatesALTERA
        | SimpleDualPortALTERA
        | MergeALTERA
        | BankBitsALTERA
        | ForcePow2DepthALTERA
        | StridesizeALTERA
        | WordsizeALTERA
        | TrueDualPortALTERA
        | BurstCoalesceALTERA
        | CacheSizeALTERA
        | DontStaticallyCoalesceALTERA
        | PrefetchALTERA
        | StallEnableALTERA
        | FuseLoopsInFunctionALTERA
        | MathOpDSPModeALTERA
        | InitiationIntervalALTERA
        | MaxConcurrencyALTERA
        | PipelineEnableALTERA
        | BufferLocationALTERA
        | StallFreeALTERA
        | LatencyControlLabelALTERA
        | LatencyControlConstraintALTERA
        | MMHostInterfaceAddressWidthALTERA
        | MMHostInterfaceDataWidthALTERA
        | MMHostInterfaceLatencyALTERA
        | MMHostInterfaceReadWriteModeALTERA
        | MMHostInterfaceMaxBurstALTERA
        | MMHostInterfaceWaitRequestALTERA
        | StableKernelArgumentALTERA
        | ImplementInRegisterMapALTERA
        | CacheControlLoadINTEL
        | CacheControlStoreINTEL => Harmless("it tunes speed or area, and changes no result"),
        SaturatedToLargestFloat8NormalConversionEXT => Modelled,
        FunctionRoundingModeINTEL
        | FunctionDenormModeINTEL
        | FunctionFloatingPointModeINTEL
        | FPMaxErrorDecorationINTEL => {
            Refused("it changes how floats are computed in a way that no target can express")
        }
        ArrayStrideIdEXT
        | OffsetIdEXT
        | MemberOffsetNV
        | BankNV
        | GlobalVariableOffsetINTEL
        | SingleElementVectorINTEL => Refused("it lays memory out by a rule that we do not model"),
        WeightTextureQCOM
        | BlockMatchTextureQCOM
        | BlockMatchSamplerQCOM
        | NodeSharesPayloadLimitsWithAMDX
        | NodeMaxPayloadsAMDX
        | TrackFinishWritingAMDX
        | PayloadNodeNameAMDX
        | PayloadNodeBaseIndexAMDX
        | PayloadNodeSparseArrayAMDX
        | PayloadNodeArraySizeAMDX
        | PayloadDispatchIndirectAMDX
        | HitObjectShaderRecordBufferNV
        | HitObjectShaderRecordBufferEXT
        | BindlessSamplerNV
        | BindlessImageNV
        | BoundSamplerNV
        | BoundImageNV
        | SIMTCallINTEL
        | ClobberINTEL
        | SideEffectsINTEL
        | VectorComputeVariableINTEL
        | FuncParamIOKindINTEL
        | VectorComputeFunctionINTEL
        | IOPipeStorageALTERA
        | VectorComputeCallableFunctionINTEL
        | MediaBlockIOINTEL
        | ConduitKernelArgumentALTERA
        | RegisterMapKernelArgumentALTERA
        | InitModeALTERA
        | ConditionalINTEL => Refused("it belongs to a vendor's extension that we do not model"),
    }
}

fn execution_mode(mode: ExecutionMode) -> Treatment {
    use ExecutionMode::*;
    match mode {
        LocalSize
        | ContractionOff
        | LocalSizeId
        | SubgroupUniformControlFlowKHR
        | DenormPreserve
        | DenormFlushToZero
        | SignedZeroInfNanPreserve
        | RoundingModeRTE
        | RoundingModeRTZ
        | MaximallyReconvergesKHR
        | FPFastMathDefault => Modelled,
        LocalSizeHint
        | VecTypeHint
        | LocalSizeHintId
        | MaxWorkgroupSizeINTEL
        | MaxWorkDimINTEL
        | NoGlobalOffsetINTEL
        | NumSIMDWorkitemsINTEL
        | SchedulerTargetFmaxMhzINTEL
        | MaximumRegistersINTEL
        | MaximumRegistersIdINTEL
        | NamedMaximumRegistersINTEL => Harmless("it is a hint, or a promise that we do not rely on"),
        Shader64BitIndexingEXT => Harmless("no binding reaches 4 GiB, and indices of any width are exact"),
        SubgroupSize => Modelled,
        SubgroupsPerWorkgroup | SubgroupsPerWorkgroupId => {
            Refused("no device guarantees how a workgroup divides into subgroups")
        }
        RoundingModeRTPINTEL | RoundingModeRTNINTEL | FloatingPointModeALTINTEL | FloatingPointModeIEEEINTEL => {
            Refused("no target can round in that way")
        }
        Initializer | Finalizer => Refused("no device runs code when a module is loaded or unloaded"),
        NonCoherentTileAttachmentReadQCOM
        | TileShadingRateQCOM
        | CoalescingAMDX
        | IsApiEntryAMDX
        | MaxNodeRecursionAMDX
        | StaticNumWorkgroupsAMDX
        | ShaderIndexAMDX
        | MaxNumWorkgroupsAMDX
        | SharesInputWithAMDX
        | SharedLocalMemorySizeINTEL
        | StreamingInterfaceINTEL
        | RegisterMapInterfaceINTEL
        | NamedBarrierCountINTEL => Refused("it belongs to a vendor's extension that we do not model"),
        Invocations
        | SpacingEqual
        | SpacingFractionalEven
        | SpacingFractionalOdd
        | VertexOrderCw
        | VertexOrderCcw
        | PointMode
        | InputPoints
        | InputLines
        | InputLinesAdjacency
        | Triangles
        | InputTrianglesAdjacency
        | Quads
        | Isolines
        | OutputVertices
        | OutputPoints
        | OutputLineStrip
        | OutputTriangleStrip
        | NonCoherentColorAttachmentReadEXT
        | NonCoherentDepthAttachmentReadEXT
        | NonCoherentStencilAttachmentReadEXT
        | OutputLinesEXT
        | OutputPrimitivesEXT
        | DerivativeGroupQuadsKHR
        | DerivativeGroupLinearKHR
        | OutputTrianglesEXT => {
            Refused("it concerns another stage, derivatives in a kernel, or attachments that are read as tiles")
        }
        PixelCenterInteger | OriginLowerLeft => Refused("Vulkan and WebGPU count pixels from the top left corner"),
        Xfb => OfStage(Stage::Vertex),
        OriginUpperLeft
        | EarlyFragmentTests
        | DepthReplacing
        | DepthGreater
        | DepthLess
        | DepthUnchanged
        | PostDepthCoverage
        | EarlyAndLateFragmentTestsAMD
        | StencilRefReplacingEXT
        | StencilRefUnchangedFrontAMD
        | StencilRefGreaterFrontAMD
        | StencilRefLessFrontAMD
        | StencilRefUnchangedBackAMD
        | StencilRefGreaterBackAMD
        | StencilRefLessBackAMD
        | QuadDerivativesKHR
        | RequireFullQuadsKHR
        | PixelInterlockOrderedEXT
        | PixelInterlockUnorderedEXT
        | SampleInterlockOrderedEXT
        | SampleInterlockUnorderedEXT
        | ShadingRateInterlockOrderedEXT
        | ShadingRateInterlockUnorderedEXT => OfStage(Stage::Fragment),
    }
}

#[rustfmt::skip]
fn capability(capability: Capability) -> Treatment {
    use Capability::*;
    match capability {
        VulkanMemoryModel | VulkanMemoryModelDeviceScope | FloatControls2 => Modelled,
        FloatingPointModeINTEL | VectorComputeINTEL | FunctionFloatControlINTEL | SpecConditionalINTEL
        | FunctionVariantsINTEL => Refused("it changes what ordinary instructions mean"),
        Matrix | Shader | Geometry | Tessellation | Addresses | Linkage | Kernel | Vector16 | Float16Buffer
        | Float16 | Float64 | Int64 | Int64Atomics | ImageBasic | ImageReadWrite | ImageMipmap | Pipes | Groups
        | DeviceEnqueue | LiteralSampler | AtomicStorage | Int16 | TessellationPointSize | GeometryPointSize
        | ImageGatherExtended | StorageImageMultisample | UniformBufferArrayDynamicIndexing
        | SampledImageArrayDynamicIndexing | StorageBufferArrayDynamicIndexing | StorageImageArrayDynamicIndexing
        | ClipDistance | CullDistance | ImageCubeArray | SampleRateShading | ImageRect | SampledRect | GenericPointer
        | Int8 | InputAttachment | SparseResidency | MinLod | Sampled1D | Image1D | SampledCubeArray | SampledBuffer
        | ImageBuffer | ImageMSArray | StorageImageExtendedFormats | ImageQuery | DerivativeControl
        | InterpolationFunction | TransformFeedback | GeometryStreams | StorageImageReadWithoutFormat
        | StorageImageWriteWithoutFormat | MultiViewport | SubgroupDispatch | NamedBarrier | PipeStorage
        | GroupNonUniform | GroupNonUniformVote | GroupNonUniformArithmetic | GroupNonUniformBallot
        | GroupNonUniformShuffle | GroupNonUniformShuffleRelative | GroupNonUniformClustered | GroupNonUniformQuad
        | ShaderLayer | ShaderViewportIndex | UniformDecoration | CoreBuiltinsARM | TileImageColorReadAccessEXT
        | TileImageDepthReadAccessEXT | TileImageStencilReadAccessEXT | TensorsARM
        | StorageTensorArrayDynamicIndexingARM | StorageTensorArrayNonUniformIndexingARM | GraphARM
        | CooperativeMatrixLayoutsARM | Float8EXT | Float8CooperativeMatrixEXT | FragmentShadingRateKHR
        | SubgroupBallotKHR | DrawParameters | WorkgroupMemoryExplicitLayoutKHR
        | WorkgroupMemoryExplicitLayout8BitAccessKHR | WorkgroupMemoryExplicitLayout16BitAccessKHR | SubgroupVoteKHR
        | StorageBuffer16BitAccess | UniformAndStorageBuffer16BitAccess | StoragePushConstant16 | StorageInputOutput16
        | DeviceGroup | MultiView | VariablePointersStorageBuffer | VariablePointers | AtomicStorageOps
        | SampleMaskPostDepthCoverage | StorageBuffer8BitAccess | UniformAndStorageBuffer8BitAccess
        | StoragePushConstant8 | DenormPreserve | DenormFlushToZero | SignedZeroInfNanPreserve | RoundingModeRTE
        | RoundingModeRTZ | RayQueryProvisionalKHR | RayQueryKHR | UntypedPointersKHR
        | RayTraversalPrimitiveCullingKHR | RayTracingKHR | TextureSampleWeightedQCOM | TextureBoxFilterQCOM
        | TextureBlockMatchQCOM | TileShadingQCOM | CooperativeMatrixConversionQCOM | TextureBlockMatch2QCOM
        | Float16ImageAMD | ImageGatherBiasLodAMD | FragmentMaskAMD | StencilExportEXT | ImageReadWriteLodAMD
        | Int64ImageEXT | ShaderClockKHR | ShaderEnqueueAMDX | QuadControlKHR | Int4TypeINTEL
        | Int4CooperativeMatrixINTEL | BFloat16TypeKHR | BFloat16DotProductKHR | BFloat16CooperativeMatrixKHR
        | DescriptorHeapEXT | SampleMaskOverrideCoverageNV | GeometryShaderPassthroughNV | ShaderViewportIndexLayerEXT
        | ShaderViewportMaskNV | ShaderStereoViewNV | PerViewAttributesNV | FragmentFullyCoveredEXT | MeshShadingNV
        | ImageFootprintNV | MeshShadingEXT | FragmentBarycentricKHR | ComputeDerivativeGroupQuadsKHR
        | FragmentDensityEXT | GroupNonUniformPartitionedEXT | ShaderNonUniform | RuntimeDescriptorArray
        | InputAttachmentArrayDynamicIndexing | UniformTexelBufferArrayDynamicIndexing
        | StorageTexelBufferArrayDynamicIndexing | UniformBufferArrayNonUniformIndexing
        | SampledImageArrayNonUniformIndexing | StorageBufferArrayNonUniformIndexing
        | StorageImageArrayNonUniformIndexing | InputAttachmentArrayNonUniformIndexing
        | UniformTexelBufferArrayNonUniformIndexing | StorageTexelBufferArrayNonUniformIndexing
        | RayTracingPositionFetchKHR | RayTracingNV | RayTracingMotionBlurNV | PhysicalStorageBufferAddresses
        | ComputeDerivativeGroupLinearKHR | RayTracingProvisionalKHR | CooperativeMatrixNV
        | FragmentShaderSampleInterlockEXT | FragmentShaderShadingRateInterlockEXT | ShaderSMBuiltinsNV
        | FragmentShaderPixelInterlockEXT | DemoteToHelperInvocation | DisplacementMicromapNV
        | RayTracingOpacityMicromapEXT | ShaderInvocationReorderNV | ShaderInvocationReorderEXT | BindlessTextureNV
        | RayQueryPositionFetchKHR | CooperativeVectorNV | AtomicFloat16VectorNV | RayTracingDisplacementMicromapNV
        | RawAccessChainsNV | RayTracingSpheresGeometryNV | RayTracingLinearSweptSpheresGeometryNV
        | PushConstantBanksNV | LongVectorEXT | Shader64BitIndexingEXT | CooperativeMatrixReductionsNV
        | CooperativeMatrixConversionsNV | CooperativeMatrixPerElementOperationsNV
        | CooperativeMatrixTensorAddressingNV | CooperativeMatrixBlockLoadsNV | CooperativeVectorTrainingNV
        | RayTracingClusterAccelerationStructureNV | TensorAddressingNV | SubgroupShuffleINTEL
        | SubgroupBufferBlockIOINTEL | SubgroupImageBlockIOINTEL | SubgroupImageMediaBlockIOINTEL
        | RoundToInfinityINTEL | IntegerFunctions2INTEL | FunctionPointersINTEL | IndirectReferencesINTEL | AsmINTEL
        | AtomicFloat32MinMaxEXT | AtomicFloat64MinMaxEXT | AtomicFloat16MinMaxEXT | VectorAnyINTEL | ExpectAssumeKHR
        | SubgroupAvcMotionEstimationINTEL | SubgroupAvcMotionEstimationIntraINTEL
        | SubgroupAvcMotionEstimationChromaINTEL | VariableLengthArrayINTEL | FPGAMemoryAttributesALTERA
        | FPFastMathModeINTEL | ArbitraryPrecisionIntegersALTERA | ArbitraryPrecisionFloatingPointALTERA
        | UnstructuredLoopControlsINTEL | FPGALoopControlsALTERA | KernelAttributesINTEL | FPGAKernelAttributesINTEL
        | FPGAMemoryAccessesALTERA | FPGAClusterAttributesALTERA | LoopFuseALTERA | FPGADSPControlALTERA
        | MemoryAccessAliasingINTEL | FPGAInvocationPipeliningAttributesALTERA | FPGABufferLocationALTERA
        | ArbitraryPrecisionFixedPointALTERA | USMStorageClassesALTERA | RuntimeAlignedAttributeALTERA | IOPipesALTERA
        | BlockingPipesALTERA | FPGARegALTERA | DotProductInputAll | DotProductInput4x8Bit
        | DotProductInput4x8BitPacked | DotProduct | RayCullMaskKHR | CooperativeMatrixKHR | ReplicatedCompositesEXT
        | BitInstructions | GroupNonUniformRotateKHR | FMAKHR | AtomicFloat32AddEXT | AtomicFloat64AddEXT
        | LongCompositesINTEL | OptNoneEXT | AtomicFloat16AddEXT | DebugInfoModuleINTEL | BFloat16ConversionINTEL
        | SplitBarrierINTEL | ArithmeticFenceEXT | FPGAClusterAttributesV2ALTERA | FPGAKernelAttributesv2INTEL
        | TaskSequenceALTERA | FPMaxErrorINTEL | FPGALatencyControlALTERA | FPGAArgumentInterfacesALTERA
        | GlobalVariableHostAccessINTEL | GlobalVariableFPGADecorationsALTERA | SubgroupBufferPrefetchINTEL
        | Subgroup2DBlockIOINTEL | Subgroup2DBlockTransformINTEL | Subgroup2DBlockTransposeINTEL
        | SubgroupMatrixMultiplyAccumulateINTEL | TernaryBitwiseFunctionINTEL | UntypedVariableLengthArrayINTEL
        | GroupUniformArithmeticKHR | TensorFloat32RoundingINTEL | MaskedGatherScatterINTEL | CacheControlsINTEL
        | RegisterLimitsINTEL | BindlessImagesINTEL => Enables,
    }
}

pub fn refuses_decoration(kind: u32) -> bool {
    Decoration::from_u32(kind).is_none_or(|kind| matches!(decoration(kind), Refused(_)))
}

/// Refuses an id that carries a decoration which we cannot honour, on itself or on a member.
pub fn check_decorations(index: &Index, id: u32) -> Result<()> {
    let Some(&kind) = index.refused.get(&id) else { return Ok(()) };
    let (kind, reason) = match Decoration::from_u32(kind).map(|kind| (kind, decoration(kind))) {
        Some((kind, Refused(reason))) => (format!("{kind:?}"), reason),
        _ => (kind.to_string(), "it is newer than our grammar"),
    };
    let name = index.name(id).map_or_else(|| format!("%{id}"), |name| format!("`{name}`"));
    Err(Error::unsupported(format!("the decoration {kind} on {name}"), reason, None))
}

/// Says whether the mode is one of this stage alone.
pub fn check_execution_mode(inst: &Instruction, mode: ExecutionMode, stage: Stage) -> Result<bool> {
    match execution_mode(mode) {
        Refused(reason) => Err(unsupported(inst, &format!("it sets the execution mode {mode:?}, and {reason}"))),
        OfStage(own) if own != stage => {
            Err(unsupported(inst, &format!("it sets the execution mode {mode:?}, which only a {own} shader has")))
        }
        treatment => Ok(treatment == OfStage(stage)),
    }
}

pub fn check_capabilities(index: &Index) -> Result<()> {
    index.capabilities.iter().try_for_each(|&declared| match capability(declared) {
        Refused(reason) => Err(Error::unsupported(format!("the capability {declared:?}"), reason, None)),
        _ => Ok(()),
    })
}

#[cfg(test)]
mod tests {
    use spirv::{FunctionParameterAttribute, MemoryAccess as Access, MemorySemantics as Semantics};

    use super::*;

    const MEMORY_OPERANDS: [(Access, Treatment); 2] = [
        (
            (Access::VOLATILE.union(Access::ALIGNED).union(Access::NONTEMPORAL).union(Access::NON_PRIVATE_POINTER))
                .union(Access::MAKE_POINTER_AVAILABLE)
                .union(Access::MAKE_POINTER_VISIBLE),
            Modelled,
        ),
        (Access::ALIAS_SCOPE_INTEL_MASK.union(Access::NO_ALIAS_INTEL_MASK), Harmless("they only permit reordering")),
    ];

    const MEMORY_SEMANTICS: [(Semantics, Treatment); 4] = [
        (
            (Semantics::ACQUIRE.union(Semantics::RELEASE).union(Semantics::ACQUIRE_RELEASE))
                .union(Semantics::SEQUENTIALLY_CONSISTENT),
            Modelled,
        ),
        (
            (Semantics::UNIFORM_MEMORY.union(Semantics::CROSS_WORKGROUP_MEMORY).union(Semantics::WORKGROUP_MEMORY))
                .union(Semantics::IMAGE_MEMORY),
            Modelled,
        ),
        (Semantics::MAKE_AVAILABLE.union(Semantics::MAKE_VISIBLE).union(Semantics::VOLATILE), Modelled),
        (
            Semantics::SUBGROUP_MEMORY.union(Semantics::ATOMIC_COUNTER_MEMORY).union(Semantics::OUTPUT_MEMORY),
            Harmless("a compute kernel can declare no such memory"),
        ),
    ];

    #[test]
    fn every_memory_operand_and_semantic_is_judged() {
        assert_eq!(MEMORY_OPERANDS.into_iter().map(|row| row.0).collect::<Access>(), Access::all());
        assert_eq!(MEMORY_SEMANTICS.into_iter().map(|row| row.0).collect::<Semantics>(), Semantics::all());
    }

    #[test]
    fn every_parameter_attribute_is_judged() {
        use FunctionParameterAttribute::*;
        // The others are promises, or say how a narrow integer is passed, which inlining makes moot.
        let judged = [ByVal, NoAlias, Zext, Sext, Sret, NoCapture, NoWrite, NoReadWrite, RuntimeAlignedALTERA];
        let all = (0..1 << 16).filter_map(FunctionParameterAttribute::from_u32);
        assert_eq!(all.filter(|attribute| !judged.contains(attribute)).collect::<Vec<_>>(), []);
    }

    #[test]
    fn a_decoration_beyond_the_grammar_is_refused() {
        assert!(refuses_decoration(60_000) && !refuses_decoration(Decoration::Offset as u32));
    }
}
