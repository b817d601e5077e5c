//! Sampling by the formula, over a buffer or over the target's own fetches.
//!
//! The formula is long, so for a GPU it becomes a function, which all operations of one form share.

use rustc_hash::FxHashMap;

use super::source::{KnownFormat, Source};
use super::table::Rows;
use super::views::{Need, Place, Views};
use crate::abi::TableEntryKind;
use crate::formulas::sampling::{Detail, Sampling};
use crate::ir::{
    Args, Builder, Func, Handle, ImageArgs, ImageKind, ImageOp, Inst, Local, LocalDecl, Op, Role, Stmt, Type, Value,
};
use crate::{AddressMode, Dimension, Error, Flavour, Result, Sampler};

/// An operation, its two places, and those of its other operands that are constants.
type Form = (ImageOp, [Place; 2], Vec<Option<Value>>);

#[derive(Clone)]
struct Routine {
    func: Func,
    /// For each operand that is no constant.
    parameters: Vec<Local>,
    result: Local,
}

#[derive(Default)]
pub struct Routines {
    known: FxHashMap<Form, Routine>,
    pub bodies: Vec<(Func, Vec<Stmt>)>,
}

#[derive(Clone, Copy)]
enum Settings {
    Literal(Sampler),
    InTable(Rows),
}

/// All that the formula needs besides the operands.
#[derive(Clone, Copy)]
struct Emulation {
    source: Source,
    /// As the module has it.
    dimension: Dimension,
    format: Option<KnownFormat>,
    settings: Settings,
}

impl Routines {
    pub fn sample(
        &mut self,
        b: &mut Builder,
        views: &mut Views,
        inst: &Inst,
        [image, sampler]: [Place; 2],
    ) -> Result<Value> {
        let (Op::Image(op), Some(Handle::Image(own))) = (inst.op, b.program[image.var].handle()) else {
            return Err(Error::internal("lower_images", "it samples no image"));
        };
        let source = views.source(b.program, image, Need::Texels)?;
        let settings = match (b.program[sampler.var].handle(), views.descriptor(b.program, sampler)) {
            (Some(Handle::Literal(sampler)), _) => Settings::Literal(sampler),
            (_, Some(at)) => Settings::InTable(views.table.entry(b.program, at, TableEntryKind::Sampler)),
            (_, None) => return Err(Error::internal("lower_images", "a sampler has no binding")),
        };
        let has_border =
            !matches!(settings, Settings::Literal(it) if !it.address_modes.contains(&AddressMode::ClampToBorder));
        let format = (has_border || op.uses().compares).then(|| views.format(b.program, image, &source)).flatten();
        let emulation = Emulation { source, dimension: own.dimension, format, settings };
        // The checker should name the instruction at fault, not the first one of its form.
        if views.target.flavour == Flavour::Reference {
            return Ok(emulation.emit(b, op, inst.ty, &inst.args));
        }

        let is_passed = |b: &Builder, arg: Value| b.ty(arg) != Type::Handle && !b.program[arg].op.is_constant();
        let constants = inst.args.iter().map(|&arg| b.program[arg].op.is_constant().then_some(arg)).collect();
        let routine = self.known.entry((op, [image, sampler], constants)).or_insert_with(|| {
            let func = b.program.declare_function(Some("sample".into()));
            let local = |b: &mut Builder, ty, name: &str, role| {
                b.program.locals.push(LocalDecl { ty, name: Some(name.into()), role })
            };
            let (mut parameters, result) = (Vec::new(), local(b, inst.ty, "texel", Role::Result(func)));
            let (body, ()) = b.nested(|b| {
                let mut operands = Args::new();
                for (name, arg) in ImageArgs::of(op, &inst.args).named() {
                    let parameter = is_passed(b, arg).then(|| local(b, b.ty(arg), name, Role::Parameter(func)));
                    operands.push(parameter.map_or(arg, |parameter| b.get(parameter)));
                    parameters.extend(parameter);
                }
                let texel = emulation.emit(b, op, inst.ty, &operands);
                b.set(result, texel);
            });
            self.bodies.push((func, body));
            Routine { func, parameters, result }
        });
        let passed: Args = inst.args.iter().copied().filter(|&arg| is_passed(b, arg)).collect();
        for (&parameter, arg) in routine.parameters.iter().zip(passed) {
            b.set(parameter, arg);
        }
        b.emit(Op::Call(routine.func), Type::Void, &[]);
        Ok(b.get(routine.result))
    }
}

impl Emulation {
    fn emit(&self, b: &mut Builder, op: ImageOp, ty: Type, operands: &[Value]) -> Value {
        let args = ImageArgs::of(op, operands);
        b.share(|e| {
            let expr = |value: Option<Value>| value.map(|value| e.expr(value));
            let [modes, min_level, max_level, _] = match self.settings {
                Settings::Literal(sampler) => sampler.words().map(|word| e.constant(Type::I32, word)),
                Settings::InTable(rows) => rows.read(e.constant(Type::I32, 0)),
            };
            let first_level = e.constant(Type::F32, 0.0);
            let detail = match (expr(args.gradient_x), expr(args.gradient_y)) {
                (Some(x), Some(y)) => Detail::Gradients([x, y]),
                _ => Detail::Level(expr(args.level).unwrap_or(first_level)),
            };
            let sampling = Sampling {
                kind: op.kind,
                image: &self.source,
                dimension: self.dimension,
                scalar: self.source.scalar,
                format: self.format.map(|format| format.describe(e)),
                sampler: [modes, min_level, max_level],
                coordinate: expr(args.coordinate).unwrap_or(first_level),
                layer: expr(args.layer),
                detail,
                min_level: expr(args.min_level),
                offset: expr(args.offset),
                reference: expr(args.reference),
            };
            let result = sampling.result();
            if op.kind == ImageKind::Sample && ty.lanes() == 1 { result.lane(0) } else { result }.value
        })
    }
}
