//! Discovery. A session is found through its registry entry, never by a process's name or folder.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use trueidle_agents::claude::layout;
use trueidle_agents::claude::registry::{self, Entry};
use trueidle_lifecycle::{Activity, Event, Process, Reach, SessionKey, Time};
use trueidle_system::ProcessTable;
use trueidle_system::files::{self, read_small};

use super::follower::Follower;
use super::{NEWBORN, Observer};
use crate::{Places, process_of};

const LONGEST_START_UP: Duration = Duration::from_secs(60);

impl<Table: ProcessTable> Observer<Table> {
    pub(super) fn find_roots(&mut self, now: Time) {
        (self.roots, self.root_parents) = (self.places.roots(), self.places.root_parents());
        self.folders_changed = true;
        let known: Vec<_> = self
            .followers
            .values()
            .map(|follower| (follower.root.clone(), follower.entry_path.clone()))
            .collect();
        let mut entries = std::collections::BTreeSet::from_iter(known);
        for root in &self.roots {
            let folder = layout::registry_folder(root);
            self.problems.remove(&folder);
            match fs::read_dir(&folder) {
                Ok(files) => entries.extend(files.flatten().map(|file| (root.clone(), file.path()))),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => {
                    _ = self
                        .problems
                        .insert(folder.clone(), format!("Cannot list {}: {error}.", folder.display()))
                }
            }
        }
        for (root, path) in entries {
            self.read_entry(&root, &path, now);
        }
        self.find_unregistered(now);
        self.find_codex_roots(now);
    }

    pub(super) fn read_entry(&mut self, root: &Path, path: &Path, now: Time) {
        if !layout::is_registry_entry(path) {
            return;
        }
        self.problems.remove(path);
        match read_whole_entry(path) {
            Ok(entry) => {
                if matches!(entry.activity, Some((Activity::Unknown, _))) {
                    let problem = format!(
                        "{} has a status that TrueIdle does not know; it is not read as idle.",
                        path.display()
                    );
                    self.problems.insert(path.to_owned(), problem);
                }
                self.follow(root, path, entry, now);
            }
            Err(error) if error.kind() == ErrorKind::NotFound => self.entry_removed(path, now),
            Err(error) => {
                _ = self.problems.insert(path.to_owned(), format!("Cannot read {}: {error}.", path.display()))
            }
        }
    }

    fn follow(&mut self, root: &Path, path: &Path, mut entry: Entry, now: Time) {
        let reach = match whose(&entry, &self.table, self.pid_domain.as_deref()) {
            Owner::Proved(process) => Reach::Local(process),
            Owner::Unproved => Reach::Foreign,
            Owner::Gone => return,
        };
        let key = match reach {
            Reach::Local(process) => process.into(),
            _ => {
                let mut hasher = DefaultHasher::new();
                (&entry.pid_domain, entry.pid, entry.started_at).hash(&mut hasher);
                SessionKey::from(format!("foreign-{:016x}", hasher.finish()))
            }
        };
        entry.process_start = key.process().map(|process| process.start);
        if self.lifecycle.session(&key).is_some_and(|session| session.has_exited()) {
            return;
        }
        if !self.followers.contains_key(&key) {
            if key.process().is_some_and(|process| self.is_alive(process) == Some(false)) {
                if now == self.started_at {
                    self.dead_entries.push(Follower::new(root, path, entry, reach).of_the_dead());
                }
                return;
            }
            // Another container's agent with the same pid has written over the entry.
            self.entry_removed(path, now);
            if entry.started_at <= self.started_at || now.since(entry.started_at) > NEWBORN {
                self.catching_up.insert(key.clone());
            }
            self.followers.insert(key.clone(), Follower::new(root, path, entry.clone(), reach));
        }
        self.with_follower(&key, now, |follower, sink| follower.entry_changed(entry, sink));
        self.read_journal(&key, now);
    }

    fn entry_removed(&mut self, path: &Path, now: Time) {
        let owners = self.followers.iter().filter(|(_, follower)| follower.entry_path == path);
        for (key, reach) in owners.map(|(key, follower)| (key.clone(), follower.reach)).collect::<Vec<_>>() {
            self.with_follower(&key, now, |_, sink| sink.observe(Event::ExitBegan));
            if reach == Reach::Foreign {
                self.agent_exited(&key, now);
            }
        }
    }

    /// The entry that runs a job inherits the work of the entry that parked it.
    pub(super) fn pass_on_parked_work(&mut self) {
        let parked = self.followers.iter().filter(|(_, follower)| follower.entry.parked_job.is_some());
        let pairs: Vec<_> = parked
            .filter_map(|(giver_key, giver)| {
                let is_heir =
                    |heir: &Follower| heir.entry.job == giver.entry.parked_job && heir.heir_of.is_none();
                let (heir_key, _) =
                    self.followers.iter().find(|(key, heir)| *key != giver_key && is_heir(heir))?;
                Some((giver_key.clone(), giver.entry.clone(), heir_key.clone()))
            })
            .collect();
        for (giver, entry, heir) in pairs {
            self.lifecycle.hand_over(&giver, &heir);
            self.followers.entry(heir).and_modify(|heir| heir.inherit_from(&entry));
        }
    }
}

/// An entry is rewritten in place, so a read can catch it half written.
fn read_whole_entry(path: &Path) -> io::Result<Entry> {
    let read = || {
        registry::decode(&read_small(path)?.0).map_err(|error| io::Error::new(ErrorKind::InvalidData, error))
    };
    for _ in 0..3 {
        match read() {
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                std::thread::sleep(Duration::from_millis(2))
            }
            done => return done,
        }
    }
    read()
}

/// The oldest live agent on this machine whose entry `pick` chooses.
pub(crate) fn find_agent(
    places: &Places,
    table: &dyn ProcessTable,
    pick: impl Fn(&Entry) -> bool,
) -> Option<Process> {
    let files = places.roots().into_iter().flat_map(|root| files::entries(&layout::registry_folder(&root)));
    let paths = files.filter(|path| layout::is_registry_entry(path));
    let (domain, entries) = (table.domain(), paths.filter_map(|path| read_whole_entry(&path).ok()));
    let alive = entries.filter(pick).filter_map(|entry| match whose(&entry, table, domain.as_deref()) {
        Owner::Proved(process) => {
            table.find(process.pid).ok()?.filter(|it| process_of(it.id) == process).map(|_| process)
        }
        _ => None,
    });
    alive.min_by_key(|process| process.start)
}

enum Owner {
    /// It may have exited since.
    Proved(Process),
    Unproved,
    Gone,
}

/// Linux's entries name their pid namespace and their process's start. What other systems' hold is not
/// known, so there the process must have begun shortly before the entry: one that took over the pid cannot have.
fn whose(entry: &Entry, table: &dyn ProcessTable, our_domain: Option<&str>) -> Owner {
    let is_foreign = entry.pid_domain.as_deref().is_some_and(|domain| match our_domain {
        Some(ours) => domain != ours,
        None => domain.starts_with("linux:"),
    });
    if is_foreign {
        return Owner::Unproved;
    }
    if let Some(start) = entry.process_start.filter(|_| our_domain.is_some()) {
        return Owner::Proved(Process { pid: entry.pid, start });
    }
    match table.find(entry.pid) {
        Ok(None) => Owner::Gone,
        Ok(Some(found)) if our_domain.is_none() => match Time::from(found.started_at) {
            began if began > entry.started_at => Owner::Gone,
            began if entry.started_at.since(began) <= LONGEST_START_UP => Owner::Proved(process_of(found.id)),
            _ => Owner::Unproved,
        },
        _ => Owner::Unproved,
    }
}
