//! A workgroup as rows of lanes: its subgroups where their size is known, and else runs of 16 invocations.

use spirv_core::builder::{Builder, Combine, Memory, Numeric, Scalar, Span, Val};
use spirv_core::{DeviceInfo, Feature};

use crate::job::Job;

/// The lanes of a row that is not a subgroup.
pub const PLAIN_LANES: u32 = 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Group {
    pub rows: u32,
    pub lanes: u32,
    pub has_subgroups: bool,
}

/// The size of the device's subgroups, if they have one and are large enough to be of use.
fn subgroup_size(info: &DeviceInfo) -> Option<u32> {
    info.subgroup_size.filter(|&size| size >= 8 && info.target.features.contains(Feature::Subgroups))
}

impl Group {
    /// The largest within the device's limits and these, which are powers of two.
    pub fn new(job: &Job, max_threads: u32, max_rows: u32) -> Self {
        let threads = job.threads(max_threads);
        let subgroup = subgroup_size(job.info()).filter(|&size| size <= threads);
        let lanes = subgroup.unwrap_or(PLAIN_LANES);
        Self { rows: (threads / lanes).clamp(1, max_rows), lanes, has_subgroups: subgroup.is_some() }
    }

    pub fn threads(self) -> u32 {
        self.rows * self.lanes
    }

    /// The invocation's row, and its lane in that row.
    pub fn place(self, b: &Builder) -> (Val<'_, u32>, Val<'_, u32>) {
        // The remainders change nothing, but let the compiler drop the guards of what these index.
        match self.has_subgroups {
            true => (b.subgroup_id() % self.rows, b.subgroup_lane() % self.lanes),
            false => (b.local_index() / self.lanes, b.local_index() % self.lanes),
        }
    }

    /// The invocation's number, row by row. No device promises that this is its local index.
    pub fn rank(self, b: &Builder) -> Val<'_, u32> {
        let (row, lane) = self.place(b);
        row * self.lanes + lane
    }

    /// The sum of the values of lower ranks, and that of all. A barrier must pass before this code runs again.
    pub fn exclusive_sum<'b, S: Scalar + Numeric>(self, value: Val<'b, S>) -> (Val<'b, S>, Val<'b, S>) {
        let b = value.builder();
        let ((row, lane), zero) = (self.place(b), b.default::<S>());
        let in_row = if self.has_subgroups {
            value.subgroup(Combine::Add, Span::Exclusive)
        } else {
            let values = b.array::<S>(Memory::Workgroup, "values", self.threads());
            values.set(b.local_index(), value);
            b.barrier();
            let earlier = |other: u32| lane.gt(other).select(values.get(row * self.lanes + other), zero);
            (0..self.lanes - 1).fold(zero, |sum, other| sum + earlier(other))
        };
        let totals = b.array::<S>(Memory::Workgroup, "row_totals", self.rows);
        b.if_(lane.eq(self.lanes - 1), || totals.set(row, in_row + value));
        b.barrier();
        let (mut before, mut total) = (zero, zero);
        for other in 0..self.rows {
            before = row.eq(other).select(total, before);
            total += totals.get(other);
        }
        (before + in_row, total)
    }
}
