//! A JSON file of durable crons, from which one can be cut with no help from the agent, which
//! notices the change.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::value::RawValue;
use trueidle_lifecycle::{TaskId, Time};
use trueidle_system::files::{read_small, replace_unchanged};

use crate::plan::Ask;

/// Finds the crons in a file's text.
pub(crate) type Entries = fn(&str) -> serde_json::Result<Vec<&RawValue>>;

/// With the time at which it was written.
pub(crate) fn read_text(path: &Path) -> io::Result<(String, Time)> {
    let (bytes, metadata) = read_small(path)?;
    Ok((
        String::from_utf8(bytes).map_err(io::Error::other)?,
        metadata.modified()?.into(),
    ))
}

/// The file with that cron cut out and every other byte as it was, or `None` if it has no such
/// cron.
pub(crate) fn without(
    file: &str,
    entries: Entries,
    cron: &TaskId,
) -> serde_json::Result<Option<String>> {
    #[derive(serde::Deserialize)]
    struct Named {
        id: TaskId,
    }
    let entries = entries(file)?;
    let is_it =
        |raw: &&RawValue| crate::json::part::<Named>(raw).is_some_and(|named| named.id == *cron);
    let Some(index) = entries.iter().position(is_it) else {
        return Ok(None);
    };
    let start = |index: usize| entries[index].get().as_ptr().addr() - file.as_ptr().addr();
    let end = |index: usize| start(index) + entries[index].get().len();
    let (before, after) = match index {
        _ if index + 1 < entries.len() => (&file[..start(index)], &file[start(index + 1)..]),
        0 => (file[..start(0)].trim_end(), file[end(0)..].trim_start()),
        _ => (&file[..end(index - 1)], &file[end(index)..]),
    };
    Ok(Some([before, after].concat()))
}

#[derive(Debug)]
pub(crate) struct CutOut {
    pub file: PathBuf,
    pub entries: Entries,
    pub cron: TaskId,
}

impl CutOut {
    /// The agent may write the file at the same moment.
    fn run(&self) -> io::Result<()> {
        const MOST_TRIES: usize = 5;
        for _ in 0..MOST_TRIES {
            let (text, _) = read_text(&self.file)?;
            let Some(rest) = without(&text, self.entries, &self.cron)? else {
                return Ok(());
            };
            replace_unchanged(&self.file, text.as_bytes(), rest.as_bytes())?;
        }
        Err(io::Error::other("it keeps changing"))
    }
}

impl Ask for CutOut {
    fn ask(&self) -> Result<(), String> {
        self.run()
            .map_err(|error| format!("cannot edit {}: {error}", self.file.display()))
    }
}
