//! The commands that a session has called for, and those of them that went on as shells.

use std::collections::BTreeMap;

use trueidle_lifecycle::{
    Ending, Event, Launch, TaskEvent, TaskFacts, TaskId, TaskKind, Time, WakeEvent,
};

use super::rows::{Completion, Notice, Record, Request};
use crate::host::matching::Claim;
use crate::json::kept;

const MOST_OPEN_CALLS: usize = 256;
/// Many get no notice: those of subagents, and those that an exit ends.
const MOST_SHELLS: usize = 1024;

#[derive(Debug)]
pub struct Shell {
    /// Copilot's id, which is unique only among its owner's live shells.
    pub name: String,
    pub facts: TaskFacts,
    pub is_detached: bool,
    pub standing: ShellPhase,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ShellPhase {
    /// An earlier process started it.
    Former,
    /// Our process has taken it over, and will give no notice of its end.
    Adopted,
    Own,
    /// The shell's process has gone, and that has been acted on.
    Gone,
}

#[derive(Debug)]
struct Call {
    owner: Option<TaskId>,
    kind: CallKind,
}

#[derive(Debug)]
enum CallKind {
    /// `asked_at` is when the model was asked for the call. The call's own records can trail its
    /// process by seconds.
    Run {
        facts: Box<TaskFacts>,
        asked_at: Time,
    },
    Read(String),
    Stop(String),
}

#[derive(Debug, Default)]
pub struct Shells {
    calls: BTreeMap<String, Call>,
    /// The shells whose end no record has told, oldest first.
    pub unended: Vec<Shell>,
}

pub fn ending(exit_code: Option<i64>) -> Ending {
    if exit_code.is_none_or(|code| code == 0) {
        Ending::Completed
    } else {
        Ending::Failed
    }
}

/// The shell that a command has become, by the last line of its result, and whether it is detached.
fn shell_in(result: &str) -> Option<(&str, bool)> {
    let (words, rest) = result
        .trim_end()
        .rsplit('\n')
        .next()?
        .strip_prefix('<')?
        .split_once(" shellId: ")?;
    let name = rest
        .split_once(" is still running")
        .map(|(name, _)| name)
        .or(rest.strip_suffix('>'))?;
    (words.starts_with("command") || words.starts_with("detached command"))
        .then(|| (name, words.contains("detached")))
}

impl Shells {
    pub fn called(&mut self, request: &Request, owner: Option<&TaskId>, asked_at: Time, at: Time) {
        let arguments = request.arguments();
        let kind = match (request.name.split_once('_'), arguments.target) {
            _ if request.runs_a_command() => {
                let description = kept(&arguments.description);
                let command = kept(&arguments.command);
                let facts = TaskFacts {
                    description,
                    command,
                    started_at: Some(at),
                    ..TaskFacts::default()
                };
                CallKind::Run {
                    facts: Box::new(facts),
                    asked_at,
                }
            }
            (Some(("read", "bash" | "powershell")), Some(shell)) => CallKind::Read(shell),
            (Some(("stop", "bash" | "powershell")), Some(shell)) => CallKind::Stop(shell),
            _ => return,
        };
        if self.calls.len() < MOST_OPEN_CALLS {
            self.calls.insert(
                request.tool_call_id.clone(),
                Call {
                    owner: owner.cloned(),
                    kind,
                },
            );
        }
    }

    /// A command starts only once the person has allowed it.
    pub fn allowed(&mut self, call: &str, at: Time) {
        if let Some(Call {
            kind: CallKind::Run { facts, .. },
            ..
        }) = self.calls.get_mut(call)
        {
            facts.started_at = Some(at);
        }
    }

    pub fn forget_calls_of(&mut self, owner: Option<&TaskId>) {
        self.calls.retain(|_, call| call.owner.as_ref() != owner);
    }

    pub fn completed(
        &mut self,
        record: &Record,
        completion: &Completion,
        standing: ShellPhase,
    ) -> Vec<Event> {
        let Some(Call { owner, kind }) = self.calls.remove(&completion.tool_call_id) else {
            return Vec::new();
        };
        let result = completion
            .result
            .as_ref()
            .and_then(|result| result.content.as_deref())
            .unwrap_or_default();
        let exit_code = || {
            let (_, code) = result
                .trim_end()
                .strip_suffix('>')?
                .rsplit_once(" completed with exit code ")?;
            code.parse().ok()
        };
        let exit_code = completion
            .shell_execution
            .as_ref()
            .map(|execution| execution.exit_code)
            .or(exit_code().map(Some));
        let (name, how) = match (kind, exit_code) {
            (CallKind::Run { facts, asked_at }, None) => {
                let Some((name, is_detached)) = shell_in(result) else {
                    return Vec::new();
                };
                let launch = Some(Launch {
                    called_at: asked_at,
                    call_number: 0,
                    answered_at: record.timestamp,
                });
                let facts = TaskFacts {
                    id: record.task_id("sh"),
                    kind: TaskKind::Shell,
                    parent: owner,
                    launch,
                    ..*facts
                };
                self.unended
                    .drain(..self.unended.len().saturating_sub(MOST_SHELLS));
                self.unended.push(Shell {
                    name: name.into(),
                    facts: facts.clone(),
                    is_detached,
                    standing,
                });
                return vec![Event::Task(TaskEvent::Started(facts))];
            }
            (CallKind::Read(name), Some(code)) => (name, ending(code)),
            (CallKind::Stop(name), _) if completion.success => (name, Ending::Stopped),
            _ => return Vec::new(),
        };
        // An end that the model has seen for itself gets no notice.
        let Some(place) = self.find(&name, owner.as_ref(), standing) else {
            return Vec::new();
        };
        let task = self.unended.remove(place).facts.id;
        vec![
            Event::Task(TaskEvent::Ended {
                task: task.clone(),
                how,
            }),
            Event::Wake(WakeEvent::Dropped { task: Some(task) }),
        ]
    }

    /// The shell that a notice is about. How a detached one ended is told only by the reading that
    /// follows.
    pub fn noticed(
        &mut self,
        notice: &Notice,
        owner: Option<&TaskId>,
        standing: ShellPhase,
    ) -> Option<(TaskId, Option<Ending>)> {
        let place = self.find(notice.shell_id.as_ref()?, owner, standing)?;
        Some(match notice.r#type.as_str() {
            "shell_completed" => (
                self.unended.remove(place).facts.id,
                Some(ending(notice.exit_code)),
            ),
            _ => {
                self.unended[place].standing = ShellPhase::Gone;
                (self.unended[place].facts.id.clone(), None)
            }
        })
    }

    fn find(&self, name: &str, owner: Option<&TaskId>, standing: ShellPhase) -> Option<usize> {
        self.unended.iter().rposition(|shell| {
            let is_in_reach =
                standing == ShellPhase::Former || shell.standing != ShellPhase::Former;
            shell.name == name && shell.facts.parent.as_ref() == owner && is_in_reach
        })
    }

    /// Another load of the session begins.
    pub fn disown_all(&mut self) {
        self.calls.clear();
        let own = self
            .unended
            .iter_mut()
            .filter(|shell| shell.standing == ShellPhase::Own);
        for shell in own {
            shell.standing = ShellPhase::Former;
        }
    }

    /// The commands in the foreground of the session, or of one subagent.
    pub fn rivals(&self, owner: Option<&TaskId>) -> impl Iterator<Item = Claim> {
        self.calls
            .values()
            .filter(move |call| call.owner.as_ref() == owner)
            .filter_map(|call| match &call.kind {
                CallKind::Run { facts, asked_at } => {
                    Some(Claim::rival(facts.command.clone()?, *asked_at))
                }
                _ => None,
            })
    }
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn a_shell_is_named_only_by_the_last_line_of_a_result() {
        for (result, shell) in [
            (
                "<command started in background with shellId: 0>",
                Some(("0", false)),
            ),
            (
                "<command started in detached background with shellId: my db>",
                Some(("my db", true)),
            ),
            (
                "50%\n<command with shellId: 3 is still running after 30 seconds. Use stop_bash.>",
                Some(("3", false)),
            ),
            (
                "<command started in background with shellId: 0>\nDenied.",
                None,
            ),
        ] {
            assert_eq!(shell_in(result), shell, "{result}");
        }
    }
}
