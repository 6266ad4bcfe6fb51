//! Qwen's small files, which it writes at once while its transcript lags.

use serde::Deserialize;
use serde_json::value::RawValue;
use trueidle_lifecycle::{Schedule, ScheduleOwner, SessionId, TaskFacts, TaskId, TaskKind, Time};

use crate::json::{Text, epoch_time, kept, part};
use crate::recorded_process::RecordedProcess;

/// An entry of the registry. It also holds a token that opens the session's inbox, which must never
/// be read.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Registration {
    pub schema_version: u32,
    pub pid: u32,
    /// `<boot id>:<ticks>`, on Linux.
    proc_start: Option<String>,
    /// The inode of its pid namespace, on Linux.
    pid_ns: Option<u64>,
    pub session_id: SessionId,
    pub cwd: String,
    pub started_at: f64,
    pub qwen_version: Option<String>,
    pub kind: Option<String>,
}

impl Registration {
    pub fn writer(&self) -> RecordedProcess<'_> {
        let boot_and_ticks = self
            .proc_start
            .as_deref()
            .and_then(|start| start.rsplit_once(':'));
        RecordedProcess {
            pid: self.pid,
            ticks: boot_and_ticks.and_then(|(_, ticks)| ticks.parse().ok()),
            boot: boot_and_ticks.map(|(boot, _)| boot),
            namespace: self.pid_ns,
            started: Time::default()..=epoch_time(self.started_at),
            program: Some("qwen"),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ShellStatus<'a> {
    pub id: TaskId,
    pub status: String,
    #[serde(borrow)]
    pub command: Option<Text<'a>>,
    pub pid: Option<u32>,
    pub start_time: Time,
    pub updated_at: Time,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SubagentStatus<'a> {
    pub agent_id: TaskId,
    pub status: String,
    #[serde(borrow)]
    pub description: Option<Text<'a>>,
    pub parent_agent_id: Option<TaskId>,
    pub created_at: Time,
    pub last_updated_at: Time,
    #[serde(default)]
    pub is_backgrounded: bool,
}

#[derive(Deserialize)]
pub struct CronsLock {
    pub pid: u32,
}

pub fn cron_entries(file: &str) -> serde_json::Result<Vec<&RawValue>> {
    serde_json::from_str(file.trim_start_matches('\u{feff}'))
}

/// Each with the conversation that it is bound to, if any. An entry that lacks what a cron needs is
/// passed over.
pub fn durable_crons(file: &str) -> serde_json::Result<Vec<(TaskFacts, Option<SessionId>)>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Entry<'a> {
        id: TaskId,
        cron: String,
        #[serde(borrow)]
        prompt: Option<Text<'a>>,
        created_at: f64,
        #[serde(default)]
        recurring: bool,
        enabled: Option<bool>,
        session_id: Option<SessionId>,
    }
    let cron = |entry: Entry| {
        let schedule = Schedule {
            owner: ScheduleOwner::Project,
            ..cron(entry.cron, kept(&entry.prompt), entry.recurring)
        };
        (
            scheduled(entry.id, schedule, epoch_time(entry.created_at)),
            entry.session_id,
        )
    };
    let entries = cron_entries(file)?.into_iter().filter_map(part::<Entry>);
    Ok(entries
        .filter(|entry| entry.enabled != Some(false))
        .map(cron)
        .collect())
}

pub fn cron(expression: String, prompt: Option<String>, recurring: bool) -> Schedule {
    Schedule {
        label: Some(expression.clone()),
        cron: Some(expression),
        prompt,
        recurring,
        ..Schedule::default()
    }
}

pub fn scheduled(id: TaskId, schedule: Schedule, at: Time) -> TaskFacts {
    TaskFacts {
        description: schedule.prompt.clone(),
        started_at: Some(at),
        schedule: Some(schedule),
        ..TaskFacts::new(id, TaskKind::Schedule)
    }
}
