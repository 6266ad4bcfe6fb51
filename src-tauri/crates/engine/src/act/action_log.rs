//! Notes an action in the journal, where every engine reads it, and in the log, where the person
//! can.

use trueidle_lifecycle::{Event, Session, SessionKey};
use trueidle_system::family::Family;

use crate::error::ActionError;
use crate::observe::Sessions;
use crate::store::journal::Journal;
use crate::store::log::Log;

/// Where an action on one session is noted. The work must end even if neither can be written.
#[derive(Clone, Debug)]
pub(super) struct ActionLog {
    key: SessionKey,
    journal: Option<Journal>,
    log: Log,
}

impl ActionLog {
    pub fn of(sessions: &Sessions, session: &Session) -> Self {
        Self {
            key: session.key().clone(),
            journal: sessions.journal().cloned(),
            log: Log::of(&sessions.places),
        }
    }

    pub fn record(&self, event: Event) {
        if let Some(Err(error)) = self
            .journal
            .as_ref()
            .map(|journal| journal.record(&self.key, event))
        {
            self.log.note(&format!(
                "Cannot write the journal of session {}: {error}",
                self.key
            ));
        }
    }

    pub fn log_targets(&self, action: &str, family: &Family) {
        let pids: Vec<_> = family.members().map(|member| member.pid).collect();
        self.log.note(&format!(
            "{action} in session {}: processes {pids:?}",
            self.key
        ));
    }

    /// For a request that signals can make up for.
    pub fn log_failed_request(&self, action: &str, error: &ActionError) {
        self.log.note(&format!(
            "{action} in session {}: signalling, since {error}",
            self.key
        ));
    }

    pub fn log_outcome<T>(&self, action: &str, outcome: &Result<T, ActionError>) {
        let words = outcome
            .as_ref()
            .map_or_else(ToString::to_string, |_| "done".into());
        self.log
            .note(&format!("{action} in session {}: {words}", self.key));
    }
}
