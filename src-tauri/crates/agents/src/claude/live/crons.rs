//! Durable crons. Each is listed under the session that will run it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use trueidle_lifecycle::{Event, Reach, Session, SessionKey, TaskFacts, TaskId, Time};
use trueidle_system::is_silent;

use super::Claude;
use super::follower::Follower;
use crate::adapter::World;
use crate::claude::durable::{self, CRONS, Cron, Holder, LOCK};
use crate::cron_file::read_text;
use crate::reader::Problem;

/// By the folder that holds each project's file.
#[derive(Default)]
pub(super) struct Projects(BTreeMap<PathBuf, Project>);

#[derive(Default)]
struct Project {
    /// `None` until the file has been seen. The agent may keep it elsewhere, so its absence alone proves nothing.
    crons: Option<Vec<Cron>>,
    written_at: Time,
    lock: Holder,
    is_read: bool,
    is_watched: bool,
    problem: Option<Problem>,
    /// What each session was last told.
    told: BTreeMap<SessionKey, Vec<TaskFacts>>,
}

impl Projects {
    pub fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.iter().filter(|(_, project)| project.is_watched).map(|(folder, _)| folder)
    }

    pub fn problems(&self) -> impl Iterator<Item = Problem> {
        self.0.values().filter_map(|project| project.problem.clone())
    }

    pub fn path_changed(&mut self, path: &Path) {
        let is_ours = path.ends_with(CRONS) || path.ends_with(LOCK);
        if let Some(project) = self.0.get_mut(path.parent().filter(|_| is_ours).unwrap_or(path)) {
            project.is_read = false;
        }
    }

    pub fn rescan(&mut self) {
        self.0.values_mut().for_each(|project| project.is_read = false);
    }

    /// The agent writes the file before the row that tells of a new cron.
    pub fn tasks_changed(&mut self, session: &Session) {
        if let Some(project) = session.cwd().and_then(|cwd| self.0.get_mut(&durable::folder(cwd)))
            && session
                .tasks()
                .any(|task| task.is_durable() && !project.has_told(session.key(), &task.facts.id))
        {
            project.is_read = false;
            project.told.remove(session.key());
        }
    }
}

impl Project {
    fn has_told(&self, key: &SessionKey, cron: &TaskId) -> bool {
        self.told.get(key).is_some_and(|list| list.iter().any(|facts| facts.id == *cron))
    }

    fn read(&mut self, folder: &Path, now: Time) {
        let path = folder.join(CRONS);
        (self.is_read, self.problem) = (true, None);
        match read_text(&path).and_then(|(text, at)| Ok((durable::decode(&text)?, at))) {
            Ok((crons, at)) => (self.crons, self.written_at) = (Some(crons), at),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                self.written_at = now;
                return self.crons.iter_mut().for_each(Vec::clear);
            }
            Err(error) => self.problem = Some(Problem::unreadable(&path, &error)),
        }
        // Watching a folder that sends no events would have every folder polled.
        self.is_watched = !is_silent(folder);
        let lock = read_text(&folder.join(LOCK)).ok();
        self.lock = lock.and_then(|(text, _)| serde_json::from_str(&text).ok()).unwrap_or_default();
    }

    /// The crons that each of the project's sessions will run. `sessions` has the oldest first.
    fn share_out(&self, crons: &[Cron], sessions: &[(&SessionKey, &Follower)]) -> Vec<Vec<TaskFacts>> {
        let mut lists = vec![Vec::new(); sessions.len()];
        let find =
            |pick: &dyn Fn(&Follower) -> bool| sessions.iter().position(|(_, follower)| pick(follower));
        for Cron { facts, maker } in crons {
            let has_its_conversation = |it: &Follower| Some(&it.entry.session) == maker.conversation.as_ref();
            let own = find(&|it| is(it, maker)).or_else(|| find(&has_its_conversation));
            let Some(index) = own.or_else(|| find(&|it| is(it, &self.lock))) else { continue };
            let mut facts = facts.clone();
            facts.schedule.iter_mut().for_each(|schedule| schedule.inherited = own.is_none());
            lists[index].push(facts);
        }
        lists
    }
}

fn is(follower: &Follower, holder: &Holder) -> bool {
    let start = holder.start.as_ref().and_then(|start| start.parse().ok());
    holder.pid == Some(follower.entry.pid)
        && start.is_none_or(|start| follower.entry.process_start == Some(start))
}

impl Claude {
    pub(super) fn list_durable_crons(&mut self, world: &mut dyn World) {
        let mut sessions = BTreeMap::<_, Vec<_>>::new();
        for (key, follower) in self.followers.iter().filter(|(_, it)| matches!(it.reach, Reach::Local(_))) {
            if world.lifecycle().session(key).is_some_and(|it| it.is_listed() && !it.has_exited()) {
                sessions.entry(follower.entry.cwd.as_str()).or_default().push((key, follower));
            }
        }
        let (watched, mut known) =
            (self.projects.folders().cloned().collect::<BTreeSet<_>>(), std::mem::take(&mut self.projects.0));
        for (cwd, mut sessions) in sessions {
            let folder = durable::folder(cwd);
            let mut project = known.remove(&folder).unwrap_or_default();
            // Nothing watches for a file that is not there yet, so each new session looks for it.
            if !project.is_read || sessions.iter().any(|(key, _)| !project.told.contains_key(*key)) {
                project.read(&folder, world.now());
            }
            sessions.sort_by_key(|(_, follower)| follower.entry.started_at);
            let lists = project.share_out(project.crons.as_deref().unwrap_or_default(), &sessions);
            let mut told = std::mem::take(&mut project.told);
            for ((key, _), list) in sessions.into_iter().zip(lists) {
                if project.crons.is_some() && told.remove(key).as_ref() != Some(&list) {
                    let mut sink = world.sink(key);
                    let at = if sink.is_past() { project.written_at.min(sink.now) } else { sink.now };
                    sink.observe_at(Event::DurableSchedulesListed(list.clone()), at);
                }
                project.told.insert(key.clone(), list);
            }
            self.projects.0.insert(folder, project);
        }
        if !self.projects.folders().eq(&watched) {
            world.renew_watches();
        }
    }
}
