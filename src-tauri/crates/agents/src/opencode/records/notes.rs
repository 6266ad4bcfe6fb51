//! Decodes the plugin's notes on one session and its subagents.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use trueidle_lifecycle::{
    CallEvent, Cause, Doing, Ending, Event, ModelCall, Observation, Outcome, SessionEvent,
    SessionId, Source, TaskEvent, TaskFacts, TaskId, TaskKind, Time, TurnEvent, Usage, UsageEvent,
    Verb, WakeEvent,
};

use crate::formats::{Clues, Format};
use crate::opencode::AGENT;
use crate::turn_payer::{TurnPayer, spent};
use crate::{BadLine, Unknowns, json};

/// A subagent's end wakes its parent well within this.
const WAKE_IS_DUE: Duration = Duration::from_secs(2);
const MOST_OPEN_CALLS: usize = 256;

/// The first line of `<pid>-<milliseconds>-<session>.jsonl`.
#[derive(Clone, Debug, Deserialize)]
pub struct Opening {
    says: String,
    pub since: Time,
    pub pid: u32,
    /// When its process started, in Linux's own unit.
    pub ticks: Option<u64>,
    /// Linux's boot id, and the inode of its pid namespace.
    pub boot: Option<String>,
    pub namespace: Option<u64>,
    /// When the thread that runs the plugin started.
    pub born: Time,
    pub mode: Mode,
    pub session: SessionId,
    pub cwd: Option<String>,
    pub version: Option<String>,
    pub socket: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Terminal,
    Headless,
    #[serde(other)]
    Server,
}

#[derive(Deserialize)]
pub struct Note {
    pub timestamp: Time,
    pub says: String,
    /// The subagent that it is about.
    pub by: Option<TaskId>,
    #[serde(default)]
    pub id: String,
    pub text: Option<String>,
    pub errand: Option<String>,
    #[serde(default)]
    tool: String,
    #[serde(default)]
    how: String,
    #[serde(default)]
    pub failed: bool,
    usage: Option<Usage>,
}

impl Opening {
    pub fn of(line: &[u8]) -> Option<Self> {
        serde_json::from_slice(line)
            .ok()
            .filter(|opening: &Self| opening.says == "opencode")
    }

    pub fn clues(self) -> Clues {
        let format = Some(Format::RecordOf(AGENT));
        Clues {
            format,
            session: Some(self.session),
            cwd: self.cwd,
            time: Some(self.since),
        }
    }
}

impl Note {
    pub fn of(line: &[u8]) -> Result<Self, BadLine> {
        Ok(serde_json::from_slice(line)?)
    }

    /// The text of a turn that failed stands in for its reply.
    pub fn holds_a_reply(&self) -> bool {
        matches!(self.says.as_str(), "said" | "idle") && self.text.is_some()
    }

    fn doing(&self) -> Doing {
        let verb = match self.tool.as_str() {
            "bash" => Verb::Run,
            "edit" | "write" | "apply_patch" => Verb::Edit,
            "read" | "external_directory" => Verb::Read,
            "grep" | "glob" | "websearch" => Verb::Search,
            "webfetch" => Verb::Fetch,
            "task" => Verb::Delegate,
            "question" => Verb::Ask,
            _ => Verb::Use,
        };
        Doing::new(
            verb,
            self.text
                .as_deref()
                .filter(|_| verb != Verb::Use)
                .unwrap_or(&self.tool),
        )
    }
}

#[derive(Debug, Default)]
pub struct Decoder {
    pub open_calls: BTreeSet<String>,
    /// The last that was heard is that OpenCode was closing it down. It also does that to reload
    /// its settings.
    pub is_disposed: bool,
    /// The session's process has left the conversation.
    pub was_left: bool,
    pub unknowns: Unknowns,
    is_headless: bool,
    is_busy: bool,
    /// Of the next turn. A prompt that asks for no reply starts none.
    cause: Option<Cause>,
    turn_payer: TurnPayer,
}

impl Decoder {
    pub fn decode(&mut self, line: &[u8]) -> Result<Vec<Observation>, BadLine> {
        let note = Note::of(line)?;
        if note.says == "opencode" {
            self.is_headless =
                Opening::of(line).is_some_and(|opening| opening.mode == Mode::Headless);
        }
        let at = note.timestamp;
        let events = self.events_of(note);
        self.turn_payer.follow(&events, at);
        Ok(events
            .into_iter()
            .map(|event| Observation {
                at,
                source: Source::Record,
                event,
            })
            .collect())
    }

    fn events_of(&mut self, note: Note) -> Vec<Event> {
        let id = note.id.clone();
        let text = note.text.clone();
        match (note.says.as_str(), note.by.clone()) {
            ("title", _) => Vec::from_iter(
                text.filter(|title| !title.starts_with("New session - "))
                    .map(|title| Event::Session(SessionEvent::Titled(title))),
            ),
            ("prompted", _) => Vec::from_iter(self.prompt(Cause::Typed)),
            ("woken", by) => {
                let turn = by.is_none().then(|| self.prompt(Cause::Wake)).flatten();
                let task = TaskId::from(id);
                [
                    Event::Wake(WakeEvent::Counted(task.clone())),
                    Event::Wake(WakeEvent::Delivered { task }),
                ]
                .into_iter()
                .chain(turn)
                .collect()
            }
            ("busy", _) => {
                self.is_busy = true;
                self.is_disposed = false;
                vec![Event::Turn(TurnEvent::Started(
                    self.cause.take().unwrap_or(Cause::Unknown),
                ))]
            }
            ("said", None) => {
                vec![Event::Turn(TurnEvent::ModelSpoke {
                    text: text.as_deref().map(json::reply),
                    closing: false,
                })]
            }
            ("idle", None) => {
                self.is_busy = false;
                vec![Event::Turn(TurnEvent::Ended(self.outcome(note)))]
            }
            ("idle", Some(task)) => end_of_subagent(task, &note),
            ("delegated", parent) => {
                let description = text.map(|title| {
                    title
                        .rsplit_once(" (@")
                        .map_or(&*title, |(own, _)| own)
                        .to_owned()
                });
                let facts = TaskFacts {
                    description,
                    parent,
                    ..TaskFacts::new(id.clone(), TaskKind::Subagent)
                };
                vec![
                    Event::Task(TaskEvent::Started(facts)),
                    Event::Task(TaskEvent::Resumed(id.into())),
                ]
            }
            ("called", task) => {
                if self.open_calls.len() < MOST_OPEN_CALLS {
                    self.open_calls.insert(id.clone());
                }
                vec![Event::Call(CallEvent::Described {
                    id,
                    task,
                    doing: note.doing(),
                })]
            }
            ("asked", _) => vec![Event::Call(CallEvent::QuestionAsked {
                id,
                about: note.doing(),
            })],
            ("spent", subagent) => {
                let call = ModelCall::new(id, note.usage.unwrap_or_default());
                vec![spent(self.turn_payer.spending(
                    vec![call],
                    subagent,
                    note.timestamp,
                ))]
            }
            ("total", _) => {
                vec![Event::Usage(UsageEvent::TotalSoFar(
                    note.usage.unwrap_or_default(),
                ))]
            }
            ("closed", _) => {
                self.open_calls.remove(&id);
                vec![Event::Call(CallEvent::Closed { id })]
            }
            (other, _) => {
                match other {
                    "disposed" => self.is_disposed = true,
                    "left" => self.was_left = true,
                    "opencode" | "said" => {}
                    _ => self.unknowns.count("OpenCode note", other),
                }
                Vec::new()
            }
        }
    }

    fn prompt(&mut self, cause: Cause) -> Option<Event> {
        self.cause = (!self.is_busy).then(|| cause.clone());
        self.is_busy
            .then_some(Event::Turn(TurnEvent::Started(cause)))
    }

    fn outcome(&self, note: Note) -> Outcome {
        match note.how.as_str() {
            "whole" => Outcome::Completed,
            "failed" => Outcome::Failed(note.text.unwrap_or_default()),
            // A headless a run refuses every permission by itself.
            "cut" if self.is_headless => {
                Outcome::Failed("It stopped at a call that was not allowed.".into())
            }
            _ => Outcome::Interrupted,
        }
    }
}

/// An aborted one wakes nobody. Nor does one that the person has prompted themselves.
fn end_of_subagent(task: TaskId, note: &Note) -> Vec<Event> {
    let how = match note.how.as_str() {
        "whole" => Ending::Completed,
        "aborted" => Ending::Stopped,
        _ => Ending::Failed,
    };
    let wake = Event::Wake(WakeEvent::Expected {
        task: task.clone(),
        by: note.timestamp + WAKE_IS_DUE,
        is_sure: false,
    });
    (how != Ending::Stopped)
        .then_some(wake)
        .into_iter()
        .chain([Event::Task(TaskEvent::Ended { task, how })])
        .collect()
}
