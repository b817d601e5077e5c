//! The subgroup operations that `lower_subgroups` leaves.

use naga::{CollectiveOperation, Direction, Expression, GatherMode, Statement, SubgroupOperation};
use spirv::GroupOperation;

use super::function::{Writer, Written};
use crate::Result;
use crate::ir::{SpvOp, Subgroup, Value};

/// WGSL rejects a constant lane that no subgroup can have.
const LANES: u64 = 128;

impl Writer<'_> {
    pub fn subgroup(&mut self, value: Value, subgroup: Subgroup) -> Result<Written> {
        use SpvOp::*;
        let program = self.program;
        let inst = &program[value];
        let signed = matches!(subgroup.op, GroupNonUniformSMin | GroupNonUniformSMax);
        let argument = self.operand(*inst.args.first().ok_or_else(|| self.no_form(value))?, signed);
        if subgroup.op == GroupNonUniformBallot {
            let result = self.result(Expression::SubgroupBallotResult);
            self.push(Statement::SubgroupBallot { result, predicate: Some(argument) });
            return Ok(result.into());
        }
        let constant = inst.args.get(1).and_then(|&lane| program.constant(lane));
        let lane = match constant {
            Some(constant) => Some(self.word((constant % LANES) as u32)),
            None => inst.args.get(1).map(|&lane| self.operand(lane, false)),
        };
        let mode = match (subgroup.op, lane) {
            (GroupNonUniformBroadcastFirst, _) => Some(GatherMode::BroadcastFirst),
            (GroupNonUniformBroadcast, Some(lane)) => Some(GatherMode::Broadcast(lane)),
            (GroupNonUniformShuffle, Some(lane)) => Some(GatherMode::Shuffle(lane)),
            (GroupNonUniformShuffleXor, Some(mask)) => Some(GatherMode::ShuffleXor(mask)),
            (GroupNonUniformShuffleUp, Some(delta)) => Some(GatherMode::ShuffleUp(delta)),
            (GroupNonUniformShuffleDown, Some(delta)) => Some(GatherMode::ShuffleDown(delta)),
            (GroupNonUniformQuadBroadcast, Some(lane)) => Some(GatherMode::QuadBroadcast(lane)),
            (GroupNonUniformQuadSwap, _) => (constant
                .and_then(|at| [Direction::X, Direction::Y, Direction::Diagonal].get(at as usize)))
            .map(|&direction| GatherMode::QuadSwap(direction)),
            _ => None,
        };
        let ty = self.globals.data_type(inst.ty, signed);
        let result = self.result(Expression::SubgroupOperationResult { ty });
        let statement = match (mode, collective(subgroup)) {
            (Some(mode), _) => Statement::SubgroupGather { mode, argument, result },
            (_, Some((op, collective_op))) => {
                Statement::SubgroupCollectiveOperation { op, collective_op, argument, result }
            }
            _ => return Err(self.no_form(value)),
        };
        self.push(statement);
        Ok(Written { expr: result, signed })
    }
}

fn collective(subgroup: Subgroup) -> Option<(SubgroupOperation, CollectiveOperation)> {
    use SpvOp::*;
    let op = match subgroup.op {
        GroupNonUniformAll => SubgroupOperation::All,
        GroupNonUniformAny => SubgroupOperation::Any,
        GroupNonUniformIAdd | GroupNonUniformFAdd => SubgroupOperation::Add,
        GroupNonUniformIMul | GroupNonUniformFMul => SubgroupOperation::Mul,
        GroupNonUniformSMin | GroupNonUniformUMin | GroupNonUniformFMin => SubgroupOperation::Min,
        GroupNonUniformSMax | GroupNonUniformUMax | GroupNonUniformFMax => SubgroupOperation::Max,
        GroupNonUniformBitwiseAnd => SubgroupOperation::And,
        GroupNonUniformBitwiseOr => SubgroupOperation::Or,
        GroupNonUniformBitwiseXor => SubgroupOperation::Xor,
        _ => return None,
    };
    let operation = match subgroup.operation {
        None | Some(GroupOperation::Reduce) => CollectiveOperation::Reduce,
        Some(GroupOperation::InclusiveScan) => CollectiveOperation::InclusiveScan,
        Some(GroupOperation::ExclusiveScan) => CollectiveOperation::ExclusiveScan,
        Some(_) => return None,
    };
    Some((op, operation))
}
