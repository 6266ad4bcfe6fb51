//! Claude Code. Its formats are internal; these decoders follow 2.1.252 and 2.1.358.

mod formats;
mod layout;
mod plugin;
mod processes;
mod records;
pub mod sdk;
pub mod sessions;
mod spec;

const AGENT: trueidle_lifecycle::AgentId = trueidle_lifecycle::AgentId::new("claude-code");

#[cfg(feature = "fuzzing")]
pub mod decoders {
    pub use super::plugin::hooks::decode as decode_hook;
    pub use super::records::registry::decode as decode_entry;
    pub use super::records::subagent::decode_meta;
    pub use super::records::transcript::TranscriptDecoder;
    pub use super::sdk::stream::StreamDecoder;
}
