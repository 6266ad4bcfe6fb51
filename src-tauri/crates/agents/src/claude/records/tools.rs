//! Tool calls and their results: how tasks and schedules begin, and how the model ends them.

use std::collections::VecDeque;
use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;
use trueidle_lifecycle::{
    CallEvent, Doing, Ending, Event, Launch, Schedule, ScheduleOwner, TaskEvent, TaskFacts, TaskId,
    TaskKind, Time, UsageEvent, Verb,
};

use super::message::{Block, blocks_of, first_text};
use crate::json::{Text, epoch_time, kept, part};

/// A call whose result never comes is forgotten after this many others.
const MOST_OPEN_CALLS: usize = 256;
const SUMMARY_CHARACTERS: usize = 500;
/// Results of 2.1.252 carry no `maxAgeMs`; their text says seven days.
const DEFAULT_CRON_AGE: Duration = Duration::from_secs(7 * 86_400);

/// The calls that have no result yet.
#[derive(Debug, Default)]
pub struct Calls {
    open: VecDeque<Call>,
    count: u64,
}

#[derive(Debug, Default)]
pub struct Call {
    id: String,
    tool: String,
    description: Option<String>,
    command: Option<String>,
    prompt: Option<String>,
    cron: Option<String>,
    pub in_background: bool,
    doing: Option<Doing>,
    at: Time,
    number: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Input<'a> {
    #[serde(borrow)]
    description: Option<Text<'a>>,
    command: Option<Text<'a>>,
    prompt: Option<Text<'a>>,
    reason: Option<Text<'a>>,
    cron: Option<Text<'a>>,
    #[serde(alias = "notebook_path")]
    file_path: Option<Text<'a>>,
    pattern: Option<Text<'a>>,
    query: Option<Text<'a>>,
    url: Option<Text<'a>>,
    run_in_background: Option<&'a RawValue>,
    questions: Vec<Question<'a>>,
}

#[derive(Deserialize)]
struct Question<'a> {
    #[serde(borrow)]
    question: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Answer<'a> {
    background_task_id: Option<String>,
    background_output_path: Option<String>,
    backgrounded_by_user: bool,
    timed_out_after_ms: Option<u64>,
    task_id: Option<String>,
    task_type: Option<String>,
    run_id: Option<String>,
    timeout_ms: Option<f64>,
    agent_id: Option<String>,
    status: Option<String>,
    #[serde(borrow)]
    description: Option<Text<'a>>,
    summary: Option<Text<'a>>,
    id: Option<String>,
    human_schedule: Option<String>,
    recurring: bool,
    durable: bool,
    next_fire_at: Option<f64>,
    max_age_ms: Option<u64>,
    scheduled_for: Option<f64>,
    stopped: bool,
    ended_loop_wakeup: bool,
    #[serde(rename = "task_id", alias = "shell_id")]
    stopped_task: Option<String>,
}

pub fn task_kind(task_type: &str) -> TaskKind {
    match task_type {
        "local_bash" => TaskKind::Shell,
        "local_agent" => TaskKind::Subagent,
        "local_workflow" => TaskKind::Workflow,
        _ => TaskKind::Other,
    }
}

/// A call as a person who is asked to allow it would want it described.
pub fn summarize(tool: &str, input: Option<&RawValue>) -> String {
    summary_of(tool, &input.and_then(part).unwrap_or_default())
}

fn summary_of(tool: &str, input: &Input) -> String {
    let question = input.questions.first().map(|asked| &asked.question);
    match (
        question.or(input.command.as_ref()),
        input.file_path.as_ref().or(input.description.as_ref()),
    ) {
        (Some(text), _) => text.clipped(SUMMARY_CHARACTERS),
        (None, Some(subject)) => format!("{tool} {}", subject.clipped(SUMMARY_CHARACTERS)),
        (None, None) => tool.to_owned(),
    }
}

fn doing_of(tool: &str, input: &Input) -> Doing {
    let (verb, subject) = match tool {
        "Bash" | "PowerShell" | "Monitor" => (Verb::Run, input.command.as_ref()),
        "Edit" | "MultiEdit" | "Write" | "NotebookEdit" => (Verb::Edit, input.file_path.as_ref()),
        "Read" => (Verb::Read, input.file_path.as_ref()),
        "Grep" | "Glob" | "WebSearch" => (
            Verb::Search,
            input.pattern.as_ref().or(input.query.as_ref()),
        ),
        "WebFetch" => (Verb::Fetch, input.url.as_ref()),
        "Agent" | "Task" => (Verb::Delegate, input.description.as_ref()),
        "AskUserQuestion" => (
            Verb::Ask,
            input.questions.first().map(|asked| &asked.question),
        ),
        _ => (Verb::Use, None),
    };
    match (subject, tool.strip_prefix("mcp__")) {
        (Some(subject), _) => Doing::new(verb, subject),
        (None, Some(server_and_tool)) => {
            Doing::new(Verb::Use, &server_and_tool.replacen("__", "/", 1))
        }
        (None, None) => Doing::new(Verb::Use, tool),
    }
}

impl Call {
    /// What the call says about the task that it starts.
    pub fn describe(&self, facts: TaskFacts) -> TaskFacts {
        let is_monitor = self.tool == "Monitor" && self.command.is_some();
        TaskFacts {
            kind: if is_monitor {
                TaskKind::Monitor
            } else {
                facts.kind
            },
            description: self.description.clone().or(facts.description),
            command: self.command.clone(),
            ..facts
        }
    }
}

impl Calls {
    pub fn get(&self, id: &str) -> Option<&Call> {
        self.open.iter().rfind(|call| call.id == id)
    }

    /// The commands that have been called for and have not ended, unless they await permission.
    pub fn foreground_commands(&self) -> impl Iterator<Item = &str> {
        self.open
            .iter()
            .filter(|call| call.tool == "Bash" && !call.in_background)
            .filter_map(|call| call.command.as_deref())
    }

    /// The one open call with this description, if there is exactly one.
    pub fn described_as(&self, description: &str) -> Option<&Call> {
        let mut matches = self
            .open
            .iter()
            .filter(|call| call.description.as_deref() == Some(description));
        matches.next().filter(|_| matches.next().is_none())
    }

    pub fn open(&mut self, block: &Block, at: Time) -> Option<Event> {
        let id = block.id.clone()?;
        let tool = block.name.clone()?;
        let input: Input = block.input.and_then(part).unwrap_or_default();
        let opened = Event::Call(CallEvent::Opened {
            id: id.clone(),
            summary: summary_of(&tool, &input),
            asks: tool == "AskUserQuestion",
        });
        // A subagent's call stays open while one of its own calls is what waits for permission.
        let opened = (tool != "Agent").then_some(opened);
        if self.open.len() == MOST_OPEN_CALLS {
            self.open.pop_front();
        }
        self.count += 1;
        let doing = Some(doing_of(&tool, &input));
        self.open.push_back(Call {
            id,
            description: kept(&input.description).or_else(|| kept(&input.reason)),
            command: kept(&input.command),
            cron: kept(&input.cron),
            prompt: input
                .prompt
                .filter(|_| tool != "Agent")
                .as_ref()
                .map(Text::kept),
            in_background: input
                .run_in_background
                .is_some_and(|flag| flag.get().contains("true")),
            doing,
            tool,
            at,
            number: self.count,
        });
        opened
    }

    /// What the call that was just opened does. `task` is the subagent that made it.
    pub fn describe_latest(&mut self, task: Option<&TaskId>) -> Option<Event> {
        let call = self.open.back_mut()?;
        Some(Event::Call(CallEvent::Described {
            doing: call.doing.take()?,
            id: call.id.clone(),
            task: task.cloned(),
        }))
    }

    /// `answer` is the structured result, which a subagent's rows may lack. `owner` is that
    /// subagent.
    pub fn close(
        &mut self,
        block: &Block,
        answer: Option<&RawValue>,
        owner: Option<&TaskId>,
        at: Time,
    ) -> Vec<Event> {
        let Some(id) = block.tool_use_id.clone() else {
            return Vec::new();
        };
        let known = self
            .open
            .iter()
            .rposition(|call| call.id == id)
            .and_then(|index| self.open.remove(index));
        let call = known.unwrap_or_else(|| Call {
            id: id.clone(),
            at,
            ..Call::default()
        });
        let interpret = |answer| interpret(&call, answer, at);
        let mut event = match answer {
            _ if block.is_error == Some(true) => None,
            // An MCP tool's structured result is the server's, and may hold any field.
            _ if call.tool.starts_with("mcp__") => {
                moved_mcp_call(&call, block).map(|facts| Event::Task(TaskEvent::Started(facts)))
            }
            Some(raw) if may_concern_a_task(&call.tool, raw) => part(raw).and_then(interpret),
            Some(_) => None,
            None => answer_from_text(&call, block).and_then(interpret),
        };
        if let Some(Event::Task(TaskEvent::Started(facts))) = &mut event {
            facts.parent = owner.cloned();
            if facts.kind == TaskKind::Shell && facts.output.is_none() {
                facts.output = output_path_in_text(block, &facts.id);
            }
        }
        let account = answer
            .filter(|_| call.tool == "Workflow")
            .and_then(account_of_workflow);
        event
            .into_iter()
            .chain(account)
            .chain([Event::Call(CallEvent::Closed { id })])
            .collect()
    }
}

/// A workflow's agents keep their transcripts in a folder that is named after its run.
fn account_of_workflow(answer: &RawValue) -> Option<Event> {
    let answer: Answer = part(answer)?;
    Some(Event::Usage(UsageEvent::AccountNamed {
        task: answer.task_id?.into(),
        account: answer.run_id?.into(),
    }))
}

/// Spares us from parsing the large results of ordinary calls.
fn may_concern_a_task(tool: &str, answer: &RawValue) -> bool {
    let mentions =
        |word: &str| memchr::memmem::find(answer.get().as_bytes(), word.as_bytes()).is_some();
    match tool {
        "" | "Monitor" | "Agent" | "Task" | "Workflow" | "CronCreate" | "CronDelete"
        | "ScheduleWakeup" => true,
        "TaskStop" | "KillShell" | "KillBash" => true,
        "Bash" | "PowerShell" => mentions("\"backgroundTaskId\""),
        _ => mentions("_launched\""),
    }
}

fn interpret(call: &Call, answer: Answer, at: Time) -> Option<Event> {
    let started = |id: &String, kind| {
        call.describe(TaskFacts {
            description: kept(&answer.description).or_else(|| kept(&answer.summary)),
            started_at: Some(at),
            launch: Some(Launch {
                called_at: call.at,
                call_number: call.number,
                answered_at: at,
            }),
            ..TaskFacts::new(id.as_str(), kind)
        })
    };
    let ended = |id: &String, how| {
        Some(Event::Task(TaskEvent::Ended {
            task: id.as_str().into(),
            how,
        }))
    };
    let status = answer.status.as_deref();
    let launched = status == Some("async_launched");
    let facts = if let Some(id) = &answer.background_task_id {
        let began = match answer.timed_out_after_ms {
            Some(waited) => (at - Duration::from_millis(waited)).max(call.at),
            None if answer.backgrounded_by_user => call.at,
            None => at,
        };
        TaskFacts {
            started_at: Some(began),
            output: answer.background_output_path.clone(),
            ..started(id, TaskKind::Shell)
        }
    } else if let Some(id) = answer
        .task_id
        .as_ref()
        .filter(|_| status == Some("remote_launched"))
    {
        // The task runs in the cloud, so the agent's status says nothing of it.
        started(id, TaskKind::Other)
    } else if let Some(id) = answer.task_id.as_ref().filter(|_| launched) {
        started(
            id,
            task_kind(answer.task_type.as_deref().unwrap_or_default()),
        )
    } else if let Some(id) = answer
        .task_id
        .as_ref()
        .filter(|_| call.tool == "Monitor" || answer.timeout_ms.is_some())
    {
        started(id, TaskKind::Monitor)
    } else if let Some(id) = &answer.agent_id {
        match status {
            Some("async_launched" | "teammate_spawned") => started(id, TaskKind::Subagent),
            Some("completed") => return ended(id, Ending::Completed),
            _ => return None,
        }
    } else if let Some(id) = answer
        .id
        .as_ref()
        .filter(|_| answer.human_schedule.is_some())
    {
        let schedule = Schedule {
            label: answer.human_schedule.clone(),
            prompt: call.prompt.clone(),
            recurring: answer.recurring,
            owner: if answer.durable {
                ScheduleOwner::Project
            } else {
                ScheduleOwner::Conversation
            },
            cron: call.cron.clone(),
            first_at: answer.next_fire_at.map(epoch_time),
            next_at: answer.next_fire_at.map(epoch_time),
            expires_at: cron_expiry(answer.recurring, at, answer.max_age_ms),
            ..Schedule::default()
        };
        TaskFacts {
            description: call.prompt.clone(),
            schedule: Some(schedule),
            ..started(id, TaskKind::Schedule)
        }
    } else if answer.ended_loop_wakeup || (call.tool == "ScheduleWakeup" && answer.stopped) {
        return Some(Event::Task(TaskEvent::WakeupsCancelled));
    } else if let Some(id) = answer.id.as_ref().filter(|_| call.tool == "CronDelete") {
        return ended(id, Ending::Completed);
    } else if let Some(due) = answer.scheduled_for.filter(|due| *due > 0.0) {
        let schedule = wakeup_at(epoch_time(due), call.prompt.clone());
        let facts = started(&call.id, TaskKind::Schedule);
        TaskFacts {
            description: facts.description.clone().or(call.prompt.clone()),
            schedule: Some(schedule),
            ..facts
        }
    } else {
        return ended(answer.stopped_task.as_ref()?, Ending::Stopped);
    };
    Some(Event::Task(TaskEvent::Started(facts)))
}

pub fn wakeup_at(due: Time, prompt: Option<String>) -> Schedule {
    Schedule {
        label: Some("Wake-up".into()),
        prompt,
        wakeup: true,
        next_at: Some(due),
        ..Schedule::default()
    }
}

/// An age of zero means that the cron never expires.
pub fn cron_expiry(recurring: bool, created_at: Time, max_age_ms: Option<u64>) -> Option<Time> {
    let age = max_age_ms.map_or(DEFAULT_CRON_AGE, Duration::from_millis);
    (recurring && !age.is_zero()).then(|| created_at + age)
}

/// The agent's own sentence opens the text, so a command's output cannot put one in the middle.
fn answer_from_text(call: &Call, block: &Block) -> Option<Answer<'static>> {
    if !matches!(
        call.tool.as_str(),
        "Bash" | "Monitor" | "Agent" | "TaskStop"
    ) {
        return None;
    }
    let content = blocks_of(block.content);
    let text: &str = first_text(&content)?;
    let id_after = |opening: &str, marker: &str| id_after(text.strip_prefix(opening)?, marker);
    let mut answer = Answer::default();
    match call.tool.as_str() {
        "Bash" if call.in_background => {
            answer.background_task_id = id_after("Command running in background", "ID: ")
        }
        "Bash" => {
            answer.backgrounded_by_user = true;
            answer.background_task_id =
                id_after("Command did not complete within", "background (ID: ")
                    .or_else(|| id_after("Command was manually backgrounded", "ID: "));
        }
        "Monitor" => answer.task_id = id_after("Monitor started", "(task "),
        "Agent" => {
            answer.status = Some("async_launched".into());
            answer.agent_id = id_after("Async agent launched", "agentId: ");
        }
        _ => answer.stopped_task = id_after("{\"message\":\"Successfully stopped task", "task: "),
    }
    Some(answer)
}

/// Only the agent's sentence tells of this task, and the registry reads idle while it runs.
fn moved_mcp_call(call: &Call, block: &Block) -> Option<TaskFacts> {
    let content = blocks_of(block.content);
    let sentence = first_text(&content)?
        .strip_prefix("MCP tool \"")?
        .lines()
        .next()?;
    let (name, rest) = sentence.split_once("\" ")?;
    Some(TaskFacts {
        description: Some(name.chars().take(SUMMARY_CHARACTERS).collect()),
        started_at: Some(call.at),
        ..TaskFacts::new(id_after(rest, " the background as task ")?, TaskKind::Other)
    })
}

fn id_after(text: &str, marker: &str) -> Option<String> {
    let (_, rest) = text.split_once(marker)?;
    rest.split(|c: char| !c.is_ascii_alphanumeric())
        .next()
        .map(str::to_owned)
        .filter(|id| !id.is_empty())
}

fn output_path_in_text(block: &Block, task: &TaskId) -> Option<String> {
    let content = blocks_of(block.content);
    let (_, rest) = first_text(&content)?.split_once("Output is being written to: ")?;
    let name = format!("{task}.output");
    Some(rest[..rest.find(&name)? + name.len()].to_owned())
}
