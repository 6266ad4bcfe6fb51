//! A plain search of the agents' own files, for the one thing that the model cannot see: that an
//! agent has taken its last reply and closed the turn.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

const FOLDERS: [&str; 2] = ["/tmp/home/.claude/projects", "/tmp/home/.codex/sessions"];
const ENDS_OF_TURNS: [&str; 2] = [r#""subtype":"turn_duration""#, r#""type":"task_complete""#];

/// What the agents write from now on.
pub struct Records {
    lengths: BTreeMap<PathBuf, u64>,
}

impl Records {
    pub fn from_now() -> Self {
        Self { lengths: lengths() }
    }

    pub fn turn_ended_with(&self, words: &str) -> bool {
        let ends = |rest: &str| ENDS_OF_TURNS.iter().any(|end| rest.contains(end));
        self.additions()
            .any(|(_, text)| text.split_once(words).is_some_and(|(_, rest)| ends(rest)))
    }

    pub fn mention(&self, text: &str) -> bool {
        self.additions().any(|(_, added)| added.contains(text))
    }

    /// The id of the Codex thread that was given this prompt.
    pub fn thread_told(&self, prompt: &str) -> Option<String> {
        const LENGTH_OF_ID: usize = 36;
        let (path, _) = self.additions().find(|(_, text)| text.contains(prompt))?;
        let name = path.file_stem()?.to_str()?;
        Some(name[name.len() - LENGTH_OF_ID..].to_owned())
    }

    fn additions(&self) -> impl Iterator<Item = (PathBuf, String)> {
        lengths().into_iter().filter_map(|(path, length)| {
            let start = Some(self.lengths.get(&path).copied().unwrap_or(0))
                .filter(|start| *start < length)?;
            let mut file = File::open(&path).ok()?;
            let mut added = Vec::new();
            file.seek(SeekFrom::Start(start))
                .and_then(|_| file.read_to_end(&mut added))
                .ok()?;
            Some((path, String::from_utf8_lossy(&added).into_owned()))
        })
    }
}

fn lengths() -> BTreeMap<PathBuf, u64> {
    let mut lengths = BTreeMap::new();
    let mut folders = FOLDERS.map(|folder| Path::new(folder).to_owned()).to_vec();
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            match entry.metadata() {
                Ok(facts) if facts.is_dir() => folders.push(entry.path()),
                Ok(facts)
                    if entry
                        .path()
                        .extension()
                        .is_some_and(|extension| extension == "jsonl") =>
                {
                    lengths.insert(entry.path(), facts.len());
                }
                _ => {}
            }
        }
    }
    lengths
}
