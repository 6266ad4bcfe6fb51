//! What the person is offered.

use serde::{Deserialize, Serialize};
use trueidle_lifecycle::{SessionKey, TaskRef};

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
    AskToStopEverything,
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
    pub(super) fn new(label: &'static str, action: impl Into<Option<Action>>) -> Self {
        Self {
            label,
            full_label: label.into(),
            action: action.into(),
        }
    }

    pub(super) fn in_full(self, full_label: impl Into<String>) -> Self {
        Self {
            full_label: full_label.into(),
            ..self
        }
    }
}
