//! The inputs and outputs of a vertex or a fragment shader, and the operations that only those stages have.
//!
//! Inputs and outputs are not memory. A reader gives each variable of the interface a private one, which it fills from
//! [`StageOp::Input`]s at the start or empties into [`StageOp::Output`]s at the end, so any pointer may reach it:
//!
//! ```text
//! %0: vec2<f32> = input location 0
//! ..
//! output the builtin Position, %7
//! ```

use super::arena::key;
use super::op::Effect;
use super::{Arena, Builder, Op, Program, Scalar, Type, Value};
use crate::{Stage, StageBuiltin, Varying};

key! {
    /// An index into [`Interface::inputs`].
    Input
}
key! {
    /// An index into [`Interface::outputs`].
    Output
}

#[derive(Clone, Debug, Default)]
pub struct Interface {
    /// A writer declares those that are [`Varying::used`].
    pub inputs: Arena<Input, Varying>,
    pub outputs: Arena<Output, Varying>,
    /// The module was written for a clip space in which Y points up, as WGSL's is.
    pub y_points_up: bool,
    /// The builtins that the application supplies among the push constants, each with its offset.
    pub draw_constants: Vec<(StageBuiltin, u32)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StageOp {
    /// The value of an input, or of an element of one that is an array.
    Input { input: Input, element: u8 },
    /// `[value]`: sets an output, or an element of one.
    Output { output: Output, element: u8 },
    /// An input at another point of its pixel. `[sample]` or `[offset]`, where the point needs one.
    Interpolate { input: Input, element: u8, at: Point },
    /// `[32-bit floats]`: their difference between neighbouring pixels. The whole quad must run it together.
    Derivative(Axis, Precision),
    /// Drops the fragment and ends the invocation, so a [`Stmt::Return`](super::Stmt::Return) follows. A driver may keep
    /// the invocation as a helper of its quad.
    Kill,
    /// The same, but the invocation is sure to end.
    Terminate,
    /// Drops the fragment. The invocation goes on as a helper, whose writes have no effect.
    Demote,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Point {
    Centroid,
    Sample,
    Offset,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Axis {
    X,
    Y,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Precision {
    /// Either of the others, as the driver likes.
    Any,
    /// One difference may serve the whole quad.
    Coarse,
    /// The difference within the invocation's own row or column.
    Fine,
}

impl StageOp {
    /// Its name, those of its operands, and its effect.
    pub(super) fn row(self) -> (&'static str, &'static [&'static str], Effect) {
        match self {
            Self::Input { .. } => ("input", &[], Effect::Pure),
            Self::Output { .. } => ("output", &["value"], Effect::Writes),
            Self::Interpolate { .. } => ("interpolate", &["at"], Effect::Reads),
            Self::Derivative(..) => ("derivative", &["value"], Effect::Reads),
            Self::Kill => ("kill", &[], Effect::Writes),
            Self::Terminate => ("terminate", &[], Effect::Writes),
            Self::Demote => ("demote", &[], Effect::Writes),
        }
    }

    pub(super) fn admits(self, program: &Program, ty: Type, types: &[Type]) -> bool {
        let Interface { inputs, outputs, .. } = &program.interface;
        let has = |varying: &Varying, element: u8, ty: Type| {
            ty == Type::of_varying(varying) && u32::from(element) < varying.length.unwrap_or(1)
        };
        match self {
            Self::Input { input, element } => types.is_empty() && has(&inputs[input], element, ty),
            Self::Output { output, element } => {
                ty == Type::Void && matches!(*types, [value] if has(&outputs[output], element, value))
            }
            _ if program.stage != Stage::Fragment => false,
            Self::Interpolate { input, element, at } => {
                let operands: &[Type] = match at {
                    Point::Centroid => &[],
                    Point::Sample => &[Type::I32],
                    Point::Offset => &[Type::Data(Scalar::F32, 2)],
                };
                types == operands && ty.scalar() == Scalar::F32 && has(&inputs[input], element, ty)
            }
            Self::Derivative(..) => ty.scalar() == Scalar::F32 && types == [ty],
            Self::Kill | Self::Terminate | Self::Demote => ty == Type::Void && types.is_empty(),
        }
    }

    /// What the printer shows besides its operands.
    pub(super) fn immediate(self, program: &Program) -> Option<String> {
        let Interface { inputs, outputs, .. } = &program.interface;
        let place = |varying: &Varying, element| match varying.length {
            Some(_) => format!("{}[{element}]", varying.semantic),
            None => varying.semantic.to_string(),
        };
        match self {
            Self::Input { input, element } => Some(place(&inputs[input], element)),
            Self::Output { output, element } => Some(place(&outputs[output], element)),
            Self::Interpolate { input, element, at } => Some(format!("{} at {at:?}", place(&inputs[input], element))),
            Self::Derivative(axis, precision) => Some(format!("{axis:?} {precision:?}")),
            Self::Kill | Self::Terminate | Self::Demote => None,
        }
    }
}

impl Type {
    /// The type of an input or an output, or of one of its elements.
    pub fn of_varying(varying: &Varying) -> Self {
        let scalar = Scalar::from(varying.element);
        Self::Data(scalar, varying.lanes)
    }
}

impl Program {
    /// Sets [`Varying::used`] on exactly the inputs that the code reads, or that decide how often it runs.
    pub fn mark_used_inputs(&mut self) {
        for input in self.interface.inputs.keys() {
            let varying = &mut self.interface.inputs[input];
            varying.used = varying.shades_samples();
        }
        for value in self.instructions() {
            if let Op::Stage(StageOp::Input { input, .. } | StageOp::Interpolate { input, .. }) = self[value].op {
                self.interface.inputs[input].used = true;
            }
        }
    }
}

impl Builder<'_> {
    pub fn input(&mut self, input: Input, element: u8) -> Value {
        let ty = Type::of_varying(&self.program.interface.inputs[input]);
        self.emit(Op::Stage(StageOp::Input { input, element }), ty, &[])
    }

    /// A builtin input, or its first element. It joins the interface if need be. Only the entry point may hold it.
    pub fn stage_input(&mut self, builtin: StageBuiltin) -> Value {
        let inputs = &mut self.program.interface.inputs;
        let known = inputs.keys().find(|&input| inputs[input].builtin() == Some(builtin));
        let input = known.unwrap_or_else(|| inputs.push(Varying::of_builtin(builtin)));
        self.input(input, 0)
    }

    pub fn output(&mut self, output: Output, element: u8, value: Value) {
        self.emit(Op::Stage(StageOp::Output { output, element }), Type::Void, &[value]);
    }

    pub fn derivative(&mut self, axis: Axis, precision: Precision, value: Value) -> Value {
        self.emit(Op::Stage(StageOp::Derivative(axis, precision)), self.ty(value), &[value])
    }

    /// `|dx| + |dy|`.
    pub fn derivative_width(&mut self, precision: Precision, value: Value) -> Value {
        let [x, y] = [Axis::X, Axis::Y].map(|axis| {
            let change = self.derivative(axis, precision, value);
            self.fabs(change)
        });
        self.fadd(x, y)
    }

    /// Emits [`StageOp::Kill`], [`StageOp::Terminate`] or [`StageOp::Demote`].
    pub fn discard(&mut self, op: StageOp) {
        self.emit(Op::Stage(op), Type::Void, &[]);
    }
}
