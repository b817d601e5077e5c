//! The sizes past which a module is refused. Below them, time and memory grow linearly.

/// Bytes in a SPIR-V module.
pub const MODULE_BYTES: usize = 256 << 20;
/// A module's id bound. This is SPIR-V's own universal limit.
pub const ID_BOUND: usize = 4_194_303;
/// Instructions in an entry point once every call is inlined and every aggregate is split.
pub const INSTRUCTIONS: usize = 4_000_000;
/// Depth of nested control flow after inlining. This is SPIR-V's own universal limit.
pub const NESTING: usize = 1023;
/// Invocations in a workgroup. A device may allow fewer.
pub const INVOCATIONS: usize = 1 << 16;
/// Depth of nested calls.
pub const CALL_DEPTH: usize = 256;
/// Depth of nested types.
pub const TYPE_DEPTH: usize = 255;
/// Scalars and vectors in one value. Variables may be larger, as long as they are not loaded whole.
pub const VALUE_PARTS: usize = 1 << 18;
/// Bytes of private and function memory in one invocation, and of workgroup memory in one workgroup.
pub const VARIABLE_BYTES: usize = 16 << 20;
/// Bytes of push constants, or of a kernel's by-value arguments.
pub const PUSH_BYTES: usize = 64 << 10;
/// Buffers in a descriptor array, and variables that one pointer may choose among.
pub const POINTER_TARGETS: usize = 1024;
