//! Which of several processes has begun a branch of a conversation. A shell that the branch has
//! started proves it. Otherwise the branch's last prompt is compared with each terminal's last key.

use std::collections::HashSet;
use std::path::Path;

use serde::Deserialize;
use trueidle_lifecycle::{Process, Time};
use trueidle_system::ProcessTable;
use trueidle_system::files::open_regular;

use crate::formats::decode_all;
use crate::processes::TERMINAL_TIME_STEP;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    pub uuid: String,
    pub parent_uuid: Option<String>,
    pub timestamp: Time,
    r#type: String,
    subtype: Option<String>,
}

impl Header {
    pub fn is_a_prompt(&self) -> bool {
        self.is_for_the_model() && self.subtype.is_none()
    }

    /// A prompt, a notice or a cron's firing.
    pub fn is_for_the_model(&self) -> bool {
        self.r#type == "user"
    }

    pub fn is_a_rewind(&self) -> bool {
        self.subtype.as_deref() == Some("rewind")
    }
}

/// What the whole transcript shows of the branch that begins with one prompt.
#[derive(Default)]
pub struct Fork {
    last_prompt_at: Time,
    last_prompt_elsewhere_at: Time,
    shell_pids: Vec<u32>,
}

impl Fork {
    pub fn read(transcript: &Path, prompt: &Header) -> Self {
        let mut fork = Self {
            last_prompt_at: prompt.timestamp,
            ..Self::default()
        };
        let mut branch = HashSet::from([prompt.uuid.clone()]);
        let take_in = |line: &[u8]| {
            let Ok(record) = serde_json::from_slice::<Header>(line) else {
                return true;
            };
            let follows = |parent: &String| branch.contains(parent);
            let is_on_it =
                record.uuid == prompt.uuid || record.parent_uuid.as_ref().is_some_and(follows);
            if record.is_a_prompt() && is_on_it {
                fork.last_prompt_at = record.timestamp;
            } else if record.is_a_prompt() {
                fork.last_prompt_elsewhere_at = record.timestamp;
            }
            if is_on_it {
                fork.shell_pids.extend(pid_of_shell(line));
                branch.insert(record.uuid);
            }
            true
        };
        // The session's own read reports a failure.
        _ = open_regular(transcript).and_then(|(file, _)| decode_all(file, take_in));
        fork
    }

    pub fn likeliest_writer(
        &self,
        candidates: &[Process],
        table: &dyn ProcessTable,
    ) -> Option<Process> {
        let shells = self
            .shell_pids
            .iter()
            .filter_map(|pid| table.find(*pid).ok()?);
        let parents: Vec<_> = shells.map(|shell| shell.parent).collect();
        candidates.iter().copied().max_by_key(|process| {
            let typed_at = table.last_input(*process).map(Time::from);
            (
                parents.contains(&process.pid),
                typed_at.map(|at| self.fit_of(at)),
            )
        })
    }

    /// How well a terminal's last key fits the branch. The stronger signs come first.
    fn fit_of(&self, typed_at: Time) -> impl Ord + use<> {
        let is_late_enough_for = |prompt_at: Time| prompt_at < typed_at + TERMINAL_TIME_STEP;
        let has_sent = |prompt_at: Time| is_late_enough_for(prompt_at) && typed_at <= prompt_at;
        let is_the_latest_branch = self.last_prompt_at > self.last_prompt_elsewhere_at;
        (
            is_late_enough_for(self.last_prompt_at),
            has_sent(self.last_prompt_at),
            !has_sent(self.last_prompt_elsewhere_at),
            if is_the_latest_branch {
                typed_at.as_millis()
            } else {
                -typed_at.as_millis()
            },
        )
    }
}

/// The pid that the result of a call gives for a background shell.
pub fn pid_of_shell(line: &[u8]) -> Option<u32> {
    let line = str::from_utf8(line).ok()?;
    let (_, result) = line.split_once(r"Background shell started.\n")?;
    let (_, pid) = result.split_once(r"\npid: ")?;
    pid.split('\\').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_branch_goes_to_the_terminal_whose_last_key_fits_it() {
        let second = |second: i64| Time::from_millis(second * 1000);
        for (own_prompt, other_prompt, own_key, other_key) in [
            (100, 50, 97, 48),
            (100, 96, 99, 96),
            // The other branch has been prompted since.
            (100, 200, 97, 196),
            (100, 104, 97, 103),
            // The person has come back to one terminal, and sent nothing.
            (100, 200, 300, 196),
            (100, 50, 97, 300),
        ] {
            let fork = Fork {
                last_prompt_at: second(own_prompt),
                last_prompt_elsewhere_at: second(other_prompt),
                shell_pids: Vec::new(),
            };
            assert!(
                fork.fit_of(second(own_key)) > fork.fit_of(second(other_key)),
                "{own_key} against {other_key}"
            );
        }
    }
}
