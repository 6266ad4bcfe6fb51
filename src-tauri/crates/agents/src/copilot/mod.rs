//! GitHub Copilot CLI. Its files are internal; these decoders follow 1.0.102.

mod arguments;
mod authorship;
mod events;
mod layout;
pub(crate) mod live;
mod records;
mod shells;
mod subagents;

use trueidle_lifecycle::Profile;

use crate::tagged::Commands;

const PROFILE: Profile = Profile {
    short_name: "Copilot",
    runs_inside: "It runs inside Copilot. Stop it with /tasks there, or reset the session.",
    has_output: true,
    // Only a detached shell's is in a file.
    names_each_output: true,
    ..Profile::UNKNOWN
};

/// A detached shell's supervisor has the shell's arguments among its own.
const COMMANDS: Commands = Commands {
    tag: "COPILOT_AGENT_SESSION_ID",
    command_in: |arguments| arguments.windows(3).find(|it| it[..2] == ["--noprofile", "-c"]).map(|it| &it[2]),
};
