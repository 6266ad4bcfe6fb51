//! The state of every session, kept in step with the agents' files. It has no clock and starts no
//! thread: callers say what changed and when.

mod choices;
mod codex;
mod cron;
mod follower;
mod journals;
mod probe;
mod reader;
mod registry;
mod runaways;
mod strays;
mod unregistered;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub(crate) use codex::{Hosted, threads_held_by};
use follower::Follower;
use reader::Sink;
pub(crate) use registry::find_agent;
use trueidle_agents::Unknowns;
use trueidle_agents::claude::layout;
use trueidle_lifecycle::{
    Alert, Event, Leader, Lifecycle, Observation, Process, Reach, Session, SessionId, SessionKey, Snapshot,
    Source, Task, Time,
};
use trueidle_system::{ProcessTable, SystemTable};

use crate::journal::Journal;
use crate::{Places, Settings, system_id};

/// A session that is older than this when we find it has a past, which must not alert.
const NEWBORN: Duration = Duration::from_secs(10);

pub struct Observer<Table = SystemTable> {
    pub(crate) table: Table,
    pub(crate) lifecycle: Lifecycle,
    pub(crate) journal: Option<Journal>,
    pub(crate) codex: codex::Codex,
    places: Places,
    settings: Settings,
    settings_problems: Vec<String>,
    /// The files, or missing folders, whose change could change the settings.
    settings_paths: BTreeSet<PathBuf>,
    unregistered_folders: BTreeSet<PathBuf>,
    strays_sought_at: Time,
    samples: runaways::Samples,
    sampled_at: Option<Time>,
    pid_domain: Option<String>,
    roots: BTreeSet<PathBuf>,
    root_parents: BTreeSet<PathBuf>,
    followers: BTreeMap<SessionKey, Follower>,
    journals: BTreeMap<SessionKey, journals::Readers>,
    streams_read: BTreeSet<SessionKey>,
    /// Entries that killed agents left behind, found at the start and not yet looked into.
    dead_entries: Vec<Follower>,
    problems: BTreeMap<PathBuf, String>,
    started_at: Time,
    /// Sessions whose past has just been read.
    catching_up: BTreeSet<SessionKey>,
    folders_changed: bool,
}

impl Observer {
    pub fn of_this_system(places: Places) -> Self {
        Self::start(places, SystemTable, crate::now())
    }
}

impl<Table: ProcessTable> Observer<Table> {
    /// Reads everything that is live now. None of it alerts.
    pub fn start(places: Places, table: Table, now: Time) -> Self {
        let mut problems = BTreeMap::new();
        let journal = Journal::open(&places).map_err(|error| {
            let problem = format!("Cannot keep a journal in {}: {error}.", places.runtime.display());
            problems.insert(places.runtime.clone(), problem)
        });
        let mut observer = Self {
            pid_domain: table.domain(),
            table,
            lifecycle: Lifecycle::with_profiles(trueidle_agents::profiles()),
            journal: journal.ok(),
            codex: codex::Codex::default(),
            places,
            settings: Settings::default(),
            settings_problems: Vec::new(),
            settings_paths: BTreeSet::new(),
            unregistered_folders: BTreeSet::new(),
            strays_sought_at: Time::default(),
            samples: BTreeMap::new(),
            sampled_at: None,
            roots: BTreeSet::new(),
            root_parents: BTreeSet::new(),
            followers: BTreeMap::new(),
            journals: BTreeMap::new(),
            streams_read: BTreeSet::new(),
            dead_entries: Vec::new(),
            problems,
            started_at: now,
            catching_up: BTreeSet::new(),
            folders_changed: true,
        };
        observer.rescan(now);
        observer.advance(now);
        observer.sweep_journal();
        observer
    }

    pub fn places(&self) -> &Places {
        &self.places
    }

    /// Looks at everything again, for when file events may have been lost.
    pub fn rescan(&mut self, now: Time) {
        self.read_settings();
        // Streams come first, since they outrank the files.
        if let Some(folder) = self.journal.as_ref().map(|journal| journal.folder().to_owned()) {
            self.journal_changed(&folder, now);
        }
        self.find_roots(now);
        for key in self.followers.keys().cloned().collect::<Vec<_>>() {
            self.with_follower(&key, now, Follower::read_everything);
        }
        self.notice_exits(now);
    }

    /// The machine has slept, or its clock has been set. No wait counts the time that went missing.
    pub fn clock_jumped(&mut self, now: Time) {
        self.rescan(now);
        self.lifecycle.restart_timers(now);
    }

    /// A file or folder in one of [`Self::folders`] was written, made or removed.
    pub fn path_changed(&mut self, path: &Path, now: Time) {
        if self.journal.as_ref().is_some_and(|journal| path.starts_with(journal.folder())) {
            return self.journal_changed(path, now);
        }
        if self.concerns_settings(path) {
            self.read_settings();
            self.find_roots(now);
        }
        let in_registry = |root: &&PathBuf| path.parent() == Some(&layout::registry_folder(root));
        if let Some(root) = self.roots.iter().find(in_registry).cloned() {
            return self.read_entry(&root, path, now);
        }
        let concerned = self.followers.iter().filter(|(_, follower)| follower.is_concerned_by(path));
        for key in concerned.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.with_follower(&key, now, |follower, sink| follower.path_changed(path, sink));
        }
        self.unregistered_changed(path, now);
        self.codex_path_changed(path, now);
        let is_in_a_root_parent = path.parent().is_some_and(|parent| self.root_parents.contains(parent));
        if self.roots.iter().any(|root| layout::registry_folder(root).starts_with(path))
            || self.root_parents.contains(path)
            || (is_in_a_root_parent && self.places.may_lead_to_a_root(path))
        {
            self.find_roots(now);
        }
    }

    /// One of [`Self::processes`] has exited.
    pub fn process_exited(&mut self, process: Process, now: Time) {
        for follower in self.followers.values_mut() {
            follower.needs_probe |= follower.suspects.remove(&process);
        }
        let is_of = |task: &Task| task.leader == Leader::Found(process) || task.survivors.contains(&process);
        let owners = self.lifecycle.sessions().filter(|session| session.tasks().any(is_of));
        for key in owners.map(Session::key).cloned().collect::<Vec<_>>() {
            self.lifecycle.apply(&key, observed(Event::ProcessExited(process), now), now);
            self.followers.entry(key.clone()).and_modify(|follower| follower.may_have_leftovers = true);
            self.codex.sessions.entry(key).and_modify(|hosted| hosted.may_have_leftovers = true);
        }
        self.codex_process_exited(process, now);
        self.stream_writer_exited(process, now);
        let key = SessionKey::from(process);
        self.read_journal(&key, now);
        match self.lifecycle.session(&key).map(|session| session.stream_writer()) {
            // Its last frames may still be on their way through the wrapper.
            Some(Some(_)) => self.lifecycle.apply(&key, observed(Event::ExitBegan, now), now),
            Some(None) => self.agent_exited(&key, now),
            None => {}
        }
    }

    fn agent_exited(&mut self, key: &SessionKey, now: Time) {
        // Its last writes may not have been reported to us yet.
        self.with_follower(key, now, |follower, sink| {
            follower.read_everything(sink);
            follower.may_have_leftovers = true;
            if !follower.entry_path.exists() {
                sink.observe(Event::ExitBegan);
            }
        });
        self.lifecycle.apply(key, observed(Event::Exited, now), now);
    }

    /// Feeds in what a source other than the agent's files says about a session.
    pub fn observe(&mut self, key: &SessionKey, observation: Observation, now: Time) {
        if let Some(follower) = self.followers.get_mut(key) {
            follower.needs_probe |= reader::calls_for_a_probe(&observation.event);
        }
        self.lifecycle.apply(key, observation, now);
    }

    /// Acts on all that has been read, runs the timers, and returns the alerts that fell due.
    pub fn advance(&mut self, now: Time) -> Vec<Alert> {
        // The past's timers run out first, or a probe's news would start them again.
        for key in &self.catching_up {
            self.lifecycle.apply(key, observed(Event::CaughtUp, now), now);
        }
        self.probe(now);
        self.advance_codex(now);
        self.pass_on_parked_work();
        self.foresee_crons(now);
        self.apply_rules(now);
        self.flag_runaways(now);
        for key in std::mem::take(&mut self.catching_up) {
            self.lifecycle.apply(&key, observed(Event::CaughtUp, now), now);
        }
        let alerts = self.lifecycle.advance(now);
        let followed = self.followers.len() + self.journals.len() + self.codex.sessions.len();
        self.codex.sessions.retain(|key, _| self.lifecycle.session(key).is_some());
        self.followers.retain(|key, _| self.lifecycle.session(key).is_some());
        self.journals.retain(|key, _| self.lifecycle.session(key).is_some());
        if self.followers.len() + self.journals.len() + self.codex.sessions.len() < followed {
            self.folders_changed = true;
            self.sweep_journal();
        }
        alerts
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.lifecycle
            .next_deadline()
            .into_iter()
            .chain(self.next_sample())
            .chain(self.next_search_for_strays())
            .chain(self.codex.next_deadline())
            .min()
    }

    pub fn snapshot(&self, now: Time) -> Snapshot {
        let in_files = self
            .followers
            .values()
            .flat_map(Follower::problems)
            .chain(self.codex.sessions.values().flat_map(Hosted::problems));
        let unknowns = self.followers.values().flat_map(Follower::unknowns);
        let problems = self.settings_problems.iter().chain(self.problems.values()).cloned().chain(in_files);
        Snapshot {
            notifications_paused: self.settings.notifications.paused,
            unrecognised: unknowns
                .chain(self.codex.sessions.values().flat_map(Hosted::unknowns))
                .sum::<Unknowns>()
                .0,
            ..self.lifecycle.snapshot(now, problems.collect())
        }
    }

    /// How many live sessions each version of each agent has, by the agent's name.
    pub fn versions(&self) -> BTreeMap<(&'static str, Option<String>), usize> {
        let mut counts = BTreeMap::new();
        for session in
            self.lifecycle.sessions().filter(|session| session.is_listed() && !session.has_exited())
        {
            let of_claude =
                self.followers.get(session.key()).and_then(|follower| follower.entry.version.clone());
            let version = of_claude.or_else(|| self.codex.sessions.get(session.key())?.version.clone());
            *counts.entry((session.identity().agent.name(), version)).or_default() += 1;
        }
        counts
    }

    /// The folders whose entries must be watched, if they have changed since the last call.
    pub fn folders(&mut self) -> Option<BTreeSet<PathBuf>> {
        std::mem::take(&mut self.folders_changed).then(|| {
            let roots = self.roots.iter().flat_map(|root| [root.clone(), layout::registry_folder(root)]);
            let sessions = self.followers.values().flat_map(|follower| &follower.folders);
            let settings = self.settings_paths.iter().filter_map(|path| path.parent()).map(Path::to_owned);
            let journal = self.journal.iter().map(|journal| journal.folder().to_owned());
            roots
                .chain(self.root_parents.iter().chain(sessions).chain(&self.unregistered_folders).cloned())
                .chain(self.codex.folders())
                .chain(journal)
                .chain(settings)
                .collect()
        })
    }

    pub(crate) fn has_new_folders(&self) -> bool {
        self.folders_changed
    }

    /// The processes whose exits must be reported.
    pub fn processes(&self) -> BTreeSet<Process> {
        let mut processes: BTreeSet<_> =
            self.followers.values().flat_map(|follower| &follower.suspects).copied().collect();
        for session in self.lifecycle.sessions() {
            if let (Reach::Local(agent), false) = (session.identity().reach, session.has_exited()) {
                processes.insert(agent);
            }
            processes.extend(session.stream_writer());
            for task in session.tasks() {
                processes.extend(&task.survivors);
                if let Leader::Found(leader) = task.leader {
                    processes.insert(leader);
                }
            }
        }
        processes
    }

    /// The conversations that the session's process has held, the present one last.
    pub(crate) fn conversations_of(&self, session: &Session) -> Vec<SessionId> {
        let earlier = self.followers.get(session.key()).into_iter().flat_map(Follower::conversation_ids);
        earlier.chain([session.id()]).cloned().collect()
    }

    /// The processes of all live sessions, and the daemons that wait for more.
    pub(crate) fn agent_pids(&self) -> BTreeSet<u32> {
        let live = self.lifecycle.sessions().filter(|session| !session.has_exited());
        let local = live.filter(|session| matches!(session.identity().reach, Reach::Local(_)));
        local.filter_map(|session| session.identity().pid).chain(self.daemons()).collect()
    }

    fn notice_exits(&mut self, now: Time) {
        for process in self.processes() {
            if self.is_alive(process) == Some(false) {
                self.process_exited(process, now);
            }
        }
    }

    /// `None` if the process table cannot say.
    fn is_alive(&self, process: Process) -> Option<bool> {
        self.table
            .find(process.pid)
            .ok()
            .map(|found| found.is_some_and(|entry| entry.id == system_id(process)))
    }

    /// Applies whatever news `find` has about each live task.
    fn review_tasks(&mut self, now: Time, find: impl Fn(&Self, &Session, &Task) -> Option<Event>) {
        let tasks =
            self.lifecycle.sessions().flat_map(|session| session.tasks().map(move |task| (session, task)));
        let news = tasks.filter_map(|(session, task)| {
            find(self, session, task).map(|event| (session.key().clone(), event))
        });
        for (key, event) in news.collect::<Vec<_>>() {
            self.lifecycle.apply(&key, observed(event, now), now);
        }
    }

    fn with_follower(&mut self, key: &SessionKey, now: Time, action: impl FnOnce(&mut Follower, &mut Sink)) {
        let Some(follower) = self.followers.get_mut(key) else { return };
        let mut sink = Sink::new(&mut self.lifecycle, key, now, self.catching_up.contains(key));
        action(follower, &mut sink);
        follower.needs_probe |= sink.needs_probe;
        follower.may_have_leftovers |= sink.turn_ended;
        self.folders_changed |= std::mem::take(&mut follower.folders_changed);
    }
}

fn observed(event: Event, at: Time) -> Observation {
    Observation { at, source: Source::Observer, event }
}
