//! What is said about sessions and tasks, and what is offered for them. The window, the menu and the
//! table only draw it. It is made on demand, so that a snapshot which nobody reads costs no words.

mod session;
mod task;

use std::fmt::Display;

use serde::{Deserialize, Serialize};
pub use task::{Badge, Hint};

use crate::{Alert, AlertKind, SessionKey, SessionState, Snapshot, TaskKind, TaskRef, text};

pub const NO_AGENT: &str = "No agent is running";

pub fn stop_failed(reason: impl Display) -> String {
    format!("Stop failed: {reason:#}")
}

/// What the person can ask for. Each names its exact target.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Stop(TaskRef),
    DontWait(TaskRef),
    NeverWait(TaskRef),
    WaitAgain(TaskRef),
    StopAll(SessionKey),
    Interrupt(SessionKey),
    GoToTerminal(SessionKey),
    AskToReset(SessionKey),
    InstallPlugin(SessionKey),
}

/// A button, or a row of a menu.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Offer {
    /// For beside its subject, such as "Stop all".
    pub label: &'static str,
    /// For where it must be understood alone, such as "Stop all in shop".
    pub full_label: String,
    /// With none, it is greyed out.
    pub action: Option<Action>,
}

impl Offer {
    fn new(label: &'static str, action: impl Into<Option<Action>>) -> Self {
        Self { label, full_label: label.into(), action: action.into() }
    }

    fn in_full(self, full_label: impl Into<String>) -> Self {
        Self { full_label: full_label.into(), ..self }
    }
}

impl Snapshot {
    /// Such as "5 running · 1 needs you".
    pub fn summary(&self) -> String {
        let in_state = |state| self.sessions.iter().filter(|session| session.state == state).count();
        let tasks = || self.sessions.iter().flat_map(|session| &session.tasks);
        let scheduled = tasks().filter(|task| task.kind == TaskKind::Schedule).count();
        let asking = in_state(SessionState::NeedsInput);
        let counts = [
            (tasks().count() - scheduled, "running"),
            (in_state(SessionState::Working), "working"),
            (scheduled, "scheduled"),
            (tasks().filter(|task| task.runaway.is_some()).count(), "runaway"),
            (asking, if asking == 1 { "needs you" } else { "need you" }),
        ];
        let parts: Vec<_> =
            counts.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!("{n} {what}")).collect();
        match (parts.is_empty(), self.sessions.is_empty()) {
            (_, true) => "No sessions".into(),
            (true, _) if self.sessions.iter().any(|session| session.busy) => "Waiting".into(),
            (true, _) => "All idle".into(),
            _ => parts.join(" · "),
        }
    }
}

impl Alert {
    /// Such as "shop: done after 4 min 12 s".
    pub fn headline(&self) -> String {
        let project = text::project_name(self.cwd.as_deref());
        let took = self.work_started_at.map(|since| format!(" after {}", text::span(self.at.since(since))));
        let took = took.unwrap_or_default();
        match self.kind {
            AlertKind::Done => format!("{project}: done{took}"),
            AlertKind::Failed => format!("{project}: failed{took}"),
            AlertKind::Unfinished => format!("{project}: ended unfinished{took}"),
            AlertKind::Stalled => format!("{project}: stalled{took}"),
            AlertKind::Runaway => format!("{project}: a task has run away"),
            AlertKind::NeedsInput => format!("{project}: needs you"),
        }
    }
}
