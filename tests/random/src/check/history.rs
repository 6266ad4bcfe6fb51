//! The history has every finish exactly once, also those that no engine saw.

use std::ops::Range;

use jiff::Timestamp;
use serde_json::Value;
use trueidle_harness::waiting::{PATIENCE, within};

use super::fault;
use crate::product::{self, text};
use crate::tally::count;

/// A rest that earned an alert, or would have with an engine running.
#[derive(Debug)]
pub struct Finish {
    pub kind: &'static str,
    pub session: usize,
    /// TrueIdle's key.
    pub key: String,
    pub conversation: String,
    /// The step in which it came.
    pub during: Range<Timestamp>,
    pub duty: Duty,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Duty {
    MustHaveIt,
    /// No engine saw it, and the next start decides.
    Unwatched,
    /// The session had ended by then, or its conversation had been cleared.
    MayLackIt,
}

impl Finish {
    fn is(&self, entry: &Value) -> bool {
        // The cause of an exit is the start of its process, which exits only once.
        let is_of_its_step = || {
            self.kind == "unfinished"
                || self
                    .during
                    .contains(&text(&entry["cause_at"]).parse().unwrap())
        };
        entry["key"] == self.key && entry["kind"] == self.kind && is_of_its_step()
    }
}

/// `live_keys` are those of the running sessions. An exit may add an entry for a reply that no rest
/// had followed.
pub fn has_each_once(finishes: &[Finish], live_keys: &[&str]) {
    let lacks = |entries: &[Value], finish: &Finish| {
        finish.duty == Duty::MustHaveIt && !entries.iter().any(|entry| finish.is(entry))
    };
    let is_complete = |entries: &Vec<Value>| !finishes.iter().any(|finish| lacks(entries, finish));
    let entries = within(PATIENCE, || Some(product::history()).filter(is_complete))
        .unwrap_or_else(product::history);
    for finish in finishes {
        let times = entries.iter().filter(|entry| finish.is(entry)).count();
        if times > 1 || lacks(&entries, finish) {
            fault(format!(
                "the history has {finish:?} {times} times: {:#}",
                Value::from(entries)
            ));
        }
    }
    let is_made_up = |entry: &&Value| {
        entry["kind"] == "done"
            && live_keys.contains(&text(&entry["key"]))
            && !finishes.iter().any(|finish| finish.is(entry))
    };
    if let Some(entry) = entries.iter().find(is_made_up) {
        fault(format!(
            "the history has a finish that never was: {entry:#}"
        ));
    }
    count("checks", "history");
}
