//! Which rows have a Stop, and why the others have none.

use super::Session;
use crate::task::Evidence;
use crate::{Leader, Process, Reach, Task, TaskKind};

enum Obstacle<'a> {
    Lasting(&'a str),
    /// A helper would remove it.
    NoHelper(&'a str),
}

impl Session {
    /// The process that passes requests to the agent's plugin.
    pub fn helper(&self) -> Option<Process> {
        self.helper.filter(|_| !self.has_exited())
    }

    pub fn why_not_stoppable(&self, task: &Task) -> Option<String> {
        Some(match (self.obstacle(task)?, &self.absence) {
            (Obstacle::NoHelper(reason), Some(absence)) => format!("{reason} {}", absence.reason),
            (Obstacle::NoHelper(reason) | Obstacle::Lasting(reason), _) => reason.to_owned(),
        })
    }

    /// A helper would give one of its rows a Stop.
    pub fn lacks_helper(&self) -> bool {
        self.tasks().any(|task| matches!(self.obstacle(task), Some(Obstacle::NoHelper(_))))
    }

    pub(super) fn needs_plugin(&self, task: &Task) -> bool {
        self.absence.as_ref().is_some_and(|absence| absence.needs_plugin)
            && matches!(self.obstacle(task), Some(Obstacle::NoHelper(_)))
    }

    /// Why its turn cannot be interrupted without ending more than the turn.
    pub fn interrupt_would_harm(&self) -> Option<&'static str> {
        let has_a_subagent = self.tasks().any(|task| task.facts.kind.is_agent());
        (self.profile.interrupt_ends_subagents && has_a_subagent).then_some(
            "Its agent would end its background subagents too. Stop those first, or reset the session.",
        )
    }

    pub(super) fn can_be_asked(&self) -> bool {
        self.helper().is_some() || self.takes_requests()
    }

    fn takes_requests(&self) -> bool {
        self.identity.takes_requests || (self.identity.shared && !self.identity.cannot_be_asked)
    }

    fn obstacle<'a>(&'a self, task: &'a Task) -> Option<Obstacle<'a>> {
        use Obstacle::{Lasting, NoHelper};
        let is_built_in = task.facts.schedule.as_ref().is_some_and(|schedule| schedule.built_in);
        let is_ours = task.facts.schedule.as_ref().is_some_and(|schedule| schedule.ours);
        Some(match (task.facts.kind, self.identity.reach, &task.leader) {
            _ if task.leftover => Lasting(task.protection.as_ref()?),
            _ if is_built_in => Lasting("The agent set it for itself. Cancel it there."),
            _ if is_ours => Lasting("TrueIdle set it. Choose “Don’t wait” to cut the wait short."),
            _ if task.evidence == Evidence::Activity => Lasting(
                "Nothing says what it is. Stop it in the agent, don't wait for it, or reset the session.",
            ),
            _ if self.helper().is_some() => return None,
            (TaskKind::Schedule, Reach::Local(_), _) if task.is_durable() => return None,
            (TaskKind::Schedule, ..) => NoHelper("Only the agent can delete a schedule. Ask it to."),
            _ if self.is_controllable() => return None,
            (_, Reach::Foreign, _) => Lasting(
                "Its agent is in another container, or cannot be proved to be this machine's. Stop it there.",
            ),
            (_, Reach::Detached, _) => Lasting("Its processes are not known, so none can be signalled."),
            (kind, _, Leader::Found(_) | Leader::Gone) if kind.has_process() => return None,
            (kind, ..) if kind.is_agent() && self.identity.cannot_be_asked => {
                Lasting("Its server has no socket that TrueIdle can ask. Interrupt it there.")
            }
            (kind, ..) if kind.is_agent() && self.takes_requests() => return None,
            (.., Leader::Unclear(_)) if self.profile.ends_unfound_commands && self.takes_requests() => {
                let is_like_it = |it: &&Task| {
                    matches!(it.leader, Leader::Unclear(_)) && it.facts.parent == task.facts.parent
                };
                self.tasks().filter(is_like_it).nth(1)?;
                Lasting(
                    "It cannot be told from another command whose process is unknown. Stop all ends them together.",
                )
            }
            (.., Leader::Unclear(reason)) => NoHelper(reason),
            (TaskKind::Shell | TaskKind::Monitor, ..) => Lasting("Its process has not been found yet."),
            _ => NoHelper(self.profile.runs_inside),
        })
    }
}
