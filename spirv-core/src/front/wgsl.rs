//! WGSL, through naga's reader and its SPIR-V writer.
//!
//! That writer cannot leave an `override` open, so a module that has any keeps its text and is translated again for
//! each choice of constants.

use naga::back::pipeline_constants::{PipelineConstantError, process_overrides};
use naga::back::{PipelineConstants, spv};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{Expression, Literal, ScalarKind, SourceLocation};

use crate::front::spirv::Binary;
use crate::{Error, Number, Options, Result, ScalarType, SpecConstant, limits};

/// naga recurses over expressions, and a caller's thread may have little stack.
const STACK_BYTES: usize = 64 << 20;

/// WGSL as SPIR-V, and the overrides that went into it.
pub struct Translation {
    pub binary: Binary,
    pub overrides: Vec<SpecConstant>,
    /// The options that are still to be applied.
    pub options: Options,
    /// Whether other constants could give other code.
    pub overridable: bool,
}

/// What becomes of an override that has neither a default nor a given value.
#[derive(Clone, Copy, PartialEq)]
pub enum Unset {
    /// It is 1, which suits a size, so that the interface can be seen before the constants are chosen.
    One,
    Refused,
}

pub fn translate(source: &str, options: &Options, unset: Unset) -> Result<Translation> {
    Error::check_limit("the module's size in bytes", source.len(), limits::MODULE_BYTES)?;
    stacker::grow(STACK_BYTES, || {
        let source = source.strip_prefix('\u{feff}').unwrap_or(source);
        let module = parse(source)?;
        let info = Validator::new(ValidationFlags::all(), Capabilities::all())
            .validate(&module)
            .map_err(|error| source_error(error.spans().last().map(|(span, _)| span.location(source)), &error))?;
        let overrides = overrides(&module);
        let constants = constants(&overrides, options, unset)?;
        let entry = options.entry.as_deref();
        let entry = module.entry_points.iter().find(|point| Some(point.name.as_str()) == entry);
        let entry = entry.map(|point| (point.stage, point.name.as_str()));
        let (resolved, info) = process_overrides(&module, &info, entry, &constants).map_err(|error| match error {
            PipelineConstantError::MissingValue(key) => {
                let name = overrides.iter().find(|item| item.key == key).map_or(key.as_str(), |item| item.name);
                Error::Argument(format!("the override `{name}` has no default; give it a value"))
            }
            error => Error::Argument(format!("the overrides cannot be applied: {}", causes(&error))),
        })?;
        Ok(Translation {
            binary: write(&resolved, &info, source)?,
            overrides: overrides.iter().filter_map(|item| item.in_force(&resolved)).collect(),
            options: Options { spec: Default::default(), ..options.clone() },
            overridable: !module.overrides.is_empty(),
        })
    })
}

/// naga has the subgroup built-ins but rejects the directive that browsers demand for them. Putting another
/// extension of the same length in its place keeps every position, and the grammar of the list that it is in.
fn parse(source: &str) -> Result<naga::Module> {
    let mut text = source.to_owned();
    let mut replaced = false;
    loop {
        let error = match naga::front::wgsl::parse_str(&text) {
            Ok(module) => return Ok(module),
            Err(error) => error,
        };
        let location = error.location(&text);
        let span = location.map(|at| at.offset as usize..(at.offset + at.length) as usize).unwrap_or_default();
        if replaced || text.get(span.clone()) != Some("subgroups") || !error.message().contains("extension") {
            return Err(source_error(location, &error));
        }
        text.replace_range(span, "f16      ");
        replaced = true;
    }
}

struct Override<'a> {
    id: u32,
    name: &'a str,
    /// What naga calls it.
    key: String,
    ty: ScalarType,
    has_default: bool,
}

/// The named overrides. Those without an `@id` take the lowest free ids.
fn overrides(module: &naga::Module) -> Vec<Override<'_>> {
    let taken: rustc_hash::FxHashSet<u32> = module.overrides.iter().filter_map(|(_, o)| o.id.map(u32::from)).collect();
    let mut free = (0..).filter(|id| !taken.contains(id));
    let mut declared: Vec<_> = module.overrides.iter().collect();
    declared.sort_by_key(|&(handle, _)| module.overrides.get_span(handle).to_range().map(|range| range.start));
    let described = declared.into_iter().filter_map(|(_, item)| {
        let name = item.name.as_deref()?;
        let scalar = module.types[item.ty].inner.scalar()?;
        let ty = match (scalar.kind, scalar.width) {
            (ScalarKind::Bool, _) => ScalarType::Bool,
            (ScalarKind::Sint, 4) => ScalarType::I32,
            (ScalarKind::Uint, 4) => ScalarType::U32,
            (ScalarKind::Float, 2) => ScalarType::F16,
            (ScalarKind::Float, 4) => ScalarType::F32,
            (ScalarKind::Float, 8) => ScalarType::F64,
            _ => return None,
        };
        let key = item.id.map_or_else(|| name.to_owned(), |id| id.to_string());
        let id = item.id.map(u32::from).or_else(|| free.next())?;
        Some(Override { id, name, key, ty, has_default: item.init.is_some() })
    });
    let mut described: Vec<_> = described.collect();
    described.sort_by_key(|item| item.id);
    described
}

impl Override<'_> {
    /// Its value in a module whose overrides are resolved, unless the code never uses it.
    fn in_force(&self, resolved: &naga::Module) -> Option<SpecConstant> {
        let (_, constant) = resolved.constants.iter().find(|(_, c)| c.name.as_deref() == Some(self.name))?;
        let mut init = constant.init;
        while let Expression::Constant(other) = resolved.global_expressions[init] {
            init = resolved.constants[other].init;
        }
        let value = match resolved.global_expressions[init] {
            Expression::Literal(Literal::Bool(value)) => value.into(),
            Expression::Literal(Literal::I32(value)) => value.into(),
            Expression::Literal(Literal::U32(value)) => value.into(),
            Expression::Literal(Literal::F16(value)) => value.into(),
            Expression::Literal(Literal::F32(value)) => value.into(),
            Expression::Literal(Literal::F64(value)) => value.into(),
            _ => Number::from_bits(0, self.ty),
        };
        Some(SpecConstant { id: self.id, name: Some(self.name.to_owned()), ty: self.ty, value })
    }
}

fn constants(overrides: &[Override], options: &Options, unset: Unset) -> Result<PipelineConstants> {
    let open = overrides.iter().filter(|item| !item.has_default && unset == Unset::One);
    let constant = |(&id, value): (&u32, &Number)| {
        let item = overrides.iter().find(|item| item.id == id);
        let item = item.ok_or_else(|| Error::Argument(format!("the module has no override with the id {id}")))?;
        let value = match Number::from_bits(value.to_bits(item.ty)?, item.ty) {
            Number::Bool(value) => f64::from(value),
            Number::Int(value) => value as f64,
            Number::Float(value) => value,
        };
        Ok((item.key.clone(), value))
    };
    open.map(|item| Ok((item.key.clone(), 1.0))).chain(options.spec.iter().map(constant)).collect()
}

/// WGSL's rules for division and for indices are those of our contract, so naga's own guards are left out.
fn write(module: &naga::Module, info: &ModuleInfo, source: &str) -> Result<Binary> {
    let options = spv::Options {
        lang_version: (1, 3),
        flags: spv::WriterFlags::DEBUG,
        debug_info: Some(spv::DebugInfo {
            source_code: source,
            file_name: "wgsl",
            language: spv::SourceLanguage::WGSL,
        }),
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::Native,
        force_loop_bounding: false,
        emit_int_div_checks: false,
        ..Default::default()
    };
    if module.entry_points.is_empty() {
        return Err(Error::unsupported("WGSL with no entry point", "mark a function with `@compute`", None));
    }
    let words = spv::write_vec(module, info, &options, None);
    Binary::from_words(words.map_err(|error| Error::unsupported("this WGSL", causes(&error), None))?)
}

fn source_error(location: Option<SourceLocation>, error: &dyn std::error::Error) -> Error {
    let (line, column) = location.map_or((1, 1), |at| (at.line_number as usize, at.line_position as usize));
    Error::Source { line, column, reason: causes(error) }
}

fn causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

#[cfg(test)]
mod tests {
    use super::*;

    const SCALED: &str = "
        @id(0) override size: u32 = 8;
        override twice = size * 2;
        override scale: f32;
        @group(0) @binding(0) var<storage, read_write> data: array<f32>;
        var<workgroup> tile: array<f32, twice>;
        @compute @workgroup_size(size) fn main() { data[twice] = tile[0] * scale; }";

    fn values(options: &Options) -> Result<Vec<(u32, Number)>> {
        Ok(translate(SCALED, options, Unset::Refused)?.overrides.iter().map(|item| (item.id, item.value)).collect())
    }

    #[test]
    fn overrides_follow_the_options_and_each_other() {
        let given = Options::new().spec(0, 32).spec(2, 0.5);
        assert_eq!(values(&given), Ok(vec![(0, 32.into()), (1, 64.into()), (2, 0.5.into())]));
    }

    #[test]
    fn an_override_without_a_default_must_be_given() {
        assert!(translate(SCALED, &Options::new(), Unset::One).unwrap().overridable);
        assert!(values(&Options::new()).unwrap_err().to_string().contains("`scale` has no default"));
        assert!(values(&Options::new().spec(7, 1)).unwrap_err().to_string().contains("id 7"));
    }

    #[test]
    fn errors_keep_their_place_after_enable_subgroups() {
        let kernel = "enable subgroups; @compute @workgroup_size(1) fn main() { _ = subgroupAdd(1u); }";
        assert!(translate(kernel, &Options::new(), Unset::One).is_ok());
        let error = translate(&kernel.replace("1u", "subgroups"), &Options::new(), Unset::One).err().unwrap();
        assert!(matches!(error, Error::Source { line: 1, column: 75, .. }), "{error}");
    }
}
