//! Types, constants and arithmetic. Every integer value is unsigned: the opcode alone decides what a sign means.

use smallvec::SmallVec;
use spirv::{Capability, Op as Spv, PackedVectorFormat};

use super::{Dialect, Writer};
use crate::ir::{Alu, Inst, Op, OpaqueOperand, OpaqueType, Scalar, Shape, ShapeKind, Traits, Type, Value, lowered};
use crate::spv::assembler::Id;

pub type Ids = SmallVec<[Id; 4]>;

/// An instruction that gave two results, of which the IR has asked only for the second so far.
pub struct Wide {
    /// The instruction that gives the first.
    plain: Alu,
    operands: Ids,
    pair: Id,
}

impl Writer<'_> {
    pub fn ty(&mut self, ty: Type) -> Id {
        self.declared(ty, false)
    }

    /// The type as a module declared it, with its sign.
    pub fn declared(&mut self, ty: Type, signed: bool) -> Id {
        match ty {
            Type::Data(scalar, lanes) => self.asm.data(scalar, lanes, signed),
            Type::Opaque(opaque) => self.opaque_type(opaque),
            Type::Void | Type::Pointer | Type::Handle => self.asm.ty(Spv::TypeVoid, &[]),
        }
    }

    /// The type of a scalar, a vector, a handle or an opaque value.
    pub fn leaf_type(&mut self, shape: &Shape) -> Id {
        if let ShapeKind::Handle(handle) = shape.kind {
            return self.handle_type(handle);
        }
        self.declared(shape.value_type().unwrap_or(Type::Void), shape.is_signed())
    }

    fn opaque_type(&mut self, ty: OpaqueType) -> Id {
        let declaration = &self.program.opaque_types[ty];
        let operands: Vec<u32> =
            declaration.operands.iter().filter_map(|operand| self.fixed_operand(operand)).collect();
        match self.program.matrix(Type::Opaque(ty)).map(|matrix| matrix.component) {
            Some(Scalar::BF16) => self.asm.require(Capability::BFloat16CooperativeMatrixKHR),
            Some(Scalar::E4M3 | Scalar::E5M2) => self.asm.require(Capability::Float8CooperativeMatrixEXT),
            _ => {}
        }
        self.asm.ty(declaration.opcode, &operands)
    }

    /// An operand of an opaque instruction or type that is not one of the program's values.
    pub fn fixed_operand(&mut self, operand: &OpaqueOperand) -> Option<u32> {
        match operand {
            OpaqueOperand::Literal(word) => Some(*word),
            OpaqueOperand::Constant(value) => Some(self.asm.u32(*value)),
            &OpaqueOperand::Boolean(truth) => Some(self.asm.data_constant(Scalar::Bool, &[truth.into()], false)),
            OpaqueOperand::Type(shape) => Some(self.leaf_type(shape)),
            _ => None,
        }
    }

    #[inline]
    pub fn value(&mut self, value: Value) -> Id {
        if self.ids[value] == 0 {
            self.ids[value] = self.constant(value, false);
        }
        self.ids[value]
    }

    fn constant(&mut self, value: Value, signed: bool) -> Id {
        match (self.program[value].ty, self.program.constant_lanes(value)) {
            (Type::Data(scalar, lanes), Some(bits)) => self.asm.data_constant(scalar, &bits[..lanes.into()], signed),
            (ty, _) => {
                let ty = self.ty(ty);
                self.asm.constant(Spv::ConstantNull, ty, &[])
            }
        }
    }

    pub fn values(&mut self, values: &[Value]) -> Ids {
        let mut ids = Ids::new();
        for &value in values {
            ids.push(self.value(value));
        }
        ids
    }

    /// The value, in the signed type of its width if it is an integer and `signed`.
    pub fn value_as(&mut self, value: Value, signed: bool) -> Id {
        let inst = &self.program[value];
        match signed && inst.ty.scalar().is_int() {
            false => self.value(value),
            true if inst.op.is_constant() => self.constant(value, true),
            true => {
                let (ty, unsigned) = (self.declared(inst.ty, true), self.value(value));
                self.asm.emit(Spv::Bitcast, ty, &[unsigned])
            }
        }
    }

    /// Emits an instruction whose result must be declared as `signed`, and gives that result unsigned.
    pub fn emit_as(&mut self, op: Spv, ty: Type, signed: bool, operands: &[u32]) -> Id {
        let (declared, unsigned) = (self.declared(ty, signed), self.ty(ty));
        let result = self.asm.emit(op, declared, operands);
        if declared == unsigned { result } else { self.asm.emit(Spv::Bitcast, unsigned, &[result]) }
    }

    pub fn emit(&mut self, op: Spv, ty: Type, operands: &[u32]) -> Id {
        let ty = self.ty(ty);
        self.asm.emit(op, ty, operands)
    }

    pub fn instruction(&mut self, dialect: &mut dyn Dialect, value: Value) {
        let inst = &self.program[value];
        let result = match inst.op {
            Op::Construct => {
                let lanes = self.values(&inst.args);
                Some(self.emit(Spv::CompositeConstruct, inst.ty, &lanes))
            }
            Op::Extract(lane) => {
                let vector = self.value(inst.args[0]);
                Some(self.emit(Spv::CompositeExtract, inst.ty, &[vector, lane.into()]))
            }
            Op::Alu(op) => Some(self.alu(dialect, op, inst)),
            Op::Math(op) => Some(dialect.math(self, op, inst)),
            Op::PackedDot { a_signed, b_signed } => Some(self.packed_dot(inst, a_signed, b_signed)),
            Op::Builtin(builtin) => Some(dialect.builtin(self, builtin, inst.ty)),
            Op::Get(local) => Some(self.get(local)),
            Op::Set(local) => {
                self.set(local, inst.operand());
                None
            }
            Op::Call(func) => {
                self.call(dialect, func);
                None
            }
            Op::Atomic(atomic) => self.atomic(dialect, atomic, inst),
            Op::Barrier { execution, memory, semantics } => {
                self.barrier(dialect, execution, memory, semantics);
                None
            }
            Op::Subgroup(subgroup) => Some(self.subgroup(subgroup, inst)),
            Op::Load(flags) => Some(dialect.load(self, inst, flags)),
            Op::Store(flags) => {
                dialect.store(self, inst, flags);
                None
            }
            Op::Clear(var) => {
                dialect.clear(self, var);
                None
            }
            Op::Length(var) => dialect.length(self, var, &inst.args),
            Op::Print(format) => {
                let (format, values) = (self.program.formats[format].for_driver(), self.values(&inst.args));
                dialect.print(self, &format, &values);
                None
            }
            Op::Stage(op) => dialect.stage(self, op, inst),
            Op::Opaque(id) => dialect.opaque(self, id, inst),
            Op::Image(op) => dialect.image(self, op, inst),
            // A pointer or a handle is written by the instruction that uses it, which knows its type.
            Op::Element(_) | Op::Physical | Op::Handle(_) => None,
            lowered!() => unreachable!("the verifier admits no {:?} this late", inst.op),
        };
        if let Some(id) = result {
            self.ids[value] = id;
            if let Some(name) = self.program.value_names.get(&value) {
                self.asm.name(id, None, name);
            }
        }
    }

    fn alu(&mut self, dialect: &mut dyn Dialect, op: Alu, inst: &Inst) -> Id {
        let mut operands = self.values(&inst.args);
        if let Some(result) = dialect.respell(self, op, inst.ty, &operands) {
            return result;
        }
        let plain = match op {
            Alu::IAddCarry => Some(Alu::IAdd),
            Alu::ISubBorrow => Some(Alu::ISub),
            Alu::UMulExtended | Alu::SMulExtended => Some(Alu::IMul),
            _ => None,
        };
        if let Some(plain) = plain {
            let half = self.ty(inst.ty);
            let both = self.asm.ty(Spv::TypeStruct, &[half, half]);
            let pair = self.asm.emit(op.to_spirv(), both, &operands);
            self.wide = Some(Wide { plain, operands, pair });
            return self.asm.emit(Spv::CompositeExtract, half, &[pair, 1]);
        }
        if let Some(Wide { pair, .. }) = self.wide.take_if(|wide| wide.plain == op && wide.operands == operands) {
            return self.emit(Spv::CompositeExtract, inst.ty, &[pair, 0]);
        }
        // Before SPIR-V 1.4 a condition must have a lane for each lane that it chooses.
        if op == Alu::Select && self.program[inst.args[0]].ty.lanes() != inst.ty.lanes() {
            let lanes = [operands[0]; 4];
            operands[0] = self.emit(
                Spv::CompositeConstruct,
                Type::BOOL.with_lanes(inst.ty.lanes()),
                &lanes[..inst.ty.lanes().into()],
            );
        }
        let result = self.emit(op.to_spirv(), inst.ty, &operands);
        if inst.exact && inst.op.is(Traits::CONTRACTS) {
            dialect.keep_exact(self, result);
        }
        result
    }

    fn packed_dot(&mut self, inst: &Inst, a_signed: bool, b_signed: bool) -> Id {
        self.asm.require(Capability::DotProduct);
        self.asm.require(Capability::DotProductInput4x8BitPacked);
        self.asm.extend("SPV_KHR_integer_dot_product", Some(6));
        let (a, b) = (self.value(inst.args[0]), self.value(inst.args[1]));
        let (op, first, second) = match (a_signed, b_signed) {
            (true, true) => (Spv::SDot, a, b),
            (false, false) => (Spv::UDot, a, b),
            (true, false) => (Spv::SUDot, a, b),
            (false, true) => (Spv::SUDot, b, a),
        };
        self.emit(op, inst.ty, &[first, second, PackedVectorFormat::PackedVectorFormat4x8Bit as u32])
    }
}
