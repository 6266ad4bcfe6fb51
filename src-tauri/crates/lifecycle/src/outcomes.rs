//! Small values that the reducer works out. They appear in the JSON as they are, so rename nothing
//! here.

use serde::{Deserialize, Serialize};

use crate::{Doing, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum SessionState {
    NeedsInput,
    Working,
    Background,
    Scheduled,
    Idle,
    Ended,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum AlertKind {
    Done,
    Failed,
    Unfinished,
    Stalled,
    NeedsInput,
    Runaway,
    /// A reminder. It comes only from a reducer that has been asked for them.
    Waiting,
    /// It comes only while the person has set a budget.
    OverBudget,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum RestKind {
    Done,
    Failed,
    Unfinished,
    Stalled,
    /// The person cut it short.
    Stopped,
}

/// How a session last came to rest, if that gave an alert.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Rest {
    pub kind: AlertKind,
    pub at: Time,
    pub text: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Question {
    /// The question, or the command that waits for permission.
    pub text: Option<String>,
    pub since: Time,
    /// What the call that waits would do, if that is known.
    pub about: Option<Doing>,
    /// The agent does not say that it waits, and only seems to.
    #[serde(default)]
    pub guessed: bool,
}

impl Question {
    /// What an alert says of it. A call that is not described may be a command, so nothing is said
    /// of that.
    pub fn text_for_alerts(&self) -> Option<String> {
        Some(self.about.as_ref()?.as_question_in_an_alert(self.guessed))
    }
}

/// One time that a schedule woke the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Firing {
    pub at: Time,
    /// The end of the turn that it began.
    pub reply: Option<String>,
}
