//! The rows that show when a process came to a transcript or left it. They are found without
//! parsing every row.

use std::io::{Seek, SeekFrom};
use std::path::Path;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::Deserialize;
use trueidle_lifecycle::{TaskId, Time};
use trueidle_system::files::open_regular;
use trueidle_system::lines::{self, Line};

use crate::claude::records::registry::Registration;
use crate::json::epoch_time;
use crate::sink::Sink;

/// A row names its entrypoint within this many bytes of its end.
const TAIL: usize = 512;
/// A process writes this row when it exits in order, or moves on to another conversation.
pub const DEPARTURE: &[u8] = br#"{"type":"cost-state""#;
pub const QUEUE: &[u8] = br#"{"type":"queue-operation""#;
pub static BEGINS_A_TURN: LazyLock<Finder> = LazyLock::new(|| Finder::new(br#""turnOrigin":"#));
static HEADLESS: LazyLock<Finder> = LazyLock::new(|| Finder::new(br#""entrypoint":"sdk"#));

/// The process that a transcript is read for.
#[derive(Clone, Copy)]
pub struct Writer<'a> {
    pub entry: &'a Registration,
    /// When it took up the conversation.
    pub since: Time,
    /// The process's tasks may be older than it is.
    pub is_heir: bool,
    /// Another that worked in the conversation beside it was killed, and left its entry.
    pub outlived_another: bool,
}

impl Writer<'_> {
    pub fn has_started(self, task: &TaskId, sink: &Sink) -> bool {
        sink.started_at(task)
            .is_some_and(|at| self.is_heir || at >= self.entry.started_at)
    }
}

/// How often a process has left this conversation since then. A row that gives no time counts.
pub fn departures_since(transcript: &Path, since: Time) -> usize {
    departures(transcript)
        .into_iter()
        .filter(|at| at.is_none_or(|at| at >= since))
        .count()
}

/// When each process left it, where its row says.
pub fn departures(transcript: &Path) -> Vec<Option<Time>> {
    departures_after(transcript, 0)
}

pub fn has_a_departure_after(transcript: &Path, offset: u64) -> bool {
    !departures_after(transcript, offset).is_empty()
}

fn departures_after(transcript: &Path, offset: u64) -> Vec<Option<Time>> {
    let mut departures = Vec::new();
    // The read that this is part of reports a failure.
    _ = open_regular(transcript).and_then(|(mut file, _)| {
        file.seek(SeekFrom::Start(offset))?;
        lines::each(file, |line| match line {
            Line::Whole(row) if row.starts_with(DEPARTURE) => {
                departures.push(time_of_departure(row))
            }
            _ => {}
        })
    });
    departures
}

pub fn time_of_departure(row: &[u8]) -> Option<Time> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Departure {
        start_time: f64,
        total_duration: f64,
    }
    serde_json::from_slice(row)
        .ok()
        .map(|departure: Departure| epoch_time(departure.start_time + departure.total_duration))
}

pub fn is_headless(line: &[u8]) -> bool {
    HEADLESS
        .find(&line[line.len().saturating_sub(TAIL)..])
        .is_some()
}
