//! Finds where a table's titles and header end, and its rows begin.
//!
//! A line that names a column which the caller wants is the header, so all below it must be rows. Without such a line,
//! text above the first number is passed over only where it cannot be a row.

use anyhow::{Result, bail, ensure};

use super::lines::{Line, Lines, SEPARATORS};
use super::words;

#[derive(Debug, PartialEq)]
pub struct Header {
    pub line: usize,
    pub names: Vec<String>,
}

/// What is above the rows.
pub struct Top {
    pub header: Option<Header>,
    /// The position in [`Lines::content`] from which every line is a row, or empty.
    pub end: usize,
    /// Whether a title of one cell touches the first row, and so may be the header of a single column.
    pub title_touches: bool,
}

struct Search<'a> {
    lines: &'a Lines<'a>,
    is_wanted: &'a dyn Fn(&str) -> bool,
}

pub fn find(lines: &Lines, is_wanted: &dyn Fn(&str) -> bool) -> Result<Top> {
    let search = Search { lines, is_wanted };
    if let Some(top) = search.wanted_line() {
        return Ok(top);
    }
    let Some(first_row) = lines.content.iter().position(|line| search.has_value(line)) else {
        if let Some(Line { number, text, .. }) = lines.content.iter().rfind(|line| !line.cells.is_empty()) {
            bail!("line {number}: there are no numbers in or under `{}`", text.trim());
        }
        return Ok(Top { header: None, end: lines.content.len(), title_touches: false });
    };
    match search.comment_header(&lines.content[first_row])? {
        Some(header) if header.names.iter().any(|name| is_wanted(name)) => Ok(search.under(header)),
        commented => {
            let top = search.other_headings(first_row)?;
            Ok(Top { header: top.header.or(commented), ..top })
        }
    }
}

impl Header {
    fn of(line: &Line) -> Self {
        Self { line: line.number, names: line.cells.clone() }
    }
}

impl Search<'_> {
    fn has_value(&self, line: &Line) -> bool {
        // Words parted by spaces may be a title with a year in it.
        let telling = if self.lines.separator.is_some() { line.cells.len() } else { 1 };
        line.cells.iter().take(telling).any(|cell| words::starts_as_value(cell))
    }

    fn wanted_line(&self) -> Option<Top> {
        let content = &self.lines.content;
        let width = content.iter().rfind(|line| !line.cells.is_empty())?.cells.len();
        let is_numbers = |line: &Line| {
            self.has_value(line) && line.cells.iter().all(|cell| cell.is_empty() || words::starts_as_value(cell))
        };
        // Over a single column, spaces part nothing: `values of x` is one heading.
        let is_phrase = |line: &Line| self.lines.separator.is_none() && width == 1 && line.cells.len() > 1;
        let above_numbers = content.iter().take_while(|line| !is_numbers(line));
        let mut naming =
            above_numbers.filter(|line| !is_phrase(line) && line.cells.iter().any(|cell| (self.is_wanted)(cell)));
        // A title may mention the name too.
        let line = naming.clone().find(|line| line.cells.len() == width).or_else(|| naming.by_ref().last())?;
        Some(self.under(Header::of(line)))
    }

    /// The rows start right under `header`, or under its units.
    fn under(&self, header: Header) -> Top {
        let start = self.lines.content.partition_point(|line| line.number <= header.line);
        Top { header: Some(header), end: start + usize::from(self.is_part_of_header(start)), title_touches: false }
    }

    /// Whether the line at `position` is Markdown's rule, or has a unit where the next row has a number.
    fn is_part_of_header(&self, position: usize) -> bool {
        let Some((line, below)) = self.lines.content.get(position..).and_then(<[Line]>::split_first) else {
            return false;
        };
        let Some(row) = below.iter().find(|row| !row.cells.is_empty()) else { return false };
        let is_unit_of_number =
            |(cell, under): (&String, &String)| words::is_unit(cell) && words::starts_as_value(under);
        let has_units = line.cells.iter().zip(&row.cells).any(is_unit_of_number) && !self.has_value(line);
        let is_rule = self.lines.separator == Some('|')
            && !line.cells.is_empty()
            && line.cells.iter().all(|cell| cell.is_empty() || words::is_rule(cell));
        has_units || is_rule
    }

    /// NumPy writes its header as a comment, with whatever separator the user typed.
    fn comment_header(&self, first_row: &Line) -> Result<Option<Header>> {
        let width = first_row.cells.len();
        if width == 1 {
            return Ok(None);
        }
        let mut other = None;
        for comment in self.lines.comments.iter().take_while(|comment| comment.number < first_row.number) {
            if self.lines.separator.is_some()
                && comment.cells.len() == width
                && comment.cells.iter().any(|cell| (self.is_wanted)(cell))
            {
                return Ok(Some(Header::of(comment)));
            }
            // Neither the label nor the units of `columns: x (m), y (m)` are names.
            let (label, text) = comment.text.split_once(':').unwrap_or(("", comment.text));
            let names: Vec<_> = words::of(text).filter(|word| !word.starts_with(['(', '['])).collect();
            if names.len() != width || !names.iter().all(|name| words::is_name(name)) {
                continue;
            }
            let is_list = text.contains(SEPARATORS) || names.iter().all(|name| words::is_symbol(name));
            let header = Header { line: comment.number, names: names.into_iter().map(Into::into).collect() };
            if header.names.iter().any(|name| (self.is_wanted)(name)) {
                ensure!(
                    is_list,
                    "line {}: `#{}` may be a remark, or name the columns; remove its `#` if it names them, or else the line",
                    comment.number,
                    comment.text
                );
                return Ok(Some(header));
            }
            if label.is_empty() && (is_list || self.lines.separator.is_none()) {
                other.get_or_insert(header);
            }
        }
        Ok(other)
    }

    /// Judges the text above `first_row`, none of which names a wanted column.
    fn other_headings(&self, first_row: usize) -> Result<Top> {
        let content = &self.lines.content;
        let width = content[first_row].cells.len();
        let Some(mut position) = content[..first_row].iter().rposition(|line| !line.cells.is_empty()) else {
            // Blank lines before a table are no rows, but `""` is one.
            let end = content.iter().take_while(|line| line.text.trim().is_empty()).count();
            return Ok(Top { header: None, end, title_touches: false });
        };
        let end = position + 1;
        let line_above = |position: usize| content[..position].last().filter(|line| !line.cells.is_empty());
        if line_above(position).is_some() && self.is_part_of_header(position) {
            position -= 1;
        }
        let (heading, touches) = (&content[position], end == first_row);
        let may_be_row = |line: &Line| {
            let Line { number, text, .. } = line;
            format!(
                "line {number}: `{}` is not a number; correct it, or put `#` before it if it is a heading",
                text.trim()
            )
        };

        let has_row_of_numbers = words::of(heading.text).filter(|word| words::starts_as_value(word)).count() >= width;
        let is_header = width == 1 && self.lines.separator.is_none() || heading.cells.len() == width;
        ensure!(!(touches && has_row_of_numbers && (width == 1 || !is_header)), may_be_row(heading));
        if is_header {
            let names = if width == 1 { vec![heading.cells.join(" ")] } else { heading.cells.clone() };
            ensure!(names.iter().all(|name| name.is_empty() || words::is_name(name)), may_be_row(heading));
            // Of two such lines, the upper may be the header and the lower a row of words.
            let is_second = line_above(position).is_some_and(|line| width == 1 || line.cells.len() == width);
            ensure!(!is_second, may_be_row(heading));
            return Ok(Top { header: Some(Header { line: heading.number, names }), end, title_touches: false });
        }

        let is_header_of_other_width = match self.lines.separator {
            Some(_) => heading.cells.len() > 1,
            // R and pandas print a label before each row, and no name above it.
            None => touches && heading.cells.len() + 1 == width,
        };
        if is_header_of_other_width {
            return Ok(Top { header: Some(Header::of(heading)), end, title_touches: false });
        }
        // A spreadsheet pads a title to the table's width, as it does a row whose other cells are empty.
        let is_padded = self.lines.separator.is_some() && heading.written >= width;
        ensure!(!is_padded || words::is_name(&heading.cells[0]), may_be_row(heading));
        Ok(Top { header: None, end, title_touches: touches && !is_padded })
    }
}
