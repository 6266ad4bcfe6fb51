//! Tells a transcript from a stream by one line.

use serde::Deserialize;
use serde::de::IgnoredAny;
use trueidle_lifecycle::{SessionId, Time};

use crate::claude::AGENT;
use crate::formats::{Clues, Format};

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

    let Ok(line) = serde_json::from_slice::<Line>(line) else {
        return Clues::default();
    };
    let is_turn_row = matches!(
        line.r#type.as_str(),
        "user" | "assistant" | "system" | "queue-operation"
    );
    let format =
        if is_turn_row && (line.transcript_session.is_some() || line.is_sidechain.is_some()) {
            Some(Format::RecordOf(AGENT))
        } else if line.session_id.is_some() && (is_turn_row || line.r#type == "result") {
            Some(Format::StreamOf(AGENT))
        } else {
            (is_turn_row && line.timestamp.is_some()).then_some(Format::RecordOf(AGENT))
        };
    let session = line
        .transcript_session
        .or(line.session_id)
        .map(SessionId::from);
    Clues {
        format,
        session,
        cwd: line.cwd,
        time: line.written_at.or(line.timestamp),
    }
}
