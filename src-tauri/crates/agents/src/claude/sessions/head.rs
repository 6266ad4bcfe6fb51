//! The start of a transcript.

use std::io::{self, Read};
use std::path::Path;

use trueidle_lifecycle::Time;
use trueidle_system::files::open_regular;

use crate::claude::records::clues::clues;

/// The first prompt, which says when, where and by whom a conversation began, is within this many
/// bytes.
const HEAD: u64 = 64 << 10;

pub fn head_of(transcript: &Path) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    open_regular(transcript)?
        .0
        .take(HEAD)
        .read_to_end(&mut head)?;
    Ok(head)
}

pub fn began_at(transcript: &Path) -> Option<Time> {
    head_of(transcript)
        .ok()?
        .split(|byte| *byte == b'\n')
        .find_map(|row| clues(row).time)
}

/// A conversation's folder, and when it began.
pub fn opening_of(transcript: &Path) -> Option<(String, Time)> {
    let head = head_of(transcript).ok()?;
    let mut rows = head.split(|byte| *byte == b'\n').map(clues);
    rows.find_map(|clues| clues.cwd.zip(clues.time))
}
