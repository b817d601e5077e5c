//! Has naga infer the types of the locals that pass between pieces.
//!
//! The code that declares them is parsed in small modules, in order, since one type may depend on an earlier one.

use naga::common::wgsl::{TypeContext, address_space_str};
use naga::front::Typifier;
use naga::proc::ResolveContext;

use super::plan::{Piece, imports};
use super::syntax::Kind;
use super::write::Writer;

/// How many times the source's length may be parsed, before reading it whole is the better way.
const EFFORT: usize = 32;

/// Fills `writer.types`. Its text must be the module without the statements of any function, and is used up.
pub fn infer_types(writer: &mut Writer) -> Option<()> {
    let (plan, context) = (writer.plan, std::mem::take(&mut writer.out).text);
    let mut budget = EFFORT * writer.source.len();
    let mut parse_pending = |writer: &mut Writer| {
        let text = context.clone() + &std::mem::take(&mut writer.out).text;
        budget = budget.checked_sub(text.len())?;
        read_types(&naga::front::wgsl::parse_str(&text).ok()?, writer)
    };
    let (mut pieces, mut done) = (plan.pieces.iter().peekable(), 0);
    for (local, declaration) in plan.names.declarations.iter().enumerate() {
        if !plan.needs_inference[local] || declaration.name < done {
            continue;
        }
        while pieces.next_if(|piece| piece.tokens.end <= declaration.name).is_some() {}
        let tokens = declaration.statement.clone();
        let alone = Piece { imports: imports(&plan.names, &tokens), exports: vec![local], tokens };
        let piece = pieces.peek().copied().filter(|piece| piece.tokens.contains(&declaration.name)).unwrap_or(&alone);
        if !piece.imports.iter().all(|&import| writer.knows_type(import)) {
            parse_pending(writer)?;
        }
        // Two `let`s of one value would share an entry among naga's names, but no `var` can hold a pointer.
        let keyword = if declaration.kind == Kind::Pointer { "let" } else { "var" };
        let probe = |&local: &usize| format!("{keyword} {} = {};", writer.alias(local), writer.name(local));
        writer.function(piece, &[], &piece.exports.iter().map(probe).collect::<String>())?;
        done = piece.tokens.end;
    }
    parse_pending(writer)
}

fn read_types(module: &naga::Module, writer: &mut Writer) -> Option<()> {
    let (context, prefix) = (module.to_ctx(), writer.prefix);
    let probed = |name: &str| name.strip_prefix(prefix)?.strip_prefix("local")?.parse::<usize>().ok();
    for (_, function) in module.functions.iter() {
        for (_, variable) in function.local_variables.iter() {
            if let Some(local) = variable.name.as_deref().and_then(probed) {
                writer.types.insert(local, context.type_to_string(variable.ty));
            }
        }
        for (&expression, name) in &function.named_expressions {
            if let Some(local) = probed(name) {
                let mut typifier = Typifier::new();
                let locals = ResolveContext::with_locals(module, &function.local_variables, &function.arguments);
                typifier.grow(expression, &function.expressions, &locals).ok()?;
                writer.types.insert(local, pointer_type(module, typifier.get(expression, &module.types))?);
            }
        }
    }
    Some(())
}

/// naga's own spelling of a pointer to a matrix's column has a `>` too many.
fn pointer_type(module: &naga::Module, pointer: &naga::TypeInner) -> Option<String> {
    let (space, access) = address_space_str(pointer.pointer_space()?);
    let pointee = module.to_ctx().type_resolution_to_string(&pointer.pointer_base_type()?);
    Some(format!("ptr<{}, {pointee}, {}>", space?, access.unwrap_or_default()))
}
