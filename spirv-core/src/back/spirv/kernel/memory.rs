//! Variables and accesses. This flavour's structs have OpenCL's layout and no other, so every variable is an array of
//! its narrowest scalar, and a path through its shape becomes one index.

use spirv::{Decoration, MemoryAccess, Op as Spv, StorageClass};

use super::{Kernel, Writer, global};
use crate::Target;
use crate::abi::layout::can_hold;
use crate::back::spirv::values::Ids;
use crate::ir::{AccessFlags, Inst, Op, Scalar, Shape, ShapeKind, SideTable, Space, Type, Value, Var, Variable};
use crate::spv::assembler::Id;

/// What every variable starts at a multiple of. For a buffer it is the launcher's promise.
const ALIGNMENT: u32 = 16;
/// A longer array is declared in rows of this length, as one instruction cannot hold its constant.
const ROW: usize = 1 << 14;

/// A pointer to a scalar.
#[derive(Clone, Copy)]
pub struct Base {
    pub id: Id,
    pub class: StorageClass,
    pub unit: Scalar,
}

impl Base {
    /// The same address, as a pointer to a `ty`.
    pub fn cast(self, w: &mut Writer, ty: Type) -> Id {
        if ty == self.unit.into() { self.id } else { cast(w, self.id, self.class, ty) }
    }

    fn with_unit(self, w: &mut Writer, unit: Scalar) -> Self {
        Self { id: self.cast(w, unit.into()), unit, ..self }
    }

    /// `index` is a 64-bit count of units.
    fn indexed(self, w: &mut Writer, index: Id) -> Self {
        let pointee = w.ty(self.unit.into());
        let ty = w.asm.pointer(self.class, pointee);
        Self { id: w.asm.emit(Spv::InBoundsPtrAccessChain, ty, &[self.id, index]), ..self }
    }

    pub fn advanced(self, w: &mut Writer, bytes: u32) -> Self {
        if bytes == 0 {
            return self;
        }
        let base = if bytes.is_multiple_of(self.unit.bytes()) { self } else { self.with_unit(w, Scalar::I8) };
        let index = w.asm.data_constant(Scalar::I64, &[(bytes / base.unit.bytes()).into()], false);
        base.indexed(w, index)
    }
}

fn cast(w: &mut Writer, pointer: Id, class: StorageClass, ty: Type) -> Id {
    let pointee = w.ty(ty);
    let ty = w.asm.pointer(class, pointee);
    w.asm.emit(Spv::Bitcast, ty, &[pointer])
}

/// The narrowest scalar in the shape that can be accessed, whose size divides every offset that leads to one.
pub fn unit_of(shape: &Shape, target: &Target) -> Scalar {
    let mut narrowest = None::<Scalar>;
    shape.any_scalar(|scalar| {
        if can_hold(target, Space::Private, scalar) && narrowest.is_none_or(|known| scalar.bits() < known.bits()) {
            narrowest = Some(scalar);
        }
        false
    });
    narrowest.unwrap_or(Scalar::I32)
}

/// Where an access lands.
pub struct Address {
    start: Base,
    /// What the address is known to be a multiple of.
    alignment: u32,
    volatile: bool,
}

impl Address {
    pub fn cast(&self, w: &mut Writer, ty: Type) -> Id {
        self.start.cast(w, ty)
    }

    /// The pointer, the type and the memory operands of each access that moves a `ty`. A vector must be aligned to its
    /// size, and one of three is as large as one of four, so others go lane by lane.
    fn pieces(&self, w: &mut Writer, ty: Type, flags: AccessFlags) -> Vec<(Id, Type, [u32; 2])> {
        let mut access = MemoryAccess::ALIGNED;
        access.set(MemoryAccess::VOLATILE, self.volatile || flags.volatile || flags.coherent.is_some());
        access.set(MemoryAccess::NONTEMPORAL, flags.nontemporal);
        if ty.lanes() == 1 || ty.lanes() != 3 && self.alignment >= ty.bytes() {
            return vec![(self.cast(w, ty), ty, [access.bits(), ty.bytes()])];
        }
        let (first, size) = (self.start.with_unit(w, ty.scalar()), ty.scalar().bytes());
        let lane = |lane: u8| (first.advanced(w, u32::from(lane) * size).id, ty.with_lanes(1), [access.bits(), size]);
        (0..ty.lanes()).map(lane).collect()
    }
}

impl Kernel<'_> {
    /// Gives the variable a pointer to its start, and its first contents.
    pub fn declare(&mut self, w: &mut Writer, var: Var) {
        let variable = &w.program[var];
        let unit = unit_of(&variable.shape, self.target);
        if let Some(resource) = variable.resource {
            self.bases[var] = Some(self.parameters.slots[resource.binding as usize].with_unit(w, unit));
            return;
        }
        let length = length_in(variable, unit);
        let (array, size) = (array_type(w, unit, length), length as u64 * u64::from(unit.bytes()));
        // A global is a symbol, so its name must not be one that a driver knows.
        let name = variable.name.as_ref().map(|name| format!("{}.{name}", self.name));
        let start = |w: &mut Writer, class, id| {
            w.asm.decorate(id, None, Decoration::Alignment, &[ALIGNMENT]);
            for name in name.iter().filter(|_| class != StorageClass::Function) {
                w.asm.name(id, None, name);
            }
            Base { id: cast(w, id, class, unit.into()), class, unit }
        };
        let table = variable.initializer.as_ref().map(|bytes| {
            let contents = array_constant(w, unit, length, bytes);
            let id = global(w, StorageClass::UniformConstant, array, Some(contents));
            w.asm.decorate(id, None, Decoration::Constant, &[]);
            start(w, StorageClass::UniformConstant, id)
        });
        self.bases[var] = Some(match (variable.space, table) {
            (Space::Workgroup, _) => {
                let id = global(w, StorageClass::Workgroup, array, None);
                start(w, StorageClass::Workgroup, id)
            }
            (_, Some(table)) if !self.written[var] => table,
            // Some drivers give a function's variable with an initializer one copy for all invocations.
            (space, table) => {
                let id = w.function_variable(array, None, variable.name.as_deref());
                let base = start(w, StorageClass::Function, id);
                if let Some(table) = table {
                    let size = w.asm.data_constant(Scalar::I64, &[size], false);
                    w.asm.code.push(Spv::CopyMemorySized, &[&[base.id, table.id, size]]);
                }
                if space == Space::Push {
                    self.parameters.assemble_block(w, base);
                }
                base
            }
        });
    }

    pub fn write_clear(&self, w: &mut Writer, var: Var) {
        let Some(base) = self.bases[var] else { return };
        let array = array_type(w, base.unit, length_in(&w.program[var], base.unit));
        let (pointer, zeros) = (w.asm.pointer(base.class, array), w.asm.constant(Spv::ConstantNull, array, &[]));
        let whole = w.asm.emit(Spv::Bitcast, pointer, &[base.id]);
        w.asm.code.push(Spv::Store, &[&[whole, zeros]]);
    }

    /// `promised` is the logarithm of the alignment that the access states.
    pub fn locate(&self, w: &mut Writer, pointer: Value, ty: Type, promised: u8) -> Address {
        let Inst { op, args, .. } = &w.program[pointer];
        let Some((variable, base)) = op.variable().and_then(|var| Some((&w.program[var], self.bases[var]?))) else {
            let mut address = w.value(args[0]);
            if w.program[args[0]].ty != Type::I64 {
                address = w.emit(Spv::Bitcast, Type::I64, &[address]);
            }
            let (class, unit, pointee) = (StorageClass::CrossWorkgroup, ty.scalar(), w.ty(ty.with_lanes(1)));
            let ty = w.asm.pointer(class, pointee);
            let start = Base { id: w.asm.emit(Spv::ConvertUToPtr, ty, &[address]), class, unit };
            return Address { start, alignment: 1 << promised, volatile: false };
        };
        // No variable reaches 4 GiB, so the sum is taken in 32 bits, which GPUs prefer.
        let (mut shape, mut offset, mut strides, mut sum) = (Some(variable.shape.clone()), 0u32, ALIGNMENT, None);
        for &index in args {
            let constant = w.program.constant(index);
            let stride = match shape.as_ref().map(|shape| &shape.kind) {
                Some(ShapeKind::Struct { members, .. }) => {
                    offset = offset.wrapping_add(members[constant.unwrap_or(0) as usize].offset);
                    0
                }
                Some(ShapeKind::Array { stride, .. }) => *stride,
                _ => ty.scalar().bytes(),
            };
            shape = shape.and_then(|shape| shape.child(constant));
            if let Some(index) = constant {
                offset = offset.wrapping_add((index as u32).wrapping_mul(stride));
                continue;
            }
            strides |= stride;
            let mut term = w.value(index);
            if stride != base.unit.bytes() {
                let units = w.asm.u32(stride / base.unit.bytes());
                term = w.emit(Spv::IMul, Type::I32, &[term, units]);
            }
            sum = Some(sum.map_or(term, |sum| w.emit(Spv::IAdd, Type::I32, &[sum, term])));
        }
        let start = sum.map_or(base, |sum| {
            let index = w.emit(Spv::UConvert, Type::I64, &[sum]);
            base.indexed(w, index)
        });
        let alignment = 1 << (strides | offset).trailing_zeros();
        Address { start: start.advanced(w, offset), alignment, volatile: variable.volatile || variable.coherent }
    }

    pub fn write_load(&self, w: &mut Writer, inst: &Inst, flags: AccessFlags) -> Id {
        let pieces = self.locate(w, inst.args[0], inst.ty, flags.align_log2).pieces(w, inst.ty, flags);
        let load = |(pointer, ty, [access, alignment]): (Id, Type, [u32; 2])| {
            w.emit(Spv::Load, ty, &[pointer, access, alignment])
        };
        match &pieces.into_iter().map(load).collect::<Ids>()[..] {
            [whole] => *whole,
            lanes => w.emit(Spv::CompositeConstruct, inst.ty, lanes),
        }
    }

    pub fn write_store(&self, w: &mut Writer, inst: &Inst, flags: AccessFlags) {
        let (whole, value) = (w.program[inst.args[1]].ty, w.value(inst.args[1]));
        let pieces = self.locate(w, inst.args[0], whole, flags.align_log2).pieces(w, whole, flags);
        for (lane, (pointer, ty, operands)) in (0..).zip(pieces) {
            let value = if ty == whole { value } else { w.emit(Spv::CompositeExtract, ty, &[value, lane]) };
            w.asm.code.push(Spv::Store, &[&[pointer, value], &operands]);
        }
    }
}

/// The variables that some instruction may write.
pub fn written_variables(w: &Writer) -> SideTable<Var, bool> {
    let mut written = SideTable::default();
    for inst in w.program.instructions().into_iter().map(|value| &w.program[value]) {
        if let Op::Store(_) | Op::Atomic(_) = inst.op
            && let Some(var) = w.program[inst.args[0]].op.variable()
        {
            written[var] = true;
        }
    }
    written
}

fn length_in(variable: &Variable, unit: Scalar) -> usize {
    variable.extent().div_ceil(unit.bytes()).max(1) as usize
}

fn array_type(w: &mut Writer, unit: Scalar, length: usize) -> Id {
    let element = w.ty(unit.into());
    let row = w.asm.array(element, Some(length.min(ROW) as u32), None);
    if length > ROW { w.asm.array(row, Some(length.div_ceil(ROW) as u32), None) } else { row }
}

/// The constant of [`array_type`] that holds `bytes` and then zeros.
fn array_constant(w: &mut Writer, unit: Scalar, length: usize, bytes: &[u8]) -> Id {
    let (ty, size) = (array_type(w, unit, length), unit.bytes() as usize);
    let from = |start: usize, count: usize| &bytes[start.min(bytes.len())..(start + count).min(bytes.len())];
    if bytes.iter().all(|&byte| byte == 0) {
        return w.asm.constant(Spv::ConstantNull, ty, &[]);
    }
    let parts: Vec<Id> = if length > ROW {
        (0..length.div_ceil(ROW)).map(|row| array_constant(w, unit, ROW, from(row * ROW * size, ROW * size))).collect()
    } else {
        let bits = |at: usize| from(at * size, size).iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        (0..length).map(|at| w.asm.data_constant(unit, &[bits(at)], false)).collect()
    };
    w.asm.constant(Spv::ConstantComposite, ty, &parts)
}
