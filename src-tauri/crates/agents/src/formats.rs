//! Telling whose file or stream it is, for callers that are handed one.

use std::io::{self, Read};

use trueidle_lifecycle::{Agent, Observation, SessionId, Time};
use trueidle_system::lines::{self, Line};

use crate::BadLine;
use crate::adapter::Decoder;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Claude Code's.
    Transcript,
    /// Claude Code's `stream-json`.
    Stream,
    /// Codex's.
    Rollout,
    /// `codex exec --json`.
    Exec,
    /// The saved session of an agent that has no variant of its own.
    RecordOf(Agent),
    /// Its stream, likewise.
    StreamOf(Agent),
}

impl Format {
    pub fn agent(self) -> Agent {
        match self {
            Self::Transcript | Self::Stream => Agent::ClaudeCode,
            Self::Rollout | Self::Exec => Agent::Codex,
            Self::RecordOf(agent) | Self::StreamOf(agent) => agent,
        }
    }

    pub fn is_stream(self) -> bool {
        matches!(self, Self::Stream | Self::Exec | Self::StreamOf(_))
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

pub fn clues(line: &[u8]) -> Clues {
    let mut hints = Clues::default();
    // The first agent's are the least strict.
    for clues in crate::all().iter().rev().filter_map(|adapter| Some(adapter.formats()?.clues(line))) {
        if clues.format.is_some() {
            return clues;
        }
        hints = hints.or(clues);
    }
    hints
}

/// Decodes any agent's stream.
#[derive(Debug)]
pub struct AnyStream {
    decoders: Vec<(Agent, Box<dyn Decoder>)>,
    /// Known from the first frame that says anything.
    agent: Option<Agent>,
}

impl Default for AnyStream {
    fn default() -> Self {
        Self::starting_at(Time::default())
    }
}

impl AnyStream {
    pub fn starting_at(start: Time) -> Self {
        let decoders = crate::all()
            .into_iter()
            .filter_map(|adapter| Some((adapter.about().agent, adapter.formats()?.stream_decoder(start)?)));
        Self { decoders: decoders.collect(), agent: None }
    }

    pub fn agent(&self) -> Agent {
        self.agent.unwrap_or_default()
    }

    /// `now` is for a live stream. A saved one goes by its own times.
    pub fn decode(&mut self, line: &[u8], now: Option<Time>) -> Result<Vec<Observation>, BadLine> {
        self.agent = self.agent.or_else(|| clues(line).format.map(Format::agent));
        self.decoder().map_or(Ok(Vec::new()), |decoder| decoder.output(line, now))
    }

    /// A line from the host.
    pub fn decode_input(&mut self, line: &[u8], now: Time) -> Result<Vec<Observation>, BadLine> {
        self.decoder().map_or(Ok(Vec::new()), |decoder| decoder.input(line, now))
    }

    fn decoder(&mut self) -> Option<&mut Box<dyn Decoder>> {
        let wanted = self.agent();
        self.decoders.iter_mut().find(|(agent, _)| *agent == wanted).map(|(_, decoder)| decoder)
    }
}

/// Reads a saved file to its end. Returns how many lines were too long, or `decode` could not use.
pub(crate) fn decode_all(input: impl Read, mut decode: impl FnMut(&[u8]) -> bool) -> io::Result<u64> {
    let mut skipped = 0;
    lines::each(input, |line| skipped += u64::from(!matches!(line, Line::Whole(line) if decode(line))))?;
    Ok(skipped)
}
