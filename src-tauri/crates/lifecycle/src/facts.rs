//! What events carry: facts about sessions, calls and tasks, in no agent's own words.

use serde::{Deserialize, Serialize};

use crate::{AgentId, Process, TaskId, Time, command};

/// Where an event comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// Files that the agent writes. They lag, and are not in step with each other.
    Record,
    /// The agent's live output. It is prompt and in order, so it outranks the record.
    Stream,
    /// The process table, and what TrueIdle itself was asked to do.
    Observer,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Identity {
    pub agent: AgentId,
    pub pid: Option<u32>,
    pub started_at: Time,
    pub reach: Reach,
    /// No person sits in front of it, so every exit with work live is a loss.
    pub headless: bool,
    /// An editor has started the process, and talks to it over its input and output.
    pub serves_an_editor: bool,
    /// A spare worker, or a process whose work has moved elsewhere.
    pub hidden: bool,
    /// The session's process serves other sessions too, and so is never signalled.
    pub shared: bool,
    /// The agent itself can be asked to end its turn or a subagent.
    pub takes_requests: bool,
}

impl Identity {
    /// Whether nothing can end the session's turn: its process is shared, and listens nowhere that
    /// we can reach.
    pub fn is_out_of_reach(&self) -> bool {
        self.shared && !self.takes_requests
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NoPluginReason {
    /// A sentence, which follows the reason why a row has no Stop.
    pub reason: String,
    /// Installing the plugin, or its latest version, would give the session a helper.
    pub needs_plugin: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkout {
    /// `None` while its head is detached.
    pub branch: Option<String>,
    /// Git's name for it, if it is a linked worktree.
    pub worktree: Option<String>,
    /// The matching folder in the repository's main checkout.
    pub main_folder: String,
}

/// A tool call, in no agent's words.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Doing {
    pub verb: Verb,
    /// The command, path, pattern, address, subagent's job, question or tool.
    pub subject: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    Run,
    Edit,
    Read,
    Search,
    Fetch,
    Delegate,
    Ask,
    #[default]
    Use,
}

impl Doing {
    const LONGEST_SUBJECT: usize = 500;

    pub fn new(verb: Verb, subject: &str) -> Self {
        Self {
            verb,
            subject: subject.chars().take(Self::LONGEST_SUBJECT).collect(),
        }
    }

    /// What an alert says of a call that waits for the person. A command's arguments may hold a
    /// secret.
    pub(crate) fn as_question_in_an_alert(&self, is_a_guess: bool) -> String {
        let subject = &self.subject;
        // Several words may be a command, which an agent has filed under the access that it needs.
        let name = Some(subject.as_str())
            .filter(|name| !name.is_empty() && !name.contains(char::is_whitespace));
        let deed = match self.verb {
            Verb::Ask => return subject.clone(),
            Verb::Run => format!(
                "run {}",
                command::program_of(subject).unwrap_or("a command".into())
            ),
            Verb::Edit => format!("write {}", name.unwrap_or("a file")),
            Verb::Read => format!("read {}", name.unwrap_or("a file")),
            Verb::Search => "search".into(),
            Verb::Fetch => "fetch a page".into(),
            Verb::Delegate => "start a subagent".into(),
            Verb::Use => format!("use {}", name.unwrap_or("a tool")),
        };
        let needs = if is_a_guess { "May need" } else { "Needs" };
        format!("{needs} approval to {deed}.")
    }
}

/// How close we can get to a session's processes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    /// The agent is proved to be this process.
    Local(Process),
    /// Another pid namespace or machine. Its exit may never be seen.
    Foreign,
    /// Only its words are known, as in a saved file.
    #[default]
    Detached,
}

/// The agent's own summary of its state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// A turn, a subagent or a workflow runs.
    Busy,
    /// No turn, and a shell or monitor lives.
    Background,
    Idle,
    /// A permission request or question is open.
    Asking,
    /// A menu that the person opened. It holds wakes back.
    InDialog,
    /// A word that we do not know. It is never read as idle.
    Unknown,
    /// The agent says that it is busy, and would say so at rest too. Nor does it mark the ends of
    /// its turns.
    Masked,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Typed,
    Wake,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Completed,
    Failed(String),
    Interrupted,
    /// Bookkeeping with no model call.
    Empty,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Completed,
    Failed,
    Stopped,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum TaskKind {
    Shell,
    Monitor,
    Subagent,
    Workflow,
    Schedule,
    #[default]
    Other,
}

impl TaskKind {
    pub fn has_process(self) -> bool {
        matches!(self, Self::Shell | Self::Monitor)
    }

    /// Whether the task runs inside the agent's own process.
    pub fn is_agent(self) -> bool {
        matches!(self, Self::Subagent | Self::Workflow)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Shell => "shell",
            Self::Monitor => "monitor",
            Self::Subagent => "subagent",
            Self::Workflow => "workflow",
            Self::Schedule => "schedule",
            Self::Other => "other",
        }
    }
}

/// What one source knows about a task. The roster merges them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TaskFacts {
    pub id: TaskId,
    pub kind: TaskKind,
    pub description: Option<String>,
    pub command: Option<String>,
    pub parent: Option<TaskId>,
    pub started_at: Option<Time>,
    pub launch: Option<Launch>,
    pub output: Option<String>,
    pub schedule: Option<Schedule>,
}

impl TaskFacts {
    pub fn new(id: impl Into<TaskId>, kind: TaskKind) -> Self {
        Self {
            id: id.into(),
            kind,
            ..Self::default()
        }
    }

    /// `None` for a task that is no schedule.
    pub fn schedule_owner(&self) -> Option<ScheduleOwner> {
        self.schedule.as_ref().map(|schedule| schedule.owner)
    }

    pub fn is_wakeup(&self) -> bool {
        self.schedule
            .as_ref()
            .is_some_and(|schedule| schedule.wakeup)
    }

    pub(crate) fn next_at(&self) -> Option<Time> {
        self.schedule.as_ref()?.next_at
    }
}

/// The span in which a task's process was created.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Launch {
    pub called_at: Time,
    /// Orders the calls of one millisecond.
    pub call_number: u64,
    pub answered_at: Time,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schedule {
    /// Words such as "Every 10 minutes".
    pub label: Option<String>,
    pub prompt: Option<String>,
    pub recurring: bool,
    /// A session has at most one wake-up pending.
    pub wakeup: bool,
    pub owner: ScheduleOwner,
    pub cron: Option<String>,
    pub first_at: Option<Time>,
    pub next_at: Option<Time>,
    pub expires_at: Option<Time>,
}

/// Who has set a schedule, which decides who can delete it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ScheduleOwner {
    /// The model, for as long as the conversation lasts.
    #[default]
    Conversation,
    /// The model, in the project's file. The agent's list of schedules leaves such a durable one
    /// out.
    Project,
    /// Another conversation, in the project's file. The schedule holds nothing.
    AnotherConversation,
    /// The agent, for itself. No request can delete it.
    Agent,
    /// TrueIdle. The agent neither lists it nor can delete it.
    TrueIdle,
}

impl ScheduleOwner {
    pub fn is_durable(self) -> bool {
        matches!(self, Self::Project | Self::AnotherConversation)
    }
}

/// One sample of a task's processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Load {
    /// Of one core.
    pub cpu_percent: u32,
    pub memory_bytes: u64,
}

/// What the process table says about a task's leader.
#[derive(Clone, Debug, PartialEq)]
pub enum Probe {
    Found(Process),
    /// The task's process may be alive, but we cannot tell which process it is. Holds the reason.
    Unclear(String),
    Absent,
}
