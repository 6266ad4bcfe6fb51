//! A session as the registry or the plugin tells of it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Deserialize;
use trueidle_lifecycle::{SessionId, SessionKey, Time};
use trueidle_system::Entry;
use trueidle_system::files::{entries, read_small};

use crate::files::modified;
use crate::qwen::LONGEST_LAG;
use crate::qwen::layout::{self, Project};

pub struct FoundSession {
    pub agent: Entry,
    pub id: SessionId,
    pub cwd: String,
    pub project: Project,
    /// What is dated earlier is another process's. This is Qwen's own figure, since a step of the
    /// clock moves the start of its process.
    pub started_at: Time,
    pub registered: Option<Registered>,
}

/// What a session's entry in the registry adds.
pub struct Registered {
    pub path: PathBuf,
    /// A process with several sessions gives each entry's name a suffix.
    pub suffix: Option<String>,
    pub has_a_person: bool,
    pub version: Option<String>,
}

impl FoundSession {
    pub fn key(&self) -> SessionKey {
        let key = SessionKey::from(self.agent.id);
        match self
            .registered
            .as_ref()
            .and_then(|registered| registered.suffix.as_ref())
        {
            Some(suffix) => format!("{key}-{suffix}").into(),
            None => key,
        }
    }

    /// Whether another terminal has opened the conversation since this one did.
    pub fn was_opened_again(&self) -> bool {
        #[derive(Deserialize)]
        struct Marker {
            pid: u32,
        }
        let marker = read_small(&self.project.marker(&self.id))
            .ok()
            .and_then(|(bytes, _)| serde_json::from_slice::<Marker>(&bytes).ok());
        marker.is_some_and(|marker| marker.pid != self.agent.id.pid)
    }

    /// Nothing names the conversations from before a `/clear`. They are those that were written
    /// between the session's start and its latest `/clear`, and have lost their markers.
    pub fn cleared_conversations(&self) -> Vec<SessionId> {
        let Some(cleared_at) =
            modified(&self.project.marker(&self.id)).filter(|at| *at > self.started_at)
        else {
            return Vec::new();
        };
        let cleared = |path: PathBuf| {
            let id = SessionId::from(layout::between("", &path, ".jsonl")?);
            let at = modified(&path)
                .filter(|at| (self.started_at..=cleared_at + LONGEST_LAG).contains(at))?;
            (!self.project.marker(&id).exists()).then_some((at, id))
        };
        let by_time: BTreeSet<_> = entries(&self.project.chats()).filter_map(cleared).collect();
        by_time.into_iter().map(|(_, id)| id).collect()
    }
}
