//! The engine that the tray and every CLI command run over the same files. There is no daemon.
//!
//! | Module | Job |
//! |---|---|
//! | `observe` | [`Observer`] owns the state, and has each agent's adapter read its files when they change |
//! | `engine` | [`Engine`] is the task that tells the observer of file events, process exits and timers |
//! | `request` | [`Request`] is all that a program can ask of an engine |
//! | `act`, `focus`, `inspect` | Stop, Interrupt and Reset; "Go to terminal"; a task's output and details |
//! | `store` | The journal, the history, the settings and the log. Every observer reads the journal, so a Stop from one process shows in all |
//! | `notify` | Notifications, and the person's own command |
//! | `doctor` | The checks of `trueidle doctor`, which the window shows too |
//! | `machines` | Other machines, through `ssh` |
//! | `stream`, `helper`, `plugin` | What runs beside an agent: a wrapper, the plugin's helper, and its hooks |

mod act;
mod awake;
mod backoff;
mod budget_gaps;
mod claim;
mod clock;
pub mod desktop;
pub mod doctor;
mod engine;
mod error;
mod focus;
mod git;
mod helper;
mod inspect;
mod machines;
mod notify;
mod observe;
mod output_file;
mod places;
pub mod plugin;
mod replay;
mod request;
mod resume_command;
mod saved_file;
mod shell;
mod store;
mod stream;
mod threads;
mod unwatched;
mod watcher;
mod wire;

pub use act::ignore::{Ignore, Scope};
pub use act::resume_offer::{ResumeCommand, ResumeOffer, Resumed};
pub use act::safety::family_of;
pub use act::stop::Stop;
pub use act::stop_everything::StopReport;
pub use budget_gaps::budget_gaps;
pub use clock::now;
pub use engine::{Engine, Update, try_watching};
pub use error::ActionError;
pub use focus::{FocusError, Start};
pub use helper::serve_as_helper;
pub use inspect::details::TaskDetails;
pub use inspect::output::Printed;
pub use machines::{Effort, Host, LinkError, NotAHost, Survey, serve};
pub use notify::{Button, Notifier, Press};
pub use observe::{Observer, Role, Sessions};
pub use output_file::{Excerpt, OutputFile};
pub use places::Places;
pub use replay::replay;
pub use request::{Client, Request, Response};
pub use store::history::{Entries, History};
pub use store::log::Log;
pub use store::settings::{
    Budget, CodexSettings, Commands, HistorySettings, Notifications, Rule, RunawayLimits, Settings,
    SettingsFile,
};
pub use stream::{Input, Recorder, Subject, Surroundings, follow, wrap};
pub use threads::lock;
pub use trueidle_agents::recap::{Recap, SubagentDetails};
pub use unwatched::{Unwatched, unwatched_roots};
