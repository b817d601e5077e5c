//! How code meets its caller: the rules of layout, the slots and the hidden constants. The passes decide them, the
//! writers spell them, and the launcher supplies them.

mod image_choice;
pub mod image_table;
pub mod layout;
mod slots;
mod variant;

pub use image_choice::ImageChoice;
pub use image_table::{LevelLayout, TableEntry, TableEntryKind, TexelLayout};
pub use slots::{Hidden, Layout, PushArgument, Slot, SlotSource};
pub use variant::{Descriptor, Variant};
