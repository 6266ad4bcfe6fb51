//! The `<task-notification>` with which the agent tells the model about a task.

use std::collections::VecDeque;

use trueidle_lifecycle::{Ending, Event, TaskEvent, TaskFacts, TaskId, TaskKind};

use crate::json::Text;

const REMEMBERED_IMITATIONS: usize = 64;
/// In the summary of what `--resume` found unfinished.
const RESUMPTION_WORDS: [&str; 3] = [
    "before the previous session",
    "from the previous session",
    "Task \"MCP tool call\" was stopped",
];

pub struct Notice {
    pub tasks: Vec<TaskId>,
    ending: Option<Ending>,
    /// The notice may only be the list of unfinished tasks that `--resume` writes, which no turn
    /// follows.
    pub may_be_bookkeeping: bool,
    /// The notice is that list, in which a process gives up tasks that it did not start.
    pub is_of_a_resumption: bool,
    /// What it calls the monitor whose event it is.
    monitor: Option<String>,
}

impl Notice {
    pub fn parse(text: &str) -> Option<Self> {
        let body = text.trim_start().strip_prefix("<task-notification>")?;
        // From the summary on, a task's own words may imitate any tag.
        let free_text = ["<summary>", "<event>"]
            .iter()
            .filter_map(|tag| body.find(tag))
            .min();
        let (header, free_text) = body.split_at(free_text.unwrap_or(body.len()));
        let status = values(header, "status").next();
        let event = free_text.split_once("<event>").map(|(_, event)| event);
        let expired = event.is_some_and(|event| event.starts_with("[Monitor expired"));
        let summary = free_text
            .strip_prefix("<summary>")
            .and_then(|rest| rest.split("</summary>").next());
        let monitor = summary
            .and_then(|summary| summary.strip_prefix("Monitor event: \"")?.strip_suffix('"'));
        Some(Self {
            is_of_a_resumption: matches!(status, Some("stopped" | "failed" | "killed"))
                && summary.is_some_and(|summary| {
                    RESUMPTION_WORDS.iter().any(|words| summary.contains(words))
                }),
            monitor: monitor.map(str::to_owned),
            tasks: values(header, "task-id")
                .filter(|id| !id.starts_with("__"))
                .map(TaskId::from)
                .collect(),
            ending: status
                .and_then(ending)
                .or(expired.then_some(Ending::Completed)),
            may_be_bookkeeping: status == Some("stopped"),
        })
    }

    /// Several notices can reach the model as one prompt.
    pub fn parse_all(text: &str) -> impl Iterator<Item = Self> {
        text.match_indices("<task-notification>")
            .filter_map(|(start, _)| {
                let rest = &text[start..];
                Self::parse(
                    rest.split_once("</task-notification>")
                        .map_or(rest, |(notice, _)| notice),
                )
            })
    }

    pub fn task(&self) -> Option<TaskId> {
        self.tasks.first().cloned()
    }

    /// A plugin's monitor is named nowhere else in the transcript.
    pub fn description(&self) -> Option<Event> {
        let facts = TaskFacts::new(self.task()?, TaskKind::Monitor);
        Some(Event::Task(TaskEvent::Described(TaskFacts {
            description: Some(self.monitor.clone()?),
            ..facts
        })))
    }

    pub fn endings(&self) -> impl Iterator<Item = Event> {
        self.tasks.iter().filter_map(|task| {
            Some(Event::Task(TaskEvent::Ended {
                task: task.clone(),
                how: self.ending?,
            }))
        })
    }
}

/// The schedules' prompts that read as notices. The model writes them, and the queue's rows do not
/// say where their text came from.
#[derive(Debug, Default)]
pub struct Imitations(VecDeque<String>);

impl Imitations {
    pub fn learn_from(&mut self, event: &Event) {
        if let Event::Task(TaskEvent::Started(facts)) = event
            && let Some(prompt) = facts
                .schedule
                .as_ref()
                .and_then(|schedule| schedule.prompt.as_ref())
            && Notice::parse(prompt).is_some()
            && !self.0.contains(prompt)
        {
            self.0.truncate(REMEMBERED_IMITATIONS);
            self.0.push_front(prompt.clone());
        }
    }

    /// The notice in `text`, unless it is one of these.
    pub fn genuine(&self, text: &Text) -> Option<Notice> {
        Notice::parse(text).filter(|_| self.0.is_empty() || !self.0.contains(&text.kept()))
    }
}

/// `None` for a status that is not final, or that we do not know.
pub fn ending(status: &str) -> Option<Ending> {
    match status {
        "completed" => Some(Ending::Completed),
        "failed" => Some(Ending::Failed),
        "stopped" | "killed" => Some(Ending::Stopped),
        _ => None,
    }
}

fn values<'a>(header: &'a str, tag: &'a str) -> impl Iterator<Item = &'a str> {
    header
        .split('<')
        .filter_map(move |element| element.strip_prefix(tag)?.strip_prefix('>'))
}
