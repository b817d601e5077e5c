//! Fits each operation on an image to the target, and guards it. Needs `resolve_handles` and `reflect`.
//!
//! What the target lacks is emulated at the least depth that serves:
//!
//! | It lacks | Then |
//! |---|---|
//! | Arrays of images | Each element is a binding, and an index is a branch |
//! | A sampler's setting, or a way to sample | The formula runs over its fetches, with the settings in a table |
//! | The format, the access, or images | The texels lie in a buffer, which the table describes |
//!
//! Afterwards no access leaves its image, unless the device itself sees to that.
//!
//! ```text
//! x = read(image, p)    =>    x = all(p < size(image)) ? read(image, min(p, size(image) - 1)) : 0
//! ```

use rustc_hash::FxHashMap;
use spirv::MemorySemantics as Semantics;

use super::quads;
use super::sample::Routines;
use super::source::{Backing, Source};
use super::views::{Element, Need, Place, Views};
use crate::formulas::sampling::Texels;
use crate::formulas::{Emitter, Expr, texel};
use crate::ir::{
    Alu, Builder, Handle, ImageKind, Inst, Op, Program, Rewrite, Scalar, Specials, Stmt, Type, Value, Var,
    repair_scopes,
};
use crate::passes::Context;
use crate::{Dimension, Error, Feature, Flavour, ImageClass, ImageType, Result, Stage, StageBuiltin, limits};

/// Beyond the layers and slices, and beyond the levels, of any device's images.
const PAST_EVERY_LAYER: u32 = i16::MAX as u32;
const PAST_EVERY_LEVEL: u32 = 31;

struct Lowering<'a> {
    views: Views<'a>,
    routines: Routines,
    guards: bool,
    /// Where the fragment lies, if input attachments become plain images.
    pixel: Option<Value>,
    stays_array: FxHashMap<Var, bool>,
    /// The variables that are written, whether they are images or stand in for one.
    written: Vec<Var>,
    sampled_by_formula: usize,
    guarded: usize,
}

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let reflection = cx.take_reflection()?;
    let (table, declared, routines, stays_array, written) = Default::default();
    let (target, launcher, bindings, formats) =
        (cx.target, cx.launcher, &reflection.bindings[..], &cx.image_formats[..]);
    let views = Views { target, launcher, bindings, formats, table, declared };
    let is_attachment = |var: &Var| {
        matches!(program[*var].handle(), Some(Handle::Image(ImageType { class: ImageClass::Attachment(_), .. })))
    };
    let attachment = program.used_variables().into_iter().find(is_attachment);
    if let Some(var) = attachment.filter(|_| program.stage != Stage::Fragment) {
        return Err(Error::unsupported(program[var].describe(), "only a fragment shader has input attachments", None));
    }
    let pixel = attachment.filter(|_| !views.keeps_interface() || !target.has(Feature::Images)).map(|_| {
        program.prepend(|b| {
            let centre = b.stage_input(StageBuiltin::FragCoord);
            let centre = b.lanes(centre);
            let centre = b.construct(&centre[..2]);
            b.convert(Alu::ConvertFToU, centre, Scalar::I32)
        })
    });
    let mut lowering =
        Lowering { views, routines, pixel, guards: cx.guards, stays_array, written, sampled_by_formula: 0, guarded: 0 };
    program.rewrite(|b, value, inst| match inst.op {
        Op::Image(_) => lowering.operation(b, value, inst).map(Rewrite::Replace),
        Op::Opaque(_) if launcher.is_some() && inst.args.iter().any(|&arg| b.ty(arg) == Type::Handle) => {
            Err(b.program.refuse(value, "no device runs this instruction on an image; it can only be legalized"))
        }
        _ => Ok(Rewrite::Keep),
    })?;

    let Lowering { views, routines, written, sampled_by_formula, guarded, .. } = lowering;
    program.define_leaf_functions(routines.bodies);
    if pixel.is_some() && program.has_functions() {
        repair_scopes(program);
    }
    order_memory(program, target.flavour == Flavour::Shader && target.has(Feature::VulkanMemoryModel), &written);
    let in_buffers = views.declared.keys().filter(|key| key.2.is_none()).count();
    if let Some((var, entries)) = views.table.finish(program) {
        (cx.image_table, cx.layout.image_table) = (Some(var), entries);
    }
    if target.flavour != Flavour::Reference {
        cx.changed("images kept in a buffer", in_buffers);
        cx.changed("samples computed without the target's samplers", sampled_by_formula);
        cx.changed("accesses to images put under a bounds test", guarded);
    }
    cx.reflection = Some(reflection);
    Ok(())
}

impl Lowering<'_> {
    /// Splits the arrays that must be split.
    fn operation(&mut self, b: &mut Builder, value: Value, inst: &Inst) -> Result<Value> {
        (b.exact, b.specials) = (false, Specials::Contract);
        let Some((op, args)) = inst.as_image() else { return Ok(value) };
        let mut exists = b.bool(true);
        let image = self.place(b, args.image, &mut exists)?;
        let is_combined = args.sampler.is_some_and(|sampler| b.program[sampler].op == b.program[args.image].op);
        let sampler = match args.sampler.filter(|_| !is_combined) {
            Some(sampler) => self.place(b, sampler, &mut exists)?,
            None => image,
        };
        let places = [image, sampler];
        let is_native = args.sampler.is_none() || self.views.samples_natively(b.program, op.kind, &args, places);
        // Which elements are emulated may differ, so an array of images and one of samplers are split together.
        let mut stays = |place: Place| {
            let can_stay = || self.views.can_stay_array(b.program, place.var);
            place.element == Element::Only || *self.stays_array.entry(place.var).or_insert_with(can_stay)
        };
        let must_split = !(is_native && stays(image) && stays(sampler));
        let is_chosen =
            |place: &Place| matches!(place.element, Element::At(index) if b.program.constant(index).is_none());
        let inst = &match must_split && places.iter().any(is_chosen) {
            _ if !is_native => quads::with_gradients(b, inst),
            true => quads::for_choice(b, inst),
            false => inst.clone(),
        };

        // A read takes the last element instead of one that does not exist, but a write must not.
        let allowed = if op.access().write { exists } else { b.bool(true) };
        let mut outcome = Ok(value);
        let result = b.only_if(allowed, inst.ty, |b| {
            let lower = if must_split { Self::split } else { Self::single };
            outcome = lower(self, b, (value, inst), places);
            outcome.clone().unwrap_or_else(|_| b.constant(inst.ty, 0))
        });
        outcome.map(|_| result)
    }

    /// Also clamps an index, and notes in `exists` whether it was in range.
    fn place(&mut self, b: &mut Builder, handle: Value, exists: &mut Value) -> Result<Place> {
        let var =
            b.program[handle].op.variable().ok_or_else(|| Error::internal("lower_images", "a handle is unresolved"))?;
        let Some(&(mut index)) = b.program[handle].args.first() else {
            return Ok(Place { var, element: Element::Only });
        };
        if let Some(length) = length(b.program, var).filter(|_| self.guards || b.program.constant(index).is_some()) {
            *exists = b.formula([*exists, index], |[before, index]| before & index.lt(length));
            index = b.with_constant(Builder::umin, index, (length - 1).into());
        }
        Ok(Place { var, element: Element::At(index) })
    }

    fn split(&mut self, b: &mut Builder, user: (Value, &Inst), places: [Place; 2]) -> Result<Value> {
        let next = places.into_iter().find_map(|place| match place.element {
            Element::At(index) => Some((place.var, index)),
            _ => None,
        });
        let Some((var, index)) = next else { return self.single(b, user, places) };
        let range = match (b.program.constant(index), length(b.program, var)) {
            (Some(element), _) => element as u32..=element as u32,
            (None, Some(length)) => {
                let what = "the length of an array of images that must become separate bindings";
                Error::check_limit(what, length as usize, limits::POINTER_TARGETS)?;
                0..=length - 1
            }
            (None, None) => {
                let reason = "it is an array without a length; give one with `Options::descriptor_count`";
                return Err(Error::unsupported(b.program[var].describe(), reason, Some(Feature::DescriptorArrays)));
            }
        };
        // An image and a sampler with one index go together.
        let follows = [0, 1].map(|at| {
            places[at].element == Element::At(index) && length(b.program, places[at].var) == length(b.program, var)
        });
        search(b, index, range, user.1, &mut |b, element| {
            let fixed = |at: usize| Place { element: Element::Apart(element), ..places[at] };
            self.split(b, user, [0, 1].map(|at| if follows[at] { fixed(at) } else { places[at] }))
        })
    }

    fn single(&mut self, b: &mut Builder, (value, inst): (Value, &Inst), places: [Place; 2]) -> Result<Value> {
        Error::check_limit("the number of instructions after inlining", b.program.insts.len(), limits::INSTRUCTIONS)?;
        let Some((op, args)) = inst.as_image() else { return Ok(value) };
        if args.sampler.is_some() && self.views.samples_natively(b.program, op.kind, &args, places) {
            return self.views.sample_natively(b, (op.kind, inst.ty), args, places);
        }
        if args.sampler.is_some() {
            self.sampled_by_formula += 1;
            let inst = quads::with_gradients(b, inst);
            return self.routines.sample(b, &mut self.views, &inst, places);
        }
        let Some(Handle::Image(own)) = b.program[places[0].var].handle() else { return Ok(value) };
        let need = if args.coordinate.is_some() { Need::Texels } else { Need::Query };
        let mut source = self.views.source(b.program, places[0], need)?;
        if let ImageKind::Read(flags) | ImageKind::Write(flags) = op.kind {
            source.flags = flags;
        }
        self.written.extend(op.access().write.then_some(source.var));
        let has_alpha = self.views.descriptor(b.program, places[0]).is_some_and(|at| self.views.choice(at).has_alpha);
        Ok(b.share(|e| match op.kind {
            ImageKind::Levels => source.levels(e),
            ImageKind::Samples => source.native(e, op.kind, inst.ty, |args| args),
            ImageKind::Size => self.size(e, &source, own, args.level),
            _ => self.access(e, source, own, inst, has_alpha),
        }.value))
    }

    /// The level, or the last one if it does not exist, and whether it does.
    fn level<'e>(&self, e: Emitter<'e>, source: &Source, level: Option<Value>) -> (Expr<'e>, Expr<'e>) {
        let level = level.map_or(e.constant(Type::I32, 0), |level| e.expr(level));
        if !self.guards || level.as_constant() == Some(0) {
            return (level, e.constant(Type::BOOL, 1));
        }
        let levels = source.levels(e);
        (level.min(levels - 1), level.lt(levels))
    }

    fn size<'e>(&self, e: Emitter<'e>, source: &Source, own: ImageType, level: Option<Value>) -> Expr<'e> {
        let (level, exists) = self.level(e, source, level);
        let size = source.size(level);
        let mut lanes = size[..own.dimension.axes().into()].to_vec();
        lanes.extend(own.arrayed.then(|| if own.dimension == Dimension::Cube { size[2] / 6 } else { size[2] }));
        exists.select(e.vector(&lanes), 0)
    }

    /// A read, a write or an atomic.
    fn access<'e>(
        &mut self,
        e: Emitter<'e>,
        mut source: Source,
        own: ImageType,
        inst: &Inst,
        has_alpha: bool,
    ) -> Expr<'e> {
        let zero = e.constant(Type::I32, 0);
        let Some((op, args)) = inst.as_image() else { return zero };
        let mut position = [zero, zero, args.layer.map_or(zero, |layer| e.expr(layer))];
        for (slot, lane) in position.iter_mut().zip(args.coordinate.into_iter().flat_map(|it| e.expr(it).lanes())) {
            *slot = lane;
        }
        source.sample = args.sample;
        let is_native = matches!(source.backing, Backing::Native { .. });
        let mut given_level = args.level.map_or(zero, |level| e.expr(level));
        if let ImageClass::Attachment(_) = own.class {
            if let Some(pixel) = self.pixel.map(|pixel| e.expr(pixel)) {
                position = [position[0] + pixel.lane(0), position[1] + pixel.lane(1), zero];
            }
            return source.load(position, zero);
        }

        let (level, mut inside) = self.level(e, &source, args.level);
        let size = source.size(level);
        if self.guards {
            inside = position.into_iter().zip(size).fold(inside, |inside, (at, size)| inside & at.lt(size));
            if let Some(sample) = args.sample.map(|sample| e.expr(sample)) {
                let samples = source.native(e, ImageKind::Samples, Type::I32, |args| args);
                (inside, source.sample) = (inside & sample.lt(samples), Some(sample.min(samples - 1).value));
            }
        }
        let is_plain = is_native && own.dimension != Dimension::Buffer;
        let is_robust = is_plain && self.views.target.has(Feature::RobustImages) && !own.multisampled;
        self.guarded += usize::from(self.guards && !is_robust);
        source.visit(position, given_level, inside, op.access().write);
        let values: Vec<Expr> = args.value.into_iter().chain(args.comparator).map(|value| e.expr(value)).collect();
        let allowed = if is_robust { inside.like(1) } else { inside };
        if is_robust && self.guards {
            // NVIDIA's driver 580 takes a storage image's layer modulo 2^16, robust or not.
            position[2] = position[2].min(PAST_EVERY_LAYER);
            given_level = given_level.min(PAST_EVERY_LEVEL);
        }
        match op.kind {
            ImageKind::Write(_) => {
                // Vulkan does not say what becomes of an integer that the format cannot hold.
                let narrow = source.image.format.filter(|_| is_native && self.guards && source.scalar == Scalar::I32);
                let texel = narrow.map_or(values[0], |format| texel::saturate(format, values[0]));
                e.only_if(allowed, Type::Void, || source.store(position, texel))
            }
            ImageKind::Atomic(atomic) => {
                e.only_if(allowed, inst.ty, || source.atomic(atomic, inst.ty, position, &values))
            }
            _ if is_robust || !self.guards => {
                // A robust device gives zeros, but for the 1 of an alpha that the format lacks.
                let texel = source.load(position, given_level);
                let alpha = if has_alpha { texel.lane(3) } else { inside.select(texel.lane(3), 0) };
                e.vector(&[texel.lane(0), texel.lane(1), texel.lane(2), alpha])
            }
            // With no branch, a driver can overlap neighbouring loads. A texel buffer may have no texel to fall back on.
            _ if is_plain => {
                let nearest = [0, 1, 2].map(|axis| match position[axis].as_constant() {
                    Some(0) => zero,
                    _ => position[axis].min(size[axis] - 1),
                });
                inside.select(source.load(nearest, level), 0)
            }
            _ => e.only_if(inside, inst.ty, || source.load(position, level)),
        }
    }
}

fn length(program: &Program, var: Var) -> Option<u32> {
    program[var].resource?.array?
}

/// Emits `arm` for each number in `range`, under a binary search for `index`. What takes derivatives runs in every arm.
fn search(
    b: &mut Builder,
    index: Value,
    range: std::ops::RangeInclusive<u32>,
    inst: &Inst,
    arm: &mut dyn FnMut(&mut Builder, u32) -> Result<Value>,
) -> Result<Value> {
    let (first, last) = range.into_inner();
    if first == last {
        return arm(b, first);
    }
    let middle = first.midpoint(last);
    let is_lower = b.with_constant(Builder::ule, index, middle.into());
    if inst.op.takes_derivatives() {
        let lower = search(b, index, first..=middle, inst, arm)?;
        let upper = search(b, index, middle + 1..=last, inst, arm)?;
        return Ok(b.select(is_lower, lower, upper));
    }
    let result = (inst.ty != Type::Void).then(|| b.local(inst.ty));
    let [lower, upper] = [first..=middle, middle + 1..=last].map(|half| {
        let (stmts, outcome) =
            b.nested(|b| search(b, index, half, inst, arm).map(|value| result.map(|local| b.set(local, value))));
        outcome.map(|_| stmts)
    });
    b.list.push(Stmt::branch(is_lower, lower?, upper?));
    Ok(result.map_or(index, |local| b.get(local)))
}

/// What orders images must order the buffers that stand in for them. Without its memory model, Vulkan orders an image
/// only if that is coherent.
fn order_memory(program: &mut Program, has_model: bool, written: &[Var]) {
    let writes_buffer = written.iter().any(|&var| program[var].emulates.is_some());
    let uses_model = has_model && program.vulkan_memory_model;
    let mut orders_images = false;
    for value in program.instructions() {
        if let Some((op, args)) = program[value].as_image()
            && let (ImageKind::Read(flags) | ImageKind::Write(flags), Some(var)) =
                (op.kind, program[args.image].op.variable())
        {
            program[var].coherent |= !uses_model && (flags.non_private || flags.coherent.is_some());
            program[var].volatile |= !uses_model && flags.volatile;
        }
        let mut op = program[value].op;
        let semantics = match &mut op {
            Op::Barrier { semantics, .. } => semantics,
            Op::Atomic(atomic) => &mut atomic.semantics,
            Op::Image(image) => {
                let ImageKind::Atomic(atomic) = &mut image.kind else { continue };
                atomic.semantics.set(Semantics::IMAGE_MEMORY, !(atomic.semantics - Semantics::VOLATILE).is_empty());
                &mut atomic.semantics
            }
            _ => continue,
        };
        if semantics.contains(Semantics::IMAGE_MEMORY) {
            orders_images = true;
            *semantics |= if writes_buffer { Semantics::UNIFORM_MEMORY } else { Semantics::empty() };
            program[value].op = op;
        }
    }
    for &var in written {
        let variable = &mut program[var];
        variable.ordered |= orders_images && !uses_model && variable.emulates.is_none();
    }
}
