//! What a cell or a word looks like. Text that fits none of these is refused, never passed over.

use super::lines::SEPARATORS;
use crate::scalar;

/// The words of a line, whatever parts them.
pub fn of(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| c.is_whitespace() || c == '"' || SEPARATORS.contains(&c)).filter(|word| !word.is_empty())
}

/// Whether `text` starts as a number or a bracketed list does. A mistyped number is then an error, not a heading.
pub fn starts_as_value(text: &str) -> bool {
    let unsigned = text.trim_start_matches(['-', '+', '\u{2212}', '.', ',', '[', '(', '\'']);
    unsigned.starts_with(char::is_numeric) || scalar::parse(text).is_some()
}

/// `#DIV/0!` and `#N/A`, in any language: `#NV`, `#¡VALOR!`.
pub fn is_spreadsheet_error(cell: &str) -> bool {
    let mut words = cell.split(' ');
    let first = words.next().unwrap_or_default();
    first.starts_with('#')
        && first.chars().filter(|c| c.is_uppercase()).count() > 1
        && !first.contains(|c: char| c.is_lowercase() || c == ':')
        && words.all(|word| word.starts_with('#') || starts_as_value(word))
}

/// Whether `cell` could name a column: it is a word, and not one that stands for a missing value.
pub fn is_name(cell: &str) -> bool {
    const MISSING: [&str; 24] = [
        "na",
        "nan",
        "nat",
        "nd",
        "nr",
        "nv",
        "ka",
        "null",
        "none",
        "nil",
        "nothing",
        "missing",
        "unknown",
        "undefined",
        "blank",
        "empty",
        "err",
        "error",
        "bdl",
        "lod",
        "loq",
        "tbd",
        "notavailable",
        "notdetected",
    ];
    let letters: String = cell.chars().filter(|c| c.is_alphabetic()).flat_map(char::to_lowercase).collect();
    cell.starts_with(|c: char| c.is_alphabetic() || c == '_') && !starts_as_value(cell) && !MISSING.contains(&&*letters)
}

/// `x` or `x12`, of which no sentence is made.
pub fn is_symbol(word: &str) -> bool {
    word.strip_prefix(char::is_alphabetic).is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_digit()))
}

/// `kg`, `[m/s^2]` or `(°C)`.
pub fn is_unit(cell: &str) -> bool {
    const PREFIXES: [char; 12] = ['p', 'n', 'u', 'µ', 'μ', 'm', 'c', 'd', 'h', 'k', 'M', 'G'];
    const METRIC: [&str; 22] = [
        "m", "g", "s", "A", "K", "mol", "Hz", "N", "Pa", "J", "W", "Wh", "V", "eV", "C", "Ω", "ohm", "l", "L", "B",
        "bar", "rad",
    ];
    const OTHERS: [&str; 24] = [
        "%", "°", "°C", "°F", "deg", "degC", "sec", "min", "h", "d", "in", "ft", "lb", "psi", "rpm", "ppm", "px",
        "count", "unit", "units", "$", "€", "USD", "EUR",
    ];
    let is_factor = |factor: &str| {
        let symbol = factor.trim_end_matches(|c: char| c.is_numeric() || c == '^' || c == '-');
        let unprefixed = symbol.strip_prefix(PREFIXES).unwrap_or(symbol);
        OTHERS.contains(&symbol) || METRIC.contains(&symbol) || METRIC.contains(&unprefixed)
    };
    cell != "N/A" && cell.trim_matches(['[', ']', '(', ')']).split(['/', '*', '·']).all(is_factor)
}

/// `---` or `:---:`, as under the header of a Markdown table.
pub fn is_rule(cell: &str) -> bool {
    let dashes = cell.trim_matches(':');
    cell.len() > 2 && dashes.bytes().all(|byte| byte == b'-')
}

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether `text` is a whole number, if points may part its thousands: `-12` or `1.234`.
pub fn may_be_whole(text: &str) -> bool {
    let mut groups = text.trim_start_matches(['-', '+']).split('.');
    let first = groups.next().unwrap_or_default();
    let leads_thousands = first.len() <= 3 && !first.starts_with('0');
    is_digits(first) && groups.all(|group| leads_thousands && group.len() == 3 && is_digits(group))
}

/// Whether `text` may be one number that has a comma in it: `1,5`, `1.234,5` or `1,5E-03`.
pub fn may_have_decimal_comma(text: &str) -> bool {
    text.split_once(',').is_some_and(|(whole, fraction)| {
        let digits = fraction.split(['e', 'E']).next().unwrap_or_default();
        may_be_whole(whole) && is_digits(digits)
    })
}

/// `1,234.5` or `12,345,678`.
pub fn may_have_thousands_commas(text: &str) -> bool {
    let whole = text.split('.').next().unwrap_or_default();
    whole.contains(',') && !text[whole.len()..].contains(',') && may_be_whole(&whole.replace(',', "."))
}
