//! The sizes past which a module is refused. Below them, time and memory grow linearly.

/// Bytes in a SPIR-V module.
pub const MODULE_BYTES: usize = 256 << 20;
/// A module's id bound. This is SPIR-V's own universal limit.
pub const ID_BOUND: usize = 4_194_303;
/// Instructions in an entry point and its functions, after inlining. A GPU's driver inlines every call, so for a device
/// they are counted as if that had been done.
pub const INSTRUCTIONS: usize = 4_000_000;
/// Depth of nested control flow, through calls too. This is SPIR-V's own universal limit.
pub const NESTING: usize = 1023;
/// Invocations in a workgroup. A device may allow fewer.
pub const INVOCATIONS: usize = 1 << 16;
/// Depth of nested calls.
pub const CALL_DEPTH: usize = 256;
/// Calls that are inlined, counting those of a function each time that it is.
pub const CALLS: usize = 1 << 19;
/// Depth of nested types.
pub const TYPE_DEPTH: usize = 255;
/// Depth of nested arrays and structs in a type that [`typed`](crate::typed) generates.
pub const TYPED_DEPTH: usize = 48;
/// Scalars and vectors in one value that is built or chosen piece by piece. What is only loaded, stored, indexed or
/// passed may be larger.
pub const VALUE_PARTS: usize = 1 << 18;
/// Rows or columns of a cooperative matrix.
pub const MATRIX_ORDER: usize = 1024;
/// Bytes in one private or function variable, and of workgroup memory in one workgroup.
pub const VARIABLE_BYTES: usize = 16 << 20;
/// Bytes of private and function memory in one invocation.
pub const PRIVATE_BYTES: usize = 64 << 20;
/// Bytes of push constants, or of a kernel's by-value arguments.
pub const PUSH_BYTES: usize = 64 << 10;
/// Buffers in a descriptor array, and variables that one pointer may choose among.
pub const POINTER_TARGETS: usize = 1024;
/// Images or samplers in an array.
pub const IMAGE_ARRAY: usize = 1 << 20;
/// The location of an input or an output, and the scalars and vectors in one. A device allows far fewer.
pub const LOCATIONS: usize = 4096;
/// Depth of operators, brackets and `else`s in WGSL.
pub const WGSL_NESTING: usize = 16_384;
/// Declarations outside any function in WGSL.
pub const WGSL_DECLARATIONS: usize = 1 << 18;
/// Bytes in the text of a nox formula.
pub const FORMULA_BYTES: usize = 16 << 20;
/// Depth of nested evaluation in a nox formula, and the number of its parameters. The turns of a loop add nothing.
pub const FORMULA_DEPTH: usize = 100_000;
/// Nodes that the nox compiler visits, counting shared code each time it is used, and nodes in a formula's result.
pub const FORMULA_WORK: usize = 2_000_000;
/// Nodes of a nox loop's subject that change from turn to turn.
pub const LOOP_STATE: usize = 16_384;
/// Digests that one nox hash holds at run time: three for each computed atom, and one for each cell or constant.
pub const HASH_DIGESTS: usize = 4096;
