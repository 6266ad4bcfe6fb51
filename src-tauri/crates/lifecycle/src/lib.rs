//! The lifecycle reducer: what a coding agent is doing, and when it has truly come to rest.
//!
//! Decoders turn every source into [`Observation`]s. [`Lifecycle::apply`] folds them,
//! [`Lifecycle::advance`] runs the timers and returns the alerts that fell due, and
//! [`Lifecycle::snapshot`] describes the result. Nothing here does I/O or reads a clock: callers
//! supply the time and ask for [`Lifecycle::next_deadline`].
//!
//! # How it works
//!
//! A session is *busy* while a turn runs, a question is open, a wake is owed or a task *holds* it.
//! The first sign of any of these opens a stretch of *work*, and each ending within it revises the
//! *verdict*: the alert that would be right if nothing more happened, or none if the person caused
//! the ending. Once the session is not busy and has been *quiet* for long enough, it comes to
//! *rest*, the work closes, and the verdict becomes the alert. How long is enough depends on the
//! evidence, since an agent looks idle for a moment before each wake.
//!
//! Sources repeat, lag and contradict each other, so an event may come twice or out of order. A
//! task's live *leader* process outranks the agent's *record* in its files, and a live *stream*
//! outranks both. Timers give up on whatever a lost record would leave open for ever.
//!
//! # Reading order
//!
//! 1. `event`: all that can happen.
//! 2. `session`, then `session::apply`: the state, and the one `match` that changes it. Its arms lead
//!    to `session::{turns, tasks, stream, exit}`, which keep their books in `turn`, `wakes`, `roster`
//!    and `task`.
//! 3. `session::rest` and `session::timers`: true idle, and the waits that lead to it. `session::person` says
//!    when a rest is the person's own doing.
//! 4. `session::waiting`: when it needs the person, although it is not at rest.
//! 5. `session::{describe, finish}`, `view`, `finished`, `labels` and `wording`: what comes out, as data and in words.

mod agent;
pub mod command;
mod event;
mod finished;
mod ids;
mod labels;
pub mod markdown;
mod roster;
mod session;
mod task;
pub mod text;
mod time;
mod turn;
mod view;
mod wakes;
pub mod wording;

use std::collections::BTreeMap;

pub use agent::{AgentId, Profile};
pub use event::*;
pub use finished::{EndedTask, Finished, RestKind};
pub use ids::{Process, SessionId, SessionKey, TaskId, TaskRef};
pub use session::Session;
pub use task::{Leader, Task};
pub use time::{Deadline, Time};
pub use view::*;

const REMEMBERED_ENDINGS: usize = 64;

/// Every session that is being followed.
#[derive(Debug, Default)]
pub struct Lifecycle {
    sessions: BTreeMap<SessionKey, Session>,
    left_unfinished: Vec<SessionKey>,
    ended_failed: Vec<SessionKey>,
    profiles: Vec<(AgentId, Profile)>,
    reminds: bool,
    /// `None` unless they have been asked for.
    finished: Option<Vec<Finished>>,
    past_rests: Vec<Finished>,
}

impl Lifecycle {
    pub fn with_profiles(profiles: Vec<(AgentId, Profile)>) -> Self {
        Self { profiles, ..Self::default() }
    }

    pub fn profile_of(&self, agent: AgentId) -> Profile {
        profile_of(&self.profiles, agent)
    }

    /// Whether [`AlertKind::Waiting`] is given.
    pub fn set_reminders(&mut self, on: bool) {
        self.reminds = on;
        self.sessions.values_mut().for_each(|session| session.reminds = on);
    }

    /// The rests since the last call, silent ones too. They are kept only once this has been called.
    pub fn take_finished(&mut self) -> Vec<Finished> {
        self.finished.replace(Vec::new()).unwrap_or_default()
    }

    /// The rests that sessions had come to before we looked, since the last call. None of them has alerted.
    pub fn take_past_rests(&mut self) -> Vec<Finished> {
        std::mem::take(&mut self.past_rests)
    }

    /// Folds one observation into a session, which is created if it is new. `seen` is when the
    /// observation arrived; timers count from it.
    pub fn apply(&mut self, key: &SessionKey, observation: Observation, seen: Time) {
        if !self.sessions.contains_key(key) {
            self.sessions.insert(key.clone(), Session::new(key.clone(), seen));
        }
        if let Some(session) = self.sessions.get_mut(key) {
            session.reminds = self.reminds;
            session.apply(observation, seen);
            session.profile = profile_of(&self.profiles, session.identity().agent);
        }
    }

    /// Moves one session's work to the process that took it over.
    pub fn hand_over(&mut self, from: &SessionKey, to: &SessionKey) {
        if let Some(mut giver) = self.sessions.remove(from) {
            if let Some(heir) = self.sessions.get_mut(to) {
                heir.inherit(&mut giver);
            }
            self.sessions.insert(from.clone(), giver);
        }
    }

    /// Runs every timer up to `now`, and forgets sessions that have ended with nothing left.
    pub fn advance(&mut self, now: Time) -> Vec<Alert> {
        self.advance_only(now, |_| true)
    }

    /// The same for the sessions that `pick` chooses. The others' timers wait.
    pub fn advance_only(&mut self, now: Time, pick: impl Fn(&SessionKey) -> bool) -> Vec<Alert> {
        let (mut alerts, mut finished, mut over) = (Vec::new(), Vec::new(), Vec::new());
        let mut past_rests = Vec::new();
        for (key, session) in self.sessions.iter_mut().filter(|(key, _)| pick(key)) {
            past_rests.append(&mut session.past_rests);
            let told = alerts.len();
            session.advance(now, &mut alerts, &mut finished);
            if session.is_nested {
                alerts.truncate(told);
            }
            if session.left_unfinished() {
                remember(&mut self.left_unfinished, key);
            } else if session.is_nested && session.is_over() && session.has_failed() {
                remember(&mut self.ended_failed, key);
            }
            over.extend(session.is_over().then(|| key.clone()));
        }
        if !alerts.is_empty() || !finished.is_empty() {
            self.label(&mut alerts, &mut finished);
        }
        if !past_rests.is_empty() {
            self.label(&mut [], &mut past_rests);
            self.past_rests.append(&mut past_rests);
        }
        self.finished.iter_mut().for_each(|kept| kept.append(&mut finished));
        over.iter().for_each(|key| _ = self.sessions.remove(key));
        alerts
    }

    fn label(&self, alerts: &mut [Alert], finished: &mut [Finished]) {
        let labels: BTreeMap<_, _> = self.listed().map(|(session, label)| (session.key(), label)).collect();
        let label_of = |key: &SessionKey| labels.get(key).cloned().unwrap_or_default();
        for alert in alerts {
            alert.label = label_of(&alert.key);
            alert.headline = alert.headline();
        }
        finished.iter_mut().for_each(|rest| rest.label = label_of(&rest.key));
    }

    /// Oldest first, each with its label.
    pub fn listed(&self) -> impl Iterator<Item = (&Session, String)> {
        let mut listed: Vec<_> = self.sessions().filter(|session| session.is_listed()).collect();
        listed.sort_by_key(|session| session.identity().started_at);
        let labels = labels::of_all(&listed);
        listed.into_iter().zip(labels)
    }

    /// Starts every wait afresh, as after the machine has slept.
    pub fn restart_timers(&mut self, now: Time) {
        self.sessions.values_mut().for_each(|session| session.restart_timers(now));
    }

    /// When [`Self::advance`] next has something to do.
    pub fn next_deadline(&self) -> Option<Time> {
        self.sessions.values().filter_map(Session::next_deadline).min()
    }

    pub fn session(&self, key: &SessionKey) -> Option<&Session> {
        self.sessions.get(key)
    }

    pub fn sessions(&self) -> impl Iterator<Item = &Session> {
        self.sessions.values()
    }

    /// The listed sessions, oldest first, so that a new one never moves the others.
    pub fn snapshot(&self, now: Time, problems: Vec<String>) -> Snapshot {
        self.snapshot_only(now, problems, |_| true)
    }

    pub fn snapshot_only(
        &self,
        now: Time,
        problems: Vec<String>,
        pick: impl Fn(&SessionKey) -> bool,
    ) -> Snapshot {
        let listed = self.listed().filter(|(session, _)| pick(session.key()));
        let sessions = listed.map(|(session, label)| SessionView { label, ..session.view() }).collect();
        Snapshot {
            attended: self.sessions().filter_map(|it| Some((it.key().clone(), it.attended_at()?))).collect(),
            left_unfinished: self.left_unfinished.clone(),
            ended_failed: self.ended_failed.clone(),
            ..Snapshot::new(now, sessions, problems)
        }
    }
}

fn profile_of(profiles: &[(AgentId, Profile)], agent: AgentId) -> Profile {
    profiles.iter().find(|(known, _)| *known == agent).map_or(Profile::UNKNOWN, |(_, profile)| *profile)
}

fn remember(endings: &mut Vec<SessionKey>, key: &SessionKey) {
    if !endings.contains(key) {
        endings.truncate(REMEMBERED_ENDINGS);
        endings.insert(0, key.clone());
    }
}
