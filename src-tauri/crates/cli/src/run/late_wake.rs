//! A task has ended, and no turn has followed. While a resume is due for it, that is a row of the
//! session, so that watchers do not take the wait for a rest and the person can cut it short.

use std::time::Duration;

use trueidle_engine::{Recorder, now};
use trueidle_lifecycle::{
    Ending, Event, Schedule, ScheduleOwner, Session, SessionState, Task, TaskEvent, TaskFacts,
    TaskId, TaskKind, Time,
};

/// A wake that has not come after this long never will.
const STALL: Duration = Duration::from_secs(60);
/// Most wakes come sooner than this, and no watcher decides on a rest so soon.
const USUAL_WAKE: Duration = Duration::from_millis(300);

#[derive(Default)]
pub struct LateWake {
    /// With when it was last recorded.
    row: Option<(TaskId, Time)>,
}

#[derive(PartialEq)]
pub enum Wake {
    /// None is owed, or other work still runs.
    NotLate,
    MayStillCome,
    GivenUp,
}

impl LateWake {
    pub fn review(&mut self, recorder: &Recorder, may_resume: bool) -> Wake {
        let Some(Some(since)) = recorder.inspect(|session| self.owed_since(session)) else {
            self.remove_row(recorder);
            return Wake::NotLate;
        };
        let is_released = |session: &Session| {
            session
                .tasks()
                .any(|task| self.is_row(task) && task.is_ignored())
        };
        if now().since(since) >= STALL || recorder.inspect(is_released) == Some(true) {
            return Wake::GivenUp;
        }
        if !may_resume {
            self.remove_row(recorder);
        } else if now().since(since) >= USUAL_WAKE {
            self.show_row(recorder, since + STALL);
        }
        Wake::MayStillCome
    }

    pub fn remove_row(&mut self, recorder: &Recorder) {
        if let Some((task, _)) = self.row.take() {
            recorder.record(Event::Task(TaskEvent::Ended {
                task,
                how: Ending::Completed,
            }));
        }
    }

    pub fn is_row(&self, task: &Task) -> bool {
        self.row
            .as_ref()
            .is_some_and(|(id, _)| *id == task.facts.id)
    }

    fn owed_since(&self, session: &Session) -> Option<Time> {
        let since = session.unread_results().filter_map(Task::ended_at).max()?;
        let is_quiet = matches!(
            session.state(),
            SessionState::Idle | SessionState::Scheduled
        );
        (is_quiet
            && session
                .tasks()
                .all(|task| task.is_ignored() || self.is_row(task)))
        .then_some(since)
    }

    /// The row is recorded again halfway, or watchers would call the session stalled just as it is
    /// resumed.
    fn show_row(&mut self, recorder: &Recorder, due: Time) {
        let id = match &self.row {
            Some((_, at)) if now().since(*at) < STALL / 2 => return,
            Some((id, _)) => id.clone(),
            None => format!("resume-{}", now().as_millis()).into(),
        };
        let schedule = Schedule {
            next_at: Some(due),
            owner: ScheduleOwner::TrueIdle,
            ..Schedule::default()
        };
        recorder.record(Event::Task(TaskEvent::Started(TaskFacts {
            description: Some("Resume, unless the agent wakes".into()),
            schedule: Some(schedule),
            ..TaskFacts::new(id.clone(), TaskKind::Schedule)
        })));
        self.row = Some((id, now()));
    }
}
