//! One session's state, and how each event changes it. `tasks` does so for the roster and `stream` for
//! a live stream; `rest` holds true idle and the timers; `describe` turns the state into a view.

mod describe;
mod rest;
mod stream;
mod tasks;

use std::time::Duration;

use stream::StreamSeen;

use crate::roster::Roster;
use crate::turn::Turns;
use crate::wakes::Wakes;
use crate::{
    Activity, AlertKind, Cause, Event, Identity, Leader, Observation, Outcome, Probe, Profile, Rest,
    SessionId, SessionKey, Source, Task, Time,
};

const MOST_OPEN_CALLS: usize = 64;
/// Observations from several files are out of order by less than this.
const CLOCK_WAS_SET_BACK: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub struct Session {
    key: SessionKey,
    identity: Identity,
    pub(crate) profile: Profile,
    id: SessionId,
    cwd: Option<String>,
    title: Option<String>,
    phase: Phase,
    activity: Option<(Activity, Time)>,
    turns: Turns,
    wakes: Wakes,
    roster: Roster,
    calls: Vec<Call>,
    stream: StreamSeen,
    /// When the last lifecycle event arrived.
    quiet_since: Time,
    /// The stretch of work that has not come to rest yet.
    work: Option<Work>,
    last_rest: Option<Rest>,
    last_reply: Option<String>,
    /// The person's latest Stop or interrupt.
    intervened_at: Option<Time>,
    interrupted_at: Option<Time>,
    was_reset: bool,
    question_announced: bool,
    /// A session that we cannot probe has been silent for too long.
    lost: bool,
    left_unfinished: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Running,
    Leaving,
    /// Gone, and not yet judged.
    JustExited {
        orderly: bool,
    },
    Ended,
}

#[derive(Debug)]
struct Call {
    id: String,
    summary: String,
    asks: bool,
    at: Time,
}

#[derive(Debug)]
struct Work {
    since: Time,
    /// What to say if it came to rest now. `None` if the person caused that.
    verdict: Option<AlertKind>,
    /// A monitor or cron that is not waited for woke the model.
    had_beat: bool,
    /// Something else happened too, so its rest is worth telling.
    had_news: bool,
}

impl Work {
    fn since(since: Time) -> Self {
        Self { since, verdict: None, had_beat: false, had_news: false }
    }
}

impl Session {
    pub(crate) fn new(key: SessionKey, now: Time) -> Self {
        Self {
            key,
            identity: Identity::default(),
            profile: Profile::UNKNOWN,
            id: SessionId::default(),
            cwd: None,
            title: None,
            phase: Phase::Running,
            activity: None,
            turns: Turns::default(),
            wakes: Wakes::default(),
            roster: Roster::default(),
            calls: Vec::new(),
            stream: StreamSeen::default(),
            quiet_since: now,
            work: None,
            last_rest: None,
            last_reply: None,
            intervened_at: None,
            interrupted_at: None,
            was_reset: false,
            question_announced: false,
            lost: false,
            left_unfinished: false,
        }
    }

    pub fn key(&self) -> &SessionKey {
        &self.key
    }

    pub fn id(&self) -> &SessionId {
        &self.id
    }

    pub fn cwd(&self) -> Option<&str> {
        self.cwd.as_deref()
    }

    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// Its live tasks.
    pub fn tasks(&self) -> impl Iterator<Item = &Task> {
        self.roster.live()
    }

    pub fn has_exited(&self) -> bool {
        matches!(self.phase, Phase::JustExited { .. } | Phase::Ended)
    }

    pub fn is_listed(&self) -> bool {
        !self.identity.hidden && !self.id.as_str().is_empty()
    }

    pub(crate) fn left_unfinished(&self) -> bool {
        self.left_unfinished
    }

    pub(crate) fn is_over(&self) -> bool {
        self.phase == Phase::Ended && self.tasks().next().is_none()
    }

    pub(crate) fn inherit(&mut self, giver: &mut Self) {
        self.roster.inherit(&mut giver.roster);
        self.title = giver.title.clone().or(self.title.take());
        self.last_reply = self.last_reply.take().or(giver.last_reply.take());
        if let Some(work) = giver.work.take() {
            self.work.get_or_insert(Work { verdict: None, ..work }).since = work.since;
        }
    }

    pub(crate) fn apply(&mut self, Observation { at, source, event }: Observation, seen: Time) {
        let Some(event) = self.unless_outranked(event, source, at) else { return };
        match event {
            Event::Identified(identity) => {
                self.identity = identity;
                if self.phase == Phase::Leaving && source == Source::Record {
                    self.phase = Phase::Running;
                }
            }
            Event::ConversationNamed { id, cwd } => (self.id, self.cwd) = (id, cwd.or(self.cwd.take())),
            Event::LeftoverFound { facts, process } => {
                let task = self.roster.describe(facts, at);
                (task.running_since, task.leader) = (Some(Time::default()), Leader::Found(process));
                task.leftover = true;
            }
            Event::StreamOpened { writer, controllable } => {
                (self.stream.writer, self.stream.controllable) = (Some(writer), controllable);
            }
            Event::ControlLost => self.stream.controllable = false,
            Event::StreamLost => self.lose_stream(),
            Event::Titled(title) => self.title = Some(title),
            Event::CaughtUp => self.forgive_the_past(seen),
            Event::TaskDescribed(facts) => _ = self.roster.describe(facts, at),
            Event::RunawayChanged { task, reason } => self.roster.entry(&task, at).runaway = reason,
            Event::ScheduleDue { task, due } => {
                if let Some(schedule) = &mut self.roster.entry(&task, at).facts.schedule {
                    schedule.next_at = Some(due);
                }
            }
            Event::TaskProgressed { task, last_tool, tool_calls } => {
                let task = self.roster.entry(&task, at);
                task.last_tool = last_tool.or(task.last_tool.take());
                task.tool_calls = tool_calls.or(task.tool_calls);
                self.lost = false;
                self.quiet_since = self.quiet_since.max(seen);
            }
            Event::LeaderProbed { task, found: found @ (Probe::Found(_) | Probe::Unclear(_)) } => {
                self.roster.probed(&task, found, at);
            }
            Event::LeaderProbed { .. } if self.stream.turns => {}
            Event::ActivityChanged(activity)
                if source == Source::Record && self.activity() == Some(activity) => {}
            event => {
                self.lost &= source == Source::Observer;
                self.quiet_since = self.quiet_since.max(seen);
                self.change(event, source, at);
            }
        }
    }

    fn change(&mut self, event: Event, source: Source, at: Time) {
        match event {
            Event::ActivityChanged(activity) => {
                if self.activity() != Some(activity) {
                    self.activity = Some((activity, at));
                }
                // The agent's word comes ahead of the rows of a quick turn.
                if activity == Activity::Busy {
                    self.work.get_or_insert(Work::since(at));
                }
                self.stream.activity_is_stale = false;
                self.stream.proved_idle = source == Source::Stream && self.idle_report_is_proof();
            }
            Event::ExitBegan if self.phase == Phase::Running => self.phase = Phase::Leaving,
            Event::Exited if !self.has_exited() => {
                self.phase = Phase::JustExited { orderly: self.phase == Phase::Leaving };
            }
            Event::TurnStarted(cause) => _ = self.begin_turn(&cause, at),
            Event::ModelSpoke { text, closing } => self.hear_model(text, closing, at),
            Event::TurnEnded(outcome) => self.end_turn(&outcome, at, outcome == Outcome::Completed),
            Event::CallOpened { id, summary, asks } => self.open_call(Call { id, summary, asks, at }),
            Event::CallClosed { id } => self.calls.retain(|call| call.id != id),
            Event::WakeQueued { task, passive } => {
                if self.wakes.queue(task.clone(), passive, at)
                    && let Some(task) = task.filter(|_| !passive)
                {
                    self.roster.entry(&task, at).count_wake(at);
                }
            }
            Event::WakeTaken => self.wakes.take(),
            Event::WakeDelivered { task } => {
                self.wakes.deliver(&task);
                self.note_waker(&task);
            }
            Event::WakeDropped { task } => self.wakes.drop_one(task.as_ref()),
            Event::WakeCancelled => self.cancel_wake(),
            Event::StopRequested(task) => {
                self.intervened_at = self.intervened_at.max(Some(at));
                if let Some(task) = task {
                    let task = self.roster.entry(&task, at);
                    let can_stop = task.is_live() && !task.is_schedule();
                    task.sweeping = source == Source::Observer || (task.sweeping && task.stopping);
                    (task.stop_asked_at, task.stopping, task.stop_error) = (Some(at), can_stop, None);
                } else {
                    self.interrupted_at = Some(at);
                }
            }
            Event::ResetRequested => self.was_reset = true,
            event => self.change_roster(event, source, at),
        }
        self.question_announced &= self.is_asking();
    }

    /// One source may know what a call is, and another that it waits for an answer.
    fn open_call(&mut self, new: Call) {
        if let Some(known) = self.calls.iter_mut().find(|call| call.id == new.id) {
            known.asks |= new.asks;
            if !new.summary.is_empty() {
                known.summary = new.summary;
            }
        } else {
            self.calls.drain(..self.calls.len().saturating_sub(MOST_OPEN_CALLS));
            self.calls.push(new);
        }
    }

    fn activity(&self) -> Option<Activity> {
        self.activity.map(|(activity, _)| activity)
    }

    fn begin_turn(&mut self, cause: &Cause, at: Time) -> bool {
        let was_open = self.turns.open.is_some();
        if !self.turns.begin(cause, at) {
            return false;
        }
        self.stream.proved_idle = false;
        if !self.stream.turns {
            self.wakes.stop_awaiting();
        }
        let work = self.work.get_or_insert(Work::since(at));
        if *cause == Cause::Typed {
            work.had_news = true;
            let running = self.roster.holding().filter(|task| !task.is_schedule());
            work.since = running.map(Task::started_at).fold(at, Time::min);
        }
        self.last_reply.take_if(|_| !was_open);
        true
    }

    fn hear_model(&mut self, text: Option<String>, closing: bool, at: Time) {
        let repeats_last_reply = closing && self.turns.last.as_ref().is_some_and(|last| last.ended_at == at);
        if (self.turns.open.is_none() && repeats_last_reply) || !self.begin_turn(&Cause::Unknown, at) {
            return;
        }
        self.last_reply = text.or(self.last_reply.take());
        self.turns.spoke_at = Some(at);
        match &mut self.turns.open {
            Some(turn) if closing && self.turns.marks_ends => turn.replied_at = Some(at),
            Some(_) if closing => self.end_turn(&Outcome::Completed, at, false),
            _ => {}
        }
    }

    fn end_turn(&mut self, outcome: &Outcome, at: Time, marked: bool) {
        let Some(prompted_at) = self.turns.end(outcome, at, marked) else { return };
        self.wakes.turn_ended(prompted_at);
        self.stream.activity_is_stale = self.stream.activity;
        self.calls.clear();
        match outcome {
            Outcome::Completed => self.revise_verdict(Some(AlertKind::Done)),
            Outcome::Failed(message) => {
                self.last_reply = Some(message.clone());
                self.revise_verdict(Some(AlertKind::Failed));
            }
            Outcome::Interrupted => self.revise_verdict(None),
            Outcome::Empty => {}
        }
    }

    fn cancel_wake(&mut self) {
        self.wakes.stop_awaiting();
        self.revise_verdict(None);
    }

    /// Between turns, the last thing to happen decides what the coming rest means.
    fn revise_verdict(&mut self, verdict: Option<AlertKind>) {
        if let Some(work) = self.work.as_mut().filter(|_| self.turns.open.is_none()) {
            work.verdict = verdict;
        }
    }

    fn notice_clock(&mut self, now: Time) {
        if now + CLOCK_WAS_SET_BACK < self.quiet_since {
            self.restart_timers(now);
        }
    }

    pub(crate) fn restart_timers(&mut self, now: Time) {
        self.quiet_since = now;
        self.turns.rewind(now);
        self.roster.rewind(now);
    }
}
