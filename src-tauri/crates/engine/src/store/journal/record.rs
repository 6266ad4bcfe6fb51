//! A line of the journal, in format 1. Other TrueIdle processes, and later releases, read it:
//! rename nothing.
//!
//! The reducer's events may change freely, since they are converted here.

use serde::{Deserialize, Serialize};
use trueidle_lifecycle::{
    Activity, AgentId, CallEvent, Cause, Doing, Ending, Event, Identity, Launch, Observation,
    Outcome, PersonEvent, PlanWindow, Price, Process, Reach, Schedule, ScheduleOwner, SessionEvent,
    SessionId, Source, Spending, TaskEvent, TaskFacts, TaskId, TaskKind, Time, TurnEvent,
    UsageEvent,
};

/// The line that stores an observation. An event that every engine finds for itself has no record,
/// and to journal one is a mistake.
pub(super) fn line_of(observation: &Observation) -> Vec<u8> {
    let Some(event) = EventRecord::of(observation.event.clone()) else {
        tracing::warn!(
            "The journal has no record for the event {:?}",
            observation.event.name()
        );
        return Vec::new();
    };
    let record = Record {
        at: observation.at,
        source: observation.source,
        event,
    };
    let mut line = serde_json::to_vec(&record).unwrap_or_default();
    line.push(b'\n');
    line
}

/// `None` for a malformed line.
pub(crate) fn decode(line: &[u8]) -> Option<Observation> {
    let record: Record = serde_json::from_slice(line).ok()?;
    Some(Observation {
        at: record.at,
        source: record.source,
        event: record.event.into(),
    })
}

#[derive(Serialize, Deserialize)]
struct Record {
    at: Time,
    source: Source,
    event: EventRecord,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum EventRecord {
    Identified(IdentityRecord),
    ConversationNamed {
        id: SessionId,
        cwd: Option<String>,
    },
    Titled(String),
    ActivityChanged(Activity),
    CaughtUp,
    ExitBegan,
    Exited,
    Abandoned(Vec<String>),
    StreamOpened {
        writer: Process,
        controllable: bool,
    },
    ControlLost,
    HelperStarted(Process),
    TurnStarted(Cause),
    ModelSpoke {
        text: Option<String>,
        closing: bool,
    },
    TurnEnded(Outcome),
    CallOpened {
        id: String,
        summary: String,
        asks: bool,
    },
    QuestionAsked {
        id: String,
        about: Doing,
    },
    CallDescribed {
        id: String,
        task: Option<TaskId>,
        doing: Doing,
    },
    CallClosed {
        id: String,
    },
    TaskStarted(TaskRecord),
    TaskDescribed(TaskRecord),
    TasksListed(Vec<TaskRecord>),
    SchedulesListed(Vec<TaskRecord>),
    TaskResumed(TaskId),
    TaskProgressed {
        task: TaskId,
        last_tool: Option<String>,
        tool_calls: Option<u32>,
    },
    TaskEnded {
        task: TaskId,
        how: Ending,
    },
    ScheduleFired {
        task: Option<TaskId>,
        prompt: Option<String>,
        wakeup: Option<bool>,
    },
    WakeupsCancelled,
    Attended,
    StopFinished {
        task: TaskId,
        survivors: Vec<Process>,
        error: Option<String>,
    },
    InterruptFailed,
    ResetRequested,
    ResetFailed,
    IgnoreChanged {
        task: TaskId,
        ignored: bool,
    },
    BudgetPassed {
        prompt_at: Time,
    },
    BudgetEnforced(String),
    Spent(Spending),
    Priced(Price),
    PlanLimits(Vec<PlanWindow>),
    /// With no task, the request was an Interrupt.
    StopRequested(Option<TaskId>),
}

impl EventRecord {
    fn of(event: Event) -> Option<Self> {
        Some(match event {
            Event::Session(SessionEvent::Identified(identity)) => Self::Identified(identity.into()),
            Event::Session(SessionEvent::ConversationNamed { id, cwd }) => {
                Self::ConversationNamed { id, cwd }
            }
            Event::Session(SessionEvent::Titled(title)) => Self::Titled(title),
            Event::Session(SessionEvent::ActivityChanged(activity)) => {
                Self::ActivityChanged(activity)
            }
            Event::Session(SessionEvent::CaughtUp) => Self::CaughtUp,
            Event::Session(SessionEvent::ExitBegan) => Self::ExitBegan,
            Event::Session(SessionEvent::Exited) => Self::Exited,
            Event::Session(SessionEvent::Abandoned(names)) => Self::Abandoned(names),
            Event::Session(SessionEvent::StreamOpened {
                writer,
                controllable,
            }) => Self::StreamOpened {
                writer,
                controllable,
            },
            Event::Session(SessionEvent::ControlLost) => Self::ControlLost,
            Event::Session(SessionEvent::HelperStarted(helper)) => Self::HelperStarted(helper),
            Event::Turn(TurnEvent::Started(cause)) => Self::TurnStarted(cause),
            Event::Turn(TurnEvent::ModelSpoke { text, closing }) => {
                Self::ModelSpoke { text, closing }
            }
            Event::Turn(TurnEvent::Ended(outcome)) => Self::TurnEnded(outcome),
            Event::Call(CallEvent::Opened { id, summary, asks }) => {
                Self::CallOpened { id, summary, asks }
            }
            Event::Call(CallEvent::QuestionAsked { id, about }) => {
                Self::QuestionAsked { id, about }
            }
            Event::Call(CallEvent::Described { id, task, doing }) => {
                Self::CallDescribed { id, task, doing }
            }
            Event::Call(CallEvent::Closed { id }) => Self::CallClosed { id },
            Event::Task(TaskEvent::Started(facts)) => Self::TaskStarted(facts.into()),
            Event::Task(TaskEvent::Described(facts)) => Self::TaskDescribed(facts.into()),
            Event::Task(TaskEvent::Listed(tasks)) => Self::TasksListed(convert_all(tasks)),
            Event::Task(TaskEvent::SchedulesListed(tasks)) => {
                Self::SchedulesListed(convert_all(tasks))
            }
            Event::Task(TaskEvent::Resumed(task)) => Self::TaskResumed(task),
            Event::Task(TaskEvent::Progressed {
                task,
                last_tool,
                tool_calls,
            }) => Self::TaskProgressed {
                task,
                last_tool,
                tool_calls,
            },
            Event::Task(TaskEvent::Ended { task, how }) => Self::TaskEnded { task, how },
            Event::Task(TaskEvent::ScheduleFired {
                task,
                prompt,
                wakeup,
            }) => Self::ScheduleFired {
                task,
                prompt,
                wakeup,
            },
            Event::Task(TaskEvent::WakeupsCancelled) => Self::WakeupsCancelled,
            Event::Person(PersonEvent::Attended) => Self::Attended,
            Event::Person(PersonEvent::StopFinished {
                task,
                survivors,
                error,
            }) => Self::StopFinished {
                task,
                survivors,
                error,
            },
            Event::Person(PersonEvent::InterruptFailed) => Self::InterruptFailed,
            Event::Person(PersonEvent::ResetRequested) => Self::ResetRequested,
            Event::Person(PersonEvent::ResetFailed) => Self::ResetFailed,
            Event::Person(PersonEvent::IgnoreChanged { task, ignored }) => {
                Self::IgnoreChanged { task, ignored }
            }
            Event::Person(PersonEvent::StopRequested(task)) => Self::StopRequested(Some(task)),
            Event::Person(PersonEvent::InterruptRequested) => Self::StopRequested(None),
            Event::Person(PersonEvent::BudgetPassed { prompt_at }) => {
                Self::BudgetPassed { prompt_at }
            }
            Event::Person(PersonEvent::BudgetEnforced(report)) => Self::BudgetEnforced(report),
            Event::Usage(UsageEvent::Spent(spending)) => Self::Spent(spending),
            Event::Usage(UsageEvent::Priced(price)) => Self::Priced(price),
            Event::Usage(UsageEvent::PlanLimits(windows)) => Self::PlanLimits(windows),
            _ => return None,
        })
    }
}

impl From<EventRecord> for Event {
    fn from(record: EventRecord) -> Self {
        match record {
            EventRecord::Identified(identity) => {
                Self::Session(SessionEvent::Identified(identity.into()))
            }
            EventRecord::ConversationNamed { id, cwd } => {
                Self::Session(SessionEvent::ConversationNamed { id, cwd })
            }
            EventRecord::Titled(title) => Self::Session(SessionEvent::Titled(title)),
            EventRecord::ActivityChanged(activity) => {
                Self::Session(SessionEvent::ActivityChanged(activity))
            }
            EventRecord::CaughtUp => Self::Session(SessionEvent::CaughtUp),
            EventRecord::ExitBegan => Self::Session(SessionEvent::ExitBegan),
            EventRecord::Exited => Self::Session(SessionEvent::Exited),
            EventRecord::Abandoned(names) => Self::Session(SessionEvent::Abandoned(names)),
            EventRecord::StreamOpened {
                writer,
                controllable,
            } => Self::Session(SessionEvent::StreamOpened {
                writer,
                controllable,
            }),
            EventRecord::ControlLost => Self::Session(SessionEvent::ControlLost),
            EventRecord::HelperStarted(helper) => {
                Self::Session(SessionEvent::HelperStarted(helper))
            }
            EventRecord::TurnStarted(cause) => Self::Turn(TurnEvent::Started(cause)),
            EventRecord::ModelSpoke { text, closing } => {
                Self::Turn(TurnEvent::ModelSpoke { text, closing })
            }
            EventRecord::TurnEnded(outcome) => Self::Turn(TurnEvent::Ended(outcome)),
            EventRecord::CallOpened { id, summary, asks } => {
                Self::Call(CallEvent::Opened { id, summary, asks })
            }
            EventRecord::QuestionAsked { id, about } => {
                Self::Call(CallEvent::QuestionAsked { id, about })
            }
            EventRecord::CallDescribed { id, task, doing } => {
                Self::Call(CallEvent::Described { id, task, doing })
            }
            EventRecord::CallClosed { id } => Self::Call(CallEvent::Closed { id }),
            EventRecord::TaskStarted(facts) => Self::Task(TaskEvent::Started(facts.into())),
            EventRecord::TaskDescribed(facts) => Self::Task(TaskEvent::Described(facts.into())),
            EventRecord::TasksListed(tasks) => Self::Task(TaskEvent::Listed(convert_all(tasks))),
            EventRecord::SchedulesListed(tasks) => {
                Self::Task(TaskEvent::SchedulesListed(convert_all(tasks)))
            }
            EventRecord::TaskResumed(task) => Self::Task(TaskEvent::Resumed(task)),
            EventRecord::TaskProgressed {
                task,
                last_tool,
                tool_calls,
            } => Self::Task(TaskEvent::Progressed {
                task,
                last_tool,
                tool_calls,
            }),
            EventRecord::TaskEnded { task, how } => Self::Task(TaskEvent::Ended { task, how }),
            EventRecord::ScheduleFired {
                task,
                prompt,
                wakeup,
            } => Self::Task(TaskEvent::ScheduleFired {
                task,
                prompt,
                wakeup,
            }),
            EventRecord::WakeupsCancelled => Self::Task(TaskEvent::WakeupsCancelled),
            EventRecord::Attended => Self::Person(PersonEvent::Attended),
            EventRecord::StopFinished {
                task,
                survivors,
                error,
            } => Self::Person(PersonEvent::StopFinished {
                task,
                survivors,
                error,
            }),
            EventRecord::InterruptFailed => Self::Person(PersonEvent::InterruptFailed),
            EventRecord::ResetRequested => Self::Person(PersonEvent::ResetRequested),
            EventRecord::ResetFailed => Self::Person(PersonEvent::ResetFailed),
            EventRecord::IgnoreChanged { task, ignored } => {
                Self::Person(PersonEvent::IgnoreChanged { task, ignored })
            }
            EventRecord::StopRequested(Some(task)) => {
                Self::Person(PersonEvent::StopRequested(task))
            }
            EventRecord::BudgetPassed { prompt_at } => {
                Self::Person(PersonEvent::BudgetPassed { prompt_at })
            }
            EventRecord::BudgetEnforced(report) => {
                Self::Person(PersonEvent::BudgetEnforced(report))
            }
            EventRecord::Spent(spending) => Self::Usage(UsageEvent::Spent(spending)),
            EventRecord::Priced(price) => Self::Usage(UsageEvent::Priced(price)),
            EventRecord::PlanLimits(windows) => Self::Usage(UsageEvent::PlanLimits(windows)),
            EventRecord::StopRequested(None) => Self::Person(PersonEvent::InterruptRequested),
        }
    }
}

fn convert_all<T>(items: Vec<impl Into<T>>) -> Vec<T> {
    items.into_iter().map(Into::into).collect()
}

/// Only a stream's session is journaled, and that has a process of its own.
#[derive(Serialize, Deserialize)]
struct IdentityRecord {
    agent: AgentId,
    pid: Option<u32>,
    started_at: Time,
    reach: Reach,
    headless: bool,
    hidden: bool,
}

impl From<Identity> for IdentityRecord {
    fn from(identity: Identity) -> Self {
        let Identity {
            agent,
            pid,
            started_at,
            reach,
            headless,
            hidden,
            ..
        } = identity;
        Self {
            agent,
            pid,
            started_at,
            reach,
            headless,
            hidden,
        }
    }
}

impl From<IdentityRecord> for Identity {
    fn from(record: IdentityRecord) -> Self {
        let IdentityRecord {
            agent,
            pid,
            started_at,
            reach,
            headless,
            hidden,
        } = record;
        Self {
            agent,
            pid,
            started_at,
            reach,
            headless,
            hidden,
            ..Self::default()
        }
    }
}

#[derive(Serialize, Deserialize)]
struct TaskRecord {
    id: TaskId,
    kind: TaskKind,
    description: Option<String>,
    command: Option<String>,
    parent: Option<TaskId>,
    started_at: Option<Time>,
    launch: Option<Launch>,
    output: Option<String>,
    schedule: Option<ScheduleRecord>,
}

impl From<TaskFacts> for TaskRecord {
    fn from(facts: TaskFacts) -> Self {
        let TaskFacts {
            id,
            kind,
            description,
            command,
            parent,
            started_at,
            launch,
            output,
            schedule,
        } = facts;
        let schedule = schedule.map(ScheduleRecord::from);
        Self {
            id,
            kind,
            description,
            command,
            parent,
            started_at,
            launch,
            output,
            schedule,
        }
    }
}

impl From<TaskRecord> for TaskFacts {
    fn from(record: TaskRecord) -> Self {
        let TaskRecord {
            id,
            kind,
            description,
            command,
            parent,
            started_at,
            launch,
            output,
            schedule,
        } = record;
        let schedule = schedule.map(Schedule::from);
        Self {
            id,
            kind,
            description,
            command,
            parent,
            started_at,
            launch,
            output,
            schedule,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct ScheduleRecord {
    label: Option<String>,
    prompt: Option<String>,
    recurring: bool,
    wakeup: bool,
    durable: bool,
    inherited: bool,
    built_in: bool,
    ours: bool,
    cron: Option<String>,
    first_at: Option<Time>,
    next_at: Option<Time>,
    expires_at: Option<Time>,
}

impl From<Schedule> for ScheduleRecord {
    fn from(schedule: Schedule) -> Self {
        Self {
            label: schedule.label,
            prompt: schedule.prompt,
            recurring: schedule.recurring,
            wakeup: schedule.wakeup,
            durable: schedule.owner.is_durable(),
            inherited: schedule.owner == ScheduleOwner::AnotherConversation,
            built_in: schedule.owner == ScheduleOwner::Agent,
            ours: schedule.owner == ScheduleOwner::TrueIdle,
            cron: schedule.cron,
            first_at: schedule.first_at,
            next_at: schedule.next_at,
            expires_at: schedule.expires_at,
        }
    }
}

impl From<ScheduleRecord> for Schedule {
    fn from(record: ScheduleRecord) -> Self {
        let owner = match record {
            ScheduleRecord {
                inherited: true, ..
            } => ScheduleOwner::AnotherConversation,
            ScheduleRecord { durable: true, .. } => ScheduleOwner::Project,
            ScheduleRecord { built_in: true, .. } => ScheduleOwner::Agent,
            ScheduleRecord { ours: true, .. } => ScheduleOwner::TrueIdle,
            _ => ScheduleOwner::Conversation,
        };
        Self {
            label: record.label,
            prompt: record.prompt,
            recurring: record.recurring,
            wakeup: record.wakeup,
            owner,
            cron: record.cron,
            first_at: record.first_at,
            next_at: record.next_at,
            expires_at: record.expires_at,
        }
    }
}
