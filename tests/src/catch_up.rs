//! An engine that starts, and adds to the history what it had missed.

use std::fs::{self};
use std::time::SystemTime;

use serde_json::Value;

use crate::cli::{Watch, history};
use crate::sentinel::Sentinel;
use crate::until;

pub const PROGRESS: &str = "/tmp/home/.local/state/trueidle/history-complete-until/here";

/// Oldest first.
pub fn entries() -> Vec<Value> {
    history()
        .into_iter()
        .rev()
        .filter(|entry| !Sentinel::is_name(entry["session"].as_str().unwrap()))
        .collect()
}

/// Runs an engine until it notes its progress, which it does only once it has caught up. It must
/// not alert.
pub fn catch_up() {
    let started_at = SystemTime::now();
    let watch = Watch::start(&[]);
    watch.assert_alerts(&[]);
    until("the catch-up", || {
        fs::metadata(PROGRESS).unwrap().modified().unwrap() > started_at
    });
}
