//! Qwen Code. Its registry is a documented contract, and its other files are internal; these
//! decoders follow 0.24.4.

mod arguments;
mod layout;
mod plugin;
mod records;
pub mod sessions;
mod spec;

const AGENT: trueidle_lifecycle::AgentId = trueidle_lifecycle::AgentId::new("qwen-code");
const SESSION_TAG: &str = "QWEN_CODE_SESSION_ID";
/// All that Qwen starts carries the session's id, a browser too. Only a command carries this as
/// well.
const PROMPT_TAG: &str = "QWEN_CODE_PROMPT_ID";
/// The transcript can be this far behind on an overloaded machine.
const LONGEST_LAG: std::time::Duration = std::time::Duration::from_secs(10);
