//! The outside programs: glslang and `spirv-as`, which make modules, and `spirv-val`, which judges them.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, bail, ensure};
use anyspv::{Flavour, Module, Target};

/// A language that an outside program turns into SPIR-V.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    Glsl,
    VertexGlsl,
    FragmentGlsl,
    Hlsl { entry: String },
    Assembly,
}

/// Text to compile.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Source<'a> {
    pub language: &'a Language,
    pub text: &'a str,
    /// The minor version of SPIR-V to make. Without one it is 1.0, or 1.6 for text that needs more.
    pub version: Option<u8>,
    /// The file that the text came from, for `#include` and for source lines in reports.
    pub path: Option<&'a Path>,
}

struct Tool {
    /// The names that the program is installed under.
    names: &'static [&'static str],
    package: &'static str,
}

const GLSLANG: Tool = Tool { names: &["glslang", "glslangValidator"], package: "glslang" };
const ASSEMBLER: Tool = Tool { names: &["spirv-as"], package: "SPIRV-Tools" };
const VALIDATOR: Tool = Tool { names: &["spirv-val"], package: "SPIRV-Tools" };
const OUTPUT: &str = "out.spv";

impl Tool {
    /// Runs in `folder`. The inner error is the program's complaint about its input, on one line.
    fn run(&self, folder: &Path, arguments: &[OsString]) -> Result<Result<(), String>> {
        for name in self.names {
            let output = match Command::new(name).args(arguments).current_dir(folder).stdin(Stdio::null()).output() {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                output => output.with_context(|| format!("cannot run `{name}`"))?,
            };
            if output.status.success() {
                return Ok(Ok(()));
            }
            let log = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
            let lines = log.lines().map(str::trim).skip_while(|line| !line.to_lowercase().starts_with("error"));
            let lines: Vec<_> = lines.filter(|line| !line.is_empty()).take(3).collect();
            let complaint =
                if lines.is_empty() { format!("{}: {}", output.status, log.trim()) } else { lines.join(" ") };
            return Ok(Err(format!("{name}: {complaint}")));
        }
        bail!("`{}` is needed, and is not on the PATH; install {}", self.names[0], self.package)
    }
}

/// The minor version of SPIR-V that an environment such as `spv1.3` or `vulkan1.2` takes.
pub fn version_of(environment: &str) -> Option<u8> {
    match environment {
        "vulkan1.0" => Some(0),
        "vulkan1.1" => Some(3),
        "vulkan1.1spv1.4" => Some(4),
        "vulkan1.2" => Some(5),
        "vulkan1.3" | "vulkan1.4" => Some(6),
        _ if environment.starts_with("opencl2.2") => Some(2),
        _ if environment.starts_with("opencl") => Some(0),
        _ => environment.strip_prefix("spv1.")?.parse().ok().filter(|&minor| minor <= 6),
    }
}

/// The first Vulkan that takes this version of SPIR-V.
fn vulkan_for(version: u8) -> &'static str {
    match version {
        0 => "vulkan1.0",
        1..=3 => "vulkan1.1",
        4 | 5 => "vulkan1.2",
        _ => "vulkan1.3",
    }
}

pub fn compile(source: Source) -> Result<Module> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    // The leading `./` keeps a name such as `-o` from being read as an option.
    let input = Path::new(".").join(source.path.and_then(Path::file_name).unwrap_or("shader".as_ref()));
    std::fs::write(folder.path().join(&input), source.text).context("cannot write a temporary file")?;
    let attempt = |version: u8| {
        let (tool, mut arguments) = command(source, version)?;
        arguments.extend(["-o".into(), OUTPUT.into(), input.clone().into()]);
        tool.run(folder.path(), &arguments)
    };
    let mut outcome = attempt(source.version.unwrap_or(0))?;
    if outcome.is_err() && source.version.is_none() {
        outcome = attempt(6)?;
    }
    outcome.map_err(|complaint| anyhow!(complaint))?;
    Ok(Module::from_spirv(&std::fs::read(folder.path().join(OUTPUT)).context("the compiler wrote no module")?)?)
}

fn command(source: Source, version: u8) -> Result<(Tool, Vec<OsString>)> {
    if *source.language == Language::Assembly {
        return Ok((ASSEMBLER, vec!["--target-env".into(), format!("spv1.{version}").into()]));
    }
    let spirv = format!("spirv1.{version}");
    let stage = match source.language {
        Language::VertexGlsl => "vert",
        Language::FragmentGlsl => "frag",
        _ => "comp",
    };
    let mut arguments: Vec<OsString> =
        ["-S", stage, "--target-env", vulkan_for(version), "--target-env", &spirv].map(Into::into).into();
    if let Language::Hlsl { entry } = source.language {
        ensure!(!entry.starts_with('-'), "`{entry}` is not a function's name");
        arguments.extend(["-D".into(), "-e".into(), entry.into()]);
    }
    if let Some(path) = source.path {
        let mut include = OsString::from("-I");
        include.push(std::path::absolute(path)?.parent().unwrap_or(path));
        arguments.extend([include, "-g".into()]);
    }
    Ok((GLSLANG, arguments))
}

/// We wrote a module that `spirv-val` rejects.
#[derive(Debug, thiserror::Error)]
#[error("the output is invalid: {0}")]
pub struct InvalidOutput(pub String);

/// Has `spirv-val` judge code that was written for `target`.
pub fn validate(words: &[u32], target: &Target) -> Result<()> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    std::fs::write(folder.path().join(OUTPUT), bytes).context("cannot write a temporary file")?;
    let (_, version) = target.spirv_version;
    let environment =
        if target.flavour == Flavour::Shader { vulkan_for(version).into() } else { format!("spv1.{version}") };
    let verdict = VALIDATOR.run(folder.path(), &["--target-env".into(), environment.into(), OUTPUT.into()])?;
    Ok(verdict.map_err(InvalidOutput)?)
}
