//! Typed places in memory.

use std::fmt;
use std::marker::PhantomData;

use super::data::{Atomic, Data, Field, Indexed};
use super::{IntoVal, Operand, Val};
use crate::Result;
use crate::builder::{Builder, Combine, Memory, Pointer, Value};

/// A place that holds a `T`: a buffer, a variable, or a part of one.
///
/// An access that is out of range touches nothing outside its buffer or variable.
#[must_use]
pub struct Ptr<'b, T: ?Sized> {
    pointer: Pointer<'b>,
    ty: PhantomData<fn(&T)>,
}

impl<T: ?Sized> Clone for Ptr<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Ptr<'_, T> {}

impl<T: ?Sized> fmt::Debug for Ptr<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pointer.fmt(f)
    }
}

impl<'b, T: ?Sized> From<Ptr<'b, T>> for Pointer<'b> {
    fn from(typed: Ptr<'b, T>) -> Self {
        typed.pointer
    }
}

impl<'b> Pointer<'b> {
    /// The same place in the typed layer, if it holds a `T`.
    pub fn typed<T: Data + ?Sized>(self) -> Result<Ptr<'b, T>> {
        self.ty.expect(T::ty(self.ty.builder)?, "place").map(|()| Ptr { pointer: self, ty: PhantomData })
    }
}

impl Builder {
    /// A storage buffer of `T`s with the next free binding of set 0, laid out by the `std430` rules. It is read-only
    /// unless the kernel writes it.
    #[track_caller]
    pub fn buffer<T: Data>(&self, name: &str) -> Ptr<'_, [T]> {
        self.variable(Memory::Storage, name)
    }

    /// As [`Builder::buffer`], with this set and binding.
    #[track_caller]
    pub fn buffer_at<T: Data>(&self, name: &str, set: u32, binding: u32) -> Ptr<'_, [T]> {
        self.wrap_pointer(<[T]>::ty(self).and_then(|ty| self.declare_at(Memory::Storage, name, ty, set, binding)))
    }

    /// A uniform buffer with the next free binding of set 0, laid out by the `std140` rules.
    #[track_caller]
    pub fn uniform<T: Data>(&self, name: &str) -> Ptr<'_, T> {
        self.variable(Memory::Uniform, name)
    }

    /// Memory that the invocations of a workgroup share. It has no value until one is stored.
    #[track_caller]
    pub fn workgroup<T: Data>(&self, name: &str) -> Ptr<'_, T> {
        self.variable(Memory::Workgroup, name)
    }

    /// A variable in any kind of memory.
    #[track_caller]
    pub fn variable<T: Data + ?Sized>(&self, memory: Memory, name: &str) -> Ptr<'_, T> {
        self.wrap_pointer(T::ty(self).and_then(|ty| self.declare(memory, name, ty)))
    }

    /// An array in any kind of memory, whose length is not a Rust constant.
    #[track_caller]
    pub fn array<T: Data>(&self, memory: Memory, name: &str, length: u32) -> Ptr<'_, [T]> {
        self.wrap_pointer(T::ty(self).and_then(|ty| self.declare(memory, name, ty.array(length)?)))
    }

    /// An array that starts as these constants, visible in every function.
    #[track_caller]
    pub fn table<'b, V: IntoVal<'b>>(
        &'b self,
        name: &str,
        constants: impl IntoIterator<Item = V>,
    ) -> Ptr<'b, [V::Data]> {
        let parts: Vec<Value<'b>> = constants.into_iter().map(|constant| constant.to_val(self).into()).collect();
        let ty = V::Data::ty(self).and_then(|ty| ty.array(parts.len().try_into().unwrap_or(u32::MAX)));
        self.wrap_pointer(ty.and_then(|ty| self.declare_table(name, self.construct(ty, &parts)?)))
    }

    /// A variable of the current function, set to `initial` each time the kernel gets here.
    #[track_caller]
    pub fn var<'b, V: IntoVal<'b>>(&'b self, initial: V) -> Ptr<'b, V::Data> {
        let variable = self.variable(Memory::Local, "");
        variable.store(initial);
        variable
    }

    #[track_caller]
    fn wrap_pointer<'b, T: ?Sized>(&'b self, result: Result<Pointer<'b>>) -> Ptr<'b, T> {
        Ptr { pointer: self.keep(result).unwrap_or_else(|| self.poison_pointer()), ty: PhantomData }
    }
}

impl<'b, T: ?Sized> Ptr<'b, T> {
    /// The builder that made it.
    pub fn builder(self) -> &'b Builder {
        self.pointer.ty.builder
    }

    #[track_caller]
    fn operand<U>(self, operand: impl Operand<'b, U>) -> Value<'b> {
        operand.to_val(self.builder()).into()
    }
}

impl<'b, T> Ptr<'b, T> {
    /// Reads the value.
    #[track_caller]
    pub fn load(self) -> Val<'b, T> {
        self.builder().wrap(self.pointer.load())
    }

    /// Writes the value.
    #[track_caller]
    pub fn store(self, value: impl Operand<'b, T>) {
        self.builder().keep(self.pointer.store(self.operand(value)));
    }

    /// Replaces the value by a function of it, not atomically.
    #[track_caller]
    pub fn update(self, change: impl FnOnce(Val<'b, T>) -> Val<'b, T>) {
        self.store(change(self.load()));
    }

    /// A member of a struct.
    #[track_caller]
    pub fn field<F: Data>(self, field: Field<T, F>) -> Ptr<'b, F> {
        self.builder().wrap_pointer(self.pointer.part(field.index).and_then(Pointer::typed::<F>).map(Pointer::from))
    }
}

impl<'b, T: Indexed + ?Sized> Ptr<'b, T> {
    /// The place of a lane, a column or an element.
    #[track_caller]
    pub fn at(self, index: impl Operand<'b, u32>) -> Ptr<'b, T::Element> {
        self.builder().wrap_pointer(self.pointer.at(self.operand(index)))
    }

    /// Reads a lane, a column or an element.
    #[track_caller]
    pub fn get(self, index: impl Operand<'b, u32>) -> Val<'b, T::Element> {
        self.at(index).load()
    }

    /// Writes a lane, a column or an element.
    #[track_caller]
    pub fn set(self, index: impl Operand<'b, u32>, value: impl Operand<'b, T::Element>) {
        self.at(index).store(value);
    }
}

impl<'b, T> Ptr<'b, [T]> {
    /// The number of elements; of a buffer, in the range that is bound to it.
    #[track_caller]
    pub fn len(self) -> Val<'b, u32> {
        self.builder().wrap(self.pointer.length())
    }
}

/// Atomics work in storage and workgroup memory. They are relaxed: only a barrier orders other accesses.
impl<'b, T: Atomic> Ptr<'b, T> {
    /// Combines `value` into the place, and gives what was there.
    #[track_caller]
    pub fn atomic(self, combine: Combine, value: impl Operand<'b, T>) -> Val<'b, T> {
        self.builder().wrap(self.pointer.atomic(combine, self.operand(value)))
    }

    /// Stores `value`, and gives what was there.
    #[track_caller]
    pub fn atomic_exchange(self, value: impl Operand<'b, T>) -> Val<'b, T> {
        self.builder().wrap(self.pointer.atomic_exchange(self.operand(value)))
    }

    /// Stores `new` if the place holds `expected`, and gives what was there.
    #[track_caller]
    pub fn atomic_compare_exchange(self, expected: impl Operand<'b, T>, new: impl Operand<'b, T>) -> Val<'b, T> {
        self.builder().wrap(self.pointer.atomic_compare_exchange(self.operand(expected), self.operand(new)))
    }

    /// Reads a place that other invocations change atomically.
    #[track_caller]
    pub fn atomic_load(self) -> Val<'b, T> {
        self.builder().wrap(self.pointer.atomic_load())
    }

    /// Writes a place that other invocations access atomically.
    #[track_caller]
    pub fn atomic_store(self, value: impl Operand<'b, T>) {
        self.builder().keep(self.pointer.atomic_store(self.operand(value)));
    }
}

impl<'b> Ptr<'b, f32> {
    /// Adds `value` atomically, and gives what was there.
    #[track_caller]
    pub fn atomic_add(self, value: impl Operand<'b, f32>) -> Val<'b, f32> {
        self.builder().wrap(self.pointer.atomic(Combine::Add, self.operand(value)))
    }
}
