//! glslang, `spirv-as` and `spirv-val`, whose answers can be kept for a machine that lacks them.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, anyhow};
use anyspv::{Module, Stage};

pub struct Tools {
    pub cache: Option<PathBuf>,
}

/// Starts a kept answer that is the program's complaint. No module starts so.
const COMPLAINT: &[u8] = b"complaint: ";

impl Tools {
    /// Runs a program on the file `in`. Gives the file `out`, if it made one, or else its complaint.
    fn run(&self, program: &str, arguments: &[&str], input: &[u8]) -> Result<Result<Vec<u8>, String>> {
        let key = BuildHasherDefault::<DefaultHasher>::new().hash_one((program, arguments, input));
        let kept = self.cache.as_ref().map(|folder| folder.join(format!("{key:016x}")));
        let answer = match kept.as_ref().and_then(|path| std::fs::read(path).ok()) {
            Some(answer) => answer,
            None => {
                let folder = tempfile::tempdir()?;
                std::fs::write(folder.path().join("in"), input)?;
                let output = Command::new(program).args(arguments).arg("in").current_dir(&folder).output();
                let output = output.with_context(|| format!("cannot run `{program}`"))?;
                let answer = match output.status.success() {
                    true => std::fs::read(folder.path().join("out")).unwrap_or_default(),
                    false => [COMPLAINT, &output.stdout, &output.stderr].concat(),
                };
                if let (Some(folder), Some(path)) = (&self.cache, kept) {
                    std::fs::create_dir_all(folder)?;
                    std::fs::write(path, &answer)?;
                }
                answer
            }
        };
        let on_one_line = |text: &[u8]| String::from_utf8_lossy(text).split_whitespace().collect::<Vec<_>>().join(" ");
        Ok(answer.strip_prefix(COMPLAINT).map(on_one_line).map_or(Ok(answer.clone()), Err))
    }

    fn module(&self, program: &str, arguments: &[&str], text: &str) -> Result<Module> {
        let bytes = self.run(program, arguments, text.as_bytes())?.map_err(|text| anyhow!("{program}: {text}"))?;
        Ok(Module::from_spirv(&bytes)?)
    }

    pub fn glsl(&self, stage: Stage, text: &str) -> Result<Module> {
        let stage = if stage == Stage::Vertex { "vert" } else { "frag" };
        self.module("glslang", &["--target-env", "vulkan1.1", "-S", stage, "-o", "out"], text)
    }

    pub fn assembly(&self, text: &str) -> Result<Module> {
        self.module("spirv-as", &["--target-env", "spv1.3", "-o", "out"], text)
    }

    /// Why `spirv-val` rejects the words for Vulkan 1.3, if it does.
    pub fn fault(&self, words: &[u32]) -> Result<Option<String>> {
        Ok(self.run("spirv-val", &["--target-env", "vulkan1.3"], bytemuck::cast_slice(words))?.err())
    }
}
