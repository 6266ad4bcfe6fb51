//! The state that adapters report to, and the form in which the engine lends it to each.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::task::Waker;
use std::time::Duration;

use trueidle_lifecycle::{Lifecycle, Process, Reach, Session, SessionKey, Time};
use trueidle_system::ProcessTable;

use crate::sink::{Reading, Sink};

/// A session that we could have found for longer than this has a past, which must not alert.
const NEWBORN: Duration = Duration::from_secs(10);
/// A round's time is taken before its files are read.
const ROUND_MAY_TAKE: Duration = Duration::from_secs(60);

pub struct State {
    pub lifecycle: Lifecycle,
    pub readings: BTreeMap<SessionKey, Reading>,
    /// The most bytes that one read takes from a file.
    pub budget: u64,
    pub started_at: Time,
    looked_at: Time,
    /// The latest long time in which the engine did not look, as when it was suspended.
    absence: Range<Time>,
    /// This is the engine's first look, before it serves anyone.
    pub is_starting: bool,
    /// The set of folders to watch may have changed.
    pub folders_changed: bool,
    /// Lets an adapter's thread call for a round. `None` if nobody would wait for that.
    pub waker: Option<Waker>,
}

impl State {
    pub fn new(lifecycle: Lifecycle, now: Time) -> Self {
        Self {
            lifecycle,
            readings: BTreeMap::new(),
            budget: u64::MAX,
            started_at: now,
            looked_at: now,
            absence: now..now,
            is_starting: true,
            folders_changed: true,
            waker: None,
        }
    }

    pub fn sink<'a>(
        &'a mut self,
        key: &'a SessionKey,
        table: &'a dyn ProcessTable,
        now: Time,
    ) -> Sink<'a> {
        Sink {
            now,
            table,
            key,
            lifecycle: &mut self.lifecycle,
            reading: self.readings.entry(key.clone()).or_default(),
            folders_changed: &mut self.folders_changed,
            budget: self.budget,
        }
    }

    /// The engine calls this before the adapters look.
    pub fn note_look(&mut self, now: Time) {
        if now.since(self.looked_at) > NEWBORN {
            self.absence = self.looked_at..now;
        }
        self.looked_at = now;
    }

    /// Whether a session is found so late that what it has done is no news.
    fn is_old_news(&self, began: Time, now: Time) -> bool {
        let has_just_come_back = now.since(self.absence.end) <= NEWBORN;
        let last_chance = if has_just_come_back {
            self.absence.start
        } else {
            now
        };
        let is_from_before_a_step_back = began > now + ROUND_MAY_TAKE;
        began <= self.started_at || last_chance.since(began) > NEWBORN || is_from_before_a_step_back
    }

    pub fn mark_past(&mut self, key: &SessionKey) {
        self.readings.entry(key.clone()).or_default().is_past = true;
    }

    /// The sessions that `pick` chooses. It may also change their readings.
    pub fn select(&mut self, mut pick: impl FnMut(&mut Reading) -> bool) -> Vec<SessionKey> {
        self.readings
            .iter_mut()
            .filter_map(|(key, reading)| pick(reading).then(|| key.clone()))
            .collect()
    }

    pub fn live_agent_pids(&self) -> BTreeSet<u32> {
        live_agents(&self.lifecycle).map(|(pid, _)| pid).collect()
    }
}

/// What the engine lends to an adapter for one call.
pub struct AdapterContext<'a> {
    pub now: Time,
    pub table: &'a dyn ProcessTable,
    pub state: &'a mut State,
    /// Reads what the journal says of a session, such as which of its tasks the person has stopped.
    pub read_journal: &'a mut dyn FnMut(&SessionKey, &mut Sink),
    /// The pids of the other agents' servers.
    pub other_servers: &'a dyn Fn() -> Vec<u32>,
}

impl AdapterContext<'_> {
    /// The one way to the reducer.
    pub fn sink<'a>(&'a mut self, key: &'a SessionKey) -> Sink<'a> {
        self.state.sink(key, self.table, self.now)
    }

    pub fn session(&self, key: &SessionKey) -> Option<&Session> {
        self.state.lifecycle.session(key)
    }

    pub fn is_behind(&self, key: &SessionKey) -> bool {
        self.state
            .readings
            .get(key)
            .is_some_and(|reading| reading.is_behind)
    }

    pub fn is_past(&self, key: &SessionKey) -> bool {
        self.state
            .readings
            .get(key)
            .is_some_and(|reading| reading.is_past)
    }

    /// Has the engine ask again which folders to watch.
    pub fn renew_watches(&mut self) {
        self.state.folders_changed = true;
    }

    /// Takes in a new session. `introduce` identifies it and reads its files. If it `began` before
    /// we could have seen it, all of that is its past, which does not alert.
    pub(crate) fn add_session(
        &mut self,
        key: &SessionKey,
        began: Time,
        introduce: impl FnOnce(&mut Sink),
    ) {
        if self.state.is_old_news(began, self.now) {
            self.state.mark_past(key);
        }
        let is_new = self.session(key).is_none();
        let mut sink = self.state.sink(key, self.table, self.now);
        introduce(&mut sink);
        (self.read_journal)(key, &mut sink);
        sink.reading.is_unlisted = is_new && sink.reading.is_behind;
        sink.renew_watches();
    }
}

/// The live sessions on this machine, each with its pid.
pub fn live_agents(lifecycle: &Lifecycle) -> impl Iterator<Item = (u32, &Session)> {
    lifecycle
        .sessions()
        .filter_map(|session| Some((live_agent(session)?.pid, session)))
}

pub fn live_agent(session: &Session) -> Option<Process> {
    match session.identity().reach {
        Reach::Local(agent) if !session.has_exited() => Some(agent),
        _ => None,
    }
}
