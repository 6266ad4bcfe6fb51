//! Adds to the history what finished while no engine was watching, and notes up to when it is complete.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use trueidle_lifecycle::{Finished, Session, SessionState, Time};
use trueidle_system::ProcessTable;

use super::Observer;
use crate::History;
use crate::history::{CatchUp, OpenSession, Progress, covers, date_by_its_cause};

/// The first listing goes ahead, and so does another engine that is about to store a run which has just ended.
const BEFORE_CATCHING_UP: Duration = Duration::from_secs(1);
/// What was written this long ago has been read.
const NEWS_TRAVELS: Duration = Duration::from_secs(1);
const BEFORE_NOTING_PROGRESS: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct MissedRests {
    /// Up to when the history was complete at the start.
    since: Time,
    open_at_start: Vec<OpenSession>,
    /// The latest rest of each of those, in an engine that serves another machine.
    latest_at_start: Vec<Finished>,
    stage: Stage,
    note_progress_at: Option<Time>,
}

#[derive(Default)]
enum Stage {
    /// This engine writes no history.
    #[default]
    NotWanted,
    DueAt(Time),
    Running(Arc<OnceLock<Vec<Finished>>>),
    Done,
}

impl MissedRests {
    pub fn next_deadline(&self) -> Option<Time> {
        match self.stage {
            Stage::DueAt(due) => Some(due),
            Stage::Done => self.note_progress_at,
            Stage::NotWanted | Stage::Running(_) => None,
        }
    }

    pub fn schedule_progress(&mut self, now: Time) {
        self.note_progress_at = Some(now + BEFORE_NOTING_PROGRESS);
    }
}

impl<Table: ProcessTable> Observer<Table> {
    pub(super) fn begin_catching_up(&mut self, now: Time) {
        let open = |(session, label): (&Session, String)| OpenSession {
            key: session.key().clone(),
            id: session.id().clone(),
            label,
            identity: session.identity().clone(),
            records: self
                .adapter_of(session)
                .map(|adapter| adapter.records(session.key()))
                .unwrap_or_default(),
            is_nested: session.is_nested(),
            latest_turn_began_at: session.latest_turn_began_at(),
        };
        let live = self.state.lifecycle.listed().filter(|(session, _)| !session.has_exited());
        self.rests.missed.open_at_start = live.map(open).collect();
        if self.writes_history() {
            let since = Progress::of(&self.places, None).read_or_begin(self.state.started_at);
            self.rests.missed.since = since;
            self.rests.missed.stage = if since < self.state.started_at {
                Stage::DueAt(now + BEFORE_CATCHING_UP)
            } else {
                Stage::Done
            };
        } else {
            self.rests.missed.latest_at_start = self.past_rests();
        }
    }

    /// The rests that sessions had come to before we found them.
    fn past_rests(&mut self) -> Vec<Finished> {
        let mut rests = self.state.lifecycle.take_past_rests();
        for rest in &mut rests {
            date_by_its_cause(rest);
            self.complete(rest);
        }
        rests
    }

    fn plan_catch_up(&self, since: Time) -> CatchUp {
        CatchUp {
            since,
            until: self.state.started_at,
            places: self.places.clone(),
            settings: self.in_force.settings.clone(),
            journal: self.journal().cloned(),
            open_sessions: self.rests.missed.open_at_start.clone(),
        }
    }

    pub(super) fn catch_up(&mut self, now: Time) {
        let mut found = self.past_rests();
        found.retain(|rest| rest.cause_at > self.rests.missed.since);
        found.extend(self.machines.take_missed_rests());
        match &self.rests.missed.stage {
            Stage::DueAt(due) if *due <= now => self.rests.missed.stage = self.start_catch_up(),
            Stage::Running(outcome) => {
                if let Some(rests) = outcome.get() {
                    found.extend(rests.iter().cloned());
                    self.rests.missed.stage = Stage::Done;
                    self.rests.missed.schedule_progress(now);
                }
            }
            _ => {}
        }
        if let Some(earliest) = found.iter().map(|rest| rest.at).min() {
            let mut known = self.rests.unseen.history.entries_since(earliest);
            known.extend(self.rests.unwritten.iter().cloned());
            self.keep(without_doubles(found, &known), now);
        }
    }

    fn start_catch_up(&self) -> Stage {
        let oldest_kept = self.state.started_at - Duration::from_secs(86_400) * self.in_force.history_days;
        let catch_up = self.plan_catch_up(self.rests.missed.since.max(oldest_kept));
        let (outcome, waker) = (Arc::new(OnceLock::new()), self.state.waker.clone());
        let for_the_thread = outcome.clone();
        let run = move || {
            _ = for_the_thread.set(catch_up.run());
            if let Some(waker) = waker {
                waker.wake();
            }
        };
        if let Err(error) = std::thread::Builder::new().spawn(run) {
            tracing::warn!("Cannot catch up on the history: {error}");
        }
        Stage::Running(outcome)
    }

    pub(super) fn note_progress(&mut self, now: Time) {
        let missed = &mut self.rests.missed;
        if !matches!(missed.stage, Stage::Done)
            || missed.note_progress_at.take_if(|due| *due <= now).is_none()
        {
            return;
        }
        // The next write that succeeds calls for this again.
        if !self.rests.unwritten.is_complete() {
            return;
        }
        let is_about_to_rest =
            |session: &Session| !session.is_at_rest() && session.view().state == SessionState::Idle;
        if self.state.lifecycle.sessions().any(is_about_to_rest)
            || self.state.readings.values().any(|reading| reading.is_behind)
        {
            return missed.schedule_progress(now);
        }
        Progress::of(&self.places, None).advance_to(now - NEWS_TRAVELS);
        for (host, time) in self.machines.complete_until() {
            Progress::of(&self.places, Some(host)).advance_to(time);
        }
    }

    /// For another machine: all that finished here between `since` and the start of this engine, oldest first.
    pub(crate) fn plan_rests_since(&self, since: Time) -> impl FnOnce() -> Vec<Finished> + Send + use<Table> {
        let (catch_up, history) = (self.plan_catch_up(since), History::of(&self.places));
        let mut found = self.rests.missed.latest_at_start.clone();
        move || {
            let span = since..catch_up.until;
            let mut rests = history.entries_since(since);
            found.retain(|rest| rest.cause_at > since);
            found.extend(catch_up.run());
            let lacking = without_doubles(found, &rests);
            rests.retain(|rest| rest.machine.is_none() && rest.at > span.start && rest.cause_at < span.end);
            rests.extend(lacking);
            rests.sort_by_key(|rest| rest.at);
            rests
        }
    }
}

fn without_doubles(found: Vec<Finished>, known: &[Finished]) -> Vec<Finished> {
    let mut lacking: Vec<Finished> = Vec::new();
    for rest in found {
        if !known.iter().chain(&lacking).any(|entry| covers(entry, &rest)) {
            lacking.push(rest);
        }
    }
    lacking
}
