//! A session whose alert comes after any that is on its way, and so shows that no other will come.
//!
//! Its stream ends a turn and never reports idle. That earns the longest wait that any rest has,
//! and the wait begins after all that the test has done so far.

use std::io::Write;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::cli::command;
use crate::waiting::EndsInTime;

pub struct Sentinel {
    /// The sentinel's session's id, and the text of its alert.
    pub name: String,
    follow: Child,
}

impl Sentinel {
    pub fn start() -> Self {
        let follow = command(&["follow", "-"])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let name = format!("sentinel-{}", follow.id());
        for frame in [
            json!({"type": "system", "subtype": "init", "session_id": name, "cwd": "/srv/sentinel"}),
            json!({"type": "assistant", "message": {"content": name}}),
            json!({"type": "result", "num_turns": 1}),
        ] {
            writeln!(follow.stdin.as_ref().unwrap(), "{frame}").unwrap();
        }
        Self { name, follow }
    }

    /// Whether a session's id or an alert's text is that of any sentinel.
    pub fn is_name(text: &str) -> bool {
        text.starts_with("sentinel-")
    }

    pub fn is_listed_in(&self, snapshot: &Value) -> bool {
        snapshot["sessions"]
            .as_array()
            .unwrap()
            .iter()
            .any(|session| session["id"] == self.name)
    }

    /// The sentinel's session ends with its stream.
    #[track_caller]
    pub fn leave(&mut self) {
        assert!(self.follow.await_exit().success());
    }
}

/// Every notification that is owed so far, as [`crate::desktop::notifications`] gives them.
#[track_caller]
pub fn settled_notifications() -> Vec<(String, String)> {
    let mut sentinel = Sentinel::start();
    let mut shown = crate::eventually("the sentinel's notification", || {
        Some(crate::desktop::notifications())
            .filter(|shown| shown.iter().any(|(_, body)| *body == sentinel.name))
    });
    sentinel.leave();
    shown.retain(|(_, body)| !Sentinel::is_name(body));
    shown
}
