//! Roots whose agent keeps no registry. A transcript that has just been written stands for a
//! session there, but nothing proves whose it is, so nothing in it can be stopped.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use trueidle_lifecycle::{Reach, SessionKey, Time};
use trueidle_system::files::entries;

use crate::claude::layout;
use crate::claude::records::clues::clues;
use crate::claude::records::registry::Registration;
use crate::claude::sessions::agent_process::AgentProcess;
use crate::claude::sessions::head::head_of;
use crate::context::AdapterContext;
use crate::files::modified;

const RECENTLY: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Unregistered {
    /// The folders in which such a transcript would appear.
    pub folders: BTreeSet<PathBuf>,
}

impl Unregistered {
    /// Returns the files that may stand for sessions.
    pub fn search(&mut self, roots: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
        self.folders.clear();
        let mut files = Vec::new();
        for root in roots
            .iter()
            .filter(|root| !layout::registry_folder(root).exists())
        {
            let projects = layout::projects_folder(root);
            for folder in entries(&projects).filter(|folder| folder.is_dir()) {
                files.extend(entries(&folder));
                self.folders.insert(folder);
            }
            self.folders.insert(projects);
        }
        files
    }

    /// Returns the files that may stand for sessions after this change.
    pub fn path_changed(
        &mut self,
        path: &Path,
        roots: &BTreeSet<PathBuf>,
        context: &mut AdapterContext,
    ) -> Vec<PathBuf> {
        let is_inside = path
            .parent()
            .is_some_and(|folder| self.folders.contains(folder));
        if self.folders.contains(path) || (is_inside && path.is_dir()) {
            context.renew_watches();
            self.search(roots)
        } else if is_inside {
            vec![path.to_owned()]
        } else {
            Vec::new()
        }
    }

    pub fn key_of(transcript: &Path) -> Option<SessionKey> {
        Some(format!("unregistered-{}", id_of(transcript)?).into())
    }

    /// `None` unless the transcript has just been written, and its first prompt is there.
    pub fn writer_of(transcript: &Path, now: Time) -> io::Result<Option<AgentProcess>> {
        let (Some(id), Some(root)) = (id_of(transcript), transcript.ancestors().nth(3)) else {
            return Ok(None);
        };
        let is_recent = modified(transcript).is_some_and(|written| now.since(written) < RECENTLY);
        // An agent makes its registry before its first transcript, but we may hear of them in
        // either order.
        if !is_recent || layout::registry_folder(root).exists() {
            return Ok(None);
        }
        let head = head_of(transcript)?;
        let Some(first) = head
            .split(|byte| *byte == b'\n')
            .map(clues)
            .find(|clues| clues.cwd.is_some())
        else {
            return Ok(None);
        };
        let started_at = first.time.unwrap_or(now);
        let entry = Registration {
            session: id.into(),
            cwd: first.cwd.unwrap_or_default(),
            started_at,
            session_since: started_at,
            ..Registration::default()
        };
        Ok(Some(AgentProcess::new(
            root,
            transcript,
            entry,
            Reach::Foreign,
        )))
    }
}

fn id_of(transcript: &Path) -> Option<&str> {
    transcript.file_name()?.to_str()?.strip_suffix(".jsonl")
}
