//! A session's subagents, whose records are in its own file.

use std::collections::BTreeMap;
use std::time::Duration;

use trueidle_lifecycle::{Ending, Event, TaskEvent, TaskFacts, TaskId, TaskKind, Time, WakeEvent};

use super::rows;
use crate::json::kept;
use crate::recap::SubagentDetails;

/// The longest that Copilot keeps a notice back.
pub const NOTICE_IS_HELD: Duration = Duration::from_secs(60);
const MOST_SUBAGENTS: usize = 512;

#[derive(Debug)]
pub struct Subagent {
    facts: TaskFacts,
    call: Option<String>,
    /// The subagent runs apart from its owner's turn, and so has a row.
    is_in_the_background: bool,
    is_running: bool,
    /// A subagent's records are dated when they reach the session's file, so only this is known to
    /// precede its commands.
    pub started_at: Time,
    /// Only its first run ends with a record of its own.
    runs_again: bool,
    pub was_cancelled: bool,
    /// What its commands carry in place of the session's id.
    pub tag: Option<String>,
    pub details: SubagentDetails,
}

#[derive(Debug, Default)]
pub struct Subagents(pub BTreeMap<TaskId, Subagent>);

impl Subagents {
    pub fn start(
        &mut self,
        id: &TaskId,
        record: rows::Subagent,
        parent: Option<TaskId>,
        at: Time,
    ) -> Vec<Event> {
        if self.0.len() >= MOST_SUBAGENTS {
            self.0.retain(|_, subagent| subagent.is_running);
        }
        let description = kept(&record.agent_description);
        let started_at = Some(at);
        let facts = TaskFacts {
            description,
            parent,
            started_at,
            ..TaskFacts::new(id.clone(), TaskKind::Subagent)
        };
        let is_in_the_background = record.execution_mode.as_deref() == Some("background");
        let row = is_in_the_background.then(|| Event::Task(TaskEvent::Started(facts.clone())));
        let subagent = Subagent {
            facts,
            call: record.tool_call_id,
            is_in_the_background,
            is_running: true,
            started_at: at,
            runs_again: false,
            was_cancelled: false,
            tag: None,
            details: SubagentDetails::default(),
        };
        self.0.insert(id.clone(), subagent);
        Vec::from_iter(row)
    }

    /// A subagent that outlasts the call which made it has been moved to the background.
    pub fn call_completed(&mut self, call: &str) -> Option<Event> {
        let is_moved = |subagent: &&mut Subagent| {
            subagent.is_running
                && !subagent.is_in_the_background
                && subagent.call.as_deref() == Some(call)
        };
        let subagent = self.0.values_mut().find(is_moved)?;
        subagent.is_in_the_background = true;
        Some(Event::Task(TaskEvent::Started(subagent.facts.clone())))
    }

    pub fn prompted(&mut self, id: &TaskId, prompt: Option<String>) -> Vec<Event> {
        let Some(subagent) = self.0.get_mut(id) else {
            return Vec::new();
        };
        subagent.details.prompt = subagent.details.prompt.take().or(prompt);
        if std::mem::replace(&mut subagent.is_running, true) {
            return Vec::new();
        }
        subagent.is_in_the_background = true;
        subagent.runs_again = true;
        subagent.was_cancelled = false;
        vec![
            Event::Task(TaskEvent::Started(subagent.facts.clone())),
            Event::Task(TaskEvent::Resumed(id.clone())),
        ]
    }

    pub fn runs_again(&self, id: &TaskId) -> bool {
        self.0.get(id).is_some_and(|subagent| subagent.runs_again)
    }

    pub fn is_running(&self, id: &TaskId) -> bool {
        self.0.get(id).is_some_and(|subagent| subagent.is_running)
    }

    pub fn end(&mut self, id: &TaskId, how: Ending, at: Time) -> Vec<Event> {
        let Some(subagent) = self.0.get_mut(id).filter(|subagent| subagent.is_running) else {
            return Vec::new();
        };
        subagent.is_running = false;
        subagent.was_cancelled = how == Ending::Stopped;
        if !subagent.is_in_the_background {
            return Vec::new();
        }
        let wakes = how != Ending::Stopped && subagent.facts.parent.is_none();
        let wake = wakes.then(|| {
            Event::Wake(WakeEvent::Expected {
                task: id.clone(),
                by: at + NOTICE_IS_HELD,
                is_sure: false,
            })
        });
        [Event::Task(TaskEvent::Ended {
            task: id.clone(),
            how,
        })]
        .into_iter()
        .chain(wake)
        .collect()
    }

    pub fn stop_all(&mut self, at: Time) -> Vec<Event> {
        let ids: Vec<_> = self.0.keys().cloned().collect();
        ids.iter()
            .flat_map(|id| self.end(id, Ending::Stopped, at))
            .collect()
    }
}
