//! Codex. Its formats are internal; these decoders follow 0.177.3.

mod approvals;
mod arguments;
mod calls;
pub mod commands;
pub mod control;
mod doing;
mod history;
pub mod layout;
pub(crate) mod live;
mod records;
mod stream;
mod thread;
mod unfound;

pub use history::History;
pub use records::{Meta, meta, title};
pub use stream::ExecDecoder;
pub use thread::{Command, Thread};
use trueidle_lifecycle::{Ending, Profile};

use crate::{Clues, Format};

pub(crate) const PROFILE: Profile = Profile {
    short_name: "Codex",
    runs_inside: "It runs inside Codex. Ask Codex to stop it, or reset the session.",
    // It keeps a terminal's output in its memory.
    has_output: false,
    ends_unfound_commands: true,
    ..Profile::UNKNOWN
};

pub(crate) fn clues(line: &[u8]) -> Option<Clues> {
    let of_rollout = |meta: Meta| Clues {
        format: Some(Format::Rollout),
        session: Some(meta.id),
        cwd: meta.cwd,
        time: Some(meta.at),
    };
    let of_stream = |id| Clues { format: Some(Format::Exec), session: Some(id), ..Clues::default() };
    meta(line).map(of_rollout).or_else(|| stream::opening(line).map(of_stream))
}

/// Codex mostly reports -1 for a command that it killed itself, and `/stop` sends SIGTERM.
fn ending(exit_code: Option<i64>) -> Ending {
    match exit_code {
        Some(0) => Ending::Completed,
        Some(-1 | 143) | None => Ending::Stopped,
        Some(_) => Ending::Failed,
    }
}
