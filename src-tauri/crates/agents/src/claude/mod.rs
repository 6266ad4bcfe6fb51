//! Claude Code. Its formats are internal; these decoders follow 2.1.252 and 2.1.358.

pub mod arguments;
mod attachment;
mod authorship;
mod durable;
pub mod hooks;
pub mod host;
pub mod layout;
pub mod leaders;
pub(crate) mod live;
mod message;
mod module;
mod monitors;
mod notice;
pub mod registry;
mod skim;
mod stream;
pub mod subagent;
mod tools;
mod transcript;
mod usage_limit;

pub use stream::StreamDecoder;
pub use transcript::TranscriptDecoder;

use serde::Deserialize;
use serde::de::IgnoredAny;
use trueidle_lifecycle::{Profile, SessionId, Time};

use crate::{Clues, Format};

pub(crate) const PROFILE: Profile = Profile {
    short_name: "Claude",
    runs_inside: "It runs inside the agent. Stop it with /tasks there, or reset the session.",
    has_output: true,
    names_each_output: false,
    ends_unfound_commands: false,
    interrupt_ends_subagents: false,
    loading_the_plugin: Some("A session that is already open loads it with /reload-plugins."),
    plugin_gives_stop: "The plugin gives it a Stop. This session then needs /reload-plugins.",
};

pub fn clues(line: &[u8]) -> Clues {
    #[derive(Deserialize)]
    struct Line {
        r#type: String,
        #[serde(rename = "sessionId")]
        transcript_session: Option<String>,
        session_id: Option<String>,
        #[serde(rename = "isSidechain")]
        is_sidechain: Option<IgnoredAny>,
        cwd: Option<String>,
        timestamp: Option<Time>,
        written_at: Option<Time>,
    }

    let Ok(line) = serde_json::from_slice::<Line>(line) else { return Clues::default() };
    let is_turn_row = matches!(line.r#type.as_str(), "user" | "assistant" | "system" | "queue-operation");
    let format = if is_turn_row && (line.transcript_session.is_some() || line.is_sidechain.is_some()) {
        Some(Format::Transcript)
    } else if line.session_id.is_some() && (is_turn_row || line.r#type == "result") {
        Some(Format::Stream)
    } else {
        (is_turn_row && line.timestamp.is_some()).then_some(Format::Transcript)
    };
    let session = line.transcript_session.or(line.session_id).map(SessionId::from);
    Clues { format, session, cwd: line.cwd, time: line.written_at.or(line.timestamp) }
}
