//! A rest, as the history keeps it. Stored files and scripts rely on this JSON: add to it, and rename nothing.

use serde::{Deserialize, Serialize};

use crate::{AgentId, Ending, Profile, SessionId, SessionKey, TaskId, TaskKind, Time};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Finished {
    pub at: Time,
    pub kind: RestKind,
    pub session: SessionId,
    pub agent: AgentId,
    pub label: String,
    pub machine: Option<String>,
    pub cwd: Option<String>,
    /// What its alert said, or else a short form of the reply.
    pub text: Option<String>,
    pub unseen: bool,
    /// Those that failed or were stopped.
    pub tasks: Vec<EndedTask>,
    pub key: SessionKey,
    pub title: Option<String>,
    pub branch: Option<String>,
    /// The model's last words, whole.
    pub reply: Option<String>,
    /// Its reply to the person's own prompt, if a wake led to a later one.
    pub prompt_reply: Option<String>,
    /// A shell command that picks the conversation up again.
    pub resume: Option<String>,
    pub work_started_at: Time,
    pub duration_seconds: u64,
    /// With `key`, it names the rest alike in every process.
    pub cause_at: Time,
    /// It followed a wake from a monitor or cron that is not waited for.
    pub routine: bool,
    #[serde(skip)]
    pub profile: Profile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum RestKind {
    Done,
    Failed,
    Unfinished,
    Stalled,
    /// The person cut it short.
    Stopped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct EndedTask {
    pub id: TaskId,
    /// Its command, if it had no description.
    pub description: String,
    pub outcome: Ending,
    pub kind: TaskKind,
    pub started_at: Time,
    pub ended_at: Option<Time>,
    /// The end of a failed task's.
    pub output: Option<String>,
}
