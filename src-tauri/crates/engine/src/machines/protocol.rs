//! What `trueidle serve` prints and reads: one JSON object a line. Releases differ between
//! machines, so add to it, and rename nothing.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use trueidle_lifecycle::{SessionKey, Time};
use trueidle_view::text::{counted, is_bidi_control};
use trueidle_view::{Alert, EndedTask, Finished, SessionView};

use super::host::is_usable;
use crate::inspect::details::TaskDetails;

/// The version changes only if an older release would misread a newer one.
pub(super) const VERSION: u32 = 1;
pub(super) const LONGEST_LINE: usize = 4 << 20;
pub(super) const BEAT_INTERVAL: Duration = Duration::from_secs(5);
/// An agent that has looked idle for this long is not about to wake. The first beat comes after it.
pub(super) const SURE_AFTER: Duration = Duration::from_secs(2);
/// How each message begins, which tells it from what a login script prints.
const MARK: &str = "{\"trueidle\":";
pub(super) const LONGEST_TEXT: usize = 4096;
/// In bytes, the most that a whole reply can take.
pub(super) const LONGEST_REPLY: usize = 128 << 10;
const REPLY_FIELDS: [&str; 3] = ["reply", "prompt_reply", "last_reply"];
const MOST_PROBLEMS: usize = 10;

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "trueidle", rename_all = "snake_case")]
pub(super) enum Message {
    Hello {
        protocol: u32,
    },
    Beat {
        at: Time,
    },
    News(MachineReport),
    Answer {
        id: u64,
        outcome: Result<Value, RemoteError>,
    },
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct NumberedRequest {
    pub id: u64,
    pub order: Value,
}

/// Why an order was not carried out.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct RemoteError {
    pub message: String,
    /// The request's target has ended.
    pub is_gone: bool,
}

/// What a machine says of its sessions. The keys and times are that machine's own.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct MachineReport {
    pub at: Time,
    /// All of them, each time.
    pub sessions: Vec<SessionReport>,
    pub problems: Vec<String>,
    pub left_unfinished: Vec<SessionKey>,
    pub ended_failed: Vec<SessionKey>,
    /// The alerts since the last news. They come with the sessions that explain them, so that a
    /// link which drops delivers both or neither.
    pub alerts: Vec<Alert>,
    pub rests: Vec<Finished>,
}

/// A session, with what its JSON leaves out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SessionReport {
    pub view: SessionView,
    pub started_at: Time,
    pub typed_at: Option<Time>,
    pub attended_at: Option<Time>,
    pub is_nested: bool,
    pub is_headless: bool,
    /// The session's process is proved to be that machine's.
    pub is_proved: bool,
    pub has_helper: bool,
    pub resume: Option<String>,
    pub setbacks: Vec<EndedTask>,
}

impl Message {
    pub fn encode(&self) -> serde_json::Result<String> {
        Ok(serde_json::to_string(self)? + "\n")
    }

    /// `None` for a line that is not ours.
    pub fn decode(line: &[u8]) -> Option<serde_json::Result<Self>> {
        let line = String::from_utf8_lossy(line);
        let fields = serde_json::from_str::<Value>(&line[line.find(MARK)?..]);
        Some(fields.and_then(|fields| {
            if fields["trueidle"] == "news" {
                MachineReport::read(fields).map(Self::News)
            } else {
                Self::deserialize(fields)
            }
        }))
    }
}

/// The answer to a request for a task's details.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct DatedDetails {
    pub details: TaskDetails,
    pub output_note: Option<String>,
    /// When it was read, on the same clock as its times.
    pub at: Time,
}

/// What finished on a machine before a link to it began, oldest first.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct PastRests {
    pub rests: Vec<Finished>,
    /// The later ones did not fit in this answer.
    pub has_more: bool,
}

impl PastRests {
    pub fn read(mut fields: Value) -> Option<Self> {
        tame(&mut fields, LONGEST_TEXT, LONGEST_REPLY);
        let rests = readable(
            fields.get_mut("rests")?,
            |rest: &Finished| &rest.key,
            &mut 0,
        );
        Some(Self {
            rests,
            has_more: fields["has_more"] == true,
        })
    }
}

impl MachineReport {
    pub(super) fn forget_replies(&mut self) {
        for SessionReport { view, .. } in &mut self.sessions {
            view.last_reply = None;
            view.prompt_reply = None;
            if let Some(rest) = &mut view.last_rest {
                rest.text = None;
            }
            for firing in view
                .tasks
                .iter_mut()
                .filter_map(|task| task.last_firing.as_mut())
            {
                firing.reply = None;
            }
        }
    }

    /// A newer release may know an agent or a kind that we do not. That costs only the entry it is
    /// in.
    fn read(mut fields: Value) -> serde_json::Result<Self> {
        tame(&mut fields, LONGEST_TEXT, LONGEST_REPLY);
        let mut skipped = 0;
        let sessions = readable(
            &mut fields["sessions"],
            |report: &SessionReport| &report.view.key,
            &mut skipped,
        );
        let alerts = readable(
            &mut fields["alerts"],
            |alert: &Alert| &alert.key,
            &mut skipped,
        );
        let rests = readable(
            &mut fields["rests"],
            |rest: &Finished| &rest.key,
            &mut skipped,
        );
        let mut news = Self {
            sessions,
            alerts,
            rests,
            ..Self::deserialize(fields)?
        };
        let mut keys = std::collections::BTreeSet::new();
        news.sessions
            .retain(|report| keys.insert(report.view.key.clone()));
        // A report is kept until the next, and a list that was read has room for four or more.
        news.sessions.shrink_to_fit();
        for report in &mut news.sessions {
            report.view.tasks.shrink_to_fit();
        }
        news.problems.truncate(MOST_PROBLEMS);
        if skipped > 0 {
            news.problems.push({
                format!(
                    "Skipped {} that this TrueIdle cannot read. Update it here.",
                    counted(skipped, "entry", "entries")
                )
            });
        }
        Ok(news)
    }
}

fn readable<T: DeserializeOwned>(
    list: &mut Value,
    key: fn(&T) -> &SessionKey,
    skipped: &mut usize,
) -> Vec<T> {
    let Value::Array(entries) = std::mem::replace(list, Value::Array(Vec::new())) else {
        return Vec::new();
    };
    let count = entries.len();
    let read: Vec<_> = entries
        .into_iter()
        .filter_map(|entry| T::deserialize(entry).ok())
        .filter(|item| is_usable(key(item)))
        .collect();
    *skipped += count - read.len();
    read
}

/// Clips each text, and takes out what could steer a terminal.
pub(super) fn tame(value: &mut Value, longest_text: usize, longest_reply: usize) {
    match value {
        Value::String(text) => {
            text.retain(|c| matches!(c, '\n' | '\t') || !(c.is_control() || is_bidi_control(c)));
            if text.len() > longest_text {
                text.truncate(text.floor_char_boundary(longest_text - '…'.len_utf8()));
                text.push('…');
            }
        }
        Value::Array(entries) => {
            for entry in entries {
                tame(entry, longest_text, longest_reply);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                let is_a_reply = REPLY_FIELDS.contains(&name.as_str());
                tame(
                    field,
                    if is_a_reply {
                        longest_reply
                    } else {
                        longest_text
                    },
                    longest_reply,
                );
            }
        }
        _ => {}
    }
}
