//! One thread's rollout. No record marks the start of a background terminal, so the caller looks
//! for the thread's commands when it needs a probe, and [`Thread::place`] says which are rows.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use trueidle_lifecycle::{
    CallEvent, Cause, Ending, Event, Observation, Outcome, Probe, Process, Source, TaskEvent,
    TaskFacts, TaskId, TaskKind, Time, TurnEvent,
};

use super::calls::{Call, Running};
use super::rows::{self, EndedCommand, Meta, Record, Row};
use crate::codex::daemon::unfound::Unfound;
use crate::host::matching::Claim;
use crate::{BadLine, Unknowns};

/// Twice the most terminals that Codex keeps for a thread.
const REMEMBERED: usize = 128;
/// Codex may date a command a little after its process's start, or long before it if it waited for
/// approval.
const NOTING_TAKES: Duration = Duration::from_millis(500);

/// A command of the thread's that runs now.
#[derive(Clone, Debug)]
pub struct Command {
    pub call: String,
    pub text: Option<String>,
    pub started_at: Time,
    pub process: Option<Process>,
}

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
    /// The terminals that Codex lists, by ids of its own that no process carries.
    running: BTreeSet<String>,
    /// The calls whose commands are rows, until their exits are recorded.
    placed: VecDeque<String>,
    /// The running terminals that were found by their arguments. Their ids are ours, and no record
    /// has them.
    matched: Vec<(String, Running)>,
    /// The terminals that are rows although no command was found for them.
    unplaced: BTreeSet<String>,
    /// A row that was found by its arguments may bear any running terminal's id. These ids belonged
    /// to rows that were stopped.
    spent: BTreeSet<String>,
    ended: VecDeque<EndedCommand>,
    needs_probe: bool,
    unknowns: Unknowns,
}

fn remember<T>(list: &mut VecDeque<T>, item: T) {
    list.truncate(REMEMBERED);
    list.push_front(item);
}

fn unplaced_id(terminal: &str) -> TaskId {
    format!("terminal-{terminal}").into()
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
        self.needs_probe
    }

    pub fn ask_for_probe(&mut self) {
        self.needs_probe = true;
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
        let is_own = at >= self.since
            && self
                .meta
                .as_ref()
                .is_none_or(|meta| ordinal >= meta.first_own_record);
        let events = match record {
            Record::Meta(meta) => {
                self.meta.get_or_insert(meta);
                Vec::new()
            }
            record if is_own => self.events(record, at),
            _ => Vec::new(),
        };
        events
            .into_iter()
            .map(|event| Observation {
                at,
                source: Source::Record,
                event,
            })
            .collect()
    }

    fn events(&mut self, record: Record, at: Time) -> Vec<Event> {
        match record {
            Record::TurnStarted { id, by_itself } => return self.start_turn(id, by_itself),
            Record::TurnEnded { outcome, reply } => return self.end_turn(outcome, reply, at),
            Record::CommandEnded(command) => return self.end_command(command),
            Record::Called {
                id,
                tool,
                command,
                commands,
                question,
                doing,
            } => {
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
                return vec![Event::Call(CallEvent::Closed { id })];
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
            Record::Terminals { is_patch, running } => self.list_terminals(is_patch, running),
            Record::Unknown(kind) => self.unknowns.count("rollout record", &kind),
            Record::Meta(_) => {}
        }
        Vec::new()
    }

    fn start_turn(&mut self, id: String, by_itself: bool) -> Vec<Event> {
        self.turn = Some(id);
        let (Some(task), Some(meta)) = (self.task(), &self.meta) else {
            return vec![Event::Turn(TurnEvent::Started(if by_itself {
                Cause::Wake
            } else {
                Cause::Typed
            }))];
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
        self.needs_probe = true;
        let mut events = Vec::new();
        for call in self.calls.iter_mut().filter(|call| call.is_open()) {
            call.closed_at = Some(at);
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
                events.push(Event::Turn(TurnEvent::Ended(outcome)));
            }
        }
        events
    }

    fn list_terminals(&mut self, is_patch: bool, listed: Vec<(String, bool)>) {
        let before = self.running.clone();
        self.running.retain(|_| is_patch);
        for (terminal, runs) in listed {
            if runs
                && self
                    .ended
                    .iter()
                    .all(|ended| ended.terminal.as_ref() != Some(&terminal))
            {
                self.running.insert(terminal);
            } else {
                self.running.remove(&terminal);
            }
        }
        self.needs_probe |= self.running != before;
    }

    fn end_command(&mut self, mut command: EndedCommand) -> Vec<Event> {
        self.cross_off(&command);
        command.call = self.take_match(&command).unwrap_or(command.call);
        let terminal = command.terminal.clone().unwrap_or_default();
        let was_listed = self.running.remove(&terminal);
        let ended = |task| {
            Event::Task(TaskEvent::Ended {
                task,
                how: command.how,
            })
        };
        let mut events = Vec::new();
        if let Some(index) = self.placed.iter().position(|call| *call == command.call) {
            self.placed.remove(index);
            events.push(ended(command.call.as_str().into()));
        } else if self.unplaced.remove(&terminal) {
            events.push(ended(unplaced_id(&terminal)));
        } else if was_listed && let Some(stand_in) = self.take_spare_stand_in() {
            events.push(ended(unplaced_id(&stand_in)));
        } else if was_listed {
            // The command went before anyone looked, but how it went still decides what the coming
            // rest means.
            let facts = self.facts(&command.call, command.command.clone(), command.started_at);
            events.extend([
                Event::Task(TaskEvent::Started(facts)),
                ended(command.call.as_str().into()),
            ]);
        }
        if let (Some(Event::Task(TaskEvent::Ended { task, .. })), Some(tail)) =
            (events.last(), command.output.take())
        {
            events.push(Event::Task(TaskEvent::Printed {
                task: task.clone(),
                tail,
            }));
        }
        self.needs_probe |= !self.unplaced.is_empty();
        remember(&mut self.ended, command);
        events
    }

    /// A stand-in may bear the id of any running terminal. If there is now one too many, it stood
    /// for the terminal that has just ended.
    fn take_spare_stand_in(&mut self) -> Option<String> {
        let unfound = self.running.len().saturating_sub(self.placed.len());
        if self.unplaced.len() <= unfound {
            return None;
        }
        let has_ended = self.unplaced.difference(&self.running).next();
        let spare = has_ended.or(self.unplaced.last())?.clone();
        self.unplaced.take(&spare)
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

    /// Our own id for it, if it has one.
    fn take_match(&mut self, ended: &EndedCommand) -> Option<String> {
        let gap = |row: &Running| {
            row.started_at
                .since(ended.started_at)
                .max(ended.started_at.since(row.started_at))
        };
        let rows = self.matched.iter().map(|(_, row)| row).enumerate();
        let alike = rows.filter(|(_, row)| {
            Some(&row.text) == ended.command.as_ref()
                && ended.started_at <= row.started_at + NOTING_TAKES
        });
        let (at, _) = alike.min_by_key(|(_, row)| gap(row))?;
        Some(self.matched.remove(at).0)
    }

    pub fn claims(&self, thread: &TaskId) -> impl Iterator<Item = Claim> {
        self.calls.iter().flat_map(|call| call.claims(thread))
    }

    pub fn unfound(&self) -> Unfound {
        Unfound {
            running: self.running.clone(),
            placed_calls: self.placed.iter().cloned().collect(),
            matched_commands: self
                .matched
                .iter()
                .map(|(_, row)| row.text.clone())
                .collect(),
        }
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
    pub fn is_new_terminal(&self, call: &str, started_at: Time) -> bool {
        !self.is_waited_for(call, started_at)
            && self.placed.iter().all(|placed| placed != call)
            && self.ended.iter().all(|ended| ended.call != call)
    }

    pub fn note_stopped_rows(&mut self, has_ended: impl Fn(&TaskId) -> bool) {
        self.spent = self
            .running
            .iter()
            .filter(|id| has_ended(&unplaced_id(id)))
            .cloned()
            .collect();
    }

    /// Makes rows of the commands that are background terminals.
    pub fn place(&mut self, commands: Vec<Command>, now: Time) -> Vec<Observation> {
        self.needs_probe = false;
        let mut events = Vec::new();
        for Command {
            call,
            text,
            started_at,
            process,
        } in commands
        {
            if self.is_new_terminal(&call, started_at) {
                if process.is_some_and(|process| TaskId::of_process(process).as_str() == call) {
                    self.matched.extend(
                        text.clone()
                            .map(|text| (call.clone(), Running { text, started_at })),
                    );
                }
                events.push((
                    started_at,
                    Event::Task(TaskEvent::Started(self.facts(&call, text, started_at))),
                ));
                let found = process.map(Probe::Found);
                events.extend(found.map(|found| {
                    (
                        now,
                        Event::Task(TaskEvent::LeaderProbed {
                            task: call.as_str().into(),
                            found,
                        }),
                    )
                }));
                remember(&mut self.placed, call);
            }
        }
        events.extend(
            self.stand_in_for_the_missing()
                .into_iter()
                .map(|event| (now, event)),
        );
        events
            .into_iter()
            .map(|(at, event)| Observation {
                at,
                source: Source::Record,
                event,
            })
            .collect()
    }

    /// A command that clears its environment cannot be found, but must still hold its session.
    fn stand_in_for_the_missing(&mut self) -> Vec<Event> {
        let candidates = self
            .running
            .intersection(&self.unplaced)
            .chain(self.running.difference(&self.unplaced));
        let candidates = candidates.filter(|id| !self.spent.contains(*id));
        let missing: BTreeSet<_> = candidates
            .take(self.running.len().saturating_sub(self.placed.len()))
            .cloned()
            .collect();
        let gone = self.unplaced.difference(&missing);
        let mut events: Vec<_> = gone
            .map(|id| {
                Event::Task(TaskEvent::Ended {
                    task: unplaced_id(id),
                    how: Ending::Completed,
                })
            })
            .collect();
        for task in missing.difference(&self.unplaced).map(|id| unplaced_id(id)) {
            let facts = TaskFacts::new(task.clone(), TaskKind::Shell);
            let description = Some("A background terminal".into());
            let found =
                Probe::Unclear("Its process cannot be found. End it with /stop in Codex.".into());
            events.push(Event::Task(TaskEvent::Started(TaskFacts {
                description,
                parent: self.task(),
                ..facts
            })));
            events.push(Event::Task(TaskEvent::LeaderProbed { task, found }));
        }
        self.unplaced = missing;
        events
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_terminals_end_closes_its_stand_in_although_that_bears_another_terminals_id() {
        let mut thread = Thread {
            running: ["found", "unfound"].map(String::from).into(),
            placed: ["call of the found".to_owned()].into(),
            unplaced: ["found".to_owned()].into(),
            ..Thread::default()
        };
        let how = Ending::Failed;
        let events = thread.end_command(EndedCommand {
            call: "call of the unfound".into(),
            terminal: Some("unfound".into()),
            command: None,
            started_at: Time::default(),
            how,
            output: None,
        });
        let task = unplaced_id("found");
        assert_eq!(events, [Event::Task(TaskEvent::Ended { task, how })]);
    }
}
