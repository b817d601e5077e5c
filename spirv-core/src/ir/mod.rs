//! The private intermediate representation, and its meaning. `anyspv legalize --print-after all` prints it.
//!
//! A [`Program`] is one entry point and the functions that it calls. Each body is a tree of [`Stmt`]s over one arena
//! of instructions. This is `for (i = 0; i < id; i++) sum += i; data[id] = sum`:
//!
//! ```text
//! storage @0: {0: [i32, stride 4]}, binding 0:0
//! entry "main", workgroup 64 1 1 {
//!   %0: pointer = address @0
//!   %1: i32 = builtin LocalInvocationIndex
//!   set $0.sum, 0
//!   set $1.i, 0
//!   loop ^0 {
//!     %2: i32 = get $1.i
//!     %3: bool = ULessThan %2, %1
//!     if %3 {
//!     } else {
//!       break ^0
//!     }
//!     %4: i32 = get $0.sum
//!     %5: i32 = IAdd %4, %2
//!     set $0.sum, %5
//!     %6: i32 = IAdd %2, 1
//!     set $1.i, %6
//!   }
//!   %7: i32 = get $0.sum
//!   %8: pointer = offset stride 4 in tail, %0, %1
//!   store %8, %7
//! }
//! ```
//!
//! `%` is a [`Value`], `$` a [`Local`], `@` a [`Var`], `^` a [`Label`] and `&` a [`Func`].
//!
//! # Values and locals
//!
//! Values are SSA and lexically scoped: a result is visible from the next statement to the end of the list that holds
//! it. Constants are interned, stand in no list and are visible everywhere. What must cross a join, leave a scope or
//! survive a loop's turn travels in a local, so there are no phis. A pass that moves a value out of its scope calls
//! [`repair_scopes`].
//!
//! A [`Type`] is a scalar, a vector of two to four, the one untyped pointer, or opaque. Integers are signless. The
//! readers split small structs, arrays and matrices into those, and leave large ones in memory.
//!
//! # Operations
//!
//! [`Op`] lists them, and [`Op::row`] gives each one's operands, effect, convergence and phases. Arithmetic has tables
//! of its own, [`Alu`] and [`Math`], whose [`Traits`] let a pass ask what an operation is like instead of listing
//! operations. `typing` holds the rules for types.
//!
//! Arithmetic is total, as the same-answer contract defines it, and [`eval`] is that definition. Folding and the CPU
//! device both call it.
//!
//! # Control flow
//!
//! `If`, `Switch`, `Loop` and `Block` nest, and `Break` goes to the end of any construct around it. A loop repeats until
//! something breaks from it, and a `continue` is a break from a block that ends its body. Invocations reconverge at the
//! end of every construct, and before each turn of a loop.
//!
//! # Functions
//!
//! A call has no operands. Arguments and results travel in locals with a [`Role`], so a pass that splits or retypes
//! locals handles calls with no more code, and the writers derive each [`analysis::Signature`].
//!
//! ```text
//!   set parameter $0.x, %2              function &0.f {
//!   call &0.f                             %4: i32 = get parameter $0.x
//!   %3: i32 = get result $1.f             ..
//! ```
//!
//! From [`Phase::Inlined`] on, no pointer crosses a call, and only the entry point holds anything convergent.
//!
//! # Memory
//!
//! Memory is bytes. A [`Variable`] has a [`Shape`], which is how the module declared it, but any access at any offset
//! has a meaning. Each `offset` carries the [`Bound`] that its index must keep to. Lowering makes every pointer a typed
//! path, and then guards it. The store above becomes:
//!
//! ```text
//!   %8: i32 = length @0
//!   %9: bool = ULessThan %0, %8
//!   if %9 {
//!     %10: pointer = element @0, 0, %0
//!     store %10, %6
//!   }
//! ```
//!
//! # Stages
//!
//! A vertex or a fragment shader also has an [`Interface`], which [`StageOp`]s read and write. An operation that
//! [takes derivatives](Op::takes_derivatives) is convergent, so no pass copies it or puts it under a new condition.
//!
//! # Images
//!
//! An image or a sampler is a variable that holds a [`Handle`]. The readers pass it around as a pointer to that variable,
//! so it crosses calls, choices and memory as any pointer does. `resolve_handles` then gives each [`Op::Image`] the one
//! variable that it uses, and `lower_images` either keeps the operation or turns it into accesses to a buffer.
//!
//! # Changing a program
//!
//! A program is always in one [`Phase`], and [`verify`] holds it to that phase's promises. A lowering calls
//! [`Program::rewrite`], which offers it each instruction with a [`Builder`] at its place. This one spells `-x` as `0 - x`:
//!
//! ```text
//! program.rewrite(|b, _, inst| {
//!     let Op::Alu(Alu::SNegate) = inst.op else { return Ok(Rewrite::Keep) };
//!     let zero = b.constant(inst.ty, 0);
//!     Ok(Rewrite::Replace(b.sub(zero, inst.operand())))
//! })?;
//! ```
//!
//! The builder folds as it emits, and gives new instructions the origin and the float flags of the one that they
//! replace, so a later refusal still names the user's instruction. The results of [`analysis`] are dropped whenever an
//! instruction or a body changes.

pub mod analysis;
mod arena;
mod builder;
mod callback;
pub mod eval;
mod fold;
mod function;
mod interface;
mod matrix;
mod op;
mod opaque;
mod phase;
mod print;
mod program;
mod rewrite;
mod scopes;
mod shape;
mod source;
mod stmt;
mod types;
mod typing;
pub mod verify;

pub(crate) use arena::key;
pub use arena::{Arena, Key, SideTable};
pub use builder::Builder;
pub use callback::{Callback, CallbackBody, CallbackParameter};
pub use function::{Func, Function, Role};
pub use interface::{Axis, Input, Interface, Output, Point, Precision, StageOp};
pub use matrix::{Matrices, MatrixAccess, MatrixOp, MatrixType};
pub(crate) use op::lowered;
pub use op::{AccessFlags, Alu, Atomic, AtomicOp, Bound, Builtin, Math, Op, Specials};
pub use op::{Handle, ImageArgs, ImageKind, ImageOp};
pub use op::{Subgroup, SubgroupOp, Traits};
pub use opaque::{Opaque, OpaqueId, OpaqueOperand};
pub use phase::Phase;
pub use program::{
    Args, FormatId, Inst, Local, LocalDecl, Origin, OriginId, Program, RefusalId, Resource, Space, Value, Var,
    Variable, args,
};
pub use rewrite::Rewrite;
pub use scopes::repair_scopes;
pub use shape::{Member, Shape, ShapeKind};
pub use source::{Repairs, Source};
pub use stmt::{Case, Label, LoopHint, LoopParts, Stmt, walk};
pub use types::{OpaqueType, Type};
pub use typing::well_typed;

pub use crate::scalar::Scalar;
