//! Linux: `/proc` for the table, pidfds for signals and exits.

mod focus;
mod pin;
mod proc;
mod sandbox;
mod table;
mod usage;
mod x11;

pub use focus::{idle_time_at_terminal, terminal_of};
pub(crate) use pin::Pin;
pub(crate) use sandbox::first_to_end;
pub(crate) use table::confinement_of;
pub use table::{SystemTable, is_in_the_foreground, program_of, working_folder_of};
pub use usage::{Listeners, cpu_and_memory};
pub use x11::{raise_window, windows_of};

/// Whether a folder is on a file system where changes made elsewhere send no events.
pub fn is_silent(folder: &std::path::Path) -> bool {
    const NFS: u32 = 0x6969;
    const CIFS: u32 = 0xff53_4d42;
    const SMB2: u32 = 0xfe53_4d42;
    const PLAN_9: u32 = 0x0102_1997;
    const FUSE: u32 = 0x6573_5546;
    const VIRTUALBOX: u32 = 0x786f_4256;
    rustix::fs::statfs(folder).is_ok_and(|stats| {
        matches!(
            stats.f_type as u32,
            NFS | CIFS | SMB2 | PLAN_9 | FUSE | VIRTUALBOX
        )
    })
}

/// Linux's limit on watches is not a process's own to raise.
pub fn allow_many_watches() {}
