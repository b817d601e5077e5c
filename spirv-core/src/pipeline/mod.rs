//! From a module to its reflection or its code. This is the only place that knows readers, passes and writers.

mod table;
mod trace;

use self::table::{Pass, Step};
pub use self::trace::PassTrace;
use crate::abi::Variant;
use crate::front::{Input, Launch};
use crate::host::Stopwatch;
use crate::ir::{Program, verify};
use crate::legalized::Code;
use crate::passes::{Context, images, size_local_arguments};
use crate::{Error, Feature, Flavour, Legalized, Options, Reflection, Result, Target, back, stack};

/// Is shown the program after each pass.
pub type Observer<'a> = &'a mut dyn FnMut(&PassTrace);

pub fn reflect(input: Input, options: &Options) -> Result<Reflection> {
    let target = Target::reference();
    let program = timed("front", || input.read(options, Launch::default()))?;
    stack::for_passes(program, |mut program| {
        let mut cx = Context::new(&target, true, None);
        run(table::UNDERSTAND, &mut program, &mut cx, &mut |_| {})?;
        cx.take_reflection()
    })
}

pub fn legalize(
    input: Input,
    target: &Target,
    options: &Options,
    launcher: Option<&Variant>,
    observer: Observer,
) -> Result<Legalized> {
    let mut target = options.narrowed(target);
    target.workarounds.cuts_long_loops &= launcher.is_some() && !options.detects_cut_loops;
    let launch = Launch {
        wide_ids: launcher.is_none_or(|variant| variant.split),
        buffers_overlap: launcher.is_some_and(|variant| variant.aliased) || target.flavour == Flavour::Reference,
    };
    let program = timed("front", || input.read(options, launch))?;
    stack::for_passes(program, |mut program| {
        let mut cx = Context::new(&target, !options.unchecked, launcher);
        cx.drawing = options.drawing.clone();
        run(table::UNDERSTAND, &mut program, &mut cx, observer)?;
        let reflection = cx.take_reflection()?;
        size_local_arguments::require_sizes(&reflection)?;

        // 64-bit offsets must not make a module need a feature that it did not need before.
        let needs_int64 = [Feature::Int64, Feature::Float64].into_iter().any(|it| reflection.features.contains(it));
        let is_spared = launcher.is_none() && target.flavour == Flavour::Shader && !needs_int64;
        let target = if is_spared { target.clone().without(Feature::Int64) } else { target.clone() };
        let image_formats = images::named_formats(options, &reflection.bindings)?;
        let mut cx = Context { target: &target, reflection: Some(reflection), image_formats, ..cx };
        let steps = if target.flavour == Flavour::Reference { table::REFERENCE } else { table::LOWER };
        run(steps, &mut program, &mut cx, observer)?;
        // A driver may crash on an invalid module, so release builds verify too, though only once.
        timed("verify", || verify::program(&program, cx.pass))?;
        timed("back", || write(program, cx))
    })
}

fn run(steps: &[Step], program: &mut Program, cx: &mut Context, observer: Observer) -> Result<()> {
    for step in steps {
        match *step {
            Step::Run(ref pass) => run_pass(pass, program, cx, observer)?,
            Step::Repeat(most, goes_on, passes) => {
                for _ in 0..most {
                    if !goes_on(program, cx) {
                        break;
                    }
                    cx.may_find_more = false;
                    for pass in passes {
                        run_pass(pass, program, cx, observer)?;
                    }
                }
                cx.may_find_more = false;
            }
        }
    }
    Ok(())
}

fn run_pass(pass: &Pass, program: &mut Program, cx: &mut Context, observer: Observer) -> Result<()> {
    if program.phase < pass.needs {
        let reason = format!("it needs the phase {:?}, but the program is only {:?}", pass.needs, program.phase);
        return Err(Error::internal(pass.name, reason));
    }
    cx.pass = pass.name;
    let ran = pass.acts_on.is_none_or(|kinds| program.census.intersects(kinds)) && (pass.when)(program, cx);
    if ran {
        timed(pass.name, || (pass.run)(program, cx))?;
    }
    program.phase = pass.establishes.unwrap_or(program.phase);
    observer(&PassTrace { pass: pass.name, ran, program });
    if cfg!(debug_assertions) && (ran || pass.establishes.is_some()) {
        verify::program(program, pass.name)?;
    }
    Ok(())
}

/// Logs how long `work` takes. The clock is not read unless someone listens.
fn timed<R>(pass: &'static str, work: impl FnOnce() -> R) -> R {
    let start = tracing::enabled!(tracing::Level::DEBUG).then(Stopwatch::start);
    let result = work();
    if let Some(start) = start {
        tracing::debug!(pass, time = ?start.elapsed());
    }
    result
}

fn write(program: Program, mut cx: Context) -> Result<Legalized> {
    let (target, reflection) = (cx.target, cx.take_reflection()?);
    let (name, workgroup_size) = (program.name.clone(), program.workgroup_size);
    let draw_constants = program.interface.draw_constants.clone();
    let (code, entry_point) = match target.flavour {
        #[cfg(feature = "runtime")]
        Flavour::Reference => (Code::Reference(std::sync::Arc::new(program)), name),
        #[cfg(not(feature = "runtime"))]
        Flavour::Reference => (Code::Reference(), name),
        Flavour::Shader => (Code::Spirv(back::spirv::write(&program, target)?), name),
        Flavour::Kernel => {
            let (words, name) = back::spirv::kernel::write(&program, target, &reflection, &cx.layout)?;
            (Code::Spirv(words), name)
        }
        #[cfg(feature = "naga")]
        Flavour::Wgsl => {
            let code = back::naga::write(&program, target)?;
            let name = code.entry_point().into();
            (Code::Naga(std::sync::Arc::new(code)), name)
        }
        #[cfg(not(feature = "naga"))]
        Flavour::Wgsl => return Err(Error::unsupported("WGSL", "it needs the cargo feature `naga`", None)),
    };
    let leaves_bounds = cx.guards && target.flavour == Flavour::Shader && cx.device_bounds_buffers();
    cx.features.set(Feature::RobustBuffers, leaves_bounds);
    let leaves_images = cx.guards && cx.features.contains(Feature::Images) && target.has(Feature::RobustImages);
    cx.features.set(Feature::RobustImages, leaves_images);
    let guarded = cx.guards && !leaves_bounds && !leaves_images && reflection.needs_trust.is_none();
    let Context { layout, features, report, .. } = cx;
    Ok(Legalized { code, entry_point, workgroup_size, reflection, layout, draw_constants, features, guarded, report })
}
