//! The state that adapters report to, and the form in which it is lent to each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::task::Waker;
use std::time::Duration;

use trueidle_agents::adapter::{About, Adapter, World, live_agents};
use trueidle_agents::reader::{Reading, Sink};
use trueidle_lifecycle::{Agent, Lifecycle, SessionKey, Time};
use trueidle_system::ProcessTable;

use super::journals::Journals;
use crate::Places;

/// A session that is older than this when we find it has a past, which must not alert.
const NEWBORN: Duration = Duration::from_secs(10);

pub(crate) struct State {
    pub lifecycle: Lifecycle,
    pub(super) readings: BTreeMap<SessionKey, Reading>,
    /// The most bytes that one read takes from a file.
    pub(super) budget: u64,
    pub(super) started_at: Time,
    pub(super) is_starting: bool,
    pub(super) folders_changed: bool,
    pub waker: Option<Waker>,
}

impl State {
    pub(super) fn new(adapters: &[Box<dyn Adapter>], now: Time) -> Self {
        let profiles =
            adapters.iter().map(|adapter| adapter.about()).map(|about| (about.agent, about.profile));
        Self {
            lifecycle: Lifecycle::with_profiles(profiles.collect()),
            readings: BTreeMap::new(),
            budget: u64::MAX,
            started_at: now,
            is_starting: true,
            folders_changed: true,
            waker: None,
        }
    }

    pub(super) fn sink<'a>(&'a mut self, key: &'a SessionKey, now: Time) -> Sink<'a> {
        let reading = self.readings.entry(key.clone()).or_default();
        Sink::new(&mut self.lifecycle, key, reading, self.budget, now)
    }

    pub(super) fn reading(&self, key: &SessionKey) -> Reading {
        self.readings.get(key).copied().unwrap_or_default()
    }

    pub(super) fn mark_past(&mut self, key: &SessionKey) {
        self.readings.entry(key.clone()).or_default().is_past = true;
    }

    /// The sessions that `pick` chooses. It may also change their readings.
    pub(super) fn select(&mut self, mut pick: impl FnMut(&mut Reading) -> bool) -> Vec<SessionKey> {
        self.readings.iter_mut().filter_map(|(key, reading)| pick(reading).then(|| key.clone())).collect()
    }

    pub fn live_agent_pids(&self) -> BTreeSet<u32> {
        live_agents(&self.lifecycle).map(|(pid, _)| pid).collect()
    }

    /// The processes that serve other people's work too, and whose each is.
    pub(super) fn servers<'a>(
        &self,
        adapters: impl IntoIterator<Item = &'a Box<dyn Adapter>>,
        table: &dyn ProcessTable,
    ) -> BTreeMap<u32, Agent> {
        let shared = live_agents(&self.lifecycle).filter(|(_, session)| session.identity().shared);
        let mut servers: BTreeMap<_, _> = shared.map(|(pid, it)| (pid, it.identity().agent)).collect();
        for adapter in adapters {
            servers.extend(adapter.servers(table).into_iter().map(|pid| (pid, adapter.about().agent)));
        }
        servers
    }
}

pub(super) struct AdapterContext<'a> {
    pub now: Time,
    pub table: &'a dyn ProcessTable,
    pub state: &'a mut State,
    pub journals: &'a mut Journals,
    pub places: &'a Places,
    /// Those before and after the borrower.
    pub other_adapters: [&'a [Box<dyn Adapter>]; 2],
}

impl World for AdapterContext<'_> {
    fn now(&self) -> Time {
        self.now
    }

    fn is_starting(&self) -> bool {
        self.state.is_starting
    }

    fn table(&self) -> &dyn ProcessTable {
        self.table
    }

    fn lifecycle(&self) -> &Lifecycle {
        &self.state.lifecycle
    }

    fn notes_folder(&self, about: &About) -> PathBuf {
        self.places.notes_of(about)
    }

    fn found(&mut self, key: &SessionKey, began: Time, introduce: &mut dyn FnMut(&mut Sink)) {
        if began <= self.state.started_at || self.now.since(began) > NEWBORN {
            self.state.mark_past(key);
        }
        let is_new = self.state.lifecycle.session(key).is_none();
        introduce(&mut self.sink(key));
        self.journals.read(key, &mut self.state.sink(key, self.now));
        if let Some(reading) = self.state.readings.get_mut(key) {
            reading.is_unlisted = is_new && reading.is_behind;
        }
        self.renew_watches();
    }

    fn sink<'a>(&'a mut self, key: &'a SessionKey) -> Sink<'a> {
        self.state.sink(key, self.now)
    }

    fn reading(&self, key: &SessionKey) -> Reading {
        self.state.reading(key)
    }

    fn hand_over(&mut self, from: &SessionKey, to: &SessionKey) {
        self.state.lifecycle.hand_over(from, to);
    }

    fn renew_watches(&mut self) {
        self.state.folders_changed = true;
    }

    fn waker(&self) -> Option<Waker> {
        self.state.waker.clone()
    }

    fn servers(&self) -> BTreeSet<u32> {
        self.state.servers(self.other_adapters.into_iter().flatten(), self.table).into_keys().collect()
    }
}
