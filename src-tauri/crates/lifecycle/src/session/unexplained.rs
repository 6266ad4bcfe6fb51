//! Work that the agent reports and no task accounts for. It holds the session, so it gets a row.

use std::time::Duration;

use super::Session;
use crate::roster::Group;
use crate::task::Evidence;
use crate::{Activity, Task, TaskFacts, TaskId, TaskKind};

/// The records, and then the process table, get this long to name it.
const NAMING_TAKES: Duration = Duration::from_secs(3);
/// An agent is also busy for a while with no turn when it compacts, or runs a slow hook.
const CHORES_TAKE: Duration = Duration::from_secs(10);
/// Covers the rounding of a process's start time.
const CLOCK_SLACK: Duration = Duration::from_secs(1);

impl Session {
    /// The agent says that something runs, and no task marked "don't wait" accounts for it.
    pub(super) fn reports_unexplained_work(&self) -> bool {
        self.reports_unnamed_work() && !self.roster.unnamed().is_some_and(Task::is_ignored)
    }

    fn reports_unnamed_work(&self) -> bool {
        let Some((activity, since)) = self.activity else { return false };
        let mut ignored = self.roster.of(Group::LiveIgnored);
        // A command that the person runs keeps the agent busy.
        let is_in_the_foreground =
            |task: &Task| task.evidence == Evidence::ProcessTable && since <= task.started_at() + CLOCK_SLACK;
        match activity {
            Activity::Busy if self.stream.is_stale() => false,
            Activity::Busy => !ignored.any(|task| task.facts.kind.is_agent() || is_in_the_foreground(task)),
            Activity::Background => !ignored.any(|task| task.facts.kind.has_process()),
            Activity::Unknown => true,
            Activity::Idle | Activity::Asking | Activity::InDialog | Activity::Masked => false,
        }
    }

    /// Nothing else that the person can see would say why the session is not at rest.
    pub(super) fn needs_unnamed_row(&self) -> bool {
        self.turns.open.is_none()
            && !self.wakes.owed()
            && !self.stream.reports_turns
            && self.roster.of(Group::Running).all(|task| task.evidence == Evidence::Activity)
            && self.reports_unnamed_work()
    }

    pub(super) fn wait_before_unnamed_row(&self) -> Duration {
        match self.activity() {
            Some(Activity::Busy) => CHORES_TAKE,
            _ => NAMING_TAKES,
        }
    }

    pub(super) fn show_unnamed_row(&mut self) {
        let facts = TaskFacts {
            description: Some("Unnamed work".into()),
            ..TaskFacts::new(TaskId::from(format!("unnamed-{}", self.key)), TaskKind::Other)
        };
        let since = self.activity.map_or(self.quiet_since, |(_, since)| since);
        self.roster
            .show_unnamed(facts, since.max(self.turns.last.as_ref().map_or(since, |last| last.ended_at)));
    }
}
