//! Gives each operation on an image the one image and the one sampler that it uses. Afterwards nothing points at either.
//!
//! One that is chosen at run time becomes a number, and each use branches on that:
//!
//! ```text
//! p = c ? &a : &b; x = read(p)    =>    n = c ? 1 : 2; if n == 1 { x = read(a) } if n == 2 { x = read(b) }
//! ```
//!
//! A Kernel module's image learns here whether it holds floats or integers.

use rustc_hash::FxHashMap;
use spirv::Op as Spv;

use crate::ir::analysis::provenance::{Fact, Provenance};
use crate::ir::{Alu, Builder, Handle, ImageKind, Inst, Local, Op, Program, Rewrite, Scalar, Shape, SideTable, Type};
use crate::ir::{Value, Var, args, well_typed};
use crate::passes::Context;
use crate::{Error, ImageType, Result, Texel, limits};

/// A variable, and the element if it is an array.
type Choice = (Var, Option<Value>);

struct Resolver<'a> {
    provenance: &'a Provenance,
    /// Of each variable that needs one. Zero stands for none.
    first_numbers: FxHashMap<Var, u32>,
    next_number: u32,
    numbers: SideTable<Value, Option<Value>>,
    locals: FxHashMap<Local, Local>,
    branches: usize,
}

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    let provenance = program.provenance()?;
    let (first_numbers, numbers, locals) = Default::default();
    let mut resolver =
        Resolver { provenance: &provenance, first_numbers, next_number: 1, numbers, locals, branches: 0 };
    program.rewrite(|b, value, inst| resolver.lower(b, value, inst))?;
    cx.repaired("uses of an image that is chosen at run time made branches", resolver.branches);
    Ok(())
}

fn length(program: &Program, var: Var) -> u32 {
    program[var]
        .resource
        .and_then(|resource| resource.array)
        .map_or(1, |length| length.unwrap_or(limits::IMAGE_ARRAY as u32))
}

fn is_handle(program: &Program, fact: &Fact) -> bool {
    fact.variables().any(|var| program[var].handle().is_some())
}

impl Resolver<'_> {
    fn first_number(&mut self, program: &Program, var: Var) -> u32 {
        *self.first_numbers.entry(var).or_insert_with(|| {
            let first = self.next_number;
            self.next_number = first.saturating_add(length(program, var));
            first
        })
    }

    fn number(&mut self, b: &mut Builder, pointer: Value) -> Value {
        let Op::Address(var) = b.program[pointer].op else { return self.numbers[pointer].unwrap_or_else(|| b.u32(0)) };
        let (first, length) = (self.first_number(b.program, var), length(b.program, var));
        match b.program[pointer].args.first() {
            Some(&element) => b.formula([element], |[element]| element.lt(length).select(element + first, 0)),
            None => b.u32(first),
        }
    }

    fn local(&mut self, b: &mut Builder, local: Local) -> Local {
        *self.locals.entry(local).or_insert_with(|| b.program.derive_local(local, Type::I32))
    }

    fn lower(&mut self, b: &mut Builder, value: Value, inst: &Inst) -> Result<Rewrite> {
        let Provenance { facts, locals, .. } = self.provenance;
        let points_at_handle = |value: Value| b.ty(value) == Type::Pointer && is_handle(b.program, &facts[value]);
        let (gives_one, takes_one) = (points_at_handle(value), inst.args.iter().any(|&arg| points_at_handle(arg)));
        if gives_one && facts[value].variables().any(|var| b.program[var].handle().is_none()) {
            return Err(b.program.refuse(value, "it may give either an image or a pointer to memory"));
        }
        self.numbers[value] = Some(match (inst.op, &inst.args[..]) {
            (Op::Address(_), _) if gives_one => return Ok(Rewrite::Remove),
            (Op::Alu(Alu::Select), &[condition, then, otherwise]) if gives_one => {
                let (then, otherwise) = (self.number(b, then), self.number(b, otherwise));
                b.select(condition, then, otherwise)
            }
            (Op::Get(local), _) if gives_one => {
                let local = self.local(b, local);
                b.get(local)
            }
            (Op::FromInteger, &[stored]) if gives_one => b.resize(stored, Scalar::I32),
            (Op::Set(local), &[pointer]) if b.ty(pointer) == Type::Pointer && is_handle(b.program, &locals[local]) => {
                let (local, number) = (self.local(b, local), self.number(b, pointer));
                b.set(local, number);
                return Ok(Rewrite::Remove);
            }
            (Op::ToInteger, &[pointer]) if takes_one => {
                let number = self.number(b, pointer);
                return Ok(Rewrite::Replace(b.resize(number, inst.ty.scalar())));
            }
            (Op::Image(_), _) => return self.operation(b, value, inst),
            (Op::Opaque(_), _) if takes_one => return self.operation(b, value, inst),
            _ if takes_one => return Err(b.program.refuse(value, "it uses an image or a sampler as memory")),
            _ => return Ok(Rewrite::Keep),
        });
        Ok(Rewrite::Remove)
    }

    fn operation(&mut self, b: &mut Builder, value: Value, inst: &Inst) -> Result<Rewrite> {
        let is_wanted = |&at: &usize| {
            let (arg, is_image) = (inst.args[at], matches!(inst.op, Op::Image(_)));
            b.ty(arg) == Type::Pointer && (is_image || is_handle(b.program, &self.provenance.facts[arg]))
        };
        let positions: Vec<usize> = (0..inst.args.len()).filter(is_wanted).collect();
        let direct = |&at: &usize| {
            let pointer = &b.program[inst.args[at]];
            if let Op::Address(var) = pointer.op { Some((var, pointer.args.first().copied())) } else { None }
        };
        if let Some(choices) = positions.iter().map(direct).collect::<Option<Vec<Choice>>>() {
            return emit(b, value, inst, &positions, &choices).map(Rewrite::Replace);
        }
        if let Op::Opaque(id) = inst.op
            && matches!(
                b.program.opaque[id].opcode,
                Spv::ImageSparseSampleImplicitLod | Spv::ImageSparseSampleDrefImplicitLod
            )
        {
            return Err(b.program.refuse(value, "its image is chosen at run time, and a branch would break its quad"));
        }
        self.branches += 1;
        let inst = &super::quads::for_choice(b, inst);
        let zero = b.constant(inst.ty, 0);
        let result = (inst.ty != Type::Void).then(|| b.local_with(zero));
        self.branch(b, (value, inst), &positions, &[], result)?;
        Ok(result.map_or(Rewrite::Remove, |local| Rewrite::Replace(b.get(local))))
    }

    /// Emits the instruction once for each choice of its operands beyond those `chosen`.
    fn branch(
        &mut self,
        b: &mut Builder,
        (value, inst): (Value, &Inst),
        positions: &[usize],
        chosen: &[Choice],
        result: Option<Local>,
    ) -> Result<()> {
        Error::check_limit("the number of instructions after inlining", b.program.insts.len(), limits::INSTRUCTIONS)?;
        let Some(&at) = positions.get(chosen.len()) else {
            let outcome = emit(b, value, inst, positions, chosen)?;
            if let Some(local) = result {
                b.set(local, outcome);
            }
            return Ok(());
        };
        let (provenance, number) = (self.provenance, self.number(b, inst.args[at]));
        for var in provenance.facts[inst.args[at]].variables() {
            // The sampler of a combined image goes with no other image.
            let is_combined = at > 0 && matches!(b.program[var].handle(), Some(Handle::Image(_)));
            let own_image = chosen.last().filter(|image| image.0 == var && is_combined);
            if is_combined && own_image.is_none() && matches!(inst.op, Op::Image(_)) {
                continue;
            }
            let first = self.first_number(b.program, var);
            let element = b.with_constant(Builder::sub, number, first.into());
            let is_this = b.with_constant(Builder::ult, element, length(b.program, var).into());
            let choice = own_image.copied().unwrap_or((var, b.program[var].is_descriptor_array().then_some(element)));
            let chosen = &[chosen, &[choice]].concat();
            if let Some(local) = result.filter(|_| inst.op.takes_derivatives()) {
                let before = b.get(local);
                self.branch(b, (value, inst), positions, chosen, result)?;
                let after = b.get(local);
                let kept = b.select(is_this, after, before);
                b.set(local, kept);
            } else {
                let mut outcome = Ok(());
                b.when(is_this, |b| outcome = self.branch(b, (value, inst), positions, chosen, result));
                outcome?;
            }
        }
        Ok(())
    }
}

fn emit(b: &mut Builder, value: Value, inst: &Inst, positions: &[usize], choices: &[Choice]) -> Result<Value> {
    let image = choices[0].0;
    if choices.iter().any(|choice| b.program[choice.0].handle().is_none()) {
        return Err(b.program.refuse(value, "it takes memory for an image or a sampler"));
    }
    learn_texel(b.program, image, inst);
    let mut operands = args(&inst.args);
    for (&at, &(var, element)) in positions.iter().zip(choices) {
        operands[at] = b.emit(Op::Handle(var), Type::Handle, element.as_slice());
    }
    if !well_typed(b.program, inst.op, inst.ty, &operands) {
        let kind = b.program.image_type(operands[positions[0]]).map_or("sampler".into(), |image| image.to_string());
        return Err(b.program.refuse(value, format!("it does not suit {}, a {kind}", b.program[image].describe())));
    }
    Ok(b.emit(inst.op, inst.ty, &operands))
}

fn learn_texel(program: &mut Program, var: Var, inst: &Inst) {
    let (Some(Handle::Image(image @ ImageType { texel: Texel::Any, .. })), Some((op, args))) =
        (program[var].handle(), inst.as_image())
    else {
        return;
    };
    let moved = match op.kind {
        ImageKind::Sample | ImageKind::Gather(_) | ImageKind::Read(_) => inst.ty,
        _ => match args.value {
            Some(value) => program[value].ty,
            None => return,
        },
    };
    let texel = match op.signed {
        _ if moved.scalar().is_float() => Texel::Float,
        Some(true) => Texel::Sint,
        Some(false) => Texel::Uint,
        None => Texel::Int,
    };
    program[var].shape = Shape::handle(Handle::Image(ImageType { texel, ..image }));
}
