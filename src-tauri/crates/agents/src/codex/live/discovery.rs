//! Finds the threads that are loaded, the process that holds each, and its rollout.

use std::path::{Path, PathBuf};
use std::time::Duration;

use trueidle_lifecycle::{Event, Process, SessionId, SessionKey, Time};
use trueidle_system::ProcessTable;
use trueidle_system::files::entries;
use trueidle_system::lines::LONGEST_LINE;

use super::follower::{Follower, introduce};
use super::locks::{Lock, threads_held_by};
use super::{Codex, daemon};
use crate::adapter::World;
use crate::codex::{self, Meta, commands, layout};
use crate::files::first_line;
use crate::processes::process_of;
use crate::reader::Problem;

/// A process locks the file, and opens a resumed thread's rollout, a moment after the last event that we get.
const SOONEST_RETRY: Duration = Duration::from_millis(40);
const LAST_RETRY: Duration = Duration::from_secs(15);

/// A thread that a process has loaded, and has begun a rollout for.
pub(super) struct Loaded {
    pub lock: Lock,
    pub earliest_load: Time,
    pub process: Process,
    pub is_shared: bool,
    /// Where that process takes requests, if it is shared.
    pub socket: Option<PathBuf>,
    pub rollout: PathBuf,
    pub meta: Meta,
}

impl Codex {
    pub(super) fn path_changed(&mut self, path: &Path, world: &mut dyn World) {
        let writer = self.followers.iter_mut().find(|(_, it)| it.rollouts().any(|rollout| rollout == path));
        if let Some((key, follower)) = writer {
            return follower.read(&mut world.sink(key));
        }
        let Some(root) = self.roots.iter().find(|root| path.starts_with(root)) else { return };
        let is_awaited = |lock: &Lock| match layout::thread_of_rollout(path) {
            Some(thread) => thread == lock.thread,
            None => lock.folders().iter().any(|folder| folder == path),
        };
        let is_a_folder_of_ours = path == root
            || path.starts_with(layout::locks_folder(root))
            || self.rollouts().any(|rollout| rollout.parent() == Some(path));
        if self.waiting.iter().any(is_awaited) {
            self.nudged_at = world.now();
        } else if !is_a_folder_of_ours {
            return;
        }
        self.find_threads(world);
    }

    pub(super) fn find_threads(&mut self, world: &mut dyn World) {
        world.renew_watches();
        self.with_each_follower(world, Follower::check_locks);
        let roots = self.roots.iter();
        let locks = roots
            .flat_map(|root| entries(&layout::locks_folder(root)).filter_map(|path| Lock::at(root, &path)));
        self.waiting = locks.filter(|lock| self.followers.values().all(|it| !it.has(lock))).collect();
        let mut loaded = self.loaded_threads(world.table());
        loaded.sort_by_key(|thread| thread.meta.id != thread.meta.root);
        for thread in loaded {
            if self.follow(&thread, world) {
                self.waiting.retain(|lock| *lock != thread.lock);
            }
        }
        let now = world.now();
        let changes = self.waiting.iter().map(|lock| lock.made_at.max(self.nudged_at));
        let ages = changes.filter(|at| *at <= now).map(|at| now.since(at));
        self.retry_at =
            ages.min().filter(|age| *age < LAST_RETRY).map(|age| now + SOONEST_RETRY.max(age / 2));
        if self.lock_problem.is_some() {
            self.retry_at.get_or_insert(now + LAST_RETRY);
        }
    }

    fn loaded_threads(&mut self, table: &dyn ProcessTable) -> Vec<Loaded> {
        let paths: Vec<_> = self.waiting.iter().map(Lock::path).collect();
        let holders = if paths.is_empty() { Ok(Vec::new()) } else { table.lock_holders(&paths) };
        let problem =
            |error: &std::io::Error| Problem::Other(format!("Cannot tell who holds Codex's locks: {error}."));
        self.lock_problem = holders.as_ref().err().map(problem);
        let mut loaded = Vec::new();
        for holder in holders.into_iter().flatten() {
            // Some systems name every process as a possible holder, other users' too.
            let Ok(Some(details)) = table.details(holder.id, &[]) else { continue };
            let held = threads_held_by(table, holder.id, &details.writes, &paths);
            let held = held.map_err(|error| self.lock_problem = Some(problem(&error))).unwrap_or_default();
            for lock in self.waiting.iter().filter(|lock| held.contains(&lock.thread)) {
                let Some(rollout) = rollout_of(lock, &details.writes) else { continue };
                let Some(meta) = read_meta(&rollout).filter(|meta| meta.id == lock.thread) else { continue };
                let is_shared = commands::is_shared_host(&details.arguments)
                    || daemon::pid_in(&lock.root) == Some(holder.id.pid);
                let (process, socket) =
                    (process_of(holder.id), daemon::socket_of(&details.arguments, &lock.root));
                let (lock, earliest_load) = (lock.clone(), self.releases.earliest_load(lock));
                loaded.push(Loaded { lock, earliest_load, process, is_shared, socket, rollout, meta });
            }
        }
        loaded
    }

    /// Returns false for a subagent whose root thread is not followed.
    fn follow(&mut self, thread: &Loaded, world: &mut dyn World) -> bool {
        let Loaded { lock, process, meta, .. } = thread;
        if meta.id != meta.root {
            let is_root = |it: &Follower| it.process == *process && it.id == meta.root && !it.has_ended;
            let root = self.followers.iter_mut().find(|(_, follower)| is_root(follower));
            return root.map(|(key, follower)| follower.add(thread, &mut world.sink(key))).is_some();
        }
        let key = format!("{}-{}-{}", SessionKey::from(*process), lock.made_at.as_millis(), meta.id).into();
        let mut follower = Follower::new(thread);
        // A thread may wait a long time for the first prompt, which begins its rollout.
        world.found(&key, lock.made_at.max(meta.at), &mut |sink| {
            introduce(meta, Some(thread), sink);
            follower.add(thread, sink);
        });
        self.followers.insert(key, follower);
        true
    }

    /// Lists a thread that is no longer loaded, for the sake of the processes that it left.
    pub(super) fn list_ended_thread(&self, id: &SessionId, world: &mut dyn World) -> Option<SessionKey> {
        let meta = read_meta(&self.roots.iter().find_map(|root| find_rollout(root, id))?)?;
        let key = SessionKey::from(format!("ended-{id}"));
        let mut sink = world.sink(&key);
        introduce(&meta, None, &mut sink);
        sink.observe(Event::Exited);
        Some(key)
    }
}

/// `writes` is what the lock's holder has open, on a system that says.
fn rollout_of(lock: &Lock, writes: &[String]) -> Option<PathBuf> {
    if writes.is_empty() {
        return find_rollout(&lock.root, &lock.thread);
    }
    let is_its = |path: &&Path| layout::thread_of_rollout(path).as_ref() == Some(&lock.thread);
    writes.iter().map(Path::new).find(is_its).map(|path| layout::rollout_under(&lock.root, path))
}

/// The latest of a thread's rollouts. It lists every day's folder, so it is the last resort.
fn find_rollout(root: &Path, thread: &SessionId) -> Option<PathBuf> {
    all_rollouts(root).filter(|path| layout::thread_of_rollout(path).as_ref() == Some(thread)).max()
}

pub(super) fn all_rollouts(root: &Path) -> impl Iterator<Item = PathBuf> {
    let months = entries(&layout::rollouts_folder(root)).flat_map(|year| entries(&year));
    months.flat_map(|month| entries(&month)).flat_map(|day| entries(&day))
}

/// `None` until its first line is whole.
pub(super) fn read_meta(rollout: &Path) -> Option<Meta> {
    let line = first_line(rollout, LONGEST_LINE)?;
    codex::meta(&line)
}
