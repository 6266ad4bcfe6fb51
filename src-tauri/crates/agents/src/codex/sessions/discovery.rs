//! Finds the threads that are loaded, the process that holds each, and its rollout.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use trueidle_lifecycle::{Deadline, SessionId, SessionKey, Time};
use trueidle_system::ProcessTable;
use trueidle_system::files::entries;
use trueidle_system::lines::LONGEST_LINE;

use crate::codex::daemon::address;
use crate::codex::records::rows;
use crate::codex::records::rows::Meta;
use crate::codex::sessions::follower::{CodexSession, LoadedThread};
use crate::codex::sessions::locks::{Lock, threads_held_by};
use crate::codex::sessions::releases::Releases;
use crate::codex::{commands, layout};
use crate::context::AdapterContext;
use crate::files::first_line;
use crate::host::{Followed, Follower};
use crate::problem::Problem;

/// A process locks the file, and opens a resumed thread's rollout, a moment after the last event
/// that we get.
const SOONEST_RETRY: Duration = Duration::from_millis(40);
const LAST_RETRY: Duration = Duration::from_secs(15);

type Sessions = Followed<CodexSession>;

#[derive(Default)]
pub struct Discovery {
    /// Locks with no holder, or whose thread has had no prompt yet.
    pub waiting: Vec<Lock>,
    /// When a waiting thread's rollout last changed. Its first line may not have been whole.
    nudged_at: Time,
    pub retry: Option<Deadline>,
    pub releases: Releases,
    pub problem: Option<Problem>,
}

impl Discovery {
    pub fn path_changed(
        &mut self,
        path: &Path,
        followed: &mut Sessions,
        context: &mut AdapterContext,
    ) {
        if followed
            .live_followers()
            .any(|session| session.is_concerned_by(path))
        {
            return;
        }
        let Some(root) = followed.roots.iter().find(|root| path.starts_with(root)) else {
            return;
        };
        let is_awaited = |lock: &Lock| match layout::thread_of_rollout(path) {
            Some(thread) => thread == lock.thread,
            None => lock.folders().iter().any(|folder| folder == path),
        };
        let is_a_folder_of_ours = path == root
            || path.starts_with(layout::locks_folder(root))
            || followed
                .live_followers()
                .flat_map(Follower::folders)
                .any(|folder| folder == path);
        if self.waiting.iter().any(is_awaited) {
            self.nudged_at = context.now;
        } else if !is_a_folder_of_ours {
            return;
        }
        self.find_threads(followed, context);
    }

    pub fn advance(&mut self, followed: &mut Sessions, context: &mut AdapterContext) {
        if Deadline::take_if_passed(&mut self.retry, context.now) {
            self.find_threads(followed, context);
        }
        let released = self.releases.check(followed, context.table, context.now);
        if !released.is_empty() {
            for (_, session) in followed.all_live_mut() {
                session.note_released(&released);
            }
            self.find_threads(followed, context);
        }
    }

    pub fn find_threads(&mut self, followed: &mut Sessions, context: &mut AdapterContext) {
        context.renew_watches();
        for key in followed.live_keys(Follower::has_left_in_order) {
            followed.unload(&key, context);
        }
        for (key, session) in followed.all_live_mut() {
            session.drop_unloaded_threads(&mut context.sink(key));
        }
        let locks_in = |root| {
            entries(&layout::locks_folder(root)).filter_map(move |path| Lock::at(root, &path))
        };
        let locks = followed
            .roots
            .iter()
            .map(PathBuf::as_path)
            .flat_map(locks_in);
        self.waiting = locks
            .filter(|lock| followed.all().all(|(_, session)| !session.has(lock)))
            .collect();
        let mut loaded = self.loaded_threads(context.table);
        // A subagent's thread joins its root's session, so the roots come first.
        loaded.sort_by_key(|thread| thread.meta.id != thread.meta.root);
        for thread in loaded {
            if follow(&thread, followed, context) {
                self.waiting.retain(|lock| *lock != thread.lock);
            }
        }
        self.retry = self
            .wait_before_retry(context.now)
            .map(|wait| Deadline::after(context.now, wait));
    }

    /// The longer a lock has been waiting, the less often it is looked at.
    fn wait_before_retry(&self, now: Time) -> Option<Duration> {
        let changes = self
            .waiting
            .iter()
            .map(|lock| lock.made_at.max(self.nudged_at));
        match changes
            .filter(|at| *at <= now)
            .map(|at| now.since(at))
            .min()
        {
            Some(age) if age < LAST_RETRY => Some(SOONEST_RETRY.max(age / 2)),
            _ => self.problem.as_ref().map(|_| LAST_RETRY),
        }
    }

    fn loaded_threads(&mut self, table: &dyn ProcessTable) -> Vec<LoadedThread> {
        let paths: Vec<_> = self.waiting.iter().map(Lock::path).collect();
        let holders = if paths.is_empty() {
            Ok(Vec::new())
        } else {
            table.lock_holders(&paths)
        };
        let problem = |error: &io::Error| {
            Problem::Other(format!("Cannot tell who holds Codex's locks: {error}."))
        };
        self.problem = holders.as_ref().err().map(problem);
        let mut loaded = Vec::new();
        for holder in holders.into_iter().flatten() {
            // Some systems name every process as a possible holder, other users' too.
            let Ok(Some(details)) = table.details(holder.id, &[]) else {
                continue;
            };
            let held = threads_held_by(table, holder.id, &details.writes, &paths);
            let held = held
                .inspect_err(|error| self.problem = Some(problem(error)))
                .unwrap_or_default();
            for lock in self
                .waiting
                .iter()
                .filter(|lock| held.contains(&lock.thread))
            {
                let Some(rollout) = rollout_of(lock, &details.writes) else {
                    continue;
                };
                let Some(meta) = read_meta(&rollout).filter(|meta| meta.id == lock.thread) else {
                    continue;
                };
                loaded.push(LoadedThread {
                    lock: lock.clone(),
                    earliest_load: self.releases.earliest_load(lock),
                    process: holder.id,
                    is_shared: commands::is_a_server(&details.arguments)
                        || address::pid_in(&lock.root) == Some(holder.id.pid),
                    serves_an_editor: details.arguments.iter().any(|word| word == "app-server"),
                    socket: address::socket_of(&details.arguments, &lock.root),
                    rollout,
                    meta,
                });
            }
        }
        loaded
    }
}

/// Returns false for a subagent whose root thread is not followed.
fn follow(thread: &LoadedThread, followed: &mut Sessions, context: &mut AdapterContext) -> bool {
    let LoadedThread {
        lock,
        process,
        meta,
        ..
    } = thread;
    if meta.id == meta.root {
        let key = format!(
            "{}-{}-{}",
            SessionKey::from(*process),
            lock.made_at.as_millis(),
            meta.id
        );
        // A thread may wait a long time for the first prompt, which begins its rollout.
        followed.add(
            key.into(),
            CodexSession::new(thread),
            lock.made_at.max(meta.at),
            context,
        );
        return true;
    }
    let is_its_root =
        |session: &CodexSession| session.process == *process && session.meta.id == meta.root;
    let Some((key, session)) = followed
        .all_live_mut()
        .find(|(_, session)| is_its_root(session))
    else {
        return false;
    };
    session.add(thread);
    session.read(&mut context.sink(key));
    true
}

/// `writes` is what the lock's holder has open, on a system that says.
fn rollout_of(lock: &Lock, writes: &[String]) -> Option<PathBuf> {
    if writes.is_empty() {
        return find_rollout(&lock.root, &lock.thread);
    }
    let is_its = |path: &&Path| layout::thread_of_rollout(path).as_ref() == Some(&lock.thread);
    writes
        .iter()
        .map(Path::new)
        .find(is_its)
        .map(|path| layout::rollout_under(&lock.root, path))
}

/// The latest of a thread's rollouts. It lists every day's folder, so it is the last resort.
pub fn find_rollout(root: &Path, thread: &SessionId) -> Option<PathBuf> {
    layout::all_rollouts(root)
        .filter(|path| layout::thread_of_rollout(path).as_ref() == Some(thread))
        .max()
}

/// `None` until its first line is whole.
pub fn read_meta(rollout: &Path) -> Option<Meta> {
    let line = first_line(rollout, LONGEST_LINE)?;
    rows::meta(&line)
}
