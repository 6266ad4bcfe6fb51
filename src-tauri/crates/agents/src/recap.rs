//! What an opened session or subagent shows. It is read from the agent's files only when someone
//! looks.

use std::collections::BTreeMap;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use serde::{Deserialize, Serialize};
use trueidle_lifecycle::{CallEvent, Cause, Event, Observation, Time, TurnEvent, Verb};
use trueidle_system::files::open_regular;
use trueidle_system::lines::{self, Line};
use trueidle_view::text::counted;

/// The most that is read of the end of one file.
const LONGEST_RECAP: u64 = 256 << 20;
const PIECE: u64 = 1 << 20;
const MOST_FILES: usize = 1000;
pub(crate) const DETAILS_CHARACTERS: usize = 4000;

/// A reading that may take a while, and so is done apart from the engine's task.
pub type Later<T> = Box<dyn FnOnce() -> io::Result<T> + Send>;

/// What a session and its subagents have done since the person's last prompt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recap {
    /// In the order of their first edits.
    pub files: Vec<String>,
    pub commands: usize,
    pub subagents: usize,
    pub wakes: usize,
    /// The session did more than this says, which was too much to read.
    pub is_partial: bool,
}

/// What a subagent was asked, and what it last said.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SubagentDetails {
    pub prompt: Option<String>,
    pub latest_text: Option<String>,
}

impl Recap {
    /// Returns a line such as "Since your last prompt: 2 files edited · 5 commands".
    pub fn in_words(&self) -> String {
        let counts = [
            (self.files.len(), "file edited", "files edited"),
            (self.commands, "command", "commands"),
            (self.subagents, "subagent", "subagents"),
            (self.wakes, "wake", "wakes"),
        ];
        let parts = counts.into_iter().filter(|(count, ..)| *count > 0);
        let parts: Vec<_> = parts
            .map(|(count, one, several)| counted(count, one, several))
            .collect();
        let what = if parts.is_empty() {
            "no edits, commands, subagents or wakes".into()
        } else {
            parts.join(" · ")
        };
        format!(
            "Since your last prompt{}: {what}",
            if self.is_partial {
                ", as far as can be read"
            } else {
                ""
            }
        )
    }

    pub(crate) fn edited(&mut self, file: String) {
        if self.files.len() == MOST_FILES {
            self.is_partial = true;
        } else if !self.files.contains(&file) {
            self.files.push(file);
        }
    }

    /// Adds what a file's events say from `since` on. `has_failed` is given the line that closes a
    /// call, and its id.
    pub(crate) fn count(
        &mut self,
        path: &Path,
        since: Time,
        mut decode: impl FnMut(&[u8]) -> Vec<Observation>,
        has_failed: impl Fn(&[u8], &str) -> bool,
    ) -> io::Result<()> {
        // An edit counts once it has succeeded. Several notices can begin one turn.
        let mut edits = BTreeMap::new();
        let mut is_woken = false;
        self.read(path, since, |recap, line| {
            for observation in decode(line)
                .into_iter()
                .filter(|observation| observation.at >= since)
            {
                match observation.event {
                    Event::Call(CallEvent::Described { id, doing, .. }) => match doing.verb {
                        Verb::Run => recap.commands += 1,
                        Verb::Delegate => recap.subagents += 1,
                        Verb::Edit => _ = edits.insert(id, doing.subject),
                        _ => {}
                    },
                    Event::Call(CallEvent::Closed { id }) => {
                        let edit = edits.remove(&id).filter(|_| !has_failed(line, &id));
                        if let Some(file) = edit {
                            recap.edited(file);
                        }
                    }
                    Event::Turn(TurnEvent::Started(Cause::Wake)) => {
                        recap.wakes += usize::from(!std::mem::replace(&mut is_woken, true))
                    }
                    Event::Turn(TurnEvent::ModelSpoke { .. })
                    | Event::Turn(TurnEvent::Ended(_)) => is_woken = false,
                    _ => {}
                }
            }
        })
    }

    /// Passes on the lines that are dated `since` or later, and some before them.
    pub(crate) fn read(
        &mut self,
        path: &Path,
        since: Time,
        mut on_line: impl FnMut(&mut Self, &[u8]),
    ) -> io::Result<()> {
        let file = path.metadata()?;
        if Time::from(file.modified()?) + std::time::Duration::from_secs(2) < since {
            return Ok(());
        }
        let mut length = PIECE;
        while length < file.len()
            && first_time_at(path, file.len() - length)?.is_none_or(|at| at >= since)
        {
            if length >= LONGEST_RECAP {
                self.is_partial = true;
                break;
            }
            length *= 2;
        }
        each_line(path, file.len().saturating_sub(length), length, |line| {
            on_line(self, line)
        })
    }
}

impl SubagentDetails {
    /// The prompt is near the start of its file, and the latest text near the end.
    pub(crate) fn read(
        path: &Path,
        prompt_in: impl Fn(&[u8]) -> Option<String>,
        text_in: impl Fn(&[u8]) -> Option<String>,
    ) -> io::Result<Self> {
        let mut details = Self::default();
        each_line(path, 0, 4 * PIECE, |line| {
            details.prompt = details.prompt.take().or_else(|| prompt_in(line))
        })?;
        let start = path.metadata()?.len().saturating_sub(4 * PIECE);
        each_line(path, start, 4 * PIECE, |line| {
            details.latest_text = text_in(line).or(details.latest_text.take())
        })?;
        Ok(details)
    }
}

fn first_time_at(path: &Path, offset: u64) -> io::Result<Option<Time>> {
    #[derive(Deserialize)]
    struct Dated {
        timestamp: Time,
    }
    let mut first = None;
    each_line(path, offset, PIECE, |line| {
        first = first.or_else(|| Some(serde_json::from_slice::<Dated>(line).ok()?.timestamp));
    })?;
    Ok(first)
}

/// The first and last lines may be cut, and then are no JSON.
fn each_line(
    path: &Path,
    offset: u64,
    length: u64,
    mut on_line: impl FnMut(&[u8]),
) -> io::Result<()> {
    let mut file = open_regular(path)?.0;
    file.seek(SeekFrom::Start(offset))?;
    lines::each(file.take(length), |line| {
        if let Line::Whole(line) = line {
            on_line(line);
        }
    })
}
