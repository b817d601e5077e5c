//! A sampler's settings as the command line spells them.

use anyhow::{Context, Result, bail};
use anyspv::{AddressMode, Border, Compare, Filter, Sampler};

const SETTINGS: &str = "nearest, linear, mip-nearest, mip-linear, clamp, repeat, mirror, mirror-once, border, \
    border-black, border-white, unnormalized, levels:MIN..MAX, and comparisons such as less-equal";

/// Applies a list such as `nearest,repeat/clamp` to `sampler`, from left to right.
pub fn parse(text: &str, sampler: Sampler) -> Result<Sampler> {
    text.split(',').map(str::trim).try_fold(sampler, apply)
}

fn apply(mut sampler: Sampler, word: &str) -> Result<Sampler> {
    let modes: Option<Vec<_>> = word.split('/').map(address_mode).collect();
    match (word, modes.as_deref()) {
        ("nearest", _) => [sampler.mag_filter, sampler.min_filter, sampler.mip_filter] = [Filter::Nearest; 3],
        ("linear", _) => [sampler.mag_filter, sampler.min_filter, sampler.mip_filter] = [Filter::Linear; 3],
        ("mip-nearest", _) => sampler.mip_filter = Filter::Nearest,
        ("mip-linear", _) => sampler.mip_filter = Filter::Linear,
        ("border-black", _) => sampler = sampler.border(Border::OpaqueBlack),
        ("border-white", _) => sampler = sampler.border(Border::OpaqueWhite),
        ("unnormalized", _) => sampler = sampler.unnormalized(),
        (_, Some(&[all])) => sampler = sampler.address(all),
        (_, Some(&[u, v])) => sampler.address_modes = [u, v, v],
        (_, Some(&[u, v, w])) => sampler.address_modes = [u, v, w],
        _ => match (word.strip_prefix("levels:").and_then(|range| range.split_once("..")), comparison(word)) {
            (Some((min, max)), _) => {
                let level = |text: &str| text.parse().with_context(|| format!("`{text}` is not a level"));
                sampler = sampler.levels(level(min)?, level(max)?);
            }
            (_, Some(compare)) => sampler = sampler.compare(compare),
            _ => bail!("`{word}` is no setting of a sampler; they are {SETTINGS}"),
        },
    }
    Ok(sampler)
}

fn address_mode(word: &str) -> Option<AddressMode> {
    Some(match word {
        "clamp" => AddressMode::ClampToEdge,
        "repeat" => AddressMode::Repeat,
        "mirror" => AddressMode::MirroredRepeat,
        "mirror-once" => AddressMode::MirrorClampToEdge,
        "border" => AddressMode::ClampToBorder,
        _ => return None,
    })
}

fn comparison(word: &str) -> Option<Compare> {
    Some(match word {
        "never" => Compare::Never,
        "less" => Compare::Less,
        "equal" => Compare::Equal,
        "less-equal" => Compare::LessEqual,
        "greater" => Compare::Greater,
        "not-equal" => Compare::NotEqual,
        "greater-equal" => Compare::GreaterEqual,
        "always" => Compare::Always,
        _ => return None,
    })
}
