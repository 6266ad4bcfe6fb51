//! The `<task-notification>` with which Qwen tells the model about a task.

use trueidle_lifecycle::{Ending, TaskId};

pub struct Notice {
    pub task: TaskId,
    /// `None` for a monitor's line.
    pub ending: Option<Ending>,
}

/// Qwen escapes the angle brackets in a task's own words.
pub fn notices_in(text: &str) -> impl Iterator<Item = Notice> {
    text.split("<task-notification>")
        .skip(1)
        .filter_map(|block| {
            let value = |tag: &str| Some(block.split_once(tag)?.1.split_once('<')?.0);
            Some(Notice {
                task: value("<task-id>")?.into(),
                ending: value("<status>").and_then(ending),
            })
        })
}

/// `None` for a status that is not final, or that we do not know.
pub fn ending(status: &str) -> Option<Ending> {
    match status {
        "completed" => Some(Ending::Completed),
        "failed" => Some(Ending::Failed),
        "cancelled" | "paused" => Some(Ending::Stopped),
        _ => None,
    }
}
