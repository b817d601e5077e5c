//! Writes kernels in Rust, with no shader toolchain.
//!
//! ```
//! use spirv_core::builder::Builder;
//!
//! let b = Builder::new("saxpy", [64, 1, 1]);
//! let a = b.push_constant::<f32>("a");
//! let (x, y) = (b.buffer::<f32>("x"), b.buffer::<f32>("y"));
//! let i = b.global_id().x();
//! b.if_(i.lt(y.len()), || y.set(i, a * x.get(i) + y.get(i)));
//! let module = b.finish()?;
//! # Ok::<(), spirv_core::Error>(())
//! ```
//!
//! One [`Builder`] has two layers, which mix freely:
//!
//! | | Typed | Run-time typed |
//! |---|---|---|
//! | Values | [`Val<T>`], with operators | [`Value`], with [`Builder::apply`] |
//! | Memory | [`Ptr<T>`] | [`Pointer`] |
//! | Images | [`SampledImage`], [`StorageImage`] | [`Descriptor`] |
//! | Control flow | closures: [`Builder::if_`], [`Builder::for_`], ... | [`Block`], [`Phi`], [`Builder::branch`], ... |
//! | Functions | [`Builder::function`] | [`Builder::define`], [`Builder::declare_function`] |
//! | A mistake is | a compile error, or else the error of [`Builder::finish`] | an `Err` from the call that made it |
//!
//! A kernel with no plain blocks, pointer parameters or cooperative matrices is valid SPIR-V 1.4 for Vulkan as it stands.
//! Plain blocks carry no merge instructions, any pointer can be passed, and matrices need another memory model:
//! [`Module::legalize`] or a device makes that valid.
//!
//! A type error does not compile:
//!
//! ```compile_fail,E0277
//! let b = spirv_core::builder::Builder::new("main", [1, 1, 1]);
//! let _ = b.constant(1.0f32) + b.constant(1u32);
//! ```

mod blocks;
mod cooperative;
mod debug;
mod function;
mod goldilocks;
mod image;
mod memory;
mod op;
mod parallel;
mod stage;
mod state;
mod typed;
mod types;
mod value;

use std::cell::RefCell;
use std::fmt;

pub use blocks::{Block, Phi};
pub use cooperative::{Order, Role};
pub use function::{Argument, Callable, Parameter};
pub use goldilocks::Goldilocks;
pub use image::{Descriptor, Lookup};
pub use memory::{Memory, Pointer};
pub use op::Op;
pub use parallel::{Combine, Span};
pub use stage::Location;
use state::State;
pub use typed::*;
pub use types::Type;
pub use value::Value;

use crate::{Error, Module, Result, Stage};

/// A module of entry points, under construction. Code is appended in the order of the calls.
///
/// Values borrow their builder, so that they can be `Copy` and have operators.
pub struct Builder {
    state: RefCell<State>,
}

impl Builder {
    /// Starts the entry point `name`, with this many invocations in a workgroup along each axis.
    #[track_caller]
    pub fn new(name: &str, workgroup_size: [u32; 3]) -> Self {
        Self::starting(name, Stage::Compute, workgroup_size)
    }

    #[track_caller]
    fn starting(name: &str, stage: Stage, workgroup_size: [u32; 3]) -> Self {
        let builder = Self::without_entry_point();
        let begun = builder.state.borrow_mut().begin_entry_point(name, stage, workgroup_size);
        builder.keep(begun);
        builder
    }

    /// Starts a module whose code is all in [entry points](Builder::entry_point) and functions that are added later.
    pub fn without_entry_point() -> Self {
        Self { state: RefCell::new(State::new()) }
    }

    /// Writes one more entry point by running `body`, then goes on where the builder was.
    ///
    /// Entry points share functions, buffers and push constants. Each needs only those that it uses.
    pub fn entry_point(&self, name: &str, workgroup_size: [u32; 3], body: impl FnOnce() -> Result<()>) -> Result<()> {
        self.write_entry_point(name, Stage::Compute, workgroup_size, body)
    }

    fn write_entry_point(
        &self,
        name: &str,
        stage: Stage,
        size: [u32; 3],
        body: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let outer = self.state.borrow_mut().begin_entry_point(name, stage, size)?;
        let written = body().and_then(|()| self.end_function());
        let mut state = self.state.borrow_mut();
        let function = std::mem::replace(&mut state.function, outer);
        if written.is_err() {
            state.entry_points.retain(|entry| entry.id != function.signature.id);
        }
        written
    }

    /// The module, or the first mistake made through the typed layer, with its file and line.
    pub fn finish(self) -> Result<Module> {
        if let Some(error) = self.state.borrow_mut().error.take() {
            return Err(error);
        }
        if self.state.borrow().function.signature.id != state::NO_FUNCTION {
            self.end_function()?;
        }
        Module::from_words(self.state.into_inner().assemble()?)
    }

    /// Keeps an error for `finish`, since an operator has no way to return one.
    #[track_caller]
    fn keep<T>(&self, result: Result<T>) -> Option<T> {
        let location = std::panic::Location::caller();
        let locate = |error| match error {
            Error::Argument(reason) => Error::Argument(format!("{location}: {reason}")),
            other => other,
        };
        result.map_err(|error| _ = self.state.borrow_mut().error.get_or_insert_with(|| locate(error))).ok()
    }

    fn owns(&self, owner: &Self, what: &str) -> Result<()> {
        require(std::ptr::eq(self, owner), || format!("the {what} belongs to another builder"))
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").finish_non_exhaustive()
    }
}

fn mistake(reason: impl Into<String>) -> Error {
    Error::Argument(reason.into())
}

fn require(holds: bool, reason: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(mistake(reason())) }
}
