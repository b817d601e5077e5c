//! Groups of typed values, and the functions that take and give them.

use std::marker::PhantomData;

use super::sealed::Sealed;
use super::{Data, Val};
use crate::Result;
use crate::builder::{Builder, Callable, Type, Value};

/// What a branch gives, a loop carries, or a function takes and returns: a [`Val`], or a tuple or a Rust array of
/// such groups.
pub trait Values<'b>: Sealed + Sized {
    #[doc(hidden)]
    fn types(builder: &'b Builder, types: &mut Vec<Type<'b>>) -> Result<()>;
    #[doc(hidden)]
    fn flatten(self, values: &mut Vec<Value<'b>>);
    #[doc(hidden)]
    fn rebuild(next: &mut impl FnMut() -> Value<'b>) -> Self;
}

impl<T> Sealed for Val<'_, T> {}
impl<'b, T: Data> Values<'b> for Val<'b, T> {
    fn types(builder: &'b Builder, types: &mut Vec<Type<'b>>) -> Result<()> {
        T::ty(builder).map(|ty| types.push(ty))
    }

    fn flatten(self, values: &mut Vec<Value<'b>>) {
        values.push(self.into());
    }

    fn rebuild(next: &mut impl FnMut() -> Value<'b>) -> Self {
        Self::wrap(next())
    }
}

impl<V, const N: usize> Sealed for [V; N] {}
impl<'b, V: Values<'b>, const N: usize> Values<'b> for [V; N] {
    fn types(builder: &'b Builder, types: &mut Vec<Type<'b>>) -> Result<()> {
        (0..N).try_for_each(|_| V::types(builder, types))
    }

    fn flatten(self, values: &mut Vec<Value<'b>>) {
        for part in self {
            part.flatten(values);
        }
    }

    fn rebuild(next: &mut impl FnMut() -> Value<'b>) -> Self {
        std::array::from_fn(|_| V::rebuild(next))
    }
}

impl Sealed for () {}
impl<'b> Values<'b> for () {
    fn types(_: &'b Builder, _: &mut Vec<Type<'b>>) -> Result<()> {
        Ok(())
    }

    fn flatten(self, _: &mut Vec<Value<'b>>) {}

    fn rebuild(_: &mut impl FnMut() -> Value<'b>) {}
}

macro_rules! tuples {
    ($(($($ty:ident $index:tt),*))*) => {$(
        impl<$($ty),*> Sealed for ($($ty,)*) {}
        impl<'b, $($ty: Values<'b>),*> Values<'b> for ($($ty,)*) {
            fn types(builder: &'b Builder, types: &mut Vec<Type<'b>>) -> Result<()> {
                $($ty::types(builder, types)?;)*
                Ok(())
            }

            fn flatten(self, values: &mut Vec<Value<'b>>) {
                $(self.$index.flatten(values);)*
            }

            fn rebuild(next: &mut impl FnMut() -> Value<'b>) -> Self {
                ($($ty::rebuild(next),)*)
            }
        }
    )*};
}
tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, F 5));

pub fn flatten<'b>(group: impl Values<'b>) -> Vec<Value<'b>> {
    let mut values = Vec::new();
    group.flatten(&mut values);
    values
}

/// A function of the kernel, from the [`Values`] `A` to the `Values` `R`.
#[derive(Debug)]
pub struct Function<'b, A, R> {
    builder: &'b Builder,
    /// `None` after a mistake.
    callable: Option<Callable<'b>>,
    types: PhantomData<fn(A) -> R>,
}

impl<A, R> Clone for Function<'_, A, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A, R> Copy for Function<'_, A, R> {}

impl<'b, A: Values<'b>, R: Values<'b>> Function<'b, A, R> {
    /// Calls the function.
    #[track_caller]
    pub fn call(self, arguments: A) -> R {
        let results = self.callable.map_or(Ok(Vec::new()), |callable| callable.call(&flatten(arguments)));
        self.builder.regroup(results)
    }
}

impl Builder {
    /// Writes a function by running `body` on its parameters, then goes on where the builder was.
    ///
    /// The body sees constants, builtins, push constants and all but local variables, and no other value from outside.
    ///
    /// ```
    /// use spirv_core::builder::{Builder, Val};
    ///
    /// let b = Builder::new("main", [1, 1, 1]);
    /// let hypot = b.function("hypot", |(x, y): (Val<f32>, Val<f32>)| (x * x + y * y).sqrt());
    /// let sides = b.buffer::<f32>("sides");
    /// sides.set(2, hypot.call((sides.get(0), sides.get(1))));
    /// b.finish()?;
    /// # Ok::<(), spirv_core::Error>(())
    /// ```
    #[track_caller]
    pub fn function<'b, A: Values<'b>, R: Values<'b>>(
        &'b self,
        name: &str,
        body: impl FnOnce(A) -> R,
    ) -> Function<'b, A, R> {
        let define = || {
            self.define(name, &self.types_of::<A>()?, &self.types_of::<R>()?, |parameters| {
                let results = flatten(body(self.regroup(Ok(parameters.to_vec()))));
                // A body of plain blocks may have returned on every path.
                if self.current_block().is_ok() { self.ret(&results) } else { Ok(()) }
            })
        };
        Function { builder: self, callable: self.keep(define()), types: PhantomData }
    }

    /// Prints a line, which reaches [`Gpu::on_print`](crate::Gpu::on_print). The format is C's, with `%v3f` for a vector.
    ///
    /// ```
    /// let b = spirv_core::builder::Builder::new("main", [4, 1, 1]);
    /// let i = b.local_index();
    /// b.print("half of %u is %.1f", (i, i.cast::<f32>() / 2.0));
    /// b.finish()?;
    /// # Ok::<(), spirv_core::Error>(())
    /// ```
    #[track_caller]
    pub fn print<'b>(&'b self, format: &str, values: impl Values<'b>) {
        self.keep(self.print_values(format, &flatten(values)));
    }

    pub(super) fn types_of<'b, V: Values<'b>>(&'b self) -> Result<Vec<Type<'b>>> {
        let mut types = Vec::new();
        V::types(self, &mut types).map(|()| types)
    }

    #[track_caller]
    pub(super) fn regroup<'b, V: Values<'b>>(&'b self, values: Result<Vec<Value<'b>>>) -> V {
        let mut values = self.keep(values).into_iter().flatten();
        V::rebuild(&mut || values.next().unwrap_or_else(|| self.poison()))
    }
}
