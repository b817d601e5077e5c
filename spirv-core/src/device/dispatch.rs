//! The arguments of one run of a kernel.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;
use smallvec::SmallVec;

use super::buffer::Span;
use super::handles::Handle;
use super::{Buffer, Kernel, element};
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
    /// The images and samplers, by the index of their binding.
    pub(super) handles: BTreeMap<usize, Vec<Handle>>,
    /// The module's own block of constants.
    pub(super) block: Vec<u8>,
    /// Whether each of the reflection's push constants was given.
    pub(super) pushed: Vec<bool>,
    pub(super) size: Option<Size>,
    pub(super) label: Option<Arc<str>>,
    pub(super) mistake: Option<Error>,
}

#[derive(Clone)]
pub(super) enum Size {
    Groups([u32; 3]),
    /// One or three words on the device, each of which counts in units of which `per_group` make a workgroup.
    Counted {
        counts: Span,
        per_group: [u32; 3],
    },
}

/// Writes each scalar of a constant into `bytes`, which are the constant's own.
pub(super) fn encode(constant: &PushConstant, values: &[Number], bytes: &mut [u8]) -> Result<()> {
    if values.len() != constant.scalars.len() {
        let noun = if constant.scalars.len() == 1 { "value" } else { "values" };
        return Err(wrong(constant, format_args!("it takes {} {noun}, not {}", constant.scalars.len(), values.len())));
    }
    for (value, &(offset, ty)) in values.iter().zip(&constant.scalars) {
        let bits = value.to_bits(ty).map_err(|error| wrong(constant, error))?.to_le_bytes();
        bytes[(offset - constant.offset) as usize..][..ty.size()].copy_from_slice(&bits[..ty.size()]);
    }
    Ok(())
}

fn wrong(constant: &PushConstant, reason: impl fmt::Display) -> Error {
    Error::Argument(format!("push constant `{}`: {reason}", constant.name))
}

impl Dispatch {
    pub(super) fn new(kernel: Kernel) -> Self {
        let reflection = kernel.reflection();
        Self {
            bound: vec![None; reflection.bindings.len()],
            handles: BTreeMap::new(),
            block: vec![0; reflection.push_size as usize],
            pushed: vec![false; reflection.push_constants.len()],
            size: None,
            label: None,
            mistake: None,
            kernel,
        }
    }

    /// Binds a buffer, or a range of one.
    ///
    /// `T` must fit what the kernel declares: a number of the same size and kind, or a struct whose size is the array's
    /// stride. Signedness does not matter, and bytes fit anything.
    pub fn bind<T: Pod>(self, name: impl ToString, buffer: &Buffer<T>) -> Self {
        self.bind_array(name, [buffer])
    }

    /// As [`Dispatch::bind`], where the kernel is meant to see the buffer's bytes as another type.
    pub fn bind_bytes<T: Pod>(self, name: impl ToString, buffer: &Buffer<T>) -> Self {
        self.bind(name, &Buffer::<u8>::from_span(buffer.span.clone(), buffer.span.size as usize))
    }

    /// Binds every element of an array of buffers.
    pub fn bind_array<'a, T: Pod>(self, name: impl ToString, buffers: impl IntoIterator<Item = &'a Buffer<T>>) -> Self {
        self.attempt(|this| {
            let index = this.kernel.reflection().binding_index(&name.to_string())?;
            let binding = &this.kernel.reflection().bindings[index];
            if !binding.takes_buffers() {
                return Err(binding.refuse_kind("a buffer"));
            }
            element::check::<T>(binding)?;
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
        let values: SmallVec<[Number; 4]> = values.into_iter().map(Into::into).collect();
        self.set_constant(name, |constant, bytes| encode(constant, &values, bytes))
    }

    /// Gives one push constant as the bytes that the module's layout asks for.
    pub fn push_bytes(self, name: impl ToString, bytes: &[u8]) -> Self {
        self.set_constant(name, |constant, own| {
            if bytes.len() != constant.size as usize {
                return Err(wrong(constant, format_args!("it takes {} bytes, not {}", constant.size, bytes.len())));
            }
            own[..bytes.len()].copy_from_slice(bytes);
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

    /// As [`Dispatch::threads`] along x, with a count that the device reads from `count`, a buffer or range of one
    /// element, when it reaches the dispatch.
    ///
    /// Zero runs nothing. So does a count that needs more workgroups than the device
    /// [takes at once](crate::Limits::workgroup_count); that is an [`Error::Limit`], from the fence or else from the
    /// next read of a buffer.
    pub fn threads_from(self, count: &Buffer<u32>) -> Self {
        let [width, ..] = self.kernel.reflection().workgroup_size;
        self.count_on_device("threads_from", count, 1, [width, 1, 1])
    }

    /// As [`Dispatch::threads_from`], with three elements that count workgroups along each axis.
    pub fn groups_from(self, counts: &Buffer<u32>) -> Self {
        self.count_on_device("groups_from", counts, 3, [1; 3])
    }

    /// Names the dispatch in [`Fence::times`](crate::Fence::times), in [`Replay::only`](crate::Replay::only), and in
    /// debuggers such as RenderDoc and Nsight.
    pub fn label(self, label: impl AsRef<str>) -> Self {
        Self { label: Some(label.as_ref().into()), ..self }
    }

    fn count_on_device(self, call: &str, counts: &Buffer<u32>, len: usize, per_group: [u32; 3]) -> Self {
        self.attempt(|this| {
            if counts.len() != len {
                return Err(Error::Argument(format!(
                    "`{call}` takes a buffer of length {len}, not {}; `Buffer::slice` picks a part of a buffer",
                    counts.len()
                )));
            }
            this.size = Some(Size::Counted { counts: counts.span.clone(), per_group });
            Ok(())
        })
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
            this.size = Some(Size::Groups(groups));
            Ok(())
        })
    }

    fn set_constant(self, name: impl ToString, set: impl FnOnce(&PushConstant, &mut [u8]) -> Result<()>) -> Self {
        self.attempt(|this| {
            let reflection = this.kernel.reflection();
            let index = reflection.push_index(&name.to_string())?;
            let constant = &reflection.push_constants[index];
            set(constant, &mut this.block[constant.offset as usize..])?;
            this.pushed[index] = true;
            Ok(())
        })
    }

    pub(super) fn attempt(mut self, step: impl FnOnce(&mut Self) -> Result<()>) -> Self {
        if self.mistake.is_none() {
            self.mistake = step(&mut self).err();
        }
        self
    }
}

impl fmt::Debug for Dispatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dispatch").field("kernel", &self.kernel).field("label", &self.label).finish_non_exhaustive()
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
