//! From text to a validated module of naga's.

use naga::Span;
use naga::valid::ModuleInfo;

use super::attributes::{Attributes, Probes};
use super::lexer::{tokens, unused_prefix};
use super::nesting::Nesting;
use super::outline::{PIECE_TOKENS, Rewritten, outline};
use super::validate;
use crate::{Error, Result, limits, stack};

/// Extensions that we have and naga's parser rejects, each with one that it takes and that changes nothing.
const STAND_INS: [(&str, &str); 3] = [
    ("subgroups", "f16"),
    ("unrestricted_pointer_parameters", "pointer_composite_access"),
    ("uniform_buffer_standard_layout", "pointer_composite_access"),
];

/// A valid WGSL module.
pub struct Wgsl {
    source: Text,
    pub(super) module: naga::Module,
    pub(super) info: ModuleInfo,
    pub(super) attributes: Attributes,
    /// Starts each name that is not the source's own.
    prefix: String,
    drop_stack_bytes: usize,
}

impl Wgsl {
    pub fn parse(source: &str) -> Result<Self> {
        Error::check_limit("the module's size in bytes", source.len(), limits::MODULE_BYTES)?;
        let mut source = Text::new(source.strip_prefix('\u{feff}').unwrap_or(source));
        let nesting = Nesting::of(&source.text)?;
        stack::with_room(nesting.stack_to_parse(), || {
            let (text, prefix) = (replace_extensions(&source.text), unused_prefix(&source.text));
            let probes = Probes::find(&text, &prefix);
            let appended = probes.declarations();
            let outlined = outline(&text, &prefix, PIECE_TOKENS).and_then(|rewritten| {
                let parsed = parse_and_validate(&rewritten.text, &appended).ok()?;
                source.rewritten = Some(rewritten);
                Some(parsed)
            });
            let parsed = outlined.map_or_else(|| parse_and_validate(&text, &appended), Ok);
            let (module, info) = parsed.map_err(|(span, reason)| source.error(span, reason))?;
            if module.entry_points.is_empty() {
                return Err(Error::unsupported(
                    "WGSL with no entry point",
                    "mark a function with `@compute`, `@vertex` or `@fragment`",
                    None,
                ));
            }
            let attributes = probes.evaluate(&module);
            Ok(Self { source, module, info, attributes, prefix, drop_stack_bytes: nesting.stack_to_drop() })
        })
    }

    /// Whether `function` is a piece that was cut from its caller.
    pub(super) fn is_piece(&self, function: &naga::Function) -> bool {
        function.name.as_ref().is_some_and(|name| name.starts_with(&self.prefix))
    }

    pub fn text(&self) -> &str {
        &self.source.text
    }

    /// The names of the entry points that can be read, each with its stage.
    pub fn entry_points(&self) -> impl Iterator<Item = (&str, crate::Stage)> {
        let all = self.module.entry_points.iter();
        all.filter_map(|entry| Some((entry.name.as_str(), super::stage::stage_of(entry)?)))
    }

    /// The line on which `span` starts, counted from 1.
    pub(super) fn line(&self, span: Span) -> Option<u32> {
        self.source.offset(span).map(|offset| self.source.line(offset) as u32)
    }

    pub(super) fn error(&self, span: Span, reason: String) -> Error {
        self.source.error(span, reason)
    }
}

impl Drop for Wgsl {
    /// Dropping naga's statements recurses as deeply as they nest.
    fn drop(&mut self) {
        let module = std::mem::take(&mut self.module);
        stacker::maybe_grow(self.drop_stack_bytes, self.drop_stack_bytes, || drop(module));
    }
}

impl std::fmt::Debug for Wgsl {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Wgsl").field(&self.source.text).finish()
    }
}

/// The source, and where its lines start. naga finds a line by counting from the top, each time.
struct Text {
    text: String,
    line_starts: Vec<usize>,
    /// What naga parsed, if it was not the source.
    rewritten: Option<Rewritten>,
}

impl Text {
    fn new(text: &str) -> Self {
        let line_starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Self { text: text.to_owned(), line_starts, rewritten: None }
    }

    /// The byte of the source at which `span` starts.
    fn offset(&self, span: Span) -> Option<usize> {
        let start = span.to_range()?.start;
        Some(self.rewritten.as_ref().map_or(start, |text| text.source_offset(start)).min(self.text.len()))
    }

    fn line(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset)
    }

    fn error(&self, span: Span, reason: String) -> Error {
        let offset = self.offset(span).unwrap_or(0);
        let line = self.line(offset);
        Error::Source { line, column: offset - self.line_starts[line - 1] + 1, reason }
    }
}

fn parse_and_validate(text: &str, appended: &str) -> Result<(naga::Module, ModuleInfo), (Span, String)> {
    let module = naga::front::wgsl::parse_str(&[text, appended].concat()).map_err(|error| {
        // An error at the end of the text must not be blamed on what was appended.
        let own = (!appended.is_empty()).then(|| naga::front::wgsl::parse_str(text).err());
        let error = own.flatten().unwrap_or(error);
        (error.labels().next().map_or(Span::UNDEFINED, |(span, _)| span), causes(&error))
    })?;
    let info = validate::validate(&module)?;
    Ok((module, info))
}

/// Puts the [`STAND_INS`] into the directives, padded so that every position stays.
fn replace_extensions(source: &str) -> String {
    let (mut text, mut in_directive) = (source.to_owned(), false);
    for token in tokens(source) {
        match token.text {
            "enable" | "requires" | "diagnostic" => in_directive = true,
            ";" => in_directive = false,
            _ if !in_directive => break,
            word => {
                if let Some((_, stand_in)) = STAND_INS.iter().find(|(name, _)| *name == word) {
                    let width = word.len();
                    text.replace_range(token.start..token.start + width, &format!("{stand_in:width$}"));
                }
            }
        }
    }
    text
}

/// An error and its sources, in one line.
pub(super) fn causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
