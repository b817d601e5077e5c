//! AmberScript: `IMAGE`, `SAMPLER` and the names of formats.

use anyhow::{Result, bail, ensure};
use anyspv::{AddressMode, Border, Compare, Dimension, Encoding, Filter, Format, ImageShape, Sampler};

use super::Parser;
use crate::amber::format::Shape;
use crate::scalar;

fn vulkan_name(format: Format) -> String {
    let numbers = match format.encoding() {
        Encoding::Unorm => "UNORM",
        Encoding::Snorm => "SNORM",
        Encoding::Uint => "UINT",
        Encoding::Sint => "SINT",
        Encoding::Srgb => "SRGB",
        _ => "SFLOAT",
    };
    let letters = match format {
        Format::Rgb10a2Unorm | Format::Rgb10a2Uint => return format!("A2B10G10R10_{numbers}_PACK32"),
        Format::Rg11b10Ufloat => return "B10G11R11_UFLOAT_PACK32".to_owned(),
        _ if format.is_depth() => "D",
        _ if format.is_bgra() => "BGRA",
        _ => &"RGBA"[..format.channels() as usize],
    };
    let channels: String = letters.chars().map(|letter| format!("{letter}{}", format.channel_bits()[0])).collect();
    format!("{channels}_{numbers}")
}

/// The format that Vulkan names so, or else the one whose texels are exactly this data type.
pub fn format_named(name: &str) -> Option<Format> {
    let formats = || Format::ALL.iter().copied();
    let name = name
        .strip_prefix("A8B8G8R8")
        .and_then(|rest| rest.strip_suffix("_PACK32"))
        .map_or(name.to_owned(), |rest| format!("R8G8B8A8{rest}"));
    if name.contains('_') {
        return formats().find(|&format| vulkan_name(format) == name);
    }
    let shape = Shape::from_amber(&name)?;
    let mut exact = formats().filter(|it| matches!(it.encoding(), Encoding::Uint | Encoding::Sint | Encoding::Float));
    exact.find(|&format| Shape::from_amber(&vulkan_name(format)) == Some(shape))
}

impl Parser<'_> {
    /// What follows the data type of an `IMAGE`, up to its contents.
    pub(super) fn image_shape(&mut self) -> Result<ImageShape> {
        let mut shape = ImageShape::new(Dimension::D2, [1; 3]);
        let mut has_dimension = false;
        loop {
            let dimensions = [("DIM_1D", Dimension::D1), ("DIM_2D", Dimension::D2), ("DIM_3D", Dimension::D3)];
            if let Some(dimension) = self.words.take(|word| among(word, dimensions)) {
                (shape.dimension, has_dimension) = (dimension, true);
            } else if let Some(axis) =
                self.words.take(|word| ["WIDTH", "HEIGHT", "DEPTH"].iter().position(|&it| it == word))
            {
                shape.size[axis] = self.words.unsigned("a number of texels")?;
            } else if self.words.eat("MIP_LEVELS") {
                shape.levels = self.words.unsigned("a number of levels")?;
            } else if self.words.eat("SAMPLES") {
                ensure!(self.words.unsigned("a number of samples")? == 1, "a multisampled image is not supported");
            } else {
                ensure!(has_dimension, "an IMAGE needs DIM_1D, DIM_2D or DIM_3D");
                return Ok(shape);
            }
        }
    }

    pub(super) fn sampler(&mut self) -> Result<()> {
        let name = self.words.word("a name")?;
        // Amber's defaults.
        let mut sampler = Sampler::NEAREST.address(AddressMode::Repeat).levels(0.0, 1.0);
        let (mut compares, mut compare) = (false, Compare::Never);
        while let Some(word) = self.words.take(Some) {
            match word {
                "MAG_FILTER" => sampler.mag_filter = self.words.need("a filter", filter)?,
                "MIN_FILTER" => sampler.min_filter = self.words.need("a filter", filter)?,
                "ADDRESS_MODE_U" => sampler.address_modes[0] = self.words.need("an address mode", address_mode)?,
                "ADDRESS_MODE_V" => sampler.address_modes[1] = self.words.need("an address mode", address_mode)?,
                "ADDRESS_MODE_W" => sampler.address_modes[2] = self.words.need("an address mode", address_mode)?,
                "BORDER_COLOR" => sampler.border = self.words.need("a border colour", border)?,
                "MIN_LOD" => sampler.min_level = scalar::to_f64(self.words.number()?) as f32,
                "MAX_LOD" => sampler.max_level = scalar::to_f64(self.words.number()?) as f32,
                "NORMALIZED_COORDS" => sampler.normalized = true,
                "UNNORMALIZED_COORDS" => sampler = sampler.unnormalized().levels(0.0, 0.0),
                "COMPARE" => {
                    compares = self.words.need("`on` or `off`", |it| among(it, [("on", true), ("off", false)]))?
                }
                "COMPARE_OP" => compare = self.words.need("a comparison", comparison)?,
                _ => bail!("unknown SAMPLER setting `{word}`"),
            }
        }
        sampler.compare = compares.then_some(compare);
        self.samplers.declare(name, sampler)
    }
}

fn among<T, const N: usize>(word: &str, choices: [(&str, T); N]) -> Option<T> {
    choices.into_iter().find_map(|(name, value)| (name == word).then_some(value))
}

fn filter(word: &str) -> Option<Filter> {
    among(word, [("nearest", Filter::Nearest), ("linear", Filter::Linear)])
}

fn address_mode(word: &str) -> Option<AddressMode> {
    let modes = [
        ("repeat", AddressMode::Repeat),
        ("mirrored_repeat", AddressMode::MirroredRepeat),
        ("clamp_to_edge", AddressMode::ClampToEdge),
        ("clamp_to_border", AddressMode::ClampToBorder),
        ("mirror_clamp_to_edge", AddressMode::MirrorClampToEdge),
        ("mirrored_clamp_to_edge", AddressMode::MirrorClampToEdge),
    ];
    among(word, modes)
}

/// A border takes its kind of number from the image.
fn border(word: &str) -> Option<Border> {
    let colours = [
        ("transparent_black", Border::TransparentBlack),
        ("opaque_black", Border::OpaqueBlack),
        ("opaque_white", Border::OpaqueWhite),
    ];
    among(word.strip_prefix("float_").or(word.strip_prefix("int_"))?, colours)
}

fn comparison(word: &str) -> Option<Compare> {
    let comparisons = [
        ("never", Compare::Never),
        ("less", Compare::Less),
        ("equal", Compare::Equal),
        ("less_or_equal", Compare::LessEqual),
        ("greater", Compare::Greater),
        ("not_equal", Compare::NotEqual),
        ("greater_or_equal", Compare::GreaterEqual),
        ("always", Compare::Always),
    ];
    among(word, comparisons)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats_go_by_their_names_in_vulkan_and_by_data_types() {
        for (name, format) in [
            ("B8G8R8A8_SRGB", Some(Format::Bgra8UnormSrgb)),
            ("A8B8G8R8_UINT_PACK32", Some(Format::Rgba8Uint)),
            ("D32_SFLOAT", Some(Format::Depth32Float)),
            ("vec2<float16>", Some(Format::Rg16Float)),
            ("uint8", Some(Format::R8Uint)),
            ("float", Some(Format::R32Float)),
            ("vec3<float>", None),
            ("R8G8B8A8_USCALED", None),
        ] {
            assert_eq!(format_named(name), format, "{name}");
        }
    }
}
