//! OpenCode. Nothing that it writes ties a session to a process, so all is told by `plugin.mjs`, which follows 1.19.5.

mod arguments;
pub(crate) mod live;
mod notes;

use trueidle_lifecycle::Profile;

use crate::tagged::Commands;

const PROFILE: Profile = Profile {
    short_name: "OpenCode",
    runs_inside: "Its plugin has no socket that TrueIdle can ask. Stop it in OpenCode, or reset the session.",
    interrupt_ends_subagents: true,
    loading_the_plugin: Some("OpenCode loads it when it next starts."),
    ..Profile::UNKNOWN
};

/// The plugin sets both tags.
const COMMANDS: Commands = Commands {
    tag: "TRUEIDLE_OPENCODE_SESSION",
    command_in: |arguments| match arguments {
        [shell, flag, command] if flag == "-c" && shell.ends_with("sh") => Some(command),
        _ => None,
    },
};
const CALL_TAG: &str = "TRUEIDLE_OPENCODE_CALL";
