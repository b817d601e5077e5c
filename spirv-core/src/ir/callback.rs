//! A function that an opaque instruction takes as an operand, and that the driver calls.
//!
//! Passes need know nothing of it. Until `outline_callbacks`, its statements stand in a loop just before that
//! instruction, which says all that is known: they run any number of times, on arguments that could be anything.
//!
//! ```text
//! loop ^0 {
//!   %0: bool = opaque Function            whether the driver has made its last call
//!   if %0 { break ^0 }
//!   %1: f32 = opaque FunctionParameter    one for each part of each parameter
//!   %2: f32 = FMul %1, 2.0
//!   opaque ReturnValue, %2
//! }
//! %3: opaque = opaque CooperativeMatrixPerElementOpNV, ..
//! ```

use std::sync::Arc;

use super::{Func, Local, Shape};

#[derive(Clone, Debug)]
pub struct Callback {
    pub parameters: Vec<CallbackParameter>,
    pub result: Arc<Shape>,
    /// From `outline_callbacks` on.
    pub body: Option<CallbackBody>,
}

#[derive(Clone, Debug)]
pub enum CallbackParameter {
    /// A scalar or a vector, which is one part.
    Value(Arc<Shape>),
    /// This many of those, each a part.
    Array(Arc<Shape>, u32),
    /// The physical address of a block of this shape, whose size tells the driver where the next one lies. Its part is
    /// two words.
    Address(Arc<Shape>),
}

#[derive(Clone, Debug)]
pub struct CallbackBody {
    pub func: Func,
    /// The function's parameter for each part.
    pub parts: Vec<Local>,
    pub result: Local,
}
