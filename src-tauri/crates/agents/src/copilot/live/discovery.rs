//! Finds the sessions that are loaded, and the process that has each. A lock is only ever looked up.

use std::path::{Path, PathBuf};
use std::time::Duration;

use trueidle_lifecycle::{Event, Process, SessionId, SessionKey, Time};
use trueidle_system::files::{entries, read_small};
use trueidle_system::lines::Line;
use trueidle_system::{Entry, ProcessId, ProcessTable, Tail};

use super::Copilot;
use super::follower::Follower;
use crate::adapter::World;
use crate::copilot::layout::{self, Logged, OpenSessions};
use crate::files::modified;
use crate::processes::{is_alive, process_of, system_id};

/// A process locks its file a moment after making it.
const RETRY_AFTER: Duration = Duration::from_millis(100);
const LOCKING_TAKES: Duration = Duration::from_secs(3);
const LOADING_TAKES: Duration = Duration::from_secs(120);
const CLOCK_MAY_HAVE_MOVED: Duration = Duration::from_secs(86_400);

/// A resumed session has no lock until its first input. Until then only this names it.
pub(super) struct Log {
    pub process: Process,
    tail: Tail,
    /// The folder of the session on its screen, and since when.
    shown: Option<(PathBuf, Time)>,
}

/// The process may know the root by another name, so only the last two parts are compared.
fn has_open(table: &dyn ProcessTable, process: ProcessId, file: &Path) -> bool {
    let is_it = |open: &String| Path::new(open).iter().rev().take(2).eq(file.iter().rev().take(2));
    table.details(process, &[]).ok().flatten().is_some_and(|details| details.writes.iter().any(is_it))
        || table.holders(file).unwrap_or_default().contains(&process)
}

impl Copilot {
    pub(super) fn search(&mut self, root: &Path, world: &mut dyn World) {
        entries(&root.join(layout::LOGS)).for_each(|log| self.read_log(root, &log, world));
        // Making a lock changes its folder, and no lock outlasts a boot.
        let boot = world.table().find(1).ok().flatten().map(|first| Time::from(first.started_at));
        let is_recent = |folder: &PathBuf| modified(folder) >= boot.map(|boot| boot - CLOCK_MAY_HAVE_MOVED);
        let recent: Vec<_> = entries(&root.join(layout::SESSIONS)).filter(is_recent).collect();
        self.look_at(&recent, world);
        self.read_open_sessions(root, world);
        self.end_unloaded(world);
    }

    pub(super) fn path_changed(&mut self, path: &Path, world: &mut dyn World) {
        let Some(root) = self.roots.iter().find(|root| path.starts_with(root)).cloned() else { return };
        let parts: Vec<_> = path.iter().skip(root.iter().count()).filter_map(|part| part.to_str()).collect();
        match parts[..] {
            [] | [layout::SESSIONS | layout::LOGS] => {
                world.renew_watches();
                self.search(&root, world);
            }
            [layout::OPEN_SESSIONS] => self.read_open_sessions(&root, world),
            [layout::LOGS, _] => self.read_log(&root, path, world),
            [layout::SESSIONS, id] => self.expect_a_lock(layout::folder_of(&root, id), world),
            [layout::SESSIONS, ..] if layout::is_a_hold(path) => {
                self.expect_a_lock(path.parent().map(Path::to_owned), world);
            }
            [layout::SESSIONS, _, layout::EVENTS | layout::WORKSPACE] => self.read_in(path.parent(), world),
            _ => return,
        }
        self.end_unloaded(world);
    }

    fn read_in(&mut self, folder: Option<&Path>, world: &mut dyn World) {
        for (key, follower) in
            self.followers.iter_mut().filter(|(_, it)| !it.has_ended && Some(&*it.folder) == folder)
        {
            follower.read(&mut world.sink(key));
        }
    }

    fn expect_a_lock(&mut self, folder: Option<PathBuf>, world: &mut dyn World) {
        let Some(folder) = folder else { return };
        self.read_in(Some(&folder), world);
        self.look_at(std::slice::from_ref(&folder), world);
        if self.awaited.insert(folder, world.now()).is_none() {
            world.renew_watches();
        }
    }

    pub(super) fn look_at_awaited_folders(&mut self, world: &mut dyn World) {
        let now = world.now();
        if self.retry_at.take_if(|due| *due <= now).is_some() {
            self.look_at(&self.awaited.keys().cloned().collect::<Vec<_>>(), world);
        }
        if self.awaited.extract_if(.., |_, since| now.since(*since) > LOADING_TAKES).count() > 0 {
            world.renew_watches();
        }
    }

    fn look_at(&mut self, folders: &[PathBuf], world: &mut dyn World) {
        let is_new =
            |hold: &PathBuf| layout::is_a_hold(hold) && self.live().all(|it| it.hold.as_ref() != Some(hold));
        let holds: Vec<_> = folders.iter().flat_map(|folder| entries(folder)).filter(is_new).collect();
        let holders = if holds.is_empty() { Ok(Vec::new()) } else { world.table().lock_holders(&holds) };
        for hold in holds {
            let (Some(folder), Some(made_at)) = (hold.parent(), modified(&hold)) else { continue };
            let holding = holders.iter().flatten().filter(|holder| has_open(world.table(), holder.id, &hold));
            // A child that has just been forked has it open too.
            match holding.min_by_key(|holder| holder.id.start) {
                Some(holder) => self.follow(folder, holder, made_at, world).hold = Some(hold.clone()),
                None if holders.is_err() || world.now().since(made_at) < LOCKING_TAKES => {
                    self.awaited.entry(folder.to_owned()).or_insert(world.now());
                    self.retry_at = Some(world.now() + RETRY_AFTER)
                }
                None => {}
            }
        }
    }

    fn read_log(&mut self, root: &Path, path: &Path, world: &mut dyn World) {
        let Some(Ok(Some(writer))) = layout::pid_of_log(path).map(|pid| world.table().find(pid)) else {
            return;
        };
        if !self.logs.contains_key(path) && !has_open(world.table(), writer.id, path) {
            return;
        }
        let new = || Log { process: process_of(writer.id), tail: Tail::default(), shown: None };
        let (log, mut loaded) = (self.logs.entry(path.to_owned()).or_insert_with(new), None);
        // A log that cannot be read only delays a resumed session until its first input.
        _ = log.tail.read(path, u64::MAX, |line| {
            match if let Line::Whole(line) = line { layout::logged(line) } else { None } {
                Some(Logged::Shown(id, at)) => {
                    log.shown = layout::folder_of(root, id.as_str()).map(|it| (it, at))
                }
                Some(Logged::Hidden) => log.shown = None,
                Some(Logged::Loaded(id)) => loaded = layout::folder_of(root, id.as_str()),
                None => {}
            }
        });
        if let Some((folder, since)) = log.shown.clone().filter(|_| log.process == process_of(writer.id)) {
            self.follow(&folder, &writer, since, world);
        }
        self.expect_a_lock(loaded, world);
    }

    fn read_open_sessions(&mut self, root: &Path, world: &mut dyn World) {
        let Ok((bytes, _)) = read_small(&root.join(layout::OPEN_SESSIONS)) else { return };
        // It is read again once it is whole.
        let Ok(open) = serde_json::from_slice::<OpenSessions>(&bytes) else { return };
        let folder_of = |id: &SessionId| layout::folder_of(root, id.as_str());
        let at_work = open.iter().filter(|(_, it)| it.working).filter_map(|(id, _)| folder_of(id));
        self.look_at(&at_work.collect::<Vec<_>>(), world);
        for (key, follower) in
            self.followers.iter_mut().filter(|(_, it)| !it.has_ended && it.folder.starts_with(root))
        {
            follower.read(&mut world.sink(key));
            follower.report = open.get(&layout::id_of(&follower.folder)).copied();
        }
    }

    /// `loaded_by` is a time by which `holder` had loaded the session.
    fn follow(
        &mut self,
        folder: &Path,
        holder: &Entry,
        loaded_by: Time,
        world: &mut dyn World,
    ) -> &mut Follower {
        let process = process_of(holder.id);
        let known = self
            .followers
            .iter()
            .find(|(_, it)| !it.has_ended && it.process == process && it.folder == folder);
        let key = known.map(|(key, _)| key.clone()).unwrap_or_else(|| {
            let mut key = format!("{}-{}", SessionKey::from(process), layout::id_of(folder));
            // The same process has let go of it before, and that session is still listed.
            while world.lifecycle().session(&key.as_str().into()).is_some() {
                key.push('+');
            }
            key.into()
        });
        self.followers.entry(key.clone()).or_insert_with(|| {
            let arguments =
                world.table().details(holder.id, &[]).ok().flatten().unwrap_or_default().arguments;
            let mut follower = Follower::new(folder, holder, loaded_by, layout::is_headless(&arguments));
            world.found(&key, loaded_by, &mut |sink| follower.introduce(loaded_by, sink));
            follower
        })
    }

    fn is_shown(&self, follower: &Follower) -> bool {
        let shown = self
            .logs
            .values()
            .filter(|log| log.process == follower.process)
            .filter_map(|log| log.shown.as_ref());
        shown.into_iter().any(|(folder, _)| *folder == follower.folder)
    }

    /// Only a process that lets go of a session in good order removes its lock.
    fn end_unloaded(&mut self, world: &mut dyn World) {
        let is_unloaded = |it: &Follower| {
            let has_no_lock = it.hold.as_ref().is_none_or(|hold| !hold.exists());
            !it.has_ended
                && has_no_lock
                && !self.is_shown(it)
                && is_alive(world.table(), it.process) != Some(false)
        };
        let keys: Vec<_> =
            self.followers.iter().filter(|(_, it)| is_unloaded(it)).map(|(key, _)| key.clone()).collect();
        for (key, follower) in self.followers.iter_mut().filter(|(key, _)| keys.contains(key)) {
            let mut sink = world.sink(key);
            sink.lift_budget();
            follower.read(&mut sink);
            follower.end(&mut sink);
            sink.observe(Event::ExitBegan);
            sink.observe(Event::Exited);
            world.renew_watches();
        }
    }

    /// By the locks that its process has open at this moment, and by what is known besides.
    pub(super) fn hosts_another_session(&self, follower: &Follower, table: &dyn ProcessTable) -> bool {
        let Ok(Some(details)) = table.details(system_id(follower.process), &[]) else { return true };
        let is_anothers = |path: &Path| {
            let folder =
                path.parent().filter(|it| it.parent().is_some_and(|it| it.ends_with(layout::SESSIONS)));
            layout::is_a_hold(path)
                && folder.is_some_and(|folder| folder.file_name() != follower.folder.file_name())
        };
        details.writes.iter().any(|path| is_anothers(path.as_ref()))
            || self.live().any(|other| other.process == follower.process && other.folder != follower.folder)
    }
}
