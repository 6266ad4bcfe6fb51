//! Linux: `/proc` for the table, pidfds for signals and exits.

pub mod child;
mod handle;
mod table;
mod usage;
mod windows;

pub use handle::Handle;
pub use table::SystemTable;
pub use usage::{Usage, usage};
pub use windows::raise_window;
