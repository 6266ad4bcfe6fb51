//! Tells whose file or stream it is, for callers that are handed one.

use trueidle_lifecycle::{AgentId, Observation, Time};

use crate::catalog::specs;
use crate::formats::{Clues, Decoder, Format};
use crate::problem::BadLine;
use crate::spec::AgentSpec;

pub fn clues(line: &[u8]) -> Clues {
    let mut hints = Clues::default();
    // The first agent's test is the least strict, so it comes last.
    for formats in specs().rev().filter_map(|spec| spec.formats.as_ref()) {
        let clues = (formats.clues)(line);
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
    decoders: Vec<(AgentId, Box<dyn Decoder>)>,
    /// Known from the first frame that says anything.
    agent: Option<AgentId>,
}

impl Default for AnyStream {
    fn default() -> Self {
        Self::starting_at(Time::default())
    }
}

impl AnyStream {
    pub fn starting_at(start: Time) -> Self {
        let decoder_of = |spec: &AgentSpec| {
            let new_decoder = spec.formats.as_ref()?.stream_decoder?;
            Some((spec.id, new_decoder(start)))
        };
        Self {
            decoders: specs().filter_map(decoder_of).collect(),
            agent: None,
        }
    }

    /// Until a frame has shown whose stream it is, it is taken for the first agent's.
    pub fn agent(&self) -> AgentId {
        let first = self.decoders.first().map(|(agent, _)| *agent);
        self.agent.or(first).unwrap_or_default()
    }

    /// `now` is for a live stream. A saved one goes by its own times.
    pub fn decode(&mut self, line: &[u8], now: Option<Time>) -> Result<Vec<Observation>, BadLine> {
        self.agent = self.agent.or_else(|| clues(line).format.map(Format::agent));
        self.decoder()
            .map_or(Ok(Vec::new()), |decoder| decoder.output(line, now))
    }

    /// A line from the host.
    pub fn decode_input(&mut self, line: &[u8], now: Time) -> Result<Vec<Observation>, BadLine> {
        self.decoder()
            .map_or(Ok(Vec::new()), |decoder| decoder.input(line, now))
    }

    fn decoder(&mut self) -> Option<&mut Box<dyn Decoder>> {
        let wanted = self.agent();
        self.decoders
            .iter_mut()
            .find(|(agent, _)| *agent == wanted)
            .map(|(_, decoder)| decoder)
    }
}
