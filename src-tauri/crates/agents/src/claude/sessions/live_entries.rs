//! Which entries of the registry are those of live processes, and so who else writes to a
//! conversation.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use trueidle_lifecycle::Process;
use trueidle_system::files::read_small;
use trueidle_system::{ProcessTable, files};

use crate::claude::layout;
use crate::claude::records::registry;
use crate::claude::records::registry::Registration;
use crate::claude::sessions::agent_process::AgentProcess;
use crate::claude::sessions::other_writers::authorship::OtherWriters;
use crate::claude::sessions::other_writers::sharing::others_with;
use crate::claude::sessions::other_writers::traces::Neighbour;
use crate::claude::sessions::ownership::{Owner, whose};
use crate::processes::is_alive;

/// An entry is rewritten in place, so a read can catch it half written.
pub const REWRITE_TAKES: Duration = Duration::from_millis(6);

#[derive(Default)]
pub struct LiveEntries {
    /// Names the machine and pid namespace in which our pids are valid.
    pub pid_domain: Option<String>,
    /// The entries of the processes that may be alive, by path.
    alive: BTreeMap<PathBuf, Registration>,
    /// The entries that killed processes have left.
    killed: BTreeMap<PathBuf, Registration>,
    /// When each registry folder had last changed, as of its last listing.
    listed_at: BTreeMap<PathBuf, SystemTime>,
}

impl LiveEntries {
    pub fn get(&self, path: &Path) -> Option<&Registration> {
        self.alive.get(path)
    }

    /// `entry` is `None` if the file has gone, or cannot be read.
    pub fn note(&mut self, path: &Path, entry: Option<&Registration>, table: &dyn ProcessTable) {
        self.alive.remove(path);
        self.killed.remove(path);
        let Some(entry) = entry else { return };
        match whose(entry, table, self.pid_domain.as_deref()) {
            Owner::Proved(process) if is_alive(table, process) != Some(false) => {
                self.alive.insert(
                    path.to_owned(),
                    Registration {
                        process_start: Some(process.start),
                        ..entry.clone()
                    },
                );
            }
            Owner::Unproved => _ = self.alive.insert(path.to_owned(), entry.clone()),
            Owner::Proved(_) | Owner::Gone => {
                self.killed.insert(path.to_owned(), entry.clone());
            }
        }
    }

    /// Reads the entries that have appeared in a registry since it was last listed.
    pub fn note_new_in(&mut self, folder: &Path, table: &dyn ProcessTable) {
        let Ok(changed_at) = folder.metadata().and_then(|folder| folder.modified()) else {
            return;
        };
        if self.listed_at.insert(folder.to_owned(), changed_at) == Some(changed_at) {
            return;
        }
        for path in files::entries(folder).filter(|path| layout::is_registry_entry(path)) {
            if !self.alive.contains_key(&path) && !self.killed.contains_key(&path) {
                self.note(&path, read_entry(&path).ok().as_ref(), table);
            }
        }
    }

    pub fn process_exited(&mut self, process: Process) {
        self.alive.retain(|_, entry| {
            entry.pid != process.pid || entry.process_start != Some(process.start)
        });
    }

    /// The other processes that have this one's conversation open.
    pub fn others_beside(&self, agent: &AgentProcess) -> Option<OtherWriters> {
        let own = self.alive.get(&agent.entry_path).unwrap_or(&agent.entry);
        let others = self
            .alive
            .iter()
            .filter(|(path, _)| path.as_os_str() != agent.entry_path.as_os_str());
        others_with(&own.session, others.map(|(_, entry)| entry))
    }

    /// The other processes, live or killed, that may have had one of this one's conversations.
    pub fn neighbours_of(&self, agent: &AgentProcess) -> Vec<Neighbour> {
        let mut neighbours = Vec::new();
        for (entries, is_killed) in [(&self.alive, false), (&self.killed, true)] {
            for (path, entry) in entries {
                let is_near = entry.session == agent.entry.session || entry.cwd == agent.entry.cwd;
                if !is_near || path.as_os_str() == agent.entry_path.as_os_str() {
                    continue;
                }
                let last_word = entry.activity.map(|(_, at)| at).max(entry.prompted_at);
                neighbours.push(Neighbour {
                    conversation: entry.session.clone(),
                    since: entry.session_since,
                    has_moved_on: entry.session_since > entry.started_at,
                    prompted_at: entry.prompted_at,
                    busy_since: entry.busy_since(),
                    killed_after: is_killed.then_some(last_word.unwrap_or(entry.started_at)),
                });
            }
        }
        neighbours
    }
}

/// Fails with [`ErrorKind::InvalidData`] for an entry that may be half written.
pub fn read_entry(path: &Path) -> io::Result<Registration> {
    registry::decode(&read_small(path)?.0)
        .map_err(|error| io::Error::new(ErrorKind::InvalidData, error))
}

/// Waits out a rewrite.
pub fn await_entry(path: &Path) -> io::Result<Registration> {
    for _ in 0..3 {
        match read_entry(path) {
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                std::thread::sleep(REWRITE_TAKES / 3)
            }
            done => return done,
        }
    }
    read_entry(path)
}

/// The oldest live agent on this machine whose entry `pick` chooses.
pub fn find_agent(
    roots: &BTreeSet<PathBuf>,
    table: &dyn ProcessTable,
    pick: impl Fn(&Registration) -> bool,
) -> Option<Process> {
    let domain = table.domain();
    let paths = roots
        .iter()
        .flat_map(|root| files::entries(&layout::registry_folder(root)));
    let entries = paths
        .filter(|path| layout::is_registry_entry(path))
        .filter_map(|path| await_entry(&path).ok());
    let alive =
        entries
            .filter(pick)
            .filter_map(|entry| match whose(&entry, table, domain.as_deref()) {
                Owner::Proved(process) => is_alive(table, process)?.then_some(process),
                _ => None,
            });
    alive.min_by_key(|process| process.start)
}
