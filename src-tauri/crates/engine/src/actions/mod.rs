//! Stop and Reset. Each is planned from the observer's state and carried out apart from it, so a
//! slow process holds up nothing else.

mod daemon;
mod family;
mod reset;
mod stop;
mod targets;

use std::io;
use std::path::PathBuf;
use std::time::Duration;

pub use reset::{Reset, Resume};
pub use stop::{Stop, StopAll};
use trueidle_lifecycle::{Event, Session, SessionKey, text};
use trueidle_system::Survivor;
use trueidle_system::family::Family;

use crate::journal::Journal;
use crate::stream::control::{self, Request};
use crate::{Log, Observer};

const TASK_GRACE: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
pub enum ActionError {
    #[error("no {what} has an id that begins with \"{id}\"")]
    Unknown { what: &'static str, id: String },
    #[error("more than one {what} has an id that begins with \"{id}\": {}", matches.join(", "))]
    Ambiguous { what: &'static str, id: String, matches: Vec<String> },
    #[error("{0}")]
    Refused(String),
    #[error("still running: {0}")]
    Survivors(String),
    #[error("cannot read the process table: {0}")]
    Table(#[from] io::Error),
    /// An exact target that is no longer listed.
    #[error("that {what} has ended")]
    Gone { what: &'static str },
}

impl Observer {
    fn records_of(&self, session: &Session) -> Records {
        Records { key: session.key().clone(), journal: self.journal.clone(), log: Log::of(self.places()) }
    }

    fn wrapper_of(&self, session: &Session) -> Option<PathBuf> {
        self.journal
            .as_ref()
            .filter(|_| session.is_controllable())
            .map(|journal| journal.socket_of(session.key()))
    }
}

/// Where an action on one session is noted. The work must end even if neither can be written.
#[derive(Debug)]
struct Records {
    key: SessionKey,
    journal: Option<Journal>,
    log: Log,
}

impl Records {
    fn record(&self, event: Event) {
        _ = self.journal.as_ref().map(|journal| journal.record(&self.key, event));
    }

    fn log_targets(&self, action: &str, family: &Family) {
        let pids: Vec<_> = family.members().map(|member| member.pid).collect();
        self.log.note(&format!("{action} in session {}: processes {pids:?}", self.key));
    }

    fn log_outcome<T>(&self, action: &str, outcome: &Result<T, ActionError>) {
        let words = outcome.as_ref().map_or_else(ToString::to_string, |_| "done".into());
        self.log.note(&format!("{action} in session {}: {words}", self.key));
    }
}

fn unless_any_survive(survivors: &[Survivor]) -> Result<(), ActionError> {
    let describe = |survivor: &Survivor| {
        let refusal = survivor.refusal.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
        format!("{} (pid {}{refusal})", text::one_line(&survivor.name, 40), survivor.id.pid)
    };
    let names: Vec<_> = survivors.iter().map(describe).collect();
    if names.is_empty() { Ok(()) } else { Err(ActionError::Survivors(names.join(", "))) }
}

async fn ask_wrapper(socket: Option<PathBuf>, request: Request) -> Result<(), String> {
    control::ask(socket.ok_or("it has no wrapper")?, request).await
}
