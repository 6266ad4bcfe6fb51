//! File tailing, the process table and signals. This crate knows no agent.
//!
//! Only the per-system module touches the system. Which processes belong to a task is decided in
//! [`family`], from plain data.

pub mod family;
pub mod files;
pub mod lines;
#[cfg(target_os = "linux")]
mod linux;
pub mod socket;
mod table;
mod tail;
mod terminate;

#[cfg(target_os = "linux")]
use linux as os;
pub use os::{Handle, SystemTable, Usage, child, is_silent, raise_window, usage};
pub use table::{Details, Entry, ProcessId, ProcessTable};
pub use tail::Tail;
pub use terminate::{Survivor, terminate, terminate_one};
