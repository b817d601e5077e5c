//! Names bytes as the module's source would: `tile[3][17].x`.

use crate::ImageType;
use crate::cpu::code::Code;
use crate::ir::{Shape, ShapeKind, Variable};

/// Bytes of a region, and for an index that has left its array, that array's stride and the index.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Spot {
    pub region: u64,
    pub offset: i64,
    pub bytes: u32,
    pub stray: Option<(u32, i64)>,
    /// If the region is an image: x, y, z or the layer, and the level.
    pub texel: Option<[i32; 4]>,
}

pub struct Name {
    pub variable: Option<String>,
    pub indices: Vec<i64>,
    /// For a message.
    pub text: String,
}

/// One level on the way down from a variable to a byte.
struct Level<'a> {
    shape: &'a Shape,
    /// The byte's offset within `shape`.
    offset: i64,
}

impl<'a> Level<'a> {
    fn descend(shape: &'a Shape, offset: i64) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(Self { shape, offset }), |level| match &level.shape.kind {
            ShapeKind::Array { element, stride, .. } => {
                Some(Self { shape: element, offset: level.offset.checked_rem_euclid((*stride).into())? })
            }
            ShapeKind::Struct { members, .. } => {
                let member = &members[level.member()?];
                Some(Self { shape: &member.shape, offset: level.offset.wrapping_sub(member.offset.into()) })
            }
            _ => None,
        })
    }

    /// Of a struct: the last member that starts at or before the byte, or else the first.
    fn member(&self) -> Option<usize> {
        let ShapeKind::Struct { members, .. } = &self.shape.kind else { return None };
        let before = (0..members.len()).filter(|&at| i64::from(members[at].offset) <= self.offset);
        before.max_by_key(|&at| members[at].offset).or((!members.is_empty()).then_some(0))
    }

    /// Of an array or a vector: its stride and its length.
    fn elements(&self) -> Option<(u32, Option<u32>)> {
        match self.shape.kind {
            ShapeKind::Array { stride: stride @ 1.., length, .. } => Some((stride, length)),
            ShapeKind::Data { ty, .. } if ty.lanes() > 1 => Some((ty.scalar().bytes(), Some(ty.lanes().into()))),
            _ => None,
        }
    }

    fn starts_array_of(&self, stride: u32) -> bool {
        self.offset == 0 && self.elements().is_some_and(|elements| elements.0 == stride)
    }
}

fn variable(code: &Code, region: u64) -> Option<&Variable> {
    code.regions.list.get(region as usize)?.var.map(|var| &code.program[var])
}

fn name_texel(variable: &Variable, image: ImageType, [x, y, z, level]: [i32; 4]) -> Name {
    let mut indices: Vec<i64> = [x, y, z].into_iter().take(image.dimension.axes().into()).map(i64::from).collect();
    let mut text = format!("texel {indices:?}");
    for (_, what, index) in
        [(image.has_layers(), "layer", z), (level != 0, "level", level)].into_iter().filter(|it| it.0)
    {
        text += &format!(" of {what} {index}");
        indices.push(index.into());
    }
    Name { variable: variable.name.clone(), indices, text: format!("{text} of {}", variable.describe()) }
}

impl Spot {
    pub fn name(self, code: &Code) -> Name {
        let Some(variable) = variable(code, self.region) else {
            let base = if self.region == 0 { "a null pointer" } else { "a physical address" };
            return Name { variable: None, indices: Vec::new(), text: format!("byte {} from {base}", self.offset) };
        };
        if let (Some(image), Some(texel)) = (variable.emulates, self.texel) {
            return name_texel(variable, image, texel);
        }
        let element = code.regions.list[self.region as usize].element;
        let mut indices: Vec<i64> = element.into_iter().map(i64::from).collect();
        let mut path: String = element.map(|element| format!("[{element}]")).unwrap_or_default();
        for level in Level::descend(&variable.shape, self.offset) {
            if let (ShapeKind::Struct { members, .. }, Some(at)) = (&level.shape.kind, level.member()) {
                path += &format!(".{}", members[at].name.clone().unwrap_or_else(|| at.to_string()));
            }
            let Some((stride, _)) = level.elements().filter(|&(stride, _)| stride >= self.bytes) else { continue };
            let stray = self.stray.filter(|&(stride, _)| level.starts_array_of(stride));
            let index = stray.map_or(level.offset.div_euclid(stride.into()), |(_, index)| index);
            indices.push(index);
            path += &format!("[{index}]");
            if stray.is_some() {
                break;
            }
        }
        let block = if let ShapeKind::Struct { name, .. } = &variable.shape.kind { name.as_ref() } else { None };
        let name = [variable.name.as_ref(), block].into_iter().flatten().find(|name| !name.is_empty());
        let text = match name {
            Some(name) => format!("`{name}{path}`"),
            None if path.is_empty() => variable.describe(),
            None => format!("`{path}` of {}", variable.describe()),
        };
        Name { variable: name.cloned(), indices, text }
    }
}
