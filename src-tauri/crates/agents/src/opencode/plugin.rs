//! The plugin's one file, and the replies in its notes.

use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::{fs, io};

use serde_json::{Map, Value, json};
use trueidle_lifecycle::Time;
use trueidle_system::files::entries;

use crate::opencode::records::notes::Note;
use crate::plugin::PluginPaths;

pub const FILE: &str = "plugins/trueidle.js";
pub const SIGNATURE: &str = "// TrueIdle's plugin for OpenCode.";
const SOURCE: &str = include_str!("plugin.mjs");
const NOTES_ARE: &str = "const NOTES = ";

pub fn files(paths: &PluginPaths) -> Vec<(String, String)> {
    let source = SOURCE.replacen(
        &format!("{NOTES_ARE}\"\""),
        &format!("{NOTES_ARE}{}", json!(paths.notes)),
        1,
    );
    vec![(FILE.into(), source)]
}

pub fn paths_in(source: &str) -> Option<PluginPaths> {
    let notes = source
        .lines()
        .find_map(|line| line.strip_prefix(NOTES_ARE)?.strip_suffix(';'))?;
    Some(PluginPaths {
        notes: serde_json::from_str(notes).ok()?,
        ..PluginPaths::default()
    })
}

pub fn forget_replies(notes: &Path, before: Time) -> io::Result<()> {
    for path in entries(notes).filter(|path| path.extension().is_some_and(|kind| kind == "jsonl")) {
        match blank_replies(&path, before) {
            // OpenCode has removed the file meanwhile.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            outcome => outcome?,
        }
    }
    Ok(())
}

/// Each note is overwritten in place and keeps its length, since the file may still be appended to
/// and tailed.
fn blank_replies(path: &Path, before: Time) -> io::Result<()> {
    let bytes = fs::read(path)?;
    let written_at = path.metadata()?.modified()?;
    let mut blanks = Vec::new();
    let mut offset = 0;
    for line in bytes.split(|byte| *byte == b'\n') {
        if Note::of(line).is_ok_and(|note| note.holds_a_reply() && note.timestamp < before) {
            let mut fields: Map<String, Value> = serde_json::from_slice(line)?;
            fields.remove("text");
            let mut blank = serde_json::to_vec(&fields)?;
            blank.resize(line.len(), b' ');
            blanks.push((offset, blank));
        }
        offset += line.len() as u64 + 1;
    }
    if blanks.is_empty() {
        return Ok(());
    }
    let mut file = fs::OpenOptions::new().read(true).write(true).open(path)?;
    let mut present = Vec::new();
    (&file).take(bytes.len() as u64).read_to_end(&mut present)?;
    // The plugin begins a long file anew, which drops its replies too.
    if present != bytes {
        return Ok(());
    }
    for (offset, blank) in blanks {
        file.seek(SeekFrom::Start(offset))?;
        file.write_all(&blank)?;
    }
    // The plugin removes an ended session's file by its age.
    file.set_modified(written_at)
}
