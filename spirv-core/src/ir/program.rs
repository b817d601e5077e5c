//! One entry point, and everything that its statements refer to.

use std::fmt::Write;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use spirv::{Capability, ExecutionMode, Scope};

use super::analysis::{Cache, Census};
use super::arena::key;
use super::{
    AccessFlags, Arena, AtomicOp, Func, Function, Handle, Interface, Key, Label, Matrices, Op, Opaque, OpaqueId,
    OpaqueType, Phase, Role, Shape, ShapeKind, SideTable, Source, Specials, Stmt, Type,
};
use crate::printing::Format;
use crate::{Error, Feature, ImageType, Stage};

key! {
    /// An instruction, and its result.
    Value
}
key! {
    /// A register of one invocation, which has no address.
    Local
}
key! {
    /// A variable in memory.
    Var
}
key! {
    /// An index into [`Program::refusals`].
    RefusalId
}
key! {
    /// An index into [`Program::formats`].
    FormatId
}
key! {
    /// An index into [`Program::origins`].
    OriginId
}

/// The operands of an instruction.
pub type Args = SmallVec<[Value; 4]>;

/// Copies operands, at a fraction of the cost of `clone` or `collect`.
#[inline]
pub fn args(values: &[Value]) -> Args {
    let at = |position: usize| values.get(position).copied().unwrap_or(Value::new(0));
    match values.len() {
        length @ ..=4 => Args::from_buf_and_len([at(0), at(1), at(2), at(3)], length),
        _ => Args::from_slice(values),
    }
}

#[derive(Debug)]
pub struct Inst {
    pub op: Op,
    pub ty: Type,
    pub args: Args,
    pub origin: OriginId,
    /// `NoContraction`: a float result must be rounded as written, never fused or reassociated.
    pub exact: bool,
    pub specials: Specials,
}

impl Clone for Inst {
    #[inline]
    fn clone(&self) -> Self {
        Self { args: args(&self.args), ..*self }
    }
}

impl Inst {
    /// The operands of an operation that takes `N`, in the order in which its [`Row`](super::Row) names them.
    pub fn operands<const N: usize>(&self) -> [Value; N] {
        debug_assert_eq!(self.args.len(), N, "the operands of {:?}", self.op);
        std::array::from_fn(|at| self.args[at])
    }

    /// The only operand.
    pub fn operand(&self) -> Value {
        let [operand] = self.operands();
        operand
    }

    /// What a load, a store or an atomic goes through.
    pub fn pointer(&self) -> Value {
        debug_assert!(self.op.is_access());
        self.args[0]
    }

    /// The value that a store writes, or that an atomic writes or combines. Loads have none.
    pub fn stored(&self) -> Option<Value> {
        debug_assert!(self.op.is_access());
        self.args.get(1).copied()
    }
}

/// The instruction of the user's module that an instruction came from.
#[derive(Clone, Debug)]
pub struct Origin {
    pub opcode: spirv::Op,
    pub word_offset: u32,
    pub function: Option<Arc<str>>,
    /// The source file and line, where the module has them.
    pub line: Option<(Arc<str>, u32)>,
}

#[derive(Clone, Debug)]
pub struct LocalDecl {
    pub ty: Type,
    pub name: Option<Arc<str>>,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// One copy for each invocation: SPIR-V's `Function` and `Private`, and constant tables.
    Private,
    Workgroup,
    Storage,
    Uniform,
    /// The block of push constants. A program has at most one.
    Push,
    /// Images and samplers.
    Handle,
}

impl Space {
    /// Whether the caller binds a range of a buffer to it.
    pub fn is_buffer(self) -> bool {
        matches!(self, Self::Storage | Self::Uniform)
    }
}

/// Where a variable is bound. Several variables may view one binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resource {
    /// The module's own numbers until `bind_interface`, and its slot's after that.
    pub set: u32,
    pub binding: u32,
    /// An index into [`Reflection::bindings`](crate::Reflection::bindings). `None` for relocated push constants.
    pub reflected: Option<usize>,
    /// The element of that binding at which the variable starts.
    pub first_element: u32,
    /// `Some` if the variable is an array of descriptors: its length, or `None` inside where that is left open.
    pub array: Option<Option<u32>>,
    /// The most bytes that the code can address.
    pub max_size: u32,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: Option<String>,
    pub space: Space,
    /// Of one descriptor, if the variable is an array of them. A buffer or the push block is always a struct.
    pub shape: Arc<Shape>,
    /// The bytes that it takes, with any padding after its shape. A run-time array has none.
    pub size: u32,
    pub resource: Option<Resource>,
    /// The first bytes of a private or a workgroup variable, padded with zeros as needed. Without any it starts as
    /// zeros too, but to use them is a bug that the checker reports.
    pub initializer: Option<Arc<[u8]>>,
    /// It lives only during one call of the function that declares it, so each inlined call gets a copy.
    pub automatic: bool,
    /// The reader has seen that all of it is written before any is read.
    pub written_first: bool,
    pub coherent: bool,
    pub volatile: bool,
    /// Barriers or atomics order it, so the target must declare it coherent though the module need not have.
    pub ordered: bool,
    /// Another variable may be bound to the same bytes.
    pub aliased: bool,
    /// It is declared as writable. Exact after `bind_interface`.
    pub writable: bool,
    /// It is declared as readable. Exact after `bind_interface`.
    pub readable: bool,
    /// Some access to it is atomic, or must be written as one. Exact after `retype_memory`.
    pub atomic: bool,
    /// It is held in words wider than some of its accesses, so its last word may be only partly bound.
    pub padded: bool,
    /// It is the buffer that stands in for this image.
    pub emulates: Option<ImageType>,
}

impl Variable {
    pub fn new(name: Option<String>, space: Space, shape: Arc<Shape>) -> Self {
        Self {
            name,
            space,
            size: shape.size,
            shape,
            resource: None,
            initializer: None,
            automatic: false,
            written_first: false,
            coherent: false,
            volatile: false,
            ordered: false,
            aliased: false,
            writable: matches!(space, Space::Private | Space::Workgroup | Space::Storage),
            readable: true,
            atomic: false,
            padded: false,
            emulates: None,
        }
    }

    /// The bytes that an access may touch: a copy of the whole variable takes its padding along.
    pub fn extent(&self) -> u32 {
        self.size.max(self.shape.size)
    }

    /// Whether such an access may be waiting for another workgroup's write, or making one that is waited for.
    pub fn is_polled_by(&self, flags: AccessFlags) -> bool {
        let leaves_workgroup = flags.coherent.is_some_and(|scope| matches!(scope, Scope::Device | Scope::QueueFamily));
        flags.volatile || self.volatile || self.space == Space::Storage && (self.coherent || leaves_workgroup)
    }

    /// The image or the sampler that it holds, unless its type is only passed through.
    pub fn handle(&self) -> Option<Handle> {
        if let ShapeKind::Handle(handle) = self.shape.kind { Some(handle) } else { None }
    }

    /// The same, if it is an image.
    pub fn image(&self) -> Option<ImageType> {
        if let Handle::Image(image) = self.handle()? { Some(image) } else { None }
    }

    pub fn is_descriptor_array(&self) -> bool {
        self.resource.is_some_and(|resource| resource.array.is_some())
    }

    /// How to refer to the variable in a message.
    pub fn describe(&self) -> String {
        match (&self.name, self.resource) {
            (Some(name), _) => format!("`{name}`"),
            (None, Some(resource)) => format!("binding {}:{}", resource.set, resource.binding),
            (None, None) => format!("an unnamed {} variable", format!("{:?}", self.space).to_lowercase()),
        }
    }
}

/// The arenas keep what passes have removed, so only what a body reaches is part of the program.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub name: String,
    pub stage: Stage,
    pub interface: Interface,
    /// The execution modes of a vertex or a fragment shader that do not follow from its interface.
    pub stage_modes: Vec<ExecutionMode>,
    pub workgroup_size: [u32; 3],
    /// The size of subgroup that the module requires.
    pub subgroup_size: Option<u32>,
    pub phase: Phase,
    pub source: Source,
    pub(super) entry: Vec<Stmt>,
    pub functions: Arena<Func, Function>,
    pub(super) callees_first: Vec<Func>,
    pub census: Census,
    pub(super) cache: Cache,
    /// Counts the changes to instructions.
    pub(super) revision: u64,
    pub insts: Arena<Value, Inst>,
    pub locals: Arena<Local, LocalDecl>,
    pub variables: Arena<Var, Variable>,
    pub value_names: FxHashMap<Value, Arc<str>>,
    pub origins: Arena<OriginId, Origin>,
    pub refusals: Arena<RefusalId, Error>,
    pub formats: Arena<FormatId, Format>,
    pub opaque: Arena<OpaqueId, Opaque>,
    pub opaque_types: Arena<OpaqueType, Opaque>,
    pub matrices: Matrices,
    /// What the module declared. Only what opaque instructions need is written back.
    pub declared_capabilities: Vec<Capability>,
    pub declared_extensions: Vec<String>,
    /// Execution modes that change the program's meaning, each with the float width that it applies to, if any.
    pub modes: Vec<(ExecutionMode, Option<u32>)>,
    pub vulkan_memory_model: bool,
    /// `false`, `true`, and then the 32-bit integers from zero on. Most uses of a constant are of these.
    common_constants: [Option<Value>; 32],
    scalar_constants: FxHashMap<(Type, u64), Value>,
    vector_constants: FxHashMap<[Option<Value>; 4], Value>,
    labels: usize,
    call_labels: FxHashSet<Label>,
}

impl Program {
    /// An empty program with room for what this many instructions of a module usually become.
    pub fn with_capacity(instructions: usize) -> Self {
        let mut program = Self::default();
        program.insts.reserve(2 * instructions);
        program.origins.reserve(instructions);
        program.variables.reserve(8);
        program.scalar_constants.reserve(24);
        program
    }

    pub fn new_label(&mut self) -> Label {
        self.labels += 1;
        Label::new(self.labels - 1)
    }

    /// The label of a block that holds an inlined function, so that a break from it was a return.
    pub fn new_call_label(&mut self) -> Label {
        let label = self.new_label();
        self.call_labels.insert(label);
        label
    }

    pub fn is_call_label(&self, label: Label) -> bool {
        self.call_labels.contains(&label)
    }

    /// Whether a mode changes how floats round, or what becomes of denormals.
    pub fn has_float_modes(&self) -> bool {
        self.modes.iter().any(|&(mode, width)| width.is_some() && mode != ExecutionMode::SignedZeroInfNanPreserve)
    }

    pub fn new_local(&mut self, ty: Type, name: Option<Arc<str>>) -> Local {
        self.locals.push(LocalDecl { ty, name, role: Role::Own })
    }

    /// A local with the name and the role of `whole`, to hold it as another type, or to hold a part of it.
    pub fn derive_local(&mut self, whole: Local, ty: Type) -> Local {
        self.locals.push(LocalDecl { ty, ..self[whole].clone() })
    }

    /// Adds an instruction or a constant to the arena.
    #[inline]
    pub fn push(&mut self, inst: Inst) -> Value {
        self.census |= Census::of(&inst);
        self.revision += 1;
        self.insts.push(inst)
    }

    /// Changes an instruction in a way that the census must hear of.
    pub fn edit(&mut self, value: Value, change: impl FnOnce(&mut Inst)) {
        change(&mut self[value]);
        self.census |= Census::of(&self[value]);
    }

    /// The interned constant with these bits in its lanes. Bits beyond the type are ignored.
    pub fn intern(&mut self, ty: Type, bits: [u64; 4]) -> Value {
        let count = usize::from(ty.lanes());
        if count == 1 {
            return self.splat(ty, bits[0]);
        }
        let lanes = std::array::from_fn(|at| (at < count).then(|| self.splat(ty.with_lanes(1), bits[at])));
        self.vector_constants.get(&lanes).copied().unwrap_or_else(|| {
            let value = self.push_constant(Op::ConstantVector, ty, lanes.into_iter().flatten().collect());
            self.vector_constants.insert(lanes, value);
            value
        })
    }

    /// The constant with `bits` in every lane.
    #[inline]
    pub fn splat(&mut self, ty: Type, bits: u64) -> Value {
        let common = match (ty, bits) {
            (Type::BOOL, ..2) => bits as usize,
            (Type::I32, ..30) => bits as usize + 2,
            _ => return self.uncommon_splat(ty, bits),
        };
        self.common_constants[common].unwrap_or_else(|| {
            let value = self.uncommon_splat(ty, bits);
            *self.common_constants[common].insert(value)
        })
    }

    fn uncommon_splat(&mut self, ty: Type, bits: u64) -> Value {
        if ty.lanes() > 1 {
            return self.intern(ty, [bits; 4]);
        }
        let bits = bits & ty.scalar().mask();
        if let Some(&value) = self.scalar_constants.get(&(ty, bits)) {
            self.census |= Census::of(&self[value]);
            return value;
        }
        let value = self.push_constant(Op::Constant(bits), ty, Args::new());
        self.scalar_constants.insert((ty, bits), value);
        value
    }

    fn push_constant(&mut self, op: Op, ty: Type, args: Args) -> Value {
        self.push(Inst { op, ty, args, origin: OriginId::new(0), exact: false, specials: Specials::Contract })
    }

    /// The bits of each lane of a constant. Lanes beyond the type are zero.
    pub fn constant_lanes(&self, value: Value) -> Option<[u64; 4]> {
        let inst = &self[value];
        match inst.op {
            Op::Constant(bits) => Some([bits, 0, 0, 0]),
            Op::ConstantVector => {
                Some(std::array::from_fn(|at| inst.args.get(at).and_then(|&lane| self.constant(lane)).unwrap_or(0)))
            }
            _ => None,
        }
    }

    /// A constant integer, read as signed.
    pub fn signed_constant(&self, value: Value) -> Option<i64> {
        self.constant(value).map(|bits| self[value].ty.scalar().signed(bits))
    }

    /// The bits of a constant whose lanes are all the same.
    #[inline]
    pub fn constant(&self, value: Value) -> Option<u64> {
        let inst = &self[value];
        let lane = match inst.op {
            Op::ConstantVector if inst.args.iter().all(|&lane| lane == inst.args[0]) => &self[inst.args[0]],
            _ => inst,
        };
        if let Op::Constant(bits) = lane.op { Some(bits) } else { None }
    }

    /// The variables to which the program applies one of `ops`. Needs typed pointers.
    pub fn variables_with_atomics(&self, ops: [AtomicOp; 2]) -> SideTable<Var, bool> {
        let mut found = SideTable::default();
        for inst in self.instructions().into_iter().map(|value| &self[value]) {
            if let Op::Atomic(atomic) = inst.op
                && let Some(var) = self[inst.pointer()].op.variable()
            {
                found[var] |= ops.contains(&atomic.op);
            }
        }
        found
    }

    /// The type of what a load, a store or an atomic moves.
    pub fn accessed_type(&self, access: &Inst) -> Type {
        access.stored().map_or(access.ty, |stored| self[stored].ty)
    }

    /// The type that an [`Op::Element`] points at, and whether it is declared as signed.
    pub fn pointee(&self, pointer: Value) -> Option<(Type, bool)> {
        let Op::Element(var) = self[pointer].op else { return None };
        let variable = &self[var];
        let mut shape = &*variable.shape;
        let path = self[pointer].args.get(usize::from(variable.is_descriptor_array())..)?;
        for (at, &index) in path.iter().enumerate() {
            shape = match &shape.kind {
                ShapeKind::Data { ty, signed } => {
                    return (ty.lanes() > 1 && at + 1 == path.len()).then(|| (ty.with_lanes(1), *signed));
                }
                ShapeKind::Array { element, .. } => element,
                ShapeKind::Struct { members, .. } => &members.get(self.constant(index)? as usize)?.shape,
                ShapeKind::Opaque { component, .. } => component.as_deref()?,
                ShapeKind::Handle(_) => return None,
            };
        }
        Some((shape.value_type()?, shape.is_signed()))
    }

    /// Names an instruction of the user's module: its opcode, its function and its position.
    pub fn describe(&self, origin: OriginId) -> String {
        let origin = &self.origins[origin];
        let mut text = format!("Op{:?}", origin.opcode);
        // Writing to a string cannot fail.
        let _ = origin.function.as_ref().map(|function| write!(text, " in function `{function}`"));
        let _ = match &origin.line {
            Some((file, line)) => write!(text, " ({file}:{line})"),
            None => write!(text, " (word {})", origin.word_offset),
        };
        text
    }

    /// Refuses the instruction that `value` came from.
    pub fn refuse(&self, value: Value, reason: impl Into<String>) -> Error {
        Error::unsupported(self.describe(self[value].origin), reason, None)
    }

    /// Refuses the instruction that `value` came from, for want of `feature`.
    pub fn refuse_without(&self, value: Value, feature: Feature) -> Error {
        Error::missing(self.describe(self[value].origin), feature)
    }
}

macro_rules! index_by {
    ($($key:ty => $field:ident: $item:ty),*) => {$(
        impl Index<$key> for Program {
            type Output = $item;

            fn index(&self, key: $key) -> &$item {
                &self.$field[key]
            }
        }

        impl IndexMut<$key> for Program {
            fn index_mut(&mut self, key: $key) -> &mut $item {
                &mut self.$field[key]
            }
        }
    )*};
}

impl Index<Value> for Program {
    type Output = Inst;

    #[inline]
    fn index(&self, value: Value) -> &Inst {
        &self.insts[value]
    }
}

impl IndexMut<Value> for Program {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut Inst {
        self.cache.clear();
        self.revision += 1;
        &mut self.insts[value]
    }
}

index_by!(Local => locals: LocalDecl, Var => variables: Variable);
