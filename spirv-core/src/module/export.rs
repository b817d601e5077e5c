//! WGSL as SPIR-V: each entry point is legalized for Vulkan 1.1, and the results are joined.

use std::hash::{Hash, Hasher};
use std::sync::OnceLock;

use rspirv::binary::Assemble;
use rspirv::dr::{self, Operand};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;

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
        _ => join(&parts),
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

/// One module with the entry points of all. They share only what SPIR-V forbids declaring twice.
fn join(parts: &[Vec<u32>]) -> Result<Vec<u32>> {
    let mut whole = dr::Module::new();
    let mut declared = FxHashMap::default();
    let mut bound = 0;
    for words in parts {
        let mut part = dr::load_words(words).map_err(|error| Error::internal("export", error.to_string()))?;
        let first_id = bound;
        bound += part.header.as_ref().map_or(0, |header| header.bound);
        let mut shared = FxHashMap::default();
        // A type follows those that it names, so their new ids are known by then.
        part.types_global_values.retain(|inst| {
            let Some(id) = inst.result_id.filter(|_| must_be_unique(inst.class.opcode)) else { return true };
            let mut key = dr::Instruction { result_id: None, ..inst.clone() };
            renumber(&mut key, first_id, &shared);
            let earliest = *declared.entry(key.assemble()).or_insert(first_id + id);
            shared.insert(id, earliest);
            earliest == first_id + id
        });
        for inst in part.all_inst_iter_mut() {
            renumber(inst, first_id, &shared);
        }
        append(&mut whole, part);
    }
    let mut seen = FxHashSet::default();
    whole.capabilities.retain(|inst| seen.insert(inst.assemble()));
    whole.extensions.retain(|inst| seen.insert(inst.assemble()));
    let mut header = dr::ModuleHeader::new(bound);
    let (major, minor) = Target::vulkan_1_1().spirv_version;
    header.set_version(major, minor);
    whole.header = Some(header);
    Ok(whole.assemble())
}

fn must_be_unique(opcode: Op) -> bool {
    use Op::*;
    let is_data = matches!(opcode, TypeBool | TypeInt | TypeFloat | TypeVector);
    is_data || matches!(opcode, TypeVoid | TypeFunction | TypeImage | TypeSampler | TypeSampledImage)
}

fn renumber(inst: &mut dr::Instruction, first_id: u32, shared: &FxHashMap<u32, u32>) {
    let operands = inst.operands.iter_mut().filter_map(Operand::id_ref_any_mut);
    for id in operands.chain(&mut inst.result_type).chain(&mut inst.result_id) {
        *id = shared.get(id).copied().unwrap_or(first_id + *id);
    }
}

fn append(whole: &mut dr::Module, part: dr::Module) {
    // WGSL has no physical addresses, and the entry points of a module have one memory model.
    whole.memory_model = part.memory_model;
    whole.capabilities.extend(part.capabilities);
    whole.extensions.extend(part.extensions);
    whole.ext_inst_imports.extend(part.ext_inst_imports);
    whole.entry_points.extend(part.entry_points);
    whole.execution_modes.extend(part.execution_modes);
    whole.debug_string_source.extend(part.debug_string_source);
    whole.debug_names.extend(part.debug_names);
    whole.annotations.extend(part.annotations);
    whole.types_global_values.extend(part.types_global_values);
    whole.functions.extend(part.functions);
}
