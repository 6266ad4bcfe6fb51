//! Each rest gives one alert, and nothing else gives any.

use trueidle_harness::waiting::{PATIENCE, within};

use super::fault;
use crate::product::{Watch, text};
use crate::tally::count;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Alert {
    pub kind: String,
    /// TrueIdle's key, since two sessions can share a conversation's id.
    pub session: String,
}

/// The alerts since the last check. No rest may be undecided, or its alert would be missed here.
pub fn are_exactly(watch: &Watch, mut owed: Vec<Alert>) -> Vec<serde_json::Value> {
    within(PATIENCE, || {
        (watch.alert_count() >= owed.len()).then_some(())
    });
    watch.flush();
    let printed = watch.take_alerts();
    let alert = |line: &serde_json::Value| Alert {
        kind: text(&line["kind"]).into(),
        session: text(&line["key"]).into(),
    };
    let mut given: Vec<_> = printed.iter().map(alert).collect();
    given.sort();
    owed.sort();
    if given != owed {
        fault(format!(
            "it owed the alerts {owed:?}, and gave {:#}",
            serde_json::Value::from(printed)
        ));
    }
    for alert in &owed {
        count("alerts", &alert.kind);
    }
    count("checks", "alerts");
    printed
}
