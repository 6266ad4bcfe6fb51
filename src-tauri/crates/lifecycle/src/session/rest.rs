//! True idle: what holds a session from it, how long we wait to be sure, and what is said then.

use std::time::Duration;

use super::{Origin, Phase, Session};
use crate::roster::Group;
use crate::{Activity, Alert, AlertKind, Ending, Rest, Task, Time, text};

/// An agent reports idle for a moment before a wake turn, and before a subagent restarts.
const SHORT_WAIT: Duration = Duration::from_millis(250);
/// The wait when the evidence for a rest is incomplete.
pub(super) const LONG_WAIT: Duration = Duration::from_secs(2);
/// How long an alert waits for the record to supply a reply that the stream's journal left out.
const WAIT_FOR_REPLY: Duration = Duration::from_millis(400);

impl Session {
    /// Truly idle, and for long enough to be sure of it.
    pub fn is_at_rest(&self) -> bool {
        matches!(self.phase, Phase::Ended { .. }) || (self.work.is_none() && !self.is_busy())
    }

    /// The one definition of true idle, negated.
    pub(super) fn is_busy(&self) -> bool {
        self.turns.open.is_some()
            || self.wakes.owed()
            || self.is_asking()
            || self.roster.holding().next().is_some()
            || self.reports_unexplained_work()
    }

    pub(super) fn is_asking(&self) -> bool {
        match self.activity() {
            Some(activity) => activity == Activity::Asking,
            None => self.calls.iter().any(|call| call.asks),
        }
    }

    pub(super) fn reports_rest(&self) -> bool {
        matches!(self.activity(), Some(Activity::Idle | Activity::Background))
    }

    /// A stream also reports idle with work live, after bookkeeping, and while killing its tasks at exit.
    pub(super) fn idle_report_is_proof(&self) -> bool {
        let Some(last) = self.turns.last.as_ref().filter(|_| self.turns.open.is_none()) else { return false };
        let stopped_since =
            |task: &Task| task.was_cut_short() && task.ended_at().is_some_and(|ended| ended >= last.began_at);
        self.activity() == Some(Activity::Idle)
            && self.roster.holding().next().is_none()
            && !self.wake_may_follow()
            && !self
                .roster
                .of(Group::WithEnding)
                .any(|task| !task.is_schedule() && !task.leftover && stopped_since(task))
    }

    /// A task has ended, and the model has not had a turn on it.
    fn wake_may_follow(&self) -> bool {
        let Some(last) = &self.turns.last else { return true };
        self.roster.of(Group::WithEnding).filter(|task| !task.is_schedule() && !task.leftover).any(|task| {
            match task.notice {
                Some((at, _)) => at > last.ended_at,
                None => task.gone_at.is_some_and(|at| at >= last.began_at),
            }
        })
    }

    pub(super) fn wait_before_rest(&self) -> Duration {
        if self.stream.proves_idle() {
            if self.last_reply.is_none() && self.stream.writer().is_some() {
                WAIT_FOR_REPLY
            } else {
                Duration::ZERO
            }
        } else if !self.stream.reports_turns
            && self.reports_rest()
            && self.turns.last.as_ref().is_some_and(|last| last.confirmed)
            && !self.wake_may_follow()
        {
            SHORT_WAIT
        } else {
            LONG_WAIT
        }
    }

    /// Between turns, the last thing to happen decides what the coming rest means.
    pub(super) fn revise_verdict(&mut self, verdict: Option<AlertKind>) {
        if let Some(work) = self.work.as_mut().filter(|_| self.turns.open.is_none()) {
            work.verdict = verdict;
        }
    }

    /// Returns the alert, unless this rest is a silent one.
    pub(super) fn end_work(&mut self, now: Time) -> Option<Alert> {
        if self.work.take_if(|work| work.origin == Origin::IgnoredWakes).is_some() {
            return None;
        }
        let verdict = self.work.as_ref()?.verdict.filter(|_| !self.person_caused_rest());
        let Some(kind) = verdict else {
            (self.work, self.last_rest) = (None, None);
            return None;
        };
        let turn_ended = self.turns.last.as_ref().map_or(now, |last| last.ended_at);
        let unread =
            self.unread_results().filter(|_| kind == AlertKind::Done).max_by_key(|task| task.ended_at());
        let (text, cause_at) = match unread {
            Some(task) => (Some(unread_result(task)), task.ended_at().unwrap_or(turn_ended)),
            None => (self.short_reply(), turn_ended),
        };
        Some(self.come_to_rest(kind, text, now, cause_at))
    }

    /// The last reply as an alert gives it.
    pub(super) fn short_reply(&self) -> Option<String> {
        self.last_reply.as_deref().map(text::for_alert)
    }

    /// The tasks that ran to their end after the last turn, which no turn has answered.
    pub fn unread_results(&self) -> impl Iterator<Item = &Task> {
        let last = self.turns.last.as_ref().filter(|_| self.turns.open.is_none()).map(|last| last.ended_at);
        self.roster.of(Group::WithEnding).filter(move |task| {
            task.is_awaited_work()
                && task.stop.asked_at().is_none()
                && task.notice.zip(last).is_some_and(|((at, how), last)| at > last && how != Ending::Stopped)
        })
    }

    pub(super) fn come_to_rest(
        &mut self,
        kind: AlertKind,
        text: Option<String>,
        now: Time,
        cause_at: Time,
    ) -> Alert {
        let alert = self.alert(kind, text, now, cause_at);
        self.last_rest =
            Some(Rest { kind, at: cause_at.max(self.identity.started_at), text: alert.text.clone() });
        self.work = None;
        alert
    }

    pub(super) fn alert(&self, kind: AlertKind, text: Option<String>, now: Time, cause_at: Time) -> Alert {
        Alert {
            kind,
            at: now,
            session: self.id.clone(),
            text,
            key: self.key.clone(),
            cwd: self.cwd.clone(),
            title: self.title.clone(),
            work_started_at: self.work.as_ref().map(|work| work.since),
            cause_at,
            label: String::new(),
            machine: None,
            headline: String::new(),
            held_by: Vec::new(),
        }
    }
}

fn unread_result(task: &Task) -> String {
    let how = if task.has_failed() { "failed" } else { "finished" };
    format!("\"{}\" {how}. The agent has not seen its result.", task.name_for_alerts())
}
