//! The regions that a pointer can point into: one for each variable, or for each descriptor of an array of them.

use std::sync::atomic::AtomicU32;

use rustc_hash::FxHashMap;

use crate::ir::{Op, Program, Space, Var, Variable};
use crate::{Error, Result, Slot};

pub struct RegionDecl {
    /// `None` for the region of null pointers.
    pub var: Option<Var>,
    /// Which descriptor of an array it is.
    pub element: Option<u32>,
    pub backing: Backing,
}

pub enum Backing {
    /// No bytes at all: null, or what lies past the end of an array of descriptors.
    Nothing,
    /// No bytes either: a variable that lives in registers, and has a region only so that a finding can name it.
    Promoted,
    /// An index into the ranges of a dispatch.
    Range(usize),
    Push,
    /// Words of workgroup memory, from this one on.
    Workgroup(usize),
    /// Words of each lane's private memory, from this one on.
    Private(usize),
    /// A private variable that is never written, so that every lane can read one copy.
    Table(Box<[AtomicU32]>),
}

pub struct Regions {
    /// The first is that of null pointers.
    pub list: Vec<RegionDecl>,
    pub workgroup_words: usize,
    pub private_words: usize,
    /// Each variable's first region, and how many descriptors it has.
    placed: FxHashMap<Var, (u32, u32)>,
}

impl Regions {
    /// Region numbers from here on are buffers that are reached by physical address.
    pub const LIMIT: usize = 1 << 20;

    /// Gives a region to each variable in use. Private and workgroup ones have no bytes until [`Regions::lay_out`].
    pub fn of(program: &Program, slots: &[Slot]) -> Result<Self> {
        let count = |slot: &Slot| slot.count.unwrap_or(1);
        let first_ranges: Vec<u32> =
            slots.iter().scan(0, |next, slot| Some(std::mem::replace(next, *next + count(slot)))).collect();
        let mut list = vec![RegionDecl { var: None, element: None, backing: Backing::Nothing }];
        let mut placed = FxHashMap::default();
        for var in program.used_variables() {
            let variable = &program[var];
            let slot = variable.resource.map(|at| at.binding as usize);
            let descriptors = slot.map_or(1, |slot| count(&slots[slot]));
            placed.insert(var, (list.len() as u32, descriptors));
            let is_array = variable.is_descriptor_array();
            list.extend((0..descriptors + u32::from(is_array)).map(|element| {
                let backing = match slot {
                    Some(slot) if element < descriptors => Backing::Range((first_ranges[slot] + element) as usize),
                    None if variable.space == Space::Push => Backing::Push,
                    _ => Backing::Nothing,
                };
                RegionDecl { var: Some(var), element: is_array.then_some(element), backing }
            }));
            Error::check_limit("the number of variables on the CPU device", list.len(), Self::LIMIT)?;
        }
        for value in program.instructions() {
            if let Op::Unwritten { var, .. } = program[value].op {
                placed.entry(var).or_insert_with(|| {
                    list.push(RegionDecl { var: Some(var), element: None, backing: Backing::Promoted });
                    (list.len() as u32 - 1, 1)
                });
            }
        }
        Error::check_limit("the number of variables on the CPU device", list.len(), Self::LIMIT)?;
        Ok(Self { list, workgroup_words: 0, private_words: 0, placed })
    }

    /// The variable's first region, and how many descriptors it has.
    pub fn of_variable(&self, var: Var) -> (u32, u32) {
        self.placed[&var]
    }

    /// Places the private and workgroup variables, once it is known which regions may be written.
    pub fn lay_out(&mut self, program: &Program, may_be_written: impl Fn(usize) -> bool) {
        for (index, region) in self.list.iter_mut().enumerate() {
            let Some(variable) = region.var.map(|var| &program[var]) else { continue };
            let words = variable.extent().div_ceil(4) as usize;
            let take = |next: &mut usize| std::mem::replace(next, *next + words);
            region.backing = match variable.space {
                _ if matches!(region.backing, Backing::Promoted) => continue,
                Space::Private if variable.initializer.is_some() && !(variable.writable && may_be_written(index)) => {
                    Backing::Table(initial_words(variable).map(AtomicU32::new).collect())
                }
                Space::Private => Backing::Private(take(&mut self.private_words)),
                Space::Workgroup => Backing::Workgroup(take(&mut self.workgroup_words)),
                _ => continue,
            };
        }
    }
}

impl RegionDecl {
    /// The words that the region holds when a workgroup starts, if it has words of its own.
    pub fn initial_words<'a>(&self, program: &'a Program) -> Option<impl Iterator<Item = u32> + use<'a>> {
        let var = self.var.filter(|_| matches!(self.backing, Backing::Private(_) | Backing::Workgroup(_)))?;
        Some(initial_words(&program[var]))
    }
}

fn initial_words(variable: &Variable) -> impl Iterator<Item = u32> {
    let given = variable.initializer.as_deref().unwrap_or_default().chunks(4);
    let words = given.map(|bytes| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte)));
    words.chain(std::iter::repeat(0)).take(variable.extent().div_ceil(4) as usize)
}
