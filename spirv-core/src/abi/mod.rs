//! How code meets its caller: the rules of layout, the slots and the hidden constants. The passes decide them, the
//! writers spell them, and the launcher supplies them.

pub mod layout;
mod slots;
mod variant;

pub use slots::{Hidden, Layout, PushArgument, Slot, SlotSource};
pub use variant::{Descriptor, Variant};
