//! The lines of a rollout, as far as they bear on a thread's work.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use trueidle_lifecycle::{Doing, Ending, ModelCall, Outcome, PlanWindow, SessionId, Time, Usage};

use super::approvals::{Reviewer, Terms};
use super::costs::{CallUsage, RateLimits};
use super::doing::{commands_in, doing_of, unwrap};
use crate::BadLine;
use crate::json::{self, Text, epoch_time, kept, part};
use crate::output::KEPT_OUTPUT_BYTES;

/// How the kinds begin of the records that say nothing about a thread's work.
const IRRELEVANT: [&str; 13] = [
    "message",
    "agent_",
    "user_message",
    "reasoning",
    "token_",
    "thread_",
    "additional_tools",
    "inter_agent_",
    "verified_answer",
    "compact",
    "context_compacted",
    "web_search",
    "tool_search",
];
/// A record's kind is named within this many bytes of its start.
const HEAD: usize = 160;

/// The first record of a rollout.
#[derive(Clone, Debug, Default)]
pub struct Meta {
    pub id: SessionId,
    /// The thread at the top of its tree, which may be itself.
    pub root: SessionId,
    pub parent: Option<SessionId>,
    pub cwd: Option<String>,
    pub at: Time,
    pub version: Option<String>,
    pub headless: bool,
    /// Codex started it, not the person.
    pub is_subagent: bool,
    /// The person asks something here beside another thread's turn.
    pub is_a_side_chat: bool,
    pub name: Option<String>,
    /// The records before this are a copy of its parent's.
    pub first_own_record: u64,
}

#[derive(Debug)]
pub struct Row {
    pub at: Time,
    pub ordinal: u64,
    pub record: Record,
}

#[derive(Debug)]
pub enum Record {
    Meta(Meta),
    TurnStarted {
        id: String,
        by_itself: bool,
    },
    ReviewerSet(Reviewer),
    PlanProposed(Option<String>),
    TurnEnded {
        outcome: Outcome,
        reply: Option<String>,
    },
    Called {
        id: String,
        tool: String,
        command: Option<String>,
        commands: Option<Vec<String>>,
        question: Option<String>,
        doing: Doing,
        terms: Option<Terms>,
    },
    Answered {
        id: String,
    },
    /// Whether each terminal runs. A patch says nothing about the others.
    Terminals {
        is_patch: bool,
        running: Vec<(String, bool)>,
    },
    CommandEnded(EndedCommand),
    SubagentStarted {
        thread: String,
        name: Option<String>,
    },
    SubagentFinished {
        thread: String,
    },
    Spent {
        call: ModelCall,
        /// The thread that made the call.
        thread: Option<SessionId>,
    },
    PlanLimits(Vec<PlanWindow>),
    Unknown(String),
}

#[derive(Clone, Debug)]
pub struct EndedCommand {
    pub call: String,
    pub terminal: Option<String>,
    pub command: Option<String>,
    pub started_at: Time,
    pub how: Ending,
    /// SIGTERM ended it.
    pub was_terminated: bool,
    /// The end of it, if the command failed.
    pub output: Option<String>,
}

#[derive(Deserialize)]
struct Line<'a> {
    timestamp: Time,
    #[serde(default)]
    ordinal: u64,
    r#type: &'a str,
    #[serde(borrow)]
    payload: Payload<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload<'a> {
    r#type: Option<&'a str>,
    id: Option<String>,
    session_id: Option<String>,
    parent_thread_id: Option<String>,
    cwd: Option<String>,
    cli_version: Option<String>,
    source: Value,
    thread_source: Value,
    approval_policy: Value,
    approvals_reviewer: Value,
    agent_path: Option<String>,
    subagent_history_start_ordinal: Option<u64>,
    turn_id: Option<String>,
    turn_attribution: Value,
    #[serde(borrow)]
    last_agent_message: Option<Text<'a>>,
    error: Value,
    reason: Value,
    call_id: Option<String>,
    name: Option<String>,
    #[serde(alias = "input")]
    arguments: Option<&'a RawValue>,
    full: bool,
    state: State,
    item: Option<&'a RawValue>,
    started_at_ms: Option<f64>,
    thread_id: Option<SessionId>,
    response_id: Option<String>,
    usage: Option<&'a RawValue>,
    rate_limits: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct State {
    /// Absent from a patch that leaves them alone, and null in one that clears them.
    #[serde(default, deserialize_with = "present")]
    command_sessions: Option<Option<Terminals>>,
}

fn present<'de, D: serde::Deserializer<'de>>(
    value: D,
) -> Result<Option<Option<Terminals>>, D::Error> {
    Deserialize::deserialize(value).map(Some)
}

#[derive(Deserialize)]
struct Terminals {
    #[serde(default)]
    sessions: BTreeMap<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Item<'a> {
    r#type: &'a str,
    id: String,
    process_id: Option<String>,
    #[serde(borrow)]
    command: Vec<Text<'a>>,
    text: Option<Text<'a>>,
    exit_code: Option<i64>,
    aggregated_output: Option<&'a RawValue>,
    kind: Option<String>,
    agent_thread_id: Option<String>,
    agent_path: Option<String>,
}

fn is_irrelevant(kind: &[u8]) -> bool {
    IRRELEVANT
        .iter()
        .any(|start| kind.starts_with(start.as_bytes()))
}

/// Most of a rollout's bytes are in records that can be told by their start.
fn is_plainly_irrelevant(line: &[u8]) -> bool {
    const KIND: &[u8] = br#""payload":{"type":""#;
    memchr::memmem::find(&line[..line.len().min(HEAD)], KIND)
        .map(|at| &line[at + KIND.len()..])
        .is_some_and(|rest| is_irrelevant(rest) && !tells_of_limits(rest))
}

fn tells_of_limits(from_its_kind: &[u8]) -> bool {
    from_its_kind.starts_with(b"token_count")
        && memchr::memmem::find(from_its_kind, b"used_percent").is_some()
}

pub fn parse(line: &[u8]) -> Result<Option<Row>, BadLine> {
    if is_plainly_irrelevant(line) {
        return Ok(None);
    }
    let Line {
        timestamp: at,
        ordinal,
        r#type,
        payload,
    } = serde_json::from_slice(line)?;
    Ok(payload.record(r#type, at).map(|record| Row {
        at,
        ordinal,
        record,
    }))
}

pub fn meta(line: &[u8]) -> Option<Meta> {
    match parse(line).ok()??.record {
        Record::Meta(meta) => Some(meta),
        _ => None,
    }
}

/// The name that a line of the index gives to this thread.
pub fn title(line: &[u8], thread: &SessionId) -> Option<String> {
    memchr::memmem::find(line, thread.as_str().as_bytes())?;
    let entry: Value = serde_json::from_slice(line).ok()?;
    entry["thread_name"]
        .as_str()
        .filter(|_| entry["id"] == thread.as_str())
        .map(str::to_owned)
}

fn end_of(output: &RawValue) -> Option<String> {
    let output: Text = part(output)?;
    Some(
        output[output.ceil_char_boundary(output.len().saturating_sub(KEPT_OUTPUT_BYTES))..]
            .to_owned(),
    )
}

fn last_part(path: Option<String>) -> Option<String> {
    path?.rsplit('/').next().map(str::to_owned)
}

/// An error's message is often the body of the service's answer, with the words inside it.
pub fn failure(error: &Value) -> Outcome {
    let message = error["message"].as_str().unwrap_or_default();
    let body: Value = serde_json::from_str(message).unwrap_or_default();
    Outcome::Failed(json::reply(
        body["error"]["message"].as_str().unwrap_or(message),
    ))
}

impl Payload<'_> {
    fn record(self, outer_type: &str, at: Time) -> Option<Record> {
        Some(match self.r#type.unwrap_or(outer_type) {
            "session_meta" => Record::Meta(Meta {
                root: self.session_id.or(self.id.clone())?.into(),
                id: self.id?.into(),
                parent: self.parent_thread_id.map(SessionId::from),
                cwd: self.cwd,
                at,
                version: self.cli_version,
                headless: self.source == "exec",
                is_subagent: self.source.get("subagent").is_some(),
                is_a_side_chat: self.thread_source == "tui_side_chat",
                name: last_part(self.agent_path),
                first_own_record: self.subagent_history_start_ordinal.unwrap_or(0),
            }),
            "task_started" => Record::TurnStarted {
                id: self.turn_id.unwrap_or_default(),
                by_itself: self.turn_attribution["turn_trigger"] == "goal",
            },
            "turn_context" => Record::ReviewerSet(Reviewer::of(
                &self.approval_policy,
                &self.approvals_reviewer,
            )),
            "task_complete" => Record::TurnEnded {
                outcome: if self.error.is_null() {
                    Outcome::Completed
                } else {
                    failure(&self.error)
                },
                reply: self.last_agent_message.map(|text| text.as_reply()),
            },
            "turn_aborted" if self.reason == "budget_limited" => Record::TurnEnded {
                outcome: Outcome::Failed("Its budget is used up.".into()),
                reply: None,
            },
            "turn_aborted" => Record::TurnEnded {
                outcome: Outcome::Interrupted,
                reply: None,
            },
            "function_call" | "custom_tool_call" => self.call()?,
            "function_call_output" | "custom_tool_call_output" => {
                Record::Answered { id: self.call_id? }
            }
            "token_usage_record" => {
                let tokens = part::<CallUsage>(self.usage?)?.tokens();
                Record::Spent {
                    call: ModelCall::new(
                        (self.response_id, self.turn_id),
                        Usage::of_tokens(tokens),
                    ),
                    thread: self.thread_id,
                }
            }
            "token_count" => Record::PlanLimits(part::<RateLimits>(self.rate_limits?)?.windows()),
            "world_state" => self.terminals()?,
            "item_completed" => self.item(at)?,
            other if is_irrelevant(other.as_bytes()) => return None,
            other => Record::Unknown(other.to_owned()),
        })
    }

    fn call(self) -> Option<Record> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Arguments<'a> {
            #[serde(borrow)]
            cmd: Option<Text<'a>>,
            questions: Value,
        }

        let tool = self.name?;
        let text = self.arguments.and_then(part::<String>).unwrap_or_default();
        let arguments: Arguments = serde_json::from_str(&text).unwrap_or_default();
        let question = arguments.questions[0]["question"]
            .as_str()
            .unwrap_or_default();
        let question = (tool == "request_user_input").then(|| question.to_owned());
        let commands = commands_in(&tool, &text);
        let doing = doing_of(&tool, &text);
        let terms = Terms::of(&tool, &text);
        let tool = unwrap(&tool, &text).0.to_owned();
        Some(Record::Called {
            id: self.call_id?,
            command: kept(&arguments.cmd),
            commands,
            question,
            tool,
            doing,
            terms,
        })
    }

    fn terminals(self) -> Option<Record> {
        let listed = self.state.command_sessions.or(self.full.then_some(None))?;
        let is_patch = !self.full && listed.is_some();
        let running = listed
            .into_iter()
            .flat_map(|listed| listed.sessions)
            .filter_map(|(id, entry)| {
                // Only a status that we know to mean an end is taken for one.
                (entry.is_null() || !entry["status"].is_null())
                    .then(|| (id, !entry.is_null() && entry["status"] != "Exited"))
            });
        Some(Record::Terminals {
            is_patch,
            running: running.collect(),
        })
    }

    fn item(self, at: Time) -> Option<Record> {
        let item: Item = part(self.item?)?;
        Some(match (item.r#type, item.kind.as_deref()) {
            ("CommandExecution", _) => Record::CommandEnded(EndedCommand {
                call: item.id,
                terminal: item.process_id,
                command: item.command.last().map(Text::kept),
                started_at: self.started_at_ms.map_or(at, epoch_time),
                how: ending(item.exit_code),
                was_terminated: item.exit_code == Some(TERMINATED),
                output: item
                    .aggregated_output
                    .filter(|_| ending(item.exit_code) == Ending::Failed)
                    .and_then(end_of),
            }),
            ("Plan", _) => Record::PlanProposed(item.text.map(|text| text.as_reply())),
            ("SubAgentActivity", Some("started")) => Record::SubagentStarted {
                thread: item.agent_thread_id?,
                name: last_part(item.agent_path),
            },
            ("SubAgentActivity", Some("completed")) => Record::SubagentFinished {
                thread: item.agent_thread_id?,
            },
            _ => return None,
        })
    }
}

/// The exit code of a command that SIGTERM has ended.
const TERMINATED: i64 = 143;

/// Codex mostly reports -1 for a command that it killed itself, and `/stop` sends SIGTERM.
pub fn ending(exit_code: Option<i64>) -> Ending {
    match exit_code {
        Some(0) => Ending::Completed,
        Some(-1 | TERMINATED) | None => Ending::Stopped,
        Some(_) => Ending::Failed,
    }
}
