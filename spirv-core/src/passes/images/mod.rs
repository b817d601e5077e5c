//! Images and samplers: from the pointers that the readers pass around, to what a target has.

mod lower;
mod native;
mod quads;
pub mod resolve;
mod sample;
mod source;
mod table;
mod views;

pub use self::lower::run as lower;
pub use self::views::named_formats;
