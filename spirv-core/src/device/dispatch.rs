//! The arguments of one run of a kernel.

use std::fmt;

use bytemuck::Pod;
use smallvec::SmallVec;

use super::buffer::Span;
use super::{Buffer, Kernel};
use crate::{Error, Number, PushConstant, Result};

/// A kernel with its arguments and its size, for [`Gpu::run`](crate::Gpu::run) or a [`Recorder`](crate::Recorder).
///
/// Names are those of [`Reflection::find_binding`](crate::Reflection::find_binding) and
/// [`find_push_constant`](crate::Reflection::find_push_constant). Giving an argument again replaces it. The first
/// mistake is kept, and reported when the dispatch is run.
#[derive(Clone)]
#[must_use = "a dispatch does nothing until it is run or recorded"]
pub struct Dispatch {
    pub(super) kernel: Kernel,
    /// The buffers given for each of the reflection's bindings.
    pub(super) bound: Vec<Option<SmallVec<[Span; 1]>>>,
    /// The module's own block of constants.
    pub(super) block: Vec<u8>,
    /// Whether each of the reflection's push constants was given.
    pub(super) pushed: Vec<bool>,
    pub(super) groups: Option<[u32; 3]>,
    pub(super) mistake: Option<Error>,
}

impl Dispatch {
    pub(super) fn new(kernel: Kernel) -> Self {
        let reflection = kernel.reflection();
        Self {
            bound: vec![None; reflection.bindings.len()],
            block: vec![0; reflection.push_size as usize],
            pushed: vec![false; reflection.push_constants.len()],
            groups: None,
            mistake: None,
            kernel,
        }
    }

    /// Binds a buffer, or a range of one. The kernel sees its bytes, whatever `T` is.
    pub fn bind<T: Pod>(self, name: impl ToString, buffer: &Buffer<T>) -> Self {
        self.bind_array(name, [buffer])
    }

    /// Binds every element of an array of buffers.
    pub fn bind_array<'a, T: Pod>(self, name: impl ToString, buffers: impl IntoIterator<Item = &'a Buffer<T>>) -> Self {
        self.attempt(|this| {
            let index = this.kernel.reflection().binding_index(&name.to_string())?;
            this.bound[index] = Some(buffers.into_iter().map(|buffer| buffer.span.clone()).collect());
            Ok(())
        })
    }

    /// Gives a scalar push constant or by-value argument. The value is converted to the declared type, if it fits.
    pub fn push(self, name: impl ToString, value: impl Into<Number>) -> Self {
        self.push_values(name, [value])
    }

    /// Gives every scalar of a vector, matrix, array or struct, in memory order and without padding.
    pub fn push_values(self, name: impl ToString, values: impl IntoIterator<Item = impl Into<Number>>) -> Self {
        self.set_constant(name, |constant, block| {
            let values: SmallVec<[Number; 4]> = values.into_iter().map(Into::into).collect();
            if values.len() != constant.scalars.len() {
                let noun = if constant.scalars.len() == 1 { "value" } else { "values" };
                return Err(format!("it takes {} {noun}, not {}", constant.scalars.len(), values.len()));
            }
            for (value, &(offset, ty)) in values.into_iter().zip(&constant.scalars) {
                let bytes = value.to_bits(ty).map_err(|error| error.to_string())?.to_le_bytes();
                block[offset as usize..][..ty.size()].copy_from_slice(&bytes[..ty.size()]);
            }
            Ok(())
        })
    }

    /// Gives one push constant as the bytes that the module's layout asks for.
    pub fn push_bytes(self, name: impl ToString, bytes: &[u8]) -> Self {
        self.set_constant(name, |constant, block| {
            if bytes.len() != constant.size as usize {
                return Err(format!("it takes {} bytes, not {}", constant.size, bytes.len()));
            }
            block[constant.offset as usize..][..bytes.len()].copy_from_slice(bytes);
            Ok(())
        })
    }

    /// Gives the whole block of push constants, from its first byte. As in Vulkan, bytes past its end are ignored, and
    /// `bytes` may stop after the last member that the code uses.
    pub fn push_block(mut self, bytes: &[u8]) -> Self {
        let len = bytes.len().min(self.block.len());
        self.block[..len].copy_from_slice(&bytes[..len]);
        for (constant, pushed) in self.kernel.reflection().push_constants.iter().zip(&mut self.pushed) {
            *pushed |= constant.scalars.iter().all(|&(offset, ty)| offset as usize + ty.size() <= len);
        }
        self
    }

    /// Runs this many workgroups. There may be none, or more than the device takes at once.
    pub fn groups(self, groups: impl Extent) -> Self {
        self.cover(groups.axes(), [1; 3])
    }

    /// Runs the fewest workgroups that hold this many invocations. The last may hold more, which run too.
    pub fn threads(self, threads: impl Extent) -> Self {
        let size = self.kernel.reflection().workgroup_size;
        self.cover(threads.axes(), size)
    }

    fn cover(self, extent: [i128; 3], per_group: [u32; 3]) -> Self {
        self.attempt(|this| {
            let mut groups = [0; 3];
            for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
                let count = u64::try_from(extent[axis])
                    .map_err(|_| Error::Argument(format!("the dispatch's size along {name} is negative")))?
                    .div_ceil(per_group[axis].into());
                groups[axis] = u32::try_from(count).map_err(|_| {
                    Error::limit(format!("the number of workgroups along {name}"), count, u32::MAX.into())
                })?;
            }
            this.groups = Some(groups);
            Ok(())
        })
    }

    fn set_constant(
        self,
        name: impl ToString,
        set: impl FnOnce(&PushConstant, &mut [u8]) -> Result<(), String>,
    ) -> Self {
        self.attempt(|this| {
            let reflection = this.kernel.reflection();
            let index = reflection.push_index(&name.to_string())?;
            let constant = &reflection.push_constants[index];
            set(constant, &mut this.block)
                .map_err(|reason| Error::Argument(format!("push constant `{}`: {reason}", constant.name)))?;
            this.pushed[index] = true;
            Ok(())
        })
    }

    fn attempt(mut self, step: impl FnOnce(&mut Self) -> Result<()>) -> Self {
        if self.mistake.is_none() {
            self.mistake = step(&mut self).err();
        }
        self
    }
}

impl fmt::Debug for Dispatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dispatch").field("kernel", &self.kernel).field("groups", &self.groups).finish_non_exhaustive()
    }
}

/// A size along one, two or three axes: an integer, or an array of them.
pub trait Extent: sealed::Axes {}

mod sealed {
    pub trait Axes {
        fn axes(self) -> [i128; 3];
    }
}

macro_rules! extent {
    ($($ty:ty),*) => {$(
        extent!(@ $ty, x => [x, 1, 1]);
        extent!(@ [$ty; 1], [x] => [x, 1, 1]);
        extent!(@ [$ty; 2], [x, y] => [x, y, 1]);
        extent!(@ [$ty; 3], axes => axes);
    )*};
    (@ $ty:ty, $given:pat => $axes:expr) => {
        impl Extent for $ty {}
        impl sealed::Axes for $ty {
            fn axes(self) -> [i128; 3] {
                let $given = self;
                $axes.map(|count| count as i128)
            }
        }
    };
}
// `i32` is the type of a bare literal.
extent!(i32, u32, u64, usize);
