//! Results, their targets, and how both are printed and saved.

use std::fmt;

use anyhow::Result;
use serde_json::{Value, json};

use crate::rows::targets::{Bound, TARGETS, Target};

/// One kind of work.
#[derive(Clone, Copy)]
pub struct Row {
    pub name: &'static str,
    pub unit: Unit,
}

/// A unit, with how many base units make one.
#[derive(Clone, Copy)]
pub enum Unit {
    /// Work done per second.
    Rate(&'static str, f64),
    /// Seconds or bytes spent.
    Cost(&'static str, f64),
}

/// The error of a peer or tool that this machine lacks. Any other error is a failure.
#[derive(Clone, Debug)]
pub struct Absent(pub String);

impl fmt::Display for Absent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "needs {}", self.0)
    }
}

impl std::error::Error for Absent {}

pub struct Entry {
    pub row: String,
    pub peer: String,
    pub unit: String,
    pub higher_is_better: bool,
    /// The first quartile, the median and the third.
    pub quartiles: [f64; 3],
}

#[derive(Default)]
pub struct Report {
    pub machine: String,
    sizes: String,
    pub entries: Vec<Entry>,
    absent: Vec<String>,
    pub failures: Vec<String>,
}

impl Report {
    pub fn new(machine: String, sizes: String) -> Self {
        Self { machine, sizes, ..Self::default() }
    }

    /// Adds samples of what `work` cost a peer, or the reason why there are none.
    pub fn add(&mut self, row: Row, peer: &str, work: f64, samples: Result<Vec<f64>>) {
        let mut values = match samples {
            Ok(samples) => samples,
            Err(error) => return self.add_error(&format!("{}, {peer}", row.name), peer, &error),
        };
        for value in &mut values {
            *value = match row.unit {
                Unit::Rate(_, scale) => work / *value / scale,
                Unit::Cost(_, scale) => *value / scale,
            };
        }
        values.sort_by(f64::total_cmp);
        let quartiles = [1, 2, 3].map(|quarter| values[values.len() * quarter / 4]);
        let (Unit::Rate(unit, _) | Unit::Cost(unit, _)) = row.unit;
        eprintln!("{}, {peer}: {} {unit}", row.name, Figure(quartiles[1]));
        let higher_is_better = matches!(row.unit, Unit::Rate(..));
        self.entries.push(Entry {
            row: row.name.into(),
            peer: peer.into(),
            unit: unit.into(),
            higher_is_better,
            quartiles,
        });
    }

    pub fn add_error(&mut self, subject: &str, peer: &str, error: &anyhow::Error) {
        match error.downcast_ref::<Absent>().map(|absent| format!("{peer} {absent}")) {
            Some(note) if self.absent.contains(&note) => {}
            Some(note) => self.absent.push(note),
            None => self.failures.push(format!("{subject}: {error:#}")),
        }
    }

    /// The entries, in runs that share a row.
    pub fn rows(&self) -> Vec<Vec<&Entry>> {
        let mut rows: Vec<Vec<&Entry>> = Vec::new();
        for entry in &self.entries {
            match rows.iter_mut().find(|row| row[0].row == entry.row) {
                Some(row) => row.push(entry),
                None => rows.push(vec![entry]),
            }
        }
        rows
    }

    pub fn median(&self, row: Row, peer: &str) -> Option<f64> {
        self.entries.iter().find(|entry| entry.row == row.name && entry.peer == peer).map(|entry| entry.quartiles[1])
    }

    fn ratio(&self, Target { of, to, .. }: &Target) -> Option<f64> {
        Some(self.median(of.0, of.1)? / self.median(to.0, to.1)?)
    }

    pub fn to_json(&self) -> String {
        let entry = |entry: &Entry| {
            let Entry { row, peer, unit, higher_is_better, quartiles: [low, median, high] } = entry;
            json!({
                "row": row, "peer": peer, "unit": unit, "higher_is_better": higher_is_better,
                "first_quartile": low, "median": median, "third_quartile": high,
            })
        };
        let results: Vec<_> = self.entries.iter().map(entry).collect();
        let Self { machine, sizes, absent, failures, .. } = self;
        format!(
            "{:#}\n",
            json!({ "machine": machine, "sizes": sizes, "results": results, "absent": absent, "failures": failures })
        )
    }

    pub fn from_json(text: &str) -> Option<Self> {
        let json: Value = serde_json::from_str(text).ok()?;
        let text = |value: &Value| value.as_str().map(String::from);
        let texts = |key: &str| json[key].as_array()?.iter().map(text).collect::<Option<Vec<_>>>();
        let entry = |it: &Value| {
            Some(Entry {
                row: text(&it["row"])?,
                peer: text(&it["peer"])?,
                unit: text(&it["unit"])?,
                higher_is_better: it["higher_is_better"].as_bool()?,
                quartiles: [it["first_quartile"].as_f64()?, it["median"].as_f64()?, it["third_quartile"].as_f64()?],
            })
        };
        Some(Self {
            machine: text(&json["machine"])?,
            sizes: text(&json["sizes"])?,
            entries: json["results"].as_array()?.iter().map(entry).collect::<Option<_>>()?,
            absent: texts("absent")?,
            failures: texts("failures")?,
        })
    }
}

/// A number with at least three significant digits.
pub struct Figure(pub f64);

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = if self.0 > 0.0 { (2.0 - self.0.log10().floor()).max(0.0) as usize } else { 0 };
        write!(f, "{:.decimals$}", self.0)
    }
}

/// Markdown.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}. {}.\n\n| Work | Who | Median | Quartiles |\n|---|---|--:|--:|", self.machine, self.sizes)?;
        for (index, entry) in self.rows().iter().flat_map(|row| row.iter().enumerate()) {
            let [low, median, high] = entry.quartiles.map(Figure);
            let row = if index == 0 { &entry.row } else { "" };
            writeln!(f, "| {row} | {} | {median} {} | {low} to {high} |", entry.peer, entry.unit)?;
        }
        writeln!(f, "\n| Work | Ratio | Measured | Target | Met |\n|---|---|--:|--:|---|")?;
        for (target, ratio) in TARGETS.iter().filter_map(|target| Some((target, self.ratio(target)?))) {
            let (sign, bound, met) = match target.bound {
                Bound::AtLeast(bound) => ('≥', bound, ratio >= bound),
                Bound::AtMost(bound) => ('≤', bound, ratio <= bound),
            };
            let ((row, peer), (base_row, base)) = (target.of, target.to);
            let base = if peer == base { base_row.name } else { base };
            let met = if met { "yes" } else { "**no**" };
            writeln!(f, "| {} | {peer} ÷ {base} | {} | {sign} {bound} | {met} |", row.name, Figure(ratio))?;
        }
        for (heading, notes) in [("Left out", &self.absent), ("Failed", &self.failures)] {
            if !notes.is_empty() {
                writeln!(f, "\n{heading}:\n- {}", notes.join("\n- "))?;
            }
        }
        Ok(())
    }
}
