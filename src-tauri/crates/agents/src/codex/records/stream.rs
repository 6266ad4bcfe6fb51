//! The output of `codex exec --json`. It has no times, and its ids are its own.

use serde::Deserialize;
use serde_json::Value;
use trueidle_lifecycle::{
    Cause, Event, Observation, Outcome, SessionEvent, SessionId, Source, TaskEvent, TaskFacts,
    TaskKind, Time, TurnEvent,
};

use super::rows::failure;
use crate::BadLine;
use crate::codex::commands::command_in;
use crate::codex::records::rows::ending;
use crate::json::Text;

const MOST_OPEN_COMMANDS: usize = 128;

#[derive(Debug, Default)]
pub struct ExecDecoder {
    /// The stream does not say which of them have left the foreground, until the turn ends.
    open_commands: Vec<TaskFacts>,
}

#[derive(Deserialize)]
struct Frame<'a> {
    r#type: &'a str,
    thread_id: Option<String>,
    #[serde(borrow, default)]
    item: Item<'a>,
    #[serde(default)]
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Item<'a> {
    r#type: &'a str,
    id: String,
    #[serde(borrow)]
    command: Text<'a>,
    text: Text<'a>,
    exit_code: Option<i64>,
}

/// The thread that a stream's first frame names.
pub fn opening(line: &[u8]) -> Option<SessionId> {
    let frame: Frame = serde_json::from_slice(line).ok()?;
    frame
        .thread_id
        .filter(|_| frame.r#type == "thread.started")
        .map(SessionId::from)
}

impl ExecDecoder {
    pub fn decode(&mut self, line: &[u8], at: Time) -> Result<Vec<Observation>, BadLine> {
        let Frame {
            r#type,
            thread_id,
            item,
            error,
        } = serde_json::from_slice(line)?;
        let events = match (r#type, item.r#type) {
            ("thread.started", _) => Vec::from_iter(thread_id.map(|id| {
                Event::Session(SessionEvent::ConversationNamed {
                    id: id.into(),
                    cwd: None,
                })
            })),
            ("turn.started", _) => vec![Event::Turn(TurnEvent::Started(Cause::Typed))],
            ("turn.completed", _) => self.end_turn(Outcome::Completed),
            ("turn.failed", _) => self.end_turn(failure(&error)),
            ("item.started", "command_execution")
                if self.open_commands.len() < MOST_OPEN_COMMANDS =>
            {
                let line = item.command.kept();
                let command = shlex::split(&line)
                    .and_then(|words| command_in(&words))
                    .or(Some(line));
                let facts = TaskFacts::new(item.id, TaskKind::Shell);
                self.open_commands.push(TaskFacts {
                    command,
                    started_at: Some(at),
                    ..facts
                });
                Vec::new()
            }
            ("item.completed", "command_execution") => {
                self.open_commands
                    .retain(|open| open.id.as_str() != item.id);
                vec![Event::Task(TaskEvent::Ended {
                    task: item.id.into(),
                    how: ending(item.exit_code),
                })]
            }
            ("item.completed", "agent_message") => {
                vec![Event::Turn(TurnEvent::ModelSpoke {
                    text: Some(item.text.as_reply()),
                    closing: false,
                })]
            }
            _ => Vec::new(),
        };
        Ok(events
            .into_iter()
            .map(|event| Observation {
                at,
                source: Source::Stream,
                event,
            })
            .collect())
    }

    fn end_turn(&mut self, outcome: Outcome) -> Vec<Event> {
        self.open_commands
            .drain(..)
            .map(|facts| Event::Task(TaskEvent::Started(facts)))
            .chain([Event::Turn(TurnEvent::Ended(outcome))])
            .collect()
    }
}
