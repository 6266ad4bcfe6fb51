//! The engine that the tray and every CLI command run over the same files. There is no daemon.
//!
//! [`Observer`] owns the state, and has an adapter for each agent read its files when they change.
//! [`Engine`] is the task that tells it of changes, from file events, process exits and timers.
//! What TrueIdle itself does
//! goes into the journal, which every observer reads, so a Stop from one process shows in all.

mod actions;
mod backoff;
pub mod desktop;
mod details;
mod git;
mod handle;
mod helper;
mod history;
mod ignore;
mod journal;
mod log;
mod looking_back;
mod machines;
mod notifier;
mod observer;
mod output;
mod places;
pub mod plugin;
mod replay;
mod resume;
mod runtime;
mod saved_file;
mod seen;
mod settings;
mod shell;
mod stream;
mod terminal;
mod unwatched;
mod watcher;
mod wire;

use std::time::SystemTime;

#[doc(hidden)]
pub use actions::WayBack;
pub use actions::{ActionError, Interrupt, Reset, Resume, Resumed, Stop, StopAll};
pub use details::TaskDetails;
pub use handle::Engine;
#[doc(hidden)]
pub use helper::serve_as_helper;
#[doc(hidden)]
pub use history::{Entries, History};
pub use ignore::Ignore;
#[doc(hidden)]
pub use ignore::Scope;
pub use log::Log;
#[doc(hidden)]
pub use machines::{Effort, Host, LinkError, NotAHost, Printed, Remote, Survey, serve};
#[doc(hidden)]
pub use notifier::Press;
pub use notifier::{Click, Notifier};
pub use observer::Observer;
pub use output::{Excerpt, OutputFile};
pub use places::Places;
pub use replay::replay;
pub use runtime::{Update, try_watching};
#[doc(hidden)]
pub use seen::Sighting;
pub use settings::{
    CodexSettings, HistorySettings, Notifications, Rule, RunawayLimits, Settings, SettingsFile,
};
#[doc(hidden)]
pub use stream::Surroundings;
pub use stream::{Input, Recorder, Subject, find_claude, follow, wrap};
pub use terminal::Route;
#[doc(hidden)]
pub use terminal::{Miss, Start};
use trueidle_agents::processes::{process_of, system_id};
#[doc(hidden)]
pub use trueidle_agents::recap::{Errand, Recap};
use trueidle_lifecycle::Time;
use trueidle_system::SystemTable;
#[doc(hidden)]
pub use unwatched::{Unwatched, unwatched_roots};

pub fn now() -> Time {
    SystemTime::now().into()
}

/// Whether a process is `ancestor` itself, or was started by it at any remove.
pub fn descends_from(pid: u32, ancestor: u32) -> bool {
    trueidle_agents::processes::descends_from(&SystemTable, pid, ancestor)
}
