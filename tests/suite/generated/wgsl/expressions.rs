//! Expressions and references. None has an effect.

use super::types::{Scalar, Ty, U32, mix};
use super::{Code, Generator, INPUTS, Root, code};

pub type Word = Code<u32>;
pub type Value = Code<Vec<u32>>;
/// Gives `None` if an index is out of range.
pub type Place = Code<Option<usize>>;

type Operator = (&'static str, fn(u32, u32) -> u32);

const OPERATORS: [Operator; 13] = [
    ("(A + B)", u32::wrapping_add),
    ("(A - B)", u32::wrapping_sub),
    ("(A * B)", u32::wrapping_mul),
    ("(A | B)", |a, b| a | b),
    ("(A << B)", u32::wrapping_shl),
    ("(A >> B)", u32::wrapping_shr),
    ("(A / (B & 3u))", |a, b| a.checked_div(b & 3).unwrap_or(a)),
    ("(A % (B & 7u))", |a, b| a.checked_rem(b & 7).unwrap_or(0)),
    ("u32(i32(A) >> B)", |a, b| (a as i32).wrapping_shr(b) as u32),
    ("u32(i32(A) / (i32(B) >> 29u))", |a, b| (a as i32).checked_div(b as i32 >> 29).unwrap_or(a as i32) as u32),
    ("u32(i32(A) % (i32(B) >> 29u))", |a, b| (a as i32).checked_rem(b as i32 >> 29).unwrap_or(0) as u32),
    ("u32(min(i32(A), i32(B)))", |a, b| (a as i32).min(b as i32) as u32),
    ("max(A, B)", u32::max),
];

fn apply((pattern, operator): Operator, a: Word, b: Word) -> Word {
    let text = pattern.replace('A', &a.text).replace('B', &b.text);
    code(text, move |state| operator((a.eval)(state), (b.eval)(state)))
}

impl Generator {
    fn input(&mut self) -> Word {
        let at = self.random.below(INPUTS);
        code(format!("input[{at}]"), move |state| state.input[at])
    }

    /// A `u32` that is no constant expression. In one of those, WGSL rejects what it defines at run time.
    pub fn runtime_word(&mut self, depth: usize) -> Word {
        if depth == 0 { self.input() } else { apply(("(A ^ B)", |a, b| a ^ b), self.word(depth - 1), self.input()) }
    }

    pub fn word(&mut self, depth: usize) -> Word {
        match self.random.below(if depth == 0 { 3 } else { 10 }) {
            0 => self.input(),
            1 | 2 => {
                let ty = Ty::Scalar(self.random.pick(&[Scalar::U32, Scalar::I32, Scalar::F32, Scalar::Bool]));
                let Some(value) = self.load(&ty, depth) else { return self.input() };
                code(format!("u32({})", value.text), move |state| (value.eval)(state)[0])
            }
            3 => {
                let (condition, yes, no) = (self.condition(depth - 1), self.word(depth - 1), self.word(depth - 1));
                let text = format!("select({}, {}, {})", no.text, yes.text, condition.text);
                code(text, move |state| if (condition.eval)(state) { (yes.eval)(state) } else { (no.eval)(state) })
            }
            4 => self.matrix_product(depth - 1),
            _ => apply(self.random.pick(&OPERATORS), self.word(depth - 1), self.runtime_word(depth - 1)),
        }
    }

    pub fn condition(&mut self, depth: usize) -> Code<bool> {
        if depth > 0 && self.random.one_in(3) {
            let (a, b, both) = (self.condition(depth - 1), self.condition(depth - 1), self.random.one_in(2));
            let text = format!("({} {} !{})", a.text, if both { "&&" } else { "||" }, b.text);
            return code(text, move |state| if (a.eval)(state) == both { !(b.eval)(state) } else { !both });
        }
        if self.random.one_in(3)
            && let Some(flag) = self.load(&Ty::Scalar(Scalar::Bool), depth)
        {
            return code(flag.text, move |state| (flag.eval)(state)[0] != 0);
        }
        let (a, b) = (self.word(depth), self.runtime_word(depth));
        code(format!("(({}) <= {})", a.text, b.text), move |state| (a.eval)(state) <= (b.eval)(state))
    }

    /// One element of a product.
    fn matrix_product(&mut self, depth: usize) -> Word {
        let ty = self.types.iter().find(|ty| matches!(ty, Ty::Matrix(..))).unwrap().clone();
        let Ty::Matrix(columns, rows) = ty else { unreachable!() };
        let (m, column, row) = (self.value(&ty, depth), self.random.below(columns), self.random.below(rows));
        // Each element is the dot product of two lists of scalars.
        let in_row = |row| (0..columns).map(|column| column * rows + row).collect::<Vec<_>>();
        let (other, pattern, of_m, of_other) = match self.random.below(3) {
            0 => (Ty::Vector(Scalar::F32, columns), format!("(A * B)[{row}]"), in_row(row), (0..columns).collect()),
            1 => {
                let in_column = (column * rows..).take(rows).collect();
                (Ty::Vector(Scalar::F32, rows), format!("(B * A)[{column}]"), in_column, (0..rows).collect())
            }
            _ => (ty, format!("(A * transpose(B))[0][{row}]"), in_row(row), in_row(0)),
        };
        let other = self.value(&other, depth);
        // A runtime factor keeps naga from evaluating the product, which it cannot do for every constant.
        let (factor, matrix) = (self.input(), m.text.clone());
        let scaled = format!("({matrix} * f32({} & 3u))", factor.text);
        let text = format!("u32({})", pattern.replace('A', &scaled).replace('B', &other.text));
        code(text, move |state| {
            let (m, other) = ((m.eval)(state), (other.eval)(state));
            let products = of_m.iter().zip(&of_other).map(|(&a, &b)| m[a] * other[b]);
            products.sum::<u32>() * ((factor.eval)(state) & 3)
        })
    }

    pub fn value(&mut self, ty: &Ty, depth: usize) -> Value {
        let count = ty.count();
        if (count > 4 || self.random.one_in(2))
            && !self.random.one_in(4)
            && let Some(value) = self.load(ty, depth)
        {
            return value;
        }
        match *ty {
            Ty::Scalar(Scalar::Bool) => {
                let condition = self.condition(depth);
                code(condition.text, move |state| vec![(condition.eval)(state).into()])
            }
            Ty::Scalar(scalar) => {
                let word = self.word(depth);
                code(format!("{ty}({} & {}u)", word.text, scalar.mask()), move |state| {
                    vec![(word.eval)(state) & scalar.mask()]
                })
            }
            _ if self.random.one_in(8) => code(format!("{ty}()"), move |_| vec![0; count]),
            _ => {
                let parts: Vec<Value> = ty.children().iter().map(|child| self.value(child, 0)).collect();
                let texts: Vec<&str> = parts.iter().map(|part| part.text.as_str()).collect();
                let text = format!("{ty}({})", texts.join(", "));
                code(text, move |state| parts.iter().flat_map(|part| (part.eval)(state)).collect())
            }
        }
    }

    /// Reads a `ty` out of something in scope.
    fn load(&mut self, ty: &Ty, depth: usize) -> Option<Value> {
        let roots: Vec<Root> = self.scope.iter().filter(|root| root.ty.contains(ty)).cloned().collect();
        let root = self.choose(&roots)?;
        Some(read(self.place(&root, ty, depth, false), ty))
    }

    /// A `ty` inside `root`, which must have one.
    pub fn place(&mut self, root: &Root, ty: &Ty, depth: usize, may_stray: bool) -> Place {
        let (mut place, mut outer) = (root.whole(), root.ty.clone());
        while outer != *ty {
            let children = outer.children();
            let fitting: Vec<usize> = (0..children.len()).filter(|&at| children[at].contains(ty)).collect();
            let (at, length) = (self.random.pick(&fitting), children.len());
            let (text, index) = match outer {
                Ty::Struct(..) => (format!(".m{at}"), code(String::new(), move |_| at as u32)),
                _ => {
                    let index = self.index(at, length as u32, depth, may_stray);
                    (format!("[{}]", index.text), index)
                }
            };
            let counts: Vec<usize> = children.iter().map(Ty::count).collect();
            place = code(place.text + &text, move |state| {
                let index = Some((index.eval)(state) as usize).filter(|&index| index < length)?;
                Some((place.eval)(state)? + counts[..index].iter().sum::<usize>())
            });
            outer = children[at].clone();
        }
        place
    }

    fn index(&mut self, constant: usize, length: u32, depth: usize, may_stray: bool) -> Word {
        if self.random.one_in(3) {
            return code(constant.to_string(), move |_| constant as u32);
        }
        // Just past the end, just before the start, and so far off that the offset in bytes wraps back into range.
        let strays = [(length + 2, 0), (2, length), (length + 1, u32::MAX), (length, 1 << 30), (length, 1 << 31)];
        let (modulus, bias) = if may_stray && self.random.one_in(2) { self.random.pick(&strays) } else { (length, 0) };
        let (word, ty) = (self.runtime_word(depth.min(1)), self.random.pick(&["u32", "i32"]));
        let text = format!("{ty}({} % {modulus}u + {bias}u)", word.text);
        code(text, move |state| ((word.eval)(state) % modulus).wrapping_add(bias))
    }
}

impl Root {
    fn whole(&self) -> Place {
        let name = self.name;
        code(self.text.clone(), move |state| Some(state.addresses[name]))
    }

    /// A hash of all its scalars.
    pub fn hash(&self) -> Word {
        let value = read(self.whole(), &self.ty);
        let text = if self.ty == U32 { value.text } else { format!("{}(0u, {})", self.ty.hasher(), value.text) };
        code(text, move |state| (value.eval)(state).into_iter().fold(0, mix))
    }
}

fn read(place: Place, ty: &Ty) -> Value {
    let count = ty.count();
    code(place.text, move |state| state.memory[(place.eval)(state).unwrap()..][..count].to_vec())
}
