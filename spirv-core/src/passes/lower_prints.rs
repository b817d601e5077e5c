//! Makes each print a record in a buffer that the launcher reads. Without a launcher a print stays, if the target has one.
//!
//! Needs the slots, and adds [`SlotSource::Prints`], whose words [`log`] describes.
//!
//! ```text
//! print(format, values)    =>    at = cursor; if (at < CAPACITY) at = atomic_add(cursor, words)
//!                                if (at < CAPACITY) log[at..] = table, format, values else dropped += 1
//! ```

use spirv::{MemorySemantics, Scope};

use super::bind_interface::{add_launcher_buffer, check_counts};
use super::{Context, emulate};
use crate::ir::{Atomic, AtomicOp, Bound, Builder, Key, Member, Op, Phase, Program, Rewrite, Scalar, Shape, Type};
use crate::ir::{Value, Var};
use crate::printing::log;
use crate::{Feature, Flavour, Result, SlotSource};

pub fn run(program: &mut Program, cx: &mut Context) -> Result<()> {
    if cx.launcher.is_none() && cx.target.flavour != Flavour::Reference {
        return keep_what_fits(program, cx);
    }
    let mut buffer = None;
    let count = program.rewrite(|b, _, inst| {
        let Op::Print(format) = inst.op else { return Ok(Rewrite::Keep) };
        let var = *buffer.get_or_insert_with(|| {
            let shape = Shape::array(Shape::data(Type::I32, false), None, 4);
            let shape =
                Shape::structure(Some("Prints".into()), vec![Member { name: Some("words".into()), offset: 0, shape }]);
            add_launcher_buffer(b.program, &mut cx.layout, "prints", shape, SlotSource::Prints)
        });
        let mut words = vec![b.u32(format.index() as u32)];
        for &value in &inst.args {
            let bits = b.bits(value);
            words.push(b.resize(bits, Scalar::I32));
            if b.ty(bits) == Type::I64 {
                let high = b.with_constant(Builder::shr, bits, 32);
                words.push(b.resize(high, Scalar::I32));
            }
        }
        Log(var).append(b, &words);
        Ok(Rewrite::Remove)
    })?;
    cx.layout.formats = program.formats.iter().map(|(_, format)| format.clone()).collect();
    cx.changed("prints sent to the launcher", count);
    check_counts(&cx.layout.slots, cx)
}

fn keep_what_fits(program: &mut Program, cx: &mut Context) -> Result<()> {
    let target = cx.target;
    let can_print = target.flavour == Flavour::Shader || target.flavour == Flavour::Kernel && target.has(Feature::Int8);
    let count = program.rewrite(|b, _, inst| {
        let lacks_type = || inst.args.iter().any(|&arg| emulate::lacking(target, b.ty(arg).scalar()).is_some());
        let goes = matches!(inst.op, Op::Print(_)) && (!can_print || lacks_type());
        Ok(if goes { Rewrite::Remove } else { Rewrite::Keep })
    })?;
    let what = match can_print {
        true => "prints left out, as the target lacks the type of a value",
        false => "prints left out, as the target has none",
    };
    cx.changed(what, count);
    Ok(())
}

#[derive(Clone, Copy)]
struct Log(Var);

impl Log {
    fn append(self, b: &mut Builder, words: &[Value]) {
        let (zero, one) = (b.u32(0), b.u32(1));
        // The cursor is left alone once the log is full, so that it cannot wrap.
        let before = self.atomic(b, AtomicOp::Load, zero, log::CURSOR, None);
        let (start, may_fit) = (b.local_with(before), b.with_constant(Builder::ult, before, log::CAPACITY.into()));
        b.when(may_fit, |b| {
            let length = b.u32(1 + words.len() as u32);
            let taken = self.atomic(b, AtomicOp::IAdd, zero, log::CURSOR, Some(length));
            b.set(start, taken);
        });
        let start = b.get(start);
        let fits = b.with_constant(Builder::ult, start, log::CAPACITY.into());
        b.when(fits, |b| {
            let table = self.atomic(b, AtomicOp::Load, zero, log::TABLE, None);
            for (at, &word) in (log::HEADER..).zip([table].iter().chain(words)) {
                self.atomic(b, AtomicOp::Store, start, at, Some(word));
            }
        });
        let is_dropped = b.not(fits);
        b.when(is_dropped, |b| {
            let dropped = self.atomic(b, AtomicOp::IAdd, zero, log::DROPPED, Some(one));
            let carries = b.with_constant(Builder::eq, dropped, u32::MAX.into());
            b.when(carries, |b| _ = self.atomic(b, AtomicOp::IAdd, one, log::DROPPED, Some(one)));
        });
    }

    /// An atomic on the word `base + offset`, which orders nothing, so that a print hides no race.
    fn atomic(self, b: &mut Builder, op: AtomicOp, base: Value, offset: u32, value: Option<Value>) -> Value {
        let index = b.with_constant(Builder::add, base, offset.into());
        let pointer = if b.program.phase < Phase::Typed {
            let start = b.emit(Op::Address(self.0), Type::Pointer, &[]);
            b.emit(Op::Offset { stride: 4, bound: Bound::Tail }, Type::Pointer, &[start, index])
        } else {
            let member = b.u32(0);
            b.emit(Op::Element(self.0), Type::Pointer, &[member, index])
        };
        let ty = if op == AtomicOp::Store { Type::Void } else { Type::I32 };
        let operands = [&[pointer], value.as_slice()].concat();
        b.emit(Op::Atomic(Atomic { op, scope: Scope::QueueFamily, semantics: MemorySemantics::empty() }), ty, &operands)
    }
}
