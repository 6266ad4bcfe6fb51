//! Qwen Code. Its registry is a documented contract, and its other files are internal; these decoders follow 0.24.4.

mod arguments;
mod files;
mod hooks;
mod layout;
pub(crate) mod live;
mod notice;
mod tools;
mod transcript;

use std::time::Duration;

use trueidle_lifecycle::{Ending, Profile};

use crate::tagged::Commands;

const PROFILE: Profile = Profile {
    short_name: "Qwen",
    runs_inside: "It runs inside Qwen Code. Stop it in the list of background tasks there, or reset the session.",
    has_output: true,
    // A monitor has no file.
    names_each_output: true,
    loading_the_plugin: Some("Qwen Code loads it when it next starts."),
    ..Profile::UNKNOWN
};

const COMMANDS: Commands = Commands {
    tag: "QWEN_CODE_SESSION_ID",
    command_in: |arguments| match arguments {
        [shell, flag, command] if flag == "-c" && shell.ends_with("bash") => Some(command),
        _ => None,
    },
};

/// All that Qwen starts carries the session's id, a browser too. Only a command carries this as well.
const PROMPT_TAG: &str = "QWEN_CODE_PROMPT_ID";

/// The transcript can be this far behind on an overloaded machine.
const LONGEST_LAG: Duration = Duration::from_secs(10);

/// `None` for a status that is not final, or that we do not know.
fn ending(status: &str) -> Option<Ending> {
    match status {
        "completed" => Some(Ending::Completed),
        "failed" => Some(Ending::Failed),
        "cancelled" | "paused" => Some(Ending::Stopped),
        _ => None,
    }
}
