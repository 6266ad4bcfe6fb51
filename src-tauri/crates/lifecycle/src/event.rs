//! The facts that every source is decoded into. No vendor's field names appear here.

use serde::{Deserialize, Serialize};

use crate::{AgentId, Process, SessionId, TaskId, Time};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    /// When it happened, by the source's own clock.
    pub at: Time,
    pub source: Source,
    pub event: Event,
}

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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Identified(Identity),
    /// The conversation that the process now holds.
    ConversationNamed {
        id: SessionId,
        cwd: Option<String>,
    },
    Titled(String),
    /// The git checkout that its folder is in, if any.
    CheckoutFound(Option<Checkout>),
    /// The person has looked at it, or typed something there that starts no turn.
    Attended,
    /// It runs inside another session, whose work it is, and so does not alert by itself.
    Nested,
    ActivityChanged(Activity),
    /// Its files no longer report its activity, so their last word on that is void.
    ActivityLost,
    /// Everything written before we started has been read. None of it may alert.
    CaughtUp,
    /// The agent has begun an orderly exit.
    ExitBegan,
    Exited,
    /// It left the work of these names unfinished, and its host is about to end what remains of that.
    Abandoned(Vec<String>),
    /// `writer` journals the stream, and if `controllable` can pass Stop and Reset to the agent.
    StreamOpened {
        writer: Process,
        controllable: bool,
    },
    ControlLost,
    /// The agent lives on, and only its files speak for it now.
    StreamLost,
    /// This process passes requests to a plugin inside the agent, which can stop any of its work.
    HelperStarted(Process),
    HelperExited(Process),
    /// Why it has no helper, for whenever it has none.
    HelperAbsent(NoPluginReason),

    TurnStarted(Cause),
    /// Model output, which proves that a turn runs. `closing` is for the text that ends a reply.
    ModelSpoke {
        text: Option<String>,
        closing: bool,
    },
    TurnEnded(Outcome),
    /// `asks` is for a call that is itself a question to the person.
    CallOpened {
        id: String,
        summary: String,
        asks: bool,
    },
    /// The person is asked something, or asked to allow it, until [`Event::CallClosed`]. It may be a subagent's
    /// question, so the end of a turn does not close it.
    QuestionAsked {
        id: String,
        about: Doing,
    },
    /// What a call does, until it closes. `task` is the subagent that made it.
    CallDescribed {
        id: String,
        task: Option<TaskId>,
        doing: Doing,
    },
    CallClosed {
        id: String,
    },

    /// A passive wake waits for the next turn, and starts none.
    WakeQueued {
        task: Option<TaskId>,
        passive: bool,
    },
    /// A task has ended, and the agent may keep the news back until `by`, whatever turns run meanwhile. Unless
    /// it `is_sure` to come, it is no stall if it does not.
    WakeExpected {
        task: TaskId,
        by: Time,
        is_sure: bool,
    },
    /// A task woke the model in a conversation that is over. Nothing is owed for that.
    WakeCounted(TaskId),
    /// The agent took its next queued wake, without saying which.
    WakeTaken,
    /// A wake reached the model.
    WakeDelivered {
        task: TaskId,
    },
    /// A wake left the queue without a turn of its own.
    WakeDropped {
        task: Option<TaskId>,
    },
    /// The wake that was taken will start no turn.
    WakeCancelled,
    /// The same, because it told only of what the person has stopped.
    WakeWithdrawn,

    TaskStarted(TaskFacts),
    /// It had started by then, but may have done so long before, and have ended since.
    TaskFound(TaskFacts),
    /// Detail for a task. It never makes a row.
    TaskDescribed(TaskFacts),
    /// All of the live tasks, apart from schedules.
    TasksListed(Vec<TaskFacts>),
    /// All of the schedules, apart from durable ones.
    SchedulesListed(Vec<TaskFacts>),
    /// All of the durable schedules that this session will run.
    DurableSchedulesListed(Vec<TaskFacts>),
    /// It has turned out to be another session's.
    TaskDisowned(TaskId),
    /// A subagent that had finished runs again.
    TaskResumed(TaskId),
    TaskProgressed {
        task: TaskId,
        last_tool: Option<String>,
        tool_calls: Option<u32>,
    },
    /// The end of what a failed task printed.
    TaskPrinted {
        task: TaskId,
        tail: String,
    },
    /// The TCP ports that its processes listen on.
    PortsFound {
        task: TaskId,
        ports: Vec<u16>,
    },
    TaskEnded {
        task: TaskId,
        how: Ending,
    },
    /// A schedule's turn began. Sources differ in how much they say about which one.
    ScheduleFired {
        task: Option<TaskId>,
        prompt: Option<String>,
        wakeup: Option<bool>,
    },
    ScheduleDue {
        task: TaskId,
        due: Time,
    },
    WakeupsCancelled,

    LeaderProbed {
        task: TaskId,
        found: Probe,
    },
    ProcessExited(Process),
    /// A command of the agent's that no record tells of. If its id cannot be seen, it has
    /// [`TaskId::of_process`] until a record names it.
    UnrecordedFound {
        facts: TaskFacts,
        process: Process,
    },
    /// A process that outlived its task. It is listed, and holds nothing.
    LeftoverFound {
        facts: TaskFacts,
        process: Process,
    },

    /// With no task, the request was for the turn and whatever goes with it.
    StopRequested(Option<TaskId>),
    StopFinished {
        task: TaskId,
        survivors: Vec<Process>,
        error: Option<String>,
    },
    /// The agent did not end its turn.
    InterruptFailed,
    ResetRequested,
    /// The agent lives on.
    ResetFailed,
    /// A remembered "don't wait" rule covers the task, or no longer does.
    RuleChanged {
        task: TaskId,
        applies: bool,
    },
    RunawayChanged {
        task: TaskId,
        reason: Option<String>,
    },
    IgnoreChanged {
        task: TaskId,
        ignored: bool,
    },
    /// Ending this leftover would end someone else's work, for this reason, or no longer would.
    ProtectionChanged {
        task: TaskId,
        reason: Option<String>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub agent: AgentId,
    pub pid: Option<u32>,
    pub started_at: Time,
    pub reach: Reach,
    /// No person sits in front of it, so every exit with work live is a loss.
    pub headless: bool,
    /// A spare worker, or a process whose work has moved elsewhere.
    pub hidden: bool,
    /// Its process serves other sessions too. It is never signalled, but can be asked to stop things.
    #[serde(default)]
    pub shared: bool,
    /// It is shared, and listens nowhere that we can reach.
    #[serde(default)]
    pub cannot_be_asked: bool,
    /// It can be asked to end its turn or a subagent, shared or not.
    #[serde(default)]
    pub takes_requests: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    /// The same folder in the repository's main checkout.
    pub main_folder: String,
}

/// A tool call, in no agent's words.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Doing {
    pub verb: Verb,
    /// The command, path, pattern, address, errand, question or tool.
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
        Self { verb, subject: subject.chars().take(Self::LONGEST_SUBJECT).collect() }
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
    /// It says that it is busy, and would say so at rest too. Nor does it mark the ends of its turns.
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

    /// It runs inside the agent's own process.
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
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
        Self { id: id.into(), kind, ..Self::default() }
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Schedule {
    /// Such as "Every 10 minutes".
    pub label: Option<String>,
    pub prompt: Option<String>,
    pub recurring: bool,
    /// A session has at most one wake-up pending.
    pub wakeup: bool,
    /// It is kept on disk, and [`Event::SchedulesListed`] leaves it out.
    pub durable: bool,
    /// Another conversation made it, so it holds nothing.
    pub inherited: bool,
    /// The agent set it for itself, and no request can delete it.
    pub built_in: bool,
    /// It is TrueIdle's own, so the agent neither lists it nor can delete it.
    pub ours: bool,
    pub cron: Option<String>,
    pub first_at: Option<Time>,
    pub next_at: Option<Time>,
    pub expires_at: Option<Time>,
}

/// What the process table says about a task's leader.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Probe {
    Found(Process),
    /// It may be alive, but we cannot tell which process it is. Holds the reason.
    Unclear(String),
    Absent,
}
