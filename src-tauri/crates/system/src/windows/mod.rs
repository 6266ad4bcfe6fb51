//! Windows: process handles for identity, exits and ending, and the Restart Manager for a file's holders.

pub mod child;
pub(crate) mod files;
mod handle;
pub mod socket;
mod table;

use std::io;
use std::path::{Component, Path, Prefix};

pub use handle::Handle;
pub use table::SystemTable;

pub use crate::portable::{
    Listeners, has_window, idle_time_at_terminal, raise_window, share_a_terminal, usage,
};

/// Whether a folder is on a share, such as WSL's, where changes made elsewhere may send no events.
pub fn is_silent(folder: &Path) -> bool {
    let is_a_share = |prefix| matches!(prefix, Prefix::UNC(..) | Prefix::VerbatimUNC(..));
    matches!(folder.components().next(), Some(Component::Prefix(prefix)) if is_a_share(prefix.kind()))
}

/// A console has no foreground process group, so nothing proves it.
pub fn is_in_the_foreground(_id: crate::ProcessId) -> bool {
    false
}

/// For the calls that return zero when they fail.
fn checked(result: i32) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
