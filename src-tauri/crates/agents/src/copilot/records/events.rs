//! Decodes `events.jsonl`.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;
use trueidle_lifecycle::{
    CallEvent, Cause, Ending, Event, Observation, Outcome, Payer, Schedule, Source, TaskEvent,
    TaskFacts, TaskId, TaskKind, Time, TurnEvent, Verb, WakeEvent,
};

use super::authorship::Copies;
use super::authorship::{Author, Authorship};
use super::costs;
use super::rows::{
    self, Completion, Failure, Hook, Load, Message, Notification, Permission, Record, Request,
    Scheduled,
};
use super::shells::{ShellPhase, Shells};
use super::subagents::Subagents;
use crate::copilot::AGENT;
use crate::formats::{Clues, Format};
use crate::json::kept;
use crate::recap::DETAILS_CHARACTERS;
use crate::turn_payer::{TurnPayer, spent, spent_by};
use crate::{BadLine, Unknowns};

const MOST_OPEN_CALLS: usize = 256;

#[derive(Debug, Default)]
pub struct Decoder {
    pub authorship: Authorship,
    pub shells: Shells,
    pub subagents: Subagents,
    /// The latest model request of the session, which is `None`, and of each subagent.
    requests: BTreeMap<Option<TaskId>, ModelRequest>,
    /// Each open call and permission request, with whose it is and the subagent that it reads.
    calls: BTreeMap<String, (Option<TaskId>, Option<TaskId>)>,
    schedules: BTreeMap<u64, (TaskId, Option<Duration>)>,
    /// A Stop hook has sent the model back, so the next prompt is the hook's.
    awaits_a_hooks_prompt: bool,
    turn_payer: TurnPayer,
    copies: Copies,
    latest: Time,
    /// A file that has been rewritten repeats what is dated up to this.
    repeats_until: Option<Time>,
    pub has_shut_down: bool,
    pub version: Option<String>,
    pub unknowns: Unknowns,
}

#[derive(Debug, Default)]
struct ModelRequest {
    made_at: Time,
    /// The model's answer calls for no other.
    is_the_last: bool,
}

pub fn clues(line: &[u8]) -> Option<Clues> {
    let record = serde_json::from_slice::<Record>(line)
        .ok()
        .filter(Record::is_a_load)?;
    let Load {
        session_id: session,
        context,
        ..
    } = record.data().ok()?;
    let format = Some(Format::RecordOf(AGENT));
    Some(Clues {
        format,
        session,
        cwd: context.and_then(|context| context.cwd),
        time: Some(record.timestamp),
    })
}

pub fn call_has_failed(line: &[u8], _call: &str) -> bool {
    !serde_json::from_slice::<Record>(line).is_ok_and(|record| {
        record
            .data::<Completion>()
            .is_ok_and(|completion| completion.success)
    })
}

impl Decoder {
    pub fn with(authorship: Authorship) -> Self {
        Self {
            authorship,
            ..Self::default()
        }
    }

    /// What the commands of the session, or of one of its subagents, carry.
    pub fn tag_of<'a>(&'a self, owner: Option<&TaskId>, session: &'a str) -> Option<&'a str> {
        match owner {
            Some(owner) => self.subagents.0.get(owner)?.tag.as_deref(),
            None => Some(session),
        }
    }

    pub fn subagent_tags(&self) -> impl Iterator<Item = &str> {
        self.subagents
            .0
            .values()
            .filter_map(|subagent| subagent.tag.as_deref())
    }

    pub fn decode(&mut self, line: &[u8]) -> Result<Vec<Observation>, BadLine> {
        let record: Record = serde_json::from_slice(line)?;
        if self
            .repeats_until
            .is_some_and(|until| record.timestamp <= until)
        {
            return Ok(Vec::new());
        }
        self.latest = self.latest.max(record.timestamp);
        self.repeats_until = None;
        let mut author = self.authorship.of(&record);
        let is_a_copy = self.copies.is_one(&record);
        if is_a_copy {
            author = Author::Earlier;
        }
        let mut events = match author {
            Author::Ours => self.events(&record, ShellPhase::Own)?,
            // Schedules come back with the session.
            Author::Earlier if record.r#type.starts_with("session.schedule_") => {
                self.events(&record, ShellPhase::Former)?
            }
            Author::Earlier => self
                .events(&record, ShellPhase::Former)
                .map(|_| Vec::new())?,
            Author::Another => Vec::new(),
        };
        self.turn_payer.follow(&events, record.timestamp);
        events.extend(self.spent_in(&record, author, is_a_copy));
        Ok(dated(events, record.timestamp))
    }

    fn spent_in(&mut self, record: &Record, author: Author, is_a_copy: bool) -> Option<Event> {
        let call = costs::call_in(record)?;
        match author {
            _ if is_a_copy => Some(spent_by(Payer::Parent, call)),
            Author::Earlier => Some(spent_by(Payer::EarlierProcess, call)),
            Author::Another => None,
            Author::Ours => {
                let speaker = record.agent_id.clone();
                Some(spent(self.turn_payer.spending(
                    vec![call],
                    speaker,
                    record.timestamp,
                )))
            }
        }
    }

    /// A rewind cuts the file short, and so does an interrupt that comes before the model's first
    /// word.
    pub fn file_was_cut(&mut self) -> Vec<Observation> {
        self.repeats_until = Some(self.latest);
        dated(self.end_turn(None, Outcome::Interrupted), self.latest)
    }

    fn events(&mut self, record: &Record, standing: ShellPhase) -> serde_json::Result<Vec<Event>> {
        let speaker = record.agent_id.as_ref();
        let at = record.timestamp;
        Ok(match (record.r#type, speaker) {
            _ if record.is_a_load() => self.load(record.data()?, at),
            ("session.shutdown", None) => {
                self.has_shut_down = true;
                Vec::new()
            }
            ("user.message", None) => self.prompt(record.data()?, at),
            ("user.message", Some(subagent)) => {
                let prompt = record
                    .data::<Message>()?
                    .content
                    .map(|content| content.clipped(DETAILS_CHARACTERS));
                self.subagents.prompted(subagent, prompt)
            }
            ("system.notification", _) => self.notice(record, standing)?,
            ("assistant.turn_start", _) => {
                self.requests.insert(
                    speaker.cloned(),
                    ModelRequest {
                        made_at: at,
                        is_the_last: false,
                    },
                );
                Vec::from_iter(
                    speaker
                        .is_none()
                        .then_some(Event::Turn(TurnEvent::Started(Cause::Unknown))),
                )
            }
            ("assistant.message" | "session.task_complete", _) => {
                self.message(record.data()?, speaker, at)
            }
            ("assistant.turn_end", _) => match self.requests.remove(&record.agent_id) {
                Some(request) if request.is_the_last => self.end_turn(speaker, Outcome::Completed),
                _ => Vec::new(),
            },
            ("session.error", _) => {
                let message = record
                    .data::<Failure>()?
                    .message
                    .map(|message| message.as_reply());
                self.end_turn(speaker, Outcome::Failed(message.unwrap_or_default()))
            }
            ("hook.start" | "hook.end", None) => self.hook(record)?,
            ("abort", _) => self.end_turn(speaker, Outcome::Interrupted),
            ("tool.execution_start", _) => self.call(&record.data()?, speaker, at),
            ("tool.execution_complete", _) => self.completion(record, standing)?,
            ("permission.requested" | "permission.completed", _) => {
                self.permission(record.data()?, speaker, at)
            }
            ("subagent.started", Some(id)) => {
                let started: rows::Subagent = record.data()?;
                let call = started
                    .tool_call_id
                    .as_ref()
                    .and_then(|call| self.calls.get(call));
                self.subagents
                    .start(id, started, call.and_then(|(owner, _)| owner.clone()), at)
            }
            ("subagent.completed", Some(id)) => {
                if record.data::<rows::Subagent>()?.cancelled {
                    self.end_subagent(id, Ending::Stopped)
                } else {
                    self.end_subagent(id, Ending::Completed)
                }
            }
            ("subagent.failed", Some(id)) => self.end_subagent(id, Ending::Failed),
            ("session.usage_record", Some(id)) => {
                let usage: Value = record.data()?;
                let tag = usage["usage"]["accounting"]["sourceSessionId"]
                    .as_str()
                    .map(str::to_owned);
                self.subagents
                    .0
                    .entry(id.clone())
                    .and_modify(|subagent| subagent.tag = subagent.tag.take().or(tag));
                Vec::new()
            }
            ("session.schedule_created", _) => vec![self.schedule(record, standing)?],
            ("session.schedule_cancelled", _) => {
                let schedule = self.schedules.remove(&record.data::<Scheduled>()?.id);
                Vec::from_iter(schedule.map(|(task, _)| {
                    Event::Task(TaskEvent::Ended {
                        task,
                        how: Ending::Completed,
                    })
                }))
            }
            (kind, _) => {
                if !rows::is_known(kind) {
                    self.unknowns.count("Copilot event", kind);
                }
                Vec::new()
            }
        })
    }

    fn load(&mut self, load: Load, at: Time) -> Vec<Event> {
        self.has_shut_down = false;
        self.version = load.copilot_version;
        self.shells.disown_all();
        let calls = std::mem::take(&mut self.calls)
            .into_keys()
            .map(|id| Event::Call(CallEvent::Closed { id }));
        calls
            .chain(self.subagents.stop_all(at))
            .chain([Event::Turn(TurnEvent::Ended(Outcome::Interrupted))])
            .collect()
    }

    /// A Stop hook runs once the turn's end has been recorded.
    fn hook(&mut self, record: &Record) -> serde_json::Result<Vec<Event>> {
        let hook: Hook = record.data()?;
        if hook.hook_type != "agentStop" {
            return Ok(Vec::new());
        }
        self.awaits_a_hooks_prompt = hook.output["decision"] == "block";
        let goes_on = record.r#type == "hook.start" || self.awaits_a_hooks_prompt;
        Ok(vec![Event::Turn(if goes_on {
            TurnEvent::Prolonged
        } else {
            TurnEvent::Released
        })])
    }

    fn prompt(&mut self, message: Message, at: Time) -> Vec<Event> {
        if std::mem::take(&mut self.awaits_a_hooks_prompt) {
            return vec![Event::Turn(TurnEvent::Started(Cause::Unknown))];
        }
        let Some(source) = message.source else {
            return vec![Event::Turn(TurnEvent::Started(Cause::Typed))];
        };
        let number = source
            .strip_prefix("schedule-")
            .and_then(|number| number.parse().ok());
        let Some((task, interval)) = number.and_then(|number| self.schedules.get(&number)) else {
            return Vec::new();
        };
        let fired = Event::Task(TaskEvent::ScheduleFired {
            task: Some(task.clone()),
            prompt: None,
            wakeup: None,
        });
        let due = interval.map(|interval| {
            Event::Task(TaskEvent::ScheduleDue {
                task: task.clone(),
                due: at + interval,
            })
        });
        [fired, Event::Turn(TurnEvent::Started(Cause::Wake))]
            .into_iter()
            .chain(due)
            .collect()
    }

    fn notice(&mut self, record: &Record, standing: ShellPhase) -> serde_json::Result<Vec<Event>> {
        let Notification { kind: notice } = record.data()?;
        let listener = record.agent_id.as_ref();
        let mut events = Vec::new();
        let task = if let Some((task, how)) = self.shells.noticed(&notice, listener, standing) {
            events.extend(how.map(|how| {
                Event::Task(TaskEvent::Ended {
                    task: task.clone(),
                    how,
                })
            }));
            task
        } else if let Some(task) = notice
            .agent_id
            .filter(|_| notice.r#type.starts_with("agent_"))
        {
            task
        } else {
            return Ok(events);
        };
        events.extend(
            listener
                .is_none()
                .then_some([
                    Event::Turn(TurnEvent::Started(Cause::Wake)),
                    Event::Wake(WakeEvent::Delivered { task }),
                ])
                .into_iter()
                .flatten(),
        );
        Ok(events)
    }

    fn message(&mut self, message: Message, speaker: Option<&TaskId>, at: Time) -> Vec<Event> {
        let is_the_last = message.tool_requests.is_empty();
        self.requests
            .entry(speaker.cloned())
            .or_insert(ModelRequest {
                made_at: at,
                is_the_last,
            })
            .is_the_last = is_the_last;
        let asked_at = self.asked_at(speaker, at);
        for call in &message.tool_requests {
            self.shells.called(call, speaker, asked_at, at);
        }
        let text = message.content.filter(|text| !text.trim().is_empty());
        let Some(id) = speaker else {
            return vec![Event::Turn(TurnEvent::ModelSpoke {
                text: text.map(|text| text.as_reply()),
                closing: false,
            })];
        };
        if let Some((subagent, text)) = self.subagents.0.get_mut(id).zip(text) {
            subagent.details.latest_text = Some(text.clipped(DETAILS_CHARACTERS));
        }
        Vec::new()
    }

    /// A time before any process of the speaker's present calls.
    fn asked_at(&self, speaker: Option<&TaskId>, at: Time) -> Time {
        match speaker {
            Some(id) => self
                .subagents
                .0
                .get(id)
                .map_or(at, |subagent| subagent.started_at),
            None => self
                .requests
                .get(&None)
                .map_or(at, |request| request.made_at),
        }
    }

    fn end_turn(&mut self, speaker: Option<&TaskId>, outcome: Outcome) -> Vec<Event> {
        match (speaker, outcome) {
            (None, outcome) => {
                self.awaits_a_hooks_prompt = false;
                let mut events = self.close_calls_of(None);
                events.push(Event::Turn(TurnEvent::Ended(outcome)));
                events
            }
            (Some(id), _) if !self.subagents.runs_again(id) => Vec::new(),
            (Some(id), Outcome::Failed(_)) => self.end_subagent(id, Ending::Failed),
            (Some(id), Outcome::Interrupted) => self.end_subagent(id, Ending::Stopped),
            (Some(id), _) => self.end_subagent(id, Ending::Completed),
        }
    }

    fn end_subagent(&mut self, id: &TaskId, how: Ending) -> Vec<Event> {
        self.requests.remove(&Some(id.clone()));
        [
            self.close_calls_of(Some(id)),
            self.subagents.end(id, how, self.latest),
        ]
        .concat()
    }

    fn close_calls_of(&mut self, speaker: Option<&TaskId>) -> Vec<Event> {
        self.shells.forget_calls_of(speaker);
        let closed = self
            .calls
            .extract_if(.., |_, (owner, _)| owner.as_ref() == speaker);
        closed
            .map(|(id, _)| Event::Call(CallEvent::Closed { id }))
            .collect()
    }

    fn call(&mut self, request: &Request, speaker: Option<&TaskId>, at: Time) -> Vec<Event> {
        self.shells
            .called(request, speaker, self.asked_at(speaker, at), at);
        let id = request.tool_call_id.clone();
        let doing = request.doing();
        let read = request
            .arguments()
            .target
            .filter(|_| request.name == "read_agent")
            .map(TaskId::from);
        if self.calls.len() < MOST_OPEN_CALLS {
            self.calls.insert(id.clone(), (speaker.cloned(), read));
        }
        match doing.verb {
            Verb::Ask => vec![Event::Call(CallEvent::QuestionAsked { id, about: doing })],
            _ => vec![Event::Call(CallEvent::Described {
                id,
                task: speaker.cloned(),
                doing,
            })],
        }
    }

    fn completion(
        &mut self,
        record: &Record,
        standing: ShellPhase,
    ) -> serde_json::Result<Vec<Event>> {
        let completion: Completion = record.data()?;
        let mut events = self.shells.completed(record, &completion, standing);
        events.extend(self.subagents.call_completed(&completion.tool_call_id));
        // A result that the model has read for itself gets no notice.
        let read = self
            .calls
            .remove(&completion.tool_call_id)
            .and_then(|(_, read)| read);
        events.extend(
            read.filter(|id| !self.subagents.is_running(id))
                .map(|id| Event::Wake(WakeEvent::Dropped { task: Some(id) })),
        );
        events.push(Event::Call(CallEvent::Closed {
            id: completion.tool_call_id,
        }));
        Ok(events)
    }

    fn permission(
        &mut self,
        permission: Permission,
        speaker: Option<&TaskId>,
        at: Time,
    ) -> Vec<Event> {
        let Permission {
            request_id: id,
            permission_request,
            tool_call_id,
        } = permission;
        let Some(doing) = permission_request.map(|asked| asked.doing()) else {
            if let Some(call) = &tool_call_id {
                self.shells.allowed(call, at);
            }
            self.calls.remove(&id);
            return vec![Event::Call(CallEvent::Closed { id })];
        };
        self.calls.insert(id.clone(), (speaker.cloned(), None));
        vec![Event::Call(CallEvent::QuestionAsked { id, about: doing })]
    }

    fn schedule(&mut self, record: &Record, standing: ShellPhase) -> serde_json::Result<Event> {
        let Scheduled {
            id: number,
            interval_ms,
            cron,
            prompt,
            recurring,
        } = record.data()?;
        let id = record.task_id("sc");
        let prompt = kept(&prompt);
        let recurring = recurring.unwrap_or(true);
        let interval = interval_ms.map(Duration::from_millis);
        let label = interval.map(|interval| {
            format!(
                "{} {}",
                if recurring { "Every" } else { "After" },
                trueidle_view::text::span(interval)
            )
        });
        let next_at = interval
            .filter(|_| standing == ShellPhase::Own)
            .map(|interval| record.timestamp + interval);
        self.schedules
            .insert(number, (id.clone(), interval.filter(|_| recurring)));
        let schedule = Schedule {
            label: label.or(cron.clone()),
            prompt: prompt.clone(),
            recurring,
            cron,
            next_at,
            ..Schedule::default()
        };
        Ok(Event::Task(TaskEvent::Started(TaskFacts {
            description: prompt,
            started_at: Some(record.timestamp),
            schedule: Some(schedule),
            ..TaskFacts::new(id, TaskKind::Schedule)
        })))
    }
}

fn dated(events: Vec<Event>, at: Time) -> Vec<Observation> {
    events
        .into_iter()
        .map(|event| Observation {
            at,
            source: Source::Record,
            event,
        })
        .collect()
}
