//! What is fixed about OpenCode.

use std::io;
use std::path::Path;

use trueidle_lifecycle::{BudgetGaps, Observation, Profile};

use crate::formats::{Clues, Formats, Saved};
use crate::opencode::arguments::RESUMING;
use crate::opencode::records::notes::{Decoder, Opening};
use crate::opencode::{AGENT, CALL_TAG, SESSION_TAG, plugin};
use crate::plugin::{PluginSpec, Reports};
use crate::problem::Problem;
use crate::spec::{AgentSpec, CommandSpec, Roots};

pub const SPEC: AgentSpec = AgentSpec {
    id: AGENT,
    profile: Profile {
        name: "OpenCode",
        short_name: "OpenCode",
        budget_gaps: BudgetGaps {
            money: Some(
                "reports money only for a model whose price it knows. For any other, a budget in dollars does not hold.",
            ),
            stopping: None,
            are_closed_by_the_plugin: false,
        },
        runs_inside: "Its plugin has no socket that TrueIdle can ask. Stop it in OpenCode, or reset the session.",
        interrupt_ends_subagents: true,
        loading_the_plugin: Some("OpenCode loads it when it next starts."),
        ..Profile::UNKNOWN
    },
    program: "opencode",
    // In 1.3.2, the release before it, a turn that ends well cannot be told from one that Esc ends.
    oldest_version: Some("1.14.34"),
    roots: Roots::named(".config/opencode", "OPENCODE_CONFIG_DIR", is_its_root),
    resume: &["-s"],
    command_line: Some(&RESUMING),
    commands: CommandSpec {
        call_tag: Some(CALL_TAG),
        ..CommandSpec::tagged(SESSION_TAG)
    },
    plugin: Some(PluginSpec {
        place: plugin::FILE,
        files: plugin::files,
        signatures: &[plugin::SIGNATURE],
        paths_in: plugin::paths_in,
        is_its_root,
        is_needed: true,
        reports: Reports::OwnNotes {
            forget_replies: plugin::forget_replies,
        },
        marks_folder: None,
    }),
    formats: Some(Formats::of_saved_files(clues, replay)),
};

fn is_its_root(root: &Path) -> bool {
    ["opencode.json", "opencode.jsonc"]
        .iter()
        .any(|name| root.join(name).exists())
}

fn clues(line: &[u8]) -> Clues {
    Opening::of(line).map(Opening::clues).unwrap_or_default()
}

fn replay(file: Saved, play: &mut dyn FnMut(Vec<Observation>)) -> io::Result<Vec<Problem>> {
    let mut decoder = Decoder::default();
    file.play_lines(|line| decoder.decode(line), play)
}
