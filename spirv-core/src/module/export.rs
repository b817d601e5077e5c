//! WGSL as SPIR-V: each entry point is legalized for Vulkan 1.1, and the results are joined.

use std::hash::{Hash, Hasher};
use std::sync::OnceLock;

use super::join::join;
use super::single_function;
use crate::front::Input;
use crate::front::wgsl::{Unset, Wgsl};
use crate::spv::Binary;
use crate::{Error, Options, Result, Target, pipeline};

/// The most characters of a refusal that are kept. An instruction's length is limited.
const REASON_CHARS: usize = 1000;

/// WGSL, and its SPIR-V once that is asked for. Two are equal if their texts are.
#[derive(Debug)]
pub struct WgslModule {
    pub wgsl: Wgsl,
    binary: OnceLock<Binary>,
}

impl WgslModule {
    pub fn new(wgsl: Wgsl) -> Self {
        Self { wgsl, binary: OnceLock::new() }
    }

    pub fn binary(&self) -> &Binary {
        self.binary.get_or_init(|| to_spirv(&self.wgsl))
    }
}

impl PartialEq for WgslModule {
    fn eq(&self, other: &Self) -> bool {
        self.wgsl.text() == other.wgsl.text()
    }
}

impl Eq for WgslModule {}

impl Hash for WgslModule {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.wgsl.text().hash(state);
    }
}

fn to_spirv(wgsl: &Wgsl) -> Binary {
    let one = |options: Options| {
        let name = options.entry.as_deref().unwrap_or("main");
        legalize(wgsl, &options).unwrap_or_else(|error| refusal(name, &error))
    };
    let mut parts: Vec<_> = wgsl.entry_points().map(|(name, _)| one(Options::new().entry(name))).collect();
    let words = match parts.len() {
        0 => Ok(one(Options::new())),
        1 => Ok(parts.remove(0)),
        _ => join(parts),
    };
    let binary = words.and_then(Binary::from_words).or_else(|error| Binary::from_words(refusal("main", &error)));
    binary.expect("a refusal is a whole module")
}

fn legalize(wgsl: &Wgsl, options: &Options) -> Result<Vec<u32>> {
    let code = pipeline::legalize(Input::Wgsl(wgsl, Unset::One), &Target::vulkan_1_1(), options, None, &mut |_| {})?;
    code.spirv().map(<[u32]>::to_vec).ok_or_else(|| Error::internal("export", "the target gave no SPIR-V"))
}

/// An entry point that no consumer accepts. It uses an instruction set whose name is the error.
fn refusal(name: &str, error: &Error) -> Vec<u32> {
    let shorten = |text: &str| text.chars().filter(|&c| c != '\0').take(REASON_CHARS).collect::<String>();
    single_function(&shorten(name), Some(&shorten(&format!("refused WGSL: {error}"))))
}
