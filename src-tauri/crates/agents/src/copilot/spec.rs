//! What is fixed about Copilot.

use std::io;

use trueidle_lifecycle::{BudgetGaps, Observation, Profile};

use crate::copilot::arguments::RESUMING;
use crate::copilot::records::events::{self, Decoder};
use crate::copilot::{AGENT, layout};
use crate::formats::{Formats, Saved};
use crate::problem::Problem;
use crate::spec::{AgentSpec, CommandSpec, Roots};

pub const SPEC: AgentSpec = AgentSpec {
    id: AGENT,
    profile: Profile {
        name: "Copilot CLI",
        short_name: "Copilot",
        budget_gaps: BudgetGaps::ALL,
        runs_inside: "It runs inside Copilot. Stop it with /tasks there, or reset the session.",
        has_output: true,
        // Only a detached shell's output is in a file.
        names_each_output: true,
        ..Profile::UNKNOWN
    },
    program: "copilot",
    // One that is too old has no sessions in the list, and is named as unfollowed.
    oldest_version: None,
    roots: Roots::named(".copilot", "COPILOT_HOME", |root| {
        root.join(layout::SESSIONS).is_dir()
    }),
    resume: &["--resume"],
    command_line: Some(&RESUMING),
    commands: CommandSpec {
        command_in,
        ..CommandSpec::tagged("COPILOT_AGENT_SESSION_ID")
    },
    plugin: None,
    formats: Some(Formats::of_saved_files(
        |line| events::clues(line).unwrap_or_default(),
        replay,
    )),
};

/// A detached shell's supervisor has the shell's arguments among its own.
fn command_in(arguments: &[String]) -> Option<String> {
    let words = arguments
        .windows(3)
        .find(|words| words[..2] == ["--noprofile", "-c"])?;
    Some(words[2].clone())
}

fn replay(file: Saved, play: &mut dyn FnMut(Vec<Observation>)) -> io::Result<Vec<Problem>> {
    let mut decoder = Decoder::default();
    file.play_lines(|line| decoder.decode(line), play)
}
