//! The plugin's one file in a root, and the replies in its notes.

use std::fs;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use trueidle_lifecycle::Time;
use trueidle_system::files::{entries, read_small};

use super::OpenCode;
use crate::adapter::{Adapter, Plugin};
use crate::opencode::notes::Note;

const SOURCE: &str = include_str!("../plugin.mjs");
const SIGNATURE: &str = "// TrueIdle's plugin for OpenCode.";
const NAMES_THE_NOTES: &str = "const NOTES = ";

fn source(notes: &str) -> String {
    SOURCE.replacen(
        &format!("{NAMES_THE_NOTES}\"\""),
        &format!("{NAMES_THE_NOTES}{}", serde_json::json!(notes)),
        1,
    )
}

impl OpenCode {
    fn installed(&self, root: &Path) -> String {
        read_small(&self.folder(root))
            .ok()
            .and_then(|(bytes, _)| String::from_utf8(bytes).ok())
            .unwrap_or_default()
    }
}

impl Plugin for OpenCode {
    fn folder(&self, root: &Path) -> PathBuf {
        root.join("plugins/trueidle.js")
    }

    fn is_installed(&self, root: &Path) -> bool {
        self.installed(root).starts_with(SIGNATURE)
    }

    fn is_current(&self, root: &Path) -> bool {
        let installed = self.installed(root);
        let notes = installed.lines().find_map(|line| line.strip_prefix(NAMES_THE_NOTES)?.strip_suffix(';'));
        let notes = notes.and_then(|json| serde_json::from_str::<String>(json).ok());
        notes.is_some_and(|notes| Path::new(&notes).is_dir() && source(&notes) == installed)
    }

    fn files(&self, root: &Path, _program: &str, notes: &str) -> Vec<(PathBuf, String)> {
        vec![(self.folder(root), source(notes))]
    }

    fn is_its_root(&self, root: &Path) -> bool {
        (self.about().owns_root)(root)
    }

    fn forget_replies(&self, notes: &Path, before: Time) -> io::Result<()> {
        let files = entries(notes).filter(|path| path.extension().is_some_and(|kind| kind == "jsonl"));
        for path in files {
            match blank_replies(&path, before) {
                // OpenCode has removed it meanwhile.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                outcome => outcome?,
            }
        }
        Ok(())
    }

    fn is_needed(&self) -> bool {
        true
    }
}

/// Each note is overwritten in place and keeps its length, since the file may still be appended to and tailed.
fn blank_replies(path: &Path, before: Time) -> io::Result<()> {
    let (bytes, written_at) = (fs::read(path)?, path.metadata()?.modified()?);
    let (mut blanks, mut offset) = (Vec::new(), 0);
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
