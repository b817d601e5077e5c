//! The other half of a pipeline, made to fit one shader. It is legalized apart from that shader, so the two must link.

use anyhow::Result;
use anyspv::builder::{Builder, Location, Op, Type, Value, Vec4};
use anyspv::{Options, Reflection, ScalarType, Semantic, StageBuiltin, Varying};

use super::{Source, data, lacks};
use crate::frame::SIZE;

/// The picture is the top left corner of this viewport, so a triangle can cover it without being clipped. A driver would
/// cut a clipped one in two, and the quads along that edge would have helpers.
pub const VIEWPORT: u32 = 4 * SIZE;
/// That triangle, and a smaller one with perspective that faces the other way.
const CORNERS: [[f32; 4]; 6] = [
    [-1.0, -1.0, 0.5, 1.0],
    [-1.0, 1.0, 0.5, 1.0],
    [1.0, -1.0, 0.5, 1.0],
    [-0.93, -0.95, 0.25, 1.0],
    [-1.08, -1.58, 1.5, 2.0],
    [-1.18, -0.83, 0.5, 1.5],
];
/// The colours that a vertex shader's outputs are spread over.
const COLOURS: usize = 4;

/// Where the partner declares the same varying.
fn location(varying: &Varying) -> Option<Location> {
    let Semantic::Location { location, component, .. } = varying.semantic else { return None };
    Some(Location::new(location).component(component).interpolated(varying.interpolation, varying.position))
}

fn ty<'b>(b: &'b Builder, varying: &Varying) -> Result<Type<'b>> {
    if varying.element.size() == 8 || varying.element.size() == 1 {
        return lacks("8- and 64-bit values between the stages");
    }
    let scalar = b.scalar_type(varying.element);
    Ok(if varying.lanes == 1 { scalar } else { scalar.vector(varying.lanes.into())? })
}

/// The element of `rows` for this vertex.
fn pick<'b>(b: &'b Builder, rows: &[Value<'b>]) -> Result<Value<'b>> {
    let table = b.declare_table("table", b.construct(rows[0].ty().array(rows.len() as u32)?, rows)?)?;
    Ok(table.at(b.vertex_index().into())?.load()?)
}

pub fn vertex_for(fragment: &Reflection) -> Result<Source> {
    let b = Builder::vertex("main");
    let corners = CORNERS.map(|corner| b.val::<Vec4<f32>>(corner).into());
    b.write_builtin(StageBuiltin::Position, pick(&b, &corners)?)?;
    for (number, input) in (0..).zip(&fragment.inputs) {
        let is_distance = matches!(input.builtin(), Some(StageBuiltin::ClipDistance | StageBuiltin::CullDistance));
        if input.location().is_none() && !is_distance {
            continue;
        }
        let (scalar, ty) = (b.scalar_type(input.element), ty(&b, input)?);
        let (ty, parts) = input.length.map_or((Ok(ty), input.lanes.into()), |length| (ty.array(length), length));
        let ty = ty?;
        let at_vertex = |vertex: u32| {
            let part = |lane| match data::number(input.element, [number, vertex, lane], false) {
                value if input.element.is_float() => b.literal(scalar, value),
                value => b.literal(scalar, value as u32),
            };
            let parts = (0..parts).map(part).collect::<Result<Vec<_>, _>>()?;
            if ty == scalar { Ok(parts[0]) } else { b.construct(ty, &parts) }
        };
        let value = pick(&b, &(0..CORNERS.len() as u32).map(at_vertex).collect::<Result<Vec<_>, _>>()?)?;
        match (location(input), input.builtin()) {
            (Some(location), _) => b.write_output("value", location, value)?,
            (_, builtin) => builtin.into_iter().try_for_each(|builtin| b.write_builtin(builtin, value))?,
        }
    }
    Source::new(b.finish()?, Options::new(), None)
}

/// Each scalar that the vertex shader gives is added to a channel, with a weight of its own.
pub fn fragment_for(vertex: &Reflection) -> Result<Source> {
    let b = Builder::fragment("main");
    let mut scalars = vec![Value::from(b.constant(1.0f32))];
    for output in &vertex.outputs {
        let Some(location) = location(output) else { continue };
        let value = b.read_input("value", location, ty(&b, output)?)?;
        for lane in 0..output.lanes.into() {
            let scalar = if output.lanes == 1 { value } else { value.part(lane)? };
            scalars.push(scalar.cast(b.scalar_type(ScalarType::F32))?);
        }
    }
    let mut channels = [Value::from(b.constant(0.0f32)); 4 * COLOURS];
    for (at, scalar) in scalars.into_iter().enumerate() {
        let (channel, weight) = (at % channels.len(), b.constant(1.0 + (at / channels.len()) as f32 / 4.0));
        channels[channel] = b.apply(Op::Add, &[channels[channel], b.apply(Op::Mul, &[scalar, weight.into()])?])?;
    }
    for (location, channels) in (0u32..).zip(channels.chunks(4)) {
        b.write_output("colour", location, b.construct(b.ty::<Vec4<f32>>()?, channels)?)?;
    }
    Source::new(b.finish()?, Options::new(), None)
}
