//! Turns, the calls made in them, and the wakes that start them.

use super::stream::Report;
use super::{Call, DescribedCall, Origin, Session, Work};
use crate::roster::Group;
use crate::{AlertKind, Cause, Doing, Outcome, Task, TaskId, Time};

const MOST_OPEN_CALLS: usize = 64;

impl Session {
    pub(super) fn begin_turn(&mut self, cause: &Cause, at: Time) {
        if self.turns.is_stale(at) {
            return;
        }
        if self.turns.open.is_none() {
            self.put_last_reply_aside();
        }
        if *cause == Cause::Typed {
            self.prompt_reply = None;
        }
        self.turns.begin(cause, at);
        self.waiting.turn_began(cause);
        self.stream.withdraw_proof();
        if !self.stream.reports_turns {
            self.wakes.stop_awaiting();
        }
        let work = self.work.get_or_insert(Work::since(at));
        if *cause == Cause::Typed {
            work.origin = Origin::Awaited;
            work.since =
                self.roster.of(Group::Running).next().map_or(at, |eldest| eldest.started_at().min(at));
        }
    }

    /// A new turn's reply replaces the last. The one that answered the person is kept until the work is over.
    fn put_last_reply_aside(&mut self) {
        let reply = self.last_reply.take();
        let ended_at = self.turns.last.as_ref().map(|last| last.ended_at);
        let is_of_this_work = self.work.is_some_and(|work| Some(work.since) <= ended_at);
        if !is_of_this_work {
            self.prompt_reply = None;
        } else if reply.is_some() && self.turns.typed_until == ended_at {
            self.prompt_reply = reply;
        }
    }

    /// The model's output proves that a turn runs.
    pub(super) fn take_output(&mut self, text: Option<String>, closing: bool, at: Time) {
        let repeats_last_reply = closing && self.turns.last.as_ref().is_some_and(|last| last.ended_at == at);
        if (self.turns.open.is_none() && repeats_last_reply) || self.turns.is_stale(at) {
            return;
        }
        self.begin_turn(&Cause::Unknown, at);
        self.last_reply = text.or(self.last_reply.take());
        self.turns.spoke_at = Some(at);
        match &mut self.turns.open {
            Some(turn) if closing && self.turns.ends_are_reported => turn.replied_at = Some(at),
            Some(_) if closing => self.end_turn(&Outcome::Completed, at, false),
            _ => {}
        }
    }

    /// `confirmed` is for an end that the agent reported as a success, and we did not infer.
    pub(super) fn end_turn(&mut self, outcome: &Outcome, at: Time, confirmed: bool) {
        let Some(prompted_at) = self.turns.end(outcome, at, confirmed) else { return };
        self.wakes.turn_ended(prompted_at);
        self.stream.report = self.stream.report.and(Some(Report::Stale));
        self.calls.retain(|call| call.is_watched);
        match outcome {
            Outcome::Completed => self.revise_verdict(Some(AlertKind::Done)),
            Outcome::Failed(message) => {
                self.last_reply = Some(message.clone());
                self.revise_verdict(Some(AlertKind::Failed));
            }
            Outcome::Interrupted => self.revise_verdict(None),
            Outcome::Empty => return,
        }
        let mut fired = self.fired.take().map(|id| self.roster.entry(&id, at));
        if let Some(firing) = fired.as_mut().and_then(|task| task.last_firing.as_mut()) {
            firing.reply.clone_from(&self.last_reply);
        }
        if !fired.is_some_and(|task| task.is_recurring()) || self.turns.typed_until == Some(at) {
            self.waiting.news_at = at;
        }
    }

    /// One source may know what a call is, and another that it waits for an answer.
    pub(super) fn open_call(&mut self, new: Call) {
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

    pub(super) fn ask(&mut self, id: String, about: Doing, at: Time) {
        self.open_call(Call {
            id: id.clone(),
            summary: about.subject.clone(),
            asks: true,
            at,
            is_watched: true,
        });
        self.describe_call(id, None, about, at);
    }

    pub(super) fn describe_call(&mut self, id: String, task: Option<TaskId>, doing: Doing, at: Time) {
        if let Some(task) = &task {
            self.roster.entry(task, at).doing = Some(doing.clone());
        }
        let calls = &mut self.described_calls;
        calls.drain(..calls.len().saturating_sub(MOST_OPEN_CALLS));
        calls.push(DescribedCall { id, doing, at, is_a_subagents: task.is_some() });
    }

    pub(super) fn close_call(&mut self, id: &str) {
        self.calls.retain(|call| call.id != id);
        self.described_calls.retain(|call| call.id != id);
    }

    pub(super) fn queue_wake(&mut self, task: Option<TaskId>, passive: bool, at: Time) {
        if self.wakes.queue(task.clone(), passive, at)
            && let Some(task) = task.filter(|_| !passive)
        {
            self.roster.count_wake(&task, at);
        }
    }

    pub(super) fn deliver_wake(&mut self, task: &TaskId, at: Time, seen: Time) {
        self.note_late_news_of_a_stop(task, at);
        self.wakes.deliver(task);
        // A stream's turn has begun, or is over, by the time that the record says what woke it.
        if !self.stream.reports_turns {
            self.work.get_or_insert(Work::since(self.quiet_since.max(seen)));
        }
        self.note_woken_by(task, at);
    }

    pub(super) fn drop_wake(&mut self, task: Option<&TaskId>, at: Time) {
        if let Some(task) = task {
            self.note_late_news_of_a_stop(task, at);
            // A running turn takes news out of the queue to read it.
            if self.turns.open.is_some() {
                self.turns.note_wake(task, at);
            }
        }
        self.wakes.drop_one(task);
    }

    fn note_late_news_of_a_stop(&mut self, task: &TaskId, at: Time) {
        if self.wakes.expects(task) && self.was_stopped(task) {
            self.stop_told_at = self.stop_told_at.max(at);
        }
    }

    pub(super) fn was_stopped(&self, task: &TaskId) -> bool {
        self.roster.get(task).is_some_and(|it| it.stop.asked_at().is_some())
    }

    pub(super) fn note_woken_by(&mut self, task: &TaskId, at: Time) {
        self.turns.note_wake(task, at);
        let is_silent = self.roster.get(&self.roster.row_for(task)).is_some_and(Task::wakes_silently);
        if let Some(work) = &mut self.work {
            work.origin = work.origin.max(if is_silent { Origin::IgnoredWakes } else { Origin::Awaited });
        }
    }

    pub(super) fn withdraw_wake(&mut self) {
        // Where processes share a record, nothing says whose queue a wake was taken from.
        if !self.wakes.awaiting_turn() {
            self.wakes
                .drop_those_of(|task| self.roster.get(task).is_some_and(|it| it.stop.asked_at().is_some()));
        }
        self.wakes.stop_awaiting();
    }

    pub(super) fn cancel_wake(&mut self) {
        // The person may have queued a command and walked away, and is still owed the last turn's alert.
        if !self.wakes.awaits_only_input() {
            self.revise_verdict(None);
        }
        self.wakes.stop_awaiting();
    }
}
