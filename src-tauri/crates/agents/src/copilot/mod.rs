//! GitHub Copilot CLI. Its files are internal; these decoders follow 1.0.102.

mod arguments;
mod layout;
mod records;
pub mod sessions;
mod spec;

const AGENT: trueidle_lifecycle::AgentId = trueidle_lifecycle::AgentId::new("copilot");
