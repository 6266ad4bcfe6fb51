//! Saved files and live streams, for the commands that are handed one: `replay`, `follow` and
//! `wrap`.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use trueidle_lifecycle::{AgentId, Event, Observation, Process, SessionId, Time};
use trueidle_system::ProcessTable;
use trueidle_system::lines::{self, Line};

use crate::problem::{BadLine, Problem};

/// How to read what one agent writes, apart from any process.
pub struct Formats {
    /// The clues have a format only if the line is surely this agent's.
    pub clues: fn(line: &[u8]) -> Clues,
    pub replay: Replay,
    /// The saved files of the headless runs in a root that were written after `since`. No older
    /// file is opened.
    pub headless_runs: Option<fn(root: &Path, since: Time) -> Vec<PathBuf>>,
    /// What still holds of an event from before the process that began at `since`, such as a cron
    /// that a resume brings back.
    pub outlives_its_process: Option<fn(event: Event, since: Time) -> Option<Event>>,
    /// Frames that carry no time are dated `start`.
    pub stream_decoder: Option<fn(start: Time) -> Box<dyn Decoder>>,
    pub stream_source: Option<FindStreamSource>,
}

/// Gives `play` what each line of a saved file says, in the order of time. Returns the problems
/// met.
pub type Replay =
    fn(file: Saved, play: &mut dyn FnMut(Vec<Observation>)) -> io::Result<Vec<Problem>>;

/// A replay of some of the rows in an open session's file, to which other processes may have
/// written.
pub type PartialReplay = Arc<
    dyn Fn(Saved, Whose, &mut dyn FnMut(Vec<Observation>)) -> io::Result<Vec<Problem>>
        + Send
        + Sync,
>;

/// Which rows a [`PartialReplay`] plays.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Whose {
    Own,
    EndedHeadlessRuns,
}

/// Finds the process on this machine that a live stream comes from.
pub type FindStreamSource =
    fn(Stream, roots: &BTreeSet<PathBuf>, &dyn ProcessTable) -> Option<StreamSource>;

impl Formats {
    /// For an agent that has saved files, and no stream.
    pub const fn of_saved_files(clues: fn(&[u8]) -> Clues, replay: Replay) -> Self {
        Self {
            clues,
            replay,
            headless_runs: None,
            outlives_its_process: None,
            stream_decoder: None,
            stream_source: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A saved conversation, such as a transcript or a rollout.
    RecordOf(AgentId),
    StreamOf(AgentId),
}

impl Format {
    pub fn agent(self) -> AgentId {
        match self {
            Self::RecordOf(agent) | Self::StreamOf(agent) => agent,
        }
    }

    pub fn is_stream(self) -> bool {
        matches!(self, Self::StreamOf(_))
    }
}

pub struct Saved<'a> {
    pub format: Format,
    /// The input may be a pipe, so `path` serves only to find the files beside it.
    pub input: &'a mut dyn Read,
    pub path: &'a Path,
    pub start: Time,
}

pub trait Decoder: Debug + Send {
    /// `now` is for a live stream. A saved one goes by its own times.
    fn output(&mut self, line: &[u8], now: Option<Time>) -> Result<Vec<Observation>, BadLine>;

    /// A line that the host sends to the agent.
    fn input(&mut self, _line: &[u8], _now: Time) -> Result<Vec<Observation>, BadLine> {
        Ok(Vec::new())
    }
}

/// What is known of a live stream.
#[derive(Clone, Copy, Debug)]
pub enum Stream<'a> {
    /// The stream is the output of this process, which may be a launcher with the agent below it.
    OfChild(u32),
    OfSession(&'a SessionId),
}

#[derive(Clone, Copy, Debug)]
pub struct StreamSource {
    pub process: Process,
    /// Every engine follows its files, which say more than the stream does.
    pub files_say_more: bool,
}

impl Saved<'_> {
    /// A replay of one file whose lines are in order.
    pub fn play_lines(
        self,
        mut decode: impl FnMut(&[u8]) -> Result<Vec<Observation>, BadLine>,
        play: &mut dyn FnMut(Vec<Observation>),
    ) -> io::Result<Vec<Problem>> {
        let skipped = decode_all(self.input, |line| decode(line).map(&mut *play).is_ok())?;
        Ok(Vec::from_iter(Problem::skipped_lines(self.path, skipped)))
    }
}

/// What one line of a saved file shows about the file.
#[derive(Debug, Default)]
pub struct Clues {
    pub format: Option<Format>,
    pub session: Option<SessionId>,
    pub cwd: Option<String>,
    pub time: Option<Time>,
}

impl Clues {
    /// Keeps what is known, and takes the rest from `more`.
    pub fn or(self, more: Self) -> Self {
        Self {
            format: self.format.or(more.format),
            session: self.session.or(more.session),
            cwd: self.cwd.or(more.cwd),
            time: self.time.or(more.time),
        }
    }
}

/// Reads a saved file to its end. Returns how many lines were too long, or `decode` could not use.
pub(crate) fn decode_all(
    input: impl Read,
    mut decode: impl FnMut(&[u8]) -> bool,
) -> io::Result<u64> {
    let mut skipped = 0;
    lines::each(input, |line| {
        skipped += u64::from(!matches!(line, Line::Whole(line) if decode(line)))
    })?;
    Ok(skipped)
}
