//! Typed images.

use std::marker::PhantomData;

use super::data::{Data, Scalar, Vec2, Vec3, Vec4, Word};
use super::sealed::Sealed;
use super::{Operand, Val};
use crate::builder::{Builder, Combine, Descriptor, Lookup, Value, mistake};
use crate::{Dimension, Format, ImageClass, ImageType, Result, Texel};

/// What code takes an image's channels for: `f32`, which normalized formats give too, `i32` or `u32`.
pub trait Channel: Scalar {
    /// The same at run time.
    const TEXEL: Texel;
}
impl Channel for f32 {
    const TEXEL: Texel = Texel::Float;
}
impl Channel for i32 {
    const TEXEL: Texel = Texel::Sint;
}
impl Channel for u32 {
    const TEXEL: Texel = Texel::Uint;
}

/// How an image's texels are arranged, as a type.
pub trait Grid: Sealed {
    /// The same at run time.
    const DIMENSION: Dimension;
    /// Whether it has layers, or several cubes.
    const ARRAYED: bool;
    /// Names a texel: each axis, and then any layer. Each face of a cube is a layer.
    type Index: Data;
    /// Each axis, and then the layers or cubes of an array.
    type Size: Data;
}

/// A [`Grid`] that can be sampled.
pub trait Filterable: Grid {
    /// Each axis from 0 to 1, or for a cube a direction, and then the layer or the cube of an array.
    type Point: Data;
    /// A change in a point, without its layer.
    type Gradient: Data;
}

/// A [`Grid`] whose texels lie in planes, so that four can be gathered.
pub trait Planar: Filterable {}

macro_rules! grids {
    ($($(#[$doc:meta])* $name:ident = $dimension:ident, $arrayed:literal, $index:ty, $size:ty $(, sampled at $point:ty, $gradient:ty)?;)*) => {$(
        $(#[$doc])*
        pub struct $name;
        impl Sealed for $name {}
        impl Grid for $name {
            const DIMENSION: Dimension = Dimension::$dimension;
            const ARRAYED: bool = $arrayed;
            type Index = $index;
            type Size = $size;
        }
        $(impl Filterable for $name {
            type Point = $point;
            type Gradient = $gradient;
        })?
    )*};
}
grids! {
    /// A row of texels.
    D1 = D1, false, u32, u32, sampled at f32, f32;
    /// Layers of rows.
    D1Array = D1, true, Vec2<u32>, Vec2<u32>, sampled at Vec2<f32>, f32;
    /// A plane of texels.
    D2 = D2, false, Vec2<u32>, Vec2<u32>, sampled at Vec2<f32>, Vec2<f32>;
    /// Layers of planes.
    D2Array = D2, true, Vec3<u32>, Vec3<u32>, sampled at Vec3<f32>, Vec2<f32>;
    /// A volume of texels.
    D3 = D3, false, Vec3<u32>, Vec3<u32>, sampled at Vec3<f32>, Vec3<f32>;
    /// Six square faces.
    Cube = Cube, false, Vec3<u32>, Vec2<u32>, sampled at Vec3<f32>, Vec3<f32>;
    /// Several cubes.
    CubeArray = Cube, true, Vec3<u32>, Vec3<u32>, sampled at Vec4<f32>, Vec3<f32>;
    /// A row of texels in a buffer.
    TexelBuffer = Buffer, false, u32, u32;
}
impl Planar for D2 {}
impl Planar for D2Array {}
impl Planar for Cube {}
impl Planar for CubeArray {}

/// One level of an image, which the kernel reads and writes. A read outside it gives zeros, and a write there changes
/// nothing.
///
/// ```
/// use spirv_core::Format;
/// use spirv_core::builder::{Builder, D2, Vec2};
///
/// let b = Builder::new("resize", [8, 8, 1]);
/// let source = b.sampled_image::<f32, D2>("source");
/// let target = b.storage_image::<f32, D2>("target", Format::Rgba8Unorm);
/// let texel = b.global_id().swizzle([0, 1]);
/// let point = (texel.cast::<f32>() + 0.5) / target.size().cast::<f32>();
/// target.store(texel, source.around(point).level(0.0).sample());
/// b.finish()?;
/// # Ok::<(), spirv_core::Error>(())
/// ```
#[must_use]
pub struct StorageImage<'b, T, G> {
    descriptor: Descriptor<'b>,
    ty: PhantomData<fn() -> (T, G)>,
}

/// An image that the kernel only reads: by texel, or through a sampler.
#[must_use]
pub struct SampledImage<'b, T, G> {
    descriptor: Descriptor<'b>,
    ty: PhantomData<fn() -> (T, G)>,
}

/// A place to sample a [`SampledImage`] at. With no level and no gradients, a fragment shader takes the level from the
/// derivatives of the point, and other code takes the first.
#[must_use]
pub struct Sampling<'b, T, G> {
    image: SampledImage<'b, T, G>,
    point: Value<'b>,
    lookup: Lookup<'b>,
}

macro_rules! images {
    ($($name:ident: $is_storage:literal),*) => {$(
        impl<T, G> Clone for $name<'_, T, G> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T, G> Copy for $name<'_, T, G> {}

        impl<'b, T, G> From<$name<'b, T, G>> for Descriptor<'b> {
            fn from(typed: $name<'b, T, G>) -> Self {
                typed.descriptor
            }
        }

        impl<'b, T: Channel, G: Grid> TryFrom<Descriptor<'b>> for $name<'b, T, G> {
            type Error = crate::Error;

            fn try_from(descriptor: Descriptor<'b>) -> Result<Self> {
                let fits = |image: &ImageType| {
                    (image.class == ImageClass::Storage, image.dimension, image.arrayed, image.texel) == ($is_storage, G::DIMENSION, G::ARRAYED, T::TEXEL)
                };
                let wanted = || mistake(format!("the descriptor is no {}", std::any::type_name::<Self>()));
                descriptor.image_type().filter(fits).map(|_| Self { descriptor, ty: PhantomData }).ok_or_else(wanted)
            }
        }

        impl<'b, T: Channel, G: Grid> $name<'b, T, G> {
            #[track_caller]
            fn wrap(b: &'b Builder, result: Result<Descriptor<'b>>) -> Self {
                Self { descriptor: b.keep(result).unwrap_or_else(|| b.poison_descriptor()), ty: PhantomData }
            }

            /// The element of an array of images, which [`Builder::declare_image`] makes.
            #[track_caller]
            pub fn at(self, index: impl Operand<'b, u32>) -> Self {
                Self::wrap(self.descriptor.builder, self.descriptor.at(self.operand(index)))
            }

            #[track_caller]
            fn operand<U>(self, operand: impl Operand<'b, U>) -> Value<'b> {
                operand.to_val(self.descriptor.builder).into()
            }

            #[track_caller]
            fn result<U>(self, result: Result<Value<'b>>) -> Val<'b, U> {
                self.descriptor.builder.wrap(result)
            }
        }
    )*};
}
images!(StorageImage: true, SampledImage: false);

fn image_type<T: Channel, G: Grid>(class: ImageClass) -> ImageType {
    ImageType { arrayed: G::ARRAYED, ..ImageType::new(class, G::DIMENSION, T::TEXEL) }
}

impl Builder {
    /// A storage image with the next free binding of set 0. With `None` it takes the format of the image that is bound.
    #[track_caller]
    pub fn storage_image<T: Channel, G: Grid>(
        &self,
        name: &str,
        format: impl Into<Option<Format>>,
    ) -> StorageImage<'_, T, G> {
        let image = ImageType { format: format.into(), ..image_type::<T, G>(ImageClass::Storage) };
        StorageImage::wrap(self, self.declare_image(name, image, None, None))
    }

    /// An image that is bound together with its sampler, with the next free binding of set 0.
    #[track_caller]
    pub fn sampled_image<T: Channel, G: Filterable>(&self, name: &str) -> SampledImage<'_, T, G> {
        SampledImage::wrap(self, self.declare_image(name, image_type::<T, G>(ImageClass::Combined), None, None))
    }

    /// The same without a sampler: it is fetched from, or sampled [through](Sampling::through) one that is bound apart.
    #[track_caller]
    pub fn texture<T: Channel, G: Grid>(&self, name: &str) -> SampledImage<'_, T, G> {
        SampledImage::wrap(self, self.declare_image(name, image_type::<T, G>(ImageClass::Sampled), None, None))
    }

    /// A sampler with the next free binding of set 0.
    #[track_caller]
    pub fn sampler(&self, name: &str) -> Descriptor<'_> {
        self.keep(self.declare_sampler(name, None, None)).unwrap_or_else(|| self.poison_descriptor())
    }
}

impl<'b, T: Channel, G: Grid> StorageImage<'b, T, G> {
    /// The channels of a texel.
    #[track_caller]
    pub fn load(self, texel: impl Operand<'b, G::Index>) -> Val<'b, Vec4<T>> {
        self.result(self.descriptor.load(self.operand(texel), None))
    }

    /// Writes a texel. Channels that the format lacks are dropped.
    #[track_caller]
    pub fn store(self, texel: impl Operand<'b, G::Index>, channels: impl Operand<'b, Vec4<T>>) {
        self.descriptor.builder.keep(self.descriptor.store(self.operand(texel), self.operand(channels)));
    }

    /// Its size in texels.
    #[track_caller]
    pub fn size(self) -> Val<'b, G::Size> {
        self.result(self.descriptor.size(None))
    }

    /// Combines `value` into a texel of one 32-bit channel, and gives what was there. Floats can be added.
    #[track_caller]
    pub fn atomic(self, combine: Combine, texel: impl Operand<'b, G::Index>, value: impl Operand<'b, T>) -> Val<'b, T> {
        self.result(self.descriptor.atomic(combine, self.operand(texel), self.operand(value)))
    }

    /// Stores `value` in such a texel, and gives what was there.
    #[track_caller]
    pub fn atomic_exchange(self, texel: impl Operand<'b, G::Index>, value: impl Operand<'b, T>) -> Val<'b, T> {
        self.result(self.descriptor.atomic_exchange(self.operand(texel), self.operand(value)))
    }

    /// Stores `new` in such a texel if it holds `expected`, and gives what was there.
    #[track_caller]
    pub fn atomic_compare_exchange(
        self,
        texel: impl Operand<'b, G::Index>,
        expected: impl Operand<'b, T>,
        new: impl Operand<'b, T>,
    ) -> Val<'b, T>
    where
        T: Word,
    {
        self.result(self.descriptor.atomic_compare_exchange(
            self.operand(texel),
            self.operand(expected),
            self.operand(new),
        ))
    }
}

impl<'b, T: Channel, G: Grid> SampledImage<'b, T, G> {
    /// The channels of a texel of the first level, or zeros outside it.
    #[track_caller]
    pub fn load(self, texel: impl Operand<'b, G::Index>) -> Val<'b, Vec4<T>> {
        self.result(self.descriptor.load(self.operand(texel), None))
    }

    /// The size of the first level in texels.
    #[track_caller]
    pub fn size(self) -> Val<'b, G::Size> {
        self.result(self.descriptor.size(None))
    }
}

impl<'b, T: Channel, G: Filterable> SampledImage<'b, T, G> {
    /// As `load`, from any level.
    #[track_caller]
    pub fn load_level(self, texel: impl Operand<'b, G::Index>, level: impl Operand<'b, u32>) -> Val<'b, Vec4<T>> {
        self.result(self.descriptor.load(self.operand(texel), Some(self.operand(level))))
    }

    /// As `size`, of any level. One that does not exist gives zeros.
    #[track_caller]
    pub fn level_size(self, level: impl Operand<'b, u32>) -> Val<'b, G::Size> {
        self.result(self.descriptor.size(Some(self.operand(level))))
    }

    /// The number of levels.
    #[track_caller]
    pub fn levels(self) -> Val<'b, u32> {
        self.result(self.descriptor.levels())
    }

    /// Starts a sample or a gather at this point.
    #[track_caller]
    pub fn around(self, point: impl Operand<'b, G::Point>) -> Sampling<'b, T, G> {
        Sampling { image: self, point: self.operand(point), lookup: Lookup::default() }
    }
}

impl<'b, T: Channel, G: Filterable> Sampling<'b, T, G> {
    /// Uses a [sampler](Builder::sampler) that is bound apart.
    pub fn through(mut self, sampler: Descriptor<'b>) -> Self {
        self.lookup.sampler = Some(sampler);
        self
    }

    /// Sets the level of detail.
    #[track_caller]
    pub fn level(mut self, level: impl Operand<'b, f32>) -> Self {
        self.lookup.level = Some(self.image.operand(level));
        self
    }

    /// Takes the level of detail from the change in the point along x and along y.
    #[track_caller]
    pub fn gradients(mut self, x: impl Operand<'b, G::Gradient>, y: impl Operand<'b, G::Gradient>) -> Self {
        self.lookup.gradients = Some([self.image.operand(x), self.image.operand(y)]);
        self
    }

    /// Adds to the level that derivatives give.
    #[track_caller]
    pub fn bias(mut self, bias: impl Operand<'b, f32>) -> Self {
        self.lookup.bias = Some(self.image.operand(bias));
        self
    }

    /// Moves by whole texels along each axis that is given.
    pub fn offset<const N: usize>(mut self, texels: [i32; N]) -> Self {
        const { assert!(N <= 3, "an image has at most three axes") };
        self.lookup.offset = Some(std::array::from_fn(|axis| texels.get(axis).copied().unwrap_or(0)));
        self
    }

    /// The filtered channels.
    #[track_caller]
    pub fn sample(self) -> Val<'b, Vec4<T>> {
        self.image.result(self.image.descriptor.sample(self.point, self.lookup))
    }

    /// One channel of the four texels round the point: those at (0, 1), (1, 1), (1, 0) and (0, 0) from the first.
    #[track_caller]
    pub fn gather(self, channel: u32) -> Val<'b, Vec4<T>>
    where
        G: Planar,
    {
        self.image.result(self.image.descriptor.gather(self.point, channel, self.lookup))
    }
}

impl<'b, G: Filterable> Sampling<'b, f32, G> {
    /// The share of the filtered texels that pass the sampler's comparison with `reference`.
    #[track_caller]
    pub fn compare(mut self, reference: impl Operand<'b, f32>) -> Val<'b, f32> {
        self.lookup.reference = Some(self.image.operand(reference));
        self.image.result(self.image.descriptor.sample(self.point, self.lookup))
    }

    /// As `gather`, with 1 for each texel that passes that comparison and 0 for the others.
    #[track_caller]
    pub fn gather_compare(mut self, reference: impl Operand<'b, f32>) -> Val<'b, Vec4<f32>>
    where
        G: Planar,
    {
        self.lookup.reference = Some(self.image.operand(reference));
        self.gather(0)
    }
}
