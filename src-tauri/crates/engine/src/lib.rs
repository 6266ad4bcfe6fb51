//! The engine that the tray and every CLI command run over the same files. There is no daemon.
//!
//! [`Observer`] owns the state and reads the agents' files when told that they changed. [`Engine`]
//! is the task that tells it, from file events, process exits and timers. What TrueIdle itself does
//! goes into the journal, which every observer reads, so a Stop from one process shows in all.

mod actions;
pub mod desktop;
mod details;
mod handle;
mod ignore;
mod journal;
mod log;
mod notifier;
mod observer;
mod output;
mod places;
pub mod plugin;
mod replay;
mod runtime;
mod settings;
mod stream;
mod terminal;
mod watcher;

use std::time::SystemTime;

pub use actions::{ActionError, Reset, Resume, Stop, StopAll};
pub use details::TaskDetails;
pub use handle::Engine;
pub use ignore::Ignore;
pub use log::Log;
pub use notifier::{Click, Notifier};
pub use observer::Observer;
pub use output::{Excerpt, OutputFile};
pub use places::Places;
pub use replay::replay;
pub use runtime::{Update, try_watching};
pub use settings::{Notifications, Rule, RunawayLimits, Settings, SettingsFile};
#[doc(hidden)]
pub use stream::Surroundings;
pub use stream::{Input, Recorder, Subject, find_claude, follow, wrap};
pub use terminal::Route;
use trueidle_lifecycle::{Process, Time};
use trueidle_system::{ProcessId, ProcessTable, SystemTable};

pub fn now() -> Time {
    SystemTime::now().into()
}

/// Whether a process is `ancestor` itself, or was started by it at any remove.
pub fn descends_from(pid: u32, ancestor: u32) -> bool {
    descends_in(&SystemTable, pid, ancestor)
}

fn descends_in(table: &dyn ProcessTable, pid: u32, ancestor: u32) -> bool {
    const DEEPEST: usize = 64;
    let parent = |pid: &u32| table.find(*pid).ok().flatten().map(|entry| entry.parent);
    std::iter::successors(Some(pid), parent).take(DEEPEST).any(|pid| pid == ancestor)
}

fn system_id(process: Process) -> ProcessId {
    ProcessId { pid: process.pid, start: process.start }
}

fn process_of(id: ProcessId) -> Process {
    Process { pid: id.pid, start: id.start }
}
