//! Types and variables.

use naga::{AddressSpace, ArraySize, Expression, Handle, ScalarKind, Span, StorageAccess, TypeInner, VectorSize};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{constants, images, names};
use crate::abi::layout::wgsl::{self, Declared, DeclaredKind};
use crate::ir::{AtomicOp, Program, Scalar, Shape, ShapeKind, Space, Type, Var, Variable};
use crate::{Error, Feature, Result, Target};

pub struct Globals {
    pub module: naga::Module,
    pub variables: FxHashMap<Var, Global>,
    /// Those that hold an image or a sampler.
    pub handles: FxHashMap<Var, Handle<naga::GlobalVariable>>,
    /// Whether a storage texture is both written and read, so that barriers must order it.
    pub reads_back_textures: bool,
    /// Whether a storage texture may be asked for its layers. If not, `lower_images` has left that answer unused.
    pub counts_storage_layers: bool,
    /// Parts of initializers that no WGSL constant can hold, for the function to store first.
    pub late_values: Vec<LateValue>,
    entry_point: String,
}

pub struct Global {
    pub handle: Handle<naga::GlobalVariable>,
    pub declared: Declared,
    /// Whether its atomics are signed.
    pub signed: bool,
}

pub struct LateValue {
    pub var: Var,
    pub path: Vec<u32>,
    pub ty: Type,
    pub bits: [u64; 4],
}

pub fn scalar(scalar: Scalar, signed: bool) -> naga::Scalar {
    let kind = match scalar {
        Scalar::Bool => ScalarKind::Bool,
        _ if scalar.is_float() => ScalarKind::Float,
        _ if signed => ScalarKind::Sint,
        _ => ScalarKind::Uint,
    };
    naga::Scalar { kind, width: scalar.bytes() as u8 }
}

pub fn vector_size(lanes: u8) -> Option<VectorSize> {
    [VectorSize::Bi, VectorSize::Tri, VectorSize::Quad].into_iter().find(|&size| u8::from(size) == lanes)
}

impl Globals {
    pub fn declare(program: &Program, target: &Target, entry_point: &str) -> Result<Self> {
        let (module, entry_point) = (naga::Module::default(), entry_point.into());
        let mut globals = Self {
            module,
            variables: FxHashMap::default(),
            handles: FxHashMap::default(),
            reads_back_textures: false,
            counts_storage_layers: !target.workarounds.cannot_count_storage_layers,
            late_values: Vec::new(),
            entry_point,
        };
        let signed = program.variables_with_atomics([AtomicOp::SMin, AtomicOp::SMax]);
        for var in program.used_variables() {
            globals.variable(var, &program[var], target, signed[var])?;
        }
        globals.separate_read_only_types();
        Ok(globals)
    }

    /// NVIDIA's driver takes a buffer for read-only if another of the same type is, and then reads stale values.
    fn separate_read_only_types(&mut self) {
        let is_written = |global: &naga::GlobalVariable| match global.space {
            AddressSpace::Storage { access } => Some(access.contains(StorageAccess::STORE)),
            _ => None,
        };
        let naga::Module { global_variables, types, .. } = &mut self.module;
        let written = global_variables.iter().filter(|(_, global)| is_written(global) == Some(true));
        let written: FxHashSet<_> = written.map(|(_, global)| global.ty).collect();
        for (_, global) in global_variables.iter_mut().filter(|(_, global)| is_written(global) == Some(false)) {
            while written.contains(&global.ty) {
                let naga::Type { name, inner } = types[global.ty].clone();
                let name = Some(name.unwrap_or_default() + "ReadOnly");
                global.ty = types.insert(naga::Type { name, inner }, Span::UNDEFINED);
            }
        }
    }

    fn variable(&mut self, var: Var, variable: &Variable, target: &Target, signed: bool) -> Result<()> {
        let access = if variable.writable { StorageAccess::LOAD | StorageAccess::STORE } else { StorageAccess::LOAD };
        let (space, fallback) = match variable.space {
            _ if variable.is_descriptor_array() => {
                return Err(Error::missing(variable.describe(), Feature::DescriptorArrays));
            }
            Space::Private => (AddressSpace::Private, "scratch"),
            Space::Workgroup => (AddressSpace::WorkGroup, "tile"),
            Space::Storage => (AddressSpace::Storage { access }, "buffer"),
            Space::Uniform => (AddressSpace::Uniform, "uniforms"),
            Space::Push => (AddressSpace::Immediate, "constants"),
            Space::Handle => return self.handle(var, variable),
        };
        let declared = wgsl::declare(variable, target)
            .ok_or_else(|| Error::unsupported(variable.describe(), "WGSL cannot declare its type", None))?;
        let ty = self.declared_type(&declared, signed);
        let initializer = variable.initializer.as_deref().filter(|bytes| bytes.iter().any(|&byte| byte != 0));
        let init = initializer
            .map(|bytes| self.initial(&mut Initial { var, bytes, path: Vec::new() }, &variable.shape, ty, 0));
        let binding = variable.resource.filter(|_| variable.space.is_buffer());
        let mut memory_decorations = naga::MemoryDecorations::empty();
        memory_decorations.set(naga::MemoryDecorations::COHERENT, variable.ordered);
        let global = naga::GlobalVariable {
            name: variable.name.as_deref().and_then(names::identifier).or_else(|| Some(fallback.into())),
            space,
            binding: binding.map(|resource| naga::ResourceBinding { group: resource.set, binding: resource.binding }),
            ty,
            init,
            memory_decorations,
        };
        let handle = self.module.global_variables.append(global, Span::UNDEFINED);
        self.variables.insert(var, Global { handle, declared, signed });
        Ok(())
    }

    fn handle(&mut self, var: Var, variable: &Variable) -> Result<()> {
        let inner = variable.handle().and_then(|handle| images::handle_type(variable, handle));
        let inner =
            inner.ok_or_else(|| Error::unsupported(variable.describe(), "WGSL cannot declare its type", None))?;
        let fallback = if let TypeInner::Sampler { .. } = inner { "sampling" } else { "image" };
        self.reads_back_textures |= variable.readable && variable.writable;
        let global = naga::GlobalVariable {
            name: variable.name.as_deref().and_then(names::identifier).or_else(|| Some(fallback.into())),
            space: AddressSpace::Handle,
            binding: variable.resource.map(|at| naga::ResourceBinding { group: at.set, binding: at.binding }),
            ty: self.insert(None, inner),
            init: None,
            memory_decorations: naga::MemoryDecorations::empty(),
        };
        self.handles.insert(var, self.module.global_variables.append(global, Span::UNDEFINED));
        Ok(())
    }

    fn insert(&mut self, name: Option<String>, inner: TypeInner) -> Handle<naga::Type> {
        self.module.types.insert(naga::Type { name, inner }, Span::UNDEFINED)
    }

    pub fn data_type(&mut self, ty: Type, signed: bool) -> Handle<naga::Type> {
        let scalar = scalar(ty.scalar(), signed);
        self.insert(
            None,
            vector_size(ty.lanes()).map_or(TypeInner::Scalar(scalar), |size| TypeInner::Vector { size, scalar }),
        )
    }

    fn declared_type(&mut self, declared: &Declared, signed_atomics: bool) -> Handle<naga::Type> {
        match &declared.kind {
            DeclaredKind::Data { ty, signed } => self.data_type(*ty, *signed),
            DeclaredKind::Atomic(cell) => self.insert(None, TypeInner::Atomic(scalar(*cell, signed_atomics))),
            DeclaredKind::Array { element, length } => {
                let base = self.declared_type(element, signed_atomics);
                let size = length.and_then(std::num::NonZeroU32::new).map_or(ArraySize::Dynamic, ArraySize::Constant);
                self.insert(None, TypeInner::Array { base, size, stride: element.stride() })
            }
            DeclaredKind::Struct { name, fields, .. } => {
                let members = fields.iter().map(|field| naga::StructMember {
                    name: field.name.as_deref().and_then(names::identifier),
                    ty: self.declared_type(&field.ty, signed_atomics),
                    binding: None,
                    offset: field.offset,
                });
                let members = members.collect();
                let mut name = name.as_deref().and_then(names::identifier).unwrap_or_else(|| "Block".into());
                // naga names types first, and would rename the entry point.
                if name == self.entry_point.trim_end_matches('_') {
                    name += "_type";
                }
                self.insert(Some(name), TypeInner::Struct { members, span: declared.size })
            }
        }
    }

    /// The constant for the part of a private variable that starts at `offset`. Such a type has no padding.
    fn initial(
        &mut self,
        from: &mut Initial,
        shape: &Shape,
        ty: Handle<naga::Type>,
        offset: u32,
    ) -> Handle<Expression> {
        let parts: Vec<_> = match (&shape.kind, &self.module.types[ty].inner) {
            _ if offset as usize >= from.bytes.len() => Vec::new(),
            (&ShapeKind::Data { ty: data, signed }, _) => return self.initial_data(from, data, signed, offset),
            (ShapeKind::Array { element, length, stride }, &TypeInner::Array { base, .. }) => {
                (0..length.unwrap_or(0)).map(|index| (element, base, offset + index * stride)).collect()
            }
            (ShapeKind::Struct { members, .. }, TypeInner::Struct { members: fields, .. }) => members
                .iter()
                .zip(fields)
                .map(|(member, field)| (&member.shape, field.ty, offset + member.offset))
                .collect(),
            _ => Vec::new(),
        };
        let mut components = Vec::with_capacity(parts.len());
        for (index, (shape, ty, offset)) in (0..).zip(parts) {
            from.path.push(index);
            components.push(self.initial(from, shape, ty, offset));
            from.path.pop();
        }
        self.constant(if components.is_empty() {
            Expression::ZeroValue(ty)
        } else {
            Expression::Compose { ty, components }
        })
    }

    fn initial_data(&mut self, from: &Initial, ty: Type, signed: bool, offset: u32) -> Handle<Expression> {
        let (lanes, width) = (usize::from(ty.lanes()), ty.scalar().bytes() as usize);
        let byte = |at: usize| u64::from(from.bytes.get(offset as usize + at).copied().unwrap_or(0));
        let bits: [u64; 4] = std::array::from_fn(|lane| (0..width).map(|at| byte(lane * width + at) << (8 * at)).sum());
        let literals: Option<Vec<_>> =
            bits[..lanes].iter().map(|&bits| constants::literal(ty.scalar(), signed, bits)).collect();
        let handle = self.data_type(ty, signed);
        let Some(literals) = literals else {
            self.late_values.push(LateValue { var: from.var, path: from.path.clone(), ty, bits });
            return self.constant(Expression::ZeroValue(handle));
        };
        let components: Vec<_> =
            literals.into_iter().map(|literal| self.constant(Expression::Literal(literal))).collect();
        if lanes == 1 { components[0] } else { self.constant(Expression::Compose { ty: handle, components }) }
    }

    fn constant(&mut self, expression: Expression) -> Handle<Expression> {
        self.module.global_expressions.append(expression, Span::UNDEFINED)
    }
}

/// An initializer, and the way to the part of it that is being written.
struct Initial<'a> {
    var: Var,
    bytes: &'a [u8],
    path: Vec<u32>,
}
