//! Keeps what the plugin's hooks say, as notes for the driver.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use trueidle_lifecycle::{Doing, SessionId, SessionKey};
use trueidle_system::ProcessTable;
use trueidle_system::files::{entries, read_small, write_atomically};

use crate::processes::{ancestors, is_alive};
use crate::qwen::SESSION_TAG;
use crate::qwen::plugin::hooks::{Input, Note, NoteKind, Opening};

/// Only the latest notes matter, so a longer file is begun anew.
const LARGEST_FILE: usize = 64 << 10;

/// Runs in `trueidle note`, with the input of a hook.
pub fn take_note(
    input: &[u8],
    notes: &Path,
    key: &SessionKey,
    table: &dyn ProcessTable,
) -> io::Result<()> {
    let input: Input = serde_json::from_slice(input)?;
    if let Some(mut opening) = input.opening() {
        sweep(notes, table);
        let path = notes.join(format!("{key}.session"));
        // The hook runs again after a compaction, which begins no new session.
        if let Ok((bytes, _)) = read_small(&path)
            && let Ok(first) = serde_json::from_slice::<Opening>(&bytes)
        {
            opening.at = first.at;
        }
        return write_atomically(&path, &serde_json::to_vec(&opening)?);
    }
    let Some(note) = input.note() else {
        return Ok(());
    };
    let path = notes.join(format!("{key}.jsonl"));
    let earlier = read_small(&path)
        .map(|(bytes, _)| bytes)
        .unwrap_or_default();
    if matches!(&note.says, NoteKind::RunsATool(doing) if !is_asked_about(doing, &note.session, &earlier))
    {
        return Ok(());
    }
    let line = [serde_json::to_vec(&note)?, vec![b'\n']].concat();
    // A write that failed may have left half of a line.
    let is_cut_off = earlier.last().is_some_and(|byte| *byte != b'\n');
    if is_cut_off || (earlier.len() > LARGEST_FILE && note.says == NoteKind::Idle) {
        return write_atomically(&path, &line);
    }
    OpenOptions::new()
        .create(true)
        .append(true)
        .open(path)?
        .write_all(&line)
}

/// A background subagent may run tools while a question is open.
fn is_asked_about(doing: &Doing, session: &SessionId, earlier: &[u8]) -> bool {
    let notes = earlier
        .rsplit(|byte| *byte == b'\n')
        .filter_map(|line| serde_json::from_slice::<Note>(line).ok());
    let open = notes
        .filter(|note| note.session == *session)
        .map(|note| note.says)
        .take_while(|says| matches!(says, NoteKind::Asks | NoteKind::PermissionRequested(_)));
    open.skip_while(|says| *says != NoteKind::Asks)
        .any(|says| matches!(says, NoteKind::PermissionRequested(asked) if asked == *doing))
}

/// Qwen sets its tag only for what it starts, so it is our nearest ancestor that lacks ours. macOS
/// hides a shell's.
pub fn agent_above_us(table: &dyn ProcessTable) -> Option<SessionKey> {
    let own = std::env::var(SESSION_TAG).ok()?;
    let mut above = ancestors(table, std::process::id())
        .skip(1)
        .filter_map(|pid| table.find(pid).ok()?);
    let agent = above.find(|process| {
        table
            .tags(process.id, &[SESSION_TAG])
            .is_ok_and(|tags| tags.is_some_and(|tags| tags.iter().all(|(_, id)| *id != own)))
    })?;
    Some(agent.id.into())
}

fn sweep(notes: &Path, table: &dyn ProcessTable) {
    for path in entries(notes) {
        let writer = path
            .file_stem()
            .and_then(|key| SessionKey::from(key.to_str()?).process());
        if writer.is_some_and(|writer| is_alive(table, writer) == Some(false)) {
            // Another hook may have removed it first.
            _ = fs::remove_file(path);
        }
    }
}
