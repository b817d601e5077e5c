//! The two places where texels can lie, behind one interface: a target's own image, and a buffer that stands in for one.

use super::table::Rows;
use crate::abi::image_table::{FIRST_LEVEL_ROW, FORMAT_ROW, SIZE_ROW, format_row};
use crate::formulas::sampling::Texels;
use crate::formulas::texel::{self, Description};
use crate::formulas::{Emitter, Expr};
use crate::ir::{AccessFlags, Atomic, Bound, ImageArgs, ImageKind, Op, Scalar, Type, Value, Var};
use crate::{Dimension, Format, ImageType};

#[derive(Clone, Copy)]
pub struct Source {
    pub var: Var,
    /// As the code declares it.
    pub image: ImageType,
    pub backing: Backing,
    /// Of each channel.
    pub scalar: Scalar,
    pub flags: AccessFlags,
    /// Which sample of a multisampled texel.
    pub sample: Option<Value>,
}

#[derive(Clone, Copy)]
pub enum Backing {
    Native {
        /// In an array of images.
        element: Option<Value>,
        /// Where its number of layers is, if the image cannot be asked.
        layers: Option<Rows>,
    },
    Buffer {
        rows: Rows,
        /// Whether the checker is to be told of each texel.
        is_watched: bool,
    },
}

/// Where a format's description comes from.
#[derive(Clone, Copy)]
pub enum KnownFormat {
    Fixed(Format),
    InTable(Rows),
}

impl KnownFormat {
    pub fn describe(self, e: Emitter) -> Description {
        let [bits, encoding, is_bgra, bytes] = match self {
            Self::Fixed(format) => format_row(format).map(|word| e.constant(Type::I32, word)),
            Self::InTable(rows) => rows.read(e.constant(Type::I32, FORMAT_ROW)),
        };
        Description { bits, encoding, is_bgra, bytes }
    }
}

/// What one access moves of an image in a buffer: a whole texel, or a word if the format is left open.
pub fn unit(format: Option<Format>) -> Type {
    match format.map(Format::bytes) {
        Some(1) => Scalar::I8.into(),
        Some(2) => Scalar::I16.into(),
        bytes => Type::Data(Scalar::I32, bytes.map_or(1, |bytes| bytes / 4) as u8),
    }
}

impl Source {
    /// An operation of the target's own image. `complete` adds to its operands.
    pub fn native<'e>(
        &self,
        e: Emitter<'e>,
        kind: ImageKind,
        ty: Type,
        complete: impl FnOnce(ImageArgs) -> ImageArgs,
    ) -> Expr<'e> {
        let element = if let Backing::Native { element, .. } = self.backing { element } else { None };
        e.build(|b| {
            let handle = b.emit(Op::Handle(self.var), Type::Handle, element.as_slice());
            b.image(kind, ty, &complete(ImageArgs::new(handle)))
        })
    }

    /// The same on one texel.
    fn on_texel<'e>(
        &self,
        kind: ImageKind,
        ty: Type,
        position: [Expr<'e>; 3],
        complete: impl FnOnce(ImageArgs) -> ImageArgs,
    ) -> Expr<'e> {
        let e = position[0].emitter;
        let coordinate = Some(e.vector(&position[..self.image.dimension.axes().into()]).value);
        let layer = self.image.has_layers().then_some(position[2].value);
        self.native(e, kind, ty, |args| complete(ImageArgs { coordinate, layer, sample: self.sample, ..args }))
    }

    /// The offset of a texel of `bytes`.
    fn offset<'e>(rows: Rows, [x, y, z]: [Expr<'e>; 3], level: Expr<'e>, bytes: Expr<'e>) -> Expr<'e> {
        let [start, row_pitch, slice_pitch, _] = rows.read(level + FIRST_LEVEL_ROW);
        start + z * slice_pitch + y * row_pitch + x * bytes
    }

    fn pointer<'e>(&self, index: Expr<'e>) -> Expr<'e> {
        let (e, stride) = (index.emitter, unit(self.image.format).bytes());
        let start = e.emit(Op::Address(self.var), Type::Pointer, &[]);
        e.emit(Op::Offset { stride, bound: Bound::Tail }, Type::Pointer, &[start, index])
    }

    /// The pointer to a texel of a known format.
    fn texel_pointer<'e>(&self, rows: Rows, position: [Expr<'e>; 3], level: Expr<'e>) -> Expr<'e> {
        let bytes = unit(self.image.format).bytes();
        self.pointer(Self::offset(rows, position, level, level.like(bytes)) >> bytes.ilog2())
    }

    fn aligned_flags(&self) -> AccessFlags {
        AccessFlags { align_log2: unit(self.image.format).bytes().ilog2() as u8, ..self.flags }
    }

    /// Tells the checker of an access, if it is listening.
    pub fn visit<'e>(&self, [x, y, z]: [Expr<'e>; 3], level: Expr<'e>, inside: Expr<'e>, writes: bool) {
        if let Backing::Buffer { is_watched: true, .. } = self.backing {
            level.emitter.emit(Op::Visit { var: self.var, writes }, Type::Void, &[x, y, z, level, inside]);
        }
    }

    /// The texel must exist.
    pub fn store<'e>(&self, position: [Expr<'e>; 3], texel: Expr<'e>) -> Expr<'e> {
        let e = texel.emitter;
        let (Backing::Buffer { rows, .. }, Some(format)) = (self.backing, self.image.format) else {
            let value = Some(texel.value);
            return self
                .on_texel(ImageKind::Write(self.flags), Type::Void, position, |args| ImageArgs { value, ..args });
        };
        let bits = e.vector(&texel::encode(format, texel)).resize(unit(Some(format)).scalar());
        let pointer = self.texel_pointer(rows, position, position[0].like(0));
        e.emit(Op::Store(self.aligned_flags()), Type::Void, &[pointer, bits])
    }

    /// The texel must exist. `values` are those that follow an atomic's pointer.
    pub fn atomic<'e>(&self, atomic: Atomic, ty: Type, position: [Expr<'e>; 3], values: &[Expr<'e>]) -> Expr<'e> {
        let Backing::Buffer { rows, .. } = self.backing else {
            let [value, comparator] = [0, 1].map(|at| values.get(at).map(|it| it.value));
            return self.on_texel(ImageKind::Atomic(atomic), ty, position, |args| ImageArgs {
                value,
                comparator,
                ..args
            });
        };
        let pointer = self.texel_pointer(rows, position, position[0].like(0));
        pointer.emitter.emit(Op::Atomic(atomic), ty, &[&[pointer], values].concat())
    }
}

impl Texels for Source {
    fn levels<'e>(&self, e: Emitter<'e>) -> Expr<'e> {
        match self.backing {
            _ if !self.image.has_levels() => e.constant(Type::I32, 1),
            Backing::Native { .. } => self.native(e, ImageKind::Levels, Type::I32, |args| args),
            Backing::Buffer { rows, .. } => rows.read(e.constant(Type::I32, SIZE_ROW))[3],
        }
    }

    fn size<'e>(&self, level: Expr<'e>) -> [Expr<'e>; 3] {
        let (e, axes) = (level.emitter, self.image.dimension.axes());
        let mut size = [level.like(1); 3];
        match self.backing {
            Backing::Native { layers, .. } => {
                let ty = Type::Data(Scalar::I32, axes + u8::from(self.image.arrayed));
                let level = self.image.has_levels().then_some(level.value);
                let found = self.native(e, ImageKind::Size, ty, |args| ImageArgs { level, ..args });
                for (axis, extent) in found.lanes().enumerate() {
                    size[if axis < axes.into() { axis } else { 2 }] = extent;
                }
                if let Some(rows) = layers {
                    size[2] = rows.read(e.constant(Type::I32, SIZE_ROW))[2];
                } else if self.image.dimension == Dimension::Cube {
                    size[2] = size[2] * 6;
                }
            }
            Backing::Buffer { rows, .. } => {
                let first = rows.read(level.like(SIZE_ROW));
                for (extent, whole) in size.iter_mut().zip(first).take(axes.into()) {
                    // Only a texel buffer can be empty, and it has one level.
                    *extent = if level.as_constant() == Some(0) { whole } else { (whole >> level).max(1) };
                }
                if self.image.has_layers() {
                    size[2] = first[2];
                }
            }
        }
        size
    }

    fn load<'e>(&self, position: [Expr<'e>; 3], level: Expr<'e>) -> Expr<'e> {
        let e = level.emitter;
        let Backing::Buffer { rows, .. } = self.backing else {
            let (ty, level) = (Type::Data(self.scalar, 4), self.image.has_levels().then_some(level.value));
            return self.on_texel(ImageKind::Read(self.flags), ty, position, |args| ImageArgs { level, ..args });
        };
        self.visit(position, level, e.constant(Type::BOOL, 1), false);
        let load = |pointer| e.emit(Op::Load(self.aligned_flags()), unit(self.image.format), &[pointer]);
        if let Some(format) = self.image.format {
            let words = load(self.texel_pointer(rows, position, level)).resize(Scalar::I32);
            let word = |index: Expr<'e>| words.lane(index.as_constant().unwrap_or(0) as u8);
            return texel::decode(KnownFormat::Fixed(format).describe(e), self.scalar, word);
        }
        let format = KnownFormat::InTable(rows).describe(e);
        let offset = Self::offset(rows, position, level, format.bytes);
        texel::decode(format, self.scalar, |index| load(self.pointer((offset >> 2) + index)) >> ((offset & 3) << 3))
    }
}
