//! Whether a rest is the person's own doing. A Stop or an Interrupt explains what it caused, and nothing else.
//!
//! A late start reads the person's requests after the agent's records, so this goes by times and not by order.

use std::time::Duration;

use super::Session;
use super::rest::LONG_WAIT;
use crate::roster::Group;
use crate::task::Evidence;
use crate::turn::TurnSpan;
use crate::{Ending, Source, Task, TaskId, Time};

/// A rest this soon after a Stop may be its doing.
const AFTERMATH_OF_STOP: Duration = Duration::from_secs(30);

impl Session {
    /// With no task, the request is an Interrupt.
    pub(super) fn request_stop(&mut self, task: Option<&TaskId>, source: Source, at: Time) {
        match task {
            Some(task) => {
                self.roster.entry(task, at).request_stop(source, at);
                self.roster.rouse_owners(task, at);
            }
            None => self.interrupted_at = Some(at),
        }
    }

    /// The times of the Stops and the Interrupt that have not failed.
    fn requests(&self) -> impl Iterator<Item = Time> {
        let stops = self.roster.of(Group::StopAsked).filter_map(|task| task.stop.asked_at());
        stops.chain(self.interrupted_at)
    }

    pub(super) fn latest_request(&self) -> Option<Time> {
        self.requests().max()
    }

    /// A Stop wakes the model, and the rest after that turn is no news to the person who clicked.
    pub(super) fn person_caused_rest(&self) -> bool {
        let (Some(asked), Some(work)) = (self.latest_request(), self.work) else { return false };
        if self.quiet_since > asked.max(self.stop_told_at) + AFTERMATH_OF_STOP {
            return false;
        }
        // A task that held nothing did not keep the session from resting, so its Stop must explain the whole work.
        let holders = self.roster.of(Group::StopAsked).filter(|task| !task.is_ignored());
        let released_at = holders.filter_map(|task| task.stop.asked_at()).chain(self.interrupted_at).max();
        let since = released_at.filter(|at| *at >= work.since).unwrap_or(asked.min(work.since));
        let was_typed_in = self.turns.typed_until.is_some_and(|until| until >= since);
        !was_typed_in
            && !self.roster.all().any(|task| self.moved_by_itself(task, since, asked))
            && !self.model_answered_other_work(since, asked)
    }

    /// Whether a task started, or ran to its end, after `since` and through no Stop.
    fn moved_by_itself(&self, task: &Task, since: Time, asked: Time) -> bool {
        let started = task.running_since > Some(since) && task.evidence != Evidence::Activity;
        let has_a_later_notice = task.notice.is_some_and(|(at, how)| match how {
            Ending::Stopped => false,
            // An agent may report a task that it killed as failed.
            Ending::Failed if self.interrupted_at == Some(asked) => at > asked + LONG_WAIT,
            _ => at > since,
        });
        // The notice of a task that is known by its process is filed under an id that never ran.
        let ended = match task.evidence {
            Evidence::ProcessTable => {
                has_a_later_notice || (task.notice.is_none() && task.gone_at > Some(since))
            }
            _ => has_a_later_notice && task.running_since.is_some(),
        };
        (started || ended) && !is_touched_by_a_stop(task, asked)
    }

    /// Whether a turn that ended after `since` had a cause other than the person's requests.
    fn model_answered_other_work(&self, since: Time, asked: Time) -> bool {
        // An Interrupt puts an end to its turn, whatever had begun that.
        let is_over = |turn: &&TurnSpan| {
            turn.ended_at < since || (!turn.completed && self.interrupted_at.is_some_and(|at| turn.spans(at)))
        };
        let over_at = self.turns.recent.iter().filter(is_over).map(|turn| turn.ended_at).max();
        let Some(next_turn) = self.turns.recent.iter().find(|turn| Some(turn.ended_at) > over_at) else {
            return false;
        };
        let wakes: Vec<_> = self.turns.wakes.iter().filter(|(_, at)| Some(*at) > over_at).collect();
        if wakes.iter().any(|(task, _)| self.is_news_of_other_work(task, asked)) {
            return true;
        }
        let has_a_known_cause = wakes.iter().any(|(_, at)| *at <= next_turn.ended_at)
            || self.requests().any(|at| (at..=at + AFTERMATH_OF_STOP).contains(&next_turn.began_at));
        next_turn.began_at <= since && !has_a_known_cause
    }

    fn is_news_of_other_work(&self, id: &TaskId, asked: Time) -> bool {
        let Some(task) = self.roster.get(&self.roster.row_for(id)) else { return false };
        let was_killed_by_the_interrupt =
            task.notice.zip(self.interrupted_at).is_some_and(|((at, how), asked)| {
                how == Ending::Failed && (asked..=asked + LONG_WAIT).contains(&at)
            });
        task.has_started()
            && !task.wakes_silently()
            && !task.was_cut_short()
            && !was_killed_by_the_interrupt
            && !is_touched_by_a_stop(task, asked)
    }

    /// However late a stopped task goes, a turn that has ended since its Stop keeps its verdict.
    pub(super) fn was_stopped_before_the_last_turn_ended(&self, task: &Task) -> bool {
        let asked_and_turn = task.stop.asked_at().zip(self.turns.last.as_ref());
        asked_and_turn.is_some_and(|(asked, last)| asked < last.ended_at)
    }
}

/// It was stopped, or is a finished subagent that ran again to hear of a Stop.
fn is_touched_by_a_stop(task: &Task, asked: Time) -> bool {
    task.stop.asked_at().is_some() || task.roused_at.is_some_and(|at| asked <= at + AFTERMATH_OF_STOP)
}
