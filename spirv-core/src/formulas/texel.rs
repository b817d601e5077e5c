//! Between the bits of a texel and its four channels. This is the definition of every format.
//!
//! Decoding takes the format as values, so that one code serves a format that is known only when it runs. A known one
//! is constants, and all that it does not need folds away.

use super::{Emitter, Expr};
use crate::ir::{Alu, Math, Op, Scalar, Type};
use crate::{Encoding, Format};

/// A format, as values.
#[derive(Clone, Copy)]
pub struct Description<'e> {
    /// The bits of each channel, in a byte each.
    pub bits: Expr<'e>,
    pub encoding: Expr<'e>,
    pub is_bgra: Expr<'e>,
    pub bytes: Expr<'e>,
}

impl<'e> Description<'e> {
    pub fn is(self, encoding: Encoding) -> Expr<'e> {
        self.encoding.eq(encoding as u32)
    }

    fn widths(self) -> [Expr<'e>; 4] {
        [0u32, 8, 16, 24].map(|shift| (self.bits >> shift) & 0xff)
    }

    /// `texel` with 0 in the colours that the format lacks, and 1 if it lacks alpha.
    pub fn complete(self, texel: Expr<'e>) -> Expr<'e> {
        let one = if texel.scalar().is_float() { 1f32.to_bits() } else { 1 };
        let channels = texel.lanes().zip(self.widths()).zip([0, 0, 0, one]);
        let channels: Vec<_> =
            channels.map(|((channel, width), default)| channel.unless(width.eq(0), default)).collect();
        texel.emitter.vector(&channels)
    }
}

/// The four channels, as floats or else as integers. `word` gives the texel's 32 bits with an index.
pub fn decode<'e>(format: Description<'e>, scalar: Scalar, word: impl Fn(Expr<'e>) -> Expr<'e>) -> Expr<'e> {
    let (e, widths) = (format.bits.emitter, format.widths());
    let mut end = widths[0].like(0);
    let fields = widths.map(|width| {
        let start = end.unless(width.eq(0), 0);
        end = end + width;
        word(start >> 5) >> (start & 31)
    });
    let widths = e.vector(&widths);
    let spare = widths.like(32) - widths.max(2);
    let raised = e.vector(&fields) << spare;
    let (unsigned, signed, greatest) = (|| raised >> spare, || raised.sar(spare), widths.like(u32::MAX) >> spare);

    let channels = if scalar.is_float() {
        let fraction = |code: Expr<'e>, greatest: Expr<'e>| {
            let [code_value, full] = [code, greatest].map(|it| it.convert(Alu::ConvertSToF, Scalar::F32));
            // A device's division need not be exact, but the ends of the range must be.
            (code_value / full).unless(code.eq(greatest), 1.0)
        };
        let unorm = || {
            let value = fraction(unsigned(), greatest);
            e.either(format.is(Encoding::Srgb), || colours(value, from_srgb), || value)
        };
        let snorm = || {
            let (code, greatest) = (signed(), greatest >> 1);
            fraction(code, greatest).unless(code.slt(greatest.like(1) - greatest), -1.0)
        };
        let float = || {
            let whole = || unsigned().bitcast(Type::Data(Scalar::F32, 4));
            e.either(widths.lane(0).eq(32), whole, || small_floats(unsigned(), widths))
        };
        e.either(format.is(Encoding::Float), float, || e.either(format.is(Encoding::Snorm), snorm, unorm))
    } else {
        e.either(format.is(Encoding::Sint), signed, unsigned)
    };
    let [first, second, third, alpha] = [0, 1, 2, 3].map(|lane| channels.lane(lane));
    let swapped = format.is_bgra.ne(0);
    format.complete(e.vector(&[swapped.select(third, first), second, swapped.select(first, third), alpha]))
}

/// Floats of 16, 11 or 10 bits. All have the same five bits of exponent.
fn small_floats<'e>(fields: Expr<'e>, widths: Expr<'e>) -> Expr<'e> {
    let halves = fields << (widths.like(15) - widths.min(15));
    let unpack =
        |half| fields.emitter.emit(Op::Math(Math::UnpackHalf2x16), Type::Data(Scalar::F32, 2), &[half]).lane(0);
    fields.emitter.vector(&halves.lanes().map(unpack).collect::<Vec<_>>())
}

/// Applies a transfer function to all channels but alpha.
fn colours<'e>(texel: Expr<'e>, transfer: fn(Expr<'e>) -> Expr<'e>) -> Expr<'e> {
    let changed = transfer(texel);
    texel.emitter.vector(&[changed.lane(0), changed.lane(1), changed.lane(2), texel.lane(3)])
}

fn from_srgb(x: Expr) -> Expr {
    let curved = ((x + 0.055) / 1.055).math_with(Math::Pow, 2.4);
    curved.unless(x.le(0.04045), x / 12.92).unless(x.eq(1.0), 1.0)
}

fn to_srgb(x: Expr) -> Expr {
    let curved = x.math_with(Math::Pow, 1.0 / 2.4) * 1.055 - 0.055;
    curved.unless(x.le(0.0031308), x * 12.92)
}

/// Integers clamped to what the format's channels hold.
pub fn saturate<'e>(format: Format, texel: Expr<'e>) -> Expr<'e> {
    let greatest = |bits: u32| u64::from(u32::MAX >> (32 - bits));
    let per_channel = |of_bits: &dyn Fn(u32) -> u64| {
        let limits = format.channel_bits().map(|bits| of_bits(if bits == 0 { 32 } else { bits.into() }));
        texel.emitter.build(|b| b.program.intern(Type::Data(Scalar::I32, 4), limits))
    };
    match format.encoding() {
        _ if format.channel_bits()[0] == 32 => texel,
        Encoding::Uint => texel.min(per_channel(&greatest)),
        Encoding::Sint => {
            texel.smin(per_channel(&|bits| greatest(bits) >> 1)).smax(per_channel(&|bits| !(greatest(bits) >> 1)))
        }
        _ => texel,
    }
}

/// The words of a texel. If it has fewer than four bytes, they are the lowest of the one word.
pub fn encode<'e>(format: Format, texel: Expr<'e>) -> Vec<Expr<'e>> {
    let e = texel.emitter;
    let unit = |x: Expr<'e>| x.math_with(Math::NMax, 0.0).min(1.0);
    let texel = match format.encoding() {
        Encoding::Unorm => unit(texel),
        Encoding::Srgb => colours(unit(texel), to_srgb),
        Encoding::Snorm => texel.unless(texel.is_nan(), 0.0).max(-1.0).min(1.0),
        Encoding::Uint | Encoding::Sint | Encoding::Float => saturate(format, texel),
    };
    let mut words = vec![e.constant(Type::I32, 0); format.bytes().div_ceil(4) as usize];
    let mut start = 0;
    let order = if format.is_bgra() { [2, 1, 0, 3] } else { [0, 1, 2, 3] };
    for (lane, bits) in order.into_iter().zip(format.channel_bits().map(u32::from)).filter(|pair| pair.1 > 0) {
        let (channel, mask) = (texel.lane(lane), u32::MAX >> (32 - bits));
        let code =
            |scale: u32| (channel * f64::from(scale)).math(Math::RoundEven).convert(Alu::ConvertFToS, Scalar::I32);
        let field = match format.encoding() {
            Encoding::Unorm | Encoding::Srgb => code(mask),
            Encoding::Snorm => code(mask >> 1) & mask,
            Encoding::Uint => channel,
            Encoding::Sint => channel & mask,
            Encoding::Float if bits == 32 => channel.bits(),
            Encoding::Float if bits == 16 => half(e, channel),
            Encoding::Float => unsigned_float(channel, bits),
        };
        words[start as usize / 32] = words[start as usize / 32] | (field << (start % 32));
        start += bits;
    }
    words
}

fn half<'e>(e: Emitter<'e>, x: Expr<'e>) -> Expr<'e> {
    e.emit(Op::Math(Math::PackHalf2x16), Type::I32, &[e.vector(&[x, x.like(0.0)])])
}

/// A float of 11 or 10 bits. What is negative becomes 0, and what is finite stays so.
fn unsigned_float(x: Expr, bits: u32) -> Expr {
    let (fraction, dropped) = (bits - 5, 15 - bits);
    let greatest = 65536.0 - f64::from(32768 >> fraction);
    let half = half(x.emitter, x.math_with(Math::NMax, 0.0).min(greatest)) & 0x7fff;
    let rounded = (half + ((1u32 << (dropped - 1)) - 1) + ((half >> dropped) & 1)) >> dropped;
    rounded.unless(x.bits().eq(f32::INFINITY.to_bits()), 31u32 << fraction).unless(x.is_nan(), (1u32 << bits) - 1)
}
