//! The attachments in which a transcript restates its live work, as after `/compact` or `/clear`.

use serde::Deserialize;
use trueidle_lifecycle::{Ending, Event, Schedule, TaskEvent, TaskFacts, TaskKind};

use super::tools::{cron_expiry, task_kind, wakeup_at};
use crate::json::{Text, epoch_time, kept};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Attachment<'a> {
    r#type: &'a str,
    task_id: Option<String>,
    task_type: String,
    status: String,
    #[serde(borrow)]
    description: Option<Text<'a>>,
    output_file_path: Option<String>,
    shell: Option<Shell<'a>>,
    tasks: Vec<CarriedCron<'a>>,
    other_armed: Vec<CarriedCron<'a>>,
    ended: Vec<String>,
    wakeup: Option<CarriedWakeup<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CarriedWakeup<'a> {
    #[serde(borrow)]
    prompt: Option<Text<'a>>,
    reason: Option<Text<'a>>,
    scheduled_for: Option<f64>,
}

#[derive(Deserialize)]
struct Shell<'a> {
    #[serde(borrow)]
    command: Option<Text<'a>>,
    kind: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CarriedCron<'a> {
    id: String,
    cron: Option<String>,
    #[serde(borrow)]
    prompt: Option<Text<'a>>,
    created_at: f64,
    #[serde(default)]
    recurring: bool,
    max_age_ms: Option<u64>,
    kind: Option<String>,
}

impl Attachment<'_> {
    pub fn events(self) -> Vec<Event> {
        if self.r#type == "session_cron_carry" {
            return self.carried_schedules();
        }
        let Some(id) = self
            .task_id
            .filter(|_| self.r#type == "task_status" && self.status == "running")
        else {
            return Vec::new();
        };
        let is_monitor = self
            .shell
            .as_ref()
            .is_some_and(|shell| shell.kind.as_deref() == Some("monitor"));
        vec![Event::Task(TaskEvent::Started(TaskFacts {
            description: kept(&self.description),
            command: self.shell.and_then(|shell| kept(&shell.command)),
            output: self.output_file_path,
            ..TaskFacts::new(
                id,
                if is_monitor {
                    TaskKind::Monitor
                } else {
                    task_kind(&self.task_type)
                },
            )
        }))]
    }

    fn carried_schedules(self) -> Vec<Event> {
        // A carried wake-up has an id of its own, and its tool call already made the row.
        let is_a_wakeup = |cron: &CarriedCron| cron.kind.as_deref() == Some("loop");
        let mut events = Vec::new();
        for cron in self.tasks.iter().filter(|cron| !is_a_wakeup(cron)) {
            events.push(Event::Task(TaskEvent::Started(cron.facts())));
        }
        // These were made in an earlier conversation, and a resume does not bring them back.
        for cron in self.other_armed.iter().filter(|cron| !is_a_wakeup(cron)) {
            events.push(Event::Task(TaskEvent::Found(cron.facts())));
        }
        for id in self.ended {
            events.push(Event::Task(TaskEvent::Ended {
                task: id.into(),
                how: Ending::Stopped,
            }));
        }
        // A carry without the wake-up is the only record that Esc has cancelled it.
        if self.wakeup.is_none() && !self.tasks.iter().chain(&self.other_armed).any(is_a_wakeup) {
            events.push(Event::Task(TaskEvent::WakeupsCancelled));
        }
        events.extend(self.wakeup.as_ref().and_then(CarriedWakeup::started));
        events
    }
}

impl CarriedWakeup<'_> {
    fn started(&self) -> Option<Event> {
        let due = epoch_time(self.scheduled_for?);
        Some(Event::Task(TaskEvent::Started(TaskFacts {
            description: kept(&self.reason).or_else(|| kept(&self.prompt)),
            schedule: Some(wakeup_at(due, kept(&self.prompt))),
            ..TaskFacts::new(format!("wakeup-{:x}", due.as_millis()), TaskKind::Schedule)
        })))
    }
}

impl CarriedCron<'_> {
    fn facts(&self) -> TaskFacts {
        let created_at = epoch_time(self.created_at);
        let schedule = Schedule {
            label: self.cron.clone(),
            cron: self.cron.clone(),
            prompt: kept(&self.prompt),
            recurring: self.recurring,
            expires_at: cron_expiry(self.recurring, created_at, self.max_age_ms),
            ..Schedule::default()
        };
        TaskFacts {
            description: kept(&self.prompt),
            started_at: Some(created_at),
            schedule: Some(schedule),
            ..TaskFacts::new(self.id.as_str(), TaskKind::Schedule)
        }
    }
}
