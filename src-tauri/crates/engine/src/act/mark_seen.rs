//! Marking what the person has seen.

use anyhow::Context;
use trueidle_lifecycle::SessionKey;

use crate::History;
use crate::observe::Sessions;
use crate::store::journal::Journal;

/// A mark that is ready to be made.
#[derive(Debug)]
pub(crate) struct MarkSeen {
    /// `None` for all.
    session: Option<SessionKey>,
    history: History,
    /// Only for a listed session, whose reply may be waiting although it has not come to rest.
    journal: Option<Journal>,
}

impl MarkSeen {
    pub fn plan(sessions: &Sessions, session: Option<SessionKey>) -> MarkSeen {
        let is_listed = session
            .as_ref()
            .is_some_and(|key| sessions.session(key).is_ok());
        MarkSeen {
            session,
            history: History::of(&sessions.places),
            journal: sessions.journal().filter(|_| is_listed).cloned(),
        }
    }

    /// Returns how many rests were unseen.
    pub fn record(&self) -> anyhow::Result<usize> {
        let marked = self
            .history
            .mark_seen(|key| self.session.as_ref().is_none_or(|session| session == key));
        let count = marked
            .with_context(|| format!("cannot write in {}", self.history.folder().display()))?;
        if let (Some(journal), Some(key)) = (&self.journal, &self.session) {
            journal
                .note_seen(key)
                .context("the journal cannot be written")?;
        }
        Ok(count)
    }
}
