//! Codex. Its formats are internal; these decoders follow 0.177.3.

mod arguments;
mod commands;
mod daemon;
mod formats;
mod layout;
mod records;
pub mod sessions;
mod spec;

const AGENT: trueidle_lifecycle::AgentId = trueidle_lifecycle::AgentId::new("codex");

#[cfg(feature = "fuzzing")]
pub mod decoders {
    pub use super::records::history::History;
    pub use super::records::stream::ExecDecoder;
    pub use super::records::thread::Thread;
}
