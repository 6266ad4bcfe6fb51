//! Pure decoders from what coding agents write to lifecycle events, one module per agent and
//! source. Vendor field names end here.

pub mod claude;
pub mod codex;
mod formats;
mod json;
mod unknowns;

pub use formats::{AnyStream, Clues, Format, clues};
pub use unknowns::Unknowns;

/// A line that could not be decoded. Callers count it and read on.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadLine(#[from] serde_json::Error);
