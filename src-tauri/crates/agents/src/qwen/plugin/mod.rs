//! The plugin: an extension whose `hooks` leave `notes` on what no file of Qwen's says.

pub mod hooks;
pub mod notes;
