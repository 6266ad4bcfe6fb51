//! File tailing, the process table and signals. This crate knows no agent.
//!
//! Only the per-system modules touch the system. Which processes belong to a task is decided in
//! [`family`], from plain data.

mod errand;
pub mod family;
pub mod files;
pub mod lines;
#[cfg(not(target_os = "linux"))]
mod portable;
mod table;
mod tail;
mod terminate;

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[doc(hidden)]
pub use errand::{Unattended, run_within};
#[cfg(target_os = "linux")]
use linux as os;
#[cfg(target_os = "macos")]
use macos as os;
#[doc(hidden)]
pub use os::{Listeners, has_window, idle_time_at_terminal, is_in_the_foreground, share_a_terminal};
pub use os::{SystemTable, is_silent, raise_window, usage};
pub use os_family::{Handle, child, socket};
pub use table::{Details, Entry, ProcessId, ProcessTable, Usage};
pub use tail::Tail;
pub use terminate::{Survivor, terminate, terminate_one};
#[cfg(unix)]
use unix as os_family;
#[cfg(windows)]
use {windows as os, windows as os_family};

/// Whether a process that leaves its parent can be told from one that means to be a daemon. On Windows,
/// Git Bash's ordinary children have no parent either.
#[doc(hidden)]
pub const HAS_PROCESS_SESSIONS: bool = cfg!(unix);

/// Whether a write sends a file event at once. macOS and Windows may wait until the file is closed.
pub const REPORTS_EACH_WRITE: bool = cfg!(target_os = "linux");
