//! Text as lines of cells.

use anyhow::{Context, Result};

use super::words;

/// In order of precedence: where there are semicolons, a comma is a decimal mark and no separator.
pub const SEPARATORS: [char; 4] = ['\t', ';', '|', ','];

pub struct Line<'a> {
    /// Counted from 1.
    pub number: usize,
    pub text: &'a str,
    /// Trimmed, up to the last that is not empty.
    pub cells: Vec<String>,
    /// How many cells were written, counting the empty ones at the end.
    pub written: usize,
}

pub struct Lines<'a> {
    /// `None` stands for runs of spaces.
    pub separator: Option<char>,
    /// All but the comments.
    pub content: Vec<Line<'a>>,
    /// Each without its `#`.
    pub comments: Vec<Line<'a>>,
}

impl<'a> Lines<'a> {
    pub fn of(text: &'a str) -> Result<Self> {
        // Python's `csv` module ends its lines in `\r\r\n` on Windows.
        let lines = text.split('\n').flat_map(|line| line.trim_end_matches('\r').split('\r'));
        let mut lines = lines.zip(1..).peekable();
        let declared = lines.peek().and_then(|(first, _)| declared_separator(first));
        let lines = lines.skip(usize::from(declared.is_some()));
        let separator = declared.or_else(|| {
            let is_row = |line: &&str| comment(line).is_none() && words::of(line).any(words::starts_as_value);
            let last_row = lines.clone().map(|(line, _)| line).filter(is_row).last().unwrap_or(",");
            SEPARATORS.into_iter().find(|&separator| has_unquoted(last_row.trim(), separator))
        });

        let mut splitter = Splitter::new(separator);
        let mut all = Self { separator, content: Vec::new(), comments: Vec::new() };
        for (text, number) in lines {
            let (list, text) = match comment(text) {
                Some(remark) => (&mut all.comments, remark),
                None => (&mut all.content, text),
            };
            let mut cells = splitter.split(text).with_context(|| format!("line {number}"))?;
            let written = cells.len();
            while cells.pop_if(|cell| cell.is_empty()).is_some() {}
            list.push(Line { number, text, cells, written });
        }
        Ok(all)
    }
}

/// Excel's `sep=;`.
fn declared_separator(line: &str) -> Option<char> {
    let declared = line.trim_matches(['"', ' ']).strip_prefix("sep=")?;
    declared.parse().ok().filter(|separator| SEPARATORS.contains(separator))
}

fn comment(line: &str) -> Option<&str> {
    let first_cell = line.trim_start().split(SEPARATORS).next()?;
    line.trim_start().strip_prefix('#').filter(|_| !words::is_spreadsheet_error(first_cell.trim_end()))
}

fn has_unquoted(line: &str, separator: char) -> bool {
    line.split('"').step_by(2).any(|part| part.contains(separator))
}

/// Splits lines into trimmed cells. One reader serves them all, as a reader is slow to build.
struct Splitter {
    reader: csv::Reader<std::io::Cursor<String>>,
    by_spaces: bool,
}

impl Splitter {
    fn new(separator: Option<char>) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(separator.unwrap_or(' ') as u8);
        Self { reader: builder.from_reader(Default::default()), by_spaces: separator.is_none() }
    }

    fn split(&mut self, line: &str) -> Result<Vec<String>> {
        line.clone_into(self.reader.get_mut().get_mut());
        self.reader.seek_raw(std::io::SeekFrom::Start(0), csv::Position::new())?;
        let record = self.reader.records().next().transpose()?.unwrap_or_default();
        // The reader leaves the quotes on a cell that follows a space.
        let unquoted =
            |cell: &str| cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"')).unwrap_or(cell).into();
        let cells = record.iter().map(str::trim).filter(|cell| !(self.by_spaces && cell.is_empty()));
        Ok(cells.map(unquoted).collect())
    }
}
