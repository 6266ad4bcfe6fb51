//! Finds the sessions that are loaded, and the process that has each. A lock is only ever looked
//! up.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use trueidle_lifecycle::{Deadline, Process, SessionKey, Time};
use trueidle_system::files::{entries, read_small};
use trueidle_system::lines::Line;
use trueidle_system::{Entry, ProcessTable, Tail};

use crate::context::AdapterContext;
use crate::copilot::layout;
use crate::copilot::layout::{Logged, OpenSessions};
use crate::copilot::sessions::follower::CopilotSession;
use crate::files::modified;
use crate::host::{Followed, Follower};
use crate::processes::{arguments_of, is_alive};

/// A process locks its file a moment after making it.
const RETRY_AFTER: Duration = Duration::from_millis(100);
const LOCKING_TAKES: Duration = Duration::from_secs(3);
const LOADING_TAKES: Duration = Duration::from_secs(120);
const CLOCK_MAY_HAVE_MOVED: Duration = Duration::from_secs(86_400);

type Sessions = Followed<CopilotSession>;

#[derive(Default)]
pub struct Copilot {
    /// The logs of live processes.
    pub logs: BTreeMap<PathBuf, ProcessLog>,
    /// The folders of sessions that a process may be about to lock, and since when.
    pub awaited: BTreeMap<PathBuf, Time>,
    pub retry: Option<Deadline>,
}

/// A resumed session has no lock until its first input. Until then only its process's log names it.
pub struct ProcessLog {
    pub process: Process,
    tail: Tail,
    /// The folder of the session on the process's screen, and since when.
    shown: Option<(PathBuf, Time)>,
}

impl Copilot {
    pub fn search(&mut self, root: &Path, followed: &mut Sessions, context: &mut AdapterContext) {
        for log in entries(&root.join(layout::LOGS)) {
            self.read_log(root, &log, followed, context);
        }
        // Making a lock changes its folder, and no lock outlasts a boot.
        let boot = context
            .table
            .find(1)
            .ok()
            .flatten()
            .map(|first| Time::from(first.started_at));
        // A step of the clock moves the boot, and leaves the start in a live process's log.
        let starts = self.logs.keys().filter_map(|log| layout::start_of_log(log));
        let earliest = boot.map(|boot| starts.fold(boot, Time::min));
        let is_recent = |folder: &PathBuf| {
            earliest.is_none_or(|earliest| {
                modified(folder).is_some_and(|at| at >= earliest - CLOCK_MAY_HAVE_MOVED)
            })
        };
        let recent: Vec<_> = entries(&root.join(layout::SESSIONS))
            .filter(is_recent)
            .collect();
        self.look_for_locks(&recent, followed, context);
        // A home's first session makes its folder before there is a watch that could tell of that.
        for folder in recent {
            if let Some(changed_at) =
                modified(&folder).filter(|at| context.now.since(*at) < LOADING_TAKES)
                && self.awaited.insert(folder, changed_at).is_none()
            {
                self.retry = Some(Deadline::after(context.now, RETRY_AFTER));
                context.renew_watches();
            }
        }
        self.read_open_sessions(root, followed, context);
        self.end_unloaded(followed, context);
    }

    pub fn changed_in(
        &mut self,
        root: &Path,
        path: &Path,
        followed: &mut Sessions,
        context: &mut AdapterContext,
    ) {
        let parts: Vec<_> = path
            .iter()
            .skip(root.iter().count())
            .filter_map(|part| part.to_str())
            .collect();
        match parts[..] {
            [] | [layout::SESSIONS | layout::LOGS] => {
                context.renew_watches();
                self.search(root, followed, context);
            }
            [layout::OPEN_SESSIONS] => self.read_open_sessions(root, followed, context),
            [layout::LOGS, _] => self.read_log(root, path, followed, context),
            [layout::SESSIONS, id] => {
                self.expect_a_lock(layout::folder_of(root, id), followed, context)
            }
            [layout::SESSIONS, ..] if layout::is_a_hold(path) => {
                self.expect_a_lock(path.parent().map(Path::to_owned), followed, context);
            }
            [layout::SESSIONS, _, layout::EVENTS | layout::WORKSPACE] => {}
            _ => return,
        }
        self.end_unloaded(followed, context);
    }

    fn expect_a_lock(
        &mut self,
        folder: Option<PathBuf>,
        followed: &mut Sessions,
        context: &mut AdapterContext,
    ) {
        let Some(folder) = folder else { return };
        for (key, session) in followed
            .all_live_mut()
            .filter(|(_, session)| session.folder == folder)
        {
            session.read(&mut context.sink(key));
        }
        self.look_for_locks(std::slice::from_ref(&folder), followed, context);
        if self.awaited.insert(folder, context.now).is_none() {
            context.renew_watches();
        }
    }

    pub fn look_at_awaited_folders(
        &mut self,
        followed: &mut Sessions,
        context: &mut AdapterContext,
    ) {
        let now = context.now;
        if Deadline::take_if_passed(&mut self.retry, now) {
            let folders: Vec<_> = self.awaited.keys().cloned().collect();
            self.look_for_locks(&folders, followed, context);
        }
        if self
            .awaited
            .extract_if(.., |_, since| now.since(*since) > LOADING_TAKES)
            .count()
            > 0
        {
            context.renew_watches();
        }
    }

    fn look_for_locks(
        &mut self,
        folders: &[PathBuf],
        followed: &mut Sessions,
        context: &mut AdapterContext,
    ) {
        let is_new = |hold: &PathBuf| {
            layout::is_a_hold(hold)
                && followed
                    .live_followers()
                    .all(|session| session.hold.as_ref() != Some(hold))
        };
        let holds: Vec<_> = folders
            .iter()
            .flat_map(|folder| entries(folder))
            .filter(is_new)
            .collect();
        if holds.is_empty() {
            return;
        }
        let holders = context.table.lock_holders(&holds);
        for hold in holds {
            let (Some(folder), Some(made_at)) = (hold.parent(), modified(&hold)) else {
                continue;
            };
            let holding = holders
                .iter()
                .flatten()
                .filter(|holder| has_open(context.table, holder.id, &hold));
            // A child that has just been forked has the lock open too.
            if let Some(holder) = holding.min_by_key(|holder| holder.id.start) {
                let key = self.follow(folder, holder, made_at, followed, context);
                if let Some(session) = followed.live_mut(&key) {
                    session.hold = Some(hold.clone());
                }
            } else if holders.is_err() || context.now.since(made_at) < LOCKING_TAKES {
                self.awaited.entry(folder.to_owned()).or_insert(context.now);
                self.retry = Some(Deadline::after(context.now, RETRY_AFTER));
            }
        }
    }

    fn read_log(
        &mut self,
        root: &Path,
        path: &Path,
        followed: &mut Sessions,
        context: &mut AdapterContext,
    ) {
        let Some(Ok(Some(writer))) = layout::pid_of_log(path).map(|pid| context.table.find(pid))
        else {
            return;
        };
        if !self.logs.contains_key(path) && !has_open(context.table, writer.id, path) {
            return;
        }
        let new_log = || ProcessLog {
            process: writer.id,
            tail: Tail::default(),
            shown: None,
        };
        let log = self.logs.entry(path.to_owned()).or_insert_with(new_log);
        let mut loaded = None;
        // A log that cannot be read only delays a resumed session until its first input.
        _ = log.tail.read(path, u64::MAX, |line| {
            let Line::Whole(line) = line else { return };
            match layout::logged(line) {
                Some(Logged::Shown(id, at)) => {
                    log.shown = layout::folder_of(root, id.as_str()).map(|folder| (folder, at))
                }
                Some(Logged::Hidden) => log.shown = None,
                Some(Logged::Loaded(id)) => loaded = layout::folder_of(root, id.as_str()),
                None => {}
            }
        });
        if let Some((folder, since)) = log.shown.clone()
            && log.process == writer.id
        {
            self.follow(&folder, &writer, since, followed, context);
        }
        self.expect_a_lock(loaded, followed, context);
    }

    fn read_open_sessions(
        &mut self,
        root: &Path,
        followed: &mut Sessions,
        context: &mut AdapterContext,
    ) {
        let Ok((bytes, _)) = read_small(&root.join(layout::OPEN_SESSIONS)) else {
            return;
        };
        // A file that is half written is read again once it is whole.
        let Ok(open) = serde_json::from_slice::<OpenSessions>(&bytes) else {
            return;
        };
        let at_work = open.iter().filter(|(_, report)| report.working);
        let folders: Vec<_> = at_work
            .filter_map(|(id, _)| layout::folder_of(root, id.as_str()))
            .collect();
        self.look_for_locks(&folders, followed, context);
        for (key, session) in followed
            .all_live_mut()
            .filter(|(_, session)| session.folder.starts_with(root))
        {
            session.read(&mut context.sink(key));
            session.report = open.get(&session.id).copied();
        }
    }

    /// Returns the session's key. `loaded_by` is a time by which `holder` had loaded the session.
    fn follow(
        &self,
        folder: &Path,
        holder: &Entry,
        loaded_by: Time,
        followed: &mut Sessions,
        context: &mut AdapterContext,
    ) -> SessionKey {
        if let Some(key) = followed
            .live_keys(|session| session.process == holder.id && session.folder == folder)
            .pop()
        {
            return key;
        }
        let key = SessionKey::from(format!(
            "{}-{}",
            SessionKey::from(holder.id),
            layout::id_of(folder)
        ));
        // The same process has let go of the session before. What that left running is found again.
        followed.forget(&key, context);
        let logs = self.logs.iter().filter(|(_, log)| log.process == holder.id);
        // A step of the clock moves the process's start, and leaves the one in its log's name.
        let started_at = logs
            .filter_map(|(path, _)| layout::start_of_log(path))
            .min()
            .unwrap_or(holder.started_at.into());
        let is_headless = layout::is_headless(&arguments_of(context.table, holder.id));
        let mut session =
            CopilotSession::new(folder, holder.id, started_at, loaded_by, is_headless);
        session.has_shared_its_process =
            followed.all().any(|(_, other)| other.process == holder.id);
        for (_, other) in followed.all_live_mut() {
            other.has_shared_its_process |= other.process == holder.id;
        }
        followed.add(key.clone(), session, loaded_by, context);
        key
    }

    fn is_shown(&self, session: &CopilotSession) -> bool {
        let logs = self
            .logs
            .values()
            .filter(|log| log.process == session.process);
        logs.filter_map(|log| log.shown.as_ref())
            .any(|(folder, _)| *folder == session.folder)
    }

    /// Only a process that lets go of a session in good order removes its lock.
    fn end_unloaded(&self, followed: &mut Sessions, context: &mut AdapterContext) {
        let is_unloaded = |session: &CopilotSession| {
            session.hold.as_ref().is_none_or(|hold| !hold.exists())
                && !self.is_shown(session)
                && is_alive(context.table, session.process) != Some(false)
        };
        for key in followed.live_keys(is_unloaded) {
            followed.unload(&key, context);
        }
    }
}

/// The process may know the root by another name, so only the last two parts of the paths are
/// compared.
pub fn has_open(table: &dyn ProcessTable, process: Process, file: &Path) -> bool {
    let is_the_file = |open: &String| {
        Path::new(open)
            .iter()
            .rev()
            .take(2)
            .eq(file.iter().rev().take(2))
    };
    table
        .details(process, &[])
        .ok()
        .flatten()
        .is_some_and(|details| details.writes.iter().any(is_the_file))
        || table
            .holders(file)
            .is_ok_and(|holders| holders.contains(&process))
}
