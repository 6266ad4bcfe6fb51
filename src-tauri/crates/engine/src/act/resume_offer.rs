//! What the person is offered after a Reset, and what they are told of a Resume.

use serde::{Deserialize, Serialize};
use trueidle_lifecycle::SessionId;

/// How to pick a conversation up again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ResumeCommand {
    pub session: SessionId,
    pub cwd: Option<String>,
    /// A shell command, quoted so that it is safe to paste.
    pub command: String,
}

/// What a Reset leaves to a person who may want the conversation back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ResumeOffer {
    pub resume: ResumeCommand,
    /// A request to resume would type the command where the agent ran.
    pub has_a_pane: bool,
    /// Why it would not, although the agent ran in a tmux pane.
    pub refusal: Option<String>,
}

/// What came of a command that was typed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Resumed {
    /// The session is listed again.
    Back,
    /// The agent runs, and shows a session only from its next prompt on.
    Started,
}

impl Resumed {
    /// Returns words such as "resumed it in its tmux pane", to follow "TrueIdle" or "and".
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Back => "resumed it in its tmux pane",
            Self::Started => {
                "started its agent again in its tmux pane. The session is listed from your next prompt on"
            }
        }
    }
}
