//! Linux: `/proc` for the table, pidfds for signals and exits.

pub mod child;
mod handle;
mod table;

pub use handle::Handle;
pub use table::SystemTable;
