//! AmberScript: `RUN`, `COPY`, `EXPECT` and `REPEAT`.

use anyhow::{Result, bail, ensure};

use super::{COMPUTE_ONLY, Parser};
use crate::amber::script::{Action, Command, Comparator, Metric, Pixels, Values};
use crate::amber::words;
use crate::scalar;

impl Parser<'_> {
    pub(super) fn command(&mut self, name: &str, line: usize) -> Result<Command> {
        let action = match name {
            "RUN" => {
                let timed = self.words.eat("TIMED_EXECUTION");
                Action::Run { pipeline: self.pipelines.read(&mut self.words)?, groups: self.words.groups()?, timed }
            }
            "COPY" => self.copy()?,
            "EXPECT" => self.expect()?,
            "REPEAT" => self.repeat()?,
            "CLEAR" | "CLEAR_COLOR" | "CLEAR_DEPTH" | "CLEAR_STENCIL" => {
                bail!("`{name}` {COMPUTE_ONLY}")
            }
            _ => bail!("unknown command `{name}`"),
        };
        Ok(Command { line, action })
    }

    fn copy(&mut self) -> Result<Action> {
        let from = self.buffers.read(&mut self.words)?;
        self.words.keyword("TO")?;
        let to = self.buffers.read(&mut self.words)?;
        ensure!(from != to, "a buffer cannot be copied to itself");
        let size = self.script.buffers[from].size;
        let destination = &mut self.script.buffers[to];
        // A buffer that is declared with no size takes it from the first copy.
        if destination.size == 0 {
            destination.size = size;
        }
        ensure!(destination.size == size, "COPY needs buffers of one size, not {size} and {} bytes", destination.size);
        Ok(Action::Copy { from, to })
    }

    fn repeat(&mut self) -> Result<Action> {
        let count = self.words.need("a positive count", |word| words::unsigned(word).filter(|&count| count > 0))?;
        let mut commands = Vec::new();
        while self.words.in_block("REPEAT")? {
            let line = self.words.line();
            let name = self.words.word("a command")?;
            ensure!(name != "REPEAT", "a REPEAT cannot hold another");
            commands.push(self.command(name, line)?);
            self.words.end_of_line()?;
        }
        Ok(Action::Repeat { count, commands })
    }

    fn expect(&mut self) -> Result<Action> {
        let buffer = self.buffers.read(&mut self.words)?;
        let metric: Option<fn(f64) -> Metric> = match self.words.word("IDX or a comparison of buffers")? {
            "IDX" => return self.expect_values(buffer),
            "EQ_BUFFER" => None,
            "RMSE_BUFFER" => Some(Metric::RootMeanSquare),
            "EQ_HISTOGRAM_EMD_BUFFER" => Some(Metric::EarthMovers),
            other => bail!("unknown comparison `{other}`"),
        };
        let buffers = [buffer, self.buffers.read(&mut self.words)?];
        let Some(metric) = metric else { return Ok(Action::Compare { buffers, metric: Metric::Bytes }) };
        self.words.keyword("TOLERANCE")?;
        Ok(Action::Compare { buffers, metric: metric(scalar::to_f64(self.words.number()?)) })
    }

    fn expect_values(&mut self, buffer: usize) -> Result<Action> {
        let offset = self.words.unsigned("an offset in bytes")?;
        if let Some(y) = self.words.take(words::unsigned) {
            return self.expect_pixels(buffer, [offset, y]);
        }
        let tolerances = self.words.eat("TOLERANCE").then(|| self.words.tolerances()).transpose()?;
        let comparator = match (self.words.word("a comparator")?, tolerances) {
            ("EQ", Some(tolerances)) => Comparator::Near(tolerances),
            (other, Some(_)) => bail!("TOLERANCE goes only with EQ, not `{other}`"),
            ("EQ", _) => Comparator::Equal,
            ("NE", _) => Comparator::NotEqual,
            ("LT", _) => Comparator::Less,
            ("LE", _) => Comparator::LessOrEqual,
            ("GT", _) => Comparator::Greater,
            ("GE", _) => Comparator::GreaterOrEqual,
            (other, _) => bail!("unknown comparator `{other}`"),
        };
        let values = Values { format: self.script.buffers[buffer].format.clone(), numbers: self.words.numbers()? };
        Ok(Action::Expect { buffer, offset: offset.into(), comparator, values })
    }

    fn expect_pixels(&mut self, buffer: usize, origin: [u32; 2]) -> Result<Action> {
        self.words.keyword("SIZE")?;
        let size = [self.words.unsigned("a width")?, self.words.unsigned("a height")?];
        let channels = if self.words.eat("EQ_RGB") { 3 } else { self.words.keyword("EQ_RGBA").map(|()| 4)? };
        let colour = (0..channels).map(|_| Ok(scalar::to_f64(self.words.number()?) / 255.0)).collect::<Result<_>>()?;
        let tolerances = self.words.eat("TOLERANCE").then(|| self.words.tolerances()).transpose()?.unwrap_or_default();
        Ok(Action::ExpectPixels { buffer, pixels: Pixels { origin, size, colour, tolerances } })
    }
}
