//! Which of the terminals that the daemon lists are those whose processes we have not found.

use std::collections::BTreeSet;

use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    item_id: String,
    /// The terminal's id, which is no pid.
    process_id: String,
    command: String,
}

/// What a thread's rollout says of its terminals.
#[derive(Debug)]
pub struct Unfound {
    /// The daemon lists foreground commands too, and these are not.
    pub running: BTreeSet<String>,
    pub placed_calls: Vec<String>,
    /// The commands of the rows that were found by their arguments.
    pub matched_commands: Vec<String>,
}

impl Unfound {
    /// The terminals' ids. One that runs the command of a matched row could be that row, and is
    /// left out.
    pub fn among(&self, listed: Vec<Listed>) -> Vec<String> {
        let is_unfound = |terminal: &Listed| {
            self.running.contains(&terminal.process_id)
                && !self.placed_calls.contains(&terminal.item_id)
                && !self.matched_commands.contains(&terminal.command)
        };
        listed
            .into_iter()
            .filter(is_unfound)
            .map(|terminal| terminal.process_id)
            .collect()
    }
}
