//! Turns what the checker saw into findings, each once.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::races::{Record, Touch};
use super::spot::Spot;
use crate::cpu::code::{Code, local_id};
use crate::cpu::finding::{Finding, FindingKind, Log, SourceLine};
use crate::ir::OriginId;

/// A step, and a lane of the current workgroup that runs it.
#[derive(Clone, Copy)]
pub struct Site {
    pub place: usize,
    pub lane: usize,
}

pub struct Reporter {
    code: Arc<Code>,
    groups: [u32; 3],
    log: Arc<Log>,
    /// The current workgroup's position in the dispatch.
    pub workgroup: u64,
    reported: FxHashSet<(FindingKind, OriginId, u64)>,
}

impl Reporter {
    pub fn new(code: Arc<Code>, groups: [u32; 3], log: Arc<Log>) -> Self {
        Self { code, groups, log, workgroup: 0, reported: FxHashSet::default() }
    }

    fn invocation(&self, workgroup: u64, lane: usize) -> [u32; 3] {
        let size = self.code.program.workgroup_size;
        let (group, local) = (crate::cpu::run::workgroup_id(self.groups, workgroup), local_id(size, lane as u32));
        [0, 1, 2].map(|axis| group[axis].wrapping_mul(size[axis]).wrapping_add(local[axis]))
    }

    fn describe(&self, place: usize) -> String {
        self.code.program.describe(self.code.steps[place].origin)
    }

    /// `rest` gives the end of the message, which starts with the invocation, from the text that names `spot`.
    fn report(
        &mut self,
        kind: FindingKind,
        site: Site,
        spot: Option<Spot>,
        other: Option<[u32; 3]>,
        rest: impl FnOnce(&Self, &str) -> String,
    ) {
        let origin = self.code.steps[site.place].origin;
        if !self.reported.insert((kind, origin, spot.map_or(0, |spot| spot.region))) {
            return;
        }
        let name = spot.map(|spot| spot.name(&self.code));
        let (variable, indices, text) = name.map(|name| (name.variable, name.indices, name.text)).unwrap_or_default();
        let invocation = self.invocation(self.workgroup, site.lane);
        let line = self.code.program.origins[origin].line.as_ref();
        self.log.add(Finding {
            kind,
            invocations: [invocation].into_iter().chain(other).collect(),
            variable,
            indices,
            line: line.map(|(file, line)| SourceLine { file: file.to_string(), line: *line }),
            message: format!("invocation {invocation:?} {}", rest(self, &text)),
        });
    }

    pub fn race(&mut self, site: Site, spot: Spot, touch: Touch, rival: Record) {
        let other = self.invocation(rival.time.workgroup(), rival.lane.into());
        self.report(FindingKind::DataRace, site, Some(spot), Some(other), |this, name| {
            let (here, there) = (this.describe(site.place), this.describe(rival.place as usize));
            let (verb, other_verb) = (touch.verb(), rival.touch.verb());
            format!("{verb} {name} at {here}, invocation {other:?} {other_verb} it at {there}, and nothing orders them")
        });
    }

    /// `extent` says what the access should have stayed within.
    pub fn out_of_range(&mut self, site: Site, spot: Spot, touch: Touch, extent: impl FnOnce() -> String) {
        self.report(FindingKind::OutOfRange, site, Some(spot), None, |this, name| {
            format!("{} {name}, outside {}, at {}", touch.verb(), extent(), this.describe(site.place))
        });
    }

    /// The step at `read` gave a value which has an `effect` at `site`.
    pub fn uninitialised(&mut self, read: usize, spot: Spot, site: Site, effect: &str) {
        self.report(FindingKind::UninitialisedRead, Site { place: read, ..site }, Some(spot), None, |this, name| {
            let (read, used) = (this.describe(read), this.describe(site.place));
            format!("uses {name}, which nothing had written when it was read at {read}; the value {effect} at {used}")
        });
    }

    /// `absent` waits at another barrier, or has ended.
    pub fn divergent_barrier(&mut self, site: Site, absent: usize, absent_at: Option<usize>) {
        let other = self.invocation(self.workgroup, absent);
        self.report(FindingKind::DivergentBarrier, site, None, Some(other), |this, _| {
            let instead = absent_at.map_or("has ended".into(), |place| format!("waits at {}", this.describe(place)));
            format!("waits at {}, but invocation {other:?} {instead}", this.describe(site.place))
        });
    }
}
