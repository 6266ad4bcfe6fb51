//! The shapes that are promised to scripts and stored in files: add to them, and rename nothing.
//! The small values inside them, such as a session's state, are in the reducer's `outcomes.rs` and
//! `facts.rs`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use trueidle_lifecycle::{
    AgentId, AlertKind, Doing, Ending, Firing, PlanWindow, Profile, Question, Rest, RestKind,
    SessionId, SessionKey, SessionState, TaskId, TaskKind, Time,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(tag = "type", rename = "snapshot")]
pub struct Snapshot {
    pub version: u32,
    pub at: Time,
    pub sessions: Vec<SessionView>,
    /// What could not be read or watched, as sentences.
    pub problems: Vec<String>,
    pub notifications_paused: bool,
    /// How often each row, field or status was met that this version does not know.
    #[serde(default)]
    pub unrecognised: BTreeMap<String, u32>,
    /// Sessions that are no longer listed and whose last rest is unseen, newest first.
    #[serde(default)]
    pub ended: Vec<Finished>,
    /// How many more of those the history holds.
    #[serde(default)]
    pub more_ended: usize,
    /// The other machines, in the order of the settings.
    #[serde(default)]
    pub machines: Vec<MachineView>,
    /// Of each agent on this machine that reports them.
    #[serde(default)]
    #[cfg_attr(feature = "typescript", ts(skip))]
    pub plan_limits: BTreeMap<AgentId, Vec<PlanWindow>>,
    /// This TrueIdle holds off the computer's sleep.
    #[serde(default)]
    pub keeping_awake: bool,
    /// The sessions that have passed their budget, until an engine has begun to act on that.
    #[serde(skip)]
    pub budgets_to_enforce: Vec<SessionKey>,
    /// An agent runs here whose sessions cannot be listed. One of the problems names it.
    #[serde(skip)]
    pub has_an_unfollowed_agent: bool,
    /// When the person last attended to each session, listed or not.
    #[serde(skip)]
    pub attended: BTreeMap<SessionKey, Time>,
    /// The latest sessions to end with work unfinished, whether or not that alerted.
    #[serde(skip)]
    pub left_unfinished: Vec<SessionKey>,
    /// The latest to end on a failed turn of which no alert told.
    #[serde(skip)]
    pub ended_failed: Vec<SessionKey>,
}

impl Snapshot {
    pub fn new(at: Time, sessions: Vec<SessionView>, problems: Vec<String>) -> Self {
        Self {
            version: 1,
            at,
            sessions,
            problems,
            notifications_paused: false,
            unrecognised: BTreeMap::new(),
            ended: Vec::new(),
            more_ended: 0,
            machines: Vec::new(),
            plan_limits: BTreeMap::new(),
            keeping_awake: false,
            budgets_to_enforce: Vec::new(),
            has_an_unfollowed_agent: false,
            attended: BTreeMap::new(),
            left_unfinished: Vec::new(),
            ended_failed: Vec::new(),
        }
    }

    /// A ticking clock is not a change, and nor is a count of what was not recognised.
    pub fn differs_from(&self, other: &Self) -> bool {
        self.sessions != other.sessions
            || (&self.ended, self.more_ended) != (&other.ended, other.more_ended)
            || self.machines != other.machines
            || self.plan_limits != other.plan_limits
            || self.keeping_awake != other.keeping_awake
            || self.budgets_to_enforce != other.budgets_to_enforce
            || self.attended != other.attended
            || self.problems != other.problems
            || self.notifications_paused != other.notifications_paused
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct MachineView {
    /// As it was added.
    pub host: String,
    pub state: MachineState,
    pub disconnected_since: Option<Time>,
    /// Why it is disconnected, with the remedy if there is one.
    pub cause: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum MachineState {
    /// For the first time. Its sessions are not listed yet.
    Connecting,
    Connected,
    Disconnected,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct SessionView {
    pub id: SessionId,
    pub agent: AgentId,
    pub pid: Option<u32>,
    pub cwd: Option<String>,
    pub title: Option<String>,
    pub state: SessionState,
    /// The model is at work.
    pub turn_running: bool,
    /// A turn, an owed wake, a question or a task holds the session from true idle.
    pub busy: bool,
    pub tasks: Vec<TaskView>,
    pub key: SessionKey,
    /// What to call it. No other listed session has the same, in any letter case.
    #[serde(default)]
    pub label: String,
    pub branch: Option<String>,
    /// `None` for this one.
    pub machine: Option<String>,
    /// The session's machine has not been heard from since then, so its tasks are those that were
    /// last known.
    pub disconnected_since: Option<Time>,
    /// `disconnected_since` on the person's clock.
    #[serde(skip)]
    pub disconnected_at_words: Option<String>,
    #[serde(default)]
    pub section: Section,
    /// The history holds a rest of its that the person has not seen.
    #[serde(default)]
    pub unseen: bool,
    /// Since when it has needed the person, or its rest has been unseen.
    pub waiting_since: Option<Time>,
    /// The call that its running turn waits for.
    pub doing: Option<Doing>,
    pub turn_started_at: Option<Time>,
    pub question: Option<Question>,
    /// How it came to rest, unless the person caused that or it is at work again.
    pub last_rest: Option<Rest>,
    /// Between turns: what it last said, and which of its tasks came to a bad end.
    pub last_reply: Option<String>,
    pub setbacks: Vec<EndedTaskView>,
    /// The reply to the person's own prompt, if a wake has led to a later turn.
    pub prompt_reply: Option<String>,
    pub resettable: bool,
    /// A turn runs, and its agent can be asked to end it.
    #[serde(default)]
    pub interruptible: bool,
    /// The session's process serves other sessions too, so Reset ends its work and leaves the
    /// process.
    #[serde(default)]
    pub shared_host: bool,
    /// A Reset would end the connection of the editor or program that has started its process.
    #[serde(default)]
    pub run_by_a_program: bool,
    /// Not busy, and for long enough to be sure of it.
    pub at_rest: bool,
    /// A turn has ended in this process.
    pub has_worked: bool,
    /// Of its conversation, with the subagents.
    #[serde(default)]
    pub usage: UsageView,
    /// What the alert said, from when it passed its budget until the person types again.
    pub over_budget: Option<String>,
    #[serde(skip)]
    pub has_helper: bool,
    /// The session's process cannot be probed, and it has been silent for too long.
    #[serde(skip)]
    pub is_lost: bool,
    #[serde(skip)]
    pub profile: Profile,
}

impl SessionView {
    /// The running tasks that it waits for.
    pub fn waited_for(&self) -> usize {
        self.tasks
            .iter()
            .filter(|task| !task.ignored && task.kind != TaskKind::Schedule)
            .count()
    }
}

/// The four counts do not overlap. What is not known is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct UsageView {
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cache_read_tokens: Option<u64>,
    pub cache_write_tokens: Option<u64>,
    /// The agent's own estimate.
    pub cost_usd: Option<f64>,
}

/// The parts of the list, from the top.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Section {
    /// The session has a question, or a reply behind work that looks endless.
    NeedsYou,
    Running,
    /// The session has come to rest, and the person has not seen that.
    Finished,
    #[default]
    Idle,
}

/// A task that failed or was stopped, as a session's row lists it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct EndedTaskView {
    pub name: String,
    pub how: Ending,
    #[serde(skip)]
    pub id: TaskId,
    #[serde(skip)]
    pub kind: TaskKind,
    #[serde(skip)]
    pub started_at: Time,
    #[serde(skip)]
    pub ended_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct TaskView {
    pub id: TaskId,
    pub kind: TaskKind,
    pub description: Option<String>,
    pub command: Option<String>,
    pub started_at: Time,
    pub state: TaskState,
    pub parent: Option<TaskId>,
    pub stoppable: bool,
    pub ignored: bool,
    pub orphaned: bool,
    /// A process that outlived its task. It holds nothing, and only its own Stop ends it.
    pub leftover: bool,
    /// A durable schedule that another conversation made. It holds nothing.
    #[serde(default)]
    pub inherited: bool,
    /// A schedule that is kept in the project's file. Only its own Stop deletes it.
    #[serde(default)]
    pub durable: bool,
    pub ignored_by_rule: bool,
    /// The same command was stopped earlier in this session.
    pub restarted: bool,
    /// The limit that it has passed.
    pub runaway: Option<String>,
    pub why_not_stoppable: Option<String>,
    /// Installing the plugin, or its latest version, would give it a Stop.
    #[serde(default)]
    pub needs_plugin: bool,
    /// Why the last Stop failed.
    pub stop_error: Option<String>,
    /// A schedule in words.
    pub schedule: Option<String>,
    pub next_fire_at: Option<Time>,
    /// How often it has woken the model.
    pub wakes: u32,
    pub last_tool: Option<String>,
    pub tool_calls: Option<u32>,
    /// A subagent's latest call.
    pub doing: Option<Doing>,
    /// The TCP ports that it listened on when it was last looked at.
    #[serde(default)]
    pub ports: Vec<u16>,
    /// What it prints is kept in a file.
    #[serde(default)]
    pub has_output: bool,
    /// A schedule's.
    pub prompt: Option<String>,
    pub last_firing: Option<Firing>,
    /// A subagent's own calls, or else the turns that it woke.
    #[serde(default)]
    pub usage: UsageView,
    /// Of one core.
    pub cpu_percent: Option<u32>,
    pub memory_bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum TaskState {
    Running,
    Stopping,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename = "alert")]
pub struct Alert {
    pub kind: AlertKind,
    pub at: Time,
    pub session: SessionId,
    pub text: Option<String>,
    pub key: SessionKey,
    pub cwd: Option<String>,
    pub title: Option<String>,
    pub work_started_at: Option<Time>,
    /// The time of the record behind it. With `key` and `kind`, it names the alert alike in every
    /// process.
    pub cause_at: Time,
    #[serde(default)]
    pub label: String,
    pub machine: Option<String>,
    /// The session and what has happened, on one line.
    #[serde(default)]
    pub headline: String,
    /// For `waiting` after a reply: the tasks that hold the session.
    #[serde(default)]
    pub held_by: Vec<TaskId>,
    /// For `runaway`: the task's id and name, and whether it has a Stop.
    pub task: Option<TaskId>,
    pub task_name: Option<String>,
    #[serde(default)]
    pub task_stoppable: bool,
}

/// An entry of the history.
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
    /// The tasks that failed or were stopped.
    pub tasks: Vec<EndedTask>,
    pub key: SessionKey,
    pub title: Option<String>,
    pub branch: Option<String>,
    /// The model's last words, whole.
    pub reply: Option<String>,
    /// The reply to the person's own prompt, if a wake led to a later one.
    pub prompt_reply: Option<String>,
    /// A shell command that picks the conversation up again.
    pub resume: Option<String>,
    pub work_started_at: Time,
    pub duration_seconds: u64,
    /// With `key`, it names the rest alike in every process.
    pub cause_at: Time,
    /// The work followed a wake from a monitor or cron that is not waited for.
    pub routine: bool,
    /// What was used since the entry before it.
    #[serde(default)]
    pub usage: UsageView,
    /// The part of that which no typed turn used.
    #[serde(default)]
    pub background_usage: UsageView,
    #[serde(default)]
    pub costliest_tasks: Vec<CostlyTask>,
    #[serde(skip)]
    pub profile: Profile,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct EndedTask {
    pub id: TaskId,
    /// The task's description, or its command if it had none.
    pub description: String,
    pub outcome: Ending,
    pub kind: TaskKind,
    pub started_at: Time,
    pub ended_at: Option<Time>,
    /// The end of a failed task's.
    pub output: Option<String>,
    #[serde(default)]
    pub usage: UsageView,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct CostlyTask {
    pub id: TaskId,
    pub description: String,
    pub kind: TaskKind,
    /// Its part of the entry's.
    pub usage: UsageView,
}

/// Why a session stands as it does. Nothing in it is private. The fields are promised, and their
/// sentences are not.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Explanation {
    /// The agent, its version and the session's ids.
    pub subject: String,
    /// What keeps the session from true idle, and which of its tasks do not.
    pub holds: Vec<String>,
    pub waits_for: Vec<String>,
    /// Why its last alert fell due, or why none did.
    pub decision: String,
    /// Whether the last alert was shown, and why not. `None` if there has been none.
    pub delivery: Option<String>,
}
