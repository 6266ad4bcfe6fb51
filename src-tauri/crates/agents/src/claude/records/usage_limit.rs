//! At a usage limit the agent can wait, and continue by itself once the limit has reset.

use std::time::Duration;

use trueidle_lifecycle::{
    Ending, Event, PersonEvent, Schedule, ScheduleOwner, TaskEvent, TaskFacts, TaskId, TaskKind,
    Time,
};

const ID_PREFIX: &str = "limit-";
/// Claude Code continues a minute or so after the reset, and later if the machine sleeps.
const GIVEN_UP_AFTER: Duration = Duration::from_secs(600);

#[derive(Debug, Default)]
pub struct UsageLimit {
    pub resets_at: Option<Time>,
    wait: Option<TaskId>,
}

pub fn is_wait(task: &TaskId) -> bool {
    task.as_str().starts_with(ID_PREFIX)
}

impl UsageLimit {
    /// Only the agent's own announcement tells of the wait, and of its cancellation.
    pub fn announced(&mut self, text: &str, at: Time) -> Vec<Event> {
        if let Some(task) = self
            .wait
            .take_if(|_| text.starts_with("Automatic continue"))
        {
            return vec![
                Event::Person(PersonEvent::StopRequested(task.clone())),
                Event::Task(TaskEvent::Ended {
                    task,
                    how: Ending::Stopped,
                }),
            ];
        }
        let is_set = text.starts_with("Usage limit reached")
            && text.contains("set to continue automatically");
        let Some(due) = self.resets_at.filter(|_| is_set) else {
            return Vec::new();
        };
        let earlier = self.end_wait();
        let id = self
            .wait
            .insert(format!("{ID_PREFIX}{:x}", at.as_millis()).into())
            .clone();
        let schedule = Schedule {
            label: Some("When the usage limit resets".into()),
            owner: ScheduleOwner::Agent,
            next_at: Some(due),
            expires_at: Some(due.max(at) + GIVEN_UP_AFTER),
            ..Schedule::default()
        };
        let facts = TaskFacts {
            description: Some("Continue after the usage limit".into()),
            started_at: Some(at),
            schedule: Some(schedule),
            ..TaskFacts::new(id, TaskKind::Schedule)
        };
        earlier
            .into_iter()
            .chain([Event::Task(TaskEvent::Started(facts))])
            .collect()
    }

    pub fn end_wait(&mut self) -> Option<Event> {
        Some(Event::Task(TaskEvent::Ended {
            task: self.wait.take()?,
            how: Ending::Completed,
        }))
    }
}

/// The words for one of a plan's windows, from the agent's name for it.
pub fn name_of_window(kind: &str) -> String {
    kind.replace("five_hour", "5 hours")
        .replace("seven_day", "7 days")
        .replace('_', " ")
}
