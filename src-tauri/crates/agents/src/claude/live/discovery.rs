//! Discovery. A session is found through its registry entry, never by a process's name or folder.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use sha2::{Digest, Sha256};
use trueidle_lifecycle::{Activity, Event, Process, Reach, SessionKey};
use trueidle_system::ProcessTable;
use trueidle_system::files::{self, read_small};

use super::absences::EntryFile;
use super::follower::Follower;
use super::ownership::{Owner, whose};
use super::{Claude, abridgement, company};
use crate::adapter::World;
use crate::claude::layout;
use crate::claude::registry::{self, Entry};
use crate::processes::is_alive;
use crate::reader::Problem;

/// An entry is rewritten in place, so a read can catch it half written.
const REWRITE_TAKES: Duration = Duration::from_millis(6);

impl Claude {
    pub(super) fn find_sessions(&mut self, world: &mut dyn World) {
        world.renew_watches();
        let mut entries: BTreeSet<_> = self.followers.values().map(|it| it.entry_path.clone()).collect();
        for folder in self.roots.iter().map(|root| layout::registry_folder(root)) {
            self.problems.remove(&folder);
            match fs::read_dir(&folder) {
                Ok(files) => entries.extend(files.flatten().map(|file| file.path())),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => {
                    let problem = Problem::unreadable(&folder, &error);
                    self.problems.insert(folder, problem);
                }
            }
        }
        // Each must know who shares its conversation before it reads any of it.
        for path in entries.iter().filter(|path| layout::is_registry_entry(path)) {
            self.note_entry(path, decode_entry(path).ok().as_ref(), world.table());
        }
        let transcript_of = |path: &PathBuf| {
            let (root, entry) = (path.ancestors().nth(2)?, self.entries.get(path)?);
            let project = layout::projects_folder(root).join(layout::project_slug(&entry.cwd));
            let is_new = world.is_starting() && self.followers.values().all(|it| it.entry_path != *path);
            Some(project.join(layout::transcript_name(&entry.session)?)).filter(|_| is_new)
        };
        for (path, abridged) in
            entries.iter().zip(abridgement::of_all(entries.iter().map(transcript_of).collect()))
        {
            self.abridgement = abridged;
            self.read_entry(path, world);
        }
        self.abridgement = None;
        self.find_unregistered(world);
    }

    pub(super) fn read_entry(&mut self, path: &Path, world: &mut dyn World) {
        if !layout::is_registry_entry(path) {
            return;
        }
        // A listing has no later chance, and nothing else is being served yet.
        let read = if world.is_starting() { await_entry(path) } else { decode_entry(path) };
        match read {
            Err(error) if error.kind() == ErrorKind::InvalidData && !world.is_starting() => {
                self.half_written.entry(path.to_owned()).or_insert(world.now() + REWRITE_TAKES);
            }
            read => self.take_entry(path, read, world),
        }
    }

    pub(super) fn retry_half_written(&mut self, world: &mut dyn World) {
        let now = world.now();
        // The second test is for a clock that has been set back.
        let due = self.half_written.iter().filter(|(_, due)| **due <= now || **due > now + REWRITE_TAKES);
        for path in due.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            self.take_entry(&path, decode_entry(&path), world);
        }
    }

    fn take_entry(&mut self, path: &Path, read: io::Result<Entry>, world: &mut dyn World) {
        self.half_written.remove(path);
        self.problems.remove(path);
        self.note_entry(path, read.as_ref().ok(), world.table());
        match read {
            Ok(entry) => {
                if matches!(entry.activity, Some((Activity::Unknown, _))) {
                    self.problems.insert(path.to_owned(), Problem::UnknownStatus { path: path.to_owned() });
                }
                self.follow(path, entry, world);
            }
            Err(error) if error.kind() == ErrorKind::NotFound => self.entry_removed(path, world),
            Err(error) => _ = self.problems.insert(path.to_owned(), Problem::unreadable(path, &error)),
        }
    }

    /// A row's writer is known by entries that are no older than the row, and their events may still be waiting.
    pub(super) fn learn_who_writes(&mut self, key: &SessionKey, world: &mut dyn World) {
        for folder in self.roots.iter().map(|root| layout::registry_folder(root)).collect::<Vec<_>>() {
            let Ok(changed_at) = folder.metadata().and_then(|it| it.modified()) else { continue };
            if self.listed_at.insert(folder.clone(), changed_at) == Some(changed_at) {
                continue;
            }
            for path in files::entries(&folder).filter(|path| layout::is_registry_entry(path)) {
                if !self.entries.contains_key(&path) && !self.last_words.contains_key(&path) {
                    self.note_entry(&path, decode_entry(&path).ok().as_ref(), world.table());
                }
            }
        }
        let shared =
            self.followers.get(key).filter(|it| company(&self.entries, &it.entry_path, &it.entry).is_some());
        if let Some(path) = shared.map(|follower| follower.entry_path.clone()) {
            self.read_entry(&path, world);
        }
    }

    fn note_entry(&mut self, path: &Path, entry: Option<&Entry>, table: &dyn ProcessTable) {
        let lives = |entry: &Entry| match whose(entry, table, self.pid_domain.as_deref()) {
            Owner::Proved(it) if is_alive(table, it) != Some(false) => {
                Some(Entry { process_start: Some(it.start), ..entry.clone() })
            }
            Owner::Unproved => Some(entry.clone()),
            _ => None,
        };
        self.entries.remove(path);
        self.last_words.remove(path);
        let Some(entry) = entry else { return };
        if let Some(entry) = lives(entry) {
            self.entries.insert(path.to_owned(), entry);
        } else {
            let at = entry.activity.map(|(_, at)| at).max(entry.prompted_at).unwrap_or(entry.started_at);
            self.last_words.insert(path.to_owned(), (entry.session.clone(), at));
        }
    }

    fn follow(&mut self, path: &Path, mut entry: Entry, world: &mut dyn World) {
        let Some(root) = path.ancestors().nth(2) else { return };
        let (key, reach) = match whose(&entry, world.table(), self.pid_domain.as_deref()) {
            Owner::Proved(process) => (process.into(), Reach::Local(process)),
            Owner::Unproved => (foreign_key(&entry), Reach::Foreign),
            Owner::Gone => return,
        };
        entry.process_start = key.process().map(|process| process.start);
        if world.lifecycle().session(&key).is_some_and(|session| session.has_exited()) {
            return;
        }
        if self.followers.contains_key(&key) {
            return self.with_follower(&key, world, |follower, sink| follower.entry_changed(entry, sink));
        }
        let mut follower = Follower::new(root, path, entry, reach);
        follower.is_dead = key.process().is_some_and(|it| is_alive(world.table(), it) == Some(false));
        if !follower.is_dead {
            // Another container's agent with the same pid has written over the entry.
            self.entry_removed(path, world);
            self.begin_following(&key, follower, world);
        } else if world.is_starting() {
            self.dead_entries.push(follower);
        }
    }

    fn entry_removed(&mut self, path: &Path, world: &mut dyn World) {
        let owners = self
            .followers
            .iter()
            .filter(|(_, follower)| follower.entry_path == path && follower.entry_file == EntryFile::Present);
        for key in owners.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.with_follower(&key, world, |follower, sink| {
                follower.entry_file = EntryFile::RemovedAt(sink.now);
                sink.observe(Event::ExitBegan);
            });
            self.judge_removal(&key, world);
        }
    }

    /// The entry that runs a job inherits the work of the entry that parked it.
    pub(super) fn pass_on_parked_work(&mut self, world: &mut dyn World) {
        let read = || self.followers.iter().filter(|(key, _)| !world.reading(key).is_behind);
        let parked = self.followers.iter().filter(|(_, follower)| follower.entry.parked_job.is_some());
        let pairs: Vec<_> = parked
            .filter(|(key, _)| !world.reading(key).is_behind)
            .filter_map(|(giver_key, giver)| {
                let is_heir =
                    |heir: &Follower| heir.entry.job == giver.entry.parked_job && heir.heir_of.is_none();
                let (heir_key, _) = read().find(|(key, heir)| *key != giver_key && is_heir(heir))?;
                Some((giver_key.clone(), giver.entry.clone(), heir_key.clone()))
            })
            .collect();
        for (giver, entry, heir) in pairs {
            world.hand_over(&giver, &heir);
            self.followers.entry(heir).and_modify(|heir| heir.inherit_from(&entry));
        }
    }
}

/// Keys are stored, so every build of TrueIdle must derive the same one.
fn foreign_key(entry: &Entry) -> SessionKey {
    let domain = entry.pid_domain.as_deref().unwrap_or_default();
    let digest = Sha256::digest(format!("{domain}\n{}\n{}", entry.pid, entry.started_at.as_millis()));
    let hex: String = digest[..8].iter().map(|byte| format!("{byte:02x}")).collect();
    format!("foreign-{hex}").into()
}

fn decode_entry(path: &Path) -> io::Result<Entry> {
    registry::decode(&read_small(path)?.0).map_err(|error| io::Error::new(ErrorKind::InvalidData, error))
}

/// Waits out a rewrite.
fn await_entry(path: &Path) -> io::Result<Entry> {
    for _ in 0..3 {
        match decode_entry(path) {
            Err(error) if error.kind() == ErrorKind::InvalidData => std::thread::sleep(REWRITE_TAKES / 3),
            done => return done,
        }
    }
    decode_entry(path)
}

/// The oldest live agent on this machine whose entry `pick` chooses.
pub(super) fn find_agent(
    roots: &BTreeSet<PathBuf>,
    table: &dyn ProcessTable,
    pick: impl Fn(&Entry) -> bool,
) -> Option<Process> {
    let files = roots.iter().flat_map(|root| files::entries(&layout::registry_folder(root)));
    let paths = files.filter(|path| layout::is_registry_entry(path));
    let (domain, entries) = (table.domain(), paths.filter_map(|path| await_entry(&path).ok()));
    let alive = entries.filter(pick).filter_map(|entry| match whose(&entry, table, domain.as_deref()) {
        Owner::Proved(process) => is_alive(table, process)?.then_some(process),
        _ => None,
    });
    alive.min_by_key(|process| process.start)
}
