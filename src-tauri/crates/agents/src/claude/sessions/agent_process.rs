//! One Claude Code process, as its entry in the registry and its neighbours show it.

use std::path::{Path, PathBuf};

use trueidle_lifecycle::{Process, Reach};
use trueidle_system::Entry;

use crate::claude::layout;
use crate::claude::records::registry::Registration;
use crate::claude::sessions::other_writers::authorship::OtherWriters;
use crate::claude::sessions::other_writers::traces::Neighbour;

pub struct AgentProcess {
    pub root: PathBuf,
    pub entry_path: PathBuf,
    pub entry: Registration,
    pub reach: Reach,
    /// The pid of the process whose work this one took over.
    pub heir_of: Option<u32>,
    /// The other processes that have its present conversation open.
    pub others: Option<OtherWriters>,
    /// The other processes in its folder, live or killed, when we found it.
    pub neighbours: Vec<Neighbour>,
    /// What the process left running, if it had been killed before we started.
    pub orphans: Option<Vec<Entry>>,
}

impl AgentProcess {
    pub fn new(root: &Path, entry_path: &Path, entry: Registration, reach: Reach) -> Self {
        Self {
            root: root.to_owned(),
            entry_path: entry_path.to_owned(),
            entry,
            reach,
            heir_of: None,
            others: None,
            neighbours: Vec::new(),
            orphans: None,
        }
    }

    /// `None` unless it is proved to be this machine's.
    pub fn local(&self) -> Option<Process> {
        match self.reach {
            Reach::Local(process) => Some(process),
            Reach::Foreign | Reach::Detached => None,
        }
    }

    pub fn was_killed(&self) -> bool {
        self.orphans.is_some()
    }

    /// The folder that usually holds its transcripts.
    pub fn project_folder(&self) -> PathBuf {
        layout::projects_folder(&self.root).join(layout::project_slug(&self.entry.cwd))
    }
}
