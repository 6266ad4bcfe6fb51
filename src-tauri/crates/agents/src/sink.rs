//! The one way into a session's state. It notes which events call for a look at the processes.

use trueidle_lifecycle::{
    CallEvent, Event, Identity, Lifecycle, Observation, PersonEvent, Probe, Reach, Session,
    SessionEvent, SessionId, SessionKey, Source, Task, TaskEvent, TaskId, Time, TurnEvent,
};
use trueidle_system::ProcessTable;

use crate::processes::ancestors;

/// How far the reading of one session has got.
#[derive(Debug, Default)]
pub struct Reading {
    /// What is read now was written before we looked, so its timers started when it was written.
    pub is_past: bool,
    /// A file holds more than the budget let through. The session's timers and probes wait.
    pub is_behind: bool,
    /// The session has been behind ever since it was found, so a view of it would mislead.
    pub is_unlisted: bool,
    pub nesting: Nesting,
    /// A task that may have an output file has ended, and the engine has yet to keep that output.
    pub process_task_ended: bool,
    pub(crate) news: SessionChanges,
}

/// How far the check has got of whether a session runs inside another.
#[derive(Debug, Default)]
pub enum Nesting {
    #[default]
    ProcessUnknown,
    /// The pids above the agent, noted as soon as it was found, since a short run may have exited
    /// by the end of the round.
    Unchecked {
        ancestors: Vec<u32>,
    },
    Checked,
}

/// What has happened in a session since its host last asked.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SessionChanges {
    pub tasks_changed: bool,
    pub call_closed: bool,
    /// A task or a turn has ended, and may have left processes behind.
    pub work_ended: bool,
}

pub struct Sink<'a> {
    pub now: Time,
    pub table: &'a dyn ProcessTable,
    pub(crate) key: &'a SessionKey,
    pub(crate) lifecycle: &'a mut Lifecycle,
    pub(crate) reading: &'a mut Reading,
    pub(crate) folders_changed: &'a mut bool,
    pub(crate) budget: u64,
}

impl Sink<'_> {
    pub fn apply(&mut self, observation: Observation) {
        self.note_news(&observation.event);
        let seen = if self.reading.is_past {
            observation.at.min(self.now)
        } else {
            self.now
        };
        self.lifecycle.apply(self.key, observation, seen);
    }

    pub fn apply_all(&mut self, observations: Vec<Observation>) {
        for observation in observations {
            self.apply(observation);
        }
    }

    /// Applies something that the agent wrote at `at`.
    pub fn record(&mut self, event: Event, at: Time) {
        self.apply(Observation {
            at,
            source: Source::Record,
            event,
        });
    }

    /// Applies something that we have just seen for ourselves.
    pub fn observe(&mut self, event: Event) {
        self.observe_at(event, self.now);
    }

    pub fn observe_at(&mut self, event: Event, at: Time) {
        self.apply(Observation {
            at,
            source: Source::Observer,
            event,
        });
    }

    /// Says who the session is, and which conversation it holds.
    pub fn identify(&mut self, identity: Identity, id: SessionId, cwd: Option<String>) {
        let at = identity.started_at;
        self.record(Event::Session(SessionEvent::Identified(identity)), at);
        self.record(
            Event::Session(SessionEvent::ConversationNamed { id, cwd }),
            at,
        );
    }

    fn note_news(&mut self, event: &Event) {
        let news = &mut self.reading.news;
        match event {
            Event::Task(TaskEvent::Started(_))
            | Event::Task(TaskEvent::Found(_))
            | Event::Task(TaskEvent::Described(_))
            | Event::Task(TaskEvent::Listed(_)) => {
                news.tasks_changed = true;
            }
            // A task's end notice can arrive before its process exits, so no exit event may follow.
            Event::Task(TaskEvent::Ended { task, .. })
            | Event::Person(PersonEvent::StopFinished { task, .. })
            | Event::Task(TaskEvent::LeaderProbed {
                task,
                found: Probe::Absent,
            }) => {
                // When one of two twins ends, the other may now be matched to a process. An end
                // that a probe has just found calls for no second probe.
                news.tasks_changed |= !matches!(event, Event::Task(TaskEvent::LeaderProbed { .. }));
                news.work_ended = true;
                // A task's start may be read only after its end.
                let may_have_a_process =
                    |task: &Task| task.facts.kind.has_process() || !task.has_started();
                self.reading.process_task_ended |= self.task(task).is_none_or(may_have_a_process);
            }
            // A task whose notice came first ends only now.
            Event::Task(TaskEvent::ProcessExited(_)) => {
                news.work_ended = true;
                self.reading.process_task_ended = true;
            }
            Event::Turn(TurnEvent::Ended(_))
            | Event::Turn(TurnEvent::ModelSpoke { closing: true, .. }) => {
                news.work_ended = true;
            }
            Event::Call(CallEvent::Closed { .. }) => news.call_closed = true,
            Event::Session(SessionEvent::Identified(identity)) => {
                if let Nesting::ProcessUnknown = self.reading.nesting
                    && let Reach::Local(agent) = identity.reach
                {
                    let ancestors = ancestors(self.table, agent.pid).skip(1).collect();
                    self.reading.nesting = Nesting::Unchecked { ancestors };
                }
            }
            _ => {}
        }
    }

    /// The most bytes that one read may take from a file.
    pub(crate) fn budget(&self) -> u64 {
        self.budget
    }

    /// For a file that is small by design, or will never be read again.
    pub fn lift_budget(&mut self) {
        self.budget = u64::MAX;
    }

    pub(crate) fn fall_behind(&mut self) {
        self.reading.is_behind = true;
    }

    /// Has the engine ask again which folders to watch.
    pub fn renew_watches(&mut self) {
        *self.folders_changed = true;
    }

    pub fn is_past(&self) -> bool {
        self.reading.is_past
    }

    pub fn is_behind(&self) -> bool {
        self.reading.is_behind
    }

    pub fn is_live(&self, task: &TaskId) -> bool {
        self.task(task).is_some_and(Task::is_live)
    }

    /// `None` for a task whose start the session has not heard of.
    pub fn started_at(&self, task: &TaskId) -> Option<Time> {
        self.task(task)
            .filter(|task| task.has_started())
            .map(Task::started_at)
    }

    pub fn task(&self, task: &TaskId) -> Option<&Task> {
        self.session()?.task(task)
    }

    pub fn session(&self) -> Option<&Session> {
        self.lifecycle.session(self.key)
    }
}
