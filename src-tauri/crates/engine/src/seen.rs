//! Marking what the person has seen.

use anyhow::Context;
use trueidle_lifecycle::SessionKey;

use crate::actions::pick;
use crate::journal::Journal;
use crate::{ActionError, History, Observer, now};

/// A mark that is ready to be made.
#[derive(Debug)]
pub struct Sighting {
    /// `None` for all.
    session: Option<SessionKey>,
    history: History,
    /// Only for a listed session, whose reply may be waiting although it has not come to rest.
    journal: Option<Journal>,
}

#[doc(hidden)]
impl Observer {
    pub fn plan_sighting(&self, session: Option<SessionKey>) -> Sighting {
        let is_listed = session.as_ref().is_some_and(|key| self.session(key).is_ok());
        Sighting {
            session,
            history: History::of(self.places()),
            journal: self.journal().filter(|_| is_listed).cloned(),
        }
    }

    /// The processes that an id, the start of one or a key means, whether they are listed or only in the history.
    pub fn find_past_sessions(&self, id: &str) -> Result<Vec<SessionKey>, ActionError> {
        let listed = self.state.lifecycle.listed().map(|(it, _)| (it.id().clone(), it.key().clone()));
        let past =
            History::of(self.places()).read(now()).rests.into_iter().map(|rest| (rest.session, rest.key));
        let mut conversations = std::collections::BTreeMap::<_, Vec<_>>::new();
        for (conversation, key) in listed.chain(past).collect::<std::collections::BTreeSet<_>>() {
            if key.as_str() == id {
                return Ok(vec![key]);
            }
            conversations.entry(conversation).or_default().push(key);
        }
        let name = |(conversation, _): &(trueidle_lifecycle::SessionId, _)| conversation.to_string();
        Ok(pick("session", id, conversations.into_iter().collect(), name, name)?.1)
    }
}

impl Sighting {
    /// Returns how many rests were unseen.
    pub fn record(&self) -> anyhow::Result<usize> {
        let marked = self.history.mark_seen(self.session.as_ref());
        let count = marked.with_context(|| format!("cannot write in {}", self.history.folder().display()))?;
        if let (Some(journal), Some(key)) = (&self.journal, &self.session) {
            journal.note_seen(key).context("the journal cannot be written")?;
        }
        Ok(count)
    }
}
