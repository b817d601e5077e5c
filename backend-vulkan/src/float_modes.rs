//! Fits a module's rounding and denormal modes to a device, which may lack a mode or need one mode for several widths.

use std::borrow::Cow;

use ash::vk::{self, ShaderFloatControlsIndependence as Independence};
use spirv::{ExecutionMode, Op};
use spirv_core::{Error, Feature, Result};

use crate::capabilities::{HEADER_WORDS, declarations};

type Controls<'a> = vk::PhysicalDeviceFloatControlsProperties<'a>;

/// What a device says about one mode.
struct Offer {
    /// Whether it has the mode for 16, 32 and 64 bits.
    widths: [vk::Bool32; 3],
    independence: Independence,
    opposite: Option<ExecutionMode>,
}

impl Offer {
    /// `None` for a mode that is not about floats.
    fn of(mode: ExecutionMode, it: &Controls) -> Option<Self> {
        use ExecutionMode::*;
        let (denormals, rounding) = (it.denorm_behavior_independence, it.rounding_mode_independence);
        let (widths, independence, opposite) = match mode {
            DenormPreserve => (
                [
                    it.shader_denorm_preserve_float16,
                    it.shader_denorm_preserve_float32,
                    it.shader_denorm_preserve_float64,
                ],
                denormals,
                Some(DenormFlushToZero),
            ),
            DenormFlushToZero => (
                [
                    it.shader_denorm_flush_to_zero_float16,
                    it.shader_denorm_flush_to_zero_float32,
                    it.shader_denorm_flush_to_zero_float64,
                ],
                denormals,
                Some(DenormPreserve),
            ),
            RoundingModeRTE => (
                [
                    it.shader_rounding_mode_rte_float16,
                    it.shader_rounding_mode_rte_float32,
                    it.shader_rounding_mode_rte_float64,
                ],
                rounding,
                Some(RoundingModeRTZ),
            ),
            RoundingModeRTZ => (
                [
                    it.shader_rounding_mode_rtz_float16,
                    it.shader_rounding_mode_rtz_float32,
                    it.shader_rounding_mode_rtz_float64,
                ],
                rounding,
                Some(RoundingModeRTE),
            ),
            SignedZeroInfNanPreserve => (
                [
                    it.shader_signed_zero_inf_nan_preserve_float16,
                    it.shader_signed_zero_inf_nan_preserve_float32,
                    it.shader_signed_zero_inf_nan_preserve_float64,
                ],
                Independence::ALL,
                None,
            ),
            _ => return None,
        };
        Some(Self { widths, independence, opposite })
    }

    fn has(&self, width: u32) -> bool {
        [16, 32, 64].into_iter().zip(self.widths).any(|offer| offer == (width, vk::TRUE))
    }

    /// Whether two widths must have the same mode.
    fn ties(&self, width: u32, other: u32) -> bool {
        match self.independence {
            _ if width == other => true,
            Independence::ALL => false,
            Independence::TYPE_32_ONLY => width != 32 && other != 32,
            _ => true,
        }
    }
}

/// The module, with each of its modes given to every width that the device ties to it.
///
/// A width without a mode may keep or flush its denormals, so it can take either. It cannot take rounding towards zero.
pub(crate) fn fit<'a>(words: &'a [u32], controls: &Controls) -> Result<Cow<'a, [u32]>> {
    let (mut modes, mut widths) = (Vec::new(), Vec::new());
    let (mut position, mut end_of_modes, mut entry) = (HEADER_WORDS, 0, 0);
    for (op, operands) in declarations(words) {
        position += 1 + operands.len();
        match (op, operands) {
            (Op::ExecutionMode, &[function, mode, width]) => {
                modes.extend(ExecutionMode::from_u32(mode).map(|mode| (mode, width)));
                (end_of_modes, entry) = (position, function);
            }
            (Op::TypeFloat, &[_, width]) => widths.push(width),
            _ => {}
        }
    }
    widths.extend(modes.iter().filter(|mode| Offer::of(mode.0, controls).is_some()).map(|mode| mode.1));

    let declared = modes.len();
    for index in 0..declared {
        let (mode, width) = modes[index];
        let Some(offer) = Offer::of(mode, controls) else { continue };
        let refuse = |reason: String| {
            let subject = format!("the mode {mode:?} for {width}-bit floats");
            Err(Error::unsupported(subject, reason, Some(Feature::FloatControls)))
        };
        if !offer.has(width) {
            return refuse("this device does not offer it".into());
        }
        for &other in widths.iter().filter(|&&other| offer.ties(width, other)) {
            if modes.contains(&(mode, other)) {
                continue;
            }
            let is_opposed = offer.opposite.is_some_and(|opposite| modes.contains(&(opposite, other)));
            if is_opposed || !offer.has(other) || mode == ExecutionMode::RoundingModeRTZ {
                return refuse(format!("this device would need the same mode for the module's {other}-bit floats"));
            }
            modes.push((mode, other));
        }
    }
    if modes.len() == declared {
        return Ok(words.into());
    }
    let instruction =
        |&(mode, width): &(ExecutionMode, u32)| [4 << 16 | Op::ExecutionMode as u32, entry, mode as u32, width];
    let mut words = words.to_vec();
    words.splice(end_of_modes..end_of_modes, modes[declared..].iter().flat_map(instruction));
    Ok(words.into())
}

#[cfg(test)]
mod tests {
    use ExecutionMode::*;

    use super::*;

    /// The declarations of a module with 16- and 32-bit floats.
    fn module(modes: &[(ExecutionMode, u32)]) -> Vec<u32> {
        let modes = modes.iter().flat_map(|&(mode, width)| [4 << 16 | Op::ExecutionMode as u32, 1, mode as u32, width]);
        let types = [16, 32].into_iter().flat_map(|width| [3 << 16 | Op::TypeFloat as u32, width, width]);
        [0; HEADER_WORDS].into_iter().chain(modes).chain(types).collect()
    }

    #[test]
    fn a_mode_reaches_every_width_that_is_tied_to_it() {
        let fitted = |independence, modes: &[_]| {
            let controls = Controls::default()
                .denorm_behavior_independence(independence)
                .rounding_mode_independence(independence)
                .shader_denorm_preserve_float16(true)
                .shader_denorm_preserve_float32(true)
                .shader_denorm_flush_to_zero_float32(true)
                .shader_rounding_mode_rtz_float16(true)
                .shader_rounding_mode_rtz_float32(true);
            fit(&module(modes), &controls).map(Cow::into_owned).ok()
        };
        let (one, both) = ([(DenormPreserve, 16)], [(DenormPreserve, 16), (DenormPreserve, 32)]);
        assert_eq!(fitted(Independence::NONE, &one), Some(module(&both)));
        assert_eq!(fitted(Independence::TYPE_32_ONLY, &one), Some(module(&one)));
        for refused in [&[(RoundingModeRTZ, 16)][..], &[(DenormFlushToZero, 32)], &[one[0], (DenormFlushToZero, 32)]] {
            assert_eq!(fitted(Independence::NONE, refused), None, "{refused:?}");
            assert_eq!(fitted(Independence::ALL, refused), Some(module(refused)));
        }
        assert_eq!(fitted(Independence::ALL, &[(DenormFlushToZero, 16)]), None);
    }
}
