//! The whole list in one line.

use super::NO_AGENT;
use crate::{MachineState, SessionState, SessionView, Snapshot, TaskKind, TaskView};

/// A status bar has room for fewer characters than this.
const LINE_CHARACTERS: usize = 50;

/// The most pressing thing in the list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    NeedsYou,
    Runaway,
    Unseen,
    /// Tasks or schedules are waited for.
    Waiting,
    Working,
    /// All that is known is idle, but a machine is disconnected.
    Offline,
    Idle,
}

impl Snapshot {
    /// Such as "2 need you · 1 new · 3 running".
    pub fn summary(&self) -> String {
        let parts = counted([
            self.count_of_needs(),
            (self.unseen(), "new"),
            (self.known_tasks().filter(|task| task.runaway.is_some()).count(), "runaway"),
            (self.running(), "running"),
            (self.working(), "working"),
            (self.known_tasks().count() - self.running(), "scheduled"),
            (self.machines_that_are(MachineState::Disconnected), "offline"),
            (self.machines_that_are(MachineState::Connecting), "connecting"),
        ]);
        match (parts.is_empty(), self.sessions.is_empty()) {
            (false, _) => parts.join(" · "),
            (_, true) => "No sessions".into(),
            _ if self.sessions.iter().any(|session| session.busy) => "Waiting".into(),
            _ => "All idle".into(),
        }
    }
}

impl Snapshot {
    /// For a status bar. What does not fit is left out, from the end.
    pub fn line(&self) -> String {
        let mut parts = counted([
            self.count_of_needs(),
            (self.unseen(), "new"),
            (self.running(), "running"),
            (self.machines_that_are(MachineState::Disconnected), "offline"),
            (self.working(), "working"),
        ]);
        while parts.join(" · ").chars().count() >= LINE_CHARACTERS {
            parts.pop();
        }
        parts.join(" · ")
    }

    pub fn urgency(&self) -> Urgency {
        let is_at_work =
            |it: &SessionView| matches!(it.state, SessionState::Working | SessionState::Background);
        let followed = self.sessions.iter().filter(|session| session.state != SessionState::Unknown);
        if self.needing_you() > 0 {
            Urgency::NeedsYou
        } else if self.known_tasks().any(|task| task.runaway.is_some()) {
            Urgency::Runaway
        } else if self.unseen() > 0 {
            Urgency::Unseen
        } else if followed.flat_map(|session| &session.tasks).any(|task| !task.ignored) {
            Urgency::Waiting
        } else if self.sessions.iter().any(is_at_work) {
            Urgency::Working
        } else if self.machines_that_are(MachineState::Disconnected) > 0 {
            Urgency::Offline
        } else {
            Urgency::Idle
        }
    }

    /// What stands in for a list with no sessions.
    pub fn no_sessions(&self) -> &'static str {
        let is_all_known = self.machines_that_are(MachineState::Connected) == self.machines.len();
        if is_all_known { NO_AGENT } else { "No agent is running on this machine" }
    }

    fn count_of_needs(&self) -> (usize, &'static str) {
        (self.needing_you(), if self.needing_you() == 1 { "needs you" } else { "need you" })
    }

    /// Those of a disconnected machine may have ended.
    fn known_tasks(&self) -> impl Iterator<Item = &TaskView> {
        self.sessions.iter().filter(|it| it.disconnected_since.is_none()).flat_map(|session| &session.tasks)
    }

    fn running(&self) -> usize {
        self.known_tasks().filter(|task| task.kind != TaskKind::Schedule).count()
    }

    fn working(&self) -> usize {
        self.sessions.iter().filter(|session| session.state == SessionState::Working).count()
    }

    fn machines_that_are(&self, state: MachineState) -> usize {
        self.machines.iter().filter(|machine| machine.state == state).count()
    }
}

fn counted<const N: usize>(counts: [(usize, &str); N]) -> Vec<String> {
    counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect()
}
