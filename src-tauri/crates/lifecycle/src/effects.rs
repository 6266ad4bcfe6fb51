//! What the reducer reports: alerts, ended work, and the reasons for staying silent.

use crate::{AlertKind, Bill, RestKind, SessionId, SessionKey, Task, TaskId, Time};

/// An alert that has fallen due. Whether the person is shown it is decided elsewhere.
#[derive(Clone, Debug, PartialEq)]
pub struct DueAlert {
    pub key: SessionKey,
    pub kind: AlertKind,
    pub at: Time,
    pub text: Option<String>,
    pub work_started_at: Option<Time>,
    /// The time of the record behind it. With `key` and `kind`, it names the alert alike in every
    /// process.
    pub cause_at: Time,
    /// For a reminder of a reply: the tasks that hold the session.
    pub held_by: Vec<TaskId>,
    /// The runaway.
    pub task: Option<TaskId>,
}

/// All that happened between one rest and the next, as the history needs it.
#[derive(Clone, Debug)]
pub struct EndedWork {
    pub key: SessionKey,
    pub conversation: SessionId,
    pub kind: RestKind,
    pub started_at: Time,
    pub ended_at: Time,
    pub cause_at: Time,
    /// What its alert said, or else a short form of the reply.
    pub text: Option<String>,
    pub reply: Option<String>,
    pub prompt_reply: Option<String>,
    /// The tasks that failed or were stopped, oldest first.
    pub tasks: Vec<Task>,
    /// What was spent since the entry before it.
    pub bill: Bill,
    /// The person has not seen how it ended.
    pub is_news: bool,
    /// The work followed a wake from a monitor or cron that is not waited for.
    pub is_routine: bool,
}

/// What was last decided about alerting, kept so that the person can ask why.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decision {
    Alert {
        kind: AlertKind,
        cause_at: Time,
        at: Time,
    },
    Silence {
        reason: Silence,
        at: Time,
    },
}

/// Why a rest gives no alert.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Silence {
    /// The agent was busy, and no turn ended.
    NoTurn,
    Interrupted,
    /// The person's Stop or Interrupt explains all that has happened since.
    CausedByStop,
    /// A task was stopped, or went without a word from its agent.
    TaskStopped,
    /// The person chose not to wait for the last task.
    NotWaitedFor,
    /// Only monitors or crons that are not waited for woke the model.
    RoutineWake,
    WakeCancelled,
    ScheduleExpired,
    /// The alert that it had passed its budget stands for this one.
    OverBudget,
    Reset,
    /// The person quit the agent.
    Quit,
    ExitedWithASchedule,
    LostTrack,
    /// The session works for another session.
    Nested,
    Unlisted,
}
