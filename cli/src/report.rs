//! What the commands print.

use std::io::{self, Write};
use std::process::ExitCode;

use anyspv::{Binding, DeviceInfo, Error};

/// `text` with its control characters escaped, so that a name from a user's file cannot start a line of its own.
pub fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() { line.extend(c.escape_default()) } else { line.push(c) }
    }
    line
}

/// An error with all its context.
pub fn reason(error: &anyhow::Error) -> String {
    one_line(format!("{error:#}").trim_end())
}

/// Whether the only trouble is a feature that the device lacks and we cannot emulate.
pub fn lacks_feature(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Error::Unsupported { missing: Some(_), .. }))
}

pub fn status(success: bool) -> ExitCode {
    if success { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

pub fn binding_name(binding: &Binding) -> String {
    binding.names.first().cloned().unwrap_or_else(|| format!("{}:{}", binding.set, binding.binding))
}

pub fn device_name(info: &DeviceInfo) -> String {
    format!("{}: {}", info.backend, info.name)
}

/// An enum's variant as a lower-case word.
pub fn word(variant: impl std::fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

pub fn json(out: &mut dyn Write, value: &serde_json::Value) -> io::Result<()> {
    writeln!(out, "{value:#}")
}

/// Aligned columns under a header. No rows give nothing.
pub fn table<const N: usize>(
    out: &mut dyn Write,
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let mut lines = vec![header.map(str::to_owned)];
    lines.extend(rows.into_iter().map(|row| row.map(|cell| one_line(&cell))));
    if lines.len() == 1 {
        return Ok(());
    }
    // One long cell may stick out, so that it does not widen every other row.
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count().min(80)).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    for line in &lines {
        let cells: Vec<_> = line.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        writeln!(out, "{}", cells.join("  ").trim_end())?;
    }
    Ok(())
}
