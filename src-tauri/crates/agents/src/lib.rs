//! Pure decoders from what coding agents write to lifecycle events, one module per agent and
//! source. Vendor field names end here.

pub mod claude;
pub mod codex;
mod formats;
mod json;
mod unknowns;

pub use formats::{AnyStream, Clues, Format, clues};
use trueidle_lifecycle::{Agent, Profile};
pub use unknowns::Unknowns;

#[doc(hidden)]
pub fn profiles() -> Vec<(Agent, Profile)> {
    vec![(Agent::ClaudeCode, claude::PROFILE), (Agent::Codex, codex::PROFILE)]
}

/// A line that could not be decoded. Callers count it and read on.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadLine(#[from] serde_json::Error);
