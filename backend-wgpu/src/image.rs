//! Textures, their views, and the steps that copy and clear them.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use spirv_core::backend::{Direction, RawImage, RawView};
use spirv_core::{Dimension, Format, FormatUses, ImageShape, ImageType, Result};
use wgpu::{TextureDimension, TextureUsages, TextureViewDimension};

use crate::batch::Step;
use crate::context::Context;
use crate::error::foreign;
use crate::formats;
use crate::guarded::Guarded;

/// What every texture of ours can be used for.
pub(crate) const USAGE: TextureUsages =
    TextureUsages::TEXTURE_BINDING.union(TextureUsages::COPY_SRC).union(TextureUsages::COPY_DST);

pub(crate) struct Image {
    views: Guarded<Mutex<HashMap<ViewKey, wgpu::TextureView>>>,
    raw: Guarded<wgpu::Texture>,
    context: Arc<Context>,
}

/// A dimension, levels and layers.
type ViewKey = (TextureViewDimension, Range<u32>, Range<u32>);

impl RawImage for Image {}

/// A copy of one level between a texture and a buffer.
pub(crate) struct Transfer {
    buffer: wgpu::Buffer,
    layout: wgpu::TexelCopyBufferLayout,
    texture: wgpu::Texture,
    level: u32,
    first_layer: u32,
    size: wgpu::Extent3d,
    direction: Direction,
}

impl Image {
    /// A texture with these uses, if the device has such textures. wgpu zeroes it before its first use.
    pub fn create(context: &Arc<Context>, format: Format, shape: ImageShape, uses: FormatUses) -> Result<Option<Self>> {
        let ([width, height, depth], limits) = (shape.size, context.device.limits());
        // wgpu's 1D textures have no levels and no layers, so the code declares a row as 2D.
        let (dimension, longest) = match shape.dimension {
            Dimension::D3 => (TextureDimension::D3, limits.max_texture_dimension_3d),
            _ => (TextureDimension::D2, limits.max_texture_dimension_2d),
        };
        let fits = width.max(height).max(depth) <= longest && shape.layers <= limits.max_texture_array_layers;
        // wgpu copies nothing into 32-bit depths, and has no volume of depths.
        let can_fill = format != Format::Depth32Float && !(format.is_depth() && dimension == TextureDimension::D3);
        let Some(native) = formats::native(format).filter(|_| fits && can_fill) else { return Ok(None) };
        let has_storage = uses.intersects(FormatUses::READ | FormatUses::WRITE | FormatUses::READ_WRITE);
        let request = wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d { width, height, depth_or_array_layers: depth.max(shape.layers) },
            mip_level_count: shape.levels,
            sample_count: 1,
            dimension,
            format: native,
            usage: if has_storage { USAGE | TextureUsages::STORAGE_BINDING } else { USAGE },
            view_formats: &[],
            texture_binding_view_dimension: None,
        };
        Ok(Some(Self::new(context, context.checked(|| context.device.create_texture(&request))?)))
    }

    pub fn new(context: &Arc<Context>, raw: wgpu::Texture) -> Self {
        Self { views: Guarded::new(Mutex::default()), raw: Guarded::new(raw), context: context.clone() }
    }

    pub fn of(view: &RawView) -> Result<&Self> {
        view.downcast().ok_or_else(|| foreign("image"))
    }

    /// The view that a slot of this type takes.
    pub fn view(&self, part: &RawView, declared: ImageType) -> Result<wgpu::TextureView> {
        let dimension = view_dimension(declared);
        let key = (dimension, part.levels.clone(), part.layers.clone());
        let mut views = self.views.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(view) = views.get(&key) {
            return Ok(view.clone());
        }
        let request = wgpu::TextureViewDescriptor {
            dimension: Some(dimension),
            base_mip_level: part.levels.start,
            mip_level_count: Some(part.levels.len() as u32),
            base_array_layer: part.layers.start,
            array_layer_count: Some(part.layers.len() as u32),
            ..Default::default()
        };
        let view = self.context.checked(|| self.raw.create_view(&request))?;
        Ok(views.entry(key).or_insert(view).clone())
    }

    /// The size of one level of these layers.
    fn size(&self, level: u32, layers: &Range<u32>) -> wgpu::Extent3d {
        let size = self.raw.size().mip_level_size(level, self.raw.dimension());
        match self.raw.dimension() {
            TextureDimension::D3 => size,
            _ => wgpu::Extent3d { depth_or_array_layers: layers.len() as u32, ..size },
        }
    }

    /// `rows` is a buffer, the offset of the first row in it, and the bytes from one to the next.
    pub fn transfer(
        &self,
        level: u32,
        layers: &Range<u32>,
        rows: (&wgpu::Buffer, u64, u32),
        direction: Direction,
    ) -> Step {
        let (size, (buffer, offset, pitch)) = (self.size(level, layers), rows);
        let layout =
            wgpu::TexelCopyBufferLayout { offset, bytes_per_row: Some(pitch), rows_per_image: Some(size.height) };
        let (buffer, texture) = (buffer.clone(), self.raw.clone());
        Step::Transfer(Transfer { buffer, layout, texture, level, first_layer: layers.start, size, direction })
    }

    pub fn clear(&self, part: &RawView, steps: &mut Vec<Step>) -> Result<()> {
        if self.context.device.features().contains(wgpu::Features::CLEAR_TEXTURE) {
            let range = wgpu::ImageSubresourceRange {
                aspect: wgpu::TextureAspect::All,
                base_mip_level: part.levels.start,
                mip_level_count: Some(part.levels.len() as u32),
                base_array_layer: part.layers.start,
                array_layer_count: Some(part.layers.len() as u32),
            };
            steps.push(Step::ClearTexture(self.raw.clone(), range));
            return Ok(());
        }
        // A new buffer holds zeros, and one that suits the largest level suits them all.
        let size = self.size(part.levels.start, &part.layers);
        let texel = self.raw.format().block_copy_size(None).ok_or_else(|| foreign("format"))?;
        let pitch = (size.width * texel).next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT);
        let bytes = u64::from(pitch) * u64::from(size.height) * u64::from(size.depth_or_array_layers);
        let zeros = self.context.buffer(bytes, wgpu::BufferUsages::COPY_SRC)?;
        let copy = |level| self.transfer(level, &part.layers, (&zeros, 0, pitch), Direction::ToImage);
        steps.extend(part.levels.clone().map(copy));
        Ok(())
    }
}

impl Transfer {
    pub fn encode(&self, encoder: &mut wgpu::CommandEncoder) {
        let buffer = wgpu::TexelCopyBufferInfo { buffer: &self.buffer, layout: self.layout };
        let origin = wgpu::Origin3d { x: 0, y: 0, z: self.first_layer };
        let texture = wgpu::TexelCopyTextureInfo { mip_level: self.level, origin, ..self.texture.as_image_copy() };
        match self.direction {
            Direction::ToImage => encoder.copy_buffer_to_texture(buffer, texture, self.size),
            Direction::ToBuffer => encoder.copy_texture_to_buffer(texture, buffer, self.size),
        }
    }
}

pub(crate) fn view_dimension(declared: ImageType) -> TextureViewDimension {
    match (declared.dimension, declared.arrayed) {
        (Dimension::D3, _) => TextureViewDimension::D3,
        (Dimension::Cube, false) => TextureViewDimension::Cube,
        (Dimension::Cube, true) => TextureViewDimension::CubeArray,
        (_, false) => TextureViewDimension::D2,
        (_, true) => TextureViewDimension::D2Array,
    }
}
