//! `anyspv nox`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use anyspv::nox::{DEFAULT_BUDGET, Evaluator, Failure, Noun, Program};
use anyspv::{Feature, Module, Options, Target};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use crate::arguments::Global;
use crate::files::npy::Array;
use crate::files::table::{Header, Table};
use crate::{files, scalar};

/// Rows in the first batch. Batches double while they take less than [`BATCH_TIME`], so that the bar keeps moving.
const FIRST_BATCH: usize = 1 << 12;
const BATCH_TIME: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Nox {
    /// A formula such as "[5 [0 2] [0 6]]", or a file that holds one
    #[arg(value_name = "FORMULA|FILE")]
    formula: String,
    /// One row of parameters, x0 first
    #[arg(long, value_name = "A,B,...", allow_hyphen_values = true, group = "rows")]
    params: Option<String>,
    /// A CSV or .npy file with one column for each parameter, x0 first
    #[arg(long, value_name = "FILE", group = "rows")]
    input: Option<PathBuf>,
    /// What each row may spend before it halts
    #[arg(long, value_name = "N", default_value_t = DEFAULT_BUDGET, value_parser = atom)]
    budget: u64,
    /// Write the kernel as Vulkan 1.1 SPIR-V; a name that ends in .spvasm gets disassembly
    #[arg(long, value_name = "FILE")]
    emit: Option<PathBuf>,
    /// With --emit: compile for this many parameters, and evaluate nothing
    #[arg(long, value_name = "N", group = "rows", requires = "emit")]
    arity: Option<usize>,
    /// Compile as if the target lacked these features, such as int64
    #[arg(long, value_name = "FEATURES", value_delimiter = ',')]
    without: Vec<Feature>,
}

impl Nox {
    pub fn run(&self, global: &Global, out: &mut dyn Write) -> Result<ExitCode> {
        let (formula, columns) = (self.formula()?, self.columns()?);
        let program = Program::compile(&formula, self.arity.unwrap_or(columns.len()))?;
        let options = self.without.iter().fold(Options::new(), |options, &feature| options.without(feature));
        if let Some(path) = &self.emit {
            let code = program.module().legalize(&Target::vulkan_1_1(), &options)?;
            let module = Module::from_words(code.spirv().context("the target gives no SPIR-V")?)?;
            files::write(path, &files::encode_module(&module, &files::extension(path)))?;
        }
        if self.arity.is_none() {
            self.evaluate(&program.load_with(&global.open()?, &options)?, &columns, global.json, out)?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn formula(&self) -> Result<Noun> {
        let path = Path::new(&self.formula);
        let starts_as_noun = self.formula.trim_start().chars().next().is_none_or(|c| c == '[' || c.is_ascii_digit());
        if starts_as_noun && !path.exists() && files::extension(path) != "nox" {
            return Ok(self.formula.parse()?);
        }
        files::read_text(path)?.parse().with_context(|| self.formula.clone())
    }

    fn columns(&self) -> Result<Vec<Vec<u64>>> {
        match (&self.input, self.params.as_deref().map(str::trim)) {
            (Some(path), _) if files::extension(path) == "npy" => {
                array_columns(&Array::read(path)?).with_context(|| path.display().to_string())
            }
            (Some(path), _) => {
                let table = Table::read(path, &|name| parameter_named(name).is_some())?;
                table_columns(&table).with_context(|| path.display().to_string())
            }
            (None, None | Some("")) => Ok(Vec::new()),
            (None, Some(row)) => {
                let column = |(index, text)| Ok(vec![atom(text).with_context(|| format!("--params: x{index}"))?]);
                row.split(',').enumerate().map(column).collect()
            }
        }
    }

    fn evaluate(&self, evaluator: &Evaluator, columns: &[Vec<u64>], json: bool, out: &mut dyn Write) -> Result<()> {
        let total = columns.first().map_or(1, Vec::len);
        let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} rows, {eta} left")?;
        let bar =
            if total > FIRST_BATCH { ProgressBar::new(total as u64).with_style(style) } else { ProgressBar::hidden() };
        let (mut done, mut batch, mut cut) = (0, FIRST_BATCH, 0usize);
        while done < total {
            let (end, started) = (total.min(done + batch), Instant::now());
            let rows = evaluator
                .evaluate(&columns.iter().map(|column| &column[done..end]).collect::<Vec<_>>(), self.budget)?;
            bar.suspend(|| {
                for (row, outcome) in (done..).zip(rows.iter()) {
                    cut += usize::from(outcome == Err(Failure::CutShort));
                    // The driver's limit is one more budget that has run out.
                    let outcome =
                        outcome.map_err(|failure| if failure == Failure::CutShort { Failure::Halt } else { failure });
                    let opening = if row == 0 { "[" } else { "," };
                    match (outcome, json) {
                        (Ok(noun), false) => writeln!(out, "{noun}"),
                        (Err(failure), false) => writeln!(out, "error {failure}"),
                        (Ok(noun), true) => writeln!(out, "{opening}{}", json!({"result": noun.to_string()})),
                        (Err(failure), true) => writeln!(out, "{opening}{}", json!({"error": failure.to_string()})),
                    }?;
                }
                out.flush()
            })?;
            bar.set_position(end as u64);
            (done, batch) = (end, if started.elapsed() < BATCH_TIME { total.min(batch * 2) } else { batch });
        }
        bar.finish_and_clear();
        if json {
            writeln!(out, "{}", if total == 0 { "[]" } else { "]" })?;
        }
        if cut > 0 {
            eprintln!(
                "warning: this driver ends long loops early, so {cut} of {total} rows show Halt whatever their budget; \
                 `--backend cpu` or a GPU can finish them"
            );
        }
        Ok(())
    }
}

/// A number as nox writes it, in hexadecimal, or with the `.0` that a spreadsheet adds.
fn atom(text: &str) -> Result<u64> {
    let text = text.trim();
    // `1.000` may be a thousand, and an exponent usually stands for digits that were lost.
    let whole = text.strip_suffix(".0").or_else(|| text.strip_suffix(".00")).unwrap_or(text);
    match scalar::parse(&whole.replace('_', "")) {
        Some(anyspv::Number::Int(value @ 0..)) => Ok(value as u64),
        _ => bail!("`{text}` is not a whole number from 0 to 2^64 - 1, written out in digits"),
    }
}

/// 3 for `x3`.
fn parameter_named(name: &str) -> Option<usize> {
    name.strip_prefix(['x', 'X'])?.parse().ok()
}

/// The columns that the header names x0, x1 and so on. If it names none, all of them, from the left.
fn parameter_columns(table: &Table) -> Result<Vec<usize>> {
    let Some(Header { line, names }) = &table.header else { return table.all_columns() };
    let mut named: Vec<(usize, usize)> =
        names.iter().enumerate().filter_map(|(column, name)| Some((parameter_named(name)?, column))).collect();
    if named.is_empty() {
        return table.all_columns();
    }
    named.sort_unstable();
    for (expected, &(parameter, _)) in named.iter().enumerate() {
        ensure!(parameter >= expected, "line {line}: several columns are named `x{parameter}`; rename all but one");
        ensure!(
            parameter == expected,
            "line {line}: there is a column `x{parameter}`, but no `x{expected}`; number the parameters from x0"
        );
    }
    Ok(named.into_iter().map(|(_, column)| column).collect())
}

fn table_columns(table: &Table) -> Result<Vec<Vec<u64>>> {
    ensure!(!table.rows.is_empty(), "there are no rows");
    let order = parameter_columns(table)?;
    let mut columns = vec![Vec::with_capacity(table.rows.len()); order.len()];
    for (row, number) in table.rows.iter().zip(1..) {
        for (values, &column) in columns.iter_mut().zip(&order) {
            let value = table.cell(row, column).and_then(atom);
            values.push(value.with_context(|| format!("row {number} (line {}), column {}", row.line, column + 1))?);
        }
    }
    Ok(columns)
}

/// An array of one dimension is one column.
fn array_columns(array: &Array) -> Result<Vec<Vec<u64>>> {
    let width = match array.shape[..] {
        [_] => 1,
        [_, width] => width as usize,
        _ => bail!("the shape is {:?}, but rows of parameters have one or two dimensions", array.shape),
    };
    ensure!((1..=anyspv::limits::FORMULA_DEPTH).contains(&width), "a formula cannot take {width} columns");
    // A float this large may be its neighbour, rounded.
    let exact_below = match array.ty {
        anyspv::ScalarType::F16 => 1 << 11,
        anyspv::ScalarType::F32 => 1 << 24,
        _ => i128::MAX,
    };
    let mut columns = vec![Vec::new(); width];
    for (at, number) in array.numbers().enumerate() {
        let (row, column) = (at / width + 1, at % width);
        let value = scalar::to_integer(number).filter(|value| (0..exact_below).contains(value)).with_context(|| {
            format!("row {row}, column {}: {number} is not an exact whole number from 0 to 2^64 - 1", column + 1)
        })?;
        columns[column].push(value as u64);
    }
    Ok(columns)
}
