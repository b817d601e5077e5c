//! Splits an input or an output into scalars and vectors, and gives each its location by Vulkan's rules.

use std::ops::Range;
use std::rc::Rc;

use smallvec::{SmallVec, smallvec};
use spirv::{BuiltIn, Decoration};

use super::super::Reader;
use super::super::index::Index;
use super::super::types::{Kind, Ty};
use crate::ir::Type;
use crate::spv::Instruction;
use crate::stage::Capture;
use crate::{Error, Interpolation, Result, SamplePoint, Semantic, Stage, StageBuiltin, Varying, limits};

/// The most elements of a builtin that is an array, and the most vertices of a primitive.
const BUILTIN_ELEMENTS: u32 = 32;
const VERTICES: u32 = 3;

pub struct Leaf {
    pub varying: Varying,
    /// The type of one element.
    pub ty: Rc<Ty>,
    /// The offset of each element within the variable.
    pub elements: SmallVec<[u32; 1]>,
    /// All that lies between them.
    pub bytes: Range<u32>,
}

/// What the decorations so far say of a part of the variable.
#[derive(Clone, Default)]
struct Part {
    name: Option<String>,
    offset: u32,
    builtin: Option<u32>,
    component: u32,
    index: u32,
    interpolation: Interpolation,
    position: SamplePoint,
    invariant: bool,
    /// The length and the stride of the array of vertices around it.
    vertices: Option<(u32, u32)>,
    capture_buffer: u32,
    capture_stride: u32,
}

struct Splitter<'a, 'm> {
    index: &'m Index<'m>,
    inst: &'a Instruction<'a>,
    stage: Stage,
    is_output: bool,
    next_location: Option<u32>,
    /// Where transform feedback writes the next leaf, if it does.
    next_capture: Option<u32>,
    leaves: Vec<Leaf>,
}

impl Reader<'_, '_> {
    pub(super) fn leaves(&self, inst: &Instruction, ty: &Rc<Ty>, is_output: bool) -> Result<Vec<Leaf>> {
        let (index, stage, id) = (self.index, self.b.program.stage, inst.word(1)?);
        Error::check_limit("the number of scalars and vectors in an input or an output", ty.parts, limits::LOCATIONS)?;
        let mut splitter =
            Splitter { index, inst, stage, is_output, next_location: None, next_capture: None, leaves: Vec::new() };
        let mut part = splitter.decorated(Part { name: index.owned_name(id, None), ..Part::default() }, id, None);
        let mut ty = ty;
        if part.interpolation == Interpolation::PerVertex {
            let Kind::Array { element, length: Some(length @ ..=VERTICES), stride } = &ty.kind else {
                return Err(inst.malformed("is given for each vertex, but is no array of up to three"));
            };
            (part.vertices, ty) = (Some((*length, *stride)), element);
        }
        splitter.split(ty, part)?;
        Ok(splitter.leaves)
    }
}

impl Splitter<'_, '_> {
    /// `part`, under the decorations of a variable or of a member.
    fn decorated(&mut self, mut part: Part, id: u32, member: Option<u32>) -> Part {
        let index = self.index;
        let (has, number) =
            (|kind| index.decorations(id, member, kind).next().is_some(), |kind| index.decoration(id, member, kind));
        self.next_location = number(Decoration::Location).or(self.next_location);
        self.next_capture = number(Decoration::Offset).or(self.next_capture);
        part.builtin = number(Decoration::BuiltIn).or(part.builtin);
        part.component = number(Decoration::Component).unwrap_or(part.component);
        part.index = number(Decoration::Index).unwrap_or(part.index);
        part.capture_buffer = number(Decoration::XfbBuffer).unwrap_or(part.capture_buffer);
        part.capture_stride = number(Decoration::XfbStride).unwrap_or(part.capture_stride);
        part.invariant |= has(Decoration::Invariant);
        for (kind, interpolation) in [
            (Decoration::NoPerspective, Interpolation::Linear),
            (Decoration::Flat, Interpolation::Flat),
            (Decoration::PerVertexKHR, Interpolation::PerVertex),
        ] {
            if has(kind) && part.interpolation != Interpolation::PerVertex {
                part.interpolation = interpolation;
            }
        }
        for (kind, position) in
            [(Decoration::Centroid, SamplePoint::Centroid), (Decoration::Sample, SamplePoint::Sample)]
        {
            if has(kind) {
                part.position = position;
            }
        }
        part
    }

    fn split(&mut self, ty: &Rc<Ty>, part: Part) -> Result<()> {
        match (&ty.kind, ty.repeated(), part.builtin) {
            (.., Some(builtin)) => self.builtin(ty, part, builtin),
            _ if ty.parts == 0 => Ok(()),
            (Kind::Struct { id, fields, .. }, ..) => {
                let is_block = self.index.has(*id, Decoration::Block);
                for (member, field) in (0..).zip(fields) {
                    let own = self.index.owned_name(*id, Some(member));
                    let name = match (&part.name, own) {
                        (Some(outer), own) => Some(format!("{outer}.{}", own.unwrap_or_else(|| member.to_string()))),
                        (None, own) => own,
                    };
                    // A block's members are captured only where they say so.
                    self.next_capture = self.next_capture.filter(|_| !is_block);
                    let inner = Part { name, offset: part.offset + field.offset, ..part.clone() };
                    let inner = self.decorated(inner, *id, Some(member));
                    self.split(&field.ty, inner)?;
                }
                Ok(())
            }
            (Kind::Scalar { .. } | Kind::Vector { .. }, ..) => self.location(ty, part),
            (_, Some((element, Some(count))), _) => (0..count).try_for_each(|at| {
                let name = part.name.as_ref().map(|name| format!("{name}[{at}]"));
                self.split(element, Part { name, offset: part.offset + at * ty.step(None).0, ..part.clone() })
            }),
            _ => Err(self.inst.malformed("is an input or an output that holds something other than numbers")),
        }
    }

    fn location(&mut self, ty: &Rc<Ty>, part: Part) -> Result<()> {
        let shape = ty.declared().filter(|_| ty.single().is_some_and(|ty| ty.scalar().bits() >= 8));
        let Some((shape, Some(Type::Data(scalar, lanes)))) = shape.map(|shape| (shape, ty.single())) else {
            return Err(self.inst.malformed("is an input or an output that holds something other than numbers"));
        };
        let location = self.next_location.ok_or_else(|| self.inst.malformed("has no Location"))?;
        Error::check_limit("a location", location as usize, limits::LOCATIONS)?;
        let words = u32::from(lanes) * scalar.bytes().div_ceil(4);
        let is_colour = self.is_output && self.stage == Stage::Fragment;
        if part.component > 4u32.saturating_sub(words) || part.index > u32::from(is_colour) {
            return Err(self.inst.malformed("has a Component or an Index that does not exist"));
        }
        self.next_location = Some(location + words.div_ceil(4));
        let semantic = Semantic::Location { location, component: part.component, index: part.index };
        let mut varying = Varying::new(part.name.clone(), semantic, scalar.declared(shape.is_signed()), lanes);
        if self.is_output == (self.stage == Stage::Vertex) {
            let can_vary = scalar.is_float() && scalar.bits() < 64 || part.vertices.is_some();
            varying.interpolation = if can_vary { part.interpolation } else { Interpolation::Flat };
            varying.position = part.position;
        }
        if (varying.interpolation == Interpolation::PerVertex) != (part.vertices.is_some() && !self.is_output) {
            return Err(self.inst.malformed("is given for each vertex, but is not a fragment shader's whole input"));
        }
        self.push(varying, ty, part.vertices, &part);
        Ok(())
    }

    fn builtin(&mut self, ty: &Rc<Ty>, part: Part, number: u32) -> Result<()> {
        let declared = BuiltIn::from_u32(number).ok_or_else(|| self.inst.malformed("is an unknown builtin"))?;
        let is_allowed = |builtin: &StageBuiltin| {
            if self.is_output { builtin.row().written_by } else { builtin.row().read_by }.contains(&self.stage)
        };
        let Some(builtin) = StageBuiltin::from_spirv(declared).filter(is_allowed) else {
            let direction = if self.is_output { "output" } else { "input" };
            let reason = format!("we know no such {direction} of a {} shader in Vulkan", self.stage);
            return Err(Error::unsupported(format!("the builtin {declared:?}"), reason, None));
        };
        let mut varying = Varying { name: part.name.clone(), ..Varying::of_builtin(builtin) };
        let (element, array) = match &ty.kind {
            Kind::Array { element, length: Some(length @ ..=BUILTIN_ELEMENTS), stride } => {
                (element, Some((*length, *stride)))
            }
            _ => (ty, None),
        };
        if element.single() != Some(Type::of_varying(&varying)) || array.is_some() != builtin.row().is_array {
            return Err(self.inst.malformed(format_args!("has the wrong type for the builtin {declared:?}")));
        }
        // These are interpolated like any other input.
        if !self.is_output && varying.element.is_float() {
            varying.position = part.position;
        }
        self.push(varying, element, array, &part);
        Ok(())
    }

    fn push(&mut self, mut varying: Varying, ty: &Rc<Ty>, array: Option<(u32, u32)>, part: &Part) {
        let elements: SmallVec<[u32; 1]> = match array {
            Some((length, stride)) => (0..length).map(|at| part.offset + at * stride).collect(),
            None => smallvec![part.offset],
        };
        varying.length = array.map(|(length, _)| length);
        varying.invariant = part.invariant && self.is_output;
        if let Some(next) = self.next_capture.filter(|_| self.is_output && self.stage == Stage::Vertex) {
            let offset = next.checked_next_multiple_of(varying.element.size() as u32).unwrap_or(next);
            varying.capture = Some(Capture { buffer: part.capture_buffer, stride: part.capture_stride, offset });
            self.next_capture = Some(offset.saturating_add(ty.size * elements.len() as u32));
        }
        let bytes = part.offset..elements[elements.len() - 1] + ty.size;
        self.leaves.push(Leaf { varying, ty: ty.clone(), elements, bytes });
    }
}
