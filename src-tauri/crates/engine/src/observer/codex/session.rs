//! The files of one Codex session: the rollout of a root thread, and those of its subagents.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use trueidle_agents::Unknowns;
use trueidle_agents::codex::{self, Meta, Thread, layout};
use trueidle_lifecycle::{
    Agent, Ending, Event, Identity, Observation, Probe, Process, Reach, SessionId, TaskId, TaskKind, Time,
};
use trueidle_system::Tail;
use trueidle_system::lines::Line;

use super::Lock;
use crate::observer::reader::{Reader, Sink};

pub(crate) struct Hosted {
    pub id: SessionId,
    pub root: PathBuf,
    pub host: Process,
    pub is_shared: bool,
    pub version: Option<String>,
    pub has_ended: bool,
    pub may_have_leftovers: bool,
    pub(super) threads: BTreeMap<SessionId, Rollout>,
    /// Those that have been announced and are still loaded, with or without a rollout yet.
    subagents: BTreeSet<TaskId>,
    titles: Tail,
}

pub(super) struct Rollout {
    lock: Lock,
    path: PathBuf,
    reader: Reader,
    pub decoder: Thread,
}

/// `host` also says whether it is shared.
pub(super) fn introduce(meta: &Meta, host: Option<(Process, bool)>, started_at: Time) -> [Event; 2] {
    let identity = Identity {
        agent: Agent::Codex,
        pid: host.map(|(host, _)| host.pid),
        started_at,
        reach: host.map_or(Reach::Detached, |(host, _)| Reach::Local(host)),
        headless: meta.headless,
        hidden: meta.is_subagent,
        shared: host.is_some_and(|(_, is_shared)| is_shared),
    };
    [Event::Identified(identity), Event::ConversationNamed { id: meta.id.clone(), cwd: meta.cwd.clone() }]
}

impl Hosted {
    pub(super) fn new(host: Process, is_shared: bool, lock: &Lock, meta: &Meta) -> Self {
        Self {
            id: meta.id.clone(),
            root: lock.root.clone(),
            host,
            is_shared,
            version: meta.version.clone(),
            has_ended: false,
            may_have_leftovers: true,
            threads: BTreeMap::new(),
            subagents: BTreeSet::new(),
            titles: Tail::default(),
        }
    }

    pub(super) fn has(&self, lock: &Lock) -> bool {
        self.threads.get(&lock.thread).is_some_and(|rollout| rollout.lock == *lock)
    }

    pub(super) fn rollouts(&self) -> impl Iterator<Item = &Path> {
        self.threads.values().filter(|_| !self.has_ended).map(|rollout| rollout.path.as_path())
    }

    /// Each loaded thread, the root first, with the id of the turn that it is running.
    pub fn turns(&self) -> Vec<(SessionId, Option<String>)> {
        let mut turns: Vec<_> = self
            .threads
            .iter()
            .map(|(id, rollout)| (id.clone(), rollout.decoder.turn().map(str::to_owned)))
            .collect();
        turns.sort_by_key(|(id, _)| *id != self.id);
        turns
    }

    pub(super) fn add(&mut self, lock: Lock, path: PathBuf, sink: &mut Sink) {
        let decoder = Thread::loaded_at(lock.made_at);
        self.threads.insert(lock.thread.clone(), Rollout { lock, path, reader: Reader::default(), decoder });
        self.read(sink);
    }

    pub(super) fn read(&mut self, sink: &mut Sink) {
        let followed: Vec<TaskId> = self.threads.keys().map(|id| id.as_str().into()).collect();
        let mut observations = Vec::new();
        for (id, Rollout { path, reader, decoder, .. }) in &mut self.threads {
            // A subagent's own rollout outranks its parent's word, which may come after it has begun again.
            let is_hearsay = |event: &Event| matches!(event, Event::TaskEnded { task, .. } if task.as_str() != id.as_str() && followed.contains(task));
            // What a rewritten file repeats has been acted on already.
            if reader.tail.must_start_over(path) {
                decoder.skip_until(sink.now);
            }
            reader.read(path, |line| {
                let own = |all: Vec<Observation>| all.into_iter().filter(|it| !is_hearsay(&it.event));
                decoder.decode(line).map(|all| observations.extend(own(all))).is_ok()
            });
            // Whatever is appended from here on is new, even if the clock is set back.
            if !reader.tail.is_unread() {
                decoder.skip_until(Time::default());
            }
        }
        observations.sort_by_key(|observation| observation.at);
        for observation in observations {
            if let Event::TaskStarted(facts) = &observation.event
                && facts.kind == TaskKind::Subagent
                && self.subagents.insert(facts.id.clone())
                && !self.is_shared
            {
                let found = Probe::Unclear(
                    "It runs inside Codex. Ask Codex to stop it, or reset the session.".into(),
                );
                sink.observe(Event::LeaderProbed { task: facts.id.clone(), found });
            }
            sink.apply(observation);
        }
        self.drop_unloaded_subagents(sink);
        _ = self.titles.read(&layout::titles_file(&self.root), |line| {
            if let Line::Whole(line) = line
                && let Some(title) = codex::title(line, &self.id)
            {
                sink.observe(Event::Titled(title));
            }
        });
    }

    fn drop_unloaded_subagents(&mut self, sink: &mut Sink) {
        let is_unloaded = |task: &TaskId| !layout::lock_of(&self.root, &task.as_str().into()).exists();
        for task in self.subagents.extract_if(.., is_unloaded) {
            if sink.is_live(&task) {
                sink.observe(Event::TaskEnded { task, how: Ending::Stopped });
            }
        }
    }

    pub(super) fn check_locks(&mut self, sink: &mut Sink) {
        let unloaded: Vec<_> =
            self.threads.iter().filter(|(_, it)| !it.lock.is_there()).map(|(id, _)| id.clone()).collect();
        if unloaded.contains(&self.id) {
            return self.end(sink);
        }
        self.read(sink);
        self.threads.retain(|id, _| !unloaded.contains(id));
    }

    /// A host that dies leaves its locks behind.
    pub(super) fn end(&mut self, sink: &mut Sink) {
        self.read(sink);
        if self.threads.get(&self.id).is_some_and(|root| !root.lock.is_there()) {
            sink.observe(Event::ExitBegan);
        }
        sink.observe(Event::Exited);
        (self.has_ended, self.may_have_leftovers) = (true, true);
    }

    pub fn unknowns(&self) -> impl Iterator<Item = &Unknowns> {
        self.threads.values().map(|rollout| rollout.decoder.unknowns())
    }

    pub fn problems(&self) -> impl Iterator<Item = String> {
        self.threads.values().filter_map(|rollout| rollout.reader.problem(&rollout.path))
    }
}
