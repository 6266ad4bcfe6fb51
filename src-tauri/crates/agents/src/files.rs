//! Small looks at an agent's files, for finding its sessions.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use trueidle_lifecycle::Time;
use trueidle_system::files::open_regular;

/// No more than `limit` bytes are read.
pub(crate) fn first_line(path: &Path, limit: usize) -> Option<Vec<u8>> {
    let mut line = Vec::new();
    BufReader::new(open_regular(path).ok()?.0.take(limit as u64)).read_until(b'\n', &mut line).ok()?;
    Some(line)
}

pub(crate) fn modified(path: &Path) -> Option<Time> {
    Some(path.metadata().ok()?.modified().ok()?.into())
}
