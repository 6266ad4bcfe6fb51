//! Stop, Interrupt and Reset. `targets` finds what is meant, its adapter proposes a plan, and `safety` applies the
//! rules to it. It is then carried out apart from the observer, so a slow process holds up nothing else.

mod appeal;
mod halt;
mod interrupt;
mod remains;
mod reset;
mod safety;
mod stop;
mod targets;
mod way_back;

use std::io;
use std::path::PathBuf;
use std::time::Duration;

pub use interrupt::Interrupt;
pub use reset::Reset;
pub use stop::{Stop, StopAll};
use trueidle_agents::plan::{Ask, Refusal};
use trueidle_lifecycle::{Event, Process, Session, SessionKey, text};
use trueidle_system::Survivor;
use trueidle_system::family::Family;
pub use way_back::{Resume, Resumed, WayBack};

use crate::handle::on_a_thread;
use crate::helper::Helper;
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

impl From<Refusal> for ActionError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Unsafe(reason) => Self::Refused(reason.into()),
            Refusal::Unable(reason) => Self::Refused(reason),
            Refusal::Table(error) => Self::Table(error),
        }
    }
}

impl Observer {
    fn records_of(&self, session: &Session) -> Records {
        Records { key: session.key().clone(), journal: self.journal().cloned(), log: Log::of(self.places()) }
    }

    fn helper_of(&self, agent: Process) -> Option<Helper> {
        Some(Helper { agent, socket: self.journal()?.find_helper(&agent.into())? })
    }

    fn wrapper_of(&self, session: &Session) -> Option<PathBuf> {
        self.journal().filter(|_| session.is_controllable()).map(|journal| journal.socket_of(session.key()))
    }
}

/// Where an action on one session is noted. The work must end even if neither can be written.
#[derive(Clone, Debug)]
struct Records {
    key: SessionKey,
    journal: Option<Journal>,
    log: Log,
}

impl Records {
    fn record(&self, event: Event) {
        if let Some(Err(error)) = self.journal.as_ref().map(|journal| journal.record(&self.key, event)) {
            self.log.note(&format!("Cannot write the journal of session {}: {error}", self.key));
        }
    }

    fn log_targets(&self, action: &str, family: &Family) {
        let pids: Vec<_> = family.members().map(|member| member.pid).collect();
        self.log.note(&format!("{action} in session {}: processes {pids:?}", self.key));
    }

    /// For a request that signals can make up for.
    fn log_failed_request(&self, action: &str, error: &ActionError) {
        self.log.note(&format!("{action} in session {}: signalling, since {error}", self.key));
    }

    fn log_outcome<T>(&self, action: &str, outcome: &Result<T, ActionError>) {
        let words = outcome.as_ref().map_or_else(ToString::to_string, |_| "done".into());
        self.log.note(&format!("{action} in session {}: {words}", self.key));
    }
}

fn unless_any_survive(survivors: &[Survivor]) -> Result<(), ActionError> {
    let describe = |survivor: &Survivor| {
        let refusal = survivor.refusal.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
        // A process can put its arguments in its name, and this goes to the log.
        let program = survivor.name.split(' ').next().unwrap_or_default();
        format!("{} (pid {}{refusal})", text::one_line(program, 40), survivor.id.pid)
    };
    let names: Vec<_> = survivors.iter().map(describe).collect();
    if names.is_empty() { Ok(()) } else { Err(ActionError::Survivors(names.join(", "))) }
}

async fn ask_agent(request: Box<dyn Ask>) -> Result<(), ActionError> {
    on_a_thread(move || request.ask()).await?.map_err(ActionError::Refused)
}

async fn ask_wrapper(socket: PathBuf, request: Request) -> Result<(), ActionError> {
    control::ask(socket, request).await.map_err(ActionError::Refused)
}
