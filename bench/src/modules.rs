//! Modules that come from other compilers.

use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};
use anyspv::Module;

use crate::report::Absent;

/// A source file, with the macros that it is compiled with.
pub struct Source {
    file: &'static str,
    text: &'static str,
    defines: &'static [&'static str],
}

pub const SGEMM_GLSL: Source = Source { file: "sgemm.comp", text: include_str!("../kernels/sgemm.comp"), defines: &[] };
pub const SGEMM_OPENCL: Source = Source { file: "sgemm.cl", text: include_str!("../kernels/sgemm.cl"), defines: &[] };
const HALF_GEMM: &str = include_str!("../kernels/half_gemm.comp");
/// For the matrices and subgroups of GPUs.
pub const HALF_GEMM_16: Source =
    Source { file: "half_gemm_16.comp", text: HALF_GEMM, defines: &["-DT=16", "-DLANES=32"] };
/// For those of lavapipe.
pub const HALF_GEMM_8: Source = Source { file: "half_gemm_8.comp", text: HALF_GEMM, defines: &["-DT=8", "-DLANES=8"] };

pub const SOFTMAX: Source =
    Source { file: "softmax.comp", text: include_str!("../kernels/softmax.comp"), defines: &[] };
pub const QUANTIZED_PRODUCT: Source =
    Source { file: "quantized_product.comp", text: include_str!("../kernels/quantized_product.comp"), defines: &[] };
pub const ATTENTION: Source =
    Source { file: "attention.comp", text: include_str!("../kernels/attention.comp"), defines: &[] };
pub const RMS_NORM: Source =
    Source { file: "rms_norm.comp", text: include_str!("../kernels/rms_norm.comp"), defines: &[] };

pub const BLUR: Source = Source { file: "blur.comp", text: include_str!("../kernels/blur.comp"), defines: &[] };
pub const RESIZE: Source = Source { file: "resize.comp", text: include_str!("../kernels/resize.comp"), defines: &[] };

const ALL: [Source; 10] = [
    BLUR,
    RESIZE,
    SGEMM_GLSL,
    SGEMM_OPENCL,
    HALF_GEMM_16,
    HALF_GEMM_8,
    SOFTMAX,
    QUANTIZED_PRODUCT,
    ATTENTION,
    RMS_NORM,
];

impl Source {
    /// The module that [`prepare`] left beside the executable, or else a new one.
    pub fn module(&self) -> Result<Module> {
        let prepared = env::current_exe()?.with_file_name(format!("{}.spv", self.file));
        let bytes = if prepared.exists() { fs::read(prepared)? } else { self.compile()? };
        Ok(Module::from_spirv(&bytes)?)
    }

    fn compile(&self) -> Result<Vec<u8>> {
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join(self.file), self.text)?;
        let tool = |name, arguments: &[&str]| run(Command::new(name).current_dir(&folder).args(arguments));
        if self.file.ends_with(".cl") {
            tool(
                "clang-15",
                &["-c", "--target=spir64", "-cl-std=CL1.2", "-O1", "-emit-llvm", "-o", "out.bc", self.file],
            )?;
            tool("llvm-spirv-15", &["out.bc", "-o", "out.spv"])?;
        } else {
            tool("glslang", &[&["--target-env", "vulkan1.2", "-o", "out.spv", self.file], self.defines].concat())?;
        }
        Ok(fs::read(folder.path().join("out.spv"))?)
    }
}

pub fn prepare(folder: &Path) -> Result<()> {
    for source in ALL {
        match source.compile() {
            Ok(bytes) => fs::write(folder.join(format!("{}.spv", source.file)), bytes)?,
            Err(error) if error.is::<Absent>() => eprintln!("{} is left out: it {error}", source.file),
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// What a program prints. One that is not installed is [`Absent`].
pub fn run(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output = match command.output() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(Absent(format!("`{name}`")).into()),
        output => output.with_context(|| format!("starting {name}"))?,
    };
    let [out, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    ensure!(output.status.success(), "{name} failed: {errors}{out}");
    Ok(out)
}

/// The opcode and the words of each instruction.
pub fn instructions(module: &Module) -> impl Iterator<Item = (Option<spirv::Op>, &[u32])> {
    let mut rest = &module.words()[5..];
    std::iter::from_fn(move || {
        let words = rest.split_off(..(rest.first()? >> 16) as usize)?;
        Some((spirv::Op::from_u32(words[0] & 0xffff), words))
    })
}

/// The module as a compiler without a structurizer would have written it.
pub fn without_merges(module: &Module) -> Result<Module> {
    let kept =
        instructions(module).filter(|(op, _)| !matches!(op, Some(spirv::Op::SelectionMerge | spirv::Op::LoopMerge)));
    let words = module.words()[..5].iter().chain(kept.flat_map(|(_, words)| words));
    Ok(Module::from_words(words.copied().collect::<Vec<_>>())?)
}
