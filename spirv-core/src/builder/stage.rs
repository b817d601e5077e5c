//! Vertex and fragment shaders: their entry points, inputs and outputs, derivatives and `discard`.

use spirv::{Capability, Decoration, ExecutionMode, Op as Spv, StorageClass};

use super::state::{State, literal};
use super::{Builder, Data, Float, IntoVal, Lanes, Operand, Type, Val, Value, Vec4, mistake, require};
use crate::{Interpolation, Result, SamplePoint, ScalarType, Semantic, Stage, StageBuiltin};

/// Where an input or an output lies, and how it is interpolated. A `u32` converts to that location.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Location {
    number: u32,
    component: u32,
    index: u32,
    interpolation: Interpolation,
    position: SamplePoint,
}

impl From<u32> for Location {
    fn from(number: u32) -> Self {
        Self::new(number)
    }
}

impl Location {
    /// The start of a location. Between the stages, floats are interpolated with perspective and integers are flat.
    pub fn new(number: u32) -> Self {
        let (interpolation, position) = Default::default();
        Self { number, component: 0, index: 0, interpolation, position }
    }

    /// From this one of the location's four components on.
    pub fn component(self, component: u32) -> Self {
        Self { component, ..self }
    }

    /// The second colour of dual-source blending.
    pub fn second_source(self) -> Self {
        Self { index: 1, ..self }
    }

    /// Interpolated in this way, at this point of the pixel.
    pub fn interpolated(self, interpolation: Interpolation, position: SamplePoint) -> Self {
        Self { interpolation, position, ..self }
    }

    fn semantic(self) -> Semantic {
        Semantic::Location { location: self.number, component: self.component, index: self.index }
    }
}

/// An input or an output of one entry point.
pub struct Port {
    pub variable: u32,
    class: StorageClass,
    semantic: Semantic,
    ty: u32,
}

impl Port {
    pub fn is_depth(&self) -> bool {
        self.semantic == Semantic::Builtin(StageBuiltin::FragDepth)
    }
}

/// The modes of a fragment shader with these ports.
pub fn fragment_modes(ports: &[Port]) -> impl Iterator<Item = ExecutionMode> {
    let replaces_depth = ports.iter().any(Port::is_depth);
    [ExecutionMode::OriginUpperLeft].into_iter().chain(replaces_depth.then_some(ExecutionMode::DepthReplacing))
}

impl State {
    /// The position and the stage of the entry point whose own body is being written.
    fn current_entry_point(&self) -> Option<(usize, Stage)> {
        let at = self.entry_points.iter().position(|entry| entry.id == self.function.signature.id)?;
        Some((at, self.entry_points[at].stage))
    }

    fn current_shader(&self) -> Result<(usize, Stage)> {
        self.current_entry_point().filter(|entry| entry.1 != Stage::Compute).ok_or_else(|| {
            mistake("only the entry point of a vertex or a fragment shader has inputs and outputs; pass their values")
        })
    }

    /// A function may be called from any stage, so there it is left to the compiler to judge.
    fn require_fragment(&self, what: &str) -> Result<()> {
        let is_allowed = self.current_entry_point().is_none_or(|entry| entry.1 == Stage::Fragment);
        require(is_allowed, || format!("only a fragment shader has {what}"))
    }

    /// The variable of an input or an output. It is declared on first use, with these decorations.
    fn port(&mut self, name: &str, port: Port, decorations: &[(Decoration, Option<u32>)]) -> Result<u32> {
        let (at, _) = self.current_shader()?;
        let Port { class, semantic, ty, .. } = port;
        if let Some(known) = self.entry_points[at].ports.iter().find(|it| (it.class, it.semantic) == (class, semantic))
        {
            return require(known.ty == ty, || format!("{semantic} has two types")).map(|()| known.variable);
        }
        let (name, pointer, variable) = (literal(name)?, self.asm.pointer(class, ty), self.id());
        self.asm.globals.push(Spv::Variable, &[&[pointer, variable, class as u32]]);
        self.asm.names.push(Spv::Name, &[&[variable], &name]);
        for (decoration, operand) in decorations {
            self.decorate(variable, *decoration, operand.as_slice());
        }
        self.entry_points[at].ports.push(Port { variable, ..port });
        Ok(variable)
    }
}

impl Builder {
    /// Starts the vertex shader `name`.
    ///
    /// ```
    /// use spirv_core::builder::{Builder, Vec2, Vec4};
    ///
    /// let b = Builder::vertex("main");
    /// let corner = b.input::<Vec2<f32>>("corner", 0);
    /// b.set_position(b.val::<Vec4<f32>>([corner.x(), corner.y(), b.constant(0.0), b.constant(1.0)]));
    /// b.output("uv", 0, corner * 0.5 + 0.5);
    /// b.finish()?;
    /// # Ok::<(), spirv_core::Error>(())
    /// ```
    #[track_caller]
    pub fn vertex(name: &str) -> Self {
        Self::starting(name, Stage::Vertex, [1; 3])
    }

    /// Starts the fragment shader `name`.
    #[track_caller]
    pub fn fragment(name: &str) -> Self {
        Self::starting(name, Stage::Fragment, [1; 3])
    }

    /// As [`Builder::entry_point`], for a vertex or a fragment shader.
    pub fn shader(&self, name: &str, stage: Stage, body: impl FnOnce() -> Result<()>) -> Result<()> {
        require(stage != Stage::Compute, || "a kernel has a workgroup size; use `entry_point`".into())?;
        self.write_entry_point(name, stage, [1; 3], body)
    }

    fn location_port(&self, name: &str, class: StorageClass, ty: Type<'_>, at: Location) -> Result<u32> {
        let (pointee, lanes) = (self.value_type(ty)?.id(), ty.lanes());
        let is_number = |&(scalar, _): &(ScalarType, u32)| scalar != ScalarType::Bool && scalar.size() > 1;
        let Some((scalar, lanes)) = lanes.filter(is_number) else {
            return Err(mistake(format!(
                "`{name}` is a {ty}; an input or an output is a number or a vector of 16 bits or more"
            )));
        };
        let mut state = self.state.borrow_mut();
        let (_, stage) = state.current_shader()?;
        let is_between = (class == StorageClass::Output) == (stage == Stage::Vertex);
        let words = lanes * (scalar.size() as u32).div_ceil(4);
        require(at.component <= 4u32.saturating_sub(words), || format!("`{name}` runs past the end of its location"))?;
        require(at.index == 0 || class == StorageClass::Output && !is_between, || format!("`{name}` is not a colour"))?;
        require(at.interpolation != Interpolation::PerVertex, || format!("`{name}` cannot be given for each vertex"))?;
        let is_flat = at.interpolation == Interpolation::Flat || !scalar.is_float() || scalar.size() == 8;
        let decorations = [
            (true, Decoration::Location, Some(at.number)),
            (at.component > 0, Decoration::Component, Some(at.component)),
            (at.index > 0, Decoration::Index, Some(at.index)),
            (is_between && is_flat, Decoration::Flat, None),
            (is_between && !is_flat && at.interpolation == Interpolation::Linear, Decoration::NoPerspective, None),
            (is_between && at.position == SamplePoint::Centroid, Decoration::Centroid, None),
            (is_between && at.position == SamplePoint::Sample, Decoration::Sample, None),
        ];
        if is_between && at.position == SamplePoint::Sample {
            state.asm.require(Capability::SampleRateShading);
        }
        if scalar.size() == 2 {
            state.asm.require(Capability::StorageInputOutput16);
        }
        let decorations: Vec<_> = decorations.into_iter().filter(|it| it.0).map(|it| (it.1, it.2)).collect();
        state.port(name, Port { variable: 0, class, semantic: at.semantic(), ty: pointee }, &decorations)
    }

    fn builtin_port(&self, builtin: StageBuiltin, class: StorageClass, ty: Type<'_>) -> Result<u32> {
        use StageBuiltin::*;
        let (row, pointee) = (builtin.row(), self.value_type(ty)?.id());
        let element = if row.is_array { ty.part(0)? } else { ty };
        let fits = element.lanes() == Some((row.element, row.lanes.into())) && ty.lanes().is_none() == row.is_array;
        require(fits, || format!("the builtin {builtin:?} cannot be a {ty}"))?;
        let mut state = self.state.borrow_mut();
        let (_, stage) = state.current_shader()?;
        let (stages, verb) =
            if class == StorageClass::Input { (row.read_by, "read") } else { (row.written_by, "write") };
        require(stages.contains(&stage), || format!("a {stage} shader cannot {verb} the builtin {builtin:?}"))?;
        state.asm.require(match builtin {
            Position | PointSize | VertexIndex | InstanceIndex | FragCoord | FrontFacing | PointCoord => {
                Capability::Shader
            }
            HelperInvocation | SampleMask | FragDepth => Capability::Shader,
            ClipDistance => Capability::ClipDistance,
            CullDistance => Capability::CullDistance,
            BaseVertex | BaseInstance | DrawIndex => Capability::DrawParameters,
            PrimitiveId => Capability::Geometry,
            SampleId | SamplePosition => Capability::SampleRateShading,
            _ => {
                return Err(mistake(format!("the builtin {builtin:?} belongs to an extension that the builder lacks")));
            }
        });
        let is_flat = class == StorageClass::Input && stage == Stage::Fragment && row.element == ScalarType::U32;
        let decorations = [(Decoration::BuiltIn, Some(builtin.to_spirv() as u32)), (Decoration::Flat, None)];
        let port = Port { variable: 0, class, semantic: Semantic::Builtin(builtin), ty: pointee };
        state.port(&format!("{builtin:?}"), port, &decorations[..1 + usize::from(is_flat)])
    }

    /// Reads the input at a location, whose type is known at run time.
    pub fn read_input<'b>(&'b self, name: &str, at: impl Into<Location>, ty: Type<'b>) -> Result<Value<'b>> {
        self.emit(Spv::Load, ty, &[self.location_port(name, StorageClass::Input, ty, at.into())?])
    }

    /// Writes the output at a location, whose type is known at run time. The last write counts.
    pub fn write_output(&self, name: &str, at: impl Into<Location>, value: Value<'_>) -> Result<()> {
        let operands = [self.location_port(name, StorageClass::Output, value.ty(), at.into())?, self.id_of(value)?];
        self.state.borrow_mut().effect(Spv::Store, &operands)
    }

    /// Reads a builtin of the stage, as its own type: a `u32`, a `bool`, or floats. Some are arrays of these.
    pub fn read_builtin<'b>(&'b self, builtin: StageBuiltin, ty: Type<'b>) -> Result<Value<'b>> {
        self.emit(Spv::Load, ty, &[self.builtin_port(builtin, StorageClass::Input, ty)?])
    }

    /// Writes a builtin of the stage.
    pub fn write_builtin(&self, builtin: StageBuiltin, value: Value<'_>) -> Result<()> {
        let operands = [self.builtin_port(builtin, StorageClass::Output, value.ty())?, self.id_of(value)?];
        self.state.borrow_mut().effect(Spv::Store, &operands)
    }

    #[track_caller]
    fn typed<'b, T>(&'b self, result: Result<Value<'b>>) -> Val<'b, T> {
        Val::wrap(self.keep(result).unwrap_or_else(|| self.poison()))
    }

    /// A vertex attribute, or what the vertex shader gave at this location.
    #[track_caller]
    pub fn input<T: Lanes>(&self, name: &str, at: impl Into<Location>) -> Val<'_, T> {
        self.typed(T::ty(self).and_then(|ty| self.read_input(name, at, ty)))
    }

    /// Sets a value for the fragment shader, or a colour.
    #[track_caller]
    pub fn output<'b, V: IntoVal<'b, Data: Lanes>>(&'b self, name: &str, at: impl Into<Location>, value: V) {
        self.keep(self.write_output(name, at, value.to_val(self).into()));
    }

    #[track_caller]
    fn typed_builtin<T: Data>(&self, builtin: StageBuiltin) -> Val<'_, T> {
        self.typed(T::ty(self).and_then(|ty| self.read_builtin(builtin, ty)))
    }

    /// The vertex's number, which includes the draw's base vertex.
    #[track_caller]
    pub fn vertex_index(&self) -> Val<'_, u32> {
        self.typed_builtin(StageBuiltin::VertexIndex)
    }

    /// The instance's number, which includes the draw's base instance.
    #[track_caller]
    pub fn instance_index(&self) -> Val<'_, u32> {
        self.typed_builtin(StageBuiltin::InstanceIndex)
    }

    /// The fragment's place in pixels from the top left corner, its depth, and 1 / w.
    #[track_caller]
    pub fn frag_coord(&self) -> Val<'_, Vec4<f32>> {
        self.typed_builtin(StageBuiltin::FragCoord)
    }

    /// Whether the primitive faces the viewer.
    #[track_caller]
    pub fn front_facing(&self) -> Val<'_, bool> {
        self.typed_builtin(StageBuiltin::FrontFacing)
    }

    /// Sets the vertex's place in Vulkan's clip space, where Y points down.
    #[track_caller]
    pub fn set_position<'b>(&'b self, position: impl Operand<'b, Vec4<f32>>) {
        self.keep(self.write_builtin(StageBuiltin::Position, position.to_val(self).into()));
    }

    /// Replaces the fragment's depth.
    #[track_caller]
    pub fn set_depth<'b>(&'b self, depth: impl Operand<'b, f32>) {
        self.keep(self.write_builtin(StageBuiltin::FragDepth, depth.to_val(self).into()));
    }

    /// Drops the fragment. The invocation goes on as a helper, so derivatives stay right and its writes have no effect.
    #[track_caller]
    pub fn discard(&self) {
        let mut state = self.state.borrow_mut();
        state.asm.require(Capability::DemoteToHelperInvocation);
        state.asm.extend("SPV_EXT_demote_to_helper_invocation", None);
        let written =
            state.require_fragment("`discard`").and_then(|()| state.effect(Spv::DemoteToHelperInvocation, &[]));
        drop(state);
        self.keep(written);
    }
}

impl Value<'_> {
    /// How these 32-bit floats change from one pixel to the next on the right. The whole quad must compute it together.
    pub fn ddx(self) -> Result<Self> {
        self.derivative(Spv::DPdx)
    }

    /// The same, downwards.
    pub fn ddy(self) -> Result<Self> {
        self.derivative(Spv::DPdy)
    }

    fn derivative(self, op: Spv) -> Result<Self> {
        let (b, ty) = (self.builder(), self.ty());
        require(matches!(ty.lanes(), Some((ScalarType::F32, _))), || format!("a {ty} has no derivative; use f32"))?;
        b.state.borrow().require_fragment("derivatives")?;
        b.emit(op, ty, &[b.id_of(self)?])
    }
}

impl<T: Float> Val<'_, T> {
    /// How these 32-bit floats change from one pixel to the next on the right. The whole quad must compute it together.
    #[track_caller]
    pub fn ddx(self) -> Self {
        self.builder().typed(Value::from(self).ddx())
    }

    /// The same, downwards.
    #[track_caller]
    pub fn ddy(self) -> Self {
        self.builder().typed(Value::from(self).ddy())
    }
}
