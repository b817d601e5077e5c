//! Gives each location a type that the target has.
//!
//! Narrow numbers become 32 bits wide. WGSL has no components, so those of one location become one vector; it wants a
//! colour to have at least its attachment's channels, so each gets four; and it wants a vertex shader's output to be
//! declared exactly as the fragment shader's input, which is followed where the user has given it.
//!
//! ```text
//! a = input location 1 component 2    =>    whole = input location 1; a = whole.z
//! ```

use std::collections::BTreeMap;

use crate::ir::{Alu, Arena, Builder, Inst, Key, Op, Program, Rewrite, Scalar, SideTable, StageOp, Type, Value};
use crate::passes::{Context, emulate};
use crate::{Error, Feature, Flavour, Result, ScalarType, Semantic, Stage, Varying};

/// The varying that holds an older one, and the lane at which that starts.
type Moves<K> = SideTable<K, Option<(K, u8)>>;

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let (stage, is_wgsl) = (program.stage, cx.target.flavour == Flavour::Wgsl);
    let (old_inputs, old_outputs) = (program.interface.inputs.clone(), program.interface.outputs.clone());
    let input_moves = regroup(&mut program.interface.inputs, cx)?;
    let outputs = &mut program.interface.outputs;
    let output_moves = regroup(outputs, cx)?;
    if is_wgsl && stage == Stage::Fragment {
        complete_colours(outputs)?;
    }
    if is_wgsl && stage == Stage::Vertex {
        follow_fragment_inputs(outputs, &cx.drawing.fragment_inputs);
    }
    // The parts of one location are set one after another, at the end of the entry point.
    let mut gathered = SideTable::<_, Option<Value>>::default();
    let (mut remaining, mut count) = (SideTable::<_, usize>::default(), 0);
    for (whole, _) in old_outputs.keys().filter_map(|old| output_moves[old]) {
        remaining[whole] += 1;
    }
    let is_varying = |inst: &Inst| matches!(inst.op, Op::Stage(StageOp::Input { .. } | StageOp::Output { .. }));
    program.rewrite_if(is_varying, |b, _, inst| match inst.op {
        Op::Stage(StageOp::Input { input, element }) => {
            let Some((whole, first)) = input_moves[input] else { return Ok(Rewrite::Keep) };
            count += usize::from(b.program.interface.inputs[whole] != old_inputs[input]);
            let whole = b.input(whole, element);
            let lanes: Vec<Value> = (first..first + inst.ty.lanes()).map(|lane| b.extract(whole, lane)).collect();
            let part = b.construct(&lanes);
            Ok(Rewrite::Replace(resize(b, part, inst.ty.scalar(), false)))
        }
        Op::Stage(StageOp::Output { output, .. }) => {
            let Some((whole, first)) = output_moves[output] else { return Ok(Rewrite::Keep) };
            count += usize::from(b.program.interface.outputs[whole] != old_outputs[output]);
            let ty = Type::of_varying(&b.program.interface.outputs[whole]);
            let part = resize(b, inst.operand(), ty.scalar(), old_outputs[output].element.is_signed());
            let before = gathered[whole].unwrap_or_else(|| b.constant(ty, 0));
            let (mut lanes, part) = (b.lanes(before), b.lanes(part));
            for (lane, value) in lanes.iter_mut().skip(first.into()).zip(part) {
                *lane = value;
            }
            let value = *gathered[whole].insert(b.construct(&lanes));
            remaining[whole] = remaining[whole].saturating_sub(1);
            if remaining[whole] == 0 {
                b.output(whole, 0, value);
            }
            Ok(Rewrite::Remove)
        }
        _ => Ok(Rewrite::Keep),
    })?;
    cx.repaired("inputs and outputs widened or joined", count);
    Ok(())
}

fn resize(b: &mut Builder, value: Value, scalar: Scalar, signed: bool) -> Value {
    let conversion = match (scalar.is_float(), signed) {
        (true, _) => Alu::FConvert,
        (false, true) => Alu::SConvert,
        (false, false) => Alu::UConvert,
    };
    b.convert(conversion, value, scalar)
}

fn widened(element: ScalarType) -> ScalarType {
    match element {
        ScalarType::F16 => ScalarType::F32,
        ScalarType::I8 | ScalarType::I16 => ScalarType::I32,
        ScalarType::U8 | ScalarType::U16 => ScalarType::U32,
        wide => wide,
    }
}

/// Changes the varyings in place. In WGSL, the first of a location takes in the others.
fn regroup<K: Key>(all: &mut Arena<K, Varying>, cx: &Context) -> Result<Moves<K>> {
    let is_wgsl = cx.target.flavour == Flavour::Wgsl;
    let (mut moves, mut firsts) = (Moves::<K>::default(), BTreeMap::new());
    for key in all.keys() {
        let Semantic::Location { location, component, index } = all[key].semantic else { continue };
        let scalar = Type::of_varying(&all[key]).scalar();
        let is_native = cx.target.has(Feature::InputOutput16) && emulate::lacking(cx.target, scalar).is_none();
        if scalar.bits() == 8 || scalar.bits() == 16 && !is_native {
            all[key].element = widened(all[key].element);
            moves[key] = Some((key, 0));
        }
        if !is_wgsl {
            continue;
        }
        let part = all[key].clone();
        if part.used && scalar.bits() == 64 {
            return Err(Error::unsupported(part.describe(), "WGSL has no 64-bit inputs or outputs", None));
        }
        let first = *firsts.entry((location, index)).or_insert(key);
        all[key].used = false;
        let whole = &mut all[first];
        let kind = |it: &Varying| (it.element.is_float(), it.element.size(), it.interpolation, it.position);
        if kind(whole) != kind(&part) {
            let reason = "it shares its location with a value of another type or interpolation";
            return Err(Error::unsupported(part.describe(), reason, None));
        }
        whole.semantic = Semantic::Location { location, component: 0, index };
        whole.lanes = whole.lanes.max(component as u8 + part.lanes);
        whole.used |= part.used;
        moves[key] = Some((first, component as u8));
    }
    Ok(moves)
}

/// With two sources for the blender, WGSL wants both, of one type, and no other colour.
fn complete_colours<K: Key>(outputs: &mut Arena<K, Varying>) -> Result<()> {
    let colours: Vec<K> =
        outputs.keys().filter(|&key| outputs[key].used && outputs[key].location().is_some()).collect();
    for &key in &colours {
        outputs[key].lanes = 4;
    }
    let mut sources = colours.iter().map(|&key| &outputs[key]);
    let Some(second) = sources.find(|it| matches!(it.semantic, Semantic::Location { index: 1, .. })).cloned() else {
        return Ok(());
    };
    let is_odd = |colour: &&Varying| colour.location() != Some(0) || colour.element != second.element;
    if let Some(odd) = colours.iter().map(|&key| &outputs[key]).find(is_odd) {
        let reason = "with dual-source blending, WGSL has only two colours of one type, at location 0";
        return Err(Error::unsupported(odd.describe(), reason, None));
    }
    if colours.len() == 1 {
        outputs.push(Varying {
            name: None,
            semantic: Semantic::Location { location: 0, component: 0, index: 0 },
            ..second
        });
    }
    Ok(())
}

/// Declares each output as the fragment shader's code will declare its input. One that is missing is added, as zeros.
fn follow_fragment_inputs<K: Key>(outputs: &mut Arena<K, Varying>, inputs: &[Varying]) {
    let mut wanted = BTreeMap::<u32, Varying>::new();
    for input in inputs {
        let Semantic::Location { location, component, .. } = input.semantic else { continue };
        let semantic = Semantic::Location { location, component: 0, index: 0 };
        let whole =
            wanted.entry(location).or_insert(Varying { semantic, element: widened(input.element), ..input.clone() });
        whole.lanes = whole.lanes.max(component as u8 + input.lanes);
        whole.used |= input.used;
    }
    for key in outputs.keys() {
        let output = &mut outputs[key];
        let Some(input) = output.location().filter(|_| output.used).and_then(|at| wanted.remove(&at)) else { continue };
        if input.used && input.element.is_float() == output.element.is_float() {
            (output.element, output.lanes) = (input.element, input.lanes);
            (output.interpolation, output.position) = (input.interpolation, input.position);
        }
    }
    for input in wanted.into_values().filter(|input| input.used) {
        outputs.push(input);
    }
}
