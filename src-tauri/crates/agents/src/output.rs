//! Where a task's output can be read.

use std::path::PathBuf;

use trueidle_lifecycle::Time;

/// How much of the end of a failed task's output is kept.
pub const KEPT_OUTPUT_BYTES: usize = 4 << 10;

/// Where a task's output is said to be.
#[derive(Clone, Debug)]
pub struct Output {
    pub path: PathBuf,
    /// Whose output a path is by its name. A record could name any file, so only the task's own is
    /// read.
    pub task_of: fn(&str) -> Option<&str>,
    /// The agent's name for the task in that path, if it is not the task's id.
    pub alias: Option<String>,
}

/// What a task has printed while someone listened.
#[derive(Clone, Debug, Default)]
pub struct LiveOutput {
    pub bytes: Vec<u8>,
    /// Of all that was heard, which is where the next piece begins.
    pub size: u64,
    pub printed_at: Option<Time>,
    /// A sentence on what is missing from it.
    pub note: String,
}
