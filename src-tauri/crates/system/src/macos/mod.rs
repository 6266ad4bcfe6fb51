//! macOS: libproc for the table, kqueue for exits.

mod pin;
mod table;

pub(crate) use pin::Pin;
pub use table::{SystemTable, is_in_the_foreground};

pub use crate::portable::{
    Listeners, has_window, idle_time_at_terminal, raise_window, share_a_terminal, usage,
};

/// Whether a folder is on a file system where changes made elsewhere send no events.
pub fn is_silent(folder: &std::path::Path) -> bool {
    const MNT_LOCAL: u32 = 0x1000;
    rustix::fs::statfs(folder).is_ok_and(|system| system.f_flags & MNT_LOCAL == 0)
}
