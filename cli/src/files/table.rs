//! Tables of numbers, as people and spreadsheets save them.
//!
//! Cells are parted by commas, semicolons, tabs, bars or spaces. Empty rows, `#` comments, and titles above the header
//! are passed over. A cell is text here: the caller reads it, and names the row's line if it cannot.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::scalar;

#[derive(Debug, Default, PartialEq)]
pub struct Table {
    /// The name of each column, or nothing.
    pub header: Vec<String>,
    /// All of one width.
    pub rows: Vec<Row>,
}

#[derive(Debug, PartialEq)]
pub struct Row {
    /// Counted from 1.
    pub line: usize,
    pub cells: Vec<String>,
}

/// In order of precedence: where there are semicolons, a comma is a decimal mark and no separator.
const SEPARATORS: [char; 4] = ['\t', ';', '|', ','];

impl Table {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&super::read_text(path)?).with_context(|| path.display().to_string())
    }

    /// The column with this name, in any letter case.
    pub fn column(&self, name: &str) -> Option<usize> {
        self.header.iter().position(|header| header.eq_ignore_ascii_case(name))
    }

    pub fn parse(text: &str) -> Result<Self> {
        let text = text.replace("\r\n", "\n");
        let lines = text.split(['\n', '\r']).zip(1..).filter(|(line, _)| !is_comment(line));
        let sample = lines.clone().map(|(line, _)| line).filter(|line| starts_with_value(line)).last().unwrap_or(",");
        let separator =
            SEPARATORS.into_iter().find(|&separator| unquoted(sample.trim()).any(|part| part.contains(separator)));
        let mut splitter = Splitter::new(separator);

        let (mut table, mut header_line) = (Self::default(), 0);
        for (text, line) in lines {
            let cells = splitter.split(text).with_context(|| format!("line {line}"))?;
            // Words parted by spaces may be a title with a year in it.
            let telling = if separator.is_some() { &cells[..] } else { &cells[..cells.len().min(1)] };
            let is_heading = table.rows.is_empty()
                && !telling.iter().any(|cell| starts_with_value(cell))
                && !cells.iter().all(|cell| cell.is_empty() || is_missing(cell));
            match () {
                _ if cells.is_empty() => {}
                // Under a header of several names comes a row of units, which is no better a header.
                _ if is_heading && cells.len() > 1 && cells.len() == table.header.len() && line == header_line + 1 => {}
                _ if is_heading => (table.header, header_line) = (cells, line),
                _ => table.rows.push(Row { line, cells }),
            }
        }
        if separator == Some(',') {
            table.check_commas(header_line)?;
        }
        table.squared(separator.is_some())
    }

    /// One name directly above rows such as `1,5` is a title over two columns, or the header of one with decimal commas.
    fn check_commas(&self, header_line: usize) -> Result<()> {
        let is_digits = |cell: &str| cell.bytes().all(|byte| byte.is_ascii_digit());
        let may_be_decimal = |row: &Row| match &row.cells[..] {
            [whole, fraction] => is_digits(whole.trim_start_matches(['-', '+'])) && is_digits(fraction),
            cells => cells.len() == 1,
        };
        if let ([name], Some(first)) = (&self.header[..], self.rows.first())
            && first.line == header_line + 1
            && !name.contains(' ')
            && self.rows.iter().all(may_be_decimal)
            && let Some(Row { line, cells }) = self.rows.iter().find(|row| row.cells.len() == 2)
        {
            bail!(
                "line {line}: `{}` may be two cells, or a decimal comma under the header `{name}`; \
                 name both columns, or use a decimal point",
                cells.join(",")
            );
        }
        Ok(())
    }

    /// Drops the empty columns on the left, and refuses gaps, which would shift the values after them.
    fn squared(mut self, separated: bool) -> Result<Self> {
        let indent = |row: &Row| row.cells.iter().take_while(|cell| cell.is_empty()).count();
        let indent = self.rows.iter().map(indent).min().unwrap_or(0);
        let Some(first) = self.rows.first() else {
            ensure!(self.header.is_empty(), "there are no numbers under `{}`", self.header.join(" "));
            return Ok(self);
        };
        let (first_line, width) = (first.line, first.cells.len());
        match self.header.len() {
            length if length == width => drop(self.header.drain(..indent)),
            length if length > 1 && separated => {
                bail!("line {first_line} has {width} cells, but the header has {length}")
            }
            _ => self.header.clear(),
        }
        if let Some(column) = self.header.iter().position(String::is_empty) {
            bail!("column {} has no name; remove it if it is an index, or else name it", indent + column + 1);
        }
        for Row { line, cells } in &mut self.rows {
            ensure!(cells.len() == width, "line {line} has {} cells, but line {first_line} has {width}", cells.len());
            cells.drain(..indent);
            if let Some(column) = cells.iter().position(String::is_empty) {
                bail!("line {line}: column {} is empty", indent + column + 1);
            }
        }
        Ok(self)
    }
}

/// A spreadsheet writes its errors as `#DIV/0!` and `#N/A`. Those are cells.
fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with('#') && !starts_with_value(line)
}

/// Whether `text` starts as a number or a bracketed list does. A mistyped number is then an error, not a heading.
fn starts_with_value(text: &str) -> bool {
    let is_frame = |c: char| c.is_whitespace() || c == '"' || SEPARATORS.contains(&c);
    let first = text.split(is_frame).find(|word| !word.is_empty()).unwrap_or_default();
    let unsigned = first.trim_start_matches(['-', '+', '\u{2212}', '.', '[', '(', '\'']);
    let is_error = first.starts_with('#') && (first.ends_with(['!', '?']) || first == "#N/A");
    is_error || unsigned.starts_with(char::is_numeric) || scalar::parse(first).is_some()
}

/// A row of these is data that is absent, and neither a header nor its units.
fn is_missing(cell: &str) -> bool {
    ["na", "n/a", "<na>", "null", "none", "nil", "?"].iter().any(|word| cell.eq_ignore_ascii_case(word))
}

fn unquoted(line: &str) -> impl Iterator<Item = &str> {
    line.split('"').step_by(2)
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

    /// The cells up to the last that is not empty.
    fn split(&mut self, line: &str) -> Result<Vec<String>> {
        line.clone_into(self.reader.get_mut().get_mut());
        self.reader.seek_raw(std::io::SeekFrom::Start(0), csv::Position::new())?;
        let record = self.reader.records().next().transpose()?.unwrap_or_default();
        let cells = record.iter().map(|cell| cell.trim().trim_matches('"'));
        let mut cells: Vec<_> = cells.filter(|cell| !(self.by_spaces && cell.is_empty())).map(str::to_owned).collect();
        while cells.pop_if(|cell| cell.is_empty()).is_some() {}
        Ok(cells)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_same_cells() {
        for text in [
            "x,y\n1,2\n-3,4.5",
            "Run of 2024, final\n\nX;Y\r\n1;2\r\n;\r\n-3;4.5\r\n\r\n",
            "# note\nx\ty\r1\t2\r-3\t4.5\r",
            "sep=,\n,\"x\", \"y\",\n,\"1\", 2,\n,-3, \"4.5\",\n",
            "x,y\nm,kg\n1,2\n-3,4.5",
            "x   y\n 1   2\n-3   4.5 \n",
        ] {
            let table = Table::parse(text).unwrap();
            assert_eq!(table.column("y"), Some(1), "{text:?}");
            assert_eq!(table.rows.iter().map(|row| row.cells.join(" ")).collect::<Vec<_>>(), ["1 2", "-3 4.5"]);
        }
    }

    #[test]
    fn gaps_are_refused_with_their_line() {
        let refusal = |text| Table::parse(text).unwrap_err().to_string();
        assert_eq!(refusal("1,2,3\n\n4,,6"), "line 3: column 2 is empty");
        assert_eq!(refusal("1,2,3\n4,5,"), "line 2 has 2 cells, but line 1 has 3");
        assert_eq!(Table::parse("#DIV/0!\n1").unwrap().rows[0].cells, ["#DIV/0!"]);
        assert_eq!(Table::parse("x,y\nNA,NA\n1,2").unwrap().rows[0].cells, ["NA", "NA"]);
        assert!(refusal("x\n1,5\n-2,25").starts_with("line 2: `1,5` may be two cells, or a decimal comma"));
        assert!(refusal(",x\n0,7\n1,8").starts_with("column 1 has no name"));
    }
}
