//! Everything that TrueIdle knows about particular coding agents, with one folder for each. Vendor
//! field names end here.
//!
//! An agent's decoders turn what it writes into lifecycle events, and do no I/O. Its `live` folder holds
//! its adapter, which finds its sessions, feeds their files to the decoders, and proposes how to stop things.

pub mod adapter;
mod binding;
pub mod claude;
pub mod codex;
pub mod command_line;
mod copilot;
mod cron_file;
mod files;
mod formats;
mod json;
mod notes;
mod opencode;
pub mod plan;
pub mod processes;
mod qwen;
pub mod reader;
pub mod recap;
mod tagged;
mod unknowns;

use adapter::Adapter;
pub use formats::{AnyStream, Clues, Format, clues};
pub use unknowns::Unknowns;

/// The only list of agents. Each adapter begins with nothing followed.
pub fn all() -> Vec<Box<dyn Adapter>> {
    vec![
        Box::<claude::live::Claude>::default(),
        Box::<codex::live::Codex>::default(),
        Box::<copilot::live::Copilot>::default(),
        Box::<qwen::live::Qwen>::default(),
        Box::<opencode::live::OpenCode>::default(),
    ]
}

/// A line that could not be decoded. Callers count it and read on.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct BadLine(#[from] serde_json::Error);
