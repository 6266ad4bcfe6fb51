//! The conversations that a process had before a `/clear`. Its work outlasts them, but the new transcript
//! names none of them until a turn has run.

use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use memchr::memmem;
use serde::Deserialize;
use trueidle_lifecycle::{SessionId, Time};
use trueidle_system::files::{entries, open_regular};
use trueidle_system::lines::{self, Line};

use super::sharing::DEPARTURE;
use super::transcript::{began_at, head_of};
use crate::claude::registry::Entry;
use crate::json::epoch_time;

/// A conversation's file is last written within this of the start of the next.
const LAST_WRITE_WITHIN: Duration = Duration::from_millis(500);
const MOST_CLEARS: usize = 16;
/// The row that a process writes on leaving is within this many bytes of the end.
const END: u64 = 8 << 10;

/// Each is the only transcript in `folder` that was left just as the next one began. The latest comes first.
/// Another process may have left one at that moment, so it must agree with `named`, if the present one names any.
pub(super) fn predecessors(entry: &Entry, folder: &Path, named: Option<&SessionId>) -> Vec<SessionId> {
    let written = |path: PathBuf| Some((Time::from(path.metadata().ok()?.modified().ok()?), path));
    let mut recent: Vec<_> =
        entries(folder).filter_map(written).filter(|(at, _)| *at >= entry.started_at).collect();
    let (mut found, mut next_began) = (Vec::new(), Some(entry.session_since));
    while let Some(began) = next_began.filter(|at| *at > entry.started_at && found.len() < MOST_CLEARS) {
        let span = began - LAST_WRITE_WITHIN..=began + LAST_WRITE_WITHIN;
        let left: Vec<_> = recent.extract_if(.., |(at, path)| span.contains(at) && was_left(path)).collect();
        let [(_, path)] = &left[..] else { break };
        let names = |id: &SessionId| {
            head_of(path).is_ok_and(|head| memmem::find(&head, id.as_str().as_bytes()).is_some())
        };
        if found.is_empty() && named.is_some_and(|id| !names(id)) {
            break;
        }
        found.extend(path.file_stem().and_then(|id| id.to_str()).map(SessionId::from));
        next_began = began_at(path);
    }
    found
}

fn was_left(transcript: &Path) -> bool {
    let mut end = Vec::new();
    let read = open_regular(transcript).and_then(|(mut file, metadata)| {
        file.seek(SeekFrom::Start(metadata.len().saturating_sub(END)))?;
        file.take(END).read_to_end(&mut end)
    });
    read.is_ok() && memmem::find(&end, DEPARTURE).is_some()
}

/// Whether a process that began at `since` is not the only one to have left this conversation since then.
pub(super) fn was_left_by_several(transcript: &Path, since: Time) -> bool {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Departure {
        start_time: f64,
        total_duration: f64,
    }
    let left_at =
        |row: &[u8]| serde_json::from_slice(row).map(|it: Departure| it.start_time + it.total_duration);
    let mut departures = 0;
    // The read that this is part of reports a failure.
    _ = open_regular(transcript).and_then(|(file, _)| {
        lines::each(file, |line| match line {
            Line::Whole(row) if row.starts_with(DEPARTURE) => {
                departures += usize::from(!left_at(row).is_ok_and(|at| epoch_time(at) < since));
            }
            _ => {}
        })
    });
    departures > 1
}
