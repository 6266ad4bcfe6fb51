//! One thread's rollout. No record marks the start of a background terminal, so the caller looks
//! for the thread's commands when it needs a probe, and [`Thread::place`] says which are rows.

use std::collections::VecDeque;
use std::time::Duration;

use trueidle_lifecycle::{
    CallEvent, Cause, Doing, Ending, Event, ModelCall, Observation, Outcome, Payer, Probe,
    SessionId, Source, TaskEvent, TaskFacts, TaskId, TaskKind, Time, TurnEvent, UsageEvent, Verb,
};

use super::approvals::Approvals;
use super::calls::Call;
use super::rows::{self, EndedCommand, Meta, Record, Row};
use super::terminals::{Command, Terminals, remember};
use crate::host::matching::{Claim, RECORDS_LAG_AT_MOST};
use crate::turn_payer::{TurnPayer, spent, spent_by};
use crate::{BadLine, PLAN_QUESTION, Unknowns};

const PLAN: &str = "plan";
/// Codex makes a terminal of any command after 30 s.
const LONGEST_WAIT_FOR_A_COMMAND: Duration = Duration::from_secs(35);

#[derive(Debug, Default)]
pub struct Thread {
    meta: Option<Meta>,
    /// Older records were written while it was loaded before. A hard death leaves them unclosed.
    since: Time,
    turn: Option<String>,
    calls: VecDeque<Call>,
    calls_made: u32,
    /// When a call or a turn last ended. A command that began later is still being waited for.
    released_at: Time,
    pub terminals: Terminals,
    pub approvals: Approvals,
    /// The latest turn has handed in a plan.
    has_a_plan: bool,
    turn_payer: TurnPayer,
    /// The subagents that it has started, in any load, until the caller takes them.
    pub children: Vec<SessionId>,
    unknowns: Unknowns,
}

impl Thread {
    pub fn loaded_at(since: Time) -> Self {
        Self {
            since,
            ..Self::default()
        }
    }

    /// Passes over the records that are dated before this.
    pub fn skip_until(&mut self, time: Time) {
        self.since = time;
    }

    /// The id of the turn that is running.
    pub fn turn(&self) -> Option<&str> {
        self.turn.as_deref()
    }

    pub fn needs_probe(&self) -> bool {
        self.terminals.needs_probe
    }

    pub fn ask_for_probe(&mut self) {
        self.terminals.needs_probe = true;
    }

    pub fn unknowns(&self) -> &Unknowns {
        &self.unknowns
    }

    /// The thread's own row, if the thread is a subagent.
    fn task(&self) -> Option<TaskId> {
        self.meta
            .as_ref()
            .filter(|meta| meta.id != meta.root)
            .map(|meta| meta.id.as_str().into())
    }

    pub fn decode(&mut self, line: &[u8]) -> Result<Vec<Observation>, BadLine> {
        Ok(rows::parse(line)?
            .map(|row| self.take(row))
            .unwrap_or_default())
    }

    pub fn take(
        &mut self,
        Row {
            at,
            ordinal,
            record,
        }: Row,
    ) -> Vec<Observation> {
        // What follows a record of this load is of this load too, even if the clock has been set
        // back since.
        if at >= self.since && matches!(record, Record::TurnStarted { .. }) {
            self.since = Time::default();
        }
        let is_a_copy = self
            .meta
            .as_ref()
            .is_some_and(|meta| ordinal < meta.first_own_record);
        let is_own = at >= self.since && !is_a_copy;
        if let Record::SubagentStarted { thread, .. } = &record
            && !is_a_copy
            && self.meta.as_ref().is_none_or(|meta| meta.at <= at)
        {
            self.children.push(thread.as_str().into());
        }
        let events = match record {
            Record::Meta(meta) => {
                self.meta.get_or_insert(meta);
                Vec::new()
            }
            Record::Spent { call, thread } if !is_a_copy => vec![self.spent(call, thread, at)],
            Record::PlanLimits(windows) if !windows.is_empty() => {
                vec![Event::Usage(UsageEvent::PlanLimits(windows))]
            }
            record if is_own => self.events(record, at),
            _ => Vec::new(),
        };
        self.turn_payer.follow_with_unsure_ends(&events, at);
        events
            .into_iter()
            .map(|event| Observation {
                at,
                source: Source::Record,
                event,
            })
            .collect()
    }

    /// A subagent is loaded again for each run, so its own load says nothing of the session's.
    fn spent(&mut self, call: ModelCall, maker: Option<SessionId>, at: Time) -> Event {
        let own = self.meta.as_ref().map(|meta| &meta.id);
        if own.zip(maker).is_some_and(|(own, maker)| *own != maker) {
            spent_by(Payer::Parent, call)
        } else if at < self.since && self.task().is_none() {
            spent_by(Payer::EarlierProcess, call)
        } else {
            spent(self.turn_payer.spending(vec![call], self.task(), at))
        }
    }

    fn events(&mut self, record: Record, at: Time) -> Vec<Event> {
        match record {
            Record::TurnStarted { id, by_itself } => return self.start_turn(id, by_itself),
            Record::TurnEnded { outcome, reply } => return self.end_turn(outcome, reply, at),
            Record::CommandEnded(command) => {
                self.cross_off(&command);
                let facts = self.facts(&command.call, command.command.clone(), command.started_at);
                let answer = self.approvals.command_started(command.started_at);
                let mut events = self.terminals.end_command(command, facts);
                events.extend(answer);
                return events;
            }
            Record::ReviewerSet(reviewer) => self.approvals.reviewer = reviewer,
            Record::PlanProposed(text) if self.task().is_none() => {
                self.has_a_plan = true;
                return vec![Event::Turn(TurnEvent::ModelSpoke {
                    text,
                    closing: false,
                })];
            }
            Record::Called {
                id,
                tool,
                command,
                commands,
                question,
                doing,
                terms,
            } => {
                self.approvals.call_opened(&id, &doing, terms, at);
                remember(
                    &mut self.calls,
                    Call {
                        id: id.clone(),
                        command,
                        commands,
                        made_at: at,
                        closed_at: None,
                    },
                );
                self.calls_made = self.calls_made.saturating_add(1);
                let last_tool = Some(tool);
                let tool_calls = Some(self.calls_made);
                let progress = self.task().map(|task| {
                    Event::Task(TaskEvent::Progressed {
                        task,
                        last_tool,
                        tool_calls,
                    })
                });
                let described = Event::Call(CallEvent::Described {
                    id: id.clone(),
                    task: self.task(),
                    doing,
                });
                let asked = question.map(|summary| {
                    Event::Call(CallEvent::Opened {
                        id,
                        summary,
                        asks: true,
                    })
                });
                return progress
                    .into_iter()
                    .chain(asked)
                    .chain([described])
                    .collect();
            }
            Record::Answered { id } => {
                self.released_at = at;
                for call in self.calls.iter_mut().filter(|call| call.id == id) {
                    call.closed_at = Some(at);
                }
                let mut events = Vec::from_iter(self.approvals.call_closed(&id));
                events.push(Event::Call(CallEvent::Closed { id }));
                return events;
            }
            Record::SubagentStarted { thread, name } => {
                let facts = TaskFacts::new(thread, TaskKind::Subagent);
                return vec![Event::Task(TaskEvent::Started(TaskFacts {
                    description: name,
                    parent: self.task(),
                    ..facts
                }))];
            }
            Record::SubagentFinished { thread } => {
                return vec![Event::Task(TaskEvent::Ended {
                    task: thread.into(),
                    how: Ending::Completed,
                })];
            }
            Record::Terminals { is_patch, running } => self.terminals.list(is_patch, running),
            Record::Unknown(kind) => self.unknowns.count("rollout record", &kind),
            Record::Meta(_)
            | Record::PlanProposed(_)
            | Record::Spent { .. }
            | Record::PlanLimits(_) => {}
        }
        Vec::new()
    }

    fn start_turn(&mut self, id: String, by_itself: bool) -> Vec<Event> {
        self.turn = Some(id);
        let (Some(task), Some(meta)) = (self.task(), &self.meta) else {
            let cause = if by_itself { Cause::Wake } else { Cause::Typed };
            let mut events = vec![Event::Turn(TurnEvent::Started(cause))];
            if std::mem::take(&mut self.has_a_plan) {
                events.push(Event::Call(CallEvent::Closed { id: PLAN.into() }));
            }
            return events;
        };
        let facts = TaskFacts {
            description: meta.name.clone(),
            parent: meta
                .parent
                .as_ref()
                .filter(|parent| **parent != meta.root)
                .map(|id| id.as_str().into()),
            ..TaskFacts::new(task.clone(), TaskKind::Subagent)
        };
        vec![
            Event::Task(TaskEvent::Started(facts)),
            Event::Task(TaskEvent::Resumed(task)),
        ]
    }

    fn end_turn(&mut self, outcome: Outcome, reply: Option<String>, at: Time) -> Vec<Event> {
        self.turn = None;
        self.released_at = at;
        self.terminals.needs_probe = true;
        let mut events = Vec::new();
        for call in self.calls.iter_mut().filter(|call| call.is_open()) {
            call.closed_at = Some(at);
            events.extend(self.approvals.call_closed(&call.id));
            events.push(Event::Call(CallEvent::Closed {
                id: call.id.clone(),
            }));
        }
        match (self.task(), outcome) {
            (Some(task), Outcome::Completed) => events.push(Event::Task(TaskEvent::Ended {
                task,
                how: Ending::Completed,
            })),
            (Some(task), Outcome::Failed(_)) => events.push(Event::Task(TaskEvent::Ended {
                task,
                how: Ending::Failed,
            })),
            (Some(task), _) => events.push(Event::Task(TaskEvent::Ended {
                task,
                how: Ending::Stopped,
            })),
            // `exec` aborts a turn only on its way out, and that exit must find the turn
            // unfinished.
            (None, Outcome::Interrupted)
                if self.meta.as_ref().is_some_and(|meta| meta.headless) => {}
            (None, outcome) => {
                events.extend(reply.map(|text| {
                    Event::Turn(TurnEvent::ModelSpoke {
                        text: Some(text),
                        closing: false,
                    })
                }));
                let has_a_person = self.meta.as_ref().is_some_and(|meta| !meta.headless);
                if self.has_a_plan && has_a_person && outcome == Outcome::Completed {
                    events.push(Event::Call(CallEvent::QuestionAsked {
                        id: PLAN.into(),
                        about: Doing::new(Verb::Ask, PLAN_QUESTION),
                    }));
                }
                events.push(Event::Turn(TurnEvent::Ended(outcome)));
            }
        }
        events
    }

    fn cross_off(&mut self, ended: &EndedCommand) {
        let open = self
            .calls
            .iter_mut()
            .filter(|call| call.was_open_at(ended.started_at));
        for commands in open.filter_map(|call| call.commands.as_mut()) {
            if let Some(at) = commands
                .iter()
                .position(|open| Some(open) == ended.command.as_ref())
            {
                return drop(commands.remove(at));
            }
        }
    }

    pub fn claims(&self, thread: &TaskId) -> impl Iterator<Item = Claim> {
        self.calls.iter().flat_map(|call| call.claims(thread))
    }

    fn facts(&self, call: &str, command: Option<String>, started_at: Time) -> TaskFacts {
        let asked_for = self
            .calls
            .iter()
            .find(|known| known.id == call)
            .and_then(|known| known.command.clone());
        TaskFacts {
            command: asked_for.or(command),
            parent: self.task(),
            started_at: Some(started_at),
            ..TaskFacts::new(call, TaskKind::Shell)
        }
    }

    pub fn is_waited_for(&self, call: &str, started_at: Time) -> bool {
        self.turn.is_some()
            && (started_at > self.released_at
                || self
                    .calls
                    .iter()
                    .any(|known| known.is_open() && known.id == call))
    }

    /// Whether a running command has left the foreground, and is not a row yet.
    pub fn is_new_terminal(&self, call: &str, started_at: Time, now: Time) -> bool {
        // A step of the clock can move a command's start to after its release, but leaves its age.
        let longest_in_the_foreground = if self.calls.iter().any(Call::may_run_a_command) {
            LONGEST_WAIT_FOR_A_COMMAND
        } else {
            RECORDS_LAG_AT_MOST
        };
        let is_too_old = now.since(started_at) > longest_in_the_foreground;
        (is_too_old || !self.is_waited_for(call, started_at)) && !self.terminals.knows(call)
    }

    /// Makes rows of the commands that are background terminals.
    pub fn place(&mut self, commands: Vec<Command>, now: Time) -> Vec<Observation> {
        self.terminals.needs_probe = false;
        let mut observations = Vec::new();
        let mut record = |event, at| {
            observations.push(Observation {
                at,
                source: Source::Record,
                event,
            })
        };
        for command in commands {
            if !self.is_new_terminal(&command.call, command.started_at, now) {
                continue;
            }
            self.terminals.place(&command);
            let facts = self.facts(&command.call, command.text, command.started_at);
            let task = facts.id.clone();
            record(Event::Task(TaskEvent::Started(facts)), command.started_at);
            if let Some(found) = command.process.map(Probe::Found) {
                record(Event::Task(TaskEvent::LeaderProbed { task, found }), now);
            }
        }
        for event in self.terminals.stand_in_for_the_missing(self.task()) {
            record(event, now);
        }
        observations
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn second(second: i64) -> Time {
        Time::from_millis(second * 1000)
    }

    fn with_an_open_call(tool: &str, arguments: &str) -> Thread {
        let mut thread = Thread {
            turn: Some("1".into()),
            released_at: second(10),
            ..Thread::default()
        };
        let call = json!({"type": "function_call", "name": tool, "call_id": "open", "arguments": arguments});
        let row = json!({"timestamp": second(11), "ordinal": 1, "type": "response_item", "payload": call});
        thread.decode(row.to_string().as_bytes()).unwrap();
        assert!(thread.calls.iter().any(Call::is_open));
        thread
    }

    #[test]
    fn a_terminal_whose_start_the_clock_has_moved_is_found_beside_an_open_call() {
        let is_found = |thread: &Thread, age: i64| {
            thread.is_new_terminal("earlier", second(605), second(605 + age))
        };
        let asking = with_an_open_call("request_user_input", "{}");
        assert!(is_found(&asking, 11));
        let running = with_an_open_call("exec_command", r#"{"cmd": "make"}"#);
        assert!(!is_found(&running, 11));
        assert!(is_found(&running, 36));
    }
}
