//! Draws vertex and fragment shaders with the program `anyspv-draw`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::Value;

use crate::drivers::{self, Environment};
use crate::outcome::{self, Outcome, Verdict};
use crate::process;

/// The layer takes an array in a block for one location, and so misjudges whether untouched stages link.
const MISJUDGED_LINK: &str = "VUID-RuntimeSpirv-OpEntryPoint-08743";

/// Whether the file is a vertex or a fragment shader, as GLSL or as a binary.
pub fn is_shader(path: &Path) -> bool {
    const ENTRY_POINT: u32 = 15;
    const MODELS: [u32; 2] = [0, 4];
    if path.extension().is_none_or(|extension| extension != "spv") {
        return path.extension().is_some_and(|extension| extension == "vert" || extension == "frag");
    }
    let bytes = std::fs::read(path).unwrap_or_default();
    let words: Vec<u32> = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let mut starts = std::iter::successors(Some(5), |&at| Some(at + (words.get(at)? >> 16).max(1) as usize));
    let entry = starts.find(|&at| words.get(at).is_some_and(|word| word & 0xffff == ENTRY_POINT));
    entry.and_then(|at| words.get(at + 1)).is_some_and(|model| MODELS.contains(model))
}

pub struct Renderer<'a> {
    program: PathBuf,
    environment: &'a Environment,
    undefined: Option<&'a Path>,
}

impl<'a> Renderer<'a> {
    pub fn build(environment: &'a Environment, undefined: Option<&'a Path>) -> Result<Self> {
        let [program] = process::build(&["test", "--workspace", "--no-run", "--test", "cases"], ["anyspv-draw"])?;
        Ok(Self { program, environment, undefined })
    }

    /// Each outcome, with the renderer's own word for it. Where the process as a whole goes wrong, each file is drawn alone.
    pub fn draw(&self, paths: &[PathBuf]) -> Result<Vec<(Outcome, String)>> {
        let mut command = self.environment.apply(Command::new(&self.program));
        command.env(drivers::MESSAGE_FILTER.0, format!("{},{MISJUDGED_LINK}", drivers::MESSAGE_FILTER.1));
        command.arg("--json").arg("--shader-cache").arg(outcome::shader_cache());
        command.args(self.undefined.iter().flat_map(|path| ["--undefined".as_ref(), path.as_os_str()]));
        let output = command.arg("--").args(paths).output()?;
        let lines = String::from_utf8_lossy(&output.stdout);
        let results: Vec<Value> = lines.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        let is_short = results.len() < paths.len();
        let trouble = outcome::trouble(&output).or(is_short.then(|| String::from_utf8_lossy(&output.stderr).into()));
        match (trouble, paths) {
            (Some(reason), [path]) => {
                Ok(vec![(Outcome { path: path.clone(), verdict: Verdict::Failed, reason }, "failed".into())])
            }
            (Some(_), _) => {
                let each = paths.chunks(1).map(|path| self.draw(path)).collect::<Result<Vec<_>>>()?;
                Ok(each.into_iter().flatten().collect())
            }
            (None, _) => Ok(paths.iter().zip(&results).map(|(path, result)| read(path, result)).collect()),
        }
    }
}

fn read(path: &Path, result: &Value) -> (Outcome, String) {
    let [word, note] = ["verdict", "note"].map(|key| result[key].as_str().unwrap_or_default());
    let (verdict, reason) = match word {
        "three ways" | "our two" | "vulkan's two" => (Verdict::Passed, note),
        "blank" => (Verdict::Skipped, "every way leaves the picture blank"),
        "not drawn" => (Verdict::Skipped, note),
        "refused" => (Verdict::Refused, note),
        _ => (Verdict::Failed, note),
    };
    (Outcome { path: path.into(), verdict, reason: reason.into() }, word.into())
}

/// Such as `3 our two, 114 three ways`.
pub fn summary<'w>(words: impl IntoIterator<Item = &'w str>) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    for word in words {
        *counts.entry(word).or_default() += 1;
    }
    counts.iter().map(|(word, count)| format!("{count} {word}")).collect::<Vec<_>>().join(", ")
}
