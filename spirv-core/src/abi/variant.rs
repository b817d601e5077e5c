//! The forms in which one kernel may be launched.

/// What a device's launcher provides beyond the module's own interface.
///
/// Nearly every dispatch runs the default variant. The others are compiled when a dispatch first needs them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Variant {
    /// The dispatch is one piece of a larger one, or has 2^32 invocations along an axis. The builtins take an origin
    /// and a total from the launcher, and a 64-bit global id is computed in full.
    pub split: bool,
    /// A range is shorter than its slot's least size or ends inside a word, so the native length and the device's own
    /// bounds are too coarse.
    pub exact_sizes: bool,
    /// One buffer is bound twice and written, so every binding is writable storage that may alias any other.
    pub aliased: bool,
    /// For a target that cannot alias: each buffer whose range overlaps another's, with the first of its group.
    pub overlaps: Vec<(Descriptor, Descriptor)>,
}

/// An index into [`Reflection::bindings`](crate::Reflection::bindings), and an element of that binding.
pub type Descriptor = (usize, u32);

impl Variant {
    pub fn overlap_leader(&self, descriptor: Descriptor) -> Option<Descriptor> {
        self.overlaps.iter().find(|pair| pair.0 == descriptor).map(|pair| pair.1)
    }
}
