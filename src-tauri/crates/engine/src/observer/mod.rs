//! The state of every session, kept in step with the agents' files. It has no clock and no thread of its
//! own: callers say what changed and when, and it tells each adapter.

mod checkouts;
mod choices;
mod cron;
mod exits;
mod home;
mod journals;
mod missed_rests;
mod nesting;
mod other_machines;
mod ports;
mod protection;
mod rests;
mod runaways;
mod world;

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::path::{Path, PathBuf};
use std::task::Waker;
use std::time::Duration;

use journals::Journals;
pub(crate) use protection::protection_of;
use trueidle_agents::Unknowns;
use trueidle_agents::adapter::{About, Adapter, Change, Health, World};
use trueidle_agents::reader::Problem;
use trueidle_lifecycle::{
    Agent, Alert, Event, Lifecycle, Observation, Session, SessionKey, Snapshot, Task, Time,
};
use trueidle_system::{ProcessTable, SystemTable};
use world::{Loan, State};

use crate::Places;
use crate::machines::Merger;
use crate::notifier::CommandFailure;
use crate::runtime::Role;
use crate::settings::InForce;

pub struct Observer<Table = SystemTable> {
    pub(crate) table: Table,
    pub(crate) state: State,
    adapters: Vec<Box<dyn Adapter>>,
    journals: Journals,
    places: Places,
    roots: BTreeSet<PathBuf>,
    root_parents: BTreeSet<PathBuf>,
    home: Option<home::UnwatchedHome>,
    in_force: InForce,
    /// When to read the settings again, although their file may not change.
    settings_settle_at: Option<Time>,
    /// The files, or missing folders, whose change could change the settings.
    settings_paths: BTreeSet<PathBuf>,
    samples: runaways::Samples,
    sampled_at: Option<Time>,
    judged: protection::Judged,
    checkouts: checkouts::Checkouts,
    ports_looked_at: Time,
    pub(crate) rests: rests::Rests,
    command_failure: CommandFailure,
    /// `None` unless an engine runs it.
    role: Option<Role>,
    pub(crate) machines: Merger,
}

impl Observer {
    pub fn of_this_system(places: Places) -> Self {
        Self::start(places, SystemTable, crate::now())
    }

    /// Adds the tasks' ports and what only the agents themselves can say, for a single look. It blocks while they answer.
    #[doc(hidden)]
    pub fn ask_agents(&mut self) {
        self.set_waker(Waker::noop().clone());
        self.look_for_ports(crate::now());
        self.await_answers();
    }

    pub(crate) fn await_answers(&mut self) {
        loop {
            self.with_each_adapter(crate::now(), |adapter, world| adapter.advance(world));
            if !self.adapters.iter().any(|adapter| adapter.awaits_answer()) {
                return;
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

impl<Table: ProcessTable> Observer<Table> {
    /// Reads everything that is live now. None of it alerts.
    pub fn start(places: Places, table: Table, now: Time) -> Self {
        Self::with_adapters(trueidle_agents::all(), places, table, now)
    }

    #[doc(hidden)]
    pub fn with_adapters(adapters: Vec<Box<dyn Adapter>>, places: Places, table: Table, now: Time) -> Self {
        let profiles = adapters.iter().map(|it| it.about()).map(|about| (about.agent, about.profile));
        let state = State {
            lifecycle: Lifecycle::with_profiles(profiles.collect()),
            readings: BTreeMap::new(),
            budget: u64::MAX,
            started_at: now,
            is_starting: true,
            folders_changed: true,
            waker: None,
        };
        let home = home::UnwatchedHome::of(places.home.as_deref(), table.system(), now);
        let mut observer = Self {
            table,
            state,
            adapters,
            journals: Journals::open(&places),
            rests: rests::Rests::of(&places),
            command_failure: CommandFailure::of(&places),
            home,
            places,
            roots: BTreeSet::new(),
            root_parents: BTreeSet::new(),
            in_force: InForce::default(),
            settings_settle_at: None,
            settings_paths: BTreeSet::new(),
            samples: BTreeMap::new(),
            sampled_at: None,
            judged: Default::default(),
            checkouts: Default::default(),
            ports_looked_at: Time::default(),
            role: None,
            machines: Merger::default(),
        };
        observer.rescan(now);
        observer.advance(now);
        observer.sweep_journal();
        observer.state.is_starting = false;
        observer
    }

    /// From now on one read takes at most this much from a file, and [`Self::advance`] reads on.
    #[doc(hidden)]
    pub fn set_read_budget(&mut self, bytes: u64) {
        self.state.budget = bytes;
    }

    /// From now on adapters may listen to their agents, and have it call for [`Self::advance`].
    pub(crate) fn set_waker(&mut self, waker: Waker) {
        self.state.waker = Some(waker);
    }

    pub fn places(&self) -> &Places {
        &self.places
    }

    /// Looks at everything again, for when file events may have been lost.
    pub fn rescan(&mut self, now: Time) {
        self.read_settings(now);
        self.checkouts.rescan();
        // Streams come first, since they outrank the files.
        self.read_all_journals(now);
        self.find_roots(now);
        for key in self.state.select(|_| true) {
            self.tell_adapters(Change::Unread(&key), now);
        }
        self.notice_exits(now);
        self.list_unseen(now);
    }

    /// The machine has slept, or its clock has been set. No wait counts the time that went missing.
    pub fn clock_jumped(&mut self, now: Time) {
        self.rescan(now);
        self.state.lifecycle.restart_timers(now);
    }

    /// A file or folder in one of [`Self::folders`] was written, made or removed.
    pub fn path_changed(&mut self, path: &Path, now: Time) {
        if self.journals.folders().any(|folder| path.starts_with(folder)) {
            return self.journal_changed(path, now);
        }
        if self.history_changed(path, now)
            || self.checkouts.path_changed(path)
            || self.command_failure.path_changed(path)
        {
            return;
        }
        if self.concerns_settings(path) {
            self.settings_changed(now);
        }
        self.tell_adapters(Change::Path(path), now);
        let is_in_a_root_parent = path.parent().is_some_and(|parent| self.root_parents.contains(parent));
        if self.roots.iter().any(|root| root.starts_with(path))
            || self.root_parents.contains(path)
            || (is_in_a_root_parent && self.places.may_lead_to_a_root(path, &self.agents()))
        {
            self.find_roots(now);
        }
    }

    /// Feeds in what a source other than the agent's files says about a session.
    pub fn observe(&mut self, key: &SessionKey, observation: Observation, now: Time) {
        self.state.sink(key, now).apply(observation);
    }

    /// Acts on all that has been read, runs the timers, and returns the alerts that fell due.
    pub fn advance(&mut self, now: Time) -> Vec<Alert> {
        self.look_at_the_home(now);
        if self.settings_settle_at.is_some_and(|due| due <= now) {
            self.settings_changed(now);
        }
        for key in self.state.select(|reading| take(&mut reading.is_behind)) {
            self.tell_adapters(Change::Unread(&key), now);
        }
        for key in self.state.select(|reading| take(&mut reading.tasks_changed)) {
            self.tell_adapters(Change::TasksChanged(&key), now);
        }
        for key in self.state.select(|reading| take(&mut reading.process_task_ended)) {
            self.tell_adapters(Change::TaskExited(&key), now);
            self.keep_failed_output(&key, now);
        }
        // The past's timers run out first, or a probe's news would start them again.
        for key in self.state.select(|reading| reading.is_past && !reading.is_behind) {
            self.state.sink(&key, now).observe(Event::CaughtUp);
        }
        self.with_each_adapter(now, |adapter, world| adapter.advance(world));
        self.find_nested_sessions(now);
        self.foresee_crons(now);
        self.find_checkouts(now);
        self.apply_rules(now);
        self.flag_runaways(now);
        self.protect_leftovers(now);
        for key in self.state.select(|reading| !reading.is_behind && take(&mut reading.is_past)) {
            self.state.sink(&key, now).observe(Event::CaughtUp);
        }
        let State { lifecycle, readings, .. } = &mut self.state;
        readings.values_mut().for_each(|reading| reading.is_unlisted &= reading.is_behind);
        // What is still unread could undo a rest.
        let mut alerts = lifecycle.advance_only(now, |key| readings.get(key).is_none_or(|it| !it.is_behind));
        let mut rests = self.new_rests();
        self.forget_dropped_sessions(now);
        self.merge_other_machines(&mut alerts, &mut rests, now);
        self.review_rests(rests, now);
        alerts
    }

    pub fn next_deadline(&self) -> Option<Time> {
        let is_behind = self.state.readings.values().any(|reading| reading.is_behind);
        let own = [
            is_behind.then(Time::default),
            self.state.lifecycle.next_deadline(),
            self.next_sample(),
            self.rests.next_deadline(),
            self.settings_settle_at,
            self.home.as_ref().map(home::UnwatchedHome::next_look),
        ];
        own.into_iter().chain(self.adapters.iter().map(|adapter| adapter.next_deadline())).flatten().min()
    }

    pub fn snapshot(&self, now: Time) -> Snapshot {
        let Health { problems, unknowns } = self.health();
        let problems = self.in_force.problems.iter().cloned().chain(problems.iter().map(Problem::to_string));
        let is_listed = |key: &SessionKey| !self.state.reading(key).is_unlisted;
        let problems = problems.chain(self.command_failure.problem());
        let mut snapshot = Snapshot {
            notifications_paused: self.in_force.settings.notifications.paused,
            unrecognised: unknowns.0,
            ..self.state.lifecycle.snapshot_only(now, problems.collect(), is_listed)
        };
        self.machines.add_to(&mut snapshot, &self.state.lifecycle);
        if self.role != Some(Role::Serving) {
            self.rests.unseen.add_to(&mut snapshot, &self.state.lifecycle);
        }
        snapshot
    }

    /// What could not be read or understood, apart from the settings.
    #[doc(hidden)]
    pub fn health(&self) -> Health {
        let parts: Vec<_> = self.adapters.iter().map(|adapter| adapter.health()).collect();
        let unknowns = parts.iter().map(|part| &part.unknowns).sum::<Unknowns>();
        let mut problems: Vec<_> =
            self.journals.problems().chain(parts.into_iter().flat_map(|part| part.problems)).collect();
        problems.extend(self.rests.problem());
        // Sessions can share a file.
        problems.dedup();
        Health { problems, unknowns }
    }

    #[doc(hidden)]
    pub fn command_has_failed(&self) -> bool {
        self.command_failure.problem().is_some()
    }

    /// How many live sessions each version of each agent has, by the agent's name.
    pub fn versions(&self) -> BTreeMap<(&'static str, Option<String>), usize> {
        let mut counts = BTreeMap::new();
        for session in self.state.lifecycle.sessions().filter(|it| it.is_listed() && !it.has_exited()) {
            let version = self.adapter_of(session).and_then(|adapter| adapter.version(session.key()));
            *counts.entry((session.identity().agent.name(), version)).or_default() += 1;
        }
        counts
    }

    /// The folders whose entries must be watched, if they have changed since the last call.
    pub fn folders(&mut self) -> Option<BTreeSet<PathBuf>> {
        take(&mut self.state.folders_changed).then(|| {
            let settings = self.settings_paths.iter().filter_map(|path| path.parent());
            let own = settings.chain(self.journals.folders()).map(Path::to_owned);
            let agents = self.adapters.iter().flat_map(|adapter| adapter.folders());
            let others =
                self.root_parents.iter().chain(self.checkouts.folders()).chain(self.rests.unseen.folder());
            let mut all =
                own.chain(others.chain(self.command_failure.folder()).cloned()).chain(agents).collect();
            self.home.iter().for_each(|home| home.leave_out(&mut all));
            all
        })
    }

    pub(crate) fn has_new_folders(&self) -> bool {
        self.state.folders_changed
    }

    pub(crate) fn adapter_of(&self, session: &Session) -> Option<&dyn Adapter> {
        self.adapter_for(session.identity().agent)
    }

    pub(crate) fn adapter_for(&self, agent: Agent) -> Option<&dyn Adapter> {
        self.adapters.iter().map(Box::as_ref).find(|it| it.about().agent == agent)
    }

    /// The root that holds a session's records.
    pub(crate) fn root_of(&self, adapter: &dyn Adapter, key: &SessionKey) -> Option<&Path> {
        let record = adapter.records(key).pop()?;
        self.roots.iter().map(PathBuf::as_path).rfind(|root| record.starts_with(root))
    }

    pub(crate) fn servers(&self) -> BTreeMap<u32, Agent> {
        self.state.servers(&self.adapters, &self.table)
    }

    fn agents(&self) -> Vec<About> {
        self.adapters.iter().map(|adapter| adapter.about()).collect()
    }

    fn find_roots(&mut self, now: Time) {
        let (places, agents, mut all) = (self.places.clone(), self.agents(), BTreeSet::new());
        self.with_each_adapter(now, |adapter, world| {
            let roots = places.roots_of(&adapter.about(), &agents);
            adapter.changed(Change::Roots(&roots), world);
            all.extend(roots);
        });
        (self.roots, self.root_parents) = (all, places.root_parents());
        self.state.folders_changed = true;
    }

    fn forget_dropped_sessions(&mut self, now: Time) {
        let State { lifecycle, readings, .. } = &mut self.state;
        let dropped: Vec<_> = readings.extract_if(.., |key, _| lifecycle.session(key).is_none()).collect();
        for (key, _) in &dropped {
            self.journals.forget(key);
            self.tell_adapters(Change::Forgotten(key), now);
        }
        if !dropped.is_empty() {
            self.state.folders_changed = true;
            self.rests.missed.schedule_progress(now);
            self.sweep_journal();
        }
    }

    /// Applies whatever news `find` has about each live task.
    fn review_tasks(&mut self, now: Time, find: impl Fn(&Self, &Session, &Task) -> Option<Event>) {
        let sessions = self.state.lifecycle.sessions();
        let tasks = sessions.flat_map(|session| session.tasks().map(move |task| (session, task)));
        let news = tasks.filter_map(|(session, task)| {
            find(self, session, task).map(|event| (session.key().clone(), event))
        });
        for (key, event) in news.collect::<Vec<_>>() {
            self.state.sink(&key, now).observe(event);
        }
    }

    fn tell_adapters(&mut self, change: Change, now: Time) {
        self.with_each_adapter(now, |adapter, world| adapter.changed(change, world));
    }

    fn with_each_adapter(&mut self, now: Time, mut action: impl FnMut(&mut dyn Adapter, &mut dyn World)) {
        let Self { table, state, journals, adapters, places, .. } = self;
        for index in 0..adapters.len() {
            if let (before, [adapter, after @ ..]) = adapters.split_at_mut(index) {
                action(
                    &mut **adapter,
                    &mut Loan { now, table, state, journals, places, other_adapters: [before, after] },
                );
            }
        }
    }
}
