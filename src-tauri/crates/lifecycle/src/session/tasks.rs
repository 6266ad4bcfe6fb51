//! How changes to the roster bear on the coming rest.

use super::{Session, Work};
use crate::{AlertKind, Ending, Event, Probe, Source, Task, TaskId, TaskKind, Time};

impl Session {
    pub(super) fn change_roster(&mut self, event: Event, source: Source, at: Time) {
        let vanished_before = self.vanished_count();
        match event {
            Event::TaskStarted(facts) => self.roster.start(facts, at),
            Event::TasksListed(level) => self.roster.replace(level, at, source == Source::Stream),
            Event::SchedulesListed(level) => self.roster.replace_schedules(level, at),
            Event::RuleChanged { task, applies } => self.roster.entry(&task, at).under_rule = applies,
            Event::TaskResumed(task) => self.roster.resume(&task, at),
            Event::TaskEnded { task, how } => self.end_task(&task, how, at, source),
            Event::ScheduleFired { task, prompt, wakeup } => {
                if let Some(fired) = self.roster.fire(task.as_ref(), prompt.as_deref(), wakeup, at) {
                    self.work.get_or_insert(Work::since(at));
                    self.note_waker(&fired);
                }
            }
            Event::WakeupsCancelled => self.roster.cancel_wakeups(at),
            Event::LeaderProbed { task, found } => self.roster.probed(&task, found, at),
            Event::ProcessExited(process) => self.roster.process_exited(process, at),
            Event::StopFinished { task, survivors, error } => {
                if error.is_none() {
                    self.roster.probed(&task, Probe::Absent, at);
                }
                let task = self.roster.entry(&task, at);
                (task.stopping, task.survivors, task.stop_error) = (false, survivors, error);
            }
            Event::IgnoreChanged { task, ignored } => {
                let task = self.roster.entry(&task, at);
                let released = ignored && task.holds();
                task.marked = ignored;
                if released {
                    self.revise_verdict(None);
                }
            }
            _ => {}
        }
        // A task that goes without a word from its agent was stopped by the person.
        if self.vanished_count() > vanished_before {
            self.revise_verdict(None);
        }
        if let Some(task) = self.roster.holding().next() {
            self.stream.proved_idle = false;
            self.work.get_or_insert(Work::since(task.started_at())).had_news = true;
        }
    }

    pub(super) fn note_waker(&mut self, task: &TaskId) {
        let beats = |task: &Task| {
            task.is_ignored() && matches!(task.facts.kind, TaskKind::Monitor | TaskKind::Schedule)
        };
        let is_beat = self.roster.get(task).is_some_and(beats);
        // A stream's turn has begun, or is over, by the time that the record says what woke it.
        if !self.stream.turns {
            self.work.get_or_insert(Work::since(self.quiet_since));
        }
        if let Some(work) = &mut self.work {
            (work.had_beat, work.had_news) = (work.had_beat || is_beat, work.had_news || !is_beat);
        }
    }

    fn vanished_count(&self) -> usize {
        self.roster
            .all()
            .filter(|task| !task.is_ignored() && task.gone_at.is_some() && task.notice.is_none())
            .count()
    }

    fn end_task(&mut self, id: &TaskId, how: Ending, at: Time, source: Source) {
        let is_news = self.roster.get(id).is_some_and(|task| {
            task.running_since.is_some() && task.notice.is_none() && !task.is_ignored() && !task.is_schedule()
        });
        self.roster.end(id, how, at, source == Source::Stream);
        if let Some(last) = self.turns.last.as_ref().filter(|last| is_news && last.ended_at <= at) {
            let verdict = if last.failed { AlertKind::Failed } else { AlertKind::Done };
            self.revise_verdict((how != Ending::Stopped).then_some(verdict));
        }
    }
}
