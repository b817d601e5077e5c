//! The registers of one workgroup.
//!
//! A register knows when all its lanes hold one value, as counters and most offsets do. Steps on such registers are
//! done once instead of once a lane.

use std::ops::{Index, IndexMut};

use crate::cpu::code::{Code, Content, Reg, RegisterDecl};

/// One of the two vectors has a word for each lane, and the other is empty.
#[derive(Default)]
pub struct Register {
    narrow: Vec<u32>,
    wide: Vec<u64>,
    /// The value of every lane, if they are known to agree.
    uniform: Option<u64>,
    /// Whether the vector is yet to be filled with `uniform`.
    stale: bool,
}

/// What a register holds in each lane.
pub trait Word: Copy + Into<u64> {
    fn truncate(bits: u64) -> Self;
    fn lanes(register: &Register) -> &[Self];
    fn lanes_mut(register: &mut Register) -> &mut [Self];
}

macro_rules! word {
    ($ty:ty, $field:ident) => {
        impl Word for $ty {
            #[inline(always)]
            fn truncate(bits: u64) -> Self {
                bits as _
            }

            #[inline(always)]
            fn lanes(register: &Register) -> &[Self] {
                &register.$field
            }

            #[inline(always)]
            fn lanes_mut(register: &mut Register) -> &mut [Self] {
                &mut register.$field
            }
        }
    };
}
word!(u32, narrow);
word!(u64, wide);

impl Register {
    fn new(decl: &RegisterDecl, lanes: usize) -> Self {
        let mut register = Self::default();
        match &decl.content {
            Content::PerLane(values) => register.narrow = values.clone(),
            _ if decl.wide => register.wide = vec![0; lanes],
            _ => register.narrow = vec![0; lanes],
        }
        if let Content::Constant(bits) = decl.content {
            register.set_uniform(bits);
        }
        register
    }

    #[inline]
    pub fn uniform(&self) -> Option<u64> {
        self.uniform
    }

    #[inline]
    pub fn set_uniform(&mut self, bits: u64) {
        self.stale |= self.uniform != Some(bits);
        self.uniform = Some(bits);
    }

    /// Makes [`Word::lanes`] valid.
    #[inline]
    pub fn spread(&mut self) {
        if let Some(bits) = self.uniform.filter(|_| self.stale) {
            self.narrow.fill(bits as u32);
            self.wide.fill(bits);
            self.stale = false;
        }
    }

    /// Prepares for some lanes to be written. The others lose their values, unless they are to be `kept`.
    #[inline]
    pub fn vary(&mut self, kept: bool) {
        if kept {
            self.spread();
        }
        self.uniform = None;
    }

    #[inline]
    pub fn get(&self, lane: usize) -> u64 {
        self.uniform.unwrap_or_else(|| self.narrow.get(lane).map_or_else(|| self.wide[lane], |&word| word.into()))
    }

    /// Writes one lane, after [`Register::vary`].
    #[inline]
    pub fn set(&mut self, lane: usize, bits: u64) {
        match self.narrow.get_mut(lane) {
            Some(word) => *word = bits as u32,
            None => self.wide[lane] = bits,
        }
    }

    /// Copies every lane of `source`, which is as wide.
    pub fn copy_all(&mut self, source: &Self) {
        if let Some(bits) = source.uniform {
            return self.set_uniform(bits);
        }
        self.uniform = None;
        self.narrow.copy_from_slice(&source.narrow);
        self.wide.copy_from_slice(&source.wide);
    }

    /// Copies some lanes of `source`, which is as wide and has been spread.
    pub fn copy_lanes(&mut self, source: &Self, lanes: &[usize]) {
        if source.uniform.is_some() && source.uniform == self.uniform {
            return;
        }
        self.vary(true);
        if self.wide.is_empty() {
            for &lane in lanes.iter() {
                self.narrow[lane] = source.narrow[lane];
            }
        } else {
            for &lane in lanes.iter() {
                self.wide[lane] = source.wide[lane];
            }
        }
    }
}

pub struct Registers(Vec<Register>);

impl Registers {
    pub fn new(code: &Code) -> Self {
        Self(code.registers.iter().map(|decl| Register::new(decl, code.lanes)).collect())
    }

    pub fn start_workgroup(&mut self, code: &Code, id: [u32; 3], count: [u32; 3]) {
        for (register, decl) in self.0.iter_mut().zip(&code.registers) {
            match decl.content {
                Content::Local => register.set_uniform(0),
                Content::WorkgroupId(axis) => register.set_uniform(id[axis].into()),
                Content::WorkgroupCount(axis) => register.set_uniform(count[axis].into()),
                Content::Temporary | Content::Constant(_) | Content::PerLane(_) => {}
            }
        }
    }

    /// Lends `out` to be written while the other registers are read.
    #[inline]
    pub fn write(&mut self, out: Reg, fill: impl FnOnce(&mut Register, &Self)) {
        let mut register = std::mem::take(&mut self[out]);
        fill(&mut register, self);
        self[out] = register;
    }
}

impl Index<Reg> for Registers {
    type Output = Register;

    #[inline]
    fn index(&self, reg: Reg) -> &Register {
        &self.0[reg.index()]
    }
}

impl IndexMut<Reg> for Registers {
    #[inline]
    fn index_mut(&mut self, reg: Reg) -> &mut Register {
        &mut self.0[reg.index()]
    }
}
