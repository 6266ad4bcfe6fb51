//! What is said about sessions and tasks, and what is offered for them. The window, the menu and the
//! table only draw it. It is made on demand, so that a snapshot which nobody reads costs no words.

mod doing;
mod finished;
mod list;
mod session;
mod summary;
mod task;

use std::fmt::Display;

pub use list::Listed;
use serde::{Deserialize, Serialize};
pub use summary::Urgency;
pub use task::{Badge, Hint};

use crate::{Alert, AlertKind, SessionKey, TaskRef, markdown, text};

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
    MarkSeen(SessionKey),
    MarkAllSeen,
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

impl Alert {
    /// Such as "shop: done after 4 min 12 s".
    pub fn headline(&self) -> String {
        let project =
            if self.label.is_empty() { text::project_name(self.cwd.as_deref()) } else { self.label.clone() };
        let took = self.work_started_at.map(|since| format!(" after {}", text::span(self.at.since(since))));
        let took = took.unwrap_or_default();
        match self.kind {
            AlertKind::Done => format!("{project}: done{took}"),
            AlertKind::Failed => format!("{project}: failed{took}"),
            // Its machine was disconnected, so nobody saw how.
            AlertKind::Unfinished if self.machine.is_some() && took.is_empty() => format!("{project}: ended"),
            AlertKind::Unfinished => format!("{project}: ended unfinished{took}"),
            AlertKind::Stalled => format!("{project}: stalled{took}"),
            AlertKind::Runaway => format!("{project}: a task has run away"),
            AlertKind::NeedsInput => format!("{project}: needs you"),
            AlertKind::Waiting if self.is_of_a_question() => format!("{project}: waits for your answer"),
            AlertKind::Waiting => format!("{project}: replied, and waits for you"),
        }
    }

    pub fn is_of_a_question(&self) -> bool {
        self.kind == AlertKind::NeedsInput || (self.kind == AlertKind::Waiting && self.held_by.is_empty())
    }

    /// Its text without a reply's Markdown. A question may name a path, and stays as it is.
    pub fn plain_text(&self) -> Option<String> {
        let is_a_reply =
            matches!(self.kind, AlertKind::Done | AlertKind::Waiting) && !self.is_of_a_question();
        self.text.as_deref().map(|text| if is_a_reply { markdown::plain(text) } else { text.to_owned() })
    }
}
