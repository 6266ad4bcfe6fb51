//! Commands that start daemons, which a Stop must spare.

use serde_json::Value;

use crate::cli::tasks;
use crate::sandbox::count_running;

/// One daemon keeps the task's output open, and one does not. The third `sleep` only has a session
/// of its own.
pub fn with_daemons(tens: u32) -> String {
    format!(
        "setsid -f sleep {tens}1; setsid -f sleep {tens}2 >/dev/null 2>&1; setsid sleep {tens}3 & sleep {tens}4; true"
    )
}

pub fn running(tens: u32) -> [usize; 4] {
    [1, 2, 3, 4].map(|unit| count_running(&format!("sleep {tens}{unit}")))
}

pub fn row(snapshot: &Value, text: &str) -> Option<Value> {
    tasks(snapshot).into_iter().find(|task| {
        task["command"]
            .as_str()
            .is_some_and(|command| command.contains(text))
    })
}
