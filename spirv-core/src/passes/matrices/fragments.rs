//! A fragment is the array in which an invocation keeps its components of an emulated matrix.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ir::{
    AccessFlags, Bound, Builder, Func, MatrixType, Member, Op, Program, Scalar, Shape, ShapeKind, SideTable, Space,
    Stmt, Type, Value, Var, Variable,
};

/// Work on at most this many components is spelt out, which lets them stay in registers.
pub const UNROLLED: u32 = 16;

#[derive(Clone, Copy)]
pub enum Fragment {
    /// Every component is this value.
    Splat(Value),
    Array {
        pointer: Value,
        component: Scalar,
        length: u32,
    },
}

impl Fragment {
    pub fn in_variable(b: &mut Builder, var: Var, component: Scalar, length: u32) -> Self {
        Self::Array { pointer: b.emit(Op::Address(var), Type::Pointer, &[]), component, length }
    }

    pub fn get(self, b: &mut Builder, index: Value) -> Value {
        match self {
            Self::Splat(value) => value,
            Self::Array { pointer, component, length } => {
                let pointer = element(b, pointer, component, length, index);
                b.emit(Op::Load(AccessFlags::default()), component.into(), &[pointer])
            }
        }
    }

    /// Only an array can be written.
    pub fn set(self, b: &mut Builder, index: Value, value: Value) {
        if let Self::Array { pointer, component, length } = self {
            let pointer = element(b, pointer, component, length, index);
            b.emit(Op::Store(AccessFlags::default()), Type::Void, &[pointer, value]);
        }
    }

    /// Sets each component of an array to what `component` makes of its index.
    pub fn fill(self, b: &mut Builder, mut component: impl FnMut(&mut Builder, Value) -> Value) {
        let Self::Array { length, .. } = self else { return };
        each(b, length, length <= UNROLLED, |b, index| {
            let value = component(b, index);
            self.set(b, index, value);
        });
    }
}

pub fn element(b: &mut Builder, array: Value, component: Scalar, length: u32, index: Value) -> Value {
    b.emit(Op::Offset { stride: component.bytes(), bound: Bound::Array(length) }, Type::Pointer, &[array, index])
}

/// Runs `body` for each index below `count`.
pub fn each(b: &mut Builder, count: u32, is_unrolled: bool, mut body: impl FnMut(&mut Builder, Value)) {
    if is_unrolled || count == 1 {
        for index in 0..count {
            let index = b.u32(index);
            body(b, index);
        }
    } else {
        let [start, end, step] = [0, count, 1].map(|number| b.u32(number));
        b.count(start, end, step, body);
    }
}

/// A private array that is always written before it is read.
pub fn new_array(program: &mut Program, name: Option<String>, component: Scalar, length: u32) -> Var {
    let shape = Shape::array(Shape::data(component.into(), false), Some(length), component.bytes());
    program.variables.push(Variable { written_first: true, ..Variable::new(name, Space::Private, shape) })
}

/// The arrays that hold results. Each is used again once its result is dead, so private memory stays small.
#[derive(Default)]
pub struct Pool {
    free: FxHashMap<Kind, Vec<Var>>,
    kinds: FxHashMap<Var, Kind>,
}

/// The body that uses an array, its components and its length.
type Kind = (Option<Func>, Scalar, u32);

impl Pool {
    pub fn take(&mut self, b: &mut Builder, component: Scalar, length: u32) -> Fragment {
        let kind = (b.owner, component, length);
        let var = self.free.entry(kind).or_default().pop();
        let var = var.unwrap_or_else(|| new_array(b.program, Some("fragment".into()), component, length));
        self.kinds.insert(var, kind);
        Fragment::in_variable(b, var, component, length)
    }

    pub fn give_back(&mut self, program: &Program, fragment: Fragment) {
        if let Fragment::Array { pointer, .. } = fragment
            && let Some(var) = program[pointer].op.variable()
            && let Some(kind) = self.kinds.remove(&var)
        {
            self.free.entry(kind).or_default().push(var);
        }
    }
}

/// For each instruction, the matrices that nothing uses after it.
pub fn last_uses(program: &Program) -> SideTable<Value, SmallVec<[Value; 2]>> {
    let mut lives =
        Lives { program, depth: SideTable::default(), loops: Vec::new(), last: SideTable::default(), latest: None };
    for body in program.bodies() {
        lives.list(body);
    }
    let mut dying = SideTable::<Value, SmallVec<[Value; 2]>>::default();
    for matrix in program.instructions() {
        if let Some(last) = lives.last[matrix] {
            dying[last].push(matrix);
        }
    }
    dying
}

struct Lives<'p> {
    program: &'p Program,
    /// The number of loops around each matrix's definition.
    depth: SideTable<Value, usize>,
    /// For each open loop, the matrices from just outside it that it uses. Its next turn needs them too.
    loops: Vec<Vec<Value>>,
    last: SideTable<Value, Option<Value>>,
    latest: Option<Value>,
}

impl Lives<'_> {
    fn list(&mut self, list: &[Stmt]) {
        for stmt in list {
            match *stmt {
                Stmt::Inst(value) => self.instruction(value),
                Stmt::Loop { ref body, .. } => {
                    self.loops.push(Vec::new());
                    self.list(body);
                    for matrix in self.loops.pop().unwrap_or_default() {
                        self.last[matrix] = self.latest;
                    }
                }
                _ => stmt.lists().for_each(|nested| self.list(nested)),
            }
        }
    }

    fn instruction(&mut self, value: Value) {
        let program = self.program;
        (self.latest, self.depth[value]) = (Some(value), self.loops.len());
        let is_matrix = |&&used: &&Value| program.matrix(program[used].ty).is_some();
        for &matrix in program[value].args.iter().chain([&value]).filter(is_matrix) {
            self.last[matrix] = Some(value);
            if let Some(carried) = self.loops.get_mut(self.depth[matrix]) {
                carried.push(matrix);
            }
        }
    }
}

pub fn holds_matrices(program: &Program, shape: &Shape) -> bool {
    shape.any(&mut |shape| shape.value_type().is_some_and(|ty| program.matrix(ty).is_some()))
}

/// The matrix, if the shape is that or arrays of it.
pub fn only_matrix(program: &Program, shape: &Shape) -> Option<MatrixType> {
    match &shape.kind {
        ShapeKind::Array { element, stride, .. } if *stride == element.size => only_matrix(program, element),
        _ => program.matrix(shape.value_type()?),
    }
}

/// The shape with a fragment in the place of each matrix. Unless it `is_packed`, every offset and stride stays.
pub fn reshape(
    program: &Program,
    shape: &Arc<Shape>,
    length: &dyn Fn(MatrixType) -> u32,
    is_packed: bool,
) -> Arc<Shape> {
    let inner = |shape| reshape(program, shape, length, is_packed);
    match (&shape.kind, shape.value_type().and_then(|ty| program.matrix(ty))) {
        (_, Some(matrix)) => Shape::array(matrix.component_shape(), Some(length(matrix)), matrix.component.bytes()),
        (ShapeKind::Array { element, length, stride }, _) => {
            let element = inner(element);
            let stride = if is_packed { element.size } else { *stride };
            Shape::array(element, *length, stride)
        }
        (ShapeKind::Struct { name, members }, _) => {
            let members = members.iter().map(|member| Member { shape: inner(&member.shape), ..member.clone() });
            Shape::structure(name.clone(), members.collect())
        }
        _ => shape.clone(),
    }
}
