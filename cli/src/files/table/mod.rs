//! Tables of numbers, as people, spreadsheets, NumPy, pandas and R save them.
//!
//! What has two readings is refused, with its line and the way out. A cell is text here: the caller reads it, and
//! names the row's line if it cannot.

mod header;
mod lines;
mod words;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

pub use header::Header;
use lines::{Line, Lines};

use crate::limits;

#[derive(Debug)]
pub struct Table {
    pub header: Option<Header>,
    /// Each has a cell, which may be empty, for each of `columns` and for the empty ones on their left.
    pub rows: Vec<Row>,
    columns: std::ops::Range<usize>,
    /// The first row, if every row may as well be one number with a comma in it.
    comma_doubt: Option<(usize, String)>,
    /// A cell with a decimal comma, beside which a point may part thousands.
    decimal_comma: Option<String>,
}

#[derive(Debug)]
pub struct Row {
    /// Counted from 1.
    pub line: usize,
    cells: Vec<String>,
}

impl Table {
    /// `is_wanted` tells the names of the columns that the caller would take.
    pub fn read(path: &Path, is_wanted: &dyn Fn(&str) -> bool) -> Result<Self> {
        let bytes = super::read(path, limits::TEXT_BYTES)?;
        if let Some(format) = super::foreign::Format::of(path, &bytes) {
            bail!("{} {format}", path.display());
        }
        Self::parse(&super::decode(&bytes), is_wanted).with_context(|| path.display().to_string())
    }

    fn parse(text: &str, is_wanted: &dyn Fn(&str) -> bool) -> Result<Self> {
        let mut lines = Lines::of(text)?;
        let top = header::find(&lines, is_wanted)?;
        let mut body = lines.content.split_off(top.end);
        while body.pop_if(|line| line.cells.is_empty() && !line.text.contains('"')).is_some() {}

        let filled = || body.iter().filter(|line| !line.cells.is_empty());
        let first = filled().next();
        if let (Some(Header { line, names }), None) = (&top.header, first) {
            bail!("line {line}: there are no numbers under `{}`", names.join(" "));
        }
        let names = top.header.as_ref().map(|header| &header.names);
        let widest = names.or(first.map(|line| &line.cells));
        let indent = |cells: &Vec<String>| cells.iter().take_while(|cell| cell.is_empty()).count();
        let start = filled().map(|line| &line.cells).chain(names).map(indent).min().unwrap_or(0);
        let columns = start..widest.map_or(0, Vec::len);

        let may_be_one_number = |line: &Line| {
            let text = line.text.trim();
            words::may_have_decimal_comma(text) || words::may_have_thousands_commas(text) || !text.contains(',')
        };
        let comma_doubt = filled()
            .find(|line| line.cells.len() > 1)
            .filter(|_| lines.separator == Some(',') && names.is_none_or(|names| names.len() == 1))
            .filter(|_| filled().all(may_be_one_number))
            .map(|line| (line.number, line.text.trim().to_owned()));
        let decimal_comma = filled().flat_map(|line| &line.cells).find(|cell| words::may_have_decimal_comma(cell));
        let decimal_comma = decimal_comma.filter(|_| lines.separator != Some(',')).cloned();
        let mut table = Self { header: top.header, rows: Vec::new(), columns, comma_doubt, decimal_comma };
        if top.title_touches || table.header.is_some() {
            table.check_commas()?;
        }
        for line in body {
            table.add_row(line)?;
        }
        table.check_numbered_header()?;
        table.check_total()?;
        Ok(table)
    }

    fn add_row(&mut self, Line { number, mut cells, written, .. }: Line) -> Result<()> {
        let (count, width) = (cells.len(), self.columns.end);
        if count == 0 {
            ensure!(
                self.columns.len() > 1,
                "line {number} is empty, which in a single column may be a missing value; \
                 write the value or `nan` there, or delete the line"
            );
            return Ok(());
        }
        if count > width || written < width {
            match (&self.header, self.rows.first()) {
                (None, Some(first)) => bail!(
                    "line {number} has {count} cells, but line {} has {width}; give every row the same number",
                    first.line
                ),
                (header, _) => bail!(
                    "line {number} has {count} cells, but the header on line {} has {width}; \
                     give each column one name, or put `#` before a title",
                    header.as_ref().map_or(number, |header| header.line)
                ),
            }
        }
        cells.resize(width, String::new());
        self.rows.push(Row { line: number, cells });
        Ok(())
    }

    /// pandas heads columns that have no names `0`, `1` and so on, and writes every float with a point or an exponent.
    fn check_numbered_header(&self) -> Result<()> {
        let (None, [first, rest @ ..]) = (&self.header, &self.rows[..]) else { return Ok(()) };
        let counts_up = first.cells.iter().enumerate().all(|(index, cell)| *cell == index.to_string());
        let is_float = |cell: &String| cell.contains(['.', 'e', 'n']);
        ensure!(
            !(counts_up && !rest.is_empty() && rest.iter().flat_map(|row| &row.cells).all(is_float)),
            "line {}: `{}` may be values, or the header that pandas gives to columns without names; \
             write `0.0` for a value, or save with `header=False`",
            first.line,
            first.cells.join(",")
        );
        Ok(())
    }

    /// Where only some columns are read, nothing else would show that the last row sums up the others.
    fn check_total(&self) -> Result<()> {
        let (Some(_), [rest @ .., last]) = (&self.header, &self.rows[..]) else { return Ok(()) };
        let label = &last.cells[self.columns.start];
        let ends_numbers = !words::starts_as_value(label)
            && rest.iter().all(|row| words::starts_as_value(&row.cells[self.columns.start]));
        let is_total = ["total", "grand total", "sum"].iter().any(|word| label.eq_ignore_ascii_case(word));
        ensure!(
            !(self.columns.len() > 1 && !rest.is_empty() && (ends_numbers || is_total)),
            "line {} starts with `{label}`, unlike the rows above, and may be their total; correct it or delete it",
            last.line
        );
        Ok(())
    }

    /// Refuses a table such as `1,5` over `2,25`, which a spreadsheet in much of the world saves for a single column.
    pub fn check_commas(&self) -> Result<()> {
        let Some((line, text)) = &self.comma_doubt else { return Ok(()) };
        bail!(
            "line {line}: `{text}` may be several cells, or one number with a comma in it; \
             write numbers with a decimal point and no comma, or put a space after each comma that parts cells"
        )
    }

    /// The column with this name, or else with this name in another letter case.
    pub fn column(&self, name: &str) -> Result<Option<usize>> {
        let Some(Header { line, names }) = &self.header else { return Ok(None) };
        let has_exact = names.iter().any(|other| other == name);
        let matches = |other: &String| if has_exact { other == name } else { other.eq_ignore_ascii_case(name) };
        let mut found = names.iter().enumerate().filter(|(_, other)| matches(other)).map(|(column, _)| column);
        let column = found.next();
        ensure!(found.next().is_none(), "line {line}: several columns are named `{name}`; rename all but one");
        Ok(column)
    }

    /// Every column, for a caller that takes them by position.
    pub fn all_columns(&self) -> Result<Vec<usize>> {
        if let Some(Header { line, names }) = &self.header
            && let Some(column) = self.columns.clone().find(|&column| names[column].is_empty())
        {
            bail!("line {line}: column {} has no name; remove it if it is an index, or else name it", column + 1);
        }
        Ok(self.columns.clone().collect())
    }

    /// How many columns there are.
    pub fn width(&self) -> usize {
        self.columns.len()
    }

    /// A cell that is to be read as a number.
    pub fn cell<'a>(&self, row: &'a Row, column: usize) -> Result<&'a str> {
        let cell = &row.cells[column];
        ensure!(!cell.is_empty(), "column {} is empty; write its value, or delete the row", column + 1);
        if let Some(other) = &self.decimal_comma {
            ensure!(
                !(cell.contains('.') && words::may_be_whole(cell)),
                "`{cell}` may count thousands, as the table also has `{other}`; \
                 write every number with a decimal point, and nothing between thousands"
            );
        }
        Ok(cell)
    }
}
