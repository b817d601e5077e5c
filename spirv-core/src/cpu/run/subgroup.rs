//! Subgroup operations. A subgroup is a run of consecutive lanes.

use spirv::GroupOperation::{ExclusiveScan, InclusiveScan};

use super::registers::{Register, Registers};
use crate::cpu::code::{Step, SubgroupStep};
use crate::ir::Alu::{FOrdEqual, IEqual};
use crate::ir::{Op, Scalar, SubgroupOp, eval};

/// One step, as the active lanes of one subgroup run it.
pub struct Tangle<'a> {
    step: SubgroupStep,
    size: usize,
    args: [&'a Register; 5],
    pub lanes: &'a [usize],
}

impl<'a> Tangle<'a> {
    pub fn each(
        step: &Step,
        subgroup: SubgroupStep,
        size: usize,
        registers: &'a Registers,
        active: &'a [usize],
    ) -> impl Iterator<Item = Self> + use<'a> {
        let args = step.args.map(|arg| &registers[arg]);
        // The size is a power of two.
        active.chunk_by(move |a, b| a ^ b < size).map(move |lanes| Self { step: subgroup, size, args, lanes })
    }

    pub fn run(&self, out: &mut Register) {
        let value = |lane: &usize| self.args[0].get(*lane);
        let scalar = self.step.scalar;
        let shared = match self.step.subgroup.op {
            SubgroupOp::All => self.lanes.iter().all(|lane| value(lane) != 0).into(),
            SubgroupOp::Any => self.lanes.iter().any(|lane| value(lane) != 0).into(),
            SubgroupOp::AllEqual => {
                let (equal, first) = (if scalar.is_float() { FOrdEqual } else { IEqual }, value(&self.lanes[0]));
                self.lanes
                    .iter()
                    .all(|lane| eval::alu(equal, scalar, Scalar::Bool, first, value(lane)) == Some(1))
                    .into()
            }
            SubgroupOp::Ballot => {
                let bits: u128 = self.lanes.iter().map(|lane| u128::from(value(lane)) << self.id(*lane)).sum();
                u64::from((bits >> (32 * self.step.word)) as u32)
            }
            op => match op.combiner() {
                Some(combiner) => return self.scan(combiner, op.identity(scalar), out),
                None => return self.lanes.iter().for_each(|&lane| out.set(lane, self.own_result(lane))),
            },
        };
        for &lane in self.lanes {
            out.set(lane, shared);
        }
    }

    fn id(&self, lane: usize) -> usize {
        lane & (self.size - 1)
    }

    fn cluster(&self) -> usize {
        self.step.subgroup.cluster.map_or(self.size, usize::from).min(self.size)
    }

    /// Combines values in the order of their lanes.
    fn scan(&self, combiner: Op, identity: u64, out: &mut Register) {
        let operation = self.step.subgroup.operation;
        for cluster in self.lanes.chunk_by(|a, b| a ^ b < self.cluster()) {
            let mut total = None;
            for &lane in cluster {
                let (before, value) = (total, self.args[0].get(lane));
                total = before.map_or(Some(value), |before| eval::combine(combiner, self.step.scalar, before, value));
                out.set(lane, if operation == Some(ExclusiveScan) { before } else { total }.unwrap_or(identity));
            }
            if !matches!(operation, Some(InclusiveScan | ExclusiveScan)) {
                for &lane in cluster.iter() {
                    out.set(lane, total.unwrap_or(identity));
                }
            }
        }
    }

    fn own_result(&self, lane: usize) -> u64 {
        let below = |count: usize| u128::MAX.checked_shr(128 - count as u32).unwrap_or(0);
        let ballot =
            || (0..4).map(|at| u128::from(self.args[at].get(lane)) << (32 * at)).sum::<u128>() & below(self.size);
        match self.step.subgroup.op {
            SubgroupOp::Elect => (lane == self.lanes[0]).into(),
            SubgroupOp::InverseBallot => (ballot() >> self.id(lane)) as u64 & 1,
            SubgroupOp::BallotBitExtract => ballot().checked_shr(self.args[4].get(lane) as u32).unwrap_or(0) as u64 & 1,
            SubgroupOp::BallotBitCount => {
                let counted = match self.step.subgroup.operation {
                    Some(InclusiveScan) => self.id(lane) + 1,
                    Some(ExclusiveScan) => self.id(lane),
                    _ => self.size,
                };
                (ballot() & below(counted)).count_ones().into()
            }
            SubgroupOp::BallotFindLSB if ballot() == 0 => u32::MAX.into(),
            SubgroupOp::BallotFindLSB => ballot().trailing_zeros().into(),
            SubgroupOp::BallotFindMSB => ballot().checked_ilog2().unwrap_or(u32::MAX).into(),
            _ => self.args[0].get(self.source(lane).unwrap_or(lane)),
        }
    }

    /// For an operation that does not move values: whether the first operand of `from` bears on the result of `to`.
    pub fn feeds(&self, from: usize, to: usize) -> bool {
        let SubgroupStep { subgroup, word, .. } = self.step;
        match (subgroup.op, subgroup.operation) {
            (SubgroupOp::Ballot, _) => self.id(from) / 32 == word.into(),
            (SubgroupOp::All | SubgroupOp::Any | SubgroupOp::AllEqual, _) => true,
            (op, _) if op.combiner().is_none() => from == to,
            (_, Some(InclusiveScan)) => from <= to,
            (_, Some(ExclusiveScan)) => from < to,
            _ => from ^ to < self.cluster(),
        }
    }

    /// For an operation that moves values: the lane whose value `lane` gets. That is itself if it asks for a lane that
    /// is inactive or does not exist, where SPIR-V leaves the result undefined.
    pub fn source(&self, lane: usize) -> Option<usize> {
        let (id, operand, cluster) = (self.id(lane), self.args[1].get(lane) as usize, self.cluster());
        let wanted = match self.step.subgroup.op {
            SubgroupOp::BroadcastFirst => self.id(self.lanes[0]),
            SubgroupOp::Broadcast | SubgroupOp::Shuffle => operand,
            SubgroupOp::ShuffleXor => id ^ operand,
            SubgroupOp::ShuffleUp => id.wrapping_sub(operand),
            SubgroupOp::ShuffleDown => id.saturating_add(operand),
            SubgroupOp::QuadBroadcast => id & !3 | operand & 3,
            SubgroupOp::QuadSwap => id ^ (operand % 3 + 1),
            SubgroupOp::Rotate => id / cluster * cluster + id.wrapping_add(operand) % cluster,
            _ => return None,
        };
        let source = (wanted < self.size).then(|| lane - id + wanted);
        Some(source.filter(|source| self.lanes.binary_search(source).is_ok()).unwrap_or(lane))
    }
}
