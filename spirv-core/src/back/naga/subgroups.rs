//! The subgroup operations that `lower_subgroups` leaves.

use naga::{CollectiveOperation, Direction, Expression, GatherMode, Statement, SubgroupOperation};
use spirv::GroupOperation;

use super::function::{Writer, Written};
use crate::Result;
use crate::ir::{Subgroup, SubgroupOp, Value};

/// WGSL rejects a constant lane that no subgroup can have.
const LANES: u64 = 128;

impl Writer<'_> {
    pub fn subgroup(&mut self, value: Value, subgroup: Subgroup) -> Result<Written> {
        use SubgroupOp::*;
        let program = self.program;
        let inst = &program[value];
        let signed = matches!(subgroup.op, SMin | SMax);
        let argument = self.operand(*inst.args.first().ok_or_else(|| self.no_form(value))?, signed);
        if subgroup.op == Ballot {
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
            (BroadcastFirst, _) => Some(GatherMode::BroadcastFirst),
            (Broadcast, Some(lane)) => Some(GatherMode::Broadcast(lane)),
            (Shuffle, Some(lane)) => Some(GatherMode::Shuffle(lane)),
            (ShuffleXor, Some(mask)) => Some(GatherMode::ShuffleXor(mask)),
            (ShuffleUp, Some(delta)) => Some(GatherMode::ShuffleUp(delta)),
            (ShuffleDown, Some(delta)) => Some(GatherMode::ShuffleDown(delta)),
            (QuadBroadcast, Some(lane)) => Some(GatherMode::QuadBroadcast(lane)),
            (QuadSwap, _) => (constant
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
    use SubgroupOp::*;
    let op = match subgroup.op {
        All => SubgroupOperation::All,
        Any => SubgroupOperation::Any,
        IAdd | FAdd => SubgroupOperation::Add,
        IMul | FMul => SubgroupOperation::Mul,
        SMin | UMin | FMin => SubgroupOperation::Min,
        SMax | UMax | FMax => SubgroupOperation::Max,
        BitwiseAnd => SubgroupOperation::And,
        BitwiseOr => SubgroupOperation::Or,
        BitwiseXor => SubgroupOperation::Xor,
        // These move values.
        Ballot | Broadcast | BroadcastFirst | Shuffle | ShuffleXor | ShuffleUp | ShuffleDown | QuadBroadcast
        | QuadSwap => return None,
        // `lower_subgroups` has rebuilt these.
        Elect | AllEqual | Rotate | InverseBallot | BallotBitExtract | BallotBitCount | BallotFindLSB
        | BallotFindMSB | LogicalAnd | LogicalOr | LogicalXor => return None,
    };
    let operation = match subgroup.operation {
        None | Some(GroupOperation::Reduce) => CollectiveOperation::Reduce,
        Some(GroupOperation::InclusiveScan) => CollectiveOperation::InclusiveScan,
        Some(GroupOperation::ExclusiveScan) => CollectiveOperation::ExclusiveScan,
        Some(_) => return None,
    };
    Some((op, operation))
}
