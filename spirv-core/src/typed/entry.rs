//! The Rust module of one entry point: its arguments, and the kernel that takes them.

use super::names::{self, Case, literal};
use super::source::{Source, add};
use super::structs::{Room, RustType, Structs};
use crate::{Binding, BindingKind, DataType, Field, ImageClass, Number, Options, Reflection, Result, Stage};

pub struct Entry<'a> {
    reflection: &'a Reflection,
    options: &'a Options,
    /// The path of the crate that generated code calls.
    runtime: &'a str,
    arguments: Vec<Argument>,
    /// The block of push constants, and the names of its fields.
    block: Option<(String, Vec<String>)>,
}

/// A field of `Arguments`.
struct Argument {
    name: String,
    ty: String,
    doc: String,
    /// The call of `Dispatch` that gives it, unless it is a push constant.
    call: Option<String>,
}

/// What a binding's Rust type holds.
enum Content {
    Elements(RustType),
    WithHeader(RustType, RustType),
    Image,
    Sampled,
    Sampler,
}

impl<'a> Entry<'a> {
    /// Gives each argument a name and a type, and declares the structs that those need.
    pub fn new(
        reflection: &'a Reflection,
        options: &'a Options,
        runtime: &'a str,
        structs: &mut Structs,
    ) -> Result<Self> {
        let bindings: Vec<_> = reflection.bindings.iter().filter(|binding| binding.is_used()).collect();
        let has_constants = reflection.push_constants.iter().any(|constant| constant.used);
        let constants = if has_constants { &reflection.push_constants[..] } else { &[] };

        let binding_names = bindings.iter().map(|binding| {
            let fallback = match binding.argument {
                Some(number) => format!("argument_{number}"),
                None => format!("binding_{}_{}", binding.set, binding.binding),
            };
            (binding.names.iter().find(|name| !name.is_empty()).map_or("", String::as_str), fallback)
        });
        // A constant without a name goes by its number.
        let constant_names = constants.iter().map(|constant| {
            (constant.name.as_str(), if constant.argument.is_some() { "argument" } else { "constant" }.to_owned())
        });
        let identifiers = names::distinct(&binding_names.chain(constant_names).collect::<Vec<_>>(), Case::Snake);
        let (binding_names, constant_names) = identifiers.split_at(bindings.len());

        let mut this = Self { reflection, options, runtime, arguments: Vec::new(), block: None };
        for (binding, name) in bindings.into_iter().zip(binding_names) {
            let content = content(binding, name, structs)?;
            this.arguments.push(this.bound(binding, name, &content, structs));
        }
        if has_constants {
            let fields: Vec<_> =
                constants.iter().map(|it| Field { name: None, offset: it.offset, ty: it.ty.clone() }).collect();
            let (block, fields) = structs.block("PushConstants", &fields, constant_names)?;
            this.arguments.extend(fields.iter().map(|field| Argument {
                name: field.name.clone(),
                ty: structs.spell(&field.ty, "super::"),
                doc: format!("The push constant at byte {}.", field.offset),
                call: None,
            }));
            this.block = Some((structs.spell(&block, "super::"), fields.into_iter().map(|field| field.name).collect()));
        }
        Ok(this)
    }

    fn bound(&self, binding: &Binding, name: &str, content: &Content, structs: &Structs) -> Argument {
        let (runtime, spell) = (self.runtime, |ty| structs.spell(ty, "super::"));
        let (method, ty) = match content {
            Content::Elements(element) => ("bind", format!("&'a {runtime}::Buffer<{}>", spell(element))),
            Content::WithHeader(header, element) => {
                ("bind", format!("&'a {runtime}::typed::WithHeader<{}, {}>", spell(header), spell(element)))
            }
            Content::Image => ("image", format!("&'a {runtime}::Image")),
            Content::Sampled => ("sampled", format!("(&'a {runtime}::Image, {runtime}::Sampler)")),
            Content::Sampler => ("sampler", format!("{runtime}::Sampler")),
        };
        let (ty, values) = match binding.count {
            Some(count @ 2..) => (format!("&'a [{ty}; {count}]"), format!("arguments.{name}.iter().copied()")),
            _ => (ty, format!("::core::iter::once(arguments.{name})")),
        };
        let bytes = if let Content::WithHeader(..) = content { ".map(|buffer| buffer.bytes())" } else { "" };
        let place = format!("{}:{}", binding.set, binding.binding);
        let what = match (binding.image, binding.kind) {
            (Some(image), _) => image.to_string(),
            (None, BindingKind::Sampler) => "sampler".into(),
            (None, BindingKind::Uniform) => "uniform buffer".into(),
            (None, _) => format!("buffer that is {}", if binding.access.write { "written" } else { "only read" }),
        };
        let call = Some(format!(".{method}_array(\"{place}\", {values}{bytes})"));
        Argument { name: name.into(), ty, doc: format!("Binding {place}: {what}."), call }
    }

    pub fn write(&self, out: &mut Source, name: &str) {
        let Reflection { entry_point, stage, .. } = self.reflection;
        add!(
            out,
            "
            /// A {stage} entry point.
            pub mod {name} {{
                /// Its name in the module.
                pub const ENTRY_POINT: &str = {};",
            literal(entry_point)
        );
        self.write_spec_ids(out);
        if let Some((block, _)) = &self.block {
            add!(out, "\n/// Its block of push constants.\npub type PushConstants = {block};");
        }
        if *stage == Stage::Compute {
            self.write_arguments(out);
            self.write_options(out);
            self.write_kernel(out);
        }
        out.add("}");
    }

    fn write_spec_ids(&self, out: &mut Source) {
        let named = self.reflection.spec_constants.iter().filter_map(|it| Some((it.name.as_deref()?, it)));
        let names: Vec<_> = named.clone().map(|(name, constant)| (name, format!("id_{}", constant.id))).collect();
        for (name, (_, constant)) in names::distinct(&names, Case::UpperSnake).into_iter().zip(named) {
            add!(out, "/// The id of a specialization constant of type `{}`.", constant.ty);
            add!(out, "pub const SPEC_{name}: u32 = {};", constant.id);
        }
    }

    /// `Arguments` with its lifetime, if it needs one.
    fn arguments_type(&self, lifetime: &str) -> String {
        let borrows = self.arguments.iter().any(|argument| argument.ty.contains("&'a"));
        if borrows { format!("Arguments<{lifetime}>") } else { "Arguments".into() }
    }

    fn write_arguments(&self, out: &mut Source) {
        add!(
            out,
            "
            /// The bindings that it uses, and its push constants.
            #[derive(Clone, Copy, Debug)]
            pub struct {} {{",
            self.arguments_type("'a")
        );
        for Argument { name, ty, doc, .. } in &self.arguments {
            add!(out, "/// {doc}\npub {name}: {ty},");
        }
        out.add("}");
    }

    fn write_options(&self, out: &mut Source) {
        // No `..`, so that a new option cannot be forgotten here.
        let Options {
            spec,
            local_size,
            local_memory,
            descriptor_counts,
            image_formats,
            without,
            // The entry point is known, and is no shader. The generator refuses trust, and only nox sets the last.
            entry: _,
            stage: _,
            drawing: _,
            unchecked: _,
            trusted: _,
            detects_cut_loops: _,
        } = self.options;
        let runtime = self.runtime;
        let number = |value: Number| match value {
            Number::Bool(value) => format!("{runtime}::Number::Bool({value})"),
            Number::Int(value) => format!("{runtime}::Number::Int({value})"),
            Number::Float(value) => format!("f64::from_bits({:#x})", value.to_bits()),
        };
        let mut calls = vec![format!(".entry(ENTRY_POINT).stage({runtime}::Stage::Compute)")];
        calls.extend(spec.iter().map(|(id, &value)| format!(".spec({id}, {})", number(value))));
        calls.extend(local_size.map(|size| format!(".local_size({size:?})")));
        calls.extend(local_memory.iter().map(|(name, bytes)| format!(".local_memory({}, {bytes})", literal(name))));
        for ((set, binding), count) in descriptor_counts {
            calls.push(format!(".descriptor_count({set}, {binding}, {count})"));
        }
        for (name, format) in image_formats {
            calls.push(format!(".image_format({}, {runtime}::Format::{format:?})", literal(name)));
        }
        calls.extend(without.iter().map(|feature| format!(".without({runtime}::Feature::{feature:?})")));
        add!(
            out,
            "
            /// The options that these types were made for.
            pub fn options() -> {runtime}::Options {{
                {runtime}::Options::new()
                {}
            }}",
            calls.join("\n")
        );
    }

    fn write_kernel(&self, out: &mut Source) {
        let (runtime, arguments) = (self.runtime, self.arguments_type("'_"));
        add!(
            out,
            "
            /// The entry point, compiled for one device. Cloning is cheap.
            #[derive(Clone, Debug)]
            pub struct Kernel({runtime}::Kernel);

            impl Kernel {{"
        );
        // Trust is promised where the kernel is loaded, so such a kernel has only `load_with`.
        if self.reflection.needs_trust.is_none() {
            add!(
                out,
                "/// Compiles it for a device.
                pub fn load(gpu: &{runtime}::Gpu) -> {runtime}::Result<Self> {{
                    gpu.load_with(&super::module()?, &options()).map(Self)
                }}
                "
            );
        }
        add!(
            out,
            "/// Compiles it with options that add to [`options()`]. Those that would change an argument's type are refused.
            pub fn load_with(gpu: &{runtime}::Gpu, chosen: &{runtime}::Options) -> {runtime}::Result<Self> {{
                {runtime}::typed::load_compatible(gpu, &super::module()?, &options(), chosen).map(Self)
            }}

            /// The kernel itself, which takes its arguments by name.
            pub fn untyped(&self) -> &{runtime}::Kernel {{
                &self.0
            }}

            /// A dispatch that lacks only its size.
            pub fn dispatch(&self, arguments: {arguments}) -> {runtime}::Dispatch {{"
        );
        if let Some((_, fields)) = &self.block {
            out.add("let mut block = <PushConstants as ::core::default::Default>::default();");
            for name in fields {
                add!(out, "block.{name} = arguments.{name};");
            }
        }
        out.add("self.0.dispatch()");
        for call in self.arguments.iter().filter_map(|argument| argument.call.as_ref()) {
            out.add(call);
        }
        if self.block.is_some() {
            add!(out, ".push_block({runtime}::typed::bytemuck::bytes_of(&block))");
        }
        out.add("}\n}");
    }
}

fn content(binding: &Binding, name: &str, structs: &mut Structs) -> Result<Content> {
    let Some(block) = &binding.ty else {
        return Ok(match binding.image {
            Some(image) if image.class == ImageClass::Combined => Content::Sampled,
            Some(_) => Content::Image,
            None => Content::Sampler,
        });
    };
    let ty = without_wrappers(block, binding.kind);
    Ok(match (ty, ty.runtime_array()) {
        (_, Some((0, array))) => Content::Elements(structs.element(array, name)?),
        (_, Some((offset, array))) => {
            let header = structs.translate(ty, Room::Exactly(offset.into()), name)?;
            Content::WithHeader(header, structs.element(array, &format!("{name}.element"))?)
        }
        // Such an array may be too large for the stack. A uniform one is small, and often a matrix.
        (DataType::Array(array), None) if binding.kind == BindingKind::Storage => {
            Content::Elements(structs.element(array, name)?)
        }
        (_, None) => Content::Elements(structs.translate(ty, Room::AtMost(u64::MAX), name)?),
    })
}

/// A block's only member stands for the block, unless that is a uniform one in which the member has a name.
fn without_wrappers(mut ty: &DataType, kind: BindingKind) -> &DataType {
    let mut is_block = true;
    while let DataType::Struct(structure) = ty
        && let [only] = &structure.fields[..]
        && only.offset == 0
        && match kind {
            BindingKind::Storage => is_block || matches!(only.ty, DataType::Array(_)),
            _ => is_block && only.name.is_none(),
        }
    {
        (ty, is_block) = (&only.ty, false);
    }
    ty
}
