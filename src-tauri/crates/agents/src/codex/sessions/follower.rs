//! The files of one Codex session: the rollout of a root thread, and those of its subagents.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use trueidle_lifecycle::{
    Ending, Event, Identity, Observation, Payer, Process, Reach, Session, SessionEvent, SessionId,
    TaskEvent, TaskId, TaskKind, Time, UsageEvent,
};

use crate::adapter::{Health, SessionRecords};
use crate::clock_steps::ClockSteps;
use crate::codex::commands::THREAD_TAG;
use crate::codex::records::rows;
use crate::codex::records::rows::Meta;
use crate::codex::records::terminals::Command;
use crate::codex::records::thread::Thread;
use crate::codex::sessions::locks::Lock;
use crate::codex::sessions::unloaded::UnloadedSubagents;
use crate::codex::sessions::{recap, sigterm};
use crate::codex::{AGENT, layout};
use crate::host::Follower;
use crate::host::matching::{Case, RECORDS_LAG_AT_MOST};
use crate::processes::{Processes, TaggedProcess};
use crate::reader::Reader;
use crate::recap::{Later, Recap, SubagentDetails};
use crate::sink::Sink;

/// A thread that a process has loaded, and has begun a rollout for.
pub struct LoadedThread {
    pub lock: Lock,
    pub earliest_load: Time,
    pub process: Process,
    pub is_shared: bool,
    pub serves_an_editor: bool,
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
    pub serves_an_editor: bool,
    pub socket: Option<PathBuf>,
    pub threads: BTreeMap<SessionId, Rollout>,
    /// Its daemon tells us of its approvals.
    pub is_listened_to: bool,
    loaded_at: Time,
    clock_steps: ClockSteps,
    /// The subagents that have been announced and are still loaded, with or without a rollout yet.
    subagents: BTreeSet<TaskId>,
    unloaded: UnloadedSubagents,
    /// What its subagents spent before this is an earlier process's.
    earliest_load: Time,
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
            serves_an_editor: thread.serves_an_editor,
            socket: thread.socket.clone(),
            threads: BTreeMap::new(),
            is_listened_to: false,
            clock_steps: ClockSteps::default(),
            loaded_at: thread.lock.made_at,
            subagents: BTreeSet::new(),
            unloaded: UnloadedSubagents::default(),
            earliest_load: thread.earliest_load,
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

    /// A side chat stays loaded once the person has left it, so it is listed only while it works.
    fn identity(&self, is_busy: bool) -> Identity {
        Identity {
            agent: AGENT,
            pid: Some(self.process.pid),
            started_at: self.loaded_at,
            reach: Reach::Local(self.process),
            headless: self.meta.headless,
            serves_an_editor: self.serves_an_editor,
            hidden: self.meta.is_subagent || (self.meta.is_a_side_chat && !is_busy),
            shared: self.is_shared,
            takes_requests: self.is_shared && self.socket.is_some(),
        }
    }

    fn must_look_for_approvals(&self, now: Time) -> bool {
        let mut rollouts = self.threads.values();
        !self.is_listened_to && rollouts.any(|rollout| rollout.decoder.approvals.is_look_due(now))
    }

    pub fn look_for_approvals(&mut self, processes: &Processes, sink: &mut Sink) {
        if !self.must_look_for_approvals(sink.now) {
            return;
        }
        let commands = processes.commands_of(self.process);
        for (thread, rollout) in &mut self.threads {
            let may_be_its = |command: &&TaggedProcess| {
                command.hides_tags || command.tag(THREAD_TAG) == Some(thread.as_str())
            };
            let youngest = commands
                .iter()
                .filter(may_be_its)
                .max_by_key(|command| command.entry.id.start)
                .map(|command| (command.entry.id, command.started_at()));
            for (event, at) in rollout.decoder.approvals.look(youngest, sink.now) {
                sink.observe_at(event, at);
            }
        }
    }

    fn was_terminated(&self, task: &TaskId) -> bool {
        let mut rollouts = self.threads.values();
        rollouts.any(|rollout| rollout.decoder.terminals.was_terminated(task.as_str()))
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
        sink.identify(
            self.identity(false),
            self.meta.id.clone(),
            self.meta.cwd.clone(),
        );
        if self.meta.is_a_side_chat {
            sink.observe(Event::Session(SessionEvent::Nested));
        }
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
            // The clock may have been set back, and a rollout's own order must stand.
            let mut latest = Time::default();
            for observation in rollout.read(sink) {
                latest = latest.max(observation.at);
                if !is_outranked(&observation) {
                    observations.push((latest, observation));
                }
            }
            self.unloaded
                .uncounted
                .extend(rollout.decoder.children.drain(..));
        }
        self.unloaded
            .uncounted
            .retain(|thread| !self.threads.contains_key(thread));
        if let Some(folder) = self
            .threads
            .get(&self.meta.id)
            .and_then(|own| own.path.parent())
        {
            let of_unloaded = self.unloaded.read(&self.root, folder, sink);
            observations.extend(of_unloaded.into_iter().map(|said| (said.at, said)));
        }
        observations.sort_by_key(|(latest, _)| *latest);
        for (_, mut observation) in observations {
            if let Event::Usage(UsageEvent::Spent(spending)) = &mut observation.event
                && matches!(spending.payer, Payer::Subagent(_))
                && observation.at < self.earliest_load
                // After a step of the clock back, new calls are dated before the load too.
                && self.earliest_load <= sink.now + RECORDS_LAG_AT_MOST
            {
                spending.payer = Payer::EarlierProcess;
            }
            self.clock_steps
                .look_at(&observation.event, observation.at, sink);
            if let Event::Task(TaskEvent::Ended { task, how }) = &mut observation.event
                && self.was_terminated(task)
                && sigterm::came_from_outside(task, self.process, observation.at, sink)
            {
                *how = Ending::Failed;
            }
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

    fn wants_probe(&self, now: Time, _is_past: bool) -> bool {
        self.must_look_for_approvals(now)
            || self
                .threads
                .values()
                .any(|rollout| rollout.decoder.needs_probe())
    }

    fn next_deadline(&self) -> Option<Time> {
        let threads = self.threads.values().filter(|_| !self.is_listened_to);
        threads
            .filter_map(|rollout| rollout.decoder.approvals.next_look())
            .min()
    }

    fn review(&mut self, sink: &mut Sink) {
        for rollout in self.threads.values_mut().filter(|_| self.is_listened_to) {
            if let Some(event) = rollout.decoder.approvals.stand_down() {
                sink.observe(event);
            }
        }
        let Some(session) = sink.session().filter(|_| self.meta.is_a_side_chat) else {
            return;
        };
        let identity = self.identity(session.is_busy() || session.task_count() > 0);
        if identity != *session.identity() {
            sink.observe(Event::Session(SessionEvent::Identified(identity)));
        }
    }

    /// A rollout names the version that began it, and any later one may have resumed it.
    fn running_version(&self) -> Option<String> {
        self.version().filter(|_| self.meta.at >= self.loaded_at)
    }

    /// Codex's own list of terminals still holds the session.
    fn probe_failed(&mut self, sink: &mut Sink) {
        for rollout in self.threads.values_mut() {
            rollout.decoder.approvals.put_off(sink.now);
        }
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
