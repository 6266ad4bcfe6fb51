//! The `stream-json` frames between the CLI and its host.

use std::collections::VecDeque;

use serde::Deserialize;
use serde_json::value::RawValue;
use trueidle_lifecycle::{
    Activity, CallEvent, Cause, Event, Observation, Outcome, PersonEvent, SessionEvent, Source,
    TaskEvent, TaskFacts, TaskId, Time, TurnEvent,
};

use super::costs::{RateLimits, RunningTotals};
use crate::BadLine;
use crate::claude::records::message::{Message, first_text};
use crate::claude::records::notice::ending;
use crate::claude::records::tools::{Calls, summarize, task_kind};
use crate::json::{Text, epoch_time, kept, part};

const REMEMBERED_IDS: usize = 256;

#[derive(Debug, Default)]
pub struct StreamDecoder {
    calls: Calls,
    /// Once a stream has shown a level, edges only add detail.
    has_levels: bool,
    /// The task that each tool call started. A subagent's messages name only the call.
    tasks_by_call: VecDeque<(String, TaskId)>,
    /// The tool call that each open permission request is about.
    questions: VecDeque<(String, String)>,
    prompt_sent: bool,
    totals: RunningTotals,
    session: Option<String>,
    clock: Time,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Frame<'a> {
    #[serde(borrow)]
    r#type: Text<'a>,
    subtype: Text<'a>,
    session_id: Option<String>,
    cwd: Option<String>,
    written_at: Option<Time>,
    timestamp: Option<Time>,
    state: Text<'a>,
    wakeup_source: Option<Text<'a>>,
    message: Option<&'a RawValue>,
    parent_tool_use_id: Option<String>,
    tool_use_result: Option<&'a RawValue>,
    tasks: Option<Vec<Listed<'a>>>,
    task_id: Option<String>,
    tool_use_id: Option<String>,
    task_type: Text<'a>,
    description: Option<Text<'a>>,
    parent_task_id: Option<String>,
    is_backgrounded: Option<bool>,
    ambient: bool,
    skip_transcript: bool,
    status: Option<Text<'a>>,
    patch: Option<Patch>,
    last_tool_name: Option<String>,
    usage: Option<Usage>,
    is_error: bool,
    num_turns: Option<u64>,
    local_command: Text<'a>,
    terminal_reason: Option<Text<'a>>,
    result: Option<&'a RawValue>,
    total_cost_usd: Option<f64>,
    #[serde(rename = "modelUsage")]
    model_usage: Option<&'a RawValue>,
    rate_limit_info: Option<&'a RawValue>,
    request_id: Option<String>,
    request: Option<Request<'a>>,
    response: Option<Response>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Listed<'a> {
    task_id: String,
    #[serde(borrow)]
    task_type: Text<'a>,
    description: Option<Text<'a>>,
    start_time: Option<f64>,
    parent_task_id: Option<String>,
    ambient: bool,
    skip_transcript: bool,
}

#[derive(Deserialize)]
struct Patch {
    status: Option<String>,
    end_time: Option<f64>,
    is_backgrounded: Option<bool>,
}

#[derive(Deserialize)]
struct Usage {
    tool_uses: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Request<'a> {
    subtype: String,
    task_id: Option<String>,
    tool_name: String,
    tool_use_id: Option<String>,
    #[serde(borrow)]
    input: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Response {
    request_id: Option<String>,
}

fn remember<T>(recent: &mut VecDeque<T>, item: T) {
    if recent.len() == REMEMBERED_IDS {
        recent.pop_front();
    }
    recent.push_back(item);
}

impl StreamDecoder {
    /// `start` is the time of the frames that come before any that has its own.
    pub fn starting_at(start: Time) -> Self {
        Self {
            clock: start,
            ..Self::default()
        }
    }

    /// Decodes a line from the CLI. A live stream gives `arrived`; a saved one runs on its own
    /// clock.
    pub fn decode(
        &mut self,
        line: &[u8],
        arrived: Option<Time>,
    ) -> Result<Vec<Observation>, BadLine> {
        let frame: Frame = serde_json::from_slice(line)?;
        let ended_at = frame
            .patch
            .as_ref()
            .and_then(|patch| patch.end_time)
            .map(epoch_time);
        let own_time = frame
            .written_at
            .or(frame.timestamp)
            .or(ended_at)
            .unwrap_or_default();
        self.clock = arrived.unwrap_or(self.clock.max(own_time));
        let mut events: Vec<_> = self.conversation(&frame).into_iter().collect();
        match &*frame.r#type {
            "system" => events.extend(self.system(&frame)),
            "assistant" | "user" => events.extend(self.message(&frame)),
            "result" => {
                let models = frame.model_usage.and_then(part);
                events.extend(self.totals.take_result(frame.total_cost_usd, models));
                events.extend(result(&frame));
            }
            "rate_limit_event" => {
                events.extend(frame.rate_limit_info.and_then(part).map(RateLimits::event));
            }
            "control_request" => events.extend(self.question(&frame)),
            "control_cancel_request" => events.extend(self.answered(frame.request_id.as_deref())),
            "command_lifecycle" if &*frame.state == "started" => {
                let wakeup = frame.wakeup_source.map(|source| &*source == "loop_wakeup");
                events.extend(wakeup.map(|_| {
                    Event::Task(TaskEvent::ScheduleFired {
                        task: None,
                        prompt: None,
                        wakeup,
                    })
                }));
            }
            _ => {}
        }
        Ok(self.stamp(events))
    }

    /// Decodes a line from the host. Its requests tell a stop that a person asked for from a loss.
    pub fn decode_input(
        &mut self,
        line: &[u8],
        arrived: Time,
    ) -> Result<Vec<Observation>, BadLine> {
        let frame: Frame = serde_json::from_slice(line)?;
        self.clock = arrived;
        self.prompt_sent |= &*frame.r#type == "user";
        let event = match frame.request {
            Some(request) if request.subtype == "stop_task" => request
                .task_id
                .map(|task| Event::Person(PersonEvent::StopRequested(task.into()))),
            Some(request) if request.subtype == "interrupt" => {
                Some(Event::Person(PersonEvent::InterruptRequested))
            }
            Some(request) if request.subtype == "end_session" => {
                Some(Event::Person(PersonEvent::ResetRequested))
            }
            _ => self.answered(
                frame
                    .response
                    .and_then(|response| response.request_id)
                    .as_deref(),
            ),
        };
        Ok(self.stamp(event.into_iter().collect()))
    }

    fn stamp(&self, events: Vec<Event>) -> Vec<Observation> {
        events
            .into_iter()
            .map(|event| Observation {
                at: self.clock,
                source: Source::Stream,
                event,
            })
            .collect()
    }

    fn conversation(&mut self, frame: &Frame) -> Option<Event> {
        let id = frame
            .session_id
            .as_ref()
            .filter(|_| self.session.is_none() || &*frame.subtype == "init")?;
        self.session = Some(id.clone());
        Some(Event::Session(SessionEvent::ConversationNamed {
            id: id.as_str().into(),
            cwd: frame.cwd.clone(),
        }))
    }

    fn system(&mut self, frame: &Frame) -> Option<Event> {
        let task = frame.task_id.as_deref().map(TaskId::from);
        match &*frame.subtype {
            "init" => {
                let is_typed = std::mem::take(&mut self.prompt_sent);
                self.totals.begin_turn(is_typed, self.clock);
                Some(Event::Turn(TurnEvent::Started(if is_typed {
                    Cause::Typed
                } else {
                    Cause::Unknown
                })))
            }
            "session_state_changed" => Some(Event::Session(SessionEvent::ActivityChanged(
                match &*frame.state {
                    "running" => Activity::Busy,
                    "idle" => Activity::Idle,
                    "requires_action" => Activity::Asking,
                    _ => Activity::Unknown,
                },
            ))),
            "background_tasks_changed" => {
                let shown = frame
                    .tasks
                    .as_ref()?
                    .iter()
                    .filter(|task| !task.ambient && !task.skip_transcript);
                self.has_levels = true;
                Some(Event::Task(TaskEvent::Listed(
                    shown.map(|task| self.listed(task)).collect(),
                )))
            }
            "task_started" if !frame.ambient && !frame.skip_transcript => {
                Some(self.task_started(frame, task?))
            }
            "task_progress" => Some(Event::Task(TaskEvent::Progressed {
                task: task?,
                last_tool: frame.last_tool_name.clone(),
                tool_calls: frame.usage.as_ref().and_then(|usage| usage.tool_uses),
            })),
            "task_updated" => match frame.patch.as_ref()? {
                Patch {
                    status: Some(status),
                    ..
                } => Some(Event::Task(TaskEvent::Ended {
                    task: task?,
                    how: ending(status)?,
                })),
                Patch {
                    is_backgrounded: Some(true),
                    ..
                } if !self.has_levels => Some(Event::Task(TaskEvent::Started(TaskFacts {
                    id: task?,
                    ..TaskFacts::default()
                }))),
                Patch { .. } => None,
            },
            "task_notification" => Some(Event::Task(TaskEvent::Ended {
                task: task?,
                how: ending(frame.status.as_ref()?)?,
            })),
            _ => None,
        }
    }

    /// A level comes before the frame that names the task's call, so the description has to find
    /// it.
    fn listed(&self, task: &Listed) -> TaskFacts {
        let facts = TaskFacts {
            description: kept(&task.description),
            started_at: task.start_time.map(epoch_time),
            parent: task.parent_task_id.as_deref().map(TaskId::from),
            ..TaskFacts::new(task.task_id.as_str(), task_kind(&task.task_type))
        };
        let is_new = self
            .tasks_by_call
            .iter()
            .all(|(_, known)| *known != facts.id);
        match task
            .description
            .as_ref()
            .filter(|_| is_new)
            .and_then(|text| self.calls.described_as(text))
        {
            Some(call) => call.describe(facts),
            None => facts,
        }
    }

    fn task_started(&mut self, frame: &Frame, task: TaskId) -> Event {
        if let Some(call) = &frame.tool_use_id {
            remember(&mut self.tasks_by_call, (call.clone(), task.clone()));
        }
        let facts = TaskFacts {
            description: kept(&frame.description),
            parent: frame.parent_task_id.as_deref().map(TaskId::from),
            ..TaskFacts::new(task, task_kind(&frame.task_type))
        };
        let call = frame.tool_use_id.as_ref().and_then(|id| self.calls.get(id));
        // Foreground work has edges too, and old streams do not say which kind an edge is.
        let in_background = frame
            .is_backgrounded
            .unwrap_or(call.is_some_and(|call| call.in_background));
        let facts = match call {
            Some(call) => call.describe(facts),
            None => facts,
        };
        if in_background && !self.has_levels {
            Event::Task(TaskEvent::Started(facts))
        } else {
            Event::Task(TaskEvent::Described(facts))
        }
    }

    fn message(&mut self, frame: &Frame) -> Vec<Event> {
        let blocks = frame
            .message
            .and_then(part::<Message>)
            .unwrap_or_default()
            .blocks();
        let call = frame.parent_tool_use_id.as_ref();
        let owner = self
            .tasks_by_call
            .iter()
            .rfind(|(id, _)| Some(id) == call)
            .map(|(_, task)| task);
        let mut events = Vec::new();
        if &*frame.r#type == "assistant" && call.is_none() {
            let text = first_text(&blocks).map(|text| text.as_reply());
            events.push(Event::Turn(TurnEvent::ModelSpoke {
                text,
                closing: false,
            }));
        }
        for block in &blocks {
            match block.r#type {
                "tool_use" => events.extend(self.calls.open(block, self.clock)),
                "tool_result" => {
                    events.extend(
                        self.calls
                            .close(block, frame.tool_use_result, owner, self.clock),
                    )
                }
                _ => {}
            }
        }
        let demote = |event| match event {
            Event::Task(TaskEvent::Started(facts))
                if self.has_levels && facts.schedule.is_none() =>
            {
                Event::Task(TaskEvent::Described(facts))
            }
            event => event,
        };
        events.into_iter().map(demote).collect()
    }

    fn question(&mut self, frame: &Frame) -> Option<Event> {
        let request = frame
            .request
            .as_ref()
            .filter(|request| request.subtype == "can_use_tool")?;
        let id = request.tool_use_id.clone().or(frame.request_id.clone())?;
        remember(&mut self.questions, (frame.request_id.clone()?, id.clone()));
        Some(Event::Call(CallEvent::Opened {
            id,
            summary: summarize(&request.tool_name, request.input),
            asks: true,
        }))
    }

    fn answered(&mut self, request: Option<&str>) -> Option<Event> {
        let index = self
            .questions
            .iter()
            .position(|(id, _)| Some(id.as_str()) == request)?;
        self.questions
            .remove(index)
            .map(|(_, id)| Event::Call(CallEvent::Closed { id }))
    }
}

fn result(frame: &Frame) -> Vec<Event> {
    let was_aborted = match &frame.terminal_reason {
        Some(reason) => reason.starts_with("aborted"),
        None => &*frame.subtype == "error_during_execution",
    };
    // A skill's model runs in a fork, whose turns are not counted.
    let is_forked_skill = &*frame.local_command == "custom";
    if was_aborted {
        vec![Event::Turn(TurnEvent::Ended(Outcome::Interrupted))]
    } else if frame.is_error {
        let text = frame
            .result
            .and_then(part::<Text>)
            .map(|text| text.as_reply());
        // Results that were held back come in a row, so this one's turn may look closed already.
        let failure = Outcome::Failed(text.unwrap_or_else(|| frame.subtype.kept()));
        vec![
            Event::Turn(TurnEvent::Started(Cause::Unknown)),
            Event::Turn(TurnEvent::Ended(failure)),
        ]
    } else if frame.num_turns == Some(0) && !is_forked_skill {
        vec![Event::Turn(TurnEvent::Ended(Outcome::Empty))]
    } else {
        vec![Event::Turn(TurnEvent::Ended(Outcome::Completed))]
    }
}
