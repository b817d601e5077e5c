//! The stages of a pipeline, and what passes into and out of a vertex or a fragment shader.

use std::{fmt, str::FromStr};

use crate::{Error, ScalarType};

/// What an entry point is for. Only a compute entry point can be loaded on a device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Stage {
    /// A kernel, of either flavour.
    #[default]
    Compute,
    /// A vertex shader.
    Vertex,
    /// A fragment shader.
    Fragment,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// Parses `compute`, `vertex` or `fragment`.
impl FromStr for Stage {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let is_named = |stage: &Self| stage.to_string().eq_ignore_ascii_case(name);
        let found = [Self::Compute, Self::Vertex, Self::Fragment].into_iter().find(is_named);
        found.ok_or_else(|| {
            Error::Argument(format!("unknown stage `{name}`; the stages are compute, vertex and fragment"))
        })
    }
}

impl Stage {
    /// The position of the entry point that a user means, among these. `stage` is that of each.
    ///
    /// Where the user names no stage, a kernel is preferred to the shaders beside it.
    pub(crate) fn pick(all: &[(&str, Self)], name: Option<&str>, stage: Option<Self>) -> Result<usize, Error> {
        let is_wanted =
            |entry: (&str, Self)| name.is_none_or(|it| it == entry.0) && stage.is_none_or(|it| it == entry.1);
        let mut wanted: Vec<usize> = (0..all.len()).filter(|&at| is_wanted(all[at])).collect();
        if wanted.iter().any(|&at| all[at].1 == Self::Compute) {
            wanted.retain(|&at| all[at].1 == Self::Compute);
        }
        let names = || {
            let describe = |&(name, stage): &(&str, Self)| match stage {
                Self::Compute => format!("`{name}`"),
                _ => format!("`{name}` ({stage})"),
            };
            all.iter().map(describe).collect::<Vec<_>>().join(", ")
        };
        match wanted[..] {
            [first, ..] if wanted.iter().all(|&at| all[at] == all[first]) => Ok(first),
            [_, ..] => Err(Error::Argument(format!("the module has several entry points; pick one of {}", names()))),
            [] => {
                let stage = stage.map(|stage| format!("{stage} ")).unwrap_or_default();
                let name = name.map(|name| format!(" `{name}`")).unwrap_or_default();
                Err(Error::Argument(format!("the module has no {stage}entry point{name}; it has {}", names())))
            }
        }
    }
}

/// One input or output of a vertex or a fragment shader: a scalar or a vector.
///
/// A block, an array or a matrix is listed as its members, elements or columns, each at its own location.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Varying {
    /// The way to it, such as `light.rays[1]`, where the module gives a name.
    pub name: Option<String>,
    /// What it is connected to.
    pub semantic: Semantic,
    /// The type of its scalars.
    pub element: ScalarType,
    /// How many scalars the vector has, or 1.
    pub lanes: u8,
    /// The length of a builtin that is an array, or of an input that has an element for each vertex.
    pub length: Option<u32>,
    /// How it is spread over a primitive. In Vulkan the fragment shader's word decides.
    pub interpolation: Interpolation,
    /// Where in the pixel it is evaluated.
    pub position: SamplePoint,
    /// Whether every shader that computes it in the same way must give the same bits.
    pub invariant: bool,
    /// Whether legalized code declares it. An input that nothing reads is left out, and need not be supplied.
    pub used: bool,
    pub(crate) capture: Option<Capture>,
}

impl Varying {
    pub(crate) fn new(name: Option<String>, semantic: Semantic, element: ScalarType, lanes: u8) -> Self {
        let (interpolation, position) = Default::default();
        Self {
            name,
            semantic,
            element,
            lanes,
            length: None,
            interpolation,
            position,
            invariant: false,
            used: false,
            capture: None,
        }
    }

    /// A builtin with its own type. One that is an array gets one element.
    pub(crate) fn of_builtin(builtin: StageBuiltin) -> Self {
        let row = builtin.row();
        let length = row.is_array.then_some(1);
        Self { length, ..Self::new(None, Semantic::Builtin(builtin), row.element, row.lanes) }
    }

    /// Its location, unless it is a builtin.
    pub fn location(&self) -> Option<u32> {
        if let Semantic::Location { location, .. } = self.semantic { Some(location) } else { None }
    }

    /// The builtin that it is, if it is one.
    pub fn builtin(&self) -> Option<StageBuiltin> {
        if let Semantic::Builtin(builtin) = self.semantic { Some(builtin) } else { None }
    }

    /// Whether to declare this input makes a fragment shader run once for each sample.
    pub(crate) fn shades_samples(&self) -> bool {
        self.position == SamplePoint::Sample
            || matches!(self.builtin(), Some(StageBuiltin::SampleId | StageBuiltin::SamplePosition))
    }

    /// How to refer to it in a message.
    pub(crate) fn describe(&self) -> String {
        match (&self.name, self.semantic) {
            (Some(name), Semantic::Location { .. }) => format!("`{name}` at {}", self.semantic),
            _ => self.semantic.to_string(),
        }
    }
}

/// Where transform feedback writes an output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Capture {
    pub buffer: u32,
    pub stride: u32,
    pub offset: u32,
}

/// What a [`Varying`] is connected to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Semantic {
    /// A vertex attribute, a value between the stages, or a colour attachment.
    #[non_exhaustive]
    Location {
        /// Its number.
        location: u32,
        /// The first of the location's four 32-bit components that it takes.
        component: u32,
        /// 1 for the second source of dual-source blending, and otherwise 0.
        index: u32,
    },
    /// The fixed functions of the pipeline.
    Builtin(StageBuiltin),
}

impl fmt::Display for Semantic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match *self {
            Self::Builtin(builtin) => format!("the builtin {builtin:?}"),
            Self::Location { location, component: 0, index: 0 } => format!("location {location}"),
            Self::Location { location, component, index: 0 } => format!("location {location} component {component}"),
            Self::Location { location, component: 0, index } => format!("location {location} index {index}"),
            Self::Location { location, component, index } => {
                format!("location {location} component {component} index {index}")
            }
        })
    }
}

/// How a fragment shader's input comes from the vertices of its primitive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Interpolation {
    /// Linearly in clip space.
    #[default]
    Perspective,
    /// Linearly on the screen: `NoPerspective`.
    Linear,
    /// It is the first vertex's.
    Flat,
    /// It is an array of the value at each vertex.
    PerVertex,
}

/// Where in a pixel an input is evaluated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SamplePoint {
    /// At its centre.
    #[default]
    Center,
    /// At a point that the primitive covers.
    Centroid,
    /// At each sample, for which the shader then runs once.
    Sample,
}

/// A builtin's type, and who may use it.
pub(crate) struct BuiltinRow {
    pub element: ScalarType,
    pub lanes: u8,
    pub is_array: bool,
    pub read_by: &'static [Stage],
    pub written_by: &'static [Stage],
}

macro_rules! builtins {
    ($($(#[$doc:meta])* $name:ident = $spirv:ident: $element:ident x $lanes:literal $($array:ident)?,
        in [$($reader:ident),*], out [$($writer:ident),*];)*) => {
        /// A builtin input or output of a vertex or a fragment shader. Each means what it does in Vulkan.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum StageBuiltin { $($(#[$doc])* $name,)* }

        impl StageBuiltin {
            pub(crate) fn row(self) -> BuiltinRow {
                match self {
                    $(Self::$name => BuiltinRow {
                        element: ScalarType::$element,
                        lanes: $lanes,
                        is_array: !stringify!($($array)?).is_empty(),
                        read_by: &[$(Stage::$reader),*],
                        written_by: &[$(Stage::$writer),*],
                    },)*
                }
            }

            pub(crate) fn to_spirv(self) -> spirv::BuiltIn {
                match self { $(Self::$name => spirv::BuiltIn::$spirv,)* }
            }

            pub(crate) fn from_spirv(builtin: spirv::BuiltIn) -> Option<Self> {
                match builtin { $(spirv::BuiltIn::$spirv => Some(Self::$name),)* _ => None }
            }
        }
    };
}

builtins! {
    /// The vertex in clip space.
    Position = Position: F32 x 4, in [], out [Vertex];
    /// A point's size in pixels.
    PointSize = PointSize: F32 x 1, in [], out [Vertex];
    /// The distance to each clipping plane.
    ClipDistance = ClipDistance: F32 x 1 array, in [Fragment], out [Vertex];
    /// The distance to each culling plane.
    CullDistance = CullDistance: F32 x 1 array, in [Fragment], out [Vertex];
    /// The vertex's number, which includes the base vertex.
    VertexIndex = VertexIndex: U32 x 1, in [Vertex], out [];
    /// The instance's number, which includes the base instance.
    InstanceIndex = InstanceIndex: U32 x 1, in [Vertex], out [];
    /// The draw's first vertex, or what an indexed draw adds to each index.
    BaseVertex = BaseVertex: U32 x 1, in [Vertex], out [];
    /// The draw's first instance.
    BaseInstance = BaseInstance: U32 x 1, in [Vertex], out [];
    /// The draw's number within a command that makes several.
    DrawIndex = DrawIndex: U32 x 1, in [Vertex], out [];
    /// The fragment's place in pixels from the top left corner, its depth, and 1 / w.
    FragCoord = FragCoord: F32 x 4, in [Fragment], out [];
    /// Whether the primitive faces the viewer.
    FrontFacing = FrontFacing: Bool x 1, in [Fragment], out [];
    /// The fragment's place within a point.
    PointCoord = PointCoord: F32 x 2, in [Fragment], out [];
    /// Whether the invocation runs only to give its neighbours derivatives.
    HelperInvocation = HelperInvocation: Bool x 1, in [Fragment], out [];
    /// The primitive's number.
    PrimitiveId = PrimitiveId: U32 x 1, in [Fragment], out [];
    /// The sample's number.
    SampleId = SampleId: U32 x 1, in [Fragment], out [];
    /// The sample's place within its pixel.
    SamplePosition = SamplePosition: F32 x 2, in [Fragment], out [];
    /// A bit for each sample that is covered.
    SampleMask = SampleMask: U32 x 1 array, in [Fragment], out [Fragment];
    /// The depth that replaces the fragment's own.
    FragDepth = FragDepth: F32 x 1, in [], out [Fragment];
    /// The reference value of the stencil test.
    FragStencilRef = FragStencilRefEXT: U32 x 1, in [], out [Fragment];
    /// The layer of the attachments.
    Layer = Layer: U32 x 1, in [Fragment], out [Vertex];
    /// The viewport's number.
    ViewportIndex = ViewportIndex: U32 x 1, in [Fragment], out [Vertex];
    /// The view's number, under multiview.
    ViewIndex = ViewIndex: U32 x 1, in [Vertex, Fragment], out [];
    /// The device's number within a group.
    DeviceIndex = DeviceIndex: U32 x 1, in [Vertex, Fragment], out [];
    /// The weight of each vertex, with perspective.
    BaryCoord = BaryCoordKHR: F32 x 3, in [Fragment], out [];
    /// The weight of each vertex, on the screen.
    BaryCoordNoPersp = BaryCoordNoPerspKHR: F32 x 3, in [Fragment], out [];
    /// The shading rate that a primitive asks for.
    PrimitiveShadingRate = PrimitiveShadingRateKHR: U32 x 1, in [], out [Vertex];
    /// The shading rate in force.
    ShadingRate = ShadingRateKHR: U32 x 1, in [Fragment], out [];
    /// The fragment's size in pixels, under a density map.
    FragSize = FragSizeEXT: U32 x 2, in [Fragment], out [];
    /// The most invocations that shade the fragment, under a density map.
    FragInvocationCount = FragInvocationCountEXT: U32 x 1, in [Fragment], out [];
    /// Whether the primitive covers the whole pixel, under conservative rasterization.
    FullyCovered = FullyCoveredEXT: Bool x 1, in [Fragment], out [];
}
