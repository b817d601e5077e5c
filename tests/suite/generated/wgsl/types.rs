//! Types, their layout in a buffer, and a function that hashes a value of each.

use std::fmt;
use std::rc::Rc;

use super::Generator;

/// The most scalars in an array or a struct that others are built from.
const ELEMENT_SCALARS: usize = 12;

#[derive(Clone, Copy, PartialEq)]
pub enum Scalar {
    U32,
    I32,
    F32,
    Bool,
}

#[derive(Clone, PartialEq)]
pub enum Ty {
    Scalar(Scalar),
    Vector(Scalar, usize),
    /// Columns, then rows.
    Matrix(usize, usize),
    Array(Rc<Ty>, usize),
    Struct(usize, Rc<[Member]>),
}

#[derive(PartialEq)]
pub struct Member {
    ty: Ty,
    /// Its attributes, in words.
    align: Option<usize>,
    size: Option<usize>,
}

pub const U32: Ty = Ty::Scalar(Scalar::U32);

impl Ty {
    /// Its members or elements.
    pub fn children(&self) -> Vec<Ty> {
        match self {
            Self::Scalar(_) => Vec::new(),
            Self::Vector(scalar, lanes) => vec![Self::Scalar(*scalar); *lanes],
            Self::Matrix(columns, rows) => vec![Self::Vector(Scalar::F32, *rows); *columns],
            Self::Array(element, length) => vec![(**element).clone(); *length],
            Self::Struct(_, members) => members.iter().map(|member| member.ty.clone()).collect(),
        }
    }

    pub fn scalars(&self) -> Vec<Scalar> {
        match self {
            Self::Scalar(scalar) => vec![*scalar],
            _ => self.children().iter().flat_map(Self::scalars).collect(),
        }
    }

    pub fn count(&self) -> usize {
        self.scalars().len()
    }

    pub fn contains(&self, wanted: &Ty) -> bool {
        self == wanted || self.children().iter().any(|child| child.contains(wanted))
    }

    pub fn fits_a_buffer(&self) -> bool {
        !self.scalars().contains(&Scalar::Bool)
    }

    /// WGSL's `AlignOf`, in words.
    fn align(&self) -> usize {
        match self {
            Self::Scalar(_) => 1,
            Self::Vector(_, lanes) => lanes.next_power_of_two(),
            Self::Struct(_, members) => members.iter().map(|m| m.align.unwrap_or(m.ty.align())).max().unwrap(),
            _ => self.children()[0].align(),
        }
    }

    /// The word at which each scalar lies, and WGSL's `SizeOf` in words.
    pub fn layout(&self) -> (Vec<usize>, usize) {
        let members = match self {
            Self::Scalar(_) | Self::Vector(..) => return ((0..self.count()).collect(), self.count()),
            Self::Struct(_, members) => members.clone(),
            _ => self.children().into_iter().map(|ty| Member { ty, align: None, size: None }).collect(),
        };
        let (mut words, mut end) = (Vec::new(), 0usize);
        for member in members.iter() {
            let start = end.next_multiple_of(member.align.unwrap_or(member.ty.align()));
            let (inner, size) = member.ty.layout();
            words.extend(inner.iter().map(|word| start + word));
            end = start + member.size.unwrap_or(size);
        }
        (words, end.next_multiple_of(self.align()))
    }

    /// A constant expression.
    pub fn literal(&self, scalars: &mut impl Iterator<Item = u32>) -> String {
        match self {
            Self::Scalar(Scalar::I32) => format!("i32({})", scalars.next().unwrap() as i32),
            Self::Scalar(_) => format!("{self}({})", scalars.next().unwrap()),
            _ => format!(
                "{self}({})",
                self.children().iter().map(|ty| ty.literal(scalars)).collect::<Vec<_>>().join(", ")
            ),
        }
    }

    /// The name of its `fn(hash: u32, value: T) -> u32`, which folds [`mix`] over the scalars.
    pub fn hasher(&self) -> String {
        format!("hash_{self}").replace(['<', '>', ',', ' '], "_")
    }

    /// Its declaration if it needs one, and its hasher.
    pub fn declarations(&self) -> String {
        let mut text = String::new();
        let children = self.children();
        let body = match self {
            Self::Scalar(_) => "h = h * 31u + u32(v);".to_owned(),
            Self::Struct(_, members) => {
                let attribute =
                    |name, words: Option<usize>| words.map_or(String::new(), |n| format!("@{name}({n} * 4) "));
                text += &format!("struct {self} {{\n");
                for (at, Member { ty, align, size }) in members.iter().enumerate() {
                    text += &format!("{}{}m{at}: {ty},\n", attribute("align", *align), attribute("size", *size));
                }
                text += "}\n";
                let calls = children.iter().enumerate().map(|(at, ty)| format!("h = {}(h, v.m{at});", ty.hasher()));
                calls.collect::<Vec<_>>().join(" ")
            }
            _ => format!("for (var i = 0; i < {}; i++) {{ h = {}(h, v[i]); }}", children.len(), children[0].hasher()),
        };
        text + &format!("fn {}(start: u32, v: {self}) -> u32 {{ var h = start; {body} return h; }}\n", self.hasher())
    }
}

pub fn mix(hash: u32, scalar: u32) -> u32 {
    hash.wrapping_mul(31).wrapping_add(scalar)
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => f.write_str(["u32", "i32", "f32", "bool"][*scalar as usize]),
            Self::Vector(scalar, lanes) => write!(f, "vec{lanes}<{}>", Self::Scalar(*scalar)),
            Self::Matrix(columns, rows) => write!(f, "mat{columns}x{rows}f"),
            Self::Array(element, length) => write!(f, "array<{element}, {length}>"),
            Self::Struct(name, _) => write!(f, "S{name}"),
        }
    }
}

impl Generator {
    /// Makes the program's types. The children of each are among them.
    pub fn make_types(&mut self) {
        let scalars = [Scalar::U32, Scalar::I32, Scalar::F32, Scalar::Bool];
        self.types.extend(scalars.map(Ty::Scalar));
        let [lanes, columns, rows] = [(); 3].map(|()| 2 + self.random.below(3));
        let vector = Ty::Vector(self.random.pick(&scalars), lanes);
        for ty in [vector, Ty::Vector(Scalar::F32, rows), Ty::Matrix(columns, rows)] {
            self.add_type(ty);
        }
        for _ in 0..6 {
            let ty = if self.random.one_in(2) {
                Ty::Array(self.element().into(), 1 + self.random.below(5))
            } else {
                Ty::Struct(self.name(), (0..1 + self.random.below(4)).map(|_| self.member()).collect())
            };
            self.add_type(ty);
        }
        // One that is too long to be split into values.
        if self.random.one_in(6) {
            let element = Ty::Scalar(self.random.pick(&scalars));
            self.add_type(Ty::Array(element.into(), 65));
        }
    }

    fn add_type(&mut self, ty: Ty) {
        if !self.types.contains(&ty) {
            self.types.push(ty);
        }
    }

    /// Half of the time it is the newest that will do, so that types nest.
    fn element(&mut self) -> Ty {
        let small: Vec<Ty> = self.types.iter().filter(|ty| ty.count() <= ELEMENT_SCALARS).cloned().collect();
        if self.random.one_in(2) { small[small.len() - 1].clone() } else { self.choose(&small).unwrap() }
    }

    fn member(&mut self) -> Member {
        let ty = self.element();
        let align = self.random.one_in(6).then(|| ty.align() << self.random.below(3));
        let size = self.random.one_in(8).then(|| ty.layout().1 + self.random.below(4));
        Member { ty, align, size }
    }

    pub fn random_value(&mut self, ty: &Ty) -> Vec<u32> {
        ty.scalars().into_iter().map(|scalar| self.random.word() & scalar.mask()).collect()
    }
}

impl Scalar {
    /// The bits that a value may have.
    pub fn mask(self) -> u32 {
        match self {
            Self::U32 | Self::I32 => u32::MAX,
            Self::F32 => 15,
            Self::Bool => 1,
        }
    }
}
