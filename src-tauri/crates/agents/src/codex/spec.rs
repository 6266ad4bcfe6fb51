//! What is fixed about Codex.

use trueidle_lifecycle::{BudgetGaps, Profile};

use crate::codex::arguments::RESUMING;
use crate::codex::commands::{CALL_TAG, SESSION_TAG, THREAD_TAG, command_in};
use crate::codex::formats::FORMATS;
use crate::codex::{AGENT, layout};
use crate::spec::{AgentSpec, CommandSpec, Roots};

pub const SPEC: AgentSpec = AgentSpec {
    id: AGENT,
    profile: Profile {
        name: "Codex",
        short_name: "Codex",
        budget_gaps: BudgetGaps {
            stopping: Some(
                "can be stopped by a budget only in its daemon. Elsewhere the budget only alerts.",
            ),
            ..BudgetGaps::ALL
        },
        runs_inside: "It runs inside Codex. Ask Codex to stop it, or reset the session.",
        // Codex keeps a terminal's output in its memory.
        has_output: false,
        ends_unfound_commands: true,
        ..Profile::UNKNOWN
    },
    program: "codex",
    // No command of an older one carries its call's id, so its terminals cannot be found.
    oldest_version: Some("0.163.0"),
    roots: Roots::named(layout::ROOT_NAME, layout::ROOT_VARIABLE, |root| {
        layout::locks_folder(root).exists()
    }),
    resume: &["resume"],
    command_line: Some(&RESUMING),
    commands: CommandSpec {
        call_tag: Some(CALL_TAG),
        other_tags: &[THREAD_TAG],
        is_sandboxed: true,
        command_in,
        ..CommandSpec::tagged(SESSION_TAG)
    },
    plugin: None,
    formats: Some(FORMATS),
};
