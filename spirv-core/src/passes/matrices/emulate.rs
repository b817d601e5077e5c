//! Emulates cooperative matrices. Each invocation keeps the components that `grid` gives it in a private array, and
//! loads and stores them one by one, under the same guards as any other access.
//!
//! ```text
//! m = matrix_load data, first, stride    =>    for i in 0..length { m[i] = data[first + row(i) * stride + column(i)] }
//! n = FAdd m, m                                for i in 0..length { n[i] = m[i] + m[i] }
//! ```

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirv::{Capability, Scope};

use super::fragments::{self, Fragment, Pool, UNROLLED, each};
use super::grid::Grid;
use super::product::Product;
use super::tile::Tile;
use super::{conversions, single_lanes};
use crate::ir::{
    AccessFlags, Alu, Builder, Inst, Local, MatrixOp, MatrixType, Op, Program, Rewrite, SideTable, Type, Value, Var,
};
use crate::{Error, Feature, Flavour, Result, Target};

/// Counts the operations.
pub fn run(program: &mut Program, target: &Target, types: &[MatrixType]) -> Result<usize> {
    let count = program.instructions().iter().filter(|&&value| matches!(program[value].op, Op::Matrix(_))).count();
    let scopes = [Scope::Subgroup, Scope::Workgroup].into_iter();
    let scopes = scopes.filter(|&scope| types.iter().any(|matrix| matrix.scope == scope));
    let grids = program.prepend(|b| scopes.map(|scope| Grid::new(b, target, types, scope)).collect());
    let (pool, fragments, locals, indices) = Default::default();
    let is_reference = target.flavour == Flavour::Reference;
    let mut emulation = Emulation { grids: Grids(grids), is_reference, pool, fragments, locals, indices };
    emulation.grids.reshape_variables(program)?;
    let dying = fragments::last_uses(program);
    program.rewrite(|b, value, inst| {
        let outcome = emulation.lower(b, value, inst).ok_or_else(|| ill_formed(b.program, value))?;
        for fragment in dying[value].iter().filter_map(|&matrix| emulation.fragments[matrix]) {
            emulation.pool.give_back(b.program, fragment);
        }
        Ok(outcome)
    })?;
    program.declared_capabilities.retain(|&capability| capability != Capability::CooperativeMatrixKHR);
    if !target.has(Feature::Subgroups) {
        single_lanes::run(program)?;
    }
    Ok(count.max(1))
}

fn ill_formed(program: &Program, value: Value) -> Error {
    program.refuse(value, "it does something with a cooperative matrix that cannot be emulated")
}

/// One for each scope in use.
struct Grids(Vec<Grid>);

impl Grids {
    fn of(&self, matrix: MatrixType) -> &Grid {
        self.0.iter().find(|grid| grid.scope == matrix.scope).unwrap_or(&self.0[0])
    }

    fn length(&self, matrix: MatrixType) -> u32 {
        self.of(matrix).length(matrix).max(1)
    }

    /// Puts fragments in the place of the matrices in variables. Arrays of one matrix shrink to what those need.
    fn reshape_variables(&self, program: &mut Program) -> Result<()> {
        let mut packed = SideTable::<Var, Option<MatrixType>>::default();
        let variables = program.used_variables();
        for &var in &variables {
            packed[var] = fragments::only_matrix(program, &program[var].shape);
        }
        // Only a stride that is sure to step from one matrix to another can shrink.
        let (provenance, mut steps) = (program.provenance()?, Vec::new());
        for value in program.instructions() {
            let Op::Offset { stride, .. } = program[value].op else { continue };
            if matches!(program[program[value].args[1]].op, Op::Matrix(MatrixOp::Index(_))) {
                continue;
            }
            let fact = &provenance.facts[value];
            for var in fact.variables() {
                let is_step = |it: &MatrixType| stride.is_multiple_of(it.components() * it.component.bytes());
                packed[var] = packed[var].filter(is_step).filter(|_| fact.roots.len() == 1);
                steps.push((value, var));
            }
        }
        for (value, var) in steps {
            if let (Some(matrix), Op::Offset { stride, bound }) = (packed[var], program[value].op) {
                program[value].op = Op::Offset { stride: stride / matrix.components() * self.length(matrix), bound };
            }
        }
        for var in variables {
            if fragments::holds_matrices(program, &program[var].shape) {
                let is_packed = packed[var].is_some();
                let shape = fragments::reshape(program, &program[var].shape, &|it| self.length(it), is_packed);
                let variable = &mut program[var];
                (variable.size, variable.shape) = (if is_packed { shape.size } else { variable.size }, shape);
            }
        }
        Ok(())
    }
}

struct Emulation {
    grids: Grids,
    /// The checker must see even a load leave its array.
    is_reference: bool,
    pool: Pool,
    fragments: SideTable<Value, Option<Fragment>>,
    locals: FxHashMap<Local, Var>,
    /// The operand and the matrix of each [`MatrixOp::Index`].
    indices: SideTable<Value, Option<(Value, MatrixType)>>,
}

impl Emulation {
    fn lower(&mut self, b: &mut Builder, value: Value, inst: &Inst) -> Option<Rewrite> {
        if let Some(matrix) = b.program.matrix(inst.ty) {
            self.fragments[value] = Some(self.compute(b, inst, matrix)?);
            return Some(Rewrite::Remove);
        }
        let stored = inst.args.last().and_then(|&last| Some((last, b.program.matrix(b.ty(last))?)));
        match (inst.op, stored) {
            (Op::Matrix(MatrixOp::Length(ty)), _) => {
                let matrix = b.program.matrix(Type::Opaque(ty))?;
                let (length, none) = (b.u32(self.grids.length(matrix)), b.u32(0));
                return Some(Rewrite::Replace(b.select(self.grids.of(matrix).holds, length, none)));
            }
            (Op::Matrix(MatrixOp::Index(ty)), _) => {
                self.indices[value] = Some((inst.operand(), b.program.matrix(Type::Opaque(ty))?));
            }
            (Op::Offset { .. }, _) => {
                let Some((index, matrix)) = self.indices[inst.args[1]] else { return Some(Rewrite::Keep) };
                let pointer = fragments::element(b, inst.args[0], matrix.component, self.grids.length(matrix), index);
                return Some(Rewrite::Replace(pointer));
            }
            (_, None) => return Some(Rewrite::Keep),
            (Op::Matrix(MatrixOp::Store(_)), _) => self.store(b, Tile::of(b.program, inst)?)?,
            (op, Some((stored, matrix))) => {
                let (source, target) = (self.fragment(b, stored)?, self.place(b, op, inst, matrix)?);
                target.fill(b, |b, index| source.get(b, index));
            }
        }
        Some(Rewrite::Remove)
    }

    fn fragment(&self, b: &mut Builder, value: Value) -> Option<Fragment> {
        let component = b.program.matrix(b.ty(value))?.component;
        self.fragments[value]
            .or_else(|| Some(Fragment::Splat(b.constant(component.into(), b.program.constant(value)?))))
    }

    /// The local or the memory that an instruction reads a matrix from, or writes one to.
    fn place(&mut self, b: &mut Builder, op: Op, inst: &Inst, matrix: MatrixType) -> Option<Fragment> {
        let (component, length) = (matrix.component, self.grids.length(matrix));
        match op {
            Op::Load(_) | Op::Store(_) => Some(Fragment::Array { pointer: inst.pointer(), component, length }),
            Op::Get(local) | Op::Set(local) => {
                let name = b.program[local].name.as_deref().map(String::from);
                let var = self
                    .locals
                    .entry(local)
                    .or_insert_with(|| fragments::new_array(b.program, name, component, length));
                Some(Fragment::in_variable(b, *var, component, length))
            }
            _ => None,
        }
    }

    fn compute(&mut self, b: &mut Builder, inst: &Inst, matrix: MatrixType) -> Option<Fragment> {
        if inst.op == Op::Matrix(MatrixOp::Splat) {
            return Some(Fragment::Splat(inst.operand()));
        }
        let operand = |b: &mut Builder, arg| match b.program.matrix(b.ty(arg)) {
            Some(_) => self.fragment(b, arg),
            None => Some(Fragment::Splat(arg)),
        };
        let operands: SmallVec<[Fragment; 3]> = inst.args.iter().map(|&arg| operand(b, arg)).collect::<Option<_>>()?;
        let result = self.pool.take(b, matrix.component, self.grids.length(matrix));
        let op = match inst.op {
            Op::Matrix(MatrixOp::Each(op)) | Op::Alu(op @ Alu::Select) => op,
            Op::Matrix(MatrixOp::Scale) if matrix.component.is_int() => Alu::IMul,
            Op::Matrix(MatrixOp::Scale) => Alu::FMul,
            Op::Matrix(MatrixOp::ClampToFinite(to)) => {
                result.fill(b, |b, index| {
                    let component = operands[0].get(b, index);
                    conversions::clamp_to_finite(b, component, to)
                });
                return Some(result);
            }
            Op::Matrix(MatrixOp::Load(_)) => {
                self.load(b, Tile::of(b.program, inst)?, result);
                return Some(result);
            }
            Op::Matrix(MatrixOp::MulAdd(flags)) => {
                let a = b.program.matrix(b.ty(inst.args[0]))?;
                let (grid, depth) = (self.grids.of(matrix), a.columns);
                let inputs = inst.operands().map(|operand| b.program.matrix(b.ty(operand)).unwrap_or(a).component);
                let product = Product { grid, matrix, depth, inputs, flags };
                product.emit(b, &mut self.pool, [operands[0], operands[1], operands[2]], result);
                return Some(result);
            }
            op => {
                let source = self.place(b, op, inst, matrix)?;
                result.fill(b, |b, index| source.get(b, index));
                return Some(result);
            }
        };
        result.fill(b, |b, index| {
            let components: SmallVec<[Value; 3]> = operands.iter().map(|operand| operand.get(b, index)).collect();
            b.alu(op, matrix.component.into(), &components)
        });
        Some(result)
    }

    fn load(&self, b: &mut Builder, tile: Tile, result: Fragment) {
        let (grid, component) = (self.grids.of(tile.matrix), tile.matrix.component);
        let pieces = tile.pieces(b, self.is_reference);
        result.fill(b, |b, index| {
            b.only_if(grid.holds, component.into(), |b| {
                let (row, column) = grid.position(b, tile.matrix, index);
                let (line, position) = tile.orient(row, column);
                let pointer = pieces.pointer(b, line, position, component.bytes());
                b.emit(Op::Load(component_flags(&tile)), component.into(), &[pointer])
            })
        });
    }

    fn store(&self, b: &mut Builder, tile: Tile) -> Option<()> {
        let (grid, source) = (self.grids.of(tile.matrix), self.fragment(b, tile.stored?)?);
        let (pieces, length) = (tile.pieces(b, true), grid.length(tile.matrix));
        b.when(grid.holds, |b| {
            each(b, length, length <= UNROLLED, |b, index| {
                let (row, column) = grid.position(b, tile.matrix, index);
                let (line, position) = tile.orient(row, column);
                let (pointer, value) =
                    (pieces.pointer(b, line, position, tile.matrix.component.bytes()), source.get(b, index));
                b.emit(Op::Store(component_flags(&tile)), Type::Void, &[pointer, value]);
            });
        });
        Some(())
    }
}

/// What the access promises of its first byte holds of a component only as far as the steps to that allow.
fn component_flags(tile: &Tile) -> AccessFlags {
    let steps = tile.matrix.component.bytes() | tile.access.pitch;
    AccessFlags { align_log2: tile.access.flags.align_log2.min(steps.trailing_zeros() as u8), ..tile.access.flags }
}
