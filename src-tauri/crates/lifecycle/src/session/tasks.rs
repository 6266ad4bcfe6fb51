//! How changes to the tasks bear on the coming rest.

use super::{Origin, Session, Work};
use crate::roster::Group;
use crate::{AlertKind, Ending, Source, Task, TaskFacts, TaskId, Time};

impl Session {
    /// Every event that can make a task hold the session, or let go of it, passes through here.
    pub(super) fn change_tasks(&mut self, change: impl FnOnce(&mut Self)) {
        let vanished_before = self.roster.of(Group::Vanished).len();
        let is_old_news =
            self.roster.of(Group::Stopping).any(|task| self.was_stopped_before_the_last_turn_ended(task));
        change(self);
        // A task that goes without a word from its agent was stopped by the person.
        if self.roster.of(Group::Vanished).len() > vanished_before && !is_old_news {
            self.revise_verdict(None);
        }
        if let Some(task) = self.roster.holding().next() {
            self.stream.withdraw_proof();
            self.work.get_or_insert(Work::since(task.started_at())).origin = Origin::Awaited;
        }
    }

    pub(super) fn end_task(&mut self, id: &TaskId, how: Ending, at: Time, source: Source) {
        let is_news = self.roster.get(id).is_some_and(|task| {
            // The model did not delete it, so the person did.
            let was_deleted = task.is_schedule() && task.holds() && source == Source::Observer;
            (task.is_awaited_work() || was_deleted)
                && task.notice.is_none()
                && !self.was_stopped_before_the_last_turn_ended(task)
        });
        self.roster.end(id, how, at, source);
        if let Some(last) = self.turns.last.as_ref().filter(|last| is_news && last.ended_at <= at) {
            let verdict = if last.failed { AlertKind::Failed } else { AlertKind::Done };
            self.revise_verdict((how != Ending::Stopped).then_some(verdict));
        }
    }

    pub(super) fn list_durable_schedules(&mut self, list: Vec<TaskFacts>, at: Time) {
        let is_missing = |task: &&Task| task.is_durable() && list.iter().all(|it| it.id != task.facts.id);
        let missing = self.roster.of(Group::LiveSchedule).filter(is_missing);
        let missing: Vec<_> = missing.map(|task| task.facts.id.clone()).collect();
        self.change_tasks(|it| {
            missing.iter().for_each(|id| it.end_task(id, Ending::Stopped, at, Source::Observer));
            list.into_iter().for_each(|facts| it.roster.list_durable(facts, at));
        });
    }

    pub(super) fn fire_schedule(
        &mut self,
        id: Option<&TaskId>,
        prompt: Option<&str>,
        wakeup: Option<bool>,
        at: Time,
    ) {
        if let Some(fired) = self.roster.fire(id, prompt, wakeup, at) {
            self.work.get_or_insert(Work::since(at));
            self.note_woken_by(&fired, at);
            self.fired = Some(fired);
        }
    }

    /// Sets or clears the mark "don't wait".
    pub(super) fn mark(&mut self, id: &TaskId, marked: bool, at: Time) {
        // A late start reads the mark after all that has happened since.
        let is_latest = self.turns.last.as_ref().is_none_or(|last| last.ended_at <= at);
        let lets_go = marked && is_latest && self.roster.get(id).is_some_and(Task::holds);
        self.roster.entry(id, at).marked = marked;
        if lets_go {
            self.revise_verdict(None);
            // Its next beat may come before the rest does, and must not pass for the end of awaited work.
            if let Some(work) = self.work.as_mut().filter(|_| self.turns.open.is_none()) {
                work.origin = Origin::Unknown;
            }
        }
    }
}
