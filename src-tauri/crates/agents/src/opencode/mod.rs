//! OpenCode. Nothing that it writes ties a session to a process, so all is told by `plugin.mjs`,
//! which follows 1.19.5.

mod arguments;
mod plugin;
mod records;
pub mod sessions;
mod spec;

const AGENT: trueidle_lifecycle::AgentId = trueidle_lifecycle::AgentId::new("opencode");
/// The plugin sets both tags.
const SESSION_TAG: &str = "TRUEIDLE_OPENCODE_SESSION";
const CALL_TAG: &str = "TRUEIDLE_OPENCODE_CALL";
