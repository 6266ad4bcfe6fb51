//! Telling whose file or stream it is, for callers that are handed one.

use trueidle_lifecycle::{Agent, Observation, SessionId, Time};

use crate::BadLine;
use crate::claude::{self, StreamDecoder};
use crate::codex::{self, ExecDecoder};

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
}

impl Format {
    pub fn agent(self) -> Agent {
        match self {
            Self::Transcript | Self::Stream => Agent::ClaudeCode,
            Self::Rollout | Self::Exec => Agent::Codex,
        }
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

pub fn clues(line: &[u8]) -> Clues {
    codex::clues(line).unwrap_or_else(|| claude::clues(line))
}

/// Decodes either agent's stream.
#[derive(Debug, Default)]
pub struct AnyStream {
    claude: StreamDecoder,
    codex: ExecDecoder,
    /// Known from the first frame that says anything.
    agent: Option<Agent>,
    start: Time,
}

impl AnyStream {
    pub fn starting_at(start: Time) -> Self {
        Self { claude: StreamDecoder::starting_at(start), start, ..Self::default() }
    }

    pub fn agent(&self) -> Agent {
        self.agent.unwrap_or_default()
    }

    /// `now` is for a live stream. A saved one goes by its own times.
    pub fn decode(&mut self, line: &[u8], now: Option<Time>) -> Result<Vec<Observation>, BadLine> {
        self.agent = self.agent.or_else(|| clues(line).format.map(Format::agent));
        match self.agent() {
            Agent::ClaudeCode => self.claude.decode(line, now),
            Agent::Codex => self.codex.decode(line, now.unwrap_or(self.start)),
        }
    }

    /// A line from the host, which only Claude Code takes.
    pub fn decode_input(&mut self, line: &[u8], now: Time) -> Result<Vec<Observation>, BadLine> {
        self.claude.decode_input(line, now)
    }
}
