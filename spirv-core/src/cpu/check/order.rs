//! Which accesses happen before which.
//!
//! Workgroups run one after another, so one clock serves them all. Barriers are tracked exactly. Release and acquire
//! would need a clock for each invocation; instead an access counts as ordered if it was released, and if something
//! that was released after it has been acquired. That can miss a race, but never invents one.

use rustc_hash::FxHashMap;
use spirv::{MemorySemantics, Scope};

/// The workgroup's position in the dispatch, above a count of its synchronizing steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(u64);

impl Time {
    pub fn workgroup(self) -> u64 {
        self.0 >> 32
    }
}

/// Each field is a time before which something holds.
#[derive(Clone, Copy, Default)]
struct Lane {
    /// Its accesses have been released to its workgroup.
    released: Time,
    /// Its last release, which any later atomic write of its own carries.
    fence: Time,
    /// The latest release that its atomic reads have seen, for its next acquire.
    pending: Time,
    /// The latest release that it has acquired.
    horizon: Time,
}

/// The times before which a workgroup's accesses were released to the others.
#[derive(Default)]
struct Published {
    all: Time,
    by_lane: FxHashMap<usize, Time>,
}

pub struct Order {
    now: Time,
    /// The last barrier of the workgroup.
    barrier: Time,
    subgroup_size: usize,
    lanes: Vec<Lane>,
    /// For each lane and each peer in its subgroup, the last subgroup barrier that links them. Empty before the first.
    met: Vec<Time>,
    published: FxHashMap<u64, Published>,
}

/// The acquiring and releasing sides of an atomic or a barrier.
#[derive(Clone, Copy)]
pub struct Synchronization {
    pub acquires: bool,
    pub releases: bool,
    /// Whether other workgroups can acquire what it releases.
    pub leaves_workgroup: bool,
}

impl Synchronization {
    pub fn new(scope: Scope, semantics: MemorySemantics) -> Self {
        let both = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::SEQUENTIALLY_CONSISTENT;
        let buffers = MemorySemantics::UNIFORM_MEMORY | MemorySemantics::CROSS_WORKGROUP_MEMORY;
        let only_workgroup_memory =
            semantics.contains(MemorySemantics::WORKGROUP_MEMORY) && !semantics.intersects(buffers);
        Self {
            acquires: semantics.intersects(both | MemorySemantics::ACQUIRE),
            releases: semantics.intersects(both | MemorySemantics::RELEASE),
            leaves_workgroup: matches!(scope, Scope::Device | Scope::CrossDevice | Scope::QueueFamily)
                && !only_workgroup_memory,
        }
    }
}

impl Order {
    pub fn new(lanes: usize, subgroup_size: usize) -> Self {
        let (now, barrier, met, published) = Default::default();
        Self { now, barrier, subgroup_size, lanes: vec![Lane::default(); lanes], met, published }
    }

    pub fn now(&self) -> Time {
        self.now
    }

    pub fn start_workgroup(&mut self, position: u64) {
        self.now = Time(position << 32);
        self.barrier = self.now;
        self.lanes.fill(Lane::default());
        self.met.clear();
    }

    fn tick(&mut self) -> Time {
        self.now.0 += 1;
        self.now
    }

    /// Whether what lane `by` did at `time` happens before what `lane` of the current workgroup does now.
    pub fn precedes(&self, time: Time, by: usize, lane: usize) -> bool {
        let acquired = time < self.lanes[lane].horizon;
        if time.workgroup() != self.now.workgroup() {
            let covers = |published: &Published| {
                time < published.all || published.by_lane.get(&by).is_some_and(|&until| time < until)
            };
            return acquired && self.published.get(&time.workgroup()).is_some_and(covers);
        }
        let size = self.subgroup_size;
        by == lane
            || time < self.barrier
            || by / size == lane / size && self.met.get(lane * size + by % size).is_some_and(|&met| time < met)
            || acquired && time < self.lanes[by].released
    }

    pub fn acquire(&mut self, lane: usize) {
        let lane = &mut self.lanes[lane];
        lane.horizon = lane.horizon.max(lane.pending);
    }

    /// Releases the lane's own accesses, and those that precede them.
    pub fn release(&mut self, lane: usize, leaves_workgroup: bool) {
        let (now, size) = (self.tick(), self.subgroup_size);
        self.lanes[lane].fence = now;
        let mut published = leaves_workgroup.then(|| self.published.entry(now.workgroup()).or_default());
        if let Some(published) = &mut published {
            published.all = published.all.max(self.barrier).max(self.lanes[lane].horizon);
        }
        let peers = (lane / size * size..self.lanes.len()).zip(self.met.iter().skip(lane * size).take(size).copied());
        for (peer, until) in peers.chain([(lane, now)]) {
            self.lanes[peer].released = self.lanes[peer].released.max(until);
            if let Some(published) = &mut published {
                let entry = published.by_lane.entry(peer).or_default();
                *entry = until.max(*entry);
            }
        }
    }

    /// An atomic read of a word that carries this release.
    pub fn observe(&mut self, lane: usize, release: Time) {
        self.lanes[lane].pending = self.lanes[lane].pending.max(release);
    }

    /// The release that an atomic write by the lane carries.
    pub fn carried(&self, lane: usize) -> Time {
        self.lanes[lane].fence
    }

    /// Passes what any of `lanes` has acquired or released to all of them.
    fn meet(&mut self, lanes: impl Iterator<Item = usize> + Clone) -> Time {
        let now = self.tick();
        let horizon = lanes.clone().map(|lane| self.lanes[lane].horizon.max(self.lanes[lane].pending)).max();
        for lane in lanes {
            self.lanes[lane] = Lane { fence: now, horizon: horizon.unwrap_or_default(), ..self.lanes[lane] };
        }
        now
    }

    pub fn workgroup_barrier(&mut self) {
        self.barrier = self.meet(0..self.lanes.len());
    }

    /// `lanes` are the active ones of one subgroup.
    pub fn subgroup_barrier(&mut self, lanes: &[usize]) {
        let (now, size) = (self.meet(lanes.iter().copied()), self.subgroup_size);
        self.met.resize(self.lanes.len() * size, Time::default());
        let mut joined = vec![Time::default(); size];
        for &lane in lanes {
            for (joined, &met) in joined.iter_mut().zip(&self.met[lane * size..]) {
                *joined = met.max(*joined);
            }
            joined[lane % size] = now;
        }
        for &lane in lanes.iter() {
            self.met[lane * size..][..size].copy_from_slice(&joined);
        }
    }
}
