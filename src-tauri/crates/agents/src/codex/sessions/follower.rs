//! The files of one Codex session: the rollout of a root thread, and those of its subagents.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use trueidle_lifecycle::{
    Ending, Event, Identity, Observation, Process, Reach, Session, SessionEvent, SessionId,
    TaskEvent, TaskId, TaskKind, Time,
};

use crate::adapter::{Health, SessionRecords};
use crate::codex::records::rows;
use crate::codex::records::rows::Meta;
use crate::codex::records::terminals::Command;
use crate::codex::records::thread::Thread;
use crate::codex::sessions::locks::Lock;
use crate::codex::sessions::recap;
use crate::codex::{AGENT, layout};
use crate::host::Follower;
use crate::host::matching::Case;
use crate::processes::Processes;
use crate::reader::Reader;
use crate::recap::{Later, Recap, SubagentDetails};
use crate::sink::Sink;

/// A thread that a process has loaded, and has begun a rollout for.
pub struct LoadedThread {
    pub lock: Lock,
    pub earliest_load: Time,
    pub process: Process,
    pub is_shared: bool,
    /// Where that process takes requests, if it is shared.
    pub socket: Option<PathBuf>,
    pub rollout: PathBuf,
    pub meta: Meta,
}

pub struct CodexSession {
    /// The first record of its root thread.
    pub meta: Meta,
    pub root: PathBuf,
    pub process: Process,
    pub is_shared: bool,
    pub socket: Option<PathBuf>,
    pub threads: BTreeMap<SessionId, Rollout>,
    loaded_at: Time,
    /// The subagents that have been announced and are still loaded, with or without a rollout yet.
    subagents: BTreeSet<TaskId>,
    titles: Reader,
}

pub struct Rollout {
    lock: Lock,
    /// The thread's process has let go of the lock, and left the file behind.
    is_released: bool,
    path: PathBuf,
    reader: Reader,
    pub decoder: Thread,
}

impl CodexSession {
    pub fn new(thread: &LoadedThread) -> Self {
        let mut session = Self {
            meta: thread.meta.clone(),
            root: thread.lock.root.clone(),
            process: thread.process,
            is_shared: thread.is_shared,
            socket: thread.socket.clone(),
            threads: BTreeMap::new(),
            loaded_at: thread.lock.made_at,
            subagents: BTreeSet::new(),
            titles: Reader::default(),
        };
        session.add(thread);
        session
    }

    pub fn add(&mut self, thread: &LoadedThread) {
        let rollout = Rollout {
            lock: thread.lock.clone(),
            is_released: false,
            path: thread.rollout.clone(),
            reader: Reader::default(),
            decoder: Thread::loaded_at(thread.earliest_load),
        };
        self.threads.insert(thread.lock.thread.clone(), rollout);
    }

    /// Where the session can be asked, if a server runs it.
    pub fn daemon(&self) -> Option<&PathBuf> {
        self.socket.as_ref().filter(|_| self.is_shared)
    }

    pub fn runs_a_turn(&self) -> bool {
        self.threads
            .values()
            .any(|rollout| rollout.decoder.turn().is_some())
    }

    pub fn has(&self, lock: &Lock) -> bool {
        self.threads
            .get(&lock.thread)
            .is_some_and(|rollout| rollout.lock == *lock)
    }

    pub fn locks(&self) -> impl Iterator<Item = &Lock> {
        self.threads.values().map(|rollout| &rollout.lock)
    }

    pub fn note_released(&mut self, locks: &[Lock]) {
        for rollout in self.threads.values_mut() {
            rollout.is_released |= locks.contains(&rollout.lock);
        }
    }

    /// Each loaded thread, the root first, with the id of the turn that it is running.
    pub fn turns(&self) -> Vec<(SessionId, Option<String>)> {
        let mut turns: Vec<_> = self
            .threads
            .iter()
            .map(|(id, rollout)| (id.clone(), rollout.decoder.turn().map(str::to_owned)))
            .collect();
        turns.sort_by_key(|(id, _)| *id != self.meta.id);
        turns
    }

    /// Reads the rollouts of subagents that are no longer loaded for the last time.
    pub fn drop_unloaded_threads(&mut self, sink: &mut Sink) {
        let unloaded = self
            .threads
            .iter()
            .filter(|(id, rollout)| **id != self.meta.id && !rollout.is_loaded());
        let unloaded: Vec<_> = unloaded.map(|(id, _)| id.clone()).collect();
        if !unloaded.is_empty() {
            sink.lift_budget();
        }
        self.read(sink);
        self.threads.retain(|id, _| !unloaded.contains(id));
    }

    fn end_unloaded_subagents(&mut self, sink: &mut Sink) {
        let is_unloaded = |task: &TaskId| {
            let thread = task.as_str().into();
            !layout::lock_of(&self.root, &thread).exists()
                || self
                    .threads
                    .get(&thread)
                    .is_some_and(|rollout| rollout.is_released)
        };
        for task in self.subagents.extract_if(.., is_unloaded) {
            if sink.is_live(&task) {
                sink.observe(Event::Task(TaskEvent::Ended {
                    task,
                    how: Ending::Stopped,
                }));
            }
        }
    }
}

impl Follower for CodexSession {
    fn process(&self) -> Option<Process> {
        Some(self.process)
    }

    fn introduce(&mut self, sink: &mut Sink) {
        let identity = Identity {
            agent: AGENT,
            pid: Some(self.process.pid),
            started_at: self.loaded_at,
            reach: Reach::Local(self.process),
            headless: self.meta.headless,
            hidden: self.meta.is_subagent,
            shared: self.is_shared,
            takes_requests: self.is_shared && self.socket.is_some(),
        };
        sink.identify(identity, self.meta.id.clone(), self.meta.cwd.clone());
        self.read(sink);
    }

    fn read(&mut self, sink: &mut Sink) {
        let followed: Vec<TaskId> = self.threads.keys().map(|id| id.as_str().into()).collect();
        let mut observations = Vec::new();
        for (id, rollout) in &mut self.threads {
            // A subagent's own rollout outranks its parent's word, which may come after it has
            // begun again.
            let is_outranked = |observation: &Observation| match &observation.event {
                Event::Task(TaskEvent::Ended { task, .. }) => {
                    task.as_str() != id.as_str() && followed.contains(task)
                }
                _ => false,
            };
            observations.extend(
                rollout
                    .read(sink)
                    .into_iter()
                    .filter(|observation| !is_outranked(observation)),
            );
        }
        observations.sort_by_key(|observation| observation.at);
        for observation in observations {
            if let Event::Task(TaskEvent::Started(facts)) = &observation.event
                && facts.kind == TaskKind::Subagent
            {
                self.subagents.insert(facts.id.clone());
            }
            sink.apply(observation);
        }
        // How a subagent ended may be among the records that are still to be read.
        if !sink.is_behind() {
            self.end_unloaded_subagents(sink);
        }
        self.titles
            .read(&layout::titles_file(&self.root), sink, |line, sink| {
                if let Some(title) = rows::title(line, &self.meta.id) {
                    sink.observe(Event::Session(SessionEvent::Titled(title)));
                }
                true
            });
    }

    fn is_concerned_by(&self, path: &Path) -> bool {
        self.threads.values().any(|rollout| rollout.path == path)
    }

    fn has_had(&self, conversation: &str) -> bool {
        self.meta.id.as_str() == conversation
    }

    /// A process that dies leaves its locks behind.
    fn has_left_in_order(&self) -> bool {
        self.threads
            .get(&self.meta.id)
            .is_some_and(|root| !root.is_loaded())
    }

    fn health(&self) -> Health {
        let rollouts = self
            .threads
            .values()
            .filter_map(|rollout| rollout.reader.problem(&rollout.path));
        Health {
            problems: rollouts
                .chain(self.titles.problem(&layout::titles_file(&self.root)))
                .collect(),
            unknowns: self
                .threads
                .values()
                .map(|rollout| rollout.decoder.unknowns())
                .sum(),
        }
    }

    fn folders(&self) -> Vec<PathBuf> {
        self.threads
            .values()
            .filter_map(|rollout| rollout.path.parent())
            .map(Path::to_owned)
            .collect()
    }

    /// No record marks the start of a terminal, so its row is made from its process.
    fn cases(&self, _session: &Session, _processes: &Processes) -> Vec<Case> {
        Vec::new()
    }

    fn wants_probe(&self, _now: Time, _is_past: bool) -> bool {
        self.threads
            .values()
            .any(|rollout| rollout.decoder.needs_probe())
    }

    /// Codex's own list of terminals still holds the session.
    fn probe_failed(&mut self, sink: &mut Sink) {
        for rollout in self
            .threads
            .values_mut()
            .filter(|rollout| rollout.decoder.needs_probe())
        {
            rollout.place(Vec::new(), sink);
            rollout.decoder.ask_for_probe();
        }
    }

    /// Telling whose a command is takes every session of the process, so the driver does it.
    fn commands(&self, _processes: &Processes) -> Vec<Process> {
        Vec::new()
    }
}

impl SessionRecords for CodexSession {
    fn saved_files(&self) -> Vec<PathBuf> {
        Vec::from_iter(
            self.threads
                .get(&self.meta.id)
                .map(|root| root.path.clone()),
        )
    }

    fn version(&self) -> Option<String> {
        self.meta.version.clone()
    }

    fn recap(&self, session: &Session, since: Time) -> Option<Later<Recap>> {
        let paths = self
            .threads
            .values()
            .map(|rollout| rollout.path.clone())
            .collect();
        Some(recap::of_session(paths, session, since))
    }

    fn subagent_details(&self, subagent: &TaskId) -> Option<Later<SubagentDetails>> {
        Some(recap::of_subagent(
            self.threads.get(&subagent.as_str().into())?.path.clone(),
        ))
    }
}

impl Rollout {
    /// Makes rows of those of the thread's running commands that are background terminals.
    pub fn place(&mut self, commands: Vec<Command>, sink: &mut Sink) {
        self.decoder
            .terminals
            .note_stopped_rows(|id| sink.task(id).is_some_and(|task| !task.is_live()));
        sink.apply_all(self.decoder.place(commands, sink.now));
    }

    fn is_loaded(&self) -> bool {
        !self.is_released && self.lock.is_there()
    }

    fn read(&mut self, sink: &mut Sink) -> Vec<Observation> {
        // What a rewritten file repeats has been acted on already.
        if self.reader.tail.must_start_over(&self.path) {
            self.decoder.skip_until(sink.now);
        }
        let mut observations = Vec::new();
        let is_at_end = self.reader.read(&self.path, sink, |line, _| {
            self.decoder
                .decode(line)
                .map(|decoded| observations.extend(decoded))
                .is_ok()
        });
        // Whatever is appended from here on is new, even if the clock is set back.
        if is_at_end && !self.reader.tail.is_unread() {
            self.decoder.skip_until(Time::default());
        }
        observations
    }
}
