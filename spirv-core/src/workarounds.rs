//! The faults of drivers that code is written round.

use crate::Target;

/// Faults of a target's driver. The compiler avoids each one that is set, or detects it where it cannot be avoided.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Workarounds {
    /// All the loops of a subgroup end after 65,535 turns in total, and nothing says so. A kernel that ran out of turns
    /// is then [`Error::Stopped`](crate::Error::Stopped).
    ///
    /// Seen in lavapipe 22.3.6 and not in 26.2.3; assumed of every version before 26.2. Shown by the test
    /// `a_long_loop_is_right_or_an_error`.
    pub cuts_long_loops: bool,
    /// `OpGroupNonUniformElect` aborts the compiler.
    ///
    /// Seen in Intel's CPU OpenCL 2026.2. Shown by `subgroup_elect_alone.amber`.
    pub aborts_on_elect: bool,
    /// Products over a subgroup are wrong.
    ///
    /// Seen in Intel's CPU OpenCL 2026.2. Shown by `subgroup_products.amber`.
    pub wrong_subgroup_products: bool,
    /// A subgroup ends with each row of its workgroup, however short the row is.
    ///
    /// Seen in Intel's CPU OpenCL 2026.2 and in lavapipe 22.3.6. Shown by `subgroup_across_rows.amber`.
    pub subgroups_end_with_rows: bool,
    /// `x * 0` is folded to zero even under `SignedZeroInfNanPreserve`.
    ///
    /// Seen in lavapipe 22.3.6 and not in 26.2.3. Shown by `ieee_special_values.amber`.
    pub folds_special_values: bool,
    /// A barrier of a subgroup counts as one of the workgroup, so other subgroups pass their next barrier too early. The
    /// invocations of a subgroup run in lockstep, and need none.
    ///
    /// Seen in lavapipe 26.2.3 and not in 22.3.6. Shown by `subgroup_barrier_in_one_subgroup.amber`.
    pub miscounts_subgroup_barriers: bool,
    /// Asking a storage image for its number of layers gives invalid code, so a launcher's table holds that number.
    ///
    /// Seen in the SPIR-V that naga 31 writes for wgpu. The validation layer shows it in the test
    /// `a_cube_is_sampled_by_direction_and_written_by_face`.
    pub cannot_count_storage_layers: bool,
}

impl Target {
    /// Adds the faults of a Vulkan driver, which is known by its `driverName` and `driverInfo`.
    pub fn add_faults_of_vulkan_driver(&mut self, name: &str, version: &str) {
        if name != "llvmpipe" {
            return;
        }
        // It ignores the conditions beyond its 80th level, and adds some levels of its own.
        self.limits.nesting = self.limits.nesting.min(64);
        let is_old = mesa_version(version).is_none_or(|version| version < (26, 2));
        self.workarounds.cuts_long_loops = is_old;
        self.workarounds.subgroups_end_with_rows = is_old;
        self.workarounds.folds_special_values = is_old;
        self.workarounds.miscounts_subgroup_barriers = true;
    }
}

/// The major and minor number in text such as `Mesa 22.3.6 (LLVM 15.0.6)`.
fn mesa_version(text: &str) -> Option<(u32, u32)> {
    let mut numbers = text.strip_prefix("Mesa ")?.split('.').map(|number| number.parse().ok());
    numbers.next()?.zip(numbers.next()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lavapipe_that_is_known_to_be_good_is_trusted_with_long_loops() {
        let cuts = |name, version| {
            let mut target = Target::vulkan_1_3();
            target.add_faults_of_vulkan_driver(name, version);
            target.workarounds.cuts_long_loops
        };
        assert!(cuts("llvmpipe", "Mesa 22.3.6 (LLVM 15.0.6)") && cuts("llvmpipe", "a build of its own"));
        assert!(!cuts("llvmpipe", "Mesa 26.2.3 (LLVM 21.1.8)") && !cuts("radv", "Mesa 22.3.6"));
    }
}
