//! What a reader learnt about a module beyond its code, for reflection and for the report.

use crate::SpecConstant;

#[derive(Clone, Debug, Default)]
pub struct Source {
    pub is_kernel: bool,
    pub spec_constants: Vec<SpecConstant>,
    /// In a Kernel module, the argument number and the padded size of each member of the push block.
    pub push_arguments: Vec<(u32, u32)>,
    pub counts: Counts,
}

/// What the reader did, for the report.
#[derive(Clone, Debug, Default)]
pub struct Counts {
    pub structure: Repairs,
    /// The calls that the reader had to inline itself.
    pub calls: usize,
    pub dead_blocks: usize,
    pub undominated_values: usize,
    pub wide_phi_operands: usize,
    pub lanes_of_scalars: usize,
    pub pointer_casts: usize,
}

/// How much of the structure had to be supplied.
#[derive(Clone, Copy, Debug, Default)]
pub struct Repairs {
    pub missing_merges: usize,
    pub wrong_merges: usize,
    pub irreducible_loops: usize,
}
