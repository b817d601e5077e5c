//! What a kernel's print means: C's formats, with OpenCL's vectors.
//!
//! A format is the module's text, so it is parsed here and never reaches a host `printf`. Each value is shown by its own
//! type, whatever length the format claims for it. What is no conversion, or has no value, is shown as it stands.

use std::fmt::Write;

use crate::{Number, ScalarType};

/// The most that a width or a precision can be.
const MAX_DIGITS: usize = 256;

/// The words of [`SlotSource::Prints`](crate::SlotSource::Prints). After the header come the records, each the number
/// of its kernel's table of formats, that of its format, and its values.
pub mod log {
    /// How many words of records have been asked for.
    pub const CURSOR: u32 = 0;
    /// How many prints found no room, in two words.
    pub const DROPPED: u32 = 1;
    /// The launcher's number for the table of the kernel that is running.
    pub const TABLE: u32 = 3;
    pub const HEADER: u32 = 4;
    /// A record must start within this many words.
    pub const CAPACITY: u32 = 1 << 18;
    pub const MAX_VALUES: u32 = 256;
    #[cfg(feature = "runtime")]
    pub const WORDS: u32 = HEADER + CAPACITY + 2 + MAX_VALUES;
}

/// One print of a module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Format {
    pub text: String,
    pub arguments: Vec<Argument>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// So many lanes. Each takes one word in the log, or two if it has 64 bits.
    Numbers(ScalarType, u8),
    /// A literal string, which takes none.
    Text(String),
}

#[derive(Default)]
struct Conversion {
    left: bool,
    plus: bool,
    space: bool,
    alternate: bool,
    zeros: bool,
    width: usize,
    precision: Option<usize>,
    /// From `h` or `hh`, since C widens such a value on its way.
    narrowed_to: Option<u32>,
    letter: char,
}

/// Text to show as it is, or a conversion with the text that it came from.
enum Piece<'a> {
    Text(&'a str),
    Conversion(Conversion, &'a str),
}

fn take_number(rest: &mut &str) -> usize {
    let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    *rest = after;
    digits.bytes().fold(0, |number, digit| (number * 10 + usize::from(digit - b'0')).min(MAX_DIGITS))
}

fn take_prefix(rest: &mut &str, prefix: &str) -> bool {
    rest.strip_prefix(prefix).map(|after| *rest = after).is_some()
}

/// Reads what follows a `%`.
fn take_conversion(rest: &mut &str) -> Option<Conversion> {
    let (flags, after) = rest.split_at(rest.bytes().take_while(|byte| b"-+ #0".contains(byte)).count());
    *rest = after;
    let [left, plus, space, alternate, zeros] = ['-', '+', ' ', '#', '0'].map(|flag| flags.contains(flag));
    let width = take_number(rest);
    let precision = take_prefix(rest, ".").then(|| take_number(rest));
    if take_prefix(rest, "v") {
        take_number(rest);
    }
    let lengths = [("hh", Some(8)), ("hl", None), ("h", Some(16)), ("ll", None), ("l", None), ("z", None)];
    let narrowed_to = lengths.into_iter().find(|(length, _)| take_prefix(rest, length)).and_then(|length| length.1);
    let letter = rest.chars().next().filter(|&letter| "diuoxXcspfFeEgGaA".contains(letter))?;
    *rest = &rest[1..];
    Some(Conversion { left, plus, space, alternate, zeros, width, precision, narrowed_to, letter })
}

fn pieces(mut text: &str) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let whole = Some(text).filter(|text| !text.is_empty())?;
        if take_prefix(&mut text, "%%") {
            return Some(Piece::Text("%"));
        }
        let Some(mut rest) = text.strip_prefix('%') else {
            let plain;
            (plain, text) = text.split_at(text.find('%').unwrap_or(text.len()));
            return Some(Piece::Text(plain));
        };
        let conversion = take_conversion(&mut rest);
        text = rest;
        let source = &whole[..whole.len() - rest.len()];
        Some(conversion.map_or(Piece::Text(source), |conversion| Piece::Conversion(conversion, source)))
    })
}

/// How many values a format takes.
#[cfg(feature = "builder")]
pub fn count_values(format: &str) -> usize {
    pieces(format).filter(|piece| matches!(piece, Piece::Conversion(..))).count()
}

impl Format {
    /// The words that its values take in the log.
    pub fn words(&self) -> usize {
        let words = |argument: &Argument| match *argument {
            Argument::Numbers(scalar, lanes) => scalar.size().div_ceil(4) * usize::from(lanes),
            Argument::Text(_) => 0,
        };
        self.arguments.iter().map(words).sum()
    }

    /// The format for a driver's own `printf`: one conversion that fits each lane, and no other.
    pub fn for_driver(&self) -> String {
        let (mut out, mut arguments) = (String::new(), self.arguments.iter());
        let escaped = |text: &str| text.replace('%', "%%").replace('\0', "");
        let mut ends_in_long = false;
        for piece in pieces(&self.text) {
            let after_long = std::mem::take(&mut ends_in_long);
            out += &match piece {
                Piece::Text(text) => escaped(text.strip_prefix('l').filter(|_| after_long).unwrap_or(text)),
                Piece::Conversion(conversion, source) => match arguments.next() {
                    None => escaped(source),
                    Some(Argument::Text(text)) => {
                        let mut shown = String::new();
                        conversion.text(text, &mut shown);
                        escaped(&shown)
                    }
                    Some(&Argument::Numbers(scalar, lanes)) => {
                        ends_in_long = scalar.size() == 8 && source == "%u";
                        vec![conversion.spelled(scalar); lanes.into()].join(",")
                    }
                },
            };
        }
        out
    }

    pub fn render(&self, words: &[u32], out: &mut String) {
        let (mut words, mut arguments) = (words.iter().copied().map(u64::from), self.arguments.iter());
        let mut ends_in_long = false;
        for piece in pieces(&self.text) {
            let after_long = std::mem::take(&mut ends_in_long);
            let (conversion, source) = match piece {
                // Vulkan's own spelling of a 64-bit number is `%ul`.
                Piece::Text(text) => {
                    out.push_str(text.strip_prefix('l').filter(|_| after_long).unwrap_or(text));
                    continue;
                }
                Piece::Conversion(conversion, source) => (conversion, source),
            };
            match arguments.next() {
                None => out.push_str(source),
                Some(Argument::Text(text)) => conversion.text(text, out),
                Some(&Argument::Numbers(scalar, lanes)) => {
                    ends_in_long = scalar.size() == 8 && source == "%u";
                    for lane in 0..lanes {
                        out.push_str(if lane > 0 { "," } else { "" });
                        let low = words.next().unwrap_or(0);
                        let high = if scalar.size() == 8 { words.next().unwrap_or(0) } else { 0 };
                        conversion.number(high << 32 | low, scalar, out);
                    }
                }
            }
        }
    }
}

impl Conversion {
    fn spelled(&self, scalar: ScalarType) -> String {
        let flags = [(self.left, '-'), (self.plus, '+'), (self.space, ' '), (self.alternate, '#'), (self.zeros, '0')];
        let mut text: String = ['%'].into_iter().chain(flags.iter().filter(|it| it.0).map(|it| it.1)).collect();
        text.extend((self.width > 0).then(|| self.width.to_string()));
        text.extend(self.precision.map(|precision| format!(".{precision}")));
        let (letters, otherwise) = if scalar.is_float() { ("fFeEgGaA", 'g') } else { ("diuoxXc", 'd') };
        let letter = if letters.contains(self.letter) { self.letter } else { otherwise };
        text += match self.narrowed_to {
            _ if scalar.is_float() || letter == 'c' => "",
            _ if scalar.size() == 8 => "l",
            Some(8) => "hh",
            Some(_) => "h",
            None => "",
        };
        text.push(letter);
        text
    }

    fn text(&self, text: &str, out: &mut String) {
        self.pad("", &text.chars().take(self.precision.unwrap_or(usize::MAX)).collect::<String>(), false, out);
    }

    fn number(&self, bits: u64, scalar: ScalarType, out: &mut String) {
        let wants_float = "fFeEgGaA".contains(self.letter);
        match Number::from_bits(bits, scalar) {
            Number::Float(value) if wants_float => self.float(value, out),
            Number::Float(value) => Self { letter: 'g', precision: None, ..*self }.float(value, out),
            Number::Int(value) if wants_float => self.float(value as f64, out),
            _ => self.integer(bits, (8 * scalar.size() as u32).min(self.narrowed_to.unwrap_or(64)), out),
        }
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        match (is_negative, self.plus, self.space) {
            (true, ..) => "-",
            (_, true, _) => "+",
            (.., true) => " ",
            _ => "",
        }
    }

    fn integer(&self, bits: u64, width: u32, out: &mut String) {
        let (unsigned, signed) = (bits << (64 - width) >> (64 - width), (bits << (64 - width)) as i64 >> (64 - width));
        let base = |prefix| if self.alternate && unsigned != 0 { prefix } else { "" };
        let (prefix, digits) = match self.letter {
            'c' => return self.pad("", &char::from(bits as u8).to_string(), false, out),
            'd' | 'i' => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
            'o' => (base("0"), format!("{unsigned:o}")),
            'x' => (base("0x"), format!("{unsigned:x}")),
            'X' => (base("0X"), format!("{unsigned:X}")),
            'p' => ("0x", format!("{unsigned:x}")),
            _ => ("", unsigned.to_string()),
        };
        let digits = match self.precision {
            Some(0) if unsigned == 0 => String::new(),
            precision => format!("{digits:0>0$}", precision.unwrap_or(1)),
        };
        self.pad(prefix, &digits, self.zeros && self.precision.is_none(), out);
    }

    fn float(&self, value: f64, out: &mut String) {
        let (magnitude, precision) = (value.abs(), self.precision.unwrap_or(6));
        let mut prefix = self.sign(value.is_sign_negative() && !value.is_nan()).to_owned();
        let mut digits = match self.letter.to_ascii_lowercase() {
            _ if !value.is_finite() => if value.is_nan() { "nan" } else { "inf" }.to_owned(),
            'f' => format!("{magnitude:.precision$}"),
            'e' => exponential(magnitude, precision),
            'g' => general(magnitude, precision.max(1), self.alternate),
            _ => {
                prefix.push_str("0x");
                hexadecimal(magnitude, self.precision)
            }
        };
        if self.alternate && value.is_finite() && !digits.contains('.') {
            let mark = if self.letter.eq_ignore_ascii_case(&'a') { 'p' } else { 'e' };
            digits.insert(digits.find(mark).unwrap_or(digits.len()), '.');
        }
        if self.letter.is_ascii_uppercase() {
            (prefix, digits) = (prefix.to_uppercase(), digits.to_uppercase());
        }
        self.pad(&prefix, &digits, self.zeros && value.is_finite(), out);
    }

    fn pad(&self, prefix: &str, body: &str, with_zeros: bool, out: &mut String) {
        let room = self.width.saturating_sub(prefix.len() + body.chars().count());
        // Writing to a string cannot fail.
        _ = match (self.left, with_zeros) {
            (true, _) => write!(out, "{prefix}{body}{:room$}", ""),
            (_, true) => write!(out, "{prefix}{:0>room$}{body}", ""),
            _ => write!(out, "{:room$}{prefix}{body}", ""),
        };
    }
}

/// The digits, with `precision` of them after the point, and the power of ten.
fn scientific(magnitude: f64, precision: usize) -> (String, i32) {
    let text = format!("{magnitude:.precision$e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (digits.to_owned(), exponent.parse().unwrap_or(0))
}

fn exponential(magnitude: f64, precision: usize) -> String {
    let (digits, exponent) = scientific(magnitude, precision);
    format!("{digits}e{exponent:+03}")
}

fn general(magnitude: f64, significant: usize, keeps_zeros: bool) -> String {
    let (digits, exponent) = scientific(magnitude, significant - 1);
    let (digits, suffix) = match (-4..significant as i32).contains(&exponent) {
        true => (format!("{magnitude:.0$}", (significant as i32 - 1 - exponent) as usize), String::new()),
        false => (digits, format!("e{exponent:+03}")),
    };
    let trims = !keeps_zeros && digits.contains('.');
    format!("{}{suffix}", if trims { digits.trim_end_matches('0').trim_end_matches('.') } else { &digits })
}

fn hexadecimal(magnitude: f64, precision: Option<usize>) -> String {
    const DIGITS: usize = 13;
    let (field, fraction) = (magnitude.to_bits() >> 52, magnitude.to_bits() & ((1 << 52) - 1));
    let exponent = if magnitude == 0.0 { 0 } else { field.max(1) as i64 - 1023 };
    let whole = u64::from(field > 0) << 52 | fraction;
    let needed = DIGITS - (fraction.trailing_zeros() as usize / 4).min(DIGITS);
    let (shown, kept) = (precision.unwrap_or(needed), precision.unwrap_or(needed).min(DIGITS));
    // To the nearest, and to an even digit from halfway.
    let step = 1 << (4 * (DIGITS - kept));
    let (below, rest) = (whole / step, whole % step);
    let rounded = below + u64::from(2 * rest > step || 2 * rest == step && below % 2 == 1);
    let digits = format!("{rounded:00$x}", kept + 1);
    let (first, others) = digits.split_at(1);
    format!("{first}{}{others:0<shown$}p{exponent:+}", if shown > 0 { "." } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(text: &str, scalar: ScalarType, bits: u64) -> String {
        let format = Format { text: text.into(), arguments: vec![Argument::Numbers(scalar, 1)] };
        let mut out = String::new();
        format.render(&[bits as u32, (bits >> 32) as u32][..format.words()], &mut out);
        out
    }

    /// The expected text is glibc's.
    #[test]
    fn numbers_are_shown_as_c_shows_them() {
        for (text, value, expected) in [
            ("%5d|", -42, "  -42|"),
            ("%-5i|", 42, "42   |"),
            ("%+05d", 42, "+0042"),
            ("%8.3d", 7, "     007"),
            ("%.0d", 0, ""),
            ("%u", -1, "4294967295"),
            ("%hhd", 200, "-56"),
            ("%#x", 255, "0xff"),
            ("%#o", 8, "010"),
            ("%c%%", 65, "A%"),
        ] {
            assert_eq!(shown(text, ScalarType::I32, (value as u32).into()), expected, "{text}");
        }
        for (text, value, expected) in [
            ("%f", 1.5, "1.500000"),
            ("%08.2f", -3.14259, "-0003.14"),
            ("%#.0f", 2.5, "2."),
            ("%e", 12345.678, "1.234568e+04"),
            ("%.1E", 1e-300, "1.0E-300"),
            ("%g", 100000.0, "100000"),
            ("%g", 999999.5, "1e+06"),
            ("%g", 0.0001234, "0.0001234"),
            ("%#g", 1.0, "1.00000"),
            ("%g", -0.0, "-0"),
            ("%a", 0.1, "0x1.999999999999ap-4"),
            ("%.1a", 1.96875, "0x2.0p+0"),
            ("%A", -3.0, "-0X1.8P+1"),
            ("%05f", f64::INFINITY, "  inf"),
        ] {
            assert_eq!(shown(text, ScalarType::F64, f64::to_bits(value)), expected, "{text}");
        }
    }

    #[test]
    fn a_driver_gets_only_conversions_that_fit_their_values() {
        let numbers = [(ScalarType::F32, 2), (ScalarType::U64, 1), (ScalarType::U32, 1)];
        let arguments = numbers.map(|(scalar, lanes)| Argument::Numbers(scalar, lanes));
        let arguments = [&arguments[..], &[Argument::Text("5%".into())]].concat();
        let format = Format { text: "%+.1v2f %ul %s %3s %n %d".into(), arguments };
        assert_eq!(format.for_driver(), "%+.1f,%+.1f %lu %d  5%% %%n %%d");
    }

    #[test]
    fn a_wrong_format_is_only_text() {
        assert_eq!(shown("%n %*d %d %s %", ScalarType::U32, 5), "%n %*d 5 %s %");
        assert_eq!(shown("%d", ScalarType::F32, 2.5f32.to_bits().into()), "2.5");
        assert_eq!(shown("%ul.", ScalarType::U64, u64::MAX), "18446744073709551615.");
        assert_eq!(shown("%99999999999999999999d", ScalarType::U32, 5).len(), MAX_DIGITS);
        assert_eq!(shown("%é", ScalarType::U32, 5), "%é");
    }
}
