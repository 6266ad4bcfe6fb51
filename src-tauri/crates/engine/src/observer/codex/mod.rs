//! Finds Codex's live threads through their lock files. A lock is only ever looked up: taking it
//! would make Codex refuse to resume the thread.

mod session;
mod terminals;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
pub(crate) use session::Hosted;
use trueidle_agents::codex::{self, Meta, commands, layout};
use trueidle_lifecycle::{Event, Process, SessionId, SessionKey, Time};
use trueidle_system::files::{entries, open_regular, read_small};
use trueidle_system::lines::LONGEST_LINE;
use trueidle_system::{Entry, ProcessId, ProcessTable, REPORTS_EACH_WRITE};

use super::reader::Sink;
use super::{NEWBORN, Observer, observed};
use crate::process_of;

/// A host locks the file, and opens a resumed thread's rollout, a moment after the last event that we get.
const SOONEST_RETRY: Duration = Duration::from_millis(40);
const LAST_RETRY: Duration = Duration::from_secs(15);
/// Codex keeps its rollouts open, so where that sends no events they are read this often.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
const DAY: Duration = Duration::from_secs(86_400);

#[derive(Default)]
pub(crate) struct Codex {
    roots: BTreeSet<PathBuf>,
    pub sessions: BTreeMap<SessionKey, Hosted>,
    /// Locks with no holder, or whose thread has had no prompt yet.
    waiting: Vec<Lock>,
    /// When a waiting thread's rollout last changed. Its first line may not have been whole.
    nudged_at: Time,
    retry_at: Option<Time>,
    polled_at: Time,
    /// What hosts left behind before we started has been looked for.
    has_sought_orphans: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Lock {
    root: PathBuf,
    thread: SessionId,
    /// Each load of a thread makes the file anew.
    made_at: Time,
}

impl Lock {
    fn at(root: &Path, path: &Path) -> Option<Self> {
        let (thread, made_at) =
            (layout::thread_of_lock(path)?, path.metadata().ok()?.modified().ok()?.into());
        Some(Self { root: root.to_owned(), thread, made_at })
    }

    fn path(&self) -> PathBuf {
        layout::lock_of(&self.root, &self.thread)
    }

    fn is_there(&self) -> bool {
        Self::at(&self.root, &self.path()).as_ref() == Some(self)
    }

    /// Where its rollout could appear, whatever time zone its host is in, and the folders above.
    fn folders(&self) -> Vec<PathBuf> {
        let day = |time: Time| {
            let local = Timestamp::from_millisecond(time.as_millis())
                .unwrap_or_default()
                .to_zoned_datetime(TimeZone::UTC);
            self.root.join(local.strftime(layout::DAY_FOLDER).to_string())
        };
        let days = [self.made_at - DAY, self.made_at, self.made_at + DAY].map(day);
        let mut folders: Vec<_> =
            days.iter().flat_map(|day| day.ancestors().take(4)).map(Path::to_owned).collect();
        // Codex's databases are in the root, and are written all day.
        folders.extend((!layout::rollouts_folder(&self.root).exists()).then(|| self.root.clone()));
        folders
    }
}

impl Codex {
    pub(super) fn folders(&self) -> impl Iterator<Item = PathBuf> {
        let locks = self
            .roots
            .iter()
            .map(|root| Some(layout::locks_folder(root)).filter(|it| it.exists()).unwrap_or(root.clone()));
        let rollouts =
            self.sessions.values().flat_map(Hosted::rollouts).filter_map(Path::parent).map(Path::to_owned);
        locks.chain(rollouts).chain(self.waiting.iter().flat_map(Lock::folders))
    }

    pub(super) fn next_deadline(&self) -> Option<Time> {
        self.retry_at.into_iter().chain(self.next_poll()).min()
    }

    fn next_poll(&self) -> Option<Time> {
        let must_poll = !REPORTS_EACH_WRITE && self.sessions.values().any(|hosted| !hosted.has_ended);
        must_poll.then(|| self.polled_at + POLL_INTERVAL)
    }
}

fn daemon_of(root: &Path) -> Option<u32> {
    layout::daemon_pid(&read_small(&layout::daemon_file(root)).ok()?.0)
}

/// The latest of a thread's rollouts. It lists every day's folder, so it is the last resort.
fn find_rollout(root: &Path, thread: &SessionId) -> Option<PathBuf> {
    let days = entries(&layout::rollouts_folder(root))
        .flat_map(|year| entries(&year))
        .flat_map(|month| entries(&month));
    days.flat_map(|day| entries(&day))
        .filter(|path| layout::thread_of_rollout(path).as_ref() == Some(thread))
        .max()
}

/// `writes` is what the host has open. Where a system does not say, each of `locks` is asked about instead.
pub(crate) fn threads_held_by(
    table: &dyn ProcessTable,
    host: ProcessId,
    writes: &[String],
    locks: &[PathBuf],
) -> Vec<SessionId> {
    let held = locks.iter().filter(|lock| table.holders(lock).contains(&host)).map(PathBuf::as_path);
    writes.iter().map(Path::new).chain(held).filter_map(layout::thread_of_lock).collect()
}

fn read_meta(rollout: &Path) -> Option<Meta> {
    let mut line = Vec::new();
    BufReader::new(open_regular(rollout).ok()?.0.take(LONGEST_LINE as u64))
        .read_until(b'\n', &mut line)
        .ok()?;
    codex::meta(&line)
}

/// A thread that a host has loaded, and has begun a rollout for.
struct Loaded {
    lock: Lock,
    host: Entry,
    is_shared: bool,
    rollout: PathBuf,
    meta: Meta,
}

impl<Table: ProcessTable> Observer<Table> {
    /// The hosts that serve other people's work too. No signal may reach them.
    pub(crate) fn daemons(&self) -> Vec<u32> {
        // The file that names one outlives it.
        let listens = |pid: &u32| {
            let details = self
                .table
                .find(*pid)
                .ok()
                .flatten()
                .and_then(|entry| self.table.details(entry.id, &[]).ok()?);
            details.is_some_and(|details| commands::is_shared_host(&details.arguments))
        };
        let named = self.codex.roots.iter().filter_map(|root| daemon_of(root)).filter(listens);
        let hosts = self.codex.sessions.values().filter(|hosted| hosted.is_shared && !hosted.has_ended);
        named.chain(hosts.map(|hosted| hosted.host.pid)).collect()
    }

    pub(super) fn find_codex_roots(&mut self, now: Time) {
        self.codex.roots = self.places.codex_roots();
        self.find_threads(now);
    }

    pub(super) fn codex_path_changed(&mut self, path: &Path, now: Time) {
        let writer =
            self.codex.sessions.iter().find(|(_, hosted)| hosted.rollouts().any(|rollout| rollout == path));
        if let Some(key) = writer.map(|(key, _)| key.clone()) {
            return self.with_hosted(&key, now, Hosted::read);
        }
        let Some(root) = self.codex.roots.iter().find(|root| path.starts_with(root)) else { return };
        let is_awaited = |lock: &Lock| match layout::thread_of_rollout(path) {
            Some(thread) => thread == lock.thread,
            None => lock.folders().iter().any(|folder| folder == path),
        };
        let is_a_folder_of_ours = path == root
            || path.starts_with(layout::locks_folder(root))
            || self
                .codex
                .sessions
                .values()
                .flat_map(Hosted::rollouts)
                .any(|rollout| rollout.parent() == Some(path));
        if self.codex.waiting.iter().any(is_awaited) {
            self.codex.nudged_at = now;
        } else if !is_a_folder_of_ours {
            return;
        }
        self.find_threads(now);
    }

    pub(super) fn codex_process_exited(&mut self, process: Process, now: Time) {
        self.with_each_hosted(now, |hosted, sink| {
            if hosted.host == process {
                hosted.end(sink);
            }
        });
    }

    pub(super) fn advance_codex(&mut self, now: Time) {
        if self.codex.retry_at.is_some_and(|due| due <= now) {
            self.find_threads(now);
        }
        if self.codex.next_poll().is_some_and(|due| due <= now || self.codex.polled_at > now) {
            self.codex.polled_at = now;
            self.with_each_hosted(now, Hosted::read);
        }
        self.look_at_codex_processes(now);
    }

    fn find_threads(&mut self, now: Time) {
        self.folders_changed = true;
        self.with_each_hosted(now, Hosted::check_locks);
        let roots = self.codex.roots.iter();
        let locks = roots
            .flat_map(|root| entries(&layout::locks_folder(root)).filter_map(|path| Lock::at(root, &path)));
        self.codex.waiting =
            locks.filter(|lock| self.codex.sessions.values().all(|hosted| !hosted.has(lock))).collect();
        let mut loaded = self.loaded_threads();
        loaded.sort_by_key(|thread| thread.meta.id != thread.meta.root);
        for thread in loaded {
            let lock = thread.lock.clone();
            if self.follow_thread(thread, now) {
                self.codex.waiting.retain(|other| *other != lock);
            }
        }
        let changes = self.codex.waiting.iter().map(|lock| lock.made_at.max(self.codex.nudged_at));
        let ages = changes.filter(|at| *at <= now).map(|at| now.since(at));
        self.codex.retry_at =
            ages.min().filter(|age| *age < LAST_RETRY).map(|age| now + SOONEST_RETRY.max(age / 2));
    }

    fn loaded_threads(&mut self) -> Vec<Loaded> {
        let paths: Vec<_> = self.codex.waiting.iter().map(Lock::path).collect();
        let Some(folder) = paths.first().and_then(|path| path.parent()) else { return Vec::new() };
        self.problems.remove(folder);
        let holders = self.table.lock_holders(&paths).unwrap_or_else(|error| {
            self.problems.insert(folder.to_owned(), format!("Cannot tell who holds Codex's locks: {error}."));
            Vec::new()
        });
        let mut loaded = Vec::new();
        for host in holders {
            let Ok(Some(details)) = self.table.details(host.id, &[]) else { continue };
            let held = threads_held_by(&self.table, host.id, &details.writes, &paths);
            for lock in self.codex.waiting.iter().filter(|lock| held.contains(&lock.thread)) {
                let is_its = |path: &&Path| layout::thread_of_rollout(path).as_ref() == Some(&lock.thread);
                let open = details
                    .writes
                    .iter()
                    .map(Path::new)
                    .find(is_its)
                    .map(|path| layout::rollout_under(&lock.root, path));
                let Some(rollout) = open
                    .or_else(|| details.writes.is_empty().then(|| find_rollout(&lock.root, &lock.thread))?)
                else {
                    continue;
                };
                let Some(meta) = read_meta(&rollout).filter(|meta| meta.id == lock.thread) else { continue };
                let is_shared = commands::is_shared_host(&details.arguments)
                    || daemon_of(&lock.root) == Some(host.id.pid);
                loaded.push(Loaded { lock: lock.clone(), host: host.clone(), is_shared, rollout, meta });
            }
        }
        loaded
    }

    /// Returns false for a subagent whose root thread is not followed.
    fn follow_thread(&mut self, thread: Loaded, now: Time) -> bool {
        let (host, made_at) = (process_of(thread.host.id), thread.lock.made_at);
        if thread.meta.id != thread.meta.root {
            let is_root =
                |hosted: &Hosted| hosted.host == host && hosted.id == thread.meta.root && !hosted.has_ended;
            let Some(key) =
                self.codex.sessions.iter().find(|(_, hosted)| is_root(hosted)).map(|(key, _)| key.clone())
            else {
                return false;
            };
            self.with_hosted(&key, now, |hosted, sink| hosted.add(thread.lock, thread.rollout, sink));
            return true;
        }
        let key = SessionKey::from(format!(
            "{}-{}-{}",
            SessionKey::from(host),
            made_at.as_millis(),
            thread.meta.id
        ));
        // A thread may wait a long time for the first prompt, which begins its rollout.
        let began_at = made_at.max(thread.meta.at);
        if began_at <= self.started_at || now.since(began_at) > NEWBORN {
            self.catching_up.insert(key.clone());
        }
        self.codex
            .sessions
            .insert(key.clone(), Hosted::new(host, thread.is_shared, &thread.lock, &thread.meta));
        for event in session::introduce(&thread.meta, Some((host, thread.is_shared)), made_at) {
            self.lifecycle.apply(&key, observed(event, made_at), made_at.min(now));
        }
        self.with_hosted(&key, now, |hosted, sink| hosted.add(thread.lock, thread.rollout, sink));
        self.read_journal(&key, now);
        true
    }

    fn with_each_hosted(&mut self, now: Time, action: impl Fn(&mut Hosted, &mut Sink)) {
        for key in self.codex.sessions.keys().cloned().collect::<Vec<_>>() {
            self.with_hosted(&key, now, &action);
        }
    }

    fn with_hosted(&mut self, key: &SessionKey, now: Time, action: impl FnOnce(&mut Hosted, &mut Sink)) {
        if let Some(hosted) = self.codex.sessions.get_mut(key).filter(|hosted| !hosted.has_ended) {
            action(hosted, &mut Sink::new(&mut self.lifecycle, key, now, self.catching_up.contains(key)));
        }
    }

    /// Lists a thread that is no longer loaded, for the sake of the processes that it left.
    fn follow_ended_thread(&mut self, id: &SessionId, now: Time) -> Option<SessionKey> {
        let meta = read_meta(&self.codex.roots.iter().find_map(|root| find_rollout(root, id))?)?;
        let key = SessionKey::from(format!("ended-{id}"));
        for event in session::introduce(&meta, None, meta.at).into_iter().chain([Event::Exited]) {
            self.lifecycle.apply(&key, observed(event, now), now);
        }
        Some(key)
    }
}
